"""Detection of samples that share an id and a period of time but lie on different paths."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.support.types import Array
from goalward.tracks.data import SampleColumns, compute_track_indices


class OverlapParameters(NamedTuple):
    """Thresholds for deciding that two series of samples are different tracks."""

    min_sample_count: int = 3
    """The number of samples that each series needs within their common period."""
    min_crossing_count: int = 5
    """The number of times that the merged series must change from one to the other."""
    min_length_ratio: float = 1.15
    """The factor by which merging by time must lengthen the two paths. One path gives 0.5, and pure noise 1."""
    length_ratio_margin: float = 2.0
    """Divided by the square root of the number of samples, it is added to that factor."""
    min_setback_intervals: float = 4.0
    """The decrease in time that may be a restart, in median absolute intervals."""
    max_setback_fraction: float = 0.2
    """A track whose time decreases in a larger fraction of its rows is unsorted, and has no restarts."""


OVERLAP_PARAMETERS = OverlapParameters()


class TimedPath(NamedTuple):
    """Samples in order of time."""

    t: Array
    """[sample] in seconds."""
    points: Array
    """[sample, 2]."""


def are_different_paths(first: TimedPath, second: TimedPath) -> bool | None:
    """Return whether merging by time would alternate between two paths, or None if their times overlap too little."""
    parameters = OVERLAP_PARAMETERS
    start_time = max(first.t[0], second.t[0])
    end_time = min(first.t[-1], second.t[-1])
    if end_time <= start_time:
        return None
    sections = []
    for path in (first, second):
        start = path.t.searchsorted(start_time)
        stop = path.t.searchsorted(end_time, "right")
        if stop - start < parameters.min_sample_count:
            return None
        rows = slice(max(start - 1, 0), stop + 1)  # with one more sample on each side, both span the whole period
        sections.append(TimedPath(path.t[rows], path.points[rows]))
    t = np.concatenate([section.t for section in sections])
    order = np.argsort(t, kind="stable")
    merged_steps = _compute_step_lengths(np.vstack([section.points for section in sections])[order])
    separate_length = sum(_compute_step_lengths(section.points).sum() for section in sections)
    min_ratio = parameters.min_length_ratio + parameters.length_ratio_margin / np.sqrt(len(t))
    if merged_steps.sum() <= min_ratio * separate_length:
        return False
    # One displaced sample of a stationary agent lengthens the path too, so most steps between the two must be long.
    crossing_steps = merged_steps[np.diff(order < len(sections[0].t))]
    if len(crossing_steps) < parameters.min_crossing_count:
        return None
    return bool(np.quantile(crossing_steps, 0.5, method="lower") > separate_length / len(t))


def find_clock_restarts(samples: SampleColumns, offsets: Array, setback_rows: Array) -> Array:
    """Return the rows at which a track's clock restarts, so that sorting by time would interleave different paths.

    Args:
        samples: Grouped by track, but otherwise in the order of the input.
        offsets: [track + 1] the first row of each track.
        setback_rows: The rows whose time is earlier than that of the previous row of their track.
    """
    parameters = OVERLAP_PARAMETERS
    setback_counts = np.diff(setback_rows.searchsorted(offsets))
    is_mostly_sorted = setback_counts <= parameters.max_setback_fraction * np.diff(offsets)
    setback_rows = setback_rows[np.repeat(is_mostly_sorted, setback_counts)]
    if not len(setback_rows):
        return setback_rows

    intervals = np.abs(np.diff(samples.t, prepend=np.nan))
    table = pl.DataFrame({"interval": intervals, "track": compute_track_indices(offsets)})
    median_intervals = table.select(pl.col("interval").slice(1).replace(0, None).median().over("track")).to_series()
    min_setbacks = parameters.min_setback_intervals * median_intervals[setback_rows].to_numpy()
    candidate_rows = setback_rows[intervals[setback_rows] > min_setbacks]

    track_indices, first_indices = np.unique(offsets.searchsorted(candidate_rows, "right") - 1, return_index=True)
    restart_rows = []
    for track_index, rows in zip(track_indices, np.split(candidate_rows, first_indices)[1:], strict=True):
        boundaries = [offsets[track_index], *rows, offsets[track_index + 1]]
        runs = (_sort_by_time(samples.t[a:b], samples.positions[a:b, :2]) for a, b in pairwise(boundaries))
        if any(are_different_paths(previous_run, run) for previous_run, run in pairwise(runs)):
            restart_rows += rows.tolist()
    return np.array(restart_rows, np.int64)


def _sort_by_time(t: Array, points: Array) -> TimedPath:
    order = np.argsort(t, kind="stable")
    return TimedPath(t[order], points[order])


def _compute_step_lengths(points: Array) -> Array:
    return np.hypot(*np.diff(points, axis=0).T)
