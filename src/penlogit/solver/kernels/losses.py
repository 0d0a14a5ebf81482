"""The negative log-likelihood of each link, and its first two derivatives in eta.

These are the residuals and weights of iteratively reweighted least squares (McCullagh and Nelder
1989), with the observed information for probit and the full Hessian for softmax. The exponential
and the logarithm are polynomial approximations, because the C library's do not vectorize.
"""

import math

from penlogit.solver.kernels.jit import jit_entry_point, jit_inline, jit_kernel, jit_reduction
from penlogit.solver.kernels.state import LOGIT, MIN_HELD_OUT_PROBABILITY, PROBIT, Array
from penlogit.solver.kernels.vectors import dot, fill

SQRT_2 = math.sqrt(2)
SQRT_2_PI = math.sqrt(2 * math.pi)
MIN_ERFC_ARGUMENT = -35.0  # The normal distribution function underflows slightly below this.
MIN_HELD_OUT_LOSS = -math.log1p(-MIN_HELD_OUT_PROBABILITY)
MAX_HELD_OUT_LOSS = -math.log(MIN_HELD_OUT_PROBABILITY)


@jit_inline
def _compute_negative_exp(x: float) -> float:
    """Return exp(-x) for x >= 0, to 1e-13: a Taylor polynomial at -x / 256, squared eight times."""
    z = min(x, 40.0) * (-1 / 256)
    z2 = z * z
    result = 1 + z + z2 * (1 / 2 + z / 6) + z2 * z2 * (1 / 24 + z / 120 + z2 / 720)
    for _ in range(8):
        result *= result
    return result


@jit_inline
def _log1p(x: float) -> float:
    """Return log(1 + x) for x in [0, 1], to 1e-13, from the series of 2 atanh(x / (2 + x))."""
    z = x / (2 + x)
    even_terms = odd_terms = 0.0
    for k in range(6):
        even_terms = even_terms * z**4 + 1 / (21 - 4 * k)
        odd_terms = odd_terms * z**4 + 1 / (23 - 4 * k)
    return 2 * z * (even_terms + odd_terms * z * z)


@jit_inline
def _compute_inverse_mills_ratio(z: float) -> float:
    """Return the normal density at `z` over the normal distribution function."""
    if z < MIN_ERFC_ARGUMENT:
        return -z - 1 / z + 2 / z**3
    return 2 * math.exp(-z * z / 2) / (SQRT_2_PI * math.erfc(-z / SQRT_2))


@jit_inline
def compute_derivatives(
    link: int, y: Array, weight: Array, eta: Array, residual: Array, row_hessian: Array
) -> float:
    """Write each row's weighted `residual` and `row_hessian`, and return the total curvature.

    For softmax, `row_hessian[c]` is the diagonal of a row's (C, C) Hessian, and entry (c, d) is
    `-row_hessian[C + c] * row_hessian[C + d]`. The total is then the trace over C - 1.
    """
    if link == LOGIT:
        return _compute_logit_derivatives(y[0], weight, eta[0], residual[0], row_hessian[0])
    if link == PROBIT:
        return _compute_probit_derivatives(y[0], weight, eta[0], residual[0], row_hessian[0])
    return _compute_softmax_derivatives(y, weight, eta, residual, row_hessian)


@jit_reduction
def _compute_logit_derivatives(
    y: Array, weight: Array, eta: Array, residual: Array, row_hessian: Array
) -> float:
    # Two short loops pipeline better than one long one. The first stores the odds in `residual`.
    for i in range(len(eta)):
        residual[i] = _compute_negative_exp(abs(eta[i]))
    total = 0.0
    for i in range(len(eta)):
        odds = residual[i]
        p_max = 1 / (1 + odds)
        p_min = odds * p_max
        residual[i] = weight[i] * (y[i] - 1 + p_min if eta[i] > 0 else y[i] - p_min)
        row_hessian[i] = weight[i] * p_min * p_max
        total += row_hessian[i]
    return total


@jit_kernel
def _compute_probit_derivatives(
    y: Array, weight: Array, eta: Array, residual: Array, row_hessian: Array
) -> float:
    total = 0.0
    for i in range(len(eta)):
        sign = 2 * y[i] - 1
        ratio = _compute_inverse_mills_ratio(sign * eta[i]) if weight[i] > 0 else 0.0
        residual[i] = weight[i] * sign * ratio
        row_hessian[i] = weight[i] * ratio * (ratio + sign * eta[i])
        total += row_hessian[i]
    return total


@jit_reduction
def _compute_softmax_derivatives(
    y: Array, weight: Array, eta: Array, residual: Array, row_hessian: Array
) -> float:
    class_count, row_count = eta.shape
    # The outputs hold the intermediate results until the last loop overwrites them.
    _compute_softmax(eta, row_hessian[0], row_hessian[1], residual)
    total = 0.0
    for c in range(class_count):
        indicator, class_residual = y[c], residual[c]
        diagonal, factor = row_hessian[c], row_hessian[class_count + c]
        for i in range(row_count):
            probability = class_residual[i]
            class_residual[i] = weight[i] * (indicator[i] - probability)
            factor[i] = math.sqrt(weight[i]) * probability
            diagonal[i] = weight[i] * probability * (1 - probability)
            total += diagonal[i]
    return total / (class_count - 1)


@jit_kernel
def _compute_softmax(eta: Array, max_eta: Array, normalizer: Array, out: Array) -> None:
    """Write the class probabilities to `out`. `max_eta` and `normalizer` are row buffers."""
    fill(max_eta, -1e300)
    fill(normalizer, 0.0)
    for c in range(len(eta)):
        class_eta = eta[c]
        for i in range(len(class_eta)):
            max_eta[i] = max(max_eta[i], class_eta[i])
    for c in range(len(eta)):
        class_eta, odds = eta[c], out[c]
        for i in range(len(class_eta)):
            odds[i] = _compute_negative_exp(max_eta[i] - class_eta[i])
            normalizer[i] += odds[i]
    for c in range(len(eta)):
        odds = out[c]
        for i in range(len(odds)):
            odds[i] /= normalizer[i]


@jit_kernel
def apply_row_hessian(
    row_hessian: Array, c: int, d: int, vector: Array, rows: slice, out: Array
) -> None:
    """Set `out[rows]` to `vector[rows]` times entry (c, d) of each row's Hessian."""
    class_count, vector, out = len(row_hessian) // 2, vector[rows], out[rows]
    if c == d:
        diagonal = row_hessian[c, rows]
        for i in range(len(out)):
            out[i] = diagonal[i] * vector[i]
    else:
        factor_c, factor_d = row_hessian[class_count + c, rows], row_hessian[class_count + d, rows]
        for i in range(len(out)):
            out[i] = -factor_c[i] * factor_d[i] * vector[i]


@jit_kernel
def compute_row_losses(link: int, y: Array, eta: Array, rows: slice, out: Array) -> None:
    """Write the negative log-likelihood of `rows` to the start of `out`."""
    binary_y, binary_eta = y[0, rows], eta[0, rows]
    if link == LOGIT:
        for i in range(len(binary_y)):
            out[i] = _compute_negative_exp(abs(binary_eta[i]))
        for i in range(len(binary_y)):
            out[i] = _log1p(out[i]) + max((1 - 2 * binary_y[i]) * binary_eta[i], 0.0)
    elif link == PROBIT:
        for i in range(len(binary_y)):
            margin = (2 * binary_y[i] - 1) * binary_eta[i]
            if margin < MIN_ERFC_ARGUMENT:
                ratio = _compute_inverse_mills_ratio(margin)
                out[i] = margin * margin / 2 + math.log(SQRT_2_PI * ratio)
            else:
                out[i] = -math.log(math.erfc(-margin / SQRT_2) / 2)
    else:
        for i in range(rows.start, rows.stop):
            max_eta, true_class_eta, normalizer = -1e300, 0.0, 0.0
            for c in range(len(eta)):
                max_eta = max(max_eta, eta[c, i])
                true_class_eta += y[c, i] * eta[c, i]
            for c in range(len(eta)):
                normalizer += _compute_negative_exp(max_eta - eta[c, i])
            out[i - rows.start] = math.log(normalizer) + max_eta - true_class_eta


@jit_inline
def clip_held_out_losses(losses: Array) -> None:
    """Clip `losses` in place to [MIN_HELD_OUT_LOSS, MAX_HELD_OUT_LOSS]."""
    for i in range(len(losses)):
        losses[i] = min(max(losses[i], MIN_HELD_OUT_LOSS), MAX_HELD_OUT_LOSS)


@jit_entry_point
def compute_mean_loss(link: int, y: Array, weight: Array, eta: Array, row_losses: Array) -> float:
    """Return the weighted mean negative log-likelihood. `row_losses` is a buffer."""
    compute_row_losses(link, y, eta, slice(0, len(weight)), row_losses)
    return dot(weight, row_losses)
