"""The degrees of freedom of a penalized fit, for information criteria."""

from typing import NamedTuple

import numpy as np

from penlogit.errors import InputError
from penlogit.solver.design import Design
from penlogit.solver.kernels.state import Array, Fold
from penlogit.solver.matrix import read_columns

MAX_GRAM_SIZE = 5000


class Complexity(NamedTuple):
    degrees_of_freedom: float
    selected_count: int  # Nonzero penalized blocks.
    candidate_count: int  # All penalized blocks.


def compute_complexity(design: Design, folds: Fold, l2_alpha: float) -> Complexity:
    """Return the complexity of the last fold's current solution, whose ridge term is `l2_alpha`.

    A selected block counts 1 for its norm, and its other dimensions are shrunk as the norm is (Yuan
    and Lin 2006). A ridge term shrinks the total by the eigenvalues of the selected columns.
    """
    coef, penalty_weight, ranks = folds.coef[-1], design.penalty_weight[-1], design.block_ranks
    free_class_count = max(len(coef) - 1, 1)
    curvature = folds.state["total_curvature"][-1]
    norms = design.compute_block_norms(coef)
    is_penalized = penalty_weight > 0
    selected = np.flatnonzero((norms > 0) & is_penalized)

    scaled_norms = curvature * norms[selected]
    shrinkage = scaled_norms / (scaled_norms + folds.lla_weight[-1, selected])
    degrees_of_freedom = np.sum(1 + (ranks[selected] * free_class_count - 1) * shrinkage)
    if l2_alpha and len(selected):
        eigenvalues = curvature * _compute_eigenvalues(design, selected)
        degrees_of_freedom *= np.sum(eigenvalues / (eigenvalues + l2_alpha)) / len(selected)
    degrees_of_freedom += free_class_count * (1 + ranks[~is_penalized].sum())
    return Complexity(degrees_of_freedom, len(selected), int(is_penalized.sum()))


def _compute_eigenvalues(design: Design, columns: Array) -> Array:
    """Return the eigenvalues of the correlations of `columns`, scaled by their penalty factors."""
    sqrt_weight = np.sqrt(design.fold_weights[-1])
    row_count = len(sqrt_weight)
    if min(row_count, len(columns)) > MAX_GRAM_SIZE:
        raise InputError(
            f"Degrees of freedom under a ridge term need at most {MAX_GRAM_SIZE:,} rows or "
            f"selected columns; got {row_count:,} and {len(columns):,}. "
            "Choose alpha by cross-validation."
        )
    scales = design.basis[-1, columns] / np.sqrt(design.penalty_weight[-1, columns])
    Z = read_columns(design.X, columns) * scales[:, None] * sqrt_weight
    means = design.column_means[-1, columns] * scales
    # Z may be sparse, so the smaller of its two Gram matrices is centered instead of Z itself.
    if len(columns) <= row_count:
        gram = Z @ Z.T - np.outer(means, means)
    else:
        cross_term = np.outer(Z.T @ means, sqrt_weight)
        mean_term = means @ means * np.outer(sqrt_weight, sqrt_weight)
        gram = Z.T @ Z - cross_term - cross_term.T + mean_term
    return np.maximum(np.linalg.eigvalsh(gram), 0)
