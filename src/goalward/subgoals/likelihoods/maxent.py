"""The maximum-entropy likelihood (equation 13 of the paper): P(segment | its ends i, j) = exp(-cost) / Z(i, j).

Z sums exp(-cost) over all paths on the floor's cells that start at i and end on first reaching j.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from goalward.model.floor_cost import FloorCost
from goalward.scene import Scene
from goalward.subgoals.likelihoods.cell_graph import NEIGHBOUR_COUNT, CellGraph
from goalward.subgoals.likelihoods.detour import DetourParameters
from goalward.subgoals.likelihoods.normaliser import MaxEntNormaliser
from goalward.subgoals.preprocessing.nodes import Nodes
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

_MAX_CACHE_BYTES = 200e6


class MaxEntParameters(NamedTuple):
    """The resolution and the extent of the grid."""

    cells_per_segment: int = 30
    """The preferred number of cells per typical segment length."""
    min_cells_per_segment: int = 8
    """A floor that needs coarser cells than this is rejected."""
    max_cell_count: int = 40_000
    """Cells are enlarged if there would be more than this many."""
    margin: float = 0.25
    """Without a bounded floor, the padding around the tracks, in typical segment lengths."""


MAXENT_PARAMETERS = MaxEntParameters()


class CostMap:
    """The floor's cells, their costs, and the normaliser.

    Args:
        scene: The floor and the obstacles in metres, or None.
        points: [point, 2]: the positions of the tracks, in metres.
        scale: The typical segment length, in metres.
        parameters: Its `detour_cost` sets the cost in free space.
        floor_cost: A learned cost to add.

    Attributes:
        costs_per_metre: [cell], in nats/m.
        get_log_partition: `MaxEntNormaliser.compute_log_partition`, with a cache of bounded size.
    """

    def __init__(
        self,
        scene: Scene | None,
        points: Array,
        scale: float,
        parameters: DetourParameters,
        floor_cost: FloorCost | None = None,
    ) -> None:
        margin = MAXENT_PARAMETERS.margin * scale
        _validate_floor(scene, points, scale, margin)
        cell_size = scale / MAXENT_PARAMETERS.cells_per_segment
        cells = CellGraph.from_scene(scene, points, margin, cell_size, MAXENT_PARAMETERS.max_cell_count)
        self.grid = cells.graph.build_grid()
        self.cell_size = cells.graph.cell
        self.costs_per_metre = parameters.detour_cost / scale * cells.wall_cost_factors
        if floor_cost is not None:
            self.costs_per_metre = floor_cost.compute_cost_rate(self.costs_per_metre, cells.graph.position)

        edge_costs = cells.average_over_edges(self.costs_per_metre) * cells.edge_lengths
        self.normaliser = MaxEntNormaliser(cells, cells.edge_fractions * np.exp(-edge_costs) / NEIGHBOUR_COUNT)
        max_cached_columns = int(_MAX_CACHE_BYTES / np.dtype(float).itemsize / len(cells))
        self.get_log_partition = lru_cache(max_cached_columns)(self.normaliser.compute_log_partition)


class MaxEntLikelihood:
    """log w(i, j) = -(cost of the track from i to j) - log Z(i, j).

    The cost includes log 8 per cell crossed, which matches the factor 1/8 in each edge weight of Z.
    """

    def __init__(self, nodes: Nodes, cost_map: CostMap) -> None:
        positions = nodes.samples.positions
        self._cost_map = cost_map
        self._node_cells = cost_map.grid.find_nodes(positions)
        displacements = np.diff(positions, axis=0, prepend=positions[:1])
        crossing_counts = np.abs(displacements).max(1) / cost_map.cell_size
        step_lengths = np.diff(nodes.arc_lengths, prepend=0)
        step_costs = cost_map.costs_per_metre[self._node_cells] * step_lengths
        step_costs += crossing_counts * math.log(NEIGHBOUR_COUNT)
        self._cumulative_costs = np.where(step_lengths > 0, step_costs, 0).cumsum()

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        start_cells = self._node_cells[starts]
        for end, end_log_weights in enumerate(log_weights, first_end):
            log_partitions = self._cost_map.get_log_partition(int(self._node_cells[end]))[start_cells]
            costs = self._cumulative_costs[end] - self._cumulative_costs[starts]
            # If the graph has no path, as when a track crosses a wall, only a single step of the track is possible.
            single_step_log_weights = np.where(starts == end - 1, 0, -np.inf)
            end_log_weights += np.where(np.isfinite(log_partitions), -costs - log_partitions, single_step_log_weights)


def _compute_floor_area(scene: Scene | None, points: Array, margin: float) -> float:
    if scene is not None and scene.is_bounded:
        return scene.outline.area
    return (np.ptp(points, axis=0) + 2 * margin).prod()


def _validate_floor(scene: Scene | None, points: Array, scale: float, margin: float) -> None:
    if points.shape[1] != 2:
        raise GoalwardError(
            f"The maxent likelihood is planar, but the positions have {points.shape[1]} coordinates. "
            "Provide x and y only, or pass `likelihood='path'`."
        )
    area = _compute_floor_area(scene, points, margin)
    min_cell_size = math.sqrt(area / MAXENT_PARAMETERS.max_cell_count)
    max_cell_size = scale / MAXENT_PARAMETERS.min_cells_per_segment
    if min_cell_size > max_cell_size:
        raise GoalwardError(
            f"The floor is too large for the maxent likelihood: it needs cells of {min_cell_size:.3g} m, and a typical "
            f"segment length of {scale:.3g} m allows {max_cell_size:.3g} m. "
            "Increase `scale`, or pass `likelihood='path'`."
        )
