"""Multilinear grids on the device. A distance grid has a fixed shape, so a new scene triggers no compilation."""

from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.trajectory.arrays import copy_to_device, gather_unchecked, jit_float32
from goalward.scene import Scene
from goalward.scene.signed_distance import SignedDistance
from goalward.support.types import Array

type Points = jax.Array | list[jax.Array]
"""[axis, ...], as one array or as one array per axis."""

_FREE_SPACE_DISTANCE = 1e6  # in metres; the signed distance where there is no grid
_DISTANCE_CAP_FACTOR = 1e3  # keeps the infinite distances of an empty scene finite
_UPPER_EDGE_OFFSET = 0.001  # in cells; keeps a point on the upper edge inside the last cell


class DistanceGridParameters(NamedTuple):
    """The resolution and extent of a distance grid."""

    node_count_2d: int = 512
    """Default number of nodes per axis in the plane."""
    node_count_3d: int = 64
    """Default number of nodes per axis in space."""
    padding_divisor: float = 20.0
    """The grid extends past the margin by the obstacles' longest extent divided by this."""
    exterior_slope: float = 0.5
    """Growth of a positive distance per metre outside the grid."""


PARAMETERS = DistanceGridParameters()


class InterpolationGrid(NamedTuple):
    """Values on a regular grid that has the same number of cells along every axis."""

    corner_values: jax.Array
    """[cell index per axis..., corner], so that one gather fetches all the values of an interpolation."""
    lower_bound: jax.Array
    """[axis]: the position of the first node."""
    inverse_spacing: jax.Array
    """[axis]: cells per metre."""


def build_distance_grid(
    scene: Scene, origin: Array, margin: float, node_count: int | None = None, max_bounds: Array | None = None
) -> InterpolationGrid | None:
    """Sample the signed distance to the scene's obstacles. Return None unless the space is 2D or 3D.

    Args:
        scene: The obstacles.
        origin: The point [axis] to which the grid's coordinates are relative.
        margin: The distance in metres around the obstacles that the grid must cover.
        node_count: The number of nodes per axis, or None for the default.
        max_bounds: A box [lower or upper, axis] to which the grid is clipped.
    """
    if len(origin) not in (2, 3):
        return None
    if node_count is None:
        node_count = PARAMETERS.node_count_2d if len(origin) == 2 else PARAMETERS.node_count_3d
    bounds = _compute_grid_bounds(scene, origin, margin, max_bounds)
    distances, lower_bound, spacing = SignedDistance(scene).sample_grid(bounds, node_count)
    distances = distances.clip(max=np.ptp(bounds) * _DISTANCE_CAP_FACTOR + _DISTANCE_CAP_FACTOR)
    return InterpolationGrid(
        corner_values=stack_cell_corners(copy_to_device(distances)),
        lower_bound=copy_to_device(lower_bound - origin),
        inverse_spacing=copy_to_device(1 / spacing),
    )


def _compute_grid_bounds(scene: Scene, origin: Array, margin: float, max_bounds: Array | None) -> Array:
    bounds = scene.obstacle_bounds
    if bounds is None:
        bounds = np.array([origin, origin + 1])
    bounds = pad_bounds(bounds, margin + np.ptp(bounds, axis=0).max() / PARAMETERS.padding_divisor)
    if max_bounds is None:
        return bounds
    clipped_bounds = bounds.clip(*max_bounds)
    has_volume = np.ptp(clipped_bounds, axis=0).all()
    return clipped_bounds if has_volume else max_bounds


def pad_bounds(bounds: Array, padding: float) -> Array:
    """Return the box `bounds` [lower or upper, axis], extended by `padding` on every side."""
    return np.array([bounds[0] - padding, bounds[1] + padding])


@jit_float32
def stack_cell_corners(node_values: jax.Array) -> jax.Array:
    """Convert [node index per axis...] to [cell index per axis..., corner]."""
    corners = product((slice(-1), slice(1, None)), repeat=node_values.ndim)
    return jnp.stack([node_values[corner] for corner in corners], -1)


def interpolate_grid(grid: InterpolationGrid, points: Points, layer_index: jax.Array | int = 0) -> jax.Array:
    """Interpolate multilinearly at `points` [axis, ...], which are clamped to the grid.

    `layer_index` selects a grid if `grid.corner_values` has a leading axis of layers.
    """
    cell_count = grid.corner_values.shape[-2]
    flat_index = layer_index
    fractions = []
    for axis in range(len(points)):
        coordinate = (points[axis] - grid.lower_bound[axis]) * grid.inverse_spacing[axis]
        coordinate = coordinate.clip(0, cell_count - _UPPER_EDGE_OFFSET)
        cell_index = jax.lax.stop_gradient(coordinate).astype(jnp.int32).clip(0, cell_count - 1)
        flat_index = flat_index * cell_count + cell_index
        fractions.append(coordinate - cell_index)

    corner_table = grid.corner_values.reshape(-1, 2 ** len(points))
    values = list(jnp.moveaxis(gather_unchecked(corner_table, flat_index), -1, 0))
    for fraction in reversed(fractions):
        pairs = zip(values[::2], values[1::2], strict=True)
        values = [lower + fraction * (upper - lower) for lower, upper in pairs]
    return values[0]


def compute_signed_distance(grid: InterpolationGrid | None, points: Points) -> jax.Array:
    """Return the signed distance at `points` [axis, ...]. Outside the grid, its magnitude grows with the L1 offset."""
    if grid is None:
        return jnp.full_like(points[0], _FREE_SPACE_DISTANCE)
    upper_bound = grid.lower_bound + grid.corner_values.shape[-2] / grid.inverse_spacing
    exterior_offset = sum(
        jnp.maximum(grid.lower_bound[axis] - coordinate, coordinate - upper_bound[axis]).clip(min=0)
        for axis, coordinate in enumerate(points)
    )
    distance = interpolate_grid(grid, points)
    return distance + jnp.where(distance < 0, -exterior_offset, exterior_offset * PARAMETERS.exterior_slope)
