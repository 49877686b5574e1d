"""A constant-velocity Kalman filter that estimates its own measurement noise."""

import math

from goalward.filtering.state import FILTER_PARAMETERS
from goalward.numerics.jit import inline_kernel
from goalward.numerics.vectors import copy_vector, fill_vector
from goalward.support.types import Array, Record


@inline_kernel
def reset_velocity(agent: Record, state: Record) -> None:
    """Set the velocity to its prior, a zero-mean Gaussian with standard deviation `agent.speed`."""
    fill_vector(state.velocity, 0.0)
    state.cross_covariance = 0.0
    state.velocity_variance = agent.speed**2


@inline_kernel
def compute_innovation_norm(state: Record, dt: float, measurement: Array) -> float:
    """Return the distance from `measurement` to the position predicted `dt` seconds after the last measurement."""
    squared_norm = 0.0
    for axis in range(len(state.position)):
        squared_norm += (measurement[axis] - state.position[axis] - state.velocity[axis] * dt) ** 2
    return math.sqrt(squared_norm)


@inline_kernel
def update_noise_estimate(state: Record, t: float, measurement: Array) -> None:
    """Update `measurement_std` with the last measurement's residual from the line between its two neighbours."""
    if state.measurement_count > 1:
        start_time = state.previous_measurement_time
        fraction = (state.measurement_time - start_time) / (t - start_time)
        squared_residual = 0.0
        for axis in range(len(measurement)):
            start = state.previous_measurement[axis]
            interpolated = start + fraction * (measurement[axis] - start)
            squared_residual += (interpolated - state.last_measurement[axis]) ** 2
        sample_std = math.sqrt(squared_residual / len(measurement)) / FILTER_PARAMETERS.mean_residual
        window = min(state.measurement_count - 1, FILTER_PARAMETERS.noise_window)
        state.measurement_std += (sample_std - state.measurement_std) / window
    state.previous_measurement_time = state.measurement_time
    copy_vector(state.previous_measurement, state.last_measurement)
    state.measurement_count += 1


@inline_kernel
def update_kalman_state(agent: Record, state: Record, dt: float, measurement: Array) -> None:
    """Run one predict and update step over `dt` seconds.

    Per axis, the transition is F = [[1, dt], [0, 1]] and the process noise is Q = q [[dt³/3, dt²/2], [dt²/2, dt]],
    with q = `agent.process_noise_density`. Only the position is measured.
    """
    process_noise = agent.process_noise_density * dt
    velocity_term = dt * (state.velocity_variance + process_noise * (1 / 3))
    position_variance = state.position_variance + dt * (2 * state.cross_covariance + velocity_term)
    cross_covariance = state.cross_covariance + dt * (state.velocity_variance + process_noise * 0.5)

    # The lower bound grows with the sample rate, so that the filter's lag is the same at every rate.
    min_variance = agent.min_measurement_std**2 * max(1.0, FILTER_PARAMETERS.noise_reference_interval / dt)
    measurement_variance = max(min_variance, FILTER_PARAMETERS.noise_variance_inflation * state.measurement_std**2)
    innovation_precision = 1 / (position_variance + measurement_variance)
    position_gain = position_variance * innovation_precision
    velocity_gain = cross_covariance * innovation_precision
    smoothing_gain = dt / (dt + FILTER_PARAMETERS.velocity_smoothing_time)

    for axis in range(len(state.position)):
        innovation = measurement[axis] - state.position[axis] - state.velocity[axis] * dt
        state.position[axis] = measurement[axis] - (1 - position_gain) * innovation
        state.velocity[axis] += velocity_gain * innovation
        state.smoothed_velocity[axis] += smoothing_gain * (state.velocity[axis] - state.smoothed_velocity[axis])
    state.position_variance = position_variance * (1 - position_gain)
    state.cross_covariance = cross_covariance * (1 - position_gain)
    state.velocity_variance += process_noise - velocity_gain * cross_covariance
