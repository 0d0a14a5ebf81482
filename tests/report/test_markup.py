import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

from penlogit.plots.metric_formats import METRIC_FORMATS
from penlogit.plots.style import colour, get_marker, literal, new_axes
from penlogit.report.markdown import plain, render_markdown
from penlogit.report.tables import render_table

MARKUP_LIKE_TEXTS = [
    "<b>x</b>",
    "$a_$",
    r"\(x\) \$y$",
    "a|b *c* _d_ `e`",
    "![x](https://example.org/x.png)",
    "&amp; &#36;",
    "# 1. 血压 давление",
    '<span class="mathjax_ignore">&#36;</span>',
]


@pytest.mark.parametrize("text", MARKUP_LIKE_TEXTS)
def test_user_text_is_escaped_in_markdown_and_tables(text):
    paragraph = render_markdown(plain(text))
    assert re.findall(r"<\w+", paragraph) == ["<p"]
    assert Markup(paragraph).striptags() == text

    frame = pd.DataFrame({(text, text): [text]}, index=pd.Index([text], name=text))
    table = render_table(frame)
    assert table.startswith('<table class="mathjax_ignore">')
    tags = set(re.findall(r"<(\w+)", table))
    assert tags == {"table", "thead", "tbody", "tr", "th", "div", "td"}
    assert Markup(table).striptags().count(text) == 5


def test_user_text_is_escaped_in_figure_labels():
    ax = new_axes()
    for text in ["$a_$", r"$\nonsense{$", "_hidden", "x" * 500]:
        ax.plot([0, 1], label=literal(text))
    legend = ax.legend()
    ax.figure.canvas.draw()
    assert len(legend.texts) == 4
    assert legend.get_window_extent().width < ax.figure.bbox.width
    plt.close(ax.figure)


def test_raw_html_in_markdown_is_escaped():
    html = render_markdown("<script>alert(1)</script>\n\na <script>b</script>")
    assert "<script" not in html and html.count("&lt;script&gt;") == 2


def test_tex_is_rendered_as_svg():
    html = render_markdown("Let $a_1 * b_2 * c$ be\n\n$$\n\\frac{1}{n}\n$$")
    assert html.count("<svg") == 2
    assert Markup(html).striptags() == "Let be"


def test_unknown_tex_command_raises():
    with pytest.raises(ValueError, match="nonsense"):
        render_markdown(r"$\nonsense{x}$")


def parse_cells(html):
    """Return the last CSS classes and the text of each body cell."""
    return re.findall(r'<t[dh] [^>]*class="data row\d+ col\d+ (.*?)"\s*>(.*?)</t[dh]>', html)


def test_table_formats_floats_and_merges_repeated_labels():
    table = pd.DataFrame(
        [[-0.25, 3, "a"], [np.nan, 4, "b"]],
        index=pd.MultiIndex.from_product([["S1"], [200, 500]], names=["Scenario", "n"]),
        columns=pd.MultiIndex.from_tuples([("Fit", "gain"), ("Fit", "size"), ("Note", "")]),
    )
    html = render_table(table, "{:.1%}")
    assert parse_cells(html) == [
        ("row-label group-start", "S1"),
        ("row-label group-start", "200"),
        ("number group-start", "−25.0%"),
        ("number group-start", "3"),
        ("short-text group-start", "a"),
        ("row-label", ""),
        ("row-label", "500"),
        ("number", "–"),
        ("number", "4"),
        ("short-text", "b"),
    ]
    assert 'colspan="2">Fit<' in html
    assert re.findall(r'<div class="(.*?)">(.+?)</div>', html)[:4] == [
        ("row-label", "Scenario"),
        ("row-label", "n"),
        ("number", "gain"),
        ("number", "size"),
    ]


@pytest.mark.parametrize("columns", [["a"], pd.MultiIndex.from_tuples([("outer", "a")])])
def test_row_and_column_labels_are_header_cells_with_scope(columns):
    index = pd.MultiIndex.from_product([["S1"], ["<b>", "y"]], names=["first", "second"])
    html = render_table(pd.DataFrame([["row-label"], ["z"]], index=index, columns=columns))
    row_headers = re.findall(r'<th scope="row"[^>]*>(.*?)</th>', html)
    assert row_headers == ["S1", "&lt;b&gt;", "", "y"]
    column_headers = re.findall(r'<th scope="col"[^>]*><div[^>]*>(.*?)</div>', html)
    assert column_headers == ["first", "second", "a"]
    assert re.findall(r"<td [^>]*>(.*?)</td>", html) == ["row-label", "z"]


def test_table_html_is_deterministic_and_has_no_id_or_style():
    table = pd.DataFrame({"a": [1.5, 2.5]})
    html = render_table(table)
    assert html == render_table(table)
    assert "id=" not in html and "<style" not in html


def test_table_supports_duplicate_labels_and_zero_rows():
    table = pd.DataFrame([[1, 2], [3, 4]], index=["r", "r"], columns=["a", "a"])
    assert [text for _, text in parse_cells(render_table(table))] == [*"r12r34"]
    assert Markup(render_table(table[:0])).striptags() == "a a"


def test_table_is_not_truncated_by_pandas_render_limit():
    with pd.option_context("styler.render.max_elements", 4):
        assert len(parse_cells(render_table(pd.DataFrame(np.ones((5, 3)))))) == 15


@pytest.mark.parametrize(
    ("metric", "value", "expected"),
    [("accuracy", 0.7786, "77.9%"), ("auc", -1e-4, "0.000"), ("size", 1234.56, "1,234.6")],
)
def test_metric_format_scales_and_rounds(metric, value, expected):
    assert METRIC_FORMATS[metric].format_value(value) == expected


def test_paper_methods_have_distinct_colors_and_markers():
    methods = ["Fisher", "SCAD-L", "NET-L", "gMCP-L", "GB-L", "Unlisted method"]
    assert len(set(map(colour, methods))) == len(set(map(get_marker, methods))) == len(methods)
