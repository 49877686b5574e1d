"""The weights with which estimates from few tracks are shrunk toward the defaults."""

from typing import NamedTuple


class ShrinkageParameters(NamedTuple):
    """The amounts of data at which an estimate and its default have equal weight."""

    track_midpoint: int = 10
    """In independent tracks."""
    segment_midpoint: int = 10
    """In segments."""


SHRINKAGE = ShrinkageParameters()


def compute_track_weight(track_count: float) -> float:
    """Return n² / (n² + track_midpoint²): the weight in [0, 1) of an estimate from n independent tracks."""
    return track_count**2 / (track_count**2 + SHRINKAGE.track_midpoint**2)


def compute_segment_weight(track_count: int, segment_count: int) -> float:
    """Return the track weight times m / (m + segment_midpoint), for an estimate from m segments."""
    return compute_track_weight(track_count) * segment_count / (segment_count + SHRINKAGE.segment_midpoint)
