"""Store `X` as the kernels read it: an intercept, then the columns reordered, centered and scaled.

Stored column j is `(X[:, column_order[j - 1]] - centers[j]) / scales[j]`.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from penlogit.solver.kernels.scaling import normalize_columns, store_dense_columns
from penlogit.solver.kernels.state import Array, Matrix
from penlogit.solver.thread_pool import ThreadPool

CACHE_LINE_BYTES = 64
ROW_PADDING = CACHE_LINE_BYTES // 4  # Every float32 column starts on a cache line.
# `X` is transposed in blocks of columns, one tile of rows at a time, which stay in the cache.
MIN_BLOCK_COLUMNS, BLOCK_ELEMENTS, TILE_ELEMENTS = 16, 65_536, 16_384


def build_matrix(
    X: Any, column_order: Array, sample_weight: Array, pool: ThreadPool
) -> tuple[Matrix, Array, Array]:
    """Return the stored matrix, and the centers and scales of its columns."""
    centers, scales = np.zeros(len(column_order) + 1), np.ones(len(column_order) + 1)
    if sparse.issparse(X):
        matrix = _build_sparse(X, column_order, sample_weight, centers[1:], scales[1:])
    else:
        matrix = _build_dense(X, column_order, sample_weight, centers[1:], scales[1:], pool)
    return matrix, centers, scales


def read_columns(X: Matrix, columns: Array) -> Any:
    """Return the stored `columns` in float64, as the rows of a dense or sparse array."""
    if not X.is_dense:
        return sparse.csr_array((X.sparse_values, X.sparse_rows, X.column_starts))[columns]
    row_count = X.column_starts[1]
    return np.add(X.values[columns, :row_count], X.remainders[columns, :row_count], dtype=float)


def shift_columns(X: Matrix, columns: Array, shifts: Array) -> None:
    """Subtract `shifts` from `columns`, which must be full, and halve them to stay in [-1, 1]."""
    row_count = X.column_starts[1]
    for block in _partition_columns(slice(0, len(columns)), row_count):
        block_columns, block_shifts = columns[block], shifts[block, None]
        if X.is_dense:
            shifted = (read_columns(X, block_columns) - block_shifts) / 2
            store_dense_columns(shifted, block_columns, X)
        else:
            indices = X.column_starts[block_columns, None] + np.arange(row_count)
            X.sparse_values[indices] = (X.sparse_values[indices] - block_shifts) / 2


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def allocate_aligned(shape: tuple[int, ...], allocate: Any = np.zeros) -> Array:
    """Return a float32 array that starts on a cache line, so that no SIMD load straddles two."""
    buffer = allocate(4 * math.prod(shape) + CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, np.float32, buffer, -buffer.ctypes.data % CACHE_LINE_BYTES)


def _partition_columns(columns: slice, row_count: int) -> list[slice]:
    width = max(MIN_BLOCK_COLUMNS, BLOCK_ELEMENTS // row_count)
    starts = range(columns.start, columns.stop, width)
    return [slice(start, min(start + width, columns.stop)) for start in starts]


def _build_dense(
    X: Array,
    column_order: Array,
    sample_weight: Array,
    centers: Array,
    scales: Array,
    pool: ThreadPool,
) -> Matrix:
    row_count, feature_count = X.shape
    shape = (feature_count + 1, round_up(row_count, ROW_PADDING))
    matrix = Matrix(
        is_dense=True,
        column_starts=np.arange(feature_count + 2) * row_count,
        values=allocate_aligned(shape, np.empty),
        remainders=allocate_aligned(shape, np.empty),
        sparse_values=np.empty(0),
        sparse_rows=np.empty(0, np.uint32),
    )
    stored_indices = np.arange(feature_count + 1)
    store_dense_columns(np.ones((1, row_count)), stored_indices[:1], matrix)
    is_permuted = np.any(np.diff(column_order) < 0)

    def store_features(features: slice) -> None:
        blocks = _partition_columns(features, row_count)
        buffer = np.empty((blocks[0].stop - blocks[0].start, row_count))
        tile_rows = max(TILE_ELEMENTS // len(buffer), ROW_PADDING)
        for block in blocks:
            columns = buffer[: block.stop - block.start]
            source = column_order[block] if is_permuted else block
            for start in range(0, row_count, tile_rows):
                rows = slice(start, start + tile_rows)
                columns[:, rows] = X[rows, source].T
            normalize_columns(columns, sample_weight, centers[block], scales[block])
            store_dense_columns(columns, stored_indices[1:][block], matrix)

    pool.run_all(store_features, pool.partition_range(feature_count, tasks_per_thread=1))
    return matrix


def _build_sparse(
    X: Any, column_order: Array, sample_weight: Array, centers: Array, scales: Array
) -> Matrix:
    """Scale every column, but center only those that are more than half nonzero."""
    X = sparse.csc_array(X, dtype=float)[:, column_order]
    X.sum_duplicates()
    row_count, nonzero_counts = X.shape[0], np.diff(X.indptr)
    is_full = nonzero_counts > row_count / 2
    full_columns = X[:, is_full].T.toarray(order="C")
    scales[:] = np.ravel(abs(X).max(axis=0).toarray())
    scales[scales == 0] = 1.0
    X.data /= np.repeat(scales, nonzero_counts)

    full_centers, full_scales = np.empty((2, len(full_columns)))
    normalize_columns(full_columns, sample_weight, full_centers, full_scales)
    centers[is_full], scales[is_full] = full_centers, full_scales
    full_columns = np.vstack([np.ones(row_count), full_columns])
    # These keep their explicit zeros, which `shift_columns` relies on.
    row_indices = np.tile(np.arange(row_count), len(full_columns))
    column_starts = np.arange(len(full_columns) + 1) * row_count
    full_part = sparse.csc_array(
        (full_columns.ravel(), row_indices, column_starts), shape=full_columns.shape[::-1]
    )
    feature_indices = np.concatenate([[-1], np.flatnonzero(is_full), np.flatnonzero(~is_full)])
    X = sparse.hstack([full_part, X[:, ~is_full]], format="csc")[:, np.argsort(feature_indices)]
    return Matrix(
        is_dense=False,
        column_starts=X.indptr.astype(np.int64),
        values=np.empty((0, 0), np.float32),
        remainders=np.empty((0, 0), np.float32),
        sparse_values=X.data,
        sparse_rows=X.indices.astype(np.uint32),
    )
