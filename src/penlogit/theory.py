"""Textbook implementations of logistic regression and its optimizers, for notebook 00.

`Z`, of shape (n_samples, 1 + n_features), is the design matrix with a leading column of ones.
`theta`, of shape (1 + n_features,), is the intercept followed by the coefficients. `y` is 0 or 1.
Each optimizer starts at zero and returns its iterates, of shape (1 + epochs, 1 + n_features).
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize, stats
from scipy.special import expit, softmax

from penlogit.solver import compute_penalty_value


def simulate_data(
    n: int, coef: np.ndarray, intercept: float = 0.0, rho: float = 0.0, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Sample standardized, equicorrelated features and outcomes from a logistic or softmax model.

    Parameters
    ----------
    n : int
        Number of rows.
    coef : array-like of shape (n_features,) or (n_classes, n_features)
        The true coefficients. A matrix selects the softmax model.
    intercept : float, default=0.0
        The true intercept.
    rho : float, default=0.0
        The correlation of every pair of features.
    seed : int, default=0
        The seed of the random generator.

    Returns
    -------
    X : ndarray of shape (n, n_features)
    y : ndarray of int of shape (n,)
    """
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((n, np.shape(coef)[-1]))
    common_factor = rng.standard_normal((n, 1))
    X = stats.zscore(np.sqrt(1 - rho) * noise + np.sqrt(rho) * common_factor)
    linear_predictor = intercept + X @ np.transpose(coef)
    if linear_predictor.ndim == 2:
        one_hot = rng.multinomial(1, softmax(linear_predictor, axis=1))
        return X, one_hot.argmax(axis=1)
    return X, rng.binomial(1, expit(linear_predictor))


def compute_loss(Z: np.ndarray, y: np.ndarray, theta: np.ndarray) -> float:
    """Return the mean negative log-likelihood."""
    linear_predictor = Z @ theta
    return np.mean(np.logaddexp(0, linear_predictor) - y * linear_predictor)


def compute_gradient(Z: np.ndarray, y: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return the gradient of `compute_loss` with respect to `theta`."""
    return Z.T @ (expit(Z @ theta) - y) / len(y)


def compute_hessian(Z: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return the Hessian of `compute_loss`, which does not depend on `y`."""
    probability = expit(Z @ theta)
    return (Z.T * probability * (1 - probability)) @ Z / len(Z)


def run_gradient_descent(Z: np.ndarray, y: np.ndarray, epochs: int) -> np.ndarray:
    """Return the iterates of gradient descent with the step size 1 / L."""
    theta = np.zeros(Z.shape[1])
    # The Hessian is largest at zero, so its top eigenvalue there is the Lipschitz constant L.
    step_size = 1 / np.linalg.eigvalsh(compute_hessian(Z, theta)).max()
    iterates = [theta]
    for _ in range(epochs):
        theta = theta - step_size * compute_gradient(Z, y, theta)
        iterates.append(theta)
    return np.array(iterates)


def run_newton(Z: np.ndarray, y: np.ndarray, epochs: int) -> np.ndarray:
    """Return the iterates of Newton's method, without a line search."""
    theta = np.zeros(Z.shape[1])
    iterates = [theta]
    for _ in range(epochs):
        theta = theta - np.linalg.solve(compute_hessian(Z, theta), compute_gradient(Z, y, theta))
        iterates.append(theta)
    return np.array(iterates)


def run_stochastic_gradient_descent(
    Z: np.ndarray, y: np.ndarray, epochs: int, batch_size: int = 10, seed: int = 0
) -> np.ndarray:
    """Return the iterate after each epoch of mini-batch stochastic gradient descent."""
    rng = np.random.default_rng(seed)
    theta = np.zeros(Z.shape[1])
    iterates = [theta]
    for epoch in range(epochs):
        step_size = 1 / (
            1 + epoch
        )  # With a constant step, the gradient noise prevents convergence.
        for batch in np.array_split(rng.permutation(len(y)), len(y) // batch_size):
            theta = theta - step_size * compute_gradient(Z[batch], y[batch], theta)
        iterates.append(theta)
    return np.array(iterates)


def find_posterior_mode(X: np.ndarray, y: np.ndarray, log_prior: Callable) -> np.ndarray:
    """Return the `theta` that maximizes the posterior, by a general-purpose optimizer.

    `log_prior` is the elementwise log density of a coefficient, and must be symmetric about zero.
    The intercept has a flat prior.
    """
    feature_count = X.shape[1]

    # Writing each coefficient as a positive part minus a negative part replaces the prior's
    # non-differentiable point at zero by bound constraints.
    def compute_negative_log_posterior(parameters: np.ndarray) -> float:
        positive_part, negative_part = parameters[1:].reshape(2, feature_count)
        probability = expit(parameters[0] + X @ (positive_part - negative_part))
        log_likelihood = stats.bernoulli.logpmf(y, probability).sum()
        return -log_likelihood - log_prior(positive_part + negative_part).sum()

    solution = optimize.minimize(
        compute_negative_log_posterior,
        np.zeros(1 + 2 * feature_count),
        bounds=[(None, None)] + [(0, None)] * 2 * feature_count,
        jac="3-point",
        tol=1e-14,
    ).x
    positive_part, negative_part = solution[1:].reshape(2, feature_count)
    return np.r_[solution[0], positive_part - negative_part]


def compute_proximal_operator(penalty: str, z: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    """For each `z` >= 0, return the b that minimizes (z - b)² / 2 + penalty(b), by grid search."""
    candidates = np.linspace(0, z.max(), 4001)
    objective = (z[:, None] - candidates) ** 2 / 2 + compute_penalty_value(
        penalty, candidates, alpha
    )
    return candidates[objective.argmin(axis=1)]


def count_nonzero_coefficients(penalty: Callable, z: np.ndarray) -> np.ndarray:
    """Count the nonzero entries of a two-dimensional proximal operator, by grid search.

    Parameters
    ----------
    penalty : callable
        ``penalty(b1, b2)`` is the penalty on two non-negative coefficients, elementwise.
    z : ndarray of shape (n_points,)
        Non-negative values of each unpenalized coefficient.

    Returns
    -------
    counts : ndarray of int of shape (n_points, n_points)
        Entry (i, j) is for the b that minimizes ``|(z[j], z[i]) - b|² / 2 + penalty(*b)``.
    """
    # Quadratic spacing makes the grid finest near zero, where selection is decided.
    magnitudes = z.max() * np.linspace(0, 1, 50) ** 2
    b1, b2 = (grid.ravel() for grid in np.meshgrid(magnitudes, magnitudes))
    # The objective without its constant |z|² / 2 and its term in z2, by (z1, candidate).
    partial_objective = (b1**2 + b2**2) / 2 + penalty(b1, b2) - z[:, None] * b1
    best_indices = np.array([np.argmin(partial_objective - z2 * b2, axis=1) for z2 in z])
    return np.count_nonzero([b1[best_indices], b2[best_indices]], axis=0)


def compute_bridge_entry(slope: float, curvature: float, gamma: float = 0.5) -> tuple[float, float]:
    """Return the alpha at which one bridge-penalized coefficient becomes nonzero, and its value.

    The objective is ``curvature * b**2 / 2 - slope * b + alpha * b**gamma`` for b >= 0.
    """
    entry_coef = 2 * (1 - gamma) * slope / ((2 - gamma) * curvature)
    entry_alpha = slope / (2 - gamma) * entry_coef ** (1 - gamma)
    return entry_alpha, entry_coef
