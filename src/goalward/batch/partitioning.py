"""Parquet files that exceed memory, divided into partitions of whole tracks in two passes over their ids."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from goalward.io.tracks.discovery import build_file_labels
from goalward.io.tracks.id_collisions import detect_id_collision, prefix_ids
from goalward.io.tracks.partitions import add_partition_columns, parse_partition_values
from goalward.io.tracks.reader import TrackReader
from goalward.support.diagnostics import collect_diagnostics
from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors, wrap_write_errors
from goalward.tables.columns import match_command_columns, split_composite_name
from goalward.tables.errors import EmptyTableError
from goalward.tables.files import wrap_parquet_errors
from goalward.tables.ids import build_composite_id, cast_ids, find_common_id_type
from goalward.tables.output import restore_os_errors
from goalward.tables.timestamps import Clock
from goalward.tracks import Tracks
from goalward.tracks.column_selection import infer_overrides, match_track_columns
from goalward.tracks.parsing import resolve_table
from goalward.tracks.tracks import create_tracks
from goalward.tracks.validation import validate_track_count

MAX_TRACK_SAMPLES = 20_000_000
MAX_TRACK_COUNT = 20_000_000
CHUNK_ROWS = 500_000  # rows that are read at once
_PREVIEW_ROWS = 50_000  # rows at the start of a file that are validated
_MAX_PREVIEW_FILES = 8
_MAX_UNMERGED_TABLES = 8
_MIN_ROW_GROUP_SIZE = 512

# A chunk is sorted by partition if its partitions would otherwise read each row more often than this on average.
_MAX_READ_AMPLIFICATION = 2

# Internal column names. The NUL character keeps them distinct from those of a file.
_ID_COLUMN = "\0id"
_ROW_COLUMN = "\0row"
_PARTITION_COLUMN = "\0partition"
_ALL_COLUMNS = (pl.exclude(_ROW_COLUMN),)


@dataclass(frozen=True)
class FileSlice:
    """Consecutive rows of a Parquet file, and the expressions for the columns to read."""

    path: Path
    columns: tuple[pl.Expr, ...]
    first_row: int
    row_count: int

    def read(self, *column_names: str) -> pl.DataFrame:
        """Return the named columns, or else all of `columns` and the row index within the slice."""
        with wrap_read_errors(self.path), wrap_parquet_errors():
            rows = _scan_file(self.path).slice(self.first_row, self.row_count).with_row_index(_ROW_COLUMN)
            # Without the row index, a selection of only constant columns would have a single row.
            return rows.select(_ROW_COLUMN, *self.columns).select(column_names or pl.all()).collect()


@dataclass(frozen=True)
class Partition:
    """The tracks `ids`, whose rows all lie within `slices`."""

    slices: tuple[FileSlice, ...]
    ids: pl.Series
    reader: TrackReader

    def load(self) -> Tracks:
        """Read the tracks. This works in any process that can access the files."""
        is_in_partition = pl.col(_ID_COLUMN).cast(self.ids.dtype).is_in(self.ids.implode(), nulls_equal=True)
        tables = [file_slice.read().filter(is_in_partition).drop(_ROW_COLUMN) for file_slice in self.slices]
        table = pl.concat(tables, how="vertical_relaxed")
        options = self.reader.table_options
        options = replace(options, columns={**(options.columns or {}), "id": _ID_COLUMN})
        first_path = self.slices[0].path
        with wrap_read_errors(first_path.parent if len(self.slices) > 1 else first_path):
            return create_tracks(table, options, lambda _: "a row", on_restart="reject")


class _SourceFile(NamedTuple):
    path: Path
    label: str
    """The track's id if the file has no id column, and the prefix of its ids if they collide with another file's."""
    row_count: int


class _ColumnSelection(NamedTuple):
    """The expressions for the columns of a file that tracks use."""

    file: _SourceFile
    ids: pl.Expr | None
    """None if the file has no id column."""
    id_type: Any
    other_columns: list[pl.Expr]

    def build_slice(self, common_id_type: Any, use_id_prefix: bool) -> FileSlice:
        """Return all the rows of the file, with its ids in the type of all the files."""
        ids = pl.lit(self.file.label)
        if self.ids is not None:
            ids = cast_ids(self.ids, self.id_type, common_id_type)
            if use_id_prefix:
                ids = prefix_ids(ids, self.file.label)
        return FileSlice(self.file.path, (ids.alias(_ID_COLUMN), *self.other_columns), 0, self.file.row_count)


class _RowRange(NamedTuple):
    """The shortest range of a table that contains all the rows of one partition."""

    partition_index: int
    first_row: int
    row_count: int


def count_rows(path: Path) -> int:
    """Return the number of rows in a Parquet file, from its metadata."""
    with wrap_read_errors(path), wrap_parquet_errors():
        path.stat()  # raises the operating system's error for a missing file
        return _scan_file(path).select(pl.len()).collect().item()


class ParquetDataset:
    """Parquet files with the same columns, which stay on disk.

    Args:
        paths: The files.
        row_counts: The number of rows in each file.
        reader: The options with which rows are converted to tracks.
        partition_root: The directory below which `key=value` directories give columns.

    Attributes:
        track_sizes: The columns id and row_count, with the tracks in order of first appearance.
        column_choices: The used and the unused columns of the first file.
    """

    def __init__(
        self, paths: Sequence[Path], row_counts: Sequence[int], reader: TrackReader, partition_root: Path
    ) -> None:
        self._reader = reader
        self._partition_root = partition_root
        labels = build_file_labels(paths) if len(paths) > 1 else ["0"]
        files = [
            _SourceFile(path.absolute(), label, row_count)
            for path, label, row_count in zip(paths, labels, row_counts, strict=True)
            if row_count
        ]
        self._inspect_first_rows(files[0].path)
        selections = [self._select_columns(file) for file in files]
        id_type = find_common_id_type([selection.id_type for selection in selections])
        self._files = [selection.build_slice(id_type, use_id_prefix=False) for selection in selections]
        self._validate_same_columns()
        previews = self._load_previews()
        self._apply_clock(Clock.from_clocks([preview.clock for preview in previews] or [Clock()]))
        if len(files) > 1 and detect_id_collision(previews):
            self._files = [selection.build_slice(id_type, use_id_prefix=True) for selection in selections]
        self.track_sizes = self._count_track_sizes()
        with wrap_read_errors(files[0].path):
            validate_track_count(len(self.track_sizes), sum(row_counts), self.column_choices[0])

    def build_partitions(self, id_groups: Sequence[pl.Series], scratch_directory: Path) -> list[Partition]:
        """Return a partition per group of ids. A chunk that interleaves groups is sorted into `scratch_directory`."""
        partition_by_id = pl.concat(
            ids.to_frame(_ID_COLUMN).with_columns(pl.lit(index, pl.UInt32).alias(_PARTITION_COLUMN))
            for index, ids in enumerate(id_groups)
        )
        slices: list[list[FileSlice]] = [[] for _ in id_groups]
        for chunk_index, chunk in enumerate(self._iterate_chunks()):
            row_ranges = _find_row_ranges(_assign_partitions(chunk.read(_ROW_COLUMN, _ID_COLUMN), partition_by_id))
            if sum(row_range.row_count for row_range in row_ranges) > _MAX_READ_AMPLIFICATION * chunk.row_count:
                sorted_path = scratch_directory / f"{chunk_index}.parquet"
                chunk, row_ranges = _sort_chunk(chunk, partition_by_id, sorted_path)
            for partition_index, first_row, row_count in row_ranges:
                file_slice = replace(chunk, first_row=chunk.first_row + first_row, row_count=row_count)
                slices[partition_index].append(file_slice)
        return [Partition(tuple(slices[index]), ids, self._reader) for index, ids in enumerate(id_groups)]

    def _inspect_first_rows(self, path: Path) -> None:
        """Choose the columns for all partitions, and validate the first rows with the columns that partitions omit."""
        options = self._reader.table_options
        table = FileSlice(path, _ALL_COLUMNS, 0, _PREVIEW_ROWS).read().drop(_ROW_COLUMN)
        table = add_partition_columns(table, path, self._partition_root)
        with wrap_read_errors(path), collect_diagnostics():
            self.column_choices = (resolve_table(table, options).choice,)
            with suppress(EmptyTableError):
                create_tracks(table, options, on_restart="reject")
            self._reader = replace(
                self._reader, table_options=replace(options, columns=infer_overrides(table, options))
            )

    def _select_columns(self, file: _SourceFile) -> _ColumnSelection:
        """Return the track id of `file` and the other columns that tracks use."""
        overrides = self._reader.table_options.columns or {}
        joints = self._reader.table_options.joints
        with wrap_read_errors(file.path), wrap_parquet_errors():
            schema = pl.read_parquet_schema(file.path)
            partition_values = parse_partition_values(file.path, self._partition_root)
            expressions = {name: pl.lit(value, pl.String) for name, value in partition_values.items()}
            expressions |= {name: pl.col(name) for name in schema}
            column_by_role, _ = match_track_columns([*expressions], overrides, joints)
            id_parts = split_composite_name(expressions, overrides.get("id", ""))

        id_name = column_by_role.pop("id", None)
        ids = None
        id_type: Any = pl.String
        if id_parts:
            part_types = [schema.get(name, pl.String) for name in id_parts]
            ids = build_composite_id([expressions[name] for name in id_parts], part_types)
        elif id_name and schema.get(id_name, pl.String).is_numeric():
            ids = expressions[id_name]
            id_type = schema[id_name]
        elif id_name:
            ids = cast_ids(expressions[id_name], schema.get(id_name, pl.String), pl.String).str.strip_chars()
        used_names = sorted({*column_by_role.values(), *match_command_columns([*expressions], joints).values()})
        return _ColumnSelection(file, ids, id_type, [expressions[name].alias(name) for name in used_names])

    def _apply_clock(self, clock: Clock) -> None:
        """Apply the date order of the first files to every partition. Reject files that differ in their time unit."""
        options = self._reader.table_options
        if clock.ticks_per_second is None:
            raise GoalwardError(f"{self._files[0].path}: other files have another time unit. Read them separately.")
        if clock.is_date_order_assumed and clock.time_format is None:
            raise GoalwardError(
                f"{self._files[0].path}: the dates could have the day or the month first. "
                "Pass `time_format='dmy'` or `time_format='mdy'`."
            )
        self._reader = replace(self._reader, table_options=replace(options, time_format=clock.time_format))

    def _count_track_sizes(self) -> pl.DataFrame:
        tables: list[pl.DataFrame] = []
        for chunk in self._iterate_chunks():
            rows_by_id = chunk.read(_ROW_COLUMN, _ID_COLUMN).group_by(_ID_COLUMN, maintain_order=True)
            tables.append(rows_by_id.agg(row_count=pl.len().cast(pl.Int64)))
            # Merging only when the total length has doubled keeps the cost linear and the memory bounded.
            if len(tables) > _MAX_UNMERGED_TABLES and sum(map(len, tables)) > 2 * len(tables[0]):
                tables = [_merge_track_sizes(tables)]
        return _merge_track_sizes(tables).rename({_ID_COLUMN: "id"})

    def _validate_same_columns(self) -> None:
        first_file, *other_files = self._files
        expected_names = [column.meta.output_name() for column in first_file.columns]
        for file in other_files:
            if [column.meta.output_name() for column in file.columns] != expected_names:
                raise GoalwardError(
                    f"{file.path}: its columns differ from those of {first_file.path}. Read the two separately."
                )

    def _load_previews(self) -> list[Tracks]:
        """Return the tracks in the first rows of each of the first files."""
        previews = []
        for file in self._files[:_MAX_PREVIEW_FILES]:
            first_rows = replace(file, row_count=_PREVIEW_ROWS)
            with suppress(EmptyTableError), collect_diagnostics():
                ids = first_rows.read(_ID_COLUMN)[_ID_COLUMN].unique()
                previews.append(Partition((first_rows,), ids, self._reader).load())
        return previews

    def _iterate_chunks(self) -> Iterator[FileSlice]:
        for file in self._files:
            for first_row in range(0, file.row_count, CHUNK_ROWS):
                yield replace(file, first_row=first_row, row_count=min(CHUNK_ROWS, file.row_count - first_row))


def _scan_file(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _merge_track_sizes(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Sum the row counts of each id over `tables`, and enforce the limits on the number and size of tracks."""
    rows_by_id = pl.concat(tables, how="vertical_relaxed").group_by(_ID_COLUMN, maintain_order=True)
    track_sizes = rows_by_id.agg(pl.col("row_count").sum())
    max_track_size = track_sizes["row_count"].to_numpy().max()
    if len(track_sizes) > MAX_TRACK_COUNT or max_track_size > MAX_TRACK_SAMPLES:
        raise GoalwardError(
            f"The recording has at least {len(track_sizes):,} tracks, with up to {max_track_size:,} samples. "
            f"The limits are {MAX_TRACK_COUNT:,} tracks, and {MAX_TRACK_SAMPLES:,} samples in one. Split the recording."
        )
    return track_sizes


def _assign_partitions(table: pl.DataFrame, partition_by_id: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `table` that belong to a partition, in order, with a column of partition indices."""
    table = table.cast({_ID_COLUMN: partition_by_id[_ID_COLUMN].dtype})
    return table.join(partition_by_id, _ID_COLUMN, nulls_equal=True, maintain_order="left")


def _find_row_ranges(table: pl.DataFrame) -> list[_RowRange]:
    row = pl.col(_ROW_COLUMN)
    ranges = table.group_by(_PARTITION_COLUMN).agg(first_row=row.min(), row_count=row.max() - row.min() + 1)
    return [_RowRange(*values) for values in ranges.rows()]


def _sort_chunk(chunk: FileSlice, partition_by_id: pl.DataFrame, path: Path) -> tuple[FileSlice, list[_RowRange]]:
    """Write the rows of `chunk` to `path`, sorted by partition. Return the new file and its partitions' ranges."""
    table = _assign_partitions(chunk.read(), partition_by_id).drop(_ROW_COLUMN)
    table = table.sort(_PARTITION_COLUMN, maintain_order=True)
    row_ranges = _find_row_ranges(table.with_row_index(_ROW_COLUMN))
    row_group_size = max(len(table) // len(row_ranges), _MIN_ROW_GROUP_SIZE)
    with wrap_write_errors(path), restore_os_errors():
        table.drop(_PARTITION_COLUMN).write_parquet(path, compression="lz4", row_group_size=row_group_size)
    return FileSlice(path, _ALL_COLUMNS, 0, len(table)), row_ranges
