"""Order the columns by group, and partition them into blocks."""

import numpy as np

from penlogit.solver.kernels.state import BATCH_SIZE, Array, Layout
from penlogit.solver.penalties import Penalty
from penlogit.solver.problem import Problem


def build_layout(problem: Problem, penalty: Penalty, fold_count: int) -> tuple[Array, Layout]:
    """Return the user's index of each stored column after the intercept, and their layout.

    An unpenalized column leaves its group and forms a group of its own.
    """
    feature_count = len(problem.penalty_factor)
    column_count = feature_count + 1
    labels = np.arange(feature_count)
    if penalty.is_grouped:
        own_labels = problem.feature_groups.max() + 1 + labels
        labels = np.where(problem.penalty_factor > 0, problem.feature_groups, own_labels)
    column_order = np.argsort(labels, kind="stable")
    boundaries = 2 + np.flatnonzero(np.diff(labels[column_order]))
    group_columns = np.concatenate([[0, 1], boundaries, [column_count]])
    block_starts = group_columns if penalty.has_l2_groups else np.arange(column_count + 1)
    group_starts = np.searchsorted(block_starts, group_columns)
    # Indices are unsigned, so that Numba emits no test for negative ones.
    return column_order, Layout(
        block_starts=block_starts,
        group_starts=group_starts,
        column_blocks=_label_members(block_starts),
        block_groups=_label_members(group_starts),
        basis_starts=_compute_matrix_offsets(block_starts),
        covariance_starts=_compute_matrix_offsets(group_columns),
        indices=np.arange(max(column_count, fold_count, BATCH_SIZE), dtype=np.uint32),
    )


def _label_members(starts: Array) -> Array:
    """Return, for each member of the runs that begin at `starts`, the index of its run."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))


def _compute_matrix_offsets(starts: Array) -> Array:
    """Return the offsets of one flattened square matrix for each run that begins at `starts`."""
    return np.concatenate([[0], np.cumsum(np.diff(starts) ** 2)])
