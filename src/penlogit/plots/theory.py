"""Figures of the theory notebook. Each function returns the axes that it draws on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from penlogit.plots.style import FIGURE_WIDTH, PALETTE, colour, new_axes

type ArraysByLabel = Mapping[str, np.ndarray]

_LINESTYLES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2))]
_MARKERS = "o^s"
# A penalty has the color of the method that uses it.
_PENALTY_COLORS = {
    "no penalty": "black",
    "ridge": colour("Ridge"),
    "lasso": colour("Lasso"),
    "elastic net": colour("NET-L"),
    "SCAD": colour("SCAD-L"),
    "MCP": colour("gMCP-L"),
    "bridge": colour("GB-L"),
}


def create_panels(count: int, height: float = 3.0) -> Any:
    """Create a figure `height` inches high with one row of `count` empty axes."""
    return new_axes(ncols=count, figsize=(FIGURE_WIDTH, height))


def plot_curves(
    x: np.ndarray, curves: ArraysByLabel, ax: Any, legend: bool = True, **properties: Any
) -> Any:
    """Plot each array `y` in `curves` against `x[:len(y)]`. `properties` go to `ax.set`."""
    for index, (label, y) in enumerate(curves.items()):
        color = _PENALTY_COLORS.get(label, PALETTE[index])
        ax.plot(x[: len(y)], y, label=label, color=color, linestyle=_LINESTYLES[index])
    ax.set(**properties)
    if legend and len(curves) > 1:
        ax.legend()
    return ax


def plot_penalties(
    t: np.ndarray, values: ArraysByLabel, derivatives: ArraysByLabel, thresholded: ArraysByLabel
) -> Any:
    """Plot each penalty, its derivative and its thresholding operator over the magnitudes `t`.

    `derivatives` are evaluated at `t[1:]`, since the bridge's is infinite at zero.
    """
    left, middle, right = axes = create_panels(3, height=3.3)
    options: dict[str, Any] = {"legend": False, "xlabel": r"Size of coefficient, $t$"}
    plot_curves(t, values, left, title="Penalty $P(t)$", ylim=(0, 4), **options)
    plot_curves(t[1:], derivatives, middle, title="Slope $P'(t)$", ylim=(-0.05, 2), **options)
    right.axline((0, 0), slope=1, color="#BBBBBB", linewidth=4, alpha=0.5)
    options["xlabel"] = "Unpenalized value, $z$"
    plot_curves(t, thresholded, right, title="Thresholding rule", **options)
    left.figure.legend(handles=left.lines, loc="outside lower center", ncols=len(values))
    return axes


def plot_iterates(
    beta_1: np.ndarray, beta_2: np.ndarray, loss: Any, iterates: ArraysByLabel, ax: Any
) -> Any:
    """Plot the contours of the loss over two coefficients, and each optimizer's iterates.

    `loss` has shape (len(beta_2), len(beta_1)), and each array in `iterates` (n_iterations, 2).
    """
    levels = np.quantile(loss, np.linspace(0.01, 0.9, 10))
    ax.contour(beta_1, beta_2, loss, levels=levels, colors="#BBBBBB", linewidths=0.7)
    for points, color, marker in zip(iterates.values(), PALETTE, _MARKERS, strict=False):
        ax.plot(*points.T, color=color, marker=marker, markersize=3.5, linewidth=1)
    ax.set(xlabel=r"$\beta_1$", ylabel=r"$\beta_2$")
    ax.grid(False)
    return ax


def plot_classes(X: np.ndarray, y: np.ndarray, model: Any, ax: Any, **properties: Any) -> Any:
    """Plot samples of two features by class, over the decision regions of a fitted `model`.

    With two classes, dotted lines mark the probabilities 0.1 and 0.9. `properties` go to `ax.set`.
    """
    grid = np.linspace(-4, 4, 300)
    points = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    probabilities = model.predict_proba(points).T.reshape(-1, len(grid), len(grid))
    for label, probability in enumerate(probabilities):
        margin = probability - np.delete(probabilities, label, axis=0).max(axis=0)
        ax.contourf(grid, grid, margin, levels=[0, 1], colors=PALETTE[label], alpha=0.1)
        ax.contour(grid, grid, margin, levels=[0], colors="black", linewidths=1)
        ax.scatter(*X[y == label].T, s=9, marker=_MARKERS[label], label=f"$y={label}$")
    if len(probabilities) == 2:
        style = {"colors": "black", "linewidths": 0.8, "linestyles": ":"}
        ax.contour(grid, grid, probabilities[1], [0.1, 0.9], **style)
    ax.set(xlabel="$x_1$", ylabel="$x_2$", aspect="equal", **properties)
    ax.grid(False)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0, borderaxespad=0)
    return ax


def plot_paths(
    paths: Mapping[str, Any], true_coef: np.ndarray, feature_roles: Sequence[str]
) -> Any:
    """Plot an even number of coefficient paths, one per panel, and mark the true coefficients.

    `feature_roles` has one legend label per feature. The role that appears last is drawn in gray.
    """
    axes = new_axes(nrows=2, ncols=len(paths) // 2, sharey=True)
    roles = list(dict.fromkeys(feature_roles))
    styles = {
        role: {"color": PALETTE[index], "linestyle": _LINESTYLES[index], "zorder": 9 - index}
        for index, role in enumerate(roles)
    }
    styles[roles[-1]] |= {"color": "#AAAAAA", "linestyle": "-"}
    nonzero_coef = true_coef[true_coef != 0]
    handles = {}
    for ax, (title, path) in zip(axes.flat, paths.items(), strict=True):
        for coefs, role in zip(path.coefs.T, feature_roles, strict=True):
            (handles[role],) = ax.plot(path.alphas, coefs, linewidth=1.2, **styles[role])
        marker_alphas = np.full(len(nonzero_coef), path.alphas[-1] * 0.8)
        (handles["true value"],) = ax.plot(marker_alphas, nonzero_coef, "k<", markersize=4)
        ax.set(title=title, xscale="log", xlabel=r"$\alpha$")
        ax.invert_xaxis()
    figure = axes.flat[0].figure
    figure.supylabel("Coefficient")
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=len(handles))
    return axes


def plot_nonzero_counts(z: np.ndarray, nonzero_counts: ArraysByLabel) -> Any:
    """Plot how many coefficients of a group of two are nonzero after each penalty's thresholding.

    Each array in `nonzero_counts` has shape (len(z), len(z)), over the unpenalized values `z`.
    """
    axes = new_axes(ncols=len(nonzero_counts), sharey=True, figsize=(FIGURE_WIDTH, 2.9))
    colors = {"neither kept": "#F0F0F0", "one kept": PALETTE[3], "both kept": PALETTE[0]}
    colormap = ListedColormap(list(colors.values()))
    for ax, (title, counts) in zip(axes, nonzero_counts.items(), strict=True):
        ax.pcolormesh(z, z, counts, cmap=colormap, vmin=0, vmax=2)
        ax.set(title=title, xlabel="$|z_1|$", aspect="equal")
    axes[0].set_ylabel("$|z_2|$")
    handles = [
        Patch(facecolor=color, edgecolor="#777777", label=label) for label, color in colors.items()
    ]
    axes[0].figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return axes
