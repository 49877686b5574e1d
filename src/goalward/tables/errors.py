"""Errors about a table's contents, and the descriptions of rows that they contain."""

from collections.abc import Callable, Mapping

import polars as pl

from goalward.support.errors import GoalwardError

_MAX_CELL_LENGTH = 60

type RowLocator = Callable[[int], str]
"""Maps a zero-based row index to its location in the source, such as "line 7"."""


class EmptyTableError(GoalwardError):
    """A table without usable rows. A caller that reads several files or partitions may skip it.

    Args:
        message: The error message.
        counts: The number of dropped rows per reason, in the form that `log_counts` takes.
    """

    def __init__(self, message: str, counts: Mapping[str, int] | None = None) -> None:
        super().__init__(message)
        self.counts = counts or {}


class NotATableError(GoalwardError):
    """A file in another format. A caller that reads several formats may list them."""


class MissingHeaderError(GoalwardError):
    """A table of numbers without column names. A caller that knows its layout may read it without them."""


def format_row_number(row_index: int) -> str:
    """Return "row 1" for index 0. This is the `RowLocator` of a table that has no line numbers."""
    return f"row {row_index + 1}"


def reject_invalid_rows(is_invalid: pl.Series, column: pl.Series, locate: RowLocator, reason: str) -> None:
    """Raise `GoalwardError` with the location, the value and `reason` for the first row where `is_invalid` is true."""
    if not is_invalid.any():
        return
    row_index = is_invalid.arg_true()[0]
    cell = "" if column[row_index] is None else str(column[row_index])[:_MAX_CELL_LENGTH]
    raise GoalwardError(f"In {locate(row_index)}, {column.name} = {cell!r} {reason}.")
