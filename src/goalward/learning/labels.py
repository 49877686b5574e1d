"""Partial labels: the segments and visits that the user knows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goalward.subgoals.chain.constraints import SubgoalConstraints, resolve_row_intervals
from goalward.support.errors import GoalwardError, logger
from goalward.support.text import format_count, join_quoted
from goalward.support.types import Array
from goalward.tables.dataframes import coerce_table
from goalward.tracks import Tracks


class LabelParameters(NamedTuple):
    """The constants with which labels are interpreted."""

    min_segment_displacement: float = 2.5
    """Distance between its endpoints above which a label is a segment and not a visit, in arrival radii."""
    margin_divisor: int = 10
    """A segment's endpoints are uncertain by its number of rows divided by this."""


LABELS = LabelParameters()


@dataclass(frozen=True)
class Labels:
    """Labelled row intervals. Each is a segment that ends at a goal, or a visit to one."""

    intervals: Array
    """[label, 2]: the first and last row in the tracks."""
    goal_names: list[str | None]
    """Per label, or None where it names no goal."""
    is_segment: Array
    """[label]"""

    @classmethod
    def from_table(cls, labels: Any, tracks: Tracks, positions: Array, arrival_radius: float) -> Labels:
        """Match a table `id, t_start, t_end[, goal]`, or None, to `tracks`, whose `positions` are in metres."""
        if labels is None:
            return cls(np.empty((0, 2), np.int64), [], np.empty(0, bool))
        table = _select_matching_labels(coerce_table(labels), tracks)
        intervals = resolve_row_intervals(tracks, table)
        goal_names: list[str | None] = [None] * len(table)
        if "goal" in table.columns:
            goal_names = [name or None for name in table["goal"].cast(pl.String)]
        displacements = np.linalg.norm(positions[intervals[:, 1]] - positions[intervals[:, 0]], axis=1)
        return cls(intervals, goal_names, displacements > LABELS.min_segment_displacement * arrival_radius)

    def __len__(self) -> int:
        return len(self.intervals)

    @property
    def visit_intervals(self) -> Array:
        """[label, 2]: the first and last row of the visit. A segment's visit is its last row."""
        return np.where(self.is_segment[:, None], self.intervals[:, 1:], self.intervals)

    @property
    def visit_middle_rows(self) -> Array:
        """[label]: the row in the middle of the visit."""
        return self.visit_intervals.sum(1) // 2

    @property
    def constraints(self) -> SubgoalConstraints:
        """A visit contains a subgoal. A segment has one in its final margin, and none between its two margins."""
        first_rows, last_rows = self.intervals[self.is_segment].T
        margins = (last_rows - first_rows) // LABELS.margin_divisor
        arrivals = np.column_stack([last_rows - margins, last_rows])
        known = np.vstack([self.intervals[~self.is_segment], arrivals])
        interiors = np.column_stack([first_rows + margins + 1, last_rows - margins - 1])
        excluded = interiors[interiors[:, 0] <= interiors[:, 1]]
        return SubgoalConstraints(known, excluded)

    def compute_row_mask(self, row_count: int) -> Array:
        """Return whether each row lies in a label. A segment's first row belongs to the preceding visit."""
        start_counts = np.bincount(self.intervals[:, 0] + self.is_segment, minlength=row_count + 1)
        stop_counts = np.bincount(self.intervals[:, 1] + 1, minlength=row_count + 1)
        return (start_counts - stop_counts).cumsum()[:row_count] > 0


def _select_matching_labels(table: pl.DataFrame, tracks: Tracks) -> pl.DataFrame:
    """Return the rows of `table` whose id is in `tracks`."""
    if "id" not in table.columns:
        return table
    track_ids = tracks.ids.cast(pl.String)
    matching_table = table.filter(pl.col("id").cast(pl.String).is_in(track_ids.implode()))
    if matching_table.is_empty():
        raise GoalwardError(f"No label matches a track. The ids in `labels` must be among {join_quoted(track_ids, 5)}.")
    if len(matching_table) < len(table):
        logger.info(f"Ignored {format_count(len(table) - len(matching_table), 'label')} of other tracks.")
    return matching_table
