"""Priors P(next subgoal | previous subgoal), as segment factors."""

import math
from typing import NamedTuple

import numpy as np

from goalward.model.subgoal_parameters import SegmentParameters
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import compute_distance
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.types import Array

PAPER_VARIANCE = 10.0  # of a segment's displacement along one axis, in equation 10 of the paper
_MIN_LENGTH = 1e-150  # guards a logarithm
_LOG_COUNTS = np.log(np.arange(1, 4097))  # a lookup table; larger counts use its last entry


class PriorParameters(NamedTuple):
    """The constants of the segment priors."""

    chi_horizon: int = 1000
    """The maximum number of later samples over which the chi prior is normalised."""
    outlier_fraction: float = 0.02
    """The fraction of segments whose duration is unrelated to their length."""
    huber_threshold: float = 3.0
    """The length, in standard deviations, beyond which the tail is exponential, so that long segments are not split."""


PRIOR_PARAMETERS = PriorParameters()


class DisplacementPrior:
    """A density over a segment's displacement and duration, so that the posterior does not depend on the units.

    For length d in k dimensions, a duration of n sample intervals, and m samples:

        log p = -huber(d / sqrt(variance)) - k/2 log(2 pi variance) + log max(N(r; 0, duration_std²), outlier term)

    where r = n - intervals_per_length * d - extra_intervals, and the outlier term is
    outlier_fraction / m * N(r / (n + 1); 0, 1).
    """

    def __init__(self, samples: Samples, parameters: SegmentParameters) -> None:
        self._samples = samples
        self._parameters = parameters

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        parameters = self._parameters
        _add_displacement_log_priors(
            self._samples.t,
            self._samples.positions,
            self._samples.axis_indices,
            parameters.displacement_variance,
            parameters.sample_interval,
            parameters.intervals_per_length,
            parameters.extra_intervals,
            parameters.duration_std,
            starts,
            first_end,
            log_weights,
        )


class ChiPrior:
    """The paper's prior: P(j | i) is proportional to d^(k - 1) exp(-d² / (2 variance)), normalised over j > i.

    Here d is the distance between samples i and j, in k dimensions.
    """

    def __init__(self, samples: Samples, variance: float = PAPER_VARIANCE) -> None:
        self._positions = samples.positions
        self._variance = variance
        self._log_normalisers = np.zeros(len(samples))
        _compute_chi_log_normalisers(samples.offsets, samples.positions, variance, self._log_normalisers)

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        _add_chi_log_priors(self._positions, self._variance, self._log_normalisers, starts, first_end, log_weights)


@kernel
def _add_displacement_log_priors(
    t: Array,
    positions: Array,
    axis_indices: tuple[int, ...],
    variance: float,
    sample_interval: float,
    intervals_per_length: float,
    extra_intervals: float,
    duration_std: float,
    starts: Array,
    first_end: int,
    log_weights: Array,
) -> None:
    log_normaliser = 0.5 * positions.shape[1] * math.log(2 * math.pi * variance) + 0.5 * math.log(2 * math.pi)
    log_duration_std = math.log(duration_std)
    log_outlier_fraction = math.log(PRIOR_PARAMETERS.outlier_fraction)
    inverse_length_std = variance**-0.5
    inverse_duration_std = 1 / duration_std
    sample_rate = 1 / sample_interval
    for column, start in enumerate(starts):
        for row in range(max(start + 1 - first_end, 0), len(log_weights)):
            end = first_end + row
            # Unlike the loop in `compute_distance`, this one has a compile-time length.
            squared_length = 0.0
            for axis in range(len(axis_indices)):
                squared_length += (positions[end, axis] - positions[start, axis]) ** 2
            length = math.sqrt(squared_length)

            interval_count = (t[end] - t[start]) * sample_rate
            residual = interval_count - intervals_per_length * length - extra_intervals
            inlier_term = -0.5 * (residual * inverse_duration_std) ** 2 - log_duration_std
            log_sample_count = _LOG_COUNTS[min(end - start, len(_LOG_COUNTS)) - 1]
            relative_residual = residual / (abs(interval_count) + 1)
            outlier_term = log_outlier_fraction - log_sample_count - 0.5 * relative_residual**2

            standard_length = length * inverse_length_std
            clipped_length = min(standard_length, PRIOR_PARAMETERS.huber_threshold)
            huber_loss = clipped_length * (standard_length - 0.5 * clipped_length)
            log_weights[row, column] += max(inlier_term, outlier_term) - huber_loss - log_normaliser


@inline_kernel
def _compute_chi_log_density(positions: Array, variance: float, start: int, end: int) -> float:
    """Return the unnormalised log density of the distance between two samples."""
    length = compute_distance(positions[start], positions[end])
    return (positions.shape[1] - 1) * math.log(max(length, _MIN_LENGTH)) - length * length / (2 * variance)


@kernel
def _compute_chi_log_normalisers(offsets: Array, positions: Array, variance: float, log_normalisers: Array) -> None:
    """Write, per start, a streaming log-sum-exp of the density over the later samples of its tracklet."""
    for tracklet in range(len(offsets) - 1):
        stop = offsets[tracklet + 1]
        for start in range(offsets[tracklet], stop - 1):
            max_term = -math.inf
            total = 0.0
            for end in range(start + 1, min(start + PRIOR_PARAMETERS.chi_horizon + 1, stop)):
                term = _compute_chi_log_density(positions, variance, start, end)
                if term > max_term:
                    total = 1 + total * math.exp(max_term - term)
                    max_term = term
                else:
                    total += math.exp(term - max_term)
            log_normalisers[start] = max_term + math.log(total)


@kernel
def _add_chi_log_priors(
    positions: Array, variance: float, log_normalisers: Array, starts: Array, first_end: int, log_weights: Array
) -> None:
    for row in range(len(log_weights)):
        for column in range(len(starts) - len(log_weights) + row):
            start = starts[column]
            log_density = _compute_chi_log_density(positions, variance, start, first_end + row)
            log_weights[row, column] += log_density - log_normalisers[start]
