"""The signed distance to a scene's obstacles. It is positive in free space, and the floor's exterior is an obstacle."""

import math
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry
lazy from scipy import ndimage
lazy from scipy.spatial import KDTree

from goalward.numerics.jit import inline_kernel, kernel
from goalward.scene.occupancy_map import OccupancyMap
from goalward.scene.scene import Scene
from goalward.scene.shapes import split_into_simple_parts
from goalward.scene.solids import PointCloud, Solid
from goalward.support.types import Array, Record

MAX_DISTANCE = 1e6  # metres; the distance in a scene without obstacles

_MAX_BRUTE_FORCE_EDGES = 400  # more edges are searched with an R-tree
_POINT_CLOUD_RELATIVE_ERROR = 0.02  # the tolerance of the approximate nearest-neighbour search
_MIN_SQUARED_LENGTH = 1e-300

_SOLID_DTYPE = np.dtype(
    [
        ("centre", np.float64, 3),
        ("rotation", np.float64, (3, 3)),
        ("half_extents", np.float64, 3),
        ("padding", np.float64),
        ("is_cylinder", np.bool_),
    ],
    align=True,
)


class DistanceGrid(NamedTuple):
    """Signed distances at the nodes of a regular grid."""

    values: Array
    """[x, y] or [x, y, z] in metres."""
    origin: Array
    """[axis]: the position of the first node, in metres."""
    spacing: Array
    """[axis]: the distance between nodes, in metres."""


class SignedDistance:
    """The signed distance function of `scene`. The geometry is preprocessed once, on construction."""

    def __init__(self, scene: Scene) -> None:
        self._solids = _build_solid_records([solid for solid in scene.solids if isinstance(solid, Solid)])
        self._clouds = [
            (KDTree(cloud.points, balanced_tree=False, compact_nodes=False), cloud.radius)
            for cloud in scene.solids
            if isinstance(cloud, PointCloud)
        ]
        self._map = scene.map
        self._map_distances = None if scene.map is None else _compute_map_distances(scene.map)
        self._floor = scene.floor
        self._obstacle_area = shapely.union_all([shape for shape in scene.obstacles if shape.area > 0])
        outlines = [shape for shape in scene.obstacles if shape.area == 0]
        for area in (self._floor, self._obstacle_area):
            if area is not None and not area.is_empty:
                outlines.append(area.boundary)
        self._edges = _extract_edges(outlines)

    def __call__(self, points: Array) -> Array:
        """Return the signed distances [point] of `points` [point, axis], in metres."""
        points = np.ascontiguousarray(points, float)
        distances = np.full(len(points), MAX_DISTANCE)
        if len(self._edges):
            distances = self._compute_planar_distances(points)
        if len(self._solids):
            _minimize_solid_distances(self._solids, points, distances)
        for tree, radius in self._clouds:
            centre_distances, _ = tree.query(points, eps=_POINT_CLOUD_RELATIVE_ERROR)
            distances = np.minimum(distances, centre_distances - radius)
        if self._map is not None:
            # The offset is 1 for the border, minus 0.5 because the distances are at pixel centres.
            rows_and_columns = (self._map.to_pixels(points[:, :2]) + 0.5).T[::-1]
            map_distances = ndimage.map_coordinates(self._map_distances, rows_and_columns, order=1, mode="nearest")
            distances = np.minimum(distances, map_distances)
        return distances

    def _compute_planar_distances(self, points: Array) -> Array:
        if len(self._edges) <= _MAX_BRUTE_FORCE_EDGES:
            distances = np.empty(len(points))
            _compute_edge_distances(self._edges, points, distances)
        else:
            tree = shapely.STRtree(shapely.linestrings(self._edges))
            _, distances = tree.query_nearest(shapely.points(points[:, :2]), return_distance=True, all_matches=False)
        is_blocked = shapely.contains_xy(self._obstacle_area, points[:, 0], points[:, 1])
        if self._floor is not None:
            is_blocked |= ~shapely.contains_xy(self._floor, points[:, 0], points[:, 1])
        return np.where(is_blocked, -distances, distances)

    def sample_grid(self, bounds: Array, node_count: int) -> DistanceGrid:
        """Return the distances at `node_count` nodes per axis over the box `bounds` [lower or upper, axis]."""
        lower, upper = bounds
        coordinates = np.meshgrid(*np.linspace(lower, upper, node_count).T, indexing="ij", copy=False)
        nodes = np.stack(coordinates, -1).reshape(-1, len(lower))
        values = self(nodes).reshape(coordinates[0].shape)
        return DistanceGrid(values, lower, (upper - lower) / (node_count - 1))


def _build_solid_records(solids: list[Solid]) -> Array:
    rows = [(solid.centre, solid.rotation, solid.half_extents, solid.padding, solid.is_cylinder) for solid in solids]
    return np.array(rows, _SOLID_DTYPE)


def _extract_edges(outlines: list[Geometry]) -> Array:
    """Return the outlines' line segments as [edge, start or end, axis]. A point is a segment of length 0."""
    edges = [np.empty((0, 2, 2))]
    if outlines:
        for part in split_into_simple_parts(outlines):
            vertices = shapely.get_coordinates(part)
            if len(vertices) == 1:
                vertices = np.repeat(vertices, 2, axis=0)
            edges.append(np.stack([vertices[:-1], vertices[1:]], axis=1))
    return np.concatenate(edges)


def _compute_map_distances(occupancy_map: OccupancyMap) -> Array:
    """Return the signed distances in metres at the centres of the map's pixels and of a blocked one-pixel border."""
    blocked = np.pad(occupancy_map.blocked, 1, constant_values=True)
    to_blocked = ndimage.distance_transform_edt(~blocked)
    to_free = ndimage.distance_transform_edt(blocked)
    return (np.where(blocked, 0.5 - to_free, to_blocked - 0.5) * occupancy_map.resolution).astype(np.float32)


@kernel
def _compute_edge_distances(edges: Array, points: Array, distances: Array) -> None:
    """Set `distances` [point] to the distance from each point to the nearest of `edges` [edge, start or end, axis]."""
    for point_index in range(len(points)):
        min_squared_distance = math.inf
        for edge_index in range(len(edges)):
            x = points[point_index, 0] - edges[edge_index, 0, 0]
            y = points[point_index, 1] - edges[edge_index, 0, 1]
            edge_x = edges[edge_index, 1, 0] - edges[edge_index, 0, 0]
            edge_y = edges[edge_index, 1, 1] - edges[edge_index, 0, 1]
            projection = (x * edge_x + y * edge_y) / (edge_x * edge_x + edge_y * edge_y + _MIN_SQUARED_LENGTH)
            fraction = min(max(projection, 0.0), 1.0)
            squared_distance = (x - fraction * edge_x) ** 2 + (y - fraction * edge_y) ** 2
            min_squared_distance = min(min_squared_distance, squared_distance)
        distances[point_index] = math.sqrt(min_squared_distance)


@kernel
def _minimize_solid_distances(solids: Array, points: Array, distances: Array) -> None:
    """Lower each of `distances` [point] to the signed distance from its point to the nearest solid."""
    for point_index in range(len(points)):
        for solid_index in range(len(solids)):
            distance = _compute_solid_distance(solids[solid_index], points[point_index])
            distances[point_index] = min(distances[point_index], distance)


@inline_kernel
def _compute_solid_distance(solid: Record, point: Array) -> float:
    """Return |max(e, 0)| + min(max_i e_i, 0) - padding, where e = |p| - half_extents for the local point p.

    For a cylinder, one radial excess replaces those along x and y.
    """
    x = point[0] - solid.centre[0]
    y = point[1] - solid.centre[1]
    z = point[2] - solid.centre[2]
    rotation = solid.rotation
    local_x = rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * z
    local_y = rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * z
    local_z = rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * z
    if solid.is_cylinder:
        excess_x = math.sqrt(local_x * local_x + local_y * local_y) - solid.half_extents[0]
        excess_y = -math.inf
    else:
        excess_x = abs(local_x) - solid.half_extents[0]
        excess_y = abs(local_y) - solid.half_extents[1]
    excess_z = abs(local_z) - solid.half_extents[2]
    exterior_distance = math.sqrt(max(excess_x, 0.0) ** 2 + max(excess_y, 0.0) ** 2 + max(excess_z, 0.0) ** 2)
    interior_distance = min(max(excess_x, excess_y, excess_z), 0.0)
    return exterior_distance + interior_distance - solid.padding
