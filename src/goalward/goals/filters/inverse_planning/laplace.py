"""Method `laplace`, the paper's baseline: a Gaussian around each goal's minimum-cost path, without observation noise.

A hinge has no curvature, so the residuals r from that path follow the free Brownian bridge. With k steps remaining:

    r_t ~ N(r_(t-1) * (k - 1) / k, (k - 1) / (k * rationality))
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import goalward.planning.trajectory  # noqa: F401  # imported first, because it reports a missing JAX with the remedy
from goalward.goals.filters.inverse_planning.discretization import MIN_STEP_COUNT
from goalward.goals.filters.inverse_planning.driver import InversePlanningFilter
from goalward.goals.filters.inverse_planning.parameters import DRIVER_PARAMETERS, SAMPLER_PARAMETERS
from goalward.goals.filters.inverse_planning.prior_pool import prepare_planner
from goalward.goals.filters.inverse_planning.start_cache import CacheHandle, StartCache
from goalward.goals.protocols import FilterContext
from goalward.planning.path_parameters import PathLaw
from goalward.planning.trajectory.arrays import copy_to_device
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import UserCost
from goalward.planning.trajectory.smc.map_path import find_map_path
from goalward.planning.trajectory.smc.planner import AnnealedPlanner
from goalward.support.types import Array

_MAX_CACHED_STARTS = 10_000


class MapPaths(NamedTuple):
    """The minimum-cost path from one start to each goal's centre."""

    paths: Array
    """[goal, waypoint, axis]"""
    step_counts: Array
    """[goal]"""


@dataclass
class GaussianPosterior:
    """One plan's goal weights and residuals."""

    map_paths_handle: CacheHandle[MapPaths]
    log_weights: Array
    """[goal]"""
    residuals: Array
    """[goal, axis]: the last observation's offset from each path."""


class LaplaceFilter(InversePlanningFilter[GaussianPosterior]):
    """Computes the Laplace approximation of the posterior.

    Args:
        context: The scene, the agent and the shared options.
        law: The path distribution. Defaults to the paper's under its preset, and otherwise to one for the scene.
        point_cost: The user's cost of a position.
        path_cost: The user's cost of a path.
    """

    def __init__(
        self,
        context: FilterContext,
        law: PathLaw | None = None,
        point_cost: UserCost | None = None,
        path_cost: UserCost | None = None,
    ) -> None:
        super().__init__(context, law, is_paper_model=context.is_paper_preset)
        self._planner = AnnealedPlanner(self.scene, self.law, self.discretization.origin, point_cost, path_cost)
        self._map_paths = StartCache(self._find_map_paths, _MAX_CACHED_STARTS)

    def _find_map_paths(self, start: Array) -> MapPaths:
        planner = self._planner
        goal_centres = self.discretization.goal_centres
        lookahead_grids = prepare_planner(planner, self.discretization, start, goal_centres)
        step_counts = self.discretization.compute_step_counts(start).clip(MIN_STEP_COUNT)
        candidate_count = SAMPLER_PARAMETERS.laplace_candidate_count
        rationality = copy_to_device(self.law.rationality)
        paths = []
        for end, step_count, lookahead in zip(goal_centres, step_counts, lookahead_grids, strict=True):
            bridge = BrownianBridge.from_variances((np.arange(self.law.steps) < step_count).astype(float))
            candidates, _ = planner.sample_paths(
                seed=0,
                start=start,
                end=end,
                lookahead=lookahead,
                path_count=candidate_count,
                sweep_count=0,
                bridge=bridge,
            )
            paths.append(np.asarray(find_map_path(planner.costs, bridge, candidates, rationality)).T)
        return MapPaths(np.array(paths) + planner.origin, step_counts)

    def create_posterior(self, start: Array, goal_prior: Array) -> GaussianPosterior:
        with np.errstate(divide="ignore"):
            log_prior = np.log(goal_prior)
        residuals = np.zeros(self.discretization.goal_centres.shape)
        return GaussianPosterior(self._map_paths.create_handle(start), log_prior, residuals)

    def update_posterior(self, posterior: GaussianPosterior, step: int, observation: Array) -> tuple[Array, bool]:
        map_paths = self._map_paths.get_value(posterior.map_paths_handle)
        remaining_steps = (map_paths.step_counts - step + 1).clip(1)
        correlations = (remaining_steps - 1) / remaining_steps
        later_steps = np.maximum(remaining_steps - 1, SAMPLER_PARAMETERS.laplace_min_remaining_steps)
        variances = later_steps / remaining_steps / self.law.rationality
        predicted_residuals = posterior.residuals * correlations[:, None]
        if np.isfinite(observation).all():
            posterior.residuals = observation - map_paths.paths[:, step]
        else:
            posterior.residuals = predicted_residuals

        squared_innovations = ((posterior.residuals - predicted_residuals) ** 2).sum(1) / variances
        posterior.log_weights -= (squared_innovations + len(observation) * np.log(variances)) / 2
        is_in_gate = squared_innovations[posterior.log_weights.argmax()] < DRIVER_PARAMETERS.gate_stds**2
        return softmax(posterior.log_weights), self.is_paper_model or bool(is_in_gate)
