"""The probability that anyone covers each cell of a grid."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from goalward.forecasting.density import DEGREES_OF_FREEDOM, compute_disc_probability, compute_tail_radius
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.simd import SIMD_WIDTH, broadcast_scalar, load_vector, store_vector
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.parallel import map_in_threads
from goalward.support.results import Result
from goalward.support.types import Array

MAX_VALUES = 200_000_000
_TRUNCATED_PROBABILITY = 5e-4  # of each mode's tail, so at most 1% of an agent's density
_CELL_RADIUS = 1 / math.sqrt(math.pi)  # of the disc with the area of a cell, in cells
_MIN_WINDOW_RADIUS = 0.75  # in cells; reaches the nearest cell centre
_MIN_SQUARED_WIDTH = 1e-3  # in cells²; keeps a narrow mode's tail within the precision of float32
_MIN_PARALLEL_AGENTS = 20
_LANE_OFFSETS = np.arange(SIMD_WIDTH, dtype=np.float32)


@dataclass(frozen=True)
class Occupancy(Result):
    """P(someone covers this cell), per step of a forecast.

    Attributes:
        probability: [step, row, column], with row 0 at the lowest y.
        ahead: [step] in seconds.
        origin: The outer corner of the first cell, in metres.
        cell: The side of a cell, in metres.
    """

    probability: Array
    ahead: Array
    origin: tuple[float, float]
    cell: float

    def at(self, points: ArrayLike) -> Array:
        """Look up one point per step.

        Args:
            points: [step, axis] in metres.

        Returns:
            The probabilities [step], which are 0 outside the grid.
        """
        columns, rows = np.floor((np.asarray(points)[:, :2] - self.origin) / self.cell).astype(int).T
        _, row_count, column_count = self.probability.shape
        is_inside = (rows >= 0) & (rows < row_count) & (columns >= 0) & (columns < column_count)
        return self.probability[np.arange(len(rows)), rows * is_inside, columns * is_inside] * is_inside

    def to_table(self) -> pl.DataFrame:
        """Return `ahead, x, y, probability` at the centre of each cell whose probability is above 0."""
        steps, rows, columns = np.nonzero(self.probability)
        x = self.origin[0] + (columns + 0.5) * self.cell
        y = self.origin[1] + (rows + 0.5) * self.cell
        probabilities = self.probability[steps, rows, columns]
        return pl.DataFrame({"ahead": self.ahead[steps], "x": x, "y": y, "probability": probabilities})

    def to_ros(self, step: int | None = None) -> dict[str, Any]:
        """Return the `info` and `data` of a nav_msgs/OccupancyGrid.

        Args:
            step: The index of a step. By default each cell has its highest probability over all steps.
        """
        grid = self.probability.max(0) if step is None else self.probability[step]
        pose = {
            "position": {"x": self.origin[0], "y": self.origin[1], "z": 0.0},
            "orientation": {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0},
        }
        info = {"resolution": self.cell, "width": grid.shape[1], "height": grid.shape[0], "origin": pose}
        return {"info": info, "data": np.rint(100 * grid).astype(np.int8).ravel()}


def compute_occupancy(
    modes: Array, scales: Array, weights: Array, ahead: Array, cell: float, radius: float, bounds: Any
) -> Occupancy:
    """Return 1 - prod over agents of (1 - P(the agent is within `radius` of the cell's centre)).

    `modes` is [agent, mode, step, 2], `scales` is [agent, mode, step] and `weights` is [agent, mode]. A smaller body
    than a cell has the cell's area, and its probabilities are normalised to sum to 1.
    """
    # From here on, lengths are in cells.
    disc_radius = max(float(radius / cell), _CELL_RADIUS)
    cell_scales = scales / cell
    tail_radii = compute_tail_radius(_TRUNCATED_PROBABILITY / np.maximum(weights, _TRUNCATED_PROBABILITY))
    window_radii = np.maximum(disc_radius + cell_scales * tail_radii[:, :, None], _MIN_WINDOW_RADIUS)
    origin, shape = _choose_grid(modes, window_radii, cell, bounds)
    if not shape.prod() * len(ahead) <= MAX_VALUES:
        raise GoalwardError(
            f"The grid would have {shape[0]:,.0f} by {shape[1]:,.0f} cells at {len(ahead):,} steps; the limit is "
            f"{MAX_VALUES:,} values. Increase `cell`, or pass smaller `bounds`."
        )
    column_count, row_count = shape.astype(int).tolist()
    centres = np.stack([(modes[..., axis] - origin[axis]) / cell - 0.5 for axis in range(2)])
    probability = np.empty((len(ahead), row_count, column_count), np.float32)

    def fill_step(step: int) -> None:
        scratch, totals = np.zeros((2, row_count, column_count + SIMD_WIDTH), np.float32)
        _add_agents(centres, cell_scales, window_radii, weights, step, disc_radius, _LANE_OFFSETS, scratch, totals)
        probability[step] = totals[:, :column_count]

    map_in_threads(fill_step, reversed(range(len(ahead))), None if len(modes) >= _MIN_PARALLEL_AGENTS else 1)
    return Occupancy(probability, ahead, (float(origin[0]), float(origin[1])), cell)


def _choose_grid(modes: Array, window_radii: Array, cell: float, bounds: Any) -> tuple[Array, Array]:
    """Return the grid's corner in metres, and its numbers of columns and rows."""
    if bounds is not None:
        try:
            low, high = np.array(bounds, float).reshape(2, 2)
        except TypeError, ValueError:
            low, high = np.zeros((2, 2))
        if not (np.isfinite(high - low).all() and (high > low).all()):
            raise InvalidParameterError(
                "bounds", bounds, "(xmin, ymin, xmax, ymax) with each minimum below its maximum"
            )
        return low, np.maximum(np.ceil((high - low) / cell - 1e-6), 1)
    if not len(modes):
        return np.zeros(2), np.ones(2)
    low = np.floor([(modes[..., axis] / cell - window_radii).min() for axis in range(2)]) - 1
    high = np.ceil([(modes[..., axis] / cell + window_radii).max() for axis in range(2)]) + 1
    return low * cell, high - low


@kernel
def _add_agents(
    centres: Array,
    scales: Array,
    window_radii: Array,
    weights: Array,
    step: int,
    disc_radius: float,
    lane_offsets: Array,
    scratch: Array,
    totals: Array,
) -> None:
    """Combine each agent's probabilities at `step` into `totals`.

    The rows of both grids are padded by one vector. Apart from that, `scratch` is zero before and after.
    """
    row_count = len(totals)
    column_count = totals.shape[1] - SIMD_WIDTH
    for agent in range(len(weights)):
        low_x = math.inf
        low_y = math.inf
        high_x = -math.inf
        high_y = -math.inf
        for mode in range(weights.shape[1]):
            x = centres[0, agent, mode, step]
            y = centres[1, agent, mode, step]
            window_radius = window_radii[agent, mode, step]
            squared_width = max(DEGREES_OF_FREEDOM * scales[agent, mode, step] ** 2, _MIN_SQUARED_WIDTH)
            _add_mode(x, y, window_radius, squared_width, weights[agent, mode], disc_radius, lane_offsets, scratch)
            low_x = min(low_x, x - window_radius)
            low_y = min(low_y, y - window_radius)
            high_x = max(high_x, x + window_radius)
            high_y = max(high_y, y + window_radius)

        first_row, end_row = _clip_range(low_y, high_y, row_count)
        first_column, end_column = _clip_range(low_x, high_x + SIMD_WIDTH, column_count + 1)
        normalizer = 1.0
        is_inside = low_x > -1 and low_y > -1 and high_x < column_count and high_y < row_count
        if disc_radius <= _CELL_RADIUS and is_inside:
            normalizer /= _sum_window(scratch, first_row, end_row, first_column, min(end_column, column_count))
        for row in range(first_row, end_row):
            for column in range(first_column, end_column, SIMD_WIDTH):
                probability = min(load_vector(scratch, (row, column)) * normalizer, 1)
                total = load_vector(totals, (row, column))
                store_vector(totals, (row, column), total + probability * (1 - total))
                store_vector(scratch, (row, column), 0)


@inline_kernel
def _clip_range(low: float, high: float, count: int) -> tuple[int, int]:
    """Return the range of the indices below `count` that lie from `low` to `high`."""
    return math.ceil(min(max(low, 0.0), count)), math.floor(min(max(high + 1, 0.0), count))


@inline_kernel
def _add_mode(
    x: float,
    y: float,
    window_radius: float,
    squared_width: float,
    weight: float,
    disc_radius: float,
    lane_offsets: Array,
    scratch: Array,
) -> None:
    first_row, end_row = _clip_range(y - window_radius, y + window_radius, len(scratch))
    first_column, end_column = _clip_range(x - window_radius, x + window_radius, scratch.shape[1] - SIMD_WIDTH)
    for column in range(first_column, end_column, SIMD_WIDTH):
        dx = load_vector(lane_offsets, (0,)) + (column - x)
        dy = broadcast_scalar(first_row - y)
        for row in range(first_row, end_row):
            probability = compute_disc_probability(dx * dx + dy * dy, squared_width, disc_radius**2)
            store_vector(scratch, (row, column), load_vector(scratch, (row, column)) + probability * weight)
            dy += 1


@inline_kernel
def _sum_window(values: Array, first_row: int, end_row: int, first_column: int, end_column: int) -> float:
    total = 0.0
    for row in range(first_row, end_row):
        for column in range(first_column, end_column):
            total += values[row, column]
    return total
