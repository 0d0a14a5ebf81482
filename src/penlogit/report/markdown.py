"""Render Markdown as HTML that needs no script and no network: TeX becomes inline SVG."""

import re
import string
from functools import cache
from html import escape, unescape
from typing import Any

import mistune
lazy import ziamath
lazy from latex2mathml.converter import convert

# Jupyter's MathJax searches for delimiters after entities are decoded, but not in this element.
_MATHJAX_IGNORE = '<span class="mathjax_ignore">{}</span>'
_ENTITIES = {character: f"&#{ord(character)};" for character in string.punctuation}
_ESCAPE_TABLE = str.maketrans(
    _ENTITIES | {character: _MATHJAX_IGNORE.format(_ENTITIES[character]) for character in "$\\"}
)
_IGNORED_ENTITY = re.compile(_MATHJAX_IGNORE.format(r"(&#\d+;)"))
_FORMULA_WITH_PUNCTUATION = re.compile(r"<svg(?:(?!</svg>).)*</svg>[.,;:)]+")
_UNARY_MINUS = re.compile(r"([(,=](?:\s|\\,)*)-")  # ziamath would space it as a binary operator.
_MATH_FONT_SIZE = 100  # SVG lengths are divided by it to give em.


def plain(text: object) -> str:
    """Escape text so that Markdown displays it verbatim, with no markup, link, HTML or TeX.

    Parameters
    ----------
    text : object
        Converted with `str`. Each run of whitespace becomes one space.

    Returns
    -------
    str
        Markdown on one line, in which ASCII punctuation is replaced with HTML entities.

    Examples
    --------
    >>> plain("*dose*")
    '&#42;dose&#42;'
    """
    return " ".join(str(text).split()).translate(_ESCAPE_TABLE)


def render_markdown(markdown: str) -> str:
    """Return the HTML of `markdown`, which may have tables and TeX. Raw HTML is escaped."""
    html = str(_create_parser()(_IGNORED_ENTITY.sub(r"\1", markdown)))
    # Prevent a line break between a formula and the punctuation after it.
    return _FORMULA_WITH_PUNCTUATION.sub(r'<span class="nowrap">\g<0></span>', html)


def render_inline_markdown(markdown: str) -> str:
    """Return the HTML of one paragraph, without its `<p>` element."""
    return render_markdown(markdown).strip().removeprefix("<p>").removesuffix("</p>")


@cache
def _create_parser() -> mistune.Markdown:
    return mistune.create_markdown(renderer=_Renderer(), plugins=["math", "table"])


class _Renderer(mistune.HTMLRenderer):
    """Renders TeX as SVG and makes tables scrollable. mistune calls a method per token type."""

    def text(self, text: str) -> str:
        return escape(unescape(text))

    def inline_math(self, tex: str) -> str:
        return _render_formula(tex, inline=True)

    def block_math(self, tex: str) -> str:
        return f'<span class="equation">{_render_formula(tex, inline=False)}</span>'

    def table(self, rows: str, **_: Any) -> str:
        return f'<div class="scroll"><table>{rows}</table></div>'


@cache
def _render_formula(tex: str, inline: bool) -> str:
    """Return `tex` as an SVG element that scales with the text and sits on its baseline."""
    # An unknown command survives the conversion to MathML, and ziamath would draw it literally.
    if unknown_command := re.search(r"\\[A-Za-z]+", convert(tex)):
        raise ValueError(f"Unknown TeX command {unknown_command[0]} in the formula: {tex}")
    ziamath.config.svg2 = False
    ziamath.config.precision = 1
    source = _UNARY_MINUS.sub(r"\1{-}", tex)
    svg = ziamath.Latex(source, size=_MATH_FONT_SIZE, inline=inline, color="currentColor").svg()
    view_box = re.findall(r'viewBox="([^"]+)"', svg)[0]
    _, top, width, height = (float(length) / _MATH_FONT_SIZE for length in view_box.split())
    style = f"width:{width:.2f}em;height:{height:.2f}em;vertical-align:{-top - height:.2f}em"
    attributes = f'class="math" role="img" aria-label="{escape(tex)}" viewBox="{view_box}"'
    content_and_end_tag = svg.partition(">")[2]
    return f'<svg {attributes} style="{style}">{content_and_end_tag}'
