"""Parsing of the attributes of URDF elements."""

from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from goalward.scene.vectors import compute_rotation_matrix, parse_vector
from goalward.support.errors import GoalwardError
from goalward.support.types import Array


def get_joint_link(joint: Element, tag: str) -> str:
    """Return the name of the joint's link in its child element `tag`, which is "parent" or "child"."""
    element = joint.find(tag)
    if element is None or "link" not in element.attrib:
        raise GoalwardError(f"joint {joint.get('name')!r} has no <{tag} link=...>.")
    return element.attrib["link"]


def parse_vector_attribute(element: Element | None, name: str, default: tuple[float, ...]) -> Array:
    """Return the attribute `name` as `len(default)` numbers, or `default` if it or the element is absent."""
    if element is None or name not in element.attrib:
        return np.array(default, float)
    return parse_vector(element.attrib[name].split(), len(default), f"The attribute {name} of <{element.tag}>")


def parse_scalar_attribute(element: Element | None, name: str) -> float:
    """Return the attribute `name` as a number, or 0 if it or the element is absent."""
    return float(parse_vector_attribute(element, name, (0,))[0])


def parse_origin(element: Element) -> Array:
    """Return the element's <origin> as a homogeneous transform [4, 4]."""
    origin = element.find("origin")
    position = parse_vector_attribute(origin, "xyz", (0, 0, 0))
    rpy = parse_vector_attribute(origin, "rpy", (0, 0, 0))
    return build_transform(position, rpy)


def build_transform(position: ArrayLike, rpy: ArrayLike) -> Array:
    """Return the homogeneous transform [4, 4] for a position in metres and a roll, pitch and yaw in radians."""
    transform = np.eye(4)
    transform[:3, :3] = compute_rotation_matrix(rpy)
    transform[:3, 3] = parse_vector(position, 3, "A position")
    return transform


def transform_point(transform: Array, point: Array) -> Array:
    """Return `point` [3] mapped by the homogeneous `transform` [4, 4]."""
    return transform[:3] @ (*point, 1)
