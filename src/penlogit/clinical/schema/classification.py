"""Assign a role to one column, from its own values and name. The outcome plays no part."""

from collections import Counter

import numpy as np

from penlogit.clinical.hints import Hint, find_hints
from penlogit.clinical.io.cells import normalize_label, quote_values
from penlogit.clinical.io.column import Column
from penlogit.clinical.io.numbers import Numbers, is_option_list, parse_numbers
from penlogit.clinical.io.table import Table
from penlogit.clinical.schema import evidence
from penlogit.clinical.schema.categories import encode_category, exclude_if_mostly_rare
from penlogit.clinical.schema.evidence import MIN_IDENTIFIER_COUNT, compute_match_share
from penlogit.clinical.schema.roles import ColumnSchema, Role
from penlogit.errors import InputError

_FORM_STATUS_LABELS = {"incomplete", "unverified", "complete"}
_NOT_A_NUMBER_HINT = " (or the column with --categorical or --drop)"


def classify_column(
    table: Table, name: str, missing_codes: list[str], declared_role: Role | None
) -> ColumnSchema:
    """Return the schema of column `name`. Its role is `Role.UNRESOLVED` if it cannot be read."""
    schema = ColumnSchema(name, Role.UNRESOLVED, "", missing_codes=missing_codes)
    schema.description = table.columns[name].description
    schema.is_row_label = table.columns[name].is_row_label
    schema.is_declared = declared_role is not None
    try:
        table.check_formulas(name)
        if declared_role == Role.CATEGORY:
            _read_category(table, schema, "declared with --categorical")
        elif declared_role == Role.MEASUREMENT:
            _read_measurement(table, schema, table.parse_numbers(name, missing_codes))
            schema.reason = "declared with --numeric"
        else:
            _infer_role(table, schema)
    except InputError as error:
        schema.set_role(Role.UNRESOLVED, str(error))
    return schema


def _infer_role(table: Table, schema: ColumnSchema) -> None:
    column, hints = table.columns[schema.name], find_hints(schema.name)
    if is_option_list(column):
        _read_category(table, schema, "lists of chosen options, such as 2,3", exact=True)
        return
    try:
        numbers, decimal_error = table.parse_numbers(schema.name, schema.missing_codes), None
    except InputError as error:  # It matters only if the column turns out to hold numbers.
        numbers, decimal_error = parse_numbers(column, ".", schema.missing_codes), error

    if reason := _explain_codes(column, numbers, hints):
        _read_category(table, schema, reason, exact=column.is_text, is_code=True)
    elif _has_value_labels(column, numbers):
        _classify_text(table, schema, hints, "the file gives value labels")
    elif _is_mostly_text(column, numbers, hints):
        _classify_text(table, schema, hints, "text with repeated labels")
    elif column.is_categorical:
        _classify_text(table, schema, hints, "it has pandas' category type")
    else:
        _classify_numbers(table, schema, numbers, hints)
        if decimal_error and schema.role == Role.MEASUREMENT:
            raise decimal_error

    if column.is_row_label:
        schema.set_role(Role.IDENTIFIER, "row names")
    elif reason := _explain_bookkeeping(table, column, hints):
        schema.set_role(Role.BOOKKEEPING, reason)


def _classify_text(table: Table, schema: ColumnSchema, hints: Hint, reason: str) -> None:
    _read_category(table, schema, reason)
    labels = schema.levels
    if not labels:
        return
    date_share = compute_match_share(evidence.DATE, labels)
    if date_share or compute_match_share(evidence.PARTIAL_DATE, labels):
        _check_converted_dates(table, schema)
    if date_share > 0.5:
        schema.set_role(Role.DATE, "its cells are dates or times")
    elif Hint.PERSONAL in hints and len(labels) > 2:
        schema.set_role(Role.IDENTIFIER, "text under the name of a personal detail")
    elif Hint.IDENTIFIER in hints and len(labels) >= MIN_IDENTIFIER_COUNT:
        schema.set_role(Role.IDENTIFIER, "many labels under an identifier's name")
    elif Hint.COMMENT in hints and max(map(len, labels)) > 5:
        schema.set_role(Role.FREE_TEXT, "text under the name of a comment")
    else:
        exclude_if_mostly_rare(schema, None)


def _classify_numbers(table: Table, schema: ColumnSchema, numbers: Numbers, hints: Hint) -> None:
    column = table.columns[schema.name]
    schema.values = numbers.values[column.indices]
    present = schema.values[~np.isnan(schema.values)]
    distinct = np.unique(numbers.values[~np.isnan(numbers.values)])
    schema.distinct_count = len(distinct)
    if not len(distinct):
        _read_measurement(table, schema, numbers)
    elif reason := evidence.explain_numeric_date(distinct, hints):
        schema.set_role(Role.DATE, reason)
    elif reason := evidence.explain_record_number(present, distinct, hints):
        schema.set_role(Role.IDENTIFIER, reason)
        if numbers.is_invalid.any() or distinct[-1] > 2**53:  # Floats would merge patients.
            encode_category(schema, column)
    elif evidence.may_be_record_number(distinct, hints):
        raise InputError(
            f"column {schema.name!r} holds six-digit integers that may be record numbers or "
            "measurements; name it with --drop or with --numeric"
        )
    elif Hint.FOLLOW_UP_TIME in hints and len(distinct) > 5 and distinct[0] >= 0:
        reason = "it is named as follow-up or survival time, which is unknown at diagnosis"
        schema.set_role(Role.FOLLOW_UP_TIME, reason)
    else:
        _read_measurement(table, schema, numbers)
        if distinct.tolist() == [1] and len(present) < len(schema.values):
            _read_category(table, schema, "1 or an empty cell")
        elif (
            Hint.IDENTIFIER in hints and len(distinct) > 2 and evidence.is_integer_valued(distinct)
        ):
            _read_category(table, schema, "a few integers under an identifier's name")


def _read_measurement(table: Table, schema: ColumnSchema, numbers: Numbers) -> None:
    table.check_numbers(schema.name, numbers, _NOT_A_NUMBER_HINT)
    column = table.columns[schema.name]
    schema.values = numbers.values[column.indices]
    _count_missing_markers(schema, column, np.isnan(numbers.values))
    schema.set_role(Role.MEASUREMENT, "numbers")


def _read_category(
    table: Table, schema: ColumnSchema, reason: str, exact: bool = False, is_code: bool = False
) -> None:
    column = table.columns[schema.name]
    if schema.is_declared and column.is_text:
        present = np.flatnonzero(~column.find_missing(schema.missing_codes))
        texts = [column.texts[index] for index in present]
        exact = evidence.is_diagnosis_code(texts, len(column.indices)) or is_option_list(column)
    encode_category(schema, column, exact)
    _count_missing_markers(schema, column, column.find_missing(schema.missing_codes))
    schema.set_role(Role.CATEGORY, reason)
    schema.is_code = is_code


def _count_missing_markers(schema: ColumnSchema, column: Column, is_missing: np.ndarray) -> None:
    counts: Counter[str] = Counter()
    for index in np.flatnonzero(is_missing):
        if text := column.format_distinct(index):
            counts[text] += int(column.counts[index])
    schema.missing_markers = dict(counts.most_common())


def _explain_codes(column: Column, numbers: Numbers, hints: Hint) -> str | None:
    """Return the evidence that numerals are names from a code list, or None."""
    is_present = ~np.isnan(numbers.values) | numbers.is_invalid
    is_repeated = 2 * is_present.sum() <= column.counts[is_present].sum()
    if not is_repeated or is_present.sum() < 3 or Hint.IDENTIFIER in hints:
        return None
    if column.is_text:
        texts = [cell.strip() for cell in column.distinct[is_present]]
        if evidence.is_diagnosis_code(texts, len(column.indices)):
            return "its cells have the form of ICD-9 codes"
    if Hint.CODE in hints and not column.value_labels and not numbers.is_invalid[is_present].all():
        return "repeated values under the name of a code"
    return None


def _has_value_labels(column: Column, numbers: Numbers) -> bool:
    """Return whether nearly all values are labelled, unlike a scale with labelled end points."""
    if not column.value_labels:
        return False
    present = np.flatnonzero(~np.isnan(numbers.values) | numbers.is_invalid)
    labelled = [index for index in present if column.keys[index] in column.value_labels]
    is_mostly_labelled = column.counts[labelled].sum() >= 0.9 * column.counts[present].sum()
    return bool(is_mostly_labelled and 2 * len(labelled) > len(present))


def _is_mostly_text(column: Column, numbers: Numbers, hints: Hint) -> bool:
    """Return whether the cells that are not numbers are labels, not errors among measurements."""
    if not numbers.is_invalid.any():
        return False
    invalid = column.distinct[numbers.is_invalid].astype(str).tolist()
    is_number = ~np.isnan(numbers.values)
    distinct_count = len(invalid) + is_number.sum()
    if distinct_count >= MIN_IDENTIFIER_COUNT and hints & (Hint.IDENTIFIER | Hint.PERSONAL):
        return True
    if column.is_categorical:
        return True
    annotated_count = len(invalid) * compute_match_share(evidence.ANNOTATED_NUMBER, invalid)
    is_date = compute_match_share(evidence.DATE, invalid) > 0.5
    is_measured = annotated_count + is_number.sum() > distinct_count / 2 and not is_date
    if is_measured and distinct_count >= MIN_IDENTIFIER_COUNT and Hint.COMMENT not in hints:
        return False
    return bool(column.counts[numbers.is_invalid].sum() > column.counts[is_number].sum())


def _check_converted_dates(table: Table, schema: ColumnSchema) -> None:
    """Raise InputError if dates stand among ranges or short decimals."""
    dates, originals = [], []
    for label in schema.levels:
        if evidence.DATE.fullmatch(label) or evidence.PARTIAL_DATE.fullmatch(label):
            dates.append(label)
        elif evidence.RANGE.fullmatch(label) or evidence.SHORT_DECIMAL.fullmatch(label):
            originals.append(label)
    if originals and len(originals) >= len(dates) / 20:
        row = np.flatnonzero(schema.values == schema.levels.index(dates[0]))[0]
        raise InputError(
            f"{table.describe_cell(schema.name, row)} is a date among values such as "
            f"{quote_values(originals[:2])}, so a spreadsheet has probably turned ranges or "
            "decimals into dates; retype them as text, or use --categorical or --drop"
        )


def _explain_bookkeeping(table: Table, column: Column, hints: Hint) -> str | None:
    """Return the evidence that a column is one of REDCap's own fields, or None."""
    if Hint.REDCAP_FIELD in hints:
        return "a field that REDCap adds to its exports"
    if len(column.distinct) > 10 or not (column.is_text or Hint.FORM_STATUS in hints):
        return None
    keys = {column.label_keys[index] for index in np.flatnonzero(~column.find_missing())}
    if not keys or not (keys <= _FORM_STATUS_LABELS or keys <= {"0", "1", "2"}):
        return None
    # A clinical flag such as resection_complete holds 0 and 1 only.
    is_status = "unverified" in keys or (
        Hint.FORM_STATUS in hints
        and (
            not keys <= {"0", "1"}
            or any(Hint.REDCAP_FIELD in find_hints(name) for name in table.columns)
            or "record_id" in map(normalize_label, table.columns)
        )
    )
    return "the status of a REDCap form" if is_status else None
