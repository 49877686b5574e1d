"""The targets to which paths are planned: one per goal, or particles for the endpoint within a goal's region."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from goalward.goals.filters.gpmp.parameters import PARAMETERS
from goalward.numerics.resampling import compute_effective_sample_size, resample_systematic
from goalward.planning.task_space import compute_target_features
from goalward.scene import Goal, Scene
from goalward.support.types import Array


@dataclass(frozen=True)
class GoalHypotheses:
    """The targets, ordered by goal. A vector over goals or over targets has an entry for `other` last."""

    goal_indices: Array
    """[target]"""
    endpoints: Array
    """[target, path, axis]"""
    target_features: Array
    """[target, path, feature]"""

    @classmethod
    def from_scene(cls, scene: Scene, paths_per_target: int, particle_count: int | None) -> Self:
        """Create one target per goal, or `particle_count` targets for each goal that is not a single point."""
        goal_indices: list[int] = []
        endpoints: list[Array] = []
        for goal_index, goal in enumerate(scene.goals):
            goal_endpoints = _select_endpoints(goal, paths_per_target, particle_count)
            goal_indices += [goal_index] * len(goal_endpoints)
            endpoints.extend(goal_endpoints)
        endpoint_array = np.reshape(endpoints, (-1, paths_per_target, scene.dimensions))
        return cls.from_endpoints(scene, np.array(goal_indices, int), endpoint_array)

    @classmethod
    def from_endpoints(cls, scene: Scene, goal_indices: Array, endpoints: Array) -> Self:
        """Create the targets with these goals [target] and `endpoints` [target, path, axis]."""
        target_features = [
            compute_target_features(scene.robot, scene.goals[goal_index], target_endpoints)
            for goal_index, target_endpoints in zip(goal_indices, endpoints, strict=True)
        ]
        return cls(goal_indices, endpoints, np.array(target_features))

    def split_among_targets(self, goal_values: Array) -> Array:
        """Divide each goal's value equally among its targets."""
        target_counts = np.bincount(self.goal_indices)[self.goal_indices]
        return np.append(goal_values[self.goal_indices] / target_counts, goal_values[-1])

    def sum_by_goal(self, target_values: Array) -> Array:
        """Add up the values of each goal's targets."""
        return np.append(np.bincount(self.goal_indices, target_values[:-1]), target_values[-1])

    def resample_particles(self, scene: Scene, belief: Array, rng: np.random.Generator) -> tuple[Self, Array] | None:
        """Resample and jitter the particles of each goal whose effective sample size is low.

        Returns:
            The new targets and each one's ancestor [target], or None if no endpoint changed.
        """
        ancestors = np.arange(len(self.goal_indices))
        endpoints = self.endpoints.copy()
        for goal_index, goal in enumerate(scene.goals):
            targets = np.flatnonzero(self.goal_indices == goal_index)
            if len(targets) == 1:
                continue
            weights = belief[targets] / belief[targets].sum()
            if compute_effective_sample_size(weights) < PARAMETERS.resampling_threshold * len(targets):
                ancestors[targets] = targets[resample_systematic(weights, len(targets), rng.random())]
                points = self.endpoints[ancestors[targets], 0]
                jittered_points = rng.normal(points, PARAMETERS.particle_jitter * self.endpoints[targets, 0].std(0))
                is_in_goal = goal.compute_distances(jittered_points) == 0
                endpoints[targets] = np.where(is_in_goal[:, None], jittered_points, points)[:, None]
        if np.array_equal(endpoints, self.endpoints):
            return None
        return self.from_endpoints(scene, self.goal_indices, endpoints), ancestors


def _select_endpoints(goal: Goal, paths_per_target: int, particle_count: int | None) -> Array:
    """Return the endpoints [target, path, axis] of one goal."""
    is_region = goal.area is not None or len(goal.radii) > 1 or goal.radii[0] > 0
    if particle_count and is_region:
        return np.repeat(goal.sample_points(particle_count)[:, None], paths_per_target, axis=1)
    if goal.area is None:
        return goal.centres[None, np.arange(paths_per_target) % len(goal.centres)]
    return goal.sample_points(paths_per_target)[None]
