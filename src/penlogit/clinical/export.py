"""Express a fitted estimator in the user's own variables, as a `Model`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from penlogit.clinical.fitting import Candidate
from penlogit.clinical.model.ranges import compute_supported_range, is_flag
from penlogit.clinical.model.saved_model import Development, Model, compute_fingerprint
from penlogit.clinical.model.variables import (
    Category,
    Number,
    PiecewiseLinear,
    SpecialValue,
    Variable,
)
from penlogit.clinical.preprocessing import SHARED_DIGITS, Preprocessor
from penlogit.clinical.rounding import round_significant
from penlogit.clinical.schema.inference import Schema
from penlogit.clinical.schema.roles import ColumnSchema

# A design column's contribution to the log-odds, for values that may be NaN.
type Term = Callable[[np.ndarray], np.ndarray]


def export_model(schema: Schema, method: str, fit: Candidate) -> Model:
    """Return the model that gives the same risks as `fit`."""
    assert schema.outcome is not None and schema.y is not None
    estimator, preprocessor = fit.estimator, fit.preprocessor
    intercept = float(estimator.intercept_[0])
    variables: list[Variable] = []
    raw_columns, selected = [], set(fit.selected)
    for index, column in enumerate(x for x in schema.columns if x.is_predictor):
        if column.name not in selected:
            continue
        design_columns = np.flatnonzero(preprocessor.variable_of == index).tolist()
        own_column = None if column.levels else design_columns.pop(0)
        terms = (_get_term(estimator, preprocessor, each) for each in design_columns)
        at_zero, at_one, if_missing = np.reshape(
            [term(np.array([0, 1, np.nan])) for term in terms], (-1, 3)
        ).T
        intercept += at_zero.sum()
        steps, missing_step = at_one - at_zero, float(np.sum(if_missing - at_zero))
        if own_column is None:
            variables.append(_export_category(column, steps, missing_step))
        else:
            imputed_effect = float(_get_term(estimator, preprocessor, own_column)(np.array(np.nan)))
            fields = _describe_measurement(column, imputed_effect + steps)
            fields["missing_effect"] = imputed_effect + missing_step
            variables.append(_export_measurement(estimator, own_column, fields))
        raw_columns.append(_restore_outliers(column, schema.row_numbers))
    fingerprint = compute_fingerprint(schema.y, raw_columns)
    return Model(
        method=method,
        outcome=schema.outcome,
        development=Development(rows=len(schema.y), events=schema.y.sum(), fingerprint=fingerprint),
        threshold=fit.threshold,
        intercept=intercept,
        variables=variables,
    )


def _get_term(estimator: Any, preprocessor: Preprocessor, design_column: int) -> Term:
    if hasattr(estimator, "curves_"):
        return estimator.curves_.get(design_column, np.zeros_like)
    coefficient = estimator.coef_[0, design_column]
    imputed_value = preprocessor.imputed_values[design_column]
    return lambda values: coefficient * np.nan_to_num(values, nan=imputed_value)


def _export_category(column: ColumnSchema, steps: np.ndarray, missing_effect: float) -> Category:
    return Category(
        name=column.name,
        missing_codes=column.missing_codes,
        typical=column.levels[np.bincount(column.get_regular_values().astype(int)).argmax()],
        missing_effect=missing_effect,
        reference=column.levels[0],
        coefficients=dict(zip(column.levels, [0, *steps], strict=True)),
        pooled_level=column.pooled_level,
        blank_level=column.blank_level,
        has_exact_labels=column.has_exact_labels,
        codes=column.codes,
    )


def _describe_measurement(column: ColumnSchema, special_effects: np.ndarray) -> dict[str, Any]:
    values = column.get_regular_values()
    percentiles = np.percentile(values, [1, 50, 99])
    low, median, high = round_significant(percentiles, SHARED_DIGITS, np.ptp(values)).tolist()
    special = zip(column.special_values, special_effects, strict=True)
    return {
        "name": column.name,
        "missing_codes": column.missing_codes,
        "typical": median,
        "usual": (low, high),
        "supported": compute_supported_range(values),
        "is_flag": is_flag(*np.unique(values, return_counts=True)),
        "special_values": [SpecialValue(value=value, effect=effect) for value, effect in special],
    }


def _export_measurement(estimator: Any, design_column: int, fields: dict[str, Any]) -> Variable:
    if not hasattr(estimator, "curves_"):
        return Number(**fields, coefficient=estimator.coef_[0, design_column])
    if (curve := estimator.curves_.get(design_column)) is None:
        return Number(**fields, coefficient=0)  # Only an indicator term was selected.
    return PiecewiseLinear(**fields, knots=curve.knots, effects=curve.effects)


def _restore_outliers(column: ColumnSchema, row_numbers: np.ndarray) -> np.ndarray:
    """Return the column's values as `predict` reads them."""
    values = column.values.copy()
    for outlier in column.outliers:
        values[np.searchsorted(row_numbers, outlier.row_number)] = outlier.value
    return values
