"""Three-dimensional obstacles."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from goalward.scene.vectors import compute_rotation_matrix, parse_scalar, parse_vector
from goalward.support.array_cache import compute_digest
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_CLOUD_POINTS = 5_000_000


@dataclass(frozen=True, eq=False)
class Solid:
    """A box or a cylinder, dilated by `padding`. Create one with `sphere`, `box` or `cylinder`.

    A sphere is a dilated box of size 0, so one signed distance formula covers all three shapes.

    Args:
        centre: [3] in metres.
        rotation: [3, 3], from the solid's frame to the scene's.
        half_extents: [3] in metres. For a cylinder: the radius twice, and half the length.
        padding: The dilation radius in metres.
        is_cylinder: Whether the solid is a cylinder about its own z axis.
    """

    centre: Array
    rotation: Array
    half_extents: Array
    padding: float = 0.0
    is_cylinder: bool = False

    def __post_init__(self) -> None:
        if self.half_extents.min() < 0 or self.padding < 0:
            raise GoalwardError(
                "An obstacle's size, length and radius must be 0 or more, "
                f"got half extents {self.half_extents.tolist()} and padding {self.padding:g}."
            )

    @classmethod
    def sphere(cls, centre: ArrayLike, radius: float) -> Solid:
        """Create a sphere.

        Args:
            centre: (x, y, z) in metres.
            radius: In metres.

        Returns:
            The solid.
        """
        padding = parse_scalar(radius, "A sphere's radius")
        return cls(parse_vector(centre, 3, "A sphere's centre"), np.eye(3), np.zeros(3), padding)

    @classmethod
    def box(cls, centre: ArrayLike, size: ArrayLike, rpy: ArrayLike = (0, 0, 0)) -> Solid:
        """Create a box.

        Args:
            centre: (x, y, z) in metres.
            size: The three side lengths in metres.
            rpy: Roll, pitch and yaw about the fixed x, y and z axes, in radians.

        Returns:
            The solid.
        """
        return cls(
            centre=parse_vector(centre, 3, "A box's centre"),
            rotation=compute_rotation_matrix(rpy),
            half_extents=parse_vector(size, 3, "A box's size") / 2,
        )

    @classmethod
    def cylinder(cls, centre: ArrayLike, radius: float, length: float, rpy: ArrayLike = (0, 0, 0)) -> Solid:
        """Create a cylinder about its own z axis.

        Args:
            centre: (x, y, z) in metres.
            radius: In metres.
            length: The extent along the axis, in metres.
            rpy: Roll, pitch and yaw about the fixed x, y and z axes, in radians.

        Returns:
            The solid.
        """
        radius = parse_scalar(radius, "A cylinder's radius")
        length = parse_scalar(length, "A cylinder's length")
        return cls(
            centre=parse_vector(centre, 3, "A cylinder's centre"),
            rotation=compute_rotation_matrix(rpy),
            half_extents=np.array([radius, radius, length / 2]),
            is_cylinder=True,
        )

    @property
    def bounds(self) -> Array:
        """[2, 3]: the lower and upper corners of an axis-aligned box that contains the solid."""
        half_size = np.abs(self.rotation) @ self.half_extents + self.padding
        return np.array([self.centre - half_size, self.centre + half_size])

    @property
    def fingerprint(self) -> str:
        """A digest that is equal for solids with equal fields."""
        scalars = np.array([self.padding, self.is_cylinder], float)
        return compute_digest(self.centre, self.rotation, self.half_extents, scalars)

    def apply_scale(self, factor: float) -> Solid:
        """Scale the solid about the scene's origin.

        Args:
            factor: The factor on all lengths.

        Returns:
            The scaled copy.
        """
        return replace(
            self, centre=self.centre * factor, half_extents=self.half_extents * factor, padding=self.padding * factor
        )


@dataclass(frozen=True, eq=False)
class PointCloud:
    """An obstacle that consists of one small sphere per point.

    Args:
        points: [point, 3] in metres. Rows that are not finite, as depth cameras produce, are dropped.
        radius: The radius of each sphere, in metres.
    """

    points: Array
    radius: float = 0.01

    def __post_init__(self) -> None:
        try:
            points = np.array(self.points, float)
        except TypeError, ValueError:
            raise GoalwardError(f"`points` must be an array of numbers, got {type(self.points).__name__}.") from None
        if points.ndim != 2 or points.shape[1] != 3 or len(points) > MAX_CLOUD_POINTS:
            raise GoalwardError(
                f"A point cloud needs up to {MAX_CLOUD_POINTS:,} rows of x, y, z, got shape {points.shape}."
            )
        if not 0 <= self.radius < math.inf:
            raise GoalwardError(f"A point cloud's radius must be a finite number of 0 or more, got {self.radius}.")
        object.__setattr__(self, "points", points[np.isfinite(points).all(1)])

    @property
    def bounds(self) -> Array:
        """[2, 3]: the lower and upper corners of the axis-aligned bounding box."""
        return np.array([self.points.min(0) - self.radius, self.points.max(0) + self.radius])

    @property
    def fingerprint(self) -> str:
        """A digest that is equal for clouds with equal fields."""
        return compute_digest(self.points, np.array(self.radius, float))

    def apply_scale(self, factor: float) -> PointCloud:
        """Scale the cloud about the scene's origin.

        Args:
            factor: The factor on all lengths.

        Returns:
            The scaled copy.
        """
        return PointCloud(self.points * factor, self.radius * factor)
