"""Locale-aware parsing of numbers: decimal commas, thousands separators and missing-value markers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from goalward.support.errors import GoalwardError
from goalward.tables.errors import RowLocator, format_row_number, reject_invalid_rows

MISSING_VALUE_MARKERS = [
    *("", "na", "n/a", "nan", "-nan", "null", "none", "-", "?"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!"),  # a spreadsheet's errors
]
_COMMA_GROUPED_PATTERN = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$"
_DOT_GROUPED_PATTERN = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_AMBIGUOUS_COMMA_PATTERN = r"^[+-]?\d+,\d{3}$"
_SPACE_OR_APOSTROPHE_GROUP_PATTERN = "[\\s'\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})\\b"


class NumericColumn(NamedTuple):
    """A parsed column of numbers."""

    values: pl.Series
    """Float64, with null for a missing value."""
    raw_values: pl.Series
    """The input column. Text that needed it has its padding and grouping removed and uses a decimal point."""


def strip_text(column: pl.Series) -> pl.Series:
    """Return a text column without surrounding whitespace, with null for markers such as "n/a"."""
    text = column.str.strip_chars("\0").str.strip_chars()
    is_missing = text.str.to_lowercase().is_in(MISSING_VALUE_MARKERS).fill_null(False)
    return text.set(is_missing, None)


def parse_numbers(columns: Sequence[pl.Series], locate: RowLocator = format_row_number) -> list[pl.Series]:
    """Return `columns` as Float64, with null for a missing value."""
    return [column.values for column in parse_numeric_columns(columns, locate)]


def parse_numeric_columns(
    columns: Sequence[pl.Series], locate: RowLocator, remedies: Mapping[str | None, str] | None = None
) -> list[NumericColumn]:
    """Parse `columns` together, so that one column can determine the decimal mark of another.

    `remedies` has the advice, by column name, that an error gives for a value that is not a number.
    """
    for column in columns:
        if not (column.dtype.is_numeric() or column.dtype in (pl.String, pl.Null)):
            raise GoalwardError(f"Column {column.name!r} has the type {column.dtype}; expected numbers.")
    if all(column.dtype.is_numeric() for column in columns):
        return [NumericColumn(_cast_to_float(column), column) for column in columns]

    # A single query casts the columns in parallel.
    casts = [pl.lit(column).cast(pl.Float64, strict=False).alias(str(index)) for index, column in enumerate(columns)]
    parsed_columns = list(map(NumericColumn, pl.select(casts), columns, strict=True))
    if all(column.values.null_count() == column.raw_values.null_count() for column in parsed_columns):
        return parsed_columns

    texts = {index: _normalize_text(column) for index, column in enumerate(columns) if column.dtype == pl.String}
    decimal_marks = {index: _detect_decimal_mark(text) for index, text in texts.items()}
    detected_marks = {mark for mark in decimal_marks.values() if mark}
    default_mark = detected_marks.pop() if len(detected_marks) == 1 else None
    for index, text in texts.items():
        raw_values = _convert_to_decimal_point(text, decimal_marks[index] or default_mark, locate)
        values = raw_values.cast(pl.Float64, strict=False)
        is_invalid = values.is_null() & raw_values.is_not_null()
        remedy = (remedies or {}).get(columns[index].name, "Correct it")
        reject_invalid_rows(is_invalid, columns[index], locate, f"is not a number. {remedy}")
        parsed_columns[index] = NumericColumn(values, raw_values)
    return parsed_columns


def are_integers(columns: Sequence[pl.Series]) -> bool:
    """Return whether every value of the Float64 `columns` is an exactly representable integer."""
    return all(not column.has_nulls() and ((column % 1 == 0) & (column.abs() < 2**53)).all() for column in columns)


def _cast_to_float(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float64:
        return column
    return column.cast(pl.Float64)


def _normalize_text(column: pl.Series) -> pl.Series:
    """Remove padding, a spreadsheet's leading apostrophe, and spaces or apostrophes between groups of digits."""
    text = strip_text(column).str.replace("\N{MINUS SIGN}", "-", literal=True).str.strip_prefix("'")
    return text.str.replace_all(_SPACE_OR_APOSTROPHE_GROUP_PATTERN, "$1")


def _detect_decimal_mark(text: pl.Series) -> str | None:
    """Return the mark that most often occurs where it cannot be a thousands separator, or None."""
    has_decimal_comma = text.str.contains(r",\d*([eE].*)?$") & ~text.str.contains(_COMMA_GROUPED_PATTERN)
    has_decimal_point = text.str.contains(r"\.\d*([eE].*)?$") & ~text.str.contains(_DOT_GROUPED_PATTERN)
    if has_decimal_comma.sum() > has_decimal_point.sum():
        return ","
    if has_decimal_point.any():
        return "."
    return None


def _convert_to_decimal_point(text: pl.Series, decimal_mark: str | None, locate: RowLocator) -> pl.Series:
    if decimal_mark is None:
        reason = "could have a decimal comma or a thousands separator. Save the file with decimal points"
        reject_invalid_rows(text.str.contains(_AMBIGUOUS_COMMA_PATTERN), text, locate, reason)
    cell = pl.lit(text)
    if decimal_mark == ",":
        has_commas = text.str.contains(",", literal=True).any()
        is_grouped = cell.str.contains(_DOT_GROUPED_PATTERN) & has_commas
        separator_pattern = r"\."
    else:
        is_grouped = cell.str.contains(_COMMA_GROUPED_PATTERN)
        separator_pattern = ","
    ungrouped_cell = pl.when(is_grouped).then(cell.str.replace_all(separator_pattern, "")).otherwise(cell)
    return pl.select(ungrouped_cell.str.replace(",", ".", literal=True).alias(text.name)).to_series()
