"""What forecasts predict, and that every interface gives the same one."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import shapely
from forecast_helpers import observe_crowd, observe_track, sample_arc, sample_line
from helpers import LIFT_ROUTE, sample_route
from PIL import Image
from rosbags.typesys import Stores, get_typestore

import goalward as gw
from goalward.inference.stream import StreamSession
from goalward.io.scenes.geojson import write_geojson

CORNER_FLOOR = shapely.union(shapely.box(0, 0, 12, 2), shapely.box(10, 0, 12, 14))
CORNER_SCENE = gw.Scene([gw.Goal.at("end", (11, 13), 0.5), gw.Goal.at("back", (0.5, 1), 0.5)], floor=CORNER_FLOOR)


@pytest.mark.parametrize("method", ["lattice", "gpmp", "smc-imp"])
def test_forecast_follows_corridor_around_corner(method):
    forecast = observe_track(CORNER_SCENE, *sample_route([(3, 1), (8, 1)]), method=method).forecast()
    assert forecast.paths.shape == (100, 12, 2)
    assert forecast.modes.shape == (20, 12, 2)
    assert shapely.contains_xy(CORNER_FLOOR.buffer(0.05), *forecast.paths.T).all()
    assert np.linalg.norm(forecast.point[-1] - (10.8, 5)) < 1.5
    assert forecast.arrival["end"] == pytest.approx(14 / 1.3, rel=0.15)


def test_long_forecast_follows_route_to_goal():
    forecast = observe_track(CORNER_SCENE, *sample_route([(3, 1), (8, 1)])).forecast(12, 0.5)
    assert np.linalg.norm(forecast.point[-1] - (11, 13)) < 2
    assert np.median(np.linalg.norm(forecast.paths[:, -1] - (11, 13), axis=1)) < 4


@pytest.mark.parametrize(("horizon", "step"), [(4.8, 0.4), (1, 0.05), (6, 2), (30, 1.5)])
def test_no_draw_or_mode_crosses_obstacle(scene, simulation, horizon, step):
    walls = shapely.union_all([scene.floor.boundary, *scene.obstacles])
    crowd = gw.Crowd(scene)
    for frame in simulation.tracks.to_table().filter(pl.col("t") < 5).partition_by("t"):
        crowd.update(frame["t"][0], frame["id"], frame["x", "y"])
    forecast = crowd.forecast(horizon, step)
    for trajectories in (forecast.paths, forecast.modes, forecast.point):
        lines = shapely.linestrings(trajectories.reshape(-1, *trajectories.shape[-2:]))
        assert not shapely.intersects(lines, walls).any()
    assert np.median(np.linalg.norm(forecast.paths[:, :, -1] - forecast.paths[:, :, 0], axis=2)) > 0.8


def test_draws_do_not_cross_thin_diagonal_wall():
    wall = shapely.LineString([(2, 0), (12, 10)])
    scene = gw.Scene({"across": (9, 2)}, floor=shapely.box(0, 0, 14, 12), obstacles=[wall])
    times, positions = sample_line((1, 6), (1.4, 0))
    paths = observe_track(scene, times, positions).forecast(paths=1000).paths
    starts = np.broadcast_to(positions[-1], (len(paths), 1, 2))
    assert not shapely.intersects(shapely.linestrings(np.concatenate([starts, paths], axis=1)), wall).any()


@pytest.mark.parametrize("speed", [0.5, 1.3, 3.0])
@pytest.mark.parametrize("rate", [1, 2.5, 30])
def test_steady_motion_continues_without_scene(speed, rate):
    times, positions = sample_line((5, -2), (0.6 * speed, 0.8 * speed), 8, rate)
    forecast = observe_track(None, times, positions).forecast()
    expected = positions[-1] + 4.8 * speed * np.array([0.6, 0.8])
    assert np.linalg.norm(forecast.point[-1] - expected) < 0.1 * 4.8 * speed
    assert forecast.arrival == {}


def test_agent_too_fast_for_outlier_gate_is_forecast():
    times, positions = sample_line((0, 0), (7, 0), 8, 2.5)
    np.testing.assert_allclose(observe_track(None, times, positions).forecast().point[2], (64.4, 0), atol=1)


def test_map_without_goals_is_enough(scene):
    times, positions = sample_route([(9, 7.5), (13, 7.5)])
    forecast = observe_track(scene.with_goals([]), times, positions).forecast(2, 1)
    np.testing.assert_allclose(forecast.point, positions[-1] + np.array([(1.3, 0), (2.6, 0)]), atol=0.6)


@pytest.mark.parametrize("method", ["lattice", "open", "gpmp", "smc-imp"])
def test_agent_at_rest_stays_at_rest(method):
    positions = np.random.default_rng(0).normal((6, 1), 0.02, (51, 2))
    forecast = observe_track(CORNER_SCENE, np.arange(51) / 10, positions, method=method).forecast()
    assert np.linalg.norm(forecast.point - (6, 1), axis=1).max() < 0.3
    assert (np.linalg.norm(forecast.paths[:, -1] - (6, 1), axis=1) < 0.5).mean() > 0.5


def test_hand_follows_straight_path_and_stops_at_goal():
    scene = gw.Scene({"cup": (0.6, 0, 0.2), "tap": (0, 0.6, 0)})
    times, positions = sample_line((0, 0, 0), (0.6, 0, 0.2), 0.5, 50)
    forecast = observe_track(scene, times, positions, agent="hand").forecast(2, 0.1)
    np.testing.assert_allclose(forecast.point[0], (0.36, 0, 0.12), atol=0.01)
    np.testing.assert_allclose(forecast.point[-1], (0.6, 0, 0.2), atol=1e-6)
    at_rest = observe_track(scene, times, 0 * positions, agent="hand").forecast(0.5, 0.1)
    assert np.abs(at_rest.point).max() < 0.02


@pytest.mark.parametrize("has_scene", [False, True])
def test_tracker_jump_shifts_forecast_by_about_its_size(has_scene):
    scene = gw.Scene({"door": (19, 4), "desk": (1, 4)}, floor=shapely.box(0, 0, 20, 8)) if has_scene else None
    times, positions = sample_line((4, 4), (1.2, 0), 3)
    positions[-1, 1] += 0.3
    x, y = observe_track(scene, times, positions).forecast().point[4]
    assert x == pytest.approx(10, abs=0.15)
    assert 4.1 < y < 4.5


def test_outlier_does_not_change_forecast():
    times, positions = sample_arc()
    expected = observe_track(None, times, positions).forecast().point
    positions[-5] += (20, -20)
    np.testing.assert_allclose(observe_track(None, times, positions).forecast().point, expected, atol=0.15)


def test_regions_cover_walkers_with_metres_of_noise():
    rng = np.random.default_rng(0)
    tables = []
    for index in range(6):
        times, positions = sample_line(rng.uniform(0, 100, 2), 1.3 * np.array([np.cos(index), np.sin(index)]), 150, 1)
        x, y = rng.normal(positions, 5).T
        tables.append(pl.DataFrame({"id": index, "t": times, "x": x, "y": y}))
    scores = gw.evaluate_forecasts(None, pl.concat(tables), horizon=4, step=1)
    assert scores["in_90"].is_between(0.83, 0.96).all()
    assert scores["error"].max() < 9  # the noise of the true position alone gives 6.3


def test_regions_cover_simulated_tracks(scene, simulation):
    queries = simulation.tracks.get_key_table().gather_every(25)
    scores = gw.evaluate_forecasts(scene, simulation.tracks, at=queries)
    assert scores["in_90"][[3, 11]].is_between(0.8, 0.97).all()
    assert scores["in_50"][[3, 11]].is_between(0.35, 0.65).all()
    assert scores["best_of_20"][-1] < scores["error"][-1] < 2


def test_tracker_velocity_gives_forecast_from_first_sample():
    def forecast_first_sample(**estimates):
        crowd = gw.Crowd()
        crowd.update(0, ["a"], [(2, 3)], **estimates)
        return crowd.forecast()

    assert np.linalg.norm(forecast_first_sample().point[0, 4] - (2, 3)) < 0.3
    np.testing.assert_allclose(forecast_first_sample(velocities=[(0, 1.3)]).point[0, 4], (2, 5.6), atol=0.3)
    spreads = []
    for velocity_std in (0.03, 0.5):
        covariance = np.diag([0.02, 0.02, velocity_std, velocity_std]) ** 2
        paths = forecast_first_sample(velocities=[(0, 1.3)], covariances=[covariance]).paths[0, :, 2]
        spreads.append(np.median(np.linalg.norm(paths - paths.mean(0), axis=1)))
    assert spreads[1] > 1.5 * spreads[0]


def test_tracker_velocity_is_in_units_of_positions():
    points = []
    for units, factor in (("m", 1), ("mm", 1000)):
        crowd = gw.Crowd(units=units)
        covariances = [np.eye(4) * (0.1 * factor) ** 2]
        crowd.update(0, ["a"], [(2 * factor, 3 * factor)], [(0, 1.3 * factor)], covariances)
        points.append(crowd.forecast().paths / factor)
    np.testing.assert_allclose(*points, atol=1e-4)


@pytest.mark.parametrize(
    ("estimates", "message"),
    [
        ({"velocities": [1, 2]}, r"`velocities` must have shape \(1, 2\)"),
        ({"covariances": [np.eye(5)]}, r"`covariances` must have shape .*got \(1, 5, 5\)"),
        ({"covariances": [-np.eye(2)]}, "negative variance"),
    ],
)
def test_malformed_tracker_estimates_are_rejected_before_update(estimates, message):
    crowd = gw.Crowd()
    with pytest.raises(gw.GoalwardError, match=message):
        crowd.update(0, ["a"], [(2, 3)], **estimates)
    assert crowd.ids == []


def test_neighbours_reduce_probability_of_walking_into_someone():
    times, walker = sample_line((0, 0), (1.2, 0))
    standing = np.tile((7.2, 0.1), (len(times), 1))
    probabilities = []
    for neighbours in (False, True):
        crowd = observe_crowd(None, times, [walker, standing], neighbours=neighbours)
        probabilities.append(crowd.forecast(ids=[0]).collision_probability(2.0, standing[0], 0.3))
    assert probabilities[1] < 0.8 * probabilities[0]


def test_neighbours_keep_group_together():
    """One of two companions has drifted off their common heading in the last second."""
    times, first = sample_line((0, 0), (1.2, 0), 8, 2.5)
    second = first + np.outer(0.6 + 0.15 * (times - 7).clip(0), (0, 1))
    separations = []
    for neighbours in (False, True):
        points = observe_crowd(None, times, [first, second], neighbours=neighbours).forecast().point[:, -1]
        separations.append(np.linalg.norm(points[0] - points[1]))
    assert separations[1] < separations[0] - 0.1


@pytest.mark.parametrize("neighbours", [False, True])
@pytest.mark.parametrize("learn", [False, True])
def test_crowd_batch_and_stream_agree(scene, simulation, neighbours, learn):
    table = simulation.tracks.to_table().filter(pl.col("t") <= 12)
    options = {"neighbours": neighbours, "learn": learn}
    crowd = gw.Crowd(scene, **options)
    session = StreamSession(gw.Crowd(scene, **options))
    frames = table.sort("t", "id").partition_by("t")
    for frame in frames:
        crowd.update(frame["t"][0], frame["id"], frame["x", "y"])
        line = {"t": frame["t"][0], "agents": frame.drop("t").to_dicts(), "forecast": frame is frames[-1]}
        (response,) = session.process_lines([json.dumps(line).encode()])
    expected = crowd.forecast(ids=frames[-1]["id"].to_list()).point
    assert len(expected) > 10

    batch = gw.forecast_tracks(scene, simulation.tracks, at=frames[-1], **options)
    assert batch.columns == ["id", "t", "ahead", "x", "y"]
    np.testing.assert_allclose(batch["x", "y"].to_numpy().reshape(expected.shape), expected, atol=1e-5)
    streamed = [agent["forecast"]["points"] for agent in json.loads(response)["agents"]]
    np.testing.assert_allclose(streamed, expected, atol=1e-5)


@pytest.mark.parametrize("horizon", [4.8, 15])
def test_observer_matches_crowd_without_neighbours(scene, horizon):
    times, positions = sample_route(LIFT_ROUTE[:3])
    crowd = observe_crowd(scene, times, [positions + 0.3, positions], neighbours=False).forecast(horizon)
    expected = observe_track(scene, times, positions).forecast(horizon)
    for name in ("point", "modes", "mode_weights", "paths"):
        np.testing.assert_allclose(getattr(crowd, name)[1], getattr(expected, name), atol=1e-5)
    assert crowd.arrival[1] == expected.arrival


def test_batch_forecasts_are_independent_of_workers(scene, simulation):
    tracks = simulation.tracks.select(["agent1", "agent2", "agent3"])
    assert gw.forecast_tracks(scene, tracks, workers=1).equals(gw.forecast_tracks(scene, tracks, workers=3))


def test_forecast_starts_at_latest_frame():
    times, positions = sample_line((0, 0), (1.2, 0))
    crowd = observe_crowd(None, times, [positions])
    expected = crowd.forecast(2, 0.5).point[0, 2:]
    crowd.update(times[-1] + 1, [], [])
    np.testing.assert_allclose(crowd.forecast(1, 0.5).point[0], expected, atol=1e-9)


def test_ros_example_builds_valid_message(scene):
    node = runpy.run_path(Path(__file__).parents[1] / "examples/ros2_node.py")
    store = get_typestore(Stores.ROS2_JAZZY)
    get_type = store.types.__getitem__
    crowd = gw.Crowd(scene)
    header = get_type("std_msgs/msg/Header")(get_type("builtin_interfaces/msg/Time")(5, 0), "map")
    pose = SimpleNamespace(position=SimpleNamespace(x=10, y=9))
    marker = SimpleNamespace(header=header, ns="", id=3, action=0, pose=pose)
    name = "nav_msgs/msg/OccupancyGrid"
    message = get_type(name)(**node["build_grid_fields"](crowd, node["update_crowd"](crowd, [marker]), get_type))
    grid = store.deserialize_cdr(store.serialize_cdr(message, name), name)
    row, column = np.unravel_index(grid.data.argmax(), (grid.info.height, grid.info.width))
    np.testing.assert_allclose(np.array([column, row]) * grid.info.resolution, (10, 9), atol=0.5)


def test_forecast_commands(run_command, scene, simulation):
    write_geojson(scene, "s.geojson")
    table = simulation.tracks.to_table().filter(pl.col("t") < 3)
    table.write_csv("t.csv")
    Path("at.csv").write_text("id,t\nagent2,1.05\n")
    arguments = ["forecast", "s.geojson", "t.csv", "--at", "at.csv", "-o", "f.csv", "--neighbours", "--learn"]
    assert run_command(*arguments, "--animation", "a.gif")[0] == 0
    expected = gw.forecast_tracks(scene, table, at={"id": ["agent2"], "t": [1.05]}, neighbours=True)
    assert pl.read_csv("f.csv")["t"].to_list() == [1.05] * 12
    np.testing.assert_allclose(pl.read_csv("f.csv")["x", "y"], expected["x", "y"], atol=1e-4)
    assert Image.open("a.gif").n_frames == 8
    evaluation = run_command("evaluate", "forecasts", "t.csv", "--horizon", 1, "--step", 0.5, "--at", "at.csv")
    assert "average error" in evaluation[1]
    assert "Increase --step" in run_command("forecast", "t.csv", "--horizon", 1e6)[2]
    assert "no forecasts" in run_command("forecast", "s.geojson", "t.csv", "--method", "greedy")[2]
    assert (
        "cannot use --scheduler" in run_command("forecast", "t.csv", "--learn", "--scheduler", "tcp://127.0.0.1:1")[2]
    )
