"""Score the rows of a table, and withhold the rows that the model cannot support."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penlogit.clinical.io.cells import join_truncated, quote_values
from penlogit.clinical.io.table import Table
from penlogit.clinical.model.variables import Category, Number, PiecewiseLinear, Reading, Variable
from penlogit.errors import InputError

MIN_VALUES_TO_REJECT_COLUMN = 20


@dataclass(frozen=True)
class Prediction:
    """The result of applying a model to a table. All arrays have one entry per row.

    Attributes
    ----------
    variables, readings : list
        The model's variables, and their columns of the table.
    extrapolated_risk : ndarray
        The risk of every row, supported or not.
    is_unsupported : ndarray of bool
        Whether a value is out of range, or no predictor is known.
    has_no_predictor : ndarray of bool
    extrapolate : bool
        Whether `risk` includes the unsupported rows.
    unlisted_labels : dict
        For each category's name, the label of each row that was scored as the pooled level.
    """

    variables: Sequence[Variable]
    readings: list[Reading]
    extrapolated_risk: np.ndarray
    is_unsupported: np.ndarray
    has_no_predictor: np.ndarray
    extrapolate: bool
    unlisted_labels: dict[str, list[str]]

    @cached_property
    def risk(self) -> np.ndarray:
        """Each row's risk; NaN if it is withheld."""
        return np.where(self.is_withheld, np.nan, self.extrapolated_risk)

    @property
    def is_withheld(self) -> np.ndarray:
        return self.is_unsupported & (not self.extrapolate)

    def format_row_notes(self) -> list[str]:
        """Return each row's note: why it is unsupported, and what was imputed or pooled."""
        notes = self._format_imputation_notes()
        notes[self.has_no_predictor] = "no predictor is known"
        for variable, reading in reversed(list(zip(self.variables, self.readings, strict=True))):
            rows = np.flatnonzero(reading.is_unsupported)
            if isinstance(variable, Category):
                template = "scored as {1.pooled_level}: {1.name} = {0}"
                values = self.unlisted_labels[variable.name]
            else:
                template = "out of range: {1.name} = {0:.10g} (supported: {2})"
                values = reading.values[rows].tolist()
            bounds = "" if isinstance(variable, Category) else _format_range(variable.supported)
            for row, value in zip(rows.tolist(), values, strict=True):
                note = template.format(value, variable, bounds)
                notes[row] = f"{note}; {notes[row]}" if notes[row] else note
        return notes.tolist()

    def format_notes(self) -> list[str]:
        """Return sentences about the whole table. They quote no cell, so they can be shared."""
        sentences, missing_counts = [], {}
        for variable, reading in zip(self.variables, self.readings, strict=True):
            if missing_count := np.isnan(reading.values).sum():
                missing_counts[variable.name] = missing_count
            unsupported_count = reading.is_unsupported.sum()
            if isinstance(variable, Category):
                if unsupported_count:
                    sentences.append(
                        f"Rows whose label of {variable.name!r} is not in the model, scored as "
                        f"{variable.pooled_level!r}: {unsupported_count:,}."
                    )
            elif unsupported_count:
                sentences.append(
                    f"Rows with {variable.name!r} outside {_format_range(variable.supported)}: "
                    f"{unsupported_count:,}; check the units and the codes for missing."
                )
            elif _is_shifted(variable, reading.values):
                sentences.append(
                    f"Most values of {variable.name!r} are outside the usual "
                    f"{_format_range(variable.usual)}; check the units."
                )
        if empty_count := self.has_no_predictor.sum():
            sentences.append(f"Rows in which no predictor is known: {empty_count:,}.")
        if withheld_count := self.is_withheld.sum():
            sentences.append(
                f"{withheld_count:,} of {len(self.risk):,} rows have no probability; "
                "--extrapolate scores them."
            )
        if missing_counts:
            counts = [f"{name!r} in {count:,}" for name, count in missing_counts.items()]
            sentences.append(f"Of {len(self.risk):,} rows, imputed {join_truncated(counts)}.")
        return sentences

    def _format_imputation_notes(self) -> np.ndarray:
        """Format one note per distinct pattern of missing values."""
        if not self.variables:
            return np.full(len(self.risk), "", object)
        is_missing = np.column_stack([np.isnan(reading.values) for reading in self.readings])
        packed = np.packbits(is_missing, axis=1)
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, first_rows, pattern_indices = np.unique(patterns, return_index=True, return_inverse=True)
        notes = []
        for row in first_rows:
            names = [self.variables[j].name for j in np.flatnonzero(is_missing[row]).tolist()]
            notes.append(f"imputed: {join_truncated(names)}" if names else "")
        return np.array(notes, object)[pattern_indices]


def predict_rows(
    intercept: float,
    variables: Sequence[Variable],
    table: Table,
    missing_codes: Mapping[str, list[str]],
    extrapolate: bool,
) -> Prediction:
    """Score `table`. Unless `extrapolate`, raises InputError if a whole column is unsupported."""
    row_count = len(table.row_numbers)
    score = np.full(row_count, intercept)
    is_out_of_range = np.zeros(row_count, bool)
    # An empty check box is an answer only if the model has no other kind of variable.
    has_no_predictor = np.full(
        row_count, any(not getattr(x, "blank_level", None) for x in variables)
    )
    readings, unlisted_labels = [], {}
    for variable in variables:
        name = table.find_column(variable.name)
        table.check_formulas(name)
        reading = variable.read_column(table, name, missing_codes[name])
        if not extrapolate:
            _check_column(variable, reading)
        readings.append(reading)
        score += variable.compute_effects(reading.values)
        has_no_predictor &= reading.is_empty
        if isinstance(variable, Category):
            column = table.columns[name]
            indices = column.indices[reading.is_unsupported]
            unlisted_labels[variable.name] = [column.label_texts[index] for index in indices]
        else:
            is_out_of_range |= reading.is_unsupported
    return Prediction(
        variables=variables,
        readings=readings,
        extrapolated_risk=np.exp(-np.logaddexp(0, -score)),
        is_unsupported=is_out_of_range | has_no_predictor,
        has_no_predictor=has_no_predictor,
        extrapolate=extrapolate,
        unlisted_labels=unlisted_labels,
    )


def _check_column(variable: Variable, reading: Reading) -> None:
    """Raise InputError if a column has other units or codes, which affects all of its rows."""
    value_count, unsupported_count = np.sum(~reading.is_empty), reading.is_unsupported.sum()
    if value_count < MIN_VALUES_TO_REJECT_COLUMN or not unsupported_count:
        return
    subject = f"{unsupported_count:,} of the {value_count:,} values of {variable.name!r}"
    if isinstance(variable, Category):
        if unsupported_count > 0.9 * value_count:
            raise InputError(
                f"{subject} are labels that the model does not list (it has "
                f"{quote_values(variable.coefficients)}); recode them, or pass --extrapolate to "
                f"score them as {variable.pooled_level!r}"
            )
        return
    low, high = variable.supported
    # If a 0/1 flag is coded 1/2, the ones are in range, and wrong.
    is_recoded = variable.is_flag and any(
        np.any(reading.values == beyond) and not np.any(reading.values == absent)
        for absent, beyond in ((low, 2 * high - low), (high, 2 * low - high))
    )
    if is_recoded or 2 * unsupported_count > value_count:
        median = np.median(reading.values[reading.is_unsupported])
        raise InputError(
            f"{subject} are outside the model's range of {_format_range(variable.supported)} "
            f"(their median is {median:.4g}); convert the units or the coding, declare a code "
            "with --missing, or pass --extrapolate"
        )


def _is_shifted(variable: Number | PiecewiseLinear, values: np.ndarray) -> bool:
    values = values[~np.isnan(values) & ~variable.find_special(values)]
    low, high = variable.usual
    is_comparable = len(values) >= MIN_VALUES_TO_REJECT_COLUMN and low < high
    return is_comparable and not low <= np.median(values) <= high


def _format_range(bounds: tuple[float, float]) -> str:
    return f"{bounds[0]:.10g} to {bounds[1]:.10g}"
