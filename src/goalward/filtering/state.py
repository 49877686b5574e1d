"""The motion filter's parameters, per-track state and per-sample output."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np


class MotionEvent(IntEnum):
    """What a sample means to the stages after the motion filter."""

    NONE = 0
    """No evidence: the sample was rejected, repeated, or within the deadband of the anchor position."""
    STARTED = 1
    """The track started or restarted."""
    MOVED = 2
    """The agent moved beyond the deadband."""
    DRIFTED = 3
    """The position left the deadband so slowly that the cause is sensor drift."""


class FilterParameters(NamedTuple):
    """The constants of the motion filter that do not depend on the agent."""

    gate_stds: float = 6.0
    """The outlier gate's radius beyond `Agent.arrival_radius`, in measurement standard deviations."""
    gate_speed: float = 2.5
    """The rate at which that radius grows with time, in units of `Agent.speed`."""
    outlier_confirmation_time: float = 0.299
    """Seconds of mutually consistent outliers that restart a track. It is below 0.3 because clocks round."""
    clock_reset_time: float = 1.0
    """Seconds of consecutive late samples that restart a track."""
    clock_reset_sample_count: int = 3
    """The minimum number of those samples."""
    gap_interval_ratio: float = 3.0
    """A gap is at least this many times the longest recent sampling interval."""
    interval_decay: float = 0.97
    """The factor on that longest interval per measurement."""

    noise_window: int = 20
    """The number of residuals in the running estimate of the measurement noise."""
    mean_residual: float = 1.085
    """The mean distance of a noisy sample from the line between its neighbours, in stds per root dimension."""
    noise_reference_interval: float = 0.3
    """`Agent.min_measurement_std` is the noise of a mean over this many seconds."""
    noise_variance_inflation: float = 4.0
    """The factor on the estimated measurement variance in the Kalman update."""
    stop_detection_interval: float = 0.25
    """After this many seconds without a measurement, the agent may have stopped."""
    stop_distance_ratio: float = 2.0
    """It has if the sample is this many times farther from the prediction than from the last position..."""
    stop_margin_stds: float = 4.0
    """...plus this many measurement standard deviations."""
    velocity_smoothing_time: float = 2.0
    """The time constant of `smoothed_velocity` in seconds, which separates drift from slow motion."""

    moving_speed: float = 1.25
    """The speed above which the agent is not stationary, in units of `Agent.turning_speed`."""
    resting_deadband_stds: float = 6.0
    """The deadband of an agent at rest, in measurement standard deviations."""
    moving_deadband_stds: float = 4.0
    """The deadband of a moving agent, in measurement standard deviations."""
    moving_deadband_fraction: float = 0.25
    """The lower bound on the latter, in units of `Agent.min_displacement`."""
    mean_speed_distance: float = 3.0
    """The distance over which the speed is averaged, in units of `Agent.arrival_radius`."""
    heading_distance: float = 3.0
    """The distance over which a slow agent's heading is averaged, in units of `Agent.min_displacement`."""


FILTER_PARAMETERS = FilterParameters()


@cache
def get_motion_dtype(dimensions: int) -> np.dtype:
    """Return the record type of one track's state. A measurement is a sample that the filter accepted."""
    vector = (np.float64, (dimensions,))
    return np.dtype(
        [
            # The Kalman filter. All axes share one 2x2 covariance.
            ("position", *vector),
            ("velocity", *vector),
            ("position_variance", np.float64),
            ("cross_covariance", np.float64),
            ("velocity_variance", np.float64),
            # The last two measurements and the noise estimate.
            ("last_measurement", *vector),
            ("previous_measurement", *vector),
            ("measurement_time", np.float64),
            ("previous_measurement_time", np.float64),
            ("measurement_count", np.int64),
            ("measurement_std", np.float64),
            # The time of the last in-order sample, accepted or not, and the sampling intervals.
            ("sample_time", np.float64),
            ("interval", np.float64),
            ("max_recent_interval", np.float64),
            # The current runs of outliers and of late samples.
            ("last_outlier", *vector),
            ("last_outlier_time", np.float64),
            ("outlier_run_start_time", np.float64),
            ("outlier_run_length", np.int64),
            ("late_run_start_time", np.float64),
            ("late_run_length", np.int64),
            # The anchor is where the last event other than NONE occurred.
            ("anchor_position", *vector),
            ("anchor_measurement", *vector),
            ("anchor_time", np.float64),
            ("displacement", np.float64),
            ("heading", *vector),
            ("smoothed_velocity", *vector),
            ("mean_speed", np.float64),
            ("mean_speed_weight", np.float64),
            ("last_moving_time", np.float64),
            # Diagnostics.
            ("outlier_count", np.int64),
            ("late_count", np.int64),
            ("restart_count", np.int64),
        ]
    )


@cache
def get_kinematics_dtype(dimensions: int) -> np.dtype:
    """Return the record type of the filter's output for one sample, in metres and seconds."""
    vector = (np.float64, (dimensions,))
    return np.dtype(
        [
            ("position", *vector),
            ("velocity", *vector),
            ("heading", *vector),  # its length, at most 1, is the confidence in its direction
            ("anchor_position", *vector),
            ("displacement", np.float64),  # of the last MOVED event
            ("mean_speed", np.float64),
            ("measurement_std", np.float64),
            ("measurement_age", np.float64),  # the time since the last measurement
            ("anchor_age", np.float64),
            ("stationary_duration", np.float64),
            ("event", np.int32),  # a MotionEvent
            ("has_started", np.bool_),  # whether the track has had a finite sample
            ("is_latest", np.bool_),  # whether this sample has the track's latest time
            ("is_outlier", np.bool_),  # whether the gate rejected the latest sample
        ],
        align=True,
    )
