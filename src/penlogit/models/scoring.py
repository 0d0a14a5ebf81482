"""Held-out scores and their standard errors, for a batch of alphas at a time.

Greater scores are better, as in scikit-learn. All functions use these array layouts:

- `y` has shape (n_outputs, n_samples) and holds 0/1 class indicators.
- `eta` has shape (n_alphas, n_outputs, n_samples) and holds the held-out linear predictors.

`n_outputs` is 1 for the links "logit" and "probit", where the output is the positive class, and the
number of classes for "softmax".
"""

from itertools import pairwise

import numpy as np

from penlogit.evaluation.auc import compute_placements
from penlogit.evaluation.metrics import compute_clipped_log_loss
from penlogit.solver import Array, compute_probabilities

HELD_OUT_SCORES = ("neg_log_loss", "accuracy", "roc_auc", "neg_brier_score")
CRITERIA = ("aic", "bic", "ebic")


class WeightedMean:
    """The weighted mean over samples, with its standard error.

    Parameters
    ----------
    sample_weight : ndarray of shape (n_samples,)
        Non-negative weights with a positive sum.

    Attributes
    ----------
    normalized_weight : ndarray of shape (n_samples,)
        The weights divided by their sum.
    effective_sample_size : float
        The sum of the weights if all are integers, which count repeated samples. Other weights
        have an arbitrary scale, so they get Kish's effective sample size.
    """

    def __init__(self, sample_weight: Array) -> None:
        self.normalized_weight = sample_weight / sample_weight.sum()
        if np.array_equal(sample_weight, np.rint(sample_weight)):
            self.effective_sample_size = sample_weight.sum()
        else:
            self.effective_sample_size = 1 / np.sum(self.normalized_weight**2)

    def compute_mean_and_error(self, values: Array) -> tuple[Array, Array]:
        """Return the mean and its standard error over the last axis of `values`."""
        mean = np.einsum("...i,i->...", values, self.normalized_weight)
        squared_deviations = (values - mean[..., None]) ** 2
        variance = np.einsum("...i,i->...", squared_deviations, self.normalized_weight)
        return mean, self.compute_standard_error(variance)

    def compute_standard_error(self, variance: Array) -> Array:
        """Return the mean's standard error from the values' weighted `variance` (ddof=0).

        A `variance` that is negative through rounding error counts as 0.
        """
        degrees_of_freedom = max(self.effective_sample_size - 1, 1)
        return np.sqrt(np.maximum(variance, 0) / degrees_of_freedom)


def score_held_out(
    scoring: str, link: str, y: Array, eta: Array, sample_weight: Array, fold_starts: Array
) -> tuple[Array, Array]:
    """Score the held-out predictions of all folds.

    Parameters
    ----------
    scoring : str
        One of `HELD_OUT_SCORES`.
    link : {"logit", "probit", "softmax"}
        The link function.
    y : ndarray of shape (n_outputs, n_samples)
        The class indicators of the folds' test samples, concatenated in fold order.
    eta : ndarray of shape (n_alphas, n_outputs, n_samples)
        Their linear predictors.
    sample_weight : ndarray of shape (n_samples,)
        Their weights.
    fold_starts : ndarray of shape (n_folds + 1,)
        Fold k has the samples ``fold_starts[k]:fold_starts[k + 1]``, and may be empty. Only
        "roc_auc" uses the folds; the other scores are means over all samples.

    Returns
    -------
    mean : ndarray of shape (n_alphas,)
        The score at each alpha.
    standard_error : ndarray of shape (n_alphas,)
        Its standard error over samples.
    """
    is_binary = len(y) == 1
    match scoring:
        case "roc_auc":
            scores = eta if is_binary else compute_probabilities(link, eta, axis=1)
            return _compute_macro_auc(y, scores, sample_weight, fold_starts)
        case "neg_log_loss":
            sample_scores = -compute_held_out_losses(link, y, eta)
        case "neg_brier_score":
            sample_scores = -((compute_probabilities(link, eta, axis=1) - y) ** 2).sum(axis=1)
        case "accuracy" if is_binary:
            sample_scores = ((eta[:, 0] > 0) == y[0]).astype(float)
        case "accuracy":
            sample_scores = (eta.argmax(axis=1) == y.argmax(axis=0)).astype(float)
        case _:
            raise ValueError(f"scoring must be one of {HELD_OUT_SCORES}; got {scoring!r}.")
    return WeightedMean(sample_weight).compute_mean_and_error(sample_scores)


def compute_held_out_losses(link: str, y: Array, eta: Array) -> Array:
    """Return each sample's clipped log loss at each alpha, with shape (n_alphas, n_samples)."""
    if len(y) == 1:
        # Both binary links are symmetric: 1 - F(eta) = F(-eta).
        true_class_probability = compute_probabilities(link, (2 * y[0] - 1) * eta[:, 0])
    else:
        true_class_probability = (compute_probabilities(link, eta, axis=1) * y).sum(axis=1)
    return compute_clipped_log_loss(true_class_probability)


def _compute_macro_auc(
    y: Array, scores: Array, sample_weight: Array, fold_starts: Array
) -> tuple[Array, Array]:
    """Return the mean one-vs-rest AUC and its standard error, treating classes as independent.

    With more than two classes, those with no held-out weight are skipped.
    """
    results = [
        _compute_within_fold_auc(is_positive, scores[:, output], sample_weight, fold_starts)
        for output, is_positive in enumerate(y.astype(bool))
        if len(y) == 1 or sample_weight[is_positive].any()
    ]
    aucs, variances = np.array(results).swapaxes(0, 1)
    return aucs.mean(axis=0), np.sqrt(variances.sum(axis=0)) / len(results)


def _compute_within_fold_auc(
    is_positive: Array, scores: Array, sample_weight: Array, fold_starts: Array
) -> tuple[Array, Array]:
    """Return the AUC of each row of `scores`, (n_alphas, n_samples), and DeLong's variance.

    Samples are compared only within their fold, because the folds' models differ in intercept.
    If any fold lacks a class, as under leave-one-out, all folds are pooled.
    """
    class_weights = np.array([sample_weight * is_positive, sample_weight * ~is_positive])
    boundaries = np.unique(fold_starts)
    fold_class_weights = np.add.reduceat(class_weights, boundaries[:-1], axis=1)
    if not fold_class_weights.all():
        boundaries = boundaries[[0, -1]]

    # For each sample, the weighted fraction of its pairs with the other class that are concordant.
    concordance = np.empty(scores.shape)
    for start, stop in pairwise(boundaries):
        fold = slice(start, stop)
        among_positive, among_negative = compute_placements(scores[:, fold], class_weights[:, fold])
        concordance[:, fold] = np.where(is_positive[fold], among_negative, 1 - among_positive)
    auc, positive_error = WeightedMean(class_weights[0]).compute_mean_and_error(concordance)
    _, negative_error = WeightedMean(class_weights[1]).compute_mean_and_error(concordance)
    return auc, positive_error**2 + negative_error**2
