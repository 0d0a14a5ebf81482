"""The AUC and its placement values."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from penlogit.evaluation.auc import compute_auc, compute_placements

pytestmark = pytest.mark.filterwarnings("error")
RNG = np.random.default_rng(0)
SCORE = RNG.standard_normal(200).round(1)  # Rounding creates ties.
Y = SCORE + RNG.logistic(size=200) > 0
WEIGHT = RNG.uniform(0, 2, 200) * (RNG.random(200) < 0.9)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("score", [SCORE, SCORE > 0, np.zeros(200)], ids=["ties", "bool", "zero"])
def test_auc_matches_scikit_learn(score, weight):
    expected = roc_auc_score(Y, score, sample_weight=weight)
    assert compute_auc(Y, score, weight) == pytest.approx(expected, abs=1e-14)


def test_fractional_labels_equal_one_weighted_row_in_each_class():
    probability = np.random.default_rng(1).random(200)
    weight = np.r_[WEIGHT * probability, WEIGHT * (1 - probability)]
    expected = roc_auc_score(np.repeat([1, 0], 200), np.tile(SCORE, 2), sample_weight=weight)
    assert compute_auc(probability, SCORE, WEIGHT) == pytest.approx(expected, abs=1e-14)


def test_perfect_ranking_gives_exactly_one():
    assert compute_auc(Y, np.where(Y, np.inf, SCORE), WEIGHT) == 1


@pytest.mark.parametrize(
    "y, weight", [([1, 1], None), ([0, 0], None), ([0, 1], [1, 0]), ([], None)]
)
def test_auc_is_nan_without_both_classes(y, weight):
    assert np.isnan(compute_auc(y, np.arange(len(y)), weight))


def test_placements_match_pairwise_comparisons():
    scores = np.array([SCORE, -SCORE, np.ones(200)])
    class_weights = np.array([WEIGHT * Y, WEIGHT * ~Y])
    comparisons = (np.sign(scores[:, :, None] - scores[:, None, :]) + 1) / 2
    expected = [comparisons @ weight / weight.sum() for weight in class_weights]
    np.testing.assert_allclose(compute_placements(scores, class_weights), expected, atol=1e-14)
