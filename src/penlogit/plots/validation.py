"""Figures of out-of-sample performance.

`y` holds 0/1 outcomes, of shape (n_samples,). `risks` maps each method's name to its predicted
probabilities, of shape (n_samples,) or (n_repeats, n_samples); repeats are pooled. Each public
function draws on `ax`, or on a new figure if that is None, and returns the axes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
lazy from sklearn.metrics import roc_curve
lazy from statsmodels.nonparametric.smoothers_lowess import lowess
lazy from statsmodels.stats.proportion import proportion_confint

from penlogit.plots.metric_formats import METRIC_FORMATS
from penlogit.plots.style import colour, get_marker, literal, new_axes

_REFERENCE_STYLE: dict[str, Any] = {"color": "0.55", "linewidth": 1, "linestyle": "--", "zorder": 1}
_BASELINE_STYLES = {
    "Treat all": _REFERENCE_STYLE,
    "Treat none": _REFERENCE_STYLE | {"linestyle": ":", "color": "0.2"},
}


def plot_roc(y: np.ndarray, risks: Mapping[str, np.ndarray], ax: Axes | None = None) -> Axes:
    """Plot each method's ROC curve. Earlier methods are drawn on top."""
    ax = new_axes(ax)
    for index, (method, risk) in enumerate(risks.items()):
        false_positive_rate, true_positive_rate, _ = roc_curve(*_pool_repeats(y, risk))
        style = _get_line_style(method, has_markers=len(risks) > 1)
        ax.plot(false_positive_rate, true_positive_rate, zorder=3 - index / 100, **style)
    xlabel = f"1 − {METRIC_FORMATS['specificity'].label.lower()}"
    _configure_unit_square(ax, xlabel, METRIC_FORMATS["sensitivity"].label)
    return ax


def plot_calibration(
    y: np.ndarray, risks: Mapping[str, np.ndarray], ax: Axes | None = None
) -> Axes:
    """Plot LOWESS calibration curves. A single method also gets binned rates and a histogram."""
    ax = new_axes(ax)
    for method, risk in risks.items():
        pooled_y, pooled_risk = _pool_repeats(y, risk)
        # With `it > 0`, the robustness weights would treat the minority class as outliers.
        with np.errstate(invalid="ignore"):
            curve = lowess(pooled_y, pooled_risk, it=0, delta=0.005 * np.ptp(pooled_risk))
        style = _get_line_style(method, has_markers=len(risks) > 1)
        ax.plot(curve[:, 0], curve[:, 1].clip(0, 1), **style)
        if len(risks) == 1:
            mean_risk = np.atleast_2d(risk).mean(axis=0)
            _draw_binned_event_rates(ax, y, mean_risk, colour(method))
            _draw_risk_histogram(ax, mean_risk)
    _configure_unit_square(ax, "Predicted risk", "Observed share with the outcome")
    return ax


def plot_decision_curve(net_benefit: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot `net_benefit`, which has a row per threshold and a column per method or baseline."""
    ax = new_axes(ax)
    method_count = net_benefit.shape[1] - len(_BASELINE_STYLES)
    for name, curve in net_benefit.items():
        style = _get_line_style(name, has_markers=method_count > 1 and name not in _BASELINE_STYLES)
        ax.plot(curve, **(style | _BASELINE_STYLES.get(name, {})))
    max_benefit = net_benefit.to_numpy().max()
    # The x axis ends shortly after the last threshold at which any curve is above zero.
    last_threshold = net_benefit.index[net_benefit.max(axis=1) > 0.01 * max_benefit].max()
    ax.set(xlabel="Risk threshold", ylabel="Net benefit")
    ax.set_xlim(0, np.fmin(1, 1.2 * last_threshold))
    ax.set_ylim(-0.2 * max_benefit, 1.1 * max_benefit)
    _add_legend_on_right(ax)
    return ax


def plot_selection(
    frequencies: Mapping[str, pd.Series], max_count: int = 25, ax: Axes | None = None
) -> Axes:
    """Plot selection frequencies by method, for the `max_count` features with the highest mean."""
    table = pd.DataFrame(dict(frequencies)).fillna(0)
    table = table.loc[table.mean(axis=1).nlargest(max_count).index]
    ax = new_axes(ax, figsize=(7, 1.2 + 0.24 * max(len(table), 3)))
    positions = np.arange(len(table))
    offsets = np.linspace(-0.3, 0.3, len(frequencies))
    for offset, (method, values) in zip(offsets, table.items(), strict=True):
        if len(frequencies) == 1:
            ax.barh(positions, values, 0.65, color=colour(method))
        else:
            style = _get_line_style(method, has_markers=False)
            ax.plot(values, positions + offset, linestyle="", marker=get_marker(method), **style)
            _add_legend_on_right(ax)
    ax.set_yticks(positions, [literal(name) for name in table.index])
    ax.set(xlim=(-0.02, 1.02), ylim=(len(table) - 0.4, -0.6), xlabel="Share of fits that chose it")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_risk_stability(
    risk: np.ndarray, bootstrap_risks: np.ndarray, method: str, ax: Axes | None = None
) -> Axes:
    """Plot each sample's 95% percentile interval against its `risk` from the final model.

    `bootstrap_risks` has shape (n_bootstraps, n_samples).
    """
    ax = new_axes(ax)
    low, high = np.quantile(bootstrap_risks, [0.025, 0.975], axis=0)
    label = "One patient: middle 95%\nof the refitted risks"
    opacity = float(np.clip(100 / len(risk), 0.03, 0.6))
    ax.vlines(risk, low, high, color=colour(method), alpha=opacity, label=label, rasterized=True)
    _configure_unit_square(ax, "Risk from the final model", "Risk from refitted models")
    return ax


def _pool_repeats(y: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `y`, repeated for each row of `risk`, and `risk`, both flattened."""
    return np.broadcast_to(y, risk.shape).ravel().astype(float), risk.ravel()


def _get_line_style(method: str, has_markers: bool) -> dict[str, Any]:
    """Return the `Line2D` properties of `method`. Markers distinguish lines without color."""
    style: dict[str, Any] = {"color": colour(method), "label": literal(method)}
    if has_markers:
        style |= {"marker": get_marker(method), "markevery": 0.15}
    return style


def _configure_unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    """Limit both axes to [0, 1], and add the diagonal, the labels and the legend."""
    ax.plot([0, 1], [0, 1], **_REFERENCE_STYLE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel, aspect="equal")
    _add_legend_on_right(ax)


def _add_legend_on_right(ax: Axes) -> None:
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _draw_binned_event_rates(ax: Axes, y: np.ndarray, risk: np.ndarray, color: str) -> None:
    """Draw the event rate and its 95% Wilson interval in 2 to 10 quantile bins of `risk`."""
    bin_count = int(np.clip(len(y) // 20, 2, 10))
    bins = pd.qcut(risk, bin_count, duplicates="drop")
    by_bin = pd.DataFrame({"y": y, "risk": risk}).groupby(bins, observed=True, dropna=False)
    means = by_bin.mean()
    low, high = proportion_confint(by_bin["y"].sum(), by_bin.size(), method="wilson")
    ax.vlines(means["risk"], low, high, color=color, alpha=0.4, linewidth=1)
    ax.plot(means["risk"], means["y"], "o", color=color, label="Patients in bands of risk")


def _draw_risk_histogram(ax: Axes, risk: np.ndarray) -> None:
    """Draw a histogram of `risk` in the bottom tenth of the unit square."""
    counts, edges = np.histogram(risk, 50, (0, 1))
    heights = 0.1 * counts / counts.max()
    ax.stairs(heights, edges, fill=True, color="0.8", zorder=0.9, label="Spread of the risks")
