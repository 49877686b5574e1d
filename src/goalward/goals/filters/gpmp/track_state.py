"""One track under `gpmp` or `stein`: its paths, and the cost that its motion has accumulated for each target."""

import math
from dataclasses import dataclass

import numpy as np

from goalward.filtering.state import MotionEvent
from goalward.goals.filters.free_space import FREE_SPACE_PARAMETERS
from goalward.goals.filters.gpmp.hypotheses import GoalHypotheses
from goalward.goals.filters.gpmp.parameters import PARAMETERS
from goalward.planning.trajectory.gpmp.optimizer import PathMetrics
from goalward.planning.trajectory.gpmp.planner import WarmStart
from goalward.support.types import Array


@dataclass
class GpmpTrackState:
    """A track that has started. Beliefs and costs are [target and `other`], and costs are in nats."""

    hypotheses: GoalHypotheses
    belief: Array
    costs: Array
    """The accumulated change of the distance to go, relative to the best named goal."""
    turn_costs: Array
    """The cost of the turn from the heading to each target's paths."""
    time: float
    configuration: Array
    features: Array
    heading: Array
    """[feature]: a running average of the unit direction of motion."""
    warm_start: WarmStart
    metrics: PathMetrics
    inverse_temperature: float
    length_scale: float
    typical_length: float
    reinitialisation_time: float = -math.inf
    """When poor paths were last replaced."""
    pending_iterations: int = 0
    """Additional optimiser iterations at the next sample, after a scene change."""
    pending_displacement: Array | float = 0.0
    """[feature]: the motion that is still within the motion filter's deadband."""
    pending_costs: Array | float = 0.0
    """The cost of `pending_displacement`."""

    def compute_path_weights(self) -> Array:
        """Return each target's softmin weights [target, path]. The paths of one mode divide its weight."""
        path_costs = self.inverse_temperature / self.typical_length * (self.metrics.lengths + self.metrics.violations)
        weights = np.exp(path_costs.min(1, keepdims=True) - path_costs) / self.metrics.mode_sizes
        return weights / weights.sum(1, keepdims=True)

    def compute_path_lengths(self) -> Array:
        """Return the distance to go [target], as the weighted mean of the paths' lengths."""
        return (self.compute_path_weights() * self.metrics.lengths).sum(1)

    def compute_descent_directions(self) -> Array:
        """Return the negative gradient [target, feature] of the distance to go: the paths' mean initial direction."""
        segments = self.metrics.first_segments
        lengths = np.maximum(np.linalg.norm(segments, axis=2), self.length_scale / PARAMETERS.segment_length_divisor)
        return np.einsum("tp,tpf->tf", self.compute_path_weights() / lengths, segments)

    def accumulate_costs(
        self, displacement: Array, mean_directions: Array, directions: Array, event: int, should_clip: bool
    ) -> None:
        """Subtract `inverse_temperature / typical_length` times the progress toward each target from its cost.

        Args:
            displacement: [feature] since the previous sample.
            mean_directions: [target, feature]: the progress per unit of `displacement`.
            directions: [target, feature]: the descent directions after the displacement.
            event: A `MotionEvent`. For NONE the change stays pending, and for DRIFTED it is discarded.
            should_clip: Whether relative costs are bounded.
        """
        other_progress = FREE_SPACE_PARAMETERS.other_progress
        progress = np.append(mean_directions @ displacement, other_progress * (self.heading @ displacement))
        cost_changes = self.pending_costs - self.inverse_temperature / self.typical_length * progress
        total_displacement = self.pending_displacement + displacement
        if event == MotionEvent.NONE:
            self.pending_costs = cost_changes
            self.pending_displacement = total_displacement
            return
        self.pending_costs = 0.0
        self.pending_displacement = 0.0
        distance = float(np.linalg.norm(total_displacement))
        if event != MotionEvent.MOVED or distance == 0:
            return

        heading_gain = -math.expm1(-distance / (PARAMETERS.heading_distance * self.typical_length))
        self.heading = self.heading + heading_gain * (total_displacement / distance - self.heading)
        alignments = np.append(directions @ self.heading, other_progress * np.linalg.norm(self.heading))
        self.turn_costs = -PARAMETERS.turn_cost * alignments
        self.costs += cost_changes
        self.costs -= self.costs[:-1].min()
        if should_clip:
            self.costs = self.costs.clip(PARAMETERS.min_relative_cost, PARAMETERS.max_relative_cost)
