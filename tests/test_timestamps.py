"""Epoch units, date formats, time zones and the times in annotation files."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import goalward as gw
from goalward.io.annotations import read_intervals
from goalward.io.tracks.reader import TrackReader
from goalward.tables.timestamps import Clock, TimestampParser

NEW_YEAR_SECONDS = 1767225600


@pytest.mark.parametrize(
    ("first_time", "second_time", "rate", "expected_start"),
    [
        ("1767225600", "1767225600.5", None, NEW_YEAR_SECONDS),
        ("1767225600000", "1767225600500", None, NEW_YEAR_SECONDS),
        ("1767225600000000", "1767225600500000", None, NEW_YEAR_SECONDS),
        ("1767225600000000001", "1767225600500000001", None, NEW_YEAR_SECONDS),
        ("2026-01-01T00:00:00Z", "2026-01-01T01:00:00.5+01:00", None, NEW_YEAR_SECONDS),
        ("2026-01-01 00:00:00", "2026-01-01 00:00:00.500", None, NEW_YEAR_SECONDS),
        ("14:00:00", "14:00:00.5", None, 14 * 3600),
        ("10", "25", 30, 1 / 3),
    ],
)
def test_times_are_parsed_and_raw_text_is_kept(tmp_path, first_time, second_time, rate, expected_start):
    path = tmp_path / "tracks.csv"
    path.write_text(f"id,t,x,y\na,{second_time},-2.5,3\na,{first_time},1.5,2\nb,{first_time},4,5\n")
    expected_seconds = pytest.approx([expected_start, expected_start + 0.5, expected_start], abs=1e-6, rel=0)
    tracks = TrackReader.from_options(rate=rate, keep_raw_timestamps=True).read_files([path])
    assert tracks.t.tolist() == expected_seconds
    assert tracks.positions.tolist() == [[1.5, 2], [-2.5, 3], [4, 5]]
    assert tracks.raw_timestamps.to_list() == [first_time, second_time, first_time]
    assert gw.read_tracks(path, rate=rate).t.tolist() == expected_seconds


@pytest.mark.parametrize(
    ("value", "rate", "expected_seconds"),
    [
        (12.5, None, 12.5),
        ("1767225600500", None, NEW_YEAR_SECONDS + 0.5),
        ("2026-01-01T01:00:00.5+01:00", None, NEW_YEAR_SECONDS + 0.5),
        ("2026-01-01 00:00:00", None, NEW_YEAR_SECONDS),
        (15, 30, 0.5),
    ],
)
def test_timestamp_parser_converts_single_values(value, rate, expected_seconds):
    assert TimestampParser(rate).parse(value) == expected_seconds


@pytest.mark.parametrize(
    ("header", "first_time", "second_time"),
    [
        ("time", "12.05.2026 23:59:59", "13.05.2026 00:00:01"),
        ("time", "12/05/2026 23:59:59", "13/05/2026 00:00:01"),
        ("time", "5/12/2026 11:59:59 PM", "5/13/2026 12:00:01 AM"),
        ("Date,Time", "2026-05-12,23:59:59", "2026-05-13,00:00:01"),
        ("Date,Time", "5/12/2026,11:59:59 PM", "5/13/2026,12:00:01 AM"),
        ("date", "2026-05-12 23:59:59", "2026-05-13 00:00:01"),
    ],
)
def test_regional_date_formats_are_parsed(tmp_path, header, first_time, second_time):
    path = tmp_path / "tracks.csv"
    path.write_text(f"{header},x,y\n{first_time},0,0\n{second_time},1,1\n")
    midnight = datetime(2026, 5, 13, tzinfo=UTC).timestamp()
    assert gw.read_tracks(path).t.tolist() == [midnight - 1, midnight + 1]


def create_local_time_table(start, minutes, track_id="a"):
    """Return a track in Oslo's local time whose x is the number of minutes since `start`."""
    instants = [start + timedelta(minutes=minute) for minute in minutes]
    times = [instant.astimezone(ZoneInfo("Europe/Oslo")).strftime("%Y-%m-%d %H:%M:%S") for instant in instants]
    return pl.DataFrame({"id": track_id, "t": times, "x": [float(minute) for minute in minutes], "y": 0.0})


@pytest.mark.parametrize("start", [datetime(2026, 3, 29, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)])
def test_daylight_saving_transition_needs_timezone(start):
    # The transition is at minute 60. In October, the minutes 0 to 120 have ambiguous local times.
    minutes_by_id = {"across": range(-30, 150), "ends before": range(-30, 40), "starts after": range(70, 150)}
    tables = [create_local_time_table(start, minutes, track_id) for track_id, minutes in minutes_by_id.items()]
    table = pl.concat(tables).sort("x", maintain_order=True)
    with pytest.raises(gw.GoalwardError, match="`timezone`"):
        gw.Tracks(table)
    tracks = gw.Tracks(table, timezone="Europe/Oslo")
    assert (tracks.t - start.timestamp()).tolist() == (60 * tracks.positions[:, 0]).tolist()
    assert tracks.timestamps[0] == table["t"][0]

    parser = TimestampParser(timezone="Europe/Oslo")
    stream_seconds = [parser.parse(t) - start.timestamp() for t in table.filter(id="across")["t"]]
    assert stream_seconds == [60 * minute for minute in minutes_by_id["across"]]


def test_forecast_between_samples_echoes_query_time(run_command):
    create_local_time_table(datetime(2026, 6, 1, 12, tzinfo=UTC), range(5)).write_csv("log.csv")
    Path("at.csv").write_text("id,t\na,2026-06-01T14:02:30\n")
    _, output, _ = run_command("forecast", "log.csv", "--at", "at.csv", "--timezone", "Europe/Oslo")
    assert output.splitlines()[1].startswith("a,2026-06-01T14:02:30,0.4,")


def test_intervals_use_clock_of_tracks(tmp_path):
    path = tmp_path / "legs.csv"
    path.write_text("id,start,end,goal\n007,10,25, cafe\n,,,\n")
    intervals = read_intervals(path, Clock(ticks_per_second=10), with_goals=True)
    assert intervals.to_dicts() == [{"id": "007", "goal": "cafe", "t_start": 1, "t_end": 2.5}]
    path.write_text("id,start,end\na,10,5\n")
    with pytest.raises(gw.GoalwardError, match="line 2, end = '5' is before the start"):
        read_intervals(path, Clock())
