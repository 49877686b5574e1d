"""The features of the agents near an agent."""

import math

import numpy as np

from goalward.forecasting.motion_prior.frame import write_vector
from goalward.forecasting.motion_prior.history import FAST_LINE, SLOW_LINE, compute_line_slope
from goalward.forecasting.motion_prior.layout import ABSENT, NEIGHBOUR_COUNT, NEIGHBOUR_LAYOUT, ElementSet
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.selection import insert_candidate
from goalward.numerics.vectors import fill_vector
from goalward.support.types import Array, Record

# Both are in prior units.
NEIGHBOUR_RADIUS = 6.0
NEIGHBOUR_TIMEOUT = 1.0
"""An agent whose last sample is older than this is nobody's neighbour."""

_FIRST_SCALAR = 2 * NEIGHBOUR_LAYOUT.vector_count


class NeighbourEncoder:
    """Finds each agent's nearest neighbours in the plane of the first two axes, and computes their features."""

    def __init__(self, units: PriorUnits) -> None:
        self._units = units
        self._kernel = TypedKernel(_encode_neighbours)

    def encode_neighbours(
        self, frames: Array, track_indices: Array, histories: Array, candidate_indices: Array
    ) -> ElementSet:
        """Return the nearest of the tracks `candidate_indices` for each of `track_indices`, which have `frames`."""
        result = ElementSet(
            np.zeros((len(frames), NEIGHBOUR_COUNT, NEIGHBOUR_LAYOUT.size), np.float32),
            np.empty((len(frames), NEIGHBOUR_COUNT), np.float32),
        )
        # Sorting by x restricts each search to a strip.
        candidate_xs = histories["position"][candidate_indices, 0]
        order = candidate_xs.argsort()
        candidates = candidate_indices[order].astype(np.int32), candidate_xs[order]
        scratch = np.empty(NEIGHBOUR_COUNT), np.empty(NEIGHBOUR_COUNT, np.int64)
        self._kernel(self._units, frames, track_indices, histories, *candidates, *scratch, *result)
        return result


@kernel
def _encode_neighbours(
    units: PriorUnits,
    frames: Array,
    track_indices: Array,
    histories: Array,
    candidate_indices: Array,
    candidate_xs: Array,
    squared_distances: Array,
    nearest_indices: Array,
    elements: Array,
    attention_biases: Array,
) -> None:
    radius = NEIGHBOUR_RADIUS * units.metres
    for row in range(len(frames)):
        frame = frames[row]
        fill_vector(squared_distances, radius**2)
        for candidate in range(_find_first_above(candidate_xs, frame.origin[0] - radius), len(candidate_xs)):
            dx = candidate_xs[candidate] - frame.origin[0]
            if dx > radius:
                break
            index = candidate_indices[candidate]
            other = histories[index]
            is_current = abs(frame.time - other.time) <= NEIGHBOUR_TIMEOUT * units.seconds
            if index != track_indices[row] and other.sample_count > 0 and is_current:
                dy = other.position[1] - frame.origin[1]
                insert_candidate(squared_distances, nearest_indices, dx * dx + dy * dy, index)
        for rank in range(NEIGHBOUR_COUNT):
            attention_biases[row, rank] = ABSENT
            if squared_distances[rank] < radius**2:
                attention_biases[row, rank] = 0
                _encode_neighbour(units, frame, histories[nearest_indices[rank]], elements[row, rank])


@inline_kernel
def _find_first_above(sorted_values: Array, threshold: float) -> int:
    low = 0
    high = len(sorted_values)
    while low < high:
        middle = (low + high) // 2
        if sorted_values[middle] < threshold:
            low = middle + 1
        else:
            high = middle
    return low


@inline_kernel
def _encode_neighbour(units: PriorUnits, frame: Record, other: Record, features: Array) -> None:
    """The relative position, two relative velocities, and the relative position at the closest approach."""
    vx = compute_line_slope(units, other, FAST_LINE, 0)
    vy = compute_line_slope(units, other, FAST_LINE, 1)
    lag = (frame.time - other.time) / units.seconds
    dx = other.position[0] + vx * lag - frame.origin[0]
    dy = other.position[1] + vy * lag - frame.origin[1]
    dvx = vx - frame.velocities[FAST_LINE, 0]
    dvy = vy - frame.velocities[FAST_LINE, 1]
    slow_dvx = compute_line_slope(units, other, SLOW_LINE, 0) - frame.velocities[SLOW_LINE, 0]
    slow_dvy = compute_line_slope(units, other, SLOW_LINE, 1) - frame.velocities[SLOW_LINE, 1]
    approach_time = max(-(dx * dvx + dy * dvy) / (dvx * dvx + dvy * dvy + (0.2 * units.metres) ** 2), 0.0)
    write_vector(frame, dx, dy, 1 / units.metres, features, 0)
    write_vector(frame, dvx, dvy, 3 / frame.scale, features, 1)
    write_vector(frame, slow_dvx, slow_dvy, 3 / frame.scale, features, 2)
    write_vector(frame, dx + dvx * approach_time, dy + dvy * approach_time, 1 / units.metres, features, 3)
    features[_FIRST_SCALAR] = math.log(math.hypot(dx, dy) / units.metres + 0.2)
    features[_FIRST_SCALAR + 1] = math.log(math.hypot(slow_dvx, slow_dvy) / frame.scale + 0.05) + 1
    features[_FIRST_SCALAR + 2] = frame.speed
    features[_FIRST_SCALAR + 3] = 1 / other.sample_count
