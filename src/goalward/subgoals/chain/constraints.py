"""Intervals that must contain a subgoal, and intervals that must not."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goalward.subgoals.chain.forward import NodeConstraints
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.tables.dataframes import coerce_table
from goalward.tracks import Tracks

_TIME_TOLERANCE = 1e-6  # seconds


class _KnownIntervals(NamedTuple):
    """Per known interval, indices of samples."""

    first: Array
    last: Array
    candidate: Array
    """One sample in the interval that is allowed to be its subgoal."""


@dataclass(frozen=True)
class SubgoalConstraints:
    """Inclusive intervals of the tracks' rows, each array as [interval, (first row, last row)]."""

    known: Array
    """Each of these contains at least one subgoal."""
    excluded: Array
    """None of these contains a subgoal."""

    @classmethod
    def from_tables(cls, tracks: Tracks, known: Any = None, excluded: Any = None) -> SubgoalConstraints:
        """Resolve two tables of the form that `resolve_row_intervals` takes, and check that they are consistent."""
        constraints = cls(resolve_row_intervals(tracks, known), resolve_row_intervals(tracks, excluded))
        constraints._validate_consistency(tracks)
        return constraints

    def compute_required_mask(self, samples: Samples) -> Array:
        """Return a mask of the samples that subsampling must retain, so that each known interval has a candidate."""
        is_required = np.zeros(len(samples), bool)
        is_required[self._locate_known_intervals(samples).candidate] = True
        return is_required

    def constrain_nodes(self, node_constraints: NodeConstraints, nodes: Samples) -> None:
        """Modify `node_constraints` in place, so that every sequence over `nodes` satisfies these constraints."""
        known = self._locate_known_intervals(nodes)
        is_excluded = self._compute_excluded_mask(nodes)
        is_excluded[known.candidate] = False
        node_constraints.log_prior[is_excluded] = -np.inf

        # A segment that ends after a known interval must not start before it.
        earliest_start = node_constraints.earliest_start
        for first, last in zip(known.first, known.last, strict=True):
            node_constraints.retain_until[first : last + 1] = last + 1
            if last + 1 < len(earliest_start):
                earliest_start[last + 1] = max(earliest_start[last + 1], first)
        np.maximum.accumulate(earliest_start, out=earliest_start)

    def _validate_consistency(self, tracks: Tracks) -> None:
        if not len(self.known) or not len(self.excluded):
            return
        is_allowed = ~_compute_interval_mask(self.excluded, len(tracks.t))
        allowed_counts = np.append(0, np.cumsum(is_allowed))
        first_rows, last_rows = self.known.T
        conflicting_rows = first_rows[allowed_counts[last_rows + 1] == allowed_counts[first_rows]]
        if len(conflicting_rows):
            track_id, time = tracks.get_key_table(conflicting_rows[:1]).row(0)
            raise GoalwardError(
                f"`known` and `excluded` contradict each other: track {track_id!r} at t = {time} is in both."
            )

    def _compute_excluded_mask(self, samples: Samples) -> Array:
        first = samples.rows.searchsorted(self.excluded[:, 0])
        last = samples.find_preceding_samples(self.excluded[:, 1])
        return _compute_interval_mask(np.column_stack([first, last]), len(samples))

    def _locate_known_intervals(self, samples: Samples) -> _KnownIntervals:
        """An interval whose rows were all removed as repeats maps to the sample that they repeated."""
        last = samples.find_preceding_samples(self.known[:, 1]).clip(0)
        first = np.minimum(samples.rows.searchsorted(self.known[:, 0]), last)
        if not len(first):
            return _KnownIntervals(first, last, first)
        allowed_indices = np.append(np.flatnonzero(~self._compute_excluded_mask(samples)), len(samples))
        first_allowed = allowed_indices[allowed_indices.searchsorted(first)]
        return _KnownIntervals(first, last, np.minimum(first_allowed, last))


def _compute_interval_mask(intervals: Array, size: int) -> Array:
    """Return a mask of the indices below `size` that lie in any of the inclusive `intervals` [interval, 2]."""
    if not len(intervals):
        return np.zeros(size, bool)
    opening_counts = np.bincount(intervals[:, 0], minlength=size + 1)
    closing_counts = np.bincount(intervals[:, 1] + 1, minlength=size + 1)
    return (opening_counts - closing_counts).cumsum()[:-1] > 0


def resolve_row_intervals(tracks: Tracks, intervals: Any) -> Array:
    """Return the inclusive rows [interval, (first, last)] of `tracks` that time intervals cover.

    Args:
        tracks: The tracks to which the intervals refer.
        intervals: None, or a table with the columns id and t, or id, t_start and t_end, in seconds. With one track,
            id is optional.
    """
    if intervals is None:
        return np.empty((0, 2), np.int64)
    table = coerce_table(intervals)
    start_times, end_times = _read_interval_times(table, requires_id=len(tracks) > 1)
    rows_by_id = tracks.get_row_slices_by_id()
    track_ids = table["id"].cast(pl.String) if "id" in table.columns else [*rows_by_id] * len(table)
    row_intervals = []
    for track_id, start_time, end_time in zip(track_ids, start_times, end_times, strict=True):
        if track_id not in rows_by_id:
            raise GoalwardError(f"An interval has the id {track_id!r}, which is not among the tracks.")
        rows = rows_by_id[track_id]
        first, last = _locate_time_interval(track_id, tracks.t[rows], start_time, end_time)
        row_intervals.append((rows.start + first, rows.start + last))
    return np.array(row_intervals, np.int64).reshape(-1, 2)


def _read_interval_times(table: pl.DataFrame, requires_id: bool) -> tuple[Array, Array]:
    has_bounds = {"t_start", "t_end"} <= set(table.columns)
    start_column, end_column = ("t_start", "t_end") if has_bounds else ("t", "t")
    if start_column not in table.columns or (requires_id and "id" not in table.columns):
        raise GoalwardError(
            f"A table of intervals needs the columns id and t, or id, t_start and t_end; "
            f"it has {join_quoted(table.columns)}."
        )
    for column in (start_column, end_column):
        if not table[column].dtype.is_numeric():
            raise GoalwardError(
                f"The times of intervals must be numbers, in seconds; column {column!r} is {table[column].dtype}."
            )
    return table[start_column].to_numpy(), table[end_column].to_numpy()


def _locate_time_interval(track_id: str, times: Array, start_time: float, end_time: float) -> tuple[int, int]:
    """Return the first and last indices of `times` in the interval. If it contains none, return the nearest twice."""
    overlaps_track = times[0] - _TIME_TOLERANCE <= end_time and start_time <= times[-1] + _TIME_TOLERANCE
    if not (start_time <= end_time and overlaps_track):
        raise GoalwardError(
            f"The interval from {start_time} to {end_time} is reversed or outside track {track_id!r}, "
            f"which runs from {times[0]} to {times[-1]}."
        )
    first = int(times.searchsorted(start_time - _TIME_TOLERANCE))
    last = int(times.searchsorted(end_time + _TIME_TOLERANCE)) - 1
    if first <= last:
        return first, last
    if start_time - times[last] <= times[first] - end_time:
        return last, last
    return first, first
