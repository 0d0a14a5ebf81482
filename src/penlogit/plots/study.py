"""Figures of the Monte-Carlo study.

`results` has one row per scenario, sample size `n`, `method` and replicate, and one column per
metric. Each public function creates a figure and returns its array of axes.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from penlogit.plots.metric_formats import METRIC_FORMATS
from penlogit.plots.style import FIGURE_WIDTH, colour, get_marker, literal, new_axes

_BAYES_METHOD, _ORACLE_METHOD = "Best possible", "Oracle Firth"
_BASELINE_LINESTYLES = {_BAYES_METHOD: "--", _ORACLE_METHOD: ":"}
_OUTCOME_MARKERS = {"met": "o", "not met": "x", "unclear": "s"}
_MAX_CASES_AT_HALF_WIDTH = 9


def plot_design(
    X: np.ndarray, coef: np.ndarray, groups: Any = None, feature_count: int = 32
) -> Any:
    """Plot the correlation matrix and the true coefficients of the first `feature_count` features.

    `groups` has one label per feature. Alternate groups get a shaded background.
    """
    left, right = axes = new_axes(ncols=2, figsize=(FIGURE_WIDTH, 2.9), width_ratios=[1, 1.5])
    extent = (0.5, feature_count + 0.5, feature_count + 0.5, 0.5)
    correlations = np.corrcoef(X[:, :feature_count].T)
    image = left.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, extent=extent)
    left.figure.colorbar(image, ax=left, shrink=0.85)
    left.set(xlabel="Variable", ylabel="Variable", title="Correlation")
    left.grid(False)

    feature_numbers = np.arange(1, feature_count + 1)
    right.vlines(feature_numbers, 0, coef[:feature_count], color="#444444")
    right.plot(feature_numbers, coef[:feature_count], "o", color="#444444", markersize=4)
    right.set(xlabel="Variable", title="True coefficient", xlim=extent[:2])
    right.grid(False, axis="x")
    if groups is not None:
        for group in np.unique(groups[:feature_count])[::2]:
            members = np.flatnonzero(groups == group) + 1
            right.axvspan(members[0] - 0.5, members[-1] + 0.5, color="#00000012", linewidth=0)
    return axes


def plot_accuracy(
    results: pd.DataFrame, methods: Sequence[str], boxplot_methods: Sequence[str]
) -> Any:
    """Plot one scenario's mean test accuracy, and box plots of the gap to the Bayes accuracy."""
    left, right = axes = new_axes(ncols=2, figsize=(FIGURE_WIDTH, 3.5), width_ratios=[1, 1.25])
    _draw_means(left, results, "test_accuracy", methods, METRIC_FORMATS["test_accuracy"].scale)
    left.set(ylabel="Test accuracy, %", title="Mean")

    sample_sizes = sorted(results.n.unique())
    box_spacing = 0.8 / len(boxplot_methods)
    for index, method in enumerate(boxplot_methods):
        rows = results[results.method == method].dropna(subset="shortfall")
        color = colour(method)
        right.boxplot(
            [rows.loc[rows.n == n, "shortfall"] for n in sample_sizes],
            positions=np.arange(len(sample_sizes)) - 0.4 + box_spacing * (index + 0.5),
            widths=0.8 * box_spacing,
            whis=(5, 95),
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": color, "edgecolor": color},
            whiskerprops={"color": color},
            capprops={"color": color},
            medianprops={"color": "white"},
        )
    _label_sample_sizes(right, sample_sizes)
    right.set_xlim(-0.5, len(sample_sizes) - 0.5)
    right.set(ylabel="Points short of the best possible", title="From draw to draw", ylim=(0, None))
    _add_legend_below(axes)
    return axes


def plot_selection(results: pd.DataFrame, methods: Sequence[str]) -> Any:
    """Plot one scenario's mean numbers of true and of false positives among the selected."""
    left, right = axes = new_axes(ncols=2, figsize=(FIGURE_WIDTH, 3))
    _draw_means(left, results, "true_positives", [*methods, _BAYES_METHOD])
    _draw_means(right, results, "false_positives", methods)
    left.set(ylabel="True variables chosen")
    right.set(ylabel="False variables chosen", ylim=(0, None))
    _add_legend_below(axes)
    return axes


def plot_scenarios(
    results: pd.DataFrame,
    titles: Mapping[Any, str],
    methods: Sequence[str],
    metric: str = "shortfall",
    label: str = "Points of accuracy short of the best possible",
    log_ticks: Sequence[int] = (),
) -> Any:
    """Plot the mean of `metric` against n, in one panel for each scenario in `titles`.

    The panels share a y axis, which is named `label` and is logarithmic if `log_ticks` is given.
    """
    nrows = 2 if len(titles) > 4 else 1
    ncols = ceil(len(titles) / nrows)
    figsize = (FIGURE_WIDTH, 1.3 + 1.55 * nrows)
    axes = new_axes(nrows=nrows, ncols=ncols, sharey=True, figsize=figsize, squeeze=False)
    for ax, (scenario, title) in zip(axes.flat, titles.items(), strict=False):
        _draw_means(ax, results[results.scenario == scenario], metric, methods)
        ax.set_title(literal(title))
        if log_ticks:
            ax.set(yscale="log", yticks=log_ticks, yticklabels=log_ticks)
            ax.minorticks_off()
        ax.label_outer()
    axes[0, 0].figure.supylabel(fill(label, 26 * nrows))
    _add_legend_below(axes)
    return axes


def plot_claim(comparisons: pd.DataFrame) -> Any:
    """Plot one claim's estimates and intervals, in one panel per statement.

    `comparisons` has the columns `statement`, `case`, `method`, `estimate`, `low`, `high`,
    `outcome`, `unit` and `margin`. The equivalence margin is shaded.
    """
    statements = comparisons.groupby("statement", sort=False)
    fits_half_width = statements.case.nunique().max() <= _MAX_CASES_AT_HALF_WIDTH
    ncols = 2 if fits_half_width and statements.ngroups > 1 else 1
    nrows = ceil(statements.ngroups / ncols)
    width = FIGURE_WIDTH if len(comparisons) > 2 else FIGURE_WIDTH * 0.6
    axes = new_axes(nrows=nrows, ncols=ncols, figsize=(width, 0.6 + 1.75 * nrows), squeeze=False)
    for ax, (statement, rows) in zip(axes.flat, statements, strict=False):
        _draw_statement_panel(ax, rows)
        ax.set_title(statement, loc="left", fontsize=9)
    for ax in axes.flat[statements.ngroups :]:
        ax.remove()
    method_handles = [
        Line2D([], [], color=colour(method), linewidth=4, label=method)
        for method in comparisons.method.unique()
    ]
    outcome_handles = [
        Line2D([], [], label=outcome, **_get_outcome_style(outcome, "black"))
        for outcome in _OUTCOME_MARKERS
    ]
    _add_legend_below(axes, method_handles + outcome_handles, ncols=8)
    return axes


def _draw_means(
    ax: Axes, results: pd.DataFrame, metric: str, methods: Sequence[str], scale: float = 1
) -> None:
    """Draw each method's scaled mean against n, with bars of two Monte-Carlo standard errors."""
    sample_sizes = sorted(results.n.unique())
    for method in methods:
        values_by_size = results[results.method == method].groupby("n")[metric]
        statistics = scale * values_by_size.agg(["mean", "sem"])
        ax.errorbar(
            np.searchsorted(sample_sizes, statistics.index),
            statistics["mean"],
            2 * statistics["sem"],
            color=colour(method),
            marker="" if method == _BAYES_METHOD else get_marker(method),
            linestyle=_BASELINE_LINESTYLES.get(method, "-"),
            linewidth=1.3,
            label=literal(method),
        )
    _label_sample_sizes(ax, sample_sizes)
    ax.margins(x=0.1)


def _label_sample_sizes(ax: Axes, sample_sizes: Sequence[int]) -> None:
    """Label the x positions 0, 1, ... with `sample_sizes`."""
    ax.set(xticks=range(len(sample_sizes)), xticklabels=sample_sizes, xlabel="Sample size n")


def _draw_statement_panel(ax: Axes, comparisons: pd.DataFrame) -> None:
    """Draw one statement's intervals by case. Those of the same case are offset horizontally."""
    cases = list(comparisons.case.unique())
    margin, unit = comparisons.iloc[0][["margin", "unit"]]
    by_case = comparisons.groupby("case", sort=False)
    centered_ranks = by_case.cumcount() - (by_case.case.transform("size") - 1) / 2
    positions = comparisons.case.map(cases.index) + 0.15 * centered_ranks
    ax.axhspan(-margin, margin, color="#00000018", linewidth=0)
    ax.axhline(0, color="#555555", linewidth=0.7)
    for position, row in zip(positions, comparisons.itertuples(), strict=True):
        color = colour(row.method)
        ax.vlines(position, row.low, row.high, color=color, linewidth=1.1)
        ax.plot(position, row.estimate, **_get_outcome_style(row.outcome, color))
    ax.set(xticks=range(len(cases)), xticklabels=cases, xlim=(-0.6, len(cases) - 0.4))
    ax.set_ylabel(unit.capitalize())
    ax.margins(y=0.1)
    ax.tick_params(axis="x", labelsize=8)
    ax.grid(False, axis="x")


def _get_outcome_style(outcome: str, color: str) -> dict[str, Any]:
    """Return the `Line2D` properties of the marker for a comparison's `outcome`."""
    edge_width = 2 if outcome == "not met" else 1
    return {
        "marker": _OUTCOME_MARKERS[outcome],
        "color": color,
        "markerfacecolor": "white" if outcome == "unclear" else color,
        "markeredgewidth": edge_width,
        "markersize": 5 + edge_width,
        "linestyle": "",
    }


def _add_legend_below(axes: np.ndarray, handles: list[Any] | None = None, ncols: int = 7) -> None:
    """Add a figure legend. By default it has one entry per distinct label in `axes`."""
    if handles is None:
        handle_by_label: dict[str, Any] = {}
        for ax in axes.flat:
            ax_handles, labels = ax.get_legend_handles_labels()
            handle_by_label.update(zip(labels, ax_handles, strict=True))
        handles = list(handle_by_label.values())
    axes.flat[0].figure.legend(
        handles=handles, loc="outside lower center", ncols=ncols, columnspacing=1, handletextpad=0.4
    )
