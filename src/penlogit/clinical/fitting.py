"""The whole procedure on one set of training rows: preprocess, tune every method, choose one."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from penlogit.clinical.cohort import Cohort
from penlogit.clinical.io.cells import normalize_label, quote_values
from penlogit.clinical.io.table import split_lists
from penlogit.clinical.options import Options
from penlogit.clinical.preprocessing import Preprocessor
from penlogit.errors import InputError
from penlogit.evaluation import metrics
from penlogit.evaluation.firth import FirthLogit
from penlogit.evaluation.methods import PAPER_METHODS, make_paper_methods
from penlogit.evaluation.nested import (
    FoldFit,
    Split,
    capture_convergence_warnings,
    make_seeded_splits,
)
lazy from penlogit.clinical.additive import ShareableAdditiveLogitCV
lazy from penlogit.models.linear_cv import PenalizedLogitCV

METHODS = (*PAPER_METHODS, "Ridge", "Lasso", "Firth", "Additive")
DENSE_METHODS = ("Fisher", "Ridge", "Firth")
RECOMMENDED = "Recommended"
INNER_FOLDS = 10


class UndefinedDiscriminantError(InputError):
    """Fisher's discriminant has a within-class covariance of zero in some fold."""

    reason = "in some fold, no variable differs among patients with the same outcome"


def choose_methods(cohort: Cohort, requested: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the methods to run, and the reason for each default method that is skipped."""
    known = {normalize_label(name): name for name in METHODS}
    requested = split_lists(requested, known)
    if unknown := [name for name in requested if normalize_label(name) not in known]:
        raise InputError(
            f"there is no method {quote_values(unknown)}; choose from {', '.join(METHODS)}"
        )
    skipped = {}
    if all(variable.is_unpenalized for variable in cohort.variables):
        penalized = (name for name in METHODS if name not in ("Fisher", "Firth"))
        skipped = dict.fromkeys(penalized, "--keep leaves it nothing to penalize")
    if cohort.parameter_count >= min(
        100, metrics.count_minority_class(cohort.y, cohort.fold_groups)
    ):
        skipped["Firth"] = (
            "it needs under 100 coefficients, and fewer than the rarer outcome's cases"
        )
    if not requested:
        if len(cohort.variables) > 1000:
            skipped["Additive"] = "it is slow with over 1,000 variables; --methods can ask for it"
        return [name for name in METHODS if name not in skipped], skipped
    methods = [name for key, name in known.items() if key in map(normalize_label, requested)]
    for name in skipped.keys() & methods:
        raise InputError(f"{name} cannot be fitted to this table: {skipped[name]}")
    return methods, {}


class Candidate(NamedTuple):
    """One tuned method. `held_out` is each training row's log-odds from the inner folds."""

    estimator: Any
    preprocessor: Preprocessor
    held_out: np.ndarray
    selected: list[str]
    threshold: float
    converged: bool

    def predict_risk(self, design: np.ndarray) -> np.ndarray:
        """Return the risks for a `design` matrix from `Preprocessor.encode_values`."""
        X = _prepare_design(self.estimator, self.preprocessor, design)
        return expit(self.estimator.decision_function(X))


@dataclass(frozen=True)
class Procedure:
    """The model-building steps that are repeated in each outer fold and bootstrap sample."""

    cohort: Cohort
    methods: list[str]
    options: Options

    def fit(self, rows: np.ndarray, groups: np.ndarray | None) -> dict[str, Candidate]:
        """Tune every method on `rows`, with one preprocessing and one set of inner folds."""
        values, y = self.cohort.values[rows], self.cohort.y[rows]
        preprocessor = Preprocessor(self.cohort.variables)
        design = preprocessor.fit_encode_values(values)
        fold_count = min(INNER_FOLDS, metrics.count_minority_class(y, groups))
        splits = make_seeded_splits(y, fold_count, self.options.seed, groups)
        estimators = self._create_estimators(preprocessor.variable_of, splits)
        return {
            name: self._tune_estimator(estimators[name], design, y, splits, preprocessor)
            for name in self.methods
        }

    def predict_cohort(self, candidates: dict[str, Candidate]) -> dict[str, np.ndarray]:
        """Return the risks that each of the `candidates` of one `fit` gives to all rows."""
        design = next(iter(candidates.values())).preprocessor.encode_values(self.cohort.values)
        return {name: candidate.predict_risk(design) for name, candidate in candidates.items()}

    def fit_outer_fold(self, train: np.ndarray, test: np.ndarray) -> dict[str, FoldFit]:
        """Return every method's predictions for one outer fold, and the recommended method's."""
        groups = None if self.cohort.fold_groups is None else self.cohort.fold_groups[train]
        candidates = self.fit(train, groups)
        fits = {}
        for name, risk in self.predict_cohort(candidates).items():
            fit = candidates[name]
            fits[name] = FoldFit(
                risk[train], risk[test], fit.selected, fit.threshold, converged=fit.converged
            )
        chosen = recommend_method(compute_inner_scores(candidates, self.cohort.y[train], groups))
        return {RECOMMENDED: replace(fits[chosen], selected_method=chosen), **fits}

    def fit_bootstrap_sample(
        self, rows: np.ndarray, groups: np.ndarray
    ) -> tuple[list[str], np.ndarray]:
        """Return the variables that the only method selects from `rows`, and all rows' risks."""
        candidates = self.fit(rows, groups)
        (method,) = candidates
        return candidates[method].selected, self.predict_cohort(candidates)[method]

    def _create_estimators(self, variable_of: np.ndarray, splits: list[Split]) -> dict[str, Any]:
        """Return an unfitted estimator per method. `variable_of` is as in `Preprocessor`."""
        variables, group_of = self.cohort.variables, self.cohort.group_of
        labels = [f"+{group_of[v.name]}" if v.name in group_of else f"-{v.name}" for v in variables]
        is_unpenalized = np.array([variable.is_unpenalized for variable in variables])
        # An unpenalized variable gets a group of its own, so the rest of its group stays penalized.
        singleton_groups = -1 - np.arange(len(variables))
        groups = np.where(is_unpenalized, singleton_groups, pd.factorize(np.array(labels))[0])
        factors = 1.0 - is_unpenalized[variable_of] if is_unpenalized.any() else None
        common_options: dict[str, Any] = {"cv": splits, "penalty_factor": factors}
        # With more columns than rows, ridge is slow and its validation curve is smooth, so a
        # coarse grid loses little accuracy and is several times faster.
        is_wide = len(variable_of) > len(self.cohort.y)
        coarse_grid: dict[str, Any] = {"alphas": 25, "tol": 1e-2} if is_wide else {}
        return {
            **make_paper_methods(groups[variable_of], **common_options),
            "Ridge": PenalizedLogitCV(penalty="ridge", **common_options | coarse_grid),
            "Lasso": PenalizedLogitCV(penalty="lasso", **common_options),
            "Firth": FirthLogit(),
            "Additive": ShareableAdditiveLogitCV(feature_groups=variable_of, **common_options),
        }

    def _tune_estimator(
        self,
        estimator: Any,
        design: np.ndarray,
        y: np.ndarray,
        splits: list[Split],
        preprocessor: Preprocessor,
    ) -> Candidate:
        """Fit `estimator`, and compute its out-of-fold log-odds on `splits` and its threshold."""
        X = _prepare_design(estimator, preprocessor, design)
        with capture_convergence_warnings() as convergence_warnings:
            _fit_estimator(estimator, X, y)
            held_out = getattr(estimator, "held_out_decision_", None)
            if held_out is None:
                held_out = np.empty(len(y))
                for train, test in splits:
                    fold_estimator = _fit_estimator(clone(estimator), X[train], y[train])
                    held_out[test] = fold_estimator.decision_function(X[test])
        if hasattr(estimator, "selected_features_"):
            selected_columns = np.asarray(estimator.selected_features_, int)
        else:
            selected_columns = np.flatnonzero(np.ptp(X, axis=0))
        selected_variables = np.unique(preprocessor.variable_of[selected_columns])
        return Candidate(
            estimator,
            preprocessor,
            held_out,
            [self.cohort.variables[index].name for index in selected_variables],
            self.options.threshold or metrics.find_youden_threshold(y, expit(held_out)),
            not convergence_warnings,
        )


def _prepare_design(estimator: Any, preprocessor: Preprocessor, design: np.ndarray) -> np.ndarray:
    """The additive model takes NaN; the other estimators take imputed values."""
    is_additive = isinstance(estimator, ShareableAdditiveLogitCV)
    return design if is_additive else preprocessor.impute_missing(design)


def _fit_estimator(estimator: Any, X: np.ndarray, y: np.ndarray) -> Any:
    if isinstance(estimator, LinearDiscriminantAnalysis) and not any(
        np.ptp(X[y == label], axis=0).any() for label in (0, 1)
    ):
        raise UndefinedDiscriminantError(
            f"Fisher's discriminant is undefined here: {UndefinedDiscriminantError.reason}; "
            "name another method with --methods"
        )
    return estimator.fit(X, y)


def compute_inner_scores(
    candidates: dict[str, Candidate], y: np.ndarray, groups: np.ndarray | None
) -> pd.DataFrame:
    """Return one row per method, from its out-of-fold predictions in the inner folds.

    The columns are `size` (number of variables), `deviance` (mean per row), `excess_deviance`
    (over the best method's), and `se` (the paired standard error of `excess_deviance`).
    """
    deviances = pd.DataFrame(
        {name: _compute_row_deviances(y, fit.held_out) for name, fit in candidates.items()}
    )
    differences = deviances.sub(deviances[deviances.mean().idxmin()], axis=0)
    residuals = differences - differences.mean()
    if groups is not None:  # One patient's rows are not independent.
        residuals = residuals.groupby(groups).sum()
    scores = {
        "size": {name: len(fit.selected) for name, fit in candidates.items()},
        "deviance": deviances.mean(),
        "excess_deviance": differences.mean(),
        "se": residuals.std() * np.sqrt(len(residuals)) / len(y),
    }
    return pd.DataFrame(scores).loc[list(candidates)]


def _compute_row_deviances(y: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Return twice the clipped log loss of each row, so that one outlier cannot dominate."""
    true_class_probability = expit(np.where(y, log_odds, -log_odds))
    return 2 * metrics.compute_clipped_log_loss(true_class_probability)


def recommend_method(scores: pd.DataFrame) -> str:
    """Return the smallest model within one paired standard error of the best deviance."""
    is_within_one_se = scores["excess_deviance"] <= scores["se"]
    return scores[is_within_one_se].sort_values(["size", "deviance"]).index[0]
