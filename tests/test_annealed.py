"""`plan` with tempered SMC, compared with closed forms, quadrature and plain Monte Carlo."""

import jax.numpy as jnp
import numpy as np
import pytest
import shapely
from planning_helpers import (
    BOX_SCENE,
    END,
    START,
    compute_free_space_log_z,
    compute_quadratic_path_cost,
    compute_quadratic_point_cost,
)

import goalward as gw
from goalward.goals.filters.inverse_planning.quadrature import QuadratureGrid


def compute_quadrature_log_z(grid):
    weights = grid.compute_first_step(START)
    for _ in range(grid.law.steps - 2):
        weights = grid.propagate_weights(weights)
    return np.log((weights * grid.node_weights * grid.compute_first_step(END)).sum() * grid.spacing**2)


def assert_log_z_matches(plan, expected_log_z, max_standard_error):
    assert plan.log_z_error < max_standard_error
    assert abs(plan.log_z - expected_log_z) < 4 * plan.log_z_error + 0.02


@pytest.mark.parametrize(("dimension_count", "guided"), [(2, True), (2, False), (3, True), (5, False)])
def test_log_z_matches_closed_form_without_obstacles(dimension_count, guided):
    start = np.full(dimension_count, 4e6)
    end = start + np.arange(dimension_count)
    plan = gw.plan(gw.Scene(), start, end, guided=guided)
    assert_log_z_matches(plan, compute_free_space_log_z(start, end), 0.25)
    np.testing.assert_allclose(plan.paths[:, 0] - start, 0, atol=1e-5)
    np.testing.assert_allclose(plan.paths[:, -1] - end, 0, atol=1e-5)


@pytest.mark.parametrize(("guided", "max_standard_error"), [(True, 0.1), (False, 0.25)])
def test_log_z_and_route_probabilities_match_quadrature(guided, max_standard_error):
    plan = gw.plan(BOX_SCENE, START, END, guided=guided, count=4096)
    grid = QuadratureGrid(BOX_SCENE, gw.PathLaw())
    log_z = compute_quadrature_log_z(grid)
    assert_log_z_matches(plan, log_z, max_standard_error)

    x, y = np.moveaxis(grid.nodes, -1, 0)
    grid.node_weights[(x > 2) & (x < 3) & (y < 2)] = 0
    upper_route_probability = np.exp(compute_quadrature_log_z(grid) - log_z)
    assert 0.2 < upper_route_probability < 0.45
    middle_waypoints = np.abs(plan.paths[..., 0] - 2.5).argmin(1)
    is_upper_route = plan.paths[np.arange(4096), middle_waypoints, 1] > 2
    assert plan.weights @ is_upper_route == pytest.approx(upper_route_probability, abs=max_standard_error / 2)


def test_point_cost_and_equivalent_path_cost_match_quadrature():
    log_z = compute_quadrature_log_z(QuadratureGrid(BOX_SCENE, gw.PathLaw(), compute_quadratic_point_cost))
    assert_log_z_matches(gw.plan(BOX_SCENE, START, END, point_cost=compute_quadratic_point_cost), log_z, 0.15)
    assert_log_z_matches(gw.plan(BOX_SCENE, START, END, path_cost=compute_quadratic_path_cost), log_z, 0.5)


def test_log_z_with_sphere_matches_plain_monte_carlo():
    law = gw.PathLaw()
    centre = (1.5, 0.1, 0)
    radius = 0.4
    start = np.zeros(3)
    end = np.array([3.0, 0, 0])
    random_walks = np.random.default_rng(0).normal(0, law.rationality**-0.5, (200_000, law.steps, 3)).cumsum(1)
    fractions = np.arange(1, law.steps + 1)[:, None] / law.steps
    bridges = random_walks + fractions * (end - random_walks[:, -1:])
    penetrations = (radius + law.margin - np.linalg.norm(bridges[:, :-1] - centre, axis=2)).clip(0).sum(1)
    mean_weight = np.exp(-law.rationality * law.obstacle_weight * penetrations).mean()

    plan = gw.plan(gw.Scene(obstacles=[gw.Solid.sphere(centre, radius)]), start, end)
    assert_log_z_matches(plan, compute_free_space_log_z(start, end) + np.log(mean_weight), 0.1)


def test_paths_cross_thin_wall_only_without_wall_weight():
    wall = shapely.LineString([(2.5, 0), (2.5, 3.2)])
    scene = gw.Scene(floor=shapely.box(0, 0, 5, 4), obstacles=[wall])

    def compute_crossing_fraction(law):
        paths = gw.plan(scene, (0.5, 1), (4.5, 1), law=law).paths
        return shapely.crosses(shapely.linestrings(paths), wall).mean()

    assert compute_crossing_fraction(gw.PathLaw()) > 0.5
    assert compute_crossing_fraction(gw.PathLaw(wall_weight=30)) == 0


@pytest.mark.parametrize(
    ("point_cost", "message"),
    [
        (lambda point: jnp.log(point[0] - 3), "value of `point_cost` is not finite"),
        (lambda point: jnp.sqrt(jnp.maximum(point[0] - 3, 0) ** 2), "gradient of `point_cost` is not finite"),
        (lambda point: np.hypot(*point), "JAX can differentiate"),
        (lambda point: point, "to one number"),
    ],
)
def test_invalid_point_cost_is_rejected(point_cost, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.plan(BOX_SCENE, START, END, point_cost=point_cost)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 15}, "`count` must be an integer from 16 to 200,000, got 15"),
        ({"planner": "rrt"}, "`planner` must be one of .*'stein'.*got 'rrt'"),
        ({"end": (1, 2, 3)}, "`end` must be 2 finite numbers"),
    ],
)
def test_invalid_plan_argument_is_rejected(options, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.plan(BOX_SCENE, **{"start": START, "end": END, **options})


@pytest.mark.parametrize(
    ("name", "value"), [("rationality", 0), ("noise", np.nan), ("margin", -1), ("wall_checks", 0), ("steps", 201)]
)
def test_invalid_path_law_field_is_rejected(name, value):
    with pytest.raises(gw.GoalwardError, match=f"`{name}` must be .*got {value}"):
        gw.PathLaw(**{name: value})
