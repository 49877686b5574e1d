"""Header stamps, and the replacement of those that are zero."""

from typing import Any

import numpy as np
import polars as pl

MAX_LATENCY_SECONDS = 2.0
"""Stamps that differ from the record times by more than this are on another clock, such as simulation time."""


def get_stamp_seconds(header: Any) -> float:
    """Return the stamp of a std_msgs/Header in seconds, or 0 if `header` is None."""
    return 0.0 if header is None else header.stamp.sec + header.stamp.nanosec / 1e9


def replace_zero_stamps(table: pl.DataFrame, *other_tables: pl.DataFrame) -> pl.DataFrame:
    """Replace each t of 0, which means "now" in ROS, with the row's record_time on the clock of the stamps.

    That clock is the one of the first of `table` and `other_tables` that has a nonzero t.
    """
    is_zero = table["t"] == 0
    if not is_zero.any():
        return table
    estimates = table["record_time"].to_numpy()
    for reference_table in (table, *other_tables):
        stamped_rows = reference_table.filter(pl.col("t") != 0).sort("record_time")
        if stamped_rows.is_empty():
            continue
        offsets = (stamped_rows["t"] - stamped_rows["record_time"]).to_numpy()
        if abs(np.median(offsets)) > MAX_LATENCY_SECONDS:
            estimates = estimates + np.interp(estimates, stamped_rows["record_time"], offsets)
        break
    # A simulation's clock starts at a true stamp of 0.
    is_missing = is_zero & pl.Series(estimates > MAX_LATENCY_SECONDS)
    if is_zero.all():
        is_missing = is_zero
    return table.with_columns(t=pl.Series(estimates).zip_with(is_missing, table["t"]))
