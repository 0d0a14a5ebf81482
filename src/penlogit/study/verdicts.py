"""The decision rules: an outcome for each comparison, and a verdict for each claim."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

# The outcomes of a comparison.
MET = "met"
NOT_MET = "not met"
UNCLEAR = "unclear"
OUTCOMES = (MET, NOT_MET, UNCLEAR)

# The verdicts on a claim.
HOLDS = "holds"
PARTLY_HOLDS = "partly holds"
DOES_NOT_HOLD = "does not hold"
INCONCLUSIVE = "cannot be told"
VERDICTS = (HOLDS, PARTLY_HOLDS, DOES_NOT_HOLD, INCONCLUSIVE)

# By unit, the difference below which two values are tied.
TIE_MARGINS = {"points": 0.5, "variables": 1.0, "stability": 0.1}


@dataclass(frozen=True)
class Difference:
    """An estimated difference with its 95% confidence interval, from `low` to `high`.

    In a comparison, a positive difference supports the paper's claim.
    """

    estimate: float
    low: float
    high: float

    @classmethod
    def from_replicates(cls, values: pd.Series) -> Difference:
        """Return the mean of the non-missing `values`, with Student's t interval."""
        sample = values.to_numpy(float)
        sample = sample[~np.isnan(sample)]
        if len(sample) < 2:
            return cls(values.mean(), np.nan, np.nan)
        mean = sample.mean()
        half_width = stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample))
        return cls(mean, mean - half_width, mean + half_width)

    def classify_sign(self, margin: float) -> Literal["positive", "negative", "tie", "unclear"]:
        """Classify the difference.

        It is positive or negative if it is significant and at least `margin` in magnitude, and a
        tie if both its magnitude and the interval's half-width are below `margin`.
        """
        if self.estimate >= margin and self.low > 0:
            return "positive"
        if self.estimate <= -margin and self.high < 0:
            return "negative"
        half_width = (self.high - self.low) / 2
        return "tie" if abs(self.estimate) < margin and half_width < margin else "unclear"

    def evaluate_superiority(self, margin: float) -> str:
        """Return the outcome of a statement such as "better than", which a tie does not meet."""
        sign = self.classify_sign(margin)
        if sign == "unclear":
            return UNCLEAR
        return MET if sign == "positive" else NOT_MET

    def evaluate_non_inferiority(self, margin: float) -> str:
        """Return the outcome of a statement such as "best", which a tie meets."""
        if self.low > -margin:
            return MET
        sign = self.classify_sign(margin)
        if sign == "unclear":
            return UNCLEAR
        return NOT_MET if sign == "negative" else MET

    def evaluate_equivalence(self, margin: float) -> str:
        """Return the outcome of "about": the interval must be inside or outside of ±`margin`."""
        if -margin <= self.low and self.high <= margin:
            return MET
        return NOT_MET if self.low > margin or self.high < -margin else UNCLEAR


# The values of the `rule` column in the table of comparisons.
SUPERIORITY = "exceeds"
NON_INFERIORITY = "matches"
EQUIVALENCE = "near"
RULES = {
    SUPERIORITY: Difference.evaluate_superiority,
    NON_INFERIORITY: Difference.evaluate_non_inferiority,
    EQUIVALENCE: Difference.evaluate_equivalence,
}


def compute_std_pseudovalues(values: pd.DataFrame) -> pd.DataFrame:
    """Return jackknife pseudo-values of each column's standard deviation, in the same shape.

    They are centred on the sample standard deviation, and the standard error of their mean is the
    jackknife's. A column with fewer than three values gives NaN.
    """
    count = values.count()
    count = count.where(count > 2)
    squared_deviations = (values - values.mean()) ** 2
    leave_one_out_sums = squared_deviations.sum() - squared_deviations * count / (count - 1)
    leave_one_out_std = (leave_one_out_sums.clip(lower=0) / (count - 2)) ** 0.5
    pseudovalues = -(count - 1) * leave_one_out_std
    return pseudovalues - pseudovalues.mean() + values.std()


def combine_outcomes(outcomes: Iterable[str]) -> str:
    """Return the verdict on a claim whose comparisons have `outcomes`."""
    outcomes = list(outcomes)
    met_count, not_met_count = outcomes.count(MET), outcomes.count(NOT_MET)
    if met_count and not_met_count:
        return PARTLY_HOLDS
    if met_count and met_count == len(outcomes):
        return HOLDS
    if not_met_count and 2 * not_met_count >= len(outcomes):
        return DOES_NOT_HOLD
    return INCONCLUSIVE
