"""Skip the gradient of the columns that provably satisfy their KKT condition.

The gradient is linear in the residuals, so the last two full gradients give the gradient of any
residuals on the line through theirs. The residuals sum to zero, so by the Cauchy-Schwarz inequality
a block's true gradient differs from that estimate by no more than the residuals' distance from the
line, times the standard deviation of its basis columns. The rule is safe in the sense of Tibshirani
et al. (2012): it never discards a block that violates its KKT condition.
"""

import math

import numpy as np

from penlogit.solver.kernels.blocks import get_block_range
from penlogit.solver.kernels.bridge import list_entry_candidates
from penlogit.solver.kernels.jit import jit_inline, jit_kernel, jit_reduction
from penlogit.solver.kernels.predictor import update_gradient
from penlogit.solver.kernels.state import (
    FLOAT32_SUM_ERROR,
    NULL_MODEL_ALPHA,
    Array,
    Fold,
    Objective,
    Workspace,
)
from penlogit.solver.kernels.vectors import fill
from penlogit.solver.kernels.working_set import find_kkt_violators

# If a larger fraction of the columns remains, a full gradient shared with other folds is faster.
MAX_UNSCREENED_FRACTION = 0.1


@jit_kernel
def screen_gradient(objective: Objective, fold: Fold, workspace: Workspace, alpha: float) -> bool:
    """Compute the gradient of the outside blocks that may enter, and estimate that of the rest.

    Return False if too many may enter; the caller must then compute the full gradient.
    """
    if fold.state.block_count == len(fold.penalty_weight):
        return True
    # A sparse full gradient is cheap, and alpha_max needs the null model's exact gradient.
    if not objective.X.is_dense or alpha >= NULL_MODEL_ALPHA:
        return False
    gradient, is_in_working_set = fold.negative_gradient, fold.is_in_working_set
    coordinate, error_bound = _project_residual(fold)
    if fold.state.is_float64:  # The references are rounded to float32.
        error_bound += FLOAT32_SUM_ERROR * (1 + abs(coordinate))
    error_bound *= fold.state.max_column_scale
    for c in range(len(gradient)):
        reference, difference = fold.reference_gradient[c], fold.gradient_difference[c]
        class_gradient = gradient[c]
        for j in range(len(reference)):
            estimate = reference[j] + coordinate * difference[j]
            class_gradient[j] = class_gradient[j] if is_in_working_set[j] else estimate

    max_count = math.ceil(MAX_UNSCREENED_FRACTION * gradient.shape[1])
    block_count = find_kkt_violators(objective, fold, workspace, gradient, alpha, -error_bound)
    if block_count >= max_count:
        return False
    columns, count = workspace.candidate_columns, 0
    for block in workspace.candidate_blocks[:block_count]:
        start, stop = get_block_range(objective.layout, block)
        for j in range(start, stop):
            columns[count] = j
            count += 1
    count += list_entry_candidates(objective, fold, alpha, error_bound, columns[count:max_count])
    if count >= max_count:
        return False
    update_gradient(objective, fold, workspace, columns[:count])
    return True


@jit_kernel
def update_references(fold: Fold) -> None:
    """Make the current residuals and gradient, which must be exact everywhere, the reference."""
    for c in range(len(fold.coef)):
        _update_reference(fold.residual[c], fold.reference_residual[c], fold.residual_difference[c])
        _update_reference(
            fold.negative_gradient[c], fold.reference_gradient[c], fold.gradient_difference[c]
        )


@jit_inline
def _update_reference(values: Array, reference: Array, difference: Array) -> None:
    for i in range(len(values)):
        difference[i] = values[i] - reference[i]
        reference[i] = values[i]


@jit_inline
def clear_references(fold: Fold) -> None:
    """Make zero residuals, whose gradient is exactly zero, the reference."""
    for c in range(len(fold.coef)):
        fill(fold.reference_residual[c], 0.0)
        fill(fold.residual_difference[c], 0.0)
        fill(fold.reference_gradient[c], 0.0)
        fill(fold.gradient_difference[c], 0.0)


@jit_reduction
def _project_residual(fold: Fold) -> tuple[float, float]:
    """Return the residuals' coordinate on the line of references, and their distance from it."""
    weight = fold.sample_weight
    squared_change = inner_product = squared_difference = 0.0
    for c in range(len(fold.residual)):
        residual, reference = fold.residual[c], fold.reference_residual[c]
        difference = fold.residual_difference[c]
        for i in range(len(weight)):
            # The residuals include their weight. Division is much faster in float32.
            inverse_weight = np.float64(np.float32(1) / np.float32(weight[i] + 1e-30))
            change = residual[i] - reference[i]
            squared_change += change * inverse_weight * change
            inner_product += change * inverse_weight * difference[i]
            squared_difference += difference[i] * inverse_weight * difference[i]
    coordinate = inner_product / squared_difference if squared_difference > 0 else 0.0
    return coordinate, math.sqrt(max(squared_change - coordinate * inner_product, 0.0))
