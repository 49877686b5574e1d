"""The first stage of the pipeline: gate, predict and update, once per sample and in any dimension."""

import math
from collections.abc import Callable

import numpy as np

from goalward.agent import Agent
from goalward.filtering.batch import FilteredBatch, SampleBatch
from goalward.filtering.gating import compute_gate_radius, register_interval, register_late_sample, register_outlier
from goalward.filtering.kalman import (
    compute_innovation_norm,
    reset_velocity,
    update_kalman_state,
    update_noise_estimate,
)
from goalward.filtering.kinematics import set_anchor, update_kinematics
from goalward.filtering.state import FILTER_PARAMETERS, MotionEvent, get_kinematics_dtype, get_motion_dtype
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import compute_distance, copy_vector, fill_vector
from goalward.support.types import Array, Record


class MotionFilter:
    """Turns noisy samples into kinematics. Its state is one record of `get_motion_dtype` per track."""

    def __init__(self, agent: Agent, dimensions: int) -> None:
        self._agent_records = agent.to_record()
        self._dimensions = dimensions
        self._kernel = TypedKernel(_filter_samples)

    def init(self, track_count: int) -> Array:
        """Return the state of `track_count` tracks that have had no sample."""
        return np.zeros(track_count, get_motion_dtype(self._dimensions))

    def bind_step(self, state: Array, samples: SampleBatch) -> tuple[Callable[[], None], FilteredBatch]:
        """Return a call that updates `state` with `samples`, and the batch whose kinematics that call fills."""
        kinematics = np.empty(len(samples.times), get_kinematics_dtype(self._dimensions))
        arrays = samples.track_indices, samples.times, samples.measurements
        return self._kernel.bind(self._agent_records, state, *arrays, kinematics), FilteredBatch(*samples, kinematics)

    def step(self, state: Array, samples: SampleBatch) -> FilteredBatch:
        """Update `state` with `samples`, and return them with their kinematics."""
        run_filter, batch = self.bind_step(state, samples)
        run_filter()
        return batch

    def count_diagnostics(self, state: Array) -> dict[str, int]:
        """Return the numbers of skipped samples and of restarts, summed over the tracks."""
        return {
            "skipped spike": int(state["outlier_count"].sum()),
            "skipped late sample": int(state["late_count"].sum()),
            "restart": int(state["restart_count"].sum()),
        }


@kernel
def _filter_samples(
    agents: Array, states: Array, track_indices: Array, times: Array, measurements: Array, kinematics: Array
) -> None:
    for row in range(len(times)):
        state = states[track_indices[row]]
        event = _update_motion_filter(agents[0], state, times[row], measurements[row])
        _write_kinematics(state, event, times[row], kinematics[row])


@inline_kernel
def _write_kinematics(state: Record, event: MotionEvent, t: float, output: Record) -> None:
    """Fill a record of `get_kinematics_dtype` from a track's state after its sample at time `t`."""
    output.event = event
    output.has_started = state.measurement_count > 0
    output.is_latest = state.sample_time == t
    output.is_outlier = state.outlier_run_length > 0 and state.last_outlier_time == state.sample_time
    copy_vector(output.position, state.position)
    copy_vector(output.velocity, state.velocity)
    copy_vector(output.heading, state.heading)
    copy_vector(output.anchor_position, state.anchor_position)
    output.displacement = state.displacement
    output.mean_speed = state.mean_speed
    output.measurement_std = state.measurement_std
    output.measurement_age = state.sample_time - state.measurement_time
    output.anchor_age = state.sample_time - state.anchor_time
    output.stationary_duration = state.sample_time - state.last_moving_time


@inline_kernel
def _update_motion_filter(agent: Record, state: Record, t: float, sample: Array) -> MotionEvent:
    step_length = compute_distance(state.last_measurement, sample)
    if not math.isfinite(t + step_length):
        return MotionEvent.NONE
    if state.measurement_count == 0:
        return _start_track(agent, state, t, sample)
    if t <= state.sample_time:
        if t < state.sample_time and register_late_sample(agent, state, t):
            return _restart_track(agent, state, t, sample)
        return MotionEvent.NONE
    if t - state.sample_time > agent.max_gap:
        return _restart_track(agent, state, t, sample)
    state.sample_time = t
    state.late_run_length = 0
    if step_length == 0:
        return MotionEvent.NONE  # the sensor repeats its last position between measurements

    dt = t - state.measurement_time
    distance = compute_distance(state.position, sample)
    innovation_norm = compute_innovation_norm(state, dt, sample)
    if register_interval(agent, state, dt, distance):
        return _restart_track(agent, state, t, sample)
    if min(innovation_norm, distance) > compute_gate_radius(agent, state, dt):
        if register_outlier(agent, state, t, sample):
            return _restart_track(agent, state, t, sample)
        return MotionEvent.NONE

    state.outlier_run_length = 0
    state.interval = dt
    if _has_stopped(state, dt, distance, innovation_norm):
        reset_velocity(agent, state)  # otherwise the stop would be filtered as a reversal
    update_noise_estimate(state, t, sample)
    update_kalman_state(agent, state, dt, sample)
    state.measurement_time = t
    copy_vector(state.last_measurement, sample)
    return update_kinematics(agent, state)


@inline_kernel
def _has_stopped(state: Record, dt: float, distance: float, innovation_norm: float) -> bool:
    margin = FILTER_PARAMETERS.stop_margin_stds * state.measurement_std
    min_innovation_norm = FILTER_PARAMETERS.stop_distance_ratio * distance + margin
    return dt > FILTER_PARAMETERS.stop_detection_interval and innovation_norm > min_innovation_norm


@inline_kernel
def _start_track(agent: Record, state: Record, t: float, sample: Array) -> MotionEvent:
    state.measurement_time = t
    state.sample_time = t
    state.last_moving_time = t
    copy_vector(state.position, sample)
    copy_vector(state.last_measurement, sample)
    fill_vector(state.heading, 0.0)
    fill_vector(state.smoothed_velocity, 0.0)
    state.position_variance = agent.min_measurement_std**2
    state.measurement_count = 1
    state.measurement_std = 0.0
    state.outlier_run_length = 0
    state.late_run_length = 0
    state.mean_speed_weight = 0.0
    reset_velocity(agent, state)
    set_anchor(state)
    return MotionEvent.STARTED


@inline_kernel
def _restart_track(agent: Record, state: Record, t: float, sample: Array) -> MotionEvent:
    state.restart_count += 1
    return _start_track(agent, state, t, sample)
