"""The terms (basis functions) of the additive model, and the placement of their knots.

Apart from the missing-value indicator, each term is a clipped linear function that increases from 0
at one knot to 1 at another. It is the linear term if both are the feature's outer knots, a hinge if
one is, and a step if they are adjacent interior knots. All terms are constant beyond the outer
knots, so a shape function is bounded on outliers and outside the training range.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from penlogit.models.additive_curves import Curve

FloatArray = NDArray[np.float64]

# The fraction of each tail that lies beyond the outer knot, which is always at least one row.
TAIL_FRACTION = 0.01
# A penalized term must distinguish at least this many rows from the rest, to limit overfitting.
MIN_SUPPORT = 3


@dataclass(frozen=True)
class Terms:
    """A set of terms, stored as parallel arrays. Indexing with a mask selects a subset.

    Attributes
    ----------
    column : ndarray of shape (n_terms,)
        The index of each term's feature.
    start, end : ndarray of shape (n_terms,)
        The knots at which the term is 0 and 1, with ``start < end``. Both are NaN for a
        missing-value indicator.
    interior_knot_count : ndarray of shape (n_terms,)
        0 for the linear term, 1 for a hinge and 2 for a step. A missing-value indicator has 1, so
        that it is penalized like a hinge.
    """

    column: NDArray[np.intp]
    start: FloatArray
    end: FloatArray
    interior_knot_count: FloatArray

    def __getitem__(self, mask: NDArray) -> Terms:
        return Terms(
            self.column[mask], self.start[mask], self.end[mask], self.interior_knot_count[mask]
        )

    @property
    def is_missing_indicator(self) -> NDArray[np.bool_]:
        """Whether each term is a missing-value indicator."""
        return np.isnan(self.start)

    def build_design(self, X: FloatArray, sample_weight: FloatArray) -> FloatArray:
        """Return the design matrix, (n_samples, n_terms), with weighted column means of zero.

        In every term other than its indicator, a missing value is imputed by the mean, zero.
        """
        is_missing, is_indicator = np.isnan(X), self.is_missing_indicator
        design = self._evaluate_basis(X[:, self.column])
        is_imputed = is_missing[:, self.column]
        design[:, is_indicator] = is_imputed[:, is_indicator]
        is_imputed[:, is_indicator] = False

        observed_weight = (sample_weight @ ~is_missing)[self.column]
        observed_weight[is_indicator] = sample_weight.sum()
        np.copyto(design, 0, where=is_imputed)  # Excludes the missing values from the means.
        design -= sample_weight @ design / observed_weight
        np.copyto(design, 0, where=is_imputed)
        return design

    def build_curve(self, coef: FloatArray, values: FloatArray, sample_weight: FloatArray) -> Curve:
        """Return the linear combination of these terms, centered as in `build_design`.

        All terms must belong to one feature, whose training `values` have shape (n_samples,).
        """
        is_indicator, is_missing = self.is_missing_indicator, np.isnan(values)
        piecewise_terms = self[~is_indicator]
        if is_indicator.all():
            knots = np.array([np.nanmedian(values)])  # A `Curve` needs at least one knot.
        else:
            knots = np.unique([piecewise_terms.start, piecewise_terms.end])
        effects = piecewise_terms._evaluate_basis(knots[:, None]) @ coef[~is_indicator]
        uncentered_curve = Curve(tuple(knots), tuple(effects), missing=0.0)
        observed_effects = uncentered_curve(values[~is_missing])
        effects -= np.average(observed_effects, weights=sample_weight[~is_missing])

        indicator_coef = coef[is_indicator].sum()
        missing_fraction = np.average(is_missing, weights=sample_weight)
        return Curve(
            knots=tuple(knots.tolist()),
            effects=tuple((effects - indicator_coef * missing_fraction).tolist()),
            missing=float(indicator_coef * (1 - missing_fraction)),
        )

    def _evaluate_basis(self, values: FloatArray) -> FloatArray:
        """Return the uncentered terms at `values`, which broadcast to (n_samples, n_terms)."""
        design = values - self.start
        design /= self.end - self.start
        return design.clip(0, 1, out=design)


def build_basis(
    X: FloatArray,
    sample_weight: FloatArray,
    quantiles: Sequence[float],
    is_linear: NDArray[np.bool_],
) -> Terms:
    """Return the terms of all columns of `X`. The outcome is not used.

    A column for which `is_linear` is True gets only the linear term, regardless of `MIN_SUPPORT`.
    """
    has_weight = sample_weight > 0
    X, weight = X[has_weight], sample_weight[has_weight]
    # Integer weights count repeated rows. Others have an arbitrary scale, so give them mean 1.
    if not np.all(weight % 1 == 0):
        weight = weight / weight.mean()
    records = []
    for column, values in enumerate(X.T):
        is_missing = np.isnan(values)
        levels, level_indices = np.unique(values[~is_missing], return_inverse=True)
        level_weights = np.bincount(level_indices, weight[~is_missing]).astype(float)
        if is_linear[column]:
            knots = _select_knots(levels, level_weights, quantiles=())
            if len(knots) > 1:
                records.append((column, knots[0], knots[-1], 0))
            continue
        knots = _select_knots(levels, level_weights, quantiles)
        records += [(column, *term) for term in _list_terms(knots, levels, level_weights)]
        if min(weight @ is_missing, level_weights.sum()) >= MIN_SUPPORT:
            records.append((column, np.nan, np.nan, 1))
    columns, starts, ends, interior_knot_counts = np.array(records, dtype=float).reshape(-1, 4).T
    return Terms(columns.astype(np.intp), starts, ends, interior_knot_counts)


def _select_knots(
    levels: FloatArray, level_weights: FloatArray, quantiles: Sequence[float]
) -> FloatArray:
    """Return one feature's ascending knots, from its sorted distinct values and their weights."""
    if len(levels) <= 2:
        return levels
    # Cap each level at half of the total weight. Otherwise a dominant value, such as 0 for
    # "absent", would be every quantile.
    level_weights = np.minimum(level_weights, level_weights.sum() - level_weights)
    cdf = level_weights.cumsum() / level_weights.sum()
    tail = min(max(TAIL_FRACTION, 1.5 / level_weights.sum()), 0.25)
    probabilities = np.array([tail, 0.1, 0.9, 1 - tail, *quantiles])
    first_knot, lower_decile, upper_decile, last_knot, *interior_knots = levels[
        cdf.searchsorted(probabilities - 1e-9)  # The margin absorbs rounding error in `cdf`.
    ]
    # Outliers may exceed the tail fraction. An outer knot among them would reduce the adjacent
    # hinge to an outlier indicator, so bound the outer knots by the interdecile range.
    interdecile_range = upper_decile - lower_decile
    first_knot = max(first_knot, lower_decile - interdecile_range)
    last_knot = min(last_knot, upper_decile + interdecile_range)
    return np.unique(np.clip([first_knot, *interior_knots, last_knot], first_knot, last_knot))


def _list_terms(
    knots: FloatArray, levels: FloatArray, level_weights: FloatArray
) -> list[tuple[float, float, int]]:
    """Return (start, end, interior knot count) of one feature's linear term, hinges and steps."""
    if len(knots) < 2:
        return []
    cumulative_weight = np.append(0, level_weights.cumsum())
    weight_below = cumulative_weight[levels.searchsorted(knots, "left")]
    weight_above = cumulative_weight[-1] - cumulative_weight[levels.searchsorted(knots, "right")]
    median_index = int(np.maximum(weight_below, weight_above).argmin())
    last_index = len(knots) - 1

    # Pairs of knot indices. Hinges vary on the side away from the median, so that an effect of
    # only low or only high values needs a single term.
    linear = {(0, last_index)}
    lower_hinges = {(0, end) for end in range(1, median_index + 1)}
    upper_hinges = {(start, last_index) for start in range(median_index, last_index)}
    steps = {(start, start + 1) for start in range(last_index)}
    return [
        (knots[start], knots[end], (start > 0) + (end < last_index))
        for start, end in sorted(linear | lower_hinges | upper_hinges | steps)
        if min(weight_above[start], weight_below[end]) >= MIN_SUPPORT
    ]
