"""The probability that anyone is near a position at a time."""

import math

import numpy as np

from goalward.forecasting.density import DEGREES_OF_FREEDOM, compute_disc_probability, compute_tail_radius
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.simd import SIMD_WIDTH, broadcast_scalar, load_vector, reduce_sum
from goalward.support.parallel import map_in_threads
from goalward.support.types import Array

# The rows of one agent's modes at one step.
_X = 0
_Y = 1
_SCALE = 2
_WEIGHT = 3

_NEGLIGIBLE_PROBABILITY = 1e-5  # per mode; a query with less is skipped
_PAIRS_PER_JOB = 100_000  # of an agent and a query


def compute_collision_probabilities(
    modes: Array, scales: Array, weights: Array, steps: Array, xs: Array, ys: Array, radius: float
) -> Array:
    """Return 1 - prod over agents of P(the agent is farther than `radius` from the query), per query.

    Args:
        modes: [agent, mode, step, 2] in metres.
        scales: [agent, mode, step].
        weights: [agent, mode].
        steps: [query]: fractional step indices, between which the modes and scales are interpolated linearly.
        xs: [query] in metres.
        ys: [query] in metres.
        radius: In metres.
    """
    agent_count, mode_count, step_count, _ = modes.shape
    origins = modes[:, 0, 0].copy()  # float32 cannot hold absolute UTM coordinates
    padded_count = -(-mode_count // SIMD_WIDTH) * SIMD_WIDTH
    table = np.zeros((agent_count, step_count, 4, padded_count), np.float32)
    table[:, :, _SCALE] = 1
    table[:, :, : _Y + 1, :mode_count] = (modes - origins[:, None, None]).transpose(0, 2, 3, 1)
    table[:, :, _SCALE, :mode_count] = scales.swapaxes(1, 2)
    table[:, :, _WEIGHT, :mode_count] = weights[:, None]
    boxes = _compute_boxes(table[..., :mode_count], radius)

    probabilities = np.empty(len(steps))
    queries = np.column_stack([steps, xs, ys])

    def process_queries(rows: slice) -> None:
        _fill_probabilities(table, origins, boxes, queries[rows], float(radius), probabilities[rows])

    job_size = _PAIRS_PER_JOB // max(agent_count, 1) + 1
    map_in_threads(process_queries, [slice(first, first + job_size) for first in range(0, len(steps), job_size)])
    return probabilities


def _compute_boxes(table: Array, radius: float) -> Array:
    """Return [agent, interval between steps, low and high, 2]: the box outside which the probability is negligible."""
    tail_probabilities = np.minimum(_NEGLIGIBLE_PROBABILITY / np.maximum(table[:, :, _WEIGHT], 1e-30), 1)
    margins = (radius + table[:, :, _SCALE] * compute_tail_radius(tail_probabilities))[:, :, None]
    lows = (table[:, :, : _Y + 1] - margins).min(3)
    highs = (table[:, :, : _Y + 1] + margins).max(3)
    return np.stack([np.minimum(lows[:, 1:], lows[:, :-1]), np.maximum(highs[:, 1:], highs[:, :-1])], axis=2)


@kernel
def _fill_probabilities(
    table: Array, origins: Array, boxes: Array, queries: Array, radius: float, probabilities: Array
) -> None:
    for query in range(len(queries)):
        fractional_step, query_x, query_y = queries[query]
        if math.isnan(fractional_step + query_x + query_y):
            probabilities[query] = math.nan
            continue
        step = min(int(fractional_step), table.shape[1] - 2)
        fraction = fractional_step - step
        free_probability = 1.0
        for agent in range(len(table)):
            x = query_x - origins[agent, 0]
            y = query_y - origins[agent, 1]
            box = boxes[agent, step]
            if box[0, 0] <= x <= box[1, 0] and box[0, 1] <= y <= box[1, 1]:
                free_probability *= 1 - min(_compute_agent_probability(table, agent, step, fraction, x, y, radius), 1)
        probabilities[query] = 1 - free_probability


@inline_kernel
def _compute_agent_probability(
    table: Array, agent: int, step: int, fraction: float, x: float, y: float, radius: float
) -> float:
    total = broadcast_scalar(0)
    for mode in range(0, table.shape[3], SIMD_WIDTH):
        dx = _interpolate_row(table, agent, step, fraction, _X, mode) - x
        dy = _interpolate_row(table, agent, step, fraction, _Y, mode) - y
        scale = _interpolate_row(table, agent, step, fraction, _SCALE, mode)
        probability = compute_disc_probability(dx * dx + dy * dy, scale * scale * DEGREES_OF_FREEDOM, radius * radius)
        total += probability * load_vector(table, (agent, step, _WEIGHT, mode))
    return reduce_sum(total)


@inline_kernel
def _interpolate_row(table: Array, agent: int, step: int, fraction: float, row: int, mode: int) -> Array:
    start = load_vector(table, (agent, step, row, mode))
    return start + (load_vector(table, (agent, step + 1, row, mode)) - start) * fraction
