"""Drawing of a scene's map, floor, obstacles and goals."""

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.transforms import Affine2D
from shapely.plotting import patch_from_polygon

from goalward.plots.style import WALL_COLOUR, format_label, get_goal_colours
from goalward.scene import OccupancyMap, Scene
from goalward.scene.shapes import split_into_simple_parts
from goalward.support.types import Array

_GOAL_ALPHA = 0.45
_GOAL_LABEL_BOX = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}


def draw_scene(axes: Axes, scene: Scene) -> None:
    """Draw the x-y projection of `scene`, and fit the limits of `axes` to its outline."""
    if scene.map is not None:
        _draw_occupancy_map(axes, scene.map)
    if scene.floor is not None:
        _draw_shape(axes, scene.floor.boundary, WALL_COLOUR)
    for obstacle in scene.obstacles:
        _draw_shape(axes, obstacle, WALL_COLOUR)
    for goal, colour in zip(scene.goals, get_goal_colours(len(scene.goals)), strict=False):
        for region in goal.regions:
            _draw_shape(axes, region, tuple(colour), alpha=_GOAL_ALPHA)
        x, y = goal.centre[:2]
        axes.text(x, y, format_label(goal.name), ha="center", va="center", size=9, bbox=_GOAL_LABEL_BOX, zorder=5)
    axes.set_aspect("equal")
    axes.set_autoscale_on(True)
    axes.ignore_existing_data_limits = True
    axes.update_datalim(shapely.get_coordinates(scene.outline))
    axes.autoscale_view()


def get_scene_bounds(scene: Scene) -> Array:
    """Return the lower and upper corners [2, 2] of the scene's outline."""
    return np.reshape(scene.outline.bounds, (2, 2))


def _draw_occupancy_map(axes: Axes, occupancy_map: OccupancyMap) -> None:
    row_count, column_count = occupancy_map.blocked.shape
    pixels_to_scene = Affine2D().scale(occupancy_map.resolution).rotate(occupancy_map.yaw)
    pixels_to_scene.translate(*occupancy_map.origin)
    axes.imshow(
        occupancy_map.blocked,
        cmap="Greys",
        vmin=0,
        vmax=1.5,
        origin="lower",
        extent=(0, column_count, 0, row_count),
        transform=pixels_to_scene + axes.transData,
    )


def _draw_shape(axes: Axes, shape: shapely.Geometry, colour: str | tuple[float, ...], alpha: float = 1.0) -> None:
    for part in split_into_simple_parts(shape):
        if part.geom_type == "Polygon":
            axes.add_patch(patch_from_polygon(part, facecolor=colour, edgecolor="none", alpha=alpha))
        else:
            line_format = "o" if part.geom_type == "Point" else "-"
            axes.plot(*shapely.get_coordinates(part).T, line_format, color=colour)
