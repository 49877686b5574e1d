"""Conversion of id columns to a common type, without loss."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from goalward.support.errors import GoalwardError

_PRINTABLE_ASCII_HEX_PATTERN = r"^([2-7][0-9a-f])*$"
_UUID_HEX_PATTERN = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def find_common_id_type(dtypes: Collection[Any]) -> Any:
    """Return a type that represents every id of these types exactly: their own, Int64, UInt64 or String."""
    dtypes = set(dtypes) - {pl.Null} or {pl.String}
    if len(dtypes) == 1 and pl.Binary not in dtypes:
        return dtypes.pop()
    if all(dtype.is_unsigned_integer() for dtype in dtypes) and pl.UInt128 not in dtypes:
        return pl.UInt64
    if all(dtype.is_integer() for dtype in dtypes) and dtypes.isdisjoint({pl.UInt64, pl.Int128, pl.UInt128}):
        return pl.Int64
    return pl.String


def cast_ids(ids: pl.Expr, dtype: Any, target_type: Any) -> pl.Expr:
    """Cast `ids` from `dtype`. As text, the float 7.0 is "7", and bytes are ASCII, a UUID or else hexadecimal."""
    if dtype == pl.Binary:
        hex_text = ids.bin.encode("hex")
        is_text = hex_text.str.contains(_PRINTABLE_ASCII_HEX_PATTERN)
        text = pl.when(is_text).then(ids).cast(pl.String)
        return pl.coalesce(text, hex_text.str.replace(_UUID_HEX_PATTERN, "$1-$2-$3-$4-$5"))
    if dtype.is_float() and target_type == pl.String:
        return ids.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return ids.cast(target_type)


def decode_ids(ids: pl.Series) -> pl.Series:
    """Return bytes and Python objects, such as UUIDs, as text, and other ids unchanged."""
    if ids.dtype.is_nested():
        raise GoalwardError(f"Column {ids.name!r} has the type {ids.dtype}; expected text or numbers as ids.")
    if ids.dtype == pl.Object:
        return pl.Series(ids.name, [None if value is None else str(value) for value in ids], pl.String)
    return concatenate_ids([ids]) if ids.dtype == pl.Binary else ids


def concatenate_ids(columns: Sequence[pl.Series]) -> pl.Series:
    """Concatenate `columns` in their common type."""
    common_type = find_common_id_type([column.dtype for column in columns])
    if all(column.dtype == common_type for column in columns):
        return pl.concat(columns)
    expressions = [cast_ids(pl.lit(column), column.dtype, common_type).alias(column.name) for column in columns]
    return pl.concat([pl.select(expression).to_series() for expression in expressions])


def build_composite_id(parts: Sequence[pl.Expr], dtypes: Sequence[Any]) -> pl.Expr:
    """Return an expression that joins the values of `parts`, whose types are `dtypes`, with slashes."""
    texts = [cast_ids(part, dtype, pl.String).str.strip_chars() for part, dtype in zip(parts, dtypes, strict=True)]
    return pl.concat_str(texts, separator="/")
