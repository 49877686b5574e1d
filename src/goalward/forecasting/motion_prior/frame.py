"""The agent's frame, and the features of its history.

The frame's origin is the last sample, its x axis is the direction of motion, and its unit of length grows with the
speed. Features are therefore invariant to translation and rotation, and nearly so to speed.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from goalward.forecasting.motion_prior.history import FAST_LINE, LINE_COUNT, SLOW_LINE, fit_line
from goalward.forecasting.motion_prior.layout import HISTORY_LAYOUT, OFFSET_CANDIDATE_COUNT, VELOCITY_CANDIDATE_COUNT
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import compute_dot, compute_norm, copy_vector, fill_vector
from goalward.support.types import Array, Record

_FIRST_SCALAR = 2 * HISTORY_LAYOUT.vector_count
_MIN_DIRECTION_NORM = 1e-6


class FrameParameters(NamedTuple):
    """How the features are scaled, in prior units. The shipped weights were trained with these values."""

    resting_scale: float = 0.4
    scale_per_speed: float = 0.6
    """The frame's unit of length is `resting_scale + scale_per_speed * rms speed`."""
    slow_direction_weight: float = 0.1
    """The weight of the slow velocity in the x axis, which keeps the axis defined at a stop."""
    detail_gain: float = 20.0
    """The factor on offsets and on differences of velocities, which are small."""
    min_std: float = 0.003
    """The offset under the logarithm of a residual or a standard deviation."""
    typical_velocity_std: float = 0.15
    typical_position_std: float = 0.04
    """A tracker's standard deviations are relative to these, in the frame's unit of length."""
    max_age: float = 20.0
    min_interval: float = 0.04
    max_interval: float = 2.0
    """The ranges to which the track's age and the sampling interval are clamped."""


FRAME_PARAMETERS = FrameParameters()


@cache
def get_frame_dtype(dimensions: int) -> np.dtype:
    """Return the record type of an agent's frame. Velocities are in metres per prior unit of time."""
    vector = (np.float64, (dimensions,))
    return np.dtype(
        [
            ("time", np.float64),
            ("origin", *vector),
            ("x_axis", *vector),
            ("y_axis", *vector),
            ("scale", np.float64),  # in metres
            ("speed", np.float64),  # of the fast line, in units of `scale`
            ("offsets", np.float64, (LINE_COUNT, dimensions)),
            ("velocities", np.float64, (LINE_COUNT, dimensions)),
        ]
    )


class HistoryFeatures(NamedTuple):
    frames: Array
    """[track]: records of `get_frame_dtype`."""
    features: Array
    offset_candidates: Array
    velocity_candidates: Array


class HistoryEncoder:
    """Computes the frames and the history features of tracks with `dimensions` axes."""

    def __init__(self, units: PriorUnits, dimensions: int) -> None:
        self._units = units
        self._frame_dtype = get_frame_dtype(dimensions)
        self._kernel = TypedKernel(_encode_histories)

    def encode_histories(self, histories: Array, track_indices: Array) -> HistoryFeatures:
        """Return the features of the tracks `track_indices`, each of which has had a sample."""
        count = len(track_indices)
        result = HistoryFeatures(
            np.empty(count, self._frame_dtype),
            np.empty((count, HISTORY_LAYOUT.size), np.float32),
            np.zeros((count, OFFSET_CANDIDATE_COUNT, 2), np.float32),
            np.zeros((count, VELOCITY_CANDIDATE_COUNT, 2), np.float32),
        )
        self._kernel(self._units, histories, track_indices, *result)
        return result


@inline_kernel
def compress_value(value: float) -> float:
    """Return an odd function that is linear near 0 and grows as the square root."""
    return value / math.sqrt(1 + abs(value))


@inline_kernel
def write_vector(frame: Record, dx: float, dy: float, gain: float, features: Array, vector_index: int) -> None:
    """Rotate the planar vector (dx, dy) into the frame, multiply it by `gain`, and store it compressed."""
    features[2 * vector_index] = compress_value(gain * (dx * frame.x_axis[0] + dy * frame.x_axis[1]))
    features[2 * vector_index + 1] = compress_value(gain * (dx * frame.y_axis[0] + dy * frame.y_axis[1]))


@kernel
def _encode_histories(
    units: PriorUnits,
    histories: Array,
    track_indices: Array,
    frames: Array,
    features: Array,
    offset_candidates: Array,
    velocity_candidates: Array,
) -> None:
    for row in range(len(track_indices)):
        history = histories[track_indices[row]]
        frame = frames[row]
        residuals = features[row, _FIRST_SCALAR:]
        for line in range(LINE_COUNT):
            residuals[line] = fit_line(units, history, line, frame.offsets[line], frame.velocities[line])
        _set_frame(units, history, frame)
        for line in range(LINE_COUNT):
            residuals[line] = _encode_std(residuals[line] / frame.scale)
            _project_vector(frame, frame.offsets[line], 1 / frame.scale, offset_candidates[row, line])
            _project_vector(frame, frame.velocities[line], 1 / frame.scale, velocity_candidates[row, line])
        if history.has_tracker_velocity:
            gain = units.seconds / frame.scale
            _project_vector(frame, history.tracker_velocity, gain, velocity_candidates[row, LINE_COUNT])
        _write_vectors(history, offset_candidates[row], velocity_candidates[row], features[row])
        _write_scalars(units, history, frame, features[row, _FIRST_SCALAR + LINE_COUNT :])


@inline_kernel
def _set_frame(units: PriorUnits, history: Record, frame: Record) -> None:
    frame.time = history.time
    copy_vector(frame.origin, history.position)
    total_squared_speed = 0.0
    for line in range(1, FAST_LINE + 1):
        total_squared_speed += compute_dot(frame.velocities[line], frame.velocities[line])
    rms_speed = math.sqrt(total_squared_speed / FAST_LINE)
    frame.scale = FRAME_PARAMETERS.resting_scale * units.metres + FRAME_PARAMETERS.scale_per_speed * rms_speed
    frame.speed = compute_norm(frame.velocities[FAST_LINE]) / frame.scale

    dimensions = len(frame.origin)
    for axis in range(dimensions):
        slow_velocity = frame.velocities[SLOW_LINE, axis]
        frame.x_axis[axis] = frame.velocities[FAST_LINE, axis] + FRAME_PARAMETERS.slow_direction_weight * slow_velocity
    _normalize_axis(frame.x_axis, frame.scale, 0)
    # The y axis lies in the plane of the first two coordinates, which is horizontal.
    fill_vector(frame.y_axis, 0.0)
    if dimensions > 1:
        frame.y_axis[0] = -frame.x_axis[1]
        frame.y_axis[1] = frame.x_axis[0]
        _normalize_axis(frame.y_axis, 1.0, 1)


@inline_kernel
def _normalize_axis(direction: Array, scale: float, default_axis: int) -> None:
    norm = compute_norm(direction)
    for axis in range(len(direction)):
        if norm > _MIN_DIRECTION_NORM * scale:
            direction[axis] /= norm
        else:
            direction[axis] = axis == default_axis


@inline_kernel
def _project_vector(frame: Record, vector: Array, gain: float, projection: Array) -> None:
    projection[0] = gain * compute_dot(vector, frame.x_axis)
    projection[1] = gain * compute_dot(vector, frame.y_axis)


@inline_kernel
def _write_vectors(history: Record, offsets: Array, velocities: Array, features: Array) -> None:
    """Per line: its velocity, its offset, and the change of velocity from the next slower line."""
    gain = FRAME_PARAMETERS.detail_gain
    for axis in range(2):
        for line in range(LINE_COUNT):
            slower_line = line - 1 if line > 0 else FAST_LINE
            features[6 * line + axis] = compress_value(velocities[line, axis])
            features[6 * line + 2 + axis] = compress_value(compress_value(gain * offsets[line, axis]))
            change = velocities[line, axis] - velocities[slower_line, axis]
            features[6 * line + 4 + axis] = compress_value(compress_value(gain * change))
        tracker_innovation = (velocities[LINE_COUNT, axis] - velocities[FAST_LINE, axis]) * history.has_tracker_velocity
        features[6 * LINE_COUNT + axis] = compress_value(compress_value(gain * tracker_innovation))


@inline_kernel
def _write_scalars(units: PriorUnits, history: Record, frame: Record, features: Array) -> None:
    parameters = FRAME_PARAMETERS
    age = min((history.time - history.start_time) / units.seconds, parameters.max_age)
    interval = min(history.interval / units.seconds, parameters.max_interval)
    features[0] = math.log(frame.scale / units.metres)
    features[1] = math.log(age + parameters.min_interval) / 2
    features[2] = math.log(max(interval, parameters.min_interval)) + 1
    features[3] = history.sample_count == 1
    features[4] = history.sample_count == 2
    features[5] = history.has_tracker_velocity
    velocity_std = history.tracker_velocity_std * units.seconds / frame.scale
    features[6] = _encode_tracker_std(velocity_std, parameters.typical_velocity_std)
    features[7] = _encode_tracker_std(history.tracker_position_std / frame.scale, parameters.typical_position_std)


@inline_kernel
def _encode_tracker_std(std: float, typical_std: float) -> float:
    """An unknown standard deviation, which is 0, counts as typical."""
    return min(max(math.log(std / typical_std), -3.0), 5.0) if std > 0 else 0.0


@inline_kernel
def _encode_std(std: float) -> float:
    return math.log(std / FRAME_PARAMETERS.min_std + 1) / 2 - 1
