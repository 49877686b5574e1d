"""Detection of a file's format, and dispatch to its reader."""

import re
from contextlib import suppress
from pathlib import Path

import polars as pl

from goalward.io.tracks.options import FileOptions
from goalward.io.tracks.source import SourceTable
from goalward.support.dependencies import require_module
from goalward.support.errors import GoalwardError, logger
from goalward.support.validation import validate_choice
from goalward.tables.columns import TRACK_ROLES, TRANSLATION_ROLES, list_matching_columns
from goalward.tables.date_text import is_time_pattern
from goalward.tables.delimited import read_headerless
from goalward.tables.errors import MissingHeaderError, NotATableError
from goalward.tables.files import PARQUET_SUFFIXES, is_parquet, load_table_texts, parse_table, read_parquet
from goalward.tables.numbers import parse_numbers
from goalward.tables.text import Utf8Text, get_format_suffix, read_leading_lines
from goalward.tables.workbooks import WORKBOOK_SUFFIXES
from goalward.tracks.options import TableOptions
lazy from goalward.io.tracks.gpx import read_gpx
lazy from goalward.io.tracks.mot import is_mot, read_mot
lazy from goalward.io.tracks.obsmat import is_obsmat, read_obsmat
lazy from goalward.io.tracks.rosbag.reader import read_bag
lazy from goalward.io.tracks.trajnet import read_json_lines

FORMATS = ("table", "gpx", "obsmat", "mot", "ndjson", "bag")
TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
FORMATS_BY_SUFFIX = {
    **dict.fromkeys((*TEXT_TABLE_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES), "table"),
    **dict.fromkeys((".ndjson", ".jsonl"), "ndjson"),
    **dict.fromkeys((".bag", ".active", ".mcap", ".db3"), "bag"),
    ".gpx": "gpx",
}
_UNSUPPORTED_SUFFIXES = (".zip", ".7z", ".tar", ".kmz", ".fit", ".h5", ".hdf5", ".slp", ".mat", ".npy", ".npz", ".c3d")
_FRAME_RATE_PATTERN = re.compile(r"(?im)^#\s*frame ?rate:\s*([1-9]\d*(?:\.\d+)?)")  # in PeTrack's comments


def is_bag_directory(path: Path) -> bool:
    """Return whether `path` is the directory of a ROS 2 bag."""
    return (path / "metadata.yaml").is_file()


def read_source_tables(path: Path, file_options: FileOptions, table_options: TableOptions) -> dict[str, SourceTable]:
    """Read one file in `file_options.format`, or else in the format that its name and contents indicate.

    Returns:
        The sheets of a workbook by name, or any other file's single table under the key "".
    """
    if file_options.format is not None:
        validate_choice("format", file_options.format, FORMATS)
    file_format = file_options.format or _detect_format(path)
    if file_format == "bag":
        require_module("rosbags", "ros", "Reading a bag")
        return {"": read_bag(path, file_options.topic, file_options.frame, file_options.msg_path)}
    if file_options.topic or file_options.frame or file_options.msg_path:
        raise GoalwardError(f"`topic`, `frame` and `msg_path` apply only to ROS bags; the format is {file_format!r}.")
    if file_format == "gpx":
        return {"": read_gpx(path)}
    if file_format == "ndjson":
        return {"": read_json_lines(path)}
    if file_format == "table" and is_parquet(path):
        return {"": SourceTable(read_parquet(path))}
    try:
        if file_options.format is None and get_format_suffix(path) in _UNSUPPORTED_SUFFIXES:
            raise NotATableError(f"{get_format_suffix(path)} files cannot be read.")
        sources = load_table_texts(path, TRACK_ROLES, _get_overrides(table_options))
        return {name: _read_text(path, source, file_options, table_options) for name, source in sources.items()}
    except NotATableError as error:
        raise GoalwardError(
            f"{error} The track formats are: tables (CSV, Parquet or a workbook), GPX, obsmat, MOT, JSON Lines and "
            "ROS bags. Convert or extract the file, or pass `format` if it is one of those."
        ) from None


def _detect_format(path: Path) -> str:
    if is_bag_directory(path):
        return "bag"
    return FORMATS_BY_SUFFIX.get(get_format_suffix(path), "table")


def _get_overrides(options: TableOptions) -> dict[str, str]:
    names_by_role = {role: str(name or "") for role, name in (options.columns or {}).items()}
    return names_by_role | {joint: joint for joint in options.joints}


def _read_text(path: Path, source: Utf8Text, file_options: FileOptions, table_options: TableOptions) -> SourceTable:
    if file_options.format not in ("obsmat", "mot"):
        with suppress(MissingHeaderError):
            return _read_table_with_header(source, table_options, file_options.keep_raw_timestamps)
    return _read_headerless_table(path, source, file_options.format, bool(table_options.columns))


def _read_table_with_header(source: Utf8Text, options: TableOptions, keep_raw_timestamps: bool) -> SourceTable:
    numeric_roles = ["x", "y", "z", "lon", "lat", *TRANSLATION_ROLES]
    if not (keep_raw_timestamps or is_time_pattern(options.time_format)):
        numeric_roles += ["t", "frame"]
    overrides = _get_overrides(options)
    table, locate = parse_table(source, TRACK_ROLES | TRANSLATION_ROLES, overrides, numeric_roles)
    if "t" in overrides or list_matching_columns(table.columns, TRACK_ROLES["t"]):
        return SourceTable(table, locate)
    match = _FRAME_RATE_PATTERN.search("".join(read_leading_lines(source)))
    return SourceTable(table, locate, default_rate=float(match[1]) if match else None)


def _read_headerless_table(
    path: Path, source: Utf8Text, file_format: str | None, has_column_overrides: bool
) -> SourceTable:
    table, locate = read_headerless(source)
    if has_column_overrides and file_format in (None, "table"):
        return SourceTable(table, locate)
    columns = parse_numbers(table.get_columns(), locate)
    if file_format is None:
        file_format = _detect_headerless_format(path, columns)
        if file_format is not None:
            logger.info(f"Read as {file_format}; see `format`.")
    if file_format == "obsmat":
        return read_obsmat(columns, locate)
    if file_format == "mot":
        return read_mot(path, columns, locate)
    raise GoalwardError(
        "there is no header. Add a first line that names the columns, or number them as in "
        "`columns={'frame': '1', 'id': '2', 'x': '3', 'y': '4'}`, or pass `format='obsmat'` or `format='mot'`."
    )


def _detect_headerless_format(path: Path, columns: list[pl.Series]) -> str | None:
    if "obsmat" in path.name.lower() or is_obsmat(columns):
        return "obsmat"
    if is_mot(columns):
        return "mot"
    return None
