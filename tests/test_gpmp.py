"""The gpmp and stein planners and goal filters, for a point."""

import jax.numpy as jnp
import numpy as np
import pytest
import shapely
from helpers import compute_total_variation, infer_beliefs, sample_route
from planning_helpers import (
    BOX_SCENE,
    END,
    START,
    assert_copies_continue_track,
    compute_free_space_log_z,
    get_best_path,
    update_observer,
)

import goalward as gw
from goalward.planning.trajectory.gpmp.block_tridiagonal import solve_block_tridiagonal

GOALS = [gw.Goal.at("west", (1, 8), 0.3), gw.Goal.at("near", (4, 1), 0.3), gw.Goal.at("behind", (9, 2), 0.3)]
WALL_SCENE = gw.Scene(GOALS, floor=shapely.box(0, 0, 10, 10), obstacles=[shapely.box(5, 0, 6, 5.5)])
DETOUR = [(1, 1), (4.5, 5.9), (6.5, 6), (9, 2)]


@pytest.mark.parametrize("block_size", [2, 7])
def test_block_tridiagonal_solve_matches_dense_solve(block_size):
    block_count = 5
    system_count = 3
    rng = np.random.default_rng(block_size)
    upper = rng.normal(size=(block_count, block_size, block_size, system_count))
    right_hand_side = rng.normal(size=(block_count, block_size, system_count))
    noise = rng.normal(size=upper.shape)
    diagonal = noise + noise.swapaxes(1, 2) + 4 * block_size * np.eye(block_size)[..., None]
    solutions = solve_block_tridiagonal(jnp.float32(diagonal), jnp.float32(upper), jnp.float32(right_hand_side))

    for system in range(system_count):
        dense = np.zeros((block_count, block_size, block_count, block_size))
        for block in range(block_count):
            dense[block, :, block] = diagonal[block, ..., system]
        for block in range(block_count - 1):
            dense[block, :, block + 1] = upper[block, ..., system]
            dense[block + 1, :, block] = upper[block, ..., system].T
        expected = np.linalg.solve(dense.reshape(block_count * block_size, -1), right_hand_side[..., system].ravel())
        np.testing.assert_allclose(solutions[..., system].ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("planner", ["gpmp", "stein"])
def test_log_z_matches_closed_form_and_annealed_planner(planner):
    free_space_plan = gw.plan(gw.Scene(), START, END, planner=planner)
    assert free_space_plan.log_z == pytest.approx(compute_free_space_log_z(START, END), abs=0.1)
    plan = gw.plan(BOX_SCENE, START, END, planner=planner, count=20_000)
    reference = gw.plan(BOX_SCENE, START, END)
    assert plan.log_z_error < 0.15
    assert abs(plan.log_z - reference.log_z) < 4 * np.hypot(plan.log_z_error, reference.log_z_error)


@pytest.mark.parametrize("method", ["gpmp", "stein"])
def test_detour_is_evidence_for_goal_behind_wall_unlike_for_baselines(method):
    times, positions = sample_route(DETOUR, smooth=False)
    assert infer_beliefs(WALL_SCENE, times, positions, method=method)[40, 2] > 0.75
    for baseline in ("amnesic", "memory"):
        assert infer_beliefs(WALL_SCENE, times, positions, method=baseline)[40, 2] < 0.3


def test_symmetric_modes_have_equal_weight():
    obstacle = shapely.Point(5, 0).buffer(1.5)
    observer = gw.Observer(gw.Scene({"far": (10, 0)}, obstacles=[obstacle]), method="gpmp")
    observer.update(0, (0, 0))
    futures = observer.futures()
    assert futures.weights @ (futures.paths[:, 6, 1] > 0) == pytest.approx(0.5, abs=0.1)
    assert futures.weights @ shapely.intersects(shapely.linestrings(futures.paths), obstacle) < 0.02


def test_beliefs_do_not_depend_on_sample_rate():
    beliefs_at_10_hz = infer_beliefs(WALL_SCENE, *sample_route(DETOUR, 10), method="gpmp")
    beliefs_at_100_hz = infer_beliefs(WALL_SCENE, *sample_route(DETOUR, 100), method="gpmp")
    distances = compute_total_variation(beliefs_at_10_hz, beliefs_at_100_hz[::10])
    assert beliefs_at_10_hz[-1, 2] > 0.9
    assert distances.mean() < 0.02
    assert distances.max() < 0.07


def test_scene_change_keeps_belief_and_triggers_no_compilation(compilation_events):
    observer = gw.Observer(WALL_SCENE, method="gpmp")
    times, positions = sample_route(DETOUR, smooth=False)
    previous_belief = update_observer(observer, times[:15], positions[:15])[-1]
    compilation_events.clear()

    observer.set_obstacles([shapely.box(5, 4, 6, 10), shapely.Point(8, 8).buffer(0.5)])
    belief = observer.update(times[14] + 0.05, positions[14])
    assert compute_total_variation(belief.probabilities, previous_belief) < 0.03

    observer.set_goals([*GOALS, *(gw.Goal.at(str(x), (x, 9.5)) for x in range(1, 4))])
    update_observer(observer, times[15:25], positions[15:25])
    assert get_best_path(observer.futures(), "behind")[:, 1].max() < 4.5

    observer.reset()
    assert observer.update(0, positions[0]).other == pytest.approx(0.1)
    assert compilation_events == []


def test_particles_locate_endpoint_within_goal_region():
    scene = gw.Scene({"shelf": shapely.box(9, -6, 10, 6), "door": (0, 8)})
    observer = gw.Observer(scene, method="gpmp", particles=12)
    assert update_observer(observer, *sample_route([(0, 0), (7, 3)]))[-1, 0] > 0.85
    futures = observer.futures()
    assert futures.weights @ futures.paths[:, -1, 1] == pytest.approx(4, abs=1.2)


@pytest.mark.parametrize("method", ["lattice", "open", "gpmp"])
def test_goal_cost_sets_prior(method):
    scene = gw.Scene([gw.Goal.at("a", (9, 2), cost=np.log(2)), gw.Goal.at("b", (9, -2))])
    np.testing.assert_allclose(infer_beliefs(scene, [0], [(0, 0)], method=method), [[0.3, 0.6, 0.1]], atol=1e-6)


def test_best_path_avoids_point_cost():
    centre = (4.5, 1)  # the midpoint of the straight path

    def compute_point_cost(point):
        return jnp.exp(-((point - jnp.array(centre)) ** 2).sum())

    observer = gw.Observer(gw.Scene({"a": (9, 2)}), method="gpmp", point_cost=compute_point_cost)
    observer.update(0, (0, 0))
    assert np.linalg.norm(get_best_path(observer.futures(), "a") - centre, axis=1).min() > 0.8


@pytest.mark.parametrize("options", [{"method": "gpmp"}, {"method": "stein"}, {"method": "gpmp", "particles": 3}])
def test_copies_continue_track(options):
    observer = gw.Observer(WALL_SCENE, **options)
    times, positions = sample_route(DETOUR, smooth=False)
    update_observer(observer, times[:8], positions[:8])
    assert_copies_continue_track(observer, times[8:16], positions[8:16])


def test_copies_continue_track_after_scene_change():
    """The planner keeps the origin and length scale of its first scene, so these must be restored too."""
    observer = gw.Observer(WALL_SCENE, method="gpmp")
    times, positions = sample_route(DETOUR, smooth=False)
    update_observer(observer, times[:8], positions[:8])
    observer.set_obstacles([shapely.box(5, 4, 6, 10)])
    observer.set_goals([*GOALS, gw.Goal.at("north", (9, 9))])
    assert_copies_continue_track(observer, times[8:16], positions[8:16])
