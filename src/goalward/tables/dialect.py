"""Detection of the delimiter and the header of a text table."""

import csv
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from goalward.support.errors import GoalwardError
from goalward.tables.errors import EmptyTableError, NotATableError

_DELIMITERS = ",;\t| "
_LETTER_PATTERN = re.compile(r"[^\W\d]")
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_COMMENT_PATTERN = re.compile(r"^\s*(?:[#%]+|//)\s+")
_MARKUP_PATTERN = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!\w])')

type HeaderScorer = Callable[[Sequence[str]], int]
"""Returns how many of a line's fields are recognized column names."""


class DialectParameters(NamedTuple):
    """Thresholds for telling a header from a title or from data."""

    conclusive_name_count: int = 3
    """The number of recognized column names at which the search for a better header line stops."""
    min_name_count: int = 2
    """The number of recognized column names that makes a comment or a title a header."""
    min_numeric_fraction: float = 0.8
    """A line in which more than this fraction of the fields are numbers is data."""


DIALECT_PARAMETERS = DialectParameters()


class Header(NamedTuple):
    """A line of a file, interpreted as a header."""

    line_index: int
    delimiter: str
    column_names: list[str]
    recognized_count: int
    """The number of recognized column names."""

    @property
    def score(self) -> tuple[int, bool]:
        """The sort key of candidates. A tie goes to a line with several fields that is not split at spaces."""
        return self.recognized_count, len(self.column_names) > 1 and self.delimiter != " "

    @property
    def is_conclusive(self) -> bool:
        """Whether so many names are recognized that the line cannot be a title."""
        return self.recognized_count >= DIALECT_PARAMETERS.conclusive_name_count and self.delimiter != " "


def detect_header(lines: Sequence[str], count_recognized_names: HeaderScorer) -> Header | None:
    """Return the line and the delimiter that give the most recognized column names, or None if there is no header."""
    if not "".join(lines).strip():
        raise EmptyTableError("the file is empty.")
    best_header: Header | None = None
    has_numeric_line = False
    for line_index, line in enumerate(lines):
        if best_header is not None and best_header.is_conclusive and line_index > best_header.line_index + 1:
            break
        if _is_numeric_line(line):
            has_numeric_line = True
            continue
        if not _LETTER_PATTERN.search(line):
            continue
        line = line.replace("\N{NO-BREAK SPACE}", " ")
        for delimiter in _DELIMITERS:
            if delimiter != "," and delimiter not in line:
                continue
            names = _split_header(line, line_index, delimiter)
            header = Header(line_index, delimiter, names, count_recognized_names(names))
            if best_header is None or header.score > best_header.score:
                best_header = header

    if _MARKUP_PATTERN.match("".join(lines)) and not (best_header and best_header.is_conclusive):
        raise NotATableError("this is JSON or XML, not a table.")
    if best_header is None or (has_numeric_line and _is_title(best_header, lines)):
        return None
    return best_header


def split_line(line: str, line_index: int, delimiter: str) -> list[str]:
    """Return the fields of a line without their padding. A space as `delimiter` stands for any whitespace."""
    if delimiter == " ":
        line = " ".join(line.split())
    try:
        fields = next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise GoalwardError(f"line {line_index + 1} is not a row of a table: {error}") from None
    return [field.strip() for field in fields]


def _split_header(line: str, line_index: int, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = _COMMENT_PATTERN.sub("", line)
    return [field.lstrip("#% ") for field in split_line(line, line_index, delimiter)]


def _is_title(header: Header, lines: Sequence[str]) -> bool:
    """Return whether `header` has few recognized names, and does not head the numeric lines."""
    if header.recognized_count >= DIALECT_PARAMETERS.min_name_count:
        return False
    line_index, line = next((index, line.strip()) for index, line in enumerate(lines) if _is_numeric_line(line))
    field_count = len(re.split(detect_delimiter_pattern(line), line))
    has_one_field = not any(header.column_names[1:])
    return line_index < header.line_index or field_count != len(header.column_names) or has_one_field


def _is_numeric_line(line: str) -> bool:
    fields = re.findall(r'[^\s,;|"]+', line)
    numeric_count = sum(bool(_NUMBER_PATTERN.fullmatch(field)) for field in fields)
    return len(fields) > 1 and numeric_count > DIALECT_PARAMETERS.min_numeric_fraction * len(fields)


def detect_delimiter_pattern(numeric_line: str) -> str:
    """Return a regular expression for the delimiter in a line of numbers, which has no column names to score.

    Semicolons and whitespace take precedence over commas, which may be decimal marks.
    """
    if ";" in numeric_line or "|" in numeric_line:
        return r"\s*[;|]\s*"
    if re.search(r"\d\s+[-+.\d]", numeric_line):
        return r"\s+"
    return r"\s*,\s*"
