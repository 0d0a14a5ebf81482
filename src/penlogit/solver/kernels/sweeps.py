"""One sweep of cyclic block coordinate descent on the quadratic subproblem.

With a stored Hessian, an update adds one of its rows to `gradient_change`. Without one, it adds a
weighted column to `residual_change`. These are the "covariance" and "naive" updates of Friedman,
Hastie and Tibshirani (2010).

Each function returns the largest KKT violation that it met. `activation_tolerance` is the `margin`
of `threshold_norm` for the blocks that were zero at the start of the subproblem.
"""

import math

import numpy as np

from penlogit.solver.kernels.blocks import apply_basis, get_block_range
from penlogit.solver.kernels.columns import (
    add_softmax_weighted_column,
    add_weighted_column,
    dot_column,
)
from penlogit.solver.kernels.hessian import compute_hessian_scale, get_padded_size
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.state import Array, Fold, Objective, Workspace
from penlogit.solver.kernels.thresholding import threshold_norm
from penlogit.solver.kernels.vectors import add_scaled
from penlogit.solver.kernels.working_set import get_working_blocks


@jit_kernel
def sweep_scalars(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    l2_alpha: float,
    activation_tolerance: float,
) -> float:
    """Sweep a working set in which each block is one coefficient."""
    X, basis_starts = objective.X, objective.layout.basis_starts
    iterate, initial_iterate = workspace.iterate, workspace.initial_iterate
    initial_gradient, residual_change = workspace.packed_gradient, workspace.residual_change
    gradient_change = workspace.gradient_change[: get_padded_size(fold)]
    hessian, is_stored = fold.hessian, fold.state.is_hessian_stored
    hessian_scale = compute_hessian_scale(fold)
    max_violation = 0.0
    for index, block in enumerate(get_working_blocks(fold)):
        j, column_scale = fold.working_columns[index], 1.0
        if is_stored:
            hessian_product = float(gradient_change[index])
        else:
            column_scale = fold.basis[basis_starts[block]]
            hessian_product = column_scale * dot_column(X, j, residual_change)
        lipschitz = hessian_scale * fold.lipschitz[block]
        l2_weight = l2_alpha * fold.penalty_weight[block]
        margin = activation_tolerance if initial_iterate[index] == 0 else 0.0
        target = lipschitz * iterate[index] + initial_gradient[index]
        target -= hessian_scale * hessian_product
        norm = threshold_norm(abs(target), lipschitz, fold.lla_weight[block], l2_weight, margin)
        value = math.copysign(norm, target)
        change = value - iterate[index]
        if change == 0:
            continue
        iterate[index] = value
        if is_stored:
            _add_hessian_row(hessian[index], change, gradient_change)
        else:
            weight = fold.hessian_row_weights[0]
            add_weighted_column(X, j, column_scale * change, weight, residual_change)
        max_violation = max(max_violation, (lipschitz + l2_weight) * abs(change))
    return max_violation


@jit_kernel
def sweep_blocks(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    l2_alpha: float,
    activation_tolerance: float,
) -> float:
    """Sweep a working set with blocks of any size."""
    gradient_change = workspace.gradient_change[: get_padded_size(fold)]
    gradient, change = workspace.block_gradient, workspace.block_change
    hessian, is_stored = fold.hessian, fold.state.is_hessian_stored
    hessian_scale, class_count = compute_hessian_scale(fold), len(fold.coef)
    offset, max_violation = 0, 0.0
    for block in get_working_blocks(fold):
        start, stop = get_block_range(objective.layout, block)
        size = (stop - start) * class_count
        entries = slice(offset, offset + size)
        if is_stored:
            for k in range(size):
                hessian_product = hessian_scale * gradient_change[offset + k]
                gradient[k] = workspace.packed_gradient[offset + k] - hessian_product
        else:
            _compute_implicit_gradient(objective, fold, workspace, block, offset)

        l2_weight = l2_alpha * fold.penalty_weight[block]
        if fold.lla_weight[block] == 0 and not is_stored:
            violation = _update_separable_block(fold, workspace, start, entries, l2_weight)
        else:
            lipschitz = hessian_scale * fold.lipschitz[block]
            l1_weight = fold.lla_weight[block]
            violation = _update_block(
                workspace, entries, lipschitz, l1_weight, l2_weight, activation_tolerance
            )

        if violation > 0 and is_stored:
            for k in range(size):
                _add_hessian_row(hessian[offset + k], change[k], gradient_change)
        elif violation > 0:
            _update_residual_change(objective, fold, workspace, block)
        max_violation = max(max_violation, violation)
        offset += size
    return max_violation


@jit_inline
def _update_block(
    workspace: Workspace,
    entries: slice,
    lipschitz: float,
    l1_weight: float,
    l2_weight: float,
    activation_tolerance: float,
) -> float:
    """Threshold `iterate[entries]`, write `block_change`, and return the KKT violation."""
    iterate, initial_iterate = workspace.iterate[entries], workspace.initial_iterate[entries]
    gradient, change = workspace.block_gradient, workspace.block_change
    squared_norm = initial_l1_norm = 0.0
    for k in range(len(iterate)):
        squared_norm += (lipschitz * iterate[k] + gradient[k]) ** 2
        initial_l1_norm += abs(initial_iterate[k])
    target_norm = math.sqrt(squared_norm)
    margin = activation_tolerance if initial_l1_norm == 0 else 0.0
    norm = threshold_norm(target_norm, lipschitz, l1_weight, l2_weight, margin)
    shrinkage = norm / target_norm if norm > 0 else 0.0
    squared_change = 0.0
    for k in range(len(iterate)):
        value = shrinkage * (lipschitz * iterate[k] + gradient[k])
        change[k], iterate[k] = value - iterate[k], value
        squared_change += change[k] ** 2
    return (lipschitz + l2_weight) * math.sqrt(squared_change)


@jit_inline
def _update_separable_block(
    fold: Fold, workspace: Workspace, first_column: int, entries: slice, l2_weight: float
) -> float:
    """Replace `_update_block` for a block with zero LLA weight, with one step size a column.

    With one step size, a column that separates a few rows, and so has almost no curvature, would
    converge very slowly.
    """
    iterate, class_count = workspace.iterate[entries], len(fold.coef)
    hessian_scale, squared_violation = compute_hessian_scale(fold), 0.0
    for k in range(len(iterate)):
        lipschitz = hessian_scale * fold.column_lipschitz[first_column + k // class_count]
        gradient = workspace.block_gradient[k] - l2_weight * iterate[k]
        workspace.block_change[k] = gradient / (lipschitz + l2_weight)
        iterate[k] += workspace.block_change[k]
        squared_violation += gradient**2
    return math.sqrt(squared_violation)


@jit_inline
def _add_hessian_row(row: Array, factor: float, out: Array) -> None:
    add_scaled(row[: len(out)], np.float32(factor), out)  # type: ignore[arg-type]


@jit_kernel
def _compute_implicit_gradient(
    objective: Objective, fold: Fold, workspace: Workspace, block: int, offset: int
) -> None:
    """Write `block_gradient` for `block`, whose packed entries start at `offset`."""
    initial_gradient, hessian_scale = (
        workspace.packed_gradient[offset:],
        compute_hessian_scale(fold),
    )
    layout, (class_count, row_count) = objective.layout, fold.eta.shape
    start, stop = get_block_range(layout, block)
    stored_products, products = workspace.stored_gradient[0], workspace.hessian_products
    for c in range(class_count):
        residual_change = workspace.residual_change[c * row_count :]
        for j in range(start, stop):
            stored_products[j] = dot_column(objective.X, j, residual_change)
        apply_basis(layout, fold.basis, layout.indices[start:stop], True, stored_products, products)
        for j in range(start, stop):
            k = (j - start) * class_count + c
            workspace.block_gradient[k] = initial_gradient[k] - hessian_scale * products[j]


@jit_kernel
def _update_residual_change(
    objective: Objective, fold: Fold, workspace: Workspace, block: int
) -> None:
    """Add the effect of `workspace.block_change` to `workspace.residual_change`."""
    X, layout, class_count = objective.X, objective.layout, len(fold.coef)
    start, stop = get_block_range(layout, block)
    step, stored_step = workspace.step, workspace.stored_coef
    for c in range(class_count):
        for j in range(start, stop):
            step[c, j] = workspace.block_change[(j - start) * class_count + c]
        apply_basis(layout, fold.basis, layout.indices[start:stop], False, step[c], stored_step[c])
    weights, out = fold.hessian_row_weights, workspace.residual_change
    for j in range(start, stop):
        if class_count == 1:
            add_weighted_column(X, j, stored_step[0, j], weights[0], out)
        else:
            add_softmax_weighted_column(X, j, stored_step, weights, out)
