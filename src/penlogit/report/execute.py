"""Execute a notebook with papermill, and store it without run-specific metadata."""

import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from traitlets import default

from penlogit.errors import InputError
from penlogit.files import write_atomic
from penlogit.progress import create_progress_bar

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_ANSI_COLOR_CODE = re.compile(r"\x1b\[[0-9;]*m")
# An empty IPYTHONDIR would not suffice: IPython also reads /etc/ipython and PREFIX/etc/ipython.
_KERNEL_SCRIPT = """
from ipykernel.kernelapp import IPKernelApp

class IsolatedKernelApp(IPKernelApp):
    def load_config_file(self, *args, **kwargs):
        "Skip ipython_config.py and ipython_kernel_config.py."

    def init_code(self):
        "Skip the start-up directories and PYTHONSTARTUP."

IsolatedKernelApp.launch_instance()
"""


class NotebookError(InputError):
    """A cell raised an exception, or the kernel died."""


class _IsolatedKernelManager(AsyncKernelManager):
    """Runs `sys.executable`, ignoring the user's kernel specs, IPython config and startup files."""

    @default("kernel_spec_manager")
    def _create_empty_spec_manager(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])

    @default("transport_encryption")
    def _select_transport_encryption(self) -> str:
        # Patient data pass through the kernel's local sockets.
        return "auto" if zmq.has("curve") else "disabled"

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        # -P keeps modules in the working directory from shadowing the kernel's own imports.
        arguments = ["-f", self.connection_file, *(extra_arguments or [])]
        return [sys.executable, "-P", "-c", _KERNEL_SCRIPT, *arguments]

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # Warnings from cells arrive as outputs; the process's stderr has only shutdown logs.
        await super().start_kernel(**options, stderr=subprocess.DEVNULL)


def get_notebook_directory() -> Path:
    """Return the installed package's `notebooks` directory, or else the checkout's."""
    installed = _PACKAGE_DIRECTORY / "notebooks"
    return installed if installed.is_dir() else _PACKAGE_DIRECTORY.parents[1] / "notebooks"


def run_notebook(stem: str, output_directory: str | Path, parameters: Mapping[str, Any]) -> Path:
    """Execute the packaged notebook `<stem>.ipynb`, and return its copy in `output_directory`.

    The kernel runs in the current working directory. It receives `parameters`, and
    `output_directory` as `out_dir`. What the cells write to stderr is printed and not stored.
    If execution fails, `NotebookError` is raised and no notebook is written.
    """
    serializable_parameters = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in {"out_dir": output_directory, **parameters}.items()
    }
    source = nbformat.read(get_notebook_directory() / f"{stem}.ipynb", as_version=4)
    code_cell_count = sum(cell.cell_type == "code" for cell in source.cells)
    progress_bar = create_progress_bar(
        None, stem, total=code_cell_count + 1
    )  # papermill injects one cell.
    try:
        notebook = papermill.execute_notebook(
            source,
            None,
            serializable_parameters,
            kernel_name="python3",
            kernel_manager_class=_IsolatedKernelManager,
            progress_bar=False,
            on_cell_executed=lambda **_: progress_bar.update(),
        )
    except papermill.PapermillExecutionError as error:
        traceback = _ANSI_COLOR_CODE.sub("", "\n".join(error.traceback))
        reason = error.evalue if error.ename == InputError.__name__ else f"\n{traceback}"
        raise NotebookError(f"notebook {stem} failed: {reason}") from None
    except DeadKernelError:
        raise NotebookError(f"notebook {stem} failed: its kernel died (out of memory?)") from None
    finally:
        progress_bar.close()
    _strip_run_metadata(notebook)
    _remove_diagnostic_outputs(notebook, stem)
    return write_atomic(Path(output_directory, f"{stem}.ipynb"), nbformat.writes(notebook) + "\n")


def _strip_run_metadata(notebook: Any) -> None:
    """Remove papermill's metadata and injected cell in place, and renumber the executed cells."""
    notebook.metadata.pop("papermill", None)
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.tags
    ]
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.tags else {}
    for execution_count, cell in enumerate(_list_executed_cells(notebook), 1):
        cell.execution_count = execution_count
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = execution_count


def _remove_diagnostic_outputs(notebook: Any, stem: str) -> None:
    """Move stderr outputs to this process's stderr, prefixed with `stem`, and drop error outputs.

    After a successful run, the only error output is the `SystemExit` of `Page.stop`.
    """
    for cell in _list_executed_cells(notebook):
        retained_outputs = []
        for output in cell.outputs:
            if output.get("name") == "stderr":
                print(f"{stem}: {output.text}", end="", file=sys.stderr)
            elif output.output_type != "error":
                retained_outputs.append(output)
        cell.outputs = retained_outputs


def _list_executed_cells(notebook: Any) -> list[Any]:
    return [cell for cell in notebook.cells if cell.get("execution_count") is not None]
