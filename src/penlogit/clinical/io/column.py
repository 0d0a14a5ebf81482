"""A dictionary-encoded column, with the metadata that its file declares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from penlogit.clinical.io.cells import (
    MISSING_MARKERS,
    format_cell,
    normalize_label,
    normalize_text,
    to_ascii_width,
)

_MAX_ALWAYS_FACTORIZED, _SAMPLE_SIZE = 50_000, 10_000


class Labels(NamedTuple):
    """A column as categories: `indices[row]` points into `names`, and is -1 where missing."""

    indices: np.ndarray
    names: list[str]


@dataclass
class Column:
    """The cell of row `i` is `distinct[indices[i]]`, so each distinct cell is parsed once.

    Attributes
    ----------
    indices : ndarray of int, shape (n_rows,)
    distinct : ndarray
        Numbers (NaN where missing) if the file stores numbers, otherwise `str` objects. A long
        column whose cells are nearly all different is not deduplicated, which would save nothing.
    description : str
        The variable label, or the spreadsheet header above the column's name.
    value_labels : dict
        From the `normalize_label` key of a code to its label.
    missing_codes : list of str
        The values that the file declares as missing.
    is_categorical : bool
        Whether the column has pandas' `category` type.
    is_row_label : bool
        Whether the column holds R's row names or pandas' index.
    """

    indices: np.ndarray
    distinct: np.ndarray
    description: str = ""
    value_labels: dict[str, str] = field(default_factory=dict)
    missing_codes: list[str] = field(default_factory=list)
    is_categorical: bool = False
    is_row_label: bool = False

    @classmethod
    def from_numbers(cls, numbers: np.ndarray) -> Self:
        """Encode an integer or floating-point array."""
        distinct, indices = np.unique(numbers, return_inverse=True)
        if distinct.dtype.kind == "f" and distinct.itemsize < 8:
            distinct = distinct.astype(str).astype(float)  # 5.13, not 5.130000114.
        return cls(indices, distinct)

    @classmethod
    def from_cells(cls, cells: Sequence[Any]) -> Self:
        """Encode hashable cells of any type. None and "" are missing."""
        distinct, indices = _factorize_cells(cells)
        types = set(map(type, distinct))
        if types <= {str}:
            return cls(indices, np.array(distinct, object))
        if types <= {int} and _fits_int64(distinct):
            encoded = cls.from_numbers(np.array(distinct))
        elif types != {int} and all(type(x) in (int, float) or x in (None, "") for x in distinct):
            numbers = [np.nan if cell in (None, "") else cell for cell in distinct]
            encoded = cls.from_numbers(np.array(numbers, float))
        else:
            encoded = cls.from_cells([format_cell(cell) for cell in distinct])
        return cls(encoded.indices[indices], encoded.distinct)

    @property
    def is_text(self) -> bool:
        return self.distinct.dtype.kind == "O"

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each distinct cell."""
        return np.bincount(self.indices, minlength=len(self.distinct))

    @cached_property
    def texts(self) -> list[str]:
        """Each distinct cell as normalized text."""
        return list(map(normalize_text if self.is_text else _format_number, self.distinct.tolist()))

    @cached_property
    def joined_text(self) -> str:
        """The distinct cells of a text column, one per line, for searches of the whole column."""
        return to_ascii_width("\n".join(self.distinct.tolist())) if self.is_text else ""

    @cached_property
    def keys(self) -> list[str]:
        """The `normalize_label` key of each distinct cell."""
        return [normalize_label(text) for text in self.texts]

    @cached_property
    def label_texts(self) -> list[str]:
        """Each distinct cell's value label, or its text if it has none."""
        if not self.value_labels:
            return self.texts
        pairs = zip(self.keys, self.texts, strict=True)
        return [self.value_labels.get(key, text) for key, text in pairs]

    @cached_property
    def label_keys(self) -> list[str]:
        """The `normalize_label` key of each of `label_texts`."""
        return [*map(normalize_label, self.label_texts)] if self.value_labels else self.keys

    def format_verbatim(self) -> list[str]:
        """Return each distinct cell as the file spells it."""
        return self.distinct.tolist() if self.is_text else self.texts

    def format_distinct(self, index: int | np.integer) -> str:
        """Return `texts[index]` without formatting the other cells."""
        cell = self.distinct[index]
        return normalize_text(cell) if self.is_text else _format_number(cell.item())

    def take_rows(self, rows: np.ndarray) -> Self:
        """Return the column restricted to `rows`, an index array or a mask."""
        used, indices = np.unique(self.indices[rows], return_inverse=True)
        return replace(self, indices=indices, distinct=self.distinct[used])

    def find_missing(self, missing_codes: Collection[str] = ()) -> np.ndarray:
        """Return which distinct cells are a missing-value marker or a declared code."""
        codes = {normalize_label(code) for code in (*self.missing_codes, *missing_codes)}
        missing_keys = MISSING_MARKERS | codes
        pairs = zip(self.keys, self.label_keys, strict=True)
        return np.array([key in missing_keys or label in codes for key, label in pairs], bool)

    def encode_labels(self, missing_codes: Collection[str] = (), exact: bool = False) -> Labels:
        """Return the column as categories, in descending order of their commonest spelling.

        Spellings with the same `normalize_label` key are one label, unless `exact` is true.
        """
        is_missing = self.find_missing(missing_codes).tolist()
        keys = self.label_texts if exact else self.label_keys
        label_indices = [-1] * len(keys)
        index_by_key: dict[str, int] = {}
        names: list[str] = []
        for index in np.argsort(-self.counts, kind="stable").tolist():
            if is_missing[index]:
                continue
            key, text = keys[index], self.label_texts[index]
            if key not in index_by_key:
                index_by_key[key] = len(names)
                names.append(key if text == f"{key}.0" else text)
            label_indices[index] = index_by_key[key]
        return Labels(np.array(label_indices, int)[self.indices], names)

    def match_levels(
        self,
        levels: Sequence[str],
        level_by_code: Mapping[str, str],
        missing_codes: Collection[str],
        exact: bool = False,
    ) -> np.ndarray:
        """Return each distinct cell's index in `levels`: -1 if missing, `len(levels)` if unlisted.

        A cell matches by its value label, or else by its own text or code.
        """
        exact = exact and self.is_text  # A stored number has no spelling.
        index_by_key = {x if exact else normalize_label(x): i for i, x in enumerate(levels)}
        index_by_code = {code: levels.index(level) for code, level in level_by_code.items()}
        label_keys, keys = (self.label_texts, self.texts) if exact else (self.label_keys, self.keys)
        indices = []
        for label_key, key in zip(label_keys, keys, strict=True):
            index = index_by_key.get(label_key, index_by_key.get(key, len(levels)))
            # Another file may use the same code for another label.
            is_bare_code = index == len(levels) and label_key == key
            indices.append(index_by_code.get(key, index) if is_bare_code else index)
        # A version 1 model can have a level such as `.a`, which is otherwise a missing marker.
        listed_markers = MISSING_MARKERS.intersection(index_by_key)
        is_level = np.array([key in listed_markers for key in self.keys], bool)
        return np.where(self.find_missing(missing_codes) & ~is_level, -1, indices)


def _format_number(number: float) -> str:
    return "" if number != number else repr(number).removesuffix(".0")


def _factorize_cells(cells: Sequence[Any]) -> tuple[list[Any], np.ndarray]:
    """Return the distinct cells in order of appearance, and each cell's index among them.

    A long sequence whose samples are nearly all distinct is returned without deduplication.
    """
    rows = np.arange(len(cells))
    if len(cells) > _MAX_ALWAYS_FACTORIZED:
        sample = cells[:: len(cells) // _SAMPLE_SIZE]
        if (
            len(set(sample)) > 0.9 * len(sample)
            and len(set(cells[:_SAMPLE_SIZE])) > 0.9 * _SAMPLE_SIZE
        ):
            return list(cells), rows
    first_row_by_cell: dict[Any, int] = {}
    lookups = map(first_row_by_cell.setdefault, cells, range(len(cells)), strict=True)
    first_rows = np.fromiter(lookups, np.intp, len(cells))
    return list(first_row_by_cell), ((first_rows == rows).cumsum() - 1)[first_rows]


def _fits_int64(integers: list[int]) -> bool:
    return max(map(abs, integers)) < 2**63
