"""Path sampling from the goal-conditioned policy, which is the passive dynamics reweighted by Z.

From position x with heading h, the agent turns to heading k and steps along it:

    P(k | x, h) = T(h, k) * W(x, k) / Z(x, h),  where W(x, k) = exp(-cost(x, k) * step) * Z(x + step * e_k, k)

T is the turn kernel of `solver`. The table does not store W, so it is approximated up to a constant factor by the
part of Z(x, k) that involves no jump of the heading: Z(x, k) - jump_probability * mean_h Z(x, h).

In this module, `z` is the view `table[block, node, :, lane]` for the goal and the agent's node.
"""

import numpy as np

from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.random import draw_uniform
from goalward.numerics.simd import SIMD_WIDTH
from goalward.planning.lattice.grid import find_node, has_wall_between, to_lattice, to_scene
from goalward.planning.lattice.lattice import Lattice
from goalward.planning.lattice.parameters import LATTICE_PARAMETERS
from goalward.planning.lattice.table import EXPONENT_CHANNEL, HEADING_ANGLES, HEADING_COUNT, MEAN_CHANNEL, STEP_CELLS
from goalward.support.types import Array

TurnKernel = tuple[int, float, float]
"""The result of `Agent.compute_turn_kernel`: the pass count, the side weight and the jump probability."""
UNKNOWN_HEADING = -1

_HEADING_COSINES = np.cos(HEADING_ANGLES)
_HEADING_SINES = np.sin(HEADING_ANGLES)


@inline_kernel
def is_at_goal(z: Array) -> bool:
    """Return whether Z is 1, which it is only inside the goal."""
    return z[EXPONENT_CHANNEL] >= 0 and z[MEAN_CHANNEL] >= 1


@inline_kernel
def sample_step(
    lattice: Lattice, turn_kernel: TurnKernel, node: int, z: Array, u: float, v: float, heading: int, rng_state: Array
) -> tuple[float, float, int]:
    """Return the next lattice coordinates and heading. If every attempt collides, the position is unchanged."""
    step_length = STEP_CELLS * lattice.grid.frame.cell_size
    if lattice.is_clear_of_walls[node]:
        next_heading = _sample_heading(turn_kernel, z, heading, rng_state)
        next_u = u + step_length * _HEADING_COSINES[next_heading]
        next_v = v + step_length * _HEADING_SINES[next_heading]
        return next_u, next_v, next_heading
    for attempt in range(LATTICE_PARAMETERS.step_attempts):
        if attempt >= LATTICE_PARAMETERS.heading_attempts:
            heading = UNKNOWN_HEADING
        next_heading = _sample_heading(turn_kernel, z, heading, rng_state)
        length = step_length
        if attempt >= LATTICE_PARAMETERS.full_length_attempts:
            length *= draw_uniform(rng_state)
        next_u = u + length * _HEADING_COSINES[next_heading]
        next_v = v + length * _HEADING_SINES[next_heading]
        if not has_wall_between(lattice.grid, u, v, next_u, next_v):
            return next_u, next_v, next_heading
    return u, v, UNKNOWN_HEADING


@inline_kernel
def _sample_heading(turn_kernel: TurnKernel, z: Array, heading: int, rng_state: Array) -> int:
    """Draw the next heading. Z(x, h) is the sum of a jump term, which is the same for all h, and a diffusion term."""
    pass_count, side_weight, jump_probability = turn_kernel
    jump_z = jump_probability * z[MEAN_CHANNEL]
    if heading == UNKNOWN_HEADING or draw_uniform(rng_state) * z[heading] < jump_z:
        remaining_weight = draw_uniform(rng_state) * (z[MEAN_CHANNEL] - jump_z) * HEADING_COUNT
        for heading in range(HEADING_COUNT):
            remaining_weight -= z[heading] - jump_z
            if remaining_weight <= 0:
                break
        return heading
    for _ in range(pass_count):
        right_heading = heading - 1 if heading > 0 else HEADING_COUNT - 1
        left_heading = heading + 1 if heading < HEADING_COUNT - 1 else 0
        right_weight = side_weight * (z[right_heading] - jump_z)
        left_weight = side_weight * (z[left_heading] - jump_z)
        straight_weight = (1 - 2 * side_weight) * (z[heading] - jump_z)
        threshold = draw_uniform(rng_state) * (right_weight + left_weight + straight_weight)
        if threshold < right_weight:
            heading = right_heading
        elif threshold < right_weight + left_weight:
            heading = left_heading
    return heading


@kernel
def sample_path(
    lattice: Lattice, turn_kernel: TurnKernel, goal_slot: int, heading: int, rng_state: Array, path: Array
) -> tuple[int, int, bool]:
    """Extend `path` [step, 2], in scene coordinates, from its first row until it is full or reaches the goal.

    Returns:
        The number of rows that are filled, the final heading, and whether the goal was reached.
    """
    block, lane = divmod(goal_slot, SIMD_WIDTH)
    u, v = to_lattice(lattice.grid, path[0, 0], path[0, 1])
    for row in range(1, len(path)):
        node = find_node(lattice.grid, u, v)
        z = lattice.table[block, node, :, lane]
        if is_at_goal(z):
            return row, heading, True
        u, v, heading = sample_step(lattice, turn_kernel, node, z, u, v, heading, rng_state)
        path[row, 0], path[row, 1] = to_scene(lattice.grid, u, v)
    return len(path), heading, False
