"""The interface that the solvers behind `plan` share: a `PathProblem` in, a `Plan` out."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from scipy.special import logsumexp

from goalward.planning.path_parameters import PathLaw
from goalward.scene import Scene
from goalward.support.types import Array
lazy from goalward.planning.trajectory.costs import UserCost


@dataclass(frozen=True)
class PathProblem:
    """The distribution P(path | start, end) = exp(-rationality * cost) / Z in one scene."""

    scene: Scene
    start: Array
    """[axis]"""
    end: Array
    """[axis]"""
    law: PathLaw
    point_cost: UserCost | None
    path_cost: UserCost | None


@dataclass(frozen=True)
class Plan:
    """Weighted paths between two points, and an estimate of their partition function Z.

    Attributes:
        paths: [path, waypoint, axis], in the scene's coordinates.
        weights: [path], summing to 1.
        log_z: The log of the integral of exp(-rationality * cost) over the inner waypoints. `exp(log_z)` is unbiased.
        log_z_error: The standard error of `log_z`, from independent runs.
    """

    paths: Array
    weights: Array
    log_z: float
    log_z_error: float

    @classmethod
    def from_runs(cls, paths: Array, log_z_estimates: Array) -> Self:
        """Pool independent runs: Z is the mean of their estimates, and a run's weight is proportional to its estimate.

        Args:
            paths: [path, waypoint, axis]: the same number of equally weighted paths from each run, ordered by run.
            log_z_estimates: [run]
        """
        run_count = len(log_z_estimates)
        paths_per_run = len(paths) // run_count
        log_total = logsumexp(log_z_estimates)
        run_weights = np.exp(log_z_estimates - log_total)
        return cls(
            paths=paths,
            weights=np.repeat(run_weights, paths_per_run) / paths_per_run,
            log_z=float(log_total - np.log(run_count)),
            log_z_error=float(run_weights.std(ddof=1) * np.sqrt(run_count)),
        )


class PathSolver(Protocol):
    """An algorithm that samples paths between two points."""

    def solve(self, problem: PathProblem, path_count: int, rng: np.random.Generator) -> Plan:
        """Return up to `path_count` weighted samples of the distribution that `problem` defines."""
        ...
