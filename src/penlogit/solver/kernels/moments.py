"""Each fold's column means and within-group covariances, by the one-pass formula E[xy] - E[x]E[y].

That formula is stable here because the stored columns are already nearly centered, the remedy that
Chan, Golub and LeVeque (1983) analyze. A dense column is read once for all folds.
"""

import numpy as np

from penlogit.solver.kernels.blocks import get_group_range
from penlogit.solver.kernels.columns import compute_column_moments, compute_gram
from penlogit.solver.kernels.dense import add_batch_products
from penlogit.solver.kernels.jit import jit_entry_point, jit_inline, jit_kernel
from penlogit.solver.kernels.references import address_of
from penlogit.solver.kernels.state import BATCH_SIZE, Array, Layout, Matrix
from penlogit.solver.kernels.vectors import fill

MIN_RELATIVE_VARIANCE = 1e-10  # A smaller ratio of variance to squared mean is rounding error.


@jit_entry_point
def compute_moments(
    X: Matrix,
    layout: Layout,
    groups: Array,
    weights: Array,
    row_products: Array,
    fold_sums: Array,
    means: Array,
    covariance: Array,
) -> None:
    """Write the entries of `means` and `covariance`, initially zero, that belong to `groups`.

    Parameters
    ----------
    weights : array of shape (F, n)
        Each fold's sample weights.
    row_products : array
        A zeroed buffer, of shape (BATCH_SIZE, rows per block) if `X` is dense and (1, n) if not.
    fold_sums : array of shape (BATCH_SIZE, F)
        A buffer.
    """
    X, layout = address_of(X), address_of(layout)
    row_count, row_block_size = weights.shape[1], row_products.shape[1]
    if X.is_dense:
        for first_row in range(0, row_count, row_block_size):
            rows = slice(first_row, min(first_row + row_block_size, row_count))
            for group in groups:
                _add_dense_moments(
                    X, layout, group, weights, rows, row_products, fold_sums, means, covariance
                )
    for group in groups:
        start, stop = _get_group_columns(layout, group)
        for fold_index in range(len(weights)):
            weight = weights[fold_index]
            gram = covariance[fold_index, layout.covariance_starts[group] :]
            if not X.is_dense:
                for j in range(start, stop):
                    means[fold_index, j] = compute_column_moments(X, j, weight)[0]
                compute_gram(X, start, stop, weight, row_products[0], gram)
            _center_gram(means[fold_index, start:stop], gram)


@jit_inline
def _get_group_columns(layout: Layout, group: int) -> tuple[int, int]:
    first_block, stop_block = get_group_range(layout, group)
    return layout.block_starts[first_block], layout.block_starts[stop_block]


@jit_kernel
def _add_dense_moments(
    X: Matrix,
    layout: Layout,
    group: int,
    weights: Array,
    rows: slice,
    row_products: Array,
    fold_sums: Array,
    means: Array,
    covariance: Array,
) -> None:
    """Add the terms of `rows` to the means and the lower-triangular Gram matrix of `group`."""
    start, stop = _get_group_columns(layout, group)
    fold_indices = layout.indices[: len(weights)]
    for j in range(start, stop):
        gram_row = layout.covariance_starts[group] + (j - start) * (stop - start)
        # Column j is multiplied by columns `start` to j. Index `start - 1` stands for the
        # intercept, whose product gives the mean.
        for first in range(start - 1, j + 1, BATCH_SIZE):
            batch = layout.indices[: min(BATCH_SIZE, j + 1 - first)]
            for k in range(len(batch)):
                other = first + k if first + k >= start else 0
                _multiply_columns(X, j, other, rows, row_products[k])
                fill(fold_sums[k], 0.0)
            add_batch_products(weights, fold_indices, row_products, batch, rows, fold_sums)
            for k in range(len(batch)):
                other = first + k
                out = covariance[:, gram_row + other - start] if other >= start else means[:, j]
                for fold_index in fold_indices:
                    out[fold_index] += fold_sums[k, fold_index]


@jit_inline
def _multiply_columns(X: Matrix, j: int, k: int, rows: slice, out: Array) -> None:
    """Write the elementwise float64 product of dense columns `j` and `k` on `rows`."""
    values_j, remainders_j = X.values[j, rows], X.remainders[j, rows]
    values_k, remainders_k = X.values[k, rows], X.remainders[k, rows]
    for i in range(len(values_j)):
        first = np.float64(values_j[i]) + remainders_j[i]
        out[i] = first * (np.float64(values_k[i]) + remainders_k[i])


@jit_inline
def _center_gram(means: Array, gram: Array) -> None:
    """Convert a lower-triangular `gram` to a covariance matrix, zero for constant columns."""
    size = len(means)
    for a in range(size):
        for b in range(a + 1):
            gram[a * size + b] = gram[b * size + a] = gram[a * size + b] - means[a] * means[b]
    for a in range(size):
        if gram[a * size + a] <= MIN_RELATIVE_VARIANCE * means[a] ** 2:
            for b in range(size):
                gram[a * size + b] = gram[b * size + a] = 0.0
