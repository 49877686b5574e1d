"""Protection against polars' deadlock in a forked process, which inherits its thread pool but not the threads."""

import os
import re
import sys
from contextlib import suppress
from multiprocessing import forkserver
from pathlib import Path

from goalward.support.errors import GoalwardError

_POLARS_THREAD_NAME = re.compile(r"polars-\d+|async-executor")


class _ForkMonitor:
    """Records whether this process, or one of its ancestors, was forked while polars' threads were running."""

    has_polars_threads = False
    has_lost_polars_threads = False

    def inspect_threads(self) -> None:
        if "polars" not in sys.modules:
            return
        for path in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # the thread has ended
                self.has_polars_threads |= bool(_POLARS_THREAD_NAME.match(path.read_text(errors="replace")))

    def enter_child(self) -> None:
        self.has_lost_polars_threads = self.has_polars_threads


_monitor = _ForkMonitor()


def install_fork_protection() -> None:
    """Make the default `multiprocessing` pool safe, and enable `validate_not_forked`."""
    if not hasattr(os, "register_at_fork"):
        return
    os.register_at_fork(before=_monitor.inspect_threads, after_in_child=_monitor.enter_child)
    # The fork server imports the main module, which may read tracks, before it forks. Now each worker imports it.
    if getattr(forkserver._forkserver, "_preload_modules", None) == ["__main__"]:
        forkserver.set_forkserver_preload([])


def validate_not_forked() -> None:
    """Raise `GoalwardError` if polars would wait forever for threads that this process does not have."""
    if _monitor.has_lost_polars_threads:
        raise GoalwardError(
            "This process was forked after its parent had used tables, so polars would deadlock in it. "
            "Start the processes with multiprocessing.get_context('forkserver') or 'spawn', or use threads."
        )
