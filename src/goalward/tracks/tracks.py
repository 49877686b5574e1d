"""The `Tracks` container, and selection from it."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from goalward.support.diagnostics import log_counts
from goalward.support.errors import GoalwardError
from goalward.support.results import Result
from goalward.support.text import format_count, join_quoted
from goalward.support.types import Array
from goalward.tables.columns import get_axis_names
from goalward.tables.dataframes import coerce_table
from goalward.tables.errors import RowLocator, format_row_number
from goalward.tables.geodataframes import flatten_geometry, is_geographic_table
from goalward.tables.timestamps import Clock
from goalward.tracks.builder import build_track_data, concatenate_track_data
from goalward.tracks.coordinates import Coordinates
from goalward.tracks.data import ColumnChoice, SampleColumns, TrackData, compute_track_indices
from goalward.tracks.grouping import RestartPolicy
from goalward.tracks.options import TableOptions
from goalward.tracks.validation import validate_recording


class Tracks(Result):
    """The samples of any number of agents, grouped by id and sorted by time.

    Pass either a table as `data`, or arrays as in `Tracks(id=ids, t=t, positions=xy)`. A scalar in place of an array
    applies to every sample. Rows without a position, a time or an id are dropped, and their number is logged.

    Args:
        data: A polars, pandas, GeoPandas or MovingPandas object, a structured array, or a mapping of column names to
            arrays, with one row per sample. Columns named `cmd_vx` to `cmd_wz` or `cmd_<joint>` are commands.
        id: [sample] the track ids. Without ids, all samples form one track.
        t: [sample] seconds, epoch times in s, ms, us or ns, datetimes, or date strings.
        frame: [sample] frame numbers, in place of `t`. They need `rate` to count as times.
        positions: [sample, axis] the coordinates, in place of `x`, `y` and `z`.
        x: [sample] the first coordinate.
        y: [sample] the second coordinate.
        z: [sample] the optional third coordinate.
        lon: [sample] longitude in degrees, in place of `x`.
        lat: [sample] latitude in degrees, in place of `y`.
        columns: The column name for any of the roles id, t, date, fraction, frame, x, y, z, lon and lat, or "" for
            none. The id and the time may join columns, as in `{"id": "person+trial", "t": "secs+nsecs"}`.
        rate: Frames per second, for times that are frame numbers or are absent.
        units: The unit of the positions: "m", "cm", "mm", "km", "ft", "in" or "degrees". Defaults to the unit in the
            column names, or else metres.
        crs: The coordinate reference system of the positions, in any form that pyproj accepts, such as "EPSG:32633".
        homography: [3, 3] the matrix from pixels (x, y, 1) to the ground plane in `units`.
        timezone: The IANA time zone of datetimes that have no UTC offset, such as "Europe/Oslo".
        time_format: A `strptime` pattern; an order of day, month and year ("dmy", "mdy" or "ymd"); the unit of numeric
            times ("s", "ms", "us", "ns", "min" or "h"); or "excel" for a spreadsheet's serial dates.
        ignore_times: Whether to ignore the time column and use only the order of the rows.
        joints: For a robot, the names of the columns that hold its joint values, which are then the positions.
    """

    ids: pl.Series
    """[track] in order of first appearance."""
    offsets: Array
    """[track + 1]. Track `k` has the rows `offsets[k]:offsets[k + 1]`."""
    t: Array
    """[sample] in seconds. For a track without times, it is proportional to the sample or frame number."""
    positions: Array
    """[sample, axis] in `coordinates`."""
    timestamps: pl.Series
    """[sample] the input's times in their original unit, as numbers, datetimes or date strings."""
    raw_timestamps: pl.Series
    """[sample] the input's times as text, if they were read as text. Otherwise the same as `timestamps`."""
    commands: dict[str, Array] | None
    """Per twist component or joint, the velocity [sample] that an operator commanded."""
    axes: tuple[str, ...]
    """The names of the columns of `positions`."""
    coordinates: Coordinates
    """The coordinate system of `positions`."""
    clock: Clock
    """The conversion from `timestamps` to `t`."""
    has_times: Array
    """[track] whether `t` is a real time."""
    has_ids: bool
    """Whether the input had ids."""
    column_choices: tuple[ColumnChoice, ...]
    """The used and the unused columns of the input, with one entry per distinct layout among its files."""

    def __init__(
        self,
        data: Any = None,
        *,
        id: ArrayLike | None = None,
        t: ArrayLike | None = None,
        frame: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        z: ArrayLike | None = None,
        lon: ArrayLike | None = None,
        lat: ArrayLike | None = None,
        columns: Mapping[str, str] | None = None,
        rate: float | None = None,
        units: str | Coordinates | None = None,
        crs: Any = None,
        homography: ArrayLike | None = None,
        timezone: str | None = None,
        time_format: str | None = None,
        ignore_times: bool = False,
        joints: Sequence[str] = (),
    ) -> None:
        arrays = {"id": id, "t": t, "frame": frame, "positions": positions}
        arrays |= {"x": x, "y": y, "z": z, "lon": lon, "lat": lat}
        array_names = [name for name, values in arrays.items() if values is not None]
        if data is None:
            data = arrays
            if id is not None:
                columns = {"id": "id", **(columns or {})}
        elif array_names:
            raise GoalwardError(f"Pass either `data` or the arrays {join_quoted(array_names)}, not both.")
        elif is_geographic_table(data):
            geometry = flatten_geometry(data)
            data = geometry.data
            crs = crs or geometry.crs
            columns = {**geometry.role_columns, **(columns or {})}
        options = TableOptions(
            columns=columns,
            rate=rate,
            units=units,
            crs=crs,
            homography=homography,
            timezone=timezone,
            time_format=time_format,
            ignore_times=ignore_times,
            joints=joints,
        )
        track_data = build_track_data(coerce_table(data), options, format_row_number)
        validate_recording(track_data, allow_constant_positions=True)
        self._set_data(track_data)

    @classmethod
    def from_parts(cls, parts: Sequence[Tracks]) -> Tracks:
        """Concatenate several `Tracks`.

        Args:
            parts: At least one `Tracks`, all with the same coordinates and commands.

        Returns:
            One `Tracks`, in which an id that occurs in several parts is a single track.
        """
        if len(parts) == 1:
            return parts[0]
        return cls._from_data(concatenate_track_data([part._get_data() for part in parts]))

    def __len__(self) -> int:
        """Return the number of tracks."""
        return len(self.ids)

    def __repr__(self) -> str:
        return f"Tracks({format_count(len(self), 'track')}, {format_count(len(self.t), 'sample')}, axes={self.axes})"

    @property
    def units(self) -> str:
        """The unit of `positions`, or with a homography that of the ground plane."""
        return self.coordinates.units

    @property
    def is_geographic(self) -> bool:
        """Whether `positions` are in degrees or in a projected system."""
        return self.coordinates.is_geographic

    @property
    def is_timed(self) -> bool:
        """Whether any track has times."""
        return bool(self.has_times.any())

    @cached_property
    def track_indices(self) -> Array:
        """[sample] the index in `ids` of each sample's track."""
        return compute_track_indices(self.offsets)

    def iter_row_slices(self) -> Iterator[slice]:
        """Return an iterator over each track's slice of the rows."""
        return map(slice, self.offsets[:-1].tolist(), self.offsets[1:].tolist(), strict=True)

    def get_row_slices_by_id(self) -> dict[str, slice]:
        """Return each track's slice of the rows, keyed by its id as text."""
        return dict(zip(self.ids.cast(pl.String), self.iter_row_slices(), strict=True))

    def split_into_batches(self, sample_count: int) -> list[range]:
        """Partition the tracks into batches of consecutive tracks.

        Args:
            sample_count: The approximate number of samples per batch.

        Returns:
            The range of track indices of each batch.
        """
        batch_starts = np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], sample_count))
        boundaries = np.unique([*batch_starts, len(self)])
        return list(starmap(range, pairwise(boundaries.tolist())))

    def get_key_table(self, rows: Array | None = None) -> pl.DataFrame:
        """Return the columns that identify samples in a result.

        Args:
            rows: The indices of the samples. Defaults to all.

        Returns:
            A table with the columns `id` and `t`, where `t` holds the `timestamps`.
        """
        if rows is None:
            return pl.DataFrame({"id": self.ids[self.track_indices], "t": self.timestamps})
        return pl.DataFrame({"id": self.ids[self.track_indices[rows]], "t": self.timestamps[rows]})

    def to_table(self) -> pl.DataFrame:
        """Return one row per sample, with the columns `id`, `t` and one per axis."""
        position_columns = map(pl.Series, self.axes, self.positions.T, strict=True)
        return self.get_key_table().with_columns(position_columns)

    def select(self, ids: Sequence[Any] | pl.Series) -> Tracks:
        """Select tracks by id.

        Args:
            ids: At least one id. Ids are compared as text, and an unknown one is an error.

        Returns:
            Those tracks, in their existing order.
        """
        if isinstance(ids, str | int):
            raise GoalwardError(f"`ids` must be a sequence, such as [{ids!r}].")
        requested_ids = pl.Series(ids).cast(pl.String)
        if requested_ids.is_empty():
            raise GoalwardError("There is no track to select: the list of ids is empty.")
        existing_ids = self.ids.cast(pl.String)
        unknown_ids = requested_ids.filter(~requested_ids.is_in(existing_ids.implode()))
        if len(unknown_ids):
            raise GoalwardError(f"There is no track {join_quoted(unknown_ids.to_list())}.")
        return self.filter_tracks(existing_ids.is_in(requested_ids.implode()).to_numpy())

    def filter_tracks(self, mask: Array) -> Tracks:
        """Select tracks by a Boolean mask.

        Args:
            mask: [track] whether to keep each track.

        Returns:
            The tracks where `mask` is true.
        """
        return self.select_rows(np.flatnonzero(mask[self.track_indices]))

    def select_rows(self, rows: Array | slice) -> Tracks:
        """Select samples by index.

        Args:
            rows: Increasing sample indices, or a slice with an explicit start and stop.

        Returns:
            Those samples. A track that has none of them is dropped.
        """
        return self._from_data(self._get_data().take_rows(rows))

    def select_timed_tracks(self) -> Tracks:
        """Return the tracks that have times, and log how many do not. Raise `GoalwardError` if none has times."""
        if not self.is_timed:
            raise GoalwardError(
                "The tracks have no times. Pass `rate` in samples or frames per second, or `columns={'t': 'NAME'}`."
            )
        if self.has_times.all():
            return self
        untimed_count = np.count_nonzero(~self.has_times)
        log_counts("Skipped {} without times. Pass `rate` to include them.", {"track{s}": untimed_count})
        return self.filter_tracks(self.has_times)

    def with_metric_positions(self, positions: Array) -> Tracks:
        """Replace the positions.

        Args:
            positions: [sample, axis] in metres.

        Returns:
            A shallow copy with these positions, whose coordinates are metres.
        """
        tracks = copy.copy(self)
        tracks.positions = positions
        tracks.coordinates = Coordinates()
        tracks.axes = get_axis_names(positions.shape[1])
        return tracks

    def with_raw_timestamps(self) -> Tracks:
        """Return a shallow copy whose results give each time with the same text as the input file."""
        tracks = copy.copy(self)
        tracks.timestamps = self.raw_timestamps
        return tracks

    def with_ids(self, ids: pl.Series) -> Tracks:
        """Replace the ids.

        Args:
            ids: [track] distinct ids.

        Returns:
            A shallow copy with these ids.
        """
        tracks = copy.copy(self)
        tracks.ids = ids.alias("id")
        tracks.has_ids = True
        return tracks

    @classmethod
    def _from_data(cls, data: TrackData) -> Tracks:
        tracks = cls.__new__(cls)
        tracks._set_data(data)
        return tracks

    def _set_data(self, data: TrackData) -> None:
        self.ids = data.ids
        self.offsets = data.offsets
        self.has_times = data.has_times
        self.has_ids = data.has_ids
        self.coordinates = data.coordinates
        self.column_choices = data.column_choices
        self.t = data.samples.t
        self.positions = data.samples.positions
        self.timestamps = data.samples.timestamps
        self.raw_timestamps = data.samples.raw_timestamps
        self.commands = data.samples.commands
        self.axes = data.samples.axes
        self.clock = data.samples.clock

    def _get_data(self) -> TrackData:
        samples = SampleColumns(
            self.t, self.positions, self.timestamps, self.raw_timestamps, self.commands, self.axes, self.clock
        )
        return TrackData(
            samples, self.ids, self.offsets, self.has_times, self.has_ids, self.coordinates, self.column_choices
        )


def create_tracks(
    table: pl.DataFrame,
    options: TableOptions,
    locate: RowLocator = format_row_number,
    allow_untimed_tracks: bool = False,
    on_restart: RestartPolicy = "split",
) -> Tracks:
    """Construct `Tracks` for a file reader. The arguments are those of `build_track_data`."""
    return Tracks._from_data(build_track_data(table, options, locate, allow_untimed_tracks, on_restart))


def validate_tracks(tracks: Tracks) -> None:
    """Apply `validate_recording` for a file reader, once it has merged its files."""
    validate_recording(tracks._get_data())
