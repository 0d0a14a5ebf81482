"""The tolerances that float32 products can meet in each fold. Tighter ones use float64."""

import numpy as np

from penlogit.solver.design import Design
from penlogit.solver.kernels.state import FLOAT32_SUM_ERROR, Array

FLOAT32_ROUNDING_ERROR = 2.0**-24  # Of a stored value, which is in [-1, 1].
ARITHMETIC_MARGIN = 3  # Products and sums add rounding errors of their own.
# The gradients of near-collinear columns nearly cancel in the basis, but their errors do not.
CANCELLATION_MARGIN = 8


def compute_float32_tolerances(design: Design) -> tuple[Array | float, Array | float]:
    """Return each fold's smallest absolute and relative tolerance for float32 products.

    The absolute one bounds the effect of rounding the columns, which averages out over the rows.
    The relative one bounds the error of the sums, which is proportional to the gradient, and so to
    alpha. It matters only for near-collinear groups.
    """
    if design.is_small or not design.X.is_dense:
        return np.inf, np.inf
    column_error = FLOAT32_ROUNDING_ERROR * _compute_amplification(design)
    row_count = design.fold_weights.shape[1]
    absolute = np.maximum(ARITHMETIC_MARGIN * column_error / np.sqrt(row_count), FLOAT32_SUM_ERROR)
    return absolute, CANCELLATION_MARGIN * column_error


def _compute_amplification(design: Design) -> Array:
    """Return each fold's largest norm of a row of its basis, without the exact intercept.

    It is large if a column has an outlier, or is nearly collinear with others in its block.
    """
    block_sizes = np.diff(design.layout.block_starts)
    if block_sizes.max() == 1:
        return design.basis[:, 1:].max(axis=1)
    row_lengths = np.repeat(block_sizes, block_sizes)
    squared_norms = np.add.reduceat(design.basis**2, np.cumsum(row_lengths) - row_lengths, axis=1)
    return np.sqrt(squared_norms[:, 1:].max(axis=1))
