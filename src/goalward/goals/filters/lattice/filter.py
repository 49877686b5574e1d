"""Method `lattice`: goal beliefs on a floor plan, from the partition function that the lattice planner solves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.state import MotionEvent, get_kinematics_dtype
from goalward.goals.belief import remap_belief
from goalward.goals.filters.lattice.kernel import (
    BELIEF,
    IS_LATENT,
    NAMED_PRIOR,
    PLACEMENT_DTYPE,
    PRIOR,
    TEMPERED_BELIEF,
    VECTOR_COUNT,
    SlotPriors,
    filter_samples,
)
from goalward.goals.protocols import CompiledStage, FilterContext
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import kernel
from goalward.numerics.simd import SIMD_WIDTH
from goalward.planning.lattice.lattice import get_lattice
from goalward.support.types import Array
lazy from goalward.forecasting.prior_forecaster import PriorForecaster
lazy from goalward.forecasting.routes import GoalBeliefs

_MIN_NORMALIZER = 1e-30


class LatticeState(NamedTuple):
    placements: Array
    """[track]: records of `PLACEMENT_DTYPE`."""
    belief_vectors: Array
    """[track, vector, goal slot]"""


class LatticeFilter(CompiledStage[LatticeState]):
    """The hidden Markov model of `kernel`, over the named goals and the lattice's latent goals."""

    uses_motion_filter = True

    def __init__(self, context: FilterContext) -> None:
        self._context = context
        self._goal_names = context.scene.names
        self._lattice = get_lattice(context.scene, context.agent, context.workers, context.floor_cost)
        self._slot_count = len(self._lattice.table) * SIMD_WIDTH
        self._named_slots, self._latent_slots = np.split(self._lattice.goal_slot, [len(self._goal_names)])
        self._priors = self._build_slot_priors(context.transitions)
        self._constants = self._lattice, self._priors, context.agent.to_record()
        self._kernel = TypedKernel(filter_samples)

    def _build_slot_priors(self, transitions: Array) -> SlotPriors:
        prior = transitions[-1]
        weights = np.zeros((2, self._slot_count), np.float32)
        weights[NAMED_PRIOR, self._named_slots] = prior
        weights[IS_LATENT, self._latent_slots] = 1
        successor_factors = np.ones((len(prior), self._slot_count), np.float32)
        successor_factors[:, self._named_slots] = transitions[:-1] / prior * (1 - prior[:, None])
        return SlotPriors(weights, successor_factors)

    def init(self, track_count: int) -> LatticeState:
        belief_vectors = np.zeros((track_count, VECTOR_COUNT, self._slot_count), np.float32)
        return LatticeState(np.zeros(track_count, PLACEMENT_DTYPE), belief_vectors)

    def bind_step(self, state: LatticeState, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
        return self._kernel.bind(*self._constants, *state, batch.track_indices, batch.kinematics, probabilities)

    def transfer_state(
        self, previous_filter: LatticeFilter, previous_state: LatticeState, motion: Array
    ) -> LatticeState:
        """Start each track at its current position on this lattice, and transfer its belief by goal name."""
        state = self.init(len(motion))
        track_indices = np.flatnonzero(previous_state.placements["is_on_lattice"]).astype(np.int32)
        kinematics = np.zeros(len(track_indices), get_kinematics_dtype(2))
        kinematics["event"] = MotionEvent.STARTED
        for field in ("position", "heading"):
            kinematics[field] = motion[field][track_indices]
        prior_beliefs = np.empty((len(self._goal_names) + 1, len(track_indices)))
        self._kernel(*self._constants, *state, track_indices, kinematics, prior_beliefs)
        if previous_filter._goal_names and self._goal_names:
            for track_index in track_indices:
                previous_vectors = previous_state.belief_vectors[track_index]
                self._transfer_belief(previous_filter, previous_vectors, state.belief_vectors[track_index])
        return state

    def _transfer_belief(self, previous_filter: LatticeFilter, previous_vectors: Array, vectors: Array) -> None:
        prior = self._sum_latent_goals(vectors[PRIOR])
        latent_fractions = vectors[PRIOR, self._latent_slots] / max(prior[-1], _MIN_NORMALIZER)
        for row in (BELIEF, TEMPERED_BELIEF):
            previous_belief = previous_filter._sum_latent_goals(previous_vectors[row])
            previous_belief /= max(previous_belief.sum(), _MIN_NORMALIZER)
            belief = remap_belief(previous_belief, previous_filter._goal_names, self._goal_names, prior) * (prior > 0)
            if belief.any():
                belief /= belief.sum()
                vectors[row, self._named_slots] = belief[:-1]
                vectors[row, self._latent_slots] = belief[-1] * latent_fractions

    def _sum_latent_goals(self, slot_values: Array) -> Array:
        """Return values over the named goals and `other`."""
        return np.append(slot_values[self._named_slots], slot_values[self._latent_slots].sum()).astype(float)

    def find_unreachable_goals(self, positions: Array) -> list[str]:
        is_reachable = self._lattice.find_reachable_goals(positions)
        return [name for index, name in enumerate(self._goal_names) if not is_reachable[index]]

    def create_forecaster(self) -> PriorForecaster:
        context = self._context
        return PriorForecaster.from_lattice(self._lattice, context.scene, context.agent, context.transitions)

    def get_forecast_goals(self, state: LatticeState, track_indices: Array, weights: Array | None) -> GoalBeliefs:
        """Return the beliefs in the named and then the latent goals, which are zero off the lattice."""
        beliefs = np.zeros((len(track_indices), len(self._lattice.goal_slot)), np.float32)
        _gather_beliefs(state.belief_vectors, state.placements, self._lattice.goal_slot, track_indices, beliefs)
        return GoalBeliefs.from_weights(beliefs, weights, len(self._goal_names))


@TypedKernel
@kernel
def _gather_beliefs(
    belief_vectors: Array, placements: Array, goal_slots: Array, track_indices: Array, beliefs: Array
) -> None:
    for row, track in enumerate(track_indices):
        if placements[track].is_on_lattice:
            for goal, slot in enumerate(goal_slots):
                beliefs[row, goal] = belief_vectors[track, TEMPERED_BELIEF, slot]
