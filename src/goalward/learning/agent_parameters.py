"""Estimation of the agent's size, speed and dwell time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.subgoals.events import Events
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory


class AgentEstimationParameters(NamedTuple):
    """The constants with which an agent is adapted to tracks."""

    walker_segment_length: float = 12.0
    """The typical segment length for which the default agent is tuned, in metres."""
    min_length_ratio: float = 1 / 5
    max_length_ratio: float = 10
    """The range of typical segment lengths, relative to a walker's, in which the agent's lengths are kept."""
    default_speed_tolerance: float = 2.5
    """Factor by which the tracks' speed may differ from the default agent's without rescaling it."""
    explicit_speed_tolerance: float = 5.0
    """The same factor for an agent that the user specified."""
    min_extent: float = 2.0
    """Extent of all tracks below which the default agent is too large, in arrival radii."""
    min_path_length: float = 3
    """Total path length that rescaling requires, in typical segment lengths."""
    min_motion_extent: float = 10
    """Extent that one tracklet must exceed for the speed to be measured, in noise standard deviations."""
    min_event_probability: float = 0.5
    """Probability that a subgoal must exceed for its dwell time to count."""
    dwell_pseudocount: float = 5.0
    """Weight of the initial agent's mean dwell time, in subgoals."""


AGENT_ESTIMATION = AgentEstimationParameters()


def rescale_agent(
    agent: Agent, trajectory: SmoothedTrajectory, scale: float, *, is_explicit: bool, has_obstacles: bool
) -> Agent:
    """Return `agent` rescaled to the tracks if their speed or size is far from its own, and unchanged otherwise.

    Args:
        agent: The initial agent.
        trajectory: The smoothed tracks.
        scale: Their typical segment length in metres.
        is_explicit: Whether the user specified the agent or a model. Its lengths are then kept.
        has_obstacles: Whether the scene has obstacles, between which a larger agent might not fit.
    """
    parameters = AGENT_ESTIMATION
    speed = _estimate_speed(trajectory)
    path_length = trajectory.samples.compute_steps()[1].sum()
    if not speed > 0 or path_length < parameters.min_path_length * scale:
        return agent

    length_ratio = scale / parameters.walker_segment_length
    if is_explicit:
        speed_tolerance = parameters.explicit_speed_tolerance
        has_matching_size = True
    else:
        speed_tolerance = parameters.default_speed_tolerance
        extent = np.ptp(trajectory.samples.positions, axis=0).max()
        is_too_large = extent < parameters.min_extent * agent.arrival_radius
        is_too_small = length_ratio > parameters.max_length_ratio and not has_obstacles
        has_matching_size = not (is_too_large or is_too_small)
    if has_matching_size and 1 / speed_tolerance < speed / agent.speed < speed_tolerance:
        return agent

    if is_explicit or parameters.min_length_ratio < length_ratio < parameters.max_length_ratio:
        length_ratio = 1.0
    time_ratio = length_ratio * agent.speed / speed
    track_timeout = agent.track_timeout * max(time_ratio, 1)
    return replace(agent.rescale(length_ratio, time_ratio), track_timeout=track_timeout)


def estimate_agent(agent: Agent, trajectory: SmoothedTrajectory, events: Events, shrinkage_weight: float) -> Agent:
    """Return `agent` with the speed and the mean dwell time of the tracks, both shrunk toward its own.

    The speed is v0 (v / v0) ** `shrinkage_weight`, for the agent's speed v0 and the measured speed v. The measurement
    noise is not set, because the motion filter estimates it online.
    """
    measured_speed = _estimate_speed(trajectory) or agent.speed
    speed = agent.speed * (measured_speed / agent.speed) ** shrinkage_weight
    dwell_times = events.dwell_time[events.probability > AGENT_ESTIMATION.min_event_probability]
    pseudocount = AGENT_ESTIMATION.dwell_pseudocount
    mean_dwell_time = (dwell_times.sum() + pseudocount * agent.mean_dwell_time) / (len(dwell_times) + pseudocount)
    return replace(
        agent,
        speed=speed,
        loiter_speed=agent.loiter_speed * min(speed / agent.speed, 1),
        mean_dwell_time=float(mean_dwell_time),
    )


def _estimate_speed(trajectory: SmoothedTrajectory) -> float:
    """Return the typical speed in m/s, or 0 if the motion of every tracklet is within the noise."""
    samples = trajectory.samples
    upper_corners = np.maximum.reduceat(samples.positions, samples.first_indices)
    lower_corners = np.minimum.reduceat(samples.positions, samples.first_indices)
    if (upper_corners - lower_corners).max() > AGENT_ESTIMATION.min_motion_extent * trajectory.noise_std:
        return trajectory.typical_speed
    return 0.0
