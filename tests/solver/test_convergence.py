"""Ill-conditioned problems on which every fold must converge within the default `max_iter`."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from penlogit import PenalizedLogitCV, logit_path
from penlogit.datasets.scenarios import paper_scenario

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "scenario_number, row_count, replicate", [(2, 200, 5), (3, 200, 376), (5, 1000, 266)]
)
def test_group_mcp_converges_with_a_nearly_zero_group(scenario_number, row_count, replicate):
    data = paper_scenario(scenario_number).draw(row_count, replicate)
    cv = PredefinedSplit(data.folds)
    model = PenalizedLogitCV("group_mcp", feature_groups=data.groups, cv=cv)
    assert not model.fit(data.X, data.y).cv_results_["n_unconverged"].any()


@pytest.mark.parametrize("row_count, replicate", [(200, 7007), (500, 7008), (1000, 7002)])
def test_composite_mcp_converges_where_over_relaxation_cycles(row_count, replicate):
    data = paper_scenario(5).draw(row_count, replicate)
    model = PenalizedLogitCV("composite_mcp", feature_groups=data.groups, cv=data.folds)
    assert not model.fit(data.X, data.y).cv_results_["n_unconverged"].any()


@pytest.mark.parametrize("seed", [2, 20, 39, 115])
def test_group_mcp_converges_with_a_column_duplicated_in_two_groups(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((700, 150)) + 2 * rng.standard_normal((700, 1))
    X[:, 1] = X[:, 0]
    y = X[:, :6] @ rng.normal(0, 0.7, 6) + rng.logistic(size=700) > 0
    model = PenalizedLogitCV("group_mcp", feature_groups=rng.permutation(150), alphas=10)
    assert not model.fit(X, y).cv_results_["n_unconverged"].any()


@pytest.mark.parametrize(
    "penalty, seed, max_iter", [("composite_mcp", 1, 1000), ("group_scad", 2, 100)]
)
def test_sparse_columns_that_separate_a_few_rows_do_not_stall_the_others(penalty, seed, max_iter):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((1000, 2000), density=0.006, rng=rng, data_sampler=rng.standard_normal)
    X = X.tocsr()
    y = X[:, :40] @ rng.choice([-5.0, 5.0], 40) + rng.logistic(size=1000) > 0
    groups = np.arange(2000) // 5
    alpha_max = logit_path(X, y, penalty, alphas=1, feature_groups=groups).alphas[0]
    alphas = alpha_max * np.geomspace(1, 0.35, 24)
    path = logit_path(X, y, penalty, alphas=alphas, feature_groups=groups, max_iter=max_iter)
    assert len(path.alphas) == 24 and path.converged.all()
