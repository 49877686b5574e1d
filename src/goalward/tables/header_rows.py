"""Headers of several rows: group names above the column names, and units or long names below them."""

import re
from collections import Counter
from collections.abc import Sequence

import polars as pl

from goalward.tables.columns import parse_header_unit
from goalward.tables.numbers import MISSING_VALUE_MARKERS

MAX_EXTRA_ROW_COUNT = 5
_NUMBER_PATTERN = re.compile(r"\W?[\d.,' ]*\d\.?([eE][-+]?\d+)?")

type Rows = Sequence[Sequence[str]]


def make_names_unique(names: Sequence[str], rows_above: Rows) -> list[str]:
    """Prefix repeated names with their groups in `rows_above`, as in "tail.x", or else number them, as in "x#2".

    DeepLabCut's first column, which is headed by the labels of the header rows, is named "frame".
    """
    names = list(names)
    if names[0] == "coords":
        names[0] = "frame"
    repeated_indices = [index for index, is_repeated in enumerate(_mark_repeats(names)) if is_repeated and names[index]]
    for row in reversed(rows_above):
        if len(row) != len(names):
            break
        groups = pl.Series(row).replace("", None).forward_fill().to_list()  # a merged cell leaves blanks
        if len({groups[index] for index in repeated_indices}) > 1 and any(_mark_repeats(names)):
            for index in repeated_indices:
                names[index] = f"{groups[index]}.{names[index]}"

    occurrence_counts = Counter[str]()
    for index, is_repeated in enumerate(_mark_repeats(names)):
        if is_repeated:
            occurrence_counts[names[index]] += 1
            names[index] += f"#{occurrence_counts[names[index]]}"
    return names


def _mark_repeats(names: Sequence[str]) -> list[bool]:
    name_counts = Counter(names)
    return [name_counts[name] > 1 for name in names]


def count_subheader_rows(rows_below: Rows) -> int:
    """Return the number of rows under the header that have no numbers, up to the last with text in a numeric column."""
    for row_count, data_row in enumerate(rows_below[: MAX_EXTRA_ROW_COUNT + 1]):
        numeric_indices = {index for index, cell in enumerate(data_row) if _NUMBER_PATTERN.fullmatch(cell)}
        if numeric_indices:
            text_rows = [index for index in range(row_count) if _has_text(rows_below[index], numeric_indices)]
            return max(text_rows, default=-1) + 1
    return 0


def _has_text(row: Sequence[str], column_indices: set[int]) -> bool:
    return any(cell.lower() not in MISSING_VALUE_MARKERS for index, cell in enumerate(row) if index in column_indices)


def append_units(names: Sequence[str], subheader_rows: Rows) -> list[str]:
    """Return `names` with the known units in `subheader_rows` appended, as in "x (cm)"."""
    names = list(names)
    for row in subheader_rows:
        for index, cell in enumerate(row[: len(names)]):
            unit = parse_header_unit(cell) or parse_header_unit(f"({cell})")
            name_with_unit = f"{names[index]} ({unit})"
            if unit and not parse_header_unit(names[index]) and name_with_unit not in names:
                names[index] = name_with_unit
    return names
