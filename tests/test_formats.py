"""GPX, obsmat, TrajNet++, JSON Lines, MOT and headerless files, and fuzzing of every format."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import goalward as gw


@pytest.fixture
def read_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_read(name, contents, **options):
        Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode(errors="replace"))
        return gw.read_tracks(name, **options)

    return write_and_read


def format_gpx_segment(point_count, first_index=0, time_template="2026-03-01T10:{:02}:00Z"):
    points = []
    for index in range(point_count):
        latitude = 46 + (first_index + index) / 2000
        time_element = f"<time>{time_template.format(first_index + index)}</time>" if time_template else ""
        points.append(f'<trkpt lat="{latitude}" lon="14">{time_element}</trkpt>')
    return f"<trkseg>{''.join(points)}</trkseg>"


def encode_gpx(segments_by_name, encoding="UTF-8"):
    body = "".join(f"<trk><name>{name}</name>{segments}</trk>" for name, segments in segments_by_name.items())
    root = '<gpx version="1.1" creator="test" xmlns="http://www.topografix.com/GPX/1/1">'
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{root}{body}</gpx>'.encode(encoding)


def test_gpx_track_joins_its_segments(read_file, caplog):
    segments_by_name = {
        "Tromsø": format_gpx_segment(3) + format_gpx_segment(0) + format_gpx_segment(4, first_index=9),
        "back": format_gpx_segment(5, time_template=None),
    }
    contents = encode_gpx(segments_by_name, encoding="ISO-8859-1")
    tracks = read_file("hike.gpx", contents)
    assert tracks.ids.to_list() == ["Tromsø", "back"]
    assert tracks.has_times.tolist() == [True, False]
    assert tracks.timestamps[[1, -1]].to_list() == ["2026-03-01T10:01:00Z", "4"]
    assert tracks.t[-5:].tolist() == pytest.approx([0, 60, 120, 180, 240])  # the speed of the timed tracks
    assert tracks.positions[1].tolist() == [14, 46.0005]
    assert "1 empty segment" in caplog.text
    assert len(gw.infer_subgoals(tracks).marginals) == 12

    scene = gw.Scene({"hut": (14, 46.02), "car": (14, 45.99)})
    assert set(gw.infer_goals(scene, tracks)["id"]) == {"Tromsø"}
    assert "Skipped 1 track without times" in caplog.text
    assert gw.infer_goals(scene, read_file("hike.gpx", contents, rate=1 / 60))["id"].n_unique() == 2


def test_implausible_gpx_times_need_ignore_times(read_file):
    contents = encode_gpx({"hike": format_gpx_segment(30, time_template="1901-12-13T20:45:52.20{:04}Z")})
    with pytest.raises(gw.GoalwardError, match="`ignore_times=True`"):
        read_file("hike.gpx", contents)
    assert read_file("hike.gpx", contents, ignore_times=True).t.tolist() == list(range(30))


def test_obsmat_uses_fifth_column_as_y_and_annotation_rate(read_file):
    rows = [(780, 1, 8.4, 0, 3.5, 99, 0, 99), (786, 1, 9.1, 0, 3.6, 99, 0, 99), (786, 2, 1, 0, 2, 99, 0, 99)]
    contents = "".join("   " + "   ".join(f"{value:.7e}" for value in row) + "\r\n" for row in rows)
    for name in ("obsmat.txt", "walks.txt"):
        tracks = read_file(name, contents)
        assert tracks.to_table().rows() == [("1", 780, 8.4, 3.5), ("1", 786, 9.1, 3.6), ("2", 786, 1, 2)]
        assert tracks.t[1] - tracks.t[0] == pytest.approx(0.4)
    assert read_file("obsmat.txt", contents, rate=25).t[0] == 780 / 25


def test_trajnet_drops_duplicates_and_predictions_and_counts_fps_in_rows(read_file):
    scenes = [
        {"scene": {"id": index, "p": 5, "s": 10 * index, "e": 10 * index + 20, "fps": 2.5, "tag": [1, []]}}
        for index in (0, 1)
    ]
    samples = [{"track": {"f": frame, "p": 5, "x": frame / 20, "y": 1}} for frame in (0, 10, 20, 10, 20, 30)]
    prediction = {"track": {"f": 40, "p": 5, "x": 9, "y": 9, "prediction_number": 0, "scene_id": 1}}
    tracks = read_file("biwi.ndjson", "\n".join(map(json.dumps, [*scenes, *samples, prediction])))
    assert tracks.t.tolist() == pytest.approx([0, 0.4, 0.8, 1.2])
    assert tracks.to_table().rows()[-1] == ("5", 30, 1.5, 1)


def test_trajnet_float_id_equals_integer_id(read_file):
    assert read_file("a.ndjson", '{"track": {"f": 1.0, "p": 5.0, "x": 1, "y": 2}}').ids.to_list() == ["5"]


def test_stream_input_is_readable_as_json_lines(read_file):
    contents = '{"id": "007", "t": 0.50, "x": 1, "y": 2}\n\n{"id": 7, "t": 1, "x": null, "y": 2}\n'
    assert read_file("log.jsonl", contents).to_table().rows() == [("007", 0.5, 1, 2)]


def test_mot_uses_bottom_centre_of_box_and_sequence_rate(read_file):
    Path("MOT17-02/gt").mkdir(parents=True)
    Path("MOT17-02/seqinfo.ini").write_text("[Sequence]\nname=MOT17-02\nframeRate=30\n")
    ground_truth = "1,1,100,200,40,120,1,1,0.8\n2,1,104,200,40,120,1,1,1\n1,2,5,5,10,10,0,7,1\n"
    tracks = read_file("MOT17-02/gt/gt.txt", ground_truth, homography=np.diag([0.01, 0.01, 1]))
    assert tracks.to_table().rows() == [("1", 1, 119, 319), ("1", 2, 123, 319)]
    assert tracks.t[1] == 2 / 30
    assert not read_file("result.txt", "1,3,10,10,4,8,0.9,-1,-1,-1\n").is_timed
    with pytest.raises(gw.GoalwardError, match="detections"):
        read_file("det.txt", "1,-1,10,10,4,8,0.9,-1,-1,-1\n")


def test_mot_accepts_quoted_numbers(read_file):
    tracks = read_file("gt.txt", '"1","1","100","200","40","120","1","1","0.8"\n')
    assert tracks.to_table().rows() == [("1", 1, 119, 319)]


def test_unrecognized_headerless_file_needs_columns(read_file):
    with pytest.raises(gw.GoalwardError, match="no header"):
        read_file("four.txt", "780\t1\t8.46\t3.59\n790\t1\t9.57\t3.79\n")
    tracks = gw.read_tracks("four.txt", columns={"frame": "1", "id": "2", "x": "3", "y": "4"}, rate=25)
    assert tracks.to_table().rows()[1] == ("1", 790, 9.57, 3.79)


CELLS = st.sampled_from(["0", "1", "2", "-1", "7.5", "1e400", "nan", "1e18", "", "x", "0,5", "1."])


@st.composite
def draw_ragged_table(draw):
    delimiter = draw(st.sampled_from(" ,;\t"))
    rows = draw(st.lists(st.lists(CELLS, min_size=1, max_size=10), max_size=4))
    return "\n".join(delimiter.join(row) for row in rows)


@st.composite
def draw_rectangular_table(draw):
    column_count = draw(st.integers(5, 10))
    rows = draw(st.lists(st.lists(CELLS, min_size=column_count, max_size=column_count), max_size=4))
    return "\n".join(",".join(row) for row in rows)


HEADERLESS_FILES = draw_ragged_table() | draw_rectangular_table()

JSON_KEYS = st.sampled_from(["f", "p", "t", "x", "y", "fps", "id", "track", "scene"])
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.floats() | st.text(max_size=3),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(JSON_KEYS, children),
    max_leaves=8,
)
TRAJNET_RECORDS = st.builds(lambda frame, x: {"track": {"f": frame, "p": 1, "x": x, "y": 0}}, JSON_VALUES, JSON_VALUES)
JSON_LINES_FILES = st.lists((JSON_VALUES | TRAJNET_RECORDS).map(json.dumps)).map("\n".join)

GPX_TIMES = CELLS | st.just("2026-03-01T10:00:00Z")
GPX_POINTS = st.builds('<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>'.format, CELLS, CELLS, GPX_TIMES)
GPX_FILES = st.lists(GPX_POINTS, max_size=4).map(
    lambda points: encode_gpx({"a": f"<trkseg>{''.join(points)}</trkseg>"})
)

ARBITRARY_FILES = st.text(max_size=40) | st.binary(max_size=40)


@pytest.mark.parametrize(
    ("name", "file_format", "strategy"),
    [
        ("a.txt", None, HEADERLESS_FILES),
        ("a.txt", "obsmat", HEADERLESS_FILES),
        ("a.txt", "mot", HEADERLESS_FILES),
        ("a.ndjson", None, JSON_LINES_FILES),
        ("a.gpx", None, GPX_FILES),
        ("a.parquet", None, st.just(b"PAR1PAR1")),
        ("a.bag", None, st.binary(max_size=60).map(lambda body: b"#ROSBAG V2.0\n" + body)),
        ("a.mcap", None, st.binary(max_size=60).map(lambda body: b"\x89MCAP0\r\n" + body)),
    ],
    ids=["headerless", "obsmat", "mot", "ndjson", "gpx", "parquet", "bag", "mcap"],
)
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_arbitrary_input_gives_valid_tracks_or_goalward_error(read_file, name, file_format, strategy, data):
    try:
        tracks = read_file(name, data.draw(strategy | ARBITRARY_FILES), format=file_format)
    except gw.GoalwardError as error:
        assert str(error).startswith(name)  # noqa: PT017
    else:
        assert np.isfinite(tracks.t).all()
        assert np.isfinite(tracks.positions[:, :2]).all()
        assert tracks.offsets[-1] == len(tracks.t) == len(tracks.timestamps) > 0
