"""A table of typed columns, which are looked up by name and read as numbers or as labels."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from penlogit.clinical.io.cells import normalize_label, normalize_text, quote_values
from penlogit.clinical.io.column import Column
from penlogit.clinical.io.numbers import (
    Numbers,
    find_ambiguous_cell,
    infer_decimal_marks,
    parse_numbers,
)
from penlogit.errors import InputError

MAX_BYTES = 250_000_000
MAX_CELLS = 25_000_000
# The cell of a spreadsheet formula that was saved without its result.
UNCACHED_FORMULA = "#UNCACHED!"


@dataclass
class Table:
    """The result of reading a file or a DataFrame.

    Attributes
    ----------
    columns : dict from name to `Column`
    row_numbers : ndarray of int
        Each row's number in the file, starting at 1.
    source : str
        The file's name and format.
    notes : list of str
        What the reader skipped or assumed.
    decimal_mark : str, optional
        The value of `--decimal`.
    is_semicolon_separated : bool
        Semicolons are usual in the locales where 1.234 means 1234.
    """

    columns: dict[str, Column]
    row_numbers: np.ndarray
    source: str
    notes: list[str] = field(default_factory=list)
    decimal_mark: str | None = None
    is_semicolon_separated: bool = False

    def take_rows(self, rows: np.ndarray) -> Table:
        """Return the table restricted to `rows`, an index array or a mask."""
        columns = {name: column.take_rows(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def find_column(self, name: object) -> str:
        """Return the name of the column that `name` denotes, ignoring case and spacing."""
        name = normalize_text(str(name))
        if len(matches := self._match_name(name)) == 1:
            return matches[0]
        similar = matches or get_close_matches(name, self.columns, 3)
        hint = f"it has {quote_values(self.columns)}"
        if similar:
            hint = f"did you mean {quote_values(similar)}?"
        context = " ".join([f"{self.source}.", *self.notes])
        raise InputError(f"the table has no column {name!r}; {hint} ({context})")

    def find_columns(self, entries: Iterable[str]) -> list[str]:
        """Resolve names and comma-separated lists. A repeated header denotes all its columns."""
        names = []
        for name in map(normalize_text, split_lists(entries, self._names_by_key)):
            repeated = [each for each in self._match_name(name) if each.startswith(f"{name} (")]
            names += repeated or [self.find_column(name)]
        return names

    def split_assignment(self, entry: str) -> tuple[str, str]:
        """Split `COLUMN=VALUE`, where the name and the value may both contain `=`."""
        splits = [
            (entry[: match.start()], entry[match.end() :]) for match in re.finditer("=", entry)
        ]
        known = [split for split in splits if self._match_name(normalize_text(split[0]))]
        name, value = known[-1] if known else splits[0]
        return self.find_column(name), value

    def resolve_missing_codes(self, entries: Iterable[str]) -> dict[str, list[str]]:
        """Return each column's missing codes, from its file and from `CODE` or `COLUMN=CODE`."""
        codes = {name: list(column.missing_codes) for name, column in self.columns.items()}
        for entry in entries:
            if "=" in entry and not entry.startswith("=") and not self._contains_label(entry):
                name, code = self.split_assignment(entry)
                codes[name].append(code)
            else:
                for column_codes in codes.values():
                    column_codes.append(entry)
        return codes

    def parse_numbers(self, name: str, missing_codes: Collection[str] = ()) -> Numbers:
        """Parse a column's distinct cells. Raises InputError if the decimal mark is ambiguous."""
        return parse_numbers(self.columns[name], self._choose_decimal_mark(name), missing_codes)

    def read_numbers(self, name: str, missing_codes: Collection[str] = ()) -> np.ndarray:
        """Return each row's value, NaN where missing. Raises InputError for any other text."""
        numbers = self.parse_numbers(name, missing_codes)
        self.check_numbers(name, numbers)
        return numbers.values[self.columns[name].indices]

    def check_numbers(self, name: str, numbers: Numbers, hint: str = "") -> None:
        """Raise InputError, naming the first invalid cell of `numbers`, if there is one."""
        if numbers.is_invalid.any():
            rows = np.flatnonzero(numbers.is_invalid[self.columns[name].indices])
            others = f" (nor are {len(rows) - 1:,} other cells)" if len(rows) > 1 else ""
            raise InputError(
                f"{self.describe_cell(name, rows[0])} is not a number{others}; "
                f"correct it, or declare it with --missing{hint}"
            )

    def check_formulas(self, name: str) -> None:
        """Raise InputError if a column has formulas that were saved without their results."""
        column = self.columns[name]
        if UNCACHED_FORMULA in column.joined_text:
            is_uncached = column.distinct == UNCACHED_FORMULA
            row_number = self.row_numbers[is_uncached[column.indices].argmax()]
            raise InputError(
                f"column {name!r}, from row {row_number}: the formulas have no saved values; "
                "open the workbook in a spreadsheet program, recalculate it and save it"
            )

    def describe_cell(self, name: str, row: int | np.integer) -> str:
        """Return the location and text of a cell, for the start of a message."""
        column = self.columns[name]
        text = column.label_texts[column.indices[row]]
        return f"column {name!r}, row {self.row_numbers[row]}: {quote_values([text])}"

    def _match_name(self, name: str) -> list[str]:
        if name in self.columns:
            return [name]
        by_key = self._names_by_key
        return by_key.get(normalize_label(name)) or by_key.get(f"v{name}", [])

    def _contains_label(self, label: str) -> bool:
        key = normalize_label(label)
        return any(
            "=" in text and normalize_label(text) == key
            for column in self.columns.values()
            for text in (column.distinct if column.is_text else column.value_labels.values())
        )

    def _choose_decimal_mark(self, name: str) -> str:
        """Use `--decimal`, then the column's own cells, then the other columns' cells."""
        column = self.columns[name]
        if self.decimal_mark or not column.is_text:
            return self.decimal_mark or "."
        if len(marks := infer_decimal_marks(column)) == 1:
            return min(marks)
        if find_ambiguous_cell(column, ".,") is None:
            return "."
        if len(marks := self._decimal_marks) == 1:
            return min(marks)
        is_point_decimal = not (marks or self.is_semicolon_separated)
        if (index := find_ambiguous_cell(column, "," if is_point_decimal else ".,")) is None:
            return "."
        raise InputError(
            f"{self.describe_cell(name, (column.indices == index).argmax())} could have decimals "
            "or thousands; give the decimal mark with --decimal . or --decimal ,"
        )

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return set().union(*map(infer_decimal_marks, self.columns.values()))

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(normalize_label(name), []).append(name)
        for name in self.columns:
            header, suffix = name.rpartition(" ")[::2]
            if re.fullmatch(r"\(\d+\)", suffix) and header not in self.columns:
                names.setdefault(normalize_label(header), []).append(name)
        return names


def split_lists(entries: Iterable[str], known_keys: Collection[str]) -> list[str]:
    """Split each entry at its commas, unless its `normalize_label` key is in `known_keys`."""
    return [
        part
        for entry in entries
        for part in ([entry] if normalize_label(entry) in known_keys else entry.split(","))
    ]


def check_size(size: int, limit: int, unit: str) -> None:
    """Raise InputError if `size` exceeds `limit`."""
    if size > limit:
        raise InputError(f"the table is too large: the limit is {limit:,} {unit}")
