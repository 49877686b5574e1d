"""Estimation of the goal prior, the goal transitions and the dwell times."""

from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.learning.calibration.features import MotionFeatures
from goalward.learning.segments import LabelledSegments
from goalward.learning.training_data import TrainingData
from goalward.learning.visits import Visits
from goalward.model.goal_dynamics import GoalDynamics, normalize_rows
from goalward.scene import Scene
from goalward.subgoals.location_prior import find_reached_goals
from goalward.support.types import Array

_STORED_DECIMALS = 4


class GoalDynamicsParameters(NamedTuple):
    """The constants of the estimates."""

    segment_pseudocount: float = 3.0
    """Weight of the default per goal and per row of the transition matrix, in segments."""
    stop_pseudocount: float = 12.0
    """Weight of a default dwell-time distribution, in stops."""
    quantile_count: int = 32
    """Quantiles that represent a dwell-time distribution."""
    min_stop_duration: float = 0.15
    """Stationary time that a stop must exceed, in mean dwell times."""
    goal_dwell_offset: float = 0.5
    """Shift of the default exponential distribution for stops at goals, in mean dwell times."""


GOAL_DYNAMICS = GoalDynamicsParameters()
_QUANTILE_LEVELS = (np.arange(GOAL_DYNAMICS.quantile_count) + 0.5) / GOAL_DYNAMICS.quantile_count


def fit_goal_dynamics(scene: Scene, segments: LabelledSegments, dwell_time_quantiles: Array) -> GoalDynamics:
    """Estimate P(goal) and P(next goal | previous goal) from the counts of `segments`.

    P(goal) is shrunk toward the scene's prior, and each transition row toward P(goal) without the previous goal.
    """
    goal_count = len(scene.goals)
    weight = segments.shrinkage_weight
    pseudocount = GOAL_DYNAMICS.segment_pseudocount
    counts = np.zeros((goal_count + 1, goal_count))  # origin -1 indexes the last row
    np.add.at(counts, (segments.origin, segments.goal), 1)
    default_prior = scene.compute_prior(0)[:-1]
    prior = _estimate_categorical(counts.sum(0), default_prior, weight, pseudocount * goal_count)
    default_transitions = normalize_rows(prior * (1 - np.eye(goal_count)))
    transitions = _estimate_categorical(counts[:-1], default_transitions, weight, pseudocount)
    return GoalDynamics(prior, transitions, dwell_time_quantiles)


def _estimate_categorical(counts: Array, default: Array, weight: float, pseudocount: float) -> Array:
    """Return `weight` times the Dirichlet posterior mean along the last axis, plus `1 - weight` times `default`."""
    posterior_mean = (counts + pseudocount * default) / (counts.sum(-1, keepdims=True) + pseudocount)
    return weight * posterior_mean + (1 - weight) * default


def fit_dwell_times(data: TrainingData, features: MotionFeatures) -> Array:
    """Return quantiles [goal, quantile] of the seconds stopped at each goal, and in a last row anywhere else.

    A stop that lasts until the end of a tracklet is censored, and is ignored. A visit without a stop has duration 0.
    """
    agent = data.agent
    goals = data.scene.goals
    samples = data.trajectory.samples
    end_rows = np.append(samples.rows[samples.last_indices], data.tracks.offsets[1:] - 1)
    stop_rows = _find_stop_end_rows(features.stationary_duration, agent, end_rows)
    stop_durations = features.stationary_duration[stop_rows]
    stop_positions = data.positions[stop_rows]
    stop_goals = find_reached_goals(goals, stop_positions, agent.arrival_radius)
    passed_goals = _find_passed_goals(data.visits, features.stationary_duration, end_rows)
    return _estimate_dwell_time_quantiles(
        durations=np.append(stop_durations, np.zeros(len(passed_goals))),
        goal_indices=np.append(stop_goals, passed_goals),
        goal_count=len(goals),
        mean_dwell_time=agent.mean_dwell_time,
    )


def _find_stop_end_rows(stationary_durations: Array, agent: Agent, end_rows: Array) -> Array:
    """Return the last row of each stop that is long enough and not censored."""
    is_stop_end = stationary_durations[1:] < stationary_durations[:-1]
    is_long = stationary_durations[:-1] > GOAL_DYNAMICS.min_stop_duration * agent.mean_dwell_time
    rows = np.flatnonzero(is_stop_end & is_long)
    return rows[~np.isin(rows, end_rows)]


def _find_passed_goals(visits: Visits, stationary_durations: Array, end_rows: Array) -> Array:
    """Return the goal of each completely observed visit during which the agent never stopped."""
    cumulative_counts = np.append(0, np.cumsum(stationary_durations > 0))
    has_stop = cumulative_counts[visits.last_row + 1] != cumulative_counts[visits.first_row]
    is_censored = visits.is_tracklet_start | np.isin(visits.last_row, end_rows)
    return visits.goal[~has_stop & ~is_censored]


def _estimate_dwell_time_quantiles(
    durations: Array, goal_indices: Array, goal_count: int, mean_dwell_time: float
) -> Array:
    """Shrink each goal's distribution toward that of all goals, and the latter toward a shifted exponential."""
    exponential_quantiles = -mean_dwell_time * np.log(1 - _QUANTILE_LEVELS)
    shifted_quantiles = exponential_quantiles + GOAL_DYNAMICS.goal_dwell_offset * mean_dwell_time
    pooled_quantiles = _estimate_quantiles(durations[goal_indices >= 0], shifted_quantiles)
    rows = [_estimate_quantiles(durations[goal_indices == goal], pooled_quantiles) for goal in range(goal_count)]
    rows.append(_estimate_quantiles(durations[goal_indices < 0], exponential_quantiles))
    return np.array(rows).round(_STORED_DECIMALS)


def _estimate_quantiles(observations: Array, default_quantiles: Array) -> Array:
    """Return the quantiles of the mixture of `observations` and `stop_pseudocount` draws from the default."""
    default_weights = np.full(len(default_quantiles), GOAL_DYNAMICS.stop_pseudocount / len(default_quantiles))
    weights = np.append(np.ones(len(observations)), default_weights)
    values = np.append(observations, default_quantiles)
    return np.quantile(values, _QUANTILE_LEVELS, weights=weights, method="inverted_cdf")
