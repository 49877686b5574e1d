"""Conservative approximation of a URDF link's collision geometry by spheres."""

from itertools import product
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from goalward.io.scenes.urdf_elements import (
    parse_origin,
    parse_scalar_attribute,
    parse_vector_attribute,
    transform_point,
)
from goalward.support.types import Array

_MIN_CELL_SIZE = 1e-9  # metres


class SphereParameters(NamedTuple):
    """The parameters of a robot's collision spheres."""

    max_spheres_per_axis: int = 6
    """The number of spheres along the longest side of a slender box or cylinder."""
    fallback_tool_radius: float = 0.02
    """The radius in metres of the one sphere, at the tool, of a robot without any supported collision geometry."""


SPHERE_PARAMETERS = SphereParameters()


class Sphere(NamedTuple):
    """A collision sphere."""

    centre: Array
    """[3] in metres."""
    radius: float
    """In metres."""


class LinkCollisions(NamedTuple):
    """The collision geometry of one link."""

    spheres: list[Sphere]
    """In the link's frame. They contain the link's spheres, boxes and cylinders."""
    has_unsupported_geometry: bool
    """Whether the link has any other collision shape, such as a mesh or a capsule."""


def parse_link_collisions(link: Element) -> LinkCollisions:
    """Return the spheres that cover the <collision> elements of `link`."""
    spheres = []
    has_unsupported_geometry = False
    for collision in link.findall("collision"):
        origin = parse_origin(collision)
        for shape in collision.findall("geometry/*"):
            cover_shape = _COVER_FUNCTIONS.get(shape.tag)
            if cover_shape is None:
                has_unsupported_geometry = True
                continue
            spheres += [Sphere(transform_point(origin, centre), radius) for centre, radius in cover_shape(shape)]
    return LinkCollisions(spheres, has_unsupported_geometry)


def _cover_sphere(shape: Element) -> list[Sphere]:
    return [Sphere(np.zeros(3), parse_scalar_attribute(shape, "radius"))]


def _cover_box(shape: Element) -> list[Sphere]:
    """Divide the box into nearly cubic cells, and circumscribe each."""
    size = parse_vector_attribute(shape, "size", (0, 0, 0))
    cell_counts = _compute_cell_counts(size)
    radius = float(np.linalg.norm(size / cell_counts / 2))
    return [Sphere(centre, radius) for centre in _compute_cell_centres(size, cell_counts)]


def _cover_cylinder(shape: Element) -> list[Sphere]:
    """Divide the cylinder into slices along its z axis, and circumscribe each."""
    diameter = 2 * parse_scalar_attribute(shape, "radius")
    length = parse_scalar_attribute(shape, "length")
    size = np.array([diameter, diameter, length])
    slice_count = _compute_cell_counts(size)[2]
    radius = float(np.linalg.norm([diameter / 2, length / slice_count / 2]))
    return [Sphere(centre, radius) for centre in _compute_cell_centres(size, np.array([1, 1, slice_count]))]


_COVER_FUNCTIONS = {"sphere": _cover_sphere, "box": _cover_box, "cylinder": _cover_cylinder}


def _compute_cell_counts(size: Array) -> Array:
    cell_size = max(size.min(), size.max() / SPHERE_PARAMETERS.max_spheres_per_axis, _MIN_CELL_SIZE)
    return np.ceil(size / cell_size).clip(1).astype(int)


def _compute_cell_centres(size: Array, cell_counts: Array) -> Array:
    """Return [cell, 3] for a box of `size` [3] that is centred on the origin and has `cell_counts` [3] cells."""
    half_cell = size / cell_counts / 2
    cell_indices = np.array(list(product(*map(range, cell_counts))))
    return (2 * cell_indices + 1) * half_cell - size / 2
