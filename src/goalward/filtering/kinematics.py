"""The deadband, the heading and the mean speed, which are derived from the Kalman state."""

import math

from goalward.filtering.state import FILTER_PARAMETERS, MotionEvent
from goalward.numerics.jit import inline_kernel
from goalward.numerics.vectors import compute_distance, compute_dot, compute_norm, copy_vector
from goalward.support.types import Array, Record


@inline_kernel
def set_anchor(state: Record) -> None:
    """Move the centre of the deadband to the current position."""
    state.anchor_time = state.measurement_time
    copy_vector(state.anchor_position, state.position)
    copy_vector(state.anchor_measurement, state.last_measurement)


@inline_kernel
def update_kinematics(agent: Record, state: Record) -> MotionEvent:
    """Classify the displacement from the anchor after a measurement, and update the heading and the mean speed."""
    moving_speed = FILTER_PARAMETERS.moving_speed * agent.turning_speed
    if compute_dot(state.velocity, state.velocity) > moving_speed**2:
        state.last_moving_time = state.measurement_time

    # The measurement must leave the deadband too, because the filtered position overshoots a stop.
    deadband = _compute_deadband(agent, state)
    displacement = compute_distance(state.position, state.anchor_position)
    if displacement < deadband or compute_distance(state.last_measurement, state.anchor_measurement) < deadband:
        return MotionEvent.NONE

    speed = compute_norm(state.velocity)
    duration = state.measurement_time - state.anchor_time
    sustained_speed = min(displacement / duration, compute_norm(state.smoothed_velocity))
    if speed < agent.turning_speed and sustained_speed < agent.drift_speed:
        set_anchor(state)
        return MotionEvent.DRIFTED

    state.displacement = displacement
    _update_mean_speed(agent, state, speed)
    _update_heading(agent, state, speed)
    set_anchor(state)
    return MotionEvent.MOVED


@inline_kernel
def _compute_deadband(agent: Record, state: Record) -> float:
    if compute_dot(state.velocity, state.heading) > agent.turning_speed:
        min_deadband = FILTER_PARAMETERS.moving_deadband_fraction * agent.min_displacement
        return max(min_deadband, FILTER_PARAMETERS.moving_deadband_stds * state.measurement_std)
    return max(agent.min_displacement, FILTER_PARAMETERS.resting_deadband_stds * state.measurement_std)


@inline_kernel
def _update_mean_speed(agent: Record, state: Record, speed: float) -> None:
    """Update an exponential moving average over distance, with a correction for its start."""
    averaging_distance = FILTER_PARAMETERS.mean_speed_distance * agent.arrival_radius
    gain = state.displacement / (state.displacement + averaging_distance)
    state.mean_speed_weight += gain * (1 - state.mean_speed_weight)
    state.mean_speed += gain / state.mean_speed_weight * (speed - state.mean_speed)


@inline_kernel
def _update_heading(agent: Record, state: Record, speed: float) -> None:
    """Set heading = w v / |v| + (1 - w) h, with w = |v|⁴ / (|v|⁴ + (turning_speed + speed deficit)⁴).

    h is a moving average of the directions of the last displacements. An agent that stops therefore keeps its
    heading, and the heading of one that moves back and forth shrinks toward zero.
    """
    speed_deficit = max(0.0, state.mean_speed - speed)
    velocity_weight = speed**4 / (speed**4 + (agent.turning_speed + speed_deficit) ** 4)
    velocity_factor = velocity_weight / max(speed, 1e-12)
    gain = state.displacement / (state.displacement + FILTER_PARAMETERS.heading_distance * agent.min_displacement)
    for axis in range(len(state.heading)):
        offset = state.position[axis] - state.anchor_position[axis]
        mean_direction = (1 - gain) * state.heading[axis] + gain / state.displacement * offset
        state.heading[axis] = velocity_factor * state.velocity[axis] + (1 - velocity_weight) * mean_direction


@inline_kernel
def discretize_heading(heading: Array, bin_count: int) -> tuple[float, float]:
    """Return the planar heading as a non-negative fractional bin index, and the confidence in it from 0 to 1."""
    dx = heading[0]
    dy = heading[1]
    return (math.atan2(dy, dx) / (2 * math.pi) + 1) * bin_count, min(dx * dx + dy * dy, 1.0)
