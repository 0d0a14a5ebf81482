"""Display and save a notebook's figures, tables and computed text."""

import warnings
from io import BytesIO
from pathlib import Path
from typing import Any, NoReturn

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from penlogit.files import write_atomic, write_csv
from penlogit.plots.style import apply_style
from penlogit.report.markdown import plain
from penlogit.report.tables import Formats, render_table

__all__ = ["Page", "plain"]

_FILE_DPI = 170
_DISPLAY_DPI = 100
_MISSING_GLYPH_NOTE = (
    " (Boxes stand for characters that no installed font has; Noto Sans has most.)"
)


class Page:
    """The output of one notebook, which `write_report` turns into a chapter.

    Captions and text are Markdown, with TeX between dollar signs. Pass a user's text through
    `plain`. Creating a page sets matplotlib's defaults to the report's style.

    Parameters
    ----------
    out_dir : str or Path
        The output directory. It is created when the first file is saved.
    prefix : str
        Files are named `<prefix>_<name>`.

    Attributes
    ----------
    figures : Path
        The directory of the PNG files, `out_dir/figures`.
    tables : Path
        The directory of the CSV files, `out_dir/figures/tables`.
    prefix : str
        The parameter `prefix`.

    Examples
    --------
    Outside Jupyter, the methods print what they would display.

    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> with TemporaryDirectory() as directory:
    ...     page = Page(directory, "example")
    ...     page.table(pd.DataFrame({"Risk": [0.05, 0.2]}), "risks", "Two risks.", "{:.0%}")
    ...     print((page.tables / "example_risks.csv").read_text().split())  # doctest: +ELLIPSIS
    {'text/markdown': '**Table.** Two risks.'}
    {'text/html': '<table ...>5%<...>20%<...'}
    ['Risk', '0.05', '0.2']
    """

    def __init__(self, out_dir: str | Path, prefix: str) -> None:
        self.figures = Path(out_dir, "figures")
        self.tables = self.figures / "tables"
        self.prefix = prefix
        apply_style()

    def say(self, markdown: str) -> None:
        """Display computed text.

        Parameters
        ----------
        markdown : str
            Markdown, with TeX between dollar signs. The report shows HTML in it as text.

        Examples
        --------
        >>> Page("build", "example").say(f"The AUC is {0.8125:.2f}.")
        {'text/markdown': 'The AUC is 0.81.'}
        """
        display({"text/markdown": markdown}, raw=True)

    def stop(self, markdown: str) -> NoReturn:
        """End the notebook early without failing it.

        Parameters
        ----------
        markdown : str
            The reason. The report repeats it at its top, and omits the later cells.

        Raises
        ------
        SystemExit
            Always, with status 0, which papermill treats as success.

        Examples
        --------
        >>> from contextlib import suppress
        >>> with suppress(SystemExit):
        ...     Page("build", "example").stop("No data.")
        {'text/markdown': 'No data.'}
        """
        display({"text/markdown": markdown}, metadata={"penlogit": {"kind": "Stop"}}, raw=True)
        warnings.filterwarnings("ignore", "To exit")  # IPython warns on any SystemExit.
        raise SystemExit(0)

    def figure(self, drawing: Any, name: str, caption: str) -> None:
        """Save a figure as PNG, display it, and close it.

        Parameters
        ----------
        drawing : Figure, Axes or array-like of Axes
            The figure, or any of its axes.
        name : str
            The file is `figures/<prefix>_<name>.png`, and the report's anchor `#<prefix>_<name>`.
        caption : str
            Markdown. A note is appended if no installed font has one of the figure's characters.

        Examples
        --------
        >>> from tempfile import TemporaryDirectory
        >>> from penlogit.plots.style import new_axes
        >>> with TemporaryDirectory() as directory:
        ...     page = Page(directory, "example")
        ...     page.figure(new_axes(), "empty", "Empty axes.")
        ...     print([path.name for path in page.figures.iterdir()])  # doctest: +ELLIPSIS
        {'image/png': ...}
        {'text/markdown': '**Figure.** Empty axes.'}
        ['example_empty.png']
        """
        figure = np.ravel(drawing)[0].figure
        png, warning_messages = _render_png(figure)
        plt.close(figure)
        glyph_messages = {text for text in warning_messages if "missing from font" in text}
        for message in warning_messages - glyph_messages:
            warnings.warn(f"Figure {name}: {message}", stacklevel=2)
        if glyph_messages:
            caption += _MISSING_GLYPH_NOTE

        write_atomic(self.figures / f"{self.prefix}_{name}.png", png)
        display_width = Image.open(BytesIO(png)).width * _DISPLAY_DPI // _FILE_DPI
        metadata = self._build_metadata("Figure", name, caption)
        metadata["image/png"] = {"width": display_width}
        display({"image/png": png}, metadata=metadata, raw=True)
        _display_caption("Figure", caption)

    def table(
        self,
        table: pd.DataFrame,
        name: str,
        caption: str,
        formats: Formats = None,
        rows: int | None = None,
    ) -> None:
        """Save a table as CSV in full precision, and display it rounded.

        Parameters
        ----------
        table : DataFrame
            Cells and labels are plain text, never Markdown or TeX. An unnamed integer index is
            omitted.
        name : str
            The file is `figures/tables/<prefix>_<name>.csv`.
        caption : str
            Markdown.
        formats : str, callable or mapping, default=None
            A template such as `"{:.1%}"`, or a function from a value to text, for all float
            columns; or a mapping from column label to either. Other floats get three decimals, or
            two significant digits if their magnitude is below 0.005 or at least 1e6.
        rows : int, default=None
            The maximum number of rows to display. The file has all of them.

        Examples
        --------
        See `Page`.
        """
        csv_path = write_csv(table, self.tables / f"{self.prefix}_{name}.csv")
        if rows is not None and len(table) > rows:
            caption += f" The first {rows} of {len(table):,} rows; `{csv_path.name}` has them all."
            table = table.head(rows)
        _display_caption("Table", caption)
        metadata = self._build_metadata("Table", name, caption)
        display({"text/html": render_table(table, formats)}, metadata=metadata, raw=True)

    def _build_metadata(self, kind: str, name: str, caption: str) -> dict[str, Any]:
        """Return the output metadata from which the report builds a numbered caption."""
        return {"penlogit": {"kind": kind, "name": f"{self.prefix}_{name}", "caption": caption}}


def _display_caption(kind: str, caption: str) -> None:
    """Display an unnumbered caption in the notebook. The report skips this output."""
    metadata = {"penlogit": {"kind": "Caption"}}
    display({"text/markdown": f"**{kind}.** {caption}"}, metadata=metadata, raw=True)


def _render_png(figure: Figure) -> tuple[bytes, set[str]]:
    """Return `figure` as a 256-color PNG, and the messages of the warnings from drawing it."""
    true_color_png, palette_png = BytesIO(), BytesIO()
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        figure.savefig(true_color_png, format="png", dpi=_FILE_DPI, bbox_inches="tight")
    # A palette suffices for a plot, and reduces the file to a third of its size.
    image = Image.open(true_color_png).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(palette_png, "png")
    return palette_png.getvalue(), {str(warning.message) for warning in caught_warnings}
