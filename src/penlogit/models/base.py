"""The base class of all classifiers: predictions from a linear predictor."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
lazy from sklearn.metrics import accuracy_score

from penlogit.errors import InputError
from penlogit.models.validation import validate_matrix, validate_sample_values
from penlogit.solver import Array
lazy from penlogit.solver import compute_probabilities


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """Base class of classifiers that apply an inverse link function to a linear predictor.

    A subclass's `fit` sets the attributes below. A subclass whose predictor is not
    ``X @ coef_.T + intercept_`` overrides `_compute_linear_predictor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The coefficients: one row for two classes, and otherwise one row for each class.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    has_offset_ : bool, optional
        Whether prediction requires `offset`. False if `fit` does not set it.
    link : {"logit", "probit"}, default="logit"
        The link function for two classes. More than two classes use the softmax function.
    """

    link = "logit"
    classes_: Array
    coef_: Array
    intercept_: Array

    def decision_function(self, X: Any, *, offset: Any = None) -> Array:
        """Compute the linear predictor.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, in any format that `fit` accepts.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Added to the linear predictor. Required if `fit` received an offset.

        Returns
        -------
        eta : ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the linear predictor of `classes_[1]`, which under the logit link is
            its log-odds. Otherwise one column for each class.
        """
        check_is_fitted(self)
        eta = self._compute_linear_predictor(X)
        if offset is not None:
            return eta + validate_sample_values(offset, "offset", eta.shape)
        if getattr(self, "has_offset_", False):
            raise InputError(
                "offset is required because the estimator was fitted with an offset; "
                "got offset=None."
            )
        return eta

    def predict_proba(self, X: Any, *, offset: Any = None) -> Array:
        """Predict the class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, in any format that `fit` accepts.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Added to the linear predictor. Required if `fit` received an offset.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        eta = self.decision_function(X, offset=offset)
        if eta.ndim == 2:
            return compute_probabilities("softmax", eta)
        return compute_probabilities(self.link, np.column_stack([-eta, eta]))

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Array:
        """Predict the natural logarithms of the class probabilities.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, in any format that `fit` accepts.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Added to the linear predictor. Required if `fit` received an offset.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`. A probability that underflows gives -inf.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset=offset))

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, in any format that `fit` accepts.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Added to the linear predictor. Required if `fit` received an offset.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        eta = self.decision_function(X, offset=offset)
        class_indices = eta.argmax(axis=1) if eta.ndim == 2 else (eta > 0).astype(int)
        return self.classes_[class_indices]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """Compute the accuracy of `predict`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The samples, in any format that `fit` accepts.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The samples' weights in the mean.
        offset : array-like of shape (n_samples,) or (n_samples, n_classes), default=None
            Added to the linear predictor. Required if `fit` received an offset.

        Returns
        -------
        accuracy : float
            The weighted fraction of correct predictions.
        """
        return accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight)

    def _compute_linear_predictor(self, X: Any) -> Array:
        """Validate `X` and return its linear predictor, without any offset."""
        eta = validate_matrix(self, X, reset=False) @ self.coef_.T + self.intercept_
        return eta[:, 0] if len(self.classes_) == 2 else eta
