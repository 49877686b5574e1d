"""The results that a report shows. Lengths are in metres and times in seconds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goalward.agent import Agent
from goalward.evaluate.goals import GoalScores, evaluate_goals
from goalward.goals.belief import get_column_names
from goalward.inference.config import InferenceOptions
from goalward.inference.offline import OfflineRun
from goalward.inputs import resolve_inputs, resolve_model
from goalward.learning.training_data import TrainingData, build_training_data
from goalward.learning.visits import Visits
from goalward.reports.forecasts import ReportForecasts, compute_report_forecasts
from goalward.reports.parameters import REPORT_PARAMETERS
from goalward.scene import Scene
from goalward.subgoals.events import Events
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import Array
from goalward.tables.dataframes import coerce_table
from goalward.tracks import Tracks


@dataclass(frozen=True)
class ReportContent:
    """Everything that the page and the figure draw."""

    tracks: Tracks
    scene: Scene
    positions: Array
    """[row, axis]. For a robot, the positions of its tool."""
    beliefs: Array | None
    """[row, goal and then `other`], or None without goals or times."""
    forecasts: ReportForecasts | None
    events: Events
    visits: Visits
    flow_counts: Array
    """[origin goal, destination goal]: the number of segments between them."""
    scores: GoalScores | None
    """None without labels."""
    has_discovered_goals: bool


def compute_content(
    tracks: Tracks, scene: Scene | None, labels: Any, options: InferenceOptions, neighbours: bool, learn: bool
) -> ReportContent:
    """Run every inference that applies to these tracks. The arguments are those of `report`."""
    if tracks.is_timed:
        tracks = tracks.select_timed_tracks()
    options = options | {"model": resolve_model(options.get("model"))}

    is_robot = scene is not None and scene.robot is not None
    if scene is not None and is_robot:
        data = _analyse_tool_path(tracks, scene, options)
        inference_scene = scene
        inference_tracks = tracks
    else:
        data = _analyse_tracks(tracks, scene, options)
        inference_scene = data.scene
        inference_tracks = tracks.with_metric_positions(data.positions)
        options["agent"] = data.agent
    options["scene_units"] = None  # `inference_scene` and `inference_tracks` have the same units

    has_beliefs = tracks.is_timed and bool(data.scene.goals)
    if labels is not None and not has_beliefs:
        raise GoalwardError("`labels` are scored against beliefs, which need goals and tracks with times.")

    beliefs = None
    scores = None
    forecasts = None
    if tracks.is_timed:
        run = OfflineRun.from_options(inference_scene, inference_tracks, options)
        if has_beliefs:
            beliefs, scores = _compute_beliefs(run, labels)
        if not is_robot and run.pipeline.forecaster is not None:
            forecasts = compute_report_forecasts(run, neighbours, learn)

    return ReportContent(
        tracks=tracks,
        scene=inference_scene,
        positions=data.positions,
        beliefs=beliefs,
        forecasts=forecasts,
        events=data.events.take(data.events.probability >= REPORT_PARAMETERS.min_event_probability),
        visits=data.visits,
        flow_counts=_count_flows(data),
        scores=scores,
        has_discovered_goals=bool(data.discovered_goals),
    )


def _analyse_tracks(tracks: Tracks, scene: Scene | None, options: InferenceOptions) -> TrainingData:
    """Return the subgoals, goals and visits of `tracks`, and log the agent if it was rescaled to them."""
    agent = options.get("agent")
    model = options.get("model")
    data = build_training_data(tracks, scene, agent=agent, model=model, scene_units=options.get("scene_units"))
    if agent is None and model is None and data.agent != Agent():
        logger.info(
            f"The agent is a walker scaled to these tracks: {data.agent.speed:.3g} m/s, with an arrival radius of "
            f"{data.agent.arrival_radius:.3g} m. Pass `agent` to override it."
        )
    return data


def _analyse_tool_path(tracks: Tracks, scene: Scene, options: InferenceOptions) -> TrainingData:
    """Return the subgoals and visits of the path of the robot's tool. `tracks` holds joint values."""
    assert scene.robot is not None
    joint_values = resolve_inputs(scene, tracks).positions
    tool_positions = scene.robot.compute_forward_kinematics(joint_values.T).tool_position.T
    tool_tracks = tracks.with_metric_positions(np.ascontiguousarray(tool_positions))
    return build_training_data(tool_tracks, Scene(scene.goals), agent=options.get("agent") or "hand")


def _compute_beliefs(run: OfflineRun, labels: Any) -> tuple[Array, GoalScores | None]:
    """Return the beliefs [row, goal and then `other`], and their scores if there are `labels`."""
    run.validate_for_goals()
    table = run.compute_beliefs()
    beliefs = table.select(get_column_names(run.pipeline.scene.names, ())).to_numpy()
    if labels is None:
        return beliefs, None
    return beliefs, evaluate_goals(table.with_columns(t=run.inputs.tracks.t), coerce_table(labels))


def _count_flows(data: TrainingData) -> Array:
    goal_count = len(data.scene.goals)
    segments = data.segments.take(data.segments.origin >= 0)
    pair_indices = segments.origin * goal_count + segments.goal
    return np.bincount(pair_indices, minlength=goal_count**2).reshape(goal_count, goal_count)
