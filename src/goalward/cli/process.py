"""The process-wide settings that the library must leave to its caller."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from goalward.support.cache_directory import evict_cache_entries, get_cache_directory
from goalward.support.errors import logger
from goalward.support.files import wrap_write_errors

# With the default threshold, garbage collection during Numba's import takes a fifth of a short run.
_GC_THRESHOLD = 1_000_000
_TERMINATION_SIGNALS = [member for member in signal.Signals if member.name in ("SIGTERM", "SIGHUP", "SIGXCPU")]


@contextmanager
def configure_process() -> Iterator[None]:
    """Configure the process for one command, and flush standard output after it."""
    gc.set_threshold(_GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the terminal's encoding may lack a goal's characters
    logger.setLevel(logging.INFO)
    try:
        with _handle_termination_signals(), _enable_jax_cache():
            yield
    finally:
        gc.freeze()  # skips the garbage collection at exit
        _flush_standard_output()


@contextmanager
def _handle_termination_signals() -> Iterator[None]:
    # A signal that the parent process ignores, as nohup does, stays ignored.
    handled_signals = [number for number in _TERMINATION_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in handled_signals:
        signal.signal(number, _terminate_process)
    try:
        yield
    finally:
        for number in handled_signals:
            signal.signal(number, signal.SIG_DFL)


def _terminate_process(signal_number: int, _frame: FrameType | None) -> None:
    """Delete the temporary files and end by the same signal. An exception would wait for every running thread."""
    signal.signal(signal_number, signal.SIG_IGN)
    atexit._run_exitfuncs()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)


@contextmanager
def _enable_jax_cache() -> Iterator[None]:
    directory = get_cache_directory("jax")
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    if directory.is_dir() and os.access(directory, os.W_OK):
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(directory))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    yield
    if "jax" in sys.modules:
        evict_cache_entries("jax")


def _flush_standard_output() -> None:
    if sys.stdout is None:
        return
    with wrap_write_errors("standard output"):
        try:
            sys.stdout.flush()
        except OSError:
            # Python flushes standard output at exit, which would raise the error again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise
