"""Vector operations for kernels, which cannot allocate temporary arrays."""

import math

from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array


@inline_kernel
def compute_distance(first: Array, second: Array) -> float:
    """Return the Euclidean distance between two points."""
    squared_distance = 0.0
    for axis in range(len(first)):
        squared_distance += (first[axis] - second[axis]) ** 2
    return math.sqrt(squared_distance)


@inline_kernel
def compute_dot(first: Array, second: Array) -> float:
    """Return the dot product of two vectors."""
    total = 0.0
    for axis in range(len(first)):
        total += first[axis] * second[axis]
    return total


@inline_kernel
def compute_norm(vector: Array) -> float:
    """Return the Euclidean length of a vector."""
    return math.sqrt(compute_dot(vector, vector))


@inline_kernel
def copy_vector(destination: Array, source: Array) -> None:
    """Copy the first `len(destination)` elements of `source`."""
    for index in range(len(destination)):
        destination[index] = source[index]


@inline_kernel
def fill_vector(destination: Array, value: float) -> None:
    """Set every element of `destination` to `value`."""
    for index in range(len(destination)):
        destination[index] = value
