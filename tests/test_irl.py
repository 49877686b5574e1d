"""Inverse reinforcement learning of the floor cost."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import shapely
from learning_helpers import build_model, compute_brier_score, compute_central_differences
from scipy import sparse

import goalward as gw
from goalward.frames import Frame
from goalward.learning.irl.driver import build_irl_problem
from goalward.learning.irl.layers import convert_layer
from goalward.learning.training_data import build_training_data
from goalward.model.floor_cost import FloorCost
from goalward.model.grid_field import GridField
from goalward.tracks.coordinates import Coordinates

COSTLY_REGION = shapely.box(7, 3.5, 11, 8.5)
REGION_COST = 2  # nats/m


@pytest.fixture(scope="module")
def open_scene():
    centres = {"a": (1, 1), "b": (1, 11), "c": (17, 11), "d": (17, 1), "e": (1, 6), "f": (17, 6)}
    return gw.Scene(
        [gw.Goal.at(name, centre, 0.6) for name, centre in centres.items()], floor=shapely.box(0, 0, 18, 12)
    )


@pytest.fixture(scope="module")
def true_model(open_scene):
    """COSTLY_REGION, which is not part of the scene, has an extra cost of REGION_COST."""
    grid = GridField.from_points(np.array([[0, 0], [18, 12]]), 0.25, 1e5, 3)
    is_in_region = shapely.contains_xy(COSTLY_REGION, *grid.nodes.T)
    grid.values[..., 0] = REGION_COST * is_in_region.reshape(grid.values.shape[:2])
    return build_model(open_scene, floor=FloorCost(grid, {}))


@pytest.fixture(scope="module")
def training_tracks(open_scene, true_model):
    return gw.simulate(open_scene, 60, model=true_model, visits=5, rate=4, seed=3).tracks


@pytest.fixture(scope="module")
def problem(open_scene, training_tracks):
    data = build_training_data(training_tracks.select(training_tracks.ids[:15]), open_scene)
    return build_irl_problem(data, {})


def test_em_increases_the_log_posterior(problem):
    iterations = islice(problem.iterate_em(problem.initial_estimate), 7)
    log_posteriors = [log_posterior for _, log_posterior in iterations]
    assert np.diff(log_posteriors).min() > 0
    assert log_posteriors[-1] > log_posteriors[0] + 100


def test_cost_gradient_matches_finite_differences(problem):
    rng = np.random.default_rng(0)
    cost_model = problem.cost_model
    cell_count = len(cost_model.cells)
    coefficients = rng.normal(0, cost_model.prior_stds)
    pair_weights = rng.random(40)
    cell_pairs = tuple(rng.integers(cell_count, size=(2, 40)))
    pair_counts = sparse.coo_array((pair_weights, cell_pairs), (cell_count, cell_count))
    edge_counts = rng.poisson(0.2, cost_model.edge_count)
    directions = rng.normal(size=(4, len(coefficients)))

    def compute_objective(point):
        return cost_model.compute_objective(point, edge_counts, pair_counts)

    _, gradient = compute_objective(coefficients)
    expected = compute_central_differences(compute_objective, coefficients, directions)
    assert directions @ gradient == pytest.approx(expected, rel=1e-5)


def test_fit_recovers_the_costly_region(open_scene, training_tracks):
    model = gw.fit(training_tracks, open_scene)
    points = np.random.default_rng(0).random((2000, 2)) * (14, 10) + (2, 1)
    extra_costs = model.floor.extra_cost.interpolate_values(points)[:, 0]
    is_in_region = shapely.contains_xy(COSTLY_REGION, *points.T)
    assert extra_costs[is_in_region].mean() - extra_costs[~is_in_region].mean() == pytest.approx(REGION_COST, abs=1)
    assert is_in_region[extra_costs.argmax()]


def test_cost_learned_with_subgoals_outperforms_one_goal_per_track(open_scene, true_model, training_tracks):
    """This is the subgoal paper's claim."""
    test_simulation = gw.simulate(open_scene, 60, model=true_model, visits=5, rate=4, seed=4)

    def score_problem(problem):
        floor = problem.build_floor_cost(problem.fit_estimate(problem.fit_baseline()))
        return compute_brier_score(open_scene, test_simulation, build_model(open_scene, floor=floor))

    subgoal_problem = build_irl_problem(build_training_data(training_tracks, open_scene), {})
    track_interiors = np.column_stack([training_tracks.offsets[:-1] + 1, training_tracks.offsets[1:] - 2])
    single_goal_constraints = replace(subgoal_problem.constraints, excluded=track_interiors)
    single_goal_problem = replace(subgoal_problem, constraints=single_goal_constraints)
    subgoal_brier = score_problem(subgoal_problem)
    assert subgoal_brier < score_problem(single_goal_problem) - 0.005
    assert subgoal_brier < compute_brier_score(open_scene, test_simulation, None)


def test_layer_cost_is_learned_and_avoided_by_the_planner(open_scene, training_tracks):
    layers = {"grass": COSTLY_REGION, "tiles": lambda points: points[:, 0] < 4}
    model = gw.fit(training_tracks, open_scene, layers=layers)
    assert model.floor.weights["grass"] > 1
    assert abs(model.floor.weights["tiles"]) < 1

    def compute_fraction_in_region(point_cost):
        plan = gw.plan(open_scene, (2, 6), (16, 6), law=gw.PathLaw(rationality=2), count=256, point_cost=point_cost)
        return plan.weights @ shapely.contains_xy(COSTLY_REGION, *plan.paths.T).mean(0)

    assert compute_fraction_in_region(gw.learned_cost(model)) < compute_fraction_in_region(None) / 2


def test_layer_is_evaluated_in_the_coordinates_of_the_scene():
    layer = convert_layer("mat", shapely.box(1000, 1000, 2000, 2000), Frame(Coordinates.from_options("mm")))
    assert layer(np.array([[1.5, 1.5], [2.5, 1.5]])).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "layer", "message"),
    [
        ("walls", COSTLY_REGION, "'walls' is reserved"),
        ("mat", 3, "a shape or a function of points, got int"),
        ("mat", lambda points: points, r"returned shape \(3, 2\)"),
        ("mat", lambda points: points[:, 0] + np.nan, "3 non-finite values"),
    ],
)
def test_invalid_layer_is_rejected(name, layer, message):
    with pytest.raises(gw.GoalwardError, match=message):
        convert_layer(name, layer, Frame())(np.zeros((3, 2)))
