"""Removal of repeated samples and outliers, and splitting at gaps and jumps.

Every distance threshold is relative to statistics of the tracks themselves, so no length scale is assumed.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.statistics import compute_norms, compute_weighted_median, estimate_quantile
from goalward.support.diagnostics import log_counts
from goalward.support.types import Array

_MIN_DURATION = 1e-300  # guards divisions
_MEDIAN_WINDOW = 5  # the number of arguments of `_compute_median_of_five`


class OutlierParameters(NamedTuple):
    """The thresholds that classify samples as bursts, spikes, jumps and gaps."""

    burst_interval: float = 8e-4
    """Seconds. A shorter interval, which even a 1 kHz sensor does not produce, lies within a burst."""
    burst_prevalence: int = 3
    """Bursts are removed only if more than one in this many intervals lies within a burst."""
    burst_period_quantile: float = 0.95
    """The quantile of the intervals that estimates the time between bursts."""
    min_burst_period: float = 20
    """The lower bound on the time between bursts, in `burst_interval`s."""
    max_burst_period: float = 1
    """The upper bound on the time between bursts, in seconds."""
    step_weight_quantile: float = 0.98
    """The quantile of the step lengths that caps a step's weight in the motion statistics."""
    noise_quantile: float = 0.75
    """The quantile of the distances from the running median that estimates the noise."""
    spike_threshold: float = 5.0
    """A spike's minimum distance from the running median, in typical steps plus noise."""
    spike_local_steps: float = 3
    """The addition to that distance, in local steps of the running median."""
    long_step_factor: float = 2
    """A jump or a gap is longer than this many typical steps."""
    long_step_duration: float = 1.0
    """It is also longer than this many seconds of travel at the typical speed. A shorter gap is a pause."""
    long_step_noise_margin: float = 4
    """The addition to both lengths, in multiples of the noise."""
    local_window_radius: int = 3
    """The number of steps on each side from which the local interval and speed are estimated."""
    jump_speed_factor: float = 5.0
    """A jump's minimum speed, in multiples of the larger of the typical and the local speed."""
    jump_noise_margin: float = 6
    """The addition to a jump's minimum length, in multiples of the noise."""
    min_gap_duration: float = 5.0
    """A gap's minimum duration, in seconds. `SubgoalObserver` restarts when the clock moves back by more."""
    min_gap_intervals: float = 5.0
    """A gap's minimum duration, in local intervals."""
    interval_window_radius: int = 16
    """The number of steps on each side among which a logger's long intervals are sought."""
    long_interval_rank: int = 4
    """The rank of the long interval in that window, counted from the longest."""
    min_gap_long_intervals: float = 3
    """A gap's minimum duration, in long intervals."""
    max_excursion_duration: float = 1.0
    """Seconds. The samples between a jump and a jump back within this time are outliers."""
    max_excursion_samples: int = 4
    """So are at most this many samples between two such jumps, whatever their duration."""
    max_return_fraction: float = 0.5
    """The jump back ends within this fraction of the first jump's length from where that started."""


OUTLIER_PARAMETERS = OutlierParameters()


class _MotionStatistics(NamedTuple):
    """Robust statistics of the parts of the tracks that are in motion, in metres and m/s."""

    step_length: float
    speed: float
    noise: float


def clean_samples(samples: Samples, max_gap: float = math.inf) -> Samples:
    """Return `samples` without repeats and outliers, and split at jumps, distant gaps and gaps over `max_gap` s."""
    samples = _remove_repeats(samples, max_gap)
    count_with_outliers = len(samples)

    filtered = _apply_median_filter(samples)
    durations, distances = filtered.compute_steps()
    residuals = compute_norms(samples.positions - filtered.positions)
    statistics = _estimate_motion_statistics(durations, distances, residuals)
    samples = _remove_spikes(samples, distances, residuals, statistics)

    discontinuities = _find_discontinuities(samples, statistics)
    excursions = _find_excursions(samples, discontinuities)
    if len(excursions):
        samples = samples.take(np.delete(np.arange(len(samples)), excursions))
        discontinuities = _find_discontinuities(samples, statistics)

    log_counts("Skipped {}.", {"spike{s}": count_with_outliers - len(samples)})
    log_counts("Split the tracks at {}.", {"jump{s} or distant gap{s}": len(discontinuities)})
    return samples.split_at(discontinuities)


def _remove_repeats(samples: Samples, max_gap: float) -> Samples:
    """Split at gaps over `max_gap` seconds. Drop repeated times and positions, and all but the end of a burst."""
    durations, distances = samples.compute_steps()
    samples = samples.split_at(np.flatnonzero(durations > max_gap))
    is_retained = (durations > 0) & (distances > 0)
    is_retained[:-1] &= ~_detect_bursts(durations)[1:]
    is_retained[samples.first_indices] = True
    if is_retained.all():
        return samples
    return samples.take(np.flatnonzero(is_retained))


def _detect_bursts(durations: Array) -> Array:
    """Return a mask of the steps within bursts.

    Samples that are timestamped on receipt can arrive in bursts, of which only the last has an accurate time.
    """
    parameters = OUTLIER_PARAMETERS
    is_in_burst = (durations > 0) & (durations < parameters.burst_interval)
    if parameters.burst_prevalence * np.count_nonzero(is_in_burst) <= len(durations):
        return np.zeros_like(is_in_burst)
    period = estimate_quantile(durations, parameters.burst_period_quantile)
    min_period = parameters.min_burst_period * parameters.burst_interval
    return is_in_burst & (min_period < period < parameters.max_burst_period)


def _estimate_motion_statistics(durations: Array, distances: Array, residuals: Array) -> _MotionStatistics:
    """Return distance-weighted medians, which stationary periods do not affect.

    The weights are capped, so that jumps, which are rare or isolated, do not dominate.
    """
    parameters = OUTLIER_PARAMETERS
    max_weight = estimate_quantile(distances, parameters.step_weight_quantile) or math.inf
    weights = np.minimum(distances, max_weight)
    adjacent_distances = np.maximum(distances[:-2], distances[2:])
    weights[1:-1] = np.minimum(weights[1:-1], parameters.spike_threshold * adjacent_distances)
    return _MotionStatistics(
        step_length=compute_weighted_median(distances, weights),
        speed=compute_weighted_median(distances / np.maximum(durations, _MIN_DURATION), weights),
        noise=estimate_quantile(residuals, parameters.noise_quantile),
    )


def _remove_spikes(samples: Samples, distances: Array, residuals: Array, statistics: _MotionStatistics) -> Samples:
    """Drop the samples with large `residuals` from the running median, whose step lengths are `distances`."""
    parameters = OUTLIER_PARAMETERS
    typical_deviation = statistics.step_length + statistics.noise
    local_distances = np.minimum(distances, np.append(distances[1:], 0))
    thresholds = parameters.spike_threshold * typical_deviation + parameters.spike_local_steps * local_distances
    is_spike = residuals > thresholds
    if is_spike.any() and typical_deviation > 0:
        return samples.take(np.flatnonzero(~is_spike))
    return samples


def _find_excursions(samples: Samples, discontinuities: Array) -> Array:
    """Return the indices of the samples between a jump and a jump back that follows it shortly."""
    parameters = OUTLIER_PARAMETERS
    departures = discontinuities[:-1]
    returns = discontinuities[1:]
    is_brief = samples.t[returns] - samples.t[departures - 1] < parameters.max_excursion_duration
    has_few_samples = returns - departures <= parameters.max_excursion_samples

    origins = samples.positions[departures - 1]
    jump_lengths = compute_norms(samples.positions[departures] - origins)
    return_offsets = compute_norms(samples.positions[returns] - origins)
    ends_near_origin = return_offsets < parameters.max_return_fraction * jump_lengths

    offsets = samples.offsets
    is_in_one_tracklet = offsets.searchsorted(departures, "right") == offsets.searchsorted(returns, "right")
    is_excursion = (is_brief | has_few_samples) & ends_near_origin & is_in_one_tracklet
    index_ranges = map(np.arange, departures[is_excursion], returns[is_excursion], strict=True)
    return np.concatenate([np.empty(0, np.int64), *index_ranges])


def _find_discontinuities(samples: Samples, statistics: _MotionStatistics) -> Array:
    """Return the indices of the samples that follow a jump, or a gap that ends far from its start."""
    parameters = OUTLIER_PARAMETERS
    durations, distances = samples.compute_steps()
    min_distance = max(
        parameters.long_step_factor * statistics.step_length, parameters.long_step_duration * statistics.speed
    )
    candidates = np.flatnonzero(distances > min_distance + parameters.long_step_noise_margin * statistics.noise)
    if not len(candidates):
        return candidates

    radius = parameters.local_window_radius
    shifts = np.delete(np.arange(-radius, radius + 1), radius)
    neighbours = (candidates[:, None] + shifts).clip(0, len(distances) - 1)
    neighbour_speeds = distances[neighbours] / np.maximum(durations[neighbours], _MIN_DURATION)
    # The second largest value is robust to one more discontinuity in the window.
    local_intervals = np.sort(durations[neighbours], axis=1)[:, -2]
    local_speeds = np.sort(neighbour_speeds, axis=1)[:, -2]

    max_speeds = parameters.jump_speed_factor * np.maximum(statistics.speed, local_speeds)
    max_distances = max_speeds * np.maximum(durations[candidates], local_intervals)
    is_jump = distances[candidates] > max_distances + parameters.jump_noise_margin * statistics.noise
    is_gap = _detect_gaps(durations, candidates, local_intervals)
    return candidates[(is_gap | is_jump) & (local_intervals > 0)]


def _detect_gaps(durations: Array, candidates: Array, local_intervals: Array) -> Array:
    """Return, for each step in `candidates`, whether it lasts much longer than the steps around it."""
    parameters = OUTLIER_PARAMETERS
    min_durations = np.maximum(parameters.min_gap_duration, parameters.min_gap_intervals * local_intervals)
    is_gap = durations[candidates] > min_durations
    radius = parameters.interval_window_radius
    if len(durations) <= 2 * radius:
        return is_gap
    # Some loggers record at irregular intervals, so a gap must also exceed the long intervals of a wider window.
    gaps = candidates[is_gap]
    windows = (gaps[:, None] + np.arange(-radius, radius + 1)) % len(durations)
    long_intervals = np.sort(durations[windows], axis=1)[:, -parameters.long_interval_rank]
    is_gap[is_gap] = durations[gaps] > parameters.min_gap_long_intervals * long_intervals
    return is_gap


def _apply_median_filter(samples: Samples) -> Samples:
    medians = np.empty_like(samples.positions)
    _compute_running_medians(samples.offsets, samples.positions, medians)
    return replace(samples, positions=medians)


@kernel
def _compute_running_medians(offsets: Array, positions: Array, medians: Array) -> None:
    """Write the per-axis median of five samples. The window stays within the tracklet; a shorter one is copied."""
    for tracklet in range(len(offsets) - 1):
        start = offsets[tracklet]
        stop = offsets[tracklet + 1]
        for index in range(start, stop):
            first = min(max(index - _MEDIAN_WINDOW // 2, start), stop - _MEDIAN_WINDOW)
            for axis in range(positions.shape[1]):
                values = positions[:, axis]
                if first < start:
                    medians[index, axis] = values[index]
                else:
                    medians[index, axis] = _compute_median_of_five(
                        values[first], values[first + 1], values[first + 2], values[first + 3], values[first + 4]
                    )


@inline_kernel
def _compute_median_of_five(a: float, b: float, c: float, d: float, e: float) -> float:
    # These are the middle two of the first four values, in either order.
    larger_minimum = max(min(a, b), min(c, d))
    smaller_maximum = min(max(a, b), max(c, d))
    lower = min(larger_minimum, smaller_maximum)
    upper = max(larger_minimum, smaller_maximum)
    return max(lower, min(upper, e))
