"""Detection of subgoals on synthetic tracks whose corners and pauses are known."""

import numpy as np
import polars as pl
import pyproj
import pytest
import shapely
from helpers import create_rigid_transform, sample_route
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from subgoal_helpers import CORNER_TIMES, WALKING_SPEED, compute_arrival_times, detect_events, generate_walk

import goalward as gw

LOITERING_INTERVAL = 0.4  # seconds


def generate_loitering_positions(sample_count, seed, mean_reversion=0.03):
    """Return smooth random motion about the origin: a second-order autoregressive process."""
    innovations = np.random.default_rng(seed).normal(0, 0.15, (sample_count, 2))
    return lfilter([0.4], [1, -(1.8 - 0.4 * mean_reversion), 0.8], innovations, axis=0)


@pytest.mark.parametrize("likelihood", ["path", "maxent", "line"])
@pytest.mark.parametrize("rate", [2, 10, 100])
def test_corners_are_detected_at_any_sample_rate(likelihood, rate):
    events = detect_events(*generate_walk(rate=rate), likelihood=likelihood)
    np.testing.assert_allclose(events["t"], CORNER_TIMES, atol=0.6)


@pytest.mark.parametrize("likelihood", ["path", "line"])
@pytest.mark.parametrize(("factor", "angle", "shift"), [(1000, 0, 0), (1e-3, 0, 0), (1, 0, 5e6), (1, 1, 0)])
def test_events_are_invariant_to_units_rotation_and_origin(likelihood, factor, angle, shift):
    t, positions = generate_walk(pauses=[(20, 6)])
    epoch = 1.8e9
    expected = detect_events(t, positions, likelihood=likelihood)
    events = detect_events(t + epoch, create_rigid_transform(angle, shift)(positions) * factor, likelihood=likelihood)
    assert len(expected) >= len(CORNER_TIMES)
    np.testing.assert_allclose(events["t"] - epoch, expected["t"], atol=0.11)
    np.testing.assert_allclose(events["probability"], expected["probability"], atol=0.01)


def test_corners_are_detected_in_distant_regions_and_across_the_antimeridian():
    t, positions = generate_walk()
    tables = []
    for track_id, (origin_lon, origin_lat) in {"fiji": (179.95, -17), "norway": (15, 69)}.items():
        projection = pyproj.Proj(proj="aeqd", lon_0=origin_lon, lat_0=origin_lat)
        lon, lat = projection(*(positions * 3000).T, inverse=True)
        tables.append(pl.DataFrame({"id": track_id, "t": t * 200, "lon": lon, "lat": lat}))
    events = gw.infer_subgoals(pl.concat(tables)).events
    np.testing.assert_allclose(events["t"] / 200, np.tile(CORNER_TIMES, 2), atol=0.3)
    assert events["lat"].max() == pytest.approx(69 + 27 / 111.5, abs=0.01)


@pytest.mark.parametrize("length", [14, 40, 120])
@pytest.mark.parametrize(("rate", "noise_std"), [(2.5, 0.03), (10, 0), (10, 0.05), (100, 0.02)])
def test_five_second_pause_on_a_straight_path_is_a_subgoal(length, rate, noise_std):
    waypoints = [(0, 0), (length, 0)]
    pause_start = round(length / (2 * WALKING_SPEED))
    assert detect_events(*generate_walk(waypoints, rate, noise_std)).is_empty()
    (event,) = detect_events(*generate_walk(waypoints, rate, noise_std, [(pause_start, 5)])).to_dicts()
    assert event["t_start"] <= pause_start + 1 < event["t"] < pause_start + 4 <= event["t_end"]
    assert event["pause"] == pytest.approx(5, abs=1.2)


@pytest.mark.parametrize("seed", range(4))
def test_loitering_track_has_at_most_one_subgoal(seed):
    assert len(detect_events(np.arange(600) * LOITERING_INTERVAL, generate_loitering_positions(600, seed))) <= 1


@pytest.mark.parametrize("seed", range(4))
def test_loitering_between_two_segments_is_one_subgoal(seed):
    _, approach = sample_route([(-15, 0), (0, 0)], 1 / LOITERING_INTERVAL)
    _, departure = sample_route([(0, 0), (0, 15)], 1 / LOITERING_INTERVAL)
    positions = np.vstack([approach, generate_loitering_positions(300, seed, mean_reversion=0.2), departure])
    events = detect_events(np.arange(len(positions)) * LOITERING_INTERVAL, positions)
    assert len(events) == 1
    assert np.hypot(events["x"].item(), events["y"].item()) < 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("autocorrelation", "noise_std"), [(1, 0), (1, 0.5), (0.98, 0.5), (0.9, 0), (0, 0)])
def test_drift_of_a_stationary_gps_has_at_most_one_subgoal(seed, autocorrelation, noise_std):
    rng = np.random.default_rng(seed)
    drift = lfilter([1], [1, -autocorrelation], rng.normal(0, 0.3, (1200, 2)), axis=0)
    positions = drift + rng.normal(0, noise_std, (1200, 2))
    assert len(detect_events(np.arange(1200), positions)) <= 1


def test_collision_avoidance_and_queuing_are_not_subgoals():
    stations = np.array([(0, 0), (14, 0), (14, 9), (0, 9)] * 6 + [(0, 0)], float)
    waypoints = [stations[0]]
    pauses = []
    for station in stations[1:]:
        origin = waypoints[-1]
        segment = station - origin
        normal = segment[::-1] * (1, -1) / np.linalg.norm(segment)
        waypoints += [origin + 0.3 * segment, origin + 0.45 * segment + 1.9 * normal, origin + 0.6 * segment, station]
        arrival_time = compute_arrival_times(waypoints)[-1]
        pauses += [(arrival_time - 2.3, 3), (arrival_time, 4)]
    events = detect_events(*generate_walk(waypoints, rate=5, pauses=pauses[:-2]))
    np.testing.assert_allclose(events["x", "y"], stations[1:-1], atol=0.8)


@pytest.mark.parametrize("likelihood", ["path", "maxent"])
def test_detour_around_an_obstacle_is_not_a_subgoal(likelihood):
    scene = gw.Scene({"bin": (14, 1)}, floor=shapely.box(-1, -1, 16, 12), obstacles=[shapely.box(4, -1, 6, 8)])
    t, positions = generate_walk([(1, 1), (3.7, 8.3), (6.3, 8.3), (14, 1), (14, 11)])
    assert len(detect_events(t, positions, likelihood=likelihood)) >= 2
    events = detect_events(t, positions, scene, likelihood=likelihood)
    np.testing.assert_allclose(events["x", "y"], [(14, 1)], atol=0.6)
    assert events["goal"].to_list() == ["bin"]


def test_event_far_from_every_goal_has_no_goal_name():
    t, positions = generate_walk([(0, 0), (10, 0), (10, 10), (0, 10)], noise_std=0)
    scene = gw.Scene({"post": (10, 0), "gate": (40, 40)})
    assert detect_events(t, positions, scene, scale=10)["goal"].to_list() == ["post", None]


def test_location_prior_makes_a_slight_turn_a_subgoal():
    t, positions = generate_walk([(0, 0), (10, 0), (19, 5)], noise_std=0)
    scene = gw.Scene({"post": (10, 0)})
    assert detect_events(t, positions, scale=12).is_empty()
    assert detect_events(t, positions, scene, scale=12, places=False).is_empty()
    assert detect_events(t, positions, scene, scale=12)["goal"].to_list() == ["post"]
    events = detect_events(t, positions, scale=12, places=lambda points: 1 + 100 * (abs(points[:, 0] - 10) < 1))
    np.testing.assert_allclose(events["x"], [10], atol=1)


def test_constraints_force_and_forbid_events():
    excluded = {"t_start": [CORNER_TIMES[1] - 6], "t_end": [CORNER_TIMES[1] + 6]}
    events = detect_events(*generate_walk(), known={"t": [3.0]}, excluded=excluded)
    assert events["t"][0] == 3
    assert events["probability"][0] == pytest.approx(1)
    assert (abs(events["t"] - CORNER_TIMES[1]) >= 6).all()
    np.testing.assert_allclose(events["t"][-2:], CORNER_TIMES[-2:], atol=0.6)


def test_higher_levels_retain_only_the_large_turns():
    indices = np.arange(73)
    corners = np.array([(0, 0), (120, 0), (120, 120), (0, 120), (0, 10)])
    centreline = np.column_stack([np.interp(indices, [0, 18, 36, 54, 72], values) for values in corners.T])
    zigzag_offsets = np.outer(indices % 2, (4, 4))
    events = detect_events(*generate_walk(centreline + zigzag_offsets, rate=2.5), levels=3, scale=8)
    assert len(events.filter(level=1)) > 50
    np.testing.assert_allclose(events.filter(level=3)["x", "y"], corners[1:-1], atol=9)
    assert set(events.filter(level=3)["t"]) <= set(events.filter(level=2)["t"]) <= set(events.filter(level=1)["t"])


@pytest.mark.parametrize("options", [{}, {"likelihood": "line"}, {"likelihood": "maxent"}, {"preset": "paper"}])
@pytest.mark.parametrize("positions", [[(1, 1)], [(1, 1), (2, 2)], [(1, 1)] * 50, [(1, 1), (1, 1), (2, 2), (2, 2)]])
def test_short_and_stationary_tracks_have_no_events(options, positions):
    subgoals = gw.infer_subgoals({"positions": positions}, levels=2, **options)
    assert subgoals.marginals["probability"][0] == 1
    if "preset" not in options:  # the paper's model does not remove repeated positions
        assert subgoals.events.filter(pl.col("probability") > 0.5).is_empty()


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 60), st.integers(-9, 9), st.integers(-9, 9)), min_size=1),
    st.sampled_from(["path", "line"]),
)
def test_any_track_gives_consistent_probabilities(rows, likelihood):
    table = pl.DataFrame(rows, ["id", "t", "x", "y"], orient="row")
    subgoals = gw.infer_subgoals(table, likelihood=likelihood, levels=2)
    assert subgoals.marginals["probability"].is_between(0, 1).all()
    assert subgoals.events["probability"].is_between(0, 1).all()
    assert subgoals.events.select(pl.col("t").is_between("t_start", "t_end").all()).item()
    # Each tracklet has one more subgoal than it has segments, so the expected counts differ by an integer.
    tracklet_count = subgoals.marginals["probability"].sum() - subgoals.pairs(0)["probability"].sum()
    assert tracklet_count == pytest.approx(round(tracklet_count), abs=1e-4)
    assert round(tracklet_count) >= table["id"].n_unique()
