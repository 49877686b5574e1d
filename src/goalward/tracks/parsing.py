"""Selection and parsing of a table's columns, with the rows left in the table's order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.tables.columns import (
    METRES_PER_UNIT,
    match_command_columns,
    parse_fraction_digit_count,
    parse_header_unit,
    split_composite_name,
)
from goalward.tables.date_text import has_dates, has_datetimes, has_times_of_day, is_time_pattern, join_date_and_time
from goalward.tables.errors import RowLocator, reject_invalid_rows
from goalward.tables.ids import build_composite_id, decode_ids
from goalward.tables.numbers import NumericColumn, parse_numbers, parse_numeric_columns
from goalward.tables.timestamps import Clock, convert_datetimes, convert_ticks
from goalward.tracks.column_selection import infer_overrides, match_track_columns
from goalward.tracks.coordinates import DEGREES, Coordinates
from goalward.tracks.data import ColumnChoice, SampleColumns
from goalward.tracks.options import TableOptions

_INTEGER_SAMPLE_ROW_COUNT = 100
_NANOSECOND_DIGIT_COUNT = 9


class ResolvedTable(NamedTuple):
    """A table with the roles of its columns."""

    table: pl.DataFrame
    """The input, with a composite id column added and a date merged into the time column where that applies."""
    choice: ColumnChoice
    axes: tuple[str, ...]
    """The roles that form a position."""
    time_column: str | None
    """The column of times or frame numbers, or None if there is none or it is ignored."""
    coordinates: Coordinates

    @property
    def row_ids(self) -> pl.Series | None:
        """The id column, or None."""
        return self.table.get_column(self.choice.role_columns["id"]) if "id" in self.choice.role_columns else None

    @property
    def id_candidates(self) -> list[str]:
        """The columns that may distinguish tracks: the unused ones, and the date."""
        date_column = self.choice.role_columns.get("date")
        return [*self.choice.unused_columns, *([date_column] if date_column else [])]


class _ParsedTimes(NamedTuple):
    seconds: Array
    timestamps: pl.Series
    raw_timestamps: pl.Series
    clock: Clock


def resolve_table(table: pl.DataFrame, options: TableOptions) -> ResolvedTable:
    """Determine the id, time and position columns of `table`, and the coordinate system of the positions."""
    overrides = infer_overrides(table, options)
    role_columns, axes = match_track_columns(table.columns, overrides, options.joints)
    id_parts = split_composite_name(table.columns, overrides.get("id", ""))
    if id_parts:
        role_columns["id"] = overrides["id"]
        parts = [decode_ids(table[name]) for name in id_parts]
        ids = build_composite_id([pl.lit(part) for part in parts], [part.dtype for part in parts])
        table = table.with_columns(ids.alias(role_columns["id"]))
    elif "id" in role_columns and table[role_columns["id"]].dtype != pl.String:
        table = table.with_columns(decode_ids(table[role_columns["id"]]))

    coordinates = _resolve_coordinates(axes, [role_columns[axis] for axis in axes], options)
    if coordinates.crs is not None or coordinates.homography is not None:
        axes = axes[:2]
    time_roles = [] if options.ignore_times else _select_time_roles(table, role_columns, overrides)
    if "date" in time_roles:
        table = table.with_columns(join_date_and_time(table[role_columns["date"]], table[role_columns["t"]]))
    time_column = role_columns[time_roles[0]] if time_roles else None

    role_columns = {role: role_columns[role] for role in ("id", *time_roles, *axes) if role in role_columns}
    used_columns = {*role_columns.values(), *id_parts, *match_command_columns(table.columns, options.joints).values()}
    unused_columns = tuple(name for name in table.columns if name not in used_columns)
    choice = ColumnChoice(role_columns, unused_columns, frozenset(options.columns or ()))
    return ResolvedTable(table, choice, axes, time_column, coordinates)


def _select_time_roles(table: pl.DataFrame, role_columns: Mapping[str, str], overrides: Mapping[str, str]) -> list[str]:
    """Return the roles that form the time: t, with the date or the fraction if one applies, or else frame."""
    if "t" not in role_columns:
        return ["frame"] if "frame" in role_columns else []
    if "fraction" in role_columns:
        return ["t", "fraction"]
    if "date" in role_columns:
        times = table[role_columns["t"]]
        is_complement = has_times_of_day(times) and has_dates(table[role_columns["date"]])
        is_requested = "date" in overrides and "t" in overrides and not has_dates(times)
        if is_complement or is_requested:
            return ["t", "date"]
    return ["t"]


def _resolve_coordinates(axes: tuple[str, ...], column_names: list[str], options: TableOptions) -> Coordinates:
    if axes[0] == "lon":
        coordinates = Coordinates.from_options(crs=options.crs)
        if options.homography is not None or coordinates.is_projected:
            raise GoalwardError(
                "The columns are longitude and latitude, to which a projected `crs` or a `homography` does not apply. "
                "To use other columns, pass `columns={'x': 'NAME', 'y': 'NAME'}`."
            )
        return Coordinates(DEGREES, coordinates.crs)
    units = options.units
    if units is None and options.crs is None and options.homography is None:
        units = _parse_length_unit(column_names)
    return Coordinates.from_options(units, options.crs, options.homography)


def _parse_length_unit(column_names: list[str]) -> str | None:
    units = {unit for unit in map(parse_header_unit, column_names) if unit in METRES_PER_UNIT}
    if len(units) > 1:
        raise GoalwardError(f"The columns {join_quoted(column_names)} are in different units. Convert them to one.")
    return units.pop() if units else None


def parse_samples(resolved: ResolvedTable, options: TableOptions, locate: RowLocator) -> SampleColumns:
    """Parse the positions, times and commands. A missing value is NaN, and without a time column `t` is 0."""
    table = resolved.table
    role_columns = resolved.choice.role_columns
    time_column = None if resolved.time_column is None else table[resolved.time_column]
    if "fraction" in role_columns:
        time_column = _join_fraction(table[role_columns["t"]], table[role_columns["fraction"]], locate)
    has_numeric_times = time_column is not None and not (
        has_datetimes(time_column) or is_time_pattern(options.time_format)
    )
    columns = [table[role_columns[axis]] for axis in resolved.axes]
    if time_column is not None and has_numeric_times:
        columns.append(time_column)
    remedies = {resolved.time_column: "Correct it, or pass `time_format`"} if "t" in role_columns else {}
    numeric_columns = parse_numeric_columns(columns, locate, remedies)

    axes = resolved.axes
    if axes[-1] == "z" and not numeric_columns[2].values.is_finite().any():
        axes = axes[:2]
    positions = np.column_stack([column.values.to_numpy() for column in numeric_columns[: len(axes)]])

    clock = Clock(timezone=options.timezone, time_format=options.time_format)
    if time_column is None:
        times = _create_zero_times(len(table))
    elif has_numeric_times:
        ticks = numeric_columns[-1]
        clock = clock.with_unit(time_column.name, ticks.values, options.rate)
        seconds = convert_ticks(ticks.values.alias(time_column.name), locate, clock, resolved.row_ids)
        times = _ParsedTimes(seconds, _infer_typed_timestamps(ticks), ticks.raw_values, clock)
    else:
        seconds, clock = convert_datetimes(time_column, locate, clock, resolved.row_ids)
        timestamps = time_column.str.strip_chars() if time_column.dtype == pl.String else time_column
        times = _ParsedTimes(seconds, timestamps, timestamps, clock)
    commands = _parse_commands(table, options.joints, locate)
    return SampleColumns(times.seconds, positions, times.timestamps, times.raw_timestamps, commands, axes, times.clock)


def _join_fraction(seconds: pl.Series, fractions: pl.Series, locate: RowLocator) -> pl.Series:
    """Return whole `seconds` and their `fractions` as decimal text. The fractions default to nanoseconds."""
    digit_count = parse_fraction_digit_count(fractions.name) or _NANOSECOND_DIGIT_COUNT
    texts = []
    for column, limit in ((seconds, 2**53), (fractions, 10**digit_count)):
        [values] = parse_numbers([column], locate)
        values = values.fill_nan(None)
        is_valid = (values % 1 == 0) & values.is_between(0, limit, "left")
        reject_invalid_rows(~is_valid, column, locate, f"is not a whole number from 0 to {limit - 1:,}. Correct it")
        texts.append(values.cast(pl.Int64).cast(pl.String))
    return (texts[0] + "." + texts[1].str.zfill(digit_count)).alias(seconds.name)


def _create_zero_times(row_count: int) -> _ParsedTimes:
    seconds = np.zeros(row_count)
    timestamps = pl.Series(seconds)
    return _ParsedTimes(seconds, timestamps, timestamps, Clock())


def _infer_typed_timestamps(column: NumericColumn) -> pl.Series:
    """Return text as Int64 if every value is an integer, which keeps nanoseconds exact, and otherwise as Float64."""
    if column.raw_values.dtype != pl.String:
        return column.raw_values
    leading_integers = column.raw_values.head(_INTEGER_SAMPLE_ROW_COUNT).cast(pl.Int64, strict=False)
    if leading_integers.null_count() != column.values.head(_INTEGER_SAMPLE_ROW_COUNT).null_count():
        return column.values
    integers = column.raw_values.cast(pl.Int64, strict=False)
    return integers if integers.null_count() == column.values.null_count() else column.values


def _parse_commands(table: pl.DataFrame, joints: Sequence[str], locate: RowLocator) -> dict[str, Array] | None:
    command_columns = match_command_columns(table.columns, joints)
    if not command_columns:
        return None
    columns = parse_numbers([table[name] for name in command_columns.values()], locate)
    return {component: column.to_numpy() for component, column in zip(command_columns, columns, strict=True)}
