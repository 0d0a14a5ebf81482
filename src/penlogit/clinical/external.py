"""Score a saved model on other patients, with no refit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from penlogit.clinical.io.reader import read_table
from penlogit.clinical.io.table import Table
from penlogit.clinical.model.loading import load_model
from penlogit.clinical.model.prediction import Prediction
from penlogit.clinical.model.saved_model import Model, compute_fingerprint
from penlogit.clinical.model.variables import Category, Outcome
from penlogit.clinical.options import Options, check_options
from penlogit.clinical.reporting.publishing import (
    VALIDATION,
    check_destination,
    write_report_directory,
)
from penlogit.clinical.schema.description import describe_grouping
from penlogit.clinical.schema.inference import Schema, infer_column_schemas
from penlogit.clinical.schema.outcome import (
    define_outcome,
    select_rows_with_outcome,
)
from penlogit.errors import InputError
from penlogit.evaluation import metrics
from penlogit.evaluation.stability import draw_bootstrap_sample

SAME_DATA_NOTICE = (
    "This is the same data that the model was developed on, so the results are its apparent "
    "performance: too good, and not a validation."
)
_BOOTSTRAP_SAMPLES = 300  # Enough for a standard error to within 4%.


@dataclass(frozen=True, repr=False)
class ExternalValidation:
    """The result of `validate`. Arrays cover the n_rows rows that have an outcome.

    Attributes
    ----------
    model : Model
        The validated model.
    options : Options
        The validated options.
    outcome : Outcome
        The outcome's column and labels in the validation table.
    y : ndarray of int, shape (n_rows,)
        1 for the positive class, else 0.
    rows : ndarray of int, shape (n_rows,)
        Each row's number in the file.
    prediction : Prediction
        Each row's risk, and whether it is withheld.
    threshold : float
        The least risk that is classified as positive.
    performance : DataFrame
        `estimate`, `se` and the 95% interval `low` to `high`, indexed by metric, from the rows
        that are not withheld.
    extrapolated_performance : DataFrame or None
        The same from all rows, or None if no row is withheld.
    is_development_data : bool
        Whether the model was fitted to this table.
    source : str
        The table's name and format.
    notes : list of str
        What was skipped, imputed, out of range or grouped.

    Examples
    --------
    See `validate`.
    """

    model: Model
    options: Options
    outcome: Outcome
    y: np.ndarray
    rows: np.ndarray
    prediction: Prediction
    threshold: float
    performance: pd.DataFrame
    extrapolated_performance: pd.DataFrame | None
    is_development_data: bool
    source: str
    notes: list[str]

    def get_scored_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the outcomes and the risks of the rows that are not withheld."""
        is_scored = ~self.prediction.is_withheld
        return self.y[is_scored], self.prediction.risk[is_scored]


def validate(
    model: Model | str | Path,
    table: Any,
    target: str | None = None,
    *,
    out: str | Path | None = None,
    extrapolate: bool = False,
    **options: Any,
) -> ExternalValidation:
    """Measure a model's performance on a table with known outcomes, without refitting it.

    The intervals use standard errors from 300 bootstrap samples of the patients.

    Parameters
    ----------
    model : Model, str or Path
        A model, or its `model.json`.
    table : DataFrame, str or Path
        Has the outcome and the model's variables, in any format that `analyze` reads.
    target : str, default=None
        The outcome's column. None uses the name in the model.
    out : str or Path, default=None
        A directory for `report.html`, the executed notebook, figures and CSV tables. If None,
        nothing is written.
    extrapolate : bool, default=False
        Whether to score the rows that have a value out of range, or no known predictor.
    **options
        `positive`, `negative`, `patient`, `missing`, `threshold`, `prevalence`, `seed`, `sheet`,
        `header`, `encoding` and `decimal`, as in `analyze`. The outcome's labels and the threshold
        default to the model's.

    Returns
    -------
    ExternalValidation
        The `performance`, and each row's `prediction`.

    Raises
    ------
    InputError
        If a predictor is absent, empty or mostly out of range, or a class has fewer than two
        scored patients.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from penlogit import analyze
    >>> table = load_breast_cancer(as_frame=True).frame[["mean radius", "mean texture", "target"]]
    >>> options = dict(methods="Fisher", folds=3, repeats=1, bootstraps=2, jobs=1)
    >>> model = analyze(table[::2], "target", positive=0, **options).model
    >>> result = validate(model, table[1::2])
    >>> print(f"{result.performance.loc['auc', 'estimate']:.2f}", result.is_development_data)
    0.93 False
    """
    table = Path(table) if isinstance(table, str) else table
    model = Path(model) if isinstance(model, str) else model
    settings = check_options(options)
    saved = model if isinstance(model, Model) else load_model(model)
    data = read_table(table, **settings.reading)
    missing_codes = data.resolve_missing_codes(settings.missing)
    outcome = _resolve_outcome(saved.outcome, data, target, missing_codes, settings)
    data, y = select_rows_with_outcome(data, outcome)
    prediction = saved.score_table(data, missing_codes, extrapolate)
    _check_predictors_present(prediction)
    schema = _infer_patients(saved, data, outcome, y, missing_codes, settings)
    is_scored = ~prediction.is_withheld
    patients = np.arange(len(y)) if schema.patients is None else schema.patients
    if metrics.count_minority_class(y[is_scored], patients[is_scored]) < 2:
        raise InputError(
            f"{y[is_scored].sum():,} of the {is_scored.sum():,} rows that have a probability have "
            "the outcome; validation takes at least two patients with it and two without"
        )
    if out is not None:
        check_destination(Path(out), VALIDATION, [table, model])

    threshold = settings.threshold or saved.threshold

    def score_rows(rows: np.ndarray | slice) -> pd.DataFrame:
        groups = None if schema.fold_groups is None else schema.fold_groups[rows]
        risk = prediction.extrapolated_risk[rows]
        return _estimate_performance(y[rows], risk, threshold, groups, settings)

    grouping = [] if schema.fold_groups is None else [describe_grouping(schema, "bootstrap sample")]
    result = ExternalValidation(
        model=saved,
        options=settings,
        outcome=outcome,
        y=y,
        rows=data.row_numbers,
        prediction=prediction,
        threshold=threshold,
        performance=score_rows(is_scored),
        extrapolated_performance=None if is_scored.all() else score_rows(slice(None)),
        is_development_data=_is_development_data(saved, y, prediction),
        source=data.source,
        notes=[*data.notes, *prediction.format_notes(), *grouping],
    )
    if out is not None:
        inputs = {"model": model, "table": table, "target": target, "options": settings}
        write_report_directory(result, Path(out), VALIDATION, **inputs, extrapolate=extrapolate)
    return result


def _resolve_outcome(
    saved: Outcome,
    table: Table,
    target: str | None,
    missing_codes: dict[str, list[str]],
    options: Options,
) -> Outcome:
    name = table.find_column(target or saved.name)
    codes = [*saved.missing_codes, *missing_codes[name]]
    if options.positive or options.negative:
        return define_outcome(table, name, codes, options.positive, options.negative)
    return saved.model_copy(update={"name": name, "missing_codes": codes})


def _check_predictors_present(prediction: Prediction) -> None:
    for variable, reading in zip(prediction.variables, prediction.readings, strict=True):
        if np.isnan(reading.values).all():
            raise InputError(
                f"the table has no column {variable.name!r} with any value in it: the column is "
                "empty, so the results would measure the imputation and not the model"
            )


def _infer_patients(
    model: Model,
    table: Table,
    outcome: Outcome,
    y: np.ndarray,
    missing_codes: dict[str, list[str]],
    options: Options,
) -> Schema:
    """Infer the schema for its patient key; the model's variables keep the roles that they had."""
    declared: dict[str, list[str]] = {"categorical": [], "numeric": []}
    for variable in model.variables:
        declared["categorical" if isinstance(variable, Category) else "numeric"].append(
            variable.name
        )
    return infer_column_schemas(
        table, outcome, y, options.model_copy(update=declared), missing_codes
    )


def _is_development_data(model: Model, y: np.ndarray, prediction: Prediction) -> bool:
    development = model.development
    if (development.rows, development.events) != (len(y), y.sum()):
        return False
    columns = [reading.values for reading in prediction.readings]
    if development.fingerprint is not None:
        return development.fingerprint == compute_fingerprint(y, columns)
    return all(  # A version 1 file stores each measurement's exact median.
        np.isclose(variable.typical, np.nanmedian(values))
        for variable, values in zip(model.variables, columns, strict=True)
        if not isinstance(variable, Category)
    )


def _estimate_performance(
    y: np.ndarray, risk: np.ndarray, threshold: float, groups: np.ndarray | None, options: Options
) -> pd.DataFrame:
    def compute_metrics(rows: Any) -> dict[str, float]:
        return metrics.compute_metrics(
            y[rows], risk[rows], risk[rows] >= threshold, options.prevalence
        )

    rng = np.random.default_rng(options.seed)
    # In one stratum: chance in the number of cases is part of calibration's uncertainty.
    samples = (
        draw_bootstrap_sample(np.zeros_like(y), rng, groups) for _ in range(_BOOTSTRAP_SAMPLES)
    )
    table = {
        "estimate": compute_metrics(slice(None)),
        "se": pd.DataFrame(map(compute_metrics, samples)).std(),
    }
    return metrics.add_bounded_intervals(
        pd.DataFrame(table), 1.96, metrics.count_minority_class(y, groups)
    )
