"""The subgoals, goals, visits and segments that are extracted from tracks before anything is fitted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goalward.agent import Agent
from goalward.frames import Frame, Units, resolve_frames
from goalward.inputs import Inputs, coerce_tracks, resolve_inputs
from goalward.learning.agent_parameters import rescale_agent
from goalward.learning.labels import Labels
from goalward.learning.segments import LabelledSegments, extract_segments
from goalward.learning.visits import Visits, build_visit_table, detect_visits
from goalward.model import Model
from goalward.model.model import DiscoveredGoal
from goalward.scene import Goal, Scene
from goalward.scene.validation import subsample_rows
from goalward.subgoals.events import Events
from goalward.subgoals.hierarchy import Level
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory
from goalward.subgoals.problem import SubgoalProblem
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.types import Array, PathLike
from goalward.tracks import Tracks
lazy from goalward.learning.goal_discovery import discover_goals


class PlanarityParameters(NamedTuple):
    """The constants of the test for tracks whose z is only the height of an agent on a floor."""

    quantile_range: tuple[float, float] = (0.02, 0.98)
    """The quantiles between which the extent along each axis is measured."""
    max_height_ratio: float = 1 / 5
    """Vertical extent up to which z is ignored, as a fraction of the larger horizontal extent."""


PLANARITY = PlanarityParameters()


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Tracks with their subgoals and goals, in one metric frame."""

    tracks: Tracks
    positions: Array
    """[row, axis] in metres."""
    frame: Frame
    """The tracks' coordinates."""
    source_scene: Scene
    """The user's scene or an empty one, in its own coordinates, with the discovered goals if it had none."""
    scene: Scene
    """`source_scene` in metres."""
    scene_frame: Frame
    """The scene's own coordinates."""
    discovered_goals: list[DiscoveredGoal]
    """Empty if the user's scene or model has goals."""
    agent: Agent
    """The initial agent, rescaled if it does not match the tracks."""
    labels: Labels
    problem: SubgoalProblem
    trajectory: SmoothedTrajectory
    level: Level
    """The finest level of subgoals, under the path likelihood."""
    events: Events
    """The subgoals of `level`."""

    @property
    def scale(self) -> float:
        """The typical segment length in metres."""
        return self.level.scale

    @cached_property
    def visits(self) -> Visits:
        samples = self.trajectory.samples
        arrival_radius = self.agent.arrival_radius
        return detect_visits(self.scene.goals, self.events, samples, self.positions, arrival_radius, self.labels)

    @cached_property
    def segments(self) -> LabelledSegments:
        return extract_segments(self.visits, self.trajectory.samples, self.tracks.track_indices)


@validate_argument_types
def find_places(
    tracks: Tracks | Any,
    scene: Scene | None = None,
    *,
    labels: Any = None,
    agent: Agent | str | None = None,
    model: Model | PathLike | None = None,
    scene_units: Units | None = None,
) -> Scene:
    """Discover the goals that agents go to, by mean shift over their subgoals and the endpoints of their tracks.

    Args:
        tracks: A `Tracks`, or a table with columns id, t, x, y.
        scene: The floor and the obstacles, or None. Its goals are ignored.
        labels: A table `id, t_start, t_end[, goal]` of known legs and visits, in seconds. They name the goals.
        agent: An `Agent` or a preset's name. Defaults to the model's agent, or a walker scaled to the tracks.
        model: A fitted `Model` or its path. If it has discovered goals, those are returned.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        `scene` with the discovered goals, most visited first. Without `scene`, they are in the tracks' coordinates.
    """
    if scene is not None:
        scene = scene.with_goals(())
    data = build_training_data(tracks, scene, labels=labels, agent=agent, model=model, scene_units=scene_units)
    return data.source_scene


@validate_argument_types
def find_visits(
    tracks: Tracks | Any,
    scene: Scene | None = None,
    *,
    labels: Any = None,
    agent: Agent | str | None = None,
    model: Model | PathLike | None = None,
    scene_units: Units | None = None,
) -> pl.DataFrame:
    """Detect which agent was at which goal, and when.

    A visit is a probable subgoal within the agent's `arrival_radius` of a goal, or a track that begins or ends at one.

    Args:
        tracks: A `Tracks`, or a table with columns id, t, x, y.
        scene: Goals and obstacles. If neither it nor `model` has goals, they are discovered as in `find_places`.
        labels: A table `id, t_start, t_end[, goal]` of known legs and visits, in seconds. They override detections.
        agent: An `Agent` or a preset's name. Defaults to the model's agent, or a walker scaled to the tracks.
        model: A fitted `Model` or its path.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        One row per visit: id, t_start and t_end (in the tracks' time format), goal, and probability.
    """
    data = build_training_data(tracks, scene, labels=labels, agent=agent, model=model, scene_units=scene_units)
    return build_visit_table(data.visits, data.tracks, data.scene.names)


def build_training_data(
    tracks: Tracks | Any,
    scene: Scene | None = None,
    *,
    labels: Any = None,
    agent: Agent | str | None = None,
    model: Model | PathLike | None = None,
    scene_units: Units | None = None,
) -> TrainingData:
    """Resolve the arguments, which are those of `find_visits`, infer the subgoals, and discover any missing goals."""
    inputs = _resolve_training_inputs(tracks, scene, agent, model, scene_units)
    resolved_labels = Labels.from_table(labels, inputs.tracks, inputs.positions, inputs.agent.arrival_radius)
    problem = SubgoalProblem(inputs, constraints=resolved_labels.constraints, max_gap=inputs.agent.max_gap)
    level, events = problem.infer_path_level()
    trajectory = problem.trajectory

    scaled_agent = inputs.agent
    if inputs.tracks.is_timed:
        is_explicit = agent is not None or model is not None
        has_obstacles = inputs.scene is not None and inputs.scene.obstacle_bounds is not None
        scaled_agent = rescale_agent(
            inputs.agent, trajectory, level.scale, is_explicit=is_explicit, has_obstacles=has_obstacles
        )

    source_scene = inputs.source_scene or Scene(dimensions=inputs.positions.shape[1])
    discovered_goals = []
    if not source_scene.goals:
        discovered_goals = discover_goals(
            inputs, trajectory.samples, events, resolved_labels, scaled_agent, level.scale
        )
    if discovered_goals:
        goals = [Goal.at(goal.name, goal.centre, goal.radius) for goal in discovered_goals]
        source_scene = source_scene.with_goals(goals)

    geometry = _convert_final_scene(inputs, source_scene, scene_units)
    if inputs.tracks.is_geographic and inputs.source_scene is None:
        trajectory = trajectory.translate(geometry.positions - inputs.positions)
    return TrainingData(
        tracks=inputs.tracks,
        positions=geometry.positions,
        frame=geometry.frame,
        source_scene=source_scene,
        scene=geometry.scene,
        scene_frame=geometry.scene_frame,
        discovered_goals=discovered_goals,
        agent=scaled_agent,
        labels=resolved_labels,
        problem=problem,
        trajectory=trajectory,
        level=level,
        events=events,
    )


def _resolve_training_inputs(
    tracks: Tracks | Any,
    scene: Scene | None,
    agent: Agent | str | None,
    model: Model | PathLike | None,
    scene_units: Units | None,
) -> Inputs:
    if scene is not None and scene.robot is not None:
        raise GoalwardError("Learning takes tracks of points, not of a robot's joints. Pass the tool's positions.")
    tracks = coerce_tracks(tracks)
    if tracks.is_timed:
        tracks = tracks.select_timed_tracks()
    if scene is None and _has_redundant_height(tracks):
        scene = Scene()  # an empty planar scene drops z
    return resolve_inputs(scene, tracks, agent=agent, model=model, scene_units=scene_units)


def _has_redundant_height(tracks: Tracks) -> bool:
    """Return whether the tracks have a z that varies much less than x or y, as a walking person's does."""
    if tracks.axes != ("x", "y", "z"):
        return False
    quantiles = np.nanquantile(subsample_rows(tracks.positions), PLANARITY.quantile_range, axis=0)
    x_extent, y_extent, z_extent = np.ptp(quantiles, axis=0)
    return not z_extent > PLANARITY.max_height_ratio * max(x_extent, y_extent)


class _MetricGeometry(NamedTuple):
    scene: Scene
    scene_frame: Frame
    frame: Frame
    positions: Array


def _convert_final_scene(inputs: Inputs, source_scene: Scene, scene_units: Units | None) -> _MetricGeometry:
    """Return `source_scene` and the tracks in one metric frame. Discovered goals move a projection's centre."""
    tracks = inputs.tracks
    if tracks.is_geographic and source_scene.outline.is_empty:
        frame = Frame.from_points(tracks.coordinates, tracks.positions)
        positions = np.ascontiguousarray(frame.to_metres(tracks.positions[:, : inputs.positions.shape[1]]))
        return _MetricGeometry(source_scene, frame, frame, positions)
    if inputs.scene is not None and inputs.source_scene is source_scene and source_scene.goals:
        return _MetricGeometry(inputs.scene, inputs.scene_frame, inputs.track_frames[0], inputs.positions)
    if inputs.source_scene is None or inputs.source_scene.outline.is_empty:
        scene_units = tracks.coordinates
    frames = resolve_frames(source_scene, tracks, scene_units)
    assert frames.scene is not None
    return _MetricGeometry(frames.scene, frames.scene_frame, frames.track_frames[0], frames.positions)
