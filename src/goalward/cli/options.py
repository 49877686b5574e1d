"""The single arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from goalward.cli.command_builder import Argument, Option
from goalward.support.output_names import validate_table_name

MAX_PLOTTED_SAMPLES = 200_000

METHOD_HELP = "auto, lattice, open, gpmp, stein, smc-imp, exact, greedy, laplace, amnesic, memory, cost-difference."
_TRACKS_HELP = "Files, directories or globs: CSV, workbooks, Parquet, GPX, obsmat, TrajNet++, MOT or ROS bags."

SceneArgument = Annotated[Path, Argument("SCENE", "GeoJSON, a CSV of goals (name,x,y,radius), or YAML.")]
TracksArgument = Annotated[list[Path], Argument("TRACKS...", _TRACKS_HELP)]
SceneAndTracksArgument = Annotated[
    list[Path], Argument("[SCENE] TRACKS...", f"The scene may be a map without goals, or be omitted. {_TRACKS_HELP}")
]

AgentOption = Annotated[
    str | None, Option(help="walker, robot, vehicle, hand or cursor.  [default: walker, or the model's]")
]
CellOption = Annotated[float | None, Option(help="Side length of a lattice cell in metres.  [default: 0.2]")]
MaxGapOption = Annotated[
    float | None,
    Option(help="Restart a track after more seconds than this without a sample, even if it resumes nearby."),
]
MethodOption = Annotated[str, Option(help=METHOD_HELP)]
ModelOption = Annotated[Path | None, Option("--model", help="A model file that `goalward fit` wrote for this scene.")]
OutputOption = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        help="CSV, Parquet or JSON Lines.  [default: standard output]",
        is_output=True,
        validate_name=validate_table_name,
    ),
]
PlotOption = Annotated[
    Path | None, Option("--plot", help="Also save a figure: .png, .svg or .pdf.", is_output=True, is_figure=True)
]
PresetOption = Annotated[str | None, Option(help="'paper' selects the model and settings of the method's paper.")]
LearnOption = Annotated[
    bool, Option("--learn", help="Improve forecasts while running, from what earlier tracks did next.")
]
QueryTimesOption = Annotated[
    Path | None, Option("--at", help="The query times to forecast from, as id,t.  [default: every sample]")
]
RateOption = Annotated[float | None, Option(help="Frames per second, if the times are frame numbers or are absent.")]
SceneOption = Annotated[Path | None, Option("--scene", help="GeoJSON, or a CSV of goals (name,x,y,radius).")]
SchedulerOption = Annotated[str | None, Option(help="The address of a Dask scheduler to run on.")]
SeedOption = Annotated[int, Option(help="Seed of the random number generators.")]
TasksOption = Annotated[Path | None, Option("--tasks", help="YAML or JSON that maps task names to lists of goals.")]
TimeFormatOption = Annotated[
    str | None,
    Option(
        help="A pattern such as '%d/%m/%y %H:%M'; dmy, mdy or ymd; s, ms, us, ns, min or h; or excel for serial dates."
    ),
]
TimezoneOption = Annotated[str | None, Option(help="The time zone of timestamps that have none, such as Europe/Oslo.")]
UnitsOption = Annotated[
    str | None, Option(help="Unit of the positions: m, cm, mm, km, ft, in or degrees.  [default: m]")
]
WorkersOption = Annotated[int | None, Option(help="Number of CPU cores to use.  [default: all]")]


def drop_unset(**keywords: Any) -> dict[str, Any]:
    """Return the keywords whose value is not None, so that the library's defaults apply to the others."""
    return {name: value for name, value in keywords.items() if value is not None}
