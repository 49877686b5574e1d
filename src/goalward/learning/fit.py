"""`fit`, which runs the stages of learning in order."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from enum import StrEnum
from typing import Any

import shapely

from goalward.agent import Agent
from goalward.frames import Units
from goalward.learning.agent_parameters import estimate_agent
from goalward.learning.calibration.calibrator import Calibrator
from goalward.learning.calibration.features import compute_motion_features
from goalward.learning.forecast_memory import add_forecast_memory
from goalward.learning.goal_dynamics import fit_dwell_times, fit_goal_dynamics
from goalward.learning.irl.driver import fit_floor
from goalward.learning.irl.layers import Layer, convert_layer
from goalward.learning.segments import compute_group_row_mask, sample_holdout_mask
from goalward.learning.shrinkage import compute_track_weight
from goalward.learning.subgoal_parameters import fit_subgoal_parameters
from goalward.learning.task_discovery import discover_tasks, estimate_task_probabilities
from goalward.learning.training_data import TrainingData, build_training_data
from goalward.learning.visits import split_goal_sequences
from goalward.model import Model
from goalward.model.scene_signature import SceneSignature
from goalward.model.tasks import resolve_tasks
from goalward.numerics.random import create_generator
from goalward.scene import Scene
from goalward.subgoals.options import LIKELIHOODS, MAX_LEVELS
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import Array
from goalward.support.validation import validate_choice, validate_integer
from goalward.tracks import Tracks


class Stage(StrEnum):
    """The descriptions that `fit` passes to `progress`."""

    SUBGOALS = "finding subgoals"
    FLOOR = "learning the floor"
    AGENT = "learning the agent"
    GOAL_DYNAMICS = "learning habits"
    FORECASTS = "learning forecasts"


STAGES = tuple(Stage)


@validate_argument_types
def fit(
    tracks: Tracks | Any,
    scene: Scene | None = None,
    *,
    labels: Any = None,
    layers: Mapping[str, Layer | shapely.Geometry] | None = None,
    tasks: Mapping[str, Sequence[str]] | bool = False,
    agent: Agent | str | None = None,
    likelihood: str = "path",
    levels: int = 1,
    scene_units: Units | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> Model:
    """Learn a scene's goals, floor cost, goal dynamics, agent parameters and site memory from unlabelled tracks.

    Args:
        tracks: A `Tracks`, or a table with columns id, t, x, y.
        scene: Goals and obstacles, or None. If it has no goals, they are discovered.
        labels: A table `id, t_start, t_end[, goal]` of known legs and visits, in seconds.
        layers: Features of the floor by name, whose costs are learned. Each is a shape in the scene's coordinates,
            or a function from points [point, 2] in those coordinates to values [point].
        tasks: A mapping from task names to lists of goals, whose probabilities are learned; or True to discover tasks.
        agent: The initial `Agent`, or a preset's name. Defaults to a walker scaled to the tracks.
        likelihood: The one with which `infer_subgoals` will use the model: "path", "maxent" or "line".
        levels: The number of subgoal levels with which `infer_subgoals` will use the model.
        scene_units: The scene's coordinates, where they differ from those of the tracks.
        workers: The number of threads. Defaults to the number of cores.
        seed: Seeds the choice of the held-out legs.
        progress: Called with a description of each stage when it starts.

    Returns:
        The model, which every `model=` parameter accepts. Its `summary` has the held-out log likelihoods.
    """
    validate_choice("likelihood", likelihood, LIKELIHOODS)
    validate_integer("levels", levels, 1, MAX_LEVELS)
    rng = create_generator(seed)
    report_stage = progress or _ignore_stage

    report_stage(Stage.SUBGOALS)
    data = build_training_data(tracks, scene, labels=labels, agent=agent, scene_units=scene_units)
    is_held_out = sample_holdout_mask(data.segments, rng)
    model = _build_initial_model(data, likelihood, levels)

    report_stage(Stage.FLOOR)
    model = _add_floor(model, data, layers or {}, is_held_out)

    if data.segments.segment_count and data.tracks.is_timed:
        model = _add_goal_inference_parameters(model, data, is_held_out, workers, report_stage)
    elif data.scene.goals:
        logger.warning("No track goes to a goal, or the tracks have no times, so no goal transitions were learned.")
    model = _add_tasks(model, data, tasks)

    report_stage(Stage.FORECASTS)
    return add_forecast_memory(model, data, workers)


def _ignore_stage(stage: str) -> None:
    pass


def _build_initial_model(data: TrainingData, likelihood: str, level_count: int) -> Model:
    """Return the model with the discovered goals, the agent's measured parameters and the subgoal parameters."""
    shrinkage_weight = compute_track_weight(max(data.segments.group_count, len(data.tracks)))
    agent = estimate_agent(data.agent, data.trajectory, data.events, shrinkage_weight)
    return Model(
        scene_signature=SceneSignature.from_scene(data.scene),
        agent_parameters={name: value for name, value in asdict(agent).items() if math.isfinite(value)},
        measurement_std=data.trajectory.noise_std,
        subgoals=fit_subgoal_parameters(data, likelihood, level_count),
        projection_centre=data.frame.centre,
        places=data.discovered_goals,
        summary={
            "tracks": float(len(data.tracks)),
            "samples": float(len(data.tracks.t)),
            "visits": float(len(data.visits.goal)),
            "legs": float(data.segments.segment_count),
        },
    )


def _add_floor(
    model: Model, data: TrainingData, layers: Mapping[str, Layer | shapely.Geometry], is_held_out: Array
) -> Model:
    """Add the floor cost and the subgoal density if they improve the held-out likelihood, or if there are `layers`."""
    metric_layers = {name: convert_layer(name, layer, data.scene_frame) for name, layer in layers.items()}
    is_held_out_row = compute_group_row_mask(data.segments.take(is_held_out), len(data.positions))
    floor = fit_floor(data, metric_layers, is_held_out_row)
    if floor is None:
        if layers:
            raise GoalwardError(
                "Layers need a planar floor that the tracks cross, and that is at most 7 typical legs wide. "
                f"The typical leg is {data.scale:.3g} m."
            )
        return model
    if floor.is_improvement:
        model = replace(model, summary=model.summary | floor.scores)
    elif not layers:
        return model
    return replace(model, floor=floor.cost, subgoals=replace(model.subgoals, density=floor.subgoal_density))


def _add_goal_inference_parameters(
    model: Model, data: TrainingData, is_held_out: Array, workers: int | None, report_stage: Callable[[str], None]
) -> Model:
    """Add the goal dynamics and, if the scene's method supports it, the calibration of beliefs.

    Model selection uses the training segments, and the held-out ones score the result. The goal dynamics and the
    correction are then refitted to all segments.
    """
    features = compute_motion_features(model.agent, data.tracks, data.positions)
    dwell_time_quantiles = fit_dwell_times(data, features)
    goal_dynamics = fit_goal_dynamics(data.scene, data.segments, dwell_time_quantiles)
    calibrator = Calibrator(data, features, workers)
    if not calibrator.is_supported:
        return replace(model, habits=goal_dynamics)

    report_stage(Stage.AGENT)
    training_segments = data.segments.take(~is_held_out)
    model = replace(model, habits=fit_goal_dynamics(data.scene, training_segments, dwell_time_quantiles))
    model = calibrator.select_floor_weight(model, training_segments)
    model = calibrator.fit_directedness(model, training_segments)

    report_stage(Stage.GOAL_DYNAMICS)
    if is_held_out.any():
        scores = calibrator.score_holdout(model, training_segments, data.segments.take(is_held_out))
        model = replace(model, summary=model.summary | scores)
    return calibrator.add_belief_correction(replace(model, habits=goal_dynamics), data.segments)


def _add_tasks(model: Model, data: TrainingData, tasks: Mapping[str, Sequence[str]] | bool) -> Model:
    """Add the specified or discovered tasks, with their estimated probabilities."""
    if tasks is False:
        return model
    goal_names = data.scene.names
    sequences = split_goal_sequences(data.visits)
    if tasks is True:
        tasks = discover_tasks(sequences, goal_names)
    return replace(model, tasks=estimate_task_probabilities(resolve_tasks(tasks, goal_names), sequences, goal_names))
