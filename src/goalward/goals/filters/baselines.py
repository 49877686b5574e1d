"""Distance baselines. They use raw measurements, and give `other` probability 0 unless no goal is reachable."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.goals.protocols import FilterContext
from goalward.support.types import Array
from goalward.support.validation import validate_positive
lazy from goalward.planning.lattice.geodesics import Geodesics


class BaselineState(NamedTuple):
    first_positions: Array
    """[track, axis]; NaN before the first sample."""
    last_positions: Array


class Baseline(ABC):
    """P(g) in proportion to prior(g) exp(-sharpness * cost(g)), from a track's first and latest positions alone."""

    uses_motion_filter = False

    def __init__(self, context: FilterContext, sharpness: float = 1.0) -> None:
        validate_positive("sharpness", sharpness)
        context.scene.require_goals()
        self._scene = context.scene
        self._agent = context.agent
        self._prior = context.transitions[-1]
        self._sharpness = sharpness

    @abstractmethod
    def compute_costs(self, starts: Array, positions: Array) -> Array:
        """Return the costs [sample, goal], which are infinite for an unreachable goal."""

    def init(self, track_count: int) -> BaselineState:
        return BaselineState(*np.full((2, track_count, self._scene.dimensions), np.nan))

    def step(self, state: BaselineState, batch: FilteredBatch, probabilities: Array) -> None:
        track_indices = batch.track_indices
        positions = batch.measurements
        if self._scene.robot is not None:
            positions = self._scene.robot.compute_forward_kinematics(positions.T).tool_position.T
        is_finite = np.isfinite(positions.sum(1))
        if not is_finite.all():
            positions = _fill_forward(state.last_positions, track_indices, positions, is_finite)

        present_tracks, first_rows = np.unique(track_indices[is_finite], return_index=True)
        is_new = np.isnan(state.first_positions[present_tracks, 0])
        state.first_positions[present_tracks[is_new]] = positions[is_finite][first_rows[is_new]]
        state.last_positions[track_indices] = positions

        has_started = ~np.isnan(positions[:, 0])
        starts = state.first_positions[track_indices[has_started]]
        costs = np.zeros((len(positions), len(self._prior)))
        costs[has_started] = self.compute_costs(starts, positions[has_started])
        min_costs = costs.min(1, keepdims=True)
        has_no_goal = np.isinf(min_costs)
        named_weights = self._prior * np.exp(self._sharpness * (np.where(has_no_goal, 0, min_costs) - costs))
        weights = np.hstack([named_weights, has_no_goal])
        probabilities[:] = (weights / weights.sum(1, keepdims=True)).T


def _fill_forward(last_positions: Array, track_indices: Array, positions: Array, is_finite: Array) -> Array:
    """Return `positions` with each missing one replaced by its track's last finite one."""
    positions = positions.copy()
    last_positions = last_positions.copy()
    for row, track_index in enumerate(track_indices):
        if is_finite[row]:
            last_positions[track_index] = positions[row]
        positions[row] = last_positions[track_index]
    return positions


class GreedyBaseline(Baseline):
    """The cost is the Euclidean distance d(x, g)."""

    def compute_costs(self, starts: Array, positions: Array) -> Array:
        return self._scene.compute_goal_distances(positions)


class AmnesicBaseline(Baseline):
    """The cost is d(x, g)²."""

    def compute_costs(self, starts: Array, positions: Array) -> Array:
        return self._scene.compute_goal_distances(positions) ** 2


class MemoryBaseline(Baseline):
    """The cost is d(x, g)² / T - d(start, g)² / (T + d(start, x)): the excess integrated squared velocity.

    The remaining time T is unknown, so it is the mean distance to the goals at unit speed.
    """

    def compute_costs(self, starts: Array, positions: Array) -> Array:
        remaining_distances = self._scene.compute_goal_distances(positions)
        direct_distances = self._scene.compute_goal_distances(starts)
        remaining_time = np.maximum(remaining_distances.mean(1, keepdims=True), self._agent.min_displacement)
        elapsed_time = np.linalg.norm(positions - starts, axis=1, keepdims=True)
        return remaining_distances**2 / remaining_time - direct_distances**2 / (remaining_time + elapsed_time)


class CostDifferenceBaseline(Baseline):
    """The cost is D(x, g) - D(start, g), where D is the shortest-path distance around the obstacles."""

    def __init__(self, context: FilterContext, sharpness: float = 1.0) -> None:
        super().__init__(context, sharpness)
        self._compute_distances: Callable[[Array], Array] = self._scene.compute_goal_distances
        if self._scene.is_bounded or self._scene.obstacles:
            self._compute_distances = Geodesics(self._scene, self._agent)

    def compute_costs(self, starts: Array, positions: Array) -> Array:
        start_distances = self._compute_distances(starts)
        return self._compute_distances(positions) - np.where(np.isfinite(start_distances), start_distances, 0)
