"""Synthetic times for tracks that have only the order of their samples."""

import numpy as np
import polars as pl

from goalward.support.types import Array
from goalward.tables.timestamps import Clock
from goalward.tracks.data import SampleColumns, compute_track_indices

MAX_MISSING_TIME_FRACTION = 0.5


def clear_sparse_times(samples: SampleColumns, row_ids: pl.Series) -> tuple[SampleColumns, pl.Series]:
    """Set `t` to 0 in the tracks where most times are missing, so that their rows are neither dropped nor reordered.

    Returns:
        The samples, and the ids of those tracks.
    """
    table = pl.DataFrame({"id": row_ids, "is_missing": np.isnan(samples.t)})
    missing_fraction = pl.col("is_missing").mean().over("id")
    is_untimed_row = table.select(missing_fraction > MAX_MISSING_TIME_FRACTION).to_series()
    return samples._replace(t=np.where(is_untimed_row, 0, samples.t)), row_ids.filter(is_untimed_row).unique()


def assign_index_times(samples: SampleColumns, offsets: Array, is_untimed: Array, rate: float | None) -> SampleColumns:
    """Set t = sample index / `rate` in the tracks where `is_untimed` [track] is true.

    Without `rate`, the interval is the one that gives them the median speed of the other tracks, or else 1 s.
    """
    track_indices = compute_track_indices(offsets)
    sample_indices = np.arange(len(samples.t)) - offsets[track_indices]
    seconds = sample_indices / (rate or 1.0)
    timestamps = pl.Series(seconds if rate else sample_indices)
    if is_untimed.all():
        return samples._replace(t=seconds, timestamps=timestamps, raw_timestamps=timestamps, clock=Clock())

    is_untimed_row = is_untimed[track_indices]
    if rate is None:
        seconds *= _estimate_interval(samples, sample_indices, is_untimed_row)
    timestamps = timestamps.cast(pl.String).zip_with(pl.Series(is_untimed_row), samples.raw_timestamps.cast(pl.String))
    t = np.where(is_untimed_row, seconds, samples.t)
    return samples._replace(t=t, timestamps=timestamps, raw_timestamps=timestamps)


def _estimate_interval(samples: SampleColumns, sample_indices: Array, is_untimed_row: Array) -> float:
    """Return the median step length of the untimed tracks divided by the median speed of the timed ones."""
    step_lengths = np.linalg.norm(np.diff(samples.positions, axis=0), axis=1)
    intervals = np.diff(samples.t)
    is_moving_step = (sample_indices[1:] > 0) & (step_lengths > 0)
    is_timed_step = is_moving_step & ~is_untimed_row[1:] & (intervals > 0)
    is_untimed_step = is_moving_step & is_untimed_row[1:]
    if not (is_timed_step.any() and is_untimed_step.any()):
        return 1.0
    median_speed = np.median(step_lengths[is_timed_step] / intervals[is_timed_step])
    return np.median(step_lengths[is_untimed_step]) / median_speed
