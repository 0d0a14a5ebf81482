"""Anderson acceleration of coordinate descent, after Bertrand and Massias (2021).

After ANDERSON_DEPTH + 1 sweeps, the iterate is replaced by the affine combination of the last ones
whose updates cancel most nearly, provided that it lowers the subproblem's objective. The Hessian
products are linear in the iterate, so the same combination updates them without a product.
"""

import math

from penlogit.solver.kernels.blocks import get_block_range
from penlogit.solver.kernels.hessian import compute_hessian_scale
from penlogit.solver.kernels.jit import jit_kernel, jit_reduction
from penlogit.solver.kernels.state import ANDERSON_DEPTH, Array, Fold, Layout, Workspace
from penlogit.solver.kernels.vectors import add_scaled, copy
from penlogit.solver.kernels.working_set import get_working_blocks

GRAM_REGULARIZATION = 1e-9  # Relative to the trace.


@jit_kernel
def extrapolate_anderson(
    layout: Layout,
    fold: Fold,
    workspace: Workspace,
    l2_alpha: float,
    sweep_index: int,
    iterate: Array,
    gradient_change: Array,
    residual_change: Array,
) -> None:
    """Record the result of a sweep, and extrapolate it in place if the history is full.

    The last three arguments are the parts of the workspace's buffers that are in use.
    """
    history_index = sweep_index % (ANDERSON_DEPTH + 1)
    copy(iterate, workspace.iterate_history[history_index])
    copy(gradient_change, workspace.gradient_change_history[history_index])
    copy(residual_change, workspace.residual_change_history[history_index])
    if history_index < ANDERSON_DEPTH or not _solve_weights(workspace, len(iterate)):
        return
    current_value = _evaluate_subproblem(layout, fold, workspace, l2_alpha)
    _combine_history(workspace.iterate_history, workspace.anderson_weights, iterate)
    _combine_history(workspace.gradient_change_history, workspace.anderson_weights, gradient_change)
    _combine_history(workspace.residual_change_history, workspace.anderson_weights, residual_change)
    if not _evaluate_subproblem(layout, fold, workspace, l2_alpha) < current_value:
        copy(workspace.iterate_history[-1, : len(iterate)], iterate)
        copy(workspace.gradient_change_history[-1, : len(gradient_change)], gradient_change)
        copy(workspace.residual_change_history[-1, : len(residual_change)], residual_change)


@jit_reduction
def _solve_weights(workspace: Workspace, size: int) -> bool:
    """Write `workspace.anderson_weights`, which sum to 1; return False if no iterate has moved."""
    history, gram = workspace.iterate_history, workspace.anderson_gram
    weights, trace = workspace.anderson_weights, 0.0
    for a in range(ANDERSON_DEPTH):
        for b in range(a + 1):
            total = 0.0
            for k in range(size):
                total += (history[a + 1, k] - history[a, k]) * (history[b + 1, k] - history[b, k])
            gram[a, b] = gram[b, a] = total
        trace += gram[a, a]
    if trace < 1e-200:
        return False
    for a in range(ANDERSON_DEPTH):
        gram[a, a] += GRAM_REGULARIZATION * trace
        weights[a] = 1.0
    for a in range(ANDERSON_DEPTH):  # Solve gram @ weights = 1 by Gauss-Jordan elimination.
        for b in range(ANDERSON_DEPTH):
            if b != a:
                multiplier = gram[b, a] / gram[a, a]
                add_scaled(gram[a], -multiplier, gram[b])
                weights[b] -= multiplier * weights[a]
    total = 0.0
    for a in range(ANDERSON_DEPTH):
        weights[a] /= gram[a, a]
        total += weights[a]
    for a in range(ANDERSON_DEPTH):
        weights[a] /= total
    return True


@jit_kernel
def _combine_history(history: Array, weights: Array, out: Array) -> None:
    """Write `weights @ history[1:]` to `out`."""
    for k in range(len(out)):
        total = 0.0
        for a in range(ANDERSON_DEPTH):
            total += weights[a] * history[a + 1, k]
        out[k] = total


@jit_kernel
def _evaluate_subproblem(
    layout: Layout, fold: Fold, workspace: Workspace, l2_alpha: float
) -> float:
    """Return the quadratic model plus the LLA at `workspace.iterate`, up to a constant."""
    iterate, (class_count, row_count) = workspace.iterate, fold.eta.shape
    linear_term = quadratic_term = penalty_term = 0.0
    for k in range(fold.state.column_count * class_count):
        displacement = iterate[k] - workspace.initial_iterate[k]
        linear_term -= workspace.packed_gradient[k] * displacement
        if fold.state.is_hessian_stored:
            quadratic_term += workspace.gradient_change[k] * displacement
    if not fold.state.is_hessian_stored:
        row_hessian, residual_change = fold.hessian_row_weights, workspace.residual_change
        for c in range(class_count):
            for i in range(row_count):
                # For softmax, diag(1 / p) is a generalized inverse of the row's Hessian.
                outer_product = row_hessian[class_count + c, i] ** 2 if class_count > 1 else 0.0
                weight = max(row_hessian[c, i] + outer_product, 1e-300)
                quadratic_term += residual_change[c * row_count + i] ** 2 / weight
    offset = 0
    for block in get_working_blocks(fold):
        start, stop = get_block_range(layout, block)
        size, squared_norm = (stop - start) * class_count, 0.0
        for k in range(offset, offset + size):
            squared_norm += iterate[k] ** 2
        penalty_term += fold.lla_weight[block] * math.sqrt(squared_norm)
        penalty_term += l2_alpha * fold.penalty_weight[block] * squared_norm / 2
        offset += size
    return linear_term + compute_hessian_scale(fold) * quadratic_term / 2 + penalty_term
