"""The live rules for when an agent has reached a goal, and when it is leaving one."""

import math
from typing import NamedTuple

import numpy as np

from goalward.filtering.state import MotionEvent
from goalward.numerics.jit import inline_kernel
from goalward.numerics.vectors import compute_dot
from goalward.planning.free_space import GoalBalls, compute_goal_distances
from goalward.support.types import Array, Record

NO_GOAL = -1

VISIT_DTYPE = np.dtype(
    [
        ("last_goal", np.int64),  # the goal last reached
        ("nearby_goal", np.int64),  # the goal within the visit radius
        ("min_distance", np.float64),  # the closest approach to `nearby_goal`
    ]
)


class VisitParameters(NamedTuple):
    """The constants of `detect_arrival`."""

    radius: float = 0.5
    """The distance from a goal within which a stop is a visit, in units of `Agent.arrival_radius`."""
    stop_speed: float = 0.45
    """The speed below which the agent has stopped, as a fraction of its mean speed."""


VISIT_PARAMETERS = VisitParameters()


def create_visit_records(track_count: int) -> Array:
    """Return the state of `detect_arrival` for tracks that have visited no goal."""
    records = np.zeros(track_count, VISIT_DTYPE)
    records["last_goal"] = NO_GOAL
    records["nearby_goal"] = NO_GOAL
    return records


@inline_kernel
def compute_departure_probability(previous_distance: float, distance: float, arrival_radius: float) -> float:
    """Return P(the agent finished with a goal during one move) = 1 - exp(-r / `arrival_radius`).

    r is the increase of the distance to the goal, counted only within `arrival_radius` of it.
    """
    distance_gained = min(distance, arrival_radius) - previous_distance
    if distance_gained > 0:
        return -math.expm1(-distance_gained / arrival_radius)
    return 0.0


@inline_kernel
def detect_arrival(balls: GoalBalls, goal_count: int, agent: Record, kinematics: Record, visit: Record) -> int:
    """Return the goal that the agent has just reached, or NO_GOAL. `visit.last_goal` is left to the caller.

    A goal is reached when the agent stops near it, or enters it and leaves again.
    """
    nearby_goal = NO_GOAL
    min_distance = VISIT_PARAMETERS.radius * agent.arrival_radius
    for goal in range(goal_count):
        distance = compute_goal_distances(balls, goal, kinematics.position, kinematics.velocity)[1]
        if distance < min_distance:
            nearby_goal = goal
            min_distance = distance

    exited_goal = NO_GOAL
    if nearby_goal == visit.nearby_goal:
        min_distance = min(min_distance, visit.min_distance)
    elif visit.min_distance <= agent.min_displacement:
        exited_goal = visit.nearby_goal
    visit.nearby_goal = nearby_goal
    visit.min_distance = min_distance

    if exited_goal != NO_GOAL and exited_goal != visit.last_goal:
        return exited_goal
    if nearby_goal != visit.last_goal and _has_stopped(agent, kinematics):
        return nearby_goal
    return NO_GOAL


@inline_kernel
def _has_stopped(agent: Record, kinematics: Record) -> bool:
    if kinematics.event != MotionEvent.MOVED and kinematics.anchor_age > agent.arrival_radius / agent.speed:
        return True
    stop_speed = VISIT_PARAMETERS.stop_speed * max(kinematics.mean_speed, agent.turning_speed)
    return compute_dot(kinematics.velocity, kinematics.velocity) < stop_speed**2
