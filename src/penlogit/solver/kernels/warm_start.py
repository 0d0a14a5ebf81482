"""Predict the solution at the next alpha: the predictor of a predictor-corrector path method
(Park and Hastie 2007).

The coefficients and the gradient are extrapolated linearly in log(alpha) from the last two
solutions. The predicted gradient selects the working set, and starts the first subproblem without
a pass over the rows. The path is curved, so for a convex penalty the prediction is corrected by a
moving average of its past errors.
"""

import math

from penlogit.solver.kernels.jit import jit_inline
from penlogit.solver.kernels.state import NULL_MODEL_ALPHA, Fold, Workspace
from penlogit.solver.kernels.vectors import fill
from penlogit.solver.kernels.working_set import get_working_columns

MAX_STEP_RATIO = 2.0  # A step in log(alpha) over this multiple of the last is not extrapolated.
# The weights of the moving average. Most of one error is noise from the columns that entered.
ERROR_DECAY, ERROR_LEARNING_RATE = 0.95, 0.3


@jit_inline
def extrapolate_warm_start(fold: Fold, workspace: Workspace, alpha: float) -> None:
    """Write the prediction at `alpha` to `workspace.trial_coef` and `initial_gradient`."""
    state = fold.state
    has_previous_alpha = 0 < state.previous_alpha < NULL_MODEL_ALPHA
    log_step = math.log(state.previous_alpha / alpha) if has_previous_alpha else 0.0
    state.is_extrapolated = 0 < log_step < MAX_STEP_RATIO * state.previous_log_step
    factor = log_step / state.previous_log_step if state.is_extrapolated else 0.0
    state.previous_alpha, state.previous_log_step = alpha, log_step
    for c in range(len(fold.coef)):
        coef, previous_coef = fold.coef[c], fold.previous_coef[c]
        trial_coef = workspace.trial_coef[c]
        fill(trial_coef, 0.0)
        for j in get_working_columns(fold):
            trial_coef[j] = coef[j] + factor * (coef[j] - previous_coef[j]) if coef[j] != 0 else 0.0
            previous_coef[j] = coef[j]
        gradient, previous_gradient = fold.negative_gradient[c], fold.previous_gradient[c]
        predicted_gradient, error = workspace.initial_gradient[c], fold.extrapolation_error[c]
        for j in range(len(gradient)):
            change = gradient[j] - previous_gradient[j] + error[j]
            predicted_gradient[j] = gradient[j] + factor * change
            previous_gradient[j] = gradient[j]


@jit_inline
def update_extrapolation_error(fold: Fold, workspace: Workspace) -> None:
    """Add the KKT residual of an extrapolated iteration to `fold.extrapolation_error`."""
    # Without a stored Hessian, the subproblem's own error dominates that residual.
    learning_rate = ERROR_LEARNING_RATE if fold.state.is_hessian_stored else 0.0
    for c in range(len(fold.coef)):
        error, kkt_residual = fold.extrapolation_error[c], workspace.kkt_residual[c]
        for j in get_working_columns(fold):
            error[j] = ERROR_DECAY * error[j] + learning_rate * kkt_residual[j]
