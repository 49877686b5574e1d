"""Tempered sequential Monte Carlo over paths, with an unbiased estimate of the partition function Z.

Z is the integral of exp(-rationality * cost) over a path's inner waypoints (Zhi-Xuan et al., equation 5). Stage k
weights each path by gamma_(k+1) / gamma_k for a sequence of unnormalised densities gamma, resamples, and applies an
MCMC sweep. Then Z = Z_0 * prod_k mean(weights), which is unbiased because the schedule is fixed in advance.

Unguided, gamma_0 is a wide bridge without costs. The look-ahead proposal already includes all costs but the user's
path cost, so only that cost is tempered after it.
"""

from functools import partial

import jax
import jax.numpy as jnp

from goalward.planning.trajectory.arrays import jit_float32
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.density import PathDensity, build_tempered_density
from goalward.planning.trajectory.resampling import resample_on_device
from goalward.planning.trajectory.smc.mcmc import MoveNoise, apply_mcmc_sweep
from goalward.planning.trajectory.smc.parameters import PARAMETERS
from goalward.planning.trajectory.smc.proposal import LookaheadGrid, sample_guided_paths


@partial(jit_float32, static_argnames=("path_count", "stage_count"))
def run_tempered_smc(
    seed: int,
    costs: PathCosts,
    bridge: BrownianBridge,
    endpoints: jax.Array,
    rationality: jax.Array,
    lookahead: LookaheadGrid | None,
    path_count: int,
    stage_count: int,
) -> tuple[jax.Array, jax.Array]:
    """Return equally weighted paths [axis, waypoint, path] between `endpoints` [start or end, axis], and log Z."""
    initial_key, resampling_key, move_key = jax.random.split(jax.random.key(seed), 3)
    mean_path = bridge.compute_mean_path(endpoints[..., None])
    degrees_of_freedom = endpoints.shape[1] * bridge.inner_mask.sum()
    paths_shape = (*mean_path.shape[:2], path_count)
    dtype = mean_path.dtype
    is_guided = lookahead is not None
    if lookahead is None:
        white_noise = jax.random.normal(initial_key, paths_shape, dtype)[:, 1:]
        deviations = bridge.covariance_factor @ white_noise * jnp.sqrt(PARAMETERS.initial_variance_factor / rationality)
        log_z = bridge.compute_log_partition(mean_path, rationality)
    else:
        paths, log_z = sample_guided_paths(initial_key, costs, bridge, endpoints, rationality, lookahead, path_count)
        deviations = paths - mean_path

    def build_stage_density(completed_fraction: jax.Array) -> PathDensity:
        variance_factor = 1 if is_guided else PARAMETERS.initial_variance_factor
        precision = rationality * variance_factor ** (completed_fraction - 1)
        tempered_weight = precision * completed_fraction**PARAMETERS.cost_schedule_exponent
        local_cost_weight = precision if is_guided else tempered_weight
        return build_tempered_density(costs, bridge, mean_path, precision, local_cost_weight, tempered_weight)

    def compute_energy(density: PathDensity, deviations: jax.Array) -> jax.Array:
        """Return -log gamma. The bridge is normalised, so that its changing precision does not contribute to Z."""
        smoothness = density.precision * bridge.compute_energy(deviations)
        log_normaliser = degrees_of_freedom / 2 * jnp.log(density.precision)
        return smoothness - log_normaliser + density.compute_potential(deviations)

    def run_stage(deviations: jax.Array, inputs: tuple[jax.Array, jax.Array, MoveNoise]) -> tuple[jax.Array, jax.Array]:
        stage_index, uniform, noise = inputs
        density = build_stage_density((stage_index + 1) / stage_count)
        if is_guided and costs.path_cost is None:
            # The paths already follow the target, so the sweep only decorrelates resampled duplicates.
            return apply_mcmc_sweep(noise, density, deviations), jnp.zeros((), dtype)
        previous_density = build_stage_density(stage_index / stage_count)
        log_weights = compute_energy(previous_density, deviations) - compute_energy(density, deviations)
        weights = jnp.exp(log_weights - log_weights.max())
        resampled = deviations[..., resample_on_device(weights, path_count, uniform)]
        return apply_mcmc_sweep(noise, density, resampled), log_weights.max() + jnp.log(weights.mean())

    if stage_count:
        uniforms = jax.random.uniform(resampling_key, (stage_count,), dtype)
        move_noise = MoveNoise.from_key(move_key, paths_shape, (stage_count,))
        stage_indices = jnp.arange(stage_count, dtype=dtype)
        deviations, log_z_increments = jax.lax.scan(run_stage, deviations, (stage_indices, uniforms, move_noise))
        log_z += log_z_increments.sum()
    return mean_path + deviations, log_z
