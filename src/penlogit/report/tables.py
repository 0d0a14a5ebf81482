"""Render a DataFrame as an HTML table with pandas' `Styler`. All cells and labels are escaped."""

import re
from collections.abc import Callable, Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.formats.style import Styler

from penlogit.files import has_row_labels

Format = str | Callable[[Any], str]
Formats = Format | Mapping[Any, Format] | None

_MAX_NOWRAP_LENGTH = 16
_TABLE_UUID = "table"  # Styler generates a random one by default.
_MISSING_TEXT = "–"
_NUMERIC_TEXT = re.compile(r"(\d|\W|e[+-]|to|inf)*")  # Such as "0.81 (0.77 to 0.85)".
_MINUS_SIGN = re.compile(r"(?<![\w%])-(?=\d)")
_ROW_LABEL_CELL = re.compile(r'<td (class="[^"]*\brow-label\b[^>]*>[^<]*)</td>')


def render_table(table: pd.DataFrame, formats: Formats = None) -> str:
    """Return `table` as one `<table>` element with no ids and no styles of its own.

    `formats` is as in `Page.table`. The CSS classes are defined in `templates/report.css`.
    """
    # Styler puts the index's names in an extra header row, so the index is passed as columns.
    label_columns, starts_group = _format_row_labels(table)
    label_names = table.index.names[: len(label_columns)]
    padding = ("",) * (table.columns.nlevels - 1)
    headers = [(*padding, "" if name is None else name) for name in label_names]
    headers += _list_label_tuples(table.columns)

    columns = list(label_columns)
    css_classes = ["row-label"] * len(label_columns)
    for name, values in table.items():
        cells = [_format_cell(value, _select_format(name, values, formats)) for value in values]
        css_class = _select_css_class(cells)
        if css_class == "number":
            cells = [_MINUS_SIGN.sub("−", cell) for cell in cells]
        columns.append(cells)
        css_classes.append(css_class)

    styler = _create_styler(columns, headers, css_classes, starts_group)
    # Styler truncates a table that has more than `max_elements` cells.
    with pd.option_context("styler.render.max_elements", styler.data.size + 1):
        html = styler.to_html(sparse_columns=True)
    # Screen readers need `scope` on header cells, and Styler has no option that sets it.
    html = _ROW_LABEL_CELL.sub(r'<th scope="row" \1</th>', html)
    last_level_class = f'class="col_heading level{table.columns.nlevels - 1} '
    html = html.replace(f"<th {last_level_class}", f'<th scope="col" {last_level_class}')
    # Styler always writes a style element and a table id, which would repeat within a report.
    return html[html.index("<table") :].replace(f' id="T_{_TABLE_UUID}"', "", 1)


def _create_styler(
    columns: list[list[str]],
    headers: list[tuple[Any, ...]],
    css_classes: list[str],
    starts_group: list[bool],
) -> Styler:
    """Return a Styler of formatted `columns`, which each have a header and a CSS class."""
    # Styler needs unique column labels, so the last level holds the column's index.
    column_labels = pd.MultiIndex.from_tuples(
        [(*map(str, header[:-1]), index) for index, header in enumerate(headers)]
    )
    if column_labels.nlevels == 1:
        column_labels = column_labels.get_level_values(0)
    cells = pd.DataFrame(zip(*columns, strict=True), columns=column_labels, dtype=object)
    cell_classes = [
        [f"{name} group-start" if is_start else name for name in css_classes]
        for is_start in starts_group
    ]

    def format_header(index: int) -> str:
        return f'<div class="{css_classes[index]}">{escape(str(headers[index][-1]))}</div>'

    styler = Styler(cells, uuid=_TABLE_UUID, cell_ids=False, escape="html").hide(axis="index")
    styler.format_index(escape="html", axis="columns")
    styler.format_index(format_header, axis="columns", level=column_labels.nlevels - 1)
    styler.set_td_classes(pd.DataFrame(cell_classes, columns=column_labels))
    # This class stops Jupyter's MathJax from typesetting text between two dollar signs.
    return styler.set_table_attributes('class="mathjax_ignore"')


def _format_row_labels(table: pd.DataFrame) -> tuple[list[list[str]], list[bool]]:
    """Return one column of text per index level, and whether each row starts a group.

    A group is a run of rows that differ in the last level only. An outer label is blank where it
    repeats the row above.
    """
    if not has_row_labels(table):
        return [], [False] * len(table)
    columns: list[list[str]] = [[] for _ in range(table.index.nlevels)]
    starts_group = []
    previous: tuple[Any, ...] = ()
    for labels in _list_label_tuples(table.index):
        for level, label in enumerate(labels[:-1]):
            is_repeat = labels[: level + 1] == previous[: level + 1]
            columns[level].append("" if is_repeat else str(label))
        columns[-1].append(str(labels[-1]))
        starts_group.append(labels[:-1] != previous[:-1])
        previous = labels
    return columns, starts_group


def _list_label_tuples(index: pd.Index) -> list[tuple[Any, ...]]:
    """Return each entry of `index` as a tuple with one label per level."""
    return list(index) if index.nlevels > 1 else [(label,) for label in index]


def _select_css_class(cells: list[str]) -> str:
    """Return "number" (right-aligned), "short-text" (never wrapped) or "long-text"."""
    if all(map(_NUMERIC_TEXT.fullmatch, cells)):
        return "number"
    return "short-text" if max(map(len, cells)) <= _MAX_NOWRAP_LENGTH else "long-text"


def _select_format(name: Any, values: pd.Series, formats: Formats) -> Format | None:
    """Return the format of column `name`. A single format applies to float columns only."""
    if isinstance(formats, Mapping):
        return formats.get(name)
    return formats if values.dtype.kind == "f" else None


def _format_cell(value: Any, cell_format: Format | None) -> str:
    """Return `value` as unescaped text, in `cell_format` or else the default for its type."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return _MISSING_TEXT
    if cell_format is not None:
        return cell_format.format(value) if isinstance(cell_format, str) else cell_format(value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        magnitude = abs(float(value))
        return f"{value:.3f}" if magnitude == 0 or 0.005 <= magnitude < 1e6 else f"{value:.2g}"
    return str(value)
