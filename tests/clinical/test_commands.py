import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import nbformat
import numpy as np
import pandas as pd
import pytest

from penlogit import __version__, analyze, load_model
from penlogit.cli import main
from penlogit.clinical.reporting import publishing
from penlogit.errors import InputError
from penlogit.report.output_directory import read_files

MARKUP_NAMES = {"age": "<b>x</b>", "crp": "$a_$", "smoking": "=1+1"}


@pytest.fixture(scope="module")
def directory(patients, fast_options, tmp_path_factory):
    """Run `analyze` on a table whose names and labels resemble markup and formulas."""
    directory = tmp_path_factory.mktemp("clinic")
    table = patients().rename(columns=MARKUP_NAMES).replace("current", "@<i>now</i>")
    table.insert(0, "id", [f"00{row}" for row in range(159)] + ["=cmd"])
    table.to_csv(directory / "table.csv", index=False)
    options = [f"--{name}={value}" for name, value in (fast_options | {"jobs": 2}).items()]
    command = ["analyze", "table.csv", "--target=ill", "--out=out", *options]
    subprocess.run([sys.executable, "-m", "penlogit", *command], cwd=directory, check=True)
    return directory


@pytest.fixture
def run_cli(directory, monkeypatch, capsys):
    """Return a function that runs a command in this process and returns (exit code, stdout)."""

    def run_command(command):
        monkeypatch.chdir(directory)
        monkeypatch.setattr(sys, "argv", ["penlogit", *command.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr().out

    return run_command


def test_user_text_is_escaped_in_report_and_csv_files(directory):
    report = (directory / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;x&lt;/b&gt;" in report and "$a_$" in report
    assert "<b>x</b>" not in report and "<i>now</i>" not in report
    csv_paths = list((directory / "out/figures/tables").glob("*.csv"))
    cells = {cell for path in csv_paths for cell in pd.read_csv(path, dtype=str).to_numpy().ravel()}
    assert "'=1+1" in cells and not any(str(cell).startswith(("=", "@")) for cell in cells)


def test_stored_notebook_parameters_reproduce_the_model(directory):
    notebook = nbformat.read(directory / "out/09_your_data.ipynb", as_version=4)
    parameters = {}
    exec(notebook.cells[1].source, parameters)
    assert parameters["result_token"] is None
    recomputed = analyze(
        parameters["table"], parameters["target"], **parameters["options"] | {"jobs": 1}
    )
    assert recomputed.model == load_model(directory / "out/model.json")
    scores = pd.read_csv(directory / "out/figures/tables/09_performance.csv")
    np.testing.assert_allclose(scores["low"], recomputed.performance["low"])


def test_predict_prints_id_and_probability_of_each_row(directory, run_cli):
    code, stdout = run_cli("predict out/model.json table.csv --id id")
    output = pd.read_csv(io.StringIO(stdout), dtype={"id": str})
    expected = load_model(directory / "out/model.json").predict_proba(directory / "table.csv")[:, 1]
    assert code == 0 and output.id.iloc[[1, -1]].tolist() == ["001", "'=cmd"]
    np.testing.assert_allclose(output.probability, expected, rtol=0, atol=1e-12)


def test_predict_imports_no_slow_library(directory):
    command = [sys.executable, "-Ximporttime", "-m", "penlogit", "predict", "out/model.json"]
    process = subprocess.run([*command, "table.csv"], cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "numpy" in imported and not imported & {
        "numba",
        "sklearn",
        "pandas",
        "scipy",
        "matplotlib",
    }


def test_validate_writes_a_report(directory, run_cli):
    assert run_cli("validate out/model.json table.csv --out checked")[0] == 0
    report = (directory / "checked/report.html").read_text(encoding="utf-8")
    assert "applied unchanged" in report and "the same data" in report
    assert "new patients" not in report and str(directory) not in report
    scores = pd.read_csv(directory / "checked/figures/tables/10_performance.csv", index_col=0)
    assert 0.7 < scores.loc["auc", "low"] < scores.loc["auc", "estimate"]


def test_dataframe_input_writes_model_curves_and_csv_copy(patients, fast_options, tmp_path):
    options = fast_options | {"methods": "Additive", "groups": {"age": "g"}, "prevalence": 0.02}
    result = analyze(patients(), "ill", out=tmp_path, **options)
    assert load_model(tmp_path / "model.json") == result.model
    assert (tmp_path / "figures/09_curves.png").exists()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "09_your_data.csv"), patients())


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("analyze absent.csv --target ill --out out", "no file absent.csv"),
        ("analyze table.csv --target il --out out", "did you mean 'ill'"),
        ("analyze table.csv --target ill --out out --positive 2", "but no '2'"),
        ("analyze table.csv --target ill --out out --methods forest", "no method 'forest'"),
        ("analyze table.csv --target ill --out out --threshold 30", "--threshold 30"),
        ("analyze table.csv --target ill --out out --keep id", "not a predictor"),
        ("analyze table.csv --target ill --out out --reference noise", "COLUMN=CATEGORY"),
        ("analyze table.csv --target ill --out out --encoding klingon", "klingon"),
        ("analyze table.csv --target ill --out table.csv", "is a file"),
        ("predict table.csv out/model.json", "not a model file"),
        ("predict out/model.json table.csv --id nobody", "no column 'nobody'"),
        ("validate out/model.json table.csv --out out", "choose another --out"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(
    command, expected_message, directory, run_cli
):
    before = read_files(directory)
    message, stdout = run_cli(command)
    assert expected_message in message and "\n" not in message and not stdout
    assert read_files(directory) == before


def test_input_file_is_never_overwritten(directory, fast_options, tmp_path):
    table = tmp_path / "figures/tables/09_columns.csv"
    table.parent.mkdir(parents=True)
    table.write_bytes((directory / "table.csv").read_bytes())
    with pytest.raises(InputError, match="overwrite your input"):
        analyze(table, "ill", out=tmp_path, **fast_options)


def test_notebook_failure_leaves_previous_results_unchanged(directory, fast_options, monkeypatch):
    def fail_after_writing(stem, output_directory, parameters):
        (output_directory / "model.json").write_text("partial")
        raise OSError("disk full")

    before = read_files(directory)
    monkeypatch.setattr(publishing, "run_notebook", fail_after_writing)
    with pytest.raises(OSError, match="disk full"):
        analyze(directory / "table.csv", "ill", out=directory / "out", **fast_options)
    assert read_files(directory) == before


def test_version_option_prints_the_version(run_cli):
    assert run_cli("--version") == (0, f"penlogit {__version__}\n")


def test_inspect_prints_the_schema_that_the_report_shows(directory, run_cli):
    code, stdout = run_cli("inspect table.csv --target ill")
    reported = pd.read_csv(directory / "out/figures/tables/09_columns.csv", dtype=str).fillna("")
    rows = [re.split(r"  +", line) for line in stdout.splitlines()[3:9]]
    assert code == 0 and len(reported) == 6
    assert rows == [[x.removeprefix("'") for x in row if x] for row in reported.to_numpy()]
    assert rows[0][:2] == ["id", "identifier"]


def test_inspect_lists_every_unresolved_column_without_a_target(patients, run_cli, tmp_path):
    table = patients().astype(object)
    table.loc[3, "crp"], table.loc[4, "age"] = "<0.5", "old"
    table.to_csv(tmp_path / "invalid.csv", index=False)
    stdout = run_cli(f"inspect {tmp_path / 'invalid.csv'}")[1]
    assert "row 5: '<0.5' is not a number" in stdout and "row 6: 'old' is not" in stdout


def test_predict_keeps_withheld_rows_in_order(directory, run_cli, tmp_path):
    table = pd.read_csv(directory / "table.csv", dtype={"id": str})[:3].assign(id=[*"aéc"])
    table.loc[1, MARKUP_NAMES["age"]] = 999
    table.to_csv(tmp_path / "new.csv", index=False)
    command = f"predict out/model.json {tmp_path / 'new.csv'} --id id"
    stdout = run_cli(command)[1]
    assert stdout.startswith("\ufeffid,probability,positive,note\n")
    output = pd.read_csv(io.BytesIO(stdout.encode()))
    assert output.id.tolist() == [*"aéc"]
    assert output.probability.isna().tolist() == output.positive.isna().tolist() == [0, 1, 0]
    assert output.note[1].startswith("out of range: <b>x</b> = 999 (supported: ")
    assert pd.read_csv(io.StringIO(run_cli(command + " --extrapolate")[1])).probability[1] > 0.99


def test_run_writes_only_files_that_were_checked_beforehand(directory):
    manifest = json.loads((directory / "out/penlogit-files.json").read_text())
    written = set(read_files(directory / "out"))
    assert written == {*manifest["files"], "penlogit-files.json"}
    assert set(manifest["files"]) <= set(publishing.ANALYSIS.list_files())


def test_second_run_keeps_the_users_files_and_a_renamed_notebook(directory, fast_options, tmp_path):
    output_directory = shutil.copytree(directory / "out", tmp_path / "out")
    (output_directory / "09_your_data.ipynb").rename(output_directory / "my_analysis.ipynb")
    user_files = [
        output_directory / "my_analysis.ipynb",
        output_directory / "figures/09_forest.png",
        output_directory / "figures/tables/09_a.csv",
    ]
    for path in user_files:
        path.write_text("the user's")
    analyze(
        directory / "table.csv", "ill", out=output_directory, **fast_options | {"methods": "Ridge"}
    )
    assert [path.read_text() for path in user_files] == ["the user's"] * 3
    assert (
        load_model(output_directory / "model.json").method == "Ridge"
        and (output_directory / "09_your_data.ipynb").exists()
    )
    assert not (
        output_directory / "figures/09_selection.png"
    ).exists()  # The earlier run's; Ridge has none.


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and process groups")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_killed_run_leaves_no_patient_data_on_disk(signal_name, directory, fast_options, tmp_path):
    (temporary_directory := tmp_path / "tmp").mkdir()
    options = [f"--{name}={value}" for name, value in fast_options.items()]
    command = ["analyze", directory / "table.csv", "--target=ill", "--out=out", *options]
    with subprocess.Popen(
        [sys.executable, "-m", "penlogit", *command],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        start_new_session=True,
    ) as process:
        while not list(
            temporary_directory.glob("penlogit-*/model.json")
        ):  # The notebook is running.
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(getattr(signal, signal_name))
    assert process.returncode != 0 and not list((tmp_path / "out").iterdir())
    assert not any(
        b"=cmd" in content or content[:1] == b"\x80"
        for content in read_files(temporary_directory).values()
    )
    assert signal_name == "SIGKILL" or not list(temporary_directory.glob("penlogit-*"))
