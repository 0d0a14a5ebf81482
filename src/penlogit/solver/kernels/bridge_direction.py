"""The direction in which a zero group enters under the group bridge (Huang et al. 2009).

Along a direction d of unit L1 norm, let a be minus the loss's derivative, h its curvature and g the
bridge's exponent. The quadratic model plus the penalty has a second minimum that ties with zero at

    step = 2 (1 - g) a / ((2 - g) h),    when    alpha * penalty_weight = a step^(1 - g) / (2 - g).

Below that *entry alpha*, the step lowers the model. The direction with the highest entry alpha is
sought among the best single column and the solutions of the group's own lasso.
"""

from penlogit.solver.kernels.blocks import compute_norm, get_group_range
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.state import Array, Fold, Objective, Workspace
from penlogit.solver.kernels.thresholding import threshold_norm
from penlogit.solver.kernels.vectors import copy, fill

LASSO_COUNT = 3  # The number of lasso levels that are tried.
LASSO_SWEEP_COUNT = 3
MIN_RELATIVE_CHANGE = 0.01  # After a smaller change, the next lasso would repeat this one.


@jit_inline
def compute_entry_step(exponent: float, rate: float, curvature: float) -> tuple[float, float]:
    """Return the step and the entry alpha at penalty weight 1, for a = `rate`, h = `curvature`."""
    step = 2 * (1 - exponent) * rate / ((2 - exponent) * curvature)
    power = step**0.5 if exponent == 0.5 else step ** (1 - exponent)  # The first is a square root.
    return step, rate / (2 - exponent) * power


@jit_kernel
def find_entry_direction(
    objective: Objective, fold: Fold, workspace: Workspace, group: int
) -> tuple[float, float]:
    """Write the best direction for `group` to its columns of `workspace.step`.

    Return the direction's rate a and its entry alpha. The curvature is approximated by the group's
    covariance times the total curvature, so this makes no pass over the rows.
    """
    layout, exponent = objective.layout, objective.penalty.bridge_exponent
    start, stop = get_group_range(layout, group)
    size, class_count = stop - start, len(fold.coef)
    gradient, direction, scales = fold.negative_gradient, workspace.step, fold.basis[start:stop]
    covariance = fold.covariance[layout.covariance_starts[group] :]
    lasso_coef, lasso_gradient = workspace.lasso_coef, workspace.lasso_gradient

    rate, best_column = 0.0, 0
    for k in range(size):
        gradient_norm = compute_norm(gradient, start + k, start + k + 1)
        if gradient_norm > rate:
            rate, best_column = gradient_norm, k
    if rate == 0:
        return 0.0, 0.0
    for c in range(class_count):
        fill(direction[c, start:stop], 0.0)
        direction[c, start + best_column] = gradient[c, start + best_column] / rate
        fill(lasso_coef[c, :size], 0.0)
        copy(gradient[c, start:stop], lasso_gradient[c])
    variance = covariance[best_column * size + best_column] * scales[best_column] ** 2
    best_rate = rate
    best_alpha = compute_entry_step(exponent, rate, fold.state.total_curvature * variance)[1]

    for _ in range(LASSO_COUNT if size > 1 else 0):
        # The level is the bridge's derivative at the step of the previous direction.
        _solve_lasso(covariance, scales, exponent * rate / (2 - exponent), workspace)
        l1_norm = linear_term = quadratic_term = 0.0
        for k in range(size):
            l1_norm += compute_norm(lasso_coef, k, k + 1)
            for c in range(class_count):
                linear_term += gradient[c, start + k] * lasso_coef[c, k]
                quadratic_term += (gradient[c, start + k] - lasso_gradient[c, k]) * lasso_coef[c, k]
        if linear_term <= 0 or quadratic_term <= 0:
            break
        rate = linear_term / l1_norm
        curvature = fold.state.total_curvature * quadratic_term / l1_norm**2
        entry_alpha = compute_entry_step(exponent, rate, curvature)[1]
        has_improved = entry_alpha >= (1 + MIN_RELATIVE_CHANGE) * best_alpha
        if not has_improved and rate > (1 - MIN_RELATIVE_CHANGE) * best_rate:
            break
        if entry_alpha > best_alpha:
            best_rate, best_alpha = rate, entry_alpha
            for c in range(class_count):
                for k in range(size):
                    direction[c, start + k] = lasso_coef[c, k] / l1_norm
    return best_rate, best_alpha / fold.penalty_weight[start]


@jit_inline
def _solve_lasso(covariance: Array, scales: Array, level: float, workspace: Workspace) -> None:
    """Update `workspace.lasso_coef` and `lasso_gradient` by a few sweeps of coordinate descent.

    The Hessian is the flattened `covariance`, with its rows and columns multiplied by `scales`.
    """
    coef, gradient, size = workspace.lasso_coef, workspace.lasso_gradient, len(scales)
    for _ in range(LASSO_SWEEP_COUNT):
        for k in range(size):
            variance = covariance[k * size + k] * scales[k] ** 2
            if variance == 0:
                continue
            squared_norm = 0.0
            for c in range(len(coef)):
                squared_norm += (gradient[c, k] + variance * coef[c, k]) ** 2
            target_norm = squared_norm**0.5
            norm = threshold_norm(target_norm, variance, level, 0.0, 0.0)
            shrinkage = norm / target_norm if norm > 0 else 0.0
            for c in range(len(coef)):
                value = shrinkage * (gradient[c, k] + variance * coef[c, k])
                stored_change = (value - coef[c, k]) * scales[k]
                coef[c, k] = value
                if stored_change != 0:
                    for a in range(size):
                        gradient[c, a] -= stored_change * covariance[k * size + a] * scales[a]
