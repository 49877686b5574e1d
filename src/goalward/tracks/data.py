"""The records that pass between the construction steps and `Tracks`, whose attributes document their fields."""

from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.support.parallel import map_in_threads
from goalward.support.types import Array
from goalward.tables.timestamps import Clock
from goalward.tracks.coordinates import Coordinates

_MIN_PARALLEL_ROW_COUNT = 200_000


class SampleColumns(NamedTuple):
    """The columns that have one entry per sample, with the axes and the clock that describe them."""

    t: Array
    positions: Array
    timestamps: pl.Series
    raw_timestamps: pl.Series
    commands: dict[str, Array] | None
    axes: tuple[str, ...]
    clock: Clock

    def take_rows(self, rows: Array | slice) -> SampleColumns:
        """Return the samples at the indices or in the slice `rows`."""
        if isinstance(rows, slice):
            t = self.t[rows]
            positions = self.positions[rows]
            timestamps = self.timestamps[rows]
        else:
            workers = None if len(rows) >= _MIN_PARALLEL_ROW_COUNT else 1
            t, positions = map_in_threads(lambda values: values.take(rows, 0), (self.t, self.positions), workers)
            # Timestamps that are already float seconds equal `t`, which saves a gather.
            are_timestamps_seconds = self.timestamps.dtype == pl.Float64 and self.clock.ticks_per_second == 1
            timestamps = pl.Series(t) if are_timestamps_seconds else self.timestamps[rows]
        raw_timestamps = timestamps if self.raw_timestamps is self.timestamps else self.raw_timestamps[rows]
        commands = self.commands and {name: values[rows] for name, values in self.commands.items()}
        return SampleColumns(t, positions, timestamps, raw_timestamps, commands, self.axes, self.clock)


class ColumnChoice(NamedTuple):
    """The columns of a table that were used, and those that were not."""

    role_columns: dict[str, str]
    """The column name per role that was used."""
    unused_columns: tuple[str, ...]
    explicit_roles: frozenset[str]
    """The roles whose columns the user specified."""


class TrackData(NamedTuple):
    """Samples that are grouped by track and sorted by time, with the per-track columns."""

    samples: SampleColumns
    ids: pl.Series
    offsets: Array
    has_times: Array
    has_ids: bool
    coordinates: Coordinates
    column_choices: tuple[ColumnChoice, ...]

    def take_rows(self, rows: Array | slice) -> TrackData:
        """Return the samples at the increasing indices or in the slice `rows`, without the tracks that have none."""
        if isinstance(rows, slice):
            offsets = self.offsets.clip(rows.start, rows.stop) - rows.start
        else:
            offsets = rows.searchsorted(self.offsets)
        is_nonempty = np.diff(offsets) > 0
        return self._replace(
            samples=self.samples.take_rows(rows),
            ids=self.ids.filter(is_nonempty),
            offsets=np.append(0, offsets[1:][is_nonempty]),
            has_times=self.has_times[is_nonempty],
        )


def compute_track_indices(offsets: Array) -> Array:
    """Return each sample's track index, given the tracks' row `offsets` [track + 1]."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))
