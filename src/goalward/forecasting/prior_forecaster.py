"""The default forecaster: the motion prior, applied again to its own modes for a long horizon."""

import math
from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.forecasting.mixture import MixtureArrays, TrajectoryMixture
from goalward.forecasting.motion_prior.layout import MODE_COUNT, STEP_TIMES, TRAJECTORY_COUNT
from goalward.forecasting.motion_prior.prior import MotionPrior
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.forecasting.obstacles import ObstacleMap, deflect_trajectories
from goalward.forecasting.protocols import ForecastInput
from goalward.forecasting.routes import GoalBeliefs, LatticeRoutePlanner, StraightRoutePlanner
from goalward.planning.lattice.lattice import Lattice
from goalward.scene import Scene
from goalward.support.types import Array

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class ContinuationParameters(NamedTuple):
    """How a forecast goes beyond the network's horizon. Times are in that horizon."""

    max_extrapolation: float = 0.5
    """A forecast this little beyond it is extrapolated linearly, which covers the age of a crowd's last samples."""
    max_continuations: int = 24
    """The network is applied again at most this often, and later times are extrapolated."""
    max_sampled_weight: float = 1 / MODE_COUNT
    """A heavier mode is continued by its point forecast, since one random continuation would dominate the mixture."""


CONTINUATION_PARAMETERS = ContinuationParameters()


class PriorForecaster:
    """Forecasts by `MotionPrior`. Its goal hypotheses are `GoalBeliefs`."""

    def __init__(self, prior: MotionPrior) -> None:
        self.prior = prior

    @classmethod
    def from_lattice(cls, lattice: Lattice, scene: Scene, agent: Agent, transitions: Array) -> PriorForecaster:
        """Return the forecaster for a planar scene with routes around its obstacles."""
        units = PriorUnits.from_agent(agent)
        obstacles = None if scene.obstacle_bounds is None else ObstacleMap.from_lattice(lattice, units)
        return cls(MotionPrior(units, 2, LatticeRoutePlanner(lattice, scene, transitions), obstacles))

    @classmethod
    def from_free_space(cls, scene: Scene, agent: Agent, transitions: Array) -> PriorForecaster:
        """Return the forecaster for a scene without obstacles, which is planar or has no goals."""
        route_planner = StraightRoutePlanner(scene, transitions) if scene.goals else None
        return cls(MotionPrior(PriorUnits.from_agent(agent), scene.dimensions, route_planner))

    def predict_trajectories(self, start: ForecastInput, times: Array) -> TrajectoryMixture:
        spread_factor = 1.0 if start.memory is None else start.memory.calibration.compute_factor()
        mixture = self.prior.predict_mixture(start, times, spread_factor)
        if times.max(initial=0) > (1 + CONTINUATION_PARAMETERS.max_extrapolation) * self.prior.horizon:
            self._continue_modes(start, times, spread_factor, mixture)
        return TrajectoryMixture(mixture, self.prior.obstacles)

    def predict_uncalibrated(self, start: ForecastInput) -> TrajectoryMixture:
        """Return the mixture at the network's horizon, without the site memory's factor on the spread."""
        times = np.full((len(start.track_indices), 1), self.prior.horizon)
        return TrajectoryMixture(self.prior.predict_mixture(start, times), None)

    def compute_route_lengths(self, positions: Array, goals: GoalBeliefs) -> Array:
        if self.prior.route_planner is None:
            return np.empty((len(positions), 0))
        return self.prior.route_planner.compute_route_lengths(positions)

    def _continue_modes(self, start: ForecastInput, times: Array, spread_factor: float, mixture: MixtureArrays) -> None:
        """Overwrite the steps of `mixture` that are beyond the horizon.

        Each of a track's trajectories is fed to a copy of the track as samples. The point forecast goes on with that
        copy's point forecast, and a light mode with one of its modes, at a low-discrepancy quantile. The variances
        add, and the earlier scale keeps growing with the square root of the time.
        """
        horizon = self.prior.horizon
        knot_times = STEP_TIMES[1:] * self.prior.units.seconds
        block_counts = np.ceil(times[:, -1] / horizon - CONTINUATION_PARAMETERS.max_extrapolation)
        block = self.prior.predict_mixture(start, np.tile(knot_times, (len(times), 1)), spread_factor)
        knots = block.trajectories
        origins = block.origins
        variances = block.scales[:, :, -1] ** 2
        for index in range(1, min(int(block_counts.max()), CONTINUATION_PARAMETERS.max_continuations + 1)):
            deflect_trajectories(self.prior.obstacles, origins, knots)
            start = start.branch_tracks(knot_times, knots)
            block_times = (times - index * horizon).clip(0)
            all_times = np.hstack([block_times, np.tile(knot_times, (len(times), 1))])
            block = self.prior.predict_mixture(start, all_times.repeat(TRAJECTORY_COUNT, 0), spread_factor)
            trajectories, scales = _select_continuations(block, index, mixture.weights)

            step_count = times.shape[1]
            is_in_block = (block_times > 0) & (block_counts > index)[:, None]
            growth = (1 + block_times / (index * horizon))[:, None]
            total_scales = np.sqrt(variances[:, :, None] * growth + scales[:, :, :step_count] ** 2)
            np.copyto(mixture.trajectories, trajectories[:, :, :step_count], where=is_in_block[:, None, :, None])
            np.copyto(mixture.scales, total_scales, where=is_in_block[:, None])
            variances = variances * (1 + 1 / index) + scales[:, :, -1] ** 2
            origins = block.origins
            knots = np.ascontiguousarray(trajectories[:, :, step_count:]).reshape(len(origins), 1, len(knot_times), -1)


def _select_continuations(block: MixtureArrays, block_index: int, parent_weights: Array) -> tuple[Array, Array]:
    """Return one trajectory per branch as [track, branch, step, axis], and the modes' scales [track, mode, step]."""
    rows = np.arange(len(block.weights))
    quantiles = (rows % TRAJECTORY_COUNT + block_index * TRAJECTORY_COUNT) * _GOLDEN_RATIO % 1
    modes = (block.weights.cumsum(1)[:, :-1] < quantiles[:, None]).sum(1)
    is_sampled = np.insert(parent_weights <= CONTINUATION_PARAMETERS.max_sampled_weight, 0, False, axis=1).ravel()
    trajectories = block.trajectories[rows, np.where(is_sampled, modes + 1, 0)]
    scales = block.scales[rows, modes]
    scales[~is_sampled] = _compute_overall_scales(block, ~is_sampled)
    trajectories = trajectories.reshape(-1, TRAJECTORY_COUNT, *trajectories.shape[1:])
    return trajectories, scales.reshape(-1, TRAJECTORY_COUNT, scales.shape[1])[:, 1:]


def _compute_overall_scales(mixture: MixtureArrays, rows: Array) -> Array:
    """Return the scale [row, step] about the point forecast: a geometric mean, which a rare mode hardly changes."""
    trajectories = mixture.trajectories[rows]
    variances = ((trajectories[:, 1:] - trajectories[:, :1]) ** 2).mean(3) + mixture.scales[rows] ** 2
    return np.exp(np.vecmat(mixture.weights[rows], np.log(variances)) / 2)
