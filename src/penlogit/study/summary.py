"""Aggregate a study's results over replicates.

A cell is one combination of scenario, sample size and method.
"""

from collections.abc import Iterable

import pandas as pd

from penlogit.evaluation.methods import PAPER_METHODS
from penlogit.plots.metric_formats import METRIC_FORMATS, MetricFormat
from penlogit.study.methods import BAYES_METHOD, ORACLE_METHOD
from penlogit.study.store import METRIC_COLUMNS
from penlogit.study.verdicts import Difference

CELL_COLUMNS = ["scenario", "n", "method"]
PAPER_METRICS = [
    "train_accuracy_0",
    "train_accuracy_1",
    "train_accuracy",
    "test_accuracy_0",
    "test_accuracy_1",
    "test_accuracy",
    "n_variables",
]
PREDICTION_METRICS = ["train_accuracy", "test_accuracy", "auc", "brier", "estimation_error"]
SELECTION_METRICS = ["n_variables", "n_groups", "true_positives", "false_positives", "seconds"]

type Cell = tuple[int, int, str]


def list_methods(results: pd.DataFrame) -> list[str]:
    """Return the methods in `results`: the paper's in its order, any others, then the baselines."""
    names = list(results.method.unique())
    baselines = (ORACLE_METHOD, BAYES_METHOD)
    other_names = [name for name in names if name not in (*PAPER_METHODS, *baselines)]
    return [name for name in (*PAPER_METHODS, *other_names, *baselines) if name in names]


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Summarize every metric over the replicates of each scenario, sample size and method.

    Parameters
    ----------
    results : DataFrame
        Rows from `run_study` or `read_results`.

    Returns
    -------
    summary : DataFrame
        Indexed by `scenario`, `n`, `method` and `measure` (the metric's column name). The columns
        are `mean`, `se` (the Monte-Carlo standard error), `sd`, `fits` (the number of values)
        and `failed` (the number of failed fits, which have no values).

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from penlogit.study.methods import study_methods
    >>> from penlogit.study.runner import run_study
    >>> methods = study_methods("Best possible")
    >>> with TemporaryDirectory() as directory:
    ...     results = run_study(directory, 2, scenarios=[5], sizes=[50], methods=methods)
    >>> summarize(results).loc[5, 50, "Best possible", "n_variables"].to_dict()
    {'mean': 10.0, 'se': 0.0, 'sd': 0.0, 'fits': 2.0, 'failed': 0.0}
    """
    table = results.assign(
        failed=results.error != "", method=pd.Categorical(results.method, list_methods(results))
    )
    long_table = table.melt(
        id_vars=[*CELL_COLUMNS, "failed"],
        value_vars=[*METRIC_COLUMNS, "seconds"],
        var_name="measure",
    )
    return long_table.groupby([*CELL_COLUMNS, "measure"], observed=True).agg(
        mean=("value", "mean"),
        se=("value", "sem"),
        sd=("value", "std"),
        fits=("value", "count"),
        failed=("failed", "sum"),
    )


def accuracy_table(results: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the mean test accuracy, in per cent, with its Monte-Carlo standard error.

    Parameters
    ----------
    results : DataFrame
        Rows from `run_study` or `read_results`.

    Returns
    -------
    table : DataFrame of str
        One row for each scenario and sample size, and one column for each method.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from penlogit.study.methods import study_methods
    >>> from penlogit.study.runner import run_study
    >>> methods = study_methods("Best possible")
    >>> with TemporaryDirectory() as directory:
    ...     results = run_study(directory, 2, scenarios=[5], sizes=[50], methods=methods)
    >>> accuracy_table(results).loc[(5, 50), "Best possible"]
    '95.4 (0.00)'
    """
    return build_metric_table(results, ["test_accuracy"]).iloc[:, 0].unstack("Method")


def build_metric_table(
    results: pd.DataFrame, metrics: Iterable[str] = PAPER_METRICS
) -> pd.DataFrame:
    """Return "mean (standard error)" by cell and metric, and a column "Failed" if a fit failed."""
    summary = summarize(results)
    columns = {}
    for metric in metrics:
        metric_format = METRIC_FORMATS[metric]
        rows = summary.xs(metric, level="measure")
        texts = [_format_mean(row.mean, row.se, metric_format) for row in rows.itertuples()]
        columns[metric_format.short_label] = pd.Series(texts, rows.index)
    table = pd.DataFrame(columns)
    failed_counts = summary.xs("test_accuracy", level="measure").failed
    if failed_counts.any():
        table["Failed"] = failed_counts
    return table.rename_axis(["Scenario", "n", "Method"])


def compute_cell_means(results: pd.DataFrame, metric: str = "test_accuracy") -> pd.DataFrame:
    """Return the mean of `metric`, indexed by scenario and sample size, with methods as columns."""
    means = results.groupby(CELL_COLUMNS)[metric].mean().unstack("method")
    return means[list_methods(results)]


def add_shortfall(results: pd.DataFrame) -> pd.DataFrame:
    """Return `results` with `shortfall`: the excess over the Bayes error, in percentage points."""
    bayes_rows = results[results.method == BAYES_METHOD]
    bayes_accuracy = results.scenario.map(bayes_rows.groupby("scenario").test_accuracy.mean())
    return results.assign(shortfall=100 * (bayes_accuracy - results.test_accuracy))


def estimate_paired_difference(
    results: pd.DataFrame, cell: Cell, reference_cell: Cell, metric: str = "test_accuracy"
) -> Difference:
    """Estimate `cell` minus `reference_cell`, paired by replicate. Accuracy is in points."""
    values = results.pivot(index="replicate", columns=CELL_COLUMNS, values=metric)
    scale = 100 if "accuracy" in metric else 1
    return Difference.from_replicates(scale * (values[cell] - values[reference_cell]))


def _format_mean(mean: float, standard_error: float, metric_format: MetricFormat) -> str:
    """Format `mean`, followed by any `standard_error` in parentheses with one more decimal."""
    if pd.isna(mean):
        return "–"
    scale, decimals = metric_format.scale, metric_format.decimals
    text = f"{scale * mean:.{decimals}f}"
    if pd.isna(standard_error):
        return text
    return f"{text} ({scale * standard_error:.{decimals + 1}f})"
