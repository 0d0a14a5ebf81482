"""The colors, markers, sizes and fonts that all figures share."""

from typing import Any
from zlib import crc32

import matplotlib.pyplot as plt
from matplotlib import font_manager

FIGURE_WIDTH = 8.0  # Inches. At this width a figure's font size matches the report's.

# (color, marker), with colors from the palettes of Okabe and Ito and of Paul Tol. The markers
# distinguish the methods without color.
_METHOD_STYLES = {
    "Fisher": ("#CC79A7", "X"),
    "SCAD-L": ("#E69F00", "^"),
    "NET-L": ("#56B4E9", "s"),
    "gMCP-L": ("#009E73", "D"),
    "GB-L": ("#332288", "o"),
    "Firth": ("#777777", "P"),
    "Oracle Firth": ("#777777", "P"),
    "Best possible": ("#000000", "_"),
    "Ridge": ("#AA4499", "<"),
    "Lasso": ("#0072B2", "v"),
    "Additive": ("#D55E00", "*"),
    "Random forest": ("#999933", "p"),
    "Gradient boosting": ("#882255", "h"),
}
_FALLBACK_STYLES = [("#44AA99", ">"), ("#CC6677", "d"), ("#117733", "H"), ("#6699CC", "8")]
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#777777"]

# DejaVu Sans covers Latin, Greek and Cyrillic. These add Chinese, Japanese and Korean.
_EAST_ASIAN_FONTS = [
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei"),  # Linux
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),  # macOS
    *("Microsoft YaHei", "Malgun Gothic"),  # Windows
]


def colour(method: str) -> str:
    """Return the color of a method, which is the same in every figure.

    Parameters
    ----------
    method : str
        A method's name, such as "GB-L". An unknown name gets one of four fallback colors, selected
        by its checksum.

    Returns
    -------
    str
        A hexadecimal RGB color.

    Examples
    --------
    >>> colour("GB-L")
    '#332288'
    """
    color, _ = _get_style(method)
    return color


def get_marker(method: str) -> str:
    """Return the matplotlib marker of `method`, which is the same in every figure."""
    _, marker = _get_style(method)
    return marker


def _get_style(method: str) -> tuple[str, str]:
    """Return the color and marker of `method`. Unlike `hash`, CRC-32 is stable across processes."""
    if method in _METHOD_STYLES:
        return _METHOD_STYLES[method]
    return _FALLBACK_STYLES[crc32(method.encode()) % len(_FALLBACK_STYLES)]


def new_axes(ax: Any = None, nrows: int = 1, ncols: int = 1, **options: Any) -> Any:
    """Create a figure at the report's size, with constrained layout, and return its axes.

    Parameters
    ----------
    ax : Axes, default=None
        If not None, it is returned and no figure is created.
    nrows, ncols : int, default=1
        The shape of the grid of axes.
    **options
        Passed to `matplotlib.pyplot.subplots`. They override `figsize` and `layout`.

    Returns
    -------
    Axes or ndarray of Axes
        As from `matplotlib.pyplot.subplots`: an array of shape (nrows, ncols), squeezed.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> axes = new_axes(ncols=2, sharey=True)
    >>> axes.shape
    (2,)
    >>> plt.close(axes[0].figure)
    """
    if ax is not None:
        return ax
    figsize = (6.4, 3.8) if nrows == ncols == 1 else (FIGURE_WIDTH, 0.6 + 2.6 * nrows)
    _, axes = plt.subplots(nrows, ncols, **{"figsize": figsize, "layout": "constrained", **options})
    return axes


def literal(text: object, max_length: int = 48) -> str:
    r"""Escape text so that matplotlib draws it verbatim, as a label of one line.

    Parameters
    ----------
    text : object
        Converted with `str`. Each run of whitespace becomes one space.
    max_length : int, default=48
        Longer text has its middle replaced with an ellipsis.

    Returns
    -------
    str
        A label that is not parsed as mathtext, and that a legend shows even if `text` starts with
        an underscore.

    Examples
    --------
    >>> print(literal("cost in $"))
    cost in \$
    >>> literal("systolic blood pressure", 12)
    'systol…ssure'
    """
    label = " ".join(str(text).split())
    if len(label) > max_length:
        half_length = max_length // 2
        label = f"{label[:half_length]}…{label[1 - half_length :]}"
    if label.startswith("_"):  # A legend omits labels that start with an underscore.
        label = "\N{ZERO WIDTH SPACE}" + label
    return label.replace("$", r"\$")


def apply_style() -> None:
    """Set matplotlib's `rcParams` to the report's style."""
    installed_fonts = set(font_manager.get_font_names())
    fallback_fonts = [name for name in _EAST_ASIAN_FONTS if name in installed_fonts]
    rc_params: Any = {
        "font.family": ["DejaVu Sans", *fallback_fonts],
        "font.size": 9.5,
        "axes.titlesize": 10,
        "axes.prop_cycle": f"cycler(color={[color.removeprefix('#') for color in PALETTE]})",
        "axes.edgecolor": "#555555",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#E8E8E8",
        "lines.linewidth": 1.6,
        "lines.markersize": 5,
        "legend.frameon": False,
        "legend.fontsize": 9,
        "figure.titlesize": 11,
        "figure.labelsize": 9.5,
        "figure.facecolor": "white",
    }
    plt.rcParams.update(rc_params)
