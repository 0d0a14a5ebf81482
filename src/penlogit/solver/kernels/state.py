"""The kernels' data structures: arrays in named tuples, which Numba can cache on disk.

All folds share one design matrix. A fold is a vector of sample weights, zero on its held-out rows,
and a block-diagonal basis that standardizes or orthonormalizes the columns under those weights.
Coefficients and gradients are expressed in that basis, unless their name says "stored".

A *block* is a run of columns whose coefficients, over all classes, are penalized through their L2
norm: one column, or a whole group under an L2 group penalty. Column 0, the intercept, is block 0.
A *group* is a run of blocks under one outer penalty.

Shapes use n rows, P columns (with the intercept), B blocks, G groups, F folds, K alphas and
C linear predictors (1 for two classes).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LOGIT, PROBIT, SOFTMAX = 0, 1, 2
NO_OUTER_PENALTY, OUTER_MCP, OUTER_BRIDGE = 0, 1, 2
CONVERGED, UNCONVERGED, SATURATED = 0, 1, 2

NULL_MODEL_ALPHA = 1e20  # At this alpha only unpenalized blocks are nonzero.
INFINITE_DERIVATIVE = 1e30  # The group bridge's derivative at a zero group.
FLOAT32_SUM_ERROR = 3e-7  # The absolute error of a gradient that is summed in float32.
# The log loss of a held-out row clips its probability to [this, 1 - this], as glmnet does.
MIN_HELD_OUT_PROBABILITY = 1e-5

ANDERSON_DEPTH = 4  # The number of successive updates that Anderson acceleration combines.
HESSIAN_PADDING = 32  # Hessian rows are padded to a multiple of this, for SIMD loops.
BATCH_SIZE = 12  # The number of vectors that one pass over the matrix multiplies.
ROW_BLOCK_SIZE = 4096  # A batch of vectors of this length fits in the L2 cache.


class Matrix(NamedTuple):
    """The stored columns, scaled to [-1, 1]. The fields of the other format are empty.

    A dense column is `values + remainders`. A float32 product reads only the first term.
    """

    is_dense: bool
    column_starts: Array  # (P + 1) CSC offsets; multiples of n if dense
    values: Array  # (P, padded n) float32
    remainders: Array  # (P, padded n) float32 rounding errors of `values`
    sparse_values: Array  # (nonzeros) float64
    sparse_rows: Array  # (nonzeros)


class Layout(NamedTuple):
    """The partition of columns into blocks, and of blocks into groups."""

    block_starts: Array  # (B + 1) the first column of each block
    group_starts: Array  # (G + 1) the first block of each group
    column_blocks: Array  # (P) the block of each column
    block_groups: Array  # (B) the group of each block
    basis_starts: Array  # (B + 1) the offset of each block's square matrix in `Fold.basis`
    covariance_starts: Array  # (G + 1) the offset of each group's in `Fold.covariance`
    indices: Array  # 0, 1, 2, ...; a slice of it lists a range of columns without allocation


class PenaltyParameters(NamedTuple):
    """A penalty in numeric form.

    With level a = alpha * l1_ratio * penalty_weight and curvature v, its derivative at block norm
    t is max(0, a - concavity * max(0, v * t - concavity_threshold * a)), times the outer penalty's.
    Composite MCP has sqrt(a) in place of v.
    """

    l1_ratio: float
    concavity_threshold: float
    concavity: float
    fixed_curvature: float  # v; 0 measures v for each column at the current solution
    outer_penalty: int
    bridge_exponent: float
    is_convex: bool


class Objective(NamedTuple):
    """The data and the penalty, which all folds share."""

    X: Matrix
    layout: Layout
    penalty: PenaltyParameters
    link: int
    y: Array  # (C, n) float32 class indicators
    offset: Array  # (C, n)


class Fold(NamedTuple):
    """One fold's fixed data and current solution.

    Python holds all folds in one instance, whose arrays have a leading axis of length F.
    `path._select_fold` makes the view of one fold that the other kernels take.
    """

    # Fixed data
    sample_weight: Array  # (n) sums to 1
    column_means: Array  # (P) of the stored columns
    covariance: Array  # of the stored columns within each group, flattened
    basis: Array  # one square matrix a block, flattened; stored coefficients = basis @ coef
    penalty_weight: Array  # (B) multiplies alpha
    # The solution, and what `predictor` derives from it
    coef: Array  # (C, P)
    eta: Array  # (C, n) the linear predictor, on held-out rows too
    residual: Array  # (C, n) minus the loss's derivative in eta, times the sample weight
    row_hessian: Array  # (1 or 2C, n) its second derivative; see `losses.compute_derivatives`
    negative_gradient: Array  # (C, P) of the loss; an estimate for screened columns
    full_products: Array  # (C, P) X.T @ residual, from `path.compute_full_products`
    # `warm_start`
    previous_coef: Array  # (C, P) at the previous alpha
    previous_gradient: Array  # (C, P) the negative gradient there
    extrapolation_error: Array  # (C, P) the smoothed error of the extrapolated gradient
    # `screening`, in float32
    reference_residual: Array  # (C, n) at the last full gradient
    reference_gradient: Array  # (C, P) that negative gradient
    residual_difference: Array  # (C, n) the reference minus the reference before it
    gradient_difference: Array  # (C, P) likewise
    # `lla` and `bridge`
    lla_weight: Array  # (B) the penalty's derivative, for blocks in the working set
    outer_derivative: Array  # (G) the outer penalty's derivative
    feature_curvature: Array  # (B) v of `PenaltyParameters`; empty without concavity
    entry_alpha_ratio: Array  # (G) a zero group's last entry alpha over its gradient-only estimate
    # `working_set` and `hessian`
    working_blocks: Array  # (B) in order of entry; the first `state.block_count` are valid
    working_columns: Array  # (P) their columns; the first `state.column_count` are valid
    is_in_working_set: Array  # (P)
    hessian: Array  # (capacity, capacity) float32, over the working set
    hessian_row_weights: Array  # the damped `row_hessian` when the Hessian was last rebuilt
    lipschitz: Array  # (B) the largest eigenvalue of each diagonal block of the Hessian
    column_lipschitz: Array  # (P) a diagonal bound on those blocks, if the Hessian is not stored
    state: Any  # a record of FOLD_STATE_DTYPE


# One dtype object serves all calls, because Numba's dispatcher recognizes it by identity.
FOLD_STATE_DTYPE = np.dtype(
    [
        # Progress
        ("alpha_index", "i8"),  # in `PathConfig.alphas`
        ("n_iter", "i8"),  # Newton iterations at this alpha
        ("status", "i8"),  # CONVERGED, UNCONVERGED or SATURATED
        ("kkt_violation", "f8"),  # on the working set, at the end of the last solve
        ("needs_full_gradient", "?"),  # the fold is suspended until `full_products` is written
        ("saturation_loss", "f8"),  # a lower loss means that the classes are separated
        ("total_curvature", "f8"),  # the sum of `row_hessian`
        # Tolerance and precision
        ("relative_tolerance", "f8"),  # multiplies `PathConfig.tolerance_scales`
        ("absolute_tolerance", "f8"),  # that product at this alpha
        ("min_float32_relative_tolerance", "f8"),
        ("min_float32_absolute_tolerance", "f8"),
        ("is_float64", "?"),  # the precision of products with the matrix at this alpha
        # `screening`
        ("max_column_scale", "f8"),  # the largest standard deviation of a column in the basis
        # `warm_start` and `bridge`
        ("previous_alpha", "f8"),
        ("previous_log_step", "f8"),  # log ratio of the last two alphas; 0 disables extrapolation
        ("is_extrapolated", "?"),  # the next Newton iteration starts from the extrapolation
        ("has_activated_group", "?"),  # at this alpha
        ("next_entry_alpha", "f8"),  # the alpha below which another group is expected to enter
        # `working_set` and `hessian`
        ("block_count", "i8"),
        ("column_count", "i8"),
        ("hessian_column_count", "i8"),  # the working columns that the Hessian covers
        ("hessian_initialized_size", "i8"),  # the leading rows and columns that are finite
        ("hessian_miss_count", "i8"),  # iterations since the rebuild that missed their tolerance
        ("hessian_total_curvature", "f8"),  # `total_curvature` at the rebuild
        ("damping", "f8"),  # added to each row's curvature, relative to the mean
        ("is_hessian_stored", "?"),  # otherwise it is applied through the columns
        ("is_hessian_sampled", "?"),  # it comes from a subsample of the rows
        ("has_hessian_failed", "?"),  # it must be rebuilt, from all rows
        # `coordinate_descent`
        ("first_sweep_rate", "f8"),  # the last ratio of the second sweep's violation to the first's
        ("is_single_sweep", "?"),  # one sweep sufficed in the last subproblem
    ],
    align=True,
)


class PathConfig(NamedTuple):
    """The sequence of alphas to solve."""

    alphas: Array  # descending
    output_indices: Array  # the index in `PathResults` that each alpha writes
    tolerance_scales: Array  # the magnitude to which each alpha's tolerance is relative
    max_iter: int
    restart: bool  # recompute each fold's state from its coefficients


class PathResults(NamedTuple):
    """The output at each of K alphas. The last fold is the whole data set, and holds out no rows.

    The m held-out rows are concatenated fold by fold.
    """

    held_out_rows: Array  # (m) row indices
    fold_starts: Array  # (F + 1) offsets into those
    held_out_y: Array  # (C, m) class indicators
    held_out_weight: Array  # (m) sums to 1
    held_out_eta: Array  # (K, C, m) float32
    loss_moments: Array  # (K, F, 2) each fold's weighted sums of clipped losses and their squares
    coef: Array  # (K, C, P) of the last fold
    status: Array  # (K, F)
    n_iter: Array  # (K, F)
    kkt_violation: Array  # (K, F) relative, like `tol`


class Workspace(NamedTuple):
    """One thread's buffers. None keeps a value while a fold is suspended or between alphas.

    Packed vectors list the working set column by column, with the C classes adjacent.
    """

    # `path`, `predictor` and `columns`
    vector_indices: Array  # (F * C) the residual vectors of a batched product
    stored_coef: Array  # (C, P) coefficients of the stored columns
    stored_gradient: Array  # (C, P) products of the stored columns with a vector
    float32_sums: Array  # (row block) the accumulator of a float32 X @ coef
    float32_vectors: Array  # (BATCH_SIZE, row block) the operands of a float32 X.T @ vector
    row_losses: Array  # (n, or the most held-out rows of a fold)
    # `working_set` and `screening`
    candidate_blocks: Array  # (B + 1) blocks outside the working set that may violate the KKT test
    candidate_columns: Array  # (P) their columns
    candidate_mask: Array  # (P / 8) 64-bit words, with one byte a column
    kkt_residual: Array  # (C, P) the stationarity error of nonzero blocks
    # `newton`, `line_search` and `lla`
    trial_coef: Array  # (C, P) the subproblem's iterate: its start, and then its solution
    initial_gradient: Array  # (C, P) the negative gradient at that start
    momentum_coef: Array  # (C, P) the solution after the last truncated subproblem
    momentum_gradient: Array  # (C, P) the negative gradient there
    step: Array  # (C, P) the search direction in the coefficients
    eta_step: Array  # (C, n) the search direction in eta
    relaxed_lla_weight: Array  # (B) the weights that the last subproblem used
    lla_residual: Array  # (B) the last fixed-point residual of those weights
    is_group_updated: Array  # (G)
    row_trace: Array  # (n) the trace of each row's Hessian
    float32_row_trace: Array  # (n)
    # `coordinate_descent` and `sweeps`
    iterate: Array  # packed `trial_coef`
    initial_iterate: Array  # its value before the first sweep
    packed_gradient: Array  # packed `initial_gradient`
    gradient_change: Array  # (capacity) float32 Hessian @ (iterate - initial_iterate), if stored
    residual_change: Array  # (C * n) otherwise the same product before X.T is applied
    iterate_history: Array  # (ANDERSON_DEPTH + 1, ...) the last sweeps' `iterate`
    gradient_change_history: Array  # likewise
    residual_change_history: Array  # likewise
    anderson_gram: Array  # (ANDERSON_DEPTH, ANDERSON_DEPTH)
    anderson_weights: Array  # (ANDERSON_DEPTH)
    block_gradient: Array  # (largest block * C) a block's negative gradient at `iterate`
    block_change: Array  # (largest block * C) its update
    # `hessian`, `lipschitz` and `sweeps`
    hessian_products: Array  # (P) a Hessian-vector product in the basis
    unit_vector: Array  # (P) the stored coefficients of one basis vector
    basis_column: Array  # (n) that basis vector's values
    weighted_columns: Array  # (BATCH_SIZE, n) such values times the row Hessian
    batch_products: Array  # (BATCH_SIZE, P) their products with the stored columns
    eigenvectors: Array  # (2, largest block * C) successive iterates of the power method
    block_gram: Array  # (largest block ** 2) a block's weighted Gram matrix
    gram_column: Array  # (largest block) that matrix times one basis vector
    scatter_buffer: Array  # (n) all zero between uses
    # `bridge` and `bridge_direction`
    entry_alphas: Array  # (G) the estimated alpha at which each zero group enters
    trial_eta: Array  # (C, n) eta if a group entered
    weighted_eta_step: Array  # (n) `eta_step` times the row Hessian
    lasso_coef: Array  # (C, largest group) the iterate of a group's own lasso
    lasso_gradient: Array  # (C, largest group) its negative gradient
