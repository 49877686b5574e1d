"""MOTChallenge files: frame, id, left, top, width, height, and optional further columns, without a header."""

import configparser
from pathlib import Path

import polars as pl

from goalward.io.tracks.source import SourceTable
from goalward.support.diagnostics import log_counts
from goalward.support.errors import GoalwardError
from goalward.support.files import read_text
from goalward.tables.errors import RowLocator
from goalward.tables.numbers import are_integers

_FIRST_PIXEL = 1
_PEDESTRIAN_CLASS = 1
_BOX_COLUMN_COUNT = 6
_GROUND_TRUTH_COLUMN_COUNT = 9  # the box, then a flag, a class and a visibility
_TRACKER_COLUMN_COUNT = 10  # the box, then a confidence and the world coordinates x, y, z


def is_mot(columns: list[pl.Series]) -> bool:
    """Return whether the numeric `columns` have the layout of MOT ground truth or of a tracker's output."""
    if len(columns) not in (_GROUND_TRUTH_COLUMN_COUNT, _TRACKER_COLUMN_COUNT):
        return False
    frames, ids, _, _, widths, heights = columns[:_BOX_COLUMN_COUNT]
    if not (are_integers([frames, ids]) and ((widths > 0) & (heights > 0)).all()):
        return False
    if len(columns) == _GROUND_TRUTH_COLUMN_COUNT:
        classes, visibilities = columns[-2:]
        return are_integers([classes]) and visibilities.is_between(-1, 1).all()
    world_z = columns[-1]
    return world_z.is_in([-1.0, 0.0]).all()


def read_mot(path: Path, columns: list[pl.Series], locate: RowLocator) -> SourceTable:
    """Return the bottom centre of each box in pixels from 0, given the numeric `columns` of the file `path`."""
    if len(columns) < _BOX_COLUMN_COUNT or not are_integers(columns[:2]):
        raise GoalwardError("a MOT row must be frame, id, left, top, width, height, with an integer frame and id.")
    frames, ids, left_edges, top_edges, widths, heights = columns[:_BOX_COLUMN_COUNT]
    if (ids == -1).all():
        raise GoalwardError("these are MOT detections: every id is -1. Run a tracker on them first.")
    table = pl.DataFrame(
        {
            "id": ids.cast(pl.Int64).cast(pl.String),
            "frame": frames.cast(pl.Int64),
            "x": left_edges + widths / 2 - _FIRST_PIXEL,
            "y": top_edges + heights - _FIRST_PIXEL,
        }
    )
    if len(columns) > _BOX_COLUMN_COUNT:
        table = _nullify_ignored_rows(table, columns)
    return SourceTable(table, locate, default_rate=_read_frame_rate(path), has_local_ids=True)


def _nullify_ignored_rows(table: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    """Set the rows of ground truth to null that are marked 0, or whose class differs from that of its pedestrians."""
    flags = columns[_BOX_COLUMN_COUNT]
    flag_values = set(flags.unique())
    # A tracker writes a confidence in place of the flag, which may be 0 in every row.
    is_marked = (flags == 0) & (flag_values == {0.0, 1.0})
    is_other_class = pl.repeat(False, len(table), eager=True)
    if len(columns) == _GROUND_TRUTH_COLUMN_COUNT and flag_values <= {0.0, 1.0}:
        is_pedestrian = columns[_BOX_COLUMN_COUNT + 1] == _PEDESTRIAN_CLASS
        is_other_class = ~is_pedestrian & ~is_marked & is_pedestrian.any()
    counts = {"row{s} marked to be ignored": is_marked, "row{s} of a class other than pedestrian": is_other_class}
    log_counts("Skipped {}.", {label: int(mask.sum()) for label, mask in counts.items()})
    is_ignored = (is_marked | is_other_class).fill_null(False)
    return table.select(pl.when(~is_ignored).then(pl.all()).name.keep())


def _read_frame_rate(path: Path) -> float | None:
    """Return the frame rate in `seqinfo.ini`, in the directory of `path` or its parent, or None if there is none."""
    for directory in path.resolve().parents[:2]:
        info_path = directory / "seqinfo.ini"
        if not info_path.is_file():
            continue
        parser = configparser.ConfigParser()
        try:
            parser.read_string(read_text(info_path))
            return parser.getfloat("Sequence", "frameRate")
        except (configparser.Error, ValueError) as error:
            raise GoalwardError(f"{info_path} has no valid frameRate: {error}") from None
    return None
