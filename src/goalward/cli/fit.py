"""`goalward fit`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

lazy from rich.console import Console
lazy from rich.progress import Progress, TimeElapsedColumn

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.option_groups import AgentOptions, MapOptions, TrackOptions
from goalward.cli.options import (
    AgentOption,
    CellOption,
    MaxGapOption,
    SceneOption,
    SchedulerOption,
    SeedOption,
    TasksOption,
    TracksArgument,
    WorkersOption,
    drop_unset,
)
from goalward.support.errors import GoalwardError, logger
from goalward.support.output_names import validate_model_name, validate_scene_name, validate_table_name
lazy from goalward.frames import resolve_scene_coordinates
lazy from goalward.inputs import apply_model_scene
lazy from goalward.io.annotations import read_intervals
lazy from goalward.io.scenes.geojson import read_area
lazy from goalward.io.scenes.reader import write_scene
lazy from goalward.io.yaml_files import read_tasks
lazy from goalward.learning.fit import STAGES
lazy from goalward.support.diagnostics import collect_diagnostics
lazy from goalward.tables.output import is_text_output, write_tables
lazy from goalward.tracks.coordinates import Coordinates


def run_fit(
    track_paths: TracksArgument,
    *,
    output_path: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="The model file, for --model.", is_output=True, validate_name=validate_model_name
        ),
    ] = None,
    scene_path: SceneOption = None,
    map_options: MapOptions,
    labels_path: Annotated[
        Path | None, Option("--labels", help="Labelled legs or visits, as id,t_start,t_end[,goal].")
    ] = None,
    places_path: Annotated[
        Path | None,
        Option(
            "--places", help="Save the discovered goals, as a scene.", is_output=True, validate_name=validate_scene_name
        ),
    ] = None,
    visits_path: Annotated[
        Path | None,
        Option(
            "--visits",
            help="Save each agent's visits to goals, with their times.",
            is_output=True,
            validate_name=validate_table_name,
        ),
    ] = None,
    layer_paths: Annotated[
        list[Path] | None, Option("--layer", help="GeoJSON of an area whose cost to learn, such as grass. Repeatable.")
    ] = None,
    tasks_path: TasksOption = None,
    find_tasks: Annotated[bool, Option(help="Discover recurring sequences of goals.")] = False,
    likelihood: Annotated[str, Option(help="The likelihood for `goalward subgoals`: path, maxent or line.")] = "path",
    levels: Annotated[int, Option(help="Levels of the subgoal hierarchy.")] = 1,
    agent: AgentOption = None,
    cell: CellOption = None,
    max_gap: MaxGapOption = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    seed: SeedOption = 0,
    track_options: TrackOptions,
) -> None:
    """Learn a scene's goals, costs and goal dynamics from its tracks, with no labels."""
    if tasks_path is not None and find_tasks:
        raise GoalwardError("Pass --tasks or --find-tasks, not both.")
    scene = map_options.read_optional_scene(scene_path)
    recording = track_options.open_recording(track_paths, output_path)
    tracks = recording.load_bounded_sample()
    with collect_diagnostics():  # `fit` logs the same messages
        scene_coordinates = resolve_scene_coordinates(scene, tracks, track_options.scene_units)
    layers = _read_layers(layer_paths or [], scene_coordinates)
    shared_keywords = drop_unset(scene_units=track_options.scene_units)
    if agent or cell or max_gap:  # otherwise `fit` estimates the agent from the tracks
        shared_keywords["agent"] = AgentOptions(agent, cell).build_agent(max_gap)
    if labels_path is not None:
        shared_keywords["labels"] = read_intervals(labels_path, tracks.clock)
    tasks = find_tasks if tasks_path is None else read_tasks(tasks_path)

    with _show_progress(len(STAGES)) as start_stage:
        model = gw.fit(
            tracks,
            scene,
            layers=layers,
            tasks=tasks,
            likelihood=likelihood,
            levels=levels,
            workers=workers,
            seed=seed,
            progress=start_stage,
            **shared_keywords,
        )

    if output_path is not None:
        model.save(output_path)
    if visits_path is not None:
        with collect_diagnostics():  # `fit` logged the same messages for its sample
            tables = gw.visits_in_parts(
                recording,
                scene,
                model,
                workers=workers,
                scheduler=scheduler,
                raw_timestamps=is_text_output(visits_path),
                **shared_keywords,
            )
            write_tables(tables, visits_path)
    if places_path is not None:
        discovered_scene = apply_model_scene(scene, model) if model.places else None
        places = discovered_scene or gw.find_places(tracks, scene, **shared_keywords)
        # Goals that replace all the shapes of a scene are in the coordinates of the tracks.
        places_coordinates = scene_coordinates if places.floor or places.obstacles else tracks.coordinates
        write_scene(places, places_path, places_coordinates.crs)
    print(model)
    if output_path is None:
        logger.info("The model was not saved. Pass -o FILE to save it.")


def _read_layers(paths: list[Path], coordinates: Coordinates) -> dict[str, Any]:
    """Return the area in each file in `coordinates`, keyed by the file's stem."""
    layers = {}
    for path in paths:
        if path.stem in layers:
            raise GoalwardError(
                f"Two --layer files are named {path.stem!r}. A layer is named after its file, so rename one."
            )
        layers[path.stem] = read_area(path, coordinates)
    return layers


@contextmanager
def _show_progress(stage_count: int) -> Iterator[Callable[[str], None]]:
    """Yield a callback that shows the start of a stage: as a progress bar on a terminal, or else as a log line."""
    if not sys.stderr.isatty():
        yield lambda stage: logger.info(f"{stage.capitalize()}...")
        return
    description_column, bar_column, *_ = Progress.get_default_columns()
    console = Console(stderr=True)
    with Progress(description_column, bar_column, TimeElapsedColumn(), console=console, transient=True) as progress:
        task_id = progress.add_task("", total=stage_count)
        yield lambda stage: progress.update(task_id, description=stage.capitalize(), advance=1)
