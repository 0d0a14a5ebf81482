"""Population metrics against independent estimates, and the study's methods."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from penlogit.datasets.scenarios import Scenario, autoregressive, paper_scenario
from penlogit.study.methods import build_estimator, study_methods
from penlogit.study.replicate import run_replicate
from penlogit.study.scoring import compute_exact_scores, score_model

IMBALANCED_SCENARIO = Scenario(
    7, "Rare", autoregressive(0.5, 6), [2, -1, 1, 0, 0, 0], intercept=-1.5
)


@pytest.mark.parametrize(
    ("model", "scored_by", "tolerance"),
    [
        (LogisticRegression(), "integral", 0.004),
        (LinearDiscriminantAnalysis(), "integral", 0.004),
        (DecisionTreeClassifier(max_depth=3, random_state=0), "test set", 0.012),
    ],
)
def test_population_metrics_match_a_large_sample(model, scored_by, tolerance):
    draw, test_set = IMBALANCED_SCENARIO.draw(60), IMBALANCED_SCENARIO.draw(1_000_000)
    scores = score_model(model.fit(draw.X, draw.y), draw)
    y_pred, probability = model.predict(test_set.X), model.predict_proba(test_set.X)[:, 1]
    expected = {
        "test_accuracy": np.mean(y_pred == test_set.y),
        "test_accuracy_0": recall_score(test_set.y, y_pred, pos_label=0),
        "test_accuracy_1": recall_score(test_set.y, y_pred),
        "auc": roc_auc_score(test_set.y, probability),
        "brier": brier_score_loss(test_set.y, probability),
        "train_accuracy": model.score(draw.X, draw.y),
        "train_accuracy_1": recall_score(draw.y, model.predict(draw.X)),
    }
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=tolerance)
    assert scores["scored_by"] == scored_by
    if scored_by == "integral":
        error = model.decision_function(test_set.X) - IMBALANCED_SCENARIO.compute_log_odds(
            test_set.X
        )
        assert scores["estimation_error"] == pytest.approx(np.sqrt(np.mean(error**2)), rel=0.01)


def test_bayes_accuracy_is_the_mean_maximum_class_probability():
    for number, expected in enumerate([0.896, 0.905, 0.911, 0.945, 0.954, 0.924], start=1):
        scenario = paper_scenario(number)
        bayes = compute_exact_scores(scenario, 0, scenario.coef)["test_accuracy"]
        probability = expit(scenario.compute_log_odds(scenario.draw(5000).X))
        assert bayes == pytest.approx(expected, abs=5e-4)
        assert bayes == pytest.approx(np.maximum(probability, 1 - probability).mean(), abs=0.006)


def test_null_model_scores_at_chance_level():
    scores = compute_exact_scores(paper_scenario(1), -0.1, np.zeros(300))
    actual = [scores[key] for key in ("test_accuracy", "test_accuracy_0", "auc")]
    assert actual == pytest.approx([0.5, 1, 0.5], abs=1e-4)


def test_selection_counts_use_the_true_support():
    draw = paper_scenario(6).draw(100)
    model = LogisticRegression().fit(draw.X, draw.y)
    model.coef_[0, ~np.isin(range(300), [0, 1, 9, 299])] = 0
    scores = score_model(model, draw)
    keys = ("n_variables", "n_groups", "true_positives", "false_positives")
    assert [scores[key] for key in keys] == [4, 3, 2, 2]


def test_nonlinear_scenario_and_model_without_probabilities_use_the_test_set():
    nonlinear_scenario = Scenario(
        8, "", autoregressive(0, 2), [1, 0], nonlinear=lambda X: X[:, 0] * X[:, 1] * 4
    )
    methods = study_methods("Best possible") | {"SVM": LinearSVC()}
    bayes, svm = run_replicate(nonlinear_scenario, 200, 0, methods)
    assert bayes["scored_by"] == svm["scored_by"] == "test set"
    assert bayes["estimation_error"] == 0
    assert bayes["test_accuracy"] > svm["test_accuracy"] + 0.1
    assert np.isnan(svm["brier"])
    assert svm["auc"] > 0.5


@pytest.mark.parametrize(("number", "n"), [(4, 200), (4, 500), (5, 1000)])
def test_fisher_matches_the_pseudoinverse_discriminant(number, n):
    draw = paper_scenario(number).draw(n)
    means = np.array([draw.X[draw.y == label].mean(axis=0) for label in (0, 1)])
    residuals = draw.X - means[draw.y]
    scale = residuals.std(axis=0)
    inverse = np.linalg.pinv(np.corrcoef(residuals.T), rcond=1e-10, hermitian=True)
    direction = inverse @ ((means[1] - means[0]) / scale) / scale
    model = build_estimator(study_methods()["Fisher"], draw).fit(draw.X, draw.y)
    X_test = draw.scenario.draw(n, 1).X
    assert np.corrcoef(model.decision_function(X_test), X_test @ direction)[0, 1] > 1 - 1e-9


def test_outer_folds_score_held_out_rows():
    (row,) = run_replicate(
        IMBALANCED_SCENARIO, 100, 0, {"Tree": DecisionTreeClassifier()}, outer_folds=10
    )
    assert row["train_accuracy"] == 1
    assert 0.5 < row["held_out_accuracy"] < 0.9
