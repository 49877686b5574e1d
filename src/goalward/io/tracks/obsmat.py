"""ETH `obsmat` files: frame, id, x, z, y, vx, vz, vy, without a header.

The velocities are ignored, because they were computed from later samples.
"""

import polars as pl

from goalward.io.tracks.source import SourceTable, estimate_frame_step
from goalward.support.errors import GoalwardError
from goalward.tables.errors import RowLocator
from goalward.tables.numbers import are_integers

_ANNOTATION_RATE = 2.5  # rows per second and track, regardless of the video's frame rate
_COLUMN_COUNT = 8
_REQUIRED_COLUMN_COUNT = 5


def is_obsmat(columns: list[pl.Series]) -> bool:
    """Return whether the numeric `columns` have the obsmat layout, with z and vz equal to 0."""
    if len(columns) != _COLUMN_COUNT:
        return False
    frames, ids, _, z, _, _, z_velocity, _ = columns
    return are_integers([frames, ids]) and (z == 0).all() and (z_velocity == 0).all()


def read_obsmat(columns: list[pl.Series], locate: RowLocator) -> SourceTable:
    """Return id, frame, x, y from the numeric `columns`, with the frame rate that puts rows 0.4 s apart."""
    if len(columns) < _REQUIRED_COLUMN_COUNT or not are_integers(columns[:2]):
        raise GoalwardError(
            "an obsmat row must be frame, id, x, z, y and three velocities, with an integer frame and id."
        )
    frames, ids, x, _, y = columns[:_REQUIRED_COLUMN_COUNT]
    frames = frames.cast(pl.Int64)
    ids = ids.cast(pl.Int64)
    table = pl.DataFrame({"id": ids.cast(pl.String), "frame": frames, "x": x, "y": y})
    rate = _ANNOTATION_RATE * estimate_frame_step(frames, ids)
    return SourceTable(table, locate, default_rate=rate, has_local_ids=True)
