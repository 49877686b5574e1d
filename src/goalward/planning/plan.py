"""`plan`: weighted samples of the paths that a Boltzmann-rational agent takes between two points."""

import numpy as np
from numpy.typing import ArrayLike

from goalward.numerics.random import create_generator
from goalward.planning.path_parameters import PathLaw
from goalward.planning.protocols import PathProblem, PathSolver, Plan
from goalward.scene import Scene
from goalward.scene.vectors import parse_vector
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.validation import validate_choice, validate_integer
lazy from goalward.planning.trajectory.costs import UserCost
lazy from goalward.planning.trajectory.gpmp.importance_sampling import ModeMixtureSolver
lazy from goalward.planning.trajectory.smc.solver import TemperedSmcSolver

PLANNERS = ("annealed", "gpmp", "stein")
MIN_PATHS = 16  # two for each run of tempered SMC
MAX_PATHS = 200_000


@validate_argument_types
def plan(
    scene: Scene,
    start: ArrayLike,
    end: ArrayLike,
    *,
    planner: str = "annealed",
    law: PathLaw | None = None,
    point_cost: UserCost | None = None,
    path_cost: UserCost | None = None,
    count: int = 2048,
    guided: bool = True,
    seed: int = 0,
) -> Plan:
    """Sample paths from P(path | start, end) = exp(-rationality * cost) / Z, and estimate Z.

    Args:
        scene: The obstacles. It must not have a robot.
        start: The first waypoint [axis], in the scene's coordinates.
        end: The last waypoint [axis].
        planner: "annealed" for tempered sequential Monte Carlo; "gpmp" or "stein" for importance sampling from a
            Gaussian around each optimised mode.
        law: The rationality, the obstacle cost and the number of steps. Defaults to `PathLaw()`.
        point_cost: A differentiable JAX function from a position [axis] to a cost, added at each inner waypoint.
        path_cost: A differentiable JAX function from a path [waypoint, axis] to a cost, added once.
        count: The number of paths, from 16 to 200,000. "annealed" rounds it down to a multiple of 8.
        guided: Whether "annealed" starts from a look-ahead proposal, which exists in 2D and 3D. Otherwise it
            tempers from a wide Brownian bridge.
        seed: The seed of the random numbers.

    Returns:
        A `Plan` with `paths` [path, waypoint, axis], `weights` [path], `log_z` and its standard error `log_z_error`.
    """
    validate_integer("count", count, MIN_PATHS, MAX_PATHS)
    validate_choice("planner", planner, PLANNERS)
    if scene.robot is not None:
        raise GoalwardError("goalward.plan needs a scene without a robot. For an arm's paths, use Observer.futures().")
    has_geometry = bool(scene.goals) or scene.obstacle_bounds is not None
    dimension_count = scene.dimensions if has_geometry else np.size(start)
    problem = PathProblem(
        scene=scene,
        start=parse_vector(start, dimension_count, "`start`"),
        end=parse_vector(end, dimension_count, "`end`"),
        law=law or PathLaw(),
        point_cost=point_cost,
        path_cost=path_cost,
    )
    return _create_solver(planner, guided).solve(problem, count, create_generator(seed))


def _create_solver(planner: str, guided: bool) -> PathSolver:
    if planner == "annealed":
        return TemperedSmcSolver(guided=guided)
    return ModeMixtureSolver(use_stein=planner == "stein")
