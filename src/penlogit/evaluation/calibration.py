"""The calibration intercept and slope, from logistic regressions on the predicted log-odds."""

import numpy as np
from scipy.special import expit

MAX_ITER = 50
# Both are in units of the linear predictor.
MAX_STEP_SIZE = 2.0
STEP_TOLERANCE = 1e-6


def compute_calibration(y: np.ndarray, log_odds: np.ndarray) -> dict[str, float]:
    """Estimate the calibration of predicted `log_odds` for the binary outcome `y`.

    Returns `calibration_intercept` (calibration-in-the-large, ideally 0), which is the intercept
    with `log_odds` as an offset, and `calibration_slope` (ideally 1), which is the coefficient of
    `log_odds` in a model with an intercept. Either is NaN if it has no unique finite estimate.
    """
    ones = np.ones((len(y), 1))
    (intercept,) = _fit_logistic_regression(y, ones, offset=log_odds)
    slope = np.nan
    if np.ptp(log_odds) > 1e-9:
        design = np.column_stack([ones, log_odds - log_odds.mean()])
        _, slope = _fit_logistic_regression(y, design, offset=0.0)
    return {"calibration_intercept": float(intercept), "calibration_slope": float(slope)}


def _fit_logistic_regression(
    y: np.ndarray, design: np.ndarray, offset: np.ndarray | float
) -> np.ndarray:
    """Return the maximum-likelihood coefficients by damped Newton iterations, or NaN on divergence.

    This runs for every bootstrap sample and every jackknife fold. statsmodels' `Logit` takes 3 to 5
    times as long, which more than doubles the run time of `validate`, and is slow to import.
    """
    coef = np.zeros(design.shape[1])
    column_scale = np.abs(design).mean(axis=0)
    for _ in range(MAX_ITER):
        probability = expit(offset + design @ coef)
        information = (design.T * (probability * (1 - probability))) @ design
        try:
            step = np.linalg.solve(information, (y - probability) @ design)
        except np.linalg.LinAlgError:
            break
        step_size = np.abs(step) @ column_scale  # Bounds the mean change in the linear predictor.
        coef += step / max(1, step_size / MAX_STEP_SIZE)
        if step_size < STEP_TOLERANCE:
            return coef
    return np.full_like(coef, np.nan)
