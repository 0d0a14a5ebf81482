"""Products with the stored columns, dense or sparse.

Large fits are limited by memory bandwidth, so a dense column is the unevaluated sum of two float32
arrays (Dekker 1971). A float32 product reads the first. A float64 product reads both, which gives
48 significant bits. Sparse products are always float64.

Dense products take one block of rows at a time. That keeps the vectors in the cache, and bounds the
rounding error of a float32 sum, since the blocks' sums are added in float64.
"""

import numpy as np

from penlogit.solver.kernels.dense import add_batch_products, add_columns, add_products
from penlogit.solver.kernels.jit import jit_inline, jit_kernel, jit_reduction
from penlogit.solver.kernels.state import BATCH_SIZE, ROW_BLOCK_SIZE, Array, Matrix, Workspace
from penlogit.solver.kernels.vectors import copy, dot, fill


@jit_inline
def get_row_block_size(X: Matrix) -> int:
    """Return the length of the `rows` slices below. A sparse column is not divided."""
    return ROW_BLOCK_SIZE if X.is_dense else X.column_starts[1]


@jit_inline
def _get_nonzeros(X: Matrix, j: int) -> tuple[Array, Array]:
    """Return the values and row indices of sparse column `j`; both are empty if `X` is dense."""
    start, stop = X.column_starts[j], X.column_starts[j + 1]
    return X.sparse_values[start:stop], X.sparse_rows[start:stop]


@jit_kernel
def matvec(
    X: Matrix,
    workspace: Workspace,
    columns: Array,
    rows: slice,
    is_float64: bool,
    coef: Array,
    out: Array,
) -> None:
    """Set `out[rows] = X[rows, columns] @ coef[columns]`."""
    out = out[rows]
    if not X.is_dense:
        fill(out, 0.0)
        for j in columns:
            values, row_indices = _get_nonzeros(X, j)
            for k in range(len(values)):
                out[row_indices[k]] += coef[j] * values[k]
    elif is_float64:
        fill(out, 0.0)
        add_columns(X.remainders, columns, coef, rows, out)
        add_columns(X.values, columns, coef, rows, out)
    else:
        sums = workspace.float32_sums[: len(X.values[0, rows])]
        fill(sums, 0.0)
        add_columns(X.values, columns, coef, rows, sums)
        copy(sums[: len(out)], out)


@jit_kernel
def add_rmatvec(
    X: Matrix,
    workspace: Workspace,
    columns: Array,
    rows: slice,
    is_float64: bool,
    vector: Array,
    out: Array,
) -> None:
    """Add `X[rows, columns].T @ vector[rows]` to `out[columns]`."""
    if not X.is_dense:
        for j in columns:
            out[j] += dot_column(X, j, vector)
    elif is_float64:
        add_products(X.remainders, columns, vector[rows], rows, out)
        add_products(X.values, columns, vector[rows], rows, out)
    else:
        padded_vector = workspace.float32_vectors[0, : len(X.values[0, rows])]
        copy(vector[rows], padded_vector)
        add_products(X.values, columns, padded_vector, rows, out)


@jit_kernel
def add_batch_rmatvec(
    X: Matrix,
    workspace: Workspace,
    columns: Array,
    rows: slice,
    vectors: Array,
    vector_indices: Array,
    out: Array,
) -> None:
    """Apply a float32 `add_rmatvec` to `vectors[k]` and `out[k]`, for k in `vector_indices`.

    `X` must be dense. It is read once for each BATCH_SIZE vectors.
    """
    for start in range(0, len(vector_indices), BATCH_SIZE):
        batch = vector_indices[start : start + BATCH_SIZE]
        for k in range(len(batch)):
            copy(vectors[batch[k], rows], workspace.float32_vectors[k])
        add_batch_products(X.values, columns, workspace.float32_vectors, batch, rows, out)


@jit_inline
def dot_column(X: Matrix, j: int, vector: Array) -> float:
    """Return the inner product of column `j` and `vector`, omitting a dense column's remainders."""
    if X.is_dense:
        return dot(X.values[j, : X.column_starts[1]], vector)
    values, row_indices = _get_nonzeros(X, j)
    total = 0.0
    for k in range(len(values)):
        total += values[k] * vector[row_indices[k]]
    return total


@jit_inline
def add_weighted_column(X: Matrix, j: int, factor: float, weight: Array, out: Array) -> None:
    """Add `factor * weight * X[:, j]` to `out`, omitting a dense column's remainders."""
    if X.is_dense:
        column = X.values[j]
        for i in range(len(weight)):
            out[i] += factor * weight[i] * column[i]
        return
    values, row_indices = _get_nonzeros(X, j)
    for k in range(len(values)):
        out[row_indices[k]] += factor * weight[row_indices[k]] * values[k]


@jit_kernel
def add_softmax_weighted_column(
    X: Matrix, j: int, coef: Array, row_hessian: Array, out: Array
) -> None:
    """Add `X[i, j] * H_i @ coef[:, j]` to row i of `out`, a flattened (C, n) array.

    H_i is row i's (C, C) Hessian, in the form that `losses.compute_derivatives` writes.
    """
    class_count, row_count = len(row_hessian) // 2, row_hessian.shape[1]
    start = X.column_starts[j]
    for k in range(X.column_starts[j + 1] - start):
        if X.is_dense:
            i, value = k, np.float64(X.values[j, k])
        else:
            i, value = X.sparse_rows[start + k], X.sparse_values[start + k]
        total = 0.0
        for c in range(class_count):
            total += row_hessian[class_count + c, i] * coef[c, j]
        for c in range(class_count):
            factor = row_hessian[class_count + c, i]
            off_diagonal = factor * (total - factor * coef[c, j])
            out[c * row_count + i] += value * (row_hessian[c, i] * coef[c, j] - off_diagonal)


@jit_inline
def compute_column_moments(X: Matrix, j: int, weight: Array) -> tuple[float, float]:
    """Return the weighted sums of column `j` and of its squares, in float64."""
    if X.is_dense:
        return _compute_dense_moments(X.values[j], X.remainders[j], weight)
    first_moment = second_moment = 0.0
    values, row_indices = _get_nonzeros(X, j)
    for k in range(len(values)):
        first_moment += weight[row_indices[k]] * values[k]
        second_moment += weight[row_indices[k]] * values[k] * values[k]
    return first_moment, second_moment


@jit_reduction
def _compute_dense_moments(values: Array, remainders: Array, weight: Array) -> tuple[float, float]:
    first_moment = second_moment = 0.0
    for i in range(len(weight)):
        value = np.float64(values[i]) + remainders[i]
        first_moment += weight[i] * value
        second_moment += weight[i] * value * value
    return first_moment, second_moment


@jit_kernel
def compute_gram(
    X: Matrix, start: int, stop: int, weight: Array, scatter_buffer: Array, out: Array
) -> None:
    """Write the weighted Gram matrix of columns `start` to `stop` to `out`, flattened.

    `scatter_buffer` has one entry a row. It must be zero, and is left so.
    """
    size = stop - start
    out[0] = compute_column_moments(X, start, weight)[1]
    for a in range(1, size):
        add_weighted_column(X, start + a, 1.0, weight, scatter_buffer)
        for b in range(a + 1):
            out[a * size + b] = out[b * size + a] = dot_column(X, start + b, scatter_buffer)
        if X.is_dense:
            fill(scatter_buffer, 0.0)
        for i in _get_nonzeros(X, start + a)[1]:
            scatter_buffer[i] = 0.0


@jit_reduction
def sum_squared_deviations(X: Matrix, j: int, center: float, weight: Array) -> float:
    """Return the sum of `weight * (X[:, j] - center) ** 2` in float32, for a dense `X`."""
    column, float32_center = X.values[j], np.float32(center)
    total = np.float32(0)
    for i in range(len(weight)):
        deviation = column[i] - float32_center
        total += weight[i] * deviation * deviation
    return float(total)
