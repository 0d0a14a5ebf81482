"""Solve a batch of folds along a descending sequence of alphas, each from the last solution: the
pathwise strategy of Friedman, Hastie and Tibshirani (2010).

At each alpha, a fold:

1. predicts the solution, and adds the blocks that are predicted to enter (`warm_start`);
2. solves the problem on its working set (`newton`);
3. obtains the gradient outside the working set (`screening`);
4. adds the blocks that violate their KKT condition and returns to 2, if there are any.

If screening leaves too many columns, step 3 needs a pass over the whole matrix. The fold is then
suspended until the other folds of the batch are too, so that one pass serves them all. No result
depends on the other folds of a batch, and therefore none depends on the number of threads.
"""

from penlogit.solver.kernels.blocks import apply_basis
from penlogit.solver.kernels.bridge import activate_groups
from penlogit.solver.kernels.columns import add_batch_rmatvec
from penlogit.solver.kernels.jit import jit_entry_point, jit_inline, jit_kernel, jit_view
from penlogit.solver.kernels.losses import clip_held_out_losses, compute_row_losses
from penlogit.solver.kernels.newton import solve_working_set
from penlogit.solver.kernels.predictor import (
    compute_linear_predictor,
    update_gradient,
    update_linear_predictor,
)
from penlogit.solver.kernels.references import address_of
from penlogit.solver.kernels.screening import clear_references, screen_gradient, update_references
from penlogit.solver.kernels.state import (
    CONVERGED,
    OUTER_BRIDGE,
    ROW_BLOCK_SIZE,
    SATURATED,
    Array,
    Fold,
    Objective,
    PathConfig,
    PathResults,
    Workspace,
)
from penlogit.solver.kernels.vectors import compute_weighted_moments, copy, fill
from penlogit.solver.kernels.warm_start import extrapolate_warm_start
from penlogit.solver.kernels.working_set import (
    add_kkt_violators,
    get_working_columns,
    reset_working_set,
)

MIN_ABSOLUTE_TOLERANCE = 1e-13
# A concave solution that took more iterations is discontinuous in alpha, and is not extrapolated.
MAX_CONTINUOUS_ITER = 3


@jit_entry_point
def solve_folds(
    objective: Objective,
    folds: Fold,
    config: PathConfig,
    results: PathResults,
    stop_index: int,
    fold_indices: Array,
    workspace: Workspace,
) -> None:
    """Advance each fold in `fold_indices` until it has solved `config.alphas[:stop_index]`."""
    objective, folds, config = address_of(objective), address_of(folds), address_of(config)
    results, workspace = address_of(results), address_of(workspace)
    while True:
        for fold_index in fold_indices:
            fold = address_of(_select_fold(folds, fold_index))
            while fold.state.alpha_index < stop_index:
                _solve_alpha(objective, fold, workspace, config)
                if fold.state.needs_full_gradient:
                    break
                _record_results(objective, fold, workspace, config, results, fold_index)
                fold.state.alpha_index += 1
        if not compute_full_products(objective, folds, workspace, fold_indices):
            return


@jit_view
def _select_fold(folds: Fold, index: int) -> Fold:
    """Return views of one fold's arrays."""
    return Fold(
        sample_weight=folds.sample_weight[index],
        column_means=folds.column_means[index],
        covariance=folds.covariance[index],
        basis=folds.basis[index],
        penalty_weight=folds.penalty_weight[index],
        coef=folds.coef[index],
        eta=folds.eta[index],
        residual=folds.residual[index],
        row_hessian=folds.row_hessian[index],
        negative_gradient=folds.negative_gradient[index],
        full_products=folds.full_products[index],
        previous_coef=folds.previous_coef[index],
        previous_gradient=folds.previous_gradient[index],
        extrapolation_error=folds.extrapolation_error[index],
        reference_residual=folds.reference_residual[index],
        reference_gradient=folds.reference_gradient[index],
        residual_difference=folds.residual_difference[index],
        gradient_difference=folds.gradient_difference[index],
        lla_weight=folds.lla_weight[index],
        outer_derivative=folds.outer_derivative[index],
        feature_curvature=folds.feature_curvature[index],
        entry_alpha_ratio=folds.entry_alpha_ratio[index],
        working_blocks=folds.working_blocks[index],
        working_columns=folds.working_columns[index],
        is_in_working_set=folds.is_in_working_set[index],
        hessian=folds.hessian[index],
        hessian_row_weights=folds.hessian_row_weights[index],
        lipschitz=folds.lipschitz[index],
        column_lipschitz=folds.column_lipschitz[index],
        state=folds.state[index],
    )


@jit_kernel
def compute_full_products(
    objective: Objective, folds: Fold, workspace: Workspace, fold_indices: Array
) -> bool:
    """Write `full_products` for the suspended folds; return whether there were any."""
    fold_count, class_count, column_count = folds.coef.shape
    row_count = folds.residual.shape[2]
    residuals = folds.residual.reshape(fold_count * class_count, row_count)
    products = folds.full_products.reshape(fold_count * class_count, column_count)
    vector_count = 0
    for fold_index in fold_indices:
        if folds.state[fold_index].needs_full_gradient:
            for c in range(class_count):
                workspace.vector_indices[vector_count] = fold_index * class_count + c
                fill(products[fold_index * class_count + c], 0.0)
                vector_count += 1
    columns = objective.layout.indices[:column_count]
    vector_indices = workspace.vector_indices[:vector_count]
    for start in range(0, row_count, ROW_BLOCK_SIZE):
        rows = slice(start, start + ROW_BLOCK_SIZE)
        add_batch_rmatvec(
            objective.X, workspace, columns, rows, residuals, vector_indices, products
        )
    return vector_count > 0


@jit_inline
def _solve_alpha(
    objective: Objective, fold: Fold, workspace: Workspace, config: PathConfig
) -> None:
    """Start or resume the fold's current alpha, and continue until it is solved or suspended."""
    layout, state, alpha = objective.layout, fold.state, config.alphas[fold.state.alpha_index]
    all_columns = layout.indices[: fold.coef.shape[1]]
    if state.needs_full_gradient:
        state.needs_full_gradient = False
        for c in range(len(fold.coef)):
            products, gradient = fold.full_products[c], fold.negative_gradient[c]
            apply_basis(layout, fold.basis, all_columns, True, products, gradient)
        update_references(fold)
        needs_solve = _expand_working_set(objective, fold, workspace, alpha)
    else:
        state.n_iter, state.has_activated_group = 0, False
        needs_solve = state.status != SATURATED  # A saturated fold keeps its last coefficients.
        if needs_solve:
            _start_alpha(objective, fold, workspace, config)

    while needs_solve:
        solve_working_set(objective, fold, workspace, alpha, config.max_iter)
        if not screen_gradient(objective, fold, workspace, alpha):
            if not state.is_float64:  # The batched pass is in float32.
                state.needs_full_gradient = True
                return
            update_gradient(objective, fold, workspace, all_columns)
            if objective.X.is_dense:
                update_references(fold)
        needs_solve = _expand_working_set(objective, fold, workspace, alpha)

    is_discontinuous = state.has_activated_group or state.n_iter > MAX_CONTINUOUS_ITER
    if is_discontinuous and not objective.penalty.is_convex:
        state.previous_log_step = 0.0


@jit_inline
def _start_alpha(
    objective: Objective, fold: Fold, workspace: Workspace, config: PathConfig
) -> None:
    """Set the tolerance, the precision, the warm start and the initial working set."""
    state = fold.state
    alpha, scale = config.alphas[state.alpha_index], config.tolerance_scales[state.alpha_index]
    state.status = CONVERGED
    state.absolute_tolerance = max(scale * state.relative_tolerance, MIN_ABSOLUTE_TOLERANCE)
    was_float64 = state.is_float64
    state.is_float64 = (
        state.absolute_tolerance < state.min_float32_absolute_tolerance
        or state.relative_tolerance < state.min_float32_relative_tolerance
    )
    if config.restart or (state.is_float64 and not was_float64):
        _restart_fold(objective, fold, workspace)
    if state.next_entry_alpha > alpha:
        activate_groups(objective, fold, workspace, alpha)
    extrapolate_warm_start(fold, workspace, alpha)
    add_kkt_violators(objective, fold, workspace, workspace.initial_gradient, alpha, 0.0)


@jit_kernel
def _restart_fold(objective: Objective, fold: Fold, workspace: Workspace) -> None:
    """Recompute the fold's state from its coefficients, in its current precision."""
    state = fold.state
    state.has_hessian_failed = True
    state.previous_alpha = state.previous_log_step = 0.0
    reset_working_set(objective.layout, fold)
    clear_references(fold)
    columns = get_working_columns(fold)
    compute_linear_predictor(objective, fold, workspace, columns, fold.coef, fold.eta)
    update_linear_predictor(objective, fold, objective.offset, 1.0)
    update_gradient(objective, fold, workspace, columns)


@jit_kernel
def _expand_working_set(
    objective: Objective, fold: Fold, workspace: Workspace, alpha: float
) -> bool:
    """Add the blocks and bridge groups that should be nonzero; return whether there were any."""
    if fold.state.status != CONVERGED:
        return False
    tolerance = fold.state.absolute_tolerance
    if add_kkt_violators(objective, fold, workspace, fold.negative_gradient, alpha, tolerance):
        return True
    is_bridge = objective.penalty.outer_penalty == OUTER_BRIDGE
    return is_bridge and activate_groups(objective, fold, workspace, alpha)


@jit_inline
def _record_results(
    objective: Objective,
    fold: Fold,
    workspace: Workspace,
    config: PathConfig,
    results: PathResults,
    fold_index: int,
) -> None:
    """Write the fold's status and held-out predictions, and the last fold's coefficients."""
    state = fold.state
    index = config.output_indices[state.alpha_index]
    scale = config.tolerance_scales[state.alpha_index]
    results.status[index, fold_index] = state.status
    results.n_iter[index, fold_index] = state.n_iter
    results.kkt_violation[index, fold_index] = state.kkt_violation / scale

    held_out = slice(results.fold_starts[fold_index], results.fold_starts[fold_index + 1])
    rows, held_out_eta = results.held_out_rows[held_out], results.held_out_eta[index]
    for c in range(len(fold.coef)):
        eta, out = fold.eta[c], held_out_eta[c, held_out]
        for k in range(len(rows)):
            out[k] = eta[rows[k]]
        if fold_index == results.status.shape[1] - 1:
            copy(fold.coef[c], results.coef[index, c])
    losses = workspace.row_losses[: len(rows)]
    compute_row_losses(objective.link, results.held_out_y, held_out_eta, held_out, losses)
    clip_held_out_losses(losses)
    moments = results.loss_moments[index, fold_index]
    moments[0], moments[1] = compute_weighted_moments(results.held_out_weight[held_out], losses)
