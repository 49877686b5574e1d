"""Delimited text files: dialects, column names, numbers and error messages."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import goalward as gw

REFERENCE_CSV = "id,t,x,y\na,0,1.5,2\na,0.5,-2.5,3\nb,0,1004.25,5\n"
SEMICOLON_CSV = REFERENCE_CSV.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def read_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "tracks [1].csv"  # the brackets must not be expanded as a glob

    def write_and_read(contents, **options):
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return gw.read_tracks(path, **options)

    return write_and_read


def assert_matches_reference(tracks):
    assert tracks.ids.to_list() == ["a", "b"]
    assert tracks.offsets.tolist() == [0, 2, 3]
    assert tracks.t.tolist() == [0, 0.5, 0]
    assert tracks.positions.tolist() == [[1.5, 2], [-2.5, 3], [1004.25, 5]]


DIALECT_VARIANTS = {
    "reference": REFERENCE_CSV,
    "byte-order mark and CRLF": "\ufeff" + REFERENCE_CSV.replace("\n", "\r\n"),
    "CR": REFERENCE_CSV.replace("\n", "\r"),
    "totals row": REFERENCE_CSV + "Total,0.5,1003.25,10\n\n",
    "tabs": REFERENCE_CSV.replace(",", "\t"),
    "spaces": REFERENCE_CSV.replace(",", " "),
    "padding": REFERENCE_CSV.replace(",", ", "),
    "decimal commas": SEMICOLON_CSV,
    "title and blank rows": 'Tracks of day 3, "hall\n\n' + REFERENCE_CSV.replace("\nb", "\n\n,,,\nb") + "\n\n",
    "repeated header": REFERENCE_CSV.replace("\nb", "\nid,t,x,y\nb"),
    "comma grouping": REFERENCE_CSV.replace("1004.25", '"1,004.25"').replace("-", "\N{MINUS SIGN}"),
    "dot grouping": SEMICOLON_CSV.replace("1004", "1.004"),
    "aliases": "Pos_Y,note,Track_ID,Timestamp,POS_X\n3,,a,0.5,-2.5\n5,hi,b,0,1004.25\n2,,a,0,1.5\n",
    "units": "id,time (ms),x [m],y [m]\na,0,1.5,2\na,500,-2.5,3\nb,0,1004.25,5\n",
    "missing values": REFERENCE_CSV + "a,0.7,,\nb,1,NaN,1\nb,2,n/a,1\n",
}


@pytest.mark.parametrize("variant", DIALECT_VARIANTS)
def test_dialect_variant_matches_reference(read_csv, variant):
    assert_matches_reference(read_csv(DIALECT_VARIANTS[variant]))


def test_length_unit_is_read_from_header(read_csv):
    assert read_csv("t,x (mm),y (mm)\n0,1,2\n").units == "mm"
    with pytest.raises(gw.GoalwardError, match="different units"):
        read_csv("t,x (mm),y (cm)\n0,1,2\n")


def test_ids_are_opaque_text(read_csv):
    ids = ["007", "7", "7.0", "人", "NA"]
    rows = "".join(f"{track_id},0,1,1\n" for track_id in ids)
    assert read_csv("id,t,x,y\n" + rows).ids.to_list() == ids


def test_file_without_id_and_time_is_one_untimed_track(read_csv):
    tracks = read_csv("x,y\n1,2\n3,4\n")
    assert tracks.offsets.tolist() == [0, 2]
    with pytest.raises(gw.GoalwardError, match="`rate`"):
        tracks.select_timed_tracks()


def test_rate_assigns_times_per_track(read_csv):
    assert read_csv("id,x,y\na,1,2\nb,1,2\na,3,4\n", rate=4).t.tolist() == [0, 0.25, 0]


def test_columns_option_overrides_aliases(read_csv):
    contents = REFERENCE_CSV.replace("id,t,x", "who,when,e")
    assert_matches_reference(read_csv(contents, columns={"id": "who", "t": "when", "x": "e"}))


def test_unknown_option_is_rejected(read_csv):
    with pytest.raises(TypeError, match="'time_zone'"):
        read_csv(REFERENCE_CSV, time_zone="UTC")


def test_dropped_row_is_counted_under_one_reason(read_csv, caplog):
    assert_matches_reference(read_csv(REFERENCE_CSV + "a,1,,\na,,nan,1\n\na,,1,1\n"))
    assert caplog.messages == ["Skipped 2 rows with no position, 1 row with no time."]


@pytest.mark.parametrize(
    ("contents", "expected_message"),
    [
        ("", "empty"),
        ("id,t,x,y\n", "no samples"),
        ("id,t,x,y\na,,1,1\n", r"1 with no time.*`ignore_times=True`"),
        ("id,t,x\na,0,1\n", "no y column.*`columns="),
        (REFERENCE_CSV.replace("-2.5", "two"), "line 3, x = 'two' is not a number"),
        ('id,t,x,y\na,0,"1,234",5\n', "line 2.*decimal comma or a thousands"),
        ("id,t,x,y\na,0,1,5,2,5\n", "line 2 has more values"),
        ("id,t,x,y,x\na,0,1,5,2\n", "Several columns could be x"),
        ("id,t,x,y\na,01/02/2026 10:00,1,1\na,02/02/2026 10:00,1,1\n", "line 2.*day or the month first.*ISO"),
        ("who,t,x,y\n" + "".join(f"{row % 2},{row // 2},{row},0\n" for row in range(10)), "'who'.*`columns={'id'"),
        ("t,x,y\n" + "".join(f"0,{row},1\n" for row in range(9)), "8 steps take 0 s.*`ignore_times=True`"),
    ],
)
def test_error_names_file_and_cause(read_csv, contents, expected_message):
    with pytest.raises(gw.GoalwardError, match=rf"\.csv: .*{expected_message}"):
        read_csv(contents)


def test_parquet_round_trip_matches_reference(read_csv, tmp_path):
    read_csv(REFERENCE_CSV).to_table().write_parquet(tmp_path / "tracks.parquet")
    assert_matches_reference(gw.read_tracks(tmp_path / "tracks.parquet"))


@given(st.sampled_from(["", "id,t,x,y\n", "t;x;y\n"]), st.text('ax01.,;:-"\n\r\t e', max_size=60))
def test_arbitrary_text_gives_valid_tracks_or_goalward_error(read_csv, header, body):
    try:
        tracks = read_csv(header + body)
    except gw.GoalwardError:
        return
    assert np.isfinite(tracks.positions).all()
    assert all((np.diff(tracks.t[rows]) >= 0).all() for rows in tracks.iter_row_slices())


def create_trial_table(start_times=(0, 0.013, 0.031)):
    """Return three trials of each of two people, with a clock that restarts for every trial."""
    rows = [
        (person, trial, start_time + step / 10, 0.1 * step, 3 * trial + 0.01 * step)
        for person in ("ann", "bo")
        for trial, start_time in enumerate(start_times)
        for step in range(30)
    ]
    return pl.DataFrame(rows, ["id", "trial", "t", "x", "y"], orient="row")


@pytest.mark.parametrize(
    ("table", "id_column", "track_count"),
    [
        (create_trial_table(), "id+trial", 6),
        (create_trial_table((0, 0, 0)), "id+trial", 6),
        (create_trial_table().filter(id="ann").drop("id"), "trial", 3),
        (create_trial_table().filter(id="ann").with_columns(id=pl.int_range(90)), "trial", 3),
    ],
)
def test_interleaved_tracks_are_rejected_until_id_is_specified(read_csv, table, id_column, track_count):
    with pytest.raises(gw.GoalwardError) as error:
        read_csv(table.write_csv())
    assert f"`columns={{'id': '{id_column}'}}`" in str(error.value)
    tracks = read_csv(table.write_csv(), columns={"id": id_column})
    assert np.diff(tracks.offsets).tolist() == [30] * track_count
