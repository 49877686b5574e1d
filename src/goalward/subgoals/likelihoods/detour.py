"""The default likelihood, which penalises a segment's detour and the idling in its interior.

Lengths are relative to the scale S, the typical segment length, so the same parameters apply at any size.
"""

from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import kernel
from goalward.numerics.vectors import compute_distance
from goalward.subgoals.likelihoods.visibility import LineOfSightMap, ShortestPathTable
from goalward.subgoals.preprocessing.nodes import NODE_PARAMETERS, Nodes
from goalward.support.types import Array


class DetourParameters(NamedTuple):
    """The costs of detours and of idling, and the prior of a subgoal."""

    detour_cost: float = 60.0
    """Nats per detour of length S."""
    idle_cost_fraction: float = 0.2
    """The cost of an idle distance, as a fraction of the cost of an equal detour."""
    stationary_cost_rate: float = 2.5
    """Nats per second spent stationary."""
    max_stationary_cost: float = 250.0
    """That rate is limited to this many nats per time needed to travel S."""
    subgoal_rate: float = 0.027
    """The prior weight of a subgoal per path length S."""
    min_node_length: float = 0.1
    """The lower bound on the path length that a node represents in that prior, in node spacings."""
    visit_radius: float = 0.05
    """Idling within this path length of a subgoal has no cost, in multiples of S."""
    queue_duration: float = 4.0
    """Idling within this many seconds of travel of a subgoal can be queuing for it."""
    queue_radius_divisor: float = 3
    """The queue extends at most S divided by this from the subgoal."""
    max_queue_cost: float = 2.0
    """The upper bound on the cost of queuing, in nats."""
    pause_radius: float = 2
    """The path length on each side of a node in which a pause is detected, in multiples of `visit_radius`."""
    min_pause_cost: float = 1.0
    """The idling cost above which that window contains a pause, in nats."""


DETOUR_PARAMETERS = DetourParameters()


class DetourLikelihood:
    """log w(i, j) = -detour_cost * (path length from i to j - shortest path length from i to j) / S.

    The shortest path is straight, unless `line_of_sight` blocks it.
    """

    def __init__(
        self, nodes: Nodes, scale: float, parameters: DetourParameters, line_of_sight: LineOfSightMap | None = None
    ) -> None:
        self._nodes = nodes
        self._cost_per_metre = parameters.detour_cost / scale
        self._shortest_paths = None if line_of_sight is None else ShortestPathTable(line_of_sight, nodes.samples)

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        if self._shortest_paths is None:
            shortest_lengths = np.empty_like(log_weights)
            _compute_straight_lengths(self._nodes.samples.positions, starts, first_end, shortest_lengths)
        else:
            shortest_lengths = self._shortest_paths.compute_lengths(starts, first_end, len(log_weights))
        _subtract_detour_costs(
            self._nodes.arc_lengths, shortest_lengths, self._cost_per_metre, starts, first_end, log_weights
        )


class IdleLikelihood:
    """log w(i, j) = -min(C(visit radius), C(queue radius) + max_queue_cost).

    C(r) is the idling cost of the segment without a path length r at each end. A pause is therefore evidence for a
    subgoal.
    """

    def __init__(self, nodes: Nodes, scale: float, parameters: DetourParameters) -> None:
        visit_radius = parameters.visit_radius * scale
        queue_radius = min(parameters.queue_duration * nodes.typical_speed, scale / parameters.queue_radius_divisor)
        queue_radius = max(visit_radius, queue_radius)
        costs = _compute_cumulative_idle_costs(nodes, scale, parameters)
        self._visit_costs = _get_costs_at_window_bounds(nodes.arc_lengths, costs, visit_radius)
        self._queue_costs = _get_costs_at_window_bounds(nodes.arc_lengths, costs, queue_radius)
        self._max_queue_cost = parameters.max_queue_cost

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        _subtract_idle_costs(
            *self._visit_costs, *self._queue_costs, self._max_queue_cost, starts, first_end, log_weights
        )


def compute_stationary_cost_rate(scale: float, typical_speed: float, parameters: DetourParameters) -> float:
    """Return the cost of being stationary in nats/s, for `scale` in metres and `typical_speed` in m/s."""
    return min(parameters.stationary_cost_rate, parameters.max_stationary_cost * typical_speed / scale)


def compute_node_log_priors(arc_lengths: Array, scale: float, parameters: DetourParameters) -> Array:
    """Return log(subgoal_rate * path length of the node / S), so that the node spacing does not affect the prior."""
    step_lengths = np.diff(arc_lengths, prepend=arc_lengths[0], append=arc_lengths[-1])
    relative_lengths = (step_lengths[:-1] + step_lengths[1:]) / (2 * scale)
    min_relative_length = parameters.min_node_length / NODE_PARAMETERS.nodes_per_segment
    return np.log(parameters.subgoal_rate * np.maximum(relative_lengths, min_relative_length))


def detect_pauses(nodes: Nodes, scale: float, parameters: DetourParameters) -> Array:
    """Return a mask of the nodes around which the agent stops or nearly stops."""
    radius = parameters.pause_radius * parameters.visit_radius * scale
    costs = _compute_cumulative_idle_costs(nodes, scale, parameters)
    costs_before, costs_after = _get_costs_at_window_bounds(nodes.arc_lengths, costs, radius)
    return costs_after - costs_before > parameters.min_pause_cost


def _compute_cumulative_idle_costs(nodes: Nodes, scale: float, parameters: DetourParameters) -> Array:
    """Return [node]: the cumulative cost of slow motion and of stationary time, in nats."""
    cost_per_metre = parameters.detour_cost / scale * parameters.idle_cost_fraction
    cost_per_second = compute_stationary_cost_rate(scale, nodes.typical_speed, parameters)
    return cost_per_metre * nodes.cumulative_idle_distances + cost_per_second * nodes.cumulative_stationary_times


def _get_costs_at_window_bounds(arc_lengths: Array, cumulative_costs: Array, radius: float) -> tuple[Array, Array]:
    """Return the cumulative cost at path length `radius` before and after each node, but at least one node away."""
    indices = np.arange(len(arc_lengths))
    first_nodes = np.minimum(np.searchsorted(arc_lengths, arc_lengths - radius), indices - 1)
    last_nodes = np.maximum(np.searchsorted(arc_lengths, arc_lengths + radius, "right") - 1, indices + 1)
    return cumulative_costs.take(first_nodes, mode="clip"), cumulative_costs.take(last_nodes, mode="clip")


@kernel
def _compute_straight_lengths(positions: Array, starts: Array, first_end: int, lengths: Array) -> None:
    for row in range(len(lengths)):
        end_position = positions[first_end + row]
        for column in range(len(starts)):
            lengths[row, column] = compute_distance(positions[starts[column]], end_position)


@kernel
def _subtract_detour_costs(
    arc_lengths: Array,
    shortest_lengths: Array,
    cost_per_metre: float,
    starts: Array,
    first_end: int,
    log_weights: Array,
) -> None:
    for row in range(len(log_weights)):
        for column in range(len(starts)):
            path_length = arc_lengths[first_end + row] - arc_lengths[starts[column]]
            log_weights[row, column] -= cost_per_metre * (path_length - shortest_lengths[row, column])


@kernel
def _subtract_idle_costs(
    costs_before_visit: Array,
    costs_after_visit: Array,
    costs_before_queue: Array,
    costs_after_queue: Array,
    max_queue_cost: float,
    starts: Array,
    first_end: int,
    log_weights: Array,
) -> None:
    for row in range(len(log_weights)):
        end = first_end + row
        for column in range(len(starts)):
            start = starts[column]
            cost_between_visits = max(0.0, costs_before_visit[end] - costs_after_visit[start])
            cost_between_queues = max(0.0, costs_before_queue[end] - costs_after_queue[start])
            log_weights[row, column] -= min(cost_between_visits, cost_between_queues + max_queue_cost)
