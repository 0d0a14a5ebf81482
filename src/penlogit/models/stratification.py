"""Stratified cross-validation splits that keep each group of rows in one fold."""

import numpy as np


def make_stratified_splits(
    y: np.ndarray, fold_count: int, permutation: np.ndarray, groups: np.ndarray | None = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Sort the units by mean outcome and assign them to the folds in round-robin order.

    A unit is a group, or a row if `groups` is None. The folds' unit counts differ by at most 1,
    in total and for each value of the mean outcome. Unlike scikit-learn's stratified splitters,
    this allows more folds than any class has members, and its cost is negligible beside a fit.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
        Class indices from 0.
    fold_count : int
        The number of folds, from 2 to `n_units`.
    permutation : ndarray of shape (n_units,)
        A random permutation of the units, which orders those with equal mean outcomes.
    groups : ndarray of shape (n_samples,), default=None
        Consecutive group indices from 0.

    Returns
    -------
    splits : list of (ndarray, ndarray)
        Each fold's training and test row indices, in ascending order.
    """
    # NumPy's stable sort is a radix sort for integers of up to 16 bits, which is much faster.
    dtype = np.min_scalar_type(max(fold_count, y.max()))
    if groups is None:
        mean_outcome = y.astype(dtype)
    else:
        mean_outcome = np.bincount(groups, y) / np.bincount(groups)
    sorted_units = permutation[np.argsort(mean_outcome[permutation], kind="stable")]
    unit_folds = np.empty(len(permutation), dtype)
    unit_folds[sorted_units] = np.arange(len(permutation)) % fold_count
    row_folds = unit_folds if groups is None else unit_folds[groups]
    return [
        (np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold))
        for fold in range(fold_count)
    ]
