"""The inexact proximal Newton method on one fold's working set (Lee, Sun and Saunders 2014).

Each iteration:

1. updates the approximate Hessian (`hessian`);
2. minimizes the quadratic model plus the penalty's LLA, to a fraction of the current KKT violation
   (`coordinate_descent`);
3. moves toward that minimizer (`line_search`);
4. for a concave penalty, recomputes the LLA (`lla`).
"""

from penlogit.solver.kernels.coordinate_descent import (
    MIN_CONVERGENCE_RATE,
    run_coordinate_descent,
)
from penlogit.solver.kernels.hessian import update_damping, update_hessian
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.line_search import run_line_search
from penlogit.solver.kernels.lla import (
    apply_aitken_relaxation,
    update_feature_curvature,
    update_lla_weights,
)
from penlogit.solver.kernels.predictor import compute_loss
from penlogit.solver.kernels.state import (
    PROBIT,
    SATURATED,
    UNCONVERGED,
    Fold,
    Objective,
    Workspace,
)
from penlogit.solver.kernels.warm_start import update_extrapolation_error
from penlogit.solver.kernels.working_set import compute_kkt_violation, get_working_columns

# A subproblem's tolerance is the forcing term times the KKT violation, but at least a fraction of
# the fold's tolerance.
FORCING_TERM, MIN_TOLERANCE_FRACTION = 0.07, 0.3
# An iteration *misses* if it leaves over twice its subproblem's tolerance.
MAX_SAMPLED_MISS_COUNT = 3  # After more, the subsample probably lacks the rows of a rare feature.
MAX_LOOSE_MISS_COUNT = 100  # After more, the sweeps probably overestimate their convergence rate.
# The total curvature is at most this multiple of the loss near saturation.
MAX_CURVATURE_RATIO, MAX_PROBIT_CURVATURE_RATIO = 2, 20


@jit_kernel
def solve_working_set(
    objective: Objective, fold: Fold, workspace: Workspace, alpha: float, max_iter: int
) -> None:
    """Iterate until the working set's KKT violation is within `state.absolute_tolerance`.

    Otherwise set `state.status` to UNCONVERGED after `max_iter` iterations at this alpha, or to
    SATURATED when the loss falls below `state.saturation_loss`.
    """
    layout, penalty, state = objective.layout, objective.penalty, fold.state
    l2_alpha, tolerance = alpha * (1 - penalty.l1_ratio), state.absolute_tolerance
    if state.is_extrapolated:  # The violation there is unknown, so one iteration always follows.
        update_lla_weights(objective, fold, workspace, workspace.trial_coef, alpha)
        violation = 0.0
    else:
        update_lla_weights(objective, fold, workspace, fold.coef, alpha)
        violation = compute_kkt_violation(layout, fold, workspace, l2_alpha)

    relaxation_factor, truncation_count, miss_count = 0.0, 0, 0
    while state.is_extrapolated or violation > tolerance:
        is_extrapolated, state.is_extrapolated = state.is_extrapolated, False
        if not is_extrapolated:
            if state.n_iter >= max_iter:
                state.status = UNCONVERGED
                break
            state.first_sweep_rate, state.is_single_sweep = 1.0, False
            if penalty.concavity > 0:
                relaxation_factor = apply_aitken_relaxation(
                    penalty, fold, workspace, relaxation_factor
                )
            _set_initial_point(fold, workspace, truncation_count)
        state.n_iter += 1

        inner_tolerance = max(MIN_TOLERANCE_FRACTION * tolerance, FORCING_TERM * violation)
        if 0 < relaxation_factor < 1:  # The weights moved less, so the solution must be as precise.
            inner_tolerance *= relaxation_factor
        if miss_count > MAX_LOOSE_MISS_COUNT:
            inner_tolerance *= MIN_CONVERGENCE_RATE
        update_hessian(objective, fold, workspace)
        if run_coordinate_descent(objective, fold, workspace, l2_alpha, inner_tolerance):
            truncation_count = 0
        else:
            truncation_count += 1
        step_size = run_line_search(objective, fold, workspace, l2_alpha)
        violation = compute_kkt_violation(layout, fold, workspace, l2_alpha)
        if _is_saturated(objective, fold, workspace):
            state.status = SATURATED
            break

        # The LLA has not changed yet, so a large violation is the error of the quadratic model.
        if violation > max(tolerance, 2 * inner_tolerance):
            state.hessian_miss_count += 1
            miss_count += 1
        has_backtracked = step_size < 1 and not is_extrapolated
        if has_backtracked or (state.is_hessian_sampled and miss_count > MAX_SAMPLED_MISS_COUNT):
            state.has_hessian_failed = True
        if step_size == 1 or (has_backtracked and not state.is_hessian_sampled):
            update_damping(fold, step_size)
        if not penalty.is_convex:
            update_feature_curvature(objective, fold, workspace)
            update_lla_weights(objective, fold, workspace, fold.coef, alpha)
            violation = compute_kkt_violation(layout, fold, workspace, l2_alpha)
        elif is_extrapolated:
            update_extrapolation_error(fold, workspace)
    state.kkt_violation = violation


@jit_inline
def _set_initial_point(fold: Fold, workspace: Workspace, truncation_count: int) -> None:
    """Start the subproblem at the current solution, with momentum if it is ill-conditioned.

    `truncation_count` is the number of successive subproblems that reached MAX_SWEEP_COUNT, which
    happens near separation. From the second on, the start repeats the last iteration's step.
    """
    for c in range(len(fold.coef)):
        coef, gradient = fold.coef[c], fold.negative_gradient[c]
        trial_coef, initial_gradient = workspace.trial_coef[c], workspace.initial_gradient[c]
        momentum_coef = workspace.momentum_coef[c]
        momentum_gradient = workspace.momentum_gradient[c]
        for j in get_working_columns(fold):
            trial_coef[j], initial_gradient[j] = coef[j], gradient[j]
            if truncation_count > 1:
                trial_coef[j] += coef[j] - momentum_coef[j]
                initial_gradient[j] += gradient[j] - momentum_gradient[j]
            if truncation_count > 0:
                momentum_coef[j], momentum_gradient[j] = coef[j], gradient[j]


@jit_inline
def _is_saturated(objective: Objective, fold: Fold, workspace: Workspace) -> bool:
    """Return whether the loss is below `saturation_loss`; a large curvature rules that out."""
    state = fold.state
    max_ratio = MAX_PROBIT_CURVATURE_RATIO if objective.link == PROBIT else MAX_CURVATURE_RATIO
    if state.total_curvature >= max_ratio * state.saturation_loss:
        return False
    return compute_loss(objective, fold, workspace, fold.eta) < state.saturation_loss
