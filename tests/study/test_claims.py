"""The decision rules and the claims, on synthetic results."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from penlogit.evaluation.methods import PAPER_METHODS
from penlogit.study import claims, sensitivity
from penlogit.study.arrhythmia.store import CaseStudyMetrics
from penlogit.study.store import KEY_COLUMNS
from penlogit.study.verdicts import Difference, combine_outcomes, compute_std_pseudovalues


@pytest.fixture(scope="module")
def results():
    """Return results in which GB-L is best, and scenario 3 adds two points to every accuracy."""
    methods = [*PAPER_METHODS, "Best possible"]
    base_accuracy = dict(zip(methods, [60, 85, 83, 84, 87, 92], strict=True))
    gain_per_1000_rows = dict(zip(methods, [4, 2, 2, 2, 2, 0], strict=True))
    table = pd.DataFrame(
        product(range(1, 7), (200, 500, 1000), range(20), methods), columns=KEY_COLUMNS
    )
    gain = table.n / 1000 * table.method.map(gain_per_1000_rows)
    noise = np.random.default_rng(0).normal(0, 0.05, len(table))
    accuracy = (table.method.map(base_accuracy) + gain + 2 * (table.scenario == 3) + noise) / 100
    return table.assign(test_accuracy=accuracy, train_accuracy=accuracy, n_variables=10.0)


@pytest.mark.parametrize(
    ("interval", "superiority", "non_inferiority"),
    [
        ((2, 1, 3), "met", "met"),
        ((0.4, 0.3, 0.5), "not met", "met"),
        ((-0.4, -0.6, -0.2), "not met", "met"),
        ((-2, -3, -1), "not met", "not met"),
        ((0.4, -1, 1.8), "unclear", "unclear"),
        ((1, -0.2, 2.2), "unclear", "met"),
        ((1, np.nan, np.nan), "unclear", "unclear"),
    ],
)
def test_difference_below_the_margin_is_a_tie(interval, superiority, non_inferiority):
    assert Difference(*interval).evaluate_superiority(0.5) == superiority
    assert Difference(*interval).evaluate_non_inferiority(0.5) == non_inferiority


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        (["met", "met"], "holds"),
        (["met", "not met", "unclear"], "partly holds"),
        (["not met", "unclear"], "does not hold"),
        (["met", "unclear"], "cannot be told"),
        (["not met", "unclear", "unclear"], "cannot be told"),
    ],
)
def test_outcomes_combine_into_verdicts(outcomes, expected):
    assert combine_outcomes(outcomes) == expected


def test_interval_matches_the_one_sample_t_interval():
    values = pd.Series(np.random.default_rng(1).normal(size=12))
    actual = Difference.from_replicates(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (actual.low, actual.high) == pytest.approx(expected)


def test_pseudovalues_give_the_std_and_its_jackknife_error():
    values = pd.Series(np.random.default_rng(1).normal(size=12))
    leave_one_out_std = np.array([values.drop(index).std() for index in values.index])
    pseudovalues = compute_std_pseudovalues(values.to_frame())[0]
    assert pseudovalues.mean() == pytest.approx(values.std())
    assert pseudovalues.sem() == pytest.approx(leave_one_out_std.std() * 11**0.5)


def test_simulation_verdicts_match_the_synthetic_effects(results):
    verdicts = claims.evaluate_claims(claims.build_comparisons(results))
    assert list(verdicts.verdict[[1, 3, 7]]) == ["holds"] * 3
    assert list(verdicts.verdict[[2, 4, 5]]) == ["partly holds"] * 3
    assert list(verdicts.verdict[[6, 8]]) == ["does not hold"] * 2
    # The Bayes accuracy rises as much in scenario 3, so the shortfall does not change.
    assert list(verdicts["on shortfall"][[4, 5]]) == ["does not hold"] * 2
    assert list(verdicts.verdict.loc[10:]) == ["cannot be told"] * 5


def test_arrhythmia_verdicts_use_the_case_study_intervals(results):
    accuracy = dict.fromkeys([*PAPER_METHODS, "GB-L, gMCP-L averaged"], 0.77)
    accuracy |= {"gMCP-L": 0.65, "NET + SVM": 0.76, "GB-L or gMCP-L": 0.70}
    # The negative scale makes the least accurate method select the most features.
    scales = {"accuracy": 1, "train_accuracy": 1, "sensitivity": 1, "size": -100}
    scores = {
        (method, metric): accuracy[method] * scales[metric]
        for method, metric in product(accuracy, scales)
    }
    differences = {
        (method, reference, metric): scores[method, metric] - scores[reference, metric]
        for method, reference, metric in product(accuracy, accuracy, scales)
    }

    def add_intervals(estimates):
        estimate = pd.Series(estimates)
        return pd.DataFrame({"estimate": estimate, "low": estimate - 0.04, "high": estimate + 0.04})

    selection = pd.DataFrame({"stability": 0.5}, index=list(accuracy))
    case_study = CaseStudyMetrics(add_intervals(scores), add_intervals(differences), selection)
    verdicts = claims.evaluate_claims(claims.build_comparisons(results, case_study)).verdict
    assert list(verdicts[[11, 12, 13, 14]]) == ["cannot be told", *["does not hold"] * 2, "holds"]


def test_variant_is_compared_on_the_same_replicates(results):
    subset = results.query("method == 'GB-L' and replicate < 10")
    variants = {"degraded": subset.assign(test_accuracy=subset.test_accuracy - 0.1)}
    table = sensitivity.compare_verdicts(results, variants).loc["degraded"]
    assert list(table.loc[7, ["replicates", "before", "after"]]) == [10, "holds", "partly holds"]
    assert list(table.reversed[[1, 7]]) == [0, 30]
    effect = sensitivity.estimate_effects(results, variants).loc["degraded", "GB-L"]
    assert effect.estimate == pytest.approx(-10)
