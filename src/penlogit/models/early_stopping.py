"""When a cross-validated search stops, and how many alphas it solves between two checks.

The smallest alphas take most of the time and are rarely selected. Each function takes the mean
held-out loss at the alphas solved so far.
"""

import numpy as np

from penlogit.models.scoring import compute_held_out_losses
from penlogit.solver import Array, PathSolver

CONVEX_N_ITER_NO_CHANGE, CONVEX_MIN_RELATIVE_RISE = 4, 0.002
# A concave penalty's loss has local minima, so it must rise further, also in standard errors.
CONCAVE_N_ITER_NO_CHANGE, CONCAVE_MIN_RELATIVE_RISE, CONCAVE_MIN_STANDARD_ERRORS = 6, 0.05, 2
LARGE_RISE_N_ITER_NO_CHANGE, LARGE_RISE_STANDARD_ERRORS = 2, 12
MAX_OUTLIER_COUNT, OUTLIER_RATIO = 5, 3.0

MIN_BATCH_SIZE, FIRST_BATCH_SIZE, MAX_BATCH_SIZE = 2, 7, 16
# From one alpha to the next, the decrease of a convex penalty's loss rarely shrinks by more than
# this fraction of the loss.
MAX_SECOND_DIFFERENCE = 1.2e-3


def should_stop_early(
    solver: PathSolver, loss: Array, standard_error: Array, steps_since_best: int
) -> bool:
    """Return whether `loss` has risen since its minimum, both with and without outlier rows.

    A row with a mistyped value reaches the maximum loss within a few alphas of its column's entry.
    That can raise the mean while the other rows' loss is still far above its minimum.
    """
    is_convex = solver.penalty.is_convex
    if not _has_risen(loss, standard_error, steps_since_best, is_convex):
        return False
    inlier_loss = _subtract_outlier_losses(solver, loss)
    inlier_steps_since_best = len(loss) - 1 - int(inlier_loss.argmin())
    return _has_risen(inlier_loss, standard_error, inlier_steps_since_best, is_convex)


def choose_batch_size(
    loss: Array, decrease: float, steps_since_best: int, is_convex: bool, is_sparse: bool
) -> int:
    """Return the number of alphas to solve before the next check.

    `decrease` is the last decrease of `loss`, scaled to one step of the default grid.
    """
    if is_convex:
        steps_to_minimum = max(decrease, 0) / (MAX_SECOND_DIFFERENCE * loss.min() or 1)
        steps_to_stop = steps_to_minimum + CONVEX_N_ITER_NO_CHANGE - steps_since_best
        return int(min(max(steps_to_stop, MIN_BATCH_SIZE), MAX_BATCH_SIZE))
    # A concave fit converges slowly near separation. Sparse `X` can reach that within one step.
    if is_sparse:
        return 1
    has_weak_signal = loss[-1] > (1 - CONCAVE_MIN_RELATIVE_RISE) * loss[0]
    return MIN_BATCH_SIZE if steps_since_best > 0 or has_weak_signal else CONCAVE_N_ITER_NO_CHANGE


def _has_risen(loss: Array, standard_error: Array, steps_since_best: int, is_convex: bool) -> bool:
    best_index = loss.argmin()
    min_loss, error = loss[best_index], standard_error[best_index]
    rise = loss[-1] - min_loss
    if is_convex:
        n_iter_no_change, min_rise = CONVEX_N_ITER_NO_CHANGE, CONVEX_MIN_RELATIVE_RISE * min_loss
    else:
        is_large_rise = loss[-1] > loss[0] or rise > LARGE_RISE_STANDARD_ERRORS * error
        n_iter_no_change = (
            LARGE_RISE_N_ITER_NO_CHANGE if is_large_rise else CONCAVE_N_ITER_NO_CHANGE
        )
        min_rise = max(CONCAVE_MIN_RELATIVE_RISE * min_loss, CONCAVE_MIN_STANDARD_ERRORS * error)
    return steps_since_best >= n_iter_no_change and rise > min_rise


def _subtract_outlier_losses(solver: PathSolver, loss: Array) -> Array:
    """Return `loss` without the terms of the high-leverage held-out rows.

    Those are at most MAX_OUTLIER_COUNT rows whose linear predictor has changed, since the minimum
    of `loss`, by over OUTLIER_RATIO times as much as any remaining row's.
    """
    results = solver.results
    eta, weight = results.held_out_eta[: len(loss)], results.held_out_weight
    eta_change = np.abs(eta[-1] - eta[loss.argmin()]).sum(axis=0) * (weight > 0)
    row_change = np.bincount(results.held_out_rows, eta_change)
    rank = min(MAX_OUTLIER_COUNT + 1, len(row_change))
    max_inlier_change = np.partition(row_change, -rank)[-rank]
    is_outlier = (row_change > OUTLIER_RATIO * max_inlier_change)[results.held_out_rows]
    if not is_outlier.any():
        return loss
    outlier_losses = compute_held_out_losses(
        solver.link, results.held_out_y[:, is_outlier], eta[:, :, is_outlier].astype(float)
    )
    return loss - outlier_losses @ weight[is_outlier]
