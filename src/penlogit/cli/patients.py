"""The commands for a user's own table: inspect, analyze, predict and validate.

A command's parameters have the names of the library function's keywords, and are forwarded to it.
"""

import csv
import io
import sys
from collections.abc import Iterable
from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer

from penlogit.errors import InputError
from penlogit.files import encode_csv, escape_formula
lazy from penlogit.clinical import analysis, external
lazy from penlogit.clinical.io.reader import read_table
lazy from penlogit.clinical.io.table import Table
lazy from penlogit.clinical.model.loading import load_model
lazy from penlogit.clinical.schema.description import list_decisions
lazy from penlogit.clinical.schema.inspection import format_schema, inspect_table
lazy from penlogit.plots.metric_formats import METRIC_FORMATS

app = typer.Typer()


def _create_option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


RepeatedValues = list[str] | None
TableArgument = Annotated[
    Path,
    typer.Argument(metavar="TABLE", help="A CSV, TSV, xlsx, xls, ods, SPSS, Stata or SAS file."),
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL.json", help="Written by analyze.")]
OutputDirectoryOption = Annotated[Path, _create_option("DIR", "The directory for the results.")]
PositiveOption = Annotated[
    RepeatedValues,
    _create_option("LABELS", "The labels that mean disease, such as ckd or 1,2,3,4."),
]
NegativeOption = Annotated[
    RepeatedValues, _create_option("LABELS", "The other labels, if there are several.")
]
PatientOption = Annotated[
    str | None, _create_option("COLUMN", "Identifies patients. Default: inferred.")
]
DropOption = Annotated[RepeatedValues, _create_option("COLUMNS", "Leave these out.")]
CategoricalOption = Annotated[RepeatedValues, _create_option("COLUMNS", "Use these as categories.")]
NumericOption = Annotated[
    RepeatedValues, _create_option("COLUMNS", "Use these as measurements, with every value.")
]
ReferenceOption = Annotated[
    RepeatedValues, _create_option("COLUMN=LABEL", "A reference category. Repeatable.")
]
ExtrapolateOption = Annotated[
    bool, typer.Option("--extrapolate", help="Score the rows that the model does not support.")
]
MissingOption = Annotated[
    RepeatedValues,
    _create_option("[COLUMN=]CODE", "A code for missing, such as 999 or chol=0. Repeatable."),
]
ThresholdOption = Annotated[
    float | None, _create_option("RISK", "Call disease at this risk or more.")
]
PrevalenceOption = Annotated[
    float | None, _create_option("SHARE", "Give predictive values at this prevalence.")
]
SeedOption = Annotated[int | None, _create_option("N", "Seeds the resampling. Default 0.")]
SheetOption = Annotated[str | None, _create_option("NAME", "The worksheet. Default: the first.")]
HeaderOption = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Without a header, the columns are V1, V2, ..."),
]
EncodingOption = Annotated[
    str | None, _create_option("NAME", "Such as cp1250 or gbk. Default: detected.")
]
DecimalOption = Annotated[
    str | None, _create_option("MARK", "A point or a comma, where 1,234 is ambiguous.")
]


def _omit_defaults(parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the `parameters` that the user set, so that the library's defaults apply."""
    return {name: value for name, value in parameters.items() if value not in (None, [])}


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"penlogit: {note}", file=sys.stderr)


@app.command()
def inspect(
    table: TableArgument,
    target: Annotated[str | None, _create_option("COLUMN", "The outcome.")] = None,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
    patient: PatientOption = None,
    drop: DropOption = None,
    categorical: CategoricalOption = None,
    numeric: NumericOption = None,
    reference: ReferenceOption = None,
    missing: MissingOption = None,
    sheet: SheetOption = None,
    header: HeaderOption = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Show how analyze would read each column, and why. Fits nothing."""
    print(format_schema(inspect_table(**_omit_defaults(locals()))))


@app.command()
def analyze(
    table: TableArgument,
    target: Annotated[str, _create_option("COLUMN", "The outcome.")],
    out: OutputDirectoryOption,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
    patient: PatientOption = None,
    drop: DropOption = None,
    keep: Annotated[
        RepeatedValues, _create_option("COLUMNS", "Keep these in every model, unpenalized.")
    ] = None,
    categorical: CategoricalOption = None,
    numeric: NumericOption = None,
    reference: ReferenceOption = None,
    missing: MissingOption = None,
    groups: Annotated[
        Path | None, _create_option("FILE", "Two columns: variable and group.")
    ] = None,
    methods: Annotated[
        RepeatedValues,
        _create_option("NAMES", "Of Fisher,SCAD-L,NET-L,gMCP-L,GB-L,Ridge,Lasso,Firth,Additive."),
    ] = None,
    threshold: ThresholdOption = None,
    prevalence: PrevalenceOption = None,
    folds: Annotated[int | None, _create_option("N", "Outer folds. Default 10.")] = None,
    repeats: Annotated[
        int | None, _create_option("N", "Repeats of the validation. Default 3.")
    ] = None,
    bootstraps: Annotated[
        int | None, _create_option("N", "Samples for stability. Default 100.")
    ] = None,
    seed: SeedOption = None,
    jobs: Annotated[int | None, _create_option("N", "Processes. Default: one per core.")] = None,
    sheet: SheetOption = None,
    header: HeaderOption = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Build and validate a diagnostic model from a table of patients.

    Writes report.html, the executed notebook, model.json and CSV tables.
    """
    result = analysis.analyze(**_omit_defaults(locals()))
    _print_notes([*result.schema.notes, *list_decisions(result.schema)])
    print(f"{result}. Open {out / 'report.html'}")


@app.command()
def predict(
    model: ModelArgument,
    table: TableArgument,
    id_columns: Annotated[
        RepeatedValues, _create_option("COLUMNS", "Copy these columns to the output.", "--id")
    ] = None,
    missing: MissingOption = None,
    extrapolate: ExtrapolateOption = False,
    sheet: SheetOption = None,
    header: HeaderOption = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Print each row's probability of the outcome as CSV, or the reason why it has none."""
    saved_model = load_model(model)
    data = read_table(table, sheet=sheet, header=header, encoding=encoding, decimal=decimal)
    columns = _read_id_columns(data, id_columns or [])
    missing_codes = data.resolve_missing_codes(missing or [])
    prediction = saved_model.score_table(data, missing_codes, extrapolate)
    risks = [None if isnan(risk) else risk for risk in prediction.risk.tolist()]
    threshold = saved_model.threshold
    columns["probability"] = risks
    columns["positive"] = [None if risk is None else int(risk >= threshold) for risk in risks]
    columns["note"] = prediction.format_row_notes()
    _print_notes([*data.notes, *prediction.format_notes()])
    _print_csv(columns)


def _read_id_columns(table: Table, names: list[str]) -> dict[str, list[Any]]:
    """Return the cells of the columns `names` verbatim, except that formulas are escaped."""
    columns: dict[str, list[Any]] = {}
    for name in table.find_columns(names):
        if name in ("probability", "positive", "note"):
            raise InputError(f"--id {name!r} is also the name of an output column; rename it")
        table.check_formulas(name)
        column = table.columns[name]
        distinct_cells = [escape_formula(text) for text in column.format_verbatim()]
        columns[escape_formula(name)] = [distinct_cells[index] for index in column.indices.tolist()]
    return columns


def _print_csv(columns: dict[str, list[Any]]) -> None:
    """Write `columns` to stdout as UTF-8 CSV, with None as an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
    text = buffer.getvalue()
    # A terminal would display the byte-order mark that `encode_csv` adds for Excel.
    sys.stdout.buffer.write(text.encode() if sys.stdout.isatty() else encode_csv(text))
    sys.stdout.buffer.flush()


@app.command()
def validate(
    model: ModelArgument,
    table: TableArgument,
    out: OutputDirectoryOption,
    target: Annotated[
        str | None, _create_option("COLUMN", "The outcome, if named differently.")
    ] = None,
    positive: PositiveOption = None,
    negative: NegativeOption = None,
    patient: PatientOption = None,
    missing: MissingOption = None,
    extrapolate: ExtrapolateOption = False,
    threshold: ThresholdOption = None,
    prevalence: PrevalenceOption = None,
    seed: SeedOption = None,
    sheet: SheetOption = None,
    header: HeaderOption = None,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
) -> None:
    """Score a saved model on new patients with known outcomes, with no refit."""
    result = external.validate(**_omit_defaults(locals()))
    if result.is_development_data:
        _print_notes([external.SAME_DATA_NOTICE])
    _print_notes(result.notes)
    subject = "On the development data" if result.is_development_data else "Validation"
    auc = METRIC_FORMATS["auc"].format_value(result.performance.loc["auc", "estimate"])
    print(f"{subject}: AUC {auc}. Open {out / 'report.html'}")
