"""`goalward subgoals`."""

from pathlib import Path
from typing import Annotated, Any

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.option_groups import MapOptions, SubgoalModelOptions, TrackOptions
from goalward.cli.options import (
    MAX_PLOTTED_SAMPLES,
    PlotOption,
    SceneOption,
    SchedulerOption,
    TracksArgument,
    WorkersOption,
    drop_unset,
)
from goalward.support.errors import GoalwardError, logger
lazy from goalward.batch.jobs import infer_recent_subgoals_in_parts
lazy from goalward.io.annotations import read_intervals
lazy from goalward.io.events import write_events
lazy from goalward.plots.canvas import save_figure
lazy from goalward.support.diagnostics import collect_diagnostics
lazy from goalward.tables.output import is_text_output, write_tables
lazy from goalward.tracks.coordinates import Coordinates

_INTERVAL_COLUMNS = "as id,t or id,t_start,t_end"
_PROBE_SAMPLE_COUNT = 1000  # samples read to find the recording's clock and coordinates


def run_subgoals(
    track_paths: TracksArgument,
    *,
    output_path: Annotated[
        Path | None,
        Option("--output", "-o", help="CSV, Parquet or GeoJSON.  [default: CSV on standard output]", is_output=True),
    ] = None,
    plot_path: PlotOption = None,
    scene_path: SceneOption = None,
    map_options: MapOptions,
    subgoal_options: SubgoalModelOptions,
    known_path: Annotated[
        Path | None, Option("--known", help=f"Intervals that contain a subgoal, {_INTERVAL_COLUMNS}.")
    ] = None,
    excluded_path: Annotated[
        Path | None, Option("--excluded", help=f"Intervals that contain no subgoal, {_INTERVAL_COLUMNS}.")
    ] = None,
    min_probability: Annotated[float, Option(help="Omit events with a lower probability.")] = 0.1,
    online: Annotated[bool, Option(help="Write P(a subgoal was just passed) for each sample.")] = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    track_options: TrackOptions,
) -> None:
    """Infer the subgoals along each track."""
    scene = map_options.read_optional_scene(scene_path)
    recording = track_options.open_recording(track_paths, output_path)
    scene_units = track_options.scene_units
    execution_keywords: dict[str, Any] = {
        "workers": workers,
        "scheduler": scheduler,
        "raw_timestamps": is_text_output(output_path),
    }

    if online:
        supported_options = SubgoalModelOptions(scale=subgoal_options.scale, model_path=subgoal_options.model_path)
        if plot_path or known_path or excluded_path or subgoal_options != supported_options:
            raise GoalwardError(
                "Of the subgoal model's options, --online takes only --scale and --model. It does not support --plot."
            )
        scale = _resolve_online_scale(subgoal_options, recording, scene, scene_units)
        tables = infer_recent_subgoals_in_parts(recording, scale, scene, scene_units=scene_units, **execution_keywords)
        write_tables(tables, output_path)
        return

    constraints: dict[str, Any] = {}
    for name, path in drop_unset(known=known_path, excluded=excluded_path).items():
        constraints[name] = read_intervals(path, recording.sample(_PROBE_SAMPLE_COUNT).clock)
    keywords = {**subgoal_options.to_keywords(), "min_probability": min_probability, "scene_units": scene_units}
    tables = gw.subgoals_in_parts(recording, scene, **keywords, **constraints, **execution_keywords)
    write_events(tables, output_path, _get_crs(recording, scene))
    if plot_path is None:
        return

    sampled_tracks = recording.sample(MAX_PLOTTED_SAMPLES)
    if len(sampled_tracks.t) == recording.sample_count:  # otherwise a constraint may name an absent track
        keywords |= constraints
    with collect_diagnostics():  # these messages were logged for the whole recording
        subgoals = gw.infer_subgoals(sampled_tracks, scene, **keywords)
    save_figure(gw.plot_subgoals(subgoals, scene, scene_units=scene_units), plot_path)


def _get_crs(recording: gw.Recording, scene: gw.Scene | None) -> str | None:
    """Return the tracks' `crs`. Plain x and y are in the one that the scene declares."""
    coordinates = recording.sample(_PROBE_SAMPLE_COUNT).coordinates
    if scene is not None and coordinates == Coordinates():
        return scene.declared_coordinates.crs
    return coordinates.crs


def _resolve_online_scale(
    subgoal_options: SubgoalModelOptions, recording: gw.Recording, scene: gw.Scene | None, scene_units: str | None
) -> float:
    """Return the typical segment length in metres: that of --scale, or else the model's, or else an estimate."""
    scale = subgoal_options.scale
    if not scale and subgoal_options.model is not None:
        scale = subgoal_options.model.subgoals.scales[0]
    if not scale:
        scale = gw.infer_subgoals(recording.sample(MAX_PLOTTED_SAMPLES), scene, scene_units=scene_units).scales[0]
        logger.info(
            f"The typical segment length, {scale:.3g}, is estimated from the whole file. "
            "With --scale no later sample is used."
        )
    return scale
