"""Tracks as paths on a cell graph, the form to which the subgoal paper's equation 13 assigns a probability."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import kernel
from goalward.subgoals.likelihoods.cell_graph import CellGraph
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory
from goalward.support.types import Array

MAX_SUBDIVISIONS = 1000  # of the step between two samples


class CellPathParameters(NamedTuple):
    """The constants with which tracks are discretised."""

    points_per_cell: int = 3
    """Density to which tracks are interpolated so that no cell is skipped, per cell side."""
    min_pause_duration: float = 1.5
    """Stationary time above which a node has a pause, in the time needed to cross a cell."""


CELL_PATHS = CellPathParameters()


@dataclass(frozen=True)
class CellPaths:
    """One node per cell that a track enters. A path ends where the track leaves the floor or crosses a wall."""

    nodes: Samples
    """Each tracklet of these samples is one path."""
    cell_indices: Array
    """[node]"""
    edge_indices: Array
    """[node]: the edge that leads to the node, or -1 at the start of a path."""
    has_pause: Array
    """[node]"""

    @classmethod
    def from_trajectory(cls, trajectory: SmoothedTrajectory, cells: CellGraph) -> CellPaths:
        """Discretise `trajectory` on `cells`."""
        samples = trajectory.samples
        sample_indices, positions = _interpolate_samples(samples, cells.graph.cell)
        cell_indices = cells.graph.build_grid().find_nodes(positions)
        tracklet_indices = samples.tracklet_indices[sample_indices]
        edge_table = np.full((len(cells), len(cells)), -1, np.int32)
        edge_table[cells.edge_sources, cells.edge_targets] = np.arange(len(cells.edge_sources))
        is_node = np.zeros(len(cell_indices), bool)
        _select_nodes(cell_indices, tracklet_indices, edge_table, is_node)

        node_samples = sample_indices[is_node]
        node_cells = cell_indices[is_node]
        has_predecessor = np.diff(tracklet_indices[is_node], prepend=-1) == 0
        edge_indices = np.where(has_predecessor, edge_table[np.roll(node_cells, 1), node_cells], -1)
        offsets = np.append(np.flatnonzero(edge_indices < 0), len(edge_indices))
        nodes = Samples(samples.rows[node_samples], offsets, samples.t[node_samples], positions[is_node])
        return cls(nodes, node_cells, edge_indices, _detect_pauses(trajectory, node_samples, cells.graph.cell))

    @property
    def node_count(self) -> int:
        return len(self.cell_indices)

    @property
    def is_interior(self) -> Array:
        """[node]: whether the node is neither the first nor the last of its path."""
        is_interior = self.edge_indices >= 0
        is_interior[self.nodes.last_indices] = False
        return is_interior

    def select_paths(self, is_selected: Array) -> CellPaths:
        """Return the paths for which `is_selected` [path] is true."""
        indices = np.flatnonzero(is_selected[self.nodes.tracklet_indices])
        return CellPaths(
            self.nodes.take(indices), self.cell_indices[indices], self.edge_indices[indices], self.has_pause[indices]
        )

    def count_edges(self, edge_count: int, node_weights: Array | None = None) -> Array:
        """Return [edge]: the traversals of each edge, each weighted by `node_weights` at the node that it leads to."""
        return np.bincount(self.edge_indices + 1, node_weights, edge_count + 1)[1:]


def _interpolate_samples(samples: Samples, cell_size: float) -> tuple[Array, Array]:
    """Subdivide each step linearly, and return per point the sample that ends its step, and its position."""
    step_lengths = samples.compute_steps()[1]
    subdivisions = np.ceil(step_lengths * CELL_PATHS.points_per_cell / cell_size).astype(np.int64)
    subdivisions = subdivisions.clip(1, MAX_SUBDIVISIONS)
    sample_indices = np.repeat(np.arange(len(samples)), subdivisions)
    remaining_counts = subdivisions.cumsum()[sample_indices] - 1 - np.arange(len(sample_indices))
    remaining_fractions = remaining_counts / subdivisions[sample_indices]
    step_ends = samples.positions[sample_indices]
    steps = step_ends - samples.positions[sample_indices - 1]
    return sample_indices, step_ends - remaining_fractions[:, None] * steps


def _detect_pauses(trajectory: SmoothedTrajectory, node_samples: Array, cell_size: float) -> Array:
    """Return whether each node has a pause. Stationary time is divided at the midpoints between nodes."""
    midpoints = (node_samples[:-1] + node_samples[1:]) // 2
    boundaries = np.concatenate([node_samples[:1], midpoints, node_samples[-1:]])
    stationary_durations = np.diff(trajectory.stationary_durations.cumsum()[boundaries])
    equivalent_distances = stationary_durations * trajectory.tracklet_speeds[node_samples]
    return equivalent_distances > CELL_PATHS.min_pause_duration * cell_size


@kernel
def _select_nodes(cell_indices: Array, tracklet_indices: Array, edge_table: Array, is_node: Array) -> None:
    """After each node, mark in `is_node` the last point that is within one edge of it.

    This removes oscillations across a cell boundary. `edge_table[source, target]` is -1 where there is no edge.
    """
    node = 0
    is_node[node] = True
    for point in range(1, len(cell_indices)):
        cell = cell_indices[point]
        is_within_one_edge = cell == cell_indices[node] or edge_table[cell_indices[node], cell] >= 0
        if tracklet_indices[point] == tracklet_indices[node] and is_within_one_edge:
            continue
        if cell_indices[point - 1] != cell_indices[node]:
            node = point - 1
            is_node[node] = True
        if tracklet_indices[point] != tracklet_indices[node] or edge_table[cell_indices[node], cell] < 0:
            node = point
            is_node[node] = True
    if cell_indices[-1] != cell_indices[node]:
        is_node[-1] = True
