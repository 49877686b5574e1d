"""Tables as trackers and spreadsheets export them: headers, quoting, encodings, compression and workbooks."""

import bz2
import gzip
import lzma
from compression import zstd
from datetime import UTC, date, datetime, time
from pathlib import Path

import pytest
import xlsxwriter

import goalward as gw
from goalward.io.annotations import read_intervals
from goalward.tables import text, workbooks
from goalward.tables.timestamps import Clock

REFERENCE_CSV = "id,t,x,y\nZoë,0,1.5,2\nZoë,0.5,2.5,3\n"
REFERENCE_ROWS = [("Zoë", 0, 1.5, 2), ("Zoë", 0.5, 2.5, 3)]

EXPORTS = {
    "PeTrack": ("# project\n# framerate: 4 fps\n# id frame x/cm y/cm\n1 0 1.5 2\n1 2 2.5 3\n", {}, "cm"),
    "PeTrack with tabs": ("# id frame x/m y/m\n1\t0\t1.5\t2\n1\t2\t2.5\t3\n", {"rate": 4}, "m"),
    "TUM": ("# ground truth\n# timestamp tx ty qx qy\n0 1.5 2 0 0\n0.5 2.5 3 0 0\n", {}, "m"),
    "savetxt with commas": ("# t x y\n0.0e+00,1.5e+00,2.0e+00\n5.0e-01,2.5e+00,3.0e+00\n", {}, "m"),
    "final comment": ("# t x y\n0 1.5 2\n0.5 2.5 3\n# end of the run\n", {}, "m"),
    "NUL padding": ("t,x,y\n0,1.5,2\n0.5,2.5,3\n\0\0\0\0", {}, "m"),
    "time zone named tz": ("t,x,y,tz\n0,1.5,2,UTC\n0.5,2.5,3,UTC\n", {}, "m"),
    "coordinate frame": ("frame_id,x,y\nmap,1.5,2\nmap,2.5,3\n", {"rate": 2}, "m"),
    "aligned": ("    t     x    y\n  0.0   1.5    2\n  0.5   2.5    3\n", {}, "m"),
    "TrackMate": (
        "ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME\nSpot ID,Track ID,X,Y,T,Frame\n,,(mm),(mm),(min),\n"
        f"8,0,2.5,3,{0.5 / 60},1\n7,0,1.5,2,0,0\n",
        {},
        "mm",
    ),
    "EthoVision": (
        '"Number of header lines:";"5"\n"Start time";"14.05.2026"\n\n'
        '"Trial time";"Recording time";"X center";"Y center"\n"s";"s";"cm";"cm"\n0;0;1,5;2\n0,2;0,2;"-";"-"\n'
        "0,5;0,5;2,5;3\n",
        {"columns": {"x": "X center"}},
        "cm",
    ),
    "SLEAP": (
        "track,frame_idx,head.x,head.y\n,0,1.5,2\n,5,2.5,3\n",
        {"rate": 10, "columns": {"x": "head.x", "y": "head.y"}},
        "m",
    ),
    "DeepLabCut": (
        "scorer,net,net,net,net\nbodyparts,nose,nose,tail,tail\ncoords,x,y,x,y\n0,9,9,1.5,2\n5,8,8,2.5,3\n",
        {"rate": 10, "columns": {"x": "tail.x", "y": "tail.y"}},
        "m",
    ),
    "DeepLabCut with individuals": (
        "scorer,n,n,n,n\nindividuals,a,a,b,b\nbodyparts,nose,nose,nose,nose\ncoords,x,y,x,y\n0,9,9,1.5,2\n5,8,8,2.5,3\n",
        {"rate": 10, "columns": {"x": "b.x", "y": "b.y"}},
        "m",
    ),
    "repeated names": ("t,x,y,x,y\n0,9,9,1.5,2\n0.5,8,8,2.5,3\n", {"columns": {"x": "x#2", "y": "5"}}, "m"),
    "bare quotes": ('t,x,y,note\n0,1.5,2,5" heel\n\n0.5,2.5,3,"a, ""b"""\n', {}, "m"),
    "title without a header": (
        "Run of May\n0 1.5 2\n0.5 2.5 3\n",
        {"columns": {"t": "1", "x": "2", "y": "3"}},
        "m",
    ),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_workbook(path, rows_by_sheet):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 1, row)


@pytest.mark.parametrize("export", EXPORTS)
def test_export_gives_reference_samples(export):
    contents, options, expected_units = EXPORTS[export]
    Path("export.txt").write_text(contents)
    tracks = gw.read_tracks("export.txt", **options)
    assert len(tracks) == 1
    assert tracks.t.tolist() == pytest.approx([0, 0.5])
    assert tracks.positions.tolist() == [[1.5, 2], [2.5, 3]]
    assert tracks.units == expected_units


@pytest.mark.parametrize(
    ("contents", "options", "expected_message"),
    [
        (EXPORTS["DeepLabCut"][0], {}, r"'tail.x'.*`columns={'x': 'nose.x', 'y': 'nose.y'}`"),
        (EXPORTS["repeated names"][0], {}, "Several columns could be x: 'x#1', 'x#2'"),
        (EXPORTS["repeated names"][0], {"columns": {"x": "x "}}, "refers to 'x '"),
        ('t,x,y,note\n0,1,2,ok\n1,2,3,"open\n2,3,4,ok\n', {}, "line 3 has an unbalanced quote"),
        ("t,x,y\ns,m,m\n0,1,2\n1,two,3\n", {}, r"line 4, x \(m\) = 'two'"),
        ('{\n "path": [\n {"t": 0, "x": 1, "y": 2}\n ]\n}\n', {}, "JSON or XML, not a table.*GPX"),
        ('[{"t":0,"x":1,"y":2},{"t":1,"x":2,"y":2}]', {}, "JSON or XML, not a table"),
        ("hour,min,sec,x,y\n9,0,59,1,2\n9,1,0,2,2\n", {}, "time is split into 'hour', 'min'"),
        (REFERENCE_CSV, {"encoding": "ascii"}, "not valid ascii text.*`encoding`"),
        (REFERENCE_CSV, {"encoding": "rot13"}, "`encoding` must be"),
    ],
)
def test_error_names_cause_and_remedy(contents, options, expected_message):
    Path("export.txt").write_text(contents)
    with pytest.raises(gw.GoalwardError, match=expected_message):
        gw.read_tracks("export.txt", **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("leading_row_count", [0, 20_000])
def test_encoding_is_detected_anywhere_in_file(encoding, leading_row_count):
    leading_rows = "".join(f"a,{row},{row},1\n" for row in range(leading_row_count))
    Path("a.csv").write_text(REFERENCE_CSV.replace("\n", "\n" + leading_rows, 1), encoding)
    assert gw.read_tracks("a.csv").to_table().rows()[-2:] == REFERENCE_ROWS


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_compressed_files_are_found_and_read(suffix, module):
    for name in ("a", "b"):
        Path(f"{name}.csv.{suffix}").write_bytes(module.compress("t,x,y\n0,1.5,2\n".encode("utf-16")))
    assert gw.read_tracks(".").to_table().rows() == [("a", 0, 1.5, 2), ("b", 0, 1.5, 2)]
    Path(f"c.csv.{suffix}").write_bytes(module.compress(REFERENCE_CSV.encode())[:-9])
    with pytest.raises(gw.GoalwardError, match=f"not a valid .{suffix} file"):
        gw.read_tracks(".")


def test_decompressed_size_is_limited(monkeypatch):
    monkeypatch.setattr(text, "MAX_DECOMPRESSED_BYTES", 1000)
    monkeypatch.setattr(workbooks, "MAX_DECOMPRESSED_BYTES", 1000)
    Path("a.csv.gz").write_bytes(gzip.compress(b"0" * 1001))
    write_workbook("a.xlsx", {"empty": []})
    for name in ("a.csv.gz", "a.xlsx"):
        with pytest.raises(gw.GoalwardError, match="exceeds the limit"):
            gw.read_tracks(name)


def test_workbook_gives_tracks_from_every_matching_sheet():
    header = ["Date", "Time", "x", "y"]
    first_rows = [["Title"], [], header, [date(2026, 5, 14), time(9, 0, 1, 500_000), 1.5, 2]]
    second_rows = [header, [date(2026, 5, 15), time(9), 3, 4]]
    write_workbook("day.xlsx", {"notes": [["Recorded indoors"]], "ann": first_rows, "bo": second_rows, "empty": []})
    tracks = gw.read_tracks("day.xlsx")
    assert tracks.ids.to_list() == ["day/ann", "day/bo"]
    assert (tracks.t - datetime(2026, 5, 14, 9, tzinfo=UTC).timestamp()).tolist() == [1.5, 86_400]
    assert tracks.positions.tolist() == [[1.5, 2], [3, 4]]


def test_workbook_errors_name_row_or_file():
    write_workbook("legs.xlsx", {"legs": [[], ["id", "start", "end"], [7, 1, 2.5], ["007", 3, "late"]]})
    with pytest.raises(gw.GoalwardError, match="line 4, end = 'late'"):
        read_intervals("legs.xlsx", Clock())
    Path("text.xlsx").write_text(REFERENCE_CSV)
    with pytest.raises(gw.GoalwardError, match=r"text\.xlsx: this is not a valid workbook"):
        gw.read_tracks("text.xlsx")


def test_encoding_and_time_format_flags_apply_to_query_table(run_command):
    rows = "".join(f"Łucja,01/02/26 10:00:0{second},{second},0\n" for second in range(5))
    Path("tracks.csv").write_text("id,t,x,y\n" + rows, "cp1250")
    Path("at.csv").write_text("id,t\nŁucja,01/02/26 10:00:03\n", "cp1250")
    flags = ["--encoding", "cp1250", "--time-format", "%m/%d/%y %H:%M:%S"]
    _, output, stderr = run_command("forecast", "tracks.csv", "--at", "at.csv", *flags)
    assert output.splitlines()[1].startswith("Łucja,01/02/26 10:00:03,0.4,3."), stderr
    assert gw.read_tracks("tracks.csv").ids[0] != "Łucja"  # the flag ends with the command


def test_mot_ground_truth_keeps_pedestrians_in_zero_based_pixels():
    Path("gt.txt").write_text(
        'Title,,,,,,,,\n1,1,"1,011.0",21,10,30,1,1,1\n' + "1,2,50,50,10,30,1,12,1\n1,3,70,50,10,30,0,1,1\n"
    )
    assert gw.read_tracks("gt.txt").to_table().rows() == [("1", 1, 1015, 50)]
