"""A coarse 8-connected grid over the floor, on which the maximum-entropy normaliser is computed exactly."""

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely

from goalward.agent import Agent
from goalward.planning.lattice.graph import OFFSETS, Graph, build_graph
from goalward.scene import Scene
from goalward.support.types import Array

NEIGHBOUR_COUNT = 8
_MAX_FINE_CELLS_PER_PERIMETER = 2000  # limits the resolution at which obstacles are rasterised


@dataclass(frozen=True)
class CellGraph:
    """The cells of the floor, and the directed edges between adjacent ones."""

    graph: Graph
    wall_cost_factors: Array
    """[cell]: the factor by which nearby walls raise its cost, before any learning."""
    edge_sources: Array
    """[edge]: the cell that it leaves."""
    edge_targets: Array
    """[edge]: the cell that it enters."""
    edge_fractions: Array
    """[edge]: the fraction of the adjacent grid square that belongs to its target."""
    edge_lengths: Array
    """[edge], in metres."""
    edge_headings: Array
    """[edge], in radians."""

    @classmethod
    def from_scene(
        cls, scene: Scene | None, points: Array, margin: float, cell_size: float, max_cell_count: int
    ) -> CellGraph:
        """Build the graph.

        Args:
            scene: The floor and the obstacles in metres, or None.
            points: [point, 2], in metres. Without a bounded floor, the cells cover their bounding box.
            margin: The padding of that box, in metres.
            cell_size: The side of a cell, in metres.
            max_cell_count: Cells are enlarged if there would be more than this many.
        """
        if scene is None or not scene.is_bounded:
            floor = shapely.box(*points.min(0) - margin, *points.max(0) + margin)
            scene = Scene(floor=floor, obstacles=() if scene is None else scene.obstacles)
        cell_size = max(cell_size, math.sqrt(scene.outline.area / max_cell_count))
        agent = Agent(radius=0)
        if not scene.obstacles and scene.map is None:
            agent = replace(agent, cell=cell_size, wall_range=cell_size)
        min_fine_size = scene.outline.envelope.length / _MAX_FINE_CELLS_PER_PERIMETER
        fine_size = min(cell_size, max(agent.cell, min_fine_size))
        graph = build_graph(scene, replace(agent, cell=fine_size), max_cell_count, cell_size)

        links = []
        edge_offsets = []
        for offset, link in zip(OFFSETS, graph.links, strict=True):
            if abs(offset).max() == 1:
                links.append(link.tocoo())
                edge_offsets.append(np.tile(offset, (link.nnz, 1)))
        dx, dy = np.concatenate(edge_offsets).T
        return cls(
            graph=graph,
            wall_cost_factors=agent.compute_cost_rate(graph.clearance) / agent.cost_per_metre,
            edge_sources=np.concatenate([link.row for link in links]),
            edge_targets=np.concatenate([link.col for link in links]),
            edge_fractions=np.concatenate([link.data for link in links]),
            edge_lengths=graph.cell * np.hypot(dx, dy),
            edge_headings=np.arctan2(dy, dx) + graph.raster.yaw,
        )

    def __len__(self) -> int:
        return len(self.wall_cost_factors)

    def average_over_edges(self, cell_values: Array) -> Array:
        """Return [edge, ...]: the mean of `cell_values` [cell, ...] at each edge's two cells."""
        return (cell_values[self.edge_sources] + cell_values[self.edge_targets]) / 2
