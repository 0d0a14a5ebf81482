"""Find the header in rows of cells, and build the named columns below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from penlogit.clinical.hints import Hint, find_hints
from penlogit.clinical.io.cells import (
    MISSING_MARKERS,
    format_cell,
    normalize_label,
    normalize_text,
    parse_number,
    quote_values,
)
from penlogit.clinical.io.column import Column
from penlogit.clinical.io.table import Table
from penlogit.errors import InputError

SAMPLE_ROW_COUNT = 60
_MIN_HEADER_FILL = 0.7  # Relative to the fullest row. Emptier rows above the header are titles.
_ROW_LABEL_HEADER = re.compile(r"|unnamed: 0|\.\.\.1|row\.?names?", re.IGNORECASE)
_COUNTER_HINTS = Hint.IDENTIFIER | Hint.SERIAL_NUMBER | Hint.ROW_NUMBER

type Row = list[Any]


def is_blank_row(row: Row) -> bool:
    """Return whether every cell of `row` is empty or whitespace."""
    for cell in row:  # noqa: SIM110 (A generator costs five times as much per row.)
        if not isinstance(cell, str) or cell.strip():
            return False
    return True


def build_table(rows: list[Row], source: str, notes: list[str], header: bool | None) -> Table:
    """Build a table from all rows of a file, including blank ones.

    `header=False` names the columns V1, V2, ...; `header=None` rejects a header that is data.
    """
    row_numbers = [number for number, row in enumerate(rows, 1) if not is_blank_row(row)]
    if not row_numbers:
        raise InputError(f"the table is empty ({source})")
    rows = [rows[number - 1] for number in row_numbers]
    names: list[str] = []
    descriptions: list[str] = []
    if header is not False:
        sample = [[*map(str.strip, map(str, row))] for row in rows[:SAMPLE_ROW_COUNT]]
        start, stop = _locate_header(sample)
        if start:
            notes.append(
                f"Took row {row_numbers[start]} as the header, and skipped the rows above."
            )
        header_rows = [[normalize_text(format_cell(x)) for x in row] for row in rows[start:stop]]
        names, descriptions = _combine_header_rows(header_rows)
        rows, row_numbers = rows[stop:], row_numbers[stop:]
        if not rows:
            raise InputError("the table has a header but no rows")
        if _has_row_names(names, rows):
            names, descriptions = ["", *names], ["", *descriptions]
            notes.append("The header is one cell short, so the first column holds R's row names.")
    if blank_count := row_numbers[-1] - row_numbers[0] + 1 - len(row_numbers):
        notes.append(f"Skipped empty rows among the patients: {blank_count:,}.")

    width = _pad_rows(rows, row_numbers, names)
    cells = list(chain.from_iterable(rows))
    columns = [Column.from_cells(cells[index::width]) for index in range(width)]
    if header is False:
        names = [f"V{index + 1}" for index in range(width)]
    else:
        for column, description in zip(columns, descriptions, strict=True):
            column.description = description
    if header is None:
        _check_header(names, rows)
    return Table(name_columns(names, columns, notes), np.array(row_numbers), source, notes)


def name_columns(names: list[str], columns: list[Column], notes: list[str]) -> dict[str, Column]:
    """Give each column a unique name. Omits unnamed empty columns and exact repeats."""
    if _ROW_LABEL_HEADER.fullmatch(names[0]):
        columns[0].is_row_label = 4 * len(columns[0].distinct) > len(columns[0].indices)
    kept: list[tuple[str, Column]] = []
    first_by_name: dict[str, Column] = {}
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not name and not any(column.texts):
            continue
        name = name or f"V{index + 1}"
        first = first_by_name.setdefault(name, column)
        is_repeat = first is not column and first.texts == column.texts
        if is_repeat and np.array_equal(first.indices, column.indices):
            notes.append(f"Column {name!r} appears again with the same values; it is used once.")
        else:
            kept.append((name, column))
    totals = Counter(name for name, _ in kept)
    if repeated := [name for name, count in totals.items() if count > 1]:
        notes.append(f"Numbered the columns that share a name: {quote_values(repeated)}.")
    occurrences: Counter[str] = Counter()
    named: dict[str, Column] = {}
    for name, column in kept:
        unique_name = name
        while totals[name] > 1 and unique_name in totals:
            occurrences[name] += 1
            unique_name = f"{name} ({occurrences[name]})"
        named[unique_name] = column
    return named


def _locate_header(sample: list[list[str]]) -> tuple[int, int]:
    """Return the start and stop index of the header's rows."""
    fill_counts = [sum(map(bool, row)) for row in sample]
    min_fill = _MIN_HEADER_FILL * max(fill_counts)
    # R and pandas leave the cell above their row names empty.
    start = next(i for i, row in enumerate(sample) if fill_counts[i] + (not row[0]) >= min_fill)
    stop = start + 1
    while stop < len(sample) - 1 and _is_subheader(
        sample[stop - 1], sample[stop], sample[stop + 1 :]
    ):
        stop += 1
    if start and _is_subheader(sample[start - 1], sample[start], sample[start + 1 :]):
        # The upper row belongs to the header if the lower one leaves columns unnamed.
        start -= any(
            upper and not lower
            for upper, lower in zip(*sample[start - 1 : start + 1], strict=False)
        )
    return start, stop


def _is_subheader(upper: list[str], lower: list[str], below: list[list[str]]) -> bool:
    """Return whether `lower` names the columns under a cell of `upper` that spans several."""
    if len(upper) != len(lower):
        return False
    spanned = [j for j in range(1, len(upper)) if lower[j] and upper[j] in ("", upper[j - 1])]
    if not spanned or any(map(_is_number, upper)):
        return False
    if any(text and text == lower[j] for j, text in enumerate(upper)):  # A vertical merge.
        return not any(
            lower[j] in {row[j] for row in below if len(row) > j}
            for j in spanned
            if not _is_number(lower[j])
        )
    return not any(map(_is_number, lower)) and any(
        normalize_label(text) not in MISSING_MARKERS and _is_number(row[j])
        for row in below[:5]
        for j, text in enumerate(lower[: len(row)])
    )


def _combine_header_rows(header_rows: list[list[str]]) -> tuple[list[str], list[str]]:
    """Return each column's name and the headers above it, which also prefix a repeated name."""
    *upper_rows, last_row = header_rows
    for row in upper_rows:  # A CSV file has the text of a merged cell in its first column only.
        for j in range(1, len(row)):
            if not row[j] and last_row[j] and last_row[j - 1]:
                row[j] = row[j - 1]
    paths = [
        [*dict.fromkeys(filter(None, cells))] or [""] for cells in zip(*header_rows, strict=True)
    ]
    counts = Counter(path[-1] for path in paths)
    names = [
        path[-1] if counts[path[-1]] == 1 and not _is_number(path[-1]) else " ".join(path)
        for path in paths
    ]
    return names, [" ".join(path[:-1]) for path in paths]


def _has_row_names(names: list[str], rows: list[Row]) -> bool:
    """Return whether each row starts with a unique label that has no header, as R writes it."""
    if any(len(row) != len(names) + 1 for row in rows):
        return False
    first_cells = [row[0] for row in rows]
    if len(set(first_cells)) < len(rows):
        return False
    if any(row[-1].strip() for row in rows):
        return len(rows) > 1 or first_cells == ["1"]
    # The last cells are empty: either R's missing values, or a separator that ends each row.
    if not all(map(str.isdecimal, first_cells)) or find_hints(names[0]) & _COUNTER_HINTS:
        return False
    numbers = np.array(first_cells, float)
    return bool(
        numbers[0] <= len(rows)
        and len(rows) > 2
        and (np.diff(numbers) > 0).all()
        and np.median(np.diff(numbers)) == 1
    )


def _pad_rows(rows: list[Row], row_numbers: list[int], names: Sequence[str]) -> int:
    """Pad or trim the empty cells at the end of each row in place, and return the width."""
    width = len(names or rows[0])
    min_width = max((j for j, name in enumerate(names, 1) if name), default=width)
    if set(map(len, rows)) == {width}:
        return width
    for index, row in enumerate(rows):
        if len(row) < min_width or not is_blank_row(row[width:]):
            raise InputError(
                f"row {row_numbers[index]} has {len(row)} cells where the table has {width} "
                "columns; look there for a stray or missing separator, or a note"
            )
        rows[index] = (row + [""] * width)[:width]
    return width


def _check_header(names: list[str], rows: list[Row]) -> None:
    """Raise InputError if most names are numbers or occur as cells of their own column."""
    is_data = [
        _is_number(name) or name in (format_cell(row[j]).strip() for row in rows[:200])
        for j, name in enumerate(names[:100])
        if normalize_label(name) not in MISSING_MARKERS
    ]
    if 2 * sum(is_data) > len(is_data):
        raise InputError(
            f"the first row ({quote_values(names, 3)}) looks like a patient, not like column "
            "names; pass --no-header to call the columns V1, V2 and so on, or --header if these "
            "are names"
        )


def _is_number(text: str) -> bool:
    return parse_number(text) is not None
