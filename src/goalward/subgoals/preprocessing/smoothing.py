"""Moving-average smoothing, with estimates of the noise, the speed and the stationary time."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import compute_distance
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.statistics import compute_weighted_median, estimate_quantile
from goalward.support.types import Array

# These guard divisions.
_MIN_DURATION = 1e-100
_MIN_DIVISOR = 1e-300


class SmoothingParameters(NamedTuple):
    """The constants of the window search and of the stationarity test."""

    max_validation_samples: int = 2000
    """The number of samples per tracklet on which a window is cross-validated."""
    max_radius_ratio: int = 4
    """The search ends at about this multiple of the best window radius so far."""
    speed_window: float = 0.4
    """The seconds on each side of a step over which its speed is measured."""
    step_weight_quantile: float = 0.99
    """The quantile of the step lengths that caps a step's weight in the typical speed."""
    speed_noise_factor: float = 1.5
    """The standard deviation of a step's length, in standard deviations of the noise over the window's size."""
    stationary_speed_stds: float = 2
    """The stationary threshold, in standard deviations of the speed."""
    min_stationary_divisor: float = 6
    """The threshold is at least the typical speed divided by this."""
    max_stationary_divisor: float = 3
    """The threshold is at most the typical speed divided by this."""
    moving_speed_factor: float = 2
    """A step's stationary fraction falls linearly from 1 to 0 over the last threshold below this many thresholds."""


SMOOTHING_PARAMETERS = SmoothingParameters()


@dataclass(frozen=True)
class SmoothedTrajectory:
    """Smoothed tracklets, with their noise, speeds and stationary periods."""

    samples: Samples
    """With smoothed positions and the original times."""
    noise_std: float
    """The standard deviation of a measurement about the trajectory, per axis, in metres."""
    tracklet_speeds: Array
    """[sample]: the typical speed of its tracklet while moving, in m/s."""
    stationary_durations: Array
    """[sample]: the seconds spent stationary since the previous sample."""

    @cached_property
    def typical_speed(self) -> float:
        """The distance-weighted median of the tracklets' speeds, in m/s."""
        _, distances = self.samples.compute_steps()
        return compute_weighted_median(self.tracklet_speeds, distances)

    def translate(self, shifts: Array) -> SmoothedTrajectory:
        """Return the trajectory displaced by `shifts` [row of the source tracks, axis]."""
        positions = self.samples.positions + shifts[self.samples.rows]
        return replace(self, samples=replace(self.samples, positions=positions))

    def take_excerpt(self, max_count: int) -> SmoothedTrajectory:
        """Return at most `max_count` samples, in evenly spaced contiguous runs."""
        samples, indices = self.samples.take_excerpt(max_count)
        return SmoothedTrajectory(
            samples, self.noise_std, self.tracklet_speeds[indices], self.stationary_durations[indices]
        )


def smooth_samples(samples: Samples) -> SmoothedTrajectory:
    """Replace each position by the mean of the 2 r + 1 samples around it.

    Each tracklet's radius r minimises the leave-one-out error of predicting a sample from r neighbours on each side.
    """
    sample_counts = np.diff(samples.offsets)
    tracklet_indices = samples.tracklet_indices
    # Column 0 is the time. Values are relative to their tracklet's start, so the prefix sums keep their precision.
    values = np.column_stack([samples.t, samples.positions])
    origins = values[samples.first_indices][tracklet_indices]
    values -= origins
    prefix_sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(0)])

    radii = np.zeros(len(sample_counts), np.int64)
    squared_errors = np.zeros(len(sample_counts))
    _select_window_radii(samples.offsets, values, prefix_sums, radii, squared_errors)
    _apply_moving_average(samples.offsets, prefix_sums, radii, values)
    smoothed = replace(samples, positions=values[:, 1:] + origins[:, 1:])
    squared_error = compute_weighted_median(squared_errors, np.maximum(sample_counts - 2, 0))
    noise_std = math.sqrt(squared_error / samples.axis_count)

    window_speeds = np.zeros(len(samples))
    _measure_window_speeds(samples.offsets, values, window_speeds)
    durations, distances = smoothed.compute_steps()
    tracklet_speeds = _estimate_tracklet_speeds(samples.offsets, tracklet_indices, window_speeds, distances)
    tracklet_speeds = tracklet_speeds[tracklet_indices]

    positive_durations = np.maximum(durations, _MIN_DURATION)
    step_speeds = _estimate_step_speeds(samples, values[:, 0], positive_durations, distances, window_speeds)
    step_noise = (noise_std / (2 * radii + 1))[tracklet_indices]
    speed_stds = step_noise / positive_durations * SMOOTHING_PARAMETERS.speed_noise_factor
    stationary_durations = durations * _compute_stationary_fractions(step_speeds, speed_stds, tracklet_speeds)
    return SmoothedTrajectory(smoothed, noise_std, tracklet_speeds, stationary_durations)


def _estimate_tracklet_speeds(offsets: Array, tracklet_indices: Array, speeds: Array, distances: Array) -> Array:
    """Return each tracklet's median of `speeds` [sample], weighted by distance times speed."""
    max_distance = estimate_quantile(distances, SMOOTHING_PARAMETERS.step_weight_quantile) or math.inf
    weights = np.minimum(distances, max_distance) * speeds
    order = np.lexsort((speeds, tracklet_indices))
    cumulative_weights = np.append(0, weights[order].cumsum())
    median_weights = (cumulative_weights[offsets[:-1]] + cumulative_weights[offsets[1:]]) / 2
    median_ranks = np.searchsorted(cumulative_weights, median_weights) - 1
    return speeds[order[median_ranks.clip(offsets[:-1], offsets[1:] - 1)]]


def _estimate_step_speeds(
    raw_samples: Samples, smoothed_times: Array, durations: Array, distances: Array, window_speeds: Array
) -> Array:
    """Return the speed of each step of the smoothed trajectory, whose steps have `durations` and `distances`.

    Smoothing equalises the step lengths, so a long interval counts as slow only if the raw step is short too.
    """
    smoothed_durations = np.maximum(np.diff(smoothed_times, prepend=0), _MIN_DURATION)
    speeds = np.minimum(window_speeds, distances / smoothed_durations)
    speeds *= np.maximum(smoothed_durations / durations, 1)
    _, raw_distances = raw_samples.compute_steps()
    return np.minimum(speeds, np.maximum(distances, raw_distances) / durations)


def _compute_stationary_fractions(speeds: Array, speed_stds: Array, typical_speeds: Array) -> Array:
    """Return the fraction in [0, 1] of each step's duration that counts as stationary."""
    parameters = SMOOTHING_PARAMETERS
    thresholds = np.clip(
        parameters.stationary_speed_stds * speed_stds,
        typical_speeds / parameters.min_stationary_divisor,
        typical_speeds / parameters.max_stationary_divisor,
    )
    return np.clip(parameters.moving_speed_factor - speeds / np.maximum(thresholds, _MIN_DIVISOR), 0, 1)


@kernel
def _select_window_radii(offsets: Array, values: Array, prefix_sums: Array, radii: Array, errors: Array) -> None:
    """Write each tracklet's best radius among 1, 2, 3, 5, 8, ... and the squared noise that it implies."""
    for tracklet in range(len(radii)):
        start = offsets[tracklet]
        stop = offsets[tracklet + 1]
        radius = 1
        while 2 * radius < stop - start and radius <= SMOOTHING_PARAMETERS.max_radius_ratio * radii[tracklet] + 1:
            error = _compute_leave_one_out_error(values, prefix_sums, start, stop, radius)
            if radius == 1 or error < errors[tracklet]:
                radii[tracklet] = radius
                errors[tracklet] = error
            radius += (radius + 1) // 2
        # The prediction from 2 r neighbours adds 1 / (2 r) of the noise variance to the error.
        errors[tracklet] /= 1 + 0.5 / max(radii[tracklet], 1)


@inline_kernel
def _compute_leave_one_out_error(values: Array, prefix_sums: Array, start: int, stop: int, radius: int) -> float:
    """Return the mean squared residual of interpolating a sample, in time, between the means of its two sides."""
    stride = (stop - start) // SMOOTHING_PARAMETERS.max_validation_samples + 1
    total_error = 0.0
    sample_count = 0
    for index in range(start + 1, stop - 1, stride):
        side_count = min(radius, index - start, stop - 1 - index)
        sum_before, sum_after = _sum_each_side(prefix_sums, index, side_count, 0)
        fraction = (values[index, 0] * side_count - sum_before) / max(sum_after - sum_before, _MIN_DIVISOR)
        fraction = min(max(fraction, 0.0), 1.0)
        for column in range(1, values.shape[1]):
            sum_before, sum_after = _sum_each_side(prefix_sums, index, side_count, column)
            prediction = (sum_before + fraction * (sum_after - sum_before)) / side_count
            total_error += (values[index, column] - prediction) ** 2
        sample_count += 1
    return total_error / sample_count


@inline_kernel
def _sum_each_side(prefix_sums: Array, index: int, count: int, column: int) -> tuple[float, float]:
    """Return the sums of `column` over the `count` samples before `index` and the `count` samples after it."""
    sum_before = prefix_sums[index, column] - prefix_sums[index - count, column]
    sum_after = prefix_sums[index + 1 + count, column] - prefix_sums[index + 1, column]
    return sum_before, sum_after


@kernel
def _apply_moving_average(offsets: Array, prefix_sums: Array, radii: Array, values: Array) -> None:
    """Smooth `values` [sample, time and axes] in place, with windows that shrink toward a tracklet's ends."""
    for tracklet in range(len(radii)):
        if radii[tracklet] <= 1:
            continue  # the smallest window is the best only if there is little noise
        start = offsets[tracklet]
        stop = offsets[tracklet + 1]
        for index in range(start + 1, stop - 1):
            radius = min(radii[tracklet], index - start, stop - 1 - index)
            for column in range(values.shape[1]):
                window_sum = prefix_sums[index + 1 + radius, column] - prefix_sums[index - radius, column]
                values[index, column] = window_sum / (2 * radius + 1)


@kernel
def _measure_window_speeds(offsets: Array, values: Array, speeds: Array) -> None:
    """Write the net speed over a time window around the step that ends at each sample."""
    times = values[:, 0]
    positions = values[:, 1:]
    for tracklet in range(len(offsets) - 1):
        start = offsets[tracklet]
        stop = offsets[tracklet + 1]
        first = start
        last = start
        for index in range(start + 1, stop):
            while first < index - 1 and times[first + 1] < times[index] - SMOOTHING_PARAMETERS.speed_window:
                first += 1
            last = max(last, index)
            while last < stop - 1 and times[last + 1] < times[index - 1] + SMOOTHING_PARAMETERS.speed_window:
                last += 1
            duration = max(times[last] - times[first], _MIN_DURATION)
            speeds[index] = compute_distance(positions[first], positions[last]) / duration
