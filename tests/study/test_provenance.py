"""Stored rows are never mixed silently with rows from other code."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from study.small_study import SCENARIO, read_directory, run_small_study

from penlogit import __version__
from penlogit.datasets.scenarios import paper_scenario
from penlogit.errors import InputError
from penlogit.study import provenance, workers
from penlogit.study.methods import build_estimator, study_methods
from penlogit.study.store import read_results

CURRENT = provenance.get_environment()
LATER_RELEASE = CURRENT._replace(release="9.0.0")
OTHER_NUMPY = CURRENT._replace(versions=CURRENT.versions | {"numpy": "9.0.0"})
LIBRARY_METHODS = {"Logit": LogisticRegression()}


class UserClassifier(LogisticRegression):
    pass


class NonDeterministicClassifier(LogisticRegression):
    repeatable = False


def set_environment(monkeypatch, environment):
    monkeypatch.setattr(provenance, "get_environment", lambda: environment)


def change_fit_results(monkeypatch, estimator_class=LogisticRegression):
    """Make `estimator_class.fit` ignore five rows, as an edit to its code might."""
    fit = LogisticRegression.fit
    monkeypatch.setattr(estimator_class, "fit", lambda self, X, y: fit(self, X[5:], y[5:]))


@pytest.mark.parametrize("environment", [CURRENT, OTHER_NUMPY, LATER_RELEASE])
def test_extending_is_rejected_if_recomputed_rows_differ(tmp_path, monkeypatch, environment):
    run_small_study(tmp_path, 2)
    expected_files = read_directory(tmp_path)
    set_environment(monkeypatch, environment)
    change_fit_results(monkeypatch)
    with pytest.raises(InputError, match="no longer gives the results of Logit in .* 2 of 2"):
        run_small_study(tmp_path, 3)
    assert read_directory(tmp_path) == expected_files


def test_adding_a_method_verifies_the_other_requested_methods(tmp_path, monkeypatch):
    run_small_study(tmp_path, 2, methods=LIBRARY_METHODS)
    change_fit_results(monkeypatch)
    with pytest.raises(InputError, match="no longer gives the results of Logit in"):
        run_small_study(tmp_path, 2, methods=LIBRARY_METHODS | {"New": LogisticRegression()})


@pytest.mark.parametrize("environment", [OTHER_NUMPY, LATER_RELEASE])
def test_extending_in_another_environment_is_logged_and_recorded(
    tmp_path, monkeypatch, caplog, recorded_fits, environment
):
    run_small_study(tmp_path, 1, methods=LIBRARY_METHODS)
    set_environment(monkeypatch, environment)
    results = run_small_study(tmp_path, 2, methods=LIBRARY_METHODS)
    assert "1 of 1 recomputed rows agree" in caplog.text
    manifest = json.loads((tmp_path / "study.json").read_text())
    recorded = [(manifest["releases"][key], manifest["code"][key]) for key in results.code]
    assert recorded == [CURRENT, environment]
    recorded_fits.clear()
    run_small_study(tmp_path, 2, methods=LIBRARY_METHODS)
    assert recorded_fits == []


def test_extending_in_the_same_environment_logs_nothing(tmp_path, caplog):
    run_small_study(tmp_path, 1)
    assert run_small_study(tmp_path, 2).code.nunique() == 1
    assert caplog.text == ""


@pytest.mark.parametrize("replicates", [1, 2], ids=["reading", "extending"])
def test_edited_user_class_is_rejected(tmp_path, monkeypatch, replicates):
    methods = {"User": UserClassifier()}
    run_small_study(tmp_path, 1, methods=methods)
    change_fit_results(monkeypatch, UserClassifier)
    with pytest.raises(InputError, match="no longer gives the results of User"):
        run_small_study(tmp_path, replicates, methods=methods)


def test_reading_recomputes_only_user_code_and_writes_nothing(tmp_path, recorded_fits):
    expected = run_small_study(tmp_path, 5)
    expected_files = read_directory(tmp_path)
    recorded_fits.clear()
    pd.testing.assert_frame_equal(run_small_study(tmp_path, 5), expected)
    assert recorded_fits == [(0, "Logit"), (1, "Logit"), (2, "Logit")]
    assert read_directory(tmp_path) == expected_files


def test_reading_with_other_library_versions_is_verified(tmp_path, monkeypatch):
    expected = run_small_study(tmp_path, 2, methods=LIBRARY_METHODS)
    expected_files = read_directory(tmp_path)
    set_environment(monkeypatch, OTHER_NUMPY)
    pd.testing.assert_frame_equal(run_small_study(tmp_path, 2, methods=LIBRARY_METHODS), expected)
    change_fit_results(monkeypatch)
    with pytest.raises(InputError, match="no longer gives"):
        run_small_study(tmp_path, 2, methods=LIBRARY_METHODS)
    assert read_directory(tmp_path) == expected_files


@pytest.mark.parametrize("stored_release", [__version__, "0.1.0"])
def test_earlier_release_is_read_as_stored_but_not_extended(
    tmp_path, monkeypatch, caplog, stored_release
):
    expected = run_small_study(tmp_path, 2)
    if stored_release == "0.1.0":  # It recorded neither itself nor the Python version.
        manifest_path = tmp_path / "study.json"
        manifest = json.loads(manifest_path.read_text())
        del manifest["releases"], manifest["code"][CURRENT.key]["python"]
        manifest_path.write_text(json.dumps(manifest))
    expected_files = read_directory(tmp_path)
    set_environment(monkeypatch, LATER_RELEASE)
    change_fit_results(monkeypatch)
    pd.testing.assert_frame_equal(run_small_study(tmp_path, 2), expected)
    assert f"computed by penlogit {stored_release}" in caplog.text
    with pytest.raises(InputError, match="no longer gives"):
        run_small_study(tmp_path, 3)
    assert read_directory(tmp_path) == expected_files


def test_source_hash_in_the_manifest_is_ignored_and_preserved(tmp_path, recorded_fits):
    run_small_study(tmp_path, 1, methods=LIBRARY_METHODS)
    manifest_path = tmp_path / "study.json"
    text = manifest_path.read_text().replace('"python"', '"source": "8f2a37f0f9", "python"')
    manifest_path.write_text(text.replace(CURRENT.key, "0f8691d347"))
    recorded_fits.clear()
    run_small_study(tmp_path, 1, methods=LIBRARY_METHODS)
    assert recorded_fits == []
    run_small_study(tmp_path, 2, methods=LIBRARY_METHODS)
    assert json.loads(manifest_path.read_text())["code"]["0f8691d347"]["source"] == "8f2a37f0f9"


def test_non_repeatable_estimator_is_not_recomputed(tmp_path, recorded_fits):
    methods = {"Random": NonDeterministicClassifier()}
    for replicates in (1, 1, 2):
        run_small_study(tmp_path, replicates, methods=methods)
    assert recorded_fits == [(0, "Random"), (1, "Random")]
    assert len(read_results(tmp_path)) == 2


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), False),
        (make_pipeline(FunctionTransformer(np.tanh), LogisticRegression()), False),
        (make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression()), True),
        (make_pipeline(StandardScaler(), UserClassifier()), True),
        (partial(lambda draw, alpha: LogisticRegression(alpha=alpha), alpha=1), True),
        (study_methods("GB-L", grouping=lambda draw: draw.groups)["GB-L"], True),
    ],
)
def test_user_code_is_detected_at_any_depth(method, expected):
    assert provenance.contains_user_code(method) is expected


def test_study_methods_contain_no_user_code():
    draw = paper_scenario(5).draw(40)
    methods = study_methods().values()
    estimators = [build_estimator(method, draw) for method in methods]
    assert not provenance.contains_user_code([*methods, *estimators])


def test_worker_with_another_release_is_rejected(monkeypatch):
    environments = iter([CURRENT, LATER_RELEASE])  # The submitting process's, then the worker's.
    monkeypatch.setattr(workers, "get_environment", lambda: next(environments))
    task = workers.Task(SCENARIO, 60, 0, LIBRARY_METHODS, 0)
    with pytest.raises(InputError, match="A worker has .*9.0.0"):
        list(workers.run_tasks([task], "Test", 1, None))
