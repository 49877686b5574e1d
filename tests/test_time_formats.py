"""`time_format`, dates in text, and times and ids that several files or partitions must agree on."""

import uuid
from datetime import UTC, datetime, time
from pathlib import Path

import polars as pl
import pytest

import goalward as gw
from goalward.batch import recording
from goalward.io.annotations import read_intervals

START_SECONDS = datetime(2026, 5, 14, 9, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["in memory", "partitioned"])
def read_recording(request, monkeypatch):
    if request.param == "partitioned":
        monkeypatch.setattr(recording, "MAX_IN_MEMORY_ROWS", 0)
    return lambda path, **options: gw.Recording(path, **options).sample()


def write_times(header, times, path="tracks.csv"):
    rows = "".join(f"a;{t};{index};1\n" for index, t in enumerate(times))
    Path(path).write_text(f"id;{header};x;y\n{rows}")
    return path


def write_parquet(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).with_columns(x=pl.int_range(pl.len()), y=1.0).write_parquet(path)


@pytest.mark.parametrize(
    ("header", "first_time", "second_time", "options"),
    [
        ("t", "14 May 2026 09:00", "14 May 2026 09:01", {}),
        ("t", "14-MAY-26 09:00:00", "14-MAY-26 09:01:00", {}),
        ("t", "May 14, 2026, 9:00 AM", "May 14, 2026, 9:01 AM", {}),
        ("t", "Thu, 14 May 2026 09:00:00 GMT", "Thu, 14 May 2026 09:01:00 GMT", {}),
        ("t", "Thu May 14 09:00:00 2026", "Thu May 14 09:01:00 2026", {}),
        ("t", "5/14/26 9:00", "5/14/26 9:01", {}),
        ("t", "14.05.26 09:00", "14.05.26 09:01", {}),
        ("t", "20260514T090000Z", "20260514T090100Z", {}),
        ("t", "26-05-14 09:00", "26-05-14 09:01", {"time_format": "ymd"}),
        ("t", "14|05|26 09h00", "14|05|26 09h01", {"time_format": "%d|%m|%y %Hh%M"}),
        ("t", "20260514090000", "20260514090100", {"time_format": "%Y%m%d%H%M%S"}),
        ("t", "46156.375", "46156.37569444444", {"time_format": "excel"}),
        ("t", "46156.5", "46156.50069444444", {"time_format": "excel", "timezone": "Europe/Athens"}),
        ("t", "29645820", "29645821", {"time_format": "min"}),
        ("tracked_at", "2026-05-14 09:00:00", "2026-05-14 09:01:00", {}),
        ("date;time", "2026-05-14;09:00:00", "2026-05-14;09:01:00", {}),
        ("date;time", "20260514;09:00", "20260514;09:01", {}),
        ("date;time", "14/05/26;09:00:00", "14/05/26;09:01:00", {"time_format": "%d/%m/%y"}),
        ("day;hour", "2026-05-14;09:00", "2026-05-14;09:01", {"columns": {"t": "day+hour"}}),
    ],
)
def test_time_format_gives_expected_instants(header, first_time, second_time, options):
    tracks = gw.read_tracks(write_times(header, [first_time, second_time]), **options)
    assert (tracks.t - START_SECONDS).tolist() == pytest.approx([0, 60], abs=1e-4)


@pytest.mark.parametrize(
    ("header", "fraction", "options"),
    [
        ("secs;nsecs", 50_000_000, {}),
        ("header.stamp.sec;header.stamp.nanosec", 50_000_000, {}),
        ("time_sec;time_usec", 50_000, {}),
        ("a;msec", 50, {"columns": {"t": "a+msec"}}),
    ],
)
def test_seconds_and_fraction_are_joined(header, fraction, options):
    tracks = gw.read_tracks(write_times(header, ["7;0", f"7;{fraction}", "8;0"]), **options)
    assert tracks.t.tolist() == [7, 7.05, 8]


def test_unrelated_milliseconds_are_not_a_fraction():
    assert gw.read_tracks(write_times("time;frame_time_ms", ["7;30", "8;40"])).t.tolist() == [7, 8]


def test_unnamed_duration_column_is_the_time():
    elapsed_times = pl.Series([0, 500]).cast(pl.Duration("ms"))
    assert gw.Tracks(pl.DataFrame({"elapsed": elapsed_times, "x": [0, 1], "y": 0})).t.tolist() == [0, 0.5]


def test_minutes_and_seconds_pattern_needs_no_hour():
    assert gw.read_tracks(write_times("t", ["00:59.5", "01:00"]), time_format="%M:%S").t.tolist() == [59.5, 60]


@pytest.mark.parametrize(("prefix", "time_format"), [("2026-05-", None), ("202605", None), ("461", "excel")])
def test_daily_dates_are_times(prefix, time_format):
    tracks = gw.read_tracks(write_times("date", [f"{prefix}{day}" for day in (16, 14, 15)]), time_format=time_format)
    assert tracks.positions[:, 0].tolist() == [1, 2, 0]
    assert tracks.t[1] - tracks.t[0] == 86_400


@pytest.mark.parametrize(
    ("times", "options", "expected_message"),
    [
        (["31-05-15 23:30", "01-06-15 00:30"], {}, "day or the year first.*`time_format='dmy'`"),
        (["46156.375", "46156.37501"], {}, "serial date.*`time_format='excel'`"),
        (["46156.375", "46156.3819444"], {}, "serial date"),
        (["20260514090059", "20260514090100"], {}, "`time_format='%Y%m%d%H%M%S'`"),
        (["9h00", "9h01"], {}, "line 2.*`time_format`"),
        (["14/05/26", "15/05/26"], {"time_format": "%d/%m/%Y"}, "line 2.*does not match"),
        (["1", "2"], {"time_format": "%F %H"}, "`time_format` must be"),
        (["1", "2"], {"time_format": "weeks"}, "`time_format` must be one of"),
        (["2026-05-14", "2026-05-15"], {"rate": -1}, "`rate` must be"),
    ],
)
def test_unclear_times_name_the_option(times, options, expected_message):
    with pytest.raises(gw.GoalwardError, match=expected_message):
        gw.read_tracks(write_times("t", times), **options)


def test_timezone_is_validated_without_times():
    with pytest.raises(gw.GoalwardError, match="`timezone` must be"):
        gw.Tracks(x=[0, 1], y=[0, 1], timezone="Mars/Olympus")


def test_seconds_of_day_are_not_serial_dates():
    assert gw.read_tracks(write_times("t", [46156.375, 46156.385])).t[0] == 46156.375


def test_ambiguous_date_is_accepted_alone_and_resolved_by_other_files():
    write_times("t", ["05/03/2026 09:00", "05/03/2026 09:01"], "a.csv")
    tracks = gw.read_tracks("a.csv")
    assert tracks.t[1] - tracks.t[0] == 60
    Path("legs.txt").write_text("id,t\na,2026-05-03 09:00\n")
    with pytest.raises(gw.GoalwardError, match="`time_format='mdy'`"):
        read_intervals("legs.txt", tracks.clock)

    write_times("t", ["05/05/2026 09:00"], "b.csv")
    with pytest.raises(gw.GoalwardError, match=r"a\.csv.*day or the month first"):
        gw.read_tracks("*.csv")
    write_times("t", ["05/14/2026 09:00"], "c.csv")
    assert (gw.read_tracks("*.csv").t - START_SECONDS).tolist() == [-11 * 86_400, -11 * 86_400 + 60, -9 * 86_400, 0]


@pytest.mark.parametrize(
    ("track_time", "label_time", "options"),
    [
        ("2026-05-14 09:00:00", "09:00:00", {}),
        ("46156.375", "46156.375", {"time_format": "excel"}),
        ("14.05.26", "2026-05-14 09:00", {"time_format": "%d.%m.%y"}),
        ("05/14/26 09:00", "05/14/26 09:00", {}),
        ("2026-05-14 09:00:00", "46156.375", {}),
        ("1778749200", "1778749200000", {}),
    ],
)
def test_labels_use_date_and_format_of_tracks(track_time, label_time, options):
    tracks = gw.read_tracks(write_times("t", [track_time]), **options)
    Path("legs.csv").write_text(f"id,t\na,{label_time}\n")
    assert read_intervals("legs.csv", tracks.clock)["t_start"].to_list() == [START_SECONDS]


def test_parts_with_different_clocks_keep_their_times():
    parts = [gw.Tracks(id=name, frame=[0, 10], x=[0, 1], y=0, rate=rate) for name, rate in (("a", 1), ("b", 20))]
    tracks = gw.Tracks.from_parts(parts)
    assert tracks.t.tolist() == [0, 10, 0, 0.5]
    assert tracks.timestamps.to_list() == [0, 10, 0, 10]
    Path("legs.csv").write_text("id,t\nb,10\n")
    with pytest.raises(gw.GoalwardError, match="differ in their time unit or frame rate"):
        read_intervals("legs.csv", tracks.clock)


def test_nanosecond_timestamps_stay_exact_beside_floats():
    parts = [gw.Tracks(id="a", t=[t], x=0, y=0) for t in (1778749200000000001, 1778749201.5)]
    assert gw.Tracks.from_parts(parts).timestamps.to_list() == ["1778749200000000001", "1778749201.5"]


def test_date_partition_is_joined_with_time_of_day(read_recording):
    for day in (14, 15):
        write_parquet(f"z=1/data/date=2026-05-{day}/0.parquet", id=["a", "a"], time=[time(9), time(9, 1)])
    for path in ("z=1/data", "z=1/data/*/*.parquet", sorted(Path().rglob("*.parquet"))):
        tracks = read_recording(path)
        assert (tracks.t - START_SECONDS).tolist() == [0, 60, 86_400, 86_460]
        assert tracks.axes == ("x", "y")


@pytest.mark.parametrize(
    ("other_ids", "expected_ids"),
    [
        (pl.Series([3, 4], dtype=pl.Int32), [2**62 + 1, 2**62 + 2, 3, 4]),
        (pl.Series([3, 2**63], dtype=pl.UInt64), [str(2**62 + 1), str(2**62 + 2), "3", str(2**63)]),
        (pl.Series([3.0, 4.5]), [str(2**62 + 1), str(2**62 + 2), "3", "4.5"]),
    ],
)
def test_ids_of_different_types_stay_exact(read_recording, other_ids, expected_ids):
    write_parquet("data/a.parquet", id=[2**62 + 1, 2**62 + 2, 3], t=[0, 0, 0])
    write_parquet("data/b.parquet", id=other_ids, t=[1, 1])
    tracks = read_recording("data")
    assert tracks.ids.to_list() == expected_ids
    assert tracks.offsets.tolist() == [0, 1, 2, 4, 5]


def test_binary_ids_become_text(read_recording):
    track_uuid = uuid.UUID(int=2**127 + 255)
    write_parquet("tracks.parquet", id=[track_uuid.bytes, b"ann", b"\xff"], t=[0, 0, 0])
    assert read_recording("tracks.parquet").ids.to_list() == [str(track_uuid), "ann", "ff"]
    assert gw.Tracks(id=[track_uuid], t=[0], x=0, y=0).ids.to_list() == [str(track_uuid)]


def test_partitions_use_columns_chosen_from_first_rows(read_recording):
    write_parquet(
        "tracks.parquet", id=range(12), user_id=[5] * 12, sec=range(1, 13), nanosec=range(0, 60_000_000, 5_000_000)
    )
    tracks = read_recording("tracks.parquet")
    assert tracks.ids.to_list() == [5]
    assert tracks.t[:2].tolist() == [1, 2.005]
