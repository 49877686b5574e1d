"""The choice of columns, and the repair or rejection of input that is implausible as tracks."""

import numpy as np
import polars as pl
import pytest

import goalward as gw
from goalward.batch import recording


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_walk(y=1.0, slope=0.0, start_time=0.0, row_count=30):
    steps = np.arange(row_count)
    return pl.DataFrame({"t": start_time + 0.4 * steps, "x": 1 + 0.5 * steps, "y": y + slope * steps})


def read_table(table, **options):
    table.write_csv("tracks.csv")
    return gw.read_tracks("tracks.csv", **options)


def get_track_sizes(tracks):
    return dict(zip(tracks.ids, np.diff(tracks.offsets).tolist(), strict=True))


@pytest.mark.parametrize("name", ["user_id", "uid", "Subject"])
def test_id_that_numbers_rows_yields_to_another_candidate(name):
    table = pl.concat(create_walk(y).with_columns(pl.lit(f"u{y}").alias(name)) for y in (1, 5))
    assert get_track_sizes(read_table(table.with_row_index("id"))) == {"u1": 30, "u5": 30}


def test_plausible_id_outranks_user_id():
    table = pl.concat(create_walk(y).with_columns(id=y, user_id=9) for y in (1, 5))
    assert get_track_sizes(read_table(table)) == {"1": 30, "5": 30}


def test_one_sample_per_id_is_rejected_until_columns_are_specified():
    table = create_walk().with_row_index("id").with_columns(note=pl.lit("a"))
    with pytest.raises(gw.GoalwardError, match=r"tracks\.csv: .*30 tracks for 30 samples.*'id': ''.*'note'"):
        read_table(table)
    assert len(read_table(table, columns={"id": ""})) == 1
    assert len(read_table(table, columns={"id": "id"})) == 30


def test_one_file_per_time_step_is_not_one_sample_per_id():
    for step in range(3):
        pl.DataFrame({"id": range(12), "t": step, "x": range(12), "y": step}).write_csv(f"{step}.csv")
    assert np.diff(gw.read_tracks(".").offsets).tolist() == [3] * 12


@pytest.mark.parametrize("id_columns", [{"icao24": "4b1a"}, {"hex": "4b1a"}, {}])
def test_course_named_track_is_not_an_id(id_columns):
    steps = np.arange(30)
    columns = {"t": 10 * steps, "lon": 8 + steps / 100, "lat": 47.0, "track": 89 + steps // 10}
    assert len(read_table(pl.DataFrame(columns | id_columns))) == 1
    assert len(read_table(pl.DataFrame(columns | {"track": steps // 10}))) == 3


def test_constant_position_is_rejected_until_columns_are_specified():
    table = create_walk().rename({"x": "head_x"}).with_columns(x=2)
    with pytest.raises(gw.GoalwardError, match=r"same position in the columns 'x', 'y'.*'head_x'"):
        read_table(table)
    assert len(read_table(table, columns={"x": "x"}).t) == 30


@pytest.mark.parametrize("id_columns", [{"id": 7}, {}])
def test_track_in_two_places_is_rejected(id_columns):
    table = pl.concat([create_walk(1), create_walk(6)]).sort("t").with_columns(**id_columns)
    with pytest.raises(gw.GoalwardError, match=r"several places at the same times.*`columns="):
        read_table(table)


@pytest.mark.parametrize("speed", [0, 1.4])
def test_whole_second_times_are_one_track(speed):
    t = np.arange(300) / 10
    x, y = np.random.default_rng(0).normal(0, 0.01, (2, 300))
    table = pl.DataFrame({"t": t // 1, "x": x + speed * t, "y": y, "speed": speed + y})
    assert read_table(table).positions[:, 0].tolist() == table["x"].to_list()


@pytest.mark.parametrize("name", ["video_frame", "elapsed_time"])
def test_unrecognized_time_column_is_not_replaced_by_row_numbers(name):
    table = create_walk().rename({"t": name})
    with pytest.raises(gw.GoalwardError, match=f"`columns={{'(t|frame)': '{name}'}}`.*`ignore_times=True`"):
        read_table(table, rate=10)
    assert read_table(table, rate=10, ignore_times=True).t[1] == 0.1
    assert read_table(table.with_columns(pl.lit(3).alias(name)), rate=10).t[1] == 0.1


def test_rate_applies_to_frames_beside_times():
    table = create_walk().with_row_index("frame")
    assert read_table(table).t[1] == 0.4
    assert read_table(table, rate=10).t[1] == 0.1


@pytest.mark.parametrize("start_time", [0, 0.13, 5])
def test_clock_restart_starts_new_track(start_time, caplog):
    runs = [create_walk().with_columns(id=1), create_walk(4, start_time=start_time).with_columns(id=1)]
    tracks = read_table(pl.concat([*runs, create_walk().with_columns(id=2)]))
    assert get_track_sizes(tracks) == {"1/1": 30, "1/2": 30, "2": 30}
    assert tracks.positions[:60, 1].tolist() == [1] * 30 + [4] * 30
    assert "1 clock restart" in caplog.text


def test_clock_restart_in_partitioned_recording_is_rejected(monkeypatch):
    monkeypatch.setattr(recording, "MAX_IN_MEMORY_ROWS", 0)
    pl.concat([create_walk(), create_walk(4, start_time=0.1)]).with_columns(id=1).write_parquet("tracks.parquet")
    with pytest.raises(gw.GoalwardError, match="clock of track 1 restarts"):
        gw.Recording("tracks.parquet")


@pytest.mark.parametrize(
    "row_order",
    [np.r_[15:30, 0:15], np.r_[0:30:2, 1:30:2], np.r_[29:-1:-1], np.random.default_rng(0).permutation(30)],
    ids=["swapped halves", "alternate rows", "reversed", "shuffled"],
)
def test_rows_out_of_order_stay_one_track(row_order):
    assert read_table(create_walk()[row_order]).positions[:, 0].tolist() == create_walk()["x"].to_list()


def test_late_rows_of_stationary_agent_stay_one_track():
    t = np.r_[-1, 1:12, 14, 0, 12, 13, 17]
    assert len(gw.Tracks(t=t, x=np.where(t == 0, 5.1, 5), y=1)) == 1


def test_diverging_trials_in_separate_files_are_separate_tracks():
    create_walk(slope=0.05).with_columns(id=1).write_csv("left.csv")
    create_walk(slope=-0.05, start_time=0.01).with_columns(id=1).write_csv("right.csv")
    assert get_track_sizes(gw.read_tracks(".")) == {"left/1": 30, "right/1": 30}


@pytest.mark.parametrize("value", [0, -999])
@pytest.mark.parametrize("rows", [range(12, 18), range(5), range(29, 30)])
def test_placeholder_run_is_skipped_and_counted(value, rows, caplog):
    walk = create_walk(y=9)
    is_lost = pl.int_range(30).is_in(list(rows))
    table = walk.with_columns(pl.when(~is_lost).then(pl.col("x", "y")).otherwise(value))
    assert read_table(table).positions.tolist() == walk.filter(~is_lost).drop("t").to_numpy().tolist()
    assert f"Skipped {len(rows)} row" in caplog.text


def test_stop_at_origin_is_kept():
    x = np.r_[0, 0, 0, 1:6, 4:0:-1, 0, 0, 0, -1:-6:-1]
    assert len(gw.Tracks(t=np.arange(len(x)), x=x, y=0).t) == len(x)


def test_inspection_names_columns_and_merged_files():
    table = create_walk().with_columns(person=1, user_id=2, frame=pl.int_range(30), score=0.9)
    table.head(15).write_csv("a.csv")
    table.tail(15).write_csv("b.csv")
    inspection = gw.inspect_tracks(".")
    assert inspection.facts["files"] == "2 merged: 'a.csv', 'b.csv'"
    assert inspection.facts["columns"] == "id = 'person', t = 't', x = 'x', y = 'y'"
    assert inspection.facts["ignored"] == "'user_id' (could be id); 'frame' (could be frame); 'score'"
    assert "in 2 files into 1 track" in inspection.notes[0]

    table.select("x", "y").write_csv("a.csv")
    columns = gw.inspect_tracks("a.csv", rate=2.5).facts["columns"]
    assert columns == "x = 'x', y = 'y', no id (one track), no time (row numbers replace it)"
