"""The inverse-planning goal filters: `smc-imp`, `exact` and `laplace`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
import shapely
from helpers import compute_total_variation, infer_beliefs, sample_route
from planning_helpers import (
    assert_copies_continue_track,
    compute_quadratic_path_cost,
    compute_quadratic_point_cost,
    update_observer,
)
from scipy import stats

import goalward as gw
from goalward.io.scenes.geojson import write_geojson

START = (0.5, 0.5)
TRACK_COUNT = 60
TRACK_LENGTH = gw.PathLaw().steps + 1

SWAPS = {"method": "smc-imp"}
ALGORITHM_1 = {"method": "smc-imp", "sampler": "paper"}
EXACT = {"method": "exact"}
LAPLACE = {"method": "laplace"}
REAL_TRACK_LAPLACE = {**LAPLACE, "law": gw.PathLaw()}  # shares its compiled functions with the paper's model


class Simulation(NamedTuple):
    scene: gw.Scene
    tracks: gw.Tracks
    true_goals: np.ndarray
    exact_beliefs: np.ndarray


def create_pillar_scene(pillar_centre=(1.5, 1.8)):
    goals = {"a": shapely.box(3, 3, 4, 4), "b": shapely.box(0, 3.2, 0.8, 4), "c": shapely.box(3.4, 0, 4, 1)}
    pillar = shapely.Point(pillar_centre).buffer(0.6)
    return gw.Scene(goals, floor=shapely.box(-0.5, -0.5, 4.2, 4.2), obstacles=[pillar])


def infer_with_paper_model(scene, tracks, **options):
    return gw.infer_goals(scene, tracks, preset="paper", **options).drop("id", "t").to_numpy()


@pytest.fixture(scope="module")
def plan_simulation():
    scene = create_pillar_scene()
    tracks, legs = gw.simulate_plans(scene, START, TRACK_COUNT)
    return Simulation(scene, tracks, legs["goal"].to_numpy(), infer_with_paper_model(scene, tracks, **EXACT))


def test_exact_matches_gaussian_model_without_obstacles():
    law = gw.PathLaw()
    ends = {"a": (3.0, 1.0), "b": (1.0, 3.0)}
    scene = gw.Scene([gw.Goal.at(name, end, 0.03) for name, end in ends.items()], floor=shapely.box(-3, -3, 6, 6))
    observations = np.array([(0, 0), (0.3, 0), (0.2, 0.4), (0.7, 0.3)])
    steps = np.arange(1, 4)
    bridge_covariance = (np.minimum.outer(steps, steps) - np.outer(steps, steps) / law.steps) / law.rationality
    residual_distribution = stats.multivariate_normal(cov=bridge_covariance + law.noise**2 * np.eye(3))
    residuals = [observations[1:] - np.outer(steps / law.steps, end) for end in ends.values()]
    likelihoods = np.array([residual_distribution.pdf(values.T).prod() for values in residuals])

    actual = infer_beliefs(scene, range(4), observations, **EXACT)[-1, :2]
    np.testing.assert_allclose(actual, likelihoods / likelihoods.sum(), atol=0.003)


def test_exact_posterior_is_calibrated_on_simulated_plans(plan_simulation):
    probabilities = plan_simulation.exact_beliefs.reshape(TRACK_COUNT, TRACK_LENGTH, 4)[:, 5, :3]
    true_goal_probabilities = probabilities[
        plan_simulation.true_goals[:, None] == np.array(plan_simulation.scene.names)
    ]
    expected_mean = (probabilities**2).sum(1).mean()
    standard_error = true_goal_probabilities.std() / TRACK_COUNT**0.5
    assert abs(true_goal_probabilities.mean() - expected_mean) < 3 * standard_error


@pytest.mark.parametrize(
    ("options", "min_distance", "max_distance"),
    [(SWAPS, 0, 0.025), ({**SWAPS, "particles": 4000}, 0, 0.01), (ALGORITHM_1, 0.025, 0.3), (LAPLACE, 0.025, 0.3)],
)
def test_total_variation_from_exact_posterior(plan_simulation, options, min_distance, max_distance):
    actual = infer_with_paper_model(plan_simulation.scene, plan_simulation.tracks, **options)
    distances = compute_total_variation(actual, plan_simulation.exact_beliefs).reshape(TRACK_COUNT, TRACK_LENGTH)
    assert min_distance < distances[:, 1:11].mean() < max_distance


@pytest.mark.parametrize(
    "user_cost", [{"point_cost": compute_quadratic_point_cost}, {"path_cost": compute_quadratic_path_cost}]
)
def test_posterior_with_user_cost_matches_exact_posterior(plan_simulation, user_cost):
    tracks = plan_simulation.tracks.select(plan_simulation.tracks.ids[:12])
    is_early = tracks.t < 6
    expected = infer_with_paper_model(plan_simulation.scene, tracks, **EXACT, point_cost=compute_quadratic_point_cost)
    assert compute_total_variation(expected, plan_simulation.exact_beliefs[: len(expected)])[is_early].mean() > 0.1
    actual = infer_with_paper_model(plan_simulation.scene, tracks, **SWAPS, **user_cost)
    assert compute_total_variation(actual, expected)[is_early].mean() < 0.04


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({**EXACT, "preset": "paper"}, 1e-9),
        ({**LAPLACE, "preset": "paper"}, 1e-9),
        ({**SWAPS, "preset": "paper"}, 0.05),
        (ALGORITHM_1, 0.1),
        (REAL_TRACK_LAPLACE, 1e-9),
        (SWAPS, 0.05),
    ],
)
def test_goal_cost_multiplies_posterior_odds(options, tolerance):
    """The track is equally likely under both goals, so the odds must stay at the prior's 1:9."""
    goals = [gw.Goal.at("a", (4, 1), 0.3), gw.Goal.at("b", (4, -1), 0.3)]
    uniform_scene = gw.Scene(goals, floor=shapely.box(-1, -2, 5, 2))
    weighted_scene = uniform_scene.with_goals([replace(goals[0], cost=np.log(9)), goals[1]])
    times = np.arange(5) * 0.2
    positions = np.column_stack([times, np.zeros(5)])

    actual = infer_beliefs(weighted_scene, times, positions, **options)
    np.testing.assert_allclose(actual[0], [0.1, 0.9, 0])
    if options["method"] == "smc-imp":
        expected = np.tile([0.1, 0.9, 0], (5, 1))
    else:
        expected = infer_beliefs(uniform_scene, times, positions, **options) * [1, 9, 0]
    np.testing.assert_allclose(actual, expected / expected.sum(1, keepdims=True), atol=tolerance)


def test_observer_matches_batch_and_returns_weighted_paths(plan_simulation):
    scene = plan_simulation.scene
    tracks = plan_simulation.tracks
    rows = slice(TRACK_LENGTH, TRACK_LENGTH + 6)
    observer = gw.Observer(scene, preset="paper", **SWAPS)
    online_beliefs = update_observer(observer, tracks.t[rows], tracks.positions[rows])
    np.testing.assert_array_equal(online_beliefs, infer_with_paper_model(scene, tracks, **SWAPS)[rows])

    futures = observer.futures()
    assert futures.paths.shape == (600, 16, 2)
    assert 20 < futures.effective_size <= 600
    assert np.linalg.norm(futures.weights @ futures.paths[:, 0] - tracks.positions[rows][-1]) < 0.4
    for goal_index, goal in enumerate(scene.goals):
        is_to_goal = futures.goals == goal.name
        assert futures.weights @ is_to_goal == pytest.approx(online_beliefs[-1, goal_index], abs=0.06)
        assert (goal.compute_distances(futures.paths[is_to_goal, -1]) < 1e-4).all()


def test_new_scene_triggers_no_compilation(plan_simulation, compilation_events):
    infer_with_paper_model(plan_simulation.scene, plan_simulation.tracks.select(["run1"]), **SWAPS)
    compilation_events.clear()
    new_scene = create_pillar_scene((2, 2))
    infer_with_paper_model(new_scene.with_goals(new_scene.goals[:2]), plan_simulation.tracks, **SWAPS)
    assert compilation_events == []
    infer_with_paper_model(new_scene, plan_simulation.tracks, **SWAPS, particles=77)
    assert compilation_events


@pytest.mark.parametrize("options", [SWAPS, ALGORITHM_1, EXACT])
def test_unexplained_observation_is_skipped_and_counted(plan_simulation, options):
    observations = plan_simulation.tracks.positions[:TRACK_LENGTH].copy()
    observations[3] += 30
    observer = gw.Observer(plan_simulation.scene, preset="paper", **options)
    update_observer(observer, range(3), observations[:3])
    assert not observer.notes.get("unexplained step")
    update_observer(observer, [3], observations[3:4])
    assert observer.notes["unexplained step"] == 1
    later_beliefs = update_observer(observer, range(4, TRACK_LENGTH), observations[4:])
    assert np.isfinite(later_beliefs).all()
    assert plan_simulation.scene.names[later_beliefs[-1].argmax()] == plan_simulation.true_goals[0]


@pytest.mark.parametrize("options", [SWAPS, ALGORITHM_1, EXACT, LAPLACE])
def test_copies_continue_track_under_paper_model(plan_simulation, options):
    observer = gw.Observer(plan_simulation.scene, preset="paper", **options)
    positions = plan_simulation.tracks.positions
    update_observer(observer, range(3), positions[:3])
    assert_copies_continue_track(observer, range(3, 8), positions[3:8])


@pytest.mark.parametrize("options", [SWAPS, REAL_TRACK_LAPLACE])
def test_copies_continue_real_track(options):
    observer = gw.Observer(create_pillar_scene(), **options)
    times, positions = sample_route([START, (2, 0.5)])
    update_observer(observer, times[:4], positions[:4])
    assert_copies_continue_track(observer, times[4:], positions[4:])


@pytest.mark.parametrize("is_irregular", [False, True])
def test_real_track_around_thin_wall(is_irregular):
    wall = shapely.LineString([(5, 0), (5, 6.5)])
    goals = [gw.Goal.at("behind", (6, 1), 0.4), gw.Goal.at("near", (4.2, 0.6), 0.4), gw.Goal.at("far", (1, 9), 0.4)]
    scene = gw.Scene(goals, floor=shapely.box(0, 0, 10, 10), obstacles=[wall])
    times, positions = sample_route([(1, 2), (4.8, 7.3), (6, 6.5), (6, 2)], 20, smooth=False)
    if is_irregular:
        rows = np.union1d([0], np.random.default_rng(0).choice(len(times), 50))
        pause_durations = 20 * (times[rows] > 0.22)
        times = times[rows] + pause_durations
        positions = positions[rows]

    is_before_wall = positions[:, 0] < 4
    observer = gw.Observer(scene, **SWAPS)
    belief = update_observer(observer, times[is_before_wall], positions[is_before_wall])[-1]
    assert belief[0] > 0.7
    assert belief[1] < 0.05
    assert not shapely.crosses(shapely.linestrings(observer.futures().paths), wall).any()
    assert infer_beliefs(scene, times, positions, **SWAPS)[-1, 0] > 0.9
    assert infer_beliefs(scene, times, positions, method="greedy")[is_before_wall][-1, 0] < 0.3


def test_3d_track_over_wall():
    goals = [gw.Goal.at("beyond", (8, 0, 1), 0.3), gw.Goal.at("aside", (2, 7, 1), 0.3)]
    scene = gw.Scene(goals, obstacles=[gw.Solid.box((4, 0, 0), (0.4, 16, 6))])
    probabilities = infer_beliefs(scene, *sample_route([(0, 0, 1), (4, 0, 3.8), (7, 0, 1.5)]), **SWAPS)
    assert probabilities[len(probabilities) // 2, 0] > 0.8


def test_simulate_and_infer_commands(run_command, plan_simulation):
    write_geojson(plan_simulation.scene, "scene.geojson")
    simulate_options = ["--generator", "planner", "--start", "0.5,0.5", "-n", 3]
    assert run_command("simulate", "scene.geojson", *simulate_options, "-o", "tracks.csv")[0] == 0
    infer = ["infer", "scene.geojson", "tracks.csv"]
    assert (
        run_command(*infer, "--method", "smc-imp", "--preset", "paper", "--plot", "plot.png", "-o", "out.csv")[0] == 0
    )
    actual = pl.read_csv("out.csv")
    assert actual["p_other"].to_list() == [0] * 3 * TRACK_LENGTH
    expected = infer_with_paper_model(gw.read_scene("scene.geojson"), gw.read_tracks("tracks.csv"), **SWAPS)
    np.testing.assert_allclose(actual.drop("id", "t").to_numpy(), expected, atol=1e-4)

    assert "--steps" in run_command(*infer, "--method", "exact", "--steps", 10)[2]
    assert "has no --preset" in run_command(*infer, "--method", "lattice", "--preset", "paper")[2]
