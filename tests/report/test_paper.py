import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from markupsafe import Markup

from penlogit.datasets.arrhythmia import DataUnavailable
from penlogit.errors import InputError
from penlogit.report import paper
from penlogit.report.execute import get_notebook_directory, run_notebook
from penlogit.report.html import write_report


def check_and_extract_text(report):
    """Assert that `report` is self-contained and has no unrendered markup; return its text."""
    html = report.read_text("utf-8")
    assert not re.search(r'<script|src="(?!data:)|url\(|@import', html)
    ids = re.findall(r' id="(.*?)"', html)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'href="#(.*?)"', html)) <= set(ids)
    text = Markup(re.sub(r"<(details|style)>.*?</\1>", "", html, flags=re.DOTALL)).striptags()
    assert not re.findall(
        r".{0,30}(?:\$(?!PENLOGIT)|\\[a-z]{2}|Warning|Path\(|\bnan\b|it/s|\*\*)", text
    )
    return text


def assert_has_figures_and_tables(report, output_directory, chapters):
    """Assert that each chapter has a figure and a table, and each table has cells and a CSV."""
    html = report.read_text("utf-8")
    for chapter in chapters:
        assert f"<b>Figure {chapter}.1.</b>" in html and f"<b>Table {chapter}.1.</b>" in html
    pattern = r'<figure id="(\w+)(?:-\d+)?"><figcaption><b>Table (.*?)</figure>'
    tables = re.findall(pattern, html, re.DOTALL)
    assert len(tables) == html.count("<b>Table ")
    for name, table_html in tables:
        assert "<td" in table_html, name
        assert (output_directory / f"figures/tables/{name}.csv").is_file()


@pytest.fixture
def without_arrhythmia(tmp_path, monkeypatch):
    monkeypatch.setenv("PENLOGIT_DATA", str(tmp_path))
    monkeypatch.setenv("PENLOGIT_ARRHYTHMIA_URL", "off")
    monkeypatch.chdir(tmp_path)


def test_all_notebooks_run_without_and_with_arrhythmia_data(
    tmp_path, monkeypatch, public_data, capfd
):
    output_directory = tmp_path / "build"
    stale_table = output_directory / "figures/tables/07_scores.csv"
    stale_table.parent.mkdir(parents=True)
    stale_table.write_text("left by an earlier run")
    manifest = {"command": "reproduce", "files": ["figures/tables/07_scores.csv"]}
    (output_directory / "penlogit-files.json").write_text(json.dumps(manifest))
    (user_table := output_directory / "figures/tables/03_my_results.csv").write_text("the user's")
    with monkeypatch.context() as patch:
        patch.setenv("PENLOGIT_DATA", "absent")
        patch.setenv("PENLOGIT_ARRHYTHMIA_URL", "off")
        command = [sys.executable, "-m", "penlogit", "reproduce", "--replicates", "2"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert process.returncode == 0, process.stderr
    assert "arrhythmia.data" in process.stderr and "Warning" not in process.stderr
    assert not stale_table.exists() and user_table.read_text() == "the user's"
    user_table.unlink()
    assert [path.name[:2] for path in sorted(output_directory.glob("*.ipynb"))] == [
        f"0{k}" for k in range(9)
    ]
    assert not any(
        str(tmp_path) in path.read_text("utf-8") for path in output_directory.glob("*.ipynb")
    )
    text = check_and_extract_text(output_directory / "report.html")
    assert "arrhythmia.data" in text[: text.index("Contents")]
    assert len(re.findall(r"Figure \w\.\d+\.", text)) == len(
        list(output_directory.glob("figures/*.png"))
    )
    assert_has_figures_and_tables(
        output_directory / "report.html", output_directory, chapters="01234568"
    )

    public_data("arrhythmia.data")
    notebooks = [
        run_notebook("07_arrhythmia", output_directory, {"repeats": 1, "folds": 2}),
        run_notebook("08_findings", output_directory, {"replicates": 2}),
    ]
    assert capfd.readouterr().err == ""
    text = check_and_extract_text(
        write_report(notebooks, output_directory / "report.html", "With the data", {})
    )
    assert "Figure 0.1." in text and stale_table.exists()
    assert_has_figures_and_tables(output_directory / "report.html", output_directory, chapters="01")


@pytest.mark.parametrize("directory", [".", "notebooks", "docs", "figures/tables", "data/results"])
def test_reproduce_rejects_published_directories(tmp_path, directory):
    (tmp_path / "src/penlogit").mkdir(parents=True)
    with pytest.raises(InputError, match="published"):
        paper.reproduce_paper(tmp_path / directory, 2, 1, None)
    assert [path.name for path in tmp_path.iterdir()] == ["src"]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    files = ["pyproject.toml", "notebooks/00_a.ipynb", "notebooks/09_b.ipynb", "docs/report.html"]
    for name in [*files, "figures/00_obsolete.png", "figures/00_user.png", "figures/logo.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("old")
    monkeypatch.setattr(paper, "get_notebook_directory", lambda: tmp_path / "notebooks")
    return tmp_path


def read_published_files(checkout):
    files = (path for path in checkout.glob("[dfn]*/**/*") if path.is_file())
    return {path.relative_to(checkout).as_posix(): path.read_text() for path in files}


def test_publish_replaces_only_the_papers_files(checkout, monkeypatch):
    def fake_reproduce(output_directory, replicates, repeats, results_directory):
        assert (replicates, results_directory) == (500, checkout / "data/results")
        (output_directory / "figures/tables").mkdir(parents=True)
        for name in ["00_a.ipynb", "figures/00_c.png", "figures/tables/00_d.csv", "report.html"]:
            (output_directory / name).write_text("new")
        return output_directory / "report.html"

    (checkout / "docs/report.html").write_text('<figure id="00_obsolete"><div>')
    monkeypatch.setattr(paper, "find_arrhythmia", Path)
    monkeypatch.setattr(paper, "reproduce_paper", fake_reproduce)
    paper.publish_paper()
    assert read_published_files(checkout) == {
        "notebooks/00_a.ipynb": "new",
        "notebooks/09_b.ipynb": "old",
        "docs/report.html": "new",
        "figures/00_c.png": "new",
        "figures/tables/00_d.csv": "new",
        "figures/00_user.png": "old",
        "figures/logo.png": "old",
    }


def test_publish_changes_nothing_without_arrhythmia_data(checkout, without_arrhythmia):
    with pytest.raises(DataUnavailable):
        paper.publish_paper()
    assert set(read_published_files(checkout).values()) == {"old"}


def test_lock_file_pins_every_dependency():
    root = get_notebook_directory().parent
    lines = (root / "requirements-lock.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
    requirements = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    pinned = {line.split("==")[0].lower().replace("_", "-") for line in lines}
    assert {re.match(r"[\w-]+", requirement)[0] for requirement in requirements} <= pinned
