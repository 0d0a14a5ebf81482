"""Figures of an additive model: its shape functions, and one row's contributions."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from penlogit.plots.style import FIGURE_WIDTH, PALETTE, colour, literal, new_axes

_MAX_PANELS_PER_ROW = 3
_HISTOGRAM_BIN_COUNT = 24
_HISTOGRAM_HEIGHT = 0.2  # As a fraction of the panel's height.


def plot_effects(
    curves: Mapping[Any, Any], data: pd.DataFrame, units: Mapping[Any, str] | None = None
) -> np.ndarray:
    """Plot each shape function as an odds ratio, above a histogram of its variable.

    The panels share a logarithmic y axis, and are sorted by descending standard deviation of the
    effect over `data`. The histograms' heights are on a square-root scale.

    Parameters
    ----------
    curves : mapping of column label to Curve
        The shape functions, as in `AdditiveLogitCV.curves_`.
    data : DataFrame of shape (n_samples, n_features)
        Has a numeric column for each key of `curves`. NaN marks a missing value.
    units : mapping of column label to str, default=None
        Units to append to the axis labels.

    Returns
    -------
    ndarray of Axes, shape (max(len(curves), 1),)
        The panels. If `curves` is empty, the only one holds a message.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import pandas as pd
    >>> from penlogit.models.additive_curves import Curve
    >>> curves = {"age": Curve(knots=(40, 70), effects=(-0.5, 0.5), missing=0)}
    >>> axes = plot_effects(curves, pd.DataFrame({"age": range(30, 80)}), {"age": "years"})
    >>> axes[0].get_xlabel()
    'age (years)'
    >>> plt.close(axes[0].figure)
    """
    names = sorted(curves, key=lambda name: -np.std(curves[name](data[name])))
    panel_count = max(len(names), 1)
    ncols = min(panel_count, _MAX_PANELS_PER_ROW)
    nrows = ceil(panel_count / ncols)
    figsize = (FIGURE_WIDTH * (ncols + 0.5) / (_MAX_PANELS_PER_ROW + 0.5), 0.3 + 1.8 * nrows)
    grid = new_axes(None, nrows, ncols, figsize=figsize, sharey=True, squeeze=False).ravel()
    for ax in grid[len(names) :]:
        ax.set_axis_off()
    axes = grid[:panel_count]
    if not names:
        axes[0].text(0.5, 0.5, "The model uses no variable.", ha="center")
        return axes
    for ax, name in zip(axes, names, strict=True):
        _draw_effect_panel(ax, curves[name], data[name].to_numpy(float, na_value=np.nan))
        unit = (units or {}).get(name)
        ax.set_xlabel(literal(name, 30) + (f" ({literal(unit)})" if unit else ""))
    _configure_odds_ratio_axis(axes[0], [ax.lines[0].get_ydata() for ax in axes])
    axes[0].figure.supylabel("Odds ratio")
    return axes


def _draw_effect_panel(ax: Axes, curve: Any, values: np.ndarray) -> None:
    """Draw `curve` as the first line of `ax`: as points if `values` has at most two levels."""
    observed = values[~np.isnan(values)]
    levels = np.unique(observed)
    color = colour("Additive")
    histogram_style: dict[str, Any] = {"color": "0.82", "transform": ax.get_xaxis_transform()}
    if len(levels) <= 2:
        counts = np.array([(observed == level).sum() for level in levels])
        level_spacing = np.ptp(levels) if len(levels) == 2 else 1
        ax.bar(levels, _compute_bar_heights(counts), 0.4 * level_spacing, **histogram_style)
        ax.plot(levels, np.exp(curve(levels)), "o", color=color)
        ax.set_xticks(levels)
        ax.margins(x=0.3)
    else:
        counts, edges = np.histogram(_exclude_outliers(observed, curve), _HISTOGRAM_BIN_COUNT)
        heights = _compute_bar_heights(counts)
        ax.bar(edges[:-1], heights, np.diff(edges), align="edge", **histogram_style)
        vertices = np.union1d(edges[[0, -1]], curve.knots)
        ax.plot(vertices, np.exp(curve(vertices)), color=color)
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=bool(np.all(levels % 1 == 0))))
    if len(observed) < len(values):
        missing_odds_ratio = _format_odds_ratio(np.exp(curve.missing))
        ax.set_title(f"If missing: {missing_odds_ratio}", loc="right", fontsize="small")
    ax.axhline(1, color="0.45", linewidth=0.8, zorder=1.5)
    ax.grid(axis="x", visible=False)


def _exclude_outliers(values: np.ndarray, curve: Any) -> np.ndarray:
    """Drop the values far beyond both the central 90% and the knots, where `curve` is constant."""
    low_quantile, high_quantile = np.quantile(values, [0.05, 0.95])
    low, high = min(low_quantile, curve.knots[0]), max(high_quantile, curve.knots[-1])
    margin = (high - low) / 4
    return values[(values >= low - margin) & (values <= high + margin)]


def _compute_bar_heights(counts: np.ndarray) -> np.ndarray:
    """Return heights in axes coordinates. The square root keeps small `counts` visible."""
    return _HISTOGRAM_HEIGHT * np.sqrt(counts / counts.max(initial=1))


def _format_odds_ratio(value: float) -> str:
    """Return `value` without an exponent, to two significant digits, or three from 100 up."""
    return np.format_float_positional(value, 2 if value < 100 else 3, fractional=False, trim="-")


def _configure_odds_ratio_axis(ax: Axes, odds_ratios: list[np.ndarray]) -> None:
    """Give `ax` a logarithmic y axis that includes 1 and all of `odds_ratios`."""
    ax.set_yscale("log")
    log_odds_ratios = np.log(np.concatenate([[1], *odds_ratios]))
    low, high = log_odds_ratios.min(), log_odds_ratios.max()
    log_range = max(high - low, 1)
    # The lower margin is larger, to make space for the histogram.
    ax.set_ylim(np.exp(low - 0.3 * log_range), np.exp(high + 0.1 * log_range))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if log_range < 4 else (1,), numticks=9))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def plot_contributions(contributions: pd.Series, ax: Axes | None = None) -> Axes:
    """Plot each variable's contribution to one row's log-odds, as a bar with its odds ratio.

    Parameters
    ----------
    contributions : Series of shape (n_selected_features,)
        One row of `AdditiveLogitCV.contributions`, indexed by variable.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes
        The bars are sorted by contribution, with the largest at the top.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import pandas as pd
    >>> ax = plot_contributions(pd.Series({"age": 0.7, "pulse": -0.7}))
    >>> [label.get_text() for label in ax.texts]
    ['× 0.5', '× 2']
    >>> plt.close(ax.figure)
    """
    contributions = contributions.sort_values()
    ax = new_axes(ax, figsize=(6.4, 1 + 0.26 * max(len(contributions), 2)))
    positions = np.arange(len(contributions))
    colors = np.where(contributions > 0, PALETTE[1], PALETTE[0])
    bars = ax.barh(positions, contributions, 0.65, color=colors)
    bar_labels = [f"× {_format_odds_ratio(value)}" for value in np.exp(contributions)]
    ax.bar_label(bars, bar_labels, padding=3)
    ax.set_yticks(positions, [literal(name) for name in contributions.index])
    ax.axvline(0, color="0.45", linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    ax.grid(axis="y", visible=False)
    ax.set_xlabel("Contribution to the log-odds")
    return ax
