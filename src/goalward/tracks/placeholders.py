"""Detection of the positions, such as 0, 0 or -999, -999, that trackers write when they have lost an agent."""

from typing import NamedTuple

import numpy as np

from goalward.support.diagnostics import log_counts
from goalward.support.types import Array
from goalward.tracks.data import TrackData, compute_track_indices


class PlaceholderParameters(NamedTuple):
    """Thresholds for telling a placeholder from a real position with the same coordinates."""

    values: tuple[float, ...] = (
        *(0, -1, -99, -999, -999.9, -999.99, -9999, -9999.9, -32_768, -99_999, -999_999),
        *(999, 999.9, 999.99, 9999, 9999.9, 32_767, 65_535, 99_999, 999_999),
    )
    """The values that x and y may both have."""
    min_speed_ratio: float = 3.0
    """The factor by which the steps into and out of a run of them must be faster than the adjacent steps."""
    min_edge_speed_ratio: float = 10.0
    """The same factor for a run at the start or the end of a track, which has only one such step."""
    adjacent_step_count: int = 10
    """The number of adjacent steps on each side."""


PLACEHOLDER_PARAMETERS = PlaceholderParameters()


def drop_placeholders(data: TrackData) -> TrackData:
    """Return `data` without the runs of a placeholder that the track jumps to and from, and log their size.

    If that holds for most runs of a value, all of its runs are dropped.
    """
    x, y = data.samples.positions[:, :2].T
    rows = np.flatnonzero(x == y)
    rows = rows[np.isin(x[rows], PLACEHOLDER_PARAMETERS.values)]
    if not len(rows):
        return data
    is_dropped = np.zeros(len(x), bool)
    counts = {}
    for value in np.unique(x[rows]):
        placeholder_rows = _select_placeholder_rows(data, rows[x[rows] == value])
        is_dropped[placeholder_rows] = True
        counts[f"row{{s}} with the placeholder position {value + 0:g}, {value + 0:g}"] = len(placeholder_rows)
    if not is_dropped.any():
        return data
    log_counts("Skipped {}.", counts)
    return data.take_rows(np.flatnonzero(~is_dropped))


def _select_placeholder_rows(data: TrackData, rows: Array) -> Array:
    """Return those of `rows`, which all have the same position, that are placeholders."""
    parameters = PLACEHOLDER_PARAMETERS
    track_indices = compute_track_indices(data.offsets)
    is_run_start = np.append(True, (np.diff(rows) > 1) | (np.diff(track_indices[rows]) > 0))
    first_rows = rows[is_run_start]
    last_rows = rows[np.append(is_run_start[1:], True)]

    # Step i leads from row i - 1 to row i. Its speed is NaN at the start of a track and at a repeated time.
    intervals = np.diff(data.samples.t)
    intervals[(np.diff(track_indices) > 0) | (intervals == 0)] = np.nan
    speeds = np.hypot(*np.diff(data.samples.positions[:, :2], axis=0).T) / intervals
    speeds = np.concatenate([[np.nan], speeds, [np.nan]])
    jump_speeds = np.stack([speeds[first_rows], speeds[last_rows + 1]])
    speeds[rows] = np.nan
    speeds[rows + 1] = np.nan

    lags = np.arange(1, parameters.adjacent_step_count + 1)
    adjacent_steps = np.hstack([first_rows[:, None] - lags, last_rows[:, None] + 1 + lags])
    run_tracks = track_indices[first_rows, None]
    adjacent_steps = adjacent_steps.clip(data.offsets[run_tracks], data.offsets[run_tracks + 1])
    adjacent_speeds = np.fmax.reduce(speeds[adjacent_steps], axis=1)

    slower_jump_speeds = np.fmin(*jump_speeds)
    min_ratios = np.where(np.isnan(jump_speeds).any(0), parameters.min_edge_speed_ratio, parameters.min_speed_ratio)
    is_judged = np.isfinite(slower_jump_speeds) & (adjacent_speeds > 0)
    is_abrupt = is_judged & (slower_jump_speeds > min_ratios * adjacent_speeds)
    if 2 * is_abrupt.sum() > is_judged.sum():
        return rows
    return rows[is_abrupt[is_run_start.cumsum() - 1]]
