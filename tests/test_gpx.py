"""GPX files as recorders and converters write them."""

import gzip
import re

import pytest

import goalward as gw

NAMESPACE = "http://www.topografix.com/GPX/1/1"


def format_segment(samples, time_template="2026-03-01T10:{:02}:00Z"):
    """Return a <trkseg> for (minute, step) pairs. A step is 0.0005 degrees to the north, and None is no time."""
    points = []
    for minute, step in samples:
        time_element = "" if minute is None else f"<time>{time_template.format(minute)}</time>"
        points.append(f'<trkpt lat="{46 + step / 2000}" lon="14">{time_element}</trkpt>')
    return f"<trkseg>{''.join(points)}</trkseg>"


def format_gpx(*segments):
    return f'<?xml version="1.0"?><gpx xmlns="{NAMESPACE}"><trk><name>a</name>{"".join(segments)}</trk></gpx>'


@pytest.fixture
def read_gpx(tmp_path):
    def write_and_read(text):
        (tmp_path / "a.gpx").write_text(text)
        return gw.read_tracks(tmp_path / "a.gpx")

    return write_and_read


def test_pause_between_segments_is_a_stop(read_gpx):
    first_segment = format_segment((step, step) for step in range(20))
    second_segment = format_segment((step + 10, step) for step in range(19, 40))
    events = gw.infer_subgoals(read_gpx(format_gpx(first_segment, second_segment))).events
    assert events["lat"].to_list() == pytest.approx([46 + 19 / 2000], abs=1e-4)
    assert events["pause"].to_list() == pytest.approx([600], abs=120)


def test_untimed_segment_is_a_separate_track(read_gpx):
    tracks = read_gpx(format_gpx(format_segment([(0, 0), (1, 1)]), format_segment((None, step) for step in range(5))))
    assert tracks.ids.to_list() == ["a/1", "a/2"]
    assert tracks.has_times.tolist() == [True, False]
    assert tracks.offsets.tolist() == [0, 2, 7]


@pytest.mark.parametrize(
    "time_template", ["\n 2026-03-01T10:{:02}:00Z\n ", "2026-03-01T10:{:02}Z", "2026-03-01T12:{:02}:00.000+02:00"]
)
def test_time_formats_give_the_same_seconds(read_gpx, time_template):
    tracks = read_gpx(format_gpx(format_segment([(0, 0), (1, 1)], time_template)))
    assert tracks.t.tolist() == [1772359200, 1772359260]


def test_compressed_file_is_read(tmp_path):
    (tmp_path / "a.gpx.gz").write_bytes(gzip.compress(format_gpx(format_segment([(0, 0), (1, 1)])).encode()))
    assert gw.read_tracks(tmp_path / "a.gpx.gz").positions.tolist() == [[14, 46], [14, 46.0005]]


def test_namespace_prefix_and_leading_whitespace_are_ignored(read_gpx):
    text = format_gpx(format_segment([(0, 0), (1, 1)]))
    prefixed_text = re.sub(r"<(/?)(?=\w)", r"<\1ns2:", text).replace("xmlns=", "xmlns:ns2=")
    assert read_gpx("\n " + prefixed_text).to_table().equals(read_gpx(text).to_table())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_gpx(format_segment([(0, 0), (1, 1)], "soon {}")), "point 1"),
        ('<gpx><wpt lat="1" lon="2"/></gpx>', "Waypoints are not a track"),
        ("<kml/>", "its root element is <kml>"),
        ("<gpx><trk>", "not valid GPX"),
    ],
)
def test_unusable_file_is_rejected_with_the_cause(read_gpx, text, message):
    with pytest.raises(gw.GoalwardError, match=message):
        read_gpx(text)
