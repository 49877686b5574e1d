"""GPX files: one track per <trk>, or per <rte> if no <trk> has points."""

from collections import Counter
from io import BytesIO, StringIO
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import polars as pl

from goalward.io.text_files import read_decoded_text
from goalward.io.tracks.source import SourceTable
from goalward.support.diagnostics import log_counts
from goalward.support.errors import GoalwardError
from goalward.support.files import validate_file_size
from goalward.tables.errors import EmptyTableError
from goalward.tables.text import strip_compression_suffix
from goalward.tracks.untimed import MAX_MISSING_TIME_FRACTION

MAX_BYTES = 300_000_000
_SCHEMA = dict.fromkeys(("id", "t", "lon", "lat"), pl.String)


class _Point(NamedTuple):
    """The text of a <trkpt> or <rtept>, which is parsed as that of any table is."""

    time: str | None
    longitude: str | None
    latitude: str | None


class _Track(NamedTuple):
    name: str
    points: list[_Point]


def read_gpx(path: Path) -> SourceTable:
    """Return the file's points as id, t, lon, lat. Tracks that share a name get the ids "name/1", "name/2", ..."""
    validate_file_size(path, MAX_BYTES, "Split it")
    xml_path = strip_compression_suffix(path)
    # Some exporters write whitespace before the XML declaration. Bytes are decoded as that declaration says.
    file = BytesIO(path.read_bytes().lstrip()) if xml_path == path else StringIO(read_decoded_text(path).lstrip())
    try:
        tracks = _parse_tracks(file, default_name=xml_path.stem)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise GoalwardError(f"this is not valid GPX: {str(error)[:200]}.") from None
    if not tracks:
        raise EmptyTableError("There are no samples: the file has no <trkpt> or <rtept>. Waypoints are not a track.")

    name_counts = Counter(track.name for track in tracks)
    occurrence_counts = Counter[str]()
    rows = []
    for name, points in tracks:
        occurrence_counts[name] += 1
        track_id = name if name_counts[name] == 1 else f"{name}/{occurrence_counts[name]}"
        rows += [(track_id, *point) for point in points]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    if table["t"].null_count() == len(table):
        table = table.drop("t")
    return SourceTable(table, lambda index: f"point {index + 1}", allow_untimed_tracks=True, has_local_ids=True)


def _parse_tracks(file: BytesIO | StringIO, default_name: str) -> list[_Track]:
    """Return the nonempty tracks, or else the nonempty routes. Namespaces are ignored."""
    tracks_by_tag: dict[str, list[_Track]] = {"trk": [], "rte": []}
    segments: list[list[_Point]] = []
    points = []
    empty_segment_count = 0
    for _, element in ElementTree.iterparse(file):
        tag = element.tag.rpartition("}")[2]
        if tag in ("trkpt", "rtept"):
            points.append(_Point(_get_child_text(element, "time"), element.get("lon"), element.get("lat")))
            element.clear()
        elif tag in ("trkseg", *tracks_by_tag):
            empty_segment_count += tag == "trkseg" and not points
            segments.append(points)
            points = []
        if tag in tracks_by_tag:
            name = _get_child_text(element, "name") or default_name
            tracks_by_tag[tag] += [_Track(name, track_points) for track_points in _join_segments(segments)]
            segments = []
    if tag != "gpx":  # the root element ends last
        raise ValueError(f"its root element is <{tag}>")
    log_counts("Skipped {}.", {"empty segment{s}": empty_segment_count})
    return tracks_by_tag["trk"] or tracks_by_tag["rte"]


def _get_child_text(element: ElementTree.Element, tag: str) -> str | None:
    return element.findtext(f"{{*}}{tag}", "").strip() or None


def _join_segments(segments: list[list[_Point]]) -> list[list[_Point]]:
    """Join the timed segments, and separately those that mostly lack times and so cannot be ordered among them."""
    points_by_timing: dict[bool, list[_Point]] = {}
    for points in filter(None, segments):
        is_timed = sum(point.time is None for point in points) <= MAX_MISSING_TIME_FRACTION * len(points)
        points_by_timing.setdefault(is_timed, []).extend(points)
    return list(points_by_timing.values())
