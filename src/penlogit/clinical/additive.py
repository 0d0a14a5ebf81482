"""The additive model as `analyze` fits it."""

from dataclasses import replace

import numpy as np

from penlogit.clinical.preprocessing import SHARED_DIGITS
from penlogit.clinical.rounding import round_significant
from penlogit.models.additive import AdditiveLogitCV
from penlogit.models.additive_terms import Terms


class ShareableAdditiveLogitCV(AdditiveLogitCV):
    """An `AdditiveLogitCV` with rounded knots, in which a missing value has the average effect.

    Unrounded knots would disclose patients' values. A missing-value indicator would encode which
    patients were tested.
    """

    def build_terms(self, terms: Terms) -> list[Terms]:
        """Drop the missing-value indicators from `terms`, and round the knots of the others."""
        terms = terms[~np.isnan(terms.start)]
        widths = np.zeros(terms.column.max(initial=0) + 1)
        np.maximum.at(widths, terms.column, terms.end - terms.start)
        start, end = (
            round_significant(knots, SHARED_DIGITS, widths[terms.column])
            for knots in (terms.start, terms.end)
        )
        return super().build_terms(replace(terms, start=start, end=end)[start < end])
