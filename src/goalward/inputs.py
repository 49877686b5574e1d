"""The one place where a call's model, agent, scene, tracks and frames are resolved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import polars as pl

from goalward.agent import Agent
from goalward.frames import Frame, Units, resolve_frames
from goalward.model import Model, load_model
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.forking import validate_not_forked
from goalward.support.results import Result
from goalward.support.text import join_quoted
from goalward.support.types import Array, PathLike
from goalward.tracks import Tracks
from goalward.tracks.coordinates import Coordinates
lazy from goalward.tables.dataframes import coerce_table


@dataclass(frozen=True)
class LiveInputs:
    """The resolved inputs of a call that has no recorded tracks."""

    model: Model | None
    agent: Agent
    scene: Scene
    """In metres, with the model's discovered goals if it had none. It is empty if none was given."""
    scene_frame: Frame
    """The scene's own coordinates."""
    frame: Frame
    """The coordinates of the positions."""


@dataclass(frozen=True)
class Inputs:
    """The resolved inputs of a call on recorded tracks."""

    model: Model | None
    agent: Agent
    source_scene: Scene | None
    """In its own coordinates, with the model's discovered goals if it had none."""
    scene: Scene | None
    """`source_scene` in metres."""
    scene_frame: Frame
    """The scene's own coordinates. Passing `scene_frame.coordinates` as `scene_units` reproduces this frame."""
    tracks: Tracks
    positions: Array
    """[sample, axis] in metres, with the scene's number of axes; for a robot, its joint values."""
    track_frames: list[Frame]
    """The tracks' coordinates: one frame, or one per region for geographic tracks without a scene."""
    frame_indices: Array
    """Per track, its index in `track_frames`."""

    def convert_from_metres(self, points: Array, track_indices: Array) -> Array:
        """Convert `points` [row, ..., axis] to the coordinates of the tracks `track_indices` [row]."""
        if len(self.track_frames) == 1:
            return self.track_frames[0].from_metres(points)
        converted = np.empty_like(points)
        for frame_index, frame in enumerate(self.track_frames):
            is_in_frame = self.frame_indices[track_indices] == frame_index
            converted[is_in_frame] = frame.from_metres(points[is_in_frame])
        return converted


@validate_argument_types
def resolve_inputs(
    scene: Scene | None,
    tracks: Tracks | Any,
    *,
    agent: Agent | str | None = None,
    model: Model | PathLike | None = None,
    scene_units: Units | None = None,
    require_times: bool = False,
) -> Inputs:
    """Load the model, choose the agent, and convert the scene and the tracks to one metric frame.

    Args:
        scene: The user's scene, or None.
        tracks: A `Tracks`, or anything that its constructor accepts.
        agent: An `Agent` or a preset's name. Defaults to the model's agent, or else a walker.
        model: A `Model`, the path of a model file, or None.
        scene_units: The scene's coordinates, where they differ from those of the tracks.
        require_times: Whether to drop the tracks that have no times, and to raise an error if none remain.
    """
    model = resolve_model(model)
    source_scene = apply_model_scene(scene, model)
    tracks = coerce_tracks(tracks, source_scene)
    if require_times:
        tracks = tracks.select_timed_tracks()
    frames = resolve_frames(source_scene, tracks, scene_units)
    return Inputs(
        model=model,
        agent=resolve_agent(agent, model),
        source_scene=source_scene,
        scene=frames.scene,
        scene_frame=frames.scene_frame,
        tracks=tracks,
        positions=frames.positions,
        track_frames=frames.track_frames,
        frame_indices=frames.frame_indices,
    )


@validate_argument_types
def resolve_live_inputs(
    scene: Scene | None,
    coordinates: Coordinates,
    *,
    agent: Agent | str | None = None,
    model: Model | PathLike | None = None,
    scene_units: Units | None = None,
) -> LiveInputs:
    """Resolve the same inputs as `resolve_inputs`, for positions that will arrive or be generated in `coordinates`."""
    model = resolve_model(model)
    frames = resolve_frames(apply_model_scene(scene, model) or Scene(), coordinates, scene_units)
    assert frames.scene is not None
    return LiveInputs(model, resolve_agent(agent, model), frames.scene, frames.scene_frame, frames.track_frames[0])


@validate_argument_types
def resolve_model(model: Model | PathLike | None) -> Model | None:
    """Return `model`, loaded first if it is a path."""
    if model is None or isinstance(model, Model):
        return model
    return load_model(model)


def resolve_agent(agent: Agent | str | None, model: Model | None) -> Agent:
    """Return the requested agent, or else the model's, or else a walker."""
    if agent is not None:
        return Agent.of(agent)
    if model is not None:
        return model.agent
    return Agent()


@validate_argument_types
def apply_model_scene(scene: Scene | None, model: Model | None) -> Scene | None:
    """Return `scene`, with the goals that `model` discovered if it has none of its own."""
    if model is None or not model.places:
        return scene
    return model.scene(scene)


def coerce_tracks(tracks: Tracks | Any, scene: Scene | None = None) -> Tracks:
    """Return `tracks` as a `Tracks`. The joints of a robot in `scene` name the position columns."""
    if isinstance(tracks, Tracks):
        return tracks
    if isinstance(tracks, Scene):
        raise GoalwardError("`tracks` must be a Tracks or a table, got Scene. Check the order of the arguments.")
    validate_not_forked()
    return Tracks(tracks, joints=scene.joints if isinstance(scene, Scene) else ())


def coerce_table_argument(
    parameter: str, table: Any, label_columns: Sequence[str], numeric_columns: Sequence[str]
) -> pl.DataFrame:
    """Return a data frame, a mapping of columns or a result as a polars table that has the required columns.

    Args:
        parameter: The name of the argument, for messages.
        table: The argument.
        label_columns: The required columns of any type.
        numeric_columns: The required columns of numbers.
    """
    validate_not_forked()
    if isinstance(table, Result):
        table = table.to_table()
    if isinstance(table, str | os.PathLike):
        raise GoalwardError(f"`{parameter}` must be a polars or pandas data frame, got {type(table).__name__}.")
    table = coerce_table(table)
    missing_columns = [column for column in (*label_columns, *numeric_columns) if column not in table.columns]
    if missing_columns:
        raise GoalwardError(f"The {parameter} have no column {join_quoted(missing_columns)}.")
    for column in numeric_columns:
        if not table[column].dtype.is_numeric():
            raise GoalwardError(f"Column {column!r} of the {parameter} must be numbers, got {table[column].dtype}.")
    return table
