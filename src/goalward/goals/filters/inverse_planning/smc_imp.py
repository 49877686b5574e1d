"""Method `smc-imp`: sequential Monte Carlo over the goal, the endpoint and the whole path."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import goalward.planning.trajectory  # noqa: F401  # imported first, because it reports a missing JAX with the remedy
from goalward.forecasting.planned_paths import PlannedPathForecaster, WeightedPaths
from goalward.goals.filters.inverse_planning.algorithm1 import Algorithm1Sampler
from goalward.goals.filters.inverse_planning.driver import InversePlanningFilter, InversePlanningState
from goalward.goals.filters.inverse_planning.parameters import SAMPLER_PARAMETERS as PARAMETERS
from goalward.goals.filters.inverse_planning.prior_pool import PriorPool, PriorPoolBuilder
from goalward.goals.filters.inverse_planning.sampler import ParticleSampler
from goalward.goals.filters.inverse_planning.start_cache import CacheHandle, StartCache
from goalward.goals.filters.inverse_planning.tail_swap import TailSwapSampler
from goalward.goals.protocols import FilterContext
from goalward.numerics.random import create_generator
from goalward.planning.path_parameters import PathLaw
from goalward.planning.trajectory.costs import PathCosts, UserCost
from goalward.planning.trajectory.smc.planner import AnnealedPlanner
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.support.validation import validate_choice, validate_integer

MIN_PARTICLES = 10
MAX_PARTICLES = 100_000
_MAX_CACHED_POOLS = 600  # of the reference size, which is about 1 MB
_GOALS_PER_POOL_GROWTH = 9  # each such number of goals adds about one reference size to a pool
_SAMPLERS: dict[str, Callable[[PathCosts, PathLaw, int], ParticleSampler[Any]]] = {
    "swaps": TailSwapSampler,
    "paper": Algorithm1Sampler,
}


class ParticlePosterior(NamedTuple):
    """One plan's particles, and the pool that they were drawn from."""

    pool_handle: CacheHandle[PriorPool]
    sampler_state: Any


type _State = list[InversePlanningState[ParticlePosterior]]


class SmcImpFilter(InversePlanningFilter[ParticlePosterior]):
    """Represents the posterior by particles, which start as samples from a pool of prior paths.

    Args:
        context: The scene, the agent and the shared options.
        law: The path distribution. Defaults to the paper's under its preset, and otherwise to one for the scene.
        sampler: "swaps", or "paper" for Algorithm 1, which implies the paper's model.
        particles: The number of particles.
        point_cost: The user's cost of a position.
        path_cost: The user's cost of a path.
    """

    def __init__(
        self,
        context: FilterContext,
        law: PathLaw | None = None,
        sampler: str = "swaps",
        particles: int = PARAMETERS.reference_particle_count,
        point_cost: UserCost | None = None,
        path_cost: UserCost | None = None,
    ) -> None:
        validate_choice("sampler", sampler, _SAMPLERS)
        validate_integer("particles", particles, MIN_PARTICLES, MAX_PARTICLES)
        super().__init__(context, law, is_paper_model=context.is_paper_preset or sampler == "paper")
        self._seed = context.seed
        self._origin = self.discretization.origin
        planner = AnnealedPlanner(self.scene, self.law, self._origin, point_cost, path_cost)
        self._sampler = _SAMPLERS[sampler](planner.costs, self.law, particles)
        pool_size = PARAMETERS.paper_pool_size if self.is_paper_model else PARAMETERS.real_track_pool_size
        builder = PriorPoolBuilder(self.discretization, planner, pool_size, particles, context.seed, context.workers)
        self._pools = StartCache(builder.build_pool, _compute_cache_capacity(particles, len(self.scene.goals)))

    def create_posterior(self, start: Array, goal_prior: Array) -> ParticlePosterior:
        pool_handle = self._pools.create_handle(start)
        pool = self._pools.get_value(pool_handle)
        return ParticlePosterior(pool_handle, self._sampler.init(pool, goal_prior, create_generator(self._seed)))

    def update_posterior(self, posterior: ParticlePosterior, step: int, observation: Array) -> tuple[Array, bool]:
        pool = self._pools.get_value(posterior.pool_handle)
        return self._sampler.update_particles(posterior.sampler_state, pool, step, observation - self._origin)

    def get_planned_paths(self, state: _State, track_index: int) -> WeightedPaths:
        posterior = state[track_index].posterior
        if posterior is None:
            raise GoalwardError("There are no paths yet. Give the observer a sample from which a goal can be reached.")
        particles = self._sampler.get_paths(posterior.sampler_state, self._pools.get_value(posterior.pool_handle))
        return WeightedPaths(
            paths=particles.paths + self._origin,
            weights=particles.weights,
            goals=np.array(self.scene.names)[particles.goal_indices],
            effective_size=particles.effective_sample_size,
        )

    def create_forecaster(self) -> PlannedPathForecaster | None:
        if self.is_paper_model:
            return None
        return PlannedPathForecaster(self.scene, self.agent)

    def get_forecast_goals(self, state: _State, track_indices: Array, weights: Array | None) -> list[WeightedPaths]:
        return [self.get_planned_paths(state, track_index) for track_index in track_indices]


def _compute_cache_capacity(particle_count: int, goal_count: int) -> int:
    """Return the number of pools that take about as much memory as `_MAX_CACHED_POOLS` of the reference size."""
    reference_count = PARAMETERS.reference_particle_count
    capacity = _MAX_CACHED_POOLS * reference_count // max(particle_count, reference_count)
    return max(2, capacity // (1 + goal_count // _GOALS_PER_POOL_GROWTH))
