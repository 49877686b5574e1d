"""Tracks sampled from the lattice's goal-conditioned policy."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.agent import Agent
from goalward.inputs import resolve_live_inputs
from goalward.model import Model
from goalward.numerics.random import create_generator, create_rng_state
from goalward.numerics.simd import SIMD_WIDTH
from goalward.planning.lattice.lattice import Lattice, get_lattice
from goalward.planning.lattice.policy import UNKNOWN_HEADING, sample_path
from goalward.planning.lattice.table import HEADING_COUNT, MEAN_CHANNEL
from goalward.scene import Scene
from goalward.simulation.goal_process import GoalProcess
from goalward.simulation.result import MAX_SAMPLES, Simulation
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import Array, PathLike
from goalward.support.validation import validate_integer, validate_positive
from goalward.tracks import Tracks
from goalward.tracks.coordinates import Coordinates


class LatticeSimulationParameters(NamedTuple):
    """The constants of `simulate`."""

    log_speed_std: float = 0.1
    """Standard deviation, between agents, of the natural logarithm of the speed."""
    default_noise_std: float = 0.02
    """Standard deviation of the measurement noise if neither `noise` nor `model` is given, in metres."""
    max_leg_steps: int = 50_000
    """Number of steps after which a leg that has not reached its goal counts as a visit."""


LATTICE_SIMULATION = LatticeSimulationParameters()

_NO_GOAL = -1  # selects the last row of the transition matrix, which is the prior
_LEGS_PER_PERIMETER = 8  # the sample limit assumes legs of this fraction of the scene's perimeter
_TIME_DECIMALS = 6
_MIN_MEAN_Z = 1e-30


class _Leg(NamedTuple):
    goal: int
    path: Array
    """[step, 2] in metres."""
    has_arrived: bool
    """False if the agent switched to another goal first."""


@validate_argument_types
def simulate(
    scene: Scene | None,
    count: int = 100,
    *,
    agent: Agent | str | None = None,
    model: Model | PathLike | None = None,
    tasks: Mapping[str, Sequence[str]] | None = None,
    visits: int = 1,
    rate: float = 10.0,
    noise: float | None = None,
    units: str | None = "m",
    seed: int = 0,
) -> Simulation:
    """Simulate agents that start at random positions, move to goals, dwell at them, and sometimes switch goals.

    At position x with heading h, the next goal g is drawn with probability proportional to
    P(g | previous goal) * Z_g(x, h) / mean_h Z_g(x, h). The path follows the lattice's policy for g.

    Args:
        scene: A planar scene with goals. It may be None if `model` has discovered goals.
        count: The number of agents.
        agent: An `Agent` or a preset's name. Defaults to the model's agent, or else a walker.
        model: A `Model` or the path of one. It supplies the noise, cost map, goal transitions, dwell times and tasks.
        tasks: Goal names by task name. Each visit is then one whole task, chosen uniformly.
        visits: The number of goals or tasks that each agent completes.
        rate: Samples per second.
        noise: Standard deviation of the Gaussian measurement noise, in metres. Defaults to the model's, or else 0.02.
        units: The units of `scene`, in which the tracks are also returned.
        seed: The seed of the random draws.

    Returns:
        `(tracks, legs)`. `legs` has the columns id, t_start, t_end (seconds) and goal.
    """
    validate_integer("count", count, 1)
    validate_integer("visits", visits, 1)
    validate_positive("rate", rate)
    inputs = resolve_live_inputs(scene, Coordinates.from_options(units), agent=agent, model=model, scene_units=units)
    inputs.scene.require_goals()
    rng = create_generator(seed)
    noise_std = _resolve_noise_std(noise, inputs.model)
    process = GoalProcess.from_scene(inputs.scene, inputs.model, tasks)
    _validate_sample_count(inputs.scene, inputs.agent, count * visits * process.max_goals_per_visit, rate)

    floor = None if inputs.model is None else inputs.model.floor
    lattice = get_lattice(inputs.scene, inputs.agent, floor=floor)
    start_nodes = _find_start_nodes(lattice, inputs.agent)
    sample_tables = []
    leg_rows = []
    for agent_index in range(count):
        track_id = f"agent{agent_index + 1}"
        waypoint_times, waypoints, intervals = _sample_trajectory(
            lattice, inputs.agent, process, start_nodes, visits, rng
        )
        t = np.arange(math.ceil(waypoint_times[-1] * rate) + 1) / rate
        true_positions = np.column_stack([np.interp(t, waypoint_times, values) for values in waypoints.T])
        x, y = inputs.scene_frame.from_metres(rng.normal(true_positions, noise_std)).T
        sample_tables.append(pl.DataFrame({"id": track_id, "t": t, "x": x, "y": y}))
        leg_rows += [(track_id, *interval) for interval in intervals]
    legs = pl.DataFrame(leg_rows, ["id", "t_start", "t_end", "goal"], orient="row")
    return Simulation(Tracks(pl.concat(sample_tables), units=units), legs)


def _resolve_noise_std(noise: float | None, model: Model | None) -> float:
    if noise is None:
        return LATTICE_SIMULATION.default_noise_std if model is None else model.measurement_std
    if not 0 <= noise < math.inf:
        raise InvalidParameterError("noise", noise, "a finite number of at least 0")
    return noise


def _validate_sample_count(scene: Scene, agent: Agent, leg_count: int, rate: float) -> None:
    leg_duration = scene.outline.length / _LEGS_PER_PERIMETER / agent.speed
    sample_count = leg_count * max(2, rate * leg_duration)
    if sample_count > MAX_SAMPLES:
        raise GoalwardError(
            f"The simulation would have about {sample_count:.2g} samples; the limit is {MAX_SAMPLES:,}. "
            "Decrease `count` or `rate`."
        )


def _find_start_nodes(lattice: Lattice, agent: Agent) -> Array:
    """Return the nodes from which a goal is reachable and which are not at a goal."""
    nodes = np.flatnonzero((lattice.nearest_goal >= 0) & (lattice.goal_distance > agent.arrival_radius))
    if not len(nodes):
        raise GoalwardError(
            f"No start position is available: the whole floor is within {agent.arrival_radius:g} m of a goal, "
            "which is the agent's arrival radius."
        )
    return nodes


def _sample_trajectory(
    lattice: Lattice, agent: Agent, process: GoalProcess, start_nodes: Array, visits: int, rng: np.random.Generator
) -> tuple[Array, Array, list[tuple[float, float, str]]]:
    """Return one agent's waypoint times, its waypoints [waypoint, 2], and the `(t_start, t_end, goal)` of its legs."""
    speed = agent.speed * rng.lognormal(0, LATTICE_SIMULATION.log_speed_std)
    start_node = int(rng.choice(start_nodes))
    start_time = 0.0
    times = []
    paths = []
    intervals = []
    for leg in _sample_legs(lattice, agent, process, start_node, visits, rng):
        step_lengths = np.linalg.norm(np.diff(leg.path, axis=0), axis=1)
        leg_times = start_time + np.append(0, step_lengths.cumsum()) / speed
        end_time = leg_times[-1]
        times.append(leg_times)
        paths.append(leg.path)
        if len(leg.path) > 1:
            goal_name = process.goal_names[leg.goal]
            intervals.append((round(start_time, _TIME_DECIMALS), round(end_time, _TIME_DECIMALS), goal_name))
        dwell_time = process.sample_dwell_time(leg.goal, agent, rng)
        start_time = end_time + dwell_time if leg.has_arrived else end_time
    return np.concatenate(times), np.vstack(paths), intervals


def _sample_legs(
    lattice: Lattice, agent: Agent, process: GoalProcess, start_node: int, visits: int, rng: np.random.Generator
) -> Iterator[_Leg]:
    """Yield consecutive legs until `visits` goals or tasks are complete, or no next goal is reachable."""
    turn_kernel = agent.compute_turn_kernel(lattice.step_length, HEADING_COUNT)
    rng_state = create_rng_state(rng)
    position = lattice.position[start_node]
    heading = UNKNOWN_HEADING
    previous_goal = _NO_GOAL
    task_goals = process.sample_task(rng)
    goal_count = len(process.goal_names)
    remaining_visits = visits
    while remaining_visits > 0:
        prior = process.transitions[previous_goal]
        if task_goals:
            prior = np.eye(goal_count)[task_goals[0]]
        weights = _compute_heading_likelihoods(lattice, goal_count, position, heading) * prior
        if not weights.any():
            return
        goal = int(rng.choice(goal_count, p=weights / weights.sum()))
        steps_to_switch = math.inf
        if agent.goal_switch_rate and not task_goals:
            steps_to_switch = rng.exponential(1 / agent.goal_switch_rate) / lattice.step_length

        max_step_count = int(min(steps_to_switch, LATTICE_SIMULATION.max_leg_steps)) + 1
        path = np.empty((max_step_count + 1, 2))
        path[0] = position
        goal_slot = int(lattice.goal_slot[goal])
        row_count, heading, has_arrived = sample_path(lattice, turn_kernel, goal_slot, heading, rng_state, path)
        yield _Leg(goal, path[:row_count].copy(), has_arrived)

        position = path[row_count - 1]
        previous_goal = goal if has_arrived else _NO_GOAL
        if has_arrived or steps_to_switch >= LATTICE_SIMULATION.max_leg_steps:
            heading = UNKNOWN_HEADING
            task_goals = task_goals[1:]
            if not task_goals:
                remaining_visits -= 1
                task_goals = process.sample_task(rng)


def _compute_heading_likelihoods(lattice: Lattice, goal_count: int, position: Array, heading: int) -> Array:
    """Return Z_g(x, h) / mean_h Z_g(x, h) for each named goal. It is 0 for a goal that is unreachable."""
    blocks, lanes = np.divmod(lattice.goal_slot[:goal_count], SIMD_WIDTH)
    node = lattice.grid.find_nodes(position[None])[0]
    z = lattice.table[blocks, node, :, lanes].astype(float)
    channel = MEAN_CHANNEL if heading == UNKNOWN_HEADING else heading
    return z[:, channel] / np.maximum(z[:, MEAN_CHANNEL], _MIN_MEAN_Z)
