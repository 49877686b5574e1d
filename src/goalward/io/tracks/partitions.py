"""The columns that a Hive-partitioned data set stores in directory names, as in `id=7/part-0.parquet`."""

import os
from pathlib import Path
from urllib.parse import unquote

import polars as pl

_NULL_VALUE = "__HIVE_DEFAULT_PARTITION__"


def parse_partition_values(file: Path, root: Path) -> dict[str, str | None]:
    """Return the value of each `key=value` directory between the directory `root` and `file`."""
    values = {}
    for directory_name in Path(os.path.relpath(file, root)).parent.parts:
        key, _, value = directory_name.partition("=")
        if value:
            values[unquote(key)] = None if value == _NULL_VALUE else unquote(value)
    return values


def add_partition_columns(table: pl.DataFrame, file: Path, root: Path) -> pl.DataFrame:
    """Return `table` with a constant column for each partition key of `file` below `root` that it lacks."""
    columns = []
    for key, value in parse_partition_values(file, root).items():
        if key not in table.columns:
            columns.append(pl.repeat(value, len(table), dtype=pl.String, eager=True).alias(key))
    return table.hstack(columns)
