"""The scene: immutable data that is validated on construction."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from goalward.scene.declarations import UNDECLARED, DeclaredCoordinates
from goalward.scene.goal import Goal
from goalward.scene.kinematics import Robot
from goalward.scene.occupancy_map import OccupancyMap
from goalward.scene.shapes import DilatedShape, ScaleFunction, Transform
from goalward.scene.solids import PointCloud, Solid
from goalward.support.arguments import validate_argument_types
from goalward.support.array_cache import compute_digest
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_GOALS = 1000


class Scene:
    """Named goals, and optionally a floor, obstacles, an occupancy map or a robot. A scene is immutable.

    Coordinates are metres, unless the call that takes the scene specifies other units.

    Args:
        goals: `Goal` objects, or a mapping from names to positions or shapely geometries. Goals that share a name are
            merged into one.
        floor: The polygon within which agents move.
        obstacles: In two dimensions, polygons, or lines for walls. In three, `Solid` and `PointCloud` objects.
        map: An occupancy map of the floor.
        robot: A robot arm. The goals are then its tool's, and samples are its joint values.
        dimensions: The number of coordinates, if no goal, solid or robot determines it. Defaults to 2.
        declared_coordinates: What the scene's file states about its coordinates. `read_scene` sets it.

    Attributes:
        obstacles: The planar obstacles.
        dilated_floor: `floor` as shapes and their radii.
        dilated_obstacles: `obstacles` as shapes and their radii.
        solids: The solids and the non-empty point clouds.
        cache: Results derived from this scene, by a key per producer. A copied or unpickled scene has an empty one.
    """

    @validate_argument_types
    def __init__(
        self,
        goals: Iterable[Goal] | Mapping[str, Any] = (),
        *,
        floor: Geometry | DilatedShape | None = None,
        obstacles: Iterable[Geometry | DilatedShape | Solid | PointCloud] = (),
        map: OccupancyMap | None = None,
        robot: Robot | None = None,
        dimensions: int | None = None,
        declared_coordinates: DeclaredCoordinates = UNDECLARED,
    ) -> None:
        self.goals = _merge_goals(goals)
        self.dilated_floor = None if floor is None else DilatedShape.from_shape(floor, "The floor")
        self.floor = None if self.dilated_floor is None else self.dilated_floor.geometry
        self.dilated_obstacles, self.solids = _partition_obstacles(obstacles)
        self.obstacles = tuple(shape.geometry for shape in self.dilated_obstacles)
        self.map = map
        self.robot = robot
        self.dimensions = self._infer_dimensions(dimensions)
        # Goals that are added to an empty scene are in the coordinates of the tracks.
        has_shapes = bool(self.goals or self.obstacles or self.dilated_floor)
        self.declared_coordinates = declared_coordinates if has_shapes else UNDECLARED
        self.cache: dict[str, Any] = {}
        self._validate_parts()

    def _infer_dimensions(self, requested_dimensions: int | None) -> int:
        if self.goals:
            return self.goals[0].dimensions
        if self.solids or self.robot is not None:
            return 3
        return requested_dimensions or 2

    def _validate_parts(self) -> None:
        if self.floor is not None and self.floor.area == 0:
            raise GoalwardError(f"The floor is a {self.floor.geom_type} with no area. Draw it as a polygon.")
        has_spatial_parts = bool(self.solids) or self.robot is not None
        has_planar_parts = bool(self.obstacles) or self.is_bounded
        if has_spatial_parts and (self.dimensions != 3 or has_planar_parts):
            raise GoalwardError(
                "A scene with solids or a robot needs goals at x,y,z, and cannot have a floor, a map or planar "
                "obstacles."
            )
        if has_planar_parts and self.dimensions != 2:
            raise GoalwardError(f"A floor plan is planar, but the goals have {self.dimensions} coordinates. Give x,y.")

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cache from pickles and copies. It holds memory-mapped arrays and compiled code."""
        return {**vars(self), "cache": {}}

    def __repr__(self) -> str:
        return f"Scene(goals={list(self.names)}, obstacles={len(self.obstacles)}, bounded={self.is_bounded})"

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the goals."""
        return tuple(goal.name for goal in self.goals)

    @property
    def joints(self) -> tuple[str, ...]:
        """The names of the robot's joints. It is empty without a robot."""
        return () if self.robot is None else self.robot.joints

    @property
    def state_size(self) -> int:
        """The number of values in a sample: the robot's joints, or else a position's coordinates."""
        return len(self.joints) or self.dimensions

    @property
    def is_bounded(self) -> bool:
        """Whether a floor or a map limits the area in which agents move."""
        return self.floor is not None or self.map is not None

    @property
    def vertices(self) -> Array:
        """[vertex, 2]: the vertices of the floor, the planar obstacles and the goals, before dilation."""
        parts = filter(None, [self.dilated_floor, *self.dilated_obstacles, *self.goals])
        return np.vstack([np.empty((0, 2)), *(part.vertices for part in parts)])

    @cached_property
    def outline(self) -> Geometry:
        """The convex hull of the floor, or else of the map, or else of the goals and the planar obstacles."""
        if self.floor is not None:
            return self.floor.convex_hull
        if self.map is not None:
            return shapely.Polygon(self.map.corners)
        goal_regions = [region for goal in self.goals for region in goal.regions]
        return shapely.GeometryCollection([*goal_regions, *self.obstacles]).convex_hull

    @cached_property
    def obstacle_bounds(self) -> Array | None:
        """[2, axis]: the bounding box of the floor, the map and the obstacles, or None if the scene has none."""
        point_sets = [solid.bounds for solid in self.solids]
        if self.is_bounded:
            point_sets.append(shapely.get_coordinates(self.outline))
        elif self.obstacles:
            point_sets.append(shapely.get_coordinates(self.obstacles))
        if not point_sets:
            return None
        points = np.vstack(point_sets)
        return np.array([points.min(0), points.max(0)])

    @cached_property
    def fingerprint(self) -> str:
        """A digest that is equal for scenes with the same geometry and the same order of goals."""
        parts: list[bytes | str | Array] = [str(len(self.obstacles))]
        for shape in (self.floor, *self.obstacles, *(goal.area for goal in self.goals)):
            parts.append(b"" if shape is None else shape.wkb)
        for goal in self.goals:
            parts += [goal.centres, goal.radii]
        parts += [solid.fingerprint for solid in self.solids]
        if self.map is not None:
            map_pose = np.array([self.map.resolution, *self.map.origin, self.map.yaw], float)
            parts += [self.map.blocked, map_pose]
        return compute_digest(*parts)

    def compute_prior(self, other_probability: float) -> Array:
        """Compute the belief before any motion: P(g) = (1 - `other_probability`) softmax(-cost)(g).

        Args:
            other_probability: The probability of a goal that the scene does not name.

        Returns:
            [goal + 1], with "other" last. Without goals, "other" has probability 1.
        """
        if not self.goals:
            return np.ones(1)
        costs = np.array([goal.cost for goal in self.goals], float)
        weights = np.exp(costs.min() - costs)
        return np.append(weights / weights.sum() * (1 - other_probability), other_probability)

    def compute_goal_distances(self, points: Array) -> Array:
        """Compute the Euclidean distance to each goal, ignoring obstacles.

        Args:
            points: [point, axis].

        Returns:
            [point, goal], with 0 inside a goal.
        """
        return np.column_stack([goal.compute_distances(points) for goal in self.goals])

    def with_goals(self, goals: Iterable[Goal] | Mapping[str, Any]) -> Scene:
        """Replace the goals.

        Args:
            goals: As for the constructor.

        Returns:
            A new scene.
        """
        return self._replace_parts(goals=goals)

    def with_obstacles(self, obstacles: Iterable[Geometry | Solid | PointCloud]) -> Scene:
        """Replace the obstacles, both planar and solid.

        Args:
            obstacles: As for the constructor.

        Returns:
            A new scene.
        """
        return self._replace_parts(obstacles=obstacles)

    def with_map(self, map: OccupancyMap | None) -> Scene:
        """Replace the occupancy map.

        Args:
            map: As for the constructor.

        Returns:
            A new scene.
        """
        return self._replace_parts(map=map)

    def _replace_parts(self, **replacements: Any) -> Scene:
        parts: dict[str, Any] = {
            "goals": self.goals,
            "floor": self.dilated_floor,
            "obstacles": self.dilated_obstacles + self.solids,
            "map": self.map,
            "robot": self.robot,
            "dimensions": self.dimensions,
            "declared_coordinates": self.declared_coordinates,
        }
        return Scene(**parts | replacements)

    def apply_transform(self, transform: Transform, compute_scale: ScaleFunction) -> Scene:
        """Convert the scene to other coordinates. The map and the robot are kept unchanged.

        Args:
            transform: Maps points [point, axis] to the new coordinates.
            compute_scale: Returns the factor on lengths near points [point, axis]. It applies to radii and solids.

        Returns:
            A new scene.
        """
        goals = [goal.apply_transform(transform, compute_scale(goal.vertices)) for goal in self.goals]
        floor = self.dilated_floor and self.dilated_floor.apply_transform(transform, compute_scale)
        obstacles = [shape.apply_transform(transform, compute_scale) for shape in self.dilated_obstacles]
        solids = [solid.apply_scale(compute_scale(solid.bounds)) for solid in self.solids]
        return self._replace_parts(
            goals=goals, floor=floor, obstacles=obstacles + solids, declared_coordinates=UNDECLARED
        )

    def require_goals(self) -> None:
        """Raise `GoalwardError` if the scene has no goals."""
        if not self.goals:
            raise GoalwardError(
                'The scene has no goals. Add GeoJSON features with "role": "goal" and a "name", give a CSV with the '
                "columns name,x,y,radius, or discover them from tracks with `goalward fit`."
            )


def _merge_goals(goals: Iterable[Goal] | Mapping[str, Any]) -> tuple[Goal, ...]:
    """Return one goal per name, in order of first occurrence. Canonically equivalent Unicode is one name."""
    if isinstance(goals, Mapping):
        goals = [Goal.at(name, location) for name, location in goals.items()]
    parts_by_name = defaultdict(list)
    dimension_counts = set()
    for goal in goals:
        if not isinstance(goal, Goal):
            raise GoalwardError(f"Goals must be Goal objects or a mapping from names to positions, got {goal!r}.")
        parts_by_name[unicodedata.normalize("NFC", goal.name)].append(goal)
        dimension_counts.add(goal.dimensions)
    if len(parts_by_name) > MAX_GOALS:
        raise GoalwardError(
            f"The scene has {len(parts_by_name):,} goals; the limit is {MAX_GOALS:,}. Merge or remove some."
        )
    if len(dimension_counts) > 1:
        raise GoalwardError(
            f"The goals differ in their number of coordinates: {sorted(dimension_counts)}. "
            "Give all of them x,y or all of them x,y,z."
        )
    return tuple(parts[0] if len(parts) == 1 else Goal.from_parts(parts) for parts in parts_by_name.values())


def _partition_obstacles(
    obstacles: Iterable[Geometry | DilatedShape | Solid | PointCloud],
) -> tuple[tuple[DilatedShape, ...], tuple[Solid | PointCloud, ...]]:
    """Return the validated planar obstacles, and the solids and non-empty point clouds."""
    shapes = []
    solids: list[Solid | PointCloud] = []
    for number, obstacle in enumerate(obstacles, 1):
        if not isinstance(obstacle, Solid | PointCloud):
            shapes.append(DilatedShape.from_shape(obstacle, f"Obstacle {number}"))
        elif isinstance(obstacle, Solid) or len(obstacle.points):
            solids.append(obstacle)
    return tuple(shapes), tuple(solids)
