"""Penalized logistic regression with alpha selected from the data."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.validation import check_is_fitted
lazy from matplotlib.axes import Axes

from penlogit.errors import InputError
from penlogit.models.convergence import warn_unconverged
from penlogit.models.folds import make_splits
from penlogit.models.inputs import validate_alphas, validate_fit_inputs
from penlogit.models.penalized import BasePenalizedLogit
from penlogit.models.scoring import CRITERIA, HELD_OUT_SCORES
from penlogit.models.search import (
    compute_out_of_fold_decision,
    cross_validate_path,
    score_path_by_criterion,
)
from penlogit.progress import create_progress_bar
from penlogit.solver import (
    DEFAULT_ALPHA_COUNT,
    DEFAULT_MAX_ITER,
    DEFAULT_TOL,
    UNCONVERGED,
    Array,
    Path,
    PathSolver,
    Penalty,
    Problem,
    Split,
    make_penalty,
)
lazy from penlogit.plots.paths import plot_cv


class _SearchResult(NamedTuple):
    """The search along the path of one penalty."""

    table: dict[str, Array]  # Its rows of `cv_results_`, and their largest KKT violations.
    max_score: float
    selected_index: int  # The selected row.
    model: Path  # The refined model there.
    held_out_decision: Array
    path: Path


class PenalizedLogitCV(BasePenalizedLogit):
    """Penalized logistic regression with alpha selected by cross-validation, AIC, BIC or EBIC.

    At each alpha, the objective is that of `PenalizedLogit`: the mean negative log-likelihood plus
    a penalty on the standardized coefficients. All folds share one grid of alphas, and each fold
    standardizes the columns on its own training samples. The final model is fitted to all samples.

    Parameters
    ----------
    penalty : str, default="elastic_net"
        "ridge", "lasso", "elastic_net", "scad", "mcp", "group_lasso", "group_scad", "group_mcp",
        "composite_mcp" or "group_bridge", as defined in `PenalizedLogit`.
    alphas : int or array-like of shape (n_alphas,), default=100
        The positive penalty strengths, or their number; at most 10,000. A number gives the
        logarithmic grid of `logit_path`. Cross-validation stops early on that grid once the
        held-out deviance has risen above its minimum, and extends the grid if the deviance is
        still decreasing at its end. Explicit values are not subject to either.
    l1_ratio : float or list of float, default=0.5
        The weight of the L1 term in "elastic_net", from 0 to 1. A list is searched with alpha.
    gamma : float or list of float, default=None
        The concavity parameter: above 2 for SCAD (None gives 3.7), above 1 for MCP (None gives 3),
        and between 0 and 1 for "group_bridge" (None gives 0.5). A list is searched with alpha.
    feature_groups : array-like of shape (n_features,), mapping or "cluster", default=None
        The groups, which the group penalties, "composite_mcp" included, require. Either a label
        for each column; or a mapping from label to columns, in which an unlisted column is its own
        group; or "cluster", for 60 groups by Ward linkage on the columns' absolute correlations.
    penalty_factor : array-like of shape (n_features,) or mapping, default=None
        Non-negative multipliers of alpha, which are not rescaled: one for each column, or a mapping
        from group labels or columns, where the default is 1. A factor of 0 leaves a column
        unpenalized and removes it from its group. Under "group_lasso", "group_scad" and
        "group_mcp", a group's nonzero factors must be equal.
    link : {"logit", "probit"}, default="logit"
        The link function. "probit" supports only two classes.
    cv : int, array-like of shape (n_samples,), splitter or iterable, default=10
        The number of shuffled, stratified folds; or each sample's fold number, an integer from 0;
        or a scikit-learn splitter; or (train, test) pairs of row indices.
    scoring : str, default="neg_log_loss"
        A held-out score: "neg_log_loss", "accuracy", "roc_auc" or "neg_brier_score". Or an
        information criterion, which ignores `cv`: "aic", "bic" or "ebic". The log loss clips
        held-out probabilities to [1e-5, 1 - 1e-5].
    rule : {"min", "1se"}, default="min"
        "min" selects the best score, and "1se" the largest alpha whose score is within one
        standard error of the best. "1se" requires a held-out score.
    tol : float, default=1e-3
        The maximum violation of the optimality (KKT) conditions, relative to alpha. The folds are
        solved to 10 times this. Under a convex penalty or "group_bridge", the final solution is
        refined beyond it.
    max_iter : int, default=1000
        The maximum number of Newton iterations at each alpha.
    n_jobs : int, default=None
        The number of threads. None means 1, and -1 all processors. Results do not depend on it.
    random_state : int, RandomState instance or None, default=0
        Seeds the shuffling of the folds when `cv` is an integer.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients in the units of `X`; one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    selected_features_ : ndarray of shape (n_selected,)
        The columns with a nonzero coefficient: names if `X` has string names, otherwise indices.
    feature_groups_ : ndarray of shape (n_features,)
        Each column's group label.
    alpha_ : float
        The selected alpha.
    l1_ratio_ : float
        The selected `l1_ratio`.
    gamma_ : float
        The selected `gamma`; NaN for a convex penalty.
    alphas_ : ndarray of shape (n_alphas,)
        The alphas that were evaluated at `l1_ratio_` and `gamma_`, in descending order.
    path_ : penlogit.solver.Path
        The solutions on all samples at `alphas_`, as described in `logit_path`.
    cv_results_ : dict of ndarray of shape (n_candidates,)
        For each evaluated candidate: `alpha`, `l1_ratio`, `gamma`, `mean_score` (greater is better,
        so a criterion is negated), its standard error `se_score`, the number of selected features
        `n_selected`, and the number of unconverged fits `n_unconverged`.
    best_index_ : int
        The index of the selected candidate in the arrays of `cv_results_`.
    held_out_decision_ : ndarray of shape (n_samples,) or (n_samples, n_classes)
        Each sample's mean out-of-fold linear predictor for the selected candidate; NaN if the
        sample is never held out. Scores computed from it are optimistic, since it selected alpha.
    stop_reason_ : {"completed", "deviance rose", "saturated"}
        Why the search ended: at the end of the grid, by early stopping, or because the training
        deviance fell below 1% of the null deviance.
    n_iter_ : int
        The total number of Newton iterations along `path_`.
    has_offset_ : bool
        Whether `fit` received an offset.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names. Defined only if they are all strings.

    See Also
    --------
    PenalizedLogit : The model at one alpha, with the penalties' definitions and references.
    AdditiveLogitCV : Fits a piecewise-linear function of each selected feature.

    Notes
    -----
    Held-out scores are pooled over samples, and `se_score` is their standard error over samples.
    The AUC compares samples within each fold and has DeLong's standard error.

    The information criteria count the nonzero coefficients as degrees of freedom, reduced for the
    shrinkage by a ridge term or within a group [1]_.

    References
    ----------
    .. [1] Yuan and Lin (2006), for the degrees of freedom of a group.

    Examples
    --------
    >>> import numpy as np
    >>> from penlogit import PenalizedLogitCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((400, 12))
    >>> y = X[:, :3].sum(axis=1) + rng.logistic(size=400) > 0
    >>> model = PenalizedLogitCV("group_lasso", feature_groups=np.arange(12) // 3, rule="1se")
    >>> model.fit(X, y).selected_features_.tolist()
    [0, 1, 2]
    >>> model.predict_proba(X[:5]).shape
    (5, 2)
    """

    def __init__(
        self,
        penalty: str = "elastic_net",
        *,
        alphas: Any = DEFAULT_ALPHA_COUNT,
        l1_ratio: Any = 0.5,
        gamma: Any = None,
        feature_groups: Any = None,
        penalty_factor: Any = None,
        link: str = "logit",
        cv: Any = 10,
        scoring: str = "neg_log_loss",
        rule: str = "min",
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.penalty = penalty
        self.alphas = alphas
        self.l1_ratio = l1_ratio
        self.gamma = gamma
        self.feature_groups = feature_groups
        self.penalty_factor = penalty_factor
        self.link = link
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, groups: Any = None
    ) -> Self:
        """Select alpha, and fit the model to all samples at that alpha.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_samples, n_features)
            The training data, which must be numeric and finite.
        y : array-like of shape (n_samples,)
            The class labels, of 2 to 100 classes. With two, the one that sorts last is positive.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Integer weights are equivalent to repeated samples.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            A fixed term of the linear predictor; 2-D for more than two classes. If it is given,
            the prediction methods require one too.
        groups : array-like of shape (n_samples,), default=None
            Sample labels, such as patient identifiers. Samples with the same label are kept in
            one fold, and a `cv` that separates them is rejected.

        Returns
        -------
        self : PenalizedLogitCV
            The fitted estimator.

        Warns
        -----
        ConvergenceWarning
            If any fit reaches `max_iter` before `tol`. Such a fit is still scored.
        """
        self._check_selection_parameters()
        penalties = self._make_penalties()
        alphas = validate_alphas(self.alphas)
        inputs = validate_fit_inputs(self, penalties[0], X, y, sample_weight, offset)
        uses_folds = self.scoring in HELD_OUT_SCORES
        splits = make_splits(self.cv, inputs, groups, self.random_state) if uses_folds else []
        alpha_count = alphas if isinstance(alphas, int) else len(alphas)
        tables: list[dict[str, Array]] = []
        best: _SearchResult | None = None
        with create_progress_bar(None, "Choosing alpha", alpha_count * len(penalties)) as bar:
            for penalty in penalties:
                result = self._search_penalty(inputs.problem, penalty, alphas, splits, bar.update)
                if best is None or result.max_score > best.max_score:
                    best = result
                    self.best_index_ = result.selected_index + sum(
                        len(table["alpha"]) for table in tables
                    )
                tables.append(result.table)
        assert best is not None

        self.cv_results_ = {
            key: np.concatenate([table[key] for table in tables]) for key in tables[0]
        }
        kkt_violations = self.cv_results_.pop("kkt_violation")
        self.path_, self.held_out_decision_, model = best.path, best.held_out_decision, best.model
        self.alpha_ = float(self.cv_results_["alpha"][self.best_index_])
        self.l1_ratio_ = float(self.cv_results_["l1_ratio"][self.best_index_])
        self.gamma_ = float(self.cv_results_["gamma"][self.best_index_])
        self.alphas_ = self.path_.alphas
        self.stop_reason_ = self.path_.stop_reason
        n_iter = max(self.path_.n_iter.sum(), 1)  # scikit-learn requires a positive `n_iter_`.
        self._set_fitted_attributes(inputs, model.coefs[0], model.intercepts[0], n_iter)

        unconverged_counts = self.cv_results_["n_unconverged"]
        if unconverged_counts.any():
            first_unconverged = np.flatnonzero(unconverged_counts)[0]
            warn_unconverged(
                f"{unconverged_counts.sum()} of the folds' fits (see cv_results_['n_unconverged'])",
                max_iter=self.max_iter,
                tol=self.tol,
                alpha=self.cv_results_["alpha"][first_unconverged],
                kkt_violation=kkt_violations[first_unconverged],
            )
        return self

    def plot_cv(self, ax: Axes | None = None) -> Axes:
        """Plot the score against alpha, in a band of one standard error, and mark `alpha_`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            The axes to draw on. None creates a figure.

        Returns
        -------
        ax : matplotlib.axes.Axes
            The axes with the plot.
        """
        check_is_fitted(self)
        return plot_cv(self.cv_results_, self.scoring, self.best_index_, ax=ax)

    def _check_selection_parameters(self) -> None:
        """Raise `InputError` unless `scoring` and `rule` are valid and compatible."""
        if self.scoring not in HELD_OUT_SCORES + CRITERIA:
            choices = ", ".join(HELD_OUT_SCORES + CRITERIA)
            raise InputError(f"scoring must be one of {choices}; got {self.scoring!r}.")
        if self.rule not in ("min", "1se"):
            raise InputError(f"rule must be 'min' or '1se'; got {self.rule!r}.")
        if self.rule == "1se" and self.scoring in CRITERIA:
            raise InputError(f"rule='1se' needs folds, and scoring={self.scoring!r} uses none.")

    def _make_penalties(self) -> list[Penalty]:
        """Return the distinct penalties among all combinations of `l1_ratio` and `gamma`."""
        if self.penalty is None:
            raise InputError("penalty=None has no alpha to select; use PenalizedLogit(None).")
        penalties = [
            make_penalty(self.penalty, l1_ratio, gamma)
            for l1_ratio, gamma in product(
                np.ravel(self.l1_ratio).tolist(), np.ravel(self.gamma).tolist()
            )
        ]
        if not penalties:
            raise InputError(
                "l1_ratio and gamma need at least one value each; "
                f"got l1_ratio={self.l1_ratio!r} and gamma={self.gamma!r}."
            )
        return list(dict.fromkeys(penalties))

    def _search_penalty(
        self,
        problem: Problem,
        penalty: Penalty,
        alphas: int | Array,
        splits: list[Split],
        update_progress: Callable[[int], object],
    ) -> _SearchResult:
        """Score the path of `penalty`, and select its alpha."""
        n_threads = 1 if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        score_path = cross_validate_path if splits else score_path_by_criterion
        with PathSolver(problem, penalty, self.tol, self.max_iter, splits, n_threads) as solver:
            scores = score_path(solver, alphas, self.scoring, update_progress)
            index, count = scores.select_index(self.rule), len(scores.mean)
            model = solver.refine_model(index)
            path = solver.build_path(count, scores.stop_reason)
        is_nonzero = path.coefs if path.coefs.ndim == 2 else path.coefs.any(axis=1)
        is_unconverged = solver.results.status[:count] == UNCONVERGED
        table = {
            "alpha": path.alphas,
            "l1_ratio": np.full(count, penalty.l1_ratio),
            "gamma": np.full(count, penalty.gamma),
            "mean_score": scores.mean,
            "se_score": scores.standard_error,
            "n_selected": np.count_nonzero(is_nonzero, axis=1),
            "n_unconverged": is_unconverged.sum(axis=1),
            "kkt_violation": (solver.results.kkt_violation[:count] * is_unconverged).max(axis=1),
        }
        held_out_decision = compute_out_of_fold_decision(solver, index)
        return _SearchResult(table, scores.mean.max(), index, model, held_out_decision, path)
