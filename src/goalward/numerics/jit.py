"""Compilation and disk caching of Numba kernels."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from goalward.numerics.kernel_cache import KernelCache
from goalward.support.array_cache import compute_digest
from goalward.support.errors import logger

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_PACKAGE_IMPORT = re.compile(rb"^from goalward\.([\w.]+) import", re.MULTILINE)

# Kernels allocate nothing, so reference counting is off: it would cost more than a belief update.
# fastmath is off because log probabilities rely on infinities.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def shared_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function that remains plain Python for every other caller."""
    return register_jitable(forceinline=True, _nrt=False, error_model="numpy")(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, with a disk cache."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(function, compute_source_digest(function.__code__.co_filename))
    return dispatcher


@cache
def compute_source_digest(file: str) -> str:
    """Return a digest of a source file and of every file of the package that it imports transitively."""
    sources: dict[Path, bytes] = {}
    pending_paths = [Path(file)]
    while pending_paths:
        path = pending_paths.pop()
        if path in sources:
            continue
        sources[path] = path.read_bytes()
        pending_paths += [_find_module_file(name.decode()) for name in _PACKAGE_IMPORT.findall(sources[path])]
    return compute_digest(*sources.values())


def _find_module_file(name: str) -> Path:
    path = _PACKAGE_DIRECTORY.joinpath(*name.split("."))
    if (path / "__init__.py").exists():
        return path / "__init__.py"
    return path.with_suffix(".py")


class _CompilationListener(event.Listener):
    """Logs one warning when the first of the package's kernels is compiled."""

    has_logged = False

    def on_start(self, compilation: Any) -> None:
        module = str(compilation.data["dispatcher"].py_func.__module__)
        if module.startswith("goalward.") and not self.has_logged:
            self.has_logged = True
            logger.warning(
                "Compiling for this machine. This takes some seconds, and later runs reuse the result.",
                extra={"urgent": True},
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())
