"""Block norms, and the change of basis between a fold's coefficients and the stored columns.

A one-column block's basis is 1 / standard deviation. A larger block's is the inverse Cholesky
factor of its covariance, which orthonormalizes it, as in the standardized group lasso (Simon and
Tibshirani 2012). The columns are not centered for each fold; the intercept absorbs their means.

A `columns` argument lists whole blocks.
"""

import math

from penlogit.solver.kernels.jit import jit_entry_point, jit_inline, jit_kernel
from penlogit.solver.kernels.references import address_of
from penlogit.solver.kernels.state import Array, Layout

# If a column keeps less than this fraction of its variance, Cholesky cannot determine the rank.
MIN_RESIDUAL_VARIANCE = 1e-6


@jit_inline
def get_block_range(layout: Layout, block: int) -> tuple[int, int]:
    """Return the start and stop of the columns of `block`."""
    return layout.block_starts[block], layout.block_starts[block + 1]


@jit_inline
def get_group_range(layout: Layout, group: int) -> tuple[int, int]:
    """Return the start and stop of the blocks of `group`."""
    return layout.group_starts[group], layout.group_starts[group + 1]


@jit_inline
def compute_norm(values: Array, start: int, stop: int) -> float:
    """Return the L2 norm of `values[:, start:stop]`."""
    if stop - start == 1 and len(values) == 1:
        return abs(values[0, start])
    total = 0.0
    for c in range(len(values)):
        for j in range(start, stop):
            total += values[c, j] ** 2
    return math.sqrt(total)


@jit_kernel
def apply_basis(
    layout: Layout, basis: Array, columns: Array, transpose: bool, vector: Array, out: Array
) -> None:
    """Set `out[columns]` to those entries of `basis @ vector`, or of `basis.T @ vector`.

    The first converts coefficients to the stored columns. The second converts products with the
    stored columns to a gradient.
    """
    if len(basis) == len(vector) == len(columns):  # Diagonal, and contiguous, so it vectorizes.
        for j in range(len(vector)):
            out[j] = basis[j] * vector[j]
    elif len(basis) == len(vector):
        for j in columns:
            out[j] = basis[j] * vector[j]
    else:
        index = 0
        while index < len(columns):
            block = layout.column_blocks[columns[index]]
            start, stop = get_block_range(layout, block)
            size, matrix = stop - start, basis[layout.basis_starts[block] :]
            row_stride, column_stride = (1, size) if transpose else (size, 1)
            for a in range(size):
                total = 0.0
                for b in range(size):
                    total += matrix[a * row_stride + b * column_stride] * vector[start + b]
                out[start + a] = total
            index += size


@jit_entry_point
def convert_to_stored_coef(layout: Layout, basis: Array, coef: Array, buffer: Array) -> None:
    """Replace each row of `coef` by `basis @ row`. `buffer` has the length of a row."""
    layout = address_of(layout)
    for index in range(len(coef)):
        apply_basis(layout, basis, layout.indices[: len(buffer)], False, coef[index], buffer)
        for j in range(len(buffer)):
            coef[index, j] = buffer[j]


@jit_entry_point
def orthonormalize_blocks(layout: Layout, covariance: Array, basis: Array, rank: Array) -> None:
    """Write each fold's and block's inverse Cholesky factor to `basis`, which must be zero.

    `rank`, of shape (F, B), gets the number of non-constant columns, or -1 if they are collinear.
    """
    for fold_index in range(len(basis)):
        for block in range(rank.shape[1]):
            size = layout.block_starts[block + 1] - layout.block_starts[block]
            offset = layout.basis_starts[block]
            rank[fold_index, block] = _run_gram_schmidt(
                covariance[fold_index, offset:], size, basis[fold_index, offset:]
            )


@jit_inline
def _run_gram_schmidt(covariance: Array, size: int, basis: Array) -> int:
    """Orthonormalize the unit vectors under `covariance`; both matrices are flattened."""
    rank = 0
    for k in range(size):
        variance = residual_variance = covariance[k * size + k]
        if variance == 0:
            continue
        basis[k * size + k] = 1.0
        for earlier in range(k):
            projection = 0.0
            for a in range(earlier + 1):
                projection += basis[a * size + earlier] * covariance[k * size + a]
            residual_variance -= projection * projection
            for a in range(earlier + 1):
                basis[a * size + k] -= projection * basis[a * size + earlier]
        if residual_variance < MIN_RESIDUAL_VARIANCE * variance:
            return -1
        for a in range(k + 1):
            basis[a * size + k] /= math.sqrt(residual_variance)
        rank += 1
    return rank
