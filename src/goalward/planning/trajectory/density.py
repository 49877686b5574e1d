"""Unnormalised densities over paths, as a Brownian bridge times the exponential of a potential."""

from collections.abc import Callable
from typing import NamedTuple

import jax

from goalward.planning.trajectory.arrays import Scalar
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts


class PathDensity(NamedTuple):
    """The density `exp(-precision * bridge.compute_energy(d) - U(mean_path + d))` of deviations d from `mean_path`.

    The potential U is a sum of terms for the inner waypoints, for the steps, and for the whole path.
    """

    bridge: BrownianBridge
    mean_path: jax.Array
    """[axis, waypoint, path or 1]"""
    precision: Scalar
    point_potential: Callable[[jax.Array, slice], jax.Array]
    """From points [axis, waypoint, path] and the slice of waypoints that they are, to [waypoint, path]."""
    step_potential: Callable[[jax.Array, jax.Array], jax.Array]
    """From the starts and the ends of steps [axis, step, path], to [step, path]."""
    path_potential: Callable[[jax.Array], Scalar]
    """From paths to [path], or to the float 0.0 if there is no such term."""

    def compute_potential(self, deviations: jax.Array) -> jax.Array:
        """Return U [path] for `deviations` [axis, waypoint, path]."""
        paths = self.mean_path + deviations
        step_terms = self.step_potential(paths[:, :-1], paths[:, 1:]) * (self.bridge.step_precisions > 0)
        point_terms = self.point_potential(paths, slice(None)) * self.bridge.inner_mask
        return point_terms.sum(0) + step_terms.sum(0) + self.path_potential(paths)


def build_tempered_density(
    costs: PathCosts,
    bridge: BrownianBridge,
    mean_path: jax.Array,
    precision: Scalar,
    local_cost_weight: Scalar,
    path_cost_weight: Scalar,
) -> PathDensity:
    """Return the density with separate weights on smoothness, on waypoint and step costs, and on the path cost."""

    def compute_point_potential(points: jax.Array, _: slice) -> jax.Array:
        return local_cost_weight * costs.compute_point_costs(points)

    def compute_step_potential(starts: jax.Array, ends: jax.Array) -> jax.Array:
        return local_cost_weight * costs.compute_wall_costs(starts, ends)

    def compute_path_potential(paths: jax.Array) -> Scalar:
        if costs.path_cost is None:
            return 0.0
        return path_cost_weight * costs.compute_user_path_costs(paths)

    return PathDensity(
        bridge, mean_path, precision, compute_point_potential, compute_step_potential, compute_path_potential
    )


def build_boltzmann_density(
    costs: PathCosts, bridge: BrownianBridge, mean_path: jax.Array, rationality: Scalar
) -> PathDensity:
    """Return the density `exp(-rationality * cost)` (Zhi-Xuan et al., equation 5)."""
    return build_tempered_density(costs, bridge, mean_path, rationality, rationality, rationality)
