"""Data with enough rows for the solver to process them in chunks and to subsample the Hessian."""

import numpy as np
import pytest
from examples import make_dataset
from optimality import compute_path_kkt_violation
from scipy import sparse

from penlogit import PenalizedLogitCV, logit_path

pytestmark = pytest.mark.filterwarnings("error")

# The solver processes dense rows in chunks of this size. From two chunks up, it estimates the
# Hessian from the first quarter of each.
CHUNK_ROW_COUNT = 4096
ROW_COUNT = 2 * CHUNK_ROW_COUNT + 803  # The last chunk is partial, and of odd length.
UNSAMPLED_ROWS = np.flatnonzero(np.arange(ROW_COUNT) % CHUNK_ROW_COUNT >= CHUNK_ROW_COUNT // 4)


def fit_and_check_path(X, y, penalty, tol=1e-3, **options):
    """Return a path, after asserting that it is complete, converged and optimal."""
    path = logit_path(X, y, penalty, alphas=12, tol=tol, **options)
    assert path.stop_reason == "completed"
    assert path.converged.all()
    assert compute_path_kkt_violation(X, y, penalty, path, **options) < 1.1 * tol
    return path


@pytest.mark.parametrize("penalty", ["elastic_net", "scad", "group_mcp", "group_bridge"])
@pytest.mark.parametrize("link, class_count", [("logit", 2), ("probit", 2), ("logit", 3)])
@pytest.mark.parametrize("tol", [1e-3, 1e-7])
def test_path_is_optimal(penalty, link, class_count, tol):
    X, y, groups = make_dataset(ROW_COUNT, 18, class_count=class_count)
    fit_and_check_path(X, y, penalty, tol, feature_groups=groups, link=link)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "group_lasso"])
def test_rare_indicators_outside_the_hessian_sample_converge(penalty):
    """The step is too long only in a late chunk, so backtracking must revert the earlier ones."""
    X, y, groups = make_dataset(ROW_COUNT, 18)
    nonzero_rows = UNSAMPLED_ROWS[-60:]
    X[:, 15:] = 0
    X[nonzero_rows, 15] = 1
    X[nonzero_rows[3:], 16] = 1
    X[nonzero_rows[:20], 17] = 1
    y[nonzero_rows] = np.arange(60) % 10 > 0
    path = fit_and_check_path(X, y, penalty, feature_groups=groups)
    assert path.coefs[-1, 15:].any()
    assert path.n_iter.max() < 20


@pytest.mark.parametrize("penalty", ["elastic_net", "group_lasso"])
def test_smooth_path_takes_one_newton_step_at_most_alphas(penalty):
    X, y, groups = make_dataset(ROW_COUNT, 60)
    assert logit_path(X, y, penalty, feature_groups=groups).n_iter.mean() < 1.5


def test_path_converges_when_the_hessian_sample_has_zero_weight():
    X, y, _ = make_dataset(ROW_COUNT, 18)
    sample_weight = np.bincount(UNSAMPLED_ROWS, minlength=ROW_COUNT)
    path = fit_and_check_path(X, y, "lasso", sample_weight=sample_weight)
    assert path.n_iter.max() < 20


def test_chunked_scores_match_unchunked_sparse_scores_for_any_n_jobs():
    X, y, _ = make_dataset(ROW_COUNT, 18)
    X, y = X[np.argsort(y)], np.sort(y)
    serial = PenalizedLogitCV(alphas=20, n_jobs=1).fit(X, y)
    parallel = PenalizedLogitCV(alphas=20, n_jobs=2).fit(X, y)
    assert np.array_equal(serial.held_out_decision_, parallel.held_out_decision_)
    assert np.array_equal(serial.coef_, parallel.coef_)

    unchunked = PenalizedLogitCV(alphas=serial.alphas_).fit(sparse.csr_array(X), y)
    expected = unchunked.cv_results_["mean_score"]
    assert serial.cv_results_["mean_score"] == pytest.approx(expected, abs=1e-3)
