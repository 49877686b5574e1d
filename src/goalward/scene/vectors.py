"""Conversion of the user's positions, sizes and orientations to arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.spatial.transform import Rotation

from goalward.support.errors import GoalwardError
from goalward.support.text import format_count
from goalward.support.types import Array
from goalward.support.validation import MAX_COORDINATE


def has_finite_coordinates(coordinates: Array) -> bool:
    """Return whether every element is a number with a magnitude below MAX_COORDINATE."""
    return bool((np.abs(coordinates) < MAX_COORDINATE).all())


def parse_vector(values: ArrayLike, size: int, description: str) -> Array:
    """Return `values` as `size` finite floats, or raise a `GoalwardError` that starts with `description`."""
    try:
        vector = np.array(values, float)
    except TypeError, ValueError:
        vector = np.empty(0)
    if vector.shape != (size,) or not has_finite_coordinates(vector):
        raise GoalwardError(f"{description} must be {format_count(size, 'finite number')}, got {values!r}.")
    return vector


def parse_scalar(value: Any, description: str) -> float:
    """Return `value` as a finite float, or raise a `GoalwardError` that starts with `description`."""
    return float(parse_vector([value], 1, description)[0])


def compute_rotation_matrix(rpy: ArrayLike) -> Array:
    """Return Rz(yaw) Ry(pitch) Rx(roll), the URDF convention, for `rpy` = (roll, pitch, yaw) in radians."""
    return Rotation.from_euler("xyz", parse_vector(rpy, 3, "Roll, pitch and yaw")).as_matrix()
