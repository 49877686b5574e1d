"""Construction of tracks from a table: resolve the columns, parse, drop invalid rows, group and validate."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from goalward.support.diagnostics import collect_diagnostics, log_counts
from goalward.support.errors import GoalwardError, logger
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.support.validation import MAX_COORDINATE
from goalward.tables.errors import EmptyTableError, RowLocator
from goalward.tables.ids import concatenate_ids
from goalward.tables.timestamps import Clock
from goalward.tracks.coordinates import DEGREES, Coordinates
from goalward.tracks.data import SampleColumns, TrackData
from goalward.tracks.grouping import RestartPolicy, group_samples
from goalward.tracks.options import TableOptions
from goalward.tracks.parsing import parse_samples, resolve_table
from goalward.tracks.placeholders import drop_placeholders
from goalward.tracks.untimed import assign_index_times, clear_sparse_times
from goalward.tracks.validation import validate_table

_DEFAULT_ID = "0"
_MAX_ABSOLUTE_DEGREES = (360, 90)  # longitude, latitude
_MISSING_TIME_REASON = "no time"
_MAX_EXACT_FLOAT = 2**53


def build_track_data(
    table: pl.DataFrame,
    options: TableOptions,
    locate: RowLocator,
    allow_untimed_tracks: bool = False,
    on_restart: RestartPolicy = "split",
) -> TrackData:
    """Convert a table with one row per sample to validated tracks.

    Args:
        table: The samples, in any order.
        options: How to interpret the columns.
        locate: Describes a row in an error message.
        allow_untimed_tracks: Whether a track in which most times are missing is kept without times. Otherwise the
            rows without a time are dropped.
        on_restart: What happens to a track whose clock restarts.
    """
    if table.is_empty():
        raise EmptyTableError("There are no samples. Tracks need one row per sample, with the columns id,t,x,y.")
    resolved = resolve_table(table, options)
    has_time_column = resolved.time_column is not None
    parsed_samples = parse_samples(resolved, options, locate)
    row_ids = resolved.row_ids
    has_ids = row_ids is not None
    if row_ids is None:
        row_ids = pl.repeat(_DEFAULT_ID, len(table), eager=True)

    samples = parsed_samples
    untimed_ids = None
    if allow_untimed_tracks and has_time_column:
        samples, untimed_ids = clear_sparse_times(samples, row_ids)
    samples, row_ids = _drop_invalid_rows(samples, row_ids, resolved.coordinates, resolved.table)
    with collect_diagnostics() as diagnostics:  # a restart is not logged if validation explains it by a column
        samples, ids, offsets = group_samples(samples, row_ids, on_restart)

    has_rate = options.rate is not None
    is_frame_column = "frame" in resolved.choice.role_columns
    has_times = np.full(len(ids), has_rate or (has_time_column and not is_frame_column))
    if not has_time_column:
        samples = assign_index_times(samples, offsets, np.ones(len(ids), bool), options.rate)
    elif untimed_ids is not None and len(untimed_ids):
        is_untimed = ids.is_in(untimed_ids.implode()).to_numpy()
        samples = assign_index_times(samples, offsets, is_untimed, options.rate)
        has_times = ~is_untimed | has_rate

    data = TrackData(samples, ids, offsets, has_times, has_ids, resolved.coordinates, (resolved.choice,))
    data = drop_placeholders(data)
    validate_table(resolved, parsed_samples, data, options)
    diagnostics.flush()
    if has_rate and not (has_time_column or options.ignore_times) and resolved.choice.unused_columns:
        unused_columns = join_quoted(resolved.choice.unused_columns)
        logger.info(f"There is no time column, so times are row numbers. Unused columns: {unused_columns}.")
    return data


def _drop_invalid_rows(
    samples: SampleColumns, row_ids: pl.Series, coordinates: Coordinates, table: pl.DataFrame
) -> tuple[SampleColumns, pl.Series]:
    """Return the valid samples and their ids, and log the number of dropped rows per reason."""
    masks_by_reason = _find_invalid_rows(samples, row_ids, coordinates)
    if not any(mask.any() for mask in masks_by_reason.values()):
        return samples, row_ids

    # Each row counts toward its first reason only, and a blank row toward none.
    is_counted = table.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    counts_by_reason = {}
    for reason, mask in masks_by_reason.items():
        counts_by_reason[reason] = int(np.count_nonzero(mask & ~is_counted))
        is_counted = is_counted | mask
    counts = {f"row{{s}} with {reason}": count for reason, count in counts_by_reason.items()}

    is_valid = ~np.logical_or.reduce(list(masks_by_reason.values()))
    if not is_valid.any():
        raise EmptyTableError(_format_no_samples_message(counts_by_reason), counts)
    log_counts("Skipped {}.", counts)
    return samples.take_rows(np.flatnonzero(is_valid)), row_ids.filter(is_valid)


def _find_invalid_rows(samples: SampleColumns, row_ids: pl.Series, coordinates: Coordinates) -> dict[str, Array]:
    """Return a mask [row] per reason. A reason is omitted if a reduction over the column rules it out."""
    positions = samples.positions
    planar_positions = positions[:, :2]
    masks = {}
    if not (positions.min() > -MAX_COORDINATE and positions.max() < MAX_COORDINATE):
        masks["no position"] = ~(np.abs(planar_positions) < MAX_COORDINATE).all(1)
    if not np.isfinite(samples.t.sum()):
        masks[_MISSING_TIME_REASON] = ~np.isfinite(samples.t)
    if row_ids.dtype.is_float():
        masks["no id"] = row_ids.fill_nan(None).is_null().to_numpy()
    elif row_ids.has_nulls():
        masks["no id"] = row_ids.is_null().to_numpy()
    if coordinates.is_geographic:
        masks["the placeholder position 0, 0"] = ~planar_positions.any(1)
    if coordinates.units == DEGREES:
        masks["a longitude or latitude out of range"] = (np.abs(planar_positions) > _MAX_ABSOLUTE_DEGREES).any(1)
    if coordinates.crs is not None or coordinates.homography is not None:
        masks["a position beyond the horizon or the projection"] = coordinates.find_unmappable_points(positions)
    return masks


def _format_no_samples_message(counts_by_reason: dict[str, int]) -> str:
    summary = ", ".join(f"{count:,} with {reason}" for reason, count in counts_by_reason.items() if count)
    if not summary:
        return "There are no samples: every row is blank."
    message = f"There are no samples: every row is invalid ({summary})."
    if counts_by_reason.get(_MISSING_TIME_REASON):
        message += " If the times cannot be used, pass `ignore_times=True`."
    return message


def concatenate_track_data(parts: Sequence[TrackData]) -> TrackData:
    """Merge `parts`, so that an id that occurs in several becomes one track. It has times if it does in each."""
    schemas = {(part.samples.axes[:2], part.coordinates, tuple(part.samples.commands or ())) for part in parts}
    if len(schemas) > 1:
        raise GoalwardError("The files differ in their coordinates, units or commands. Read them separately.")
    samples = _concatenate_samples([part.samples for part in parts])
    part_ids = concatenate_ids([part.ids for part in parts])
    track_sizes = np.concatenate([np.diff(part.offsets) for part in parts])
    row_ids = part_ids[np.repeat(np.arange(len(part_ids)), track_sizes)]
    samples, ids, offsets = group_samples(samples, row_ids, "ignore")

    untimed_ids = part_ids.filter(~np.concatenate([part.has_times for part in parts]))
    has_times = ~ids.is_in(untimed_ids.implode()).to_numpy()
    choices = {repr(choice): choice for part in parts for choice in part.column_choices}
    return TrackData(samples, ids, offsets, has_times, parts[0].has_ids, parts[0].coordinates, (*choices.values(),))


def _concatenate_samples(parts: Sequence[SampleColumns]) -> SampleColumns:
    """Stack the rows of `parts`, keeping the axes that all of them have."""
    axes = min((part.axes for part in parts), key=len)
    if any(part.axes != axes for part in parts):
        logger.warning("Ignored z, because some files do not have it.")
    commands = {}
    for name in parts[0].commands or ():
        commands[name] = np.concatenate([part.commands[name] for part in parts if part.commands])
    return SampleColumns(
        t=np.concatenate([part.t for part in parts]),
        positions=np.vstack([part.positions[:, : len(axes)] for part in parts]),
        timestamps=_concatenate_timestamps([part.timestamps for part in parts]),
        raw_timestamps=_concatenate_timestamps([part.raw_timestamps for part in parts]),
        commands=commands or None,
        axes=axes,
        clock=Clock.from_clocks([part.clock for part in parts]),
    )


def _concatenate_timestamps(columns: list[pl.Series]) -> pl.Series:
    """Concatenate `columns` in a numeric or datetime type that holds each value exactly, or else as text."""
    dtypes = [column.dtype for column in columns]
    time_zones = {dtype.time_zone for dtype in dtypes if isinstance(dtype, pl.Datetime)}
    if len(set(dtypes)) == 1:
        return pl.concat(columns)
    if all(dtype == pl.Datetime for dtype in dtypes) and len(time_zones) == 1:
        return pl.concat([column.cast(pl.Datetime("ns", *time_zones)) for column in columns])
    are_exact_floats = all(
        column.dtype.is_float() or (column.dtype.is_integer() and (column.abs() < _MAX_EXACT_FLOAT).all())
        for column in columns
    )
    if are_exact_floats and any(dtype.is_float() for dtype in dtypes):
        return pl.concat([column.cast(pl.Float64) for column in columns])
    return concatenate_ids(columns)
