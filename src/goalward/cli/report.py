"""`goalward report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.flags import FlagRewriter
from goalward.cli.option_groups import MapOptions, MethodOptions, SiteOptions, TrackOptions
from goalward.cli.options import MethodOption, SceneAndTracksArgument, SceneOption
from goalward.cli.outputs import find_unused_path
from goalward.support.errors import logger
lazy from goalward.io.annotations import read_intervals
lazy from goalward.reports.report import validate_report_path
lazy from goalward.support.diagnostics import collect_diagnostics

_OUTPUT_HELP = "A page (.html) or a figure (.pdf, .svg, .png).  [default: goalward-report.html]"


def run_report(
    input_paths: SceneAndTracksArgument,
    *,
    output_path: Annotated[Path | None, Option("--output", "-o", help=_OUTPUT_HELP, is_output=True)] = None,
    scene_path: SceneOption = None,
    map_options: MapOptions,
    labels_path: Annotated[
        Path | None, Option("--labels", help="Labelled legs, as id,t_start,t_end,goal, for the calibration plot.")
    ] = None,
    track_id: Annotated[
        str | None, Option("--track", help="The id of the track that a figure highlights.  [default: the first]")
    ] = None,
    title: Annotated[str | None, Option(help="The page's title.  [default: the track file's name]")] = None,
    site_options: SiteOptions,
    method: MethodOption = "auto",
    method_options: MethodOptions,
    track_options: TrackOptions,
) -> None:
    """Show beliefs, forecasts, subgoals, visits and flows on one page that works offline."""
    output_path = output_path or find_unused_path("goalward-report", ".html")
    validate_report_path(output_path)
    scene, track_paths = map_options.split_inputs(input_paths, scene_path)
    with collect_diagnostics() as read_diagnostics:
        tracks = track_options.open_recording(track_paths, output_path, scene).load_bounded_sample()
    read_diagnostics.flush()

    legs = None if labels_path is None else read_intervals(labels_path, tracks.clock, with_goals=True)
    keywords = method_options.to_keywords()
    if not (method_options.agent or method_options.cell or method_options.max_gap):
        del keywords["agent"]  # the report then scales an agent to the tracks
    report = gw.report(
        tracks,
        scene,
        title=title or track_paths[0].name or "Goalward",
        labels=legs,
        method=method,
        scene_units=track_options.scene_units,
        **site_options.to_keywords(),
        **keywords,
    )

    rewriter = FlagRewriter.from_running_command()
    notes = [rewriter.rewrite(note) for note in read_diagnostics.lines + report.notes]
    replace(report, notes=notes).save(output_path, track_id)
    logger.info(f"The report is {output_path}.")
