"""Results depend on neither `n_jobs` nor uninitialized memory, and no thread outlives a fit."""

import gc
import threading

import numpy as np
import pytest
from examples import choose_moderate_alpha, make_dataset
from scipy import sparse

from penlogit import PenalizedLogitCV
from penlogit.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

REPRESENTATIVE_PENALTIES = ["elastic_net", "scad", "group_mcp", "group_bridge"]
# Over 100,000 elements. Below that the solver may ignore `n_jobs`.
THREADED_SHAPE = (600, 210)
# Over 2 million elements (times the classes, for softmax), so that the full gradient, and not only
# the folds, may be divided among the threads.
LARGE_SHAPE = (2100, 1000)
LARGE_SOFTMAX_SHAPE = (1400, 500)
JOIN_TIMEOUT_SECONDS = 60


def assert_identical_for_any_n_jobs(model, X, y):
    def compute_results(n_jobs):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        return {
            "coef": model.coef_,
            "intercept": model.intercept_,
            "path_coefs": model.path_.coefs,
            "held_out_decision": model.held_out_decision_,
            **model.cv_results_,
        }

    expected = compute_results(n_jobs=1)
    assert expected["path_coefs"].any()
    for n_jobs in (2, 5, 16):
        np.testing.assert_equal(compute_results(n_jobs), expected, err_msg=f"{n_jobs=}")


@pytest.fixture
def started_threads(monkeypatch):
    """Return a list that receives every thread started during the test."""
    threads = []
    start_thread = threading.Thread.start

    def record_and_start(thread):
        threads.append(thread)
        start_thread(thread)

    monkeypatch.setattr(threading.Thread, "start", record_and_start)
    # tqdm's monitor is one thread for the whole process, and is not started by the solver.
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    return threads


def assert_threads_exit(threads):
    gc.collect()
    for thread in threads:
        thread.join(JOIN_TIMEOUT_SECONDS)
        assert not thread.is_alive(), thread.name


@pytest.mark.parametrize("penalty", REPRESENTATIVE_PENALTIES)
@pytest.mark.parametrize("class_count, scoring", [(2, "neg_log_loss"), (3, "accuracy"), (2, "bic")])
def test_results_are_identical_for_any_n_jobs(penalty, class_count, scoring):
    X, y, groups = make_dataset(*THREADED_SHAPE, class_count=class_count)
    model = PenalizedLogitCV(penalty, feature_groups=groups, scoring=scoring)
    assert_identical_for_any_n_jobs(model, X, y)


@pytest.mark.parametrize("penalty", REPRESENTATIVE_PENALTIES)
@pytest.mark.parametrize(
    "shape, class_count, density",
    [
        pytest.param((60, 12), 2, 1, id="small"),
        pytest.param((12_000, 18), 2, 1, id="tall"),
        pytest.param((120, 18_000), 2, 1, id="wide"),
        pytest.param(LARGE_SHAPE, 2, 1, id="large"),
        pytest.param(LARGE_SHAPE, 2, 0.1, id="large_sparse"),
        pytest.param(LARGE_SOFTMAX_SHAPE, 3, 1, id="large_softmax"),
    ],
)
def test_results_are_identical_for_any_n_jobs_on_every_shape(penalty, shape, class_count, density):
    X, y, groups = make_dataset(*shape, class_count=class_count, density=density)
    if density < 1:
        X = sparse.csr_array(X)
    assert_identical_for_any_n_jobs(PenalizedLogitCV(penalty, feature_groups=groups, cv=5), X, y)


@pytest.mark.parametrize("penalty", REPRESENTATIVE_PENALTIES)
def test_bic_results_are_identical_for_any_n_jobs_on_large_data(penalty):
    X, y, groups = make_dataset(*LARGE_SHAPE)
    # BIC has no early stopping, and the end of a concave path is slow to converge.
    alphas = choose_moderate_alpha(X, y, penalty, feature_groups=groups) * np.geomspace(3, 0.5, 20)
    model = PenalizedLogitCV(penalty, feature_groups=groups, alphas=alphas, scoring="bic")
    assert_identical_for_any_n_jobs(model, X, y)


@pytest.mark.parametrize("shape", [THREADED_SHAPE, LARGE_SHAPE])
def test_parallel_fit_starts_threads_and_leaves_none_running(shape, started_threads):
    X, y, _ = make_dataset(*shape)
    model = PenalizedLogitCV(n_jobs=3).fit(X, y)
    assert started_threads
    assert_threads_exit(started_threads)
    assert model.coef_.any()  # The estimator is still referenced, so it holds no thread.


@pytest.mark.parametrize("memory_order", "CF")
@pytest.mark.parametrize("row, column", [(0, 0), (-1, -1)])
def test_parallel_fit_reports_nan_and_leaves_no_thread_running(
    memory_order, row, column, started_threads
):
    X, y, _ = make_dataset(*THREADED_SHAPE)
    X = X.copy(memory_order)
    row, column = row % X.shape[0], column % X.shape[1]
    X[row, column] = np.nan
    with pytest.raises(InputError, match=rf"NaN.*column {column} \(row {row}\)"):
        PenalizedLogitCV(n_jobs=2).fit(X, y)
    assert_threads_exit(started_threads)


@pytest.mark.parametrize("penalty", ["ridge", "scad", "group_mcp", "group_bridge"])
@pytest.mark.parametrize("shape, class_count", [((61, 402), 2), ((61, 402), 3), ((4099, 12), 2)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_results_are_independent_of_uninitialized_memory(
    penalty, shape, class_count, container, monkeypatch
):
    X, y, groups = make_dataset(*shape, class_count=class_count)
    model = PenalizedLogitCV(penalty, feature_groups=groups, cv=3, alphas=20)

    def fit_with_fill_byte(fill_byte):
        def allocate_filled(*args, **options):
            array = np.zeros(*args, **options)
            if not array.dtype.hasobject:
                array.ravel("K").view(np.uint8)[:] = fill_byte
            return array

        monkeypatch.setattr(np, "empty", allocate_filled)
        model.fit(container(X), y)
        return model.cv_results_["mean_score"], model.coef_

    for expected, actual in zip(fit_with_fill_byte(0), fit_with_fill_byte(255), strict=True):
        assert np.array_equal(actual, expected)
