"""Near-optimal robots on a grid map, planned with Dijkstra's algorithm and independent of Goalward's model."""

from typing import NamedTuple

import numpy as np
import polars as pl
from recordings import LabelledRecording
lazy from scipy import ndimage, sparse
lazy from scipy.sparse import csgraph

import goalward as gw

GOAL_COUNT = 6
GOAL_RADIUS = 0.5  # metres
MIN_PATH_COST = 8  # map cells
SPEED_RANGE = (0.4, 1.2)  # metres per second
SAMPLE_RATE = 5.0  # hertz
MEASUREMENT_STD = 0.03  # metres


class PlannerStyle(NamedTuple):
    subdivision_count: int
    """Graph nodes along the side of a map cell."""
    max_move: int
    """The longest edge along either axis, in nodes."""
    clearance: float
    """The minimum distance from an obstacle, in map cells."""
    log_cost_std: float
    """The standard deviation of the smooth random field that is added to the log of the edge costs."""


PLANNER_STYLES = {
    "grid_search": PlannerStyle(subdivision_count=1, max_move=1, clearance=0.0, log_cost_std=0.02),
    "any_angle": PlannerStyle(subdivision_count=5, max_move=3, clearance=0.3, log_cost_std=0.0),
    "random_cost": PlannerStyle(subdivision_count=3, max_move=2, clearance=0.3, log_cost_std=0.15),
}


class MotionGraph(NamedTuple):
    is_free: np.ndarray
    """[row, column] of the subdivided and padded map. Its true cells are the nodes, in row-major order."""
    positions: np.ndarray
    """[node, axis] in metres."""
    edge_sources: np.ndarray
    edge_targets: np.ndarray
    edge_lengths: np.ndarray
    """In subdivided cells."""


def get_swept_offsets(move, style):
    """Return the cell offsets [cell, 2] that must be free for `move`."""
    points = np.linspace(0, 1, 9)[:, None] * move
    # A point on a cell boundary sweeps the cells on both sides.
    offsets = np.vstack([np.round(points - 0.01), np.round(points + 0.01)]).astype(int)
    if style.max_move == 1:  # An eight-connected search does not cut corners.
        offsets = np.vstack([offsets, [move[0], 0], [0, move[1]]])
    return np.unique(offsets, axis=0)


def build_motion_graph(grid, style):
    subdivided = np.kron(grid.blocked, np.ones((style.subdivision_count, style.subdivision_count), bool))
    is_blocked = np.pad(subdivided, style.max_move, constant_values=True)
    clearances = (ndimage.distance_transform_edt(~is_blocked) - 0.5) / style.subdivision_count
    is_free = clearances >= max(style.clearance, 1e-9)
    node_indices = np.cumsum(is_free).reshape(is_free.shape) - 1
    cells = np.argwhere(is_free)
    positions = grid.from_pixels((cells[:, ::-1] - style.max_move + 0.5) / style.subdivision_count)

    sources = []
    targets = []
    lengths = []
    window_size = 2 * style.max_move + 1
    for move in np.argwhere(np.ones((window_size, window_size))) - style.max_move:
        if np.gcd(*move) != 1:  # The zero move, or a multiple of a shorter one.
            continue
        is_swept_free = [is_free[tuple((cells + offset).T)] for offset in get_swept_offsets(move, style)]
        move_sources = np.flatnonzero(np.all(is_swept_free, axis=0))
        sources.append(move_sources)
        targets.append(node_indices[tuple((cells[move_sources] + move).T)])
        lengths.append(np.full(len(move_sources), np.hypot(*move)))
    return MotionGraph(is_free, positions, np.hstack(sources), np.hstack(targets), np.hstack(lengths))


def plan_random_path(graph, style, goal_node, rng):
    """Return the nodes from a random start to `goal_node` under random costs, or None if too near or unreachable."""
    start_node = rng.integers(len(graph.positions))
    white_noise = rng.normal(size=graph.is_free.shape)
    field = ndimage.gaussian_filter(white_noise, 2 * style.subdivision_count - 2)[graph.is_free]
    node_factors = np.exp(style.log_cost_std * field / field.std())
    edge_costs = graph.edge_lengths * node_factors[graph.edge_sources]
    cost_matrix = sparse.csr_array((edge_costs, (graph.edge_sources, graph.edge_targets)))
    costs_to_go, next_nodes = csgraph.dijkstra(cost_matrix, indices=goal_node, return_predecessors=True)
    if not MIN_PATH_COST * style.subdivision_count < costs_to_go[start_node] < np.inf:
        return None
    path = [start_node]
    while path[-1] != goal_node:
        path.append(next_nodes[path[-1]])
    return path


def sample_track(track_id, waypoints, rng):
    """Return noisy samples `id, t, x, y` of a drive through `waypoints` at a random constant speed."""
    arc_lengths = np.append(0, np.linalg.norm(np.diff(waypoints, axis=0), axis=1).cumsum())
    waypoint_times = arc_lengths / rng.uniform(*SPEED_RANGE)
    t = np.arange(0, waypoint_times[-1], 1 / SAMPLE_RATE)
    x = rng.normal(np.interp(t, waypoint_times, waypoints[:, 0]), MEASUREMENT_STD)
    y = rng.normal(np.interp(t, waypoint_times, waypoints[:, 1]), MEASUREMENT_STD)
    return pl.DataFrame({"id": track_id, "t": t, "x": x, "y": y})


def simulate_robots(grid, style, seed, track_count):
    """Return a recording with random goals on the occupancy map `grid`, in which each robot drives to one goal."""
    rng = np.random.default_rng(seed)
    graph = build_motion_graph(grid, style)
    goal_nodes = rng.choice(len(graph.positions), GOAL_COUNT, replace=False)
    goals = [gw.Goal.at(f"g{index}", graph.positions[node], GOAL_RADIUS) for index, node in enumerate(goal_nodes)]

    tables = []
    legs = []
    while len(legs) < track_count:
        goal_index = rng.integers(GOAL_COUNT)
        path = plan_random_path(graph, style, goal_nodes[goal_index], rng)
        if path is None:
            continue
        track_id = str(len(legs))
        table = sample_track(track_id, graph.positions[path], rng)
        tables.append(table)
        legs.append({"id": track_id, "t_start": 0.0, "t_end": table["t"][-1], "goal": goals[goal_index].name})
    return LabelledRecording(gw.Scene(goals, map=grid), gw.Tracks(pl.concat(tables)), pl.DataFrame(legs))
