"""Samples from the prior over endpoints, step counts and paths (Zhi-Xuan et al., equations 2 and 3), per start."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from goalward.goals.filters.inverse_planning.discretization import MIN_STEP_COUNT, Discretization
from goalward.goals.filters.inverse_planning.parameters import SAMPLER_PARAMETERS, PoolSize
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import validate_user_costs
from goalward.planning.trajectory.smc.planner import AnnealedPlanner
from goalward.planning.trajectory.smc.proposal import LookaheadGrid
from goalward.support.array_cache import compute_digest
from goalward.support.parallel import map_in_threads
from goalward.support.types import Array


class PriorPool(NamedTuple):
    """Paths from one start. Those of each goal are equally weighted samples of P(path | goal)."""

    paths: jax.Array
    """[waypoint, axis, path], relative to the discretization's origin."""
    step_counts: jax.Array
    """[path]: the step at which the path arrives."""
    goal_indices: Array
    """[path]"""

    def compute_path_weights(self, goal_prior: Array) -> Array:
        """Return the weights [path] under which the pool is a sample of `goal_prior` * P(path | goal)."""
        return goal_prior[self.goal_indices] / np.bincount(self.goal_indices)[self.goal_indices]


class PriorPoolBuilder:
    """Samples pools in groups. A group has one endpoint and one step count, because Z depends on both."""

    def __init__(
        self,
        discretization: Discretization,
        planner: AnnealedPlanner,
        base_size: PoolSize,
        particle_count: int,
        seed: int,
        workers: int | None,
    ) -> None:
        self._discretization = discretization
        self._planner = planner
        self._seed = seed
        self._workers = workers
        goals = planner.scene.goals
        self._size = _scale_pool_size(base_size, particle_count, len(goals))

        ranks, self._group_goals = np.divmod(np.arange(self._size.group_count), len(goals))
        groups_per_goal = np.bincount(self._group_goals)
        goal_points = [goal.sample_points(count) for goal, count in zip(goals, groups_per_goal.tolist(), strict=True)]
        self._endpoints = np.array(
            [goal_points[goal_index][rank] for goal_index, rank in zip(self._group_goals, ranks, strict=True)]
        )
        quantiles = (ranks + 0.5) / groups_per_goal[self._group_goals]
        self._path_length_factors = np.interp(quantiles, (0, 1), SAMPLER_PARAMETERS.path_length_factor_range)
        self._bridges = {
            step_count: BrownianBridge.from_variances(discretization.compute_step_variances(step_count))
            for step_count in range(MIN_STEP_COUNT, discretization.law.steps + 1)
        }

    def build_pool(self, start: Array) -> PriorPool:
        """Sample the pool for `start` [axis]. The result depends only on `start` and the seed."""
        lookahead_grids = prepare_planner(self._planner, self._discretization, start, self._endpoints)
        step_counts = [
            self._discretization.compute_step_counts(start, factor)[goal_index]
            for goal_index, factor in zip(self._group_goals, self._path_length_factors, strict=True)
        ]
        rng = np.random.default_rng([self._seed, int(compute_digest(start), 16)])
        seeds = rng.integers(2**31, size=self._size.group_count).tolist()
        path_count = self._size.paths_per_group

        def sample_group(index: int) -> jax.Array:
            bridge = self._bridges[max(step_counts[index], MIN_STEP_COUNT)]
            lookahead = lookahead_grids[self._group_goals[index]]
            paths, _ = self._planner.sample_paths(
                seeds[index], start, self._endpoints[index], lookahead, path_count, self._size.sweep_count, bridge
            )
            return paths

        first_group = sample_group(0)  # compiles before the threads start
        other_groups = map_in_threads(sample_group, range(1, self._size.group_count), self._workers)
        return PriorPool(
            paths=jnp.asarray(np.concatenate([first_group, *other_groups], axis=2).swapaxes(0, 1)),
            step_counts=jnp.asarray(np.repeat(np.array(step_counts, np.int32), path_count)),
            goal_indices=np.repeat(self._group_goals, path_count),
        )


def prepare_planner(
    planner: AnnealedPlanner, discretization: Discretization, start: Array, endpoints: Array
) -> list[LookaheadGrid | None]:
    """Validate the user's costs, and return each goal's look-ahead grid for paths from `start` to `endpoints`."""
    goal_centres = discretization.goal_centres
    validate_user_costs(planner.costs, planner.law, start, goal_centres)
    distance_function = discretization.compute_goal_distances if planner.costs.wall_check_count else None
    return planner.build_lookahead_grids(np.vstack([start, endpoints]), len(goal_centres), distance_function)


def _scale_pool_size(base_size: PoolSize, particle_count: int, goal_count: int) -> PoolSize:
    """Grow the pool with the particles. It grows with the goals only by doubling, so similar scenes share a shape."""
    growth = math.sqrt(max(1.0, particle_count / SAMPLER_PARAMETERS.reference_particle_count))
    group_count = round(base_size.group_count * growth)
    while group_count < SAMPLER_PARAMETERS.min_groups_per_goal * goal_count:
        group_count *= 2
    return PoolSize(group_count, round(base_size.paths_per_group * growth), base_size.sweep_count)
