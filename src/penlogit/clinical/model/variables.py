"""The outcome and the three kinds of variable in a model file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from penlogit.clinical.io.cells import BLANK_MARKERS, quote_values
from penlogit.clinical.io.table import Table
from penlogit.errors import InputError
from penlogit.models.additive_curves import Curve


class Record(BaseModel):
    """An immutable part of a model file. Unknown fields and non-finite numbers are invalid."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Column(Record):
    name: str
    missing_codes: list[str] = []


class Outcome(_Column):
    """The outcome column, and the labels of its two classes."""

    positive: list[str] = Field(min_length=1)
    negative: list[str] = Field(min_length=1)
    codes: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        if not set(self.codes.values()) <= {*self.positive, *self.negative}:
            raise ValueError("each of codes must map to a positive or negative label")
        return self


class SpecialValue(Record):
    value: float
    effect: float


class Reading(NamedTuple):
    """A variable's column of a table. All arrays have one entry per row."""

    values: np.ndarray  # Numbers, or indices into `coefficients`; NaN where missing.
    is_unsupported: np.ndarray  # Out of range, or a label that is not listed.
    is_empty: np.ndarray


class _Measurement(_Column):
    typical: float
    missing_effect: float
    usual: tuple[float, float]
    supported: tuple[float, float]
    is_flag: bool = False
    special_values: list[SpecialValue] = []

    def read_column(self, table: Table, name: str, missing_codes: Sequence[str]) -> Reading:
        """Read column `name` of `table` as this variable."""
        values = table.read_numbers(name, [*self.missing_codes, *missing_codes])
        low, high = self.supported
        is_outside = ((values < low) | (values > high)) & ~self.find_special(values)
        return Reading(values, is_outside, np.isnan(values))

    def find_special(self, values: np.ndarray) -> np.ndarray:
        """Return which of `values` have an indicator term of their own."""
        return np.isin(values, [special.value for special in self.special_values])

    def compute_effects(self, values: np.ndarray) -> np.ndarray:
        """Return this variable's term of the log-odds for each of `values`."""
        effects = np.where(
            np.isnan(values), self.missing_effect, self._compute_observed_effects(values)
        )
        for special in self.special_values:
            effects = np.where(values == special.value, special.effect, effects)
        return effects

    def _compute_observed_effects(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Number(_Measurement):
    """A measurement whose term is `coefficient` times its value."""

    kind: Literal["number"] = "number"
    coefficient: float

    def _compute_observed_effects(self, values: np.ndarray) -> np.ndarray:
        return self.coefficient * values


class PiecewiseLinear(_Measurement):
    """A measurement whose term is a `Curve` through `knots` and `effects`."""

    kind: Literal["curve"] = "curve"
    knots: list[float] = Field(min_length=1)
    effects: list[float]

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.knots) != len(self.effects) or self.knots != sorted(self.knots):
            raise ValueError("knots must ascend, with one effect each")
        return self

    def to_curve(self) -> Curve:
        """Return the shape function, which does not include `special_values`."""
        return Curve(tuple(self.knots), tuple(self.effects), self.missing_effect)

    def _compute_observed_effects(self, values: np.ndarray) -> np.ndarray:
        return self.to_curve()(values)


class Category(_Column):
    """A categorical variable, whose term is the entry of `coefficients` for its label."""

    kind: Literal["category"] = "category"
    typical: str
    missing_effect: float
    reference: str
    coefficients: dict[str, float]
    pooled_level: str | None = None
    blank_level: str | None = None
    has_exact_labels: bool = False
    codes: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        named = {self.typical, self.pooled_level, self.blank_level, *self.codes.values()} - {None}
        if not named <= set(self.coefficients) or self.coefficients.get(self.reference) != 0:
            raise ValueError("every named level must have a coefficient, and the reference's is 0")
        return self

    def read_column(self, table: Table, name: str, missing_codes: Sequence[str]) -> Reading:
        """Read column `name` of `table`. An unlisted label is `pooled_level`, or else an error."""
        column, levels = table.columns[name], list(self.coefficients)
        codes = [*self.missing_codes, *missing_codes]
        indices = column.match_levels(levels, self.codes, codes, self.has_exact_labels)
        is_empty, is_unlisted = indices < 0, indices == len(levels)
        if self.pooled_level is not None:
            indices[is_unlisted] = levels.index(self.pooled_level)
        elif is_unlisted.any():
            raise InputError(
                f"{table.describe_cell(name, is_unlisted[column.indices].argmax())} is a category "
                f"that the model has not seen (it knows {quote_values(levels)}); correct it, or "
                "declare it with --missing"
            )
        if self.blank_level is not None:
            indices[[key in BLANK_MARKERS for key in column.keys]] = levels.index(self.blank_level)
        values = np.where(indices < 0, np.nan, indices)
        return Reading(*(each[column.indices] for each in (values, is_unlisted, is_empty)))

    def compute_effects(self, values: np.ndarray) -> np.ndarray:
        """Return this variable's term of the log-odds for each index in `values`."""
        effects = np.array([*self.coefficients.values(), self.missing_effect])
        return effects[np.nan_to_num(values, nan=-1).astype(int)]


type Variable = Number | Category | PiecewiseLinear
