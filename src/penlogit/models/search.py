"""Score the alphas of one penalty, by cross-validation or by an information criterion."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from penlogit.models.early_stopping import (
    FIRST_BATCH_SIZE,
    MAX_BATCH_SIZE,
    choose_batch_size,
    should_stop_early,
)
from penlogit.models.scoring import WeightedMean, score_held_out
from penlogit.solver import DEFAULT_ALPHA_COUNT, SATURATED, Array, PathSolver

# The default grid is extended if its last step lowers the loss by this fraction of the null loss.
MIN_DECREASE_TO_EXTEND = 1e-4
TIE_TOLERANCE = 1e-12


class PathScores(NamedTuple):
    """The scores of the leading alphas of a `PathSolver`. Greater is better."""

    mean: Array
    standard_error: Array
    stop_reason: str

    def select_index(self, rule: str) -> int:
        """Return the index of the largest alpha whose score is the best under `rule`."""
        best_index = self.mean.argmax()
        margin = self.standard_error[best_index] if rule == "1se" else 0.0
        return int(np.argmax(self.mean >= self.mean[best_index] - margin - TIE_TOLERANCE))


def cross_validate_path(
    solver: PathSolver, alphas: int | Array, scoring: str, update_progress: Callable[[int], object]
) -> PathScores:
    """Solve all folds along the path in batches of alphas, and score their held-out rows.

    If `alphas` is a count, the search may stop early, or continue for as many alphas again.
    It always ends when every fold is saturated.
    """
    grid = solver.make_grid(alphas)
    requested_count, is_adaptive = len(grid), isinstance(alphas, int) and alphas > 1
    solver.set_alphas(np.append(grid, grid[-1] * grid[1:] / grid[0]) if is_adaptive else grid)
    results = solver.results
    weight = solver.problem.sample_weight[results.held_out_rows]
    weighted_mean = WeightedMean(weight)
    loss, loss_error, score, score_error = np.empty((4, len(solver.alphas)))
    is_convex, is_sparse = solver.penalty.is_convex, sparse.issparse(solver.problem.X)

    solved_count, stop_index, stop_reason = 0, min(requested_count, FIRST_BATCH_SIZE), "completed"
    while solved_count < stop_index:
        batch, solved_count = slice(solved_count, stop_index), stop_index
        solver.solve_until(stop_index)
        loss[batch], mean_square = results.loss_moments[batch].sum(axis=1).T
        loss_error[batch] = weighted_mean.compute_standard_error(mean_square - loss[batch] ** 2)
        if scoring == "neg_log_loss":
            score[batch], score_error[batch] = -loss[batch], loss_error[batch]
        else:
            eta = results.held_out_eta[batch].astype(float)
            score[batch], score_error[batch] = score_held_out(
                scoring, solver.link, results.held_out_y, eta, weight, results.fold_starts
            )
        update_progress(batch.stop - batch.start)

        is_saturated = (results.status[batch] == SATURATED).all(axis=1)
        if is_saturated[-1]:
            solved_count, stop_reason = batch.start + int(is_saturated.argmax()) + 1, "saturated"
            break
        if not is_adaptive:
            stop_index = min(requested_count, solved_count + MAX_BATCH_SIZE)
            continue

        solved_loss, last_index = loss[:solved_count], solved_count - 1
        min_loss_index, max_score_index = solved_loss.argmin(), score[:solved_count].argmax()
        steps_since_best = last_index - int(max(min_loss_index, max_score_index))
        if should_stop_early(solver, solved_loss, loss_error, steps_since_best):
            stop_reason = "deviance rose" if solved_count < requested_count else "completed"
            break
        decrease = (solved_loss[-2] - solved_loss[-1]) * requested_count / DEFAULT_ALPHA_COUNT
        min_decrease = MIN_DECREASE_TO_EXTEND * solver.null_loss
        is_decreasing = min_loss_index == last_index and decrease > min_decrease
        should_extend = solved_count >= requested_count and is_decreasing
        max_count = len(solver.alphas) if should_extend else requested_count
        batch_size = choose_batch_size(
            solved_loss, decrease, steps_since_best, is_convex, is_sparse
        )
        stop_index = min(max_count, solved_count + batch_size)
    return PathScores(score[:solved_count], score_error[:solved_count], stop_reason)


def score_path_by_criterion(
    solver: PathSolver, alphas: int | Array, scoring: str, update_progress: Callable[[int], object]
) -> PathScores:
    """Score the path on all rows by minus its "aic", "bic" or "ebic".

    A saturated fit is not a solution, so the path ends before it.
    """
    solver.set_alphas(solver.make_grid(alphas))
    scores = []
    for index, alpha in enumerate(solver.alphas):
        solver.solve_until(index + 1)
        if index > 0 and solver.results.status[index, -1] == SATURATED:
            break
        scores.append(-_compute_criterion(solver, alpha, scoring))
        update_progress(1)
    stop_reason = "completed" if len(scores) == len(solver.alphas) else "saturated"
    return PathScores(np.array(scores), np.zeros(len(scores)), stop_reason)


def compute_out_of_fold_decision(solver: PathSolver, index: int) -> Array:
    """Return each row's mean held-out linear predictor at `solver.alphas[index]`.

    The shape is that of `decision_function`. A row that no fold holds out gets NaN.
    """
    rows, row_count = solver.results.held_out_rows, len(solver.problem.y)
    fold_counts = np.bincount(rows, minlength=row_count)
    sums = [np.bincount(rows, eta, row_count) for eta in solver.results.held_out_eta[index]]
    means = np.array(sums) / np.where(fold_counts, fold_counts, np.nan)
    return means.T if solver.link == "softmax" else means[0]


def _compute_criterion(solver: PathSolver, alpha: float, name: str) -> float:
    """Return the criterion `name` of the last model solved, whose alpha is `alpha`."""
    sample_size = solver.problem.sample_weight.sum()
    degrees_of_freedom, selected_count, candidate_count = solver.compute_complexity(alpha)
    deviance = 2 * sample_size * solver.compute_training_loss()
    value = deviance + degrees_of_freedom * (2 if name == "aic" else np.log(sample_size))
    if name == "ebic":  # Add twice the logarithm of the number of models of this size.
        log_beta = special.betaln(selected_count + 1, candidate_count - selected_count + 1)
        value -= 2 * (np.log(candidate_count + 1) + log_beta)
    return value
