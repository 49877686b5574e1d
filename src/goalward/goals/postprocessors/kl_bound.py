"""The KL-bounded belief update of Pompetzki et al., "Geometrically-Aware Goal Inference"."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.gating import is_new_time
from goalward.goals.belief import remap_belief
from goalward.goals.protocols import CompiledStage, FilterContext
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import copy_vector
from goalward.support.types import Array

_MIN_PROBABILITY = 1e-12
_BISECTION_STEPS = 40


class KlBoundState(NamedTuple):
    times: Array
    """[track]: the time of the last update."""
    beliefs: Array
    """[track, goal]"""


class KlBound(CompiledStage[KlBoundState]):
    """Moves the reported belief toward its input by `apply_bounded_update`, at `rate` per second."""

    def __init__(self, context: FilterContext, rate: float) -> None:
        self._goal_names = context.scene.names
        self._prior = context.scene.compute_prior(context.agent.other_prior)
        self._timeout = context.agent.track_timeout
        self._rate = float(rate)
        self._kernel = TypedKernel(_bound_beliefs)

    def init(self, track_count: int) -> KlBoundState:
        return KlBoundState(np.full(track_count, -np.inf), np.zeros((track_count, len(self._prior))))

    def bind_step(self, state: KlBoundState, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
        beliefs = probabilities[: len(self._prior)]
        return self._kernel.bind(self._rate, self._timeout, *state, batch.track_indices, batch.times, beliefs)

    def transfer_state(self, previous_stage: KlBound, previous_state: KlBoundState) -> KlBoundState:
        beliefs = np.empty((len(previous_state.times), len(self._prior)))
        for track_index, belief in enumerate(previous_state.beliefs):
            beliefs[track_index] = remap_belief(belief, previous_stage._goal_names, self._goal_names, self._prior)
        return KlBoundState(previous_state.times, beliefs)


@kernel
def _bound_beliefs(
    rate: float,
    timeout: float,
    update_times: Array,
    beliefs: Array,
    track_indices: Array,
    times: Array,
    probabilities: Array,
) -> None:
    for row in range(len(times)):
        track_index = track_indices[row]
        if is_new_time(times[row], update_times[track_index], timeout):
            dt = times[row] - update_times[track_index]
            apply_bounded_update(beliefs[track_index], probabilities[:, row], rate, dt if dt > 0 else math.inf)
            update_times[track_index] = times[row]
        if update_times[track_index] > -math.inf:
            copy_vector(probabilities[:, row], beliefs[track_index])


@kernel
def apply_bounded_update(belief: Array, target: Array, rate: float, dt: float) -> float:
    """Set `belief` in proportion to target^eta * belief^(1 - eta), and return eta.

    eta is the largest value up to 1 for which KL(new || old) <= (rate * dt)² / 2. KL is quadratic in a small
    change, so a bound that is quadratic in `dt` lets the belief change equally fast at every sample rate.
    """
    max_divergence = (rate * dt) ** 2 / 2
    eta = 1.0
    if _compute_divergence(belief, target, eta)[0] > max_divergence:
        low = 0.0
        high = 1.0
        for _ in range(_BISECTION_STEPS):  # KL increases with eta
            middle = (low + high) / 2
            if _compute_divergence(belief, target, middle)[0] <= max_divergence:
                low = middle
            else:
                high = middle
        eta = low
    normalizer = _compute_divergence(belief, target, eta)[1]
    for goal in range(len(belief)):
        belief[goal] = _interpolate_weight(belief[goal], target[goal], eta)[0] / normalizer
    return eta


@inline_kernel
def _interpolate_weight(old: float, target: float, eta: float) -> tuple[float, float]:
    """Return the unnormalised new probability and its log ratio to `old`. A `target` of 0 applies at once."""
    log_ratio = eta * math.log(max(target, _MIN_PROBABILITY) / max(old, _MIN_PROBABILITY))
    return max(old, _MIN_PROBABILITY) * math.exp(log_ratio) * (target > 0), log_ratio


@inline_kernel
def _compute_divergence(belief: Array, target: Array, eta: float) -> tuple[float, float]:
    """Return KL(new || `belief`) and the normaliser of the new belief."""
    normalizer = 0.0
    weighted_log_ratio = 0.0
    for goal in range(len(belief)):
        weight, log_ratio = _interpolate_weight(belief[goal], target[goal], eta)
        normalizer += weight
        weighted_log_ratio += weight * log_ratio
    return weighted_log_ratio / normalizer - math.log(normalizer), normalizer
