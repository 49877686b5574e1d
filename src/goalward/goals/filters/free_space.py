"""Method `open`: the hidden Markov model over goals, with the closed-form partition function of free space.

log Z_g = -(inverse_temperature / L) R_g. R_g is the distance from goal g to the segment that the agent would cover
in `lookahead_time`, and L is the mean distance to the goals from the start of the current leg.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.state import MotionEvent
from goalward.goals.arrival import NO_GOAL, compute_departure_probability
from goalward.goals.belief import remap_belief
from goalward.goals.protocols import CompiledStage, FilterContext
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import compute_dot, compute_norm, copy_vector
from goalward.planning.free_space import GoalBalls, compute_goal_distances
from goalward.support.types import Array, Record
lazy from goalward.forecasting.planned_paths import StraightPathForecaster
lazy from goalward.forecasting.prior_forecaster import PriorForecaster
lazy from goalward.forecasting.routes import GoalBeliefs

_MAX_LOG_LIKELIHOOD = 50.0  # per move; prevents overflow


class FreeSpaceParameters(NamedTuple):
    """The constants of the free-space filter."""

    other_progress: float = 0.6
    """The fraction of the distance from the leg's start that counts as progress toward `other`."""
    lookahead_noise_stds: float = 4.0
    """A lookahead of this many measurement standard deviations counts for half."""


FREE_SPACE_PARAMETERS = FreeSpaceParameters()


class FreeSpaceState(NamedTuple):
    legs: Array
    """[track]: the geometry of the current leg."""
    beliefs: Array
    """[track, goal]"""


class FreeSpaceFilter(CompiledStage[FreeSpaceState]):
    """Goal beliefs without obstacles, in any dimension and at any scale."""

    uses_motion_filter = True

    def __init__(self, context: FilterContext) -> None:
        scene = context.scene
        self._context = context
        self._prior = scene.compute_prior(context.agent.other_prior)
        transitions = _add_other_goal(context.transitions, self._prior)
        self._constants = GoalBalls.from_goals(scene.goals, scene.dimensions), transitions, context.agent.to_record()
        self._kernel = TypedKernel(_filter_samples)
        vector = (np.float64, (scene.dimensions,))
        self._leg_dtype = np.dtype(
            [
                ("start", *vector),
                ("previous_position", *vector),
                ("previous_lookahead", *vector),
                ("lookahead", *vector),
                ("length_scale", np.float64),  # L; 0 until the track starts
                ("distance_from_start", np.float64),  # of the end of the lookahead
            ]
        )

    def init(self, track_count: int) -> FreeSpaceState:
        return FreeSpaceState(np.zeros(track_count, self._leg_dtype), np.tile(self._prior, (track_count, 1)))

    def bind_step(self, state: FreeSpaceState, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
        return self._kernel.bind(*self._constants, *state, batch.track_indices, batch.kinematics, probabilities)

    def transfer_state(
        self, previous_filter: FreeSpaceFilter, previous_state: FreeSpaceState, motion: Array
    ) -> FreeSpaceState:
        """Z is evaluated at both ends of every move, so a change of a goal's position is no evidence."""
        state = self.init(len(motion))
        previous_names = previous_filter._context.scene.names
        if previous_names:
            state.legs[:] = previous_state.legs
            for track_index, belief in enumerate(previous_state.beliefs):
                state.beliefs[track_index] = remap_belief(
                    belief, previous_names, self._context.scene.names, self._prior
                )
        return state

    def create_forecaster(self) -> PriorForecaster | StraightPathForecaster:
        scene = self._context.scene
        if scene.dimensions == 2 or not scene.goals:
            return PriorForecaster.from_free_space(scene, self._context.agent, self._context.transitions)
        return StraightPathForecaster(scene, self._context.agent)

    def get_forecast_goals(self, state: FreeSpaceState, track_indices: Array, weights: Array | None) -> GoalBeliefs:
        return GoalBeliefs.from_weights(state.beliefs[track_indices], weights, len(self._prior) - 1)


def _add_other_goal(transitions: Array, prior: Array) -> Array:
    """Return `transitions` with a column for `other`, which keeps its prior odds against the remaining goals."""
    remaining_probabilities = np.append(1 - prior[:-1], 1)[:, None]
    table = np.column_stack([transitions * (remaining_probabilities - prior[-1]), np.full(len(transitions), prior[-1])])
    return table / np.maximum(table.sum(1, keepdims=True), 1e-12)


@kernel
def _filter_samples(
    balls: GoalBalls,
    transitions: Array,
    agents: Array,
    legs: Array,
    beliefs: Array,
    track_indices: Array,
    kinematics: Array,
    probabilities: Array,
) -> None:
    agent = agents[0]
    for row in range(len(track_indices)):
        sample = kinematics[row]
        leg = legs[track_indices[row]]
        belief = beliefs[track_indices[row]]
        is_start = sample.event == MotionEvent.STARTED or (sample.has_started and leg.length_scale == 0)
        # A sensor without drift needs no deadband, because the evidence telescopes.
        is_small_move = sample.event == MotionEvent.NONE and agent.drift_speed == 0 and sample.is_latest
        if is_start:
            copy_vector(belief, transitions[-1])
            _start_leg(balls, len(belief) - 1, agent, sample, leg)
        if is_start or is_small_move or sample.event != MotionEvent.NONE:
            distance_from_start = _update_lookahead(agent, sample, leg)
            is_evidence = not is_start and sample.event != MotionEvent.DRIFTED
            if is_evidence and _update_belief(balls, transitions, agent, sample, leg, distance_from_start, belief):
                _start_leg(balls, len(belief) - 1, agent, sample, leg)
                distance_from_start = compute_norm(leg.lookahead)
            leg.distance_from_start = distance_from_start
            copy_vector(leg.previous_position, sample.position)
            copy_vector(leg.previous_lookahead, leg.lookahead)
        copy_vector(probabilities[:, row], belief)


@inline_kernel
def _start_leg(balls: GoalBalls, goal_count: int, agent: Record, sample: Record, leg: Record) -> None:
    total_distance = 0.0
    for goal in range(goal_count):
        total_distance += compute_goal_distances(balls, goal, sample.position, leg.previous_lookahead)[1]
    copy_vector(leg.start, sample.position)
    leg.length_scale = max(total_distance / max(goal_count, 1), agent.arrival_radius)


@inline_kernel
def _update_lookahead(agent: Record, sample: Record, leg: Record) -> float:
    """Set `leg.lookahead`, and return the distance of its end from the start of the leg.

    The velocity is discounted if it is within its own noise, or older than the latest sample.
    """
    squared_speed = compute_dot(sample.velocity, sample.velocity)
    noise_speed = FREE_SPACE_PARAMETERS.lookahead_noise_stds * sample.measurement_std / agent.lookahead_time
    weight = squared_speed / (squared_speed + noise_speed**2 + 1e-300)
    weight *= math.exp(-sample.measurement_age / agent.lookahead_time)
    squared_distance = 0.0
    for axis in range(len(sample.position)):
        leg.lookahead[axis] = sample.velocity[axis] * agent.lookahead_time * weight
        squared_distance += (sample.position[axis] + leg.lookahead[axis] - leg.start[axis]) ** 2
    return math.sqrt(squared_distance)


@inline_kernel
def _update_belief(
    balls: GoalBalls,
    transitions: Array,
    agent: Record,
    sample: Record,
    leg: Record,
    distance_from_start: float,
    belief: Array,
) -> bool:
    """Apply the likelihood of a move and the goal transitions. Return whether the agent has left a goal's vicinity."""
    nats_per_metre = agent.inverse_temperature / leg.length_scale
    other_progress = FREE_SPACE_PARAMETERS.other_progress * (distance_from_start - leg.distance_from_start)
    belief[-1] *= math.exp(min(nats_per_metre * other_progress, _MAX_LOG_LIKELIHOOD))
    total = belief[-1]
    nearest_goal = NO_GOAL
    nearest_previous_distance = agent.arrival_radius
    nearest_distance = agent.arrival_radius
    for goal in range(len(belief) - 1):
        previous_residual, previous_distance = compute_goal_distances(
            balls, goal, leg.previous_position, leg.previous_lookahead
        )
        residual, distance = compute_goal_distances(balls, goal, sample.position, leg.lookahead)
        log_likelihood = nats_per_metre * (previous_residual - residual)
        belief[goal] *= math.exp(min(max(log_likelihood, -_MAX_LOG_LIKELIHOOD), _MAX_LOG_LIKELIHOOD))
        total += belief[goal]
        if previous_distance < nearest_previous_distance:
            nearest_goal = goal
            nearest_previous_distance = previous_distance
            nearest_distance = distance

    # The probability is 0 for NO_GOAL, and otherwise in proportion to the belief in the goal that is being left.
    departure = compute_departure_probability(nearest_previous_distance, nearest_distance, agent.arrival_radius)
    departure = departure * belief[nearest_goal] / total
    displacement = sample.displacement if sample.event == MotionEvent.MOVED else 0.0
    switch = -math.expm1(-agent.goal_switch_rate * displacement)
    for goal in range(len(belief)):
        after_departure = (1 - departure) * belief[goal] / total + departure * transitions[nearest_goal, goal]
        belief[goal] = (1 - switch) * after_departure + switch * transitions[-1, goal]
    return departure > 0 and nearest_distance >= agent.arrival_radius
