"""A Numba compiler pipeline that builds a kernel's machine code only in its entry point.

By default Numba optimizes and builds each kernel alone, and again inside every caller up the call
chain. Skipping that saves most of the compile time. It also makes the compiling process run the
same machine code as those that load the cache, so their results agree to the last bit.

This uses Numba's internals, which is why `pyproject.toml` caps its version.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkOnlyLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Keep the LLVM module for callers to link, and give the execution engine none to build."""
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),
        ):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class LinkOnlyCompiler(Compiler):
    """The pipeline for a function that Python never calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
