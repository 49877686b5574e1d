"""The paper's likelihood (equation 12): Gaussian noise about constant-velocity motion between subgoals.

A sample k between the subgoals i and j has the interpolation weight s = (t_k - t_i) / (t_j - t_i), and

    x_k ~ N((1 - s) x_i + s x_j, variance * I).

In the paper, x_i and x_j are exact. With `has_noisy_endpoints` they have the same noise, which is marginalised for each
segment: per axis, the residuals r then have the covariance variance * (I + B B'), where B has the rows (1 - s, s).
Without that, a noisy end rotates the line and causes spurious subgoals on real tracks.
"""

import math

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import fill_vector
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.types import Array

AxisIndices = tuple[int, ...]

# The layout of a start's sufficient statistics: sums over the interior samples of dx and dt, which are relative to
# the start. From `_SUM_DX_DT` on come the sums of dx * dt per axis, followed by the sums of dx per axis.
_SUM_DX_SQUARED = 0
_SUM_DT_SQUARED = 1
_SUM_DT = 2
_SUM_DX_DT = 3


class LineLikelihood:
    """log w(i, j) = the log density of the samples strictly between i and j. `variance` is per axis, in m²."""

    def __init__(self, samples: Samples, variance: float, has_noisy_endpoints: bool = False) -> None:
        self._samples = samples
        self._variance = variance
        self._has_noisy_endpoints = has_noisy_endpoints
        self._statistics = np.zeros((len(samples), _SUM_DX_DT + 2 * samples.axis_count))

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        _add_line_log_likelihoods(
            self._samples.t,
            self._samples.positions,
            self._samples.axis_indices,
            self._variance,
            self._has_noisy_endpoints,
            self._statistics,
            starts,
            first_end,
            log_weights,
        )

    def compute_squared_errors(self, starts: Array, ends: Array) -> Array:
        """Return, per segment, r' r, or r' (I + B B')^-1 r with noisy ends, summed over the axes."""
        squared_errors = np.empty(len(starts))
        statistics = np.empty(self._statistics.shape[1])
        _compute_squared_errors(
            self._samples.t,
            self._samples.positions,
            self._samples.axis_indices,
            self._has_noisy_endpoints,
            starts,
            ends,
            statistics,
            squared_errors,
        )
        return squared_errors


@inline_kernel
def _evaluate_segment(
    t: Array,
    positions: Array,
    axis_indices: AxisIndices,
    has_noisy_endpoints: bool,
    start: int,
    end: int,
    statistics: Array,
) -> tuple[float, float]:
    """Return a segment's squared error and det(I + B B'), which is 1 with exact ends.

    By the Woodbury identity, r' (I + B B')^-1 r = r' r - (B' r)' M^-1 (B' r), with the 2 x 2 matrix M = I + B' B.
    """
    axis_count = len(axis_indices)
    duration = t[end] - t[start]
    inverse_duration = 1 / duration if duration > 0 else 0.0
    sum_s = statistics[_SUM_DT] * inverse_duration
    sum_s_squared = statistics[_SUM_DT_SQUARED] * inverse_duration * inverse_duration
    interior_count = end - start - 1

    start_precision = 1 + interior_count - 2 * sum_s + sum_s_squared
    cross_precision = sum_s - sum_s_squared
    end_precision = 1 + sum_s_squared
    determinant = start_precision * end_precision - cross_precision * cross_precision

    squared_error = statistics[_SUM_DX_SQUARED]
    explained_error = 0.0
    for axis in range(axis_count):
        displacement = positions[end, axis] - positions[start, axis]
        sum_s_dx = statistics[_SUM_DX_DT + axis] * inverse_duration
        squared_error += displacement * (displacement * sum_s_squared - 2 * sum_s_dx)
        if has_noisy_endpoints:
            end_projection = sum_s_dx - displacement * sum_s_squared
            start_projection = statistics[_SUM_DX_DT + axis_count + axis] - displacement * sum_s - end_projection
            explained_error += (
                end_precision * start_projection * start_projection
                - 2 * cross_precision * start_projection * end_projection
                + start_precision * end_projection * end_projection
            )
    if has_noisy_endpoints:
        return max(squared_error - explained_error / determinant, 0.0), determinant
    return max(squared_error, 0.0), 1.0


@inline_kernel
def _accumulate_sample(
    t: Array, positions: Array, axis_indices: AxisIndices, start: int, sample: int, statistics: Array
) -> None:
    """Add `sample` to the statistics of `start`. Relative values keep their precision far from the origin."""
    axis_count = len(axis_indices)
    dt = t[sample] - t[start]
    statistics[_SUM_DT] += dt
    statistics[_SUM_DT_SQUARED] += dt * dt
    for axis in range(axis_count):
        dx = positions[sample, axis] - positions[start, axis]
        statistics[_SUM_DX_SQUARED] += dx * dx
        statistics[_SUM_DX_DT + axis] += dx * dt
        statistics[_SUM_DX_DT + axis_count + axis] += dx


@kernel
def _add_line_log_likelihoods(
    t: Array,
    positions: Array,
    axis_indices: AxisIndices,
    variance: float,
    has_noisy_endpoints: bool,
    statistics: Array,
    starts: Array,
    first_end: int,
    log_weights: Array,
) -> None:
    half_axis_count = 0.5 * positions.shape[1]
    sample_log_normaliser = half_axis_count * math.log(2 * math.pi * variance)
    half_precision = 0.5 / variance
    for column, start in enumerate(starts):
        start_statistics = statistics[start]
        for row in range(max(start + 1 - first_end, 0), len(log_weights)):
            end = first_end + row
            squared_error, determinant = _evaluate_segment(
                t, positions, axis_indices, has_noisy_endpoints, start, end, start_statistics
            )
            _accumulate_sample(t, positions, axis_indices, start, end, start_statistics)
            log_weights[row, column] -= half_precision * squared_error + sample_log_normaliser * (end - start - 1)
            if has_noisy_endpoints:
                log_weights[row, column] -= half_axis_count * math.log(determinant)


@kernel
def _compute_squared_errors(
    t: Array,
    positions: Array,
    axis_indices: AxisIndices,
    has_noisy_endpoints: bool,
    starts: Array,
    ends: Array,
    statistics: Array,
    squared_errors: Array,
) -> None:
    for segment in range(len(squared_errors)):
        start = starts[segment]
        end = ends[segment]
        fill_vector(statistics, 0.0)
        for sample in range(start + 1, end):
            _accumulate_sample(t, positions, axis_indices, start, sample, statistics)
        squared_error, _ = _evaluate_segment(t, positions, axis_indices, has_noisy_endpoints, start, end, statistics)
        squared_errors[segment] = squared_error
