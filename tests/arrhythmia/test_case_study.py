"""The case study's metrics and tables, on synthetic fits with known results."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from penlogit.errors import InputError
from penlogit.evaluation.nested import FoldFit, cross_fit, run_nested_cv
from penlogit.study.arrhythmia import comparison, tables
from penlogit.study.arrhythmia.metrics import compute_metrics, summarize_selection
from penlogit.study.arrhythmia.store import FILE_NAME, load_metrics, save_metrics

Y = np.arange(100) % 5 < 2


@pytest.fixture(scope="module")
def validation():
    """GB-L detects half of the positives, gMCP-L the other half, and the additive model all."""
    is_first_half = np.arange(100) % 5 == 0
    probabilities = {
        "GB-L": np.where(is_first_half, 0.9, np.where(Y, 0.3, 0.1)),
        "gMCP-L": np.where(Y & ~is_first_half, 0.6, 0.2),
        "Additive": np.where(Y, 0.8, 0.2),
    }

    def fit_fold(train, test):
        selected = {"GB-L": [100, 101], "gMCP-L": list(test), "Additive": list(range(13))}
        return {
            name: FoldFit(values[train], values[test], selected[name], inner_risk=values[train])
            for name, values in probabilities.items()
        }

    result = cross_fit(fit_fold, Y, fold_count=5, repeat_count=2)
    result.add_derived_method(
        "maximum", lambda fits, _: comparison.combine_group_methods(fits, np.max)
    )
    return result


def test_maximum_probability_detects_the_positives_of_both_methods(validation):
    scores = validation.summarize_metrics()["estimate"]
    assert scores["GB-L", "sensitivity"] == scores["gMCP-L", "sensitivity"] == 0.5
    assert scores["maximum", "accuracy"] == 1
    assert scores["maximum", "size"] == 22


def test_youden_threshold_uses_only_the_inner_fold_probabilities():
    inner_probability = np.where(Y, 0.3, 0.1)
    fit = FoldFit(np.where(Y, 0.9, 0.7), np.array([0.95]), [], inner_risk=inner_probability)
    assert comparison.apply_youden_threshold({"GB-L": fit}, Y).threshold == pytest.approx(0.2)


def test_stability_is_one_for_a_fixed_selection_and_near_zero_for_a_random_one(validation):
    stability = summarize_selection(validation, 100)["stability"]
    assert stability["GB-L"] == 1
    assert abs(stability["gMCP-L"]) < 0.15


def test_paper_table_labels_accuracy_by_class(validation):
    row = tables.build_paper_table(validation, ["GB-L"]).loc["GB-L"]
    assert row["Test"].to_dict() == {"Disease": 50, "Normal": 100, "All": 80, "Variables": 2}
    assert row["Training", "All"] == pytest.approx(80)
    assert row["Paper's test", "Disease"] == pytest.approx(57.1)


def test_target_table_reports_met_and_missed_bounds(validation):
    table = tables.build_target_table(validation.summarize_metrics())
    assert table.loc["Variables"].tolist() == ["13.0", "≤ 15: met", "≤ 12: missed"]
    assert table.loc["Accuracy (%)", "Hope"] == "≥ 85: met"


@pytest.mark.parametrize(
    ("reference", "method", "expected"),
    [
        ("GB-L", "Additive", "higher"),
        ("Additive", "GB-L", "lower"),
        ("GB-L", "gMCP-L", "not clearly different"),
    ],
)
def test_difference_description_matches_the_interval(validation, reference, method, expected):
    differences = validation.compute_differences(reference)
    assert tables.describe_difference(differences, method, "accuracy").startswith(expected)


def test_differences_are_method_minus_reference(validation):
    differences = compute_metrics(validation, 100).differences
    assert differences.index.names == ["method", "reference", "metric"]
    assert differences.estimate["Additive", "GB-L", "accuracy"] == pytest.approx(0.2)
    assert differences.estimate["GB-L", "Additive", "train_sensitivity"] == pytest.approx(-0.5)


def test_training_standard_error_is_computed_over_patients(validation):
    scores = compute_metrics(validation, 100).scores
    assert scores.se["GB-L", "train_accuracy"] == pytest.approx(np.sqrt(0.16 / 99))


def test_metrics_round_trip_through_the_store(validation, tmp_path):
    assert load_metrics(tmp_path) is None
    metrics = compute_metrics(validation, 100)
    save_metrics(metrics, tmp_path)
    for actual, expected in zip(load_metrics(tmp_path), metrics, strict=True):
        pd.testing.assert_frame_equal(actual, expected, rtol=1e-14, atol=1e-14)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', '{"format": 2}'])
def test_corrupted_or_newer_metrics_file_is_rejected(tmp_path, content):
    (tmp_path / FILE_NAME).write_text(content)
    with pytest.raises(InputError, match=f"{FILE_NAME} cannot be used"):
        load_metrics(tmp_path)


def test_unconverged_fits_are_counted():
    X = np.random.default_rng(0).standard_normal((100, 3)) + Y[:, None]
    methods = {"default": LogisticRegression(), "max_iter_1": LogisticRegression(max_iter=1)}
    description = tables.describe_convergence(
        run_nested_cv(methods, X, Y, fold_count=3, repeat_count=1)
    )
    assert "3 of max_iter_1's" in description
    assert "default" not in description
