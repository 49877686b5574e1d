"""Conservative rasterisation of a scene's free space, in which a wall of any thickness blocks pixels."""

import math

import numpy as np
import shapely
from shapely import Geometry
lazy from scipy import ndimage

from goalward.scene.occupancy_map import OccupancyMap
from goalward.scene.scene import Scene
from goalward.scene.shapes import split_into_simple_parts
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_PIXELS = 50_000_000
MIN_UNBOUNDED_MARGIN = 12.0  # metres of free space around a scene that has no floor or map

# These are in pixels.
_OUTLINE_SAMPLE_SPACING = 0.25
_EDGE_TOLERANCE = 1e-4  # puts a coordinate that lies on a pixel edge on the same side whatever its rounding error
_SIZE_TOLERANCE = 1e-3


def rasterize_scene(scene: Scene, resolution: float) -> OccupancyMap:
    """Return the scene on pixels of side `resolution`, in metres.

    A pixel is blocked if any wall touches it, so no wall lies between two free pixels that share a side.
    """
    raster = _create_empty_raster(scene, resolution)
    blocked = raster.blocked
    if scene.map is not None:
        blocked |= _resample_map(scene.map, raster)
    if scene.floor is not None or scene.obstacles:
        blocked |= _rasterize_shapes(scene, raster)
    if scene.is_bounded:
        blocked[[0, -1], :] = True
        blocked[:, [0, -1]] = True
    return raster


def compute_clearance(raster: OccupancyMap) -> Array:
    """Return [row, column]: the metres from each pixel's centre to the nearest blocked pixel, negative inside one."""
    if not raster.blocked.any():
        return np.full(raster.blocked.shape, np.inf, np.float32)
    return ((ndimage.distance_transform_edt(~raster.blocked) - 0.5) * raster.resolution).astype(np.float32)


def compute_planning_area(scene: Scene) -> Geometry:
    """Return the area that planners cover: the scene's outline, with a margin if the scene is unbounded."""
    if scene.is_bounded:
        return scene.outline
    margin = max(MIN_UNBOUNDED_MARGIN, shapely.minimum_bounding_radius(scene.outline))
    return scene.outline.buffer(margin)


def _create_empty_raster(scene: Scene, resolution: float) -> OccupancyMap:
    """Return free pixels that cover the scene. They follow its own axes, so the result is invariant to rotation."""
    if scene.map is not None:
        extreme_points = _compute_free_corners(scene.map)
        yaw = scene.map.yaw
    else:
        extreme_points = shapely.get_coordinates(compute_planning_area(scene))
        yaw = _compute_principal_yaw(scene.outline)
    pixel_frame = OccupancyMap(np.zeros((1, 1)), resolution, tuple(extreme_points[0]), yaw)
    extreme_pixels = pixel_frame.to_pixels(extreme_points)
    column_count, row_count = np.ceil(np.ptp(extreme_pixels, axis=0) - _SIZE_TOLERANCE) + 2
    if row_count * column_count > MAX_PIXELS:
        raise GoalwardError(
            f"The scene is too large: it spans {column_count * resolution:,.0f} by {row_count * resolution:,.0f} m, "
            f"which is {row_count * column_count:,.0f} pixels of {resolution:g} m, and the limit is {MAX_PIXELS:,}. "
            "If it is not in metres, pass `units`. Otherwise increase `cell`."
        )
    if scene.map is not None:
        origin_pixel = extreme_pixels.min(0) - 1  # aligned with the map's pixel edges
    else:
        origin_pixel = (extreme_pixels.min(0) + extreme_pixels.max(0) - (column_count, row_count)) / 2
    blocked = np.zeros((int(row_count), int(column_count)), bool)
    return OccupancyMap(blocked, resolution, tuple(pixel_frame.from_pixels(origin_pixel)), yaw)


def _compute_free_corners(occupancy_map: OccupancyMap) -> Array:
    """Return two opposite corners [2, 2], in metres, of the bounding box of the map's free pixels."""
    free_rows = np.flatnonzero(~occupancy_map.blocked.all(1))
    free_columns = np.flatnonzero(~occupancy_map.blocked.all(0))
    if not len(free_rows):
        raise GoalwardError(
            "The map has no free pixel. Check its thresholds and its 'negate' key, or pass `unknown_free=True`."
        )
    corner_pixels = np.array([[free_columns[0], free_rows[0]], [free_columns[-1] + 1, free_rows[-1] + 1]])
    return occupancy_map.from_pixels(corner_pixels)


def _compute_principal_yaw(outline: Geometry) -> float:
    """Return the orientation of the outline's minimum bounding rectangle, in [-pi/4, pi/4)."""
    if outline.geom_type == "Point":
        return 0.0
    centred_outline = shapely.transform(outline, lambda points: points - points[0])
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(centred_outline)), axis=0)
    dx, dy = sides[np.linalg.norm(sides, axis=1).argmax()]
    return (math.atan2(dy, dx) + math.pi / 4) % (math.pi / 2) - math.pi / 4


def _resample_map(source: OccupancyMap, raster: OccupancyMap) -> Array:
    """Return, per pixel of `raster`, whether it overlaps a blocked pixel of `source`. Both have the same yaw."""
    blocked = np.pad(source.blocked, 1, constant_values=True)
    first_edges = source.to_pixels(np.array(raster.origin))[::-1] + 1
    for axis, pixel_count in enumerate(raster.blocked.shape):
        edges = first_edges[axis] + np.arange(pixel_count + 1) * raster.resolution / source.resolution
        max_index = blocked.shape[axis] - 1
        first_indices = np.floor(edges[:-1] + _EDGE_TOLERANCE).astype(int).clip(0, max_index)
        last_indices = (np.ceil(edges[1:] - _EDGE_TOLERANCE).astype(int) - 1).clip(first_indices, max_index)
        resampled = blocked.take(first_indices, axis)
        for offset in range(1, (last_indices - first_indices).max() + 1):
            resampled |= blocked.take(np.minimum(first_indices + offset, last_indices), axis)
        blocked = resampled
    return blocked


def _rasterize_shapes(scene: Scene, raster: OccupancyMap) -> Array:
    """Return the pixels that the floor's exterior or an obstacle blocks.

    The outlines divide the other pixels into connected components, and one pixel decides each component.
    """
    labels, component_count = ndimage.label(~_rasterize_outlines(scene, raster))
    representative_indices = np.zeros(component_count + 1, np.int32)
    representative_indices[labels.ravel()] = np.arange(labels.size, dtype=np.int32)
    rows, columns = np.divmod(representative_indices, labels.shape[1])
    points = shapely.points(raster.from_pixels(np.column_stack([columns, rows]) + 0.5))

    is_blocked = np.zeros(component_count + 1, bool)
    if scene.floor is not None:
        is_blocked = ~shapely.contains(scene.floor, points)
    labels_in_obstacles, _ = shapely.STRtree(scene.obstacles).query(points, "within")
    is_blocked[labels_in_obstacles] = True
    is_blocked[0] = True  # label 0 is the outlines
    return is_blocked[labels]


def _rasterize_outlines(scene: Scene, raster: OccupancyMap) -> Array:
    """Return the pixels that the boundary of the floor or of an obstacle passes through."""
    row_count, column_count = raster.blocked.shape
    shapes = list(scene.obstacles)
    if scene.floor is not None:
        shapes.insert(0, scene.floor)
    parts = shapely.transform(split_into_simple_parts(shapes), raster.to_pixels)
    outlines = np.where(shapely.get_dimensions(parts) == 2, shapely.boundary(parts), parts)
    clipped_outlines = shapely.intersection(outlines, shapely.box(0, 0, column_count, row_count))
    samples = shapely.get_coordinates(shapely.segmentize(clipped_outlines, _OUTLINE_SAMPLE_SPACING))
    columns, rows = (samples + _EDGE_TOLERANCE).astype(int).T
    is_outline = np.zeros((row_count, column_count), bool)
    is_outline[rows.clip(0, row_count - 1), columns.clip(0, column_count - 1)] = True
    return is_outline
