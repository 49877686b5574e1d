"""Calibration of the forecasts' spread from those that have since come true.

A factor c moves each mode to point + c (mode - point) and multiplies its scale by c. A probe is the last step of a
forecast. When its time comes, its score is the smallest c for which the 90% region holds the true position. The
factor in use is the 90th percentile of the recent scores, as in conformal prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from goalward.forecasting.density import compute_density, compute_density_threshold
from goalward.forecasting.mixture import TrajectoryMixture
from goalward.forecasting.motion_prior.layout import MODE_COUNT
from goalward.model.forecast_memory import SPREAD_BIN_COUNT
from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array, Record

_FACTORS = np.geomspace(1 / 4, 4, SPREAD_BIN_COUNT)
_LOG_FACTORS = np.log(_FACTORS)


class CalibrationParameters(NamedTuple):
    """The constants of the calibration."""

    coverage: float = 0.9
    prior_count: float = 30.0
    """The number of pseudo-scores from a forecaster that is already calibrated."""
    window: float = 2000.0
    """The number of scores over which an old one fades by a factor of e."""
    probe_interval: float = 2.4
    """The time between rounds of probes, in prior units."""


CALIBRATION_PARAMETERS = CalibrationParameters()

PROBE_DTYPE = np.dtype(
    [
        ("has_probe", np.int64),
        ("probe_time", np.float64),
        ("probe_point", np.float64, (2,)),
        ("probe_means", np.float64, (MODE_COUNT, 2)),  # relative to the point
        ("probe_scales", np.float64, (MODE_COUNT,)),
        ("probe_weights", np.float64, (MODE_COUNT,)),
        ("probe_threshold", np.float64),  # the density on the boundary of the region
    ]
)

# For a calibrated Gaussian, P(score <= c) = 1 - (1 - coverage)^(c²).
_PRIOR_COUNTS = CALIBRATION_PARAMETERS.prior_count * (1 - (1 - CALIBRATION_PARAMETERS.coverage) ** _FACTORS**2)


class SpreadCalibration:
    """A histogram of scores over `_FACTORS`. The last bin also holds every larger score."""

    def __init__(self, histogram: Array | None) -> None:
        self.histogram = np.zeros(SPREAD_BIN_COUNT) if histogram is None else histogram.astype(float)

    def compute_factor(self) -> float:
        """Return the factor on the spread, which is 1 without any score."""
        cumulative_counts = self.histogram.cumsum() + _PRIOR_COUNTS
        target_count = CALIBRATION_PARAMETERS.coverage * cumulative_counts[-1]
        return math.exp(np.interp(target_count, cumulative_counts, _LOG_FACTORS))


def store_probes(recorders: Array, track_indices: Array, times: Array, mixture: TrajectoryMixture) -> None:
    """Store the last step of an uncalibrated `mixture`, which forecasts the positions at `times`."""
    points = mixture.point[:, -1]
    relative_means = mixture.modes[:, :, -1] - points[:, None]
    scales = mixture.arrays.scales[:, :, -1]
    weights = mixture.arrays.weights
    recorders["has_probe"][track_indices] = True
    recorders["probe_time"][track_indices] = times
    recorders["probe_point"][track_indices] = points
    recorders["probe_means"][track_indices] = relative_means
    recorders["probe_scales"][track_indices] = scales
    recorders["probe_weights"][track_indices] = weights
    thresholds = compute_density_threshold(relative_means, scales, weights, CALIBRATION_PARAMETERS.coverage)
    recorders["probe_threshold"][track_indices] = thresholds


@inline_kernel
def resolve_probe(recorder: Record, x: float, y: float, histogram: Array) -> None:
    """Add the score of a track's probe, whose true position is (x, y), to `histogram`."""
    recorder.has_probe = False
    score_bin = SPREAD_BIN_COUNT - 1
    while score_bin > 0:
        dx = (x - recorder.probe_point[0]) / _FACTORS[score_bin - 1]
        dy = (y - recorder.probe_point[1]) / _FACTORS[score_bin - 1]
        density = compute_density(recorder.probe_means, recorder.probe_scales, recorder.probe_weights, dx, dy)
        if density < recorder.probe_threshold:
            break
        score_bin -= 1
    for index in range(SPREAD_BIN_COUNT):
        histogram[index] *= 1 - 1 / CALIBRATION_PARAMETERS.window
    histogram[score_bin] += 1
