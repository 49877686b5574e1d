"""Forecasts learn what earlier tracks did next, and how far earlier forecasts missed."""

import pickle

import numpy as np
import polars as pl
import pytest
from helpers import sample_route

import goalward as gw
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.forecasting.site_memory import SiteMemory
from goalward.model.forecast_memory import MAX_ENTRIES

UTM_OFFSET = np.array([512_000.0, 5_412_000.0])
TURNING_ROUTE = [(0, 0), (10, 0), (10, 10)]
QUERY_ROW = 16  # 1.7 m before the turn


def create_turning_tracks(count, offset=(0, 0)):
    """Return tracks that follow one another round a corner which nothing in the scene explains."""
    rng = np.random.default_rng(0)
    times, positions = sample_route(TURNING_ROUTE, rate=2.5, smooth=False)
    tables = []
    for index in range(count):
        x, y = (rng.normal(positions + rng.normal(0, 0.1, 2), 0.02) + offset).T
        tables.append(pl.DataFrame({"id": str(index), "t": times + 20 * index, "x": x, "y": y}))
    return pl.concat(tables)


def compute_final_error(table, **options):
    """Return the error at 4.8 s of the last track's forecast before the turn."""
    track = table.filter(pl.col("id") == table["id"][-1])
    points = gw.forecast_tracks(None, table, at=track[QUERY_ROW], **options)
    return np.linalg.norm(points["x", "y"].to_numpy()[-1] - track["x", "y"].to_numpy()[QUERY_ROW + 12])


@pytest.mark.parametrize("offset", [(0, 0), UTM_OFFSET])
def test_learning_anticipates_usual_turn(offset):
    table = create_turning_tracks(30, offset)
    assert compute_final_error(table) > 5
    assert compute_final_error(table, learn=True) < 1.5


def test_fit_stores_memory_that_survives_saving(tmp_path):
    table = create_turning_tracks(30, UTM_OFFSET)
    model = gw.fit(table.filter(pl.col("id") != "29"))
    model.save(tmp_path / "model.json")
    last_track = table.filter(pl.col("id") == "29")
    error = compute_final_error(last_track, model=model)
    assert error < 1.5
    assert compute_final_error(last_track, model=tmp_path / "model.json") == error


def test_entry_holds_position_velocities_and_displacements():
    crowd = gw.Crowd(learn=True)
    for t in np.arange(0, 7, 0.3):
        crowd.update(t, ["a"], [(5 + t, 2 - 0.5 * t)])
    memory = crowd._state.memory.to_parameters()
    assert memory.origin == pytest.approx((5.9, 1.55))
    velocity = np.array([1, -0.5])
    expected = np.concatenate([0.9 * velocity, velocity, velocity, 1.6 * velocity, 3.2 * velocity, 4.8 * velocity])
    assert len(memory.entries) == 2
    np.testing.assert_allclose(memory.entries[1], expected, atol=0.006)


def test_memory_is_bounded_and_keeps_newest_entries():
    crowd = gw.Crowd(learn=True, neighbours=False)
    rows = np.arange(500.0)
    for t in np.arange(0, 60, 0.8):
        crowd.update(t, rows, np.column_stack([np.full(len(rows), t), rows]))
    memory = crowd._state.memory.to_parameters()
    assert len(memory.entries) == MAX_ENTRIES
    assert (np.diff(memory.entries[:, 0]) >= 0).all()
    assert memory.entries[-1, 0] + memory.origin[0] == pytest.approx(59.2 - 4.8, abs=0.01)
    np.testing.assert_array_equal(SiteMemory(PriorUnits(1, 1), memory, False).to_parameters().entries, memory.entries)


def test_learning_calibrates_spread():
    """These agents turn by up to a right angle every 5 s, which is far more than pedestrians do."""
    rng = np.random.default_rng(0)
    times = np.arange(300) * 0.4
    tables = []
    for index in range(30):
        turns = rng.uniform(-np.pi / 2, np.pi / 2, len(times)) * (rng.random(len(times)) < 0.08)
        x = 1000 * index + 0.52 * np.cos(turns.cumsum()).cumsum()
        y = 0.52 * np.sin(turns.cumsum()).cumsum()
        tables.append(pl.DataFrame({"id": index, "t": times, "x": x, "y": y}))
    table = pl.concat(tables)
    queries = table.filter(pl.col("t") > 60).gather_every(5)
    assert gw.evaluate_forecasts(None, table, at=queries)["in_90"][-1] < 0.83
    assert 0.86 < gw.evaluate_forecasts(None, table, at=queries, learn=True)["in_90"][-1] < 0.94


def test_learning_crowd_pickles_with_its_memory():
    crowds = [gw.Crowd(learn=True)]
    for index, (track_id, t, *position) in enumerate(create_turning_tracks(6).iter_rows()):
        if index == 100:
            crowds.append(pickle.loads(pickle.dumps(crowds[0])))
        for crowd in crowds:
            crowd.update(t, [track_id], [position])
    np.testing.assert_array_equal(crowds[0].forecast().paths, crowds[1].forecast().paths)


def test_learning_rejects_planned_path_methods():
    with pytest.raises(gw.GoalwardError, match=r"`learn=True` needs planar tracks.*3 coordinates"):
        gw.Crowd(gw.Scene({"cup": (1, 0, 0)}), learn=True)
