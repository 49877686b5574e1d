"""Obstacles in a forecast: the distances to them as features, and trajectories that do not cross them."""

import math
from typing import NamedTuple

import numpy as np

from goalward.forecasting.motion_prior.layout import RAY_LAYOUT, RAY_PAIR_COUNT
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.planning.lattice.grid import (
    Grid,
    compute_distance_outside,
    find_node,
    rotate_to_lattice,
    to_lattice,
    to_scene,
)
from goalward.planning.lattice.lattice import Lattice
from goalward.support.types import Array


class ObstacleParameters(NamedTuple):
    """The constants of the rays and of the deflection. Lengths are in prior units."""

    max_ray_length: float = 6.0
    max_depth: float = 1.0
    """An agent farther than this from free space contradicts the map, which is then ignored."""
    max_step_ratio: float = 1.5
    """A deflected trajectory catches up with the original by steps of at most this many times the original length."""
    deflection_count: int = 7
    """The number of deflections, below a right angle, that are tried on each side of a blocked step."""


OBSTACLE_PARAMETERS = ObstacleParameters()

# Trajectories keep to pixels with this clearance, which leaves one free pixel between them and a wall.
_MIN_CLEARANCE = 2
_MIN_STEP = 0.5  # in pixels
_RAY_ANGLES = (np.arange(RAY_PAIR_COUNT) + 0.5) * np.pi / RAY_PAIR_COUNT
_RAY_COSINES = np.cos(_RAY_ANGLES)
_RAY_SINES = np.sin(_RAY_ANGLES)
_DEFLECTIONS = np.linspace(0, np.pi / 2, OBSTACLE_PARAMETERS.deflection_count + 2)[1:-1]
_DEFLECTION_COSINES = np.cos(_DEFLECTIONS)
_DEFLECTION_SINES = np.sin(_DEFLECTIONS)


class ObstacleMap(NamedTuple):
    """Where the walls of a lattice are."""

    grid: Grid
    node_positions: Array
    clearances: Array
    """[row, column]: the Chebyshev distance to the nearest blocked pixel, in pixels and at most 255."""
    max_depth: float
    """In metres."""

    @classmethod
    def from_lattice(cls, lattice: Lattice, units: PriorUnits) -> ObstacleMap:
        max_depth = OBSTACLE_PARAMETERS.max_depth * units.metres
        clearances = np.where(lattice.grid.pixel_node < 0, np.uint8(0), np.uint8(255))
        _propagate_clearances(clearances)
        return cls(lattice.grid, lattice.position, clearances, max_depth)


def encode_rays(obstacles: ObstacleMap | None, units: PriorUnits, frames: Array) -> Array:
    """Return the features [track, feature] of the distances to the obstacles around tracks with `frames`."""
    features = np.zeros((len(frames), RAY_LAYOUT.size), np.float32)
    if obstacles is not None:
        _encode_rays(obstacles, units, frames, features)
    return features


def deflect_trajectories(obstacles: ObstacleMap | None, starts: Array, trajectories: Array) -> None:
    """Change `trajectories` [track, path, step, 2] in place, so that no segment from `starts` on crosses a wall.

    A blocked step slides along the wall. Both arrays must be contiguous float64.
    """
    if obstacles is not None:
        _deflect_trajectories(obstacles, starts, trajectories)


@kernel
def _propagate_clearances(clearances: Array) -> None:
    """Run the two passes of the chessboard distance transform, in place."""
    row_count, column_count = clearances.shape
    for direction in (1, -1):
        view = clearances[::direction, ::direction]
        for row in range(row_count):
            for column in range(column_count):
                nearest = view[row, max(column - 1, 0)]
                if row > 0:
                    nearest = min(nearest, view[row - 1, max(column - 1, 0)], view[row - 1, column])
                    nearest = min(nearest, view[row - 1, min(column + 1, column_count - 1)])
                view[row, column] = min(view[row, column], nearest + 1)


@inline_kernel
def _get_clearance(obstacles: ObstacleMap, u: float, v: float) -> int:
    """Return the clearance at lattice coordinates, which are clamped to the raster."""
    row_count, column_count = obstacles.clearances.shape
    pixels_per_metre = 1 / obstacles.grid.frame.pixel_size
    row = int(min(max(0.0, v * pixels_per_metre), row_count - 1))
    column = int(min(max(0.0, u * pixels_per_metre), column_count - 1))
    return obstacles.clearances[row, column] + 0


@inline_kernel
def _find_free_start(obstacles: ObstacleMap, position: Array) -> tuple[float, float, bool]:
    """Return the lattice coordinates of a passable position at or near `position`, and whether there is one."""
    grid = obstacles.grid
    u, v = to_lattice(grid, position[0], position[1])
    if compute_distance_outside(grid, u, v) > 0:
        return u, v, False
    if _get_clearance(obstacles, u, v) >= _MIN_CLEARANCE:
        return u, v, True
    for du, dv in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        free_u = u + du * grid.frame.pixel_size
        free_v = v + dv * grid.frame.pixel_size
        if _get_clearance(obstacles, free_u, free_v) >= _MIN_CLEARANCE:
            return free_u, free_v, True
    node = find_node(grid, u, v)
    free_u, free_v = to_lattice(grid, obstacles.node_positions[node, 0], obstacles.node_positions[node, 1])
    return free_u, free_v, math.hypot(free_u - u, free_v - v) <= obstacles.max_depth


@inline_kernel
def _measure_free_length(obstacles: ObstacleMap, u: float, v: float, du: float, dv: float, max_length: float) -> float:
    """Return the passable distance from (u, v) along the unit vector (du, dv), by sphere tracing."""
    length = 0.0
    clearance = _get_clearance(obstacles, u, v)
    while True:
        next_length = length + max(clearance - _MIN_CLEARANCE, _MIN_STEP) * obstacles.grid.frame.pixel_size
        if next_length >= max_length and clearance > _MIN_CLEARANCE:
            return max_length
        next_length = min(next_length, max_length)
        clearance = _get_clearance(obstacles, u + du * next_length, v + dv * next_length)
        if clearance < _MIN_CLEARANCE:
            return length
        if next_length == max_length:
            return max_length
        length = next_length


@TypedKernel
@kernel
def _encode_rays(obstacles: ObstacleMap, units: PriorUnits, frames: Array, features: Array) -> None:
    max_length = OBSTACLE_PARAMETERS.max_ray_length * units.metres
    for row in range(len(frames)):
        u, v, is_on_map = _find_free_start(obstacles, frames[row].origin)
        if not is_on_map:
            continue
        heading_u, heading_v = rotate_to_lattice(obstacles.grid, frames[row].x_axis[0], frames[row].x_axis[1])
        for pair in range(RAY_PAIR_COUNT):
            for side in (1, -1):
                du = heading_u * _RAY_COSINES[pair] - side * heading_v * _RAY_SINES[pair]
                dv = heading_v * _RAY_COSINES[pair] + side * heading_u * _RAY_SINES[pair]
                proximity = 1 - math.sqrt(_measure_free_length(obstacles, u, v, du, dv, max_length) / max_length)
                features[row, 2 * pair] += proximity
                features[row, 2 * pair + 1] += side * proximity
        features[row, -1] = 1


@TypedKernel
@kernel
def _deflect_trajectories(obstacles: ObstacleMap, starts: Array, trajectories: Array) -> None:
    for row in range(len(starts)):
        start_u, start_v, is_on_map = _find_free_start(obstacles, starts[row])
        if is_on_map:
            for path in range(trajectories.shape[1]):
                _deflect_trajectory(obstacles, start_u, start_v, trajectories[row, path])


@inline_kernel
def _skip_free_steps(obstacles: ObstacleMap, u: float, v: float, trajectory: Array) -> tuple[int, float, float]:
    """Return the first step that may meet a wall, and the position before it.

    One lookup gives a passable square, and the steps that stay within it need no tracing.
    """
    centre_u = u
    centre_v = v
    half_side = 0.0
    for step in range(len(trajectory)):
        next_u, next_v = to_lattice(obstacles.grid, trajectory[step, 0], trajectory[step, 1])
        if not max(abs(next_u - centre_u), abs(next_v - centre_v)) < half_side:
            centre_u = next_u
            centre_v = next_v
            half_side = (_get_clearance(obstacles, next_u, next_v) - _MIN_CLEARANCE) * obstacles.grid.frame.pixel_size
            if not max(abs(u - centre_u), abs(v - centre_v)) < half_side:
                return step, u, v
        u = next_u
        v = next_v
    return len(trajectory), u, v


@inline_kernel
def _deflect_trajectory(obstacles: ObstacleMap, u: float, v: float, trajectory: Array) -> None:
    first_step, u, v = _skip_free_steps(obstacles, u, v, trajectory)
    previous_u = u
    previous_v = v
    is_deflected = False
    for step in range(first_step, len(trajectory)):
        target_u, target_v = to_lattice(obstacles.grid, trajectory[step, 0], trajectory[step, 1])
        distance = math.sqrt((target_u - u) ** 2 + (target_v - v) ** 2)
        length = distance
        if is_deflected:
            original_length = math.sqrt((target_u - previous_u) ** 2 + (target_v - previous_v) ** 2)
            length = min(distance, OBSTACLE_PARAMETERS.max_step_ratio * original_length)
        previous_u = target_u
        previous_v = target_v
        if length > 0:
            du = (target_u - u) / distance
            dv = (target_v - v) / distance
            if _measure_free_length(obstacles, u, v, du, dv, length) < length:
                u, v = _slide_along_wall(obstacles, u, v, du, dv, length)
                is_deflected = True
            else:
                u += du * length
                v += dv * length
                is_deflected = length < distance
        if is_deflected:
            trajectory[step, 0], trajectory[step, 1] = to_scene(obstacles.grid, u, v)


@inline_kernel
def _slide_along_wall(
    obstacles: ObstacleMap, u: float, v: float, du: float, dv: float, length: float
) -> tuple[float, float]:
    """Return the end of the free step that advances farthest along (du, dv).

    The candidates are the free part of the blocked step, and its projections on directions to either side.
    """
    best_progress = _measure_free_length(obstacles, u, v, du, dv, length)
    best_u = u + du * best_progress
    best_v = v + dv * best_progress
    for index in range(len(_DEFLECTIONS)):
        cosine = _DEFLECTION_COSINES[index]
        if length * cosine**2 <= best_progress:
            break
        for side in (1, -1):
            sine = side * _DEFLECTION_SINES[index]
            turned_u = du * cosine - dv * sine
            turned_v = dv * cosine + du * sine
            free_length = _measure_free_length(obstacles, u, v, turned_u, turned_v, length * cosine)
            if free_length * cosine > best_progress:
                best_progress = free_length * cosine
                best_u = u + turned_u * free_length
                best_v = v + turned_v * free_length
    return best_u, best_v
