"""Metrics of predicted risks, and their confidence intervals.

Throughout, `y` is a Boolean or 0/1 array in which 1 is the positive class (disease), `risk` is the
predicted probability of that class, and `y_pred` is a Boolean array of predicted labels.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy.special import logit
lazy import pandas as pd

from penlogit.evaluation.auc import compute_auc
from penlogit.evaluation.calibration import compute_calibration
lazy from penlogit.solver import MIN_HELD_OUT_PROBABILITY

PROPORTION_METRICS = ["auc", "accuracy", "sensitivity", "specificity", "ppv", "npv"]

# Risks are clipped to [MIN_RISK, 1 - MIN_RISK], to keep their log-odds and deviance finite.
MIN_RISK = 1e-12


def count_class_sizes(y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return the number of distinct `groups`, or else of rows, with `y` equal to 0 and to 1."""
    groups = np.arange(len(y)) if groups is None else groups
    return np.array([len(pd.unique(groups[y == label])) for label in (0, 1)])


def count_minority_class(y: np.ndarray, groups: np.ndarray | None) -> int:
    """Return the smaller of `count_class_sizes(y, groups)`."""
    return int(count_class_sizes(y, groups).min())


def compute_clipped_log_loss(true_class_probability: np.ndarray) -> np.ndarray:
    """Return the elementwise log loss, with the probability clipped away from 0 and 1.

    The bounds are `MIN_HELD_OUT_PROBABILITY` and its complement, so that a single outlier cannot
    dominate a mean over held-out samples.
    """
    bound = MIN_HELD_OUT_PROBABILITY
    return -np.log(np.clip(true_class_probability, bound, 1 - bound))


def compute_classification_metrics(
    y: np.ndarray, y_pred: np.ndarray, prevalence: float | None = None
) -> dict[str, float]:
    """Return `accuracy`, `sensitivity`, `specificity` and the predictive values `ppv` and `npv`.

    A metric with an empty denominator is NaN. With `prevalence`, the predictive values are those
    of a population with that prevalence, instead of the sample's.
    """
    is_correct = y_pred == y
    denominator_masks = {
        "accuracy": np.ones_like(is_correct),
        "sensitivity": y == 1,
        "specificity": y == 0,
        "ppv": y_pred,
        "npv": ~y_pred,
    }
    metrics = {
        name: is_correct[mask].mean() if mask.any() else np.nan
        for name, mask in denominator_masks.items()
    }
    if prevalence is not None:
        metrics |= _compute_predictive_values(
            metrics["sensitivity"], metrics["specificity"], prevalence
        )
    return metrics


def _compute_predictive_values(
    sensitivity: float, specificity: float, prevalence: float
) -> dict[str, float]:
    """Return `ppv` and `npv` at the given `prevalence`, by Bayes' rule."""
    true_positives = sensitivity * prevalence
    false_negatives = (1 - sensitivity) * prevalence
    true_negatives = specificity * (1 - prevalence)
    false_positives = (1 - specificity) * (1 - prevalence)
    with np.errstate(invalid="ignore"):
        return {
            "ppv": np.divide(true_positives, true_positives + false_positives),
            "npv": np.divide(true_negatives, true_negatives + false_negatives),
        }


def compute_metrics(
    y: np.ndarray, risk: np.ndarray, y_pred: np.ndarray, prevalence: float | None = None
) -> dict[str, float]:
    """Compute all metrics of one set of predictions.

    These are `auc`, those of `compute_classification_metrics`, `brier`, the mean `deviance`, and
    those of `compute_calibration`.
    """
    log_odds = logit(np.clip(risk, MIN_RISK, 1 - MIN_RISK))
    log_losses = np.logaddexp(0, np.where(y, -log_odds, log_odds))
    return {
        "auc": compute_auc(y, risk),
        **compute_classification_metrics(y, y_pred, prevalence),
        "brier": float(np.mean((risk - y) ** 2)),
        "deviance": float(2 * log_losses.mean()),
        **compute_calibration(y, log_odds),
    }


def add_wald_intervals(table: pd.DataFrame, critical_value: float) -> pd.DataFrame:
    """Return `table` with the columns `low` and `high`: ``estimate -/+ critical_value * se``."""
    half_width = critical_value * table["se"]
    return table.assign(low=table["estimate"] - half_width, high=table["estimate"] + half_width)


def add_bounded_intervals(
    table: pd.DataFrame, critical_value: float, minority_count: int
) -> pd.DataFrame:
    """Return `table` with confidence limits, `low` and `high`, within each metric's range.

    `table` is indexed by metric and has the columns `estimate` and `se`. A proportion gets Wilson's
    interval at the effective sample size that its standard error implies. If that error is zero,
    as for a perfect score, the size is `minority_count`, the size of the smaller class. Other
    metrics get Wald intervals, truncated at 0 except for the calibration metrics.
    """
    table = add_wald_intervals(table, critical_value)
    proportion = table.loc[PROPORTION_METRICS, "estimate"]
    standard_error = table.loc[PROPORTION_METRICS, "se"]
    inverse_size = standard_error**2 / (proportion * (1 - proportion))
    inverse_size = inverse_size.mask(standard_error < 1e-9, 1 / minority_count)
    z_squared_over_n = critical_value**2 * inverse_size
    center = proportion + z_squared_over_n / 2
    half_width = np.sqrt(z_squared_over_n * proportion * (1 - proportion) + z_squared_over_n**2 / 4)
    table.loc[PROPORTION_METRICS, "low"] = (center - half_width) / (1 + z_squared_over_n)
    table.loc[PROPORTION_METRICS, "high"] = (center + half_width) / (1 + z_squared_over_n)

    # Near an AUC of 1 the standard error depends on one or two samples. By the rule of three, a
    # fraction 3 / minority_count of the class may be unlike any sample, and be ranked at random.
    rule_of_three_limit = proportion["auc"] * (1 - 1.5 / minority_count)
    table.loc["auc", "low"] = min(table.loc["auc", "low"], rule_of_three_limit)
    can_be_negative = table.index.str.startswith("calibration")
    return table.assign(low=table["low"].where(can_be_negative, table["low"].clip(lower=0)))


def find_youden_threshold(y: np.ndarray, risk: np.ndarray) -> float:
    """Return the threshold that maximizes Youden's index, sensitivity + specificity - 1.

    It is the midpoint of two adjacent values of `risk`, or the prevalence if `risk` is constant.
    """
    unique_risks, risk_indices = np.unique(risk, return_inverse=True)
    if len(unique_risks) == 1:
        return float(y.mean())
    # Each sample's change to the index when the threshold rises above its risk.
    index_change = np.where(y, -1 / y.sum(), 1 / (y == 0).sum())
    youden_index = np.bincount(risk_indices, index_change).cumsum()
    best = youden_index[:-1].argmax()
    return float(unique_risks[best : best + 2].mean())


def build_threshold_table(
    y: np.ndarray, risk: np.ndarray, thresholds: Iterable[float], prevalence: float | None = None
) -> pd.DataFrame:
    """Tabulate each `threshold`, the fraction `flagged` as positive, and classification metrics.

    `risk` has shape (n_samples,) or (n_repeats, n_samples); repeats are pooled.
    """
    y, risk = np.broadcast_to(y, risk.shape).ravel(), risk.ravel()
    rows = []
    for threshold in thresholds:
        y_pred = risk >= threshold
        metrics = compute_classification_metrics(y, y_pred, prevalence)
        rows.append({"threshold": threshold, "flagged": y_pred.mean(), **metrics})
    return pd.DataFrame(rows)


def compute_net_benefit(y: np.ndarray, risks: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Compute decision curves: the net benefit at the thresholds t = 0.01, 0.02, ..., 0.95.

    The net benefit is ``(true positives - false positives * t / (1 - t)) / n_samples``. Each array
    in `risks` has shape (n_samples,) or (n_repeats, n_samples). The result is indexed by threshold
    and has a column for each key of `risks`, for "Treat all" and for "Treat none".
    """
    thresholds = np.arange(1, 96) / 100
    threshold_odds = thresholds / (1 - thresholds)
    benefit_weights = np.where(y, 1, -threshold_odds[:, None])  # (n_thresholds, n_samples)
    curves = {
        name: [
            np.mean((risk >= threshold) * benefit_weight)
            for threshold, benefit_weight in zip(thresholds, benefit_weights, strict=True)
        ]
        for name, risk in risks.items()
    }
    baselines = {"Treat all": benefit_weights.mean(axis=1), "Treat none": 0.0}
    return pd.DataFrame({**curves, **baselines}, pd.Index(thresholds, name="threshold"))
