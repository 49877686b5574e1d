"""Detection of tracks that are not in the scene's coordinate frame."""

from itertools import product
from typing import NamedTuple

import numpy as np
import shapely

from goalward.scene.raster import compute_planning_area
from goalward.scene.scene import Scene
from goalward.support.errors import GoalwardError
from goalward.support.types import Array


class FloorCheckParameters(NamedTuple):
    """The parameters of `validate_positions_on_floor`."""

    max_sample_count: int = 2000
    """The number of rows to which `subsample_rows` reduces its input."""
    min_on_floor_fraction: float = 0.5
    """The fraction of the samples that must be on the floor."""
    reported_quantiles: tuple[float, float] = (0.01, 0.99)
    """The quantiles of the positions that the error message gives as the tracks' extent."""


FLOOR_CHECK = FloorCheckParameters()


def validate_positions_on_floor(scene: Scene, positions: Array, tolerance: float = 1.0) -> None:
    """Raise `GoalwardError` unless most `positions` [sample, axis] lie within `tolerance` metres of free floor."""
    points = subsample_rows(positions)[:, :2]
    is_on_floor = shapely.intersects_xy(_dilate_free_area(scene, tolerance), *points.T)
    if scene.map is not None:
        neighbour_offsets = tolerance / 2 * np.array(list(product((-1, 0, 1), repeat=2)))
        is_on_floor &= scene.map.is_free(points[:, None] + neighbour_offsets).any(1)
    on_floor_fraction = is_on_floor.mean()
    if on_floor_fraction < FLOOR_CHECK.min_on_floor_fraction:
        raise GoalwardError(_describe_mismatch(scene, points, 1 - on_floor_fraction))


def subsample_rows(rows: Array) -> Array:
    """Return evenly spaced rows, at most `FLOOR_CHECK.max_sample_count` of them."""
    return rows[:: len(rows) // FLOOR_CHECK.max_sample_count + 1]


def _dilate_free_area(scene: Scene, tolerance: float) -> shapely.Geometry:
    """Return the floor, dilated by `tolerance`, without the large obstacles, which are eroded by half of it."""
    floor = compute_planning_area(scene) if scene.floor is None else scene.floor
    large_obstacles = [shape for shape in scene.obstacles if shape.area > tolerance**2]
    obstacle_interiors = shapely.union_all(shapely.buffer(large_obstacles, -tolerance / 2))
    free_area = floor.buffer(tolerance).difference(obstacle_interiors)
    shapely.prepare(free_area)
    return free_area


def _describe_mismatch(scene: Scene, points: Array, off_floor_fraction: float) -> str:
    lower, upper = np.quantile(points, FLOOR_CHECK.reported_quantiles, axis=0)
    location = "off the floor or inside walls" if scene.is_bounded else "far from every goal"
    message = (
        f"{off_floor_fraction:.0%} of the samples are {location}. In metres, the tracks cover "
        f"{_format_bounds(*lower, *upper)} and the scene {_format_bounds(*scene.outline.bounds)}. "
        "Put both in one frame, or pass `units`, `crs` or `homography`. `goalward check` draws them together."
    )
    if not scene.is_bounded:
        message += " If the positions are correct, add a floor that covers them, or pass `method='open'`."
    return message


def _format_bounds(min_x: float, min_y: float, max_x: float, max_y: float) -> str:
    return f"x {min_x:.7g} to {max_x:.7g}, y {min_y:.7g} to {max_y:.7g}".replace("e+0", "e")
