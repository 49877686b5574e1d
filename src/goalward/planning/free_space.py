"""The free-space planner: the partition function Z in closed form, in any dimension and at any scale.

    log Z_g(x, v) = -inverse_temperature * R_g / L

R_g is the distance from goal g to the lookahead segment, which runs from x to x + lookahead_time * v. L is the mean
distance to the goals from the start of the current segment of the track.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import inline_kernel
from goalward.scene import Goal
from goalward.support.types import Array

BALLS_PER_AREA = 24
"""The number of balls of equal size that approximate a polygonal goal."""
_MIN_SQUARED_LENGTH = 1e-300


class GoalBalls(NamedTuple):
    """The goals as unions of balls."""

    centres: Array
    """[ball, axis] in metres."""
    radii: Array
    """[ball] in metres."""
    offsets: Array
    """[goal + 1]: the index of each goal's first ball, followed by the number of balls."""

    @classmethod
    def from_goals(cls, goals: Sequence[Goal], dimensions: int) -> GoalBalls:
        """Collect the balls of `goals`. A polygon becomes `BALLS_PER_AREA` balls with the same total area."""
        centres = [np.empty((0, dimensions))]
        radii = [np.empty(0)]
        offsets = [0]
        for goal in goals:
            centres.append(goal.centres)
            radii.append(goal.radii)
            ball_count = len(goal.radii)
            if goal.area is not None:
                area_centres = goal.sample_points(BALLS_PER_AREA)
                area_radius = math.sqrt(goal.area.area / BALLS_PER_AREA / math.pi)
                centres.append(area_centres)
                radii.append(np.full(len(area_centres), area_radius))
                ball_count += len(area_centres)
            offsets.append(offsets[-1] + ball_count)
        return cls(np.vstack(centres), np.concatenate(radii), np.array(offsets))


@inline_kernel
def compute_goal_distances(balls: GoalBalls, goal: int, position: Array, lookahead: Array) -> tuple[float, float]:
    """Return two distances to a goal with ball centres c and radii r, in metres.

    Returns:
        R = min over c and s in [0, 1] of |c - position - s * lookahead|, and the distance to the goal's boundary,
        max(0, min over c of |c - position| - r).
    """
    min_squared_distance = math.inf
    boundary_distance = math.inf
    for ball in range(balls.offsets[goal], balls.offsets[goal + 1]):
        squared_offset = 0.0
        projection = 0.0
        squared_lookahead = _MIN_SQUARED_LENGTH
        for axis in range(len(position)):
            offset = balls.centres[ball, axis] - position[axis]
            squared_offset += offset * offset
            projection += offset * lookahead[axis]
            squared_lookahead += lookahead[axis] ** 2
        fraction = min(max(projection / squared_lookahead, 0.0), 1.0)
        squared_distance = squared_offset - fraction * (2 * projection - fraction * squared_lookahead)
        min_squared_distance = min(min_squared_distance, squared_distance)
        boundary_distance = min(boundary_distance, math.sqrt(squared_offset) - balls.radii[ball])
    return math.sqrt(max(min_squared_distance, 0.0)), max(boundary_distance, 0.0)
