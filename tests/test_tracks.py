"""Construction of `Tracks` from in-memory data, and selection from it."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goalward as gw

COLUMNS = {"id": ["a", "a", "b"], "t": [0, 0.5, 0], "x": [1.5, -2.5, 1004.25], "y": [2.0, 3.0, 5.0]}


def assert_matches_columns(tracks, start_time=0.0):
    assert tracks.ids.to_list() == ["a", "b"]
    assert tracks.offsets.tolist() == [0, 2, 3]
    assert (tracks.t - start_time).tolist() == COLUMNS["t"]
    assert tracks.positions.T.tolist() == [COLUMNS["x"], COLUMNS["y"]]


def test_table_types_give_equal_tracks():
    table = pl.DataFrame(COLUMNS, strict=False)
    pandas_table = pd.DataFrame(COLUMNS)
    for data in (table, table.lazy(), table.to_dict(), pandas_table, pandas_table.set_index(["id", "t"])):
        assert_matches_columns(gw.Tracks(data))


def test_pandas_datetimes_become_epoch_seconds():
    start = pd.Timestamp("2026-01-01", tz=datetime.UTC)
    table = pd.DataFrame(COLUMNS).assign(t=start + pd.to_timedelta(COLUMNS["t"], "s"))
    assert_matches_columns(gw.Tracks(table), start.timestamp())


def test_array_keywords_give_equal_tracks():
    positions = np.column_stack([COLUMNS["x"], COLUMNS["y"]])
    assert_matches_columns(gw.Tracks(**COLUMNS))
    assert_matches_columns(gw.Tracks(id=COLUMNS["id"], t=np.array(COLUMNS["t"]), positions=positions))
    assert_matches_columns(gw.Tracks(id=COLUMNS["id"], frame=[0, 5, 0], positions=positions, rate=10))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"rate": -1}, "`rate` must be greater than 0, got -1"),
        ({"units": "furlong"}, "`units` must be one of .*got 'furlong'"),
        ({"crs": "EPSG:1"}, "`crs` must be a known .*got 'EPSG:1'"),
        ({"crs": 32633, "units": "mm"}, "omit `units`"),
        ({"homography": np.ones((3, 3))}, "`homography` must be finite and invertible"),
        ({"homography": np.eye(2)}, "`homography` must be a 3 by 3"),
        ({"timezone": "Mars/Olympus"}, "`timezone` must be .*got 'Mars/Olympus'"),
        ({"columns": {"speed": "x"}}, "`columns` has the unknown role 'speed'"),
        ({"z": [1]}, "differ in length"),
        ({"data": COLUMNS}, "either `data` or the arrays 't', 'x', 'y'"),
    ],
)
def test_invalid_option_is_named(options, expected_message):
    with pytest.raises(gw.GoalwardError, match=expected_message):
        gw.Tracks(t=[0, 1], x=[0, 1], y=[0, 1], **options)


def test_unknown_keyword_is_rejected():
    with pytest.raises(TypeError, match="'unit'"):
        gw.Tracks(t=[0, 1], x=[0, 1], y=[0, 1], unit="mm")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 5)), min_size=1, max_size=30))
def test_rows_are_grouped_and_sorted_stably(rows):
    table = pl.DataFrame(rows, ["id", "t"], orient="row").with_columns(x=pl.int_range(pl.len()), y=0)
    ids = table["id"].to_list()
    sort_keys = [(ids.index(track_id), t) for track_id, t in rows]
    expected_order = sorted(range(len(rows)), key=sort_keys.__getitem__)
    assert gw.Tracks(table).positions[:, 0].tolist() == expected_order


def test_separate_runs_of_one_id_are_merged():
    run_lengths = [10, 20, 15, 12]
    ids = np.repeat(["a", "b", "a ", "b"], run_lengths)
    rows = np.arange(len(ids))
    tracks = gw.Tracks(id=ids, t=rows, x=rows, y=0)
    assert tracks.ids.to_list() == ["a", "b"]
    assert tracks.offsets.tolist() == [0, 25, 57]
    assert tracks.positions[:, 0].tolist() == [*range(10), *range(30, 45), *range(10, 30), *range(45, 57)]


def test_attribute_columns_of_noisy_track_are_not_taken_for_ids():
    x, y = np.random.default_rng(0).normal(0, 1, (2, 500)).round()
    attributes = {"zone": x > 0, "cell": 10 * x + y, "sensor": np.arange(500) % 2}
    nested_attributes = {"blob": [b"\xff"] * 500, "tags": [[1]] * 500}
    tracks = gw.Tracks(pl.DataFrame({"t": range(500), "x": x, "y": y, **attributes, **nested_attributes}))
    assert tracks.offsets.tolist() == [0, 500]


def test_selection_keeps_sample_columns_aligned():
    tracks = gw.Tracks({**COLUMNS, "cmd_vx": [7, 8, 9]})
    assert tracks.track_indices.tolist() == [0, 0, 1]
    for rows in (slice(1, 3), np.array([1, 2])):
        selection = tracks.select_rows(rows)
        assert selection.to_table().rows() == [("a", 0.5, -2.5, 3), ("b", 0, 1004.25, 5)]
        assert selection.track_indices.tolist() == [0, 1]
        assert selection.commands["vx"].tolist() == [8, 9]
    assert tracks.select(["b"]).to_table().rows() == [("b", 0, 1004.25, 5)]
    with pytest.raises(gw.GoalwardError, match="no track 'c'"):
        tracks.select(["a", "c"])


def test_from_parts_merges_shared_ids():
    tracks = gw.Tracks(COLUMNS)
    parts = [tracks.select_rows(slice(1, 3)), tracks.select_rows(slice(0, 1))]
    assert_matches_columns(gw.Tracks.from_parts(parts))


def test_geopandas_and_movingpandas_objects_keep_their_crs():
    import geopandas
    import movingpandas

    times = pd.date_range("2026-03-01 10:00", periods=4, freq="s")
    points = geopandas.points_from_xy([500_000, 500_001, 500_002, 500_003], [6e6] * 4)
    table = geopandas.GeoDataFrame({"who": ["a", "a", "b", "b"], "t": times}, geometry=points, crs=32633)
    collection = movingpandas.TrajectoryCollection(table, "who", t="t")
    for tracks in (gw.Tracks(table, columns={"id": "who"}), gw.Tracks(collection)):
        assert tracks.ids.to_list() == ["a", "b"]
        assert np.diff(tracks.t).tolist() == [1, 1, 1]
        assert tracks.positions[1].tolist() == [500_001, 6e6]
        assert "UTM zone 33N" in str(tracks.coordinates)
    assert gw.Tracks(collection.trajectories[1]).ids.to_list() == ["b"]

    zoned_table = table.to_crs(4326).assign(t=times.tz_localize("Europe/Oslo"))
    zoned_tracks = gw.Tracks(zoned_table, columns={"id": "who"})
    assert zoned_tracks.units == "degrees"
    assert zoned_tracks.t[0] == times[0].timestamp() - 3600
