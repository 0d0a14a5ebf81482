"""The stratified cluster bootstrap, and the selection frequencies of features across refits."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from penlogit.progress import create_progress_bar


def draw_bootstrap_sample(
    y: np.ndarray, rng: np.random.Generator, groups: np.ndarray | None
) -> np.ndarray:
    """Draw a stratified bootstrap sample of whole groups, and return its sorted row indices.

    The two strata are the groups with and without a positive row in `y`. If `groups` is None, each
    row is its own group.
    """
    rows = np.arange(len(y))
    group_indices = rows if groups is None else pd.factorize(groups)[0]
    has_positive = np.bincount(group_indices, y) > 0
    strata = np.flatnonzero(has_positive), np.flatnonzero(~has_positive)
    sampled_groups = np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata])
    group_counts = np.bincount(sampled_groups, minlength=len(has_positive))
    return np.repeat(rows, group_counts[group_indices])


def run_bootstrap(
    refit: Callable[[np.ndarray, np.ndarray], Any],
    y: np.ndarray,
    *,
    sample_count: int = 100,
    seed: int = 0,
    groups: np.ndarray | None = None,
    n_jobs: int = 1,
) -> list[Any]:
    """Call `refit` on stratified bootstrap samples.

    Parameters
    ----------
    refit : callable
        ``refit(rows, row_groups)`` receives a sample's row indices and their group labels, which
        are the row indices if `groups` is None. Its cross-validation must keep each label in one
        fold: duplicates on both sides of a split leak the outcome, and favor noise features.
    y : ndarray of shape (n_samples,)
        The binary outcome.
    sample_count : int, default=100
        The number of bootstrap samples.
    seed : int, default=0
        Seeds the sampling.
    groups : ndarray of shape (n_samples,), default=None
        Rows with the same label are sampled together.
    n_jobs : int, default=1
        The number of processes.

    Returns
    -------
    results : list
        The return value of `refit` for each sample.
    """
    rng = np.random.default_rng(seed)
    row_samples = (draw_bootstrap_sample(y, rng, groups) for _ in range(sample_count))
    tasks = (delayed(refit)(rows, rows if groups is None else groups[rows]) for rows in row_samples)
    results = Parallel(n_jobs, return_as="generator")(tasks)
    return list(create_progress_bar(results, "Resampling", sample_count))


def compute_selection_frequency(
    selections: Sequence[Sequence[Any]], feature_to_group: Mapping[Any, Any] | None = None
) -> pd.Series:
    """Return the fraction of `selections` that contain each feature, in descending order.

    A feature in `feature_to_group` is replaced by its group, which counts once in each selection.
    """
    feature_to_group = feature_to_group or {}
    counts: Counter[Any] = Counter()
    for selected in selections:
        labels = [feature_to_group.get(feature, feature) for feature in selected]
        # Unlike a set, a dict keeps the order, so that ties are listed deterministically.
        counts.update(dict.fromkeys(labels, 1))
    return pd.Series(dict(counts.most_common()), dtype=float, name="frequency") / len(selections)
