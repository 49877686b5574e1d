"""Execution of a function on each partition, on threads or on a Dask cluster, with the results in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Protocol

import polars as pl

from goalward.support.dependencies import require_module
from goalward.support.diagnostics import Diagnostics, collect_diagnostics, log_counts
from goalward.support.parallel import resolve_worker_count
from goalward.tables.errors import EmptyTableError
from goalward.tracks import Tracks
lazy from goalward.batch.cluster import connect_to_cluster

PartitionLoader = Callable[[], Tracks]
"""Returns the tracks of one partition. It can be pickled, and can be called any number of times."""

PartitionFunction = Callable[[Tracks, int | None], pl.DataFrame | None]
"""Maps a partition's tracks and the number of threads that it may use to its result rows, or None for no rows."""

_MAX_CONCURRENT_PARTITIONS = 8  # on one machine; further cores become threads within each partition


class _Executor(Protocol):
    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        """Schedule `function(*arguments)`, and return a future."""

    def get_queue_limit(self) -> int:
        """Return the maximum number of submitted partitions whose results have not been consumed."""

    def wait_for_result(self, future: Any) -> Any:
        """Return the result of `future`, or raise its exception."""


class _ThreadExecutor(ThreadPoolExecutor):
    def __init__(self, thread_count: int) -> None:
        super().__init__(thread_count)
        self._thread_count = thread_count

    def get_queue_limit(self) -> int:
        return self._thread_count + 1

    def wait_for_result(self, future: Any) -> Any:
        return future.result()


def map_partitions(
    function: PartitionFunction,
    loaders: Sequence[PartitionLoader],
    diagnostics: Diagnostics,
    *,
    workers: int | None = None,
    scheduler: Any = None,
) -> Iterator[pl.DataFrame]:
    """Yield the result of `function` for each partition, in order.

    Only a few partitions are pending at a time, which bounds the memory. A partition depends only on its files, so a
    cluster recomputes it if its worker is lost.

    Args:
        function: The function to apply.
        loaders: One loader per partition.
        diagnostics: Receives the messages that the partitions log.
        workers: The number of cores of this machine to use. Defaults to all.
        scheduler: The address of a Dask scheduler or a Dask client, or None to run on this machine.
    """
    core_count = resolve_worker_count(workers)
    executor_context: AbstractContextManager[_Executor]
    if scheduler is None:
        concurrency = min(core_count, len(loaders), _MAX_CONCURRENT_PARTITIONS)
        threads_per_partition = max(core_count // concurrency, 1)
        executor_context = _ThreadExecutor(concurrency)
    else:
        require_module("distributed", "cluster", "`scheduler`")
        threads_per_partition = 1
        executor_context = connect_to_cluster(scheduler)

    with executor_context as executor:
        futures: deque[Any] = deque()
        try:
            for loader in loaders:
                while futures and len(futures) >= executor.get_queue_limit():
                    yield from _consume_result(executor, futures.popleft(), diagnostics)
                futures.append(executor.submit(_run_partition, function, loader, threads_per_partition))
            while futures:
                yield from _consume_result(executor, futures.popleft(), diagnostics)
        finally:
            for future in futures:
                future.cancel()


def _run_partition(
    function: PartitionFunction, loader: PartitionLoader, thread_count: int
) -> tuple[pl.DataFrame | None, Diagnostics]:
    with collect_diagnostics() as diagnostics:
        try:
            return function(loader(), thread_count), diagnostics
        except EmptyTableError as error:
            log_counts("Skipped {}.", error.counts)
            return None, diagnostics


def _consume_result(executor: _Executor, future: Any, diagnostics: Diagnostics) -> list[pl.DataFrame]:
    """Wait for a partition, add its messages to `diagnostics`, and return its table in a list that may be empty."""
    table, partition_diagnostics = executor.wait_for_result(future)
    diagnostics.update(partition_diagnostics)
    return [] if table is None else [table]
