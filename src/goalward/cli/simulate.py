"""`goalward simulate`."""

from pathlib import Path
from typing import Annotated

import goalward as gw
from goalward.cli.command_builder import Argument, Option
from goalward.cli.option_groups import AgentOptions, MapOptions
from goalward.cli.options import OutputOption, SeedOption, UnitsOption, drop_unset
from goalward.support.errors import GoalwardError
from goalward.support.output_names import validate_table_name
from goalward.support.validation import validate_choice
lazy from goalward.tables.output import write_table

_GENERATORS = ("lattice", "planner", "zigzag")
_NOISE_HELP = "Standard deviation of the position noise.  [default: 0.02, or the model's; planner 0.2; zigzag 0.22]"


def run_simulate(
    scene_path: Annotated[Path | None, Argument("[SCENE]", "The zigzag generator needs no scene.")] = None,
    *,
    output_path: OutputOption = None,
    truth_path: Annotated[
        Path | None,
        Option(
            "--truth",
            help="Also save the true legs, or a zigzag's true subgoals.",
            is_output=True,
            validate_name=validate_table_name,
        ),
    ] = None,
    generator: Annotated[str, Option(help="lattice, planner or zigzag.")] = "lattice",
    start: Annotated[str | None, Option(help="The start position of the planner's agents, as X,Y.")] = None,
    count: Annotated[int, Option("--count", "-n", help="Number of agents.")] = 100,
    visits: Annotated[
        int | None, Option(help="Number of goals that each agent visits.  [default: 1, or one task; zigzag 5]")
    ] = None,
    rate: Annotated[float, Option(help="Samples per second.")] = 10.0,
    noise: Annotated[float | None, Option(help=_NOISE_HELP)] = None,
    map_options: MapOptions,
    agent_options: AgentOptions,
    units: UnitsOption = None,
    seed: SeedOption = 0,
) -> None:
    """Sample tracks from a model, with their true goals."""
    validate_choice("generator", generator, _GENERATORS)
    if generator != "lattice" and (agent_options.model_path or agent_options.tasks_path):
        raise GoalwardError(f"--model and --tasks require --generator lattice, got {generator!r}.")

    if generator == "zigzag":
        subgoal_count = None if visits is None else visits + 1
        variance = None if noise is None else noise * abs(noise)  # a negative noise stays invalid
        tracks, truth = gw.simulate_zigzags(count, seed=seed, **drop_unset(subgoals=subgoal_count, variance=variance))
    elif generator == "lattice":
        # A model can supply the goals, so it makes the scene optional.
        read_scene = map_options.read_optional_scene if agent_options.model_path else map_options.read_scene
        keywords = drop_unset(visits=visits, rate=rate, noise=noise, units=units, seed=seed)
        tracks, truth = gw.simulate(read_scene(scene_path), count, **agent_options.to_keywords(), **keywords)
    else:
        if start is None:
            raise GoalwardError("--generator planner requires the agents' common start position. Pass --start X,Y.")
        law = gw.PathLaw(**drop_unset(noise=noise))
        scene = map_options.read_scene(scene_path)
        tracks, truth = gw.simulate_plans(scene, start.split(","), count, law=law, seed=seed)

    if truth_path is not None:
        write_table(truth, truth_path)
    write_table(tracks.to_table(), output_path)
