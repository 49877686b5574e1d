"""A factor on the prior of a subgoal that depends on its position."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from goalward.scene import Goal
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

# Maps points [point, axis] to non-negative factors [point].
Density = Callable[[Array], Array]


class LocationPriorParameters(NamedTuple):
    """The prior that a scene's goals imply."""

    goal_factor: float = 20.0
    """The factor at a goal."""
    background_factor: float = 0.2
    """The factor far from every goal."""
    goal_std: float = 0.06
    """The standard deviation of the Gaussian falloff around a goal, in typical segment lengths."""


LOCATION_PRIOR = LocationPriorParameters()


def create_goal_density(goals: Sequence[Goal], scale: float) -> Density:
    """Return background + (goal - background) exp(-d² / (2 (goal_std * `scale`)²)), for d the distance to a goal."""
    amplitude = LOCATION_PRIOR.goal_factor - LOCATION_PRIOR.background_factor
    std = LOCATION_PRIOR.goal_std * scale

    def evaluate_density(points: Array) -> Array:
        _, distances = _find_nearest_goals(goals, points)
        return LOCATION_PRIOR.background_factor + amplitude * np.exp(-0.5 * (distances / std) ** 2)

    return evaluate_density


def _find_nearest_goals(goals: Sequence[Goal], points: Array) -> tuple[Array, Array]:
    """Return, for each of `points` [point, axis], the index of the nearest goal and the distance to it."""
    nearest_indices = np.zeros(len(points), np.int64)
    min_distances = np.full(len(points), np.inf)
    has_areas = any(goal.area is not None for goal in goals)
    geometries = shapely.points(points[:, :2]) if has_areas else None
    for goal_index, goal in enumerate(goals):
        distances = goal.compute_distances(points[:, : goal.dimensions], geometries)
        nearest_indices = np.where(distances < min_distances, goal_index, nearest_indices)
        min_distances = np.minimum(distances, min_distances)
    return nearest_indices, min_distances


def find_reached_goals(goals: Sequence[Goal], points: Array, radius: float | Array) -> Array:
    """Return, for each of `points` [point, axis], the index of the nearest goal, or -1 if it is beyond `radius`."""
    goal_indices, distances = _find_nearest_goals(goals, points)
    return np.where(distances <= radius, goal_indices, -1)


def evaluate_log_density(density: Density, points: Array) -> Array:
    """Return the logarithm of `density` at `points` [point, axis], after validating its values."""
    values = np.asarray(density(points), float)
    requirement = "`places` must return one finite, non-negative number per point"
    if values.shape != (len(points),):
        raise GoalwardError(f"{requirement}; got shape {values.shape} for {len(points)} points.")
    is_valid = (values >= 0) & (values < np.inf)
    if not is_valid.all():
        raise GoalwardError(f"{requirement}; got {values[~is_valid][0]}.")
    with np.errstate(divide="ignore"):
        return np.log(values)
