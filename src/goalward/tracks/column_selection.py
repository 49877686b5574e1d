"""Selection of the id and time columns where their names alone would give an implausible result."""

import re
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import NamedTuple

import polars as pl

from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.tables.columns import (
    TRACK_ROLES,
    TRANSLATION_ROLES,
    list_matching_columns,
    match_columns,
    match_joint_columns,
    normalize_name,
    parse_fraction_digit_count,
    select_position_roles,
    split_composite_name,
)
from goalward.tables.date_text import has_dates, has_datetimes
from goalward.tables.timestamps import is_serial_date
from goalward.tracks.options import TableOptions

_TIME_NAME_PATTERN = re.compile(
    r"time|stamp|frame|epoch|clock|utc|tick|millis|second|(?<![a-z])date|^(step|ms)$|(^|[\W_])[nu]?secs?$"
)
_ID_NAME_PATTERN = re.compile(r"(?i:(^|[\W_])id($|[\W_])|^(trial|run|session)$)|[a-z](ID|Id)$")
_SECONDS_SUFFIX_PATTERN = re.compile(r"[\W_]*(n|nano|u|micro|m|milli)?(s|secs?|seconds?)$")
_AIRCRAFT_ID_ALIASES = ("hex", "flight")  # ids only beside a course, as dump1090 writes them
_MAX_EPOCH_SECONDS = 1e11


class SelectionParameters(NamedTuple):
    """Thresholds for judging a column by its values."""

    sample_row_count: int = 20_000
    """The number of leading rows that are examined."""
    min_row_count: int = 10
    """The number of rows needed to reject an id column."""
    min_distinct_fraction: float = 0.5
    """A column distinguishes the rows if more than this fraction of its values are distinct."""
    min_time_change_fraction: float = 0.05
    """A column that changes in a smaller fraction of a track's rows is an attribute, not a time."""
    max_course_error: float = 10.0
    """Degrees. A column whose median difference from the direction of travel is smaller is a course, not an id."""


SELECTION_PARAMETERS = SelectionParameters()


def match_track_columns(
    column_names: Sequence[str], overrides: Mapping[str, str], joints: Sequence[str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the column name per role, and the roles that form a position. A composite id is not matched.

    The position is `joints` if there are any, or else x0, x1, ... if there is no x, or else x, y[, z] or lon, lat.
    """
    if split_composite_name(column_names, overrides.get("id", "")):
        overrides = {**overrides, "id": ""}
    role_columns = match_columns(column_names, TRACK_ROLES, overrides)
    if joints:
        return role_columns | match_joint_columns(column_names, joints), tuple(joints)
    numbered_axes = tuple(takewhile(column_names.__contains__, (f"x{axis}" for axis in count())))
    if len(numbered_axes) > 1 and "x" not in role_columns:
        return role_columns | {axis: axis for axis in numbered_axes}, numbered_axes
    if role_columns.keys().isdisjoint({"x", "lon"}):
        translations = match_columns(column_names, TRANSLATION_ROLES)
        role_columns = {role.removeprefix("t"): name for role, name in translations.items()} | role_columns
    return role_columns, tuple(select_position_roles(role_columns, column_names, overrides))


def infer_overrides(table: pl.DataFrame, options: TableOptions) -> dict[str, str]:
    """Return `options.columns`, with the roles added for which the values of `table` overrule the column names."""
    overrides = _expand_time_override(table.columns, options.columns or {})
    role_columns, _ = match_track_columns(table.columns, overrides, options.joints)
    if "id" in role_columns and "id" not in overrides:
        id_column = _select_id_column(table, role_columns)
        if id_column != role_columns["id"]:
            overrides["id"] = id_column
            role_columns["id"] = id_column
    if options.ignore_times:
        return overrides

    sample = table.head(SELECTION_PARAMETERS.sample_row_count)
    if overrides.keys().isdisjoint({"t", "frame"}):
        _validate_time_not_split(table.columns, role_columns)
        if "frame" in role_columns and "t" not in role_columns and _is_constant_text(sample[role_columns["frame"]]):
            overrides["frame"] = ""  # a coordinate frame, as in ROS
            del role_columns["frame"]
    has_both_time_columns = {"t", "frame"} <= role_columns.keys() and "t" not in overrides
    if has_both_time_columns and ("frame" in overrides or _is_rate_for_frames(sample, role_columns, options)):
        return overrides | {"t": ""}
    if "t" in role_columns and "fraction" not in overrides:
        return overrides | _select_fraction_column(sample, role_columns, options)
    if role_columns.keys().isdisjoint({"t", "frame"}) and "t" not in overrides:
        id_columns = split_composite_name(table.columns, overrides.get("id", "")) or [role_columns.get("id", "")]
        return overrides | _select_time_column(sample, role_columns, list(filter(None, id_columns)), options)
    return overrides


def guess_role(column_name: str) -> str | None:
    """Return the role that the name of an unused column suggests, or None."""
    name = normalize_name(column_name)
    for role, aliases in TRACK_ROLES.items():
        if name in aliases:
            return role
    if _ID_NAME_PATTERN.search(column_name):
        return "id"
    if _TIME_NAME_PATTERN.search(column_name.lower()):
        return "t"
    axis_match = re.search(r"(?:^|[\W_])([xyz])(?:$|[\W_])", column_name.lower())
    return axis_match[1] if axis_match else None


def _expand_time_override(column_names: Sequence[str], overrides: Mapping[str, str]) -> dict[str, str]:
    """Return `overrides` with a time such as "secs+nsecs" or "day+clock" assigned to two roles."""
    overrides = {role: str(name or "") for role, name in overrides.items()}
    match split_composite_name(column_names, overrides.get("t", "")):
        case []:
            return overrides
        case [seconds, fraction] if parse_fraction_digit_count(fraction):
            return overrides | {"t": seconds, "fraction": fraction}
        case [date, time]:
            return overrides | {"date": date, "t": time}
        case _:
            raise GoalwardError(
                f"`columns` joins {overrides['t']!r} as t. A time joins two columns at most: "
                "a date and a time of day, or seconds and their fraction."
            )


def _list_unused_columns(table: pl.DataFrame, role_columns: Mapping[str, str]) -> list[str]:
    return [
        column.name
        for column in table
        if column.name not in role_columns.values() and not (column.dtype.is_nested() or column.dtype == pl.Object)
    ]


def _select_id_column(table: pl.DataFrame, role_columns: Mapping[str, str]) -> str:
    """Return the first candidate that is not empty, not a course and not a row number, or "" if there is none.

    A column that numbers the rows is kept if no other candidate can replace it. Validation then reports it.
    """
    unused_columns = _list_unused_columns(table, role_columns)
    alternatives = list_matching_columns(unused_columns, TRACK_ROLES["id"])
    candidates = [name for name in (role_columns["id"], *alternatives) if table[name].null_count() < len(table)]
    aircraft_ids = [*candidates[1:], *list_matching_columns(unused_columns, _AIRCRAFT_ID_ALIASES)]
    if candidates and _is_course(table, candidates[0], role_columns, aircraft_ids):
        candidates = aircraft_ids
    if len(candidates) < 2 or not _has_distinct_values(table[candidates[0]]):
        return next(iter(candidates), "")
    time_column = role_columns.get("t", role_columns.get("frame"))
    if time_column and table[time_column].n_unique() < SELECTION_PARAMETERS.min_row_count:
        return candidates[0]  # a snapshot of a crowd, as in one file per time step
    return next((name for name in candidates[1:] if not _has_distinct_values(table[name])), candidates[0])


def _has_distinct_values(column: pl.Series) -> bool:
    """Return whether most values are distinct. The whole column is examined only if that holds for its first rows."""
    parameters = SELECTION_PARAMETERS
    if len(column) < parameters.min_row_count or column.dtype == pl.Object:
        return False
    subsets = (column.head(parameters.sample_row_count), column)
    return all(values.n_unique() > parameters.min_distinct_fraction * len(values) for values in subsets)


def _is_course(table: pl.DataFrame, name: str, role_columns: Mapping[str, str], id_columns: Sequence[str]) -> bool:
    """Return whether a column named `track` holds the direction of travel in degrees, as in ADS-B."""
    if normalize_name(name) != "track" or not {"lon", "lat"} <= role_columns.keys():
        return False
    sample = table.head(SELECTION_PARAMETERS.sample_row_count)
    course, lon, lat = (_cast_to_numbers(sample[key]) for key in (name, role_columns["lon"], role_columns["lat"]))
    points = pl.DataFrame({"course": course, "lon": lon, "lat": lat})
    points = points.with_columns(id=sample[id_columns[0]] if id_columns else 0)
    east_step = pl.col("lon").diff().over("id") * pl.col("lat").radians().cos()
    north_step = pl.col("lat").diff().over("id")
    error = (pl.col("course") - pl.arctan2(east_step, north_step).degrees() + 180) % 360 - 180
    median_error = points.select(error.abs().filter((east_step != 0) | (north_step != 0)).median()).item()
    # Tracks that are numbered from 0 or 1 and run north have the same error, but their numbers are consecutive.
    is_counter = (course <= course.n_unique()).all()
    return median_error is not None and median_error < SELECTION_PARAMETERS.max_course_error and not is_counter


def _cast_to_numbers(column: pl.Series) -> pl.Series:
    """Return `column` as Float64, with null for anything that is not a number."""
    if column.dtype == pl.String:
        return column.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)


def _is_constant_text(column: pl.Series) -> bool:
    return column.n_unique() == 1 and _cast_to_numbers(column).is_null().all()


def _validate_time_not_split(column_names: Sequence[str], role_columns: Mapping[str, str]) -> None:
    """Raise `GoalwardError` if the table has hours and minutes, beside which a column of seconds is not the time."""
    hour_names = list_matching_columns(column_names, ("hour", "hours", "hr"))
    minute_names = list_matching_columns(column_names, ("minute", "minutes", "min"))
    time_name = role_columns.get("t", role_columns.get("frame", "seconds"))
    if hour_names and minute_names and not _remove_seconds_suffix(time_name):
        raise GoalwardError(
            f"The time is split into {join_quoted([*hour_names, *minute_names])} and other columns. Join them into "
            "one column, or pass `columns={'t': 'NAME'}` or `ignore_times=True`."
        )


def _remove_seconds_suffix(column_name: str) -> str:
    return _SECONDS_SUFFIX_PATTERN.sub("", column_name.lower())


def _is_rate_for_frames(sample: pl.DataFrame, role_columns: Mapping[str, str], options: TableOptions) -> bool:
    """Return whether `rate` applies to the frame column, in a table that also has a column of numeric times."""
    if options.rate is None or options.time_format is not None or has_datetimes(sample[role_columns["t"]]):
        return False
    return _cast_to_numbers(sample[role_columns["frame"]]).drop_nulls().n_unique() > 1


def _select_fraction_column(
    sample: pl.DataFrame, role_columns: Mapping[str, str], options: TableOptions
) -> dict[str, str]:
    """Return the override for a column such as `nsecs`, if there is one and the times are whole seconds."""
    for name in _list_unused_columns(sample, role_columns):
        digit_count = parse_fraction_digit_count(name)
        is_part_of_time = _remove_seconds_suffix(name) in ("", _remove_seconds_suffix(role_columns["t"]))
        if digit_count is None or not is_part_of_time or options.rate is not None:
            continue
        seconds = _cast_to_numbers(sample[role_columns["t"]]).drop_nulls()
        fractions = _cast_to_numbers(sample[name]).drop_nulls()
        are_whole_seconds = len(seconds) and ((seconds % 1 == 0) & seconds.is_between(0, _MAX_EPOCH_SECONDS)).all()
        are_fractions = len(fractions) and ((fractions % 1 == 0) & fractions.is_between(0, 10**digit_count - 1)).all()
        if are_whole_seconds and are_fractions:
            return {"fraction": name}
    return {}


def _select_time_column(
    sample: pl.DataFrame, role_columns: Mapping[str, str], id_columns: Sequence[str], options: TableOptions
) -> dict[str, str]:
    """Return the override for a single column of datetimes. Other columns that may be times are an error."""
    names = [name for name in _list_unused_columns(sample, role_columns) if name not in id_columns]
    if "date" in role_columns and options.rate is None:
        names.append(role_columns["date"])
    datetime_names = [name for name in names if _holds_datetimes(sample[name], options.time_format)]
    names = [name for name in names if name in datetime_names or guess_role(name) in ("t", "frame", "date")]
    candidates = [name for name in names if _changes_within_tracks(sample, name, id_columns)]
    if not candidates:
        return {}
    if len(candidates) == 1 and candidates[0] in datetime_names and options.rate is None:
        return {"t": candidates[0]}
    role = "frame" if "frame" in candidates[0].lower() else "t"
    raise GoalwardError(
        f"No column has a known name for times, but {join_quoted(candidates)} may hold them. "
        f"Pass `columns={{{role!r}: {candidates[0]!r}}}`, or `ignore_times=True` to use the order of the rows."
    )


def _holds_datetimes(column: pl.Series, time_format: str | None) -> bool:
    if has_datetimes(column, time_format):
        return True
    is_serial = any(map(is_serial_date, _cast_to_numbers(column).drop_nulls().head(1)))
    return normalize_name(column.name) == "date" and is_serial


def _changes_within_tracks(sample: pl.DataFrame, name: str, id_columns: Sequence[str]) -> bool:
    """Return whether a column changes often enough to be a time. A date without a time must change in most rows."""
    parameters = SELECTION_PARAMETERS
    column = sample[name]
    if pl.Object in sample[list(id_columns)].dtypes:
        id_columns = []
    sample = sample[[*id_columns, name]].drop_nulls()
    track_count = sample[list(id_columns)].n_unique() if id_columns else 1
    change_fraction = (sample.n_unique() - track_count) / max(len(sample) - track_count, 1)
    is_date_only = has_dates(column) and not column.cast(pl.String).str.contains(r"[1-9]\d?:\d|:0?[1-9]").any()
    return change_fraction > (parameters.min_distinct_fraction if is_date_only else parameters.min_time_change_fraction)
