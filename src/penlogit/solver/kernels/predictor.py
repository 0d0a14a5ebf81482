"""Maintain a fold's linear predictor, residuals and gradient as its coefficients change.

These are the "naive updates" of Friedman, Hastie and Tibshirani (2010), applied to a whole step
at once: eta += X @ step, then gradient = -X.T @ residual on the columns that need it.
"""

from penlogit.solver.kernels.blocks import apply_basis
from penlogit.solver.kernels.columns import add_rmatvec, get_row_block_size, matvec
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.losses import compute_derivatives, compute_mean_loss
from penlogit.solver.kernels.state import Array, Fold, Objective, Workspace
from penlogit.solver.kernels.vectors import add_scaled, fill_at

MIN_TOTAL_CURVATURE = 1e-300  # The total curvature is used as a divisor.


@jit_kernel
def compute_linear_predictor(
    objective: Objective, fold: Fold, workspace: Workspace, columns: Array, coef: Array, out: Array
) -> None:
    """Write the linear predictor of `coef[:, columns]`, without the offset, to `out` (C, n)."""
    X, is_float64 = objective.X, fold.state.is_float64
    block_size = get_row_block_size(X)
    for c in range(len(coef)):
        apply_basis(objective.layout, fold.basis, columns, False, coef[c], workspace.stored_coef[c])
    for start in range(0, out.shape[1], block_size):
        rows = slice(start, start + block_size)
        for c in range(len(coef)):
            matvec(X, workspace, columns, rows, is_float64, workspace.stored_coef[c], out[c])


@jit_kernel
def update_linear_predictor(
    objective: Objective, fold: Fold, eta_step: Array, step_size: float
) -> None:
    """Add `step_size * eta_step` to `fold.eta`, and recompute the loss's derivatives in eta."""
    for c in range(len(eta_step)):
        add_scaled(eta_step[c], step_size, fold.eta[c])
    fold.state.total_curvature = MIN_TOTAL_CURVATURE + compute_derivatives(
        objective.link, objective.y, fold.sample_weight, fold.eta, fold.residual, fold.row_hessian
    )


@jit_kernel
def update_gradient(objective: Objective, fold: Fold, workspace: Workspace, columns: Array) -> None:
    """Recompute `fold.negative_gradient[:, columns]` from the residuals."""
    X, is_float64, products = objective.X, fold.state.is_float64, workspace.stored_gradient
    block_size = get_row_block_size(X)
    for c in range(len(products)):
        fill_at(products[c], columns, 0.0)
    # In descending order, because `compute_linear_predictor` left the last rows in the cache.
    last_start = (fold.residual.shape[1] - 1) // block_size * block_size
    for start in range(last_start, -1, -block_size):
        rows = slice(start, start + block_size)
        for c in range(len(products)):
            add_rmatvec(X, workspace, columns, rows, is_float64, fold.residual[c], products[c])
    for c in range(len(products)):
        gradient = fold.negative_gradient[c]
        apply_basis(objective.layout, fold.basis, columns, True, products[c], gradient)


@jit_inline
def compute_loss(objective: Objective, fold: Fold, workspace: Workspace, eta: Array) -> float:
    """Return the fold's mean training loss at the linear predictor `eta`."""
    return compute_mean_loss(
        objective.link, objective.y, fold.sample_weight, eta, workspace.row_losses
    )
