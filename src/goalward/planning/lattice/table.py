"""The memory layout of the partition function Z, and its interpolation.

`table[block, node, channel, lane]` is float32. The goal in slot s is SIMD lane `s % SIMD_WIDTH` of block
`s // SIMD_WIDTH`. The channels are one mantissa per heading, their mean, and a binary exponent that they share:

    Z(node, heading) = table[block, node, heading, lane] * 2 ** table[block, node, EXPONENT_CHANNEL, lane]

Without the exponent, Z would underflow along a long corridor.
"""

import math

import numpy as np

from goalward.numerics.jit import inline_kernel
from goalward.numerics.simd import Float32x8, broadcast_scalar, compute_exp2, load_vector
from goalward.planning.lattice.grid import Corners
from goalward.support.types import Array

HEADING_COUNT = 24
HEADING_ANGLES = np.arange(HEADING_COUNT) * 2 * np.pi / HEADING_COUNT
"""In radians from the lattice's u axis."""
STEP_CELLS = 1.5
"""The length of one step, in cells."""

MEAN_CHANNEL = HEADING_COUNT
EXPONENT_CHANNEL = HEADING_COUNT + 1
CHANNEL_COUNT = HEADING_COUNT + 2

UNREACHABLE_EXPONENT = -1e7
"""The exponent that is stored where Z is 0."""
_MAX_SCALE_EXPONENT = 60.0

HeadingInterval = tuple[int, int, float]
"""The two discrete headings on either side of a direction, and the interpolation weight of the second."""


@inline_kernel
def compute_scale_factor(exponent: Float32x8) -> Float32x8:
    """Return `2 ** exponent`, with the exponent clamped so that products neither overflow nor become subnormal."""
    return compute_exp2(min(max(exponent, -_MAX_SCALE_EXPONENT), _MAX_SCALE_EXPONENT))


@inline_kernel
def find_heading_interval(du: float, dv: float) -> HeadingInterval:
    """Return the interval of discrete headings that contains the direction (du, dv)."""
    fractional_heading = math.atan2(dv, du) * (HEADING_COUNT / (2 * math.pi)) + HEADING_COUNT
    lower_heading = int(fractional_heading)
    return lower_heading % HEADING_COUNT, (lower_heading + 1) % HEADING_COUNT, fractional_heading - lower_heading


@inline_kernel
def interpolate_block(
    table: Array, block: int, corners: Corners, heading_interval: HeadingInterval
) -> tuple[Float32x8, Float32x8, Float32x8]:
    """Interpolate Z over position and heading for the goals of one block.

    Returns:
        The mantissa of Z at the heading, the mantissa of its mean over headings, and the exponent of both.
    """
    nodes, weights = corners
    lower_heading, upper_heading, upper_weight = heading_interval
    exponent = load_vector(table, (block, nodes[0], EXPONENT_CHANNEL, 0))
    heading_z = broadcast_scalar(0)
    mean_z = broadcast_scalar(0)
    for corner in range(4):
        node = nodes[corner]
        node_exponent = load_vector(table, (block, node, EXPONENT_CHANNEL, 0))
        weight = compute_scale_factor(node_exponent - exponent) * weights[corner]
        lower_z = load_vector(table, (block, node, lower_heading, 0))
        upper_z = load_vector(table, (block, node, upper_heading, 0))
        heading_z += weight * (lower_z + (upper_z - lower_z) * upper_weight)
        mean_z += weight * load_vector(table, (block, node, MEAN_CHANNEL, 0))
    return heading_z, mean_z, exponent
