"""The solved lattice of a scene, and its caches in memory and on disk."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.model.floor_cost import FloorCost
from goalward.numerics.jit import compute_source_digest
from goalward.planning.lattice.grid import Grid, GridFrame
from goalward.planning.lattice.table import MEAN_CHANNEL, STEP_CELLS
from goalward.scene import Scene
from goalward.support.array_cache import compute_digest, load_or_build_arrays
from goalward.support.types import Array
lazy from goalward.planning.lattice.builder import build_lattice_arrays

# The builder is identified by its path, so that a cache hit does not import it and SciPy.
_BUILDER_PATH = Path(__file__).with_name("builder.py")


class Lattice(NamedTuple):
    """The partition function Z of every goal, and the per-node arrays that kernels read.

    It is unboxed on every live update, so each additional field adds to the latency.
    """

    grid: Grid
    table: Array
    """[block, node, channel, lane]: Z, in the layout that the module `table` describes."""
    goal_slot: Array
    """[goal]: the slot in `table` of each named goal, and then of each latent goal."""
    nearest_goal: Array
    """[node]: the named goal at the smallest geodesic distance, or -1 if none is reachable."""
    goal_distance: Array
    """[node]: the geodesic distance to `nearest_goal`, in metres."""
    component_id: Array
    """[node]: the label of the node's connected component."""
    position: Array
    """[node, 2]: the centroid, in scene coordinates."""
    is_clear_of_walls: Array
    """[node]: whether every step from the node is free of collisions."""

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Lattice:
        """Assemble a lattice from the result of `build_lattice_arrays`."""
        frame = GridFrame(*arrays["frame"].tolist())
        grid = Grid(frame, *(arrays[name] for name in Grid._fields[1:]))
        return cls(grid, *(arrays[name] for name in cls._fields[1:]))

    @property
    def step_length(self) -> float:
        """The length of one step, in metres."""
        return STEP_CELLS * self.grid.frame.cell_size

    def find_reachable_goals(self, points: Array) -> Array:
        """Return a mask [goal] of the named and latent goals that are reachable from any of `points` [point, 2]."""
        nodes = self.grid.find_nodes(points)
        _, first_in_component = np.unique(self.component_id[nodes], return_index=True)
        mean_z = self.table[:, nodes[first_in_component], MEAN_CHANNEL]
        is_slot_reachable = (mean_z > 0).any(1).ravel()
        return is_slot_reachable[self.goal_slot]


def get_lattice(scene: Scene, agent: Agent, workers: int | None = None, floor: FloorCost | None = None) -> Lattice:
    """Return the lattice from the scene's memory cache, or else from the disk cache, or else solve it.

    Args:
        scene: A planar scene, in metres.
        agent: Agents with equal planning parameters share a lattice.
        workers: The number of solver threads. Defaults to the number of cores.
        floor: A learned cost map, which is added to the agent's cost.
    """
    if floor is not None and not floor.heading_model_weight:
        floor = None
    parameters_key = repr(agent.get_planning_parameters())
    if floor is not None:
        field = floor.extra_cost
        parameters_key += compute_digest(repr([floor.heading_model_weight, field.origin, field.cell]), field.values)
    lattices = scene.cache.setdefault("lattices", {})
    if parameters_key not in lattices:
        disk_key = compute_digest(compute_source_digest(str(_BUILDER_PATH)), scene.fingerprint, parameters_key)
        arrays = load_or_build_arrays(disk_key, lambda: build_lattice_arrays(scene, agent, workers, floor))
        lattices[parameters_key] = Lattice.from_arrays(arrays)
    return lattices[parameters_key]
