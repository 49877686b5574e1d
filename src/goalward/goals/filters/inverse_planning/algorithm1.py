"""Algorithm 1 of Zhi-Xuan et al.: move one waypoint to the observation, reweight, and apply MCMC. It never resamples.

The proposal y for waypoint t is the likelihood as a density of the waypoint, so the two cancel from the weight. The
backward kernel is the bridge's conditional given the neighbours, whose midpoint is m. With the potential U, that leaves

    log w += -rationality * |y - m|² + U(path) - U(path with y)
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from goalward.goals.filters.inverse_planning.prior_pool import PriorPool
from goalward.goals.filters.inverse_planning.sampler import ParticlePaths, compute_log_likelihoods
from goalward.numerics.resampling import compute_effective_sample_size
from goalward.planning.path_parameters import PathLaw
from goalward.planning.trajectory.arrays import copy_to_device, jit_float32
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.density import PathDensity, build_boltzmann_density
from goalward.planning.trajectory.smc.mcmc import MoveNoise, apply_langevin_move, apply_newton_moves
from goalward.support.types import Array


@dataclass
class Algorithm1State:
    """One plan's weighted particles."""

    paths: jax.Array
    """[axis, waypoint, particle]"""
    log_weights: jax.Array
    """[particle]"""
    goal_indices: Array
    """[particle]"""
    observations: Array
    """[axis, waypoint, 1], with NaN where a waypoint has no accepted observation."""
    goal_count: int
    rng: np.random.Generator
    step: int = 0

    def compute_weights(self) -> Array:
        """Return the normalised weights [particle]."""
        weights = np.exp(np.asarray(self.log_weights, float))
        return weights / weights.sum()


class Algorithm1Sampler:
    """The `ParticleSampler` for sampler "paper"."""

    def __init__(self, costs: PathCosts, law: PathLaw, particle_count: int) -> None:
        self._costs = costs
        self._law = law
        self._bridge = BrownianBridge.from_variances(np.ones(law.steps))
        self._particle_count = particle_count

    def init(self, pool: PriorPool, goal_prior: Array, rng: np.random.Generator) -> Algorithm1State:
        path_weights = pool.compute_path_weights(goal_prior)
        path_indices = rng.choice(len(path_weights), self._particle_count, p=path_weights / path_weights.sum())
        paths = np.asarray(pool.paths)[..., path_indices].swapaxes(0, 1)
        return Algorithm1State(
            paths=copy_to_device(paths),
            log_weights=copy_to_device(np.zeros(self._particle_count)),
            goal_indices=pool.goal_indices[path_indices],
            observations=np.full((*paths.shape[:2], 1), np.nan, np.float32),
            goal_count=len(goal_prior),
            rng=rng,
        )

    def update_particles(
        self, state: Algorithm1State, pool: PriorPool, step: int, observation: Array
    ) -> tuple[Array, bool]:
        state.step = step
        state.observations[:, step, 0] = observation
        state.paths, state.log_weights, device_is_explained = _advance_particles(
            int(state.rng.integers(2**31)),
            self._costs,
            self._bridge,
            self._law.rationality,
            self._law.noise,
            state.paths,
            state.log_weights,
            state.observations,
            step,
        )
        is_explained = bool(device_is_explained)
        if not is_explained:
            state.observations[:, step] = np.nan
        belief = np.bincount(state.goal_indices, state.compute_weights(), state.goal_count)
        return belief, is_explained or bool(np.isnan(observation).any())

    def get_paths(self, state: Algorithm1State, pool: PriorPool) -> ParticlePaths:
        paths = np.asarray(state.paths, float)[:, state.step :].T
        weights = state.compute_weights()
        return ParticlePaths(paths, weights, state.goal_indices, compute_effective_sample_size(weights))


@jit_float32
def _advance_particles(
    seed: int,
    costs: PathCosts,
    bridge: BrownianBridge,
    rationality: float,
    observation_std: jax.Array,
    paths: jax.Array,
    log_weights: jax.Array,
    observations: jax.Array,
    step: int,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the paths and log weights after the observation of waypoint `step`, and whether it was in the gate."""
    proposal_key, move_key = jax.random.split(jax.random.key(seed))
    last_step = paths.shape[1] - 1
    mean_path = bridge.compute_mean_path(jnp.stack([paths[:, 0], paths[:, -1]]))
    prior = build_boltzmann_density(costs, bridge, mean_path, rationality)
    log_likelihoods, is_explained = compute_log_likelihoods(paths[:, step], observations[:, step, 0], observation_std)
    observations = observations.at[:, step].set(jnp.where(is_explained, observations[:, step], jnp.nan))

    proposal_noise = jax.random.normal(proposal_key, paths[:, 0].shape, paths.dtype)
    proposed_paths = paths.at[:, step].set(observations[:, step] + observation_std * proposal_noise)
    midpoints = (paths[:, step - 1] + paths[:, jnp.minimum(step + 1, last_step)]) / 2
    log_weight_increments = (
        -rationality * ((proposed_paths[:, step] - midpoints) ** 2).sum(0)
        + prior.compute_potential(paths - mean_path)
        - prior.compute_potential(proposed_paths - mean_path)
    )
    should_move = is_explained & (step < last_step)  # moving the endpoint would change Z
    log_weights += jnp.where(should_move, log_weight_increments, log_likelihoods)
    deviations = jnp.where(should_move, proposed_paths, paths) - mean_path

    posterior = _condition_on_observations(prior, observations, observation_std)
    noise = MoveNoise.from_key(move_key, paths.shape)
    deviations = apply_newton_moves(noise, posterior, deviations)
    deviations = apply_langevin_move(noise, posterior, deviations)
    return mean_path + deviations, log_weights - log_weights.max(), is_explained


def _condition_on_observations(prior: PathDensity, observations: jax.Array, observation_std: jax.Array) -> PathDensity:
    """Add each observation's negative log likelihood to the potential of its waypoint."""

    def compute_point_potential(points: jax.Array, waypoints: slice) -> jax.Array:
        is_observed = jnp.isfinite(observations[0, waypoints])
        prior_potential = prior.point_potential(points, waypoints)
        squared_residuals = ((points - jnp.nan_to_num(observations[:, waypoints])) ** 2).sum(0)
        return prior_potential + is_observed * squared_residuals / (2 * observation_std**2)

    return prior._replace(point_potential=compute_point_potential)
