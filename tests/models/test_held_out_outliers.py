"""An outlier in a held-out row, such as a data-entry error, must not determine alpha."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from examples import ALL_PENALTIES, make_dataset
from scipy import sparse, special
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedKFold

from penlogit import AdditiveLogitCV, PenalizedLogit, PenalizedLogitCV

pytestmark = pytest.mark.filterwarnings("error")
FEATURE_GROUPS = np.arange(8)


def make_data_with_outliers(row_count, seed, outlier_count=1):
    """Return X, a copy with outliers in the informative columns of class-0 rows, and y."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, 8))
    y = (X[:, :4] @ [1.2, 0.9, 0.9, 0.9] + rng.logistic(size=row_count) > 0).astype(int)
    X_corrupted = X.copy()
    X_corrupted[np.flatnonzero(y == 0)[:outlier_count], np.arange(outlier_count)] = 500
    return X, X_corrupted, y


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
@pytest.mark.parametrize("link", ["logit", "probit"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_outlier_does_not_remove_the_other_informative_features(penalty, link, container):
    X, X_corrupted, y = make_data_with_outliers(400, seed=0)
    model = PenalizedLogitCV(penalty, feature_groups=FEATURE_GROUPS, link=link)
    model.fit(container(X_corrupted), y)
    assert model.coef_[0, 1:4].min() > 0.2
    expected = roc_auc_score(y, X[:, 1:4].sum(axis=1))
    assert roc_auc_score(y, model.decision_function(X)) > expected - 0.01


@pytest.mark.parametrize("penalty", ["ridge", "elastic_net", "lasso", "scad", "group_lasso"])
@pytest.mark.parametrize("row_count, outlier_count", [(150, 1), (400, 2)])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cv", [10, RepeatedKFold(n_splits=3, n_repeats=7, random_state=0)])
def test_outliers_do_not_trigger_early_stopping(penalty, row_count, outlier_count, seed, cv):
    _, X_corrupted, y = make_data_with_outliers(row_count, seed, outlier_count)
    options = {"feature_groups": FEATURE_GROUPS, "cv": cv}
    model = PenalizedLogitCV(penalty, **options).fit(X_corrupted, y)
    alpha_ratio = model.alphas_[1] / model.alphas_[0]
    alphas = model.alphas_[0] * alpha_ratio ** np.arange(max(100, len(model.alphas_)))
    full_grid = PenalizedLogitCV(penalty, alphas=alphas, **options).fit(X_corrupted, y)
    expected = full_grid.cv_results_["mean_score"].max()
    assert model.cv_results_["mean_score"].max() == pytest.approx(expected, abs=1e-3)
    assert model.coef_[0, 2:4].all()


@pytest.mark.parametrize("link, class_count", [("logit", 2), ("probit", 2), ("logit", 3)])
def test_score_and_standard_error_use_clipped_probabilities(link, class_count):
    X, y, _ = make_dataset(200, 6, class_count=class_count)
    coef = PenalizedLogit(link=link).fit(X, y).coef_[-1]
    strongest_column = np.abs(coef).argmax()
    X[np.argmax(y == 0), strongest_column] = 1e4 * np.sign(coef[strongest_column])
    model = PenalizedLogitCV(alphas=[0.01], link=link).fit(X, y)
    eta = model.held_out_decision_
    if class_count == 2:
        inverse_link = special.expit if link == "logit" else special.ndtr
        probability = inverse_link((2 * y - 1) * eta)
    else:
        probability = special.softmax(eta, axis=1)[np.arange(200), y]
    assert probability.min() < 1e-20
    losses = -np.log(np.clip(probability, 1e-5, 1 - 1e-5))
    assert -model.cv_results_["mean_score"][0] == pytest.approx(losses.mean())
    assert model.cv_results_["se_score"][0] == pytest.approx(losses.std(ddof=1) / np.sqrt(200))


def test_additive_model_clips_the_loss_of_an_outlying_offset():
    X, _, y = make_data_with_outliers(400, seed=0)
    offset = np.where(np.arange(400) == np.argmin(y), 500.0, 0.0)
    model = AdditiveLogitCV().fit(X, y, offset=offset)
    probability = special.expit((2 * y - 1) * model.held_out_decision_)
    expected = np.log(np.clip(probability, 1e-5, 1 - 1e-5)).mean()
    assert model.cv_results_["mean_score"][model.best_index_] == pytest.approx(expected)
    assert set(model.selected_features_) >= {0, 1, 2, 3}


@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "scad", "mcp", "group_bridge"])
@pytest.mark.parametrize("seed", range(3))
def test_saheart_selection_is_robust_to_a_birth_year_entered_as_age(penalty, seed, public_data):
    table = pd.read_csv(public_data("SAheart.csv"))
    X = table.loc[:, "sbp":"age"].assign(famhist=table.famhist == "Present")
    y = table.chd
    X_corrupted = X.copy()
    X_corrupted.loc[np.flatnonzero(y == 0)[seed], "age"] = 1962
    model = PenalizedLogitCV(penalty, feature_groups=np.arange(9), random_state=seed)
    selected = set(model.fit(X_corrupted, y).selected_features_)
    assert selected >= {"sbp", "tobacco", "ldl", "adiposity", "famhist", "typea", "obesity"}
    assert roc_auc_score(y, model.decision_function(X)) == pytest.approx(0.78, abs=0.005)


def test_probability_bound_imports_without_numba_or_scikit_learn():
    program = (
        "import sys; from penlogit.solver import MIN_HELD_OUT_PROBABILITY as bound; "
        "print(bound, 'numba' in sys.modules, 'sklearn' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "1e-05 False False\n"
