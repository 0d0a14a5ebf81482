"""Convert executed notebooks to one self-contained HTML file."""

import platform
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import nbformat
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from penlogit.files import write_atomic
from penlogit.report.markdown import render_inline_markdown, render_markdown

_LIBRARIES = "penlogit numpy scipy pandas scikit-learn statsmodels numba matplotlib papermill"
_HEADING = re.compile(r"<h([12])>(.*?)</h\1>", re.DOTALL)
_CODE_FORMATTER = HtmlFormatter(style="friendly", nowrap=True)
_DEFAULT_IMAGE_WIDTH = 640


@dataclass
class _Chapter:
    """The HTML of one notebook, or of the summary.

    Attributes
    ----------
    anchor : str
        The id of the chapter's element.
    number : str
        Figures and tables are numbered from `<number>.1`, or from 1 if it is empty.
    title : str
        The HTML of the first level-1 heading.
    blocks : list of str
        The HTML fragments of the body.
    sections : list of (str, str)
        The id and the HTML of each section heading.
    kind_counts, name_counts : Counter
        The number of captioned outputs so far, by kind ("Figure" or "Table") and by name.
    """

    anchor: str
    number: str
    title: str = ""
    blocks: list[str] = field(default_factory=list)
    sections: list[tuple[str, str]] = field(default_factory=list)
    kind_counts: Counter[str] = field(default_factory=Counter)
    name_counts: Counter[str] = field(default_factory=Counter)

    def add_cell(self, cell: Any) -> None:
        """Append a Markdown cell, or a code cell and its outputs."""
        if cell.cell_type == "markdown":
            self._add_markdown(cell.source)
        elif cell.cell_type == "code":
            self._add_code(cell.source)
            for output in cell.outputs:
                self._add_output(output)

    def _add_code(self, code: str) -> None:
        """Append a collapsed listing. Consecutive listings share one `<details>` element."""
        if self.blocks and self.blocks[-1].endswith("</details>"):
            opening = self.blocks.pop().removesuffix("</details>")
        else:
            opening = "<details><summary>Code</summary>"
        listing = highlight(code, PythonLexer(), _CODE_FORMATTER)
        self.blocks.append(f"{opening}<pre>{listing}</pre></details>")

    def _add_markdown(self, markdown: str) -> None:
        self.blocks.append(_HEADING.sub(self._register_heading, render_markdown(markdown)))

    def _register_heading(self, heading: re.Match[str]) -> str:
        """Record `heading` as the title or as a section, and return its replacement."""
        level, heading_html = heading.groups()
        if level == "1" and not self.title:
            self.title = heading_html
            return ""
        anchor = f"{self.anchor}-{len(self.sections) + 1}"
        self.sections.append((anchor, heading_html))
        return f'<h2 id="{anchor}">{heading_html}</h2>'

    def _add_output(self, output: Any) -> None:
        data, metadata = output.get("data", {}), _get_page_metadata(output)
        if metadata.get("kind") == "Caption":
            return
        if metadata.get("kind") == "Stop":
            notice = render_markdown(data["text/markdown"])
            self.blocks.append(f'<div class="notice">{notice}</div>')
        elif "text/markdown" in data:
            self._add_markdown(data["text/markdown"])
        elif "image/png" in data:
            self._add_figure_or_table(_render_image(output), metadata)
        elif "text/html" in data:
            self._add_figure_or_table(data["text/html"], metadata)
        elif text := output.get("text") or data.get("text/plain"):
            self.blocks.append(f"<pre>{escape(text)}</pre>")

    def _add_figure_or_table(self, html: str, metadata: Mapping[str, str]) -> None:
        """Append `html`, with a numbered caption and an anchor if it has `Page` metadata."""
        body = f'<div class="scroll">{html}</div>'
        if not metadata:
            self.blocks.append(body)
            return
        kind, name = metadata["kind"], metadata["name"]
        self.kind_counts[kind] += 1
        number = f"{self.number}.{self.kind_counts[kind]}".removeprefix(".")
        caption_html = render_inline_markdown(metadata["caption"])
        caption = f"<figcaption><b>{kind} {number}.</b> {caption_html}</figcaption>"
        content = caption + body if kind == "Table" else body + caption
        # A figure and a table may share a name. The first gets the anchor without a suffix.
        self.name_counts[name] += 1
        anchor = name if self.name_counts[name] == 1 else f"{name}-{self.name_counts[name]}"
        self.blocks.append(f'<figure id="{escape(anchor)}">{content}</figure>')


def write_report(
    notebook_paths: Iterable[str | Path],
    path: str | Path,
    title: str,
    provenance: Mapping[str, object],
) -> Path:
    """Write executed notebooks as one HTML file that needs no network and no JavaScript.

    Parameters
    ----------
    notebook_paths : iterable of str or Path
        One notebook per chapter, in order. Cells tagged `summary` move to the top of the report.
    path : str or Path
        The file to write. An existing file is replaced atomically.
    title : str
        The report's title, as plain text.
    provenance : mapping of str to object
        Plain-text entries for the last section, such as the command and the seeds. The versions
        of Python and the main libraries are added.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    ValueError
        If a formula has an unknown TeX command.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> import nbformat
    >>> notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("## Results")])
    >>> with TemporaryDirectory() as directory:
    ...     source = Path(directory, "chapter.ipynb")
    ...     nbformat.write(notebook, source)
    ...     report = write_report([source], Path(directory, "report.html"), "Trial", {"Seed": 0})
    ...     "<h1>Trial</h1>" in report.read_text("utf-8")
    True
    """
    sources = [Path(source) for source in notebook_paths]
    summary = _Chapter("summary", "S")
    chapters, notices = [], []
    for index, source in enumerate(sources):
        chapter = _Chapter(f"chapter-{index}", str(index) if len(sources) > 1 else "")
        chapters.append(chapter)
        for cell in nbformat.read(source, as_version=4).cells:
            destination = summary if "summary" in cell.metadata.get("tags", []) else chapter
            destination.add_cell(cell)
            if (stop_reason := _find_stop_reason(cell)) is not None:
                notices.append((chapter, render_markdown(stop_reason)))
                break

    versions = [f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _LIBRARIES.split()]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("penlogit.report"), autoescape=True)
    html = templates.get_template("report.html").render(
        title=title,
        summary=summary,
        chapters=chapters,
        notices=notices,
        provenance={**provenance, "Software": ", ".join(versions)},
        code_style=_CODE_FORMATTER.get_style_defs("details pre"),
    )
    return write_atomic(path, html)


def _render_image(output: Any) -> str:
    """Return a PNG output as an `<img>` with a data URL, and its caption as alternative text."""
    width = output.metadata.get("image/png", {}).get("width", _DEFAULT_IMAGE_WIDTH)
    caption = _get_page_metadata(output).get("caption", "")
    alt_text = Markup(render_inline_markdown(caption)).striptags()
    data_url = f"data:image/png;base64,{output.data['image/png'].strip()}"
    return f'<img alt="{escape(alt_text)}" width="{width}" src="{data_url}">'


def _find_stop_reason(cell: Any) -> str | None:
    """Return the Markdown that `cell` passed to `Page.stop`, or None if it did not call that."""
    for output in cell.get("outputs", []):
        if _get_page_metadata(output).get("kind") == "Stop":
            return output.data["text/markdown"]
    return None


def _get_page_metadata(output: Any) -> Mapping[str, str]:
    """Return the `kind`, `name` and `caption` that `Page` attached to `output`, if any."""
    return output.get("metadata", {}).get("penlogit", {})
