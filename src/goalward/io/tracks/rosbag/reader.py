"""Tracks from one bag, which may be one file of a split recording."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from goalward.io.tracks.rosbag.positions import BagPositions, read_positions
from goalward.io.tracks.rosbag.splits import BagFile, find_split_files
from goalward.io.tracks.rosbag.storage import open_bag
from goalward.io.tracks.source import SourceTable
from goalward.support.diagnostics import Diagnostics, collect_diagnostics, log_counts
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import PathLike
from goalward.tables.errors import EmptyTableError


def read_bag(path: Path, topic: str | None, frame: str | None, msg_path: PathLike | None) -> SourceTable:
    """Return a bag's positions as id, t, x, y[, z] or id, t, lon, lat. The options are those of `read_tracks`."""
    path.stat()  # reports a missing file as an OSError instead of as an invalid bag
    files = find_split_files(path)
    if files:
        positions = _read_split_file(path, files, topic, frame, msg_path)
    else:
        positions = _read_recording([path], topic, frame, msg_path)

    skipped_counts = Counter(positions.table["skip_reason"].drop_nulls())
    table = positions.table.filter(pl.col("skip_reason").is_null())
    log_counts("Skipped {}.", skipped_counts)
    if table.is_empty():
        reasons = [reason.replace("{s}", "s") for reason in skipped_counts]
        details = f", only {' and '.join(reasons)}. Choose another `topic` or `frame`" if reasons else ""
        raise EmptyTableError(f"{positions.topic} has no usable positions{details}.")
    table = table.select(list(positions.columns)).rename(positions.columns)
    return SourceTable(table, lambda row_index: f"position {row_index + 1}")


def _read_recording(
    paths: Sequence[Path], topic: str | None, frame: str | None, msg_path: PathLike | None
) -> BagPositions:
    try:
        with open_bag(paths, msg_path) as bag:
            for name in bag.recovered_files:
                logger.warning(f"{name} has no index, as after a killed recorder. Its complete records are read.")
            return read_positions(bag, topic, frame)
    except GoalwardError, PermissionError:
        raise
    except Exception as error:  # rosbags raises arbitrary exception types on a corrupt bag
        raise GoalwardError(f"this is not a valid ROS bag: {error}") from None


def _read_split_file(
    path: Path, files: tuple[BagFile, ...], topic: str | None, frame: str | None, msg_path: PathLike | None
) -> BagPositions:
    """Return the positions that were recorded in `path`, with the topic, the tf tree and the frame of all `files`."""
    positions, diagnostics = _read_split_recording(files, topic, frame, None if msg_path is None else Path(msg_path))
    diagnostics.flush()
    file_index = [file.path for file in files].index(path.absolute())
    if file_index == len(files) - 1:
        _read_split_recording.cache_clear()
    split_times = [file.start_time for file in files[1:]]
    file_indices = np.searchsorted(split_times, positions.table["record_time"], "right")
    return positions._replace(table=positions.table.filter(file_indices == file_index))


@lru_cache(1)  # the files of a recording are requested in succession
def _read_split_recording(
    files: tuple[BagFile, ...], topic: str | None, frame: str | None, msg_path: Path | None
) -> tuple[BagPositions, Diagnostics]:
    with collect_diagnostics() as diagnostics:
        logger.info(f"{files[0].path.name} to {files[-1].path.name} are one recording, and share their transforms.")
        return _read_recording([file.path for file in files], topic, frame, msg_path), diagnostics
