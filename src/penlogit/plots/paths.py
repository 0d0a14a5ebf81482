"""Figures of the coefficient path and the cross-validation curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from penlogit.plots.metric_formats import METRIC_FORMATS
from penlogit.plots.style import PALETTE, literal, new_axes

# For each `scoring`: the axis label, and the factor from the score to the plotted metric.
_SCORE_AXES = {
    "neg_log_loss": (f"Held-out {METRIC_FORMATS['deviance'].label.lower()} per row", -2),
    "accuracy": (f"Held-out {METRIC_FORMATS['accuracy'].label.lower()}", 1),
    "roc_auc": (f"Held-out {METRIC_FORMATS['auc'].label}", 1),
    "neg_brier_score": (f"Held-out {METRIC_FORMATS['brier'].label}", -1),
    "aic": (METRIC_FORMATS["aic"].label, -1),
    "bic": (METRIC_FORMATS["bic"].label, -1),
    "ebic": (METRIC_FORMATS["ebic"].label, -1),
}
_MAX_LINE_COUNT = 1000


def plot_path(
    alphas: np.ndarray,
    coefs: np.ndarray,
    names: np.ndarray,
    selected_alpha: float,
    ax: Axes | None = None,
) -> Axes:
    """Plot each feature's coefficient against alpha, and label the largest at the selected alpha.

    Features that are zero on the whole path are omitted, and at most 1,000 are drawn.

    Parameters
    ----------
    alphas : ndarray of shape (n_alphas,)
        The penalty strengths.
    coefs : ndarray of shape (n_alphas, n_features)
        The standardized coefficients.
    names : ndarray of shape (n_features,)
        Feature names, or integer column indices.
    selected_alpha : float
        The selected alpha, which a vertical line marks.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import numpy as np
    >>> coefs = np.array([[0, 0], [0.5, 0], [0.8, -0.2]])
    >>> ax = plot_path(np.array([1, 0.1, 0.01]), coefs, np.array(["age", "pulse"]), 0.1)
    >>> ax.get_legend_handles_labels()[1]
    ['age', 'α = 0.1']
    >>> plt.close(ax.figure)
    """
    ax = new_axes(ax)
    selected_magnitudes = np.abs(coefs[np.argmin(np.abs(alphas - selected_alpha))])
    max_magnitudes = np.abs(coefs).max(axis=0)
    # Sort by magnitude at the selected alpha, then by the maximum over the path.
    order = np.lexsort((-max_magnitudes, -selected_magnitudes))
    order = order[max_magnitudes[order] != 0][:_MAX_LINE_COUNT]
    # The palette's last color is gray, like the unlabeled lines.
    labeled_count = min(len(PALETTE) - 1, np.count_nonzero(selected_magnitudes))
    labeled, unlabeled = order[:labeled_count], order[labeled_count:]
    if len(unlabeled):
        ax.plot(alphas, coefs[:, unlabeled], color="#BBBBBB", linewidth=0.7)
    for index, color in zip(labeled, PALETTE, strict=False):
        label = f"column {names[index]}" if names.dtype.kind == "i" else literal(names[index], 28)
        ax.plot(alphas, coefs[:, index], color=color, label=label)
    _configure_alpha_axis(ax, selected_alpha)
    ax.set_ylabel("Standardized coefficient")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_cv(
    results: Mapping[str, Any], scoring: str, best_index: int, ax: Axes | None = None
) -> Axes:
    """Plot the score against alpha with a band of one standard error, per `l1_ratio` or `gamma`.

    Parameters
    ----------
    results : mapping of str to ndarray of shape (n_candidates,)
        An estimator's `cv_results_`. The keys used are `alpha`, `l1_ratio`, `gamma`, `mean_score`,
        `se_score` and `n_selected`.
    scoring : str
        The estimator's `scoring`. A negated loss is plotted as the loss, and log loss as deviance.
    best_index : int
        The index of the selected candidate in `results`.
    ax : Axes, default=None
        The axes to draw on. None creates a figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import numpy as np
    >>> results = {
    ...     "alpha": np.array([0.1, 0.01]),
    ...     "l1_ratio": np.ones(2),
    ...     "gamma": np.full(2, np.nan),
    ...     "mean_score": np.array([0.7, 0.8]),
    ...     "se_score": np.full(2, 0.02),
    ...     "n_selected": np.array([1, 3]),
    ... }
    >>> ax = plot_cv(results, "roc_auc", 1)
    >>> ax.get_ylabel()
    'Held-out AUC'
    >>> plt.close(ax.figure)
    """
    ax = new_axes(ax)
    axis_label, factor = _SCORE_AXES[scoring]
    alphas = results["alpha"]
    means, errors = factor * results["mean_score"], factor * results["se_score"]
    parameter = "l1_ratio" if np.isnan(results["gamma"][0]) else "gamma"
    parameter_values = np.unique(results[parameter])
    for index, value in enumerate(parameter_values):
        mask = results[parameter] == value
        color = PALETTE[index % len(PALETTE)]
        label = f"{parameter} = {value:g}" if len(parameter_values) > 1 else None
        ax.plot(alphas[mask], means[mask], color=color, label=label)
        band = means[mask] - errors[mask], means[mask] + errors[mask]
        ax.fill_between(alphas[mask], *band, color=color, alpha=0.15, linewidth=0)
    _configure_alpha_axis(ax, alphas[best_index], f": {results['n_selected'][best_index]} selected")
    ax.set_ylabel(axis_label)
    ax.legend()
    return ax


def _configure_alpha_axis(ax: Axes, selected_alpha: float, label_suffix: str = "") -> None:
    """Make the x axis logarithmic and descending, and mark `selected_alpha` on it."""
    label = f"α = {selected_alpha:.3g}{label_suffix}"
    ax.axvline(selected_alpha, color="black", linestyle=":", linewidth=1, label=label)
    ax.set(xscale="log", xlabel="α (the penalty weakens to the right)")
    ax.xaxis.set_inverted(True)
