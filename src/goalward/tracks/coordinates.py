"""The meaning of a recording's coordinates: a length unit, degrees, a projected system, or a camera's pixels."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
lazy import pyproj

from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import Array
from goalward.support.validation import validate_choice
from goalward.tables.columns import METRES_PER_UNIT

DEGREES = "degrees"
_WGS84_EPSG_CODE = 4326


@dataclass(frozen=True)
class Coordinates:
    """A coordinate system. Its canonical form is longitude and latitude if it is geographic, and otherwise metres."""

    units: str = "m"
    """A length unit or "degrees". With a homography, the unit of the ground plane."""
    crs: str | None = None
    """A projected coordinate reference system, or degrees on another datum than WGS 84, as WKT."""
    homography: tuple[float, ...] | None = None
    """The 3 by 3 matrix from pixels (x, y, 1) to the ground plane, in row-major order."""

    @classmethod
    def from_options(
        cls, units: str | Coordinates | None = None, crs: Any = None, homography: Any = None
    ) -> Coordinates:
        """Validate the keywords `units`, `crs` and `homography` of `Tracks`, and return the system they describe."""
        if isinstance(units, Coordinates):
            return units
        if units is not None:
            validate_choice("units", units, (*METRES_PER_UNIT, DEGREES))
        if crs is not None:
            system = _load_crs(crs)
            implied_units = DEGREES if system.is_geographic else "m"
            if homography is not None or units not in (None, implied_units):
                raise GoalwardError("`crs` determines the coordinates, so omit `units` and `homography`.")
            is_wgs84 = system.to_2d().equals(_WGS84_EPSG_CODE, ignore_axis_order=True)
            return cls(implied_units, None if is_wgs84 else system.to_wkt())
        if homography is not None:
            return cls(units or "m", None, _parse_homography(homography))
        return cls(units or "m")

    @property
    def is_geographic(self) -> bool:
        """Whether the coordinates are degrees or a projected system."""
        return self.units == DEGREES or self.crs is not None

    @property
    def is_projected(self) -> bool:
        """Whether the coordinates are lengths in a `crs`."""
        return self.crs is not None and self.units != DEGREES

    @property
    def metres_per_unit(self) -> float:
        """The factor that converts a radius or a speed to metres. With degrees, those are in metres already."""
        if self.is_projected:
            return _load_crs(self.crs).axis_info[0].unit_conversion_factor
        return METRES_PER_UNIT.get(self.units, 1.0)

    def to_canonical(self, points: Array) -> Array:
        """Convert `points` [point, axis] to longitude and latitude if they are geographic, and otherwise to metres."""
        if self.crs is not None:
            return np.column_stack(_create_wgs84_transformer(self.crs).transform(points[:, 0], points[:, 1]))
        if self.homography is not None:
            points = _apply_homography(np.reshape(self.homography, (3, 3)), points)
        if self.units in ("m", DEGREES):
            return points
        return points * METRES_PER_UNIT[self.units]

    def from_canonical(self, points: Array) -> Array:
        """Invert `to_canonical` on `points` [point, axis]."""
        if self.crs is not None:
            transformer = _create_wgs84_transformer(self.crs)
            return np.column_stack(transformer.transform(points[:, 0], points[:, 1], direction="INVERSE"))
        if self.units not in ("m", DEGREES):
            points = points / METRES_PER_UNIT[self.units]
        if self.homography is None:
            return points
        return _apply_homography(np.linalg.inv(np.reshape(self.homography, (3, 3))), points)

    def find_unmappable_points(self, points: Array) -> Array:
        """Return a mask [point] of the points outside the projection's domain, or across the horizon from most."""
        if self.homography is None:
            return ~np.isfinite(self.to_canonical(points)[:, 0])
        depths = points[:, :2] @ self.homography[6:8] + self.homography[8]
        majority_sign = np.sign(np.nansum(np.sign(depths)))
        return ~(depths * majority_sign > 0)

    def __str__(self) -> str:
        if self.crs is not None:
            return str(_load_crs(self.crs).name)
        if self.homography is not None:
            return f"pixels, with a homography to {self.units}"
        return self.units


def _apply_homography(matrix: Array, points: Array) -> Array:
    """Return (u / w, v / w) per point, where (u, v, w) = matrix @ (x, y, 1)."""
    homogeneous_points = points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return homogeneous_points[:, :2] / homogeneous_points[:, 2:]


def _parse_homography(homography: Any) -> tuple[float, ...]:
    try:
        matrix = np.array(homography, float).reshape(3, 3)
    except TypeError, ValueError:
        requirement = "a 3 by 3 matrix of numbers from pixels (x, y, 1) to the ground plane"
        raise InvalidParameterError("homography", homography, requirement) from None
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 3:
        raise InvalidParameterError("homography", matrix.tolist(), "finite and invertible")
    return tuple(matrix.ravel().tolist())


@lru_cache(16)
def _load_crs(crs: Any) -> Any:
    try:
        system = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise InvalidParameterError("crs", crs, "a known coordinate reference system such as 'EPSG:32633'") from None
    is_in_degrees = system.is_geographic and system.axis_info[0].unit_name.startswith("degree")
    if not (system.is_projected or is_in_degrees):
        raise InvalidParameterError("crs", system.name, "a projected system, or a geographic one in degrees")
    return system


@lru_cache(16)
def _create_wgs84_transformer(crs: str) -> Any:
    return pyproj.Transformer.from_crs(_load_crs(crs), _WGS84_EPSG_CODE, always_xy=True)
