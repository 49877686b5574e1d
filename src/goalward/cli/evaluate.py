"""`goalward evaluate goals`, `goalward evaluate subgoals` and `goalward evaluate forecasts`."""

from pathlib import Path
from typing import Annotated

lazy import polars as pl

import goalward as gw
from goalward.cli.command_builder import Argument, Option
from goalward.cli.option_groups import (
    HorizonOptions,
    MapOptions,
    MethodOptions,
    SiteOptions,
    SubgoalModelOptions,
    TrackOptions,
)
from goalward.cli.options import (
    METHOD_HELP,
    MethodOption,
    QueryTimesOption,
    SceneAndTracksArgument,
    SceneArgument,
    SceneOption,
    TracksArgument,
)
from goalward.support.output_names import validate_table_name
lazy from goalward.evaluate.goals import compare_methods
lazy from goalward.evaluate.subgoals import compare_levels
lazy from goalward.io.annotations import read_intervals, read_query_times
lazy from goalward.tables.output import write_table

_ScoresOption = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="Also save the scores, as CSV or Parquet.",
        is_output=True,
        validate_name=validate_table_name,
    ),
]


def run_evaluate_goals(
    scene_path: SceneArgument,
    track_paths: TracksArgument,
    legs_path: Annotated[Path, Argument("LEGS", "The true goals, as id,t_start,t_end,goal.")],
    *,
    output_path: _ScoresOption = None,
    map_options: MapOptions,
    methods: Annotated[list[str] | None, Option("--method", help=f"Repeat it or use commas: {METHOD_HELP}")] = None,
    method_options: MethodOptions,
    track_options: TrackOptions,
) -> None:
    """Compare methods at 25, 50 and 75% of each labelled leg."""
    scene = map_options.read_scene(scene_path)
    tracks = track_options.read_tracks(track_paths, scene)
    legs = read_intervals(legs_path, tracks.clock, with_goals=True)
    method_names = [name.strip() for name in ",".join(methods or ["auto"]).split(",")]
    scores = compare_methods(
        scene, tracks, legs, method_names, scene_units=track_options.scene_units, **method_options.to_keywords()
    )
    print_scores(scores, output_path)


def run_evaluate_subgoals(
    track_paths: TracksArgument,
    visits_path: Annotated[Path, Argument("VISITS", "The true subgoals, as id,t_start,t_end.")],
    *,
    output_path: _ScoresOption = None,
    slack: Annotated[float, Option(help="Tolerance in seconds between an event and its visit.")] = 1.0,
    scene_path: SceneOption = None,
    map_options: MapOptions,
    subgoal_options: SubgoalModelOptions,
    track_options: TrackOptions,
) -> None:
    """Compute the precision and recall of the subgoal events at each level."""
    scene = map_options.read_optional_scene(scene_path)
    tracks = track_options.read_tracks(track_paths)
    visits = read_intervals(visits_path, tracks.clock)
    subgoals = gw.infer_subgoals(tracks, scene, scene_units=track_options.scene_units, **subgoal_options.to_keywords())
    print_scores(compare_levels(subgoals, visits, slack), output_path)


def run_evaluate_forecasts(
    input_paths: SceneAndTracksArgument,
    *,
    output_path: _ScoresOption = None,
    query_times_path: QueryTimesOption = None,
    horizon_options: HorizonOptions,
    site_options: SiteOptions,
    map_options: MapOptions,
    method: MethodOption = "auto",
    method_options: MethodOptions,
    track_options: TrackOptions,
) -> None:
    """Compute displacement errors, the best of the 20 modes, and the coverage of the 50% and 90% regions."""
    scene, track_paths = map_options.split_inputs(input_paths)
    tracks = track_options.read_tracks(track_paths, scene)
    query_times = None if query_times_path is None else read_query_times(query_times_path, tracks.clock)
    scores = gw.evaluate_forecasts(
        scene,
        tracks,
        at=query_times,
        method=method,
        scene_units=track_options.scene_units,
        **horizon_options.to_keywords(),
        **site_options.to_keywords(),
        **method_options.to_keywords(),
    )
    print_scores(scores, output_path)
    for title, column in (("Point forecast", "error"), ("Best of 20", "best_of_20")):
        errors = scores[column].to_numpy()
        print(f"{title}: average error {errors.mean():.3f} m, final error {errors[-1]:.3f} m")


def print_scores(scores: pl.DataFrame, output_path: Path | None = None) -> None:
    """Print the whole table `scores`, and also write it to `output_path` if there is one."""
    with pl.Config(
        tbl_hide_dataframe_shape=True,
        tbl_hide_column_data_types=True,
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_formatting="NOTHING",
        tbl_width_chars=200,
        float_precision=3,
    ):
        print(scores)
    if output_path is not None:
        write_table(scores, output_path)
