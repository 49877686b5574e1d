"""Estimation of the scale: the typical segment length, which is the unit of every length in the path likelihood.

The scale is the largest fixed point of S = sum(d²) / sum(d), over the segment lengths d that are inferred at scale S.
Maximising the evidence instead would split the tracks into far too many segments.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory
from goalward.subgoals.preprocessing.statistics import compute_norms, compute_weighted_median
from goalward.support.errors import logger
from goalward.support.types import Array

# Maps a scale to the lengths of the segments that are inferred at that scale.
SegmentLengthFunction = Callable[[float], Array]


class ScaleParameters(NamedTuple):
    """The constants of the fixed-point iteration, and of the test for tracks that have no typical segment length."""

    min_scale_noise_stds: float = 20
    """The lower bound on the scale, in standard deviations of the noise."""
    min_scale_extent_fraction: float = 1e-6
    """The lower bound on the scale, as a fraction of the typical diameter of a tracklet."""
    tolerance: float = 0.02
    """The relative change of the scale at which the iteration has converged."""
    max_iterations: int = 12
    """The maximum number of iterations."""
    max_length_ratio: float = 2
    """Segment lengths are clipped to this many scales."""
    max_shrink_factor: float = 3
    """One iteration divides the scale by at most this."""
    min_length_ratio: float = 0.55
    """The typical length at a valid fixed point exceeds this fraction of the scale."""
    coarse_factor: float = 2
    """The factor on the scale at which the persistence of the segments is tested."""
    min_persistent_fraction: float = 0.8
    """The scale is valid if more than this fraction of the segments persists there."""
    fine_divisor: float = 3.0
    """The divisor of the scale at which the shrinkage of the segments is tested."""
    min_fine_scale_fraction: float = 0.5
    """That scale is at least this fraction of the lower bound."""
    max_shrinkage_exponent: float = 0.22
    """The scale is valid if length ~ scale^e with e below this. Real segments give 0.1, and random walks over 0.3."""
    min_segment_count: int = 15
    """With fewer segments, the two tests are inconclusive."""
    fallback_path_fraction: float = 0.5
    """Without a valid scale, this fraction of a tracklet's typical path length is used."""
    max_fallback_diameters: float = 6
    """The upper bound on that value, in typical diameters of a tracklet."""


SCALE_PARAMETERS = ScaleParameters()


def compute_segment_lengths(nodes: Samples, subgoal_nodes: Array) -> Array:
    """Return the straight-line lengths between consecutive subgoals, which include the ends of the tracklets."""
    starts = np.sort(np.append(nodes.first_indices, subgoal_nodes))
    ends = np.sort(np.append(nodes.last_indices, subgoal_nodes))
    return compute_norms(nodes.positions[ends] - nodes.positions[starts])


def compute_typical_length(lengths: Array, max_length: float = math.inf) -> float:
    """Return the length-weighted mean sum(d²) / sum(d) of `lengths` clipped to `max_length`, or 0 if all are 0."""
    lengths = np.minimum(lengths, max_length)
    if not lengths.any():
        return 0.0
    return float(lengths @ lengths / lengths.sum())


def solve_scale_fixed_point(
    infer_lengths: SegmentLengthFunction, initial_scale: float, min_scale: float
) -> tuple[float, Array]:
    """Iterate from `initial_scale`. Return the final scale and the segment lengths of the last iteration."""
    parameters = SCALE_PARAMETERS
    scale = max(initial_scale, min_scale)
    for _ in range(parameters.max_iterations):
        previous_scale = scale
        lengths = infer_lengths(scale)
        typical_length = compute_typical_length(lengths, parameters.max_length_ratio * scale)
        scale = max(typical_length, scale / parameters.max_shrink_factor, min_scale)
        if abs(scale - previous_scale) <= parameters.tolerance * previous_scale:
            break
    return scale, lengths


def estimate_scale(trajectory: SmoothedTrajectory, infer_lengths: SegmentLengthFunction) -> float:
    """Return the scale of the finest level, in metres. It is 1 if the trajectory does not move."""
    parameters = SCALE_PARAMETERS
    diameters, path_lengths = _measure_tracklets(trajectory.samples)
    diameter = compute_weighted_median(diameters, path_lengths)
    if diameter == 0:
        return 1.0
    min_scale = max(
        parameters.min_scale_noise_stds * trajectory.noise_std, diameter * parameters.min_scale_extent_fraction
    )
    scale, lengths = solve_scale_fixed_point(infer_lengths, diameter, min_scale)
    if _is_scale_valid(infer_lengths, scale, lengths, min_scale):
        return scale

    logger.info("The tracks have no typical segment length, so only their largest turns count. Pass `scale` to set it.")
    typical_path_length = compute_weighted_median(path_lengths, path_lengths)
    fallback_scale = min(
        typical_path_length * parameters.fallback_path_fraction, parameters.max_fallback_diameters * diameter
    )
    return max(scale, fallback_scale)


def _measure_tracklets(samples: Samples) -> tuple[Array, Array]:
    """Return each tracklet's diameter about its centroid, and its path length."""
    first_indices = samples.first_indices
    centroids = np.add.reduceat(samples.positions, first_indices) / np.diff(samples.offsets)[:, None]
    radii = compute_norms(samples.positions - centroids[samples.tracklet_indices])
    _, distances = samples.compute_steps()
    return 2 * np.maximum.reduceat(radii, first_indices), np.add.reduceat(distances, first_indices)


def _is_scale_valid(infer_lengths: SegmentLengthFunction, scale: float, lengths: Array, min_scale: float) -> bool:
    """Return whether the segment `lengths` at `scale` are stable under a change of scale, unlike a random walk's."""
    parameters = SCALE_PARAMETERS
    max_length = parameters.max_length_ratio * scale
    typical_length = compute_typical_length(lengths, max_length)
    if not typical_length > parameters.min_length_ratio * scale:
        return False

    min_persistent_count = parameters.min_persistent_fraction * len(lengths)
    if min_persistent_count > parameters.min_segment_count:
        coarse_lengths = infer_lengths(parameters.coarse_factor * scale)
        if len(coarse_lengths) > min_persistent_count:
            return True

    fine_scale = max(scale / parameters.fine_divisor, min_scale * parameters.min_fine_scale_fraction)
    fine_lengths = infer_lengths(fine_scale)
    if len(fine_lengths) < parameters.min_segment_count:
        return True
    min_fine_length = typical_length * (fine_scale / scale) ** parameters.max_shrinkage_exponent
    return compute_typical_length(fine_lengths, max_length) > min_fine_length
