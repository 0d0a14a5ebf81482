"""Encoding and imputation, learned from training rows alone. The models scale for themselves."""

import numpy as np
import pandas as pd

from penlogit.clinical.cohort import Variable
from penlogit.clinical.rounding import round_significant

SHARED_DIGITS = 3  # Significant digits of the medians and knots in a model file.


class Preprocessor:
    """Build the design matrix: a measurement's value and special values, or a category's levels.

    A missing indicator or two-valued measurement is imputed with its training mean, which gives
    the average effect. Any other measurement is imputed with its training median.

    Attributes
    ----------
    variable_of : ndarray of int, shape (n_columns,)
        The variable of each column of the design matrix.
    imputed_values : ndarray, shape (n_columns,)
        The replacement for NaN in each column. Set by `fit_encode_values`.
    """

    imputed_values: np.ndarray

    def __init__(self, variables: list[Variable]) -> None:
        # NaN marks a measurement's own column. A reference level has no column.
        indicated = [range(1, len(x.levels)) or [np.nan, *x.special_values] for x in variables]
        self.variable_of = np.repeat(np.arange(len(variables)), [*map(len, indicated)])
        self._indicated_values = np.concatenate(indicated)

    def fit_encode_values(self, training_values: np.ndarray) -> np.ndarray:
        """Return `encode_values(training_values)`, and set `imputed_values` from it."""
        design = self.encode_values(training_values)
        frame = pd.DataFrame(design, copy=False)
        low, high = frame.min(), frame.max()
        is_two_valued = (frame.eq(low) | frame.eq(high) | frame.isna()).all()
        widths = (high - low).to_numpy()
        medians = round_significant(frame.median().to_numpy(), SHARED_DIGITS, widths)
        # A variable that no training row has becomes a constant, which no model uses.
        self.imputed_values = np.nan_to_num(
            np.where(is_two_valued, frame.mean().clip(low, high), medians)
        )
        return design

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Return the design matrix with NaN for missing; a special value is NaN in the slope."""
        design = values[:, self.variable_of]
        first_columns = np.searchsorted(self.variable_of, self.variable_of)
        for index in np.flatnonzero(~np.isnan(self._indicated_values)):
            column = design[:, index]
            is_indicated = column == self._indicated_values[index]
            column[:] = np.where(np.isnan(column), np.nan, is_indicated)
            if np.isnan(self._indicated_values[first_columns[index]]):
                design[is_indicated, first_columns[index]] = np.nan
        return design

    def impute_missing(self, design: np.ndarray) -> np.ndarray:
        """Replace NaN in the result of `encode_values`."""
        return np.where(np.isnan(design), self.imputed_values, design)
