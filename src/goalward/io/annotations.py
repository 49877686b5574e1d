"""Annotations of tracks: labelled intervals and query times."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors
from goalward.support.text import join_quoted
from goalward.support.types import PathLike
from goalward.tables.columns import ID_ROLES, TRACK_ROLES, match_columns
from goalward.tables.date_text import has_datetimes
from goalward.tables.errors import RowLocator, reject_invalid_rows
from goalward.tables.files import read_table
from goalward.tables.ids import decode_ids
from goalward.tables.numbers import parse_numeric_columns
from goalward.tables.timestamps import RAW_TIME_COLUMN, Clock, convert_datetimes, convert_ticks

_INTERVAL_ROLES = {
    **ID_ROLES,
    "t_start": ("tstart", "start", "starttime"),
    "t_end": ("tend", "end", "endtime"),
    "t": TRACK_ROLES["t"],
    "goal": ("goal", "name"),
}


def read_intervals(path: PathLike, clock: Clock, with_goals: bool = False) -> pl.DataFrame:
    """Read labelled intervals, such as legs or visits, from a table.

    Args:
        path: A table with the columns id, t_start, t_end and optionally goal.
        clock: The clock of the tracks that the intervals refer to.
        with_goals: Whether every row needs a goal. If not, a column t may stand for intervals of zero length.

    Returns:
        The columns id and goal, if present, as text, and t_start and t_end in seconds.
    """
    return _read_interval_table(path, clock, with_goals).drop(RAW_TIME_COLUMN)


def read_query_times(path: PathLike, clock: Clock) -> pl.DataFrame:
    """Read a table of id, t as `read_intervals` does, with t in seconds and its text in `RAW_TIME_COLUMN`."""
    return _read_interval_table(path, clock, with_goals=False).rename({"t_start": "t"})


def _read_interval_table(path: PathLike, clock: Clock, with_goals: bool) -> pl.DataFrame:
    required_roles = ["id", "t_start", "t_end"]
    if with_goals:
        required_roles.append("goal")
    with wrap_read_errors(path):
        table, locate = read_table(Path(path), _INTERVAL_ROLES)
        role_columns = _match_interval_columns(table.columns, required_roles)
        end_column = table[role_columns["t_end"]]
        starts, ends, raw_starts = _parse_bounds(table[role_columns["t_start"]], end_column, clock, locate)
        label_roles = [role for role in ("id", "goal") if role in role_columns]
        labels = {role: decode_ids(table[role_columns[role]]).cast(pl.String).str.strip_chars() for role in label_roles}
        intervals = pl.DataFrame(labels).with_columns(t_start=starts.fill_nan(None), t_end=ends.fill_nan(None))

        has_values = intervals.select(pl.any_horizontal(pl.all().cast(pl.String) != "")).to_series().fill_null(False)
        for role in required_roles:
            reject_invalid_rows(has_values & intervals[role].is_null(), table[role_columns[role]], locate, "is missing")
        reject_invalid_rows(ends < starts, end_column, locate, "is before the start")
        return intervals.with_columns(raw_starts.alias(RAW_TIME_COLUMN)).filter(has_values)


def _match_interval_columns(column_names: Sequence[str], required_roles: Sequence[str]) -> dict[str, str]:
    role_columns = match_columns(column_names, _INTERVAL_ROLES)
    if "t" in role_columns and "t_start" not in role_columns and "goal" not in required_roles:
        role_columns["t_start"] = role_columns["t"]
        role_columns["t_end"] = role_columns["t"]
    missing_roles = [role for role in required_roles if role not in role_columns]
    if missing_roles:
        raise GoalwardError(f"There is no {' or '.join(missing_roles)} column among: {join_quoted(column_names)}.")
    return role_columns


def _parse_bounds(
    start_column: pl.Series, end_column: pl.Series, clock: Clock, locate: RowLocator
) -> tuple[pl.Series, pl.Series, pl.Series]:
    """Return the starts and the ends in seconds, and the starts as the file wrote them."""
    clock = replace(clock, timezone=clock.timezone or "UTC")
    if has_datetimes(start_column, clock.time_format):
        starts = _convert_datetime_column(start_column, clock, locate)
        return starts, _convert_datetime_column(end_column, clock, locate), start_column
    start_numbers, end_numbers = parse_numeric_columns([start_column, end_column], locate)
    starts = _convert_numeric_column(start_numbers.values.alias(start_column.name), clock, locate)
    ends = _convert_numeric_column(end_numbers.values.alias(end_column.name), clock, locate)
    return starts, ends, start_numbers.raw_values


def _convert_datetime_column(column: pl.Series, clock: Clock, locate: RowLocator) -> pl.Series:
    seconds, label_clock = convert_datetimes(column, locate, clock)
    is_assumed = clock.is_date_order_assumed or label_clock.is_date_order_assumed
    if is_assumed and Clock.from_clocks([clock, label_clock]).local_date is None:
        raise GoalwardError(
            f"the dates in {column.name!r} or in the tracks could have the day or the month first. "
            "Pass `time_format='dmy'` or `time_format='mdy'`."
        )
    return pl.Series(seconds, nan_to_null=True)


def _convert_numeric_column(ticks: pl.Series, clock: Clock, locate: RowLocator) -> pl.Series:
    clock = clock.adapt_to_labels(ticks.name, ticks)
    return pl.Series(convert_ticks(ticks, locate, clock), nan_to_null=True)
