"""The held-out scores of `penlogit.models.scoring`, against scikit-learn's metrics."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from penlogit.models.scoring import (
    HELD_OUT_SCORES,
    WeightedMean,
    compute_held_out_losses,
    score_held_out,
)

pytestmark = pytest.mark.filterwarnings("error")
ROW_COUNT = 120
ONE_FOLD = np.array([0, ROW_COUNT])
UNIT_WEIGHT = np.ones(ROW_COUNT)
WEIGHT = np.random.default_rng(1).uniform(0.5, 2, ROW_COUNT)


def make_predictions(link):
    """Return class indices, their indicators, and linear predictors with ties at 3 alphas."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3 if link == "softmax" else 2, size=ROW_COUNT)
    y = np.eye(3)[labels].T if link == "softmax" else labels[None].astype(float)
    eta = y + rng.uniform(-1.5, 1.5, (3, *y.shape))
    return labels, y, eta if link == "softmax" else eta.round(1)


def compute_expected_score(scoring, link, labels, eta, weight):
    if link == "softmax":
        probabilities = special.softmax(eta.T, axis=1)
        y_pred = probabilities.argmax(axis=1)
    else:
        probabilities = special.expit(eta[0]) if link == "logit" else special.ndtr(eta[0])
        y_pred = probabilities > 0.5
    match scoring:
        case "neg_log_loss":
            return -metrics.log_loss(labels, probabilities, sample_weight=weight)
        case "accuracy":
            return metrics.accuracy_score(labels, y_pred, sample_weight=weight)
        case "roc_auc":
            return metrics.roc_auc_score(
                labels, probabilities, sample_weight=weight, multi_class="ovr"
            )
        case "neg_brier_score":
            return -metrics.brier_score_loss(labels, probabilities, sample_weight=weight)


@pytest.mark.parametrize("scoring", HELD_OUT_SCORES)
@pytest.mark.parametrize("link", ["logit", "probit", "softmax"])
def test_scores_match_scikit_learn(scoring, link):
    labels, y, eta = make_predictions(link)
    mean, standard_error = score_held_out(scoring, link, y, eta, WEIGHT, ONE_FOLD)
    expected = [compute_expected_score(scoring, link, labels, row, WEIGHT) for row in eta]
    assert mean == pytest.approx(expected, abs=1e-12)
    assert standard_error.shape == (3,) and (standard_error > 0).all()


def test_auc_is_the_mean_over_folds_weighted_by_positive_weight():
    labels, y, eta = make_predictions("logit")
    folds = [slice(0, 50), slice(50, ROW_COUNT)]
    fold_aucs = [
        metrics.roc_auc_score(labels[fold], eta[0, 0, fold], sample_weight=WEIGHT[fold])
        for fold in folds
    ]
    expected = np.average(fold_aucs, weights=[WEIGHT[fold] @ labels[fold] for fold in folds])
    fold_starts = np.array([0, 50, ROW_COUNT, ROW_COUNT])  # The last fold is empty.
    mean, _ = score_held_out("roc_auc", "logit", y, eta, WEIGHT, fold_starts)
    assert mean[0] == pytest.approx(expected)


def test_auc_pools_the_folds_under_leave_one_out():
    labels, y, eta = make_predictions("logit")
    mean, _ = score_held_out("roc_auc", "logit", y, eta, UNIT_WEIGHT, np.arange(ROW_COUNT + 1))
    assert mean[0] == pytest.approx(metrics.roc_auc_score(labels, eta[0, 0]))


def test_auc_standard_error_matches_delong_formula():
    labels, y, eta = make_predictions("logit")
    score = eta[0, 0]
    concordance = (np.sign(score[labels == 1, None] - score[labels == 0]) + 1) / 2
    expected = np.hypot(stats.sem(concordance.mean(axis=0)), stats.sem(concordance.mean(axis=1)))
    _, standard_error = score_held_out("roc_auc", "logit", y, eta, UNIT_WEIGHT, ONE_FOLD)
    assert standard_error[0] == pytest.approx(expected)


def test_unknown_scoring_is_rejected():
    _, y, eta = make_predictions("logit")
    with pytest.raises(ValueError, match="scoring must be one of.*got 'bic'"):
        score_held_out("bic", "logit", y, eta, WEIGHT, ONE_FOLD)


def test_losses_are_clipped_at_both_bounds():
    losses = compute_held_out_losses("logit", np.array([[1.0, 0.0]]), np.full((1, 1, 2), 1000.0))
    assert losses[0] == pytest.approx(-np.log([1 - 1e-5, 1e-5]))


def test_weighted_mean_treats_integer_weights_as_repeated_rows():
    rng = np.random.default_rng(0)
    values, counts = rng.standard_normal((2, 30)), rng.integers(0, 4, 30)
    mean, standard_error = WeightedMean(counts.astype(float)).compute_mean_and_error(values)
    repeated = values.repeat(counts, axis=1)
    assert mean == pytest.approx(repeated.mean(axis=1))
    assert standard_error == pytest.approx(stats.sem(repeated, axis=1))


def test_weighted_mean_ignores_the_scale_of_fractional_weights():
    values = np.random.default_rng(0).standard_normal(30)
    actual = WeightedMean(np.full(30, 0.01)).compute_mean_and_error(values)
    assert actual == pytest.approx((values.mean(), stats.sem(values)))
