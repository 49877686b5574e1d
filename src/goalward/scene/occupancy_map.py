"""A floor as a grid of free and blocked pixels."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_MAP_PIXELS = 160_000_000


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """A binary occupancy grid. Everything outside the grid is blocked.

    Args:
        blocked: [row, column] of Booleans, with row 0 at the bottom. It is copied.
        resolution: The side of a pixel, in metres.
        origin: The (x, y) of the bottom-left corner, in metres.
        yaw: The counterclockwise rotation about `origin`, in radians.
    """

    blocked: Array
    resolution: float
    origin: tuple[float, float] = (0.0, 0.0)
    yaw: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocked", np.array(self.blocked, bool, order="C"))
        if self.blocked.ndim != 2 or not 0 < self.blocked.size <= MAX_MAP_PIXELS:
            raise GoalwardError(
                f"A map must be a 2D grid of 1 to {MAX_MAP_PIXELS:,} pixels, got shape {self.blocked.shape}."
            )
        if not isinstance(self.resolution, Real) or not 0 < self.resolution < math.inf:
            raise GoalwardError(f"A map's resolution must be greater than 0, got {self.resolution}.")
        if len(self.origin) != 2 or not np.isfinite([*self.origin, self.yaw]).all():
            raise GoalwardError(f"A map's origin (x, y) and yaw must be finite, got {self.origin} and {self.yaw}.")

    @property
    def rotation(self) -> Array:
        """[2, 2]: the rotation from the map's axes to the scene's."""
        cos_yaw = math.cos(self.yaw)
        sin_yaw = math.sin(self.yaw)
        return np.array([[cos_yaw, -sin_yaw], [sin_yaw, cos_yaw]])

    @property
    def corners(self) -> Array:
        """[4, 2]: the map's corners in metres, counterclockwise from `origin`."""
        row_count, column_count = self.blocked.shape
        return self.from_pixels(np.array([[0, 0], [column_count, 0], [column_count, row_count], [0, row_count]]))

    def to_pixels(self, points: Array) -> Array:
        """Convert positions to pixel coordinates.

        Args:
            points: [..., 2] in metres.

        Returns:
            [..., 2]: fractional (column, row). The centre of the first pixel is (0.5, 0.5).
        """
        return (points - self.origin) @ self.rotation / self.resolution

    def from_pixels(self, pixels: Array) -> Array:
        """Convert pixel coordinates to positions. This is the inverse of `to_pixels`.

        Args:
            pixels: [..., 2]: fractional (column, row).

        Returns:
            [..., 2] in metres.
        """
        return pixels * self.resolution @ self.rotation.T + self.origin

    def is_free(self, points: Array) -> Array:
        """Test positions against the map.

        Args:
            points: [..., 2] in metres.

        Returns:
            [...]: whether each point lies on a free pixel.
        """
        pixels = np.floor(self.to_pixels(points))
        is_in_range = (pixels >= 0) & (pixels < self.blocked.shape[::-1])
        is_on_map = np.asarray(is_in_range.all(-1))
        indices = np.where(is_on_map[..., None], pixels, 0).astype(np.int64)
        columns, rows = np.moveaxis(indices, -1, 0)
        return is_on_map & ~self.blocked[rows, columns]
