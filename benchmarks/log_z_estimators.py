"""Goalward's and BlackJAX's tempered SMC estimators of one log partition function."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import goalward as gw
from goalward.planning.trajectory.density import build_tempered_density
from goalward.planning.trajectory.smc.planner import AnnealedPlanner

PARTICLE_COUNT = 256
PEER_PARTICLE_COUNT = 500


def create_log_z_estimators(scene, start, end):
    """Return two functions from a seed to an estimate of log Z for paths from `start` to `end`: ours and the peer's."""
    law = gw.PathLaw()
    planner = AnnealedPlanner(scene, law, start)
    lookahead_grid = planner.build_lookahead_grids(np.array([start, end]), 1, None)[0]
    bridge = planner.bridge
    endpoints = jnp.array([np.zeros_like(start), end - start])[..., None]
    mean_path = bridge.compute_mean_path(endpoints)
    density = build_tempered_density(planner.costs, bridge, mean_path, law.rationality, law.rationality, 0.0)

    def estimate_log_z(seed):
        return planner.sample_paths(seed, start, end, lookahead_grid, PARTICLE_COUNT, 0)[1]

    def compute_log_likelihood(whitened_path):
        # Whitening by the bridge makes the prior a standard normal, the best-conditioned form for the peer.
        deviations = (whitened_path @ bridge.covariance_factor.T)[..., None] / law.rationality**0.5
        return -density.compute_potential(deviations)[0]

    return estimate_log_z, create_blackjax_estimator(compute_log_likelihood, law.steps)


def create_blackjax_estimator(compute_log_likelihood, step_count):
    """Return an estimator by adaptive tempered SMC with HMC moves, from a standard normal over [2, step_count]."""
    hmc_parameters = {"step_size": 0.1, "inverse_mass_matrix": jnp.ones(2 * step_count), "num_integration_steps": 4}
    smc = blackjax.adaptive_tempered_smc(
        lambda whitened_path: -(whitened_path**2).sum() / 2,
        compute_log_likelihood,
        blackjax.hmc.build_kernel(),
        blackjax.hmc.init,
        blackjax.smc.extend_params(hmc_parameters),
        blackjax.smc.resampling.systematic,
        target_ess=0.7,
        num_mcmc_steps=2,
    )

    def is_tempering(carry):
        _, state, _ = carry
        return state.tempering_param < 1

    def run_stage(carry):
        key, state, log_z = carry
        key, stage_key = jax.random.split(key)
        state, info = smc.step(stage_key, state)
        return key, state, log_z + info.log_likelihood_increment

    @jax.jit
    def estimate_log_z(seed):
        key, initial_key = jax.random.split(jax.random.key(seed))
        particles = jax.random.normal(initial_key, (PEER_PARTICLE_COUNT, 2, step_count))
        _, _, log_z = jax.lax.while_loop(is_tempering, run_stage, (key, smc.init(particles), 0.0))
        return log_z

    return lambda seed: float(estimate_log_z(seed))
