"""Compute the case study's metrics from a nested cross-validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from penlogit.datasets.arrhythmia import Arrhythmia
from penlogit.evaluation.nested import Validation
from penlogit.evaluation.stability import compute_selection_frequency
from penlogit.study.arrhythmia.store import CaseStudyMetrics


def compute_metrics(validation: Validation, feature_count: int) -> CaseStudyMetrics:
    """Return every method's held-out and training metrics, and all pairwise differences."""
    training_accuracy = _compute_patient_training_accuracy(validation)
    training_scores = _summarize_training_accuracy(training_accuracy, validation.y)
    scores = pd.concat([validation.summarize_metrics(), training_scores])
    differences_by_reference = {}
    for reference in validation.fits:
        other_methods = training_accuracy.drop(columns=reference)
        patient_differences = other_methods.sub(training_accuracy[reference], axis=0)
        training_differences = _summarize_training_accuracy(patient_differences, validation.y)
        differences_by_reference[reference] = pd.concat(
            [validation.compute_differences(reference), training_differences]
        )
    differences = pd.concat(differences_by_reference).swaplevel(0, 1)
    return CaseStudyMetrics(
        scores=scores.rename_axis(["method", "metric"]),
        differences=differences.rename_axis(["method", "reference", "metric"]),
        selection=summarize_selection(validation, feature_count),
    )


def summarize_selection(validation: Validation, feature_count: int) -> pd.DataFrame:
    """Summarize each method's selected features over the outer folds.

    Returns
    -------
    selection : DataFrame
        Indexed by `method`. `mean`, `sd`, `min` and `max` describe the number of selected
        features, and `accuracy_sd` is the standard deviation of the folds' test accuracies.
        `stability` is the index of Nogueira, Sechidis and Brown (2018): 1 if all fits select the
        same features, about 0 for a random selection, and NaN if they select all or none.
    """
    rows = {}
    for method, fits in validation.fits.items():
        sizes = pd.Series([len(fit.selected) for fit in fits])
        frequencies = compute_selection_frequency(validation.get_selections(method))
        total_variance = (frequencies * (1 - frequencies)).sum() * len(fits) / (len(fits) - 1)
        null_variance = sizes.mean() * (1 - sizes.mean() / feature_count)
        accuracies = [
            np.mean((fit.test_risk >= fit.threshold) == validation.y[test])
            for fit, (_, test) in zip(fits, validation.splits, strict=True)
        ]
        rows[method] = {
            "mean": sizes.mean(),
            "sd": sizes.std(),
            "min": sizes.min(),
            "max": sizes.max(),
            "stability": 1 - total_variance / null_variance if null_variance else np.nan,
            "accuracy_sd": np.std(accuracies, ddof=1),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def compute_positive_rates(
    validation: Validation, data: Arrhythmia, methods: Sequence[str]
) -> pd.DataFrame:
    """Return, by diagnosis, the patient count and each method's held-out rate of positives."""
    patient_rates = {
        method: (probabilities >= 0.5).mean(axis=0)
        for method, probabilities in validation.get_risks(methods).items()
    }
    grouped = pd.DataFrame(patient_rates, data.X.index).groupby(data.diagnosis.rename("Diagnosis"))
    table = pd.concat([grouped.size().rename("Patients"), grouped.mean()], axis=1)
    return table.sort_values("Patients", ascending=False)


def count_non_modal_values(X: pd.DataFrame) -> pd.Series:
    """Return, for each column, the number of rows that differ from its mode."""
    mode_counts = X.apply(lambda column: column.value_counts().max())
    return len(X) - mode_counts


def _compute_patient_training_accuracy(validation: Validation) -> pd.DataFrame:
    """Return, by patient and method, the accuracy of the fits that were trained on the patient."""
    row_indices = np.concatenate([train for train, _ in validation.splits])
    is_correct = {}
    for method, fits in validation.fits.items():
        y_pred = np.concatenate([fit.train_risk >= fit.threshold for fit in fits])
        is_correct[method] = y_pred == validation.y[row_indices]
    return pd.DataFrame(is_correct).groupby(row_indices).mean()


def _summarize_training_accuracy(patient_values: pd.DataFrame, y: np.ndarray) -> pd.DataFrame:
    """Average `patient_values` overall and by class, as in `Validation.summarize_metrics`.

    The training sets overlap, so the standard errors are computed over patients, not over folds.
    """
    values_by_metric = {
        "train_accuracy": patient_values,
        "train_sensitivity": patient_values[y == 1],
        "train_specificity": patient_values[y == 0],
    }
    estimates = {
        metric: pd.DataFrame({"estimate": values.mean(), "se": values.sem()})
        for metric, values in values_by_metric.items()
    }
    table = pd.concat(estimates).swaplevel()
    half_width = 1.96 * table["se"]
    return table.assign(low=table["estimate"] - half_width, high=table["estimate"] + half_width)
