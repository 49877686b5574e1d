"""Local times without a UTC offset, across daylight saving time (DST) transitions."""

from typing import NamedTuple

import polars as pl

from goalward.support.errors import InvalidParameterError
from goalward.support.types import Array
from goalward.tables.errors import RowLocator, reject_invalid_rows

SECONDS_PER_HOUR = 3600.0
SECONDS_PER_DAY = 86_400.0
_INFINITE_GAP_MICROSECONDS = 2**62


class TransitionParameters(NamedTuple):
    """Thresholds for recognizing a DST transition in a series of local times."""

    latest_hour: float = 4.1
    """Hours after midnight before which a transition can occur."""
    tolerance_intervals: float = 2.0
    """Tolerance on the size and the time of the jump, in median sampling intervals."""
    max_interval: float = 300.0
    """Seconds. A series with a longer median sampling interval is not checked."""
    max_backward_fraction: float = 0.2
    """A series in which this fraction of the steps go back in time is unsorted, and is not checked."""
    min_setback_fraction: float = 0.4
    """The fraction of the DST offset by which the time must decrease to count as the transition."""


TRANSITION_PARAMETERS = TransitionParameters()


def validate_timezone(timezone: str) -> None:
    """Raise `InvalidParameterError` unless `timezone` is in the IANA database."""
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(timezone)
    except pl.exceptions.PolarsError, TypeError:
        raise InvalidParameterError("timezone", timezone, "an IANA time zone name such as 'Europe/Oslo'") from None


def localize_times(local_times: pl.Series, ids: pl.Series | None, timezone: str, locate: RowLocator) -> pl.Series:
    """Return `local_times` in `timezone` as microseconds since the epoch.

    A time in the repeated hour is ambiguous. Per id, the later instant applies from the row where the time decreases.
    Without such a row, the instant that leaves the smaller gap to the id's unambiguous times applies.
    """
    earliest = local_times.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("us")
    latest = local_times.dt.replace_time_zone(timezone, ambiguous="latest", non_existent="null").dt.epoch("us")
    is_nonexistent = earliest.is_null() & local_times.is_not_null()
    reject_invalid_rows(is_nonexistent, local_times, locate, f"does not exist in {timezone}. Check `timezone`")
    if (earliest == latest).all():
        return earliest
    table = pl.DataFrame({"earliest": earliest, "latest": latest}).with_columns(id=0 if ids is None else ids)
    is_after_transition = _build_after_transition_mask(pl.col("earliest"), pl.col("latest")).over("id")
    return table.select(pl.when(is_after_transition).then("latest").otherwise("earliest")).to_series()


def _build_after_transition_mask(earliest: pl.Expr, latest: pl.Expr) -> pl.Expr:
    is_ambiguous = earliest != latest
    ambiguous_times = pl.when(is_ambiguous).then(earliest)
    previous_max_time = ambiguous_times.cum_max().forward_fill().shift()
    min_setback = TRANSITION_PARAMETERS.min_setback_fraction * (latest - ambiguous_times)
    is_setback = (ambiguous_times < previous_max_time - min_setback).fill_null(False)

    unambiguous_times = pl.when(~is_ambiguous).then(earliest)
    ambiguous_start = ambiguous_times.min()
    preceding_time = unambiguous_times.filter(unambiguous_times < ambiguous_start).max()
    following_time = unambiguous_times.filter(unambiguous_times > ambiguous_start).min()
    gap_before = (ambiguous_start - preceding_time).fill_null(_INFINITE_GAP_MICROSECONDS)
    gap_after = (following_time - latest.filter(is_ambiguous).max()).fill_null(_INFINITE_GAP_MICROSECONDS)
    return pl.when(is_setback.any()).then(is_setback.cum_max()).otherwise(gap_after < gap_before)


def validate_no_transition(seconds: Array, ids: pl.Series | None, column: pl.Series, locate: RowLocator) -> None:
    """Raise `GoalwardError` if a regularly sampled id jumps by one hour, on the hour, shortly after midnight.

    Args:
        seconds: [row] the local times, as seconds since the epoch as if they were UTC.
        ids: The id of each row, or None for a single series.
        column: The times to quote in the error message.
        locate: Describes a row in the error message.
    """
    parameters = TRANSITION_PARAMETERS
    latest_time_of_day = parameters.latest_hour * SECONDS_PER_HOUR
    if not (seconds % SECONDS_PER_DAY < latest_time_of_day).any():
        return
    t = pl.col("t")
    table = pl.DataFrame({"t": seconds}, nan_to_null=True).with_columns(id=0 if ids is None else ids)
    table = table.with_columns(interval=t.diff().over("id"))

    interval = pl.col("interval")
    median_interval = interval.median().over("id")
    tolerance = parameters.tolerance_intervals * median_interval
    is_transition = pl.all_horizontal(
        (interval.abs() - SECONDS_PER_HOUR).abs() <= tolerance,
        median_interval > 0,
        median_interval < parameters.max_interval,
        ((interval < 0).mean() < parameters.max_backward_fraction).over("id"),
        t % SECONDS_PER_HOUR <= tolerance,
        t % SECONDS_PER_DAY < latest_time_of_day,
    )
    reason = (
        "follows a jump of one hour, as at a daylight saving transition. "
        "Pass `timezone`, or `timezone='UTC'` if the times have no such transitions"
    )
    reject_invalid_rows(table.select(is_transition).to_series().fill_null(False), column, locate, reason)
