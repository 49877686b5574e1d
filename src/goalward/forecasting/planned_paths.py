"""Forecasts along a planner's paths. The motion prior supplies the distance covered by each time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goalward.agent import Agent
from goalward.forecasting.mixture import DrawSet, MixtureArrays, TrajectoryMixture, get_draw_set
from goalward.forecasting.motion_prior.layout import MODE_COUNT, STEP_TIMES, TRAJECTORY_COUNT
from goalward.forecasting.motion_prior.prior import MotionPrior
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.forecasting.protocols import ForecastInput
from goalward.numerics.jit import kernel
from goalward.numerics.resampling import find_quantile_index, resample_systematic
from goalward.numerics.vectors import compute_distance
from goalward.scene import Scene
from goalward.scene.goal import OTHER
from goalward.support.types import Array

_UNBOUNDED_LENGTH = 1e6  # of the path to `other`, in prior units


@dataclass(frozen=True)
class WeightedPaths:
    """Where the agent may go from its current state, as weighted paths to the goals.

    Attributes:
        paths: [path, waypoint, axis]. A path that arrives early repeats its last waypoint.
        weights: [path], which sum to 1.
        goals: [path]: the name of each path's goal.
        effective_size: The effective sample size of the last update.
    """

    paths: Array
    weights: Array
    goals: Array
    effective_size: float


@dataclass(frozen=True)
class _PathProgress:
    """One track's plan, and the motion prior's mixture over the distance along it."""

    plan: WeightedPaths
    origin: Array
    distances: Array
    """[the point forecast and then each mode, step] in metres."""
    scales: Array
    weights: Array

    def select_paths(self, count: int) -> Array:
        """Return `count` equally weighted paths, in random order, that start at the last sample."""
        order = get_draw_set(count, 1).quantiles.argsort()
        paths = self.plan.paths[resample_systematic(self.plan.weights, count)[order]].astype(float)
        paths[:, 0] = self.origin
        return paths

    def sample_paths(self, draws: DrawSet, offset_weight: float) -> tuple[Array, Array]:
        """Return draws [path, step, axis] and their modes. The offset along the path is times `offset_weight`."""
        modes = np.empty(len(draws.quantiles), np.int64)
        _find_modes(self.weights, draws.quantiles, modes)
        distances = self.distances[modes + 1] + offset_weight * draws.offsets[:, :1] * self.scales[modes]
        return _follow_paths(self.select_paths(len(modes)), distances), modes

    def compute_point(self) -> Array:
        """Return the medoid [step, axis] of the paths, followed at the point forecast's speed."""
        candidates = _follow_paths(self.select_paths(MODE_COUNT), np.tile(self.distances[0], (MODE_COUNT, 1)))
        pairwise_distances = np.linalg.norm(candidates[:, None] - candidates, axis=3)
        return candidates[pairwise_distances.sum((1, 2)).argmin()]


class PlannedPathMixture(TrajectoryMixture):
    """A mixture whose draws stay on the planned paths, and so clear of the obstacles that those avoid."""

    def __init__(self, arrays: MixtureArrays, progress: list[_PathProgress]) -> None:
        super().__init__(arrays, None)
        self._progress = progress

    def sample_paths(self, draws: DrawSet) -> Array:
        paths = np.empty((len(self._progress), len(draws.quantiles), *self.arrays.trajectories.shape[2:]))
        for row, progress in enumerate(self._progress):
            paths[row] = progress.sample_paths(draws, 1.0)[0]
        return paths


class PlannedPathForecaster:
    """Follows each track's `WeightedPaths`, and stays at their ends."""

    def __init__(self, scene: Scene, agent: Agent) -> None:
        self._scene = scene
        self._prior = MotionPrior(PriorUnits.from_agent(agent), scene.state_size)

    def predict_trajectories(self, start: ForecastInput, times: Array) -> TrajectoryMixture:
        start = start._replace(neighbour_indices=None, memory=None)
        knot_times = STEP_TIMES * self._prior.units.seconds
        all_times = np.hstack([np.tile(knot_times, (len(times), 1)), times])
        prior = self._prior.predict_mixture(start, all_times)
        knot_distances = _compute_arc_lengths(prior.trajectories[:, :, : len(knot_times)])
        prior_scales = prior.scales[:, :, len(knot_times) :]

        trajectories = np.empty((len(times), TRAJECTORY_COUNT, times.shape[1], self._scene.state_size))
        scales = np.empty((len(times), MODE_COUNT, times.shape[1]))
        all_progress = []
        for row, plan in enumerate(self._get_plans(start.goals, prior)):
            knots = np.minimum(times[row] // knot_times[1], len(knot_times) - 2).astype(int)
            fractions = times[row] / knot_times[1] - knots
            distances = knot_distances[row][:, knots] + np.diff(knot_distances[row])[:, knots] * fractions
            progress = _PathProgress(plan, prior.origins[row], distances, prior_scales[row], prior.weights[row])
            trajectories[row, 0] = progress.compute_point()
            trajectories[row, 1:], modes = progress.sample_paths(get_draw_set(MODE_COUNT, 0), 0.0)
            scales[row] = prior_scales[row, modes]
            all_progress.append(progress)
        weights = np.full((len(times), MODE_COUNT), 1 / MODE_COUNT)
        return PlannedPathMixture(MixtureArrays(prior.origins, prior.axes, trajectories, scales, weights), all_progress)

    def compute_route_lengths(self, positions: Array, goals: Any) -> Array:
        goal_names = np.array(self._scene.names)
        lengths = np.full((len(positions), len(goal_names)), np.inf)
        for row, plan in enumerate(goals):
            path_lengths = _compute_arc_lengths(plan.paths)[:, -1]
            weights = (plan.goals == goal_names[:, None]) * plan.weights
            np.divide(weights @ path_lengths, weights.sum(1), out=lengths[row], where=weights.any(1))
        return lengths

    def _get_plans(self, goals: Any, prior: MixtureArrays) -> list[WeightedPaths]:
        return goals


class StraightPathForecaster(PlannedPathForecaster):
    """Plans straight paths from `GoalBeliefs`. The path to `other` continues the motion."""

    def compute_route_lengths(self, positions: Array, goals: Any) -> Array:
        return self._scene.compute_goal_distances(positions)

    def _get_plans(self, goals: Any, prior: MixtureArrays) -> list[WeightedPaths]:
        goal_names = np.array([*self._scene.names, OTHER])
        centres = np.array([goal.centre for goal in self._scene.goals])
        plans = []
        for belief, origin, axes in zip(goals.beliefs, prior.origins, prior.axes, strict=True):
            ends = np.vstack([centres, origin + axes[0] * _UNBOUNDED_LENGTH * self._prior.units.metres])
            paths = np.stack([np.broadcast_to(origin, ends.shape), ends], axis=1)
            plans.append(WeightedPaths(paths, belief / belief.sum(), goal_names, len(ends)))
        return plans


def _compute_arc_lengths(paths: Array) -> Array:
    """Return the distance [..., waypoint] along `paths` [..., waypoint, axis]."""
    segment_lengths = np.linalg.norm(np.diff(paths, axis=-2, prepend=paths[..., :1, :]), axis=-1)
    return segment_lengths.cumsum(-1)


def _follow_paths(paths: Array, distances: Array) -> Array:
    """Return the positions [path, step, axis] at `distances` [path, step] along `paths`, clamped to their ends."""
    positions = np.empty((*distances.shape, paths.shape[2]))
    _fill_positions(np.ascontiguousarray(paths), np.ascontiguousarray(distances), positions)
    return positions


@kernel
def _fill_positions(paths: Array, distances: Array, positions: Array) -> None:
    for path in range(len(paths)):
        waypoint = 0
        covered_length = 0.0
        distance = 0.0
        for step in range(distances.shape[1]):
            distance = max(distance, distances[path, step])  # a draw never goes back
            segment_length = compute_distance(paths[path, waypoint], paths[path, waypoint + 1])
            while covered_length + segment_length < distance and waypoint + 2 < paths.shape[1]:
                covered_length += segment_length
                waypoint += 1
                segment_length = compute_distance(paths[path, waypoint], paths[path, waypoint + 1])
            fraction = min((distance - covered_length) / segment_length, 1.0) if segment_length > 0 else 0.0
            for axis in range(paths.shape[2]):
                start = paths[path, waypoint, axis]
                positions[path, step, axis] = start + fraction * (paths[path, waypoint + 1, axis] - start)


@kernel
def _find_modes(weights: Array, quantiles: Array, modes: Array) -> None:
    for path in range(len(quantiles)):
        modes[path] = find_quantile_index(weights, quantiles[path])
