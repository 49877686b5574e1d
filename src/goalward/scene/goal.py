"""A named goal region."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely import Geometry
lazy from scipy.stats import qmc

from goalward.scene.kinematics import Robot
from goalward.scene.shapes import DilatedShape, Transform, split_into_simple_parts, validate_shape
from goalward.scene.vectors import compute_rotation_matrix, has_finite_coordinates
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.support.validation import MAX_COORDINATE

OTHER = "other"
MAX_COST = 100

_SEGMENTS_PER_QUARTER_CIRCLE = 16
_CANDIDATES_PER_POINT = 64
_MIN_CANDIDATE_COUNT = 4096


@dataclass(frozen=True, eq=False)
class Goal:
    """The union of balls of any dimension and of a planar area. Create one with `at` or `at_joints`.

    Args:
        name: Any name but "other".
        centres: [ball, axis], in the scene's coordinates.
        radii: [ball], in the scene's units.
        dilated_area: Polygons or lines that belong to the goal, with their radii.
        rotation: [3, 3]: the orientation of a robot's tool, if the goal is a pose.
        joints: [joint]: a robot's joint values, if the goal is a configuration.
        cost: In nats. The goal's prior probability is proportional to exp(-cost).
    """

    name: str
    centres: Array
    radii: Array
    dilated_area: DilatedShape | None = None
    rotation: Array | None = None
    joints: Array | None = None
    cost: float = 0.0

    @classmethod
    def at(
        cls,
        name: str,
        location: Geometry | ArrayLike,
        radius: float = 0.0,
        *,
        rpy: ArrayLike | None = None,
        cost: float = 0.0,
    ) -> Goal:
        """Create a goal at a position or on a shape.

        Args:
            name: Any name but "other".
            location: A position [axis], several positions [ball, axis], or a shapely geometry.
            radius: The distance by which `location` is dilated, in the scene's units.
            rpy: Roll, pitch and yaw in radians, which make the goal a pose of a robot's tool.
            cost: In nats, between -100 and 100. The goal's prior probability is proportional to exp(-cost).

        Returns:
            The goal.
        """
        name = str(name)
        _validate_name(name)
        if not abs(cost) < MAX_COST:
            raise GoalwardError(f"The cost of goal {name!r} must be between -{MAX_COST} and {MAX_COST}, got {cost}.")
        if not 0 <= radius < MAX_COORDINATE:
            raise GoalwardError(f"The radius of goal {name!r} must be a finite number of 0 or more, got {radius}.")
        rotation = None if rpy is None else compute_rotation_matrix(rpy)

        if isinstance(location, Geometry):
            shape = validate_shape(location, f"Goal {name!r}")
            if shapely.get_dimensions(shape) > 0:
                area = DilatedShape(((shape, radius),))
                return cls(name, np.empty((0, 2)), np.empty(0), area, rotation, cost=cost)
            location = shapely.get_coordinates(shape)
        centres = _parse_centres(name, location)
        return cls(name, centres, np.full(len(centres), float(radius)), rotation=rotation, cost=cost)

    @classmethod
    def at_joints(cls, name: str, robot: Robot, joints: Mapping[str, float] | Array, *, cost: float = 0.0) -> Goal:
        """Create a goal at a configuration of a robot.

        Args:
            name: Any name but "other".
            robot: The scene's robot.
            joints: Values in radians or metres, by name or in the order of `robot.joints`.
            cost: In nats, between -100 and 100. The goal's prior probability is proportional to exp(-cost).

        Returns:
            A goal whose centre is the tool's position in that configuration.
        """
        joint_values = robot.parse_joint_values(joints)
        tool_position = robot.compute_forward_kinematics(joint_values).tool_position
        return replace(cls.at(name, tool_position, cost=cost), joints=joint_values)

    @classmethod
    def from_parts(cls, parts: Sequence[Goal]) -> Goal:
        """Merge several goals into one.

        Args:
            parts: At least one goal. The first gives the name, the cost, the rotation and the joint values.

        Returns:
            A goal that covers the regions of all parts.
        """
        return replace(
            parts[0],
            centres=np.vstack([part.centres for part in parts]),
            radii=np.hstack([part.radii for part in parts]),
            dilated_area=DilatedShape.from_union(part.dilated_area for part in parts if part.dilated_area),
        )

    @property
    def dimensions(self) -> int:
        """The number of coordinates of a position."""
        return self.centres.shape[1]

    @property
    def area(self) -> Geometry | None:
        """The polygons or lines that belong to the goal, after dilation."""
        return None if self.dilated_area is None else self.dilated_area.geometry

    @property
    def vertices(self) -> Array:
        """[vertex, 2]: the vertices of the area before dilation, and the centres of the balls."""
        if self.dilated_area is None:
            return self.centres[:, :2]
        return np.vstack([self.dilated_area.vertices, self.centres])

    @cached_property
    def regions(self) -> Array:
        """[region]: the goal's balls and the parts of its area, as planar geometries."""
        points = shapely.points(self.centres[:, :2])
        discs = shapely.buffer(points, self.radii, quad_segs=_SEGMENTS_PER_QUARTER_CIRCLE)
        ball_regions = np.where(self.radii > 0, discs, points)
        if self.area is None:
            return ball_regions
        return np.concatenate([ball_regions, split_into_simple_parts(self.area)])

    @cached_property
    def centre(self) -> Array:
        """[axis]: the centroid of the goal's largest region."""
        if self.area is None:
            return self.centres[self.radii.argmax()]
        largest_region = self.regions[shapely.area(self.regions).argmax()]
        return shapely.get_coordinates(largest_region.centroid)[0]

    def compute_distances(self, points: Array, point_geometries: Array | None = None) -> Array:
        """Compute the Euclidean distance to the nearest part of the goal, ignoring obstacles.

        Args:
            points: [point, axis].
            point_geometries: `shapely.points(points)`, if the caller has already computed it.

        Returns:
            [point], with 0 inside the goal.
        """
        distances = np.full(len(points), np.inf)
        for centre, radius in zip(self.centres, self.radii, strict=True):
            distances = np.minimum(distances, np.linalg.norm(points - centre, axis=1) - radius)
        if self.area is not None:
            if point_geometries is None:
                point_geometries = shapely.points(points)
            distances = np.minimum(distances, shapely.distance(self.area, point_geometries))
        return np.maximum(distances, 0)

    def sample_points(self, count: int) -> Array:
        """Cover the goal evenly and deterministically, by rejection from a Halton sequence over its bounding box.

        Args:
            count: The number of points.

        Returns:
            [count, axis].
        """
        extreme_points = [self.centres - self.radii[:, None], self.centres + self.radii[:, None]]
        if self.area is not None:
            extreme_points.append(shapely.get_coordinates(self.area))
        corners = np.vstack(extreme_points)
        candidate_count = max(_CANDIDATES_PER_POINT * count, _MIN_CANDIDATE_COUNT)
        unit_points = qmc.Halton(self.dimensions, seed=0).random(candidate_count)
        candidates = corners.min(0) + unit_points * np.ptp(corners, axis=0)
        interior_points = candidates[self.compute_distances(candidates) == 0]
        if len(interior_points) < count:
            return self._sample_centres_and_outline(count)
        return interior_points[:count]

    def _sample_centres_and_outline(self, count: int) -> Array:
        """Sample a goal that fills too little of its bounding box: points, lines, or small and distant regions."""
        points = list(self.centres)
        if self.area is not None and not self.area.is_empty:
            outline = shapely.segmentize(self.area, self.area.length / count)
            points.extend(shapely.get_coordinates(outline))
        indices = np.arange(count) * len(points) // count
        return np.array(points)[indices]

    def apply_transform(self, transform: Transform, scale: float) -> Goal:
        """Convert the goal to other coordinates.

        Args:
            transform: Maps points [point, axis] to the new coordinates.
            scale: The factor on the radii.

        Returns:
            The converted copy.
        """
        area = self.dilated_area and self.dilated_area.apply_transform(transform, lambda _: scale)
        return replace(self, centres=transform(self.centres), radii=self.radii * scale, dilated_area=area)


def _validate_name(name: str) -> None:
    if not name.strip():
        raise GoalwardError("A goal has an empty name. Name every goal.")
    if name == OTHER:
        raise GoalwardError(f"A goal is named {OTHER!r}, which is reserved for none of the named goals. Rename it.")


def _parse_centres(name: str, location: ArrayLike) -> Array:
    try:
        centres = np.array(location, float, ndmin=2)
    except TypeError, ValueError:
        centres = np.empty((0, 0))
    if centres.ndim != 2 or not centres.size or not has_finite_coordinates(centres):
        raise GoalwardError(f"Goal {name!r} needs a finite position such as (x, y), got {location!r}.")
    return centres
