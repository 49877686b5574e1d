"""Conversion of node intervals to events in the rows of the source tracks, with dwell times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from goalward.subgoals.hierarchy import Level
from goalward.subgoals.peaks import PEAK_PARAMETERS
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory
from goalward.support.types import Array
from goalward.tracks import Tracks


class EventParameters(NamedTuple):
    """How dwell times affect events. The log odds of a dwell are its duration times the stationary cost rate."""

    min_dwell_log_odds: float = 2.0
    """Nats from which an event is centred on its dwell and extended to cover it."""
    min_split_dwell_log_odds: float = 4.0
    """Nats from which a dwell next to a split in a track is an event."""
    start_quantile: float = 0.001
    """The fraction of the dwell time that precedes an extended event."""
    end_quantile: float = 0.999
    """The fraction of the dwell time that precedes the end of an extended event."""


EVENT_PARAMETERS = EventParameters()


class Events(NamedTuple):
    """Subgoals as inclusive intervals of the tracks' rows. Each array is [event]."""

    row: Array
    """The row that represents the event."""
    first_row: Array
    last_row: Array
    probability: Array
    """P(at least one subgoal from `first_row` to `last_row` | track)."""
    dwell_time: Array
    """The seconds spent stationary."""

    @classmethod
    def from_level(cls, level: Level) -> Events:
        """Return one event per node interval of `level`, with no dwell time."""
        rows = level.nodes.rows
        intervals = level.intervals
        return cls(
            row=rows[intervals.peak_node],
            first_row=rows[intervals.first_node],
            last_row=rows[intervals.last_node],
            probability=intervals.probability,
            dwell_time=np.zeros(len(intervals.peak_node)),
        )

    def take(self, selection: Array) -> Events:
        """Return the events that an index array or a mask selects."""
        return Events(*(column[selection] for column in self))

    def take_detected(self) -> Events:
        """Return the events whose probability exceeds the detection threshold."""
        return self.take(self.probability > PEAK_PARAMETERS.detection_threshold)


class _DwellWindows(NamedTuple):
    """Per event, the samples of the trajectory between which stationary time counts as its dwell."""

    first_sample: Array
    last_sample: Array


def concatenate_events(groups: Sequence[Events]) -> Events:
    """Return the events of all `groups`, in the order given."""
    return Events(*(np.concatenate(columns) for columns in zip(*groups, strict=True)))


def create_events_with_dwells(
    level: Level, trajectory: SmoothedTrajectory, tracks: Tracks, stationary_cost_rate: float
) -> Events:
    """Return the events of the finest level with their dwell times, in row order.

    An event with a significant dwell is centred on it and covers it. `stationary_cost_rate` is in nats/s.
    """
    parameters = EVENT_PARAMETERS
    level_events = Events.from_level(level)
    level_windows = _find_dwell_windows(level, trajectory.samples)
    split_radius = PEAK_PARAMETERS.spatial_radius * level.scale
    split_events, split_windows = _create_split_events(trajectory.samples, tracks, split_radius)
    events = concatenate_events([level_events, split_events])
    first_samples = np.append(level_windows.first_sample, split_windows.first_sample)
    last_samples = np.append(level_windows.last_sample, split_windows.last_sample)

    stationary_times = trajectory.stationary_durations.cumsum()
    dwell_times = stationary_times[last_samples] - stationary_times[first_samples]
    dwell_log_odds = dwell_times * stationary_cost_rate
    has_dwell = dwell_log_odds >= parameters.min_dwell_log_odds
    elapsed_times = _compute_elapsed_times(tracks)

    def find_dwell_quantile_rows(quantile: float) -> Array:
        targets = stationary_times[first_samples[has_dwell]] + quantile * dwell_times[has_dwell]
        return _find_rows_at_stationary_times(targets, stationary_times, trajectory.samples.rows, elapsed_times)

    dwell_first_rows = find_dwell_quantile_rows(parameters.start_quantile)
    dwell_last_rows = find_dwell_quantile_rows(parameters.end_quantile)
    events.row[has_dwell] = find_dwell_quantile_rows(0.5)
    events.first_row[has_dwell] = np.minimum(events.first_row[has_dwell], dwell_first_rows)
    events.last_row[has_dwell] = np.maximum(events.last_row[has_dwell], dwell_last_rows)
    events.dwell_time[:] = dwell_times

    min_log_odds = np.repeat([0, parameters.min_split_dwell_log_odds], [len(level_events.row), len(split_events.row)])
    events = events.take(dwell_log_odds >= min_log_odds)
    return events.take(np.argsort(events.row))


def create_parent_events(level: Level, child_events: Events, child_node_rows: Array) -> Events:
    """Return the events of a coarser `level`. Each is one of `child_events`, whose nodes have `child_node_rows`."""

    def find_child_indices(nodes: Array) -> Array:
        return child_node_rows.searchsorted(level.nodes.rows[nodes]).clip(max=len(child_node_rows) - 1)

    intervals = level.intervals
    peak_children = find_child_indices(intervals.peak_node)
    return Events(
        row=child_events.row[peak_children],
        first_row=child_events.first_row[find_child_indices(intervals.first_node)],
        last_row=child_events.last_row[find_child_indices(intervals.last_node)],
        probability=intervals.probability,
        dwell_time=child_events.dwell_time[peak_children],
    )


def _find_dwell_windows(level: Level, samples: Samples) -> _DwellWindows:
    """Return disjoint windows that extend one node beyond each interval, to include a dwell at its outer nodes."""
    first_samples = samples.rows.searchsorted(level.nodes.rows[level.intervals.first_node - 1])
    last_samples = samples.rows.searchsorted(level.nodes.rows[level.intervals.last_node + 1])
    first_samples[1:] = np.maximum(first_samples[1:], np.minimum(last_samples[:-1], last_samples[1:]))
    return _DwellWindows(first_samples, last_samples)


def _create_split_events(samples: Samples, tracks: Tracks, radius: float) -> tuple[Events, _DwellWindows]:
    """Return a candidate event on each side of every split within a track, with a window of `radius` metres of path.

    A split is not a subgoal, but a dwell that it interrupts is.
    """
    track_indices = tracks.track_indices[samples.rows[samples.first_indices]]
    later_tracklets = np.flatnonzero(track_indices[1:] == track_indices[:-1]) + 1
    before_split = samples.last_indices[later_tracklets - 1]
    after_split = samples.first_indices[later_tracklets]

    _, distances = samples.compute_steps()
    arc_lengths = distances.cumsum()
    window_starts = arc_lengths.searchsorted(arc_lengths[before_split] - radius)
    window_starts = np.maximum(window_starts, samples.first_indices[later_tracklets - 1])
    window_ends = arc_lengths.searchsorted(arc_lengths[after_split] + radius)
    window_ends = np.minimum(window_ends, samples.last_indices[later_tracklets])
    windows = _DwellWindows(np.append(window_starts, after_split), np.append(before_split, window_ends))

    rows = samples.rows[np.append(before_split, after_split)]
    return Events(rows, rows, rows, np.ones(len(rows)), np.zeros(len(rows))), windows


def _compute_elapsed_times(tracks: Tracks) -> Array:
    """Return [row]: a non-decreasing time in seconds, in which each track starts 1 s after the previous one ends."""
    durations = np.diff(tracks.t, prepend=tracks.t[0]).clip(0)
    durations[tracks.offsets[:-1]] = 1
    return durations.cumsum()


def _find_rows_at_stationary_times(
    targets: Array, stationary_times: Array, sample_rows: Array, elapsed_times: Array
) -> Array:
    """Return the rows at which the cumulative `stationary_times` [sample] reach `targets`.

    A row can lie between two samples, because repeated positions are not samples.
    """
    sample_indices = stationary_times.searchsorted(targets).clip(1, len(stationary_times) - 1)
    excess_times = stationary_times[sample_indices] - targets
    rows = elapsed_times.searchsorted(elapsed_times[sample_rows[sample_indices]] - excess_times, "right") - 1
    return rows.clip(sample_rows[sample_indices - 1], sample_rows[sample_indices])
