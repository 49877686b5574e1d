"""`Observer`, `Crowd` and `infer_goals` agree, and convert and validate their input."""

import gc
import sys
import tracemalloc

import numpy as np
import polars as pl
import pyproj
import pytest
from helpers import LIFT_ROUTE, compute_total_variation, infer_beliefs, sample_route

import goalward as gw
from goalward.inference.registry import METHODS


@pytest.mark.parametrize("method", ["auto", "open", "greedy", "amnesic", "memory", "cost-difference"])
def test_observer_matches_batch(scene, simulation, method):
    tracks = simulation.tracks.select(["agent2", "agent5"])
    expected = gw.infer_goals(scene, tracks, method=method)
    assert expected.columns == ["id", "t", *(f"p_{name}" for name in scene.names), "p_other"]
    observer = gw.Observer(scene, method=method)
    actual = []
    for rows in tracks.iter_row_slices():
        observer.reset()
        for sample in zip(tracks.t[rows], tracks.positions[rows], strict=True):
            actual.append(list(observer.update(*sample).values()))
    np.testing.assert_allclose(actual, expected.drop("id", "t"), atol=1e-12)


@pytest.mark.parametrize("copy_count", [1, 3])  # below and above the largest buffered frame
def test_crowd_matches_batch(scene, simulation, copy_count):
    table = simulation.tracks.to_table().filter(pl.col("t") < 6)
    table = pl.concat([table.with_columns(id=pl.col("id") + f"/{index}") for index in range(copy_count)])
    expected = gw.infer_goals(scene, table).sort("t", "id")
    crowd = gw.Crowd(scene)
    frames = table.sort("t", "id").partition_by("t")
    actual = [crowd.update(frame["t"][0], frame["id"], frame["x", "y"]).probabilities for frame in frames]
    np.testing.assert_allclose(np.vstack(actual), expected.drop("id", "t"), atol=1e-12)


def test_result_is_independent_of_workers_and_batch_size(scene, simulation, monkeypatch):
    expected = gw.infer_goals(scene, simulation.tracks, workers=1)
    monkeypatch.setitem(METHODS, "lattice", METHODS["lattice"]._replace(batch_size=500))
    actual = gw.infer_goals(scene, simulation.tracks, workers=3)
    assert actual["p_other"].n_chunks() > expected["p_other"].n_chunks()
    assert actual.equals(expected)


def test_belief_is_mapping(scene):
    observer = gw.Observer(scene)
    for sample in zip(*sample_route(LIFT_ROUTE), strict=True):
        belief = observer.update(*sample)
    assert belief.best == "lift"
    assert belief["lift"] > 0.9
    assert sum(belief[name] for name in scene.names) + belief.other == pytest.approx(1)
    assert dict(belief)["other"] == belief.other


def test_late_and_repeated_samples_are_skipped_and_clock_reset_restarts(scene):
    observer = gw.Observer(scene)
    t, positions = sample_route(LIFT_ROUTE)
    first_pass = [observer.update(*sample) for sample in zip(t, positions, strict=True)]
    assert first_pass[0] != first_pass[-1]
    assert observer.update(t[-1], (15, 8)) == first_pass[-1]
    assert observer.update(t[-5], positions[-5]) == first_pass[-1]
    assert observer.update(t[-1] + 0.1, (np.nan, 1)) == first_pass[-1]
    assert [observer.update(*sample) for sample in zip(t, positions, strict=True)] == first_pass
    assert observer.notes == {"skipped spike": 0, "skipped late sample": 1, "restart": 1}


@pytest.mark.parametrize("position", [[4, 3], np.array([4, 3], np.float32), (4.0, 3.0, 1.7)])
def test_update_accepts_any_sequence(scene, position):
    observer = gw.Observer(scene)
    observer.update(0, (3, 3))
    expected = infer_beliefs(scene, [0, 1], [(3, 3), (4, 3)])[1]
    np.testing.assert_array_equal(observer.update(1, position).probabilities, expected)


@pytest.mark.parametrize(("t", "position"), [(0, (1,)), (0, None), ("noon", (1, 1)), (0, ("a", "b"))])
def test_update_rejects_malformed_sample(scene, t, position):
    with pytest.raises(gw.GoalwardError, match="`position`"):
        gw.Observer(scene).update(t, position)


@pytest.mark.parametrize(("units", "factor"), [("mm", 1000), ("ft", 1 / 0.3048)])
@pytest.mark.parametrize("is_scene_scaled", [True, False])
def test_units_are_converted(scene, units, factor, is_scene_scaled):
    t, positions = sample_route(LIFT_ROUTE)
    expected = infer_beliefs(scene, t, positions)
    if is_scene_scaled:
        scene = scene.apply_transform(lambda points: points * factor, lambda _: factor)
    actual = gw.infer_goals(scene, gw.Tracks(t=t, positions=positions * factor, units=units))
    assert compute_total_variation(actual.drop("id", "t").to_numpy(), expected).max() < 1e-3


def test_geographic_coordinates_cross_date_line(scene):
    projection = pyproj.Proj(proj="aeqd", lon_0=180, lat_0=-17, x_0=11, ellps="WGS84")

    def convert_to_degrees(points):
        return np.column_stack(projection(*points.T, inverse=True))

    t, positions = sample_route(LIFT_ROUTE)
    degrees = convert_to_degrees(positions)
    unwrapped_scene = scene.apply_transform(lambda points: convert_to_degrees(points) % (360, -360), lambda _: 1)
    goals = [goal.apply_transform(convert_to_degrees, 1) for goal in scene.goals]
    geographic_scene = unwrapped_scene.with_goals(goals)
    table = gw.infer_goals(geographic_scene, gw.Tracks(t=t, lon=degrees[:, 0], lat=degrees[:, 1]))
    actual = table.drop("id", "t").to_numpy()
    assert compute_total_variation(actual, infer_beliefs(scene, t, positions)).max() < 0.02
    observer = gw.Observer(geographic_scene, units="degrees")
    live = [observer.update(*sample).probabilities for sample in zip(t, degrees, strict=True)]
    np.testing.assert_allclose(live, actual)


@pytest.mark.parametrize(
    ("time_factor", "length_factor", "offset", "message"),
    [
        (1, 1000, 0, "off the floor.*`units`"),
        (1, 1, 500, "one frame"),
        (1000, 1, 0, "`rate`"),
        (1 / 60, 1, 0, "`units`.*`agent`"),
    ],
)
def test_tracks_in_wrong_frame_or_unit_are_rejected(scene, time_factor, length_factor, offset, message):
    t, positions = sample_route(LIFT_ROUTE)
    with pytest.raises(gw.GoalwardError, match=message):
        infer_beliefs(scene, t * time_factor, positions * length_factor + offset)


def test_ids_expire_and_memory_is_bounded(scene):
    crowd = gw.Crowd(scene, expiry=2)
    allocated_bytes = []
    tracemalloc.start()
    for frame in range(4000):
        frame_beliefs = crowd.update(frame / 10, range(frame, frame + 10), np.linspace((9, 9), (8, 8), 10))
        if frame in (500, 3999):
            gc.collect()
            sys._clear_internal_caches()  # they are bounded, but fill slowly with the names that Numba looks up
            allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(crowd) < 40
    assert allocated_bytes[1] < allocated_bytes[0] + 20_000
    assert frame_beliefs[4008].other == pytest.approx(0.1)
