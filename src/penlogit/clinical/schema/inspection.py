"""Show how a table would be read, before any model is fitted."""

from typing import Any

from penlogit.clinical.io.cells import quote_values
from penlogit.clinical.io.reader import read_table
from penlogit.clinical.options import check_options
from penlogit.clinical.schema.description import (
    COLUMN_HEADERS,
    describe_columns,
    describe_grouping,
    list_decisions,
)
from penlogit.clinical.schema.inference import Schema, infer_schema
from penlogit.clinical.schema.roles import Role

_MAX_ALIGNED_WIDTH = 40


def inspect_table(table: Any, target: str | None = None, **options: Any) -> Schema:
    """Infer each column's role and encoding as `analyze` does, without fitting a model.

    Parameters
    ----------
    table : DataFrame, str or Path
        A table in any format that `analyze` reads.
    target : str, default=None
        The outcome's column. If None, all rows are used, and the outcome is no evidence of a
        patient key.
    **options
        Those options of `analyze` that affect reading, such as `positive`, `drop` or `missing`.

    Returns
    -------
    Schema
        Its `columns` have a `name`, a `role` and the `reason` for it. A column that would stop
        `analyze` has the role "unresolved".

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": range(40), "smoker": ["no", "yes"] * 20})
    >>> [(column.name, column.role.value) for column in inspect_table(table).columns]
    [('id', 'identifier'), ('smoker', 'category')]
    """
    settings = check_options(options)
    return infer_schema(read_table(table, **settings.reading), target, settings)


def format_schema(schema: Schema) -> str:
    """Format a schema as the text that `penlogit inspect` prints.

    Parameters
    ----------
    schema : Schema
        The result of `inspect_table`, or `Analysis.schema`.

    Returns
    -------
    str
        The table's size, one line per column, and the decisions that a user should check.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": range(40), "smoker": ["no", "yes"] * 20})
    >>> print(format_schema(inspect_table(table)))  # doctest: +ELLIPSIS
    a DataFrame: 40 rows and 2 columns.
    ...
    smoker  category ...
    """
    rows = [COLUMN_HEADERS, *describe_columns(schema)]
    widths = [min(max(map(len, cells)), _MAX_ALIGNED_WIDTH) for cells in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
    size = f"{len(schema.row_numbers):,} rows and {len(schema.columns):,} columns"
    decisions = dict.fromkeys([describe_grouping(schema), *list_decisions(schema)])
    if unresolved := [column.name for column in schema.select_columns(Role.UNRESOLVED)]:
        decisions[f"analyze would stop at the unresolved {quote_values(unresolved)}."] = None
    return "\n".join([f"{schema.source}: {size}.", *schema.notes, "", *table, "", *decisions])
