"""The solver's input."""

from typing import Any, NamedTuple

from penlogit.solver.kernels.state import Array

Split = tuple[Array, Array]  # The training and the held-out row indices of one fold.


class Problem(NamedTuple):
    """A validated data set.

    Attributes
    ----------
    X : ndarray or sparse matrix of shape (n_samples, n_features)
        Finite values, in the user's units.
    y : ndarray of shape (n_samples,)
        Class indices from 0. More than two classes give softmax regression.
    sample_weight : ndarray of shape (n_samples,)
        Non-negative weights.
    offset : ndarray of shape (n_samples,) or (n_samples, n_classes), or None
        Added to the linear predictor.
    link : {"logit", "probit"}
        The link for two classes.
    feature_groups : ndarray of shape (n_features,)
        Each column's group, as an integer.
    penalty_factor : ndarray of shape (n_features,)
        Each column's multiplier of alpha.
    """

    X: Any
    y: Array
    sample_weight: Array
    offset: Array | None
    link: str
    feature_groups: Array
    penalty_factor: Array
