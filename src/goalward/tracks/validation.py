"""Checks for input that parses correctly but is implausible as tracks. Every reader's result passes through them.

`validate_table` applies to each table. `validate_recording` applies after the tables of several files are merged.
"""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
lazy from scipy.spatial import KDTree

from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.tables.columns import TRACK_ROLES, normalize_name, parse_header_unit
from goalward.tables.daylight_saving import SECONDS_PER_DAY
from goalward.tables.timestamps import SERIAL_FORMAT, is_serial_date
from goalward.tracks.column_selection import guess_role
from goalward.tracks.coordinates import DEGREES
from goalward.tracks.data import ColumnChoice, SampleColumns, TrackData, compute_track_indices
from goalward.tracks.options import TableOptions
from goalward.tracks.parsing import ResolvedTable

_COMPACT_DATETIME_PATTERN = re.compile(r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d[0-5]\d([0-5]\d(\.\d+)?)?$")


class ValidationParameters(NamedTuple):
    """Thresholds of the checks in this module."""

    min_step_count: int = 5
    """The number of steps needed to reject the times, or samples at the same time."""
    time_check_sample_count: int = 1000
    """The number of leading samples whose times are checked."""
    max_geographic_speed: float = 20_000.0
    """Metres per second. Tracks in degrees that are faster have invalid times."""
    metres_per_degree: float = 7e4
    """The approximate length of a degree, for that speed."""
    max_simultaneous_fraction: float = 0.2
    """A track in which a larger fraction of the steps change position in zero time may be several agents."""
    min_separation_ratio: float = 3.0
    """It is, if most such samples are this many times farther from each other than from a sample at the next time."""
    min_id_occupancy: float = 0.5
    """Without ids, a column may be the id if its values occur, once each, at this fraction of the times."""
    min_recording_size: int = 10
    """The number of tracks needed to reject their sizes, and of samples needed to reject constant positions."""
    min_mean_track_size: float = 2.0
    """Tracks with fewer samples on average have the wrong id column."""
    max_serial_interval: float = 0.9e-3
    """Times in the range of serial dates may be days if their median interval is smaller than this."""
    serial_intervals: tuple[int, ...] = (120, 180, 300, 600, 900, 1200, 1800, 3600)
    """They may also be days if that makes the interval one of these numbers of seconds."""
    min_interleaving_row_count: int = 20
    """The number of rows needed to detect interleaved tracks."""
    max_interleaving_row_count: int = 20_000
    """The number of earliest rows in which interleaving or several agents are sought."""
    progress_lag: int = 7
    """The number of steps over which a track's displacement is measured."""
    min_progress_ratio: float = 3.0
    """A track whose median displacement over that lag is at least this many median steps is not interleaved."""
    min_rows_per_group: int = 4
    """The mean number of rows per distinct value that a column needs to be a candidate id."""
    min_step_reduction: float = 5.0
    """The factor by which grouping by a candidate id must shorten the median step."""


VALIDATION_PARAMETERS = ValidationParameters()


def validate_table(resolved: ResolvedTable, rows: SampleColumns, data: TrackData, options: TableOptions) -> None:
    """Raise `GoalwardError` if one id has several paths, or if the times are implausible.

    Args:
        resolved: The table and the roles of its columns.
        rows: The parsed rows, in the table's order.
        data: The tracks that were built from them.
        options: The options that they were built with.
    """
    _validate_not_interleaved(resolved, rows, len(data.ids))
    if resolved.time_column is None:
        return
    if not data.has_ids and "id" not in resolved.choice.explicit_roles:
        _validate_no_hidden_id(resolved, rows)
    _validate_one_position_per_time(data, resolved.choice)
    if options.rate is None and options.time_format is None and not parse_header_unit(resolved.time_column):
        _validate_time_unit(data, resolved.time_column)
    _validate_speed(data)


def validate_recording(data: TrackData, allow_constant_positions: bool = False) -> None:
    """Raise `GoalwardError` if columns that were chosen by name give one sample per id, or a single position."""
    choice = data.column_choices[0]
    positions = data.samples.positions
    validate_track_count(len(data.ids), len(positions), choice)
    axes = data.samples.axes
    if allow_constant_positions or len(positions) < VALIDATION_PARAMETERS.min_recording_size:
        return
    is_chosen_by_name = axes[0] in TRACK_ROLES and choice.explicit_roles.isdisjoint(axes)
    if not is_chosen_by_name or (np.abs(positions[-1] - positions[0]) > 0).any():
        return
    if not (np.nanmax(positions, 0) > np.nanmin(positions, 0)).any():
        names = join_quoted(choice.role_columns[axis] for axis in axes)
        raise GoalwardError(
            f"All {len(positions):,} samples have the same position in the columns {names}. To use other columns "
            f"or to confirm these, pass `columns={dict.fromkeys(axes[:2], 'NAME')}`.{_list_candidates(choice, 'x')}"
        )


def validate_track_count(track_count: int, sample_count: int, choice: ColumnChoice) -> None:
    """Raise `GoalwardError` if an id column that was chosen by name gives about one sample per track."""
    parameters = VALIDATION_PARAMETERS
    if "id" in choice.explicit_roles or "id" not in choice.role_columns or track_count < parameters.min_recording_size:
        return
    if sample_count < parameters.min_mean_track_size * track_count:
        raise GoalwardError(
            f"The column {choice.role_columns['id']!r} gives {track_count:,} tracks for {sample_count:,} samples, so "
            "it does not identify agents. To use another column or to confirm this one, pass "
            f"`columns={{'id': 'NAME'}}`; for a single track, pass `columns={{'id': ''}}`."
            f"{_list_candidates(choice, 'id')}"
        )


def _list_candidates(choice: ColumnChoice, role: str) -> str:
    """Return a sentence that lists the unused columns, with those first whose names suggest `role`."""
    names = sorted(choice.unused_columns, key=lambda name: guess_role(name) != role)
    return f" The unused columns are: {join_quoted(names)}." if names else ""


def _validate_time_unit(data: TrackData, column_name: str) -> None:
    """Raise `GoalwardError` if numeric times may be a spreadsheet's serial dates, or digits such as 20260514093000."""
    parameters = VALIDATION_PARAMETERS
    timestamps = data.samples.timestamps.head(parameters.time_check_sample_count)
    if not timestamps.dtype.is_numeric():
        return
    if all(_COMPACT_DATETIME_PATTERN.match(str(timestamp)) for timestamp in timestamps):
        pattern = "%Y%m%d%H%M%S" if len(str(int(timestamps[0]))) > len("YYYYmmddHHMM") else "%Y%m%d%H%M"
        raise GoalwardError(
            f"{column_name} = {timestamps[0]} may be a date and a time. "
            f"Pass `time_format={pattern!r}`, or a unit such as `time_format='ms'`."
        )
    t = data.samples.t[: len(timestamps)]
    if not (is_serial_date(t[0]) and (np.diff(t) > 0).any()):
        return
    interval = np.median(np.diff(t)[np.diff(t) > 0])
    is_round = np.isclose(interval * SECONDS_PER_DAY, parameters.serial_intervals, rtol=1e-3).any()
    if interval < parameters.max_serial_interval or is_round or normalize_name(column_name) in ("date", "datetime"):
        raise GoalwardError(
            f"{column_name} = {timestamps[0]} may be a spreadsheet's serial date, since it changes by {interval:.3g} "
            f"per sample. Pass `time_format={SERIAL_FORMAT!r}` for days since 1899-12-30, or `time_format='s'`."
        )


def _validate_speed(data: TrackData) -> None:
    """Raise `GoalwardError` if the first samples move in zero time, or in degrees at an impossible speed."""
    parameters = VALIDATION_PARAMETERS
    sample_count = min(len(data.samples.t), parameters.time_check_sample_count)
    track_indices = data.offsets.searchsorted(np.arange(sample_count), "right") - 1
    is_timed_step = (np.diff(track_indices) == 0) & data.has_times[track_indices[1:]]
    step_lengths = np.abs(np.diff(data.samples.positions[:sample_count, :2], axis=0)).sum(1)[is_timed_step]
    intervals = np.diff(data.samples.t[:sample_count])[is_timed_step]
    nonzero_step_lengths = step_lengths[step_lengths > 0]
    if len(nonzero_step_lengths) < parameters.min_step_count:
        return

    is_too_fast = not intervals.any()
    if data.coordinates.units == DEGREES and not is_too_fast:
        median_step_metres = np.median(nonzero_step_lengths) * parameters.metres_per_degree
        is_too_fast = median_step_metres > parameters.max_geographic_speed * intervals.mean()
    if is_too_fast:
        raise GoalwardError(
            f"The times are implausible: {len(nonzero_step_lengths):,} steps take {intervals.sum():.3g} s in total. "
            "Pass `time_format` if they are in another unit, `columns={'t': 'NAME'}` for another column, "
            "or `ignore_times=True` to use the order of the samples, with `rate` if it is known."
        )


def _validate_no_hidden_id(resolved: ResolvedTable, rows: SampleColumns) -> None:
    """Raise `GoalwardError` if times often repeat in a table without ids, but never for one value of some column."""
    parameters = VALIDATION_PARAMETERS
    t = pl.Series(rows.t[: parameters.max_interleaving_row_count])
    if not resolved.id_candidates or len(t) <= parameters.min_step_count:
        return
    repeated_fraction = 1 - t.n_unique() / len(t)
    if repeated_fraction <= parameters.max_simultaneous_fraction:
        return
    for name in resolved.id_candidates:
        column = resolved.table[name].head(len(t))
        if column.dtype in (pl.Object, pl.Null):
            continue
        value_count = column.n_unique()
        occupancy = len(t) / (value_count * t.n_unique())  # 1 if every value occurs at every time
        is_key = not pl.DataFrame({"t": t, "value": column}).is_duplicated().any()
        if is_key and occupancy > parameters.min_id_occupancy and t.n_unique() >= parameters.min_rows_per_group:
            raise GoalwardError(
                f"There is no id column, but {repeated_fraction:.0%} of the rows repeat a time. If {name!r} "
                f"identifies the agents, pass `columns={{'id': {name!r}}}`, and otherwise `columns={{'id': ''}}`."
            )


def _validate_one_position_per_time(data: TrackData, choice: ColumnChoice) -> None:
    """Raise `GoalwardError` if a track is in two places at once. Times that are merely rounded pass."""
    parameters = VALIDATION_PARAMETERS
    t = data.samples.t
    points = data.samples.positions[:, :2]
    rows = np.flatnonzero(t[1:] == t[:-1]) + 1
    rows = rows[(points[rows] != points[rows - 1]).any(1)]
    simultaneous_counts = np.diff(rows.searchsorted(data.offsets)) if len(rows) else np.zeros(len(data.ids))
    min_counts = np.maximum(parameters.max_simultaneous_fraction * np.diff(data.offsets), parameters.min_step_count)
    is_suspect = simultaneous_counts > min_counts
    if not is_suspect.any():
        return

    track_indices = compute_track_indices(data.offsets)
    rows = np.flatnonzero(is_suspect[track_indices])[: parameters.max_interleaving_row_count]
    is_compared, is_separate = _compare_simultaneous_samples(track_indices[rows], t[rows], points[rows])
    separate_counts = np.bincount(track_indices[rows], is_separate)
    compared_counts = np.bincount(track_indices[rows], is_compared)
    is_invalid = (2 * separate_counts > compared_counts) & (separate_counts > parameters.min_step_count)
    if is_invalid.any():
        track_id = data.ids[int(is_invalid.argmax())]
        track_name = f"Track {track_id!r}" if data.has_ids else "There is no id, and the track"
        raise GoalwardError(
            f"{track_name} is in several places at the same times. Name the columns that identify one agent, as in "
            f"`columns={{'id': 'NAME'}}` or `columns={{'id': 'NAME+NAME'}}`.{_list_candidates(choice, 'id')}"
        )


def _compare_simultaneous_samples(track_indices: Array, t: Array, points: Array) -> tuple[Array, Array]:
    """Compare each sample's distance to the nearest at the same time with that to the nearest at the next time.

    Returns:
        Two masks [sample]: whether it has both neighbours, and whether the first is much farther than the second.
    """
    time_indices = np.append(0, ((np.diff(t) != 0) + 2 * (np.diff(track_indices) != 0)).cumsum())
    spacing = 2 * np.hypot(*np.ptp(points, axis=0))  # keeps different times farther apart than any two points
    coordinates = np.column_stack([points - points[0], time_indices * spacing])
    tree = KDTree(coordinates)
    simultaneous_distances = tree.query(coordinates, [2], distance_upper_bound=0.75 * spacing)[0][:, 0]
    next_distances = tree.query(coordinates + np.array([0, 0, spacing]), distance_upper_bound=0.75 * spacing)[0]
    is_compared = np.isfinite(simultaneous_distances + next_distances)
    is_separate = simultaneous_distances > VALIDATION_PARAMETERS.min_separation_ratio * next_distances
    return is_compared, is_compared & is_separate


def _validate_not_interleaved(resolved: ResolvedTable, samples: SampleColumns, track_count: int) -> None:
    """Raise `GoalwardError` if the first track's steps become much shorter once an unused column splits it.

    Args:
        resolved: The table and the roles of its columns.
        samples: The parsed rows, in the table's order.
        track_count: The number of tracks. If it equals the number of rows, the id column is only a row number.
    """
    parameters = VALIDATION_PARAMETERS
    unused_columns = resolved.id_candidates
    if not unused_columns:
        return
    table = resolved.table
    id_column = None if track_count == len(table) else resolved.choice.role_columns.get("id")
    rows = _select_first_track_rows(resolved, samples, id_column)
    if len(rows) < parameters.min_interleaving_row_count:
        return
    points = samples.positions[rows, :2]
    median_step = np.median(_compute_displacements(points, 1))
    median_progress = np.median(_compute_displacements(points, parameters.progress_lag))
    if not 0 < median_progress < parameters.min_progress_ratio * median_step:
        return

    for name in unused_columns:
        if table[name].dtype in (pl.Object, pl.Null):
            continue
        group_steps = _compute_steps_within_groups(points, table[name][rows])
        if len(group_steps) < len(rows) * (1 - 1 / parameters.min_rows_per_group):
            continue
        median_group_step = np.median(group_steps)
        if 0 < parameters.min_step_reduction * median_group_step < median_step:
            suggested_id = name if id_column is None else f"{id_column}+{name}"
            raise GoalwardError(
                f"Rows appear to interleave several tracks: the median step is {median_step:.3g}, but "
                f"{median_group_step:.3g} within each value of column {name!r}. If that column distinguishes tracks, "
                f"pass `columns={{'id': {suggested_id!r}}}`. Otherwise remove it."
            )


def _select_first_track_rows(resolved: ResolvedTable, samples: SampleColumns, id_column: str | None) -> Array:
    """Return the indices of the first id's earliest rows that have a position, in time order."""
    max_row_count = VALIDATION_PARAMETERS.max_interleaving_row_count
    if id_column is None:
        rows = np.arange(len(resolved.table))
    else:
        row_ids = resolved.table[id_column]
        rows = np.flatnonzero(row_ids.eq_missing(row_ids.slice(0, 1)).to_numpy())
    if resolved.time_column is not None:
        if len(rows) > max_row_count:
            earliest_indices = np.argpartition(samples.t[rows], max_row_count)[:max_row_count]
            rows = rows[np.sort(earliest_indices)]
        rows = rows[np.argsort(samples.t[rows], kind="stable")]
    has_position = np.isfinite(samples.positions[rows, :2].sum(1))
    return rows[has_position][:max_row_count]


def _compute_steps_within_groups(points: Array, group_keys: pl.Series) -> Array:
    hashes = group_keys.hash().to_numpy()
    order = np.argsort(hashes, kind="stable")
    is_same_group = np.diff(hashes[order]) == 0
    return _compute_displacements(points[order], 1)[is_same_group]


def _compute_displacements(points: Array, lag: int) -> Array:
    return np.hypot(*(points[lag:] - points[:-lag]).T)
