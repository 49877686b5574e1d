"""Reading of delimited text, with or without a header, as spreadsheets and loggers write it."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any

import polars as pl

from goalward.support.errors import GoalwardError, logger
from goalward.support.text import format_count, join_quoted
from goalward.tables.dialect import Header, HeaderScorer, detect_delimiter_pattern, detect_header, split_line
from goalward.tables.errors import MissingHeaderError, RowLocator
from goalward.tables.header_rows import MAX_EXTRA_ROW_COUNT, append_units, count_subheader_rows, make_names_unique
from goalward.tables.text import Utf8Text, open_text, read_leading_lines

_MAX_FOOTER_ROW_COUNT = 100
_MAX_HEADERLESS_COLUMN_COUNT = 100
_TYPE_SAMPLE_ROW_COUNT = 20
_TOTAL_LABELS = ("total", "totals", "grand total")
_COMMENT_PATTERN = re.compile(r"(#|//)( [^\W\d]|$)|```")
_SPACE_PATTERN = r"[^\S\r\n]"
_QUOTED_COMMA = "\x01"  # stands for a comma within quotes until the line is split
_OVERFLOW_COLUMN = "\0"  # receives the first field beyond the header's last


def read_delimited(
    source: Utf8Text,
    count_recognized_names: HeaderScorer,
    select_numeric_columns: Callable[[Sequence[str]], Collection[str]] | None = None,
) -> tuple[pl.DataFrame, RowLocator]:
    """Return a table, with text columns, and a function that gives a row's line number.

    Args:
        source: The text. A title may precede the header, and a row of totals may end the table.
        count_recognized_names: Scores the candidates for the header.
        select_numeric_columns: Given the column names, returns those to read as numbers if they contain only plain
            numbers. That is much faster than parsing their text afterward.
    """
    lines = read_leading_lines(source)
    header = detect_header(lines, count_recognized_names)
    if header is None:
        raise MissingHeaderError("there is no header. Add a first line that names the columns.")
    header = _merge_header_rows(header, lines)
    sample_lines = lines[header.line_index + 1 :][:_TYPE_SAMPLE_ROW_COUNT]
    numeric_names = select_numeric_columns(header.column_names) if select_numeric_columns else ()
    numeric_types = _infer_numeric_types(header, numeric_names, sample_lines)
    line_terminator = "\r" if lines[header.line_index].endswith("\r") else "\n"
    if header.delimiter == " ":
        source = _normalize_delimiters(source, header, sample_lines)
    table = _read_body(source, header, line_terminator, numeric_types)

    def locate(row_index: int) -> str:
        return f"line {header.line_index + row_index + 2}"

    # A footer makes at least the first column text, and a repeated header makes every column text.
    if table.dtypes[0] == pl.String:
        table = _drop_footer(table, locate)
    _validate_no_overflow(table.drop_in_place(_OVERFLOW_COLUMN), header.delimiter, locate)
    if set(table.dtypes) == {pl.String}:
        table = _nullify_repeated_headers(table)
    return table, locate


def _merge_header_rows(header: Header, lines: Sequence[str]) -> Header:
    """Return `header` with unique names that include their units, and with the index of its last line."""

    def split_lines(start: int, stop: int) -> list[list[str]]:
        return [split_line(line, index, header.delimiter) for index, line in islice(enumerate(lines), start, stop)]

    body_index = header.line_index + 1
    rows_above = split_lines(max(header.line_index - MAX_EXTRA_ROW_COUNT, 0), header.line_index)
    rows_below = split_lines(body_index, body_index + MAX_EXTRA_ROW_COUNT + 1)
    subheader_rows = rows_below[: count_subheader_rows(rows_below)]
    if subheader_rows:
        last_cells = join_quoted(dict.fromkeys(filter(None, subheader_rows[-1])))
        logger.info(
            f"Read {format_count(len(subheader_rows), 'line')} under the header as names or units: {last_cells}."
        )
    names = append_units(make_names_unique(header.column_names, rows_above), subheader_rows)
    return header._replace(line_index=header.line_index + len(subheader_rows), column_names=names)


def _normalize_delimiters(source: Utf8Text, header: Header, sample_lines: Sequence[str]) -> Utf8Text:
    """Return `source` with single spaces between fields, if its rows are aligned or have another delimiter."""
    rows = [line.rstrip("\r\n") for line in sample_lines if line.strip()]
    if all(row.count(" ") == len(header.column_names) - 1 and "\t" not in row for row in rows):
        return source
    delimiter_pattern = f"{_SPACE_PATTERN}+"
    if len(rows[0].split()) < len(header.column_names):
        delimiter_pattern = detect_delimiter_pattern(rows[0]).replace(r"\s", _SPACE_PATTERN)
    with open_text(source) as file:
        text = re.sub(rf"(?<![^\r\n]){_SPACE_PATTERN}+", "", file.read())
    return re.sub(delimiter_pattern, " ", text).encode()


def _infer_numeric_types(header: Header, numeric_names: Collection[str], lines: list[str]) -> dict[str, Any]:
    """Return Int64 or Float64 for each of `numeric_names` whose first values are plain numbers."""
    rows = [line.rstrip("\r\n").split(header.delimiter) for line in lines]
    columns = zip(*rows, strict=False)
    numeric_types = {}
    for name, cells in zip(header.column_names, columns, strict=False):
        if name not in numeric_names:
            continue
        text = " ".join(cells)
        has_dates = re.search(r"\d-", text)
        if re.fullmatch(r"[-+.\deE ]+", text) and not has_dates:
            numeric_types[name] = pl.Float64 if re.search("[.eE]", text) else pl.Int64
    return numeric_types


def _read_body(
    source: Utf8Text, header: Header, line_terminator: str, numeric_types: Mapping[str, Any]
) -> pl.DataFrame:
    """Read the rows below the header with `numeric_types`, or entirely as text if a value does not fit its type."""
    read_csv = partial(
        pl.read_csv,
        has_header=False,
        separator=header.delimiter,
        eol_char=line_terminator,
        raise_if_empty=False,
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        glob=False,
    )
    text_schema = dict.fromkeys([*header.column_names, _OVERFLOW_COLUMN], pl.String)
    if numeric_types:
        with suppress(pl.exceptions.PolarsError):
            return read_csv(source, skip_lines=header.line_index + 1, schema={**text_schema, **numeric_types})
    with suppress(pl.exceptions.PolarsError):
        return read_csv(source, skip_lines=header.line_index + 1, schema=text_schema)
    return read_csv(_requote_body(source, header, line_terminator), schema=text_schema)


def _requote_body(source: Utf8Text, header: Header, line_terminator: str) -> bytes:
    """Return the rows below the header with standard quoting, because polars rejects a bare quote, as in `5" heel`."""
    output = io.StringIO()
    writer = csv.writer(output, delimiter=header.delimiter, lineterminator=line_terminator, quoting=csv.QUOTE_NOTNULL)
    line_number = header.line_index + 2
    with open_text(source) as file:
        reader = csv.reader(islice(file, header.line_index + 1, None), delimiter=header.delimiter, strict=True)
        try:
            for row in reader:
                writer.writerow([cell or None for cell in row] or [None, None])
                line_number = header.line_index + reader.line_num + 2
        except csv.Error as error:
            raise GoalwardError(f"line {line_number} has an unbalanced quote: {error}. Correct it.") from None
    return output.getvalue().encode()


def _validate_no_overflow(overflow: pl.Series, delimiter: str, locate: RowLocator) -> None:
    if overflow.null_count() == len(overflow):
        return
    has_extra_value = overflow.str.strip_chars().str.len_bytes() > 0
    if has_extra_value.any():
        raise GoalwardError(
            f"{locate(has_extra_value.arg_true()[0])} has more values than the header has names. "
            f"Quote any value that contains {delimiter!r}, such as a number with a decimal comma."
        )


def _drop_footer(table: pl.DataFrame, locate: RowLocator) -> pl.DataFrame:
    """Drop final comments, and a final row whose first cell is a label such as "Total"."""
    footer_cells = table.to_series().tail(_MAX_FOOTER_ROW_COUNT).to_list()
    labels = [(cell or "").strip(": ").lower() for cell in footer_cells]
    end_labels = list(takewhile(lambda label: not label or _COMMENT_PATTERN.match(label), reversed(labels)))
    comment_count = max((index + 1 for index, label in enumerate(end_labels) if label), default=0)
    if comment_count and len(end_labels) < len(labels):
        logger.info(f"Skipped the comments from {locate(len(table) - comment_count)} on.")
        return _drop_footer(table.head(len(table) - comment_count), locate)
    total_indices = [index for index, label in enumerate(labels) if label in _TOTAL_LABELS]
    if len(table) <= 2 or len(total_indices) != 1 or any(labels[total_indices[0] + 1 :]):
        return table
    row_index = len(table) - len(labels) + total_indices[0]
    logger.warning(f"Skipped the totals in {locate(row_index)}.")
    return table.head(row_index)


def _nullify_repeated_headers(table: pl.DataFrame) -> pl.DataFrame:
    """Set the repeated headers of concatenated files to null, which preserves the other rows' line numbers."""
    names = table.columns
    is_header = (table[:, -1] == names[-1]).fill_null(False)
    if not is_header.any():
        return table
    is_header &= (table[:, 0].str.strip_chars("\ufeff ") == names[0]).fill_null(False)
    return table.select(pl.when(~is_header).then(pl.all()).name.keep())


def read_headerless(source: Utf8Text) -> tuple[pl.DataFrame, RowLocator]:
    """Return a file of numbers as text columns named "1", "2", ..., and a function that gives a row's line number.

    Blank lines, comment lines and a title are dropped.
    """
    with open_text(source) as file:
        text = re.sub(r'"([^"\r\n]*)"', lambda match: match[1].replace(",", _QUOTED_COMMA), file.read())
    lines = pl.Series("line", text.splitlines(), pl.String).str.strip_chars(" \t,;|")
    is_after_title = lines.str.contains(r"^[-+.]*\d").cum_max()
    is_data = is_after_title & (lines.str.len_bytes() > 0) & ~lines.str.contains("^[#%`]")
    line_numbers = is_data.arg_true() + 1
    lines = lines.filter(is_data)
    if lines.is_empty():
        raise GoalwardError("there are no rows of numbers.")

    def locate(row_index: int) -> str:
        return f"line {line_numbers[row_index]}"

    lines = lines.str.replace_all(detect_delimiter_pattern(lines[0]), "\0")
    rows = lines.str.replace_all(_QUOTED_COMMA, ",").str.split("\0")
    field_counts = rows.list.len()
    is_ragged = field_counts != field_counts[0]
    if is_ragged.any():
        row_index = is_ragged.arg_true()[0]
        raise GoalwardError(
            f"{locate(row_index)} has {field_counts[row_index]} values, but the first row has {field_counts[0]}."
        )
    column_count = min(field_counts[0], _MAX_HEADERLESS_COLUMN_COUNT)
    return pl.DataFrame({str(index + 1): rows.list.get(index) for index in range(column_count)}), locate
