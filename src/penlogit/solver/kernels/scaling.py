"""Center and scale the columns for storage, and split them into two float32 terms (Dekker 1971).

The center and scale only condition the arithmetic. Each fold's basis does the standardization that
defines the penalty.
"""

import numpy as np

from penlogit.solver.kernels.jit import jit_entry_point, jit_reduction
from penlogit.solver.kernels.state import Array, Matrix
from penlogit.solver.kernels.vectors import dot

# The largest difference between the weight above a center and the weight below it. The value is no
# simple fraction, so that rounding cannot decide a tie.
MAX_IMBALANCE = 0.6183
MAX_CENTERING_ITER = 4
CONSTANT_TOLERANCE = 1e-14  # A column that varies by less, relative to its center, is constant.


@jit_entry_point
def normalize_columns(columns: Array, weight: Array, centers: Array, scales: Array) -> None:
    """Center each `columns[j]` and scale it to [-1, 1] in place; a constant column becomes zero.

    Outliers move the mean away from the other values, which then are nearly collinear with the
    intercept. Such a center is moved to the mean of the side that has more weight.
    """
    for j in range(len(columns)):
        column = columns[j]
        center = dot(column, weight)
        for _ in range(MAX_CENTERING_ITER):
            weight_above, weight_below, sum_above, sum_below = _sum_by_side(column, center, weight)
            if abs(weight_above - weight_below) <= MAX_IMBALANCE:
                break
            if weight_above > weight_below:
                center += sum_above / weight_above
            else:
                center += sum_below / weight_below
        max_deviation = _compute_max_deviation(column, center)
        is_constant = max_deviation <= CONSTANT_TOLERANCE * abs(center)
        centers[j] = center
        scales[j] = 1.0 if is_constant else max_deviation
        factor = 0.0 if is_constant else 1 / max_deviation
        for i in range(len(column)):
            column[i] = (column[i] - center) * factor


@jit_entry_point
def store_dense_columns(columns: Array, column_indices: Array, X: Matrix) -> None:
    """Store each `columns[k]` as column `column_indices[k]` of `X`, padded with zeros."""
    for k, j in enumerate(column_indices):
        column, values, remainders = columns[k], X.values[j], X.remainders[j]
        for i in range(len(column)):
            rounded = np.float32(column[i])
            values[i], remainders[i] = rounded, column[i] - rounded
        for i in range(len(column), len(values)):
            values[i] = remainders[i] = 0.0


@jit_reduction
def _sum_by_side(column: Array, center: float, weight: Array) -> tuple[float, float, float, float]:
    """Return the weight above and below `center`, and each side's weighted sum of deviations."""
    weight_above = weight_below = sum_above = sum_below = 0.0
    for i in range(len(column)):
        deviation = column[i] - center
        above, below = weight[i] * (deviation > 0), weight[i] * (deviation < 0)
        weight_above += above
        weight_below += below
        sum_above += above * deviation
        sum_below += below * deviation
    return weight_above, weight_below, sum_above, sum_below


@jit_reduction
def _compute_max_deviation(column: Array, center: float) -> float:
    maximum = 0.0
    for i in range(len(column)):
        deviation = abs(column[i] - center)
        maximum = deviation if deviation > maximum else maximum
    return maximum
