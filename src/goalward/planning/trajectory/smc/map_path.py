"""The minimum-cost (maximum a posteriori) path, by simulated annealing."""

import jax
import jax.numpy as jnp

from goalward.planning.trajectory.arrays import jit_float32
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.density import build_boltzmann_density
from goalward.planning.trajectory.smc.mcmc import MoveNoise, apply_mcmc_sweep
from goalward.planning.trajectory.smc.parameters import PARAMETERS


@jit_float32
def find_map_path(costs: PathCosts, bridge: BrownianBridge, paths: jax.Array, rationality: jax.Array) -> jax.Array:
    """Return argmin cost(path) [axis, waypoint], starting from `paths` that were sampled at `rationality`.

    MCMC sweeps target exp(-r * cost) while r grows geometrically. Newton's method would stall at the hinges' kinks.
    """
    mean_path = bridge.compute_mean_path(jnp.stack([paths[:, 0, :1], paths[:, -1, :1]]))
    unit_density = build_boltzmann_density(costs, bridge, mean_path, 1.0)

    def compute_cost(deviations: jax.Array) -> jax.Array:
        return bridge.compute_energy(deviations) + unit_density.compute_potential(deviations)

    def run_round(deviations: jax.Array, inputs: tuple[jax.Array, MoveNoise]) -> tuple[jax.Array, None]:
        round_rationality, noise = inputs
        density = build_boltzmann_density(costs, bridge, mean_path, round_rationality)
        return apply_mcmc_sweep(noise, density, deviations), None

    deviations = paths - mean_path
    deviations = deviations[..., jnp.argsort(compute_cost(deviations))[: PARAMETERS.cooled_path_count]]
    round_count = PARAMETERS.cooling_round_count
    schedule = rationality * PARAMETERS.cooling_factor ** jnp.linspace(0, 1, round_count, dtype=paths.dtype)
    noise = MoveNoise.from_key(jax.random.key(0), deviations.shape, (round_count,))
    deviations, _ = jax.lax.scan(run_round, deviations, (schedule, noise))
    return (mean_path + deviations)[..., compute_cost(deviations).argmin()]
