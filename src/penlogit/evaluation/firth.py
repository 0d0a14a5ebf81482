"""Firth's bias-reduced logistic regression, whose estimates are finite under separation."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from penlogit.errors import InputError
from penlogit.models.base import LinearClassifier

RANK_TOLERANCE = 1e-7  # Singular values below this fraction of the largest count as zero.


class FirthLogit(LinearClassifier):
    """Binary logistic regression with Firth's bias reduction.

    Maximizes the log-likelihood penalized by the Jeffreys prior::

        log L(beta) + log(det(I(beta))) / 2

    where I is the Fisher information. A constant column gets the coefficient 0, and collinear
    columns get the solution of minimum norm on the standardized scale.

    Parameters
    ----------
    tol : float, default=1e-10
        The fit has converged when the predicted increase of the objective in the next Fisher
        scoring step is below `tol`.
    max_iter : int, default=500
        The maximum number of Fisher scoring steps.
    refit_intercept : bool, default=True
        The penalty biases probabilities toward 1/2. If True, the intercept is re-estimated by
        maximum likelihood with the other coefficients fixed (FLIC), so that the mean training
        probability equals the prevalence.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted class labels.
    coef_ : ndarray of shape (1, n_features)
        The coefficients in the units of `X`.
    intercept_ : ndarray of shape (1,)
        The intercept.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names. Defined only if they are all strings.

    References
    ----------
    .. [1] The R package logistf, which implements the same estimator and FLIC.
       https://cran.r-project.org/web/packages/logistf/index.html

    Examples
    --------
    The estimate is finite although the classes are separated:

    >>> from penlogit.evaluation.firth import FirthLogit
    >>> model = FirthLogit().fit([[0], [0], [1], [1]], ["no", "no", "yes", "yes"])
    >>> model.coef_.round(2).tolist()
    [[3.22]]
    """

    def __init__(
        self, tol: float = 1e-10, max_iter: int = 500, *, refit_intercept: bool = True
    ) -> None:
        self.tol = tol
        self.max_iter = max_iter
        self.refit_intercept = refit_intercept

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, DataFrame} of shape (n_samples, n_features)
            Dense, finite training data.
        y : array-like of shape (n_samples,)
            The labels of two classes. The one that sorts last is positive.

        Returns
        -------
        self : FirthLogit
            The fitted estimator.
        """
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, y = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"y must have two classes; got {len(self.classes_)}.")
        center = X.mean(axis=0)
        scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)

        # The estimator is invariant to linear reparametrization, so fit it on an orthonormal basis
        # of the column space, which has full rank.
        U, singular_values, Vt = np.linalg.svd((X - center) / scale, full_matrices=False)
        is_nonzero = singular_values > RANK_TOLERANCE * singular_values[0]
        U, singular_values, Vt = U[:, is_nonzero], singular_values[is_nonzero], Vt[is_nonzero]
        intercept_scale = len(y) ** -0.5
        theta = self._maximize_objective(np.c_[np.full(len(y), intercept_scale), U], y)

        standardized_coef = (theta[1:] / singular_values) @ Vt
        self.coef_ = (standardized_coef / scale)[None]
        if self.refit_intercept:
            intercept = _solve_intercept(U @ theta[1:], y.mean())
        else:
            intercept = theta[0] * intercept_scale
        self.intercept_ = intercept - self.coef_ @ center
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _maximize_objective(self, design: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the coefficients of a full-rank `design`, by Fisher scoring with backtracking."""
        theta = np.zeros(design.shape[1])
        objective, probability, information = _evaluate_objective(design, y, theta)
        predicted_increase = np.inf
        for _ in range(self.max_iter):
            weight = probability * (1 - probability)
            leverage = weight * np.einsum("ij,ij->i", design @ np.linalg.inv(information), design)
            gradient = (y - probability + leverage * (0.5 - probability)) @ design
            step = np.linalg.solve(information, gradient)
            predicted_increase = gradient @ step / 2
            if predicted_increase < self.tol:
                return theta + step

            # A full step can overshoot the maximum and barely increase the objective, so require
            # half of the predicted increase.
            required_increase = predicted_increase / 2
            trial_objective, probability, information = _evaluate_objective(design, y, theta + step)
            while trial_objective < objective + required_increase:
                step, required_increase = step / 2, required_increase / 2
                if required_increase < self.tol / 200:
                    return theta
                trial_objective, probability, information = _evaluate_objective(
                    design, y, theta + step
                )
            theta, objective = theta + step, trial_objective
        warnings.warn(
            f"FirthLogit did not converge to tol={self.tol:g} within max_iter={self.max_iter} "
            f"iterations: the objective's last predicted increase is {predicted_increase:.3g}. "
            "Increase max_iter or tol.",
            ConvergenceWarning,
            stacklevel=3,
        )
        return theta


def _evaluate_objective(
    design: np.ndarray, y: np.ndarray, theta: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the penalized log-likelihood, the probabilities and the Fisher information."""
    eta = design @ theta
    probability = expit(eta)
    information = (design.T * (probability * (1 - probability))) @ design
    log_likelihood = y @ eta - np.logaddexp(0, eta).sum()
    return log_likelihood + np.linalg.slogdet(information)[1] / 2, probability, information


def _solve_intercept(offset: np.ndarray, prevalence: float) -> float:
    """Return the intercept at which the mean of expit(intercept + offset) is `prevalence`."""
    bracket = logit(prevalence) - offset.max() - 1, logit(prevalence) - offset.min() + 1
    return brentq(lambda intercept: expit(intercept + offset).mean() - prevalence, *bracket)
