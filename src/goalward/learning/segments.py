"""The segments between consecutive visits, which are the labelled examples of goal inference."""

from typing import NamedTuple

import numpy as np

from goalward.learning.shrinkage import compute_segment_weight
from goalward.learning.visits import Visits
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.types import Array


class HoldoutParameters(NamedTuple):
    """The constants of the split into training and held-out segments."""

    max_group_size: int = 20
    """Consecutive segments of one track that form a fold group."""
    fold_count: int = 5
    """One fold group in this many is held out."""


HOLDOUT = HoldoutParameters()


class LabelledSegments(NamedTuple):
    """One array element per interval in which an agent moved toward a known goal, in order of rows."""

    first_row: Array
    last_row: Array
    """Rows of the tracks, inclusive."""
    origin: Array
    """The index of the goal at which the segment starts, or -1."""
    goal: Array
    """The index of the goal at which it ends."""
    fold_group: Array
    """A group holds consecutive segments of one track. Groups are treated as independent."""

    def take(self, selection: Array) -> LabelledSegments:
        """Return the segments that a Boolean mask or an index array selects."""
        return LabelledSegments(*(column[selection] for column in self))

    @property
    def segment_count(self) -> int:
        return len(self.goal)

    @property
    def group_count(self) -> int:
        return len(np.unique(self.fold_group))

    @property
    def shrinkage_weight(self) -> float:
        """The weight in [0, 1) of an estimate from these segments against the default."""
        return compute_segment_weight(self.group_count, self.segment_count)


def extract_segments(visits: Visits, samples: Samples, track_indices: Array) -> LabelledSegments:
    """Return the segment that leads to each visit, from the previous visit or else from the tracklet's start.

    `track_indices` gives the track of each row. Segments that are empty or return to their origin are omitted.
    """
    has_previous_visit = np.diff(visits.tracklet, prepend=-1) == 0
    origins = np.where(has_previous_visit, np.roll(visits.goal, 1), -1)
    tracklet_start_rows = samples.rows[samples.offsets[visits.tracklet]]
    first_rows = np.where(has_previous_visit, np.roll(visits.last_row, 1), tracklet_start_rows)
    is_valid = ~visits.is_tracklet_start & (origins != visits.goal) & (first_rows < visits.first_row)

    segment_tracks = track_indices[first_rows[is_valid]]
    indices_in_track = np.arange(len(segment_tracks)) - segment_tracks.searchsorted(segment_tracks)
    return LabelledSegments(
        first_row=first_rows[is_valid],
        last_row=visits.first_row[is_valid],
        origin=origins[is_valid],
        goal=visits.goal[is_valid],
        fold_group=np.cumsum(indices_in_track % HOLDOUT.max_group_size == 0) - 1,
    )


def sample_holdout_mask(segments: LabelledSegments, rng: np.random.Generator) -> Array:
    """Return whether each segment is held out. Whole fold groups are drawn."""
    held_out_count = (segments.group_count + 1) // HOLDOUT.fold_count
    held_out_groups = rng.permutation(segments.group_count)[:held_out_count]
    return np.isin(segments.fold_group, held_out_groups)


def compute_group_row_mask(segments: LabelledSegments, row_count: int) -> Array:
    """Return whether each row lies between the first and the last row of a fold group of `segments`."""
    is_in_group = np.zeros(row_count, bool)
    for fold_group in np.unique(segments.fold_group):
        group = segments.take(segments.fold_group == fold_group)
        is_in_group[group.first_row.min() : group.last_row.max() + 1] = True
    return is_in_group
