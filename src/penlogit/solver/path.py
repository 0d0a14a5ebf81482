"""The solver's output."""

from typing import NamedTuple

import numpy as np

from penlogit.solver.kernels.state import Array


class Path(NamedTuple):
    """The models along a descending sequence of alphas.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
    coefs : ndarray of shape (n_alphas, n_features) or (n_alphas, n_classes, n_features)
        In the columns' own units. The second shape is for more than two classes.
    intercepts : ndarray of shape (n_alphas,) or (n_alphas, n_classes)
    stop_reason : {"completed", "deviance rose", "saturated"}
        Why the path ends: it reached its last alpha, cross-validation stopped early, or the fit
        separated the classes.
    converged : ndarray of bool of shape (n_alphas,)
        False where the fit reached `max_iter`.
    n_iter : ndarray of shape (n_alphas,)
        The number of Newton iterations.
    scales : ndarray of shape (n_features,)
        The columns' standard deviations.
    """

    alphas: Array
    coefs: Array
    intercepts: Array
    stop_reason: str
    converged: Array
    n_iter: Array
    scales: Array

    def compute_standardized_coefs(self) -> Array:
        """Return the effects of one standard deviation, of shape (n_alphas, n_features).

        With more than two classes, each is the L2 norm over the classes.
        """
        coefs = self.coefs * self.scales
        return coefs if coefs.ndim == 2 else np.linalg.norm(coefs, axis=1)
