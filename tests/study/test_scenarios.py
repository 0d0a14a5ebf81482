"""The distributions, seeds and validation of the scenarios."""

import numpy as np
import pandas as pd
import pytest

from penlogit.datasets.scenarios import Normal, Scenario, autoregressive, paper_scenario
from penlogit.errors import InputError


def build_expected_covariance(number):
    lag = abs(np.subtract.outer(np.arange(300), np.arange(300)))
    if number <= 3:
        return [0.1, 0.5, 0.8][number - 1] ** lag
    groups = np.repeat(range(60), 5) if number == 5 else np.repeat(range(74), [5] * 4 + [4] * 70)
    return np.where(lag == 0, 1, 0.6 ** abs(np.subtract.outer(groups, groups)) / 2)


@pytest.mark.parametrize("number", [1, 2, 3, 5, 6])
def test_large_sample_has_the_specified_moments(number):
    draw = paper_scenario(number).draw(10_000)
    assert np.abs(draw.X.mean(axis=0)).max() < 0.045
    assert np.abs(np.cov(draw.X.T) - build_expected_covariance(number)).max() < 0.06
    probability = 1 / (1 + np.exp(-draw.X @ draw.scenario.coef))
    for is_in_bin in (
        probability < 0.2,
        (probability > 0.2) & (probability < 0.5),
        probability > 0.5,
    ):
        assert draw.y[is_in_bin].mean() == pytest.approx(probability[is_in_bin].mean(), abs=0.06)


def test_scenario_4_is_collinear_and_has_a_minimal_support_of_six():
    scenario = paper_scenario(4)
    X = scenario.draw(200).X
    np.testing.assert_allclose(X[:, 0], 2 * X[:, 1] + 4 * X[:, 2] + 2 * X[:, 3], atol=1e-12)
    np.testing.assert_allclose(X @ scenario.minimal_coef, X @ scenario.coef, atol=1e-12)
    assert [len(paper_scenario(number).support) for number in range(1, 7)] == [8, 8, 8, 6, 10, 15]


def test_seed_depends_on_scenario_size_and_replicate():
    def draw_first_value(number, n, replicate):
        return paper_scenario(number).draw(n, replicate).X[0, 0]

    assert draw_first_value(1, 50, 3) == np.random.default_rng([3, 1, 50]).standard_normal()
    seeds = [(1, 50, 3), (2, 50, 3), (1, 51, 3), (1, 50, 4)]
    assert len({draw_first_value(*seed) for seed in seeds}) == 4


def test_export_writes_data_folds_and_groups(tmp_path):
    draw = paper_scenario(1).draw(100, 2)
    draw.export(tmp_path)
    data = pd.read_csv(tmp_path / "data.csv")
    variables = pd.read_csv(tmp_path / "variables.csv")
    np.testing.assert_allclose(data[variables.variable], draw.X, atol=1e-14)
    np.testing.assert_array_equal(data.y, draw.y)
    assert sorted(set(data.fold)) == list(range(1, 11))
    assert np.ptp(data.groupby("fold").y.sum()) <= 1
    assert len(set(zip(variables.group, draw.groups, strict=True))) == variables.group.max() == 60


@pytest.mark.parametrize(
    ("construct", "message"),
    [
        (lambda: paper_scenario(7), "1 to 6"),
        (lambda: Scenario("mine", "", autoregressive(0.5, 2), [1, 2]), "positive integer"),
        (lambda: Scenario(7, "", autoregressive(0.5, 3), [1, 2]), "2 coefficients"),
        (lambda: Scenario(7, "", autoregressive(0.5, 2), [1, 2], groups=[0]), "group label"),
        (lambda: Normal.with_covariance(np.ones((2, 2))), "positive definite"),
    ],
)
def test_invalid_scenario_is_rejected(construct, message):
    with pytest.raises(InputError, match=message):
        construct()
