"""The `PathSolver` for planners "gpmp" and "stein": importance sampling around the optimised modes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from goalward.planning.path_parameters import PathLaw
from goalward.planning.protocols import PathProblem, Plan
from goalward.planning.trajectory.arrays import copy_to_device, jit_float32
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts, validate_user_costs
from goalward.planning.trajectory.density import build_boltzmann_density
from goalward.planning.trajectory.gpmp.parameters import PARAMETERS
from goalward.planning.trajectory.gpmp.planner import GpmpPlanner
from goalward.support.types import Array


@dataclass(frozen=True)
class ModeMixtureSolver:
    """Samples from a mixture q of Brownian bridges, one around each optimised path.

    Each sample x is an independent estimate exp(-rationality * cost(x)) / q(x) of Z.
    """

    use_stein: bool
    """Whether the paths repel each other during the optimisation."""

    def solve(self, problem: PathProblem, path_count: int, rng: np.random.Generator) -> Plan:
        """Return `path_count` paths with their importance weights."""
        law = problem.law
        costs = PathCosts.from_scene(problem.scene, law, problem.start, problem.point_cost, problem.path_cost)
        validate_user_costs(costs, law, problem.start, problem.end[None])
        bridge = BrownianBridge.from_variances(np.ones(law.steps))
        density = build_boltzmann_density(costs, bridge, copy_to_device(0), law.rationality)
        compute_potential = jit_float32(density.compute_potential)

        modes, mode_sizes = self._find_modes(problem, rng)
        smoothness_costs = np.asarray(bridge.compute_energy(copy_to_device(modes)))
        mode_energies = law.rationality * smoothness_costs + np.asarray(compute_potential(modes))
        # The paths of one mode divide its weight among themselves.
        log_mixture_weights = -mode_energies * PARAMETERS.mode_weight_exponent - np.log(mode_sizes)
        log_mixture_weights = (log_mixture_weights - logsumexp(log_mixture_weights)).astype(float)

        mixture_weights = np.exp(log_mixture_weights)
        mode_indices = rng.choice(len(mixture_weights), path_count, p=mixture_weights / mixture_weights.sum())
        step_noise = rng.normal(0, law.rationality**-0.5, (len(problem.start), law.steps, path_count))
        paths = modes[..., mode_indices] + np.asarray(bridge.covariance_factor) @ step_noise
        potentials = np.asarray(compute_potential(copy_to_device(paths)))
        log_z_estimates = _compute_log_importance_weights(law, paths, potentials, modes, log_mixture_weights)
        return Plan.from_runs(paths.T + problem.start, log_z_estimates)

    def _find_modes(self, problem: PathProblem, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return optimised paths [axis, waypoint, path] relative to the start, and the size of each path's mode."""
        law = problem.law
        displacement = problem.end - problem.start
        length_scale = float(np.linalg.norm(displacement)) + math.sqrt(law.steps / law.rationality)
        margin = law.margin + PARAMETERS.mode_clearance_stds * law.rationality**-0.5
        planner = GpmpPlanner(
            problem.scene, length_scale, problem.start, self.use_stein, problem.point_cost, problem.path_cost, margin
        )
        target_features = np.tile(problem.end, (1, planner.paths_per_target, 1))
        warm_start, metrics = planner.initialise_paths(problem.start, target_features, rng)
        paths = planner.get_paths(warm_start)[0] - problem.start
        # The optimiser's endpoint constraint is soft, so its error is distributed along the path.
        paths += np.linspace(0, 1, paths.shape[1])[:, None] * (displacement - paths[:, -1:])
        return _interpolate_waypoints(paths, law.steps + 1).transpose(1, 2, 0), metrics.mode_sizes[0]


def _interpolate_waypoints(paths: Array, waypoint_count: int) -> Array:
    """Convert `paths` [path, waypoint, axis] to [path, axis, waypoint] with `waypoint_count` waypoints."""
    source_indices = np.arange(paths.shape[1])
    query_indices = np.linspace(0, paths.shape[1] - 1, waypoint_count)
    return np.array([[np.interp(query_indices, source_indices, values) for values in path.T] for path in paths])


def _compute_log_importance_weights(
    law: PathLaw, paths: Array, potentials: Array, modes: Array, log_mixture_weights: Array
) -> Array:
    """Return log(exp(-rationality * cost(x)) / q(x)) for each of `paths`.

    With s the steps of x and m those of a mode, the log ratio of the mode's unnormalised Gaussian to
    exp(-rationality * smoothness cost) is rationality * (s . m - |m|² / 2).
    """
    steps = np.diff(paths, axis=1).reshape(-1, paths.shape[2])
    mode_steps = np.diff(modes, axis=1).reshape(-1, modes.shape[2])
    log_ratios = law.rationality * (steps.T @ mode_steps - (mode_steps**2).sum(0) / 2)
    log_determinant = (law.steps - 1) * math.log(2 * math.pi / law.rationality) - math.log(law.steps)
    log_normaliser = len(paths) / 2 * log_determinant
    return log_normaliser - potentials - logsumexp(log_ratios + log_mixture_weights, axis=1)
