"""How `PenalizedLogitCV` scores the alphas and chooses among them."""

import math

import numpy as np
import pytest
from examples import ALL_PENALTIES, fit_at_alpha, make_dataset
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import KFold

from penlogit import PenalizedLogitCV
from penlogit.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")
X, y, GROUPS = make_dataset(200, 30)


@pytest.mark.parametrize("penalty", ALL_PENALTIES)
def test_fold_fit_equals_a_separate_fit_to_its_training_rows(penalty):
    offset = np.random.default_rng(0).normal(0, 0.5, len(y))
    options = {"feature_groups": GROUPS, "tol": 1e-9}
    model = PenalizedLogitCV(penalty, cv=KFold(3), **options).fit(X, y, offset=offset)
    for train, test in KFold(3).split(X):
        fold_model = fit_at_alpha(
            X[train], y[train], penalty, model.alpha_, offset=offset[train], **options
        )
        expected = fold_model.decision_function(X[test], offset=offset[test])
        assert model.held_out_decision_[test] == pytest.approx(expected, abs=1e-5)
    refit = fit_at_alpha(X, y, penalty, model.alpha_, offset=offset, **options)
    assert model.coef_ == pytest.approx(refit.coef_, abs=1e-6)
    with pytest.raises(InputError, match="fitted with an offset"):
        model.predict(X)


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc", "neg_brier_score"])
@pytest.mark.parametrize("link, class_count", [("logit", 2), ("probit", 2), ("logit", 3)])
def test_scores_match_scikit_learn(scoring, link, class_count):
    X, y, _ = make_dataset(200, 9, class_count=class_count)
    splits = list(KFold(4).split(X))
    model = PenalizedLogitCV(alphas=[0.1, 0.02], cv=splits, scoring=scoring, link=link, tol=1e-9)
    results = model.fit(X, y).cv_results_
    is_auc = scoring == "roc_auc"
    scorer = metrics.get_scorer("roc_auc_ovr" if is_auc and class_count > 2 else scoring)
    for alpha, score in zip(results["alpha"], results["mean_score"], strict=True):
        fold_scores = []
        for train, test in splits:
            fold_model = fit_at_alpha(X[train], y[train], "elastic_net", alpha, link=link)
            fold_scores.append(scorer(fold_model, X[test], y[test]))
        # The pooled AUC weights the folds by their class counts, not equally.
        assert score == pytest.approx(np.mean(fold_scores), abs=0.01 if is_auc else 1e-6)
    assert np.all((results["se_score"] > 0.003) & (results["se_score"] < 0.1))


def test_auc_of_one_split_is_exact_with_weights_and_ties():
    sample_weight = np.random.default_rng(0).exponential(size=200)
    X_tied = np.round(X[:, :2] / 3)
    train, test = np.arange(100), np.arange(100, 200)
    model = PenalizedLogitCV(alphas=[0.01], cv=[(train, test)], scoring="roc_auc")
    decision = model.fit(X_tied, y, sample_weight).held_out_decision_
    expected = metrics.roc_auc_score(y[test], decision[test], sample_weight=sample_weight[test])
    assert model.cv_results_["mean_score"][0] == pytest.approx(expected)
    assert np.isnan(decision[train]).all()


def test_log_loss_and_its_standard_error_are_pooled_over_held_out_rows():
    sample_weight = np.random.default_rng(0).integers(0, 4, len(y))
    model = PenalizedLogitCV("lasso").fit(X, y, sample_weight)
    losses = np.logaddexp(0, (1 - 2 * y) * model.held_out_decision_).repeat(sample_weight)
    best_row = {name: values[model.best_index_] for name, values in model.cv_results_.items()}
    assert -best_row["mean_score"] == pytest.approx(losses.mean())
    assert best_row["se_score"] == pytest.approx(losses.std(ddof=1) / np.sqrt(len(losses)))


def test_1se_rule_chooses_the_largest_alpha_within_one_standard_error():
    min_model = PenalizedLogitCV("lasso", rule="min").fit(X, y)
    one_se_model = PenalizedLogitCV("lasso", rule="1se").fit(X, y)
    scores, errors = min_model.cv_results_["mean_score"], min_model.cv_results_["se_score"]
    assert min_model.best_index_ == scores.argmax()
    threshold = scores.max() - errors[scores.argmax()]
    assert one_se_model.alpha_ == min_model.alphas_[scores >= threshold].max()
    assert one_se_model.alpha_ > min_model.alpha_


def test_information_criteria_match_their_definitions():
    X, y, _ = make_dataset(200, 90)
    selected_counts = {}
    for criterion in ("aic", "bic", "ebic"):
        model = PenalizedLogitCV("mcp", scoring=criterion, cv=None).fit(X, y)
        selected_count = selected_counts[criterion] = len(model.selected_features_)
        deviance = 2 * metrics.log_loss(y, model.predict_proba(X), normalize=False)
        cost_per_parameter = 2 if criterion == "aic" else np.log(200)
        expected = deviance + cost_per_parameter * (selected_count + 1)
        if criterion == "ebic":
            expected += 2 * math.log(math.comb(90, selected_count))
        assert -model.cv_results_["mean_score"].max() == pytest.approx(expected), criterion
    assert selected_counts["aic"] > selected_counts["bic"] >= selected_counts["ebic"] > 0


@pytest.mark.parametrize("shape", [(200, 30), (30, 60)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_ridge_aic_uses_effective_degrees_of_freedom(shape, container):
    X, y, _ = make_dataset(*shape)
    model = PenalizedLogitCV("ridge", alphas=[0.3], scoring="aic", tol=1e-8).fit(container(X), y)
    probability = model.predict_proba(X)[:, 1]
    mean_curvature = np.mean(probability * (1 - probability))
    eigenvalues = mean_curvature * np.linalg.eigvalsh(np.corrcoef(X.T))
    degrees_of_freedom = 1 + np.sum(eigenvalues / (eigenvalues + 0.3))
    expected = 2 * metrics.log_loss(y, probability, normalize=False) + 2 * degrees_of_freedom
    assert -model.cv_results_["mean_score"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "penalty, parameter, values",
    [("elastic_net", "l1_ratio", [0.1, 1]), ("scad", "gamma", [3, 30])],
)
def test_parameter_list_selects_the_best_separate_search(penalty, parameter, values):
    model = PenalizedLogitCV(penalty, **{parameter: values}).fit(X, y)
    candidates = [PenalizedLogitCV(penalty, **{parameter: value}).fit(X, y) for value in values]
    expected = max(candidates, key=lambda candidate: candidate.cv_results_["mean_score"].max())
    assert getattr(model, f"{parameter}_") == getattr(expected, parameter)
    assert np.array_equal(model.coef_, expected.coef_)
    assert np.array_equal(model.alphas_, expected.alphas_)
    assert set(model.cv_results_[parameter]) == set(values)
