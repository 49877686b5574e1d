"""`read_tracks`: tracks from any number of files in any supported format."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from goalward.io.tracks.discovery import TrackPaths, build_file_labels, find_partition_root, find_track_files
from goalward.io.tracks.homography import load_homography
from goalward.io.tracks.id_collisions import disambiguate_ids
from goalward.io.tracks.options import FileOptions, ReaderOptions
from goalward.io.tracks.partitions import add_partition_columns
from goalward.io.tracks.registry import TEXT_TABLE_SUFFIXES, read_source_tables
from goalward.io.tracks.source import SourceTable
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import collect_diagnostics, log_counts
from goalward.support.errors import GoalwardError, logger
from goalward.support.files import wrap_read_errors
from goalward.support.text import format_count
from goalward.support.types import PathLike
from goalward.tables.date_text import DATE_ORDERS
from goalward.tables.errors import EmptyTableError
from goalward.tables.files import is_parquet
from goalward.tables.formulas import unescape_formulas
from goalward.tables.text import use_encoding
from goalward.tables.timestamps import Clock
from goalward.tracks.coordinates import Coordinates
from goalward.tracks.options import TableOptions
from goalward.tracks.tracks import Tracks, create_tracks, validate_tracks

MAX_TEXT_BYTES = 4_000_000_000


@validate_argument_types
def read_tracks(paths: TrackPaths, **options: Unpack[ReaderOptions]) -> Tracks:
    """Read tracks from CSV, workbook, Parquet, GPX, obsmat, MOT, JSON Lines or ROS bag files.

    Args:
        paths: A file, a directory, a glob pattern, or a list of them.
        format: "table", "gpx", "obsmat", "mot", "ndjson" or "bag". By default the file's name and contents decide.
        topic: A bag's topic, or "/tf:NAME" for one tf frame. It is required if several topics have positions.
        frame: The tf frame into which a bag's positions are transformed. Defaults to the root of their tf tree.
        msg_path: A `.msg` file or a directory of them, for a bag that lacks the definitions of its message types.
        columns: The column name for any of the roles id, t, date, fraction, frame, x, y, z, lon and lat, or "" for
            none. The id and the time may join columns, as in `{"id": "person+trial", "t": "secs+nsecs"}`. A column's
            number, from "1", may stand for its name.
        rate: Frames per second, for times that are frame numbers or are absent. It overrides the format's rate.
        units: The unit of the positions: "m", "cm", "mm", "km", "ft", "in" or "degrees". Defaults to the unit in the
            column names, or else metres.
        crs: The coordinate reference system of the positions, in any form that pyproj accepts, such as "EPSG:32633".
        homography: [3, 3] the matrix from pixels (x, y, 1) to the ground plane in `units`, or a text file with it.
        timezone: The IANA time zone of datetimes that have no UTC offset, such as "Europe/Oslo".
        time_format: A `strptime` pattern; an order of day, month and year ("dmy", "mdy" or "ymd"); the unit of numeric
            times ("s", "ms", "us", "ns", "min" or "h"); or "excel" for a spreadsheet's serial dates.
        encoding: The encoding of text files. By default UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
        ignore_times: Whether to ignore the times and use only the order of the rows.
        joints: For a robot, the names of the columns that hold its joint values, which are then the positions.

    Returns:
        The tracks of all files. An id that occurs in several files is one track, unless the files use it for
        different tracks; then every id is prefixed with its file's name.
    """
    return TrackReader.from_options(**options).read_files(find_track_files(paths), find_partition_root(paths))


class _Part(NamedTuple):
    """The tracks of one file, or of one sheet of a workbook."""

    tracks: Tracks
    path: Path
    label: str
    has_local_ids: bool


@dataclass(frozen=True)
class TrackReader:
    """The options of `read_tracks`, resolved once for any number of files."""

    file_options: FileOptions
    table_options: TableOptions

    @classmethod
    def from_options(
        cls,
        *,
        format: str | None = None,
        topic: str | None = None,
        frame: str | None = None,
        msg_path: PathLike | None = None,
        columns: Mapping[str, str] | None = None,
        rate: float | None = None,
        units: str | Coordinates | None = None,
        crs: Any = None,
        homography: Any = None,
        timezone: str | None = None,
        time_format: str | None = None,
        encoding: str | None = None,
        ignore_times: bool = False,
        joints: Sequence[str] = (),
        keep_raw_timestamps: bool = False,
    ) -> TrackReader:
        """Create a reader from the keywords of `read_tracks`, and `FileOptions.keep_raw_timestamps`."""
        table_options = TableOptions(
            columns=columns,
            rate=rate,
            units=units,
            crs=crs,
            homography=load_homography(homography),
            timezone=timezone,
            time_format=time_format,
            ignore_times=ignore_times,
            joints=joints,
        )
        return cls(FileOptions(format, topic, frame, msg_path, encoding, keep_raw_timestamps), table_options)

    def read_files(self, files: Sequence[Path], partition_root: Path | None = None) -> Tracks:
        """Return the tracks of all `files`. Among several files, one without samples is skipped.

        Args:
            files: The files, in order.
            partition_root: The directory below which `key=value` directories give columns. Defaults to none.
        """
        _validate_total_text_size(files)
        with collect_diagnostics() as diagnostics, use_encoding(self.file_options.encoding):
            parts = self._read_parts(files, partition_root)
        date_order = _resolve_date_order(parts)
        if date_order is not None:
            reader = replace(self, table_options=replace(self.table_options, time_format=date_order))
            return reader.read_files(files, partition_root)
        diagnostics.flush()
        tracks = parts[0].tracks if len(files) == len(parts) == 1 else _merge_parts(parts)
        if tracks.clock.is_date_order_assumed:
            logger.info("The date is ambiguous, which changes no interval. It was read day first; see `time_format`.")
        with wrap_read_errors(parts[0].path):
            validate_tracks(tracks)
        return tracks

    def _read_parts(self, files: Sequence[Path], partition_root: Path | None) -> list[_Part]:
        parts = []
        for path, file_label in zip(files, build_file_labels(files), strict=True):
            sources = {}
            with _skip_if_empty(len(files) > 1), wrap_read_errors(path):
                sources = read_source_tables(path, self.file_options, self.table_options)
            for sheet_name, source in sources.items():
                has_several_sheets = len(sources) > 1
                location = f"{path}, sheet {sheet_name!r}" if has_several_sheets else path
                label = f"{file_label}/{sheet_name}" if has_several_sheets else file_label
                with _skip_if_empty(len(files) > 1 or has_several_sheets), wrap_read_errors(location):
                    tracks = self._create_tracks(source, path, partition_root or path.parent)
                    parts.append(_Part(tracks, path, label, source.has_local_ids))
        if not parts:
            raise EmptyTableError(f"There are no samples in any of the {format_count(len(files), 'file')}.")
        return parts

    def _create_tracks(self, source: SourceTable, path: Path, partition_root: Path) -> Tracks:
        options = self.table_options
        if options.rate is None and not options.ignore_times:
            options = replace(options, rate=source.default_rate)
        table = add_partition_columns(source.table, path, partition_root)
        tracks = create_tracks(table, options, source.locate, source.allow_untimed_tracks)
        if not is_parquet(path):
            tracks.ids = unescape_formulas(tracks.ids)
        return tracks


@contextmanager
def _skip_if_empty(is_optional: bool) -> Iterator[None]:
    """Log an `EmptyTableError` in the block instead of raising it, if `is_optional` is true."""
    try:
        yield
    except EmptyTableError as error:
        if not is_optional:
            raise
        log_counts("Skipped {}.", {**error.counts, "file{s} with no samples": 1})


def _resolve_date_order(parts: Sequence[_Part]) -> str | None:
    """Return the order of day and month that some files imply, if the others have to be read again with it."""
    clocks = [part.tracks.clock for part in parts]
    clock = Clock.from_clocks(clocks)
    if len(parts) == 1 or not clock.is_date_order_assumed or clock.local_date is not None:
        return None
    if clock.time_format in DATE_ORDERS:
        return clock.time_format
    part = next(part for part in parts if part.tracks.clock.is_date_order_assumed)
    raise GoalwardError(
        f"{part.path}: {part.tracks.timestamps[0]!r} could have the day or the month first, and other files have "
        "other dates. Pass `time_format='dmy'` or `time_format='mdy'`."
    )


def _merge_parts(parts: Sequence[_Part]) -> Tracks:
    has_local_ids = any(part.has_local_ids for part in parts)
    part_tracks = disambiguate_ids([part.tracks for part in parts], [part.label for part in parts], has_local_ids)
    tracks = Tracks.from_parts(part_tracks)
    if len(tracks) < sum(map(len, part_tracks)):
        logger.info(
            f"Merged {sum(map(len, part_tracks)):,} parts of tracks in {len(parts):,} files into "
            f"{format_count(len(tracks), 'track')}, because they have the same ids."
        )
    return tracks


def _validate_total_text_size(files: Sequence[Path]) -> None:
    text_files = [file for file in files if file.suffix.lower() in TEXT_TABLE_SUFFIXES and file.is_file()]
    total_bytes = sum(file.stat().st_size for file in text_files)
    if total_bytes > MAX_TEXT_BYTES:
        raise GoalwardError(
            f"The input is {total_bytes / 1e9:.1f} GB of text; the limit is {MAX_TEXT_BYTES / 1e9:g} GB. "
            "Convert it to Parquet, which is processed in partitions."
        )
