"""Running and resuming a study, validation of its arguments, and the published results."""

import gzip
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study.small_study import SCENARIO, read_directory, run_small_study
from typer.testing import CliRunner

from penlogit.cli import app
from penlogit.datasets.scenarios import paper_scenario
from penlogit.errors import InputError
from penlogit.study import runner
from penlogit.study.methods import study_methods
from penlogit.study.replicate import run_replicate
from penlogit.study.runner import run_study
from penlogit.study.sensitivity import run_sensitivity_analyses
from penlogit.study.store import KEY_COLUMNS, Store, build_results_table, read_results
from penlogit.study.summary import build_metric_table, summarize
from penlogit.study.verification import compare_rows

PUBLISHED_DIRECTORY = Path(__file__).parents[2] / "data/results"
PUBLISHED_ROW_COUNT = 6 * 3 * 500 * 7


def test_simulate_command_writes_one_row_for_each_method(tmp_path):
    arguments = f"simulate --scenario 6 --n 200 --replicates 2 --jobs 1 --out {tmp_path}".split()
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 0
    assert "14 rows" in result.output
    table = pd.read_csv(tmp_path / "results.csv.gz")
    assert not table.duplicated(KEY_COLUMNS).any()
    assert table.error.isna().all()
    accuracy = table.groupby("method").test_accuracy.mean()
    assert accuracy["Best possible"] > accuracy["Oracle Firth"] > accuracy["NET-L"]
    assert accuracy["NET-L"] > accuracy["Fisher"]
    assert table[table.method == "Oracle Firth"].n_variables.tolist() == [15, 15]


def test_resuming_computes_only_the_verification_sample_and_missing_rows(tmp_path, recorded_fits):
    initial = run_small_study(tmp_path, 5)
    recorded_fits.clear()
    pd.testing.assert_frame_equal(run_small_study(tmp_path, 6).head(10), initial)
    assert recorded_fits == [(index, name) for index in (0, 1, 2, 5) for name in ("Logit", "Tree")]
    pd.testing.assert_frame_equal(run_small_study(tmp_path, 5), initial)


def test_new_method_computes_only_its_own_rows(tmp_path, recorded_fits):
    run_small_study(tmp_path, 2)
    recorded_fits.clear()
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    run_small_study(tmp_path, 1, methods={"NA": pipeline})
    assert recorded_fits == [(0, "NA")]
    row_counts = read_results(tmp_path).method.value_counts()
    assert row_counts.to_dict() == {"Logit": 2, "Tree": 2, "NA": 1}


def test_failed_fit_is_stored_counted_and_not_retried(tmp_path, recorded_fits):
    methods = {"Flaky": lambda draw: LogisticRegression(alpha=-1 if draw.replicate == 3 else 1)}
    run_small_study(tmp_path, 4, methods=methods)
    results = run_small_study(tmp_path, 5, methods=methods)
    assert recorded_fits.count((3, "Flaky")) == 1
    has_failed = results.error.str.startswith("InvalidParameterError")
    assert has_failed.tolist() == [False, False, False, True, False]
    assert build_metric_table(results).Failed.tolist() == [1]
    row = summarize(results).loc[7, 60, "Flaky", "auc"]
    auc = results.auc[~has_failed].to_numpy()
    assert [row.fits, row["mean"], row.se] == pytest.approx([4, auc.mean(), auc.std(ddof=1) / 2])


@pytest.mark.parametrize(
    ("options", "setting_name"),
    [
        ({"methods": {"Logit": LogisticRegression(alpha=2)}}, "method"),
        ({"scenarios": [replace(SCENARIO, intercept=1)]}, "scenario"),
        (
            {"scenarios": [replace(SCENARIO, intercept=1)], "methods": {"B": LogisticRegression()}},
            "scenario",
        ),
        ({"outer_folds": 2}, "outer_folds"),
    ],
)
def test_changed_setting_is_rejected_without_writing(tmp_path, options, setting_name):
    run_small_study(tmp_path, 1)
    expected_files = read_directory(tmp_path)
    with pytest.raises(InputError, match=f"another {setting_name} setting"):
        run_small_study(tmp_path, 2, **options)
    assert read_directory(tmp_path) == expected_files


@pytest.mark.parametrize(
    ("file_name", "corrupt", "message"),
    [
        ("study.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "format is 2"),
        ("study.json", lambda data: data[:20], "study.json cannot be used"),
        ("results.csv.gz", lambda data: data[:-30], "results.csv.gz cannot be used"),
        ("results.csv.gz", lambda data: gzip.compress(b"a,b\n1,2\n"), "cannot be used"),
    ],
)
def test_corrupted_or_newer_store_is_rejected_unchanged(tmp_path, file_name, corrupt, message):
    run_small_study(tmp_path, 1)
    path = tmp_path / file_name
    corrupted = corrupt(path.read_bytes())
    path.write_bytes(corrupted)
    with pytest.raises(InputError, match=message):
        run_small_study(tmp_path, 2)
    assert path.read_bytes() == corrupted


def test_merging_a_journal_twice_duplicates_no_rows(tmp_path):
    expected = run_small_study(tmp_path, 2)
    store = Store(tmp_path)
    store.append_to_journal(expected.to_dict("records"))
    pd.testing.assert_frame_equal(run_small_study(tmp_path, 2), expected)
    assert not store.journal_path.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "replicates must be"),
        ({"sizes": [10**9]}, "n must be"),
        ({"scenarios": [9]}, "1 to 6"),
        ({"scenarios": [1, replace(SCENARIO, number=1)]}, "Two scenarios"),
        ({"methods": {"=1+1": LogisticRegression()}}, "starts with a letter"),
        ({"methods": {"Logit": LogisticRegression}}, "not its class"),
        ({"jobs": 0}, "jobs must be"),
    ],
)
def test_invalid_argument_is_rejected_before_writing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_study(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_published_rows_are_reproduced_from_their_seeds():
    stored = read_results(PUBLISHED_DIRECTORY)
    assert len(stored) == len(stored.drop_duplicates(KEY_COLUMNS)) == PUBLISHED_ROW_COUNT
    assert (stored.error == "").all()
    seeds = [(1, 200, 499), (2, 500, 17), (3, 200, 250), (4, 1000, 3), (5, 200, 401), (6, 500, 88)]
    rows = [
        row
        for number, n, replicate in seeds
        for row in run_replicate(paper_scenario(number), n, replicate, study_methods())
    ]
    is_match = compare_rows(stored, build_results_table(rows))
    # Rounding on another processor may change one selected alpha.
    assert is_match.sum() >= 6 * 7 - 1, is_match[~is_match]


def test_published_study_is_complete_and_has_the_current_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_extend_store", lambda *_: pytest.fail("rows are missing"))
    directory = shutil.copytree(PUBLISHED_DIRECTORY, tmp_path / "results")
    expected_files = read_directory(directory)
    assert len(run_study(directory, 500, jobs=1)) == PUBLISHED_ROW_COUNT
    analyses = run_sensitivity_analyses(directory, 500, n_jobs=1)
    assert {results.replicate.nunique() for results in analyses.values()} == {20}
    assert read_directory(directory) == expected_files
