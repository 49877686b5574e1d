"""Geodesic distances to the goals: the lengths of the shortest collision-free paths."""

import numpy as np

from goalward.agent import Agent
from goalward.planning.lattice.builder import build_scene_graph, find_named_goal_nodes
from goalward.planning.lattice.grid import interpolate_fields
from goalward.scene import Scene
from goalward.support.types import Array

_UNREACHABLE_DISTANCE = 1e30  # finite, so that interpolation with a weight of 0 does not give NaN


class Geodesics:
    """A function from points to their distance from each goal, by Dijkstra's algorithm on the lattice's graph.

    Attributes:
        max_distance: The largest finite distance from any node to any goal, in metres.
    """

    def __init__(self, scene: Scene, agent: Agent) -> None:
        graph = build_scene_graph(scene, agent)
        distances = np.array([graph.compute_distances(nodes) for nodes in find_named_goal_nodes(graph, scene)])
        self._grid = graph.build_grid()
        self._node_distances = distances.clip(max=_UNREACHABLE_DISTANCE)
        self.max_distance = float(distances[distances < _UNREACHABLE_DISTANCE].max())

    def __call__(self, points: Array) -> Array:
        """Return the distances [point, goal] from `points` [point, 2] in metres; infinity where no path exists."""
        distances = np.empty((len(points), len(self._node_distances)))
        interpolate_fields(self._grid, self._node_distances, np.ascontiguousarray(points), distances)
        return np.where(distances < _UNREACHABLE_DISTANCE / 2, distances, np.inf)
