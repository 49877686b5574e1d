"""A recording that may be larger than memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Unpack

import numpy as np
import polars as pl

from goalward.batch.executors import PartitionLoader
from goalward.io.tracks.discovery import TrackPaths, find_partition_root, find_track_files
from goalward.io.tracks.options import ReaderOptions
from goalward.io.tracks.reader import TrackReader
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import collect_diagnostics
from goalward.support.errors import GoalwardError, logger
from goalward.support.files import wrap_write_errors
from goalward.support.types import Array, PathLike
from goalward.tables.errors import EmptyTableError
from goalward.tables.files import PARQUET_SUFFIXES
from goalward.tracks import Tracks
lazy from goalward.batch.partitioning import ParquetDataset, count_rows

MAX_IN_MEMORY_ROWS = 1_000_000  # larger Parquet inputs stay on disk
DEFAULT_MAX_SAMPLES = 2_000_000
_SAMPLED_RANGE_COUNT = 8  # evenly spaced ranges of tracks in a subset


class Recording:
    """Tracks that are read one partition at a time if they are in large Parquet files, and otherwise held in memory.

    Args:
        source: A file, a directory, a glob pattern, a list of those, or a `Tracks`.
        scratch: The parent of the temporary directory into which interleaved tracks are sorted. A cluster's workers
            must be able to read it and the files. Defaults to the system's temporary directory.
        **options: The keywords of `read_tracks`.

    Attributes:
        ids: The track ids, in order of first appearance.
        sample_count: The total number of samples.
        files: The files that the tracks are read from, which are none for a `Tracks`.
        column_choices: The used and the unused columns, as in `Tracks`.
    """

    @validate_argument_types
    def __init__(
        self, source: TrackPaths | Tracks, *, scratch: PathLike | None = None, **options: Unpack[ReaderOptions]
    ) -> None:
        self._scratch_directory = scratch
        reader = TrackReader.from_options(keep_raw_timestamps=True, **options)
        self.files: list[Path] = []
        self._storage: Tracks | ParquetDataset
        if isinstance(source, Tracks):
            self._storage = source
        else:
            self.files = find_track_files(source)
            self._storage = _open_files(self.files, find_partition_root(source), reader)
        self.column_choices = self._storage.column_choices
        if isinstance(self._storage, Tracks):
            self.ids = self._storage.ids
            self._track_sizes = np.diff(self._storage.offsets)
        else:
            self.ids = self._storage.track_sizes["id"]
            self._track_sizes = self._storage.track_sizes["row_count"].to_numpy()
        self.sample_count = int(self._track_sizes.sum())

    def __repr__(self) -> str:
        return f"Recording({len(self.ids):,} tracks, {self.sample_count:,} samples)"

    @property
    def in_memory(self) -> bool:
        """Whether all the tracks are held in memory."""
        return isinstance(self._storage, Tracks)

    def sample(self, max_samples: int = DEFAULT_MAX_SAMPLES) -> Tracks:
        """Load all the tracks or, if they have too many samples, evenly spaced ranges of them.

        Args:
            max_samples: The maximum number of samples. A track is truncated only if it exceeds its range's quota.

        Returns:
            The tracks, in the order of the recording.
        """
        is_complete = self.sample_count <= max_samples
        if is_complete and isinstance(self._storage, Tracks):
            return self._storage
        subsets = []
        with self._open_track_ranges(*self._select_track_ranges(max_samples)) as loaders, collect_diagnostics():
            quota = max_samples if is_complete else max_samples // len(loaders)
            for load_tracks in loaders:
                with suppress(EmptyTableError):
                    tracks = load_tracks()
                    # Indexing with an array copies, which frees the remaining samples of a long track.
                    subsets.append(tracks.select_rows(np.arange(min(len(tracks.t), quota))))
        if not subsets:
            raise GoalwardError("There are no usable samples in the sampled partitions of the recording.")
        return Tracks.from_parts(subsets)

    def load_bounded_sample(self) -> Tracks:
        """Load `sample()`, and log a message if that is not the whole recording.

        Returns:
            As many tracks as `fit` or a report can use.
        """
        tracks = self.sample()
        if self.sample_count > DEFAULT_MAX_SAMPLES:
            logger.info(
                f"Using {len(tracks.t):,} of the {self.sample_count:,} samples, spread evenly over the recording."
            )
        return tracks

    def open_partitions(self, partition_size: int) -> AbstractContextManager[list[PartitionLoader]]:
        """Divide the recording into partitions of whole tracks.

        Args:
            partition_size: The approximate number of samples in a partition.

        Returns:
            A context manager for a list with one function per partition, which loads its tracks.
        """
        if self.sample_count > partition_size:
            first_rows = self._track_sizes.cumsum() - self._track_sizes
            starts = np.unique(first_rows // partition_size, return_index=True)[1]
        else:
            starts = np.zeros(1, int)
        return self._open_track_ranges(starts, np.append(starts[1:], len(self._track_sizes)))

    def validate_ids(self, table: pl.DataFrame, parameter: str) -> None:
        """Raise `GoalwardError` if a table names a track that is not in the recording.

        Args:
            table: A table with the column id.
            parameter: The name of the parameter that holds the table, for the message.
        """
        ids = table["id"].cast(pl.String)
        unknown_ids = ids.filter(~ids.is_in(self.ids.cast(pl.String).implode()))
        if len(unknown_ids):
            raise GoalwardError(f"`{parameter}` names the track {unknown_ids[0]!r}, which is not among the tracks.")

    def _select_track_ranges(self, max_samples: int) -> tuple[Array, Array]:
        """Return the start and stop indices of evenly spaced ranges of tracks with about `max_samples` in total."""
        end_rows = self._track_sizes.cumsum()
        range_size = max(max_samples // _SAMPLED_RANGE_COUNT, 1)
        anchor_rows = np.linspace(0, max(self.sample_count - range_size, 0), _SAMPLED_RANGE_COUNT)
        starts = np.unique(end_rows.searchsorted(anchor_rows, "right"))
        next_starts = np.append(starts[1:], len(end_rows))
        if self.sample_count <= max_samples:
            return starts, next_starts
        first_rows = end_rows[starts] - self._track_sizes[starts]
        stops = end_rows.searchsorted(first_rows + range_size, "right")
        return starts, stops.clip(starts + 1, next_starts)

    @contextmanager
    def _open_track_ranges(self, starts: Array, stops: Array) -> Iterator[list[PartitionLoader]]:
        """Yield a loader for the tracks in each range of indices from `starts` to `stops`."""
        ranges = list(zip(starts.tolist(), stops.tolist(), strict=True))
        if isinstance(self._storage, Tracks):
            offsets = self._storage.offsets
            row_slices = [slice(int(offsets[start]), int(offsets[stop])) for start, stop in ranges]
            yield [partial(_return_tracks, self._storage.select_rows(rows)) for rows in row_slices]
            return
        id_groups = [self.ids[start:stop] for start, stop in ranges]
        with wrap_write_errors(self._scratch_directory or gettempdir()):
            temporary_directory = TemporaryDirectory(prefix=".goalward-", dir=self._scratch_directory)
        with temporary_directory as directory:
            yield [
                partition.load for partition in self._storage.build_partitions(id_groups, Path(directory).absolute())
            ]


def _open_files(files: list[Path], partition_root: Path, reader: TrackReader) -> Tracks | ParquetDataset:
    """Return the dataset if `files` are large Parquet, and otherwise their tracks."""
    if reader.file_options.format in (None, "table") and all(file.suffix.lower() in PARQUET_SUFFIXES for file in files):
        row_counts = [count_rows(file) for file in files]
        if sum(row_counts) > MAX_IN_MEMORY_ROWS:
            return ParquetDataset(files, row_counts, reader, partition_root)
    return reader.read_files(files, partition_root)


def _return_tracks(tracks: Tracks) -> Tracks:
    """Return `tracks`. Unlike a lambda, a partial application of this function can be pickled."""
    return tracks
