"""A summary of a scene that identifies whether a model was fitted to it."""

from dataclasses import dataclass

import numpy as np
import shapely

from goalward.scene import Scene
from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted

# As a fraction of the goals' extent. It allows for rounding, and for features listed in another order.
_RELATIVE_TOLERANCE = 1e-3
_MIN_EXTENT = 1.0  # metres


@dataclass(frozen=True)
class SceneSignature:
    """The goals of a scene and statistics of its geometry, in metres.

    Args:
        goal_names: The goals, in the order that the model's arrays use.
        goal_centres: [goal][axis].
        geometry: The size and position of the floor, the obstacles, the map and each solid.
    """

    goal_names: list[str]
    goal_centres: list[list[float]]
    geometry: list[float]

    @classmethod
    def from_scene(cls, scene: Scene) -> SceneSignature:
        """Return the signature of `scene`, which is in metres."""
        goal_centres = [goal.centre.tolist() for goal in scene.goals]
        return cls(list(scene.names), goal_centres, _summarize_geometry(scene))

    def validate_scene(self, scene: Scene) -> None:
        """Raise `GoalwardError` unless `scene`, which is in metres, has this signature. Goals may be in any order."""
        difference = self._describe_difference(SceneSignature.from_scene(scene))
        if difference is not None:
            raise GoalwardError(
                f"The model was fitted to another scene: {difference}. "
                "Use the scene and units that it was fitted with, or run `goalward fit` on this one."
            )

    def _describe_difference(self, other: SceneSignature) -> str | None:
        if set(self.goal_names) != set(other.goal_names):
            expected_names = join_quoted(self.goal_names) or "none"
            actual_names = join_quoted(other.goal_names) or "none"
            return f"its goals are {expected_names}, not {actual_names}"

        extent = np.ptp(self.goal_centres, axis=0).max() if self.goal_names else 0.0
        tolerance = _RELATIVE_TOLERANCE * max(extent, _MIN_EXTENT)
        other_centres = dict(zip(other.goal_names, other.goal_centres, strict=True))
        moved_names = [
            name
            for name, centre in zip(self.goal_names, self.goal_centres, strict=True)
            if not _is_close(centre, other_centres[name], tolerance)
        ]
        if moved_names:
            return f"the position of goal {join_quoted(moved_names)} differs by more than {tolerance:.2g} m"
        if not _is_close(self.geometry, other.geometry, tolerance):
            return "its floor, obstacles or map differ"
        return None


def _summarize_geometry(scene: Scene) -> list[float]:
    statistics: list[float] = []
    for shape in (scene.floor, shapely.union_all(scene.obstacles)):
        if shape is not None and not shape.is_empty:
            centroid = shapely.get_coordinates(shape.centroid)[0]
            statistics += [shape.area**0.5, shape.length / 4, *centroid]
    if scene.map is not None:
        blocked_side = np.count_nonzero(scene.map.blocked) ** 0.5 * scene.map.resolution
        opposite_corners = scene.map.corners[::2]
        statistics += [blocked_side, *opposite_corners.ravel()]
    for solid in scene.solids:
        statistics.extend(solid.bounds.ravel())
    return [float(value) for value in statistics]


def _is_close(first: list[float], second: list[float], tolerance: float) -> bool:
    return len(first) == len(second) and np.allclose(first, second, rtol=0, atol=tolerance)
