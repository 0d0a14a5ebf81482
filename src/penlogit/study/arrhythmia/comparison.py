"""Cross-validate the paper's methods, its proposals and the additive model on shared folds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from penlogit.datasets.arrhythmia import Arrhythmia
from penlogit.evaluation.methods import make_paper_methods
from penlogit.evaluation.metrics import find_youden_threshold
from penlogit.evaluation.nested import FoldFit, Validation, run_nested_cv
from penlogit.models.additive import AdditiveLogitCV
from penlogit.solver import warm_up

PROPOSED_METHODS = ("NET + SVM", "GB-L or gMCP-L", "GB-L, gMCP-L averaged", "GB-L, moved threshold")
NONLINEAR_BASELINES = ("Random forest", "Gradient boosting")


class SelectThenSVM(ClassifierMixin, BaseEstimator):
    """Feature selection followed by an RBF support vector machine with Platt scaling.

    Parameters
    ----------
    selector : estimator
        After fitting to a DataFrame, its `selected_features_` must list column names.
    """

    def __init__(self, selector: Any) -> None:
        self.selector = selector

    def fit(self, X: Any, y: Any) -> SelectThenSVM:
        """Select columns of the DataFrame `X`, then tune and calibrate the SVM on them."""
        self.selected_features_ = list(clone(self.selector).fit(X, y).selected_features_)
        X_selected = X[self.selected_features_].to_numpy()
        search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.3, 1, 3, 10]})
        best_svm = search.fit(X_selected, y).best_estimator_
        self.svm_ = CalibratedClassifierCV(best_svm, ensemble=False).fit(X_selected, y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the class probabilities, of shape (n_samples, 2)."""
        return self.svm_.predict_proba(X[self.selected_features_].to_numpy())


def compare_methods(data: Arrhythmia, **cv_options: Any) -> Validation:
    """Cross-validate all methods on complete cases. `cv_options` are passed to `run_nested_cv`."""
    methods = make_paper_methods(data.feature_groups)
    methods["NET + SVM"] = SelectThenSVM(methods["NET-L"])
    methods |= _build_nan_tolerant_methods()
    methods["Gradient boosting"] = HistGradientBoostingClassifier(random_state=0)
    validation = _cross_validate(methods, data, cv_options)
    validation.add_derived_method(
        "GB-L or gMCP-L", lambda fits, _: combine_group_methods(fits, np.max)
    )
    validation.add_derived_method(
        "GB-L, gMCP-L averaged", lambda fits, _: combine_group_methods(fits, np.mean)
    )
    validation.add_derived_method("GB-L, moved threshold", apply_youden_threshold)
    return validation


def compare_with_imputation(raw_data: Arrhythmia, **cv_options: Any) -> Validation:
    """Cross-validate on all patients, with median imputation in the paper's methods' pipelines."""
    imputer = SimpleImputer(strategy="median").set_output(transform="pandas")
    methods = {
        name: make_pipeline(imputer, estimator)
        for name, estimator in make_paper_methods(raw_data.feature_groups).items()
    }
    return _cross_validate(methods | _build_nan_tolerant_methods(), raw_data, cv_options)


def compare_groupings(
    data: Arrhythmia, main_validation: Validation, **cv_options: Any
) -> Validation:
    """Cross-validate the group methods with the features grouped by lead and by measurement.

    The result also has the fits of gMCP-L, GB-L and the additive model from `main_validation`.
    `cv_options` must be those of `main_validation`, so that the folds are the same.
    """
    methods = {
        f"{name} by {grouping}": make_paper_methods(data.variables[grouping].tolist())[name]
        for name in ("gMCP-L", "GB-L")
        for grouping in ("lead", "measurement")
    }
    validation = _cross_validate(methods, data, cv_options)
    main_fits = {name: main_validation.fits[name] for name in ("gMCP-L", "GB-L", "Additive")}
    fits = validation.fits | main_fits
    return replace(validation, fits=dict(sorted(fits.items(), reverse=True)))


def combine_group_methods(fits: dict[str, FoldFit], aggregate: Callable[..., Any]) -> FoldFit:
    """Combine the probabilities of GB-L and gMCP-L on one fold by a NumPy reduction, `aggregate`.

    The selected features are the union of both methods'.
    """
    group_fits = fits["GB-L"], fits["gMCP-L"]
    return FoldFit(
        train_risk=aggregate([fit.train_risk for fit in group_fits], axis=0),
        test_risk=aggregate([fit.test_risk for fit in group_fits], axis=0),
        selected=sorted({name for fit in group_fits for name in fit.selected}),
    )


def apply_youden_threshold(fits: dict[str, FoldFit], y_train: np.ndarray) -> FoldFit:
    """Return GB-L's fit with the threshold that maximizes Youden's index in the inner folds."""
    bridge_fit = fits["GB-L"]
    assert bridge_fit.inner_risk is not None
    return replace(bridge_fit, threshold=find_youden_threshold(y_train, bridge_fit.inner_risk))


def _build_nan_tolerant_methods() -> dict[str, Any]:
    """Return the methods that accept missing values without imputation."""
    return {
        "Additive": AdditiveLogitCV(),
        "Random forest": RandomForestClassifier(300, random_state=0),
    }


def _cross_validate(
    methods: dict[str, Any], data: Arrhythmia, cv_options: dict[str, Any]
) -> Validation:
    warm_up()  # Otherwise each worker process would compile the kernels.
    return run_nested_cv(methods, data.X, data.y, **cv_options)
