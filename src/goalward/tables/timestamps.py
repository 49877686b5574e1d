"""Conversion of times to seconds: epoch units, frame numbers and datetimes, by column or one value at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any
lazy from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import Array
from goalward.support.validation import validate_positive
from goalward.tables.columns import TICKS_PER_SECOND, parse_header_unit
from goalward.tables.date_text import DATE_ORDERS, is_time_pattern, parse_time_text, validate_time_pattern
from goalward.tables.daylight_saving import (
    SECONDS_PER_DAY,
    SECONDS_PER_HOUR,
    localize_times,
    validate_no_transition,
    validate_timezone,
)
from goalward.tables.errors import RowLocator

RAW_TIME_COLUMN = "raw_t"
"""In a table of query times, the optional column with each time as its file wrote it."""

SERIAL_FORMAT = "excel"
"""The `time_format` of a spreadsheet's serial dates, which are days since 1899-12-30."""

_SERIAL_DAYS_IN_1970 = 25_569
_SERIAL_DAYS_IN_2100 = 73_051
_MAGNITUDE_SAMPLE_ROW_COUNT = 200
_MIN_EPOCH_SECONDS = 1e8
_MIN_EPOCH_MILLISECONDS = 1e11  # March 1973
_MIN_EPOCH_MICROSECONDS = 1e14
_MIN_EPOCH_NANOSECONDS = 1e17
_MAX_DATETIME_SECONDS = 1e12


@dataclass(frozen=True)
class Clock:
    """The conversion of a file's times to seconds. Labels and queries for that file use the same one."""

    ticks_per_second: float | None = 1.0
    """The divisor of numeric times, or None if it differs between the files of a recording."""
    timezone: str | None = None
    """The IANA time zone of datetimes that have no UTC offset."""
    time_format: str | None = None
    """The keyword of `read_tracks`, or else the order of day, month and year that the dates imply."""
    is_epoch: bool = False
    """Whether the seconds count from 1970, so that the magnitude of a label's time shows its unit."""
    local_date: date | None = None
    """The date of all the times, if they have the same one. It applies to labels that are times of day."""
    is_date_order_assumed: bool = False
    """Whether `local_date` was written ambiguously, which changes no interval between the times."""

    @classmethod
    def from_clocks(cls, clocks: Sequence[Clock]) -> Clock:
        """Return the clock of a recording whose parts have `clocks`, with the settings on which they agree."""

        def get_common_value(values: set[Any]) -> Any:
            return values.pop() if len(values) == 1 else None

        return cls(
            ticks_per_second=get_common_value({clock.ticks_per_second for clock in clocks}),
            timezone=get_common_value({clock.timezone for clock in clocks} - {None}),
            time_format=get_common_value({clock.time_format for clock in clocks} - {None}),
            is_epoch=all(clock.is_epoch for clock in clocks),
            local_date=get_common_value({clock.local_date for clock in clocks}),
            is_date_order_assumed=any(clock.is_date_order_assumed for clock in clocks),
        )

    def with_unit(self, column_name: str, ticks: pl.Series, rate: float | None = None) -> Clock:
        """Take the unit from `time_format`, `rate`, `column_name` or the magnitude of `ticks`, in that order."""
        header_unit = parse_header_unit(column_name)
        magnitude = _estimate_magnitude(ticks)
        if self.time_format == SERIAL_FORMAT:
            ticks_per_second = 1 / SECONDS_PER_DAY
        elif self.time_format in TICKS_PER_SECOND:
            ticks_per_second = TICKS_PER_SECOND[self.time_format]
        elif rate is not None:
            ticks_per_second = rate
        elif header_unit in TICKS_PER_SECOND:
            ticks_per_second = TICKS_PER_SECOND[header_unit]
        else:
            ticks_per_second = infer_ticks_per_second(magnitude)
        is_epoch = self.time_format == SERIAL_FORMAT or magnitude / ticks_per_second > _MIN_EPOCH_SECONDS
        return replace(self, ticks_per_second=ticks_per_second, is_epoch=is_epoch)

    def adapt_to_labels(self, column_name: str, ticks: pl.Series) -> Clock:
        """Return the clock for the numeric times of labels, which may have another unit than the tracks."""
        magnitude = _estimate_magnitude(ticks)
        if self.is_epoch and is_serial_date(magnitude):
            return replace(self, time_format=SERIAL_FORMAT).with_unit(column_name, ticks)
        has_own_unit = parse_header_unit(column_name) in TICKS_PER_SECOND
        if has_own_unit or (self.is_epoch and magnitude > _MIN_EPOCH_SECONDS):
            return Clock().with_unit(column_name, ticks)
        return self


class TimestampParser:
    """Converts the times of a live stream to seconds, one value at a time.

    Args:
        rate: Frames per second, if the times are frame numbers. Otherwise a number's magnitude determines its unit.
        timezone: The IANA time zone of ISO 8601 times that have no UTC offset. Defaults to UTC.
    """

    def __init__(self, rate: float | None = None, timezone: str | None = None) -> None:
        validate_clock_options(rate, timezone)
        self._rate = rate
        self._timezone = ZoneInfo(timezone) if timezone else UTC
        self._previous_seconds = -math.inf

    def parse(self, value: Any) -> float:
        """Return a number or an ISO 8601 string as seconds. Raise `ValueError` for any other value."""
        try:
            ticks = float(value)
        except ValueError:
            return self._parse_iso_time(value)
        except TypeError:
            raise GoalwardError(
                f'"t" must be a number of seconds or an ISO 8601 time, got {type(value).__name__}.'
            ) from None
        return ticks / (self._rate or infer_ticks_per_second(abs(ticks)))

    def _parse_iso_time(self, text: str) -> float:
        parsed_time = datetime.fromisoformat(text)
        timezone = parsed_time.tzinfo or self._timezone
        # In the repeated hour of a daylight saving transition, choose the instant nearer to the previous one.
        candidates = [parsed_time.replace(tzinfo=timezone, fold=fold).timestamp() for fold in (0, 1)]
        self._previous_seconds = min(candidates, key=lambda seconds: abs(seconds - self._previous_seconds))
        return self._previous_seconds


def validate_clock_options(rate: float | None, timezone: str | None, time_format: str | None = None) -> None:
    """Raise `InvalidParameterError` unless `rate`, `timezone` and `time_format` are each None or valid."""
    if timezone is not None:
        validate_timezone(timezone)
    if rate is not None:
        validate_positive("rate", rate)
    format_names = (*TICKS_PER_SECOND, SERIAL_FORMAT, *DATE_ORDERS)
    if isinstance(time_format, str) and is_time_pattern(time_format):
        validate_time_pattern(time_format)
    elif time_format not in (None, *format_names):
        requirement = f"one of {', '.join(format_names)}, or a pattern such as '%d/%m/%y %H:%M'"
        raise InvalidParameterError("time_format", time_format, requirement)


def infer_ticks_per_second(magnitude: float) -> float:
    """Return 1, 1e3, 1e6 or 1e9 for an epoch time of this magnitude in s, ms, us or ns."""
    if magnitude > _MIN_EPOCH_NANOSECONDS:
        return 1e9
    if magnitude > _MIN_EPOCH_MICROSECONDS:
        return 1e6
    if magnitude > _MIN_EPOCH_MILLISECONDS:
        return 1e3
    return 1.0


def is_serial_date(number: float) -> bool:
    """Return whether `number`, as a spreadsheet's serial date, is between 1970 and 2100."""
    return _SERIAL_DAYS_IN_1970 < number < _SERIAL_DAYS_IN_2100


def _estimate_magnitude(ticks: pl.Series) -> float:
    """Return the median absolute value of a sample of `ticks`, or 0 if none is finite."""
    rows = np.arange(0, len(ticks), len(ticks) // _MAGNITUDE_SAMPLE_ROW_COUNT + 1, dtype=np.uint32)
    magnitudes = np.abs(ticks.gather(rows).to_numpy())
    magnitudes = np.sort(magnitudes[np.isfinite(magnitudes)])
    return float(magnitudes[len(magnitudes) // 2]) if len(magnitudes) else 0.0


def convert_ticks(ticks: pl.Series, locate: RowLocator, clock: Clock, ids: pl.Series | None = None) -> Array:
    """Return the Float64 `ticks` as seconds [row]. The other arguments are those of `convert_datetimes`."""
    if clock.ticks_per_second is None:
        raise GoalwardError(
            f"{ticks.name!r} holds numbers, but the track files differ in their time unit or frame rate. "
            "Read them separately."
        )
    if clock.time_format == SERIAL_FORMAT:
        seconds = (ticks - _SERIAL_DAYS_IN_1970) * SECONDS_PER_DAY
        seconds = seconds.set(~(seconds.abs() < _MAX_DATETIME_SECONDS).fill_null(False), None)
        milliseconds = (seconds * 1e3).round().cast(pl.Int64)  # the resolution of a spreadsheet
        return convert_datetimes(milliseconds.cast(pl.Datetime("ms")), locate, clock, ids)[0]
    seconds_array = ticks.to_numpy(writable=True)
    if clock.ticks_per_second != 1:
        seconds_array /= clock.ticks_per_second
    return seconds_array


def convert_datetimes(
    column: pl.Series, locate: RowLocator, clock: Clock, ids: pl.Series | None = None
) -> tuple[Array, Clock]:
    """Convert datetimes to seconds since the epoch, or times of day without a date to seconds since midnight.

    Args:
        column: A column for which `has_datetimes` is true.
        locate: Describes a row in an error message.
        clock: The format and the time zone. Without a time zone, datetimes that have no UTC offset are read as UTC,
            and an apparent daylight saving transition is an error.
        ids: The id of each row. Daylight saving transitions are resolved per id.

    Returns:
        The seconds [row], with NaN for a missing time, and `clock` with what the column shows about its dates.
    """
    if not column.dtype.is_temporal():
        column, date_order, is_assumed = parse_time_text(column, locate, clock.time_format)
        time_format = clock.time_format or date_order
        clock = replace(clock, time_format=time_format, is_date_order_assumed=is_assumed)
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds().cast(pl.Float64).to_numpy() / 1e6, clock
    if column.dtype == pl.Time:
        if clock.local_date is None:
            return _convert_times_of_day(column), clock
        column = pl.select(pl.lit(clock.local_date).dt.combine(pl.lit(column)).alias(column.name)).to_series()
    if column.dtype == pl.Date:
        column = column.cast(pl.Datetime("us"))

    is_local = isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is None
    if is_local and clock.timezone:
        microseconds = localize_times(column, ids, clock.timezone, locate)
    else:
        microseconds = column.dt.epoch("us")
    seconds = microseconds.cast(pl.Float64).to_numpy() / 1e6
    if is_local and clock.timezone is None:
        validate_no_transition(seconds, ids, column, locate)
    return seconds, replace(clock, is_epoch=True, local_date=_find_single_date(column) if is_local else None)


def _find_single_date(datetimes: pl.Series) -> date | None:
    dates = pl.concat([datetimes.top_k(1), datetimes.bottom_k(1)]).dt.date().unique()
    return dates[0] if len(dates) == 1 and dates.dt.year().is_between(1, date.max.year).any() else None


def _convert_times_of_day(column: pl.Series) -> Array:
    seconds = column.to_physical().cast(pl.Float64).to_numpy() / 1e9
    is_finite = np.isfinite(seconds)
    if is_finite.any() and np.ptp(seconds[is_finite]) > SECONDS_PER_DAY - SECONDS_PER_HOUR:
        raise GoalwardError(
            f"The times of day in {column.name!r} span more than 23 hours, so they may cross midnight. Add the date."
        )
    return seconds
