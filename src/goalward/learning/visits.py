"""Visits: the intervals during which an agent was at a goal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.learning.labels import Labels
from goalward.scene import Goal
from goalward.subgoals.events import Events
from goalward.subgoals.location_prior import find_reached_goals
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.statistics import compute_norms
from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.tracks import Tracks


class VisitParameters(NamedTuple):
    """The constants of visit detection. Distances are in arrival radii."""

    min_event_probability: float = 0.5
    """Probability that a subgoal must exceed to count."""
    endpoint_goal_distance: float = 0.6
    """Distance from a goal within which a tracklet's endpoint is a visit."""
    endpoint_dwell_radius: float = 0.5
    """That visit lasts while the agent is within this distance of the endpoint."""
    merge_distance: float = 3
    """Consecutive visits to one goal are merged unless the agent moved this far between them."""


VISITS = VisitParameters()


class Visits(NamedTuple):
    """One array element per visit, in order of rows."""

    tracklet: Array
    """The index of the tracklet that contains the visit."""
    first_row: Array
    last_row: Array
    """Rows of the tracks, inclusive."""
    goal: Array
    """The goal's index in the scene."""
    probability: Array
    """P(subgoal in the interval | track), or 1 for a labelled visit or a tracklet's endpoint."""
    is_tracklet_start: Array
    """Whether the tracklet begins with the visit, so that no arrival was observed."""


class _Candidates(NamedTuple):
    """Intervals that may be visits. `goal` is -1 where no goal was reached."""

    first_row: Array
    last_row: Array
    goal: Array
    probability: Array

    def take(self, selection: Array) -> _Candidates:
        return _Candidates(*(column[selection] for column in self))


def detect_visits(
    goals: Sequence[Goal], events: Events, samples: Samples, positions: Array, arrival_radius: float, labels: Labels
) -> Visits:
    """Return the probable subgoals and the tracklet endpoints that lie at a goal.

    Args:
        goals: The goals, in metres.
        events: The subgoals of the tracks.
        samples: The smoothed samples of the tracks.
        positions: The measured positions in metres, as [row, axis].
        arrival_radius: The agent's, in metres.
        labels: Known visits and segments, which replace the detections within their intervals.
    """
    candidates, anchor_rows = _detect_candidates(goals, events, samples, positions, arrival_radius)
    if len(labels):
        is_labelled = labels.compute_row_mask(len(positions))[anchor_rows]
        labelled_candidates = _convert_labels(labels, goals, positions, arrival_radius)
        columns = zip(candidates.take(~is_labelled), labelled_candidates, strict=True)
        candidates = _Candidates(*map(np.concatenate, columns))
    candidates = candidates.take(candidates.goal >= 0)
    candidates = candidates.take(np.argsort(candidates.first_row, kind="stable"))
    return _merge_repeated_visits(candidates, samples, VISITS.merge_distance * arrival_radius)


def split_goal_sequences(visits: Visits) -> list[list[int]]:
    """Return the indices of the visited goals in order, as one list per tracklet."""
    tracklet_starts = np.flatnonzero(np.diff(visits.tracklet)) + 1
    return [sequence.tolist() for sequence in np.split(visits.goal, tracklet_starts)]


def build_visit_table(visits: Visits, tracks: Tracks, goal_names: Sequence[str]) -> pl.DataFrame:
    """Return the visits as the table `id, t_start, t_end, goal, probability`."""
    return tracks.get_key_table(visits.first_row).select(
        "id",
        t_start=tracks.timestamps.gather(visits.first_row),
        t_end=tracks.timestamps.gather(visits.last_row),
        goal=pl.Series(goal_names, dtype=pl.String).gather(visits.goal),
        probability=pl.Series(visits.probability),
    )


def _detect_candidates(
    goals: Sequence[Goal], events: Events, samples: Samples, positions: Array, arrival_radius: float
) -> tuple[_Candidates, Array]:
    """Return a candidate per probable subgoal and per endpoint, and the row at which its goal was determined."""
    events = events.take(events.probability > VISITS.min_event_probability)
    start_rows = samples.rows[samples.first_indices]
    end_rows = samples.rows[samples.last_indices]
    endpoint_rows = np.append(start_rows, end_rows)
    departure_rows, arrival_rows = _find_endpoint_dwells(samples, VISITS.endpoint_dwell_radius * arrival_radius)
    event_goals = find_reached_goals(goals, positions[events.row], arrival_radius)
    endpoint_goals = find_reached_goals(goals, positions[endpoint_rows], VISITS.endpoint_goal_distance * arrival_radius)
    candidates = _Candidates(
        first_row=np.concatenate([events.first_row, start_rows, arrival_rows]),
        last_row=np.concatenate([events.last_row, departure_rows, end_rows]),
        goal=np.append(event_goals, endpoint_goals),
        probability=np.append(events.probability, np.ones(len(endpoint_rows))),
    )
    return candidates, np.append(events.row, endpoint_rows)


def _find_endpoint_dwells(samples: Samples, radius: float) -> tuple[Array, Array]:
    """Return per tracklet the last row before it leaves its start, and the first from which it stays at its end."""
    indices = np.arange(len(samples))
    tracklet_indices = samples.tracklet_indices
    first_indices = samples.first_indices[tracklet_indices]
    last_indices = samples.last_indices[tracklet_indices]
    is_far_from_start = compute_norms(samples.positions - samples.positions[first_indices]) > radius
    is_far_from_end = compute_norms(samples.positions - samples.positions[last_indices]) > radius
    departures = np.minimum.reduceat(np.where(is_far_from_start, indices - 1, last_indices), samples.first_indices)
    arrivals = np.maximum.reduceat(np.where(is_far_from_end, indices + 1, first_indices), samples.first_indices)
    return samples.rows[departures], samples.rows[arrivals]


def _convert_labels(labels: Labels, goals: Sequence[Goal], positions: Array, arrival_radius: float) -> _Candidates:
    """Return a candidate per label. A label that names no goal gets the goal that it reaches, if any."""
    indices_by_name = {goal.name: index for index, goal in enumerate(goals)}
    unknown_names = {name for name in labels.goal_names if name is not None} - indices_by_name.keys()
    if unknown_names:
        raise GoalwardError(
            f"The labels name the goals {join_quoted(sorted(unknown_names))}, "
            f"but the scene's goals are {join_quoted(indices_by_name) or 'none'}."
        )
    goal_indices = find_reached_goals(goals, positions[labels.visit_middle_rows], arrival_radius)
    for label_index, name in enumerate(labels.goal_names):
        if name is not None:
            goal_indices[label_index] = indices_by_name[name]
    first_rows, last_rows = labels.visit_intervals.T
    return _Candidates(first_rows, last_rows, goal_indices, np.ones(len(labels)))


def _merge_repeated_visits(candidates: _Candidates, samples: Samples, merge_distance: float) -> Visits:
    """Merge consecutive sorted `candidates` at one goal, unless the agent moved `merge_distance` between them."""
    start_rows = samples.rows[samples.first_indices]
    tracklets = (start_rows.searchsorted(candidates.first_row, "right") - 1).clip(0)
    is_repeat = (np.diff(tracklets) == 0) & (np.diff(candidates.goal) == 0)
    is_new_visit = np.ones(len(tracklets), bool)
    for index in np.flatnonzero(is_repeat) + 1:
        excursion = _compute_max_displacement(samples, candidates.last_row[index - 1], candidates.first_row[index])
        is_new_visit[index] = excursion >= merge_distance
    group_starts = np.flatnonzero(is_new_visit)
    first_rows = candidates.first_row[group_starts]
    return Visits(
        tracklet=tracklets[group_starts],
        first_row=first_rows,
        last_row=np.maximum.reduceat(candidates.last_row, group_starts),
        goal=candidates.goal[group_starts],
        probability=np.maximum.reduceat(candidates.probability, group_starts),
        is_tracklet_start=first_rows == start_rows[tracklets[group_starts]],
    )


def _compute_max_displacement(samples: Samples, start_row: int, stop_row: int) -> float:
    """Return the largest distance from the position at `start_row`, over the rows before `stop_row`."""
    start, stop = samples.rows.searchsorted([start_row, stop_row])
    positions = samples.positions[start:stop]
    return float(np.linalg.norm(positions - positions[:1], axis=1).max(initial=0))
