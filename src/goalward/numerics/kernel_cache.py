"""A disk cache of compiled kernels, which replaces Numba's.

Numba's cache misses a change to a callee in another file or to the bounds checks, has no checksums and no eviction, and
raises an exception if a file is truncated or the disk is full.
"""

import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature

from goalward.support.array_cache import compute_digest, load_arrays, store_arrays

_SECTION = "kernels"


class KernelCache(NullCache):
    """The cache of one Numba dispatcher, with one entry per signature.

    Args:
        function: The kernel's Python function.
        source_digest: A digest of every source file on which the compiled code depends.
    """

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        self._function = function
        self._source_digest = source_digest

    def load_overload(self, signature: Any, target_context: Any) -> CompileResult | None:
        """Return the stored compilation for `signature`, or None."""
        target_context.refresh()
        arrays = load_arrays(_SECTION, self._compute_key(signature, target_context.codegen()))
        if arrays is None:
            return None
        try:
            argument_types, state = pickle.loads(arrays["compilation"].data)
        except ImportError, AttributeError:  # the class of an argument has moved
            return None
        if argument_types != normalize_signature(signature)[0]:  # distinct types can have the same name
            return None
        return CompileResult._rebuild(target_context, *state)

    def save_overload(self, signature: Any, compilation: CompileResult) -> None:
        """Store `compilation`, unless it contains addresses that are valid only in this process."""
        if compilation.library.has_dynamic_globals:
            return
        data = dumps((normalize_signature(signature)[0], compilation._reduce()))
        key = self._compute_key(signature, compilation.codegen)
        store_arrays(_SECTION, key, {"compilation": np.frombuffer(data, np.uint8)})

    def _compute_key(self, signature: Any, code_generator: Any) -> str:
        function = self._function
        argument_types, _ = normalize_signature(signature)
        closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
        versions = (sys.version, np.__version__, numba.__version__, llvmlite.__version__)
        settings = (code_generator.magic_tuple(), bool(numba.config.BOUNDSCHECK), numba.config.OPT)
        return compute_digest(
            self._source_digest,
            f"{function.__module__}.{function.__qualname__}:{function.__code__.co_firstlineno}",
            dumps(closure_values),
            repr(versions),
            repr(settings),
            *map(str, argument_types),
        )
