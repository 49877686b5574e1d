"""A model's learned correction of the belief."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.kinematics import discretize_heading
from goalward.goals.postprocessors.reweighting import reweight_belief
from goalward.goals.protocols import CompiledStage
from goalward.model.corrections import CorrectionParameters
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.support.types import Array, Record

MIN_BELIEF = 1e-9
_EDGE_MARGIN = 1.000001  # in cells; keeps the four interpolation nodes inside the table


class CorrectionTable(NamedTuple):
    """A `Correction` in the form that kernels read."""

    log_factors: Array
    """[row, column, heading, goal]"""
    origin_x: float
    origin_y: float
    cell: float
    power: float


class CorrectionFilter(CompiledStage[Array]):
    """Replaces the belief b in the named goals by softmax(power * log b + f(x, y, heading)). `other` is unchanged.

    The state holds each track's last factors. `model_indices` has the model's index of each goal of the scene.
    """

    def __init__(self, correction: CorrectionParameters, model_indices: list[int]) -> None:
        grid = correction.logit_offsets
        log_factors = np.ascontiguousarray(grid.values[..., model_indices], np.float32)
        origin_x, origin_y = map(float, grid.origin)
        self._table = CorrectionTable(log_factors, origin_x, origin_y, float(grid.cell), float(correction.exponent))
        self._goal_count = len(model_indices)
        self._kernel = TypedKernel(_correct_beliefs)

    def init(self, track_count: int) -> Array:
        return np.ones((track_count, self._goal_count + 1))

    def bind_step(self, state: Array, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
        return self._kernel.bind(self._table, state, batch.track_indices, batch.kinematics, probabilities)

    def transfer_state(self, previous_stage: CorrectionFilter, previous_state: Array) -> Array:
        return self.init(len(previous_state))

    def get_forecast_weights(self, state: Array, track_indices: Array) -> Array:
        return state[track_indices]


@kernel
def _correct_beliefs(
    table: CorrectionTable, weights: Array, track_indices: Array, kinematics: Array, probabilities: Array
) -> None:
    goal_count = table.log_factors.shape[3]
    for row in range(len(track_indices)):
        if not kinematics[row].has_started:
            continue
        belief = probabilities[:goal_count, row]
        factors = weights[track_indices[row]]
        named_probability = max(1 - probabilities[goal_count, row], 0.0)
        for goal in range(goal_count):
            factors[goal] = (table.power - 1) * math.log(max(belief[goal], MIN_BELIEF * named_probability) + 1e-300)
        _add_log_factors(table, kinematics[row], factors)
        max_log_factor = -math.inf
        for goal in range(goal_count):
            max_log_factor = max(max_log_factor, factors[goal])
        for goal in range(goal_count):
            factors[goal] = math.exp(factors[goal] - max_log_factor)
        reweight_belief(belief, factors, named_probability, factors)


@inline_kernel
def _add_log_factors(table: CorrectionTable, kinematics: Record, log_factors: Array) -> None:
    """Add f, interpolated trilinearly at the anchor position and the heading, times the heading's confidence."""
    row_count, column_count, heading_count, goal_count = table.log_factors.shape
    u = min(max((kinematics.anchor_position[0] - table.origin_x) / table.cell, 0.0), column_count - _EDGE_MARGIN)
    v = min(max((kinematics.anchor_position[1] - table.origin_y) / table.cell, 0.0), row_count - _EDGE_MARGIN)
    heading, confidence = discretize_heading(kinematics.heading, heading_count)
    column = int(u)
    row = int(v)
    heading_bin = int(heading)
    for corner in range(8):
        column_offset = corner & 1
        row_offset = corner >> 1 & 1
        heading_offset = corner >> 2
        weight = confidence * abs(1 - column_offset - u + column)
        weight *= abs(1 - row_offset - v + row)
        weight *= abs(1 - heading_offset - heading + heading_bin)
        node = table.log_factors[
            row + row_offset, column + column_offset, (heading_bin + heading_offset) % heading_count
        ]
        for goal in range(goal_count):
            log_factors[goal] += weight * node[goal]
