"""Decorators that compile the kernels with Numba, and cache the entry points on disk."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event

from penlogit.solver.kernels.linking import LinkOnlyCompiler

_OPTIONS: dict[str, Any] = {
    "_nrt": False,  # Kernels allocate nothing, so they need no reference counting.
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "arcp", "nnan"},
    "no_cfunc_wrapper": True,
    "forceinline": False,  # If unset, a function inherits this option from its first caller.
}
_INTERNAL_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_HASH = hashlib.sha256(_SOURCES).hexdigest()[:12]


def _compile[Function: Callable](function: Function, **options: Any) -> Function:
    return cast(Function, numba.njit(**(_OPTIONS | options))(function))


def jit_kernel[Function: Callable](function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return _compile(function, **_INTERNAL_OPTIONS)


def jit_reduction[Function: Callable](function: Function) -> Function:
    """Compile a kernel whose sums may be reassociated, so that long loops vectorize."""
    return _compile(function, **_INTERNAL_OPTIONS, fastmath=True)


def jit_inline[Function: Callable](function: Function) -> Function:
    """Compile a kernel that is inlined into its callers."""
    return _compile(function, **_INTERNAL_OPTIONS, forceinline=True)


def jit_view[Function: Callable](function: Function) -> Function:
    """Expand a function that returns views into its callers, because a kernel cannot return one."""
    return _compile(function, **_INTERNAL_OPTIONS, inline="always")


def jit_entry_point[Function: Callable](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba invalidates its cache only for the function's own file, so the name covers the others.
    function.__qualname__ += f"_{_SOURCE_HASH}"
    try:
        return _compile(function, cache=True, nogil=True)
    except RuntimeError:  # No cache directory is writable.
        return _compile(function, nogil=True)


class _CompileNotice(event.Listener):
    """Print one message when the first entry point starts to compile."""

    is_printed = False

    def on_start(self, compile_event: Any) -> None:
        name = compile_event.data["dispatcher"].py_func.__qualname__
        if not self.is_printed and name.endswith(_SOURCE_HASH):
            self.is_printed = True
            print("penlogit: compiling the solver, once (up to a minute)", file=sys.stderr)

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
