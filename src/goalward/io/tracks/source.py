"""The result of reading one file, in any format."""

from dataclasses import dataclass

import polars as pl

from goalward.tables.errors import RowLocator, format_row_number


@dataclass(frozen=True)
class SourceTable:
    """A file's samples, with the settings that its format implies."""

    table: pl.DataFrame
    """One row per sample."""
    locate: RowLocator = format_row_number
    """Describes a row's location in the file."""
    default_rate: float | None = None
    """Frames per second, unless the user passes `rate` or `ignore_times`."""
    allow_untimed_tracks: bool = False
    """Whether a track in which most times are missing is kept without times."""
    has_local_ids: bool = False
    """Whether the same id in another file is always a different track."""


def estimate_frame_step(frames: pl.Series, ids: pl.Series) -> float:
    """Return the most common positive difference between consecutive frame numbers of a track, or 1 if none."""
    table = pl.DataFrame({"frame": frames, "id": ids}).sort("frame")
    steps = table.select(pl.col("frame").diff().over("id")).to_series()
    return float(steps.filter(steps > 0).mode().min() or 1)  # type: ignore[arg-type]
