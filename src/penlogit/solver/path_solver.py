"""Drive the kernels along a path of alphas, for all folds together."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from penlogit.errors import InputError
from penlogit.solver.allocation import (
    allocate_folds,
    allocate_results,
    allocate_workspace,
    collect_held_out_rows,
)
from penlogit.solver.complexity import Complexity, compute_complexity
from penlogit.solver.design import MAX_FOLD_ELEMENTS, Design
from penlogit.solver.grid import RIDGE_L1_RATIO, insert_warm_start_alphas, make_default_grid
from penlogit.solver.kernels.losses import compute_mean_loss
from penlogit.solver.kernels.path import solve_folds
from penlogit.solver.kernels.state import (
    CONVERGED,
    NULL_MODEL_ALPHA,
    OUTER_BRIDGE,
    SATURATED,
    UNCONVERGED,
    Array,
    Objective,
    PathConfig,
    PathResults,
)
from penlogit.solver.links import LINK_CODES, compute_uniform_curvature, encode_outcome
from penlogit.solver.path import Path
from penlogit.solver.penalties import Penalty, make_penalty
from penlogit.solver.precision import compute_float32_tolerances
from penlogit.solver.problem import Problem, Split
from penlogit.solver.thread_pool import ThreadPool

DEFAULT_TOL = 1e-3
DEFAULT_MAX_ITER = 1000
FOLD_TOLERANCE_FACTOR = 10  # The folds of `splits` only rank the alphas.
NULL_MODEL_TOLERANCE_SCALE = 1e-3
REFINED_TOL, SMALL_REFINED_TOL = 1e-8, 1e-10  # The second is for a `Design` that `is_small`.
SATURATION_FRACTION = 0.01  # Of the null model's loss; below it the classes are separated.
MIN_THREADED_ELEMENTS = 100_000  # On a smaller matrix, threads cost more than they save.
MIN_GRADIENT_NORM = 1e-12  # If no penalized block's is larger, none can enter.


class PathSolver:
    """Solve a penalized problem on the training rows of each split, and on all rows.

    The constructor fits the null model, which has only the unpenalized terms. Then call
    `set_alphas` once, `solve_until` any number of times, and last `refine_model` and `build_path`.
    With `n_threads` above 1, use the solver as a context manager, which ends its threads.

    Parameters
    ----------
    problem : Problem
    penalty : Penalty
    tol : float
        The largest KKT violation on all rows, relative to alpha.
    max_iter : int
        The largest number of Newton iterations at one alpha.
    splits : sequence of (train, test) row indices, default=()
    n_threads : int, default=1
        The results do not depend on it.

    Attributes
    ----------
    link : {"logit", "probit", "softmax"}
    alpha_max : float
        The smallest alpha at which the null model is the solution on all rows. For ridge it is
        only the start of the default grid, and it is 1 if no block can enter.
    null_loss : float
        The null model's mean loss on all rows.
    alphas : ndarray of shape (n_alphas,)
        The argument of `set_alphas`.
    results : PathResults
        One entry for each of `alphas`, valid as far as `solve_until` has gone.

    Examples
    --------
    >>> X, y = np.array([[0.0, 1], [1, 0], [2, 3], [4, 1]]), np.array([0, 1, 0, 1])
    >>> problem = Problem(X, y, np.ones(4), None, "logit", np.arange(2), np.ones(2))
    >>> solver = PathSolver(problem, make_penalty("lasso"), tol=1e-3, max_iter=100)
    >>> solver.set_alphas(solver.alpha_max * np.array([1, 0.9]))
    >>> solver.solve_until(2)
    >>> solver.build_path(2, "completed").coefs != 0
    array([[False, False],
           [False,  True]])
    """

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        tol: float,
        max_iter: int,
        splits: Sequence[Split] = (),
        n_threads: int = 1,
    ) -> None:
        self.problem, self.penalty, self.tol, self.max_iter = problem, penalty, tol, int(max_iter)
        self.link, y, offset = encode_outcome(problem)
        (class_count, row_count), column_count = y.shape, problem.X.shape[1] + 1
        if (len(splits) + 1) * class_count * (row_count + column_count) > MAX_FOLD_ELEMENTS:
            raise InputError(
                f"{len(splits):,} folds are too many for data of this size: folds x classes x "
                f"(rows + columns) may be at most {MAX_FOLD_ELEMENTS:,}."
            )
        is_threaded = row_count * column_count > MIN_THREADED_ELEMENTS
        self._pool = ThreadPool(n_threads if is_threaded else 1)
        fold_weights = _compute_fold_weights(problem.sample_weight, splits)
        self._design = design = Design(problem, penalty, fold_weights, self._pool)
        parameters = penalty.build_parameters(compute_uniform_curvature(self.link, class_count))
        self._objective = Objective(
            design.X, design.layout, parameters, LINK_CODES[self.link], y, offset
        )

        self._folds = allocate_folds(design, parameters, class_count)
        state = self._folds.state
        state["relative_tolerance"][:-1] = FOLD_TOLERANCE_FACTOR * tol
        state["relative_tolerance"][-1] = tol
        state["min_float32_absolute_tolerance"], state["min_float32_relative_tolerance"] = (
            compute_float32_tolerances(design)
        )
        self._held_out = collect_held_out_rows(splits, y, problem.sample_weight)
        # Each thread solves one batch of folds, in a workspace of its own.
        fold_indices = np.arange(len(fold_weights))
        partition = self._pool.partition_range(len(fold_indices), tasks_per_thread=1)
        self._fold_batches = [fold_indices[batch] for batch in partition]
        max_held_out_count = max((len(test) for _, test in splits), default=0)
        self._workspaces = [
            allocate_workspace(design, self._folds, max_held_out_count) for _ in partition
        ]

        self.null_loss = self._fit_null_model()
        self.alpha_max, self._max_gradient_norm = self._compute_alpha_max()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def make_grid(self, alphas: int | Array) -> Array:
        """Return the default grid of `alphas` values, or the array `alphas` in descending order."""
        if isinstance(alphas, int):
            return make_default_grid(self.penalty, self.alpha_max, alphas)
        return np.sort(alphas)[::-1]

    def set_alphas(self, alphas: Array, *, keep_warm_starts: bool = False) -> None:
        """Set the descending `alphas` to solve, and allocate `results`.

        Further alphas are solved in any wide gap, as warm starts. With `keep_warm_starts`, they
        become part of `self.alphas` and of the results.
        """
        sequence, indices = insert_warm_start_alphas(self.penalty, self.alpha_max, alphas)
        self._sequence_indices = np.arange(len(sequence)) if keep_warm_starts else indices
        self.alphas = sequence[self._sequence_indices]
        self.results = allocate_results(self._folds, self._held_out, len(self.alphas))
        # A warm start writes the entry of the next requested alpha, which then overwrites it.
        output_indices = np.searchsorted(self._sequence_indices, np.arange(len(sequence)))
        scales = self._compute_tolerance_scales(sequence)
        self._config = PathConfig(sequence, output_indices, scales, self.max_iter, restart=False)
        self._folds.state["alpha_index"] = 0

    def solve_until(self, stop_index: int) -> None:
        """Advance every fold until `results` is valid for `alphas[:stop_index]`."""
        sequence_stop = int(self._sequence_indices[stop_index - 1]) + 1
        self._solve(self._objective, self._config, self.results, sequence_stop, self._fold_batches)

    def solve_single_alpha(self, alpha: float) -> Path:
        """Solve the path down to `alpha`, and return the refined model there."""
        self.set_alphas(np.array([alpha]), keep_warm_starts=True)
        self.solve_until(len(self.alphas))
        return self.refine_model(-1)

    def compute_training_loss(self, fold_index: int = -1) -> float:
        """Return a fold's mean loss at the last alpha solved. The default fold is all rows."""
        return compute_mean_loss(
            self._objective.link,
            self._objective.y,
            self._folds.sample_weight[fold_index],
            self._folds.eta[fold_index],
            self._workspaces[0].row_losses,
        )

    def compute_complexity(self, alpha: float) -> Complexity:
        """Return the complexity of the model on all rows at the last alpha solved, `alpha`."""
        return compute_complexity(self._design, self._folds, alpha * (1 - self.penalty.l1_ratio))

    def refine_model(self, index: int) -> Path:
        """Return the model on all rows at `alphas[index]`, as a path of length 1.

        It is solved again to REFINED_TOL, unless the penalty is bounded: there a coefficient may
        have no finite optimum. `solve_until` cannot continue after this.
        """
        alpha, coef = self.alphas[index], self.results.coef[index]
        status, n_iter = self.results.status[index, -1], self.results.n_iter[index, -1]
        if not self.penalty.is_bounded:
            refined = self._solve_refined(alpha, coef)
            coef, n_iter = refined.coef[0], n_iter + refined.n_iter[0, -1]
            # A fit that met `tol` has converged, even if it falls short of REFINED_TOL.
            if status != CONVERGED:
                status = refined.status[0, -1]
                self.results.kkt_violation[index, -1] = refined.kkt_violation[0, -1]
        stop_reason = "saturated" if status == SATURATED else "completed"
        return self._convert_to_path(
            np.array([alpha]), np.array([coef]), np.array([status]), np.array([n_iter]), stop_reason
        )

    def build_path(self, stop_index: int, stop_reason: str) -> Path:
        """Return the models on all rows at `alphas[:stop_index]`. This overwrites their `coef`."""
        results = self.results
        return self._convert_to_path(
            self.alphas[:stop_index],
            results.coef[:stop_index],
            results.status[:stop_index, -1],
            results.n_iter[:stop_index, -1],
            stop_reason,
        )

    def _solve(
        self,
        objective: Objective,
        config: PathConfig,
        results: PathResults,
        stop_index: int,
        fold_batches: list[Array],
    ) -> None:
        solve_batch = partial(solve_folds, objective, self._folds, config, results, stop_index)
        self._pool.run_all(solve_batch, fold_batches, self._workspaces)

    def _solve_from_coef(
        self, objective: Objective, alpha: float, scale: float, fold_batches: list[Array]
    ) -> PathResults:
        """Solve one `alpha` at tolerance scale `scale`, starting from the folds' coefficients."""
        alphas, scales = np.array([alpha], float), np.array([scale], float)
        config = PathConfig(alphas, np.zeros(1, np.int64), scales, self.max_iter, restart=True)
        results = allocate_results(self._folds, self._held_out, 1)
        self._folds.state["alpha_index"] = 0
        self._solve(objective, config, results, 1, fold_batches)
        return results

    def _solve_refined(self, alpha: float, coef: Array) -> PathResults:
        """Solve the last fold at `alpha` from `coef`, to the refined tolerance."""
        folds, state = self._folds, self._folds.state[-1]
        refined_tol = SMALL_REFINED_TOL if self._design.is_small else REFINED_TOL
        folds.coef[-1] = coef
        folds.entry_alpha_ratio[-1] = 0.0  # No further bridge group enters.
        state["status"], state["saturation_loss"] = CONVERGED, 0.0
        state["relative_tolerance"] = min(self.tol, refined_tol)
        scale = float(self._compute_tolerance_scales(np.array(alpha)))
        return self._solve_from_coef(self._objective, alpha, scale, [self._fold_batches[-1][-1:]])

    def _compute_tolerance_scales(self, alphas: Array) -> Array:
        """Return what `tol` is relative to: the penalty's level, capped at the largest gradient."""
        factors = self.problem.penalty_factor
        levels = alphas * (self.penalty.l1_ratio or 1) * np.median(factors[factors > 0])
        return np.minimum(levels, self._max_gradient_norm)

    def _fit_null_model(self) -> float:
        """Fit the unpenalized terms in every fold, and return the loss on all rows."""
        folds, objective = self._folds, self._objective
        if self.link == "logit":
            prevalence = np.einsum("fi,i->f", folds.sample_weight, objective.y[0])
            prevalence = np.clip(prevalence, 1e-6, 1 - 1e-6)
            folds.coef[:, 0, 0] = np.log(prevalence / (1 - prevalence))
        # Without an L1 term, every column would enter at any alpha.
        objective = objective._replace(penalty=objective.penalty._replace(l1_ratio=1.0))
        self._solve_from_coef(
            objective, NULL_MODEL_ALPHA, NULL_MODEL_TOLERANCE_SCALE, self._fold_batches
        )
        losses = np.array([self.compute_training_loss(index) for index in range(len(folds.coef))])
        folds.state["saturation_loss"] = SATURATION_FRACTION * losses
        return losses[-1]

    def _compute_alpha_max(self) -> tuple[float, float]:
        """Return `alpha_max`, and the largest gradient norm of a penalized block there."""
        penalty_weight = self._folds.penalty_weight[-1]
        is_penalized = penalty_weight > 0
        norms = self._design.compute_block_norms(self._folds.negative_gradient[-1])[is_penalized]
        if norms.max(initial=0) < MIN_GRADIENT_NORM:
            return 1.0, 1.0
        if self.penalty.outer_penalty == OUTER_BRIDGE:
            return float(self._folds.state["next_entry_alpha"][-1]) or 1.0, norms.max()
        l1_ratio = self.penalty.l1_ratio or RIDGE_L1_RATIO
        return (norms / penalty_weight[is_penalized]).max() / l1_ratio, norms.max()

    def _convert_to_path(
        self, alphas: Array, coef: Array, status: Array, n_iter: Array, stop_reason: str
    ) -> Path:
        coefs, intercepts = self._design.convert_to_user_scale(coef)
        if self.link == "softmax":  # It is invariant to a term that all classes share.
            coefs -= coefs.mean(axis=1, keepdims=True)
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        else:
            coefs, intercepts = coefs[:, 0], intercepts[:, 0]
        scales = self._design.standard_deviations
        return Path(alphas, coefs, intercepts, stop_reason, status != UNCONVERGED, n_iter, scales)


def _compute_fold_weights(sample_weight: Array, splits: Sequence[Split]) -> Array:
    """Return the normalized training weights of each split, and then those of all rows."""
    weights = np.tile(sample_weight, (len(splits) + 1, 1))
    for index, (train, _) in enumerate(splits):
        weights[index] *= np.bincount(train, minlength=len(sample_weight))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def warm_up() -> None:
    """Compile the solver, or load it from the disk cache.

    Call this before starting worker processes, so that they do not each compile it.

    Examples
    --------
    >>> from penlogit.solver import warm_up
    >>> warm_up()
    """
    X, y = np.array([[0.0, 1], [1, 0], [2, 3], [4, 1]]), np.array([0, 1, 0, 1])
    problem = Problem(X, y, np.ones(4), None, "logit", np.zeros(2, int), np.ones(2))
    solver = PathSolver(problem, make_penalty("group_lasso"), DEFAULT_TOL, DEFAULT_MAX_ITER)
    solver.solve_single_alpha(solver.alpha_max)
