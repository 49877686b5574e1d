"""`goalward forecast`."""

from pathlib import Path
from typing import Annotated

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.option_groups import HorizonOptions, MapOptions, MethodOptions, SiteOptions, TrackOptions
from goalward.cli.options import (
    MAX_PLOTTED_SAMPLES,
    MethodOption,
    OutputOption,
    QueryTimesOption,
    SceneAndTracksArgument,
    SchedulerOption,
)
lazy from goalward.io.annotations import read_query_times
lazy from goalward.tables.output import is_text_output, write_tables


def run_forecast(
    input_paths: SceneAndTracksArgument,
    *,
    output_path: OutputOption = None,
    query_times_path: QueryTimesOption = None,
    horizon_options: HorizonOptions,
    site_options: SiteOptions,
    animation_path: Annotated[
        Path | None, Option("--animation", help="Also animate the crowd's first minute, as a .gif.", is_output=True)
    ] = None,
    map_options: MapOptions,
    method: MethodOption = "auto",
    method_options: MethodOptions,
    scheduler: SchedulerOption = None,
    track_options: TrackOptions,
) -> None:
    """Forecast each agent's positions, using no later sample."""
    scene, track_paths = map_options.split_inputs(input_paths)
    recording = track_options.open_recording(track_paths, output_path, scene)
    keywords = {
        "method": method,
        "scene_units": track_options.scene_units,
        **horizon_options.to_keywords(),
        **site_options.to_keywords(),
        **method_options.to_keywords(),
    }
    query_times = None
    if animation_path is not None or query_times_path is not None:
        sampled_tracks = recording.sample(MAX_PLOTTED_SAMPLES)
        if animation_path is not None:
            gw.animate_crowd(scene, sampled_tracks, animation_path, **keywords)
        if query_times_path is not None:
            query_times = read_query_times(query_times_path, sampled_tracks.clock)
    tables = gw.forecasts_in_parts(
        scene, recording, at=query_times, scheduler=scheduler, raw_timestamps=is_text_output(output_path), **keywords
    )
    write_tables(tables, output_path)
