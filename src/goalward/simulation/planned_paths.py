"""Tracks sampled from the generative model of inverse motion planning."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from goalward.numerics.random import create_generator
from goalward.planning.path_parameters import PathLaw
from goalward.scene import Scene
from goalward.scene.vectors import parse_vector
from goalward.simulation.result import Simulation
from goalward.support.arguments import validate_argument_types
from goalward.support.parallel import map_in_threads
from goalward.support.types import Array
from goalward.support.validation import validate_integer
from goalward.tracks import Tracks
lazy from goalward.planning.trajectory.smc.planner import AnnealedPlanner

MAX_TRACKS = 100_000
_SEED_LIMIT = 2**31


class PlanSimulationParameters(NamedTuple):
    """The constants of `simulate_plans`."""

    endpoint_count: int = 1024
    """Number of evenly spread points in each goal, from which an endpoint is drawn."""
    particle_count: int = 256
    """Number of SMC particles per agent, from which one path is drawn."""
    sweep_count: int = 2
    """Number of MCMC sweeps over the particles."""


PLAN_SIMULATION = PlanSimulationParameters()


@validate_argument_types
def simulate_plans(
    scene: Scene, start: ArrayLike, count: int = 100, *, law: PathLaw | None = None, seed: int = 0
) -> Simulation:
    """Simulate agents that each follow one planned path from a common start.

    The goal is uniform over the scene's goals, and the endpoint is uniform within it. The path is drawn from
    P(path | endpoint) ∝ exp(-rationality * cost(path)). Every waypoint but the first has Gaussian noise.

    Args:
        scene: The goals and obstacles, in metres.
        start: The start position [axis], in metres.
        count: The number of agents.
        law: The path distribution, its number of steps and its measurement noise. Defaults to `PathLaw()`.
        seed: The seed of the random draws.

    Returns:
        `(tracks, legs)`, in which time is the waypoint's index. `legs` has the columns id, t_start, t_end and goal.
    """
    scene.require_goals()
    validate_integer("count", count, 1, MAX_TRACKS)
    law = law or PathLaw()
    rng = create_generator(seed)
    start_position = parse_vector(start, scene.dimensions, "The start")

    goal_indices = rng.integers(len(scene.goals), size=count)
    paths = _sample_paths(scene, law, start_position, goal_indices, rng)
    measurements = rng.normal(paths, law.noise)
    measurements[:, 0] = start_position

    track_ids = np.array([f"run{index + 1}" for index in range(count)])
    times = np.arange(law.steps + 1)
    tracks = Tracks(
        id=track_ids.repeat(len(times)), t=np.tile(times, count), positions=measurements.reshape(-1, scene.dimensions)
    )
    goal_names = np.array(scene.names)[goal_indices]
    legs = pl.DataFrame({"id": track_ids, "t_start": 0, "t_end": law.steps, "goal": goal_names})
    return Simulation(tracks, legs)


def _sample_paths(scene: Scene, law: PathLaw, start: Array, goal_indices: Array, rng: np.random.Generator) -> Array:
    """Return one path [track, waypoint, axis] from `start` to a random endpoint in each of `goal_indices` [track]."""
    track_count = len(goal_indices)
    planner = AnnealedPlanner(scene, law, start)
    planner_seeds = rng.integers(_SEED_LIMIT, size=track_count).tolist()
    candidate_endpoints = np.array([goal.sample_points(PLAN_SIMULATION.endpoint_count) for goal in scene.goals])
    endpoints = candidate_endpoints[goal_indices, rng.integers(PLAN_SIMULATION.endpoint_count, size=track_count)]
    particle_indices = rng.integers(PLAN_SIMULATION.particle_count, size=track_count)
    path_ends = np.vstack([start, endpoints])
    lookahead_grids = [
        planner.build_lookahead_grids(path_ends, 1, planner.build_distance_function(goal.centre))[0]
        for goal in scene.goals
    ]

    def sample_track_path(track: int) -> Array:
        particles, _ = planner.sample_paths(
            planner_seeds[track],
            start,
            endpoints[track],
            lookahead_grids[goal_indices[track]],
            PLAN_SIMULATION.particle_count,
            PLAN_SIMULATION.sweep_count,
        )
        return np.asarray(particles).T[particle_indices[track]]

    return np.array(map_in_threads(sample_track_path, range(track_count))) + start
