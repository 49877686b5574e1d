"""The location of the disk caches, and the eviction of their entries."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

MAX_BYTES = {"scenes": 4 << 30, "kernels": 256 << 20, "jax": 1 << 30}
"""The size limit of each section of the cache."""

MAX_UNUSED_SECONDS = 30 * 24 * 3600

# A name with a digest, or the temporary file of an interrupted write. No other file is ever deleted.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}|.+-[0-9a-f]{64}-cache|\.[0-9a-f]{12}\.part")


def get_cache_directory(section: str) -> Path:
    """Return the subdirectory `section` of `$GOALWARD_CACHE` or of the user's cache. It may not exist."""
    return Path(os.environ.get("GOALWARD_CACHE") or platformdirs.user_cache_dir("goalward"), section)


def evict_cache_entries(section: str) -> None:
    """Delete the entries unused for `MAX_UNUSED_SECONDS`, and the least recently used beyond the size limit."""
    statuses = {}
    for path in get_cache_directory(section).glob("*"):
        if _ENTRY_NAME.fullmatch(path.name):
            with suppress(OSError):  # another process may have deleted the entry
                statuses[path] = path.lstat()

    min_timestamp = time.time() - MAX_UNUSED_SECONDS
    total_bytes = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
        total_bytes += statuses[path].st_size
        if total_bytes > MAX_BYTES[section] or statuses[path].st_mtime < min_timestamp:
            delete_cache_entry(path)


def delete_cache_entry(path: Path) -> None:
    """Delete a file or a directory, if the file system permits it."""
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
