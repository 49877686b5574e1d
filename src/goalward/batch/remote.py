"""The functions that a cluster's processes call. Importing this module needs few of the package's dependencies."""

import pickle
import sys
from functools import cache
from pathlib import Path
from typing import Any

from goalward.support.array_cache import compute_digest
from goalward.support.errors import GoalwardError

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IGNORED_DIRECTORY = "__pycache__"
_SHOWN_DIGEST_LENGTH = 12


@cache
def compute_version() -> str:
    """Return a digest of the package's files, and Python's version. Two commits can share a version number."""
    contents = []
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*"), key=lambda path: path.parts):
        parts = path.relative_to(_PACKAGE_DIRECTORY).parts
        is_ignored = any(part == _IGNORED_DIRECTORY or part.startswith(".") for part in parts)
        if path.is_file() and not is_ignored:
            contents.append(path.read_bytes().replace(b"\r\n", b"\n"))  # Git converts line endings on Windows
    digest = compute_digest(*contents)[:_SHOWN_DIGEST_LENGTH]
    return f"{digest} on Python {sys.version_info.major}.{sys.version_info.minor}"


def validate_version(process_name: str, version: str, expected_version: str) -> None:
    """Raise `GoalwardError` unless the named process's `version` is the client's `expected_version`."""
    if version != expected_version:
        raise GoalwardError(
            f"{process_name} has another version of Goalward: {version}, but this machine has {expected_version}. "
            "Install the same version on the scheduler and on every worker."
        )


def run_task(expected_version: str, pickled_call: bytes) -> Any:
    """Unpickle and make a call. Dask would retry forever a task whose arguments its worker cannot unpickle."""
    validate_version("A Dask worker", compute_version(), expected_version)
    try:
        return pickle.loads(pickled_call)()
    except ImportError as error:
        raise GoalwardError(
            f"A Dask worker lacks a package: {error}. Install this machine's packages on every worker."
        ) from None
