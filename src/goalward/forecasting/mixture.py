"""A distribution over trajectories.

A draw picks mode k with probability w_k and one planar Student-t offset z, and follows mode_k(t) + scale_k(t) z. Its
position at any time therefore has the density of the module `density`, until a wall deflects it.
"""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from goalward.forecasting.density import build_spiral
from goalward.forecasting.obstacles import ObstacleMap, deflect_trajectories
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import kernel
from goalward.numerics.random import create_generator
from goalward.numerics.resampling import find_quantile_index
from goalward.support.types import Array


class MixtureArrays(NamedTuple):
    """A mixture per track, in metres and contiguous float64."""

    origins: Array
    """[track, axis]: the last samples."""
    axes: Array
    """[track, 2, axis]: the unit vectors along and across the motion, which span the offsets."""
    trajectories: Array
    """[track, the point forecast and then each mode, step, axis]"""
    scales: Array
    """[track, mode, step]"""
    weights: Array
    """[track, mode]"""


class DrawSet(NamedTuple):
    """The random numbers of some draws. Each is stratified, and they are in random order."""

    quantiles: Array
    """[path]: selects the mode."""
    offsets: Array
    """[path, 2]: z."""


@lru_cache(16)
def get_draw_set(path_count: int, seed: int) -> DrawSet:
    """Return the draws for a seed. Every agent uses them, so a forecast does not depend on who else is forecast."""
    rng = create_generator(seed)
    quantiles = rng.permutation((np.arange(path_count) + rng.random()) / path_count)
    return DrawSet(quantiles, rng.permutation(build_spiral(path_count)))


class TrajectoryMixture:
    """The mixtures of some tracks. Its trajectories are deflected around `obstacles` when they are first read."""

    def __init__(self, arrays: MixtureArrays, obstacles: ObstacleMap | None) -> None:
        self.arrays = arrays
        self._obstacles = obstacles

    def __getstate__(self) -> dict[str, Any]:
        """Omit the map, which may be large. The copy has the point and the modes, and must not be sampled."""
        return {**vars(self), "point": self.point, "modes": self.modes, "_obstacles": None}

    @cached_property
    def point(self) -> Array:
        """[track, step, axis]"""
        return self._deflect(self.arrays.trajectories[:, :1].copy())[:, 0]

    @cached_property
    def modes(self) -> Array:
        """[track, mode, step, axis]"""
        return self._deflect(self.arrays.trajectories[:, 1:].copy())

    def sample_paths(self, draws: DrawSet) -> Array:
        """Return equally weighted draws [track, path, step, axis]."""
        arrays = self.arrays
        paths = np.empty((len(arrays.origins), len(draws.quantiles), *arrays.trajectories.shape[2:]))
        _sample_paths(self.modes, arrays.scales, arrays.weights, arrays.axes, *draws, paths)
        return self._deflect(paths)

    def _deflect(self, trajectories: Array) -> Array:
        deflect_trajectories(self._obstacles, self.arrays.origins, trajectories)
        return trajectories


@TypedKernel
@kernel
def _sample_paths(
    modes: Array, scales: Array, weights: Array, axes: Array, quantiles: Array, offsets: Array, paths: Array
) -> None:
    for row in range(len(paths)):
        for path in range(len(quantiles)):
            mode = find_quantile_index(weights[row], quantiles[path])
            for axis in range(paths.shape[3]):
                offset = offsets[path, 0] * axes[row, 0, axis] + offsets[path, 1] * axes[row, 1, axis]
                for step in range(paths.shape[2]):
                    paths[row, path, step, axis] = modes[row, mode, step, axis] + scales[row, mode, step] * offset
