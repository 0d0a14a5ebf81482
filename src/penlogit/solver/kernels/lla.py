"""The local linear approximation (LLA) of the penalty, after Zou and Li (2008).

Each block's penalty is replaced by its tangent at the current norm, so that every subproblem is a
weighted group lasso, with weights `fold.lla_weight`. A solution is a fixed point of that update.
This is the only kernel module that evaluates a penalty's derivative.

SCAD and MCP are scaled by the loss's curvature, the "adaptive rescaling" of Breheny and Huang
(2011). Composite MCP and the group bridge multiply each column's weight by the derivative of an
outer penalty (Breheny and Huang 2009).
"""

import math

from penlogit.solver.kernels.blocks import compute_norm, get_block_range, get_group_range
from penlogit.solver.kernels.columns import compute_column_moments, sum_squared_deviations
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.state import (
    INFINITE_DERIVATIVE,
    NO_OUTER_PENALTY,
    OUTER_BRIDGE,
    OUTER_MCP,
    Array,
    Fold,
    Objective,
    PenaltyParameters,
    Workspace,
)
from penlogit.solver.kernels.vectors import add_scaled, copy
from penlogit.solver.kernels.working_set import get_working_blocks, get_working_columns

# The relaxation factor's minimum, its maximum, and its largest growth in one iteration. A reduced
# factor that grew back faster would cycle.
UNDER_RELAXATION_BOUNDS = (1e-4, 1.0, 1.1)
OVER_RELAXATION_BOUNDS = (1.0, 8.0, 2.0)
MAX_OVER_RELAXED_ITER = 50  # Over-relaxation of composite MCP can cycle, so it ends after this.


@jit_inline
def _compute_inner_derivative(penalty: PenaltyParameters, level: float, norm: float) -> float:
    """Return the derivative of SCAD or MCP at `level`, for a `norm` scaled by the curvature."""
    excess = max(0.0, norm - penalty.concavity_threshold * level)
    return max(0.0, level - penalty.concavity * excess)


@jit_inline
def _compute_outer_derivative(
    objective: Objective, fold: Fold, coef: Array, group: int, l1_alpha: float
) -> float:
    """Return the outer penalty's derivative for `group`, whose blocks are single columns."""
    penalty = objective.penalty
    start, stop = get_group_range(objective.layout, group)
    if penalty.outer_penalty == OUTER_BRIDGE:
        exponent, l1_norm = penalty.bridge_exponent, 0.0
        for j in range(start, stop):
            l1_norm += compute_norm(coef, j, j + 1)
        return exponent * l1_norm ** (exponent - 1) if l1_norm > 0 else INFINITE_DERIVATIVE
    # An inner MCP, at level sqrt(alpha), is below its maximum by gamma/2 times its squared
    # derivative. Evaluating it at |coef| / curvature reproduces grpreg's logistic fits.
    squared_derivatives = squared_levels = 0.0
    for j in range(start, stop):
        squared_level = l1_alpha * fold.penalty_weight[j]
        norm = compute_norm(coef, j, j + 1) / penalty.fixed_curvature
        derivative = _compute_inner_derivative(penalty, math.sqrt(squared_level), norm)
        squared_derivatives += derivative**2
        squared_levels += squared_level
    return squared_derivatives / squared_levels if squared_levels > 0 else 1.0


@jit_kernel
def update_lla_weights(
    objective: Objective, fold: Fold, workspace: Workspace, coef: Array, alpha: float
) -> None:
    """Set the working set's `lla_weight` and `outer_derivative` to the derivatives at `coef`."""
    layout, penalty = objective.layout, objective.penalty
    blocks, lla_weight = get_working_blocks(fold), fold.lla_weight
    l1_alpha, penalty_weight = alpha * penalty.l1_ratio, fold.penalty_weight
    for block in blocks:
        lla_weight[block] = l1_alpha * penalty_weight[block]
    if penalty.concavity > 0:
        for block in blocks:
            level = lla_weight[block]
            # For composite MCP, sqrt(a) * (sqrt(a) - t/gamma) = a - sqrt(a) * t/gamma.
            is_composite = penalty.outer_penalty == OUTER_MCP
            scale = math.sqrt(level) if is_composite else fold.feature_curvature[block]
            start, stop = get_block_range(layout, block)
            norm = scale * compute_norm(coef, start, stop)
            lla_weight[block] = _compute_inner_derivative(penalty, level, norm)
    if penalty.outer_penalty == NO_OUTER_PENALTY:
        return
    for block in blocks:
        workspace.is_group_updated[layout.block_groups[block]] = False
    for block in blocks:
        group = layout.block_groups[block]
        if not workspace.is_group_updated[group]:
            derivative = _compute_outer_derivative(objective, fold, coef, group, l1_alpha)
            fold.outer_derivative[group] = derivative
            workspace.is_group_updated[group] = True
        lla_weight[block] *= fold.outer_derivative[group]


@jit_kernel
def update_feature_curvature(objective: Objective, fold: Fold, workspace: Workspace) -> None:
    """Measure the loss's curvature along each nonzero column, if the penalty is scaled by it."""
    if objective.penalty.concavity == 0 or objective.penalty.fixed_curvature > 0:
        return
    X, state, class_count = objective.X, fold.state, len(fold.coef)
    direction_count = max(class_count - 1, 1)
    trace, float32_trace = workspace.row_trace, workspace.float32_row_trace
    copy(fold.row_hessian[0], trace)
    for c in range(1, class_count):
        add_scaled(fold.row_hessian[c], 1.0, trace)
    if not state.is_float64:
        copy(trace, float32_trace)
    for j in get_working_columns(fold):
        if compute_norm(fold.coef, j, j + 1) == 0:
            continue
        mean = fold.column_means[j]
        if state.is_float64:
            first_moment, second_moment = compute_column_moments(X, j, trace)
            total_weight = state.total_curvature * direction_count
            total = second_moment - 2 * mean * first_moment + mean * mean * total_weight
        else:
            total = sum_squared_deviations(X, j, mean, float32_trace)
        fold.feature_curvature[j] = total * fold.basis[j] ** 2 / direction_count


@jit_kernel
def apply_aitken_relaxation(
    penalty: PenaltyParameters, fold: Fold, workspace: Workspace, relaxation_factor: float
) -> float:
    """Relax the update of `fold.lla_weight` in place, and return the new relaxation factor.

    Under SCAD and MCP a larger coefficient lowers the curvature, which raises its weight, so the
    fixed-point iteration can oscillate and is under-relaxed. Under their group forms it converges
    slowly where the concavity is near the loss's curvature, and is over-relaxed. The factor comes
    from the last two residuals by Aitken's method (Irons and Tuck 1969).

    `relaxation_factor` is the previous result, or 0 to reset the history.
    """
    blocks, lla_weight = get_working_blocks(fold), fold.lla_weight
    relaxed_weight, residual = workspace.relaxed_lla_weight, workspace.lla_residual
    if relaxation_factor == 0:
        for block in blocks:
            relaxed_weight[block], residual[block] = lla_weight[block], 0.0
        return 1.0

    numerator = denominator = 0.0
    for block in blocks:
        new_residual = lla_weight[block] - relaxed_weight[block]
        residual_change = new_residual - residual[block]
        numerator -= residual[block] * residual_change
        denominator += residual_change * residual_change
        residual[block] = new_residual
    may_cycle = penalty.outer_penalty == OUTER_MCP and fold.state.n_iter > MAX_OVER_RELAXED_ITER
    may_oscillate = penalty.fixed_curvature == 0 or may_cycle
    minimum, maximum, growth = UNDER_RELAXATION_BOUNDS if may_oscillate else OVER_RELAXATION_BOUNDS
    estimate = relaxation_factor * numerator / denominator if numerator > 0 else maximum
    relaxation_factor = max(minimum, min(estimate, growth * relaxation_factor, maximum))
    for block in blocks:
        weight = max(relaxed_weight[block] + relaxation_factor * residual[block], 0.0)
        lla_weight[block] = relaxed_weight[block] = weight
    return relaxation_factor
