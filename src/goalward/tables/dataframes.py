"""Conversion of pandas data frames, structured arrays and mappings to polars."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from goalward.support.errors import GoalwardError
from goalward.support.forking import validate_not_forked
from goalward.tables.columns import get_axis_names


def coerce_table(data: Any) -> pl.DataFrame:
    """Return a polars or pandas data frame, a structured array or a mapping of columns as a polars data frame.

    In a mapping, a scalar is broadcast to every row, and `positions` [row, axis] becomes one column per axis.
    """
    validate_not_forked()
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()

    mapping = _convert_to_mapping(data)
    columns = []
    for name, values in _expand_positions(mapping).items():
        if values is not None:
            columns.append(_convert_to_series(str(name), values))
    lengths = {column.name: len(column) for column in columns if not np.isscalar(mapping.get(column.name))}
    if len(set(lengths.values())) > 1:
        raise GoalwardError(f"The columns differ in length: {lengths}.")
    row_count = max(lengths.values(), default=1)
    return pl.DataFrame([_broadcast_column(column, row_count) for column in columns])


def _convert_to_mapping(data: Any) -> Mapping[str, Any]:
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    package = type(data).__module__.partition(".")[0]
    if package in ("pandas", "geopandas") and hasattr(data, "columns"):
        index_levels = {name: data.index.get_level_values(name) for name in data.index.names if name is not None}
        return index_levels | dict(data.items())
    if not isinstance(data, Mapping):
        raise GoalwardError(
            f"Expected a table, got {type(data).__name__}. Pass a data frame, or named arrays as in "
            "Tracks(t=t, positions=xy). For a file, use read_tracks."
        )
    return data


def _expand_positions(mapping: Mapping[str, Any]) -> dict[str, Any]:
    """Return the columns with `positions` split by axis, and with `ids` renamed to `id`."""
    columns = {"id" if name == "ids" else name: values for name, values in mapping.items()}
    positions = columns.pop("positions", None)
    if positions is None:
        return columns
    positions = np.asarray(positions)
    if positions.ndim != 2 or positions.shape[1] < 2:
        raise GoalwardError(
            f"`positions` must have the shape [sample, axis] with at least 2 axes, got {positions.shape}."
        )
    columns.update(zip(get_axis_names(positions.shape[1]), positions.T, strict=True))
    return columns


def _broadcast_column(column: pl.Series, row_count: int) -> pl.Series:
    if len(column) == row_count:
        return column
    return column.new_from_index(0, row_count)


def _convert_to_series(name: str, values: Any) -> pl.Series:
    if np.isscalar(values):
        return pl.Series(name, [values])
    if hasattr(values, "isna"):  # a pandas column, which is converted through NumPy so that pyarrow is not required
        if getattr(values.dtype, "tz", None) is not None:
            return _convert_zoned_datetimes(name, values)
        if isinstance(values.dtype, np.dtype) and values.dtype != object:
            values = values.to_numpy()
        else:
            values = values.to_numpy(object, na_value=None)
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[ns]")
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = values.tolist()
    return pl.Series(name, values, strict=False)


def _convert_zoned_datetimes(name: str, values: Any) -> pl.Series:
    utc_datetimes = pl.Series(name, values.to_numpy("M8[ns]")).dt.replace_time_zone("UTC")
    if hasattr(values.dtype.tz, "key"):
        return utc_datetimes.dt.convert_time_zone(values.dtype.tz.key)
    return utc_datetimes
