"""The working set: the blocks that a subproblem optimizes, while all others stay zero.

A block enters when it violates the Karush-Kuhn-Tucker (KKT) condition for zero, which is
|gradient| <= the penalty's derivative at zero. A fit has converged when no block outside violates
it and the violation inside is within tolerance. This is the strategy of Tibshirani et al. (2012),
with an extrapolated gradient (`warm_start`) in place of their strong rule.
"""

import math

import numpy as np

from penlogit.solver.kernels.blocks import compute_norm, get_block_range, get_group_range
from penlogit.solver.kernels.jit import jit_inline, jit_kernel, jit_view
from penlogit.solver.kernels.state import (
    INFINITE_DERIVATIVE,
    Array,
    Fold,
    Layout,
    Objective,
    Workspace,
)
from penlogit.solver.kernels.vectors import fill

# A zero block is not pruned while its gradient's norm is at least this fraction of its LLA weight.
RETENTION_RATIO = 0.9


@jit_view
def get_working_blocks(fold: Fold) -> Array:
    return fold.working_blocks[: fold.state.block_count]


@jit_view
def get_working_columns(fold: Fold) -> Array:
    return fold.working_columns[: fold.state.column_count]


@jit_inline
def has_scalar_blocks(fold: Fold) -> bool:
    """Return whether each block is one coefficient, so that block and column indices coincide."""
    return len(fold.penalty_weight) == fold.coef.size


@jit_kernel
def add_to_working_set(layout: Layout, fold: Fold, block: int) -> None:
    """Append `block`, which must not be in the working set."""
    state = fold.state
    fold.working_blocks[state.block_count] = block
    state.block_count += 1
    start, stop = get_block_range(layout, block)
    for j in range(start, stop):
        fold.is_in_working_set[j] = True
        fold.working_columns[state.column_count] = j
        state.column_count += 1


@jit_inline
def reset_working_set(layout: Layout, fold: Fold) -> None:
    """Make the working set the blocks that are nonzero or unpenalized."""
    fold.state.block_count = fold.state.column_count = 0
    fill(fold.is_in_working_set, False)
    for block in layout.indices[: len(fold.penalty_weight)]:
        start, stop = get_block_range(layout, block)
        if compute_norm(fold.coef, start, stop) > 0 or fold.penalty_weight[block] == 0:
            add_to_working_set(layout, fold, block)


@jit_kernel
def prune_working_set(layout: Layout, fold: Fold, negative_gradient: Array) -> None:
    """Remove the zero blocks that are far from violating their KKT condition."""
    blocks = get_working_blocks(fold)
    fold.state.block_count = fold.state.column_count = 0
    for block in blocks:
        start, stop = get_block_range(layout, block)
        gradient_norm = compute_norm(negative_gradient, start, stop)
        is_near_entry = gradient_norm >= RETENTION_RATIO * fold.lla_weight[block]
        if is_near_entry or compute_norm(fold.coef, start, stop) > 0:
            add_to_working_set(layout, fold, block)
            continue
        fill(fold.is_in_working_set[start:stop], False)
        for c in range(len(fold.coef)):
            fill(fold.previous_coef[c, start:stop], 0.0)


@jit_kernel
def find_kkt_violators(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    negative_gradient: Array,
    alpha: float,
    tolerance: float,
) -> int:
    """Count the blocks outside the working set whose KKT violation exceeds `tolerance`.

    They are written to the start of `workspace.candidate_blocks`. `tolerance` may be negative.
    """
    layout, l1_alpha = objective.layout, alpha * objective.penalty.l1_ratio
    penalty_weight, outer_derivative = fold.penalty_weight, fold.outer_derivative
    is_in_working_set, violators = fold.is_in_working_set, workspace.candidate_blocks
    count = 0
    if fold.state.block_count == len(penalty_weight):
        return count
    if len(outer_derivative) == negative_gradient.size:
        # Each group is one coefficient. Test all in a SIMD loop, then skip eight at a time.
        words, is_violator = workspace.candidate_mask, workspace.candidate_mask.view(np.uint8)
        for j in range(len(penalty_weight)):
            threshold = l1_alpha * penalty_weight[j] * outer_derivative[j] + tolerance
            is_violator[j] = (abs(negative_gradient[0, j]) > threshold) & ~is_in_working_set[j]
        for word_index in range(len(words)):
            if words[word_index]:
                for j in range(8 * word_index, 8 * word_index + 8):
                    violators[count] = j
                    count += is_violator[j]
        return count
    for group in range(len(outer_derivative)):
        if outer_derivative[group] >= INFINITE_DERIVATIVE:
            continue
        first_block, stop_block = get_group_range(layout, group)
        for block in range(first_block, stop_block):
            start, stop = get_block_range(layout, block)
            threshold = l1_alpha * penalty_weight[block] * outer_derivative[group] + tolerance
            exceeds_threshold = compute_norm(negative_gradient, start, stop) > threshold
            violators[count] = block
            count += exceeds_threshold & ~is_in_working_set[start]
    return count


@jit_inline
def add_kkt_violators(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    negative_gradient: Array,
    alpha: float,
    tolerance: float,
) -> bool:
    """Add the blocks of `find_kkt_violators` to the working set; return whether there were any."""
    count = find_kkt_violators(objective, fold, workspace, negative_gradient, alpha, tolerance)
    for block in workspace.candidate_blocks[:count]:
        add_to_working_set(objective.layout, fold, block)
    return count > 0


@jit_kernel
def compute_kkt_violation(
    layout: Layout, fold: Fold, workspace: Workspace, l2_alpha: float
) -> float:
    """Return the largest KKT violation in the working set, under the current LLA weights.

    `workspace.kkt_residual` gets the stationarity error of nonzero blocks, and 0 for zero blocks.
    """
    coef, negative_gradient = fold.coef, fold.negative_gradient
    lla_weight, penalty_weight = fold.lla_weight, fold.penalty_weight
    kkt_residual = workspace.kkt_residual
    max_violation = 0.0
    if has_scalar_blocks(fold):
        for j in get_working_blocks(fold):
            value, gradient = coef[0, j], negative_gradient[0, j]
            derivative = math.copysign(lla_weight[j], value) + l2_alpha * penalty_weight[j] * value
            kkt_residual[0, j] = gradient - derivative if value != 0 else 0.0
            violation = abs(gradient - derivative) if value != 0 else abs(gradient) - lla_weight[j]
            max_violation = max(max_violation, violation)
        return max_violation
    for block in get_working_blocks(fold):
        start, stop = get_block_range(layout, block)
        norm = compute_norm(coef, start, stop)
        # At a nonzero block, the penalty's gradient is this factor times the coefficients.
        factor = lla_weight[block] / norm + l2_alpha * penalty_weight[block] if norm > 0 else 0.0
        squared_error = 0.0
        for c in range(len(coef)):
            for j in range(start, stop):
                error = negative_gradient[c, j] - factor * coef[c, j]
                kkt_residual[c, j] = error if norm > 0 else 0.0
                squared_error += error * error
        violation = math.sqrt(squared_error) - (0.0 if norm > 0 else lla_weight[block])
        max_violation = max(max_violation, violation)
    return max_violation
