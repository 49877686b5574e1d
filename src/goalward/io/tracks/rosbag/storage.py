"""Opening of bags: ROS 1 files, and ROS 2 directories, MCAP files and SQLite files."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from goalward.io.text_files import read_decoded_text
from goalward.io.tracks.rosbag.recovery import RecoveringMcapReader, RecoveringRos1Reader
from goalward.io.yaml_files import read_yaml
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.text import join_quoted
from goalward.support.types import PathLike

_ROS1_SUFFIXES = (".bag", ".active")  # a file is named NAME.bag.active until its recorder closes it
_ROS2_SUFFIXES = (".mcap", ".db3")


class Bag(AnyReader):
    """The messages of `readers`, which are all of ROS 1 or all of ROS 2."""

    def __init__(self, readers: list[Any], default_type_store: Any) -> None:
        # The base class would create its own readers, which cannot recover a file.
        self.readers = readers
        self.is2 = isinstance(readers[0], rosbag2.Reader)
        self.default_typestore = default_type_store
        self.stack = None

    @property
    def recovered_files(self) -> list[str]:
        """The names of the files that have no index."""
        storages = [getattr(reader, "storage", reader) for reader in self.readers]
        return [Path(str(storage.path)).name for storage in storages if getattr(storage, "is_recovered", False)]


@contextmanager
def open_bag(paths: Sequence[Path], msg_path: PathLike | None) -> Iterator[Bag]:
    """Open the files or directories of one recording. `msg_path` is the option of `read_tracks`."""
    with ExitStack() as stack:
        readers = [create_reader(file, stack) for path in paths for file in _list_storage_paths(path)]
        yield stack.enter_context(Bag(readers, _load_type_store(msg_path)))


def create_reader(path: Path, stack: ExitStack) -> Any:
    """Return an unopened rosbags reader. `stack` deletes any temporary files."""
    if path.suffix.lower() in _ROS1_SUFFIXES and not path.is_dir():
        return RecoveringRos1Reader(path)
    reader = rosbag2.Reader(_apply_write_ahead_log(path, stack))
    if path.suffix == ".mcap" and not path.is_dir():
        reader.storage = RecoveringMcapReader(path)
    return reader


def _apply_write_ahead_log(path: Path, stack: ExitStack) -> Path:
    """Return `path`, or a copy that includes the SQLite log of a killed recorder. rosbags ignores that log."""
    log_path = Path(f"{path}-wal")
    if not log_path.is_file() or log_path.stat().st_size == 0:
        return path
    directory = Path(stack.enter_context(TemporaryDirectory(prefix="goalward-")))
    for source_path in (path, log_path):
        shutil.copyfile(source_path, directory / source_path.name)
    with closing(sqlite3.connect(directory / path.name)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return directory / path.name


def _list_storage_paths(path: Path) -> list[Path]:
    """Return the files of a ROS 2 directory, which describe themselves unless they are compressed, or else `path`."""
    if not path.is_dir():
        return [path]
    document = read_yaml(path / "metadata.yaml")
    metadata = document.get("rosbag2_bagfile_information", {}) if isinstance(document, dict) else {}
    if metadata.get("compression_mode", "").lower() in ("file", "message"):
        return [path]
    files = [path / Path(name).name for name in metadata.get("relative_file_paths", [])]
    missing_names = [file.name for file in files if not file.exists()]
    if missing_names:
        raise GoalwardError(
            f"metadata.yaml lists files that are missing: {join_quoted(missing_names)}. "
            "Restore them, or pass the remaining files instead of the directory."
        )
    files = files or sorted(file for file in path.iterdir() if file.suffix in _ROS2_SUFFIXES)
    if not files:
        raise GoalwardError(f"the directory has no {' or '.join(_ROS2_SUFFIXES)} file.")
    return files


def _load_type_store(msg_path: PathLike | None) -> Any:
    """Return the standard message types and those in `msg_path`, for a ROS 2 bag that has no definitions."""
    type_store = get_typestore(Stores.LATEST)
    if msg_path is None:
        return type_store
    path = Path(msg_path)
    msg_files = [path] if path.is_file() else sorted(path.rglob("*.msg"))
    if not msg_files:
        raise InvalidParameterError("msg_path", str(msg_path), "a .msg file or a directory that contains some")
    definitions: dict[str, Any] = {}
    for msg_file in map(Path.resolve, msg_files):
        package_directory = msg_file.parents[1] if msg_file.parent.name == "msg" else msg_file.parent
        definitions |= get_types_from_msg(read_decoded_text(msg_file), f"{package_directory.name}/msg/{msg_file.stem}")
    type_store.register({name: fields for name, fields in definitions.items() if name not in type_store.fielddefs})
    return type_store
