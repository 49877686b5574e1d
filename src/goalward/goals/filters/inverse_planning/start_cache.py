"""A cache of the large read-only data that all plans from one start position share."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

import numpy as np

from goalward.support.types import Array


class CacheHandle[Value]:
    """A track's reference to a cached value. It keeps the value alive, but only its key is pickled."""

    def __init__(self, start: tuple[float, ...], value: Value | None = None) -> None:
        self.start = start
        self.value = value

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.start,)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(self.start, self.value)


class StartCache[Value]:
    """A least-recently-used cache of `compute_value(start)`, which must be deterministic."""

    def __init__(self, compute_value: Callable[[Array], Value], capacity: int) -> None:
        self._get_cached_value = lru_cache(capacity)(lambda start: compute_value(np.array(start)))

    def create_handle(self, start: Array) -> CacheHandle[Value]:
        """Return a handle to the value for `start` [axis], which is computed now unless it is cached."""
        key = tuple(start.tolist())
        return CacheHandle(key, self._get_cached_value(key))

    def get_value(self, handle: CacheHandle[Value]) -> Value:
        """Return the value of `handle`. After unpickling, it is looked up or computed again."""
        if handle.value is None:
            handle.value = self._get_cached_value(handle.start)
        return handle.value
