"""Conversion of a workbook's sheets to CSV, so that they are parsed like any other table."""

from pathlib import Path
lazy import zipfile

import polars as pl
lazy import fastexcel

from goalward.support.errors import GoalwardError
from goalward.tables.text import MAX_DECOMPRESSED_BYTES

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ZERO_DATE_PATTERN = r"^1899-12-3[01] "  # the date of a cell that holds only a time of day


def load_sheets(path: Path) -> dict[str, bytes]:
    """Return each nonempty sheet as CSV with one line per row, keyed by the sheet's name."""
    contents = path.read_bytes()
    try:
        _validate_decompressed_size(path)
        sheets = pl.read_excel(
            contents,
            sheet_id=0,
            has_header=False,
            infer_schema_length=0,
            drop_empty_rows=False,
            raise_if_empty=False,
            read_options={"skip_rows": 0},
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise GoalwardError(f"this is not a valid workbook: {str(error).splitlines()[0]}.") from None
    cells = pl.all().cast(pl.String).str.replace(_ZERO_DATE_PATTERN, "").str.replace_all(r"[\r\n]+", " ")
    return {
        name: sheet.select(cells).write_csv(include_header=False).encode()
        for name, sheet in sheets.items()
        if not sheet.is_empty()
    }


def _validate_decompressed_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_DECOMPRESSED_BYTES:
        raise GoalwardError(
            f"the decompressed workbook exceeds the limit of {MAX_DECOMPRESSED_BYTES / 1e9:g} GB. Save it as CSV."
        )
