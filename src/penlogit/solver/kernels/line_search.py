"""Backtracking line search along the proximal Newton direction.

A step is accepted under the Armijo condition for composite objectives (Tseng and Yun 2009), with
the LLA as the penalty. For a short step, the trapezoid rule on the directional derivatives gives
the loss's decrease, which needs no logarithm and has no cancellation error.
"""

from penlogit.solver.kernels.blocks import compute_norm, get_block_range
from penlogit.solver.kernels.jit import jit_inline, jit_kernel, jit_reduction
from penlogit.solver.kernels.predictor import (
    compute_linear_predictor,
    compute_loss,
    update_gradient,
    update_linear_predictor,
)
from penlogit.solver.kernels.state import Array, Fold, Layout, Objective, Workspace
from penlogit.solver.kernels.vectors import dot
from penlogit.solver.kernels.working_set import (
    get_working_blocks,
    get_working_columns,
    has_scalar_blocks,
)

ARMIJO_FRACTION = 0.1
MAX_BACKTRACKING_ITER = 40
MAX_TRAPEZOID_ETA_CHANGE = 1.5  # The largest change of any eta in a "short" step.
MAX_ETA_CHANGE = 24.0


@jit_kernel
def run_line_search(
    objective: Objective, fold: Fold, workspace: Workspace, l2_alpha: float
) -> float:
    """Move the fold toward `workspace.trial_coef`, and return the step size, in [0, 1].

    The coefficients, the linear predictor and the working set's gradient are all updated.
    """
    columns, step = get_working_columns(fold), workspace.step
    penalty_change = _compute_step(objective.layout, fold, workspace, l2_alpha)
    compute_linear_predictor(objective, fold, workspace, columns, step, workspace.eta_step)
    step_size = _backtrack(objective, fold, workspace, penalty_change)
    update_gradient(objective, fold, workspace, columns)
    if step_size > 0:
        for c in range(len(step)):
            coef, trial_coef = fold.coef[c], workspace.trial_coef[c]
            for j in columns:  # A full step copies the trial point, whose zeros are exact.
                coef[j] = trial_coef[j] if step_size == 1 else coef[j] + step_size * step[c, j]
    return step_size


@jit_inline
def _compute_step(layout: Layout, fold: Fold, workspace: Workspace, l2_alpha: float) -> float:
    """Write the full step to `workspace.step`, and return the change that it makes to the LLA."""
    coef, trial_coef, step = fold.coef, workspace.trial_coef, workspace.step
    lla_weight, penalty_weight = fold.lla_weight, fold.penalty_weight
    penalty_change = 0.0
    if has_scalar_blocks(fold):
        for j in get_working_blocks(fold):
            old, new = coef[0, j], trial_coef[0, j]
            step[0, j] = new - old
            l1_change = lla_weight[j] * (abs(new) - abs(old))
            l2_change = l2_alpha / 2 * penalty_weight[j] * (new - old) * (new + old)
            penalty_change += l1_change + l2_change
        return penalty_change
    for block in get_working_blocks(fold):
        start, stop = get_block_range(layout, block)
        squared_norm_change = 0.0  # This form has no cancellation error for a small step.
        for c in range(len(coef)):
            for j in range(start, stop):
                step[c, j] = trial_coef[c, j] - coef[c, j]
                squared_norm_change += step[c, j] * (trial_coef[c, j] + coef[c, j])
        if squared_norm_change != 0:
            norm_sum = compute_norm(trial_coef, start, stop) + compute_norm(coef, start, stop)
            factor = lla_weight[block] / norm_sum + l2_alpha * penalty_weight[block] / 2
            penalty_change += factor * squared_norm_change
    return penalty_change


@jit_inline
def _backtrack(
    objective: Objective, fold: Fold, workspace: Workspace, penalty_change: float
) -> float:
    """Move `fold.eta` along `workspace.eta_step` by the first acceptable step size, and return it.

    The result is 0 if the direction is not a descent direction.
    """
    eta_step = workspace.eta_step
    initial_rate = _compute_decrease_rate(fold, eta_step)
    predicted_decrease = initial_rate - penalty_change
    if not predicted_decrease > 0:
        return 0.0
    max_eta_change = MAX_TRAPEZOID_ETA_CHANGE
    for c in range(len(eta_step)):
        while _count_exceedances(eta_step[c], max_eta_change, fold.sample_weight):
            max_eta_change *= 2
    initial_loss = 0.0
    if max_eta_change > MAX_TRAPEZOID_ETA_CHANGE:
        initial_loss = compute_loss(objective, fold, workspace, fold.eta)

    step_size, next_step_size = 0.0, min(1.0, MAX_ETA_CHANGE / max_eta_change)
    for _ in range(MAX_BACKTRACKING_ITER):
        update_linear_predictor(objective, fold, eta_step, next_step_size - step_size)
        step_size, next_step_size = next_step_size, next_step_size / 2
        if step_size * max_eta_change > MAX_TRAPEZOID_ETA_CHANGE:
            loss = compute_loss(objective, fold, workspace, fold.eta)
            mean_rate = (initial_loss - loss) / step_size
        else:
            mean_rate = (initial_rate + _compute_decrease_rate(fold, eta_step)) / 2
        if mean_rate - penalty_change >= ARMIJO_FRACTION * predicted_decrease:
            break
    return step_size


@jit_inline
def _compute_decrease_rate(fold: Fold, eta_step: Array) -> float:
    """Return minus the loss's directional derivative along `eta_step`."""
    rate = 0.0
    for c in range(len(eta_step)):
        rate += dot(fold.residual[c], eta_step[c])
    return rate


@jit_reduction
def _count_exceedances(values: Array, limit: float, weight: Array) -> int:
    """Count the rows of positive weight with `abs(values) > limit`; a maximum would be scalar."""
    count = 0
    for i in range(len(values)):
        count += (abs(values[i]) > limit) & (weight[i] > 0)
    return count
