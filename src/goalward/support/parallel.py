"""A parallel map on threads. Kernels release the GIL, so threads use every core."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from goalward.support.validation import validate_integer

_thread_state = threading.local()


def resolve_worker_count(workers: int | None) -> int:
    """Return `workers`, or the number of available cores if it is None."""
    if workers is None:
        return os.process_cpu_count() or 1
    validate_integer("workers", workers, 1)
    return workers


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> list[Result]:
    """Return `function(item)` for each item, in order, computed on up to `workers` threads.

    A nested call runs serially when the outer call already occupies every worker.
    """
    items = list(items)
    if (len(items) == 1 and workers is None) or getattr(_thread_state, "is_pool_saturated", False):
        return [function(item) for item in items]
    worker_count = resolve_worker_count(workers)

    def run_item(item: Item) -> Result:
        _thread_state.is_pool_saturated = len(items) >= worker_count
        try:
            return function(item)
        finally:
            _thread_state.is_pool_saturated = False

    thread_count = min(worker_count, len(items))
    if thread_count <= 1:
        return [run_item(item) for item in items]
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(run_item, items))
