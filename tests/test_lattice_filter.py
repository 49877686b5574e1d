"""What the default method must detect, and what must not change its beliefs."""

import numpy as np
import polars as pl
import pytest
import shapely
from helpers import LIFT_ROUTE, compute_total_variation, create_rigid_transform, infer_beliefs, sample_route
from hypothesis import given
from hypothesis import strategies as st

import goalward as gw
from goalward.evaluate.goals import select_leg_beliefs

PRIOR = [0.18] * 5 + [0.1]
ROUTES = [
    LIFT_ROUTE,
    [(19, 3), (14, 3.5), (13, 7), (9, 7.5), (5, 9), (2.5, 11.5)],
    [(2, 10), (7, 7.5), (10, 8.5), (12, 12)],
]


@pytest.mark.parametrize("agent", ["walker", "robot"])
def test_beliefs_are_calibrated_on_simulated_tracks(scene, agent):
    tracks, legs = gw.simulate(scene, 800, agent=agent, visits=2, seed=3)
    table = gw.infer_goals(scene, tracks, agent=agent)
    # Queries are chosen by time alone, because a fraction of a leg reveals the distance to its goal.
    queries = table.gather_every(7).select("id", "t").join(legs, "id")
    queries = queries.filter(pl.col("t").is_between("t_start", "t_end"))
    scores = gw.evaluate_goals(table, queries.with_columns(t_start="t", t_end="t"), fractions=[0])
    large_bins = scores.reliability.filter(pl.col("count") > 1000)
    assert scores.calibration_error < 0.04
    assert (large_bins["predicted_probability"] - large_bins["accuracy"]).abs().max() < 0.1
    assert scores.brier < 0.4


def test_other_ranks_legs_to_missing_goal_first(scene, simulation):
    reduced_scene = scene.with_goals([goal for goal in scene.goals if goal.name != "cafe"])
    table = select_leg_beliefs(gw.infer_goals(reduced_scene, simulation.tracks), simulation.legs, [0.75])
    positives = table.filter(pl.col("goal") == "cafe")["p_other"].to_numpy()
    negatives = table.filter(pl.col("goal") != "cafe")["p_other"].to_numpy()
    assert (positives[:, None] > negatives).mean() > 0.9


def test_goal_switch_is_detected(scene):
    t, positions = sample_route([(13, 2), (17, 1.8), (13.5, 3), (13.3, 8), (12.7, 12)], smooth=False)
    actual = infer_beliefs(scene, t, positions)
    assert actual[28, 4] > 0.8
    assert actual[-1, 2] > 0.8


def test_belief_in_reached_goal_decays_on_departure(scene):
    actual = infer_beliefs(scene, *sample_route([(2, 7), (2, 12), (2.6, 10)], smooth=False))
    assert actual[35, 1] > 0.9
    assert actual[-1, 1] < 0.01


def test_slow_agent_has_tempered_likelihood(scene):
    t, positions = sample_route(LIFT_ROUTE[:3], speed=0.7)
    tempered = infer_beliefs(scene, t, positions)[-1, :-1]
    untempered = infer_beliefs(scene, t, positions, agent=gw.Agent(loiter_speed=0))[-1, :-1]
    expected = untempered ** (0.7 / gw.Agent().loiter_speed)
    assert compute_total_variation(tempered / tempered.sum(), expected / expected.sum()) < 0.02
    assert compute_total_variation(tempered, untempered) > 0.05


def test_beliefs_are_causal(scene):
    t, positions = sample_route(LIFT_ROUTE)
    np.testing.assert_array_equal(infer_beliefs(scene, t[:60], positions[:60]), infer_beliefs(scene, t, positions)[:60])


def test_beliefs_are_invariant_to_goal_order(scene, simulation):
    table = gw.infer_goals(scene, simulation.tracks)
    reordered = gw.infer_goals(scene.with_goals(scene.goals[::-1]), simulation.tracks).select(table.columns)
    np.testing.assert_allclose(reordered.drop("id"), table.drop("id"), atol=1e-6)


@pytest.mark.parametrize(
    ("angle", "shift", "tolerance"),
    [(0, (512_345.6, 5_412_345.7), 1e-3), (0.6, (0, 0), 1e-3), (2.0, (3, -8), 0.07)],
)
def test_beliefs_are_invariant_to_rotation_and_utm_offset(scene, angle, shift, tolerance):
    transform = create_rigid_transform(angle, shift)
    transformed_scene = scene.apply_transform(transform, lambda _: 1)
    for route in ROUTES:
        t, positions = sample_route(route)
        actual = infer_beliefs(transformed_scene, t, transform(positions))
        assert compute_total_variation(actual, infer_beliefs(scene, t, positions)).max() < tolerance


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("rate", [2, 10, 30])
def test_beliefs_are_invariant_to_sample_rate(scene, route, rate):
    actual = infer_beliefs(scene, *sample_route(route, rate))
    expected = infer_beliefs(scene, *sample_route(route, 300))[:: 300 // rate][: len(actual)]
    distances = compute_total_variation(actual, expected)
    assert distances.mean() <= 0.04
    assert distances[-1] <= 0.01


@pytest.mark.parametrize("noise_std", [0, 0.005, 0.03])
@pytest.mark.parametrize("rate", [2.5, 10, 100])
@pytest.mark.parametrize("braking_time", [0, 1])
def test_stationary_agent_keeps_belief(scene, noise_std, rate, braking_time):
    route_times, route = sample_route(LIFT_ROUTE, 100)
    t = np.arange(0, 600, 1 / rate)
    for stop_time in (3, 6, 9):
        time_braking = (t - stop_time).clip(0, braking_time)
        progress = np.minimum(t, stop_time) + time_braking - time_braking**2 / (2 * braking_time or 1)
        positions = np.column_stack([np.interp(progress, route_times, axis) for axis in route.T])
        actual = infer_beliefs(scene, t, np.random.default_rng(stop_time).normal(positions, noise_std))
        first_stationary_row = np.searchsorted(t, stop_time + braking_time + 0.5)  # allows for the filter's lag
        assert compute_total_variation(actual[first_stationary_row:], actual[first_stationary_row]).max() <= 0.05


@pytest.mark.parametrize("rate", [2.5, 10, 100])
@pytest.mark.parametrize("dwell_time", [0.5, 3, 60])
def test_intermediate_stop_has_no_lasting_effect(scene, rate, dwell_time):
    t, positions = sample_route(LIFT_ROUTE, rate)
    stop_row = int(6 * rate)
    repeat_count = int(dwell_time * rate)
    resume_row = stop_row + repeat_count
    rows = np.r_[:stop_row, [stop_row] * repeat_count, stop_row : len(t)]
    actual = infer_beliefs(scene, np.arange(len(rows)) / rate, positions[rows])
    distances = compute_total_variation(actual, infer_beliefs(scene, t, positions)[rows])
    assert distances[:resume_row].max() == 0
    assert distances.max() <= 0.15  # while the velocity estimate converges again
    assert distances[resume_row + int(1.5 * rate) :].max() <= 0.05


def test_sensor_drift_is_no_evidence(scene):
    t, positions = sample_route([(3, 1.5), (7, 2.5), (9.3, 6.5)], rate=1)
    drift = np.random.default_rng(0).normal(0, 0.03, (900, 2)).cumsum(0)
    actual = infer_beliefs(scene, np.arange(len(t) + 900), np.vstack([positions, positions[-1] + drift]))
    assert compute_total_variation(actual[len(t) :], actual[len(t) - 1]).max() <= 0.05


@pytest.mark.parametrize("rate", [2.5, 10, 100])
def test_outlier_has_no_lasting_effect(scene, rate):
    t, positions = sample_route(LIFT_ROUTE, rate)
    for row in (0, 1, int(5 * rate)):
        corrupted = positions.copy()
        corrupted[row] += (20, -22)
        distances = compute_total_variation(infer_beliefs(scene, t, corrupted), infer_beliefs(scene, t, positions))
        assert distances[row + int(2 * rate) :].max() < 0.1
    assert distances.max() < 0.05


@pytest.mark.parametrize(("gap", "restart_row"), [(0, 3), (30, 0)])
def test_persistent_jump_or_distant_gap_restarts_belief(scene, gap, restart_row):
    first_times, first_positions = sample_route(ROUTES[0])
    second_times, second_positions = sample_route(ROUTES[2])
    t = np.r_[first_times, first_times[-1] + 0.1 + gap + second_times]
    actual = infer_beliefs(scene, t, np.vstack([first_positions, second_positions]))[len(first_times) :]
    expected = infer_beliefs(scene, second_times[restart_row:], second_positions[restart_row:])
    np.testing.assert_allclose(actual[restart_row:], expected, atol=1e-4)


def test_gap_that_ends_nearby_restarts_only_beyond_max_gap(scene):
    t, positions = sample_route(LIFT_ROUTE)
    delayed_times = t + 300 * (t > 8)
    assert (
        compute_total_variation(
            infer_beliefs(scene, delayed_times, positions), infer_beliefs(scene, t, positions)
        ).max()
        <= 0.05
    )
    restarted = infer_beliefs(scene, delayed_times, positions, agent=gw.Agent(max_gap=60))
    np.testing.assert_allclose(restarted[t > 8][0], PRIOR, atol=1e-6)


def test_sampling_interval_above_timeout_gives_evidence():
    corridor = gw.Scene({"west": (1, 2), "east": (99, 2)}, floor=shapely.box(0, 0, 100, 4))
    assert infer_beliefs(corridor, *sample_route([(20, 2), (90, 2)], rate=0.125))[-1, 1] > 0.8


def test_repeated_and_quantized_positions_change_beliefs_little(scene):
    t, positions = sample_route(LIFT_ROUTE, 100)
    repeated = infer_beliefs(scene, t, positions[np.arange(len(t)) // 100 * 100])
    quantized = infer_beliefs(scene, t, np.round(positions * 20) / 20)
    np.testing.assert_allclose(repeated[::100], infer_beliefs(scene, t[::100], positions[::100]), atol=1e-6)
    assert compute_total_variation(quantized, infer_beliefs(scene, t, positions)).mean() < 0.03


def test_noise_across_thin_wall_is_no_evidence():
    goals = {"back": (1, 1), "ahead": (19, 1), "across": (1, 3)}
    scene = gw.Scene(goals, floor=shapely.box(0, 0, 20, 4), obstacles=[shapely.LineString([(0, 2), (18, 2)])])
    t, positions = sample_route([(3, 1.8), (12, 1.8)])
    perturbed = positions + np.outer(np.exp(-((t - 4) ** 2) / 0.3), (0, 0.35))
    assert compute_total_variation(infer_beliefs(scene, t, perturbed), infer_beliefs(scene, t, positions)).max() < 0.25


def test_single_sample_gives_prior(scene):
    np.testing.assert_allclose(infer_beliefs(scene, [0.0], [(9, 9)]), [PRIOR], atol=1e-6)


@given(
    st.lists(st.tuples(st.floats(0, 30) | st.floats(), st.floats(-2, 24) | st.floats(), st.floats(-2, 16)), max_size=60)
)
def test_arbitrary_samples_give_valid_distribution(scene, samples):
    observer = gw.Observer(scene)
    for t, x, y in samples:
        probabilities = observer.update(t, (x, y)).probabilities
        assert (probabilities >= 0).all()
        assert probabilities.sum() == pytest.approx(1)


def test_belief_transfers_by_goal_name_on_map():
    goals = {"east": (19, 5), "north": (2, 9)}
    observer = gw.Observer(gw.Scene(goals, map=gw.OccupancyMap(np.zeros((100, 200), bool), 0.1)))
    for step in range(60):
        before = observer.update(step / 10, (2 + step / 8, 5))
    observer.set_goals({"new": (1, 1), **goals})
    after = observer.update(6, (9.5, 5))
    assert after["east"] / after["north"] > 100
    assert after["east"] == pytest.approx(0.7 * before["east"], abs=0.15)
