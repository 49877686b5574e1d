"""The density of a forecast at one time: a mixture of isotropic planar Student-t distributions.

With 4 degrees of freedom, scale s and A = 4 s², a mode's density at distance d is 2 A² / (pi (A + d²)³), and the
probability of a distance above d is (1 + d² / A)^-2.
"""

import math
from typing import Any

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel, shared_function
from goalward.numerics.resampling import find_quantile_index
from goalward.numerics.simd import Float32x8, compute_sqrt
from goalward.support.types import Array

DEGREES_OF_FREEDOM = 4
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_QUADRATURE_POINT_COUNT = 512


@shared_function
def compute_mode_density(squared_distance: Any, scale: Any) -> Any:
    """Return one mode's density per unit area. The arguments may be numbers or arrays."""
    squared_width = DEGREES_OF_FREEDOM * scale * scale
    ratio = squared_width / (squared_width + squared_distance)
    return ratio * ratio * ratio * (2 / math.pi) / squared_width


@shared_function
def compute_tail_radius(tail_probability: Any) -> Any:
    """Return the distance, in scales, that a mode's draws exceed with `tail_probability`."""
    return (DEGREES_OF_FREEDOM * (tail_probability**-0.5 - 1)) ** 0.5


@inline_kernel
def compute_disc_probability(squared_distance: Float32x8, squared_width: Any, squared_radius: Any) -> Float32x8:
    """Return the probability that a mode's draw lies in a disc of radius R, whose centre is d from the mode.

    With N = d² + A - R² and D = N² + 4 A R², it is (1 - N / sqrt(D)) / 2 + A R² (2 A - N) / D^1.5 exactly.
    """
    excess = squared_distance + (squared_width - squared_radius)
    product = squared_width * squared_radius
    inverse_root = 1 / compute_sqrt(excess * excess + product * 4)
    correction = (squared_width * 2 - excess) * inverse_root * inverse_root * product
    return max((correction - excess * 0.5) * inverse_root + 0.5, 0)


def build_spiral(point_count: int) -> Array:
    """Return equally weighted offsets [point, 2] that represent a mode of scale 1, on a golden-angle spiral."""
    indices = np.arange(point_count)
    radii = compute_tail_radius((indices + 0.5) / point_count)
    return radii[:, None] * np.column_stack([np.cos(indices * _GOLDEN_ANGLE), np.sin(indices * _GOLDEN_ANGLE)])


# Point k belongs to the mode at quantile k / count. The permutation makes its offset independent of that mode.
_QUADRATURE_OFFSETS = np.random.default_rng(0).permutation(build_spiral(_QUADRATURE_POINT_COUNT))


@inline_kernel
def compute_density(means: Array, scales: Array, weights: Array, x: float, y: float) -> float:
    """Return the density per m² at (x, y) of the mixture with `means` [mode, axis]."""
    density = 0.0
    for mode in range(len(weights)):
        squared_distance = (x - means[mode, 0]) ** 2 + (y - means[mode, 1]) ** 2
        density += weights[mode] * compute_mode_density(squared_distance, scales[mode])
    return density


def compute_density_threshold(means: Array, scales: Array, weights: Array, probability: float) -> Array:
    """Return, per mixture, the density on the boundary of the smallest region that has `probability`."""
    return np.quantile(_sample_densities(means, scales, weights), 1 - probability, axis=1)


def compute_hdr_probability(means: Array, scales: Array, weights: Array, positions: Array) -> Array:
    """Return, per mixture, the probability of the highest-density region whose boundary passes through a position.

    `means` is [mixture, mode, axis], `scales` and `weights` are [mixture, mode], and `positions` is [mixture, axis].
    """
    squared_distances = ((means[..., :2] - positions[:, None, :2]) ** 2).sum(2)
    densities = (weights * compute_mode_density(squared_distances, scales)).sum(1)
    probabilities = (_sample_densities(means, scales, weights) > densities[:, None]).mean(1)
    return np.where(np.isnan(densities), np.nan, probabilities)


def _sample_densities(means: Array, scales: Array, weights: Array) -> Array:
    """Return the density [mixture, point] at equally weighted quadrature points of each mixture."""
    densities = np.empty((len(means), _QUADRATURE_POINT_COUNT))
    means, scales, weights = (np.ascontiguousarray(array, float) for array in (means, scales, weights))
    _fill_densities(means, scales, weights, _QUADRATURE_OFFSETS, densities)
    return densities


@kernel
def _fill_densities(means: Array, scales: Array, weights: Array, offsets: Array, densities: Array) -> None:
    for row in range(len(means)):
        for point in range(len(offsets)):
            mode = find_quantile_index(weights[row], (point + 0.5) / len(offsets))
            x = means[row, mode, 0] + scales[row, mode] * offsets[point, 0]
            y = means[row, mode, 1] + scales[row, mode] * offsets[point, 1]
            densities[row, point] = compute_density(means[row], scales[row], weights[row], x, y)
