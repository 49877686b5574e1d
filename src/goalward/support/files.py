"""Text input, atomic output, streams and file size limits."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from goalward.support.errors import GoalwardError
from goalward.support.types import PathLike

_MAX_SYMBOLIC_LINKS = 40


def coerce_path(path: object, parameter: str = "path") -> Path:
    """Return `path` as a `Path`, or raise `GoalwardError` if it is neither a string nor a path."""
    if not isinstance(path, str | os.PathLike):
        raise GoalwardError(f"`{parameter}` must be a file's path, got {type(path).__name__}.")
    return Path(path)


@contextmanager
def wrap_read_errors(path: PathLike) -> Iterator[Path]:
    """Raise I/O, decoding and validation errors in the block as a `GoalwardError` that starts with `path`."""
    file_path = coerce_path(path)
    try:
        yield file_path
    except OSError as error:
        raise GoalwardError(f"{path}: cannot be read: {error.strerror or error}. Check the path.") from None
    except UnicodeDecodeError:
        raise GoalwardError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except GoalwardError as error:
        error.args = (f"{path}: {error}",)
        raise


def read_text(path: Path) -> str:
    """Return the contents of a UTF-8 file without its byte-order mark."""
    return path.read_text(encoding="utf-8-sig")


@contextmanager
def wrap_write_errors(name: PathLike) -> Iterator[None]:
    """Raise I/O errors in the block, except a closed pipe, as a `GoalwardError` that starts with `name`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GoalwardError(f"{name}: cannot be written: {error.strerror or error}.") from None


def is_stream(path: PathLike) -> bool:
    """Return whether `path` is a pipe, a device or an open file descriptor, which must not be replaced."""
    path = Path(path)
    is_special_file = path.exists() and not path.is_file() and not path.is_dir()
    return is_special_file or _find_descriptor(path) is not None


def _find_descriptor(path: Path) -> int | None:
    """Return N if `path` is /dev/fd/N or a symbolic link to it, such as /dev/stdout."""
    descriptor_directory = Path("/dev/fd").resolve()
    for _ in range(_MAX_SYMBOLIC_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == descriptor_directory:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file. It writes directly to a stream, and replaces any other `path` as `write_atomically` does."""
    path = coerce_path(path)
    if not is_stream(path):
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            yield file
        return
    descriptor = _find_descriptor(path)
    with wrap_write_errors(path):
        # Opening a descriptor's path again would truncate the file that the shell opened for appending.
        target = path if descriptor is None else os.dup(descriptor)
        with open(target, "wb") as file:
            yield file


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path. If the block succeeds, it is renamed to `path`, or copied if `path` is a stream."""
    path = coerce_path(path)
    with wrap_write_errors(path):
        if is_stream(path):
            with _create_temporary_file(Path(tempfile.gettempdir()), path.suffix) as temporary_path:
                with wrap_write_errors(temporary_path):
                    yield temporary_path
                with temporary_path.open("rb") as source, open_output(path) as stream:
                    shutil.copyfileobj(source, stream)
            return
        target = path.resolve()
        with _create_temporary_file(target.parent, path.suffix) as temporary_path:
            yield temporary_path
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
            temporary_path.replace(target)


@contextmanager
def _create_temporary_file(directory: Path, suffix: str) -> Iterator[Path]:
    """Yield a new, empty file. It is deleted after the block, or by the exit handlers if the process ends first."""
    path = directory / f".{os.urandom(6).hex()}.part{suffix}"

    def delete_file() -> None:
        with suppress(OSError):
            path.unlink()

    atexit.register(delete_file)
    try:
        path.touch(exist_ok=False)
        yield path
    finally:
        delete_file()
        atexit.unregister(delete_file)


def validate_file_size(path: Path, max_bytes: int, remedy: str) -> None:
    """Raise `GoalwardError`, ending with the sentence `remedy`, if the file is larger than `max_bytes`."""
    size = path.stat().st_size
    if size > max_bytes:
        raise GoalwardError(
            f"the file is {size / 1e6:,.0f} MB; the limit for this format is {max_bytes / 1e6:,.0f} MB. {remedy}."
        )
