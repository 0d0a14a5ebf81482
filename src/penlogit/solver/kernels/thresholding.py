"""The proximal step of every coordinate update: group soft-thresholding with a ridge term.

For one block, with Lipschitz constant L and target z = L * coef + negative_gradient, the minimizer
of  L/2 |b|^2 - z.b + l1_weight |b| + l2_weight/2 |b|^2  is parallel to z (Yuan and Lin 2006). For
one coefficient this is the elastic-net update of Friedman, Hastie and Tibshirani (2010). Concave
penalties use the same step, with the `l1_weight` that `lla` computes.
"""

from penlogit.solver.kernels.jit import jit_inline


@jit_inline
def threshold_norm(
    target_norm: float, lipschitz: float, l1_weight: float, l2_weight: float, margin: float
) -> float:
    """Return the norm of the minimizer, given the norm of the target z.

    A penalized block stays zero unless `target_norm` exceeds `l1_weight` by `margin`, so that
    rounding error does not select the duplicate of an active column. Pass 0 for a block that was
    nonzero at the start of the subproblem: setting it to zero could increase the objective.
    """
    step_size = 1 / (lipschitz + l2_weight)
    excess = target_norm - l1_weight
    return step_size * excess if excess > (margin if l1_weight > 0 else 0.0) else 0.0
