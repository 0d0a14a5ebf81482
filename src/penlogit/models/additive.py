"""Sparse additive logistic regression with piecewise-linear shape functions."""

from collections.abc import Mapping
from copy import copy
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data
lazy from matplotlib.axes import Axes

from penlogit.errors import InputError
from penlogit.models.additive_curves import evaluate_curves
from penlogit.models.additive_terms import FloatArray, Terms, build_basis
from penlogit.models.base import LinearClassifier
from penlogit.models.folds import make_splits
from penlogit.models.inputs import FitInputs, validate_fit_inputs
from penlogit.models.linear_cv import PenalizedLogitCV
from penlogit.models.scoring import HELD_OUT_SCORES
from penlogit.models.validation import check_numeric, format_label, get_feature_names
from penlogit.solver import DEFAULT_ALPHA_COUNT, DEFAULT_MAX_ITER, DEFAULT_TOL, make_penalty
lazy from penlogit.plots.effects import plot_effects
lazy from penlogit.plots.paths import plot_path

MAX_DESIGN_ELEMENTS = 200_000_000  # Rows times terms. A fit of this size takes about 4 GB.


class AdditiveLogitCV(LinearClassifier):
    """Sparse additive logistic regression, with a piecewise-linear function of each feature.

    The model, for two classes, is::

        log-odds = intercept + sum_j f_j(x_j)

    Each shape function f_j is a linear combination of terms (basis functions) with knots at
    quantiles of the feature: a linear term, hinges, steps and a missing-value indicator. It is
    constant beyond the outer knots, which exclude the tails of the training values.

    The fit minimizes the mean negative log-likelihood plus a group bridge penalty with one group
    for each feature, which selects features and their terms together::

        alpha * sum_j (sum_k (1 + bend_cost)**(m_jk / gamma) * |beta_jk|)**gamma

    Here beta_jk is the standardized coefficient of a term and m_jk its number of interior knots.
    Alpha is selected as in `PenalizedLogitCV`. A second search omits the hinges and steps, and the
    search with the better score on the same folds gives the model.

    Parameters
    ----------
    quantiles : array-like of float, default=(0.1, 0.25, 0.5, 0.75, 0.9)
        The quantile levels of the interior knots, each strictly between 0 and 1.
    bend_cost : float, default=0.1
        The knot penalty: each interior knot multiplies a term's penalty factor by
        ``1 + bend_cost``. A hinge has one and a step two; a missing-value indicator counts as one.
    gamma : float, default=0.625
        The bridge exponent, strictly between 0 and 1. A smaller value selects fewer features.
    alphas : int or array-like of shape (n_alphas,), default=100
        The penalty strengths, or their number, as in `PenalizedLogitCV`.
    feature_groups : array-like of shape (n_features,), mapping or "cluster", default=None
        Columns that share one group of the penalty, such as the indicators of a categorical
        variable, in the formats of `PenalizedLogit`. None makes each column its own group.
    penalty_factor : array-like of shape (n_features,) or mapping, default=None
        Non-negative multipliers of the penalty, in the formats of `PenalizedLogit`. A column with
        the factor 0 is unpenalized and has only the linear term.
    cv : int, array-like of shape (n_samples,), splitter or iterable, default=10
        The number of shuffled, stratified folds; or each sample's fold number, an integer from 0;
        or a scikit-learn splitter; or (train, test) pairs of row indices.
    scoring : str, default="neg_log_loss"
        A held-out score: "neg_log_loss", "accuracy", "roc_auc" or "neg_brier_score". Or an
        information criterion, which ignores `cv`: "aic", "bic" or "ebic".
    rule : {"min", "1se"}, default="min"
        "min" selects the best score, and "1se" the largest alpha whose score is within one
        standard error of the best.
    tol : float, default=1e-3
        The maximum violation of the optimality (KKT) conditions, relative to alpha.
    max_iter : int, default=1000
        The maximum number of Newton iterations at each alpha.
    n_jobs : int, default=None
        The number of threads. None means 1, and -1 all processors. Results do not depend on it.
    random_state : int, RandomState instance or None, default=0
        Seeds the shuffling of the folds when `cv` is an integer.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted class labels.
    selected_features_ : ndarray of shape (n_selected,)
        The columns with a nonzero shape function: names if `X` has string names, otherwise indices.
    curves_ : dict
        Maps each of `selected_features_` to its shape function, a
        `penlogit.models.additive_curves.Curve` with a mean of zero over the training samples.
    intercept_ : ndarray of shape (1,)
        The mean log-odds of the training samples, excluding any offset.
    alpha_ : float
        The selected alpha.
    alphas_ : ndarray of shape (n_alphas,)
        The alphas that the better search evaluated, in descending order.
    cv_results_ : dict of ndarray of shape (n_alphas,)
        That search's results, as in `PenalizedLogitCV`. `n_selected` counts features, not terms.
    best_index_ : int
        The index of `alpha_` in the arrays of `cv_results_`.
    held_out_decision_ : ndarray of shape (n_samples,)
        Each sample's mean out-of-fold log-odds at `alpha_`; NaN if the sample is never held out.
        Scores computed from it are optimistic, since it selected alpha.
    n_iter_ : int
        The total number of Newton iterations along that search's path.
    has_offset_ : bool
        Whether `fit` received an offset.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names. Defined only if they are all strings.

    See Also
    --------
    PenalizedLogitCV : The linear model, which this one fits to the terms.

    Examples
    --------
    A U-shaped effect of column 0, which no linear model can represent:

    >>> import numpy as np
    >>> from penlogit import AdditiveLogitCV
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 4))
    >>> y = 2 * X[:, 0] ** 2 + rng.logistic(size=500) > 2
    >>> model = AdditiveLogitCV(rule="1se").fit(X, y)
    >>> model.selected_features_.tolist()
    [0]
    >>> np.sign(model.curves_[0]([-2, 0, 2])).tolist()
    [1.0, -1.0, 1.0]
    """

    # Pickled estimators store these two attributes by name.
    _columns: np.ndarray  # The column indices of `selected_features_`.
    _sizes: FloatArray  # (n_alphas, n_features): L1 norms of the standardized coefficients.

    def __init__(
        self,
        *,
        quantiles: Any = (0.1, 0.25, 0.5, 0.75, 0.9),
        bend_cost: float = 0.1,
        gamma: float = 0.625,
        alphas: Any = DEFAULT_ALPHA_COUNT,
        feature_groups: Any = None,
        penalty_factor: Any = None,
        cv: Any = 10,
        scoring: str = "neg_log_loss",
        rule: str = "min",
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.quantiles = quantiles
        self.bend_cost = bend_cost
        self.gamma = gamma
        self.alphas = alphas
        self.feature_groups = feature_groups
        self.penalty_factor = penalty_factor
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
        X : {array-like, DataFrame} of shape (n_samples, n_features)
            Dense, numeric training data. NaN marks a missing value; infinity is rejected.
        y : array-like of shape (n_samples,)
            The labels of two classes. The one that sorts last is positive.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. Integer weights are equivalent to repeated samples.
        offset : array-like of shape (n_samples,), default=None
            A fixed term of the log-odds. If it is given, the prediction methods require one too.
        groups : array-like of shape (n_samples,), default=None
            Sample labels, such as patient identifiers. Samples with the same label are kept in
            one fold, and a `cv` that separates them is rejected.

        Returns
        -------
        self : AdditiveLogitCV
            The fitted estimator.
        """
        parameters = self.get_params()
        quantiles = _validate_quantiles(parameters.pop("quantiles"))
        _check_bend_cost(parameters.pop("bend_cost"))
        template = PenalizedLogitCV("group_bridge", **parameters)
        column_labels = getattr(X, "columns", None)
        X = self._validate_matrix(X, reset=True)
        inputs = _validate_inputs(template, X, column_labels, y, sample_weight, offset)
        problem = inputs.problem
        if self.scoring in HELD_OUT_SCORES:
            template.set_params(cv=make_splits(self.cv, inputs, groups, self.random_state))

        is_unpenalized = problem.penalty_factor == 0
        basis = build_basis(X, problem.sample_weight, quantiles, is_linear=is_unpenalized)
        if len(X) * len(basis.column) > MAX_DESIGN_ELEMENTS:
            raise InputError(
                f"X expands to {len(X):,} rows by {len(basis.column):,} terms, which exceeds the "
                f"limit of {MAX_DESIGN_ELEMENTS:,} elements. Use fewer columns or fewer quantiles."
            )
        candidates = self.build_terms(basis)
        models = [self._fit_terms(copy(template), terms, X, inputs) for terms in candidates]
        best = np.argmax([model.cv_results_["mean_score"].max() for model in models])
        self._set_fitted_attributes(models[best], candidates[best], X, problem.sample_weight)
        return self

    def build_terms(self, terms: Terms) -> list[Terms]:
        """Build the candidate sets of terms that `fit` compares.

        `fit` runs one search for each set, on the same folds, and keeps the best score; a tie goes
        to the earlier set. Override this method to remove terms or to move their knots.

        Parameters
        ----------
        terms : penlogit.models.additive_terms.Terms
            All terms of all features. They depend on `X` and `sample_weight`, but not on `y`.

        Returns
        -------
        candidates : list of Terms
            At least one set. The default is the linear terms with the missing-value indicators,
            followed by all terms if there are others: where all effects are linear, hinges and
            steps only add variance.
        """
        is_linear = (terms.interior_knot_count == 0) | terms.is_missing_indicator
        return [terms] if is_linear.all() else [terms[is_linear], terms]

    def contributions(self, X: Any) -> pd.DataFrame:
        """Compute each selected feature's contribution to the log-odds.

        Parameters
        ----------
        X : {array-like, DataFrame} of shape (n_samples, n_features)
            The samples. NaN marks a missing value.

        Returns
        -------
        contributions : DataFrame of shape (n_samples, n_selected)
            The values of the shape functions, with the index of `X` if it is a DataFrame. A row's
            sum plus `intercept_` is its log-odds, excluding any offset.
        """
        check_is_fitted(self)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._evaluate_curves(X), index, self.selected_features_)

    def summary(self) -> pd.DataFrame:
        """Tabulate each shape function at its knots and at a missing value.

        Returns
        -------
        table : DataFrame
            The columns are `variable`, `value` (a knot, or NaN for a missing value), `class`
            (always `classes_[1]`), `effect` (on that class's log-odds, relative to the mean over
            the training samples) and its exponential, `odds_ratio`.
        """
        check_is_fitted(self)
        rows = []
        for name, curve in self.curves_.items():
            values, effects = (*curve.knots, np.nan), (*curve.effects, curve.missing)
            for value, effect in zip(values, effects, strict=True):
                rows.append((name, value, self.classes_[1], effect, np.exp(effect)))
        return pd.DataFrame(rows, columns=["variable", "value", "class", "effect", "odds_ratio"])

    def plot_effects(self, X: Any, units: Mapping[Any, str] | None = None) -> np.ndarray:
        """Plot each shape function as an odds ratio, above a histogram of its feature.

        Parameters
        ----------
        X : {array-like, DataFrame} of shape (n_samples, n_features)
            The samples for the histograms.
        units : mapping, default=None
            Maps entries of `selected_features_` to the units in their axis labels.

        Returns
        -------
        axes : ndarray of matplotlib.axes.Axes
            One for each selected feature.
        """
        check_is_fitted(self)
        table = pd.DataFrame(self._validate_matrix(X, reset=False), columns=get_feature_names(self))
        return plot_effects(self.curves_, table, units)

    def plot_path(self, ax: Axes | None = None) -> Axes:
        """Plot the L1 norm of each feature's standardized coefficients against alpha.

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
        return plot_path(self.alphas_, self._sizes, get_feature_names(self), self.alpha_, ax=ax)

    plot_cv = PenalizedLogitCV.plot_cv

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags

    def _fit_terms(
        self, model: PenalizedLogitCV, terms: Terms, X: FloatArray, inputs: FitInputs
    ) -> PenalizedLogitCV:
        """Fit `model` to the design matrix of `terms`, followed by one column of zeros.

        The solver needs a penalized column, and `terms` may be empty or all unpenalized.
        """
        problem = inputs.problem
        # Stacking the transposes gives a column-major matrix.
        design = np.vstack([terms.build_design(X, problem.sample_weight).T, np.zeros(len(X))]).T
        factors = problem.penalty_factor[terms.column] * self._compute_term_factors(terms)
        model.set_params(
            feature_groups=np.append(problem.feature_groups[terms.column], -1),
            penalty_factor=np.append(factors, 1),
        )
        y = inputs.classes[problem.y]
        return model.fit(design, y, problem.sample_weight, offset=problem.offset)

    def _compute_term_factors(self, terms: Terms) -> FloatArray:
        """Return each term's penalty factor, before the user's `penalty_factor`.

        The divisor offsets the group bridge's weight for the size of a group. That weight would
        favor features with few terms, such as binary noise features.
        """
        group_size = np.bincount(terms.column)[terms.column]
        return (1 + self.bend_cost) ** terms.interior_knot_count / group_size ** (1 - self.gamma)

    def _set_fitted_attributes(
        self, model: PenalizedLogitCV, terms: Terms, X: FloatArray, sample_weight: FloatArray
    ) -> None:
        """Convert `model`, a result of `_fit_terms`, from coefficients of terms to curves."""
        coef = model.coef_[0, :-1]
        is_selected = coef != 0
        self._columns = np.unique(terms.column[is_selected])
        self.selected_features_ = get_feature_names(self)[self._columns]
        self.curves_ = {}
        for column, name in zip(self._columns, self.selected_features_.tolist(), strict=True):
            mask = is_selected & (terms.column == column)
            self.curves_[name] = terms[mask].build_curve(coef[mask], X[:, column], sample_weight)

        path_coefs = model.path_.compute_standardized_coefs()[:, :-1]
        self._sizes = np.zeros((len(model.alphas_), X.shape[1]))
        np.add.at(self._sizes.T, terms.column, np.abs(path_coefs.T))
        self.cv_results_ = model.cv_results_ | {"n_selected": np.count_nonzero(self._sizes, axis=1)}
        self.classes_ = model.classes_
        self.intercept_ = model.intercept_
        self.alpha_ = model.alpha_
        self.alphas_ = model.alphas_
        self.best_index_ = model.best_index_
        self.held_out_decision_ = model.held_out_decision_
        self.has_offset_ = model.has_offset_
        self.n_iter_ = model.n_iter_

    def _compute_linear_predictor(self, X: Any) -> FloatArray:
        return self._evaluate_curves(X).sum(axis=1) + self.intercept_[0]

    def _evaluate_curves(self, X: Any) -> FloatArray:
        """Validate `X` and return the shape functions' values, (n_samples, n_selected)."""
        selected_columns = self._validate_matrix(X, reset=False)[:, self._columns]
        return evaluate_curves(list(self.curves_.values()), selected_columns)

    def _validate_matrix(self, X: Any, *, reset: bool) -> FloatArray:
        """Return `X` as a dense float64 array, which may contain NaN but not infinity."""
        check_numeric(X)
        X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        is_infinite = np.isinf(X)
        if is_infinite.any():
            row, column = np.argwhere(is_infinite)[0]
            name = get_feature_names(self)[column]
            raise InputError(f"X has infinity in column {format_label(name)} (row {row}).")
        return X


def _validate_quantiles(quantiles: Any) -> list[float]:
    levels = np.asarray(quantiles)
    if levels.ndim != 1 or levels.dtype.kind != "f" or not np.all((levels > 0) & (levels < 1)):
        raise InputError(f"quantiles must be a list of numbers between 0 and 1; got {quantiles!r}.")
    return levels.tolist()


def _check_bend_cost(bend_cost: Any) -> None:
    if not isinstance(bend_cost, Real) or not 0 <= float(bend_cost) < np.inf:
        raise InputError(f"bend_cost must be a finite number, at least 0; got {bend_cost!r}.")


def _validate_inputs(
    template: PenalizedLogitCV,
    X: FloatArray,
    column_labels: Any,
    y: Any,
    sample_weight: Any,
    offset: Any,
) -> FitInputs:
    """Validate the arguments of `fit` as `template` would, on `X` with zeros in place of NaN."""
    if template.gamma is None:
        raise InputError("gamma must be a number between 0 and 1; got None.")
    bridge = make_penalty("group_bridge", 1.0, template.gamma)
    # `feature_groups` is optional here, but `validate_fit_inputs` requires it of a group penalty.
    penalty = None if template.feature_groups is None else bridge
    table = pd.DataFrame(np.nan_to_num(X), columns=column_labels, copy=False)
    inputs = validate_fit_inputs(template, penalty, table, y, sample_weight, offset)
    if len(inputs.classes) > 2:
        raise InputError(
            f"Only binary classification is supported; y has {len(inputs.classes)} classes."
        )
    return inputs
