"""Online detection of subgoals, by the forward pass of the default likelihood."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goalward.frames import Units
from goalward.inputs import resolve_inputs
from goalward.scene import Scene
from goalward.subgoals.chain.forward import ForwardPass, NodeConstraints
from goalward.subgoals.likelihoods.detour import DETOUR_PARAMETERS, DetourLikelihood, IdleLikelihood
from goalward.subgoals.likelihoods.visibility import LineOfSightMap, build_line_of_sight_map
from goalward.subgoals.preprocessing.nodes import NODE_PARAMETERS, Nodes, compute_idle_distance
from goalward.subgoals.preprocessing.outliers import OUTLIER_PARAMETERS
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.support.validation import validate_positive
from goalward.tracks import Tracks

_MEDIAN_WINDOW = 3


class OnlineParameters(NamedTuple):
    """The constants of `SubgoalObserver`."""

    recent_length: float = 1 / 3
    """The path length within which a subgoal is recent, in typical segment lengths."""
    jump_length: float = 1 / 2
    """A longer step restarts the chain, in typical segment lengths."""
    stationary_duration_factor: float = 4
    """The part of a step's duration beyond this multiple of its duration at the mean speed is stationary."""
    node_capacity: int = 512
    """The number of nodes at which the chain is rebuilt."""
    replayed_node_count: int = 256
    """The number of most recent nodes from which it is rebuilt."""


ONLINE_PARAMETERS = OnlineParameters()


class SubgoalObserver:
    """Estimates, after each sample of one track, the probability that the agent recently passed a subgoal.

    The estimate is the sum of P(the previous subgoal is node i | the track so far) over the nodes i within the last
    `scale / 3` of path. It uses the likelihood "path", in constant memory.

    Args:
        scale: The typical segment length, in the unit of the positions. `infer_subgoals(...).scales[0]` estimates it
            from a recording.
        scene: Obstacles in the coordinates of the positions, around which a detour is no evidence for a subgoal.
    """

    @validate_argument_types
    def __init__(self, scale: float, scene: Scene | None = None) -> None:
        validate_positive("scale", scale)
        self._scale = scale
        self._line_of_sight = build_line_of_sight_map(scene)
        self._node_spacing = scale / NODE_PARAMETERS.nodes_per_segment
        self._jump_length = ONLINE_PARAMETERS.jump_length * scale
        self._max_clock_reversal = OUTLIER_PARAMETERS.min_gap_duration
        self.reset()

    def reset(self) -> None:
        """Discard the track, so that the next sample starts a new one."""
        self._recent_positions: deque[tuple[float, ...]] = deque(maxlen=_MEDIAN_WINDOW)
        self._last_time = -math.inf
        self._chain: _OnlineChain | None = None
        self._probability = 0.0

    def update(self, t: float, position: Sequence[float]) -> float:
        """Process one sample.

        A sample that is not finite, or not later than the previous one, is skipped. A time that is more than 5 s
        earlier, or a jump of more than `scale / 2`, starts a new track.

        Args:
            t: The time, in seconds.
            position: The coordinates [axis], in the unit of `scale`.

        Returns:
            P(a subgoal within the last `scale / 3` of path | the samples so far).
        """
        try:
            t = float(t)
            position = tuple(map(float, position))
        except TypeError, ValueError:
            raise GoalwardError(f"`t` must be seconds and `position` numbers, got {t!r} and {position!r}.") from None
        recent_positions = self._recent_positions
        if recent_positions and len(position) != len(recent_positions[0]):
            raise GoalwardError(
                f"`position` has {len(position)} coordinates, but earlier positions had {len(recent_positions[0])}."
            )
        if t < self._last_time - self._max_clock_reversal:
            self.reset()
        if t > self._last_time and math.isfinite(t + sum(position)):
            self._last_time = t
            self._recent_positions.append(position)
            if len(self._recent_positions) == _MEDIAN_WINDOW:
                # The per-axis median removes isolated outliers.
                median = [sorted(values)[1] for values in zip(*self._recent_positions, strict=True)]
                self._process_position(t, median)
        return self._probability

    def _process_position(self, t: float, position: list[float]) -> None:
        chain = self._chain
        step_length = math.inf if chain is None else math.dist(position, chain.last_position)
        if step_length < self._node_spacing:
            return
        if chain is None or step_length > self._jump_length:
            chain = _OnlineChain(len(position), self._scale, self._line_of_sight)
        elif chain.node_count == ONLINE_PARAMETERS.node_capacity:
            chain = self._rebuild_chain(chain.samples)
        self._chain = chain
        chain.append_node(t, position)
        self._probability = chain.compute_recent_probability()

    def _rebuild_chain(self, samples: Samples) -> _OnlineChain:
        """Return a new chain over the most recent of the nodes `samples`."""
        chain = _OnlineChain(samples.axis_count, self._scale, self._line_of_sight)
        for node in range(len(samples) - ONLINE_PARAMETERS.replayed_node_count, len(samples)):
            chain.append_node(samples.t[node], samples.positions[node])
        return chain


class _OnlineChain:
    """A forward pass over preallocated nodes, which are appended one at a time."""

    def __init__(self, axis_count: int, scale: float, line_of_sight: LineOfSightMap | None) -> None:
        capacity = ONLINE_PARAMETERS.node_capacity
        offsets = np.array([0, capacity])
        self.samples = Samples(np.arange(capacity), offsets, np.zeros(capacity), np.zeros((capacity, axis_count)))
        self.node_count = 0
        self.last_position: Sequence[float] = ()
        self._scale = scale
        self._mean_speed = 0.0
        self._nodes = Nodes(
            sample_indices=self.samples.rows,
            samples=self.samples,
            arc_lengths=np.zeros(capacity),
            cumulative_idle_distances=np.zeros(capacity),
            cumulative_stationary_times=np.zeros(capacity),
            typical_speed=0.0,
        )
        self._detour_likelihood = DetourLikelihood(self._nodes, scale, DETOUR_PARAMETERS, line_of_sight)
        self._forward = ForwardPass([], NodeConstraints.from_offsets(offsets))

    def append_node(self, t: float, position: Sequence[float] | Array) -> None:
        """Add a node, and advance the forward pass to it."""
        node = self.node_count
        self.node_count += 1
        self.samples.t[node] = t
        self.samples.positions[node] = position
        if node > 0:
            self._accumulate_step(node, t - self.samples.t[node - 1], math.dist(position, self.last_position))
        self.last_position = tuple(position)

        nodes = self._nodes
        stop = node + 2
        observed_nodes = Nodes(
            sample_indices=nodes.sample_indices,
            samples=nodes.samples,
            arc_lengths=nodes.arc_lengths[:stop],
            cumulative_idle_distances=nodes.cumulative_idle_distances[:stop],
            cumulative_stationary_times=nodes.cumulative_stationary_times[:stop],
            typical_speed=self._mean_speed,
        )
        idle_likelihood = IdleLikelihood(observed_nodes, self._scale, DETOUR_PARAMETERS)
        self._forward.factors = [self._detour_likelihood, idle_likelihood]
        self._forward.advance_to(self.node_count)

    def compute_recent_probability(self) -> float:
        """Return the total probability of the edges into the last node from recent nodes other than the first."""
        forward = self._forward
        node = self.node_count - 1
        edges = slice(forward.edge_offsets[node], forward.edge_offsets[node + 1])
        starts = forward.edge_starts[edges]
        arc_lengths = self._nodes.arc_lengths
        min_arc_length = arc_lengths[node] - ONLINE_PARAMETERS.recent_length * self._scale
        is_recent = (starts > 0) & (arc_lengths[starts] >= min_arc_length)
        return min(float(forward.edge_probabilities[edges] @ is_recent), 1.0)

    def _accumulate_step(self, node: int, duration: float, distance: float) -> None:
        """Record the step that ends at `node`."""
        idle_distance = compute_idle_distance(self._mean_speed, duration, distance)
        stationary_duration = 0.0
        if self._mean_speed:
            max_moving_duration = ONLINE_PARAMETERS.stationary_duration_factor * distance / self._mean_speed
            stationary_duration = max(0.0, duration - max_moving_duration)

        # The idle likelihood reads one node ahead, so the next entry repeats the new one.
        nodes = self._nodes
        entries = slice(node, node + 2)
        nodes.arc_lengths[entries] = nodes.arc_lengths[node - 1] + distance
        nodes.cumulative_idle_distances[entries] = nodes.cumulative_idle_distances[node - 1] + idle_distance
        nodes.cumulative_stationary_times[entries] = nodes.cumulative_stationary_times[node - 1] + stationary_duration

        averaging_count = min(node, NODE_PARAMETERS.nodes_per_segment)
        self._mean_speed += (distance / duration - self._mean_speed) / averaging_count
        self._forward.constraints.log_prior[node] = math.log(DETOUR_PARAMETERS.subgoal_rate * distance / self._scale)


def infer_recent_subgoals(
    tracks: Tracks | Any, scale: float, scene: Scene | None = None, *, scene_units: Units | None = None
) -> pl.DataFrame:
    """Replay each track through a `SubgoalObserver`.

    Args:
        tracks: A `Tracks`, or a table with columns id, t, x, y.
        scale: The typical segment length, in metres.
        scene: Obstacles, or None.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        One row per sample: id, t, and the probability that `SubgoalObserver.update` returns.
    """
    inputs = resolve_inputs(scene, tracks, scene_units=scene_units)
    observer = SubgoalObserver(scale, inputs.scene)
    probabilities = np.empty(len(inputs.positions))
    for rows in inputs.tracks.iter_row_slices():
        observer.reset()
        times = inputs.tracks.t[rows].tolist()
        positions = inputs.positions[rows].tolist()
        probabilities[rows] = list(map(observer.update, times, positions, strict=True))
    return inputs.tracks.get_key_table().with_columns(probability=probabilities)
