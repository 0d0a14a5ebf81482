"""Reduced-precision arithmetic on dense input stays within the tolerance.

Sparse input is always processed in float64, so it is the reference.
"""

import numpy as np
import pytest
from examples import make_dataset
from optimality import compute_path_kkt_violation
from scipy import sparse

from penlogit import PenalizedLogitCV, logit_path

pytestmark = pytest.mark.filterwarnings("error")


def make_data_with_low_order_signal(row_count=6000, feature_count=120):
    """Return X, y and weights for which rounding errors in X are correlated with y.

    The fractional part of every value encodes the class, so rounding biases each gradient instead
    of averaging out. The columns have mean zero, and one outlier row has weight zero.
    """
    rng = np.random.default_rng(0)
    X = np.rint(600 * rng.standard_normal((row_count // 2, feature_count)))
    eta = X[:, :30] @ np.linspace(0.5, 0.05, 30) / 600
    y = eta + rng.logistic(size=row_count // 2) > 0
    X += 0.49 * np.where(y, 1, -1)[:, None]
    outlier_row = np.full(feature_count, 32767)
    sample_weight = np.append(np.ones(row_count), 0)
    return np.vstack([X, -X, outlier_row]), np.concatenate([y, ~y, [True]]), sample_weight


def compute_dense_and_sparse_scores(X, y, penalty, sample_weight=None, **options):
    """Return the cross-validation scores for `X` and for its sparse copy."""
    model = PenalizedLogitCV(penalty, alphas=np.geomspace(0.2, 0.005, 12), **options)
    dense_scores = model.fit(X, y, sample_weight).cv_results_["mean_score"]
    sparse_scores = model.fit(sparse.csr_array(X), y, sample_weight).cv_results_["mean_score"]
    return dense_scores, sparse_scores


@pytest.mark.parametrize("penalty", ["lasso", "scad", "group_lasso"])
def test_cross_validated_path_is_optimal_for_the_exact_data(penalty):
    X, y, sample_weight = make_data_with_low_order_signal()
    groups = np.arange(120) // 2
    alphas = np.geomspace(0.1, 0.01, 200)
    model = PenalizedLogitCV(penalty, alphas=alphas, cv=3, feature_groups=groups)
    path = model.fit(X, y, sample_weight).path_
    violation = compute_path_kkt_violation(
        X, y, penalty, path, sample_weight=sample_weight, feature_groups=groups
    )
    assert violation < 1.1e-3


def test_tight_tolerance_applies_to_the_folds():
    X, y, sample_weight = make_data_with_low_order_signal(feature_count=30)
    actual, expected = compute_dense_and_sparse_scores(X, y, "lasso", sample_weight, tol=1e-5, cv=3)
    assert actual == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
def test_column_with_an_extreme_outlier_keeps_its_precision(penalty):
    X, y, groups = make_dataset(600, 60)
    X[0, :3] = 1e6
    sample_weight = np.append(0, np.ones(599))
    actual, expected = compute_dense_and_sparse_scores(
        X, y, penalty, sample_weight, feature_groups=groups
    )
    assert actual == pytest.approx(expected, abs=1e-3)


def test_group_resolves_the_difference_of_nearly_collinear_columns():
    X, y, groups = make_dataset(600, 60)
    X[:, 3] = X[:, 4] + 1e-4 * (y + 0.5 * X[:, 3])
    actual, expected = compute_dense_and_sparse_scores(X, y, "group_lasso", feature_groups=groups)
    assert actual == pytest.approx(expected, abs=1e-3)
    path = logit_path(X, y, "group_lasso", feature_groups=groups)
    assert compute_path_kkt_violation(X, y, "group_lasso", path, feature_groups=groups) < 1.1e-3


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("difference_scale", [1e-4, 1e-3])
def test_folds_converge_with_nearly_collinear_columns(seed, difference_scale):
    X, y, groups = make_dataset(600, 60, seed)
    X[:, 3] = X[:, 4] + difference_scale * (y + 0.5 * X[:, 3])
    model = PenalizedLogitCV("group_lasso", feature_groups=groups).fit(X, y)
    assert not model.cv_results_["n_unconverged"].any()
