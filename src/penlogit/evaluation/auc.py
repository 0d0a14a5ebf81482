"""The area under the ROC curve (AUC), computed from placement values. Imports only NumPy."""

import numpy as np
from numpy.typing import ArrayLike


def compute_auc(y: ArrayLike, score: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Compute the area under the ROC curve.

    The AUC is the probability that a positive sample has a higher score than a negative one, with
    ties counted as one half. Unlike scikit-learn's `roc_auc_score`, this function does not
    validate its input, which would dominate its run time in resampling loops.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        1 or True for the positive class and 0 or False for the negative class. A value in between
        is the sample's probability of being positive, and splits its weight between the classes.
    score : array-like of shape (n_samples,)
        Probabilities, log-odds or any other value that increases with the probability of 1.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights. None weights all samples equally.

    Returns
    -------
    auc : float
        NaN if either class has zero total weight.

    Examples
    --------
    >>> from penlogit.evaluation.auc import compute_auc
    >>> compute_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    y = np.asarray(y, dtype=float)
    class_weights = np.array([y, 1 - y])
    if sample_weight is not None:
        class_weights *= np.asarray(sample_weight)
    positive_total, negative_total = class_weights.sum(axis=1)
    if positive_total == 0 or negative_total == 0:
        return np.nan
    placements = compute_placements(np.asarray(score)[None], class_weights[1:])[0, 0]
    return float((class_weights[0] * placements).sum() / positive_total)


def compute_placements(scores: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Compute each sample's placement value in each class's score distribution.

    The placement value is the fraction of the class's weight that has a lower score, with ties
    counted as one half. The positive samples' mean placement among the negative ones is the AUC,
    and the variances of the placements give DeLong's standard error.

    Parameters
    ----------
    scores : ndarray of shape (n_models, n_samples)
        One row for each model. Rows are ranked independently.
    class_weights : ndarray of shape (n_classes, n_samples)
        Each sample's weight in each class, which is 0 for a sample outside the class.

    Returns
    -------
    placements : ndarray of shape (n_classes, n_models, n_samples)
        Values in [0, 1]; all 0 for a class of zero total weight.
    """
    model_count, sample_count = scores.shape
    row_starts = np.arange(0, scores.size, sample_count)[:, None]
    order = scores.argsort(axis=1)
    flat_order = order + row_starts
    sorted_scores = scores.take(flat_order)

    # Tied scores share a dense rank. Adding `row_starts` gives each model its own range of bins.
    sorted_bins = np.zeros(scores.shape, dtype=np.intp)
    (sorted_scores[:, 1:] != sorted_scores[:, :-1]).cumsum(axis=1, out=sorted_bins[:, 1:])
    sorted_bins += row_starts

    placements = np.empty((len(class_weights), scores.size))
    for class_placements, weight in zip(placements, class_weights, strict=True):
        tied_weight = np.bincount(sorted_bins.ravel(), weight.take(order).ravel(), scores.size)
        tied_weight = tied_weight.reshape(scores.shape)
        cumulative_weight = tied_weight.cumsum(axis=1)
        total_weight = cumulative_weight[:, -1:] if weight.any() else 1.0
        bin_placements = (cumulative_weight - tied_weight / 2) / total_weight
        class_placements[flat_order] = bin_placements.take(sorted_bins)
    return placements.reshape(-1, model_count, sample_count)
