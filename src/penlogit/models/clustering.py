"""Hierarchical clustering of features by correlation, for data with no known feature groups."""

from typing import Any

import numpy as np
from scipy import sparse
lazy from scipy.cluster.hierarchy import fcluster, linkage

from penlogit.errors import InputError
from penlogit.solver import Array

MAX_FEATURES = 25_000  # The condensed distance matrix of this many features takes 2.5 GB.
BLOCK_SIZE = 512  # Rows of the correlation matrix that are computed at a time.


def cluster_columns(
    X: Any, n_groups: int = 60, method: str = "ward", sample_weight: Array | None = None
) -> Array:
    """Cluster the columns of `X` on the distance sqrt(2 (1 - |r|)), where r is the correlation.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        At most `MAX_FEATURES` columns.
    n_groups : int, default=60
        The maximum number of clusters. Each constant column gets its own label in addition.
    method : str, default="ward"
        A linkage method of `scipy.cluster.hierarchy.linkage`.
    sample_weight : ndarray of shape (n_samples,), default=None
        The samples' weights in the correlations.

    Returns
    -------
    labels : ndarray of shape (n_features,)
        Each column's cluster. The integers need not be consecutive.
    """
    sample_count, feature_count = X.shape
    if feature_count > MAX_FEATURES:
        raise InputError(
            f"Clustering takes at most {MAX_FEATURES:,} columns; X has {feature_count:,}."
        )
    weight = np.ones(sample_count) if sample_weight is None else sample_weight
    weighted_X, mean, variance = _compute_moments(X, weight / weight.sum())
    nonconstant = np.flatnonzero(variance > 1e-12 * mean**2)
    labels = np.arange(feature_count)
    if len(nonconstant) <= n_groups:
        return labels
    if len(nonconstant) < feature_count:
        weighted_X, mean = weighted_X[:, nonconstant], mean[nonconstant]
        labels += n_groups  # The constant columns keep these labels, which no cluster has.
    distances = _compute_distances(weighted_X, mean, np.sqrt(variance[nonconstant]))
    labels[nonconstant] = fcluster(linkage(distances, method), n_groups, "maxclust") - 1
    return labels


def _compute_moments(X: Any, weight: Array) -> tuple[Any, Array, Array]:
    """Return `Z`, `mean` and the diagonal of the covariance ``Z.T @ Z - outer(mean, mean)``.

    `weight` sums to 1. Dense `X` is centered, so its `mean` is zero; sparse `X` stays sparse.
    """
    sqrt_weight = np.sqrt(weight)[:, None]
    if sparse.issparse(X):
        Z = sparse.csc_array(sparse.csc_array(X, dtype=float) * sqrt_weight)
        mean = X.T @ weight
        return Z, mean, (Z * Z).sum(axis=0) - mean**2
    X = np.asarray(X, dtype=float)
    Z = X - X[np.argmax(weight)]  # Subtracting a row makes a constant column exactly zero.
    Z -= weight @ Z
    Z *= sqrt_weight
    return Z, np.zeros(X.shape[1]), np.einsum("ij,ij->j", Z, Z)


def _compute_distances(Z: Any, mean: Array, scale: Array) -> Array:
    """Return the condensed distance matrix, without allocating the square correlation matrix."""
    feature_count = len(scale)
    distances = []
    for start in range(0, feature_count, BLOCK_SIZE):
        stop = min(start + BLOCK_SIZE, feature_count)
        covariance = Z[:, start:stop].T @ Z[:, start:] - np.outer(mean[start:stop], mean[start:])
        correlation = covariance / np.outer(scale[start:stop], scale[start:])
        is_above_diagonal = np.arange(start, stop)[:, None] < np.arange(start, feature_count)
        similarity = np.abs(correlation[is_above_diagonal])
        distances.append(np.sqrt(2 * np.maximum(1 - similarity, 0)))
    return np.concatenate(distances)
