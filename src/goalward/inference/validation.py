"""Rejecting recordings whose frame, unit or clock would give a confident wrong answer."""

from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.filtering.batch import SampleBatch
from goalward.filtering.motion_filter import MotionFilter
from goalward.filtering.state import MotionEvent
from goalward.goals.protocols import SupportsReachability
from goalward.inference.pipeline import Pipeline
from goalward.scene import Scene
from goalward.scene.validation import subsample_rows, validate_positions_on_floor
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import Array
from goalward.tracks import Tracks

_REMEDY = (
    "If the positions are not in metres, pass `units` or `homography`. "
    "If the times are not in seconds, pass their ticks per second as `rate`. "
    "If both are right, choose another `agent`, or learn one with `goalward fit`."
)


class PlausibilityParameters(NamedTuple):
    """The thresholds of the checks. Speeds are in `Agent.speed`, and lengths in `Agent.arrival_radius`."""

    min_speed_interval: float = 1.0
    """Speeds are measured over at least this many seconds, so that noise hardly affects them..."""
    max_speed_lag_exponent: int = 10
    """...and over at most 2 to this power samples."""
    sustained_speed_interval: float = 8.0
    """Tracks are too fast only if they are so over this many seconds too, which metres of noise cannot cause."""
    min_speed_count: int = 5
    """Fewer speeds than this are not checked."""
    typical_quantile: float = 0.6
    fast_quantile: float = 0.99
    """The quantiles of the nonzero speeds that stand for typical and fast motion."""
    max_typical_speed: float = 8.0
    min_fast_speed: float = 0.01
    """Beyond these speeds, tracks are rejected..."""
    min_travel_distance: float = 2.0
    """...for slowness only if they typically have this far to go."""
    accepted_speed_range: tuple[float, float] = (0.25, 2.0)
    """For a typical speed outside this range, the motion filter is run on a trial sample."""
    trial_sample_count: int = 50_000
    max_outlier_fraction: float = 0.3
    max_outlier_count: int = 10
    """The trial fails if the outliers exceed both of these..."""
    min_evidence_fraction: float = 0.2
    """...or if less than this fraction of the distance travelled counts as motion."""
    min_track_displacement: float = 4.0
    min_total_displacement: float = 20.0
    """The distance counts only if it is more than one sensor drifts, and more than a few do together."""
    extent_quantiles: tuple[float, float] = (0.01, 0.99)
    """The quantiles of the positions that bound the tracks."""


PLAUSIBILITY_PARAMETERS = PlausibilityParameters()


def validate_recording(pipeline: Pipeline, tracks: Tracks, positions: Array) -> None:
    """Raise `GoalwardError` if the tracks, with `positions` in metres, do not fit the pipeline's scene or agent."""
    scene = pipeline.scene
    agent = pipeline.config.agent
    if scene.is_bounded or pipeline.spec.needs_bounds:
        validate_positions_on_floor(scene, positions, agent.arrival_radius)
    if pipeline.goal_filter.uses_motion_filter:
        validate_speed(tracks, positions, agent)
        if not (pipeline.spec.supports_commands and tracks.commands):
            validate_extent(scene, positions, agent)
    if tracks.commands:
        warn_of_ignored_commands(pipeline)


def warn_of_ignored_commands(pipeline: Pipeline) -> None:
    """Log a warning if the pipeline's method does not take operator commands."""
    if not pipeline.spec.supports_commands:
        logger.warning(f"Method {pipeline.config.method!r} takes no commands, so the evidence comes from the motion.")


def warn_of_unreachable_goals(pipeline: Pipeline, tracks: Tracks, positions: Array) -> None:
    """Log a warning for each goal that no track can reach."""
    if isinstance(pipeline.goal_filter, SupportsReachability):
        points = np.vstack([subsample_rows(positions), positions[tracks.offsets[:-1]]])
        for name in pipeline.goal_filter.find_unreachable_goals(points):
            logger.warning(f"Goal {name!r} cannot be reached from where the tracks are, so its probability is 0.")


def validate_extent(scene: Scene, positions: Array, agent: Agent) -> None:
    """Raise `GoalwardError` if the agent would be within its arrival radius of every goal all the time."""
    if len(scene.goals) < 2:
        return
    corners = np.nanquantile(subsample_rows(positions), PLAUSIBILITY_PARAMETERS.extent_quantiles, axis=0)
    extent = np.ptp([*corners, *(goal.centre for goal in scene.goals)], axis=0).max()
    if extent < agent.arrival_radius:
        raise GoalwardError(
            f"The tracks and the goals all lie within {extent:.2g} m, but the agent's arrival radius is "
            f"{agent.arrival_radius:.2g} m. For a hand, pass `agent='hand'`. {_REMEDY}"
        )


def sample_speeds(
    tracks: Tracks, positions: Array, min_interval: float = PLAUSIBILITY_PARAMETERS.min_speed_interval
) -> tuple[Array, float]:
    """Return speeds in m/s at a spread of samples, and the median distance from those samples to their track's end."""
    start_rows = subsample_rows(np.arange(len(tracks.t)))
    final_rows = tracks.offsets[np.searchsorted(tracks.offsets, start_rows, "right")] - 1
    lags = 2 ** np.arange(PLAUSIBILITY_PARAMETERS.max_speed_lag_exponent + 1)
    candidate_rows = np.minimum(start_rows[:, None] + lags, final_rows[:, None])
    is_long_enough = tracks.t[candidate_rows] - tracks.t[start_rows, None] >= min_interval
    lag_indices = np.where(is_long_enough.any(1), is_long_enough.argmax(1), -1)
    end_rows = candidate_rows[np.arange(len(start_rows)), lag_indices]
    durations = tracks.t[end_rows] - tracks.t[start_rows]
    distances = np.linalg.norm(positions[end_rows] - positions[start_rows], axis=1)
    is_valid = (durations > 0) & np.isfinite(distances)
    remaining_distance = np.median(np.linalg.norm(positions[final_rows] - positions[start_rows], axis=1))
    return distances[is_valid] / durations[is_valid], float(remaining_distance)


def validate_speed(tracks: Tracks, positions: Array, agent: Agent) -> None:
    """Raise `GoalwardError` if the tracks are far faster or slower than the agent."""
    parameters = PLAUSIBILITY_PARAMETERS
    speeds, remaining_distance = sample_speeds(tracks, positions)
    if len(speeds) < parameters.min_speed_count:
        return
    # Quantiles of the nonzero speeds are robust to both outliers and stops.
    quantiles = (parameters.typical_quantile, parameters.fast_quantile)
    typical_speed, fast_speed = np.quantile(speeds[speeds > 0], quantiles) if speeds.any() else (0, 0)
    is_too_fast = typical_speed > parameters.max_typical_speed * agent.speed
    if is_too_fast:
        sustained_speeds = sample_speeds(tracks, positions, parameters.sustained_speed_interval)[0]
        sustained_speed = np.quantile(sustained_speeds, parameters.typical_quantile)
        is_too_fast = sustained_speed > parameters.max_typical_speed * agent.speed
    is_travelling = remaining_distance > parameters.min_travel_distance * agent.arrival_radius
    is_too_slow = is_travelling and fast_speed < parameters.min_fast_speed * agent.speed
    min_speed, max_speed = parameters.accepted_speed_range
    needs_trial = not min_speed < typical_speed / agent.speed < max_speed
    if is_too_fast or is_too_slow or (needs_trial and _is_motion_rejected(tracks, positions, agent)):
        raise GoalwardError(
            f"The tracks move at about {typical_speed:.3g} m/s, but the agent's speed is {agent.speed:g} m/s. {_REMEDY}"
        )


def _is_motion_rejected(tracks: Tracks, positions: Array, agent: Agent) -> bool:
    """Return whether the motion filter classifies the tracks' motion as outliers or as drift."""
    parameters = PLAUSIBILITY_PARAMETERS
    trial = tracks.select_rows(slice(0, parameters.trial_sample_count))
    motion_filter = MotionFilter(agent, positions.shape[1])
    state = motion_filter.init(len(trial))
    samples = SampleBatch.from_arrays(trial.track_indices, trial.t, positions[: len(trial.t)], None)
    kinematics = motion_filter.step(state, samples).kinematics
    if state["outlier_count"].sum() > max(parameters.max_outlier_fraction * len(trial.t), parameters.max_outlier_count):
        return True

    anchors = kinematics[kinematics["event"] != MotionEvent.NONE]
    anchor_steps = np.linalg.norm(np.diff(anchors["position"], axis=0), axis=1)
    evidence_distance = anchor_steps[anchors["event"][1:] == MotionEvent.MOVED].sum()
    filtered_positions = kinematics["position"]
    offsets = filtered_positions[trial.offsets[1:] - 1] - filtered_positions[trial.offsets[:-1]]
    displacements = np.linalg.norm(offsets, axis=1)
    total_displacement = displacements[displacements > parameters.min_track_displacement * agent.arrival_radius].sum()
    has_travelled = total_displacement > parameters.min_total_displacement * agent.arrival_radius
    return bool(has_travelled and evidence_distance < parameters.min_evidence_fraction * total_displacement)
