"""Discovery of the files into which a recorder split one recording."""

import re
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from goalward.io.tracks.rosbag.storage import create_reader
from goalward.io.tracks.rosbag.topics import is_static_tf_topic

MAX_SPLIT_GAP_SECONDS = 2.0
"""The largest difference between one file's last record time and the next file's first."""

# Recorders number the files. `rosbag record` may put each file's start time before the number.
_SPLIT_NAME_PATTERN = re.compile(r"(.*?)(?:\d{4}(?:-\d\d){5}_)?\d+(\.bag|\.mcap|\.db3)(?:\.active)?")


class BagFile(NamedTuple):
    """One file of a recording. Two are equal only while the file is unchanged."""

    start_time: float
    """The first record time, in seconds."""
    end_time: float
    """The last record time, in seconds."""
    path: Path
    version: tuple[int, int]
    """The modification time in nanoseconds, and the size in bytes."""
    has_static_tf: bool


def find_split_files(path: Path) -> tuple[BagFile, ...]:
    """Return the files of the recording that includes `path`, in order of time, or nothing if it is not split."""
    name_parts = _parse_split_name(path)
    if name_parts is None:
        return ()
    sibling_paths = [sibling for sibling in path.parent.iterdir() if _parse_split_name(sibling) == name_parts]
    if len(sibling_paths) < 2:
        return ()
    files = []
    for sibling_path in filter(Path.is_file, sibling_paths):
        status = sibling_path.stat()
        files.append(_inspect_file(sibling_path.absolute(), (status.st_mtime_ns, status.st_size)))

    recordings: list[list[BagFile]] = []
    for file in sorted(filter(None, files)):
        if recordings and _is_continuation(recordings[-1], file):
            recordings[-1].append(file)
        else:
            recordings.append([file])
    for recording in recordings:
        if len(recording) > 1 and any(file.path == path.absolute() for file in recording):
            return tuple(recording)
    return ()


def _parse_split_name(path: Path) -> tuple[str, ...] | None:
    """Return the prefix and the suffix of a numbered bag's name."""
    match = _SPLIT_NAME_PATTERN.fullmatch(path.name)
    return match.groups() if match else None


@lru_cache(16_384)
def _inspect_file(path: Path, version: tuple[int, int]) -> BagFile | None:
    """Return None for an empty or invalid file. It is reported only if the user asks for it."""
    try:
        with ExitStack() as stack:
            reader = stack.enter_context(create_reader(path, stack))
            topics = [connection.topic for connection in reader.connections if connection.msgcount]
            has_static_tf = any(map(is_static_tf_topic, topics))
            file = BagFile(reader.start_time / 1e9, reader.end_time / 1e9, path, version, has_static_tf)
    except Exception:  # rosbags raises arbitrary exception types on a corrupt bag
        return None
    return file if topics else None


def _is_continuation(recording: list[BagFile], file: BagFile) -> bool:
    """Return whether `file` starts where `recording` ends, or starts later and lacks its static transforms."""
    previous_file = recording[-1]
    gap = file.start_time - previous_file.end_time
    is_simultaneous = file.start_time <= (previous_file.start_time + previous_file.end_time) / 2
    if is_simultaneous or gap < -MAX_SPLIT_GAP_SECONDS:
        return False
    return gap <= MAX_SPLIT_GAP_SECONDS or (recording[0].has_static_tf and not file.has_static_tf)
