"""Reading of tables from text files, workbooks and Parquet, chosen by the file's suffix."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from goalward.support.errors import GoalwardError, logger
from goalward.support.forking import validate_not_forked
from goalward.support.output_names import PARQUET_SUFFIXES
from goalward.support.text import join_quoted
from goalward.support.types import PathLike
from goalward.tables.columns import RoleAliases, match_columns, normalize_name
from goalward.tables.delimited import read_delimited
from goalward.tables.dialect import HeaderScorer, detect_header
from goalward.tables.errors import EmptyTableError, RowLocator, format_row_number
from goalward.tables.formulas import unescape_formulas
from goalward.tables.text import Utf8Text, load_text, read_leading_lines
from goalward.tables.workbooks import WORKBOOK_SUFFIXES, load_sheets

GEOJSON_SUFFIXES = (".geojson", ".json")


def is_parquet(path: PathLike) -> bool:
    """Return whether `path` has a Parquet suffix."""
    return Path(path).suffix.lower() in PARQUET_SUFFIXES


def read_table(path: Path, roles: RoleAliases) -> tuple[pl.DataFrame, RowLocator]:
    """Return the single table in a file, and a function that describes a row's location.

    Args:
        path: A Parquet file, a text file or a workbook. The columns of the last two are read as text.
        roles: The expected columns, which distinguish the header from a title, and its sheet from other sheets.
    """
    validate_not_forked()
    if is_parquet(path):
        return read_parquet(path), format_row_number
    sources = load_table_texts(path, roles, {})
    if len(sources) > 1:
        raise GoalwardError(f"the sheets {join_quoted(sources)} all have these columns. Keep only one of them.")
    [source] = sources.values()
    table, locate = read_delimited(source, _create_header_scorer(roles, {}))
    return pl.DataFrame([unescape_formulas(column) for column in table]), locate


def read_parquet(path: Path) -> pl.DataFrame:
    """Return the table in a Parquet file."""
    with wrap_parquet_errors(), path.open("rb") as file:
        return pl.read_parquet(file)


def load_table_texts(path: Path, roles: RoleAliases, overrides: Mapping[str, str]) -> dict[str, Utf8Text]:
    """Return a text file under the key "", or by name the sheets of a workbook that have the most expected columns."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return {"": load_text(path)}
    sheets = load_sheets(path)
    if not sheets:
        raise EmptyTableError("the workbook is empty.")
    scores = dict.fromkeys(sheets, 0)
    for name, sheet in sheets.items():
        with suppress(GoalwardError):
            header = detect_header(read_leading_lines(sheet), _create_header_scorer(roles, overrides))
            scores[name] = header.recognized_count if header else 0
    best_score = max(scores.values())
    skipped_names = [name for name in sheets if scores[name] < best_score]
    if skipped_names:
        logger.warning(f"Skipped the sheets {join_quoted(skipped_names)}, which have fewer of the expected columns.")
    return {name: sheet for name, sheet in sheets.items() if name not in skipped_names}


def parse_table(
    source: Utf8Text, roles: RoleAliases, overrides: Mapping[str, str], numeric_roles: Sequence[str]
) -> tuple[pl.DataFrame, RowLocator]:
    """Return a large table, and a function that describes a row's location.

    The caller applies `unescape_formulas`, which is cheaper after it has deduplicated the values.

    Args:
        source: Delimited text.
        roles: The expected columns, which distinguish the header from a title above it.
        overrides: The user's column name per role.
        numeric_roles: The roles whose columns may be read as numbers. Other columns are text.
    """
    single_overrides = {role: name for role, name in overrides.items() if role in roles and "+" not in name}

    def select_numeric_columns(names: Sequence[str]) -> list[str]:
        role_columns = match_columns(names, roles, single_overrides)
        return [role_columns[role] for role in numeric_roles if role in role_columns]

    return read_delimited(source, _create_header_scorer(roles, overrides), select_numeric_columns)


def _create_header_scorer(roles: RoleAliases, overrides: Mapping[str, str]) -> HeaderScorer:
    expected_names = {alias for aliases in roles.values() for alias in aliases}
    expected_names.update(normalize_name(part) for name in overrides.values() for part in (name, *name.split("+")))
    expected_names.discard("")

    def count_recognized_names(names: Sequence[str]) -> int:
        return len({name for name in names if normalize_name(name) in expected_names})

    return count_recognized_names


@contextmanager
def wrap_parquet_errors() -> Iterator[None]:
    """Raise the polars errors in the block as `GoalwardError`."""
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise GoalwardError(f"this is not a valid Parquet file: {str(error).splitlines()[0]}") from None
