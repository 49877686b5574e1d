"""Parsing of dates and times in text: ISO 8601, regional forms, month names and `strftime` patterns."""

import re
from typing import NamedTuple

import polars as pl

from goalward.support.errors import InvalidParameterError
from goalward.tables.columns import normalize_name
from goalward.tables.errors import RowLocator, reject_invalid_rows
from goalward.tables.numbers import strip_text

DATE_ORDERS = {"dmy": "$3-$2-$1", "mdy": "$3-$1-$2", "ymd": "$1-$2-$3"}
"""Per order of day, month and year, the replacement that puts the three fields in ISO 8601 order."""

_FORMAT_SAMPLE_ROW_COUNT = 1000
_MIN_YEAR = 1000  # `%Y` accepts a two-digit year as it is

_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTH_NAMES)})[a-z]*\.?"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_WEEKDAY_PATTERN = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +"
_MONTH_NAME_PATTERN = rf"(?i)(\b|\d){_MONTH}[-/ ]*\d"
_MONTH_NAME_REWRITES = {
    rf"(?i)^{_MONTH} +{_DAY} +(\d\d?:[\d:.]+)( UTC| GMT)? (\d{{4}})$": "$5-$1-$2 $3$4",  # C's `asctime`
    rf"(?i)^(\d{{4}})[-/ ]*{_MONTH}[-/ ]*(\d\d?)\b": "$1-$2-$3",
    rf"(?i)^{_DAY}[-/ ]*{_MONTH}[-/, ]*(\d{{4}}|\d\d)\b": "$3-$2-$1",
    rf"(?i)^{_MONTH}[-/ ]*{_DAY}[-/, ]+(\d{{4}}|\d\d)\b": "$3-$1-$2",
}

_TIME_OF_DAY_PATTERN = r"^\s*\d\d?:\d\d"
_DATE_PATTERN = (
    rf"^\s*\d{{1,4}}(-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?(\d\d)?([T ,]|$)|^\s*\d{{8}}[T ]\d|{_MONTH_NAME_PATTERN}"
)
_COMPACT_DATE_PATTERN = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(T| |$)"
_UNORDERED_DATE_PATTERN = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
_DATE_DIRECTIVE_PATTERN = re.compile(r"%[-_0]?[dejsDFcxv+]")
_TIME_FORMATS = ("%H:%M:%S%.f", "%I:%M:%S%.f %p", "%I:%M %p")
_DATETIME_FORMATS = (
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M%#z",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%d",
    "%Y-%m-%dT%I:%M:%S%.f %p",
    "%Y-%m-%dT%I:%M %p",
    "%Y-%m-%dT%H%M%S%.f%#z",
    "%Y-%m-%dT%H%M%S%.f",
)


class ParsedText(NamedTuple):
    """A parsed column of dates or times."""

    times: pl.Series
    """Time, Datetime without a zone, or Datetime in UTC if the text has offsets."""
    date_order: str | None = None
    """The key in `DATE_ORDERS` that the dates imply, if they imply exactly one."""
    is_order_assumed: bool = False
    """Whether the column has a single date, which is valid in several orders."""


def is_time_pattern(time_format: str | None) -> bool:
    """Return whether `time_format` is a `strftime` pattern."""
    return "%" in (time_format or "")


def validate_time_pattern(pattern: str) -> None:
    """Raise `InvalidParameterError` unless polars can parse with `pattern`."""
    try:
        _parse_with_pattern(pl.Series(["0"]), pattern)
    except pl.exceptions.PolarsError:
        raise InvalidParameterError("time_format", pattern, "a valid pattern such as '%d/%m/%y %H:%M'") from None


def has_datetimes(column: pl.Series, time_format: str | None = None) -> bool:
    """Return whether `column` holds dates, times of day or durations, as a temporal type or as text."""
    if column.dtype.is_temporal():
        return True
    is_text_or_number = column.dtype == pl.String or column.dtype.is_numeric()
    if time_format and is_time_pattern(time_format) and is_text_or_number:
        leading_text = strip_text(column.head(_FORMAT_SAMPLE_ROW_COUNT).cast(pl.String))
        if _parse_with_pattern(leading_text, time_format).is_not_null().any():
            return True
    if normalize_name(column.name) == "date" and has_dates(column):
        return True
    return column.dtype == pl.String and _has_leading_match(column, f"{_TIME_OF_DAY_PATTERN}|{_DATE_PATTERN}")


def has_times_of_day(column: pl.Series) -> bool:
    """Return whether `column` holds times of day without a date."""
    return column.dtype == pl.Time or (column.dtype == pl.String and _has_leading_match(column, _TIME_OF_DAY_PATTERN))


def has_dates(column: pl.Series) -> bool:
    """Return whether `column` holds dates, with or without a time of day. They may be numbers such as 20260301."""
    if not (column.dtype in (pl.String, pl.Date, pl.Datetime) or column.dtype.is_integer()):
        return False
    leading_text = column.head(_FORMAT_SAMPLE_ROW_COUNT).cast(pl.String)
    return _has_leading_match(leading_text, f"{_DATE_PATTERN}|{_COMPACT_DATE_PATTERN}")


def join_date_and_time(dates: pl.Series, times: pl.Series) -> pl.Series:
    """Return the text "date time", under the name of `times`. A time of day in `dates` is discarded."""
    time_text = times.dt.to_string(_TIME_FORMATS[0]) if times.dtype == pl.Time else times.cast(pl.String)
    date_text = strip_text(dates.cast(pl.String)).str.replace(r"[T ]\d+:.*", "")
    return (date_text + " " + strip_text(time_text)).alias(times.name)


def parse_time_text(column: pl.Series, locate: RowLocator, time_format: str | None) -> ParsedText:
    """Parse `column` with `time_format`. Times that start with a four-digit year need not match a pattern."""
    text = strip_text(column.cast(pl.String))
    if time_format and is_time_pattern(time_format):
        times = _parse_with_pattern(text, time_format)
        if times.is_not_null().any() or not _has_leading_match(text, r"^\d{4}-"):
            reason = f"does not match `time_format={time_format!r}`"
            reject_invalid_rows(times.is_null() & text.is_not_null(), column, locate, reason)
            return ParsedText(times)

    date_order = None
    is_order_assumed = False
    if _has_leading_match(text, _MONTH_NAME_PATTERN):
        text = _replace_month_names(text)
    elif text.str.contains(_UNORDERED_DATE_PATTERN).any():
        if time_format in DATE_ORDERS:
            date_orders = [time_format]
        else:
            date_orders, is_order_assumed = _infer_date_orders(text, locate)
        date_order = date_orders[0] if len(date_orders) == 1 else None
        text = _reorder_dates(text, date_orders[0])
    return ParsedText(_parse_iso_text(_normalize_separators(text), column, locate), date_order, is_order_assumed)


def _has_leading_match(text: pl.Series, pattern: str) -> bool:
    return bool(text.head(_FORMAT_SAMPLE_ROW_COUNT).str.contains(pattern).any())


def _parse_with_pattern(text: pl.Series, pattern: str) -> pl.Series:
    """Return null where `text` does not match. Seconds may have a fraction, and a date may have a time after it."""
    pattern = re.sub(r"%S(\.%f|%\.f)?(?![.,:]?%\d?f)", "%S%.f", pattern)
    has_hours = re.search("%[-_0]?[HIklTRrXcs+]", pattern)
    if not _DATE_DIRECTIVE_PATTERN.search(pattern):
        if has_hours:
            return text.str.to_time(pattern, strict=False)
        return ("0 " + text).alias(text.name).str.to_time(f"%H {pattern}", strict=False)
    times = text.str.to_datetime(pattern, time_unit="us", strict=False)
    if not has_hours:
        for time_pattern in (*_TIME_FORMATS, "%H:%M"):
            times = times.fill_null(text.str.to_datetime(f"{pattern} {time_pattern}", time_unit="us", strict=False))
    return times.set((times.dt.year() < _MIN_YEAR).fill_null(False), None)


def _replace_month_names(text: pl.Series) -> pl.Series:
    text = text.str.replace(_WEEKDAY_PATTERN, "")
    for pattern, replacement in _MONTH_NAME_REWRITES.items():
        text = text.str.replace(pattern, replacement)
    month_numbers = {name: str(number) for number, name in enumerate(_MONTH_NAMES, 1)}
    return _expand_years(text.str.replace_many(month_numbers, ascii_case_insensitive=True))


def _reorder_dates(text: pl.Series, date_order: str) -> pl.Series:
    return _expand_years(text.str.replace(_UNORDERED_DATE_PATTERN, DATE_ORDERS[date_order]))


def _expand_years(text: pl.Series) -> pl.Series:
    """Expand a leading two-digit year to 1969 to 2068, as POSIX does."""
    return text.str.replace(r"^(69|[7-9]\d)-", "19$1-").str.replace(r"^(\d\d)-", "20$1-")


def _infer_date_orders(text: pl.Series, locate: RowLocator) -> tuple[list[str], bool]:
    """Return the orders that give the most valid dates, and whether they disagree, which only a single date may."""
    dates = text.str.extract(_UNORDERED_DATE_PATTERN, 0).drop_nulls().unique()
    if dates.str.contains(".", literal=True).any():
        return ["dmy"], False
    valid_dates = {}
    for date_order in DATE_ORDERS:
        parsed_dates = _reorder_dates(dates, date_order).str.to_date("%Y-%m-%d", strict=False)
        valid_dates[date_order] = tuple(parsed_dates.filter(parsed_dates.dt.year() >= _MIN_YEAR))
    if dates.str.contains(r"\d{4}$").any():
        del valid_dates["ymd"]
    max_valid_count = max(map(len, valid_dates.values()))
    date_orders = [order for order in valid_dates if len(valid_dates[order]) == max_valid_count]
    is_ambiguous = len({valid_dates[order] for order in date_orders}) > 1
    if is_ambiguous and len(dates) > 1:
        other_field = "month" if "mdy" in date_orders else "year"
        options = " or ".join(f"`time_format={order!r}`" for order in date_orders)
        reason = f"could have the day or the {other_field} first. Pass {options}, or use ISO 8601 times"
        reject_invalid_rows(text.str.contains(_UNORDERED_DATE_PATTERN), text, locate, reason)
    return date_orders, is_ambiguous


def _normalize_separators(text: pl.Series) -> pl.Series:
    text = text.str.replace(r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", "$1-$2-$3")
    text = text.str.replace(_COMPACT_DATE_PATTERN, "$1-$2-$3$4")
    text = text.str.replace(r"^([\d-]+)(,| at)? +", "${1}T")
    text = text.str.replace(",", ".")
    text = text.str.replace(r" ?(UTC|GMT)$", "Z")
    return text.str.replace(r" (?:UTC|GMT)?([+-])", "$1")


def _parse_iso_text(text: pl.Series, column: pl.Series, locate: RowLocator) -> pl.Series:
    """Parse `text`, which is the normalized form of `column`."""
    if _has_leading_match(text, _TIME_OF_DAY_PATTERN):
        attempts = (text.str.to_time(time_format, strict=False) for time_format in _TIME_FORMATS)
    else:
        attempts = (
            text.str.to_datetime(datetime_format, time_unit="us", strict=False).dt.replace_time_zone(None)
            for datetime_format in _DATETIME_FORMATS
        )
    times = next(attempts)
    while times.null_count() > text.null_count():
        attempt = next(attempts, None)
        if attempt is None:
            break
        times = times.fill_null(attempt)
    reason = (
        "is not in a recognized time format. "
        "Pass a pattern such as `time_format='%d/%m/%y %H:%M'`, or pass `ignore_times=True`"
    )
    reject_invalid_rows(times.is_null() & text.is_not_null(), column, locate, reason)
    has_utc_offset = text.str.contains(r"T.*[Z+-]")
    if not has_utc_offset.any():
        return times
    reject_invalid_rows(~has_utc_offset, column, locate, "has no UTC offset, but other times have one. Add it")
    return times.dt.replace_time_zone("UTC")
