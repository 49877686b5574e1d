"""`goalward check`."""

from pathlib import Path
from typing import Annotated

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.flags import FlagRewriter
from goalward.cli.option_groups import MapOptions, TrackOptions
from goalward.cli.options import AgentOption, SceneAndTracksArgument, SceneOption
from goalward.cli.outputs import find_unused_path
lazy from goalward.plots.canvas import save_figure

_FigureOption = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        "--plot",
        help="The figure: .png, .svg or .pdf.  [default: goalward-check.png]",
        is_output=True,
        is_figure=True,
    ),
]


def run_check(
    input_paths: SceneAndTracksArgument,
    *,
    plot_path: _FigureOption = None,
    scene_path: SceneOption = None,
    map_options: MapOptions,
    agent: AgentOption = None,
    track_options: TrackOptions,
) -> None:
    """Summarise what was read and dropped, and plot the tracks over the scene."""
    scene, track_paths = map_options.split_inputs(input_paths, scene_path)
    inspection = gw.inspect_tracks(
        track_paths,
        scene,
        agent=agent or "walker",
        scene_units=track_options.scene_units,
        **track_options.to_keywords(scene),
    )
    rewriter = FlagRewriter.from_running_command()
    print(rewriter.rewrite(str(inspection)))

    plot_path = plot_path or find_unused_path("goalward-check", ".png")
    save_figure(gw.plot_tracks(inspection.tracks, scene, track_options.scene_units), plot_path)
    print(f"\nThe figure is {plot_path}.")
