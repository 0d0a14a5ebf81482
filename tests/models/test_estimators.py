"""The linear estimators' scikit-learn interface, summaries, plots and import cost."""

import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from examples import ALL_PENALTIES, make_dataset
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from penlogit import PenalizedLogit, PenalizedLogitCV

X, y, GROUPS = make_dataset()
FRAME = pd.DataFrame(X).add_prefix("x")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        PenalizedLogit(),
        # The checks use 15 separable rows, on which SCAD has no finite solution at a small alpha.
        PenalizedLogit("scad", alpha=0.15, tol=1e-10),
        PenalizedLogit("lasso", link="probit"),
        PenalizedLogit("group_bridge", feature_groups="cluster"),
        PenalizedLogitCV(),
        PenalizedLogitCV("group_lasso", feature_groups="cluster"),
    ],
    ids=repr,
)
def test_scikit_learn_estimator_checks_pass(model):
    results = check_estimator(model, on_fail=None)
    assert len(results) > 50
    failures = {
        result["check_name"]: result["exception"]
        for result in results
        if result["status"] == "failed"
    }
    assert failures == {}


def test_weights_equal_repeated_rows_within_scikit_learn_tolerance_for_any_seed():
    y = np.arange(15) % 3
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, counts, order = rng.random((15, 30)), rng.integers(1, 5, 15), rng.permutation(15)
        weighted = PenalizedLogit().fit(X[order], y[order], counts[order])
        repeated = PenalizedLogit().fit(X.repeat(counts, axis=0), y.repeat(counts))
        difference = weighted.decision_function(X) - repeated.decision_function(X)
        assert np.abs(difference).max() < 1e-9, f"{seed=}"


@pytest.fixture(scope="module", params=ALL_PENALTIES)
def frame_model(request):
    """Return a cross-validated model fitted to `FRAME`, for each penalty."""
    groups = {"first": ["x0", "x1", "x2"]}
    return PenalizedLogitCV(request.param, feature_groups=groups).fit(FRAME, y)


def test_summary_lists_selected_features_by_name(frame_model):
    summary = frame_model.summary().set_index("term")
    assert list(frame_model.selected_features_) == list(FRAME.columns[frame_model.coef_[0] != 0])
    assert list(summary.index) == ["intercept", *frame_model.selected_features_]
    assert list(summary) == ["group", "class", "reference_class", "coefficient", "odds_ratio"]
    assert "first" in set(summary.group)
    assert np.allclose(np.log(summary.odds_ratio), summary.coefficient)


def test_unpickled_and_cloned_models_predict_identically(frame_model):
    expected = frame_model.predict_proba(FRAME)
    assert np.array_equal(pickle.loads(pickle.dumps(frame_model)).predict_proba(FRAME), expected)
    assert np.array_equal(clone(frame_model).fit(FRAME, y).predict_proba(FRAME), expected)


def test_predict_rejects_reordered_columns(frame_model):
    with pytest.raises(ValueError, match="feature names"):
        frame_model.predict(FRAME.iloc[:, ::-1])


def test_refit_with_a_penalty_removes_p_values():
    model = PenalizedLogit(None).fit(X[:, :3], y)
    assert "p_value" in model.summary()
    assert "p_value" not in model.set_params(penalty="lasso").fit(X, y).summary()


@pytest.mark.parametrize("penalty", ["lasso", "scad", "group_mcp", "elastic_net"])
def test_select_from_model_keeps_nonzero_features_in_a_grid_search(penalty):
    selector = SelectFromModel(PenalizedLogit(penalty, feature_groups=GROUPS), threshold=1e-12)
    pipeline = make_pipeline(selector, PenalizedLogit("ridge"))
    grid = {"selectfrommodel__estimator__alpha": [0.05, 0.08]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(FRAME, y)
    best_selector = search.best_estimator_[0]
    expected = list(FRAME.columns[best_selector.estimator_.coef_[0] != 0])
    assert 0 < len(expected) < FRAME.shape[1]
    assert list(best_selector.get_feature_names_out()) == expected


@pytest.mark.parametrize("class_count", [2, 3])
def test_plots_show_every_active_feature_and_the_minimum_deviance(class_count):
    X, y, _ = make_dataset(class_count=class_count)
    frame = pd.DataFrame(X).add_prefix("$x_").add_suffix("_$")  # Invalid as mathtext.
    model = PenalizedLogitCV(l1_ratio=[0.5, 1]).fit(frame, y)
    path_axes, cv_axes = model.plot_path(), model.plot_cv()

    active_count = np.count_nonzero(model.path_.compute_standardized_coefs().any(axis=0))
    assert len(path_axes.lines) == active_count + 1  # One more line marks `alpha_`.
    min_plotted_deviance = min(line.get_ydata().min() for line in cv_axes.lines[:2])
    assert min_plotted_deviance == pytest.approx(-2 * model.cv_results_["mean_score"].max())
    for axes in (path_axes, cv_axes, PenalizedLogit("mcp").fit(X, y).plot_path()):
        axes.figure.canvas.draw()
    plt.close("all")


def test_fit_in_a_new_process_neither_compiles_nor_imports_optional_libraries():
    """Compilation is announced on standard error, which must therefore be empty."""
    program = """
import sys
import numpy as np, scipy.sparse
from penlogit import PenalizedLogitCV
X = np.random.default_rng(0).standard_normal((200, 30))
X.flags.writeable = False
for penalty in ("lasso", "group_mcp", "group_bridge"):
    for matrix in (X, scipy.sparse.csr_array(X)):
        model = PenalizedLogitCV(penalty, feature_groups=np.arange(30) // 3, alphas=5)
        model.fit(matrix, X[:, 0] > 0).fit(matrix, np.arange(200) % 3).summary()
assert not {"matplotlib", "statsmodels"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "statement, library",
    [("import penlogit.cli", "numpy"), ("from penlogit import analyze, load_model", "sklearn")],
)
def test_slow_libraries_are_imported_lazily(statement, library):
    program = f"{statement}; import sys; assert {library!r} not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    "model",
    [PenalizedLogit("ridge", alpha=1e-9), PenalizedLogitCV("lasso", alphas=[1e-9])],
    ids=["fixed", "cv"],
)
def test_softmax_odds_ratios_are_against_the_reference_class(model):
    X, class_indices, _ = make_dataset(400, 6, class_count=3)
    labels = np.array(["absent", "mild", "severe"])[class_indices]
    summary = model.fit(X, labels).summary()
    assert set(summary.reference_class) == {"absent"}
    assert list(summary["class"]) == ["mild"] * 7 + ["severe"] * 7
    # Row 0 is the origin, and row j + 1 is one unit along column j.
    probability = model.predict_proba(np.vstack([np.zeros(6), np.eye(6)]))
    odds = probability[:, 1:] / probability[:, :1]
    expected = np.vstack([odds[0], odds[1:] / odds[0]]).T.ravel()
    assert summary.odds_ratio.to_numpy() == pytest.approx(expected)
    maximum_likelihood = PenalizedLogit(None).fit(X, labels).summary()
    pd.testing.assert_frame_equal(summary, maximum_likelihood[summary.columns], rtol=1e-4)
