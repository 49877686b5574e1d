"""The lattice's partition function Z, and the beliefs that depend on its geometry."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from helpers import infer_beliefs, sample_route
from scipy import sparse
from scipy.sparse.linalg import spsolve

import goalward as gw
from goalward.numerics.simd import SIMD_WIDTH
from goalward.planning.lattice.graph import build_graph
from goalward.planning.lattice.lattice import get_lattice
from goalward.planning.lattice.solver import build_transition_stencil, solve_partition_function
from goalward.planning.lattice.table import EXPONENT_CHANNEL, HEADING_COUNT, MEAN_CHANNEL

EXPECTED_STEP_CELLS = 1.5


def compute_turn_matrix(agent, step_length):
    """Return P(next heading | heading) over one step."""
    pass_count, side_weight, jump_probability = agent.compute_turn_kernel(step_length, HEADING_COUNT)
    identity = np.eye(HEADING_COUNT)
    neighbours = np.roll(identity, 1, 0) + np.roll(identity, -1, 0)
    one_pass = (1 - 2 * side_weight) * identity + side_weight * neighbours
    return (1 - jump_probability) * np.linalg.matrix_power(one_pass, pass_count) + jump_probability / HEADING_COUNT


def compute_step_matrix(graph):
    """Return the bilinear weights [(node, heading), (target, heading)] of one step on a convex floor."""
    state_count = len(graph.position) * HEADING_COUNT
    node_by_cell = {tuple(cell): node for node, cell in enumerate(graph.node_cell)}
    matrix = sparse.lil_array((state_count, state_count))
    for node, cell in enumerate(graph.node_cell):
        for heading in range(HEADING_COUNT):
            angle = heading * 2 * np.pi / HEADING_COUNT
            step_end = (cell + EXPECTED_STEP_CELLS * np.array([np.cos(angle), np.sin(angle)])).round(9)
            corners = np.floor(step_end).astype(int) + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
            weights = {
                node_by_cell[tuple(corner)]: (1 - abs(corner - step_end)).prod()
                for corner in corners
                if tuple(corner) in node_by_cell
            }
            for target, weight in weights.items():
                if weight > 0:
                    normalised_weight = weight / sum(weights.values())
                    matrix[node * HEADING_COUNT + heading, target * HEADING_COUNT + heading] = normalised_weight
    return matrix.tocsr()


def solve_linear_system(graph, agent, goal_nodes):
    """Return Z [node, heading] on a convex floor, by a direct solution of its linear equation."""
    node_count = len(graph.position)
    step_length = EXPECTED_STEP_CELLS * graph.cell
    is_in_goal = np.isin(np.arange(node_count), goal_nodes)
    step_weight = np.exp(-agent.compute_cost_rate(graph.clearance) * step_length) * ~is_in_goal
    weighted_turns = sparse.kron(sparse.diags_array(step_weight), compute_turn_matrix(agent, step_length))
    system = sparse.eye_array(node_count * HEADING_COUNT) - weighted_turns @ compute_step_matrix(graph)
    boundary_values = np.repeat(is_in_goal, HEADING_COUNT).astype(float)
    return spsolve(system.tocsc(), boundary_values).reshape(node_count, HEADING_COUNT)


def compute_log_mean_z(lattice, goal, points):
    """Return the log of the mean of Z over headings, at the node nearest to each point."""
    block, lane = divmod(lattice.goal_slot[goal], SIMD_WIDTH)
    nodes = lattice.grid.find_nodes(np.array(points, float))
    z = lattice.table[block, nodes, :, lane].astype(float)
    with np.errstate(divide="ignore"):
        return np.log(z[:, MEAN_CHANNEL]) + z[:, EXPONENT_CHANNEL] * np.log(2)


@pytest.mark.parametrize("preset", ["walker", "robot"])
def test_solver_matches_direct_sparse_solution(preset):
    agent = gw.Agent.of(preset)
    scene = gw.Scene([gw.Goal.at("a", (0.5, 1.2), 0.25)], floor=shapely.box(0, 0, 2.8, 1.8))
    graph = build_graph(scene, agent, 10_000)
    goal_nodes = graph.find_goal_nodes(scene.goals[0])
    stencil = build_transition_stencil(graph, agent)
    expected = solve_linear_system(graph, agent, goal_nodes)
    for tolerance, max_relative_error in ((1e-6, 1e-4), (0.01, 0.05)):
        table = solve_partition_function(graph, stencil, [goal_nodes], tolerance)
        channels = table[0, :, :, 0].astype(float)
        actual = channels[:, :HEADING_COUNT] * 2 ** channels[:, [EXPONENT_CHANNEL]]
        np.testing.assert_allclose(actual, expected, rtol=max_relative_error)


@pytest.mark.parametrize("resolution", [0.02, 0.05, 0.07, 0.25])
@pytest.mark.parametrize("cell", [0.2, 0.7])
def test_goal_behind_one_pixel_diagonal_wall_has_zero_probability(resolution, cell):
    occupancy_map = gw.OccupancyMap(np.eye(round(8 / resolution)), resolution)
    scene = gw.Scene({"below": (6, 1), "above": (1, 6)}, map=occupancy_map)
    probabilities = infer_beliefs(scene, *sample_route([(5, 4.2), (2, 1.2)]), agent=gw.Agent(cell=cell, radius=0))
    assert (probabilities[:, 1] == 0).all()
    assert (probabilities[:, 0] > 0).all()


def test_coarsened_lattice_keeps_narrow_passage(monkeypatch):
    monkeypatch.setattr("goalward.planning.lattice.builder.MAX_NODES", 2000)
    walls = [shapely.LineString([(30, 0), (30, 20)]), shapely.LineString([(30, 20.6), (30, 40)])]
    scene = gw.Scene({"far_side": (55, 5), "near_side": (25, 2)}, floor=shapely.box(0, 0, 60, 40), obstacles=walls)
    assert len(get_lattice(scene, gw.Agent()).position) < 2500
    final_belief = infer_beliefs(scene, *sample_route([(10, 10), (29, 20)]))[-1]
    assert final_belief[0] > 20 * final_belief[1]


@pytest.mark.parametrize("preset", ["walker", "robot"])
def test_z_does_not_underflow_in_300_m_corridor(preset):
    scene = gw.Scene({"west": (0.5, 0.7), "east": (299.5, 0.7)}, floor=shapely.box(0, 0, 300, 1.4))
    lattice = get_lattice(scene, gw.Agent.of(preset))
    increments = np.diff(compute_log_mean_z(lattice, 1, [(x, 0.7) for x in range(20, 290, 20)]))
    assert increments.min() > 10
    np.testing.assert_allclose(increments, increments.mean(), rtol=0.02)
    probabilities = infer_beliefs(scene, *sample_route([(3, 0.7), (290, 0.7)]), agent=preset)
    assert probabilities[100:, 0].max() < 0.01
    assert probabilities[-1, 1] > 0.9


def test_z_does_not_underflow_in_maze():
    is_blocked = np.zeros((31, 30), bool)
    is_blocked[1::4, :-1] = True
    is_blocked[3::4, 1:] = True
    scene = gw.Scene({"first": (0.5, 0.5), "last": (0.5, 30.5)}, map=gw.OccupancyMap(is_blocked, 1.0))
    lattice = get_lattice(scene, gw.Agent.of("robot"))
    log_z = compute_log_mean_z(lattice, 1, [(15, row + 0.5) for row in range(0, 31, 2)])
    assert np.isfinite(log_z).all()
    assert (np.diff(log_z) > 50).all()
    waypoints = [(10, 0.5), (29.5, 0.5), (29.5, 2.5), (20, 2.5)]
    final_belief = infer_beliefs(scene, *sample_route(waypoints, smooth=False), agent="robot")[-1]
    assert final_belief[0] < 0.01
    assert final_belief[1] > 0.7


def test_prior_is_restricted_to_goals_in_agent_component(caplog):
    x_offsets = (0, 7, 14)
    floor = shapely.MultiPolygon([shapely.box(x, 0, x + 6, 6) for x in x_offsets])
    scene = gw.Scene({"a": (1, 1), "b": (12, 5)}, floor=floor)
    with_goal_a, with_goal_b, without_goal = (
        infer_beliefs(scene, *sample_route([(x + 4, 4), (x + 2, 2)])) for x in x_offsets
    )
    np.testing.assert_allclose(with_goal_a[0], [0.9, 0, 0.1], atol=1e-6)
    np.testing.assert_allclose(with_goal_b[0], [0, 0.9, 0.1], atol=1e-6)
    assert with_goal_a[-1, 0] > 0.9
    assert (without_goal == (0, 0, 1)).all()
    assert "Goal 'b' cannot be reached" in caplog.text


def test_goal_inside_obstacle_moves_to_nearest_free_nodes():
    goals = {"shelf": (8, 5.3), "door": (0, 3)}
    scene = gw.Scene(goals, floor=shapely.box(0, 0, 10, 8), obstacles=[shapely.box(6, 5, 10, 7)])
    assert infer_beliefs(scene, *sample_route([(3, 1), (7.5, 4.4)]))[-1, 0] > 0.8
    assert infer_beliefs(scene, *sample_route([(5, 1), (1, 2.6)]))[-1, 1] > 0.8


def test_each_region_of_a_single_goal_is_a_target():
    regions = [gw.Goal.at("exit", (1, 4), 0.5), gw.Goal.at("exit", (11, 4), 0.5)]
    scene = gw.Scene(regions, floor=shapely.box(0, 0, 12, 8))
    for end in ((2, 4), (10, 4)):
        probabilities = infer_beliefs(scene, *sample_route([(6, 3), end]))
        assert probabilities[-1, 0] > probabilities[0, 0] + 0.01  # the prior is already 0.9
        assert probabilities[-1, 0] > 0.9


def test_coincident_goals_have_equal_probability():
    goals = [gw.Goal.at("a", (11, 4), 0.5), gw.Goal.at("b", (11, 4), 0.5)]
    probabilities = infer_beliefs(gw.Scene(goals, floor=shapely.box(0, 0, 12, 8)), *sample_route([(3, 3), (9, 4)]))
    assert probabilities[-1, 0] == pytest.approx(probabilities[-1, 1])
    assert probabilities[-1, 0] > 0.46  # the prior is 0.45


def test_scene_outside_size_limits_is_rejected():
    with pytest.raises(gw.GoalwardError, match=r"too large.*`units`.*`cell`"):
        gw.Observer(gw.Scene({"a": (1, 1)}, floor=shapely.box(0, 0, 20_000, 10_000)))
    with pytest.raises(gw.GoalwardError, match=r"too little free space.*`units`.*`cell`"):
        gw.Observer(gw.Scene({"a": (0, 0)}, floor=shapely.box(0, 0, 0.02, 0.01)))
    with pytest.raises(gw.GoalwardError, match="the limit is 1,000"):
        gw.Scene({str(index): (index, 0) for index in range(1001)})


def test_lattice_cache_is_keyed_on_planning_parameters_only(scene):
    walker = gw.Agent()
    lattice = get_lattice(scene, walker)
    assert get_lattice(scene, replace(walker, min_measurement_std=0.5)) is lattice
    assert get_lattice(scene, replace(walker, cost_per_metre=1)) is not lattice
