"""The grid of alphas."""

import numpy as np

from penlogit.solver.kernels.state import Array
from penlogit.solver.penalties import Penalty

DEFAULT_ALPHA_COUNT = 100
ALPHA_MIN_RATIO = 1e-2  # The default grid's last alpha over its first.
RIDGE_L1_RATIO = 1e-3  # A ridge has no alpha_max, so its grid starts at that of this l1_ratio.
# The smallest ratio of successive alphas. Under a convex penalty, a smaller one would add far more
# columns to the working set than end up nonzero.
CONVEX_STEP_RATIO = 0.6
CONCAVE_STEP_RATIO = ALPHA_MIN_RATIO ** (1 / (DEFAULT_ALPHA_COUNT - 1))
STEP_TOLERANCE = 1e-3  # Positions on the grid that differ by less are equal.


def make_default_grid(penalty: Penalty, alpha_max: float, count: int) -> Array:
    """Return `count` alphas that descend geometrically from `alpha_max`."""
    min_ratio = ALPHA_MIN_RATIO if penalty.l1_ratio else ALPHA_MIN_RATIO * RIDGE_L1_RATIO
    return alpha_max * min_ratio ** np.linspace(0, 1, count)


def insert_warm_start_alphas(
    penalty: Penalty, alpha_max: float, alphas: Array
) -> tuple[Array, Array]:
    """Fill the gaps between `alpha_max` and the descending `alphas` from a geometric grid.

    A convex problem is solved faster in small steps, and a concave one's solution depends on them.
    Return the augmented sequence, and the index in it of each of `alphas`.
    """
    ratio = CONVEX_STEP_RATIO if penalty.is_convex else CONCAVE_STEP_RATIO
    # Position k on that grid is alpha_max * ratio**k; anything above alpha_max is position -1.
    positions = np.log(np.append(np.inf, alphas) / alpha_max) / np.log(ratio)
    positions = np.maximum(positions, -1)
    inserted = []
    for index in np.flatnonzero(np.diff(positions) > 1 + STEP_TOLERANCE):
        start = np.floor(positions[index] + 1 + STEP_TOLERANCE)
        stop = positions[index + 1] - STEP_TOLERANCE
        inserted.append(alpha_max * ratio ** np.arange(start, stop))
    augmented = np.concatenate([alphas, *inserted])
    order = np.argsort(-augmented, kind="stable")
    return augmented[order], np.flatnonzero(order < len(alphas))
