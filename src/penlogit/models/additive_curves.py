"""The shape functions of a fitted additive model. Imports only NumPy, to load saved models fast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Curve:
    """A shape function: one feature's contribution to the log-odds.

    The function interpolates linearly between the knots and is constant beyond the outer ones. In
    a fitted `AdditiveLogitCV`, its mean over the training samples is zero.

    Parameters
    ----------
    knots : tuple of float
        Ascending values of the feature, in its own units.
    effects : tuple of float
        The contribution at each knot.
    missing : float
        The contribution of a missing value.

    Examples
    --------
    >>> from penlogit.models.additive_curves import Curve
    >>> curve = Curve(knots=(60.0, 100.0), effects=(-1.0, 1.0), missing=0.25)
    >>> curve([40, 90, float("nan")]).tolist()
    [-1.0, 0.5, 0.25]
    """

    knots: tuple[float, ...]
    effects: tuple[float, ...]
    missing: float

    def __call__(self, values: ArrayLike) -> NDArray[np.float64]:
        """Evaluate the shape function.

        Parameters
        ----------
        values : array-like
            Values of the feature. NaN marks a missing value.

        Returns
        -------
        effects : ndarray
            The contributions to the log-odds, with the shape of `values`.
        """
        values = np.asarray(values, dtype=float)
        return np.where(np.isnan(values), self.missing, np.interp(values, self.knots, self.effects))


def evaluate_curves(curves: Sequence[Curve], X: ArrayLike) -> NDArray[np.float64]:
    """Apply ``curves[j]`` to column j of `X`. Input and result are (n_samples, n_curves)."""
    X = np.asarray(X, dtype=float)
    effects = np.empty(X.shape)
    for column, curve in enumerate(curves):
        effects[:, column] = curve(X[:, column])
    return effects
