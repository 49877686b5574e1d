"""A track's history in constant memory, at any sample rate.

For each time constant tau, the history holds the sums of a least-squares line through the samples with weights
exp(-age / tau). Times and positions in the sums are relative to the last sample, and times are in prior units.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.state import MotionEvent
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import copy_vector, fill_vector
from goalward.support.types import Array, Record

LINE_COUNT = 8
"""The time constants are 9.6 s, 4.8 s, and so on down to 0.075 s."""
SLOW_LINE = 2  # 2.4 s
FAST_LINE = 4  # 0.6 s


class HistoryParameters(NamedTuple):
    """The constants of the history. Times are in prior units."""

    max_time_constant: float = 9.6
    min_decay: float = 1e-3
    """The lower bound on one sample's decay of the sums, so that a short line still passes through two samples."""
    tracker_velocity_weight: float = 0.02
    """The weight of a tracker's velocity in each line's slope, as a sum of squared sample times."""
    max_extrapolation_error: float = 0.5
    """A sample that the motion filter rejects is used if extrapolation explains all but this fraction of its step."""


HISTORY_PARAMETERS = HistoryParameters()


@cache
def get_history_dtype(dimensions: int) -> np.dtype:
    """Return the record type of one track's history."""
    vector = (np.float64, (dimensions,))
    per_line = (np.float64, (LINE_COUNT,))
    vector_per_line = (np.float64, (LINE_COUNT, dimensions))
    return np.dtype(
        [
            ("sample_count", np.int64),
            ("start_time", np.float64),  # these three are in seconds
            ("time", np.float64),
            ("interval", np.float64),
            ("position", *vector),
            ("sum_weight", *per_line),
            ("sum_t", *per_line),
            ("sum_tt", *per_line),
            ("sum_xx", *per_line),
            ("sum_x", *vector_per_line),
            ("sum_tx", *vector_per_line),
            # The last sample that the motion filter rejected, and whether the last sample was used all the same.
            ("outlier_time", np.float64),
            ("outlier_position", *vector),
            ("is_overriding_gate", np.int64),
            # The tracker's own estimates for the last sample. A standard deviation of 0 is unknown.
            ("has_tracker_velocity", np.int64),
            ("tracker_velocity", *vector),
            ("tracker_velocity_std", np.float64),
            ("tracker_position_std", np.float64),
        ]
    )


class HistoryFilter:
    """The pipeline stage that keeps the histories. Its state is one record of `get_history_dtype` per track."""

    def __init__(self, units: PriorUnits, dimensions: int) -> None:
        self._units = units
        self._dimensions = dimensions
        self._kernel = TypedKernel(_update_histories)

    def init(self, track_count: int) -> Array:
        """Return the state of `track_count` tracks that have had no sample."""
        return np.zeros(track_count, get_history_dtype(self._dimensions))

    def bind_step(self, histories: Array, batch: FilteredBatch) -> Callable[[], None]:
        """Return a call that adds the samples of `batch` to `histories`."""
        arrays = batch.track_indices, batch.times, batch.measurements, batch.kinematics
        return self._kernel.bind(self._units, histories, *arrays)


def set_tracker_estimates(
    histories: Array, track_indices: Array, t: float, velocities: Array, position_stds: Array, velocity_stds: Array
) -> None:
    """Attach a tracker's estimates in metres and seconds to the samples at time `t`. NaN marks an unknown value."""
    is_current = histories["time"][track_indices] == t
    indices = track_indices[is_current]
    has_velocity = np.isfinite(velocities[is_current]).all(1)
    histories["has_tracker_velocity"][indices] = has_velocity
    histories["tracker_velocity"][indices] = np.where(has_velocity[:, None], velocities[is_current], 0)
    histories["tracker_velocity_std"][indices] = np.nan_to_num(velocity_stds[is_current]) * has_velocity
    histories["tracker_position_std"][indices] = np.nan_to_num(position_stds[is_current])


@kernel
def _update_histories(
    units: PriorUnits, histories: Array, track_indices: Array, times: Array, measurements: Array, kinematics: Array
) -> None:
    for row in range(len(times)):
        update_history(units, histories[track_indices[row]], times[row], measurements[row], kinematics[row])


@inline_kernel
def update_history(units: PriorUnits, history: Record, t: float, sample: Array, kinematics: Record) -> bool:
    """Add one sample unless it is late, missing or an outlier. Return whether it was added."""
    is_start = kinematics.event == MotionEvent.STARTED or history.sample_count == 0
    is_new = (
        kinematics.is_latest and kinematics.has_started and (is_start or t > max(history.time, history.outlier_time))
    )
    if not is_new:
        return False
    # The filter's gate locks out an agent that is too fast for it, and then restarts the track.
    is_suspect = kinematics.is_outlier or (is_start and history.is_overriding_gate != 0)
    is_explained = is_suspect and history.sample_count > 0 and _is_extrapolation(units, history, t, sample)
    history.is_overriding_gate = is_explained
    if is_start and not is_explained:
        _reset_history(history, t, sample)
    elif is_suspect and not is_explained:
        history.outlier_time = t
        copy_vector(history.outlier_position, sample)
        return False
    else:
        _shift_sums(units, history, t, sample)
    for line in range(LINE_COUNT):
        history.sum_weight[line] += 1
    history.sample_count += 1
    history.has_tracker_velocity = 0
    history.tracker_velocity_std = 0.0
    history.tracker_position_std = 0.0
    return True


@inline_kernel
def _is_extrapolation(units: PriorUnits, history: Record, t: float, sample: Array) -> bool:
    """Return whether `sample` continues the motion of the two samples before it at constant velocity."""
    squared_error = 0.0
    squared_step = 0.0
    for axis in range(len(sample)):
        if history.outlier_time > history.time:
            start = history.outlier_position[axis]
            velocity = (start - history.position[axis]) / (history.outlier_time - history.time)
            step = velocity * (t - history.outlier_time)
        else:
            start = history.position[axis]
            step = compute_line_slope(units, history, LINE_COUNT - 1, axis) * (t - history.time) / units.seconds
        squared_error += (sample[axis] - start - step) ** 2
        squared_step += step**2
    return t > history.time and squared_error < HISTORY_PARAMETERS.max_extrapolation_error**2 * squared_step


@inline_kernel
def _reset_history(history: Record, t: float, sample: Array) -> None:
    history.sample_count = 0
    history.start_time = t
    history.time = t
    history.outlier_time = t
    history.interval = 0.0
    copy_vector(history.position, sample)
    for line in range(LINE_COUNT):
        history.sum_weight[line] = 0.0
        history.sum_t[line] = 0.0
        history.sum_tt[line] = 0.0
        history.sum_xx[line] = 0.0
        fill_vector(history.sum_x[line], 0.0)
        fill_vector(history.sum_tx[line], 0.0)


@inline_kernel
def _shift_sums(units: PriorUnits, history: Record, t: float, sample: Array) -> None:
    """Decay the sums, and move their origin to the new sample."""
    history.interval = t - history.time
    dt = history.interval / units.seconds
    exact_decay = math.exp(-dt / HISTORY_PARAMETERS.max_time_constant)
    for line in range(LINE_COUNT):
        decay = max(exact_decay, HISTORY_PARAMETERS.min_decay)
        exact_decay = decay * decay  # the next time constant is half as long
        weight = history.sum_weight[line]
        sum_t = history.sum_t[line]
        sum_xx = history.sum_xx[line]
        for axis in range(len(sample)):
            dx = sample[axis] - history.position[axis]
            sum_x = history.sum_x[line, axis]
            sum_xx += dx * (weight * dx - 2 * sum_x)
            history.sum_tx[line, axis] = decay * (history.sum_tx[line, axis] - dt * sum_x + dx * (weight * dt - sum_t))
            history.sum_x[line, axis] = decay * (sum_x - weight * dx)
        history.sum_tt[line] = decay * (history.sum_tt[line] + dt * (weight * dt - 2 * sum_t))
        history.sum_t[line] = decay * (sum_t - weight * dt)
        history.sum_xx[line] = decay * sum_xx
        history.sum_weight[line] = decay * weight
    history.time = t
    copy_vector(history.position, sample)


@inline_kernel
def compute_line_slope(units: PriorUnits, history: Record, line: int, axis: int) -> float:
    """Return a line's velocity along one axis, in metres per prior unit of time. One sample alone gives 0."""
    mean_time = history.sum_t[line] / history.sum_weight[line]
    time_variance = history.sum_tt[line] - mean_time * history.sum_t[line]
    covariance = history.sum_tx[line, axis] - mean_time * history.sum_x[line, axis]
    if history.has_tracker_velocity:
        time_variance += HISTORY_PARAMETERS.tracker_velocity_weight
        covariance += HISTORY_PARAMETERS.tracker_velocity_weight * history.tracker_velocity[axis] * units.seconds
    return covariance / time_variance if time_variance > 0 else 0.0


@inline_kernel
def fit_line(units: PriorUnits, history: Record, line: int, offset: Array, velocity: Array) -> float:
    """Fill a line's `offset` from the last sample and its `velocity`, and return its rms residual in metres."""
    weight = history.sum_weight[line]
    squared_residual = history.sum_xx[line]
    for axis in range(len(offset)):
        slope = compute_line_slope(units, history, line, axis)
        intercept = (history.sum_x[line, axis] - slope * history.sum_t[line]) / weight
        squared_residual -= weight * intercept**2
        squared_residual += slope * (slope * history.sum_tt[line] - 2 * history.sum_tx[line, axis])
        velocity[axis] = slope
        offset[axis] = intercept
    return math.sqrt(max(squared_residual, 0.0) / weight)
