"""Construction of a lattice's arrays from a scene and an agent.

The disk cache's key includes a digest of this file and of every module that it imports.
"""

import numpy as np
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from goalward.agent import Agent
from goalward.model.floor_cost import FloorCost
from goalward.numerics.simd import SIMD_WIDTH
from goalward.planning.lattice.graph import Graph, build_graph
from goalward.planning.lattice.parameters import LATTICE_PARAMETERS
from goalward.planning.lattice.solver import build_transition_stencil, solve_partition_function
from goalward.planning.lattice.table import STEP_CELLS
from goalward.scene import Scene
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_NODES = 100_000
MAX_NODE_GOAL_PAIRS = 6_000_000  # each pair takes 104 bytes of the table
_MAX_GOAL_DISTANCE = 1e6  # finite, so that interpolation with a weight of 0 does not give NaN


def build_scene_graph(scene: Scene, agent: Agent) -> Graph:
    """Return the graph of `scene`, with cells large enough to keep the table within its size limit."""
    if scene.dimensions != 2:
        raise GoalwardError(
            f"The lattice is planar, but the goals have {scene.dimensions} coordinates. Give only x and y."
        )
    goal_count = len(scene.goals) + LATTICE_PARAMETERS.latent_goal_count
    return build_graph(scene, agent, min(MAX_NODES, MAX_NODE_GOAL_PAIRS // goal_count))


def find_named_goal_nodes(graph: Graph, scene: Scene) -> list[Array]:
    """Return the nodes of each goal of `scene`. Raise `GoalwardError` if it has goals and none has a node."""
    goal_nodes = [graph.find_goal_nodes(goal) for goal in scene.goals]
    if goal_nodes and not any(len(nodes) for nodes in goal_nodes):
        raise GoalwardError(
            "Every goal lies far off the floor. Check that the goals and the floor use the same frame and unit."
        )
    return goal_nodes


def build_lattice_arrays(
    scene: Scene, agent: Agent, workers: int | None, floor: FloorCost | None = None
) -> dict[str, Array]:
    """Solve the lattice, and return the arrays of its `Grid` and `Lattice` by field name."""
    graph = build_scene_graph(scene, agent)
    named_goals = find_named_goal_nodes(graph, scene)
    goals = named_goals + _select_latent_goals(graph, named_goals, agent.arrival_radius)
    centroids = np.array([graph.node_cell[nodes].mean(0) if len(nodes) else (0, 0) for nodes in goals])
    slot_goal = _sort_into_blocks(centroids, np.arange(len(goals)))
    goal_slot = np.argsort(slot_goal)

    stencil = build_transition_stencil(graph, agent, floor)
    table = solve_partition_function(graph, stencil, [goals[goal] for goal in slot_goal], workers=workers)
    nearest_goal, goal_distance = _find_nearest_goals(graph, named_goals, goal_slot)
    grid = graph.build_grid()
    return {
        "frame": np.array(grid.frame),
        "pixel_node": grid.pixel_node,
        "node_cell": grid.node_cell,
        "neighbours": grid.neighbours,
        "table": table,
        "goal_slot": goal_slot,
        "nearest_goal": nearest_goal,
        "goal_distance": goal_distance,
        "component_id": graph.component_id.astype(np.int32),
        "position": graph.position,
        "is_clear_of_walls": graph.clearance > (STEP_CELLS + LATTICE_PARAMETERS.collision_margin) * graph.cell,
    }


def _concatenate_nodes(goals: list[Array]) -> Array:
    return np.concatenate([np.empty(0, np.int64), *goals])


def _select_latent_goals(graph: Graph, named_goals: list[Array], arrival_radius: float) -> list[Array]:
    """Return the nodes of each latent goal: those within `arrival_radius` of its centre.

    The centres are chosen by farthest-point sampling, starting from the named goals and within their components.
    """
    if named_goals:
        named_nodes = _concatenate_nodes(named_goals)
        candidates = np.flatnonzero(np.isin(graph.component_id, graph.component_id[named_nodes]))
        cells = graph.node_cell[candidates].astype(np.float32)
        cell_distances, _ = KDTree(graph.node_cell[named_nodes]).query(cells)
    else:
        candidates = np.arange(len(graph.position))
        cells = graph.node_cell.astype(np.float32)
        cell_distances = np.full(len(cells), np.inf)

    min_spacing = arrival_radius * LATTICE_PARAMETERS.min_latent_goal_spacing
    centres = []
    for _ in range(LATTICE_PARAMETERS.latent_goal_count):
        farthest = cell_distances.argmax()
        if cell_distances[farthest] * graph.cell < min_spacing:
            break
        centres.append(candidates[farthest])
        cell_distances = np.minimum(cell_distances, np.hypot(*(cells - cells[farthest]).T))
    if not centres:
        centres = [candidates[cell_distances.argmax()]]
    centre_distances = csgraph.dijkstra(graph.link_lengths, indices=centres, limit=arrival_radius)
    return [np.flatnonzero(np.isfinite(distances)) for distances in centre_distances]


def _sort_into_blocks(centroids: Array, goals: Array) -> Array:
    """Order `goals` by recursive bisection, so that the goals of a SIMD block are close and converge together.

    The order depends only on `centroids` [goal, 2], and not on the order in which the scene lists its goals.
    """
    major_axis = np.ptp(centroids[goals], axis=0).argmax()
    goals = goals[np.lexsort((centroids[goals, 1 - major_axis], centroids[goals, major_axis]))]
    if len(goals) <= SIMD_WIDTH:
        return goals
    first_half_block_count = -(-len(goals) // (2 * SIMD_WIDTH))
    halves = np.split(goals, [SIMD_WIDTH * first_half_block_count])
    return np.concatenate([_sort_into_blocks(centroids, half) for half in halves])


def _find_nearest_goals(graph: Graph, named_goals: list[Array], goal_slot: Array) -> tuple[Array, Array]:
    """Return each node's nearest named goal, or -1 if none is reachable, and its geodesic distance in metres."""
    # Where goals overlap, the smallest is assigned last and takes precedence.
    largest_first = sorted(range(len(named_goals)), key=lambda goal: (-len(named_goals[goal]), goal_slot[goal]))
    node_goal = np.zeros(len(graph.position), np.int32)
    for goal in largest_first:
        node_goal[named_goals[goal]] = goal
    distances, _, sources = csgraph.dijkstra(
        graph.link_lengths, indices=_concatenate_nodes(named_goals), min_only=True, return_predecessors=True
    )
    nearest_goal = np.where(sources >= 0, node_goal[sources.clip(0)], -1)
    return nearest_goal.astype(np.int32), np.minimum(distances, _MAX_GOAL_DISTANCE).astype(np.float32)
