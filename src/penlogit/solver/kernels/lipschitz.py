"""Block Lipschitz constants: the largest eigenvalue of each diagonal block of the Hessian.

With that constant as its curvature, a block update is one thresholding step, as in the groupwise
majorization descent of Yang and Zou (2015). Descent converges for any value above half the true
one, so an estimate suffices.
"""

import math

from penlogit.solver.kernels.blocks import get_block_range
from penlogit.solver.kernels.columns import compute_gram
from penlogit.solver.kernels.jit import jit_inline, jit_kernel
from penlogit.solver.kernels.state import Array, Fold, Objective, Workspace
from penlogit.solver.kernels.vectors import fill

MIN_CURVATURE = 1e-12
POWER_ITERATION_COUNT = 5
# Coupling between classes at most doubles the eigenvalue, so this keeps the bound above half of it.
SOFTMAX_COUPLING_FACTOR = 1.5


@jit_kernel
def estimate_stored_lipschitz(hessian: Array, start: int, size: int, workspace: Workspace) -> float:
    """Apply the power method to the `size` rows and columns of `hessian` from `start`."""
    if size == 1:
        return max(hessian[start, start], MIN_CURVATURE)
    vector, product = workspace.eigenvectors[0], workspace.eigenvectors[1]
    max_index = 0
    for a in range(size):
        vector[a] = 0.1 / (a + 1)
        if hessian[start + a, start + a] > hessian[start + max_index, start + max_index]:
            max_index = a
    vector[max_index] = norm = 1.0
    for _ in range(POWER_ITERATION_COUNT):
        squared_norm = 0.0
        for a in range(size):
            total = 0.0
            for b in range(size):
                total += hessian[start + a, start + b] * vector[b]
            product[a] = total / norm
            squared_norm += product[a] ** 2
        norm = max(math.sqrt(squared_norm), MIN_CURVATURE)
        vector, product = product, vector
    return norm


@jit_inline
def update_implicit_lipschitz(
    objective: Objective, fold: Fold, workspace: Workspace, block: int
) -> None:
    """Set the block's `column_lipschitz` and `lipschitz` from the columns.

    The first are the absolute row sums of its Hessian, and the second their maximum (Gershgorin).
    """
    X, layout, class_count = objective.X, objective.layout, len(fold.coef)
    start, stop = get_block_range(layout, block)
    size, basis = stop - start, fold.basis[layout.basis_starts[block] :]
    gram, gram_column = workspace.block_gram, workspace.gram_column
    bounds = fold.column_lipschitz[start:stop]
    factor = 1.0 if class_count == 1 else SOFTMAX_COUPLING_FACTOR
    fill(bounds, MIN_CURVATURE)
    for c in range(class_count):
        compute_gram(X, start, stop, fold.hessian_row_weights[c], workspace.scatter_buffer, gram)
        for k in range(size):  # Row k of basis.T @ gram @ basis
            for a in range(size):
                gram_column[a] = 0.0
                for b in range(size):
                    gram_column[a] += gram[a * size + b] * basis[b * size + k]
            row_sum = 0.0
            for b in range(size):
                entry = 0.0
                for a in range(size):
                    entry += basis[a * size + b] * gram_column[a]
                row_sum += abs(entry)
            bounds[k] = max(bounds[k], factor * row_sum)
    fold.lipschitz[block] = bounds[0]
    for k in range(1, size):
        fold.lipschitz[block] = max(fold.lipschitz[block], bounds[k])
