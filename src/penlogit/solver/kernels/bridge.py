"""Activate zero groups under the group bridge penalty (Huang et al. 2009).

The penalty's derivative is infinite at zero, so zero is a local minimum for every group and descent
alone would select nothing. Instead a group enters by a finite step, if that lowers the objective.
Its entry alpha (see `bridge_direction`) is estimated in three stages of increasing cost:

1. from its gradient alone, times the ratio by which stage 2 last differed from that;
2. from the best direction under the group's covariance;
3. from the exact curvature and the exact loss along that direction.

Under this penalty each block is one column, so block and column indices coincide.
"""

from penlogit.solver.kernels.blocks import compute_norm, get_group_range
from penlogit.solver.kernels.bridge_direction import compute_entry_step, find_entry_direction
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.losses import apply_row_hessian
from penlogit.solver.kernels.predictor import (
    compute_linear_predictor,
    compute_loss,
    update_gradient,
    update_linear_predictor,
)
from penlogit.solver.kernels.state import (
    INFINITE_DERIVATIVE,
    NULL_MODEL_ALPHA,
    Array,
    Fold,
    Objective,
    Workspace,
)
from penlogit.solver.kernels.vectors import add_scaled, copy, dot
from penlogit.solver.kernels.working_set import add_to_working_set, get_working_columns

RATIO_GROWTH = 1.03  # `entry_alpha_ratio` grows by this factor whenever stage 2 is skipped.
APPROXIMATION_MARGIN = 0.8  # Stage 3 examines groups down to this fraction of its threshold.
LOOKAHEAD_FRACTION = 0.9  # `next_entry_alpha` is sought down to this fraction of alpha.
# A group whose estimate falls below this fraction when another enters is deferred to the next call.
MIN_RETAINED_FRACTION = 0.9
ENTRY_MARGIN = 1e-5  # Relative; it keeps the model at alpha_max null despite rounding.


@jit_kernel
def activate_groups(objective: Objective, fold: Fold, workspace: Workspace, alpha: float) -> bool:
    """Activate the zero groups whose entry alpha exceeds `alpha`, in descending order.

    Set `state.next_entry_alpha` to the largest entry alpha among the others, or to 0 if none is
    near `alpha`. Return whether any group entered.
    """
    layout, state, exponent = objective.layout, fold.state, objective.penalty.bridge_exponent
    entry_alphas = workspace.entry_alphas
    threshold = LOOKAHEAD_FRACTION * alpha if alpha < NULL_MODEL_ALPHA else 0.0
    _estimate_entry_alphas(objective, fold, workspace, APPROXIMATION_MARGIN * threshold)
    state.next_entry_alpha = 0.0
    has_entered, has_loss, loss = False, False, 0.0
    while True:
        group = _find_argmax(entry_alphas)
        estimate, entry_alphas[group] = entry_alphas[group], 0.0
        if estimate <= APPROXIMATION_MARGIN * threshold:
            break
        start, stop = get_group_range(layout, group)
        columns, penalty_weight = layout.indices[start:stop], fold.penalty_weight[start]
        if has_entered:
            update_gradient(objective, fold, workspace, columns)
        rate, entry_alpha = find_entry_direction(objective, fold, workspace, group)
        if entry_alpha < MIN_RETAINED_FRACTION * estimate:
            continue

        _compute_centered_eta_step(objective, fold, workspace, columns)
        curvature = _compute_directional_curvature(fold, workspace)
        step_size, entry_level = compute_entry_step(exponent, rate, curvature)
        if entry_level <= threshold * penalty_weight:
            continue
        if not has_loss:
            loss, has_loss = compute_loss(objective, fold, workspace, fold.eta), True
        trial_loss = _compute_trial_loss(objective, fold, workspace, step_size)
        entry_alpha = min(entry_level, (loss - trial_loss) / step_size**exponent) / penalty_weight
        if entry_alpha <= alpha * (1 + ENTRY_MARGIN):
            state.next_entry_alpha = max(state.next_entry_alpha, entry_alpha)
            threshold = max(threshold, entry_alpha)
            continue

        _apply_entry_step(objective, fold, workspace, columns, step_size)
        fold.entry_alpha_ratio[group] = INFINITE_DERIVATIVE
        has_entered, loss = True, trial_loss
    if has_entered:
        state.has_activated_group, state.previous_log_step = True, 0.0
        update_gradient(objective, fold, workspace, get_working_columns(fold))
    return has_entered


@jit_kernel
def list_entry_candidates(
    objective: Objective, fold: Fold, alpha: float, gradient_error_bound: float, out: Array
) -> int:
    """Write the columns of the groups that may pass stage 1 to `out`, and return their number.

    Each column's gradient may be wrong by `gradient_error_bound`. The list ends if `out` is full.
    """
    threshold = APPROXIMATION_MARGIN * LOOKAHEAD_FRACTION * alpha / RATIO_GROWTH
    count = 0
    for group in range(len(fold.entry_alpha_ratio)):
        estimate = _estimate_from_gradient(objective, fold, group, gradient_error_bound)
        if estimate * fold.entry_alpha_ratio[group] > threshold:
            start, stop = get_group_range(objective.layout, group)
            for j in range(start, stop):
                if count == len(out):
                    return count
                out[count] = j
                count += 1
    return count


@jit_inline
def _find_argmax(values: Array) -> int:
    best_index = 0
    for index in range(len(values)):
        best_index = index if values[index] > values[best_index] else best_index
    return best_index


@jit_inline
def _estimate_entry_alphas(
    objective: Objective, fold: Fold, workspace: Workspace, threshold: float
) -> None:
    """Write stage 2's `workspace.entry_alphas`, or 0 where stage 1 is below `threshold`."""
    ratios, entry_alphas = fold.entry_alpha_ratio, workspace.entry_alphas
    for group in range(len(ratios)):
        estimate = _estimate_from_gradient(objective, fold, group, 0.0)
        entry_alphas[group] = 0.0
        if estimate * ratios[group] * RATIO_GROWTH > threshold:
            entry_alphas[group] = find_entry_direction(objective, fold, workspace, group)[1]
            ratios[group] = entry_alphas[group] / estimate
        elif estimate > 0:
            ratios[group] *= RATIO_GROWTH


@jit_inline
def _estimate_from_gradient(
    objective: Objective, fold: Fold, group: int, gradient_error_bound: float
) -> float:
    """Return the entry alpha of `group` if its columns were uncorrelated, or 0 if it is active."""
    start, stop = get_group_range(objective.layout, group)
    if fold.penalty_weight[start] == 0 or fold.outer_derivative[group] < INFINITE_DERIVATIVE:
        return 0.0
    max_norm = squared_norm = 0.0
    for j in range(start, stop):
        norm = compute_norm(fold.negative_gradient, j, j + 1) + gradient_error_bound
        max_norm = max(max_norm, norm)
        squared_norm += norm * norm
    if max_norm == 0:
        return 0.0
    curvature = fold.state.total_curvature * max_norm * max_norm / squared_norm
    entry_level = compute_entry_step(objective.penalty.bridge_exponent, max_norm, curvature)[1]
    return entry_level / fold.penalty_weight[start]


@jit_inline
def _compute_centered_eta_step(
    objective: Objective, fold: Fold, workspace: Workspace, columns: Array
) -> None:
    """Write `workspace.eta_step` for `step[:, columns]`, centered by a step in the intercept."""
    step, eta_step = workspace.step, workspace.eta_step
    compute_linear_predictor(objective, fold, workspace, columns, step, eta_step)
    for c in range(len(step)):
        step[c, 0] = intercept_step = -dot(fold.sample_weight, eta_step[c])
        for i in range(eta_step.shape[1]):
            eta_step[c, i] += intercept_step


@jit_inline
def _compute_directional_curvature(fold: Fold, workspace: Workspace) -> float:
    """Return the loss's second derivative along `workspace.eta_step`."""
    eta_step, weighted_step = workspace.eta_step, workspace.weighted_eta_step
    all_rows = slice(0, len(weighted_step))
    curvature = 0.0
    for c in range(len(eta_step)):
        for d in range(len(eta_step)):
            apply_row_hessian(fold.row_hessian, c, d, eta_step[c], all_rows, weighted_step)
            curvature += dot(weighted_step, eta_step[d])
    return max(curvature, 1e-300)


@jit_inline
def _compute_trial_loss(
    objective: Objective, fold: Fold, workspace: Workspace, step_size: float
) -> float:
    """Return the loss at `fold.eta + step_size * workspace.eta_step`."""
    for c in range(len(fold.eta)):
        copy(fold.eta[c], workspace.trial_eta[c])
        add_scaled(workspace.eta_step[c], step_size, workspace.trial_eta[c])
    return compute_loss(objective, fold, workspace, workspace.trial_eta)


@jit_inline
def _apply_entry_step(
    objective: Objective, fold: Fold, workspace: Workspace, columns: Array, step_size: float
) -> None:
    """Move the intercept and `columns` along `workspace.step`; add them to the working set."""
    update_linear_predictor(objective, fold, workspace.eta_step, step_size)
    for c in range(len(fold.coef)):
        fold.coef[c, 0] += step_size * workspace.step[c, 0]
        for j in columns:
            fold.coef[c, j] += step_size * workspace.step[c, j]
    for j in columns:
        if not fold.is_in_working_set[j]:
            add_to_working_set(objective.layout, fold, j)
