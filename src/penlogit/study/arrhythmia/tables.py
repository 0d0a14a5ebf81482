"""Format the case study's results as display tables and text.

`scores` is the table of `Validation.summarize_metrics`, and `differences` that of
`Validation.compute_differences`.
"""

from collections.abc import Sequence

import pandas as pd

from penlogit.datasets.arrhythmia import Arrhythmia
from penlogit.evaluation.nested import Validation
from penlogit.plots.metric_formats import METRIC_FORMATS

# The values of the paper's Table 3 that its text quotes. The table itself is not available.
PUBLISHED_RESULTS = pd.DataFrame(
    {
        "accuracy": {"GB-L": 0.779, "NET + SVM": 0.7705},
        "sensitivity": {"NET-L": 0.875, "gMCP-L": 0.783, "GB-L": 0.571},
        "size": {"GB-L": 12},
    }
)
# The additive model's prespecified (target, stretch target). Those of "size" are upper bounds.
TARGETS = {
    "accuracy": (0.82, 0.85),
    "auc": (0.88, 0.9),
    "sensitivity": (0.7, 0.8),
    "size": (15, 12),
}
# The headers of the columns of `metrics.summarize_selection`.
SELECTION_HEADERS = {
    "mean": "Mean",
    "sd": "SD",
    "min": "Fewest",
    "max": "Most",
    "stability": "Stability",
    "accuracy_sd": "SD of accuracy",
}
_CLASS_HEADERS = {"sensitivity": "Disease", "specificity": "Normal", "accuracy": "All"}


def build_exclusion_table(raw_data: Arrhythmia, complete_cases: Arrhythmia) -> pd.DataFrame:
    """Return the numbers of recorded, kept and dropped patients by diagnosis."""
    recorded = raw_data.diagnosis.value_counts()
    kept = complete_cases.diagnosis.value_counts().reindex(recorded.index, fill_value=0)
    table = pd.DataFrame({"Recorded": recorded, "Kept": kept, "Dropped": recorded - kept})
    return table.rename_axis("Diagnosis")


def build_paper_table(validation: Validation, methods: Sequence[str]) -> pd.DataFrame:
    """Return the paper's Table 3 (accuracy by class, in per cent) beside its published values."""

    def select_accuracies(table: pd.DataFrame) -> pd.DataFrame:
        return 100 * table.filter(_CLASS_HEADERS).rename(columns=_CLASS_HEADERS)

    test = validation.summarize_metrics()["estimate"].unstack()
    published = PUBLISHED_RESULTS
    column_groups = {
        "Training": select_accuracies(validation.compute_training_metrics()),
        "Test": select_accuracies(test).assign(Variables=test["size"]),
        "Paper's test": select_accuracies(published).assign(Variables=published["size"]),
    }
    return pd.concat(column_groups, axis=1).loc[list(methods)].rename_axis(None)


def build_interval_table(
    scores: pd.DataFrame, methods: Sequence[str], metrics: Sequence[str], signed: bool = False
) -> pd.DataFrame:
    """Return `format_interval` of `scores` or of differences, by method and metric."""
    columns = {}
    for metric in metrics:
        header = METRIC_FORMATS[metric].label_with_unit
        columns[header] = [
            format_interval(scores.loc[method, metric], signed) for method in methods
        ]
    return pd.DataFrame(columns, pd.Index(methods, name="Method"))


def build_target_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Compare the additive model's unrounded estimates with `TARGETS`."""
    rows = {}
    for metric, (target, stretch_target) in TARGETS.items():
        row = scores.loc["Additive", metric]
        rows[METRIC_FORMATS[metric].label_with_unit] = {
            "Result": format_interval(row),
            "Target": _format_target(metric, row["estimate"], target),
            "Hope": _format_target(metric, row["estimate"], stretch_target),
        }
    return pd.DataFrame(rows).T.rename_axis("Measure")


def format_interval(row: pd.Series, signed: bool = False) -> str:
    """Format a row of scores or differences as "estimate (low to high)"; a size has no interval."""
    metric = row.name[-1]
    estimate, low, high = (
        METRIC_FORMATS[metric].format_number(row[column], signed).replace("-", "−")
        for column in ("estimate", "low", "high")
    )
    return estimate if metric == "size" else f"{estimate} ({low} to {high})"


def describe_difference(differences: pd.DataFrame, method: str, metric: str) -> str:
    """Describe a paired difference, for example as "higher, at +3.1 (+0.4 to +5.8) points"."""
    row = differences.loc[method, metric]
    if row["low"] > 0:
        direction = "higher"
    elif row["high"] < 0:
        direction = "lower"
    else:
        direction = "not clearly different"
    unit = " points" if METRIC_FORMATS[metric].is_percentage else ""
    return f"{direction}, at {format_interval(row, signed=True)}{unit}"


def describe_convergence(validation: Validation) -> str:
    """Count, for each method, the outer fits that issued a `ConvergenceWarning`."""
    failures = []
    for method, fits in validation.fits.items():
        unconverged_count = sum(fit.converged is False for fit in fits)
        if unconverged_count:
            failures.append(f"{unconverged_count} of {method}'s")
    if not failures:
        return "Every fit converged."
    return (
        f"Of the {len(validation.splits)} outer fits of each method, {' and '.join(failures)} "
        "missed the solver's tolerance somewhere in tuning; they are scored like the rest."
    )


def _format_target(metric: str, estimate: float, target: float) -> str:
    """Return the bound and whether `estimate` satisfies it, for example "≥ 82: met"."""
    if metric == "size":
        operator, is_met = "≤", estimate <= target
    else:
        operator, is_met = "≥", estimate >= target
    return f"{operator} {METRIC_FORMATS[metric].scale * target:g}: {'met' if is_met else 'missed'}"
