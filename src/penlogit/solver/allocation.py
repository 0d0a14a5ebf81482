"""Allocate the structures of `kernels.state`, since the kernels allocate nothing themselves.

Dimensions have the names that are defined there. An array that is always written before it is read
is left uninitialized, and takes no memory until then.
"""

from collections.abc import Sequence

import numpy as np

from penlogit.solver.design import MAX_FOLD_ELEMENTS, Design
from penlogit.solver.kernels.hessian import ALWAYS_STORED_SIZE
from penlogit.solver.kernels.state import (
    ANDERSON_DEPTH,
    BATCH_SIZE,
    FOLD_STATE_DTYPE,
    HESSIAN_PADDING,
    INFINITE_DERIVATIVE,
    OUTER_BRIDGE,
    ROW_BLOCK_SIZE,
    Array,
    Fold,
    PathResults,
    PenaltyParameters,
    Workspace,
)
from penlogit.solver.matrix import allocate_aligned, round_up
from penlogit.solver.problem import Split

MAX_HESSIAN_SIZE = 2048


def allocate_folds(design: Design, penalty: PenaltyParameters, C: int) -> Fold:
    """Return all folds at zero coefficients, for `C` linear predictors."""
    F, n = design.fold_weights.shape
    P, B = design.column_means.shape[1], design.penalty_weight.shape[1]
    G = len(design.layout.group_starts) - 1
    is_bridge = penalty.outer_penalty == OUTER_BRIDGE
    row_hessian_shape = (F, 1 if C == 1 else 2 * C, n)
    # Beyond twice the mean column length, a sweep over the columns is faster than a stored Hessian.
    useful_size = max(2 * int(design.X.column_starts[-1]) // P * C, ALWAYS_STORED_SIZE)
    memory_limit = int(np.sqrt(MAX_FOLD_ELEMENTS / F))
    capacity = round_up(min(P * C, useful_size, memory_limit, MAX_HESSIAN_SIZE), HESSIAN_PADDING)
    state = np.zeros(F, FOLD_STATE_DTYPE)
    state["max_column_scale"] = design.max_column_scale
    return Fold(
        sample_weight=design.fold_weights,
        column_means=design.column_means,
        covariance=design.covariance,
        basis=design.basis,
        penalty_weight=design.penalty_weight,
        coef=np.zeros((F, C, P)),
        eta=np.empty((F, C, n)),
        residual=np.empty((F, C, n)),
        row_hessian=np.empty(row_hessian_shape),
        negative_gradient=np.zeros((F, C, P)),
        full_products=np.empty((F, C, P)),
        previous_coef=np.zeros((F, C, P)),
        previous_gradient=np.zeros((F, C, P)),
        extrapolation_error=np.zeros((F, C, P)),
        reference_residual=np.empty((F, C, n), np.float32),
        reference_gradient=np.empty((F, C, P), np.float32),
        residual_difference=np.empty((F, C, n), np.float32),
        gradient_difference=np.empty((F, C, P), np.float32),
        lla_weight=np.zeros((F, B)),
        outer_derivative=np.full((F, G), INFINITE_DERIVATIVE if is_bridge else 1.0),
        feature_curvature=np.full((F, B if penalty.concavity else 0), penalty.fixed_curvature),
        entry_alpha_ratio=np.full((F, G if is_bridge else 0), INFINITE_DERIVATIVE),
        working_blocks=np.empty((F, B), np.uint32),
        working_columns=np.empty((F, P), np.uint32),
        is_in_working_set=np.empty((F, P), bool),
        hessian=allocate_aligned((F, capacity, capacity), np.empty),
        hessian_row_weights=np.empty(row_hessian_shape),
        lipschitz=np.empty((F, B)),
        column_lipschitz=np.empty((F, P)),
        state=state,
    )


def allocate_workspace(design: Design, folds: Fold, max_held_out_count: int) -> Workspace:
    """Return the buffers of one thread."""
    layout, (F, C, P), n = design.layout, folds.coef.shape, folds.eta.shape[2]
    B, G = len(layout.block_starts) - 1, len(layout.group_starts) - 1
    max_block_size = np.diff(layout.block_starts).max()
    max_group_size = np.diff(layout.group_starts).max()
    row_block_size = min(design.X.values.shape[1], ROW_BLOCK_SIZE)
    capacity, history_length = folds.hessian.shape[1], ANDERSON_DEPTH + 1
    return Workspace(
        vector_indices=np.empty(F * C, np.uint32),
        stored_coef=np.empty((C, P)),
        stored_gradient=np.empty((C, P)),
        float32_sums=allocate_aligned((row_block_size,)),
        float32_vectors=allocate_aligned((BATCH_SIZE, row_block_size)),
        row_losses=np.empty(max(n, max_held_out_count)),
        candidate_blocks=np.empty(B + 1, np.uint32),
        candidate_columns=np.empty(P, np.uint32),
        candidate_mask=np.zeros(round_up(P, 8) // 8, np.uint64),
        kkt_residual=np.empty((C, P)),
        trial_coef=np.empty((C, P)),
        initial_gradient=np.empty((C, P)),
        momentum_coef=np.empty((C, P)),
        momentum_gradient=np.empty((C, P)),
        step=np.empty((C, P)),
        eta_step=np.empty((C, n)),
        relaxed_lla_weight=np.empty(B),
        lla_residual=np.empty(B),
        is_group_updated=np.empty(G, bool),
        row_trace=np.empty(n),
        float32_row_trace=np.empty(n, np.float32),
        iterate=np.empty(C * P),
        initial_iterate=np.empty(C * P),
        packed_gradient=np.empty(C * P),
        gradient_change=allocate_aligned((capacity,)),
        residual_change=np.empty(C * n),
        iterate_history=np.empty((history_length, C * P)),
        gradient_change_history=np.empty((history_length, capacity), np.float32),
        residual_change_history=np.empty((history_length, C * n)),
        anderson_gram=np.empty((ANDERSON_DEPTH, ANDERSON_DEPTH)),
        anderson_weights=np.empty(ANDERSON_DEPTH),
        block_gradient=np.empty(C * max_block_size),
        block_change=np.empty(C * max_block_size),
        hessian_products=np.empty(P),
        unit_vector=np.empty(P),
        basis_column=np.empty(n),
        weighted_columns=np.empty((BATCH_SIZE, n)),
        batch_products=np.empty((BATCH_SIZE, P)),
        eigenvectors=np.empty((2, C * max_block_size)),
        block_gram=np.empty(max_block_size**2),
        gram_column=np.empty(max_block_size),
        scatter_buffer=np.zeros(n),
        entry_alphas=np.empty(G),
        trial_eta=np.empty((C, n)),
        weighted_eta_step=np.empty(n),
        lasso_coef=np.empty((C, max_group_size)),
        lasso_gradient=np.empty((C, max_group_size)),
    )


def collect_held_out_rows(
    splits: Sequence[Split], y: Array, sample_weight: Array
) -> tuple[Array, Array, Array, Array]:
    """Return the first four fields of `PathResults`, for class indicators `y` of shape (C, n)."""
    test_rows = [test for _, test in splits] + [np.empty(0, int)]
    rows = np.concatenate(test_rows).astype(np.uint32)
    fold_starts = np.cumsum([0, *map(len, test_rows)])
    weight = sample_weight[rows]
    return rows, fold_starts, y.take(rows, axis=1), weight / (weight.sum() or 1)


def allocate_results(
    folds: Fold, held_out: tuple[Array, Array, Array, Array], K: int
) -> PathResults:
    """Return the output arrays for `K` alphas. `held_out` is from `collect_held_out_rows`."""
    F, C, P = folds.coef.shape
    return PathResults(
        *held_out,
        held_out_eta=np.empty((K, C, len(held_out[0])), np.float32),
        loss_moments=np.zeros((K, F, 2)),
        coef=np.empty((K, C, P)),
        status=np.zeros((K, F), np.int8),
        n_iter=np.zeros((K, F), np.int64),
        kkt_violation=np.zeros((K, F)),
    )
