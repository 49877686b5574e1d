"""The deterministic route to a goal, which follows the mean heading of the goal-conditioned policy."""

import math

import numpy as np

from goalward.numerics.jit import inline_kernel
from goalward.planning.lattice.grid import has_wall_between, to_lattice
from goalward.planning.lattice.lattice import Lattice
from goalward.planning.lattice.table import HEADING_ANGLES, HEADING_COUNT
from goalward.support.types import Array

_HEADING_COSINES = np.cos(HEADING_ANGLES).astype(np.float32)
_HEADING_SINES = np.sin(HEADING_ANGLES).astype(np.float32)


@inline_kernel
def step_toward_goal(lattice: Lattice, node: int, z: Array, u: float, v: float, length: float) -> tuple[float, float]:
    """Return the lattice coordinates after a step of `length` metres along sum_h Z(node, h)² e_h.

    `z` is `table[block, node, :, lane]`. If a wall is in the way, the step takes the free heading of highest Z.
    """
    du = np.float32(0)
    dv = np.float32(0)
    for heading in range(HEADING_COUNT):
        weight = z[heading] * z[heading]
        du += weight * _HEADING_COSINES[heading]
        dv += weight * _HEADING_SINES[heading]
    norm = math.sqrt(np.float64(du) ** 2 + np.float64(dv) ** 2)
    if norm > 0:
        next_u = u + length * float(du) / norm
        next_v = v + length * float(dv) / norm
        if lattice.is_clear_of_walls[node] or not has_wall_between(lattice.grid, u, v, next_u, next_v):
            return next_u, next_v

    # Without a free heading, the position is in a wall and moves to the centroid of the nearest node.
    best_u, best_v = to_lattice(lattice.grid, lattice.position[node, 0], lattice.position[node, 1])
    best_z = np.float32(0)
    for heading in range(HEADING_COUNT):
        next_u = u + length * _HEADING_COSINES[heading]
        next_v = v + length * _HEADING_SINES[heading]
        if z[heading] > best_z and not has_wall_between(lattice.grid, u, v, next_u, next_v):
            best_z = z[heading]
            best_u = next_u
            best_v = next_v
    return best_u, best_v
