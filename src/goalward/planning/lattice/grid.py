"""Location of a position on the lattice, and interpolation of values that are stored per node.

(x, y) are scene coordinates. (u, v) are lattice coordinates: metres from the raster's corner, along its axes.
"""

import math
from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel
from goalward.planning.lattice.parameters import LATTICE_PARAMETERS
from goalward.support.types import Array

Corners = tuple[tuple[int, int, int, int], tuple[float, float, float, float]]
"""The four nodes around a position, nearest first, and their bilinear weights."""


class GridFrame(NamedTuple):
    """The pose and resolution of the lattice in the scene's frame. Lengths are in metres."""

    origin_x: float
    origin_y: float
    cos_yaw: float
    sin_yaw: float
    pixel_size: float
    cell_size: float


class Grid(NamedTuple):
    """The index from positions to nodes."""

    frame: GridFrame
    pixel_node: Array
    """[row, column]: the node nearest to each pixel, or its bitwise complement where the pixel is blocked."""
    node_cell: Array
    """[node, 2]: the column and row of each node's cell."""
    neighbours: Array
    """[node, dy + 1, dx + 1]: the linked node in the cell at offset (dx, dy), or -1."""

    def find_nodes(self, points: Array) -> Array:
        """Return the node nearest to each of `points` [point, 2], which are in scene coordinates."""
        nodes = np.empty(len(points), np.int32)
        _find_nodes(self, np.ascontiguousarray(points, float), nodes)
        return nodes


@inline_kernel
def rotate_to_lattice(grid: Grid, dx: float, dy: float) -> tuple[float, float]:
    """Convert a vector from scene coordinates to lattice coordinates."""
    frame = grid.frame
    du = frame.cos_yaw * dx + frame.sin_yaw * dy
    dv = frame.cos_yaw * dy - frame.sin_yaw * dx
    return du, dv


@inline_kernel
def to_lattice(grid: Grid, x: float, y: float) -> tuple[float, float]:
    """Convert a position from scene coordinates to lattice coordinates."""
    return rotate_to_lattice(grid, x - grid.frame.origin_x, y - grid.frame.origin_y)


@inline_kernel
def to_scene(grid: Grid, u: float, v: float) -> tuple[float, float]:
    """Convert a position from lattice coordinates to scene coordinates."""
    frame = grid.frame
    x = frame.origin_x + frame.cos_yaw * u - frame.sin_yaw * v
    y = frame.origin_y + frame.sin_yaw * u + frame.cos_yaw * v
    return x, y


@inline_kernel
def _get_pixel_entry(grid: Grid, u: float, v: float) -> int:
    """Return the entry of `pixel_node` at a position, which is clamped to the raster."""
    row_count, column_count = grid.pixel_node.shape
    pixels_per_metre = 1 / grid.frame.pixel_size
    row = int(min(max(0.0, v * pixels_per_metre), row_count - 1))
    column = int(min(max(0.0, u * pixels_per_metre), column_count - 1))
    return grid.pixel_node[row, column]


@inline_kernel
def is_blocked(grid: Grid, u: float, v: float) -> bool:
    """Return whether the pixel at a position is blocked."""
    return _get_pixel_entry(grid, u, v) < 0


@inline_kernel
def find_node(grid: Grid, u: float, v: float) -> int:
    """Return the node nearest to a position."""
    entry = _get_pixel_entry(grid, u, v)
    return max(entry, ~entry)


@inline_kernel
def compute_distance_outside(grid: Grid, u: float, v: float) -> float:
    """Return the Chebyshev distance from a position to the raster in metres. It is negative inside the raster."""
    row_count, column_count = grid.pixel_node.shape
    u_distance = max(-u, u - column_count * grid.frame.pixel_size)
    v_distance = max(-v, v - row_count * grid.frame.pixel_size)
    return max(u_distance, v_distance)


@inline_kernel
def find_corners(grid: Grid, u: float, v: float) -> Corners:
    """Return the four nodes around a position, nearest first, and their normalised bilinear weights.

    A corner behind a wall is replaced by the nearest node, with weight 0.
    """
    node = find_node(grid, u, v)
    cells_per_metre = 1 / grid.frame.cell_size
    u_offset = u * cells_per_metre - 0.5 - grid.node_cell[node, 0]
    v_offset = v * cells_per_metre - 0.5 - grid.node_cell[node, 1]
    column = 2 if u_offset > 0 else 0
    row = 2 if v_offset > 0 else 0
    u_node = grid.neighbours[node, 1, column]
    v_node = grid.neighbours[node, row, 1]
    diagonal_node = grid.neighbours[node, row, column]

    u_fraction = min(abs(u_offset), LATTICE_PARAMETERS.max_interpolation_weight)
    v_fraction = min(abs(v_offset), LATTICE_PARAMETERS.max_interpolation_weight)
    node_weight = (1 - u_fraction) * (1 - v_fraction)
    u_weight = u_fraction * (1 - v_fraction) * (u_node >= 0)
    v_weight = (1 - u_fraction) * v_fraction * (v_node >= 0)
    diagonal_weight = u_fraction * v_fraction * (diagonal_node >= 0)
    normaliser = 1 / (node_weight + u_weight + v_weight + diagonal_weight)

    nodes = (
        node,
        u_node if u_node >= 0 else node,
        v_node if v_node >= 0 else node,
        diagonal_node if diagonal_node >= 0 else node,
    )
    weights = (node_weight * normaliser, u_weight * normaliser, v_weight * normaliser, diagonal_weight * normaliser)
    return nodes, weights


@inline_kernel
def interpolate_field(field: Array, corners: Corners) -> float:
    """Return the weighted sum of `field` [node] over the four corners."""
    nodes, weights = corners
    return (
        weights[0] * field[nodes[0]]
        + weights[1] * field[nodes[1]]
        + weights[2] * field[nodes[2]]
        + weights[3] * field[nodes[3]]
    )


@inline_kernel
def has_wall_between(grid: Grid, start_u: float, start_v: float, end_u: float, end_v: float) -> bool:
    """Return whether a segment enters a blocked pixel, or passes between two that share a corner."""
    length = math.sqrt((end_u - start_u) ** 2 + (end_v - start_v) ** 2)
    step_count = int(length / grid.frame.pixel_size) + 1
    du = (end_u - start_u) / step_count
    dv = (end_v - start_v) / step_count
    for step in range(1, step_count + 1):
        u = start_u + step * du
        v = start_v + step * dv
        if is_blocked(grid, u, v):
            return True
        if is_blocked(grid, u - du, v) and is_blocked(grid, u, v - dv):
            return True
    return False


@kernel
def interpolate_fields(grid: Grid, fields: Array, points: Array, out: Array) -> None:
    """Interpolate `fields` [field, node] at the scene coordinates `points` [point, 2] into `out` [point, field]."""
    for point in range(len(points)):
        u, v = to_lattice(grid, points[point, 0], points[point, 1])
        corners = find_corners(grid, u, v)
        for field in range(len(fields)):
            out[point, field] = interpolate_field(fields[field], corners)


@kernel
def _find_nodes(grid: Grid, points: Array, out: Array) -> None:
    for point in range(len(points)):
        u, v = to_lattice(grid, points[point, 0], points[point, 1])
        out[point] = find_node(grid, u, v)
