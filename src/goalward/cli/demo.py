"""`goalward demo`."""

from pathlib import Path
from typing import Annotated

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.evaluate import print_scores
from goalward.cli.options import SeedOption
from goalward.cli.outputs import find_unused_path
from goalward.support.errors import GoalwardError
lazy from goalward.evaluate.goals import compare_methods
lazy from goalward.io.scenes.geojson import write_geojson
lazy from goalward.simulation.demo_scene import create_demo_scene
lazy from goalward.tables.output import write_table

_AGENT_COUNT = 60
_VISITS_PER_AGENT = 4
_COMPARED_METHODS = ("auto", "cost-difference", "greedy")


def run_demo(
    output_directory: Annotated[
        Path | None, Option("--output", "-o", help="The directory for the files.  [default: goalward-demo]")
    ] = None,
    seed: SeedOption = 0,
) -> None:
    """Simulate people in a built-in scene, infer their goals, and write a report."""
    output_directory = output_directory or find_unused_path("goalward-demo")
    scene_path = output_directory / "scene.geojson"
    tracks_path = output_directory / "tracks.csv"
    legs_path = output_directory / "legs.csv"
    beliefs_path = output_directory / "beliefs.csv"
    report_path = output_directory / "report.html"
    for path in (scene_path, tracks_path, legs_path, beliefs_path, report_path):
        if path.exists():
            raise GoalwardError(f"{path} exists, and the demo replaces no file. Choose another directory with -o.")

    scene = create_demo_scene()
    tracks, legs = gw.simulate(scene, _AGENT_COUNT, visits=_VISITS_PER_AGENT, seed=seed)
    beliefs = gw.infer_goals(scene, tracks)
    print(f"{len(tracks)} simulated people walked {len(legs)} legs among {len(scene.goals)} goals.")
    print("How well each method predicted the goal before arrival (a lower Brier score is better):\n")
    print_scores(compare_methods(scene, tracks, legs, list(_COMPARED_METHODS)))

    _create_directory(output_directory)
    write_geojson(scene, scene_path)
    write_table(tracks.to_table(), tracks_path)
    write_table(legs, legs_path)
    write_table(beliefs, beliefs_path)
    gw.report(tracks, scene, labels=legs, title="Goalward demo: simulated people in a hall").save(report_path)
    print(f"\nOpen {report_path} in a browser. To run the same commands on the files in that directory:")
    print(f"  goalward infer {scene_path} {tracks_path} -o beliefs.csv")
    print(f"  goalward report {scene_path} {tracks_path} --labels {legs_path}")


def _create_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GoalwardError(
            f"{directory}: cannot be created: {error.strerror}. Choose another directory with -o."
        ) from None
