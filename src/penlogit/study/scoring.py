"""Compute a fitted model's training, population and selection metrics in a known scenario.

Population metrics use the true probability of each point instead of a sampled outcome. The points
are quadrature nodes for a linear model in a linear Gaussian scenario, and otherwise a test set.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from penlogit.datasets.scenarios import Draw, Normal, Scenario
from penlogit.evaluation.auc import compute_auc

TEST_SET_SIZE = 20_000
LINEARITY_CHECK_ROWS = 200
# The midpoint rule on [-6.5, 6.5] for a standard normal variable. Its error is about 1e-5.
QUADRATURE_STEP = 0.01
QUADRATURE_NODES = (np.arange(-650, 650) + 0.5) * QUADRATURE_STEP
PROBIT_SCALES = np.geomspace(0.9, 4.2, 6)


def score_model(model: Any, draw: Draw) -> dict[str, Any]:
    """Return the applicable metrics of `model`, fitted to `draw`, by results column name."""
    scenario = draw.scenario
    is_integrable = isinstance(scenario.predictors, Normal) and scenario.nonlinear is None
    linear_parameters = _get_linear_parameters(model, draw.X) if is_integrable else None
    scores: dict[str, Any]
    if linear_parameters:
        intercept, coef = linear_parameters
        y_pred = intercept + draw.X @ coef > 0
        scores = compute_exact_scores(scenario, intercept, coef) | {"scored_by": "integral"}
    else:
        y_pred = model.predict(draw.X) == 1
        scores = _compute_test_set_scores(model, draw) | {"scored_by": "test set"}
    scores |= _compute_accuracies("train", y_pred, draw.y, 1 - draw.y)
    return scores | _compute_selection_counts(model, draw)


def compute_exact_scores(
    scenario: Scenario, intercept: float, coef: np.ndarray
) -> dict[str, float]:
    """Compute a linear model's population metrics by one-dimensional quadrature.

    The fitted and the true linear predictors are jointly normal. The quadrature is over the
    standardized fitted predictor z. Given z, the true predictor is normal, and its expected
    probability has a closed form once the logistic function is written as a probit mixture.

    Parameters
    ----------
    scenario : Scenario
        It must have `Normal` predictors and no nonlinear term.
    intercept : float
        The fitted intercept.
    coef : ndarray of shape (n_features,)
        The fitted coefficients.

    Returns
    -------
    scores : dict of str to float
        `test_accuracy`, `test_accuracy_0`, `test_accuracy_1`, `auc`, `brier` and
        `estimation_error`.
    """
    assert isinstance(scenario.predictors, Normal) and scenario.nonlinear is None
    true_loadings = scenario.predictors.mixing @ scenario.coef
    fitted_loadings = scenario.predictors.mixing @ coef
    fitted_std = np.linalg.norm(fitted_loadings)
    if fitted_std:
        regression_slope = true_loadings @ fitted_loadings / fitted_std
        # Shift the nodes so that the decision threshold is on the boundary between two cells.
        z = QUADRATURE_NODES + (-intercept / fitted_std) % QUADRATURE_STEP
    else:
        regression_slope, z = 0.0, QUADRATURE_NODES
    density = np.exp(-(z**2) / 2)

    conditional_mean = scenario.intercept + regression_slope * z
    conditional_variance = max(true_loadings @ true_loadings - regression_slope**2, 0)
    scales = np.sqrt(PROBIT_SCALES**2 + conditional_variance)
    true_probability = _fit_probit_mixture() @ ndtr(conditional_mean / scales[:, None])

    decision = intercept + fitted_std * z
    scores = _compute_population_metrics(
        y_pred=decision > 0,
        ranking_score=fitted_std * z,  # Adding the intercept could round distinct values to ties.
        probability=expit(decision),
        true_probability=true_probability,
        weight=density / density.sum(),
    )
    error_std = np.linalg.norm(fitted_loadings - true_loadings)
    return scores | {"estimation_error": np.hypot(intercept - scenario.intercept, error_std)}


@cache
def _fit_probit_mixture() -> np.ndarray:
    """Return the least-squares weights w of ``expit(x) = sum(w * ndtr(x / PROBIT_SCALES))``."""
    x = np.linspace(-25, 25, 501)
    return np.linalg.lstsq(ndtr(x[:, None] / PROBIT_SCALES), expit(x))[0]


def _compute_test_set_scores(model: Any, draw: Draw) -> dict[str, float]:
    """Estimate the metrics of `compute_exact_scores` for any classifier, on a seeded test set."""
    X, true_log_odds = _sample_test_set(draw.scenario, draw.n, draw.replicate)
    y_pred = model.predict(X) == 1
    has_probabilities = hasattr(model, "predict_proba")
    probability = model.predict_proba(X)[:, 1] if has_probabilities else np.full(len(X), np.nan)
    if hasattr(model, "decision_function"):
        ranking_score = model.decision_function(X)
    else:
        ranking_score = probability if has_probabilities else y_pred
    if not np.isfinite(ranking_score).all():
        raise ValueError("the model's predictions are not finite")
    scores = _compute_population_metrics(
        y_pred, ranking_score, probability, expit(true_log_odds), np.full(len(X), 1 / len(X))
    )
    is_log_odds = np.allclose(expit(ranking_score), probability)
    error = np.sqrt(np.mean((ranking_score - true_log_odds) ** 2)) if is_log_odds else np.nan
    return scores | {"estimation_error": error}


@lru_cache(maxsize=1)
def _sample_test_set(scenario: Scenario, n: int, replicate: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and true log-odds of a replicate's test set.

    Each replicate has its own, so the Monte-Carlo error includes the test set's sampling error.
    """
    rng = np.random.default_rng([replicate, scenario.number, n, 1])
    X = scenario.predictors(rng, TEST_SET_SIZE)
    return X, scenario.compute_log_odds(X)


def _compute_population_metrics(
    y_pred: np.ndarray,
    ranking_score: np.ndarray,
    probability: np.ndarray,
    true_probability: np.ndarray,
    weight: np.ndarray,
) -> dict[str, float]:
    """Return the expected test accuracies, AUC and Brier score over weighted points.

    Parameters
    ----------
    y_pred : ndarray of bool of shape (n_points,)
        The predicted class.
    ranking_score : ndarray of shape (n_points,)
        The values that the AUC ranks.
    probability, true_probability : ndarray of shape (n_points,)
        The predicted and the true probability of class 1.
    weight : ndarray of shape (n_points,)
        The points' weights, which sum to 1.
    """
    positive_weight = weight * true_probability
    negative_weight = weight * (1 - true_probability)
    squared_error = positive_weight * (1 - probability) ** 2 + negative_weight * probability**2
    return _compute_accuracies("test", y_pred, positive_weight, negative_weight) | {
        "auc": compute_auc(true_probability, ranking_score, weight),
        "brier": squared_error.sum(),
    }


def _compute_accuracies(
    prefix: str, y_pred: np.ndarray, positive_weight: np.ndarray, negative_weight: np.ndarray
) -> dict[str, float]:
    """Return the overall and per-class accuracy, given each point's weight in classes 1 and 0."""
    true_positives, positives = positive_weight[y_pred].sum(), positive_weight.sum()
    true_negatives, negatives = negative_weight[~y_pred].sum(), negative_weight.sum()
    return {
        f"{prefix}_accuracy": (true_negatives + true_positives) / (negatives + positives),
        f"{prefix}_accuracy_0": true_negatives / negatives,
        f"{prefix}_accuracy_1": true_positives / positives,
    }


def _get_linear_parameters(model: Any, X: np.ndarray) -> tuple[float, np.ndarray] | None:
    """Return (intercept, coef) if they reproduce the model's predictions on `X`, otherwise None."""
    coef = np.ravel(getattr(model, "coef_", []))
    intercept = np.ravel(getattr(model, "intercept_", []))
    if len(coef) != X.shape[1] or len(intercept) != 1 or not hasattr(model, "predict_proba"):
        return None
    X = X[:LINEARITY_CHECK_ROWS]
    decision = intercept[0] + X @ coef
    probabilities_match = np.abs(model.predict_proba(X)[:, 1] - expit(decision)).max() < 1e-6
    labels_match = np.array_equal(model.predict(X) == 1, decision > 0)
    return (intercept[0], coef) if probabilities_match and labels_match else None


def _compute_selection_counts(model: Any, draw: Draw) -> dict[str, float]:
    """Count the selected features and groups. A model without a full `coef_` has no counts."""
    coef = np.ravel(getattr(model, "coef_", []))
    if len(coef) != len(draw.scenario.coef):
        return {}
    model_groups = getattr(model, "feature_groups", None)
    groups = model_groups if isinstance(model_groups, np.ndarray) else draw.groups
    is_selected, is_relevant = coef != 0, draw.scenario.coef != 0
    return {
        "n_variables": is_selected.sum(),
        "n_groups": len(np.unique(groups[is_selected])),
        "true_positives": (is_selected & is_relevant).sum(),
        "false_positives": (is_selected & ~is_relevant).sum(),
    }
