"""The Karush-Kuhn-Tucker (KKT) conditions of every penalty, written from their definitions.

This module shares no code with the solver.
"""

import numpy as np
from scipy import sparse, special, stats

DEFAULT_GAMMAS = {"scad": 3.7, "mcp": 3.0, "bridge": 0.5}
FIXED_L1_RATIOS = {"ridge": 0.0, "lasso": 1.0}


def compute_loss_derivatives(y, eta, link):
    """Return the residuals (the shape of `eta`), each row's curvature, and that at eta = 0."""
    class_count = eta.shape[1]
    if class_count > 1:
        probability = special.softmax(eta, axis=1)
        row_curvature = (probability * (1 - probability)).sum(axis=1) / (class_count - 1)
        return np.eye(class_count)[y] - probability, row_curvature, 1 / class_count
    if link == "logit":
        probability = special.expit(eta[:, 0])
        return (y - probability)[:, None], probability * (1 - probability), 1 / 4
    sign = 2 * y - 1
    margin = sign * eta[:, 0]
    inverse_mills_ratio = np.exp(stats.norm.logpdf(margin) - special.log_ndtr(margin))
    row_curvature = inverse_mills_ratio * (inverse_mills_ratio + margin)
    return (sign * inverse_mills_ratio)[:, None], row_curvature, 2 / np.pi


def compute_penalty_derivative(family, t, strength, gamma):
    """Return P'(t), for t >= 0, of SCAD, MCP or (for any other `family`) the L1 penalty."""
    if family == "scad":
        return np.where(t <= strength, strength, np.maximum(gamma * strength - t, 0) / (gamma - 1))
    if family == "mcp":
        return np.maximum(strength - t / gamma, 0)
    return strength + np.zeros_like(t)


def compute_subgradient_distance(negative_gradient, beta, derivative):
    """Return, by row, the distance from `negative_gradient` to `derivative` * ∂‖beta‖."""
    norm = np.linalg.norm(beta, axis=1)
    is_active = norm > 0
    direction = beta / np.where(is_active, norm, 1)[:, None]
    penalty_gradient = np.where(is_active, derivative, 0)[:, None] * direction
    active_distance = np.linalg.norm(negative_gradient - penalty_gradient, axis=1)
    inactive_distance = np.maximum(np.linalg.norm(negative_gradient, axis=1) - derivative, 0)
    return np.where(is_active, active_distance, inactive_distance)


def compute_column_moments(X, weight, row_curvature):
    """Return the weighted mean, standard deviation and centered Hessian diagonal by column."""
    mean = X.T @ weight
    hessian_weight = weight * row_curvature
    if sparse.issparse(X):
        squares = X.multiply(X).T
        std = np.sqrt(squares @ weight - mean**2)
        hessian_diagonal = (
            squares @ hessian_weight
            - 2 * mean * (X.T @ hessian_weight)
            + mean**2 * (weight @ row_curvature)
        )
        return mean, std, hessian_diagonal
    squares = ((X - mean) ** 2).T
    return mean, np.sqrt(squares @ weight), squares @ hessian_weight


def compute_bridge_distances(negative_gradient, beta, factor, alpha, gamma):
    """Return one group's distances, in units of its column with the largest penalty factor."""
    norm = np.linalg.norm(beta, axis=1)
    if not norm.any():
        return np.zeros(1)  # A zero group is always a local minimum.
    inner_weight = factor ** (1 / gamma)
    outer_derivative = (
        alpha * len(beta) ** (1 - gamma) * gamma * (inner_weight @ norm) ** (gamma - 1)
    )
    derivative = outer_derivative * inner_weight
    distances = compute_subgradient_distance(negative_gradient, beta, derivative)
    return distances * np.minimum(1, inner_weight / inner_weight.max())


def compute_composite_mcp_distances(negative_gradient, beta, strength, gamma, null_curvature):
    """Return one group's distances under the penalty of Breheny and Huang (2009).

    It is an outer MCP of the summed inner MCPs, both at level sqrt(alpha). As in grpreg, the sum
    is evaluated at |beta| / `null_curvature`; a curvature of 1 gives the published penalty.
    """
    norm = np.linalg.norm(beta, axis=1)
    level = np.sqrt(strength)
    t = np.minimum(norm / null_curvature, gamma * level)
    inner_sum = np.sum(level * t - t**2 / (2 * gamma))
    max_inner_sum = np.sum(gamma * level**2 / 2)
    inner_derivative = compute_penalty_derivative("mcp", norm, level, gamma)
    derivative = level * (1 - inner_sum / max_inner_sum) * inner_derivative
    return compute_subgradient_distance(negative_gradient, beta, derivative)


def compute_l2_group_distances(negative_gradient, beta, Z, family, strength, gamma, null_curvature):
    """Return one group's distance, in an orthonormal basis of its standardized columns `Z`."""
    _, singular_values, Vt = np.linalg.svd(Z, full_matrices=False)
    is_nonzero = singular_values > 1e-6 * singular_values[0]
    singular_values, Vt = singular_values[is_nonzero, None], Vt[is_nonzero]
    theta = (singular_values * Vt @ beta).reshape(1, -1)
    negative_theta_gradient = (Vt @ negative_gradient / singular_values).reshape(1, -1)
    t = null_curvature * np.linalg.norm(theta, axis=1)
    rank = len(singular_values)
    derivative = compute_penalty_derivative(family, t, strength * np.sqrt(rank), gamma)
    return compute_subgradient_distance(negative_theta_gradient, theta, derivative)


def compute_kkt_violation(
    X,
    y,
    penalty,
    alpha,
    coef,
    intercept,
    *,
    l1_ratio=0.5,
    gamma=None,
    feature_groups=None,
    penalty_factor=None,
    link="logit",
    sample_weight=None,
    offset=None,
    curvature=None,
):
    """Return the largest violation of the KKT conditions, divided by `alpha`.

    SCAD and MCP are scaled by each feature's curvature at the solution, or by `curvature` if given.
    """
    row_count, feature_count = X.shape
    y, coef = np.asarray(y, int), np.atleast_2d(coef).T
    weight = np.ones(row_count) if sample_weight is None else sample_weight
    weight = weight / np.sum(weight)
    factor = np.ones(feature_count) if penalty_factor is None else np.asarray(penalty_factor, float)
    eta = X @ coef + intercept + (0 if offset is None else np.reshape(offset, (row_count, -1)))
    residual, row_curvature, null_curvature = compute_loss_derivatives(y, eta, link)

    mean, std, hessian_diagonal = compute_column_moments(X, weight, row_curvature)
    is_varying = std > 1e-12 * np.abs(mean)
    assert not coef[~is_varying].any()
    inverse_std = is_varying / np.where(is_varying, std, 1)
    centered_products = X.T @ (weight[:, None] * residual) - np.outer(mean, weight @ residual)
    negative_gradient = centered_products * inverse_std[:, None]
    beta = coef * std[:, None]

    strength = alpha * factor
    family = penalty.split("_")[-1]
    gamma = gamma or DEFAULT_GAMMAS.get(family)
    intercept_violation = np.linalg.norm(weight @ residual)

    if not penalty.startswith(("group", "composite")):
        l1_ratio = FIXED_L1_RATIOS.get(penalty, l1_ratio if penalty == "elastic_net" else 1.0)
        if curvature is None:
            curvature = hessian_diagonal * inverse_std**2
        norm = np.linalg.norm(beta, axis=1)
        derivative = compute_penalty_derivative(
            family, curvature * norm, strength * l1_ratio, gamma
        )
        derivative = derivative + strength * (1 - l1_ratio) * norm
        distances = compute_subgradient_distance(negative_gradient, beta, derivative)
        return max(intercept_violation, distances.max()) / alpha

    unpenalized_violation = np.linalg.norm(negative_gradient[factor == 0], axis=1).max(initial=0)
    max_violation = max(intercept_violation, unpenalized_violation)
    for label in set(feature_groups):
        members = np.flatnonzero((np.asarray(feature_groups) == label) & is_varying & (factor > 0))
        if not len(members):
            continue
        group = negative_gradient[members], beta[members]
        if family == "bridge":
            distances = compute_bridge_distances(*group, factor[members], alpha, gamma)
        elif penalty == "composite_mcp":
            distances = compute_composite_mcp_distances(
                *group, strength[members], gamma, null_curvature
            )
        else:
            columns = X[:, members].toarray() if sparse.issparse(X) else X[:, members]
            Z = (columns - mean[members]) * inverse_std[members] * np.sqrt(weight)[:, None]
            distances = compute_l2_group_distances(
                *group, Z, family, strength[members[0]], gamma, null_curvature
            )
        max_violation = max(max_violation, distances.max())
    return max_violation / alpha


def compute_path_kkt_violation(X, y, penalty, path, **options):
    """Return the largest `compute_kkt_violation` over the models of `path`."""
    models = zip(path.alphas, path.coefs, path.intercepts, strict=True)
    return np.max([compute_kkt_violation(X, y, penalty, *model, **options) for model in models])
