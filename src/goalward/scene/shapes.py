"""Validation and decomposition of planar geometry."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import shapely
from shapely import Geometry

from goalward.scene.vectors import has_finite_coordinates
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import Array

# Maps points [point, axis] to points.
Transform = Callable[[Array], Array]
# Returns the factor that a transform applies to lengths near points [point, axis].
ScaleFunction = Callable[[Array], float]


@dataclass(frozen=True)
class DilatedShape:
    """A union of shapes, each dilated by a radius.

    The radii are kept apart from the shapes because a transform may scale them differently: beside coordinates in
    degrees, they are metres.
    """

    parts: tuple[tuple[Geometry, float], ...]
    """Pairs of a valid shape and its radius."""

    @classmethod
    def from_shape(cls, shape: Geometry | DilatedShape, description: str) -> DilatedShape:
        """Validate a geometry as `validate_shape` does. A `DilatedShape` is returned unchanged."""
        if isinstance(shape, DilatedShape):
            return shape
        return cls(((validate_shape(shape, description), 0.0),))

    @classmethod
    def from_union(cls, shapes: Iterable[DilatedShape]) -> DilatedShape | None:
        """Return the union of `shapes`, or None if there are none."""
        parts = tuple(part for shape in shapes for part in shape.parts)
        return cls(parts) if parts else None

    @cached_property
    def geometry(self) -> Geometry:
        """The region, with the radii in the units of the coordinates."""
        shapes = [shape.buffer(radius) if radius else shape for shape, radius in self.parts]
        return shapes[0] if len(shapes) == 1 else shapely.union_all(shapes)

    @property
    def vertices(self) -> Array:
        """[vertex, 2], before dilation."""
        return shapely.get_coordinates([shape for shape, _ in self.parts])

    def apply_transform(self, transform: Transform, compute_scale: ScaleFunction) -> DilatedShape:
        """Return the shape in other coordinates."""
        parts = []
        for shape, radius in self.parts:
            scale = compute_scale(shapely.get_coordinates(shape)) if radius else 1.0
            parts.append((validate_shape(shapely.transform(shape, transform), "A converted shape"), radius * scale))
        return DilatedShape(tuple(parts))


def validate_shape(shape: Geometry, description: str) -> Geometry:
    """Return `shape` without z, repaired if it is self-intersecting. Messages start with `description`."""
    if not isinstance(shape, Geometry):
        raise GoalwardError(f"{description} must be a shapely geometry, got {type(shape).__name__}.")
    if shape.is_empty or not has_finite_coordinates(shapely.get_coordinates(shape)):
        raise GoalwardError(f"{description} needs finite coordinates.")
    if shape.has_z:
        shape = shapely.force_2d(shape)
    if not shape.is_valid:
        logger.warning(f"{description} was repaired: {shapely.is_valid_reason(shape)}.")
        shape = shapely.make_valid(shape, method="structure")
    return shape


def split_into_simple_parts(shapes: Geometry | list[Geometry]) -> Array:
    """Return the single points, lines and polygons in `shapes`, with nested collections flattened."""
    parts = shapely.get_parts(shapes)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return parts
