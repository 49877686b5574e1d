"""Tracks whose size or speed differs from the agent's give a correct result or an error, and `fit` adapts to them."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from helpers import sample_route

import goalward as gw

UNIT_GOAL_POSITIONS = np.array([(0, 0), (1, 0.1), (1.1, 0.8), (0.4, 1.1), (-0.2, 0.6)])


def simulate_polylines(size, speed, rate, noise_std):
    """Return a scene of five goals, 15 tracks of three segments each, and the table of those segments.

    The goals are offset from the tracks' vertices by `size / 100` along each axis.
    """
    rng = np.random.default_rng(0)
    tables = []
    segments = []
    for track_index in range(15):
        track_id = str(track_index)
        goal_stride = 1 + track_index % 2
        goal_indices = (track_index + goal_stride * np.arange(4)) % len(UNIT_GOAL_POSITIONS)
        unit_vertices = UNIT_GOAL_POSITIONS[goal_indices]
        times, positions = sample_route(unit_vertices * size, rate, speed, smooth=False)
        tables.append(gw.Tracks(id=track_id, t=times, positions=rng.normal(positions, noise_std)).to_table())
        unit_lengths = np.linalg.norm(np.diff(unit_vertices, axis=0), axis=1)
        vertex_times = np.append(0, unit_lengths.cumsum()) * size / speed
        for (start_time, end_time), goal_index in zip(pairwise(vertex_times), goal_indices[1:], strict=True):
            segments.append((track_id, start_time, end_time, f"g{goal_index}"))
    goals = [gw.Goal.at(f"g{index}", (position + 0.01) * size) for index, position in enumerate(UNIT_GOAL_POSITIONS)]
    segment_table = pl.DataFrame(segments, ["id", "t_start", "t_end", "goal"], orient="row")
    return gw.Scene(goals), gw.Tracks(pl.concat(tables)), segment_table


def subsample_irregularly(tracks):
    """Keep samples that are 1 to 9 rows apart, as a sports watch does."""
    rows = np.random.default_rng(1).choice([1, 1, 1, 1, 2, 3, 5, 7, 9], len(tracks.t)).cumsum()
    return tracks.select_rows(rows[rows < len(tracks.t)])


@pytest.mark.parametrize(
    ("size", "speed", "rate", "noise_std", "message"),
    [
        pytest.param(500, 5, 0.2, 1, "move at about", id="fast sparse samples resemble outliers"),
        pytest.param(15, 0.04, 1, 0.01, "move at about", id="frame numbers as times resemble drift"),
        pytest.param(0.4, 0.6, 60, 0.001, "agent='hand'", id="scene lies within the arrival radius"),
    ],
)
def test_mismatched_motion_is_rejected_until_a_model_is_fitted(size, speed, rate, noise_std, message):
    scene, tracks, segments = simulate_polylines(size, speed, rate, noise_std)
    for function in (gw.infer_goals, gw.forecast_tracks):
        with pytest.raises(gw.GoalwardError, match=message):
            function(scene, tracks)
    assert message in gw.inspect_tracks(tracks, scene).problems[0]
    beliefs = gw.infer_goals(scene, tracks, model=gw.fit(tracks, scene))
    assert gw.evaluate_goals(beliefs, segments).top1 > 0.85


def test_fast_densely_sampled_motion_is_accepted():
    scene, tracks, segments = simulate_polylines(size=100, speed=5, rate=10, noise_std=0.05)
    assert gw.evaluate_goals(gw.infer_goals(scene, tracks), segments).top1 > 0.6


def test_sensor_drift_leaves_the_belief_unchanged(scene):
    times = np.arange(200.0)
    tracks = pl.concat(pl.DataFrame({"id": index, "t": times, "x": 5 + 0.015 * times, "y": 2.0}) for index in range(10))
    beliefs = gw.infer_goals(scene, tracks).drop("id", "t").to_numpy()
    assert np.ptp(beliefs, axis=0).max() < 0.01


def test_fit_detects_segments_of_hundreds_of_metres():
    scene, tracks, segments = simulate_polylines(size=400, speed=1.3, rate=0.5, noise_std=1)
    assert gw.fit(tracks, scene).summary["legs"] == pytest.approx(len(segments), rel=0.1)


def test_irregular_sampling_preserves_subgoals_and_speed():
    scene, regular_tracks, segments = simulate_polylines(size=400, speed=1.3, rate=1, noise_std=1.5)
    tracks = subsample_irregularly(regular_tracks)
    turns = segments.filter(pl.col("t_start") > 0).select("id", "t_start", t_end="t_start")
    assert gw.evaluate_subgoals(gw.infer_subgoals(tracks).events, turns, tracks, slack=15).f1 > 0.95
    # The default speed of 1.2 m/s lies outside this tolerance.
    assert gw.fit(tracks, scene).agent.speed == pytest.approx(1.3, rel=0.05)


def test_irregular_sampling_rarely_restarts_the_track():
    scene, regular_tracks, _ = simulate_polylines(size=400, speed=1.3, rate=1, noise_std=0.5)
    track = subsample_irregularly(regular_tracks.select(["0"]))
    observer = gw.Observer(scene)
    for t, position in zip(track.t, track.positions, strict=True):
        observer.update(t, position)
    restart_count = observer.notes["restart"]
    assert restart_count <= 1
    observer.update(track.t[-1] + 120, track.positions[-1] + 100)
    assert observer.notes["restart"] == restart_count + 1


@pytest.mark.parametrize("goals", [{}, {"door": (20, 0), "desk": (0, 15)}])
def test_constant_low_speed_is_extrapolated(goals):
    speed = 0.3
    horizon = 4.8
    times = np.arange(0, 20, 0.1)
    observer = gw.Observer(gw.Scene(goals))
    for t in times:
        observer.update(t, (speed * t, 0))
    expected = (speed * (times[-1] + horizon), 0)
    assert observer.forecast(horizon=horizon).point[-1] == pytest.approx(expected, abs=0.25)


def test_measurement_noise_is_not_learned_as_motion():
    positions = np.random.default_rng(0).normal(2, 0.02, (6000, 2))
    stationary_track = gw.Tracks(t=np.arange(6000) / 100, positions=positions)
    assert gw.fit(stationary_track).agent.speed == gw.Agent().speed
    assert "visits=0" in repr(gw.report(stationary_track))
