"""Infer the schema of a table: each column's role, then the patients, then the encodings."""

from dataclasses import dataclass, field

import numpy as np

from penlogit.clinical.hints import find_hints
from penlogit.clinical.io.cells import quote_values
from penlogit.clinical.io.table import Table
from penlogit.clinical.model.variables import Outcome
from penlogit.clinical.options import Options
from penlogit.clinical.schema.categories import encode_category, finalize_category
from penlogit.clinical.schema.classification import classify_column
from penlogit.clinical.schema.evidence import explain_record_number
from penlogit.clinical.schema.measurements import finalize_measurement
from penlogit.clinical.schema.near_copies import group_near_copies
from penlogit.clinical.schema.outcome import define_outcome, select_rows_with_outcome
from penlogit.clinical.schema.patient_key import (
    Verdict,
    find_patient_grouping,
    group_by_value,
)
from penlogit.clinical.schema.roles import ColumnSchema, Role
from penlogit.errors import InputError


@dataclass
class Schema:
    """How a table is read.

    Attributes
    ----------
    columns : list of ColumnSchema
    source : str
    notes : list of str
        What the reader skipped or assumed.
    row_numbers : ndarray of int, shape (n_rows,)
        The rows that have an outcome, or all rows if there is no target.
    outcome : Outcome, optional
    y : ndarray of int, shape (n_rows,), optional
    patients : ndarray of int, shape (n_rows,), optional
        Each row's patient, if there is a patient key.
    fold_groups : ndarray of int, shape (n_rows,), optional
        Rows with the same number share a fold: one patient's rows, and near copies.
    linking_column : str, optional
        A column that is no patient key, but whose equal values mark near copies.
    """

    columns: list[ColumnSchema]
    source: str
    notes: list[str]
    row_numbers: np.ndarray = field(repr=False)
    outcome: Outcome | None = None
    y: np.ndarray | None = field(default=None, repr=False)
    patients: np.ndarray | None = field(default=None, repr=False)
    fold_groups: np.ndarray | None = field(default=None, repr=False)
    linking_column: str | None = None

    @property
    def patient_count(self) -> int:
        return len(self.row_numbers) if self.patients is None else int(self.patients.max()) + 1

    def select_columns(self, *roles: Role) -> list[ColumnSchema]:
        """Return the columns that have one of `roles`."""
        return [column for column in self.columns if column.role in roles]

    def check_resolved(self) -> None:
        """Raise InputError with the message of the first unresolved column, if there is one."""
        if unresolved := self.select_columns(Role.UNRESOLVED):
            others = quote_values(column.name for column in unresolved[1:])
            hint = f" (`penlogit inspect` also shows the problems of {others})" if others else ""
            raise InputError(unresolved[0].reason + hint)


def infer_schema(table: Table, target: str | None, options: Options) -> Schema:
    """Infer the schema of `table`. A column that cannot be read gets `Role.UNRESOLVED`."""
    missing_codes = table.resolve_missing_codes(options.missing)
    if target is None:
        return infer_column_schemas(table, None, None, options, missing_codes)
    target = table.find_column(target)
    try:
        outcome = define_outcome(
            table, target, missing_codes[target], options.positive, options.negative
        )
    except InputError as error:
        schema = infer_column_schemas(table, None, None, options, missing_codes)
        columns = [column for column in schema.columns if column.name != target]
        schema.columns = [ColumnSchema(target, Role.UNRESOLVED, str(error)), *columns]
        return schema
    known_rows, y = select_rows_with_outcome(table, outcome)
    return infer_column_schemas(known_rows, outcome, y, options, missing_codes)


def infer_column_schemas(
    table: Table,
    outcome: Outcome | None,
    y: np.ndarray | None,
    options: Options,
    missing_codes: dict[str, list[str]],
) -> Schema:
    """Infer the schema of a `table` whose rows all have the outcome `y`, if one is given."""
    references = _resolve_references(table, options.reference)
    declared_roles = _resolve_declared_roles(table, options, references)
    target = outcome.name if outcome else None
    columns = [
        ColumnSchema(name, Role.OUTCOME, "named by --target", np.asarray(y, float))
        if name == target
        else classify_column(table, name, missing_codes[name], declared_roles.get(name))
        for name in table.columns
    ]
    schema = Schema(columns, table.source, table.notes, table.row_numbers, outcome, y)
    dropped = set(table.find_columns(options.drop))
    links = None
    if options.patient is not None:
        _set_declared_key(schema, table, table.find_column(options.patient))
    else:
        links = _infer_key(schema)
    for column in columns:
        if column.name in dropped and column.role not in (Role.PATIENT_KEY, Role.OUTCOME):
            column.set_role(Role.DROPPED, "named by --drop")
    if schema.patients is not None:
        _exclude_patient_numbers(schema, schema.patients)

    for column in schema.select_columns(Role.MEASUREMENT):
        finalize_measurement(column, table.row_numbers, schema.patients)
    schema.fold_groups = _group_rows(schema, schema.patients if links is None else links)
    for column in schema.select_columns(Role.CATEGORY):
        reference = references.get(column.name)
        try:
            finalize_category(column, table.columns[column.name], schema.fold_groups, reference)
        except InputError as error:
            column.set_role(Role.UNRESOLVED, str(error))
    for column in columns:
        if not column.is_predictor:  # The schema is passed on, and these may identify patients.
            column.values, column.levels = np.empty(0), []
    return schema


def _resolve_references(table: Table, entries: list[str]) -> dict[str, str]:
    for entry in entries:
        if "=" not in entry:
            raise InputError(f"--reference takes COLUMN=CATEGORY, not {entry!r}")
    return dict(map(table.split_assignment, entries))


def _resolve_declared_roles(
    table: Table, options: Options, references: dict[str, str]
) -> dict[str, Role]:
    categorical = {*table.find_columns(options.categorical), *references}
    numeric = set(table.find_columns(options.numeric))
    if both := categorical & numeric:
        raise InputError(f"{quote_values(sorted(both))} cannot be both --categorical and --numeric")
    return dict.fromkeys(categorical, Role.CATEGORY) | dict.fromkeys(numeric, Role.MEASUREMENT)


def _set_declared_key(schema: Schema, table: Table, name: str) -> None:
    column = next(column for column in schema.columns if column.name == name)
    if column.role == Role.OUTCOME:
        raise InputError(f"{name!r} cannot be both --target and --patient")
    table.check_formulas(name)
    column.missing_codes = []  # --missing 999 does not apply to patient 999.
    encode_category(column, table.columns[name])
    patients = group_by_value(column)
    if patients.min() < 0:
        row_number = table.row_numbers[patients.argmin()]
        raise InputError(f"row {row_number} has no patient in column {name!r}")
    column.set_role(Role.PATIENT_KEY, "named by --patient")
    schema.patients = patients


def _infer_key(schema: Schema) -> np.ndarray | None:
    """Set the patient key if there is one. Otherwise return the groups of a linking column."""
    if (grouping := find_patient_grouping(schema.columns)) is None:
        return None
    column = grouping.schema
    if grouping.verdict == Verdict.KEY:
        derivation = f"{grouping.derivation}: " if grouping.derivation else ""
        column.set_role(Role.PATIENT_KEY, derivation + grouping.reason)
        schema.patients = grouping.number_patients()
        return None
    if grouping.verdict == Verdict.AMBIGUOUS:
        column.set_role(
            Role.UNRESOLVED,
            f"column {column.name!r} may identify patients: {grouping.reason}; name it with "
            "--patient if it does, and with --categorical, --numeric or --drop if it does not",
        )
        return None
    schema.linking_column = column.name
    return grouping.number_patients()


def _exclude_patient_numbers(schema: Schema, patients: np.ndarray) -> None:
    """Apply the tests for record numbers to the columns that have one value per patient."""
    first_rows = np.unique(patients, return_index=True)[1]
    for column in schema.select_columns(Role.MEASUREMENT):
        values = column.values[first_rows]
        if column.is_declared or not np.array_equal(
            values[patients], column.values, equal_nan=True
        ):
            continue
        present = values[~np.isnan(values)]
        if reason := explain_record_number(present, np.unique(present), find_hints(column.name)):
            column.set_role(Role.IDENTIFIER, reason)


def _group_rows(schema: Schema, groups: np.ndarray | None) -> np.ndarray | None:
    """Merge the `groups` whose first rows are near copies. Returns None if no rows are grouped."""
    row_count = len(schema.row_numbers)
    groups = np.arange(row_count) if groups is None else groups
    first_rows = np.unique(groups, return_index=True)[1]
    predictors = [column for column in schema.columns if column.is_predictor]
    groups = group_near_copies(predictors, first_rows, schema.patients is not None)[groups]
    # Number the groups by their first rows, so that the patients' labels do not affect the folds.
    _, first_rows, groups = np.unique(groups, return_index=True, return_inverse=True)
    return None if len(first_rows) == row_count else first_rows.argsort().argsort()[groups]
