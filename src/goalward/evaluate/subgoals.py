"""Metrics of subgoal events against known visits."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from goalward.evaluate.parameters import EVALUATION_PARAMETERS
from goalward.inputs import coerce_table_argument, coerce_tracks
from goalward.subgoals.result import Subgoals
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import Array
from goalward.tracks import Tracks


@dataclass(frozen=True)
class SubgoalScores:
    """Detection scores, from the counts of true positives TP and false positives FP.

    Args:
        visits: The number of visits that were scored.
        precision: TP / (TP + FP), or 0 if there are no detections.
        recall: TP / visits.
        f1: 2 TP / (TP + FP + visits), the harmonic mean of the precision and the recall.
    """

    visits: int
    precision: float
    recall: float
    f1: float


@validate_argument_types
def evaluate_subgoals(
    events: pl.DataFrame | Any, visits: pl.DataFrame | Any, tracks: Tracks | Any, slack: float = 1.0
) -> SubgoalScores:
    """Score the subgoal events whose probability exceeds 0.5 against the true visits.

    Each event is matched to the first unmatched visit within `slack` of it, or else is a false positive. The first
    and last `2 * slack` seconds of a track are not scored, nor are the visits that overlap them.

    Args:
        events: A table with the columns id, t (seconds) and probability, such as `Subgoals.events`.
        visits: The true subgoals, with the columns id, t_start and t_end (seconds).
        tracks: The tracks in which the events were detected.
        slack: The largest time between an event and a visit that it matches, in seconds.

    Returns:
        The number of scored visits, and the precision, recall and F1 score.
    """
    if not slack >= 0:
        raise InvalidParameterError("slack", slack, "at least 0")
    events = coerce_table_argument("events", events, ["id"], ["t", "probability"])
    visits = coerce_table_argument("visits", visits, ["id"], ["t_start", "t_end"])
    tracks = coerce_tracks(tracks)
    tolerance = slack + EVALUATION_PARAMETERS.time_tolerance
    margin = EVALUATION_PARAMETERS.edge_margin * tolerance
    detections = events.filter(pl.col("probability") > EVALUATION_PARAMETERS.min_event_probability)
    detections_by_id = _partition_by_id(detections)
    visits_by_id = _partition_by_id(visits)

    counts = np.zeros(3, int)
    for track_id, rows in tracks.get_row_slices_by_id().items():
        counts += _count_matches(
            event_times=detections_by_id.get(track_id, events.clear())["t"],
            visits=visits_by_id.get(track_id, visits.clear()).select("t_start", "t_end").to_numpy(),
            scored_interval=(tracks.t[rows.start] + margin, tracks.t[rows.stop - 1] - margin),
            tolerance=tolerance,
        )
    visit_count, detection_count, match_count = counts.tolist()
    if not visit_count:
        raise GoalwardError(
            "No visit lies inside a track. Visits need the tracks' ids, and times on the tracks' clock."
        )
    return SubgoalScores(
        visits=visit_count,
        precision=match_count / max(detection_count, 1),
        recall=match_count / visit_count,
        f1=2 * match_count / (detection_count + visit_count),
    )


def compare_levels(subgoals: Subgoals, visits: pl.DataFrame, slack: float = 1.0) -> pl.DataFrame:
    """Return one row of scores per level of the subgoal hierarchy. The times of `visits` are in seconds."""
    events = subgoals.events.with_columns(t=subgoals.tracks.t[subgoals.event_rows["t"]])
    rows = []
    for level, scale in enumerate(subgoals.scales, 1):
        scores = evaluate_subgoals(events.filter(level=level), visits, subgoals.tracks, slack)
        rows.append({"level": level, "scale": scale, **asdict(scores)})
    return pl.DataFrame(rows)


def _partition_by_id(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
    partitions = table.with_columns(pl.col("id").cast(pl.String)).partition_by("id", as_dict=True)
    return {track_id: partition for (track_id,), partition in partitions.items()}


def _count_matches(
    event_times: pl.Series, visits: Array, scored_interval: tuple[float, float], tolerance: float
) -> tuple[int, int, int]:
    """Return the numbers of scored visits, scored events and matches in one track. `visits` is [visit, 2]."""
    starts, ends = visits.T
    scored_start, scored_end = scored_interval
    is_unscored = (starts <= scored_start) | (ends >= scored_end)
    is_matched = np.zeros(len(visits), bool)
    event_count = 0
    for t in event_times:
        is_near = (starts - tolerance <= t) & (t <= ends + tolerance)
        if not scored_start < t < scored_end or (is_near & is_unscored).any():
            continue
        event_count += 1
        candidates = np.flatnonzero(is_near & ~is_matched)
        if len(candidates):
            is_matched[candidates[0]] = True
    return int(np.count_nonzero(~is_unscored)), event_count, int(np.count_nonzero(is_matched))
