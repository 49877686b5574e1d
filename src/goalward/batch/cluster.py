"""Execution on a Dask cluster, whose processes must have this version of Goalward."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from distributed.comm import CommClosedError

from goalward.batch.remote import compute_version, run_task, validate_version
from goalward.support.errors import GoalwardError, logger

_CONNECTION_TIMEOUT = 15  # seconds
_RESPONSE_TIMEOUT = 30  # seconds without a response, after which the scheduler counts as lost
_REQUEST_TIMEOUT = 3  # seconds
_POLL_INTERVAL = 1  # seconds between checks of the cluster, while a result is pending
_QUEUE_MARGIN = 2  # pending partitions beyond one per thread


class ClusterExecutor:
    """Submits calls through a Dask client, and monitors the cluster while it waits for their results."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._validated_workers: set[str] = set()
        self._has_logged_no_workers = False

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Schedule `function(*arguments)`."""
        self.validate_new_workers()
        pickled_call = cloudpickle.dumps(partial(function, *arguments))
        return self._client.submit(run_task, compute_version(), pickled_call, pure=False)

    def get_queue_limit(self) -> int:
        """Return the maximum number of submitted calls whose results have not been consumed."""
        return sum(self._get_thread_counts().values()) + _QUEUE_MARGIN

    def wait_for_result(self, future: Future) -> Any:
        """Return the result of `future`, or raise its exception."""
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=_POLL_INTERVAL)  # unlike `result`, it does not include the transfer
            self.validate_new_workers()
        return future.result()

    def validate_scheduler(self) -> None:
        """Raise `GoalwardError` unless the scheduler, which unpickles every task, has this version."""
        try:
            response = self._client.run_on_scheduler(compute_version, callback_timeout=_RESPONSE_TIMEOUT)
        except (ImportError, SyntaxError, AttributeError) as error:
            response = error
        _validate_response(f"The Dask scheduler at {self._client.scheduler.address}", response)

    def validate_new_workers(self) -> None:
        """Raise `GoalwardError` unless each worker that has joined since the last call has this version."""
        addresses = self._get_thread_counts().keys()
        if not addresses and not self._has_logged_no_workers:
            self._has_logged_no_workers = True
            logger.warning("The Dask cluster has no workers. Waiting for one to join.", extra={"urgent": True})
        new_addresses = sorted(addresses - self._validated_workers)
        if not new_addresses:
            return
        try:
            responses = self._client.run(
                compute_version, workers=new_addresses, on_error="return", callback_timeout=_RESPONSE_TIMEOUT
            )
        except TimeoutError:  # a busy worker is validated at the next call
            return
        self._validated_workers.update(new_addresses)
        for address, response in responses.items():
            if not isinstance(response, OSError):  # the scheduler reassigns the tasks of a lost worker
                _validate_response(f"The Dask worker at {address}", response)

    def _get_thread_counts(self) -> dict[str, int]:
        """Return each worker's number of threads. One long request would hide a lost connection until its timeout."""
        for _ in range(_RESPONSE_TIMEOUT // _REQUEST_TIMEOUT):
            if self._client.status != "running":
                break
            with suppress(TimeoutError):
                return self._client.nthreads(callback_timeout=_REQUEST_TIMEOUT)
        raise CommClosedError


def _validate_response(process_name: str, response: str | Exception) -> None:
    """Raise `GoalwardError` unless a process's response to `compute_version` is this machine's version."""
    if isinstance(response, Exception):
        raise GoalwardError(
            f"{process_name} cannot import this version of Goalward: {response}. "
            "Install this machine's packages on the scheduler and on every worker."
        )
    validate_version(process_name, response, compute_version())


@contextmanager
def connect_to_cluster(scheduler: Any) -> Iterator[ClusterExecutor]:
    """Yield an executor for `scheduler`: an address, a cluster, or a client, which is left open."""
    client_context = nullcontext(scheduler) if isinstance(scheduler, Client) else _open_client(scheduler)
    with client_context as client, _wrap_cluster_errors(client):
        executor = ClusterExecutor(client)
        executor.validate_scheduler()
        yield executor


@contextmanager
def _wrap_cluster_errors(client: Client) -> Iterator[None]:
    if client.status != "running":
        raise GoalwardError(f"`scheduler` is a Dask client whose status is {client.status!r}. Connect a new one.")
    address = client.scheduler.address
    try:
        yield
    except KilledWorker as error:
        raise GoalwardError(
            f"Several workers died while processing the same partition, so they may lack memory: {error}"
        ) from None
    except Exception as error:
        # Dask raises various types once its client has lost the connection.
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError | TimeoutError):
            raise
        raise GoalwardError(
            f"The Dask scheduler at {address} was lost, or cancelled the job. Check its log, and run the job again."
        ) from None


@contextmanager
def _open_client(address: Any) -> Iterator[Client]:
    try:
        client = Client(address, timeout=_CONNECTION_TIMEOUT, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise GoalwardError(f"There is no Dask scheduler at {address}: {error}") from None

    def is_connected(_: logging.LogRecord) -> bool:
        return client.status == "running"

    # The client logs a traceback when its reconnection fails or is cancelled.
    client_logger = logging.getLogger("distributed.client")
    client_logger.addFilter(is_connected)
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=_REQUEST_TIMEOUT)
        client_logger.removeFilter(is_connected)
