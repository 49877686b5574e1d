"""The rules for outliers, gaps and out-of-order samples in live data."""

from goalward.filtering.state import FILTER_PARAMETERS
from goalward.numerics.jit import inline_kernel, shared_function
from goalward.numerics.vectors import compute_distance, copy_vector
from goalward.support.types import Array, Record


@shared_function
def is_clock_reset(t: float, latest_time: float, timeout: float) -> bool:
    """Return whether `t` is so far before `latest_time` that the clock jumped back, as when a bag loops."""
    return latest_time - t > timeout


@shared_function
def is_new_time(t: float, latest_time: float, timeout: float) -> bool:
    """Return whether `t` replaces `latest_time` on a clock: it is later, or the clock was reset."""
    return t > latest_time or is_clock_reset(t, latest_time, timeout)


@inline_kernel
def compute_gate_radius(agent: Record, state: Record, dt: float) -> float:
    """Return the largest plausible displacement over `dt` seconds, in metres."""
    noise_radius = agent.arrival_radius + FILTER_PARAMETERS.gate_stds * state.measurement_std
    return noise_radius + FILTER_PARAMETERS.gate_speed * agent.speed * dt


@inline_kernel
def register_late_sample(agent: Record, state: Record, t: float) -> bool:
    """Count a sample that precedes the track's latest, and return whether the track must restart."""
    if state.late_run_length == 0:
        state.late_run_start_time = t
    state.late_run_length += 1
    is_sustained = (
        state.late_run_length >= FILTER_PARAMETERS.clock_reset_sample_count
        and t - state.late_run_start_time > FILTER_PARAMETERS.clock_reset_time
    )
    if is_sustained or is_clock_reset(t, state.sample_time, agent.track_timeout):
        return True
    state.late_count += 1
    return False


@inline_kernel
def register_interval(agent: Record, state: Record, dt: float, distance: float) -> bool:
    """Record `dt` seconds since the last measurement, and return whether they are a gap that restarts the track.

    A gap exceeds the timeout, is long for this logger, and ends `distance` away, outside the gate.
    """
    min_gap = FILTER_PARAMETERS.gap_interval_ratio * max(state.interval, state.max_recent_interval)
    state.max_recent_interval = max(min(dt, min_gap), FILTER_PARAMETERS.interval_decay * state.max_recent_interval)
    is_gap = dt > agent.track_timeout and dt > min_gap and distance > compute_gate_radius(agent, state, 0.0)
    if is_gap and state.measurement_count == 1:
        state.interval = dt  # two consecutive gaps are the sampling interval
    return is_gap


@inline_kernel
def register_outlier(agent: Record, state: Record, t: float, sample: Array) -> bool:
    """Count a sample outside the gate, and return whether consistent outliers show that the track must restart."""
    gate_radius = compute_gate_radius(agent, state, t - state.last_outlier_time)
    if state.outlier_run_length == 0 or compute_distance(state.last_outlier, sample) > gate_radius:
        state.outlier_run_start_time = t
        state.outlier_run_length = 0
    elif t - state.outlier_run_start_time >= FILTER_PARAMETERS.outlier_confirmation_time:
        state.outlier_count -= state.outlier_run_length
        return True
    state.last_outlier_time = t
    copy_vector(state.last_outlier, sample)
    state.outlier_run_length += 1
    state.outlier_count += 1
    return False
