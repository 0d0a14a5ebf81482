"""The design matrix that all folds share, with each fold's basis and penalty weights."""

import numpy as np

from penlogit.errors import InputError
from penlogit.solver.kernels.blocks import convert_to_stored_coef, orthonormalize_blocks
from penlogit.solver.kernels.moments import compute_moments
from penlogit.solver.kernels.state import BATCH_SIZE, OUTER_BRIDGE, Array
from penlogit.solver.layout import build_layout
from penlogit.solver.matrix import build_matrix, shift_columns
from penlogit.solver.penalties import Penalty
from penlogit.solver.problem import Problem
from penlogit.solver.thread_pool import ThreadPool

FLOAT64_MAX_ELEMENTS = 20_000  # On a matrix up to this size, float32 saves little time.
MAX_FOLD_ELEMENTS = 200_000_000  # The size limit of an array that has a row for each fold.
MOMENT_BLOCK_ROWS = 2048  # Sized so that a batch of products and the weights fit in the cache.
MIN_RELATIVE_EIGENVALUE = 1e-10  # A smaller eigenvalue of a group's correlations counts as zero.
MAX_SQUARED_MEAN_RATIO = 4  # A column is recentered if mean**2 / variance exceeds this in any fold.


class Design:
    """The stored matrix, standardized for each fold by a change of basis.

    Parameters
    ----------
    problem : Problem
    penalty : Penalty
        Determines the blocks and groups.
    fold_weights : ndarray of shape (F, n)
        Each fold's sample weights, which sum to 1. The last fold is the whole data set.
    pool : ThreadPool

    Attributes
    ----------
    X : Matrix
    layout : Layout
    column_means, covariance, basis, penalty_weight : ndarray
        As in `kernels.state.Fold`, with one row for each fold.
    block_ranks : ndarray of shape (B,)
        The rank of each block in the whole data set.
    standard_deviations : ndarray of shape (n_features,)
        Of the user's columns, in the user's order.
    max_column_scale : float
        The largest standard deviation of a column in the basis. It is 1, except under the group
        bridge with unequal penalty factors in a group.
    is_small : bool
        Whether the matrix has at most FLOAT64_MAX_ELEMENTS elements.
    """

    def __init__(
        self, problem: Problem, penalty: Penalty, fold_weights: Array, pool: ThreadPool
    ) -> None:
        fold_count, row_count = fold_weights.shape
        self.fold_weights = fold_weights
        self.column_order, self.layout = build_layout(problem, penalty, fold_count)
        covariance_size = int(self.layout.covariance_starts[-1])
        if fold_count * covariance_size > MAX_FOLD_ELEMENTS:
            raise InputError(
                f"The groups are too large: their squared sizes sum to {covariance_size:,}, and "
                f"the limit for {fold_count} fits is {MAX_FOLD_ELEMENTS // fold_count:,}."
            )
        self.is_small = row_count * (len(self.column_order) + 1) <= FLOAT64_MAX_ELEMENTS
        self.X, self.centers, self.scales = build_matrix(
            problem.X, self.column_order, fold_weights[-1], pool
        )
        variances = self._compute_moments(pool)
        if self._recenter_columns(variances):
            variances = self._compute_moments(pool)
        self.standard_deviations = np.empty(len(self.column_order))
        self.standard_deviations[self.column_order] = (np.sqrt(variances[-1]) * self.scales)[1:]

        factors = np.concatenate([[0.0], problem.penalty_factor[self.column_order]])
        if penalty.has_l2_groups:
            self.basis, ranks = self._orthonormalize_blocks()
            self.penalty_weight = factors[self.layout.block_starts[:-1]] * np.sqrt(ranks)
        else:
            ranks = variances > 0
            self.basis = ranks / np.sqrt(np.where(ranks, variances, 1))
            self.penalty_weight = factors * ranks
        self.max_column_scale = 1.0
        if penalty.outer_penalty == OUTER_BRIDGE:
            self._set_bridge_weights(factors, ranks, penalty.gamma)
        self.block_ranks = ranks[-1].astype(int)
        self.basis[:, 0] = 1.0

    def compute_block_norms(self, values: Array) -> Array:
        """Return the L2 norm of each block of `values`, (C, P), over its columns and classes."""
        return np.sqrt(np.add.reduceat((values**2).sum(axis=0), self.layout.block_starts[:-1]))

    def convert_to_user_scale(self, coef: Array) -> tuple[Array, Array]:
        """Return the user's coefficients and intercepts for the last fold's `coef`, (..., P).

        The result overwrites `coef`, because the path of a wide matrix is large.
        """
        rows = coef.reshape(-1, coef.shape[-1])
        convert_to_stored_coef(self.layout, self.basis[-1], rows, np.empty(rows.shape[1]))
        coef /= self.scales
        intercepts = coef[..., 0] - np.einsum("...j,j->...", coef, self.centers)
        if np.any(np.diff(self.column_order) < 0):
            for row in rows:
                row[1 + self.column_order] = row[1:].copy()
        user_coef = coef[..., 1:]
        user_coef += 0.0  # This replaces negative zeros.
        return user_coef, intercepts

    def _compute_moments(self, pool: ThreadPool) -> Array:
        """Set `column_means` and `covariance`, and return the columns' variances, (F, P)."""
        layout, (fold_count, row_count) = self.layout, self.fold_weights.shape
        self.column_means = np.zeros((fold_count, len(self.centers)))
        self.covariance = np.zeros((fold_count, layout.covariance_starts[-1]))
        dense_shape = (BATCH_SIZE, min(row_count, MOMENT_BLOCK_ROWS))

        def compute_group_moments(groups: slice) -> None:
            compute_moments(
                self.X,
                layout,
                layout.indices[groups],
                self.fold_weights,
                np.zeros(dense_shape if self.X.is_dense else (1, row_count)),
                np.empty((BATCH_SIZE, fold_count)),
                self.column_means,
                self.covariance,
            )

        pool.run_all(compute_group_moments, pool.partition_range(len(layout.group_starts) - 1))
        if self.covariance.shape == self.column_means.shape:
            return self.covariance
        group_columns = layout.block_starts[layout.group_starts]
        groups = layout.block_groups[layout.column_blocks]
        indices_in_group = np.arange(len(groups)) - group_columns[groups]
        diagonal_strides = np.diff(group_columns)[groups] + 1
        diagonal = layout.covariance_starts[groups] + indices_in_group * diagonal_strides
        return self.covariance.take(diagonal, axis=1)

    def _recenter_columns(self, variances: Array) -> bool:
        """Recenter the columns that are nearly collinear with the intercept in some fold.

        That happens when an outlier has moved the center, in the fold that holds the outlier out.
        Return whether there were any.
        """
        is_full = np.diff(self.X.column_starts) == self.fold_weights.shape[1]
        is_off_center = (self.column_means**2 > MAX_SQUARED_MEAN_RATIO * variances).any(axis=0)
        columns = 1 + np.flatnonzero((is_off_center & is_full)[1:])
        if not len(columns):
            return False
        shifts = self.column_means[variances[:, columns].argmin(axis=0), columns]
        shift_columns(self.X, columns, shifts)
        self.centers[columns] += shifts * self.scales[columns]
        self.scales[columns] *= 2
        return True

    def _orthonormalize_blocks(self) -> tuple[Array, Array]:
        """Return each fold's orthonormal basis, and the ranks of its blocks, (F, B)."""
        layout, fold_count = self.layout, len(self.covariance)
        basis = np.zeros_like(self.covariance)
        ranks = np.empty((fold_count, len(layout.block_starts) - 1), np.int64)
        orthonormalize_blocks(layout, self.covariance, basis, ranks)
        # A collinear block takes its principal components. That gives the minimum-norm
        # coefficients, which do not depend on the order of its columns.
        for block in np.flatnonzero((ranks < 0).any(axis=0)):
            size = int(layout.block_starts[block + 1] - layout.block_starts[block])
            entries = slice(layout.basis_starts[block], layout.basis_starts[block + 1])
            covariance = self.covariance[:, entries].reshape(fold_count, size, size)
            variances = np.diagonal(covariance, axis1=1, axis2=2)
            inverse_scales = (variances > 0) / np.sqrt(np.where(variances > 0, variances, 1))
            correlation = inverse_scales[:, :, None] * covariance * inverse_scales[:, None, :]
            eigenvalues, eigenvectors = np.linalg.eigh(correlation)
            is_positive = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues[:, -1:]
            whitening = is_positive / np.sqrt(np.where(is_positive, eigenvalues, 1))
            block_basis = inverse_scales[:, :, None] * eigenvectors * whitening[:, None, :]
            basis[:, entries] = block_basis.reshape(fold_count, -1)
            ranks[:, block] = is_positive.sum(axis=1)
        return basis, ranks

    def _set_bridge_weights(self, factors: Array, ranks: Array, exponent: float) -> None:
        """Give each group one penalty weight; absorb its columns' unequal factors in the basis."""
        starts, groups = self.layout.group_starts[:-1], self.layout.block_groups
        max_factors = np.maximum.reduceat(factors, starts)[groups]
        group_sizes = np.add.reduceat(ranks, starts, axis=1, dtype=int).take(groups, axis=1)
        self.penalty_weight = max_factors * group_sizes ** (1 - exponent)
        is_penalized = factors > 0
        factor_ratios = max_factors[is_penalized] / factors[is_penalized]
        column_scales = factor_ratios ** (1 / exponent)
        self.basis[:, is_penalized] *= column_scales
        self.max_column_scale = column_scales.max(initial=1.0)
