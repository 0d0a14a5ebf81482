"""Solve the proximal Newton subproblem by cyclic block coordinate descent, as glmnet does
(Friedman, Hastie and Tibshirani 2010).

The subproblem is the loss's quadratic model plus the penalty's LLA. A sweep reports the violation
before its own updates, so the stopping rule multiplies that by the observed rate of convergence.
"""

from penlogit.solver.kernels.anderson import extrapolate_anderson
from penlogit.solver.kernels.hessian import get_padded_size
from penlogit.solver.kernels.jit import jit_kernel
from penlogit.solver.kernels.state import ANDERSON_DEPTH, Fold, Objective, Workspace
from penlogit.solver.kernels.sweeps import sweep_blocks, sweep_scalars
from penlogit.solver.kernels.vectors import copy, fill
from penlogit.solver.kernels.working_set import get_working_columns

# The last sweep is not followed by an extrapolation, so its zeros are exact.
MAX_SWEEP_COUNT = 40 * (ANDERSON_DEPTH + 1) - 1
MIN_CONVERGENCE_RATE = 0.1  # The lower bound on the ratio of successive sweeps' violations.
ACTIVATION_TOLERANCE_FRACTION = 0.1


@jit_kernel
def run_coordinate_descent(
    objective: Objective, fold: Fold, workspace: Workspace, l2_alpha: float, tolerance: float
) -> bool:
    """Move `workspace.trial_coef` to the subproblem's solution, to a KKT violation of `tolerance`.

    `workspace.initial_gradient` must be the negative gradient at the initial `trial_coef`.
    Return whether the sweeps ended before MAX_SWEEP_COUNT.
    """
    state, class_count, columns = fold.state, len(fold.coef), get_working_columns(fold)
    iterate = workspace.iterate[: len(columns) * class_count]
    packed_gradient = workspace.packed_gradient
    for c in range(class_count):
        trial_coef, initial_gradient = workspace.trial_coef[c], workspace.initial_gradient[c]
        for position, j in enumerate(columns):
            iterate[position * class_count + c] = trial_coef[j]
            packed_gradient[position * class_count + c] = initial_gradient[j]
    copy(iterate, workspace.initial_iterate)
    is_stored = state.is_hessian_stored
    gradient_change = workspace.gradient_change[: get_padded_size(fold) if is_stored else 0]
    residual_change = workspace.residual_change[: 0 if is_stored else fold.eta.size]
    fill(gradient_change, 0.0)
    fill(residual_change, 0.0)

    margin = ACTIVATION_TOLERANCE_FRACTION * tolerance
    violation, was_single_sweep = 0.0, state.is_single_sweep
    for sweep_index in range(MAX_SWEEP_COUNT):
        previous_violation = violation
        if len(iterate) == state.block_count:
            violation = sweep_scalars(objective, fold, workspace, l2_alpha, margin)
        else:
            violation = sweep_blocks(objective, fold, workspace, l2_alpha, margin)
        if sweep_index == 0:
            rate = state.first_sweep_rate
        else:
            rate = max(MIN_CONVERGENCE_RATE, min(violation / previous_violation, 1.0))
        if sweep_index == 1:
            state.first_sweep_rate = rate
        has_converged = violation * rate <= tolerance
        state.is_single_sweep = sweep_index == 0 and has_converged
        if has_converged or was_single_sweep:
            break
        extrapolate_anderson(
            objective.layout,
            fold,
            workspace,
            l2_alpha,
            sweep_index,
            iterate,
            gradient_change,
            residual_change,
        )

    for c in range(class_count):
        trial_coef = workspace.trial_coef[c]
        for position, j in enumerate(columns):
            trial_coef[j] = iterate[position * class_count + c]
    return sweep_index < MAX_SWEEP_COUNT - 1
