"""Progress bars for terminals and interactive Jupyter sessions."""

import sys
from collections.abc import Iterable
from multiprocessing import parent_process
from typing import Any

lazy from IPython.display import display
lazy from tqdm import tqdm

_DELAY_SECONDS = 2


def create_progress_bar(items: Iterable[Any] | None, label: str, total: int | None = None) -> Any:
    """Return a tqdm bar over `items`, or one to update manually if `items` is None.

    The bar appears after `_DELAY_SECONDS`, in interactive sessions only, and is erased on closing.
    """
    options = _get_tqdm_options()
    return tqdm(items, desc=label, total=total, delay=_DELAY_SECONDS, leave=False, **options)


def _get_tqdm_options() -> dict[str, Any]:
    """Return tqdm's options for this process: a terminal, a worker or a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None or not hasattr(shell, "kernel"):
        # A worker shares the terminal with its parent, which draws the bar. With `disable=None`,
        # tqdm draws only if stderr is a terminal.
        is_worker = parent_process() is not None
        return {"disable": True if is_worker else None}
    # Interactive front ends set `allow_stdin` in the execute request; papermill does not.
    is_interactive = shell.kernel.get_parent().get("content", {}).get("allow_stdin", False)
    return {"disable": not is_interactive, "file": _DisplayStream(), "position": 0, "ncols": 88}


class _DisplayStream:
    """A text stream that overwrites one IPython display, so a closed bar leaves no cell output."""

    encoding = "utf-8"

    def __init__(self) -> None:
        self._display_handle: Any = None

    def write(self, text: str) -> None:
        bundle = {"text/plain": text.strip()}
        if self._display_handle is not None:
            self._display_handle.update(bundle, raw=True)
        elif text.strip():
            self._display_handle = display(bundle, raw=True, display_id=True)
