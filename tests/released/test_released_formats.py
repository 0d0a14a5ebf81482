"""Files written by a released version load completely and give the same numbers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from penlogit import load_model
from penlogit.study import workers
from penlogit.study.runner import run_study
from penlogit.study.store import read_results

FIXTURES = Path(__file__).parent / "0.5.0"


@pytest.mark.parametrize("name", ["linear", "additive"])
def test_version_1_model_gives_stored_probabilities(name, tmp_path):
    expected = pd.read_csv(FIXTURES / "probabilities.csv")[name]
    model = load_model(FIXTURES / f"{name}.json")
    model.save(tmp_path / "migrated.json")
    for loaded_model in (model, load_model(tmp_path / "migrated.json")):
        actual = loaded_model.predict_proba(FIXTURES / "patients.csv", extrapolate=True)[:, 1]
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-14)


def test_version_1_model_withholds_only_the_row_out_of_range():
    expected = pd.read_csv(FIXTURES / "probabilities.csv")["additive"]
    actual = load_model(FIXTURES / "additive.json").predict_table(FIXTURES / "patients.csv")
    np.testing.assert_allclose(actual.probability[:39], expected[:39], rtol=0, atol=1e-14)
    assert np.isnan(actual.probability[39])
    assert "potassium = 43" in actual.note[39]


@pytest.mark.parametrize("name", ["linear", "additive"])
def test_version_1_model_keeps_every_field(name):
    stored = json.loads((FIXTURES / f"{name}.json").read_text())
    loaded = json.loads(load_model(FIXTURES / f"{name}.json").format_json())
    for field in ("written_by", "method", "threshold", "intercept"):
        assert loaded[field] == stored[field]
    for field in ("outcome", "development"):
        assert stored[field].items() <= loaded[field].items()
    for stored_variable, loaded_variable in zip(
        stored["variables"], loaded["variables"], strict=True
    ):
        assert stored_variable.pop("fill") == loaded_variable["typical"]
        assert stored_variable.items() <= loaded_variable.items()


def test_version_1_level_that_is_now_a_missing_marker_keeps_its_coefficient(tmp_path):
    for name in ("linear.json", "patients.csv"):
        (tmp_path / name).write_text((FIXTURES / name).read_text().replace("current", ".a"))
    actual = load_model(tmp_path / "linear.json").predict_proba(tmp_path / "patients.csv")[:, 1]
    expected = pd.read_csv(FIXTURES / "probabilities.csv")["linear"]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-14)


def test_version_1_study_loads_with_stored_values(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(workers, "run_replicate", lambda *_: pytest.fail("a row was computed"))
    directory = shutil.copytree(FIXTURES / "study", tmp_path / "study")
    expected = pd.read_csv(directory / "results.csv.gz").dropna(axis=1, how="all")
    assert len(expected) == 28
    key_columns = ["scenario", "replicate", "method"]
    for actual in (read_results(directory), run_study(directory, 2, scenarios=[1, 6], sizes=[200])):
        actual = actual.sort_values(key_columns, ignore_index=True)[expected.columns]
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
    assert "computed by penlogit 0.5.0" in caplog.text
    assert sorted(path.name for path in directory.iterdir()) == ["results.csv.gz", "study.json"]
    for name in ("results.csv.gz", "study.json"):
        assert (directory / name).read_bytes() == (FIXTURES / "study" / name).read_bytes()
