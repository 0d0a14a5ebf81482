"""Repeated nested cross-validation of several methods on the same outer folds."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import expit
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.validation import has_fit_parameter

from penlogit.evaluation import metrics
from penlogit.evaluation.auc import compute_auc
from penlogit.models.stratification import make_stratified_splits
from penlogit.progress import create_progress_bar

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class FoldFit:
    """One method's results on one outer split.

    Attributes
    ----------
    train_risk, test_risk : ndarray
        The predicted risks of the split's training and test rows.
    selected : sequence
        The selected features.
    threshold : float, default=0.5
        A risk at or above this predicts the positive class.
    inner_risk : ndarray, default=None
        The training rows' out-of-fold risks from the inner cross-validation.
    converged : bool, default=None
        Whether the fit converged. None for a method that is derived from other methods' fits.
    selected_method : str, default=None
        For a method that selects among others, the name of the selected one.
    """

    train_risk: np.ndarray
    test_risk: np.ndarray
    selected: Sequence[Any]
    threshold: float = 0.5
    inner_risk: np.ndarray | None = None
    converged: bool | None = None
    selected_method: str | None = None


class _Scores(NamedTuple):
    """One method's metrics, or the differences between two methods' metrics."""

    estimate: pd.Series
    fold_values: pd.DataFrame  # One row for each outer split, and one column for each metric.
    prevalence_slope: pd.Series  # The derivative with respect to the prevalence's log-odds.


@dataclass
class Validation:
    """The results of repeated cross-validation.

    Attributes
    ----------
    y : ndarray of shape (n_samples,)
        The 0/1 outcome.
    splits : list of (ndarray, ndarray)
        The training and test rows of the outer splits, ordered by repeat and then by fold.
    repeat_count : int
        The number of repeats.
    fits : dict
        Maps each method's name to its `FoldFit` on each of `splits`.
    prevalence : float, default=None
        The prevalence for the held-out predictive values. None uses that of `y`.
    groups : ndarray of shape (n_samples,), default=None
        Labels of the rows that are not independent, such as patient identifiers.
    """

    y: np.ndarray
    splits: list[Split]
    repeat_count: int
    fits: dict[str, list[FoldFit]]
    prevalence: float | None = None
    groups: np.ndarray | None = None
    _score_cache: dict[str, _Scores] = field(default_factory=dict, repr=False)

    @property
    def fold_count(self) -> int:
        """The number of outer folds in each repeat."""
        return len(self.splits) // self.repeat_count

    def add_derived_method(
        self, name: str, rule: Callable[[dict[str, FoldFit], np.ndarray], FoldFit]
    ) -> None:
        """Add the method `name`, computed on each split as ``rule(fits_by_method, y_train)``."""
        derived_fits = []
        for index, (train, _) in enumerate(self.splits):
            fits_by_method = {method: fits[index] for method, fits in self.fits.items()}
            derived_fits.append(rule(fits_by_method, self.y[train]))
        self.fits[name] = derived_fits
        self._score_cache.pop(name, None)

    def get_risks(self, methods: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """Return the held-out risks, (n_repeats, n_samples), of `methods` or of all methods."""
        return {
            method: self._scatter_test_values([fit.test_risk for fit in self.fits[method]])
            for method in methods or self.fits
        }

    def get_selections(self, method: str) -> list[Sequence[Any]]:
        """Return the features that `method` selected on each split."""
        return [fit.selected for fit in self.fits[method]]

    def compute_training_metrics(self) -> pd.DataFrame:
        """Return each method's mean classification metrics on the splits' training rows."""
        means = {}
        for method, fits in self.fits.items():
            split_metrics = [
                metrics.compute_classification_metrics(
                    self.y[train], fit.train_risk >= fit.threshold
                )
                for fit, (train, _) in zip(fits, self.splits, strict=True)
            ]
            means[method] = pd.DataFrame(split_metrics).mean()
        return pd.DataFrame(means).T.rename_axis("method")

    def summarize_metrics(self) -> pd.DataFrame:
        """Tabulate the held-out metrics, and `size`, the mean number of selected features.

        The index levels are `method` and `measure`. The columns are `estimate`, its standard error
        `se`, and the 95% confidence limits `low` and `high`.
        """
        minority_count = metrics.count_minority_class(self.y, self.groups)
        tables = {}
        for method in self.fits:
            table = self._tabulate_estimates(self._get_scores(method))
            tables[method] = metrics.add_bounded_intervals(
                table, self._critical_value, minority_count
            )
        return pd.concat(tables, names=["method", "measure"])

    def compute_differences(self, reference: str) -> pd.DataFrame:
        """Tabulate each other method minus `reference`, paired by split.

        The layout is that of `summarize_metrics`.
        """
        baseline = self._get_scores(reference)
        tables = {}
        for method in self.fits:
            if method == reference:
                continue
            scores = self._get_scores(method)
            difference = _Scores(
                scores.estimate - baseline.estimate,
                scores.fold_values - baseline.fold_values,
                scores.prevalence_slope - baseline.prevalence_slope,
            )
            table = self._tabulate_estimates(difference)
            tables[method] = metrics.add_wald_intervals(table, self._critical_value)
        return pd.concat(tables, names=["method", "measure"])

    @property
    def _critical_value(self) -> float:
        """The quantile of Student's t for a two-sided 95% interval."""
        return stats.t.ppf(0.975, len(self.splits) - 1)

    def _scatter_test_values(self, test_values: list[np.ndarray]) -> np.ndarray:
        """Arrange the values of each split's test rows in an (n_repeats, n_samples) array."""
        values = np.empty((self.repeat_count, len(self.y)), test_values[0].dtype)
        for index, (_, test) in enumerate(self.splits):
            values[index // self.fold_count, test] = test_values[index]
        return values

    def _get_scores(self, method: str) -> _Scores:
        if method not in self._score_cache:
            self._score_cache[method] = self._compute_scores(self.fits[method])
        return self._score_cache[method]

    def _compute_scores(self, fits: list[FoldFit]) -> _Scores:
        """Compute the metrics on each repeat's pooled held-out predictions, and average them.

        One fold can be too small to estimate a predictive value or a calibration slope, so a fold's
        value is its jackknife pseudo-value. The AUC and `size` are computed within each fold.
        """
        y = self.y
        risk = self._scatter_test_values([fit.test_risk for fit in fits])
        y_pred = self._scatter_test_values([fit.test_risk >= fit.threshold for fit in fits])

        def compute_pooled(repeat: int, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
            return metrics.compute_metrics(
                y[rows], risk[repeat, rows], y_pred[repeat, rows], self.prevalence
            )

        pooled = pd.DataFrame(compute_pooled(repeat) for repeat in range(self.repeat_count))
        pooled_without_fold = pd.DataFrame(
            compute_pooled(index // self.fold_count, train)
            for index, (train, _) in enumerate(self.splits)
        )
        pooled_by_split = pooled.to_numpy().repeat(self.fold_count, axis=0)
        fold_values = (
            self.fold_count * pooled_by_split - (self.fold_count - 1) * pooled_without_fold
        )
        # A pooled AUC would compare scores from different folds' models, which biases it downward.
        fold_values["auc"] = [
            compute_auc(y[test], fit.test_risk)
            for fit, (_, test) in zip(fits, self.splits, strict=True)
        ]
        fold_values["size"] = [len(fit.selected) for fit in fits]
        estimate = pooled.mean()
        estimate["auc"] = fold_values["auc"].mean()
        estimate["size"] = fold_values["size"].mean()

        # A central difference: duplicating one class shifts the prevalence's log-odds by log(2).
        all_rows = np.arange(len(y))
        at_lower_prevalence = pd.Series(compute_pooled(0, all_rows.repeat(1 + (y == 0))))
        at_higher_prevalence = pd.Series(compute_pooled(0, all_rows.repeat(1 + (y == 1))))
        slope = (at_higher_prevalence - at_lower_prevalence) / np.log(4)
        return _Scores(estimate, fold_values, slope.reindex(estimate.index).fillna(0))

    def _tabulate_estimates(self, scores: _Scores) -> pd.DataFrame:
        """Return each metric's `estimate` and its standard error `se`.

        The variance has Nadeau and Bengio's (2003) correction for overlapping training sets. All
        stratified folds have the same prevalence, so its variance is added by the delta method.
        """
        correction = 1 / len(self.splits) + 1 / (self.fold_count - 1)
        prevalence_log_odds_variance = np.sum(1 / metrics.count_class_sizes(self.y, self.groups))
        variance = (
            scores.fold_values.var() * correction
            + scores.prevalence_slope**2 * prevalence_log_odds_variance
        )
        return pd.DataFrame({"estimate": scores.estimate, "se": np.sqrt(variance)})


def make_seeded_splits(
    y: np.ndarray, fold_count: int, seed: int, groups: np.ndarray | None = None
) -> list[Split]:
    """Return shuffled, stratified splits that keep rows with the same label in `groups` together.

    With fewer groups than `fold_count`, each group is one fold.
    """
    if groups is None:
        return list(StratifiedKFold(fold_count, shuffle=True, random_state=seed).split(y, y))
    group_indices, group_labels = pd.factorize(groups)
    group_count = len(group_labels)
    permutation = np.random.default_rng(seed).random(group_count).argsort(kind="stable")
    return make_stratified_splits(y, min(fold_count, group_count), permutation, group_indices)


def cross_fit(
    fit_fold: Callable[[np.ndarray, np.ndarray], dict[str, FoldFit]],
    y: Any,
    *,
    fold_count: int = 10,
    repeat_count: int = 3,
    seed: int = 0,
    groups: np.ndarray | None = None,
    n_jobs: int = 1,
) -> Validation:
    """Call `fit_fold` on each split of a repeated, stratified cross-validation.

    Parameters
    ----------
    fit_fold : callable
        ``fit_fold(train, test)`` receives row indices, and returns a `FoldFit` for each method.
    y : array-like of shape (n_samples,)
        The binary outcome, with 1 or True for the positive class.
    fold_count : int, default=10
        The number of folds in each repeat.
    repeat_count : int, default=3
        The number of repeats, each with its own shuffle.
    seed : int, default=0
        Seeds the shuffles.
    groups : ndarray of shape (n_samples,), default=None
        Rows with the same label are kept in one fold.
    n_jobs : int, default=1
        The number of processes.

    Returns
    -------
    validation : Validation
        The splits and the results.
    """
    y = np.asarray(y).astype(int)
    splits = []
    for repeat_seed in np.random.SeedSequence(seed).generate_state(repeat_count):
        splits += make_seeded_splits(y, fold_count, repeat_seed, groups)
    tasks = (delayed(fit_fold)(train, test) for train, test in splits)
    result_iterator = Parallel(n_jobs, return_as="generator")(tasks)
    results = list(create_progress_bar(result_iterator, "Validating", len(splits)))
    fits = {method: [result[method] for result in results] for method in results[0]}
    return Validation(y, splits, repeat_count, fits, groups=groups)


def run_nested_cv(
    estimators: Mapping[str, Any], X: Any, y: Any, groups: Any = None, **options: int
) -> Validation:
    """Cross-validate scikit-learn classifiers, each of which does its own tuning in `fit`.

    Parameters
    ----------
    estimators : mapping
        Unfitted classifiers or pipelines, by name. One without `selected_features_`, on itself or
        on a step, counts as selecting every column. One without `predict_proba`, such as an SVM,
        gets the logistic function of `decision_function`, which preserves its labels and its AUC.
    X : {ndarray, DataFrame} of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,)
        The binary outcome, with 1 or True for the positive class.
    groups : array-like of shape (n_samples,), default=None
        Rows with the same label are kept in one outer fold. The training rows' labels are passed
        to each estimator whose `fit` has a `groups` parameter.
    **options : dict
        The other keyword arguments of `cross_fit`.

    Returns
    -------
    validation : Validation
        The splits and the results.
    """
    y = np.asarray(y).astype(int)
    groups = None if groups is None else np.asarray(groups)
    fit_fold = partial(_fit_estimators, estimators, X, y, groups)
    return cross_fit(fit_fold, y, groups=groups, **options)


@contextmanager
def capture_convergence_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Capture each `ConvergenceWarning` in the yielded list, which is filled on exit.

    Other warnings are reissued on exit.
    """
    convergence_warnings: list[warnings.WarningMessage] = []
    with warnings.catch_warnings(record=True) as all_warnings:
        warnings.simplefilter("always", ConvergenceWarning)
        yield convergence_warnings
    for record in all_warnings:
        if issubclass(record.category, ConvergenceWarning):
            convergence_warnings.append(record)
        else:
            warnings.warn_explicit(record.message, record.category, record.filename, record.lineno)


def _fit_estimators(
    estimators: Mapping[str, Any],
    X: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    train: np.ndarray,
    test: np.ndarray,
) -> dict[str, FoldFit]:
    """Fit a clone of each estimator to the `train` rows, and predict those and the `test` rows."""
    X_train, X_test = X.take(train, axis=0), X.take(test, axis=0)
    fits = {}
    for name, estimator in estimators.items():
        fit_parameters = {}
        if groups is not None and has_fit_parameter(estimator, "groups"):
            fit_parameters["groups"] = groups[train]
        with capture_convergence_warnings() as convergence_warnings:
            model = clone(estimator).fit(X_train, y[train], **fit_parameters)
        final_estimator = model.steps[-1][1] if hasattr(model, "steps") else model
        inner_decision = getattr(final_estimator, "held_out_decision_", None)
        fits[name] = FoldFit(
            train_risk=_predict_risk(model, X_train),
            test_risk=_predict_risk(model, X_test),
            selected=_get_selected_features(model, X),
            inner_risk=None if inner_decision is None else expit(inner_decision),
            converged=not convergence_warnings,
        )
    return fits


def _predict_risk(model: Any, X: Any) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    return expit(model.decision_function(X))


def _get_selected_features(model: Any, X: Any) -> list[Any]:
    """Return `selected_features_` of `model` or of its last step that has it, else all columns."""
    steps = [step for _, step in getattr(model, "steps", [])]
    for estimator in [model, *reversed(steps)]:
        if hasattr(estimator, "selected_features_"):
            return list(estimator.selected_features_)
    return list(getattr(X, "columns", range(X.shape[1])))
