"""Atomic file writes, and CSV output that is safe against formula injection."""

import os
import re
from pathlib import Path
from typing import Any
from uuid import uuid4

lazy import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+([eE][+-]?\d+)?%?")


def write_atomic(path: str | Path, content: str | bytes) -> Path:
    """Write `content` to a temporary file, rename that to `path`, and return `path`.

    Text is encoded as UTF-8, and missing parent directories are created. An interruption leaves
    either the old file or the new one.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    return path


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with `escape_formula` applied to its cells, labels and axis names.

    The index is written only if `has_row_labels(table)`.
    """
    escaped = table.rename(index=escape_formula, columns=escape_formula).rename_axis(
        index=[escape_formula(name) for name in table.index.names],
        columns=[escape_formula(name) for name in table.columns.names],
    )
    for column_index, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            escaped.isetitem(column_index, escaped.iloc[:, column_index].map(escape_formula))
    return escaped.to_csv(index=has_row_labels(table), lineterminator="\n")


def write_csv(table: pd.DataFrame, path: str | Path) -> Path:
    """Write `format_csv(table)` to `path`, atomically."""
    return write_atomic(path, encode_csv(format_csv(table)))


def encode_csv(text: str) -> bytes:
    """Encode CSV as UTF-8, with the byte-order mark that Excel needs if `text` is not ASCII."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def has_row_labels(table: pd.DataFrame) -> bool:
    """Return whether the index of `table` is named or has a dtype other than integer."""
    return any(name is not None for name in table.index.names) or table.index.dtype.kind != "i"


def escape_formula(cell: Any) -> Any:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell
