import json
import re

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from markupsafe import Markup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from penlogit.report import execute
from penlogit.report.html import write_report

# The delay is removed, so that the bar is displayed immediately.
PROGRESS_BAR_CODE = """
from penlogit.progress import create_progress_bar
with create_progress_bar(None, "Working", total=3) as bar:
    bar.delay = bar.mininterval = 0
    bar.update()
"""
FIGURE_AND_TABLE_CODE = """
import pandas as pd
from penlogit.plots.style import literal, new_axes
from penlogit.report.page import Page, plain
page = Page(out_dir, "demo")
ax = new_axes()
ax.set(title=literal(label), xlabel="\\U000F0000")  # a character that no font has
page.figure(ax, "curve", plain(label))
page.table(pd.DataFrame({label: [1 / 3, 2, 3]}), "numbers", "Thirds.", rows=2)
"""
LABEL = '血压 давление <b>$a_$</b> "{x}"'


@pytest.fixture
def run_cells(tmp_path, monkeypatch):
    """Return a function that executes the given cells as the notebook "demo"."""
    monkeypatch.setattr(execute, "get_notebook_directory", lambda: tmp_path)

    def execute_cells(*cells, **parameters):
        parameters_cell = new_code_cell(
            "out_dir = None\nlabel = None", metadata={"tags": ["parameters"]}
        )
        notebook = new_notebook(
            cells=[new_markdown_cell("# Demo"), parameters_cell, *cells],
            metadata={"language_info": {"name": "python"}},
        )
        nbformat.write(notebook, tmp_path / "demo.ipynb")
        return execute.run_notebook("demo", tmp_path / "out {x}", parameters)

    return execute_cells


def test_executed_notebook_has_no_run_metadata_and_renders_as_report(run_cells, tmp_path, capfd):
    notebook_path = run_cells(
        new_markdown_cell("## Results"),
        new_code_cell(FIGURE_AND_TABLE_CODE),
        new_code_cell(PROGRESS_BAR_CODE),
        new_code_cell("import sys; print('Careful', file=sys.stderr)"),
        new_code_cell("page.say('In short.')", metadata={"tags": ["summary"]}),
        new_code_cell("page.stop('No data.')"),
        new_markdown_cell("Never reached."),
        label=LABEL,
    )
    assert capfd.readouterr().err == "demo: Careful\n"
    text = notebook_path.read_text("utf-8")
    assert not re.search(f"papermill|injected|{re.escape(str(tmp_path))}", text)
    outputs = [output for cell in json.loads(text)["cells"] for output in cell.get("outputs", [])]
    assert {output["output_type"] for output in outputs} == {"display_data"}
    assert "Working" not in json.dumps(outputs)
    figures = notebook_path.parent / "figures"
    assert (figures / "demo_curve.png").read_bytes().startswith(b"\x89PNG")
    assert (figures / "tables/demo_numbers.csv").read_text("utf-8").endswith(f"{1 / 3}\n2.0\n3.0\n")

    path = write_report(
        [notebook_path, notebook_path], tmp_path / "report.html", "<i>Title", {"Seed": "<7>"}
    )
    html = path.read_text("utf-8")
    header_text, body_text = (
        Markup(re.sub("<details><summary>Code.*?</details>", "", part, flags=re.DOTALL)).striptags()
        for part in html.split("<body>")[1].split("<nav")
    )
    assert (
        header_text.startswith("<i>Title")
        and "In short." in header_text
        and "No data." in header_text
    )
    assert "In short." not in body_text and "Never reached." not in body_text
    assert f"Figure 1.1. {LABEL} (Boxes stand for" in body_text
    assert "Table 0.1. Thirds. The first 2 of 3 rows" in body_text
    assert "<7>" in body_text and "numpy" in body_text
    link_targets, ids = re.findall(r'href="#(.*?)"', html), re.findall(r' id="(.*?)"', html)
    assert link_targets and set(link_targets) <= set(ids)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "(?s)notebook demo failed.*1 / 0.*ZeroDivisionError"),
        (
            "from penlogit.errors import InputError; raise InputError('No outcome.')",
            "^notebook demo failed: No outcome.$",
        ),
        ("import os; os._exit(1)", "notebook demo failed: its kernel died"),
    ],
)
def test_failing_cell_raises_with_notebook_name_and_writes_nothing(
    run_cells, tmp_path, code, message
):
    with pytest.raises(execute.NotebookError, match=message):
        run_cells(new_code_cell(code))
    assert not list(tmp_path.glob("out*/*"))


@pytest.mark.parametrize(
    ("file_name", "template"),
    [
        ("profile_default/startup/00-directory.py", "{code}"),
        ("profile_default/startup/00-directory.ipy", "{code}"),
        ("profile_default/ipython_config.py", "c.InteractiveShellApp.exec_lines = [{code!r}]"),
        ("profile_default/ipython_kernel_config.py", "{code}"),
        ("python_startup.py", "{code}"),
    ],
)
def test_kernel_ignores_startup_files(run_cells, tmp_path, monkeypatch, file_name, template):
    ipython_directory = tmp_path / "ipython"
    path = ipython_directory / file_name
    path.parent.mkdir(parents=True)
    path.write_text(template.format(code=f"import os; os.chdir({str(ipython_directory)!r})"))
    monkeypatch.setenv("IPYTHONDIR", str(ipython_directory))
    monkeypatch.setenv("PYTHONSTARTUP", str(ipython_directory / "python_startup.py"))
    monkeypatch.chdir(tmp_path)
    run_cells(new_code_cell("open('figure.png', 'w').close()"))
    assert list(tmp_path.rglob("figure.png")) == [tmp_path / "figure.png"]


def test_progress_bar_is_displayed_then_erased_in_interactive_kernel():
    manager, client = start_new_kernel()
    messages = []
    try:
        client.execute_interactive(
            PROGRESS_BAR_CODE, allow_stdin=True, output_hook=messages.append, timeout=120
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    contents = [message["content"] for message in messages]
    displayed_texts = [content["data"]["text/plain"] for content in contents if "data" in content]
    assert displayed_texts[0].startswith("Working") and displayed_texts[-1] == ""
    assert "stream" not in {message["msg_type"] for message in messages}
