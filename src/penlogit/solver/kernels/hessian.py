"""The approximate Hessian of the loss on the working set.

An inexact Hessian slows the Newton iteration but does not move its solution. So it is computed in
float32, extended as blocks enter, and reused from one alpha to the next, as in the chord method
(Kelley 1995). It is rebuilt when the extra iterations have cost about as much as a rebuild. With
many more rows than columns it comes from a subsample of the rows (Byrd et al. 2011).

Near separation some directions have almost no curvature. The Newton step along them is so long that
the line search shortens every other coordinate's step too, so the Hessian is then damped as in the
Levenberg-Marquardt method.

A working set that is too large or too sparse stores no Hessian; `sweeps` then applies it through
the columns.

Row `position * C + c` belongs to class c of the working column at `position`.
"""

from typing import Any

import numpy as np

from penlogit.solver.kernels.blocks import apply_basis, get_block_range
from penlogit.solver.kernels.columns import (
    add_batch_rmatvec,
    add_rmatvec,
    get_row_block_size,
    matvec,
)
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.lipschitz import (
    MIN_CURVATURE,
    estimate_stored_lipschitz,
    update_implicit_lipschitz,
)
from penlogit.solver.kernels.losses import apply_row_hessian
from penlogit.solver.kernels.state import (
    BATCH_SIZE,
    HESSIAN_PADDING,
    Fold,
    Matrix,
    Objective,
    Workspace,
)
from penlogit.solver.kernels.vectors import add_scaled, copy, fill, fill_at
from penlogit.solver.kernels.working_set import (
    get_working_blocks,
    get_working_columns,
    prune_working_set,
)

# The number of Hessian rows that cost about as much as one Newton iteration.
ROWS_PER_ITERATION, SAMPLED_ROWS_PER_ITERATION = 8, 16
ALWAYS_STORED_SIZE = 128  # A Hessian up to this size is stored however sparse the columns are.
SAMPLING_RATIO = 4  # The subsample is the first quarter of each block of rows.
MIN_SAMPLE_SIZE, MIN_SAMPLE_ROWS_PER_COEF = 2048, 16
MIN_DAMPING, MAX_DAMPING, DAMPING_DECAY = 1e-4, 1.0, 0.7


@jit_inline
def get_padded_size(fold: Fold) -> int:
    """Return the number of working coefficients, rounded up to a multiple of HESSIAN_PADDING."""
    size = fold.state.column_count * len(fold.coef)
    return -(-size // HESSIAN_PADDING) * HESSIAN_PADDING


@jit_inline
def compute_hessian_scale(fold: Fold) -> float:
    """Return the factor that adapts the Hessian to the current total curvature.

    Along a path the row weights mostly shrink together, so a rescaled Hessian stays usable longer.
    """
    return fold.state.total_curvature / fold.state.hessian_total_curvature


@jit_inline
def update_damping(fold: Fold, step_size: float) -> None:
    """Adapt the damping of the next rebuild to the `step_size` that the line search accepted."""
    state = fold.state
    if step_size == 1:
        state.damping *= DAMPING_DECAY
    elif step_size > 0:
        state.damping = min(max(state.damping, MIN_DAMPING) / step_size, MAX_DAMPING)


@jit_kernel
def update_hessian(objective: Objective, fold: Fold, workspace: Workspace) -> None:
    """Make the Hessian and `fold.lipschitz` cover the working set, which a rebuild prunes first."""
    X, state = objective.X, fold.state
    can_subsample = _can_subsample(X, fold)
    row_cost = SAMPLED_ROWS_PER_ITERATION if state.is_hessian_sampled else ROWS_PER_ITERATION
    is_stale = (
        state.has_hessian_failed
        or state.hessian_miss_count > state.column_count * len(fold.coef) // row_cost
        or (state.is_hessian_sampled and not can_subsample)
    )
    if is_stale or not state.is_hessian_stored or not _should_store(X, fold):
        prune_working_set(objective.layout, fold, workspace.initial_gradient)
        for c in range(len(fold.row_hessian)):
            copy(fold.row_hessian[c], fold.hessian_row_weights[c])
        for c in range(len(fold.coef)):
            damping = state.damping * state.total_curvature
            add_scaled(fold.sample_weight, damping, fold.hessian_row_weights[c])
        state.hessian_total_curvature = state.total_curvature
        state.hessian_column_count = state.hessian_miss_count = 0
        state.has_hessian_failed = False
        state.is_hessian_stored = _should_store(X, fold)
        state.is_hessian_sampled = can_subsample
    if state.hessian_column_count == state.column_count:
        return
    if state.is_hessian_stored:
        _extend_hessian(objective, fold, workspace)
    else:
        for block in get_working_blocks(fold):
            update_implicit_lipschitz(objective, fold, workspace, block)
    state.hessian_column_count = state.column_count


@jit_inline
def _can_subsample(X: Matrix, fold: Fold) -> bool:
    state = fold.state
    coef_count = state.column_count * len(fold.coef)
    required_size = max(MIN_SAMPLE_SIZE, MIN_SAMPLE_ROWS_PER_COEF * coef_count)
    has_enough_rows = X.values.shape[1] // SAMPLING_RATIO >= required_size
    return has_enough_rows and not state.is_float64 and not state.has_hessian_failed


@jit_kernel
def _should_store(X: Matrix, fold: Fold) -> bool:
    """Return whether the Hessian fits, and a sweep over it costs less than one over the columns."""
    column_count = fold.state.column_count
    size = column_count * len(fold.coef)
    if size > len(fold.hessian):
        return False
    if size <= ALWAYS_STORED_SIZE:
        return True
    nonzero_count = 0
    for j in get_working_columns(fold):
        nonzero_count += X.column_starts[j + 1] - X.column_starts[j]
    return column_count * column_count <= 2 * nonzero_count


@jit_kernel
def _extend_hessian(objective: Objective, fold: Fold, workspace: Workspace) -> None:
    """Compute the rows of the working columns that the stored Hessian does not cover yet.

    A *task* is one product X.T @ W @ x, for one new column x and one pair of classes.
    """
    layout, state, class_count = objective.layout, fold.state, len(fold.coef)
    _initialize_padding(fold)
    pair_count = class_count * (class_count + 1) // 2
    stop_task = state.column_count * pair_count
    for first_task in range(state.hessian_column_count * pair_count, stop_task, BATCH_SIZE):
        task_count = min(BATCH_SIZE, stop_task - first_task)
        # The lower triangle needs the working columns up to the end of the last task's block.
        position = (first_task + task_count - 1) // pair_count
        j = fold.working_columns[position]
        column_count = position + layout.block_starts[layout.column_blocks[j] + 1] - j
        _compute_products(objective, fold, workspace, first_task, task_count, column_count)
        _write_products(objective, fold, workspace, first_task, task_count, column_count)

    if state.is_hessian_sampled:  # The intercept's entries are the sample's total curvature.
        state.hessian_total_curvature = MIN_CURVATURE
        for c in range(class_count):
            state.hessian_total_curvature += fold.hessian[c, c] / max(class_count - 1, 1)
    position = state.hessian_column_count
    while position < state.column_count:
        block = layout.column_blocks[fold.working_columns[position]]
        start, stop = get_block_range(layout, block)
        fold.lipschitz[block] = estimate_stored_lipschitz(
            fold.hessian, position * class_count, (stop - start) * class_count, workspace
        )
        position += stop - start


@jit_inline
def _initialize_padding(fold: Fold) -> None:
    """Zero the entries that are in range for the first time, since sweeps read the padding."""
    old_size, new_size = fold.state.hessian_initialized_size, get_padded_size(fold)
    if new_size > old_size:
        for row in range(new_size):
            first_column = old_size if row < old_size else 0
            fill(fold.hessian[row, first_column:new_size], 0.0)
        fold.state.hessian_initialized_size = new_size


@jit_inline
def _decode_task(task: int, class_count: int) -> tuple[int, int, int]:
    """Return the position of the task's working column, and its classes c >= d."""
    if class_count == 1:
        return task, 0, 0
    position, d = divmod(task, class_count * (class_count + 1) // 2)
    c = 0
    while d > c:
        c += 1
        d -= c
    return position, c, d


@jit_inline
def _compute_products(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    first_task: int,
    task_count: int,
    column_count: int,
) -> None:
    """Write each task's products with the first `column_count` working columns, as stored."""
    X, layout = objective.X, objective.layout
    columns, column = fold.working_columns[:column_count], workspace.basis_column
    vectors, products = workspace.weighted_columns, workspace.batch_products
    is_float64: Any = np.bool_(False)  # For a literal, Numba would compile the products again.
    block_size = get_row_block_size(X)
    sample_size = block_size // SAMPLING_RATIO if fold.state.is_hessian_sampled else block_size
    for k in range(task_count):
        fill_at(products[k], columns, 0.0)
    for first_row in range(0, len(column), block_size):
        rows = slice(first_row, first_row + sample_size)
        for k in range(task_count):
            position, c, d = _decode_task(first_task + k, len(fold.coef))
            if k == 0 or c == 0:  # Otherwise the previous task had the same column.
                j = fold.working_columns[position]
                block = layout.column_blocks[j]
                start, stop = get_block_range(layout, block)
                basis, size = fold.basis[layout.basis_starts[block] :], stop - start
                for a in range(size):
                    workspace.unit_vector[start + a] = basis[a * size + j - start]
                block_columns = layout.indices[start:stop]
                matvec(X, workspace, block_columns, rows, is_float64, workspace.unit_vector, column)
            apply_row_hessian(fold.hessian_row_weights, c, d, column, rows, vectors[k])
        if X.is_dense and task_count > 1:
            batch = layout.indices[:task_count]
            add_batch_rmatvec(X, workspace, columns, rows, vectors, batch, products)
        else:
            for k in range(task_count):
                add_rmatvec(X, workspace, columns, rows, is_float64, vectors[k], products[k])


@jit_inline
def _write_products(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    first_task: int,
    task_count: int,
    column_count: int,
) -> None:
    """Convert the tasks' products to the basis, and write them on both sides of the diagonal."""
    columns, hessian = fold.working_columns[:column_count], fold.hessian
    class_count, products = len(fold.coef), workspace.hessian_products
    for k in range(task_count):
        stored_products = workspace.batch_products[k]
        apply_basis(objective.layout, fold.basis, columns, True, stored_products, products)
        position, c, d = _decode_task(first_task + k, class_count)
        for row_class, column_class in ((c, d), (d, c)):
            index = position * class_count + row_class
            row = hessian[index, column_class::class_count]
            column = hessian[column_class::class_count, index]
            for other_position, j in enumerate(columns[: position + 1]):
                row[other_position] = column[other_position] = products[j]
            if c == d:
                break
