"""Early stopping follows the rule in docs/api.md, and keeps the best alpha of the full grid.

The two `satisfies_*_rule` functions restate that rule, and share no code with the estimator.
"""

import numpy as np
import pytest
from examples import CONVEX_PENALTIES, make_dataset
from scipy import sparse

from penlogit import PenalizedLogitCV, logit_path
from penlogit.datasets.scenarios import paper_scenario

pytestmark = pytest.mark.filterwarnings("error")


def satisfies_convex_rule(losses):
    steps_since_best = len(losses) - 1 - losses.argmin()
    return steps_since_best >= 4 and losses[-1] > 1.002 * losses.min()


def satisfies_concave_rule(losses, standard_errors):
    steps_since_best = len(losses) - 1 - losses.argmin()
    rise, standard_error = losses[-1] - losses.min(), standard_errors[losses.argmin()]
    null_loss = losses[0]
    is_large_rise = rise > 12 * standard_error or losses[-1] > null_loss
    return (
        rise > 0.05 * losses.min()
        and rise > 2 * standard_error
        and steps_since_best >= (2 if is_large_rise else 6)
    )


def sample_scenario(scenario_number, row_count, replicate):
    data = paper_scenario(scenario_number).draw(row_count, replicate)
    return data.X, data.y, data.groups


def assert_stops_as_soon_as_the_rule_holds(dataset, penalty, alpha_count=100):
    """Sparse input is checked after every alpha, whereas dense input may run a few further."""
    X, y, groups = dataset
    model = PenalizedLogitCV(penalty, feature_groups=groups, alphas=alpha_count)
    results = model.fit(sparse.csr_array(X), y).cv_results_
    losses, standard_errors = -results["mean_score"], results["se_score"]
    stopping_points = [
        count
        for count in range(1, len(losses) + 1)
        if satisfies_concave_rule(losses[:count], standard_errors)
    ]
    assert model.stop_reason_ == "deviance rose"
    assert stopping_points == [len(losses)]


@pytest.mark.parametrize("penalty", ["mcp", "group_mcp", "group_scad"])
@pytest.mark.parametrize("replicate", range(3))
def test_concave_search_requires_a_rise_of_two_standard_errors(penalty, replicate):
    assert_stops_as_soon_as_the_rule_holds(sample_scenario(2, 200, replicate), penalty)


def test_concave_search_requires_a_rise_of_five_percent():
    # With this many rows, two standard errors are less than 5% of the loss.
    assert_stops_as_soon_as_the_rule_holds(make_dataset(3000, 300, density=0.1), "mcp")


@pytest.mark.parametrize("seed", [2, 3])
def test_concave_search_continues_for_six_steps_after_a_moderate_rise(seed):
    assert_stops_as_soon_as_the_rule_holds(make_dataset(150, 60, seed), "mcp", alpha_count=50)


@pytest.mark.parametrize("seed", range(2))
def test_concave_search_stops_sooner_above_the_null_deviance(seed):
    assert_stops_as_soon_as_the_rule_holds(make_dataset(150, 60, seed), "mcp", alpha_count=20)


@pytest.mark.parametrize("scenario_number, replicate", [(6, 0), (2, 1)])
def test_concave_search_stops_sooner_after_twelve_standard_errors(scenario_number, replicate):
    dataset = sample_scenario(scenario_number, 1000, replicate)
    assert_stops_as_soon_as_the_rule_holds(dataset, "group_mcp", alpha_count=20)


@pytest.mark.parametrize("penalty, replicate", [("group_mcp", 0), ("group_scad", 1)])
def test_concave_search_finds_the_minimum_after_a_transient_rise(penalty, replicate):
    X, y, groups = sample_scenario(2, 200, replicate)
    model = PenalizedLogitCV(penalty, feature_groups=groups).fit(X, y)
    alphas = model.alphas_[0] * np.geomspace(1, 0.01, 100)
    full_grid = PenalizedLogitCV(penalty, feature_groups=groups, alphas=alphas).fit(X, y)
    losses_until_best = -full_grid.cv_results_["mean_score"][: full_grid.best_index_]
    assert np.any(losses_until_best > 1.05 * np.minimum.accumulate(losses_until_best))
    assert model.stop_reason_ == "deviance rose"
    assert model.alpha_ == pytest.approx(full_grid.alpha_)


@pytest.mark.parametrize("penalty", CONVEX_PENALTIES)
def test_convex_search_stops_early_with_the_best_alpha_of_the_full_grid(penalty):
    X, y, groups = make_dataset(200, 30)
    model = PenalizedLogitCV(penalty, feature_groups=groups).fit(X, y)
    alphas = logit_path(X, y, penalty, feature_groups=groups).alphas
    full_grid = PenalizedLogitCV(penalty, feature_groups=groups, alphas=alphas).fit(X, y)
    assert (model.stop_reason_, full_grid.stop_reason_) == ("deviance rose", "completed")
    assert len(model.alphas_) < len(full_grid.alphas_) == 100
    assert satisfies_convex_rule(-model.cv_results_["mean_score"])
    assert model.alpha_ == pytest.approx(full_grid.alpha_)


def test_grid_is_extended_while_the_deviance_is_decreasing():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 2))
    y = 6 * X.sum(axis=1) + rng.logistic(size=3000) > 0
    model = PenalizedLogitCV().fit(X, y)
    assert model.alpha_ < 0.005 * model.alphas_[0]
