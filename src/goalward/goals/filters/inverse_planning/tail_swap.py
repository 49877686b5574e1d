"""The default sampler of `smc-imp`: reweight, resample, and then swap tails with paths of the prior pool.

A particle's tail (its future waypoints, goal and step count) is always that of a pool path. A Metropolis-Hastings move
swaps the tails of the particle and of a partner from the pool at the current waypoint. Both paths have the same
start, so the pair keeps its two partition functions, and Z cancels from the acceptance ratio

    w(partner's tail) / w(particle's tail) * exp(-rationality * (cost of the swapped pair - cost of the pair))

where w is a pool path's prior weight.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from goalward.goals.filters.inverse_planning.parameters import SAMPLER_PARAMETERS
from goalward.goals.filters.inverse_planning.prior_pool import PriorPool
from goalward.goals.filters.inverse_planning.sampler import ParticlePaths, compute_log_likelihoods
from goalward.numerics.resampling import resample_systematic
from goalward.planning.path_parameters import PathLaw
from goalward.planning.trajectory.arrays import Scalar, copy_to_device, gather_unchecked, jit_float32
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.resampling import resample_on_device
from goalward.support.types import Array

_MIN_PATH_WEIGHT = 1e-30
_EXCLUDED_LOG_WEIGHT = -1e30
_ROUND_COUNT = SAMPLER_PARAMETERS.swap_round_count


class _Particles(NamedTuple):
    tail_indices: jax.Array
    """[particle]: the pool path that the particle follows."""
    positions: jax.Array
    """[axis, particle]: the current waypoint."""
    histories: jax.Array | None
    """[waypoint, axis, particle]: the waypoints so far. They are kept only if there is a path cost."""


class _StepInputs(NamedTuple):
    """The data of one update. It is passed as one array, because each transfer to the device takes microseconds."""

    step: jax.Array
    observation: jax.Array
    """[axis]"""
    resampling_uniform: jax.Array
    partner_uniform: jax.Array
    permutation_uniform: jax.Array
    acceptance_uniforms: jax.Array
    """[round, particle]"""

    @staticmethod
    def pack_values(step: int, observation: Array, particle_count: int, rng: np.random.Generator) -> Array:
        """Return the array that `from_packed` reads, with uniform draws after `step` and `observation`."""
        prefix_size = 1 + len(observation)
        values = rng.random(prefix_size + 3 + _ROUND_COUNT * particle_count, np.float32)
        values[0] = step
        values[1:prefix_size] = observation
        return values

    @classmethod
    def from_packed(cls, values: jax.Array, axis_count: int) -> Self:
        """Unpack the result of `pack_values` inside a jitted function."""
        uniforms = values[1 + axis_count :]
        return cls(
            step=values[0].astype(jnp.int32),
            observation=values[1 : 1 + axis_count],
            resampling_uniform=uniforms[0],
            partner_uniform=uniforms[1],
            permutation_uniform=uniforms[2],
            acceptance_uniforms=uniforms[3:].reshape(_ROUND_COUNT, -1),
        )


class _StepOutputs(NamedTuple):
    """The diagnostics of one update, which also take one transfer."""

    effective_sample_size: float
    is_explained: bool
    recent_tail_indices: Array
    """[round * particle]: the tails after each of the last rounds."""

    @classmethod
    def from_packed(cls, values: Array) -> Self:
        return cls(float(values[0]), bool(values[1]), values[2:].astype(np.int64))


class _ModelScales(NamedTuple):
    """The two scalars of `PathLaw` that an update reads. They are passed as one array, in this order."""

    rationality: jax.Array
    observation_std: jax.Array


@dataclass
class TailSwapState:
    """One plan's equally weighted particles."""

    particles: _Particles
    log_path_weights: jax.Array
    """[pool path]: log w."""
    goal_count: int
    rng: np.random.Generator
    effective_sample_size: float
    step: int = 0


class TailSwapSampler:
    """The `ParticleSampler` for sampler "swaps"."""

    def __init__(self, costs: PathCosts, law: PathLaw, particle_count: int) -> None:
        self._costs = costs
        if not costs.wall_check_count and costs.path_cost is None:
            # A swap then reads none of the arrays, and each array argument adds to the time of a call.
            self._costs = jax.tree.map(lambda _: None, costs)
        self._packed_scales = copy_to_device([law.rationality, law.noise])
        self._particle_count = particle_count

    def init(self, pool: PriorPool, goal_prior: Array, rng: np.random.Generator) -> TailSwapState:
        path_weights = pool.compute_path_weights(goal_prior)
        tail_indices = resample_systematic(path_weights, self._particle_count, rng.random()).astype(np.int32)
        paths = np.asarray(pool.paths)
        histories = None
        if self._costs.path_cost is not None:
            histories = copy_to_device(paths[..., tail_indices])
        return TailSwapState(
            particles=_Particles(jnp.asarray(tail_indices), copy_to_device(paths[0][:, tail_indices]), histories),
            log_path_weights=copy_to_device(np.log(path_weights + _MIN_PATH_WEIGHT)),
            goal_count=len(goal_prior),
            rng=rng,
            effective_sample_size=float(self._particle_count),
        )

    def update_particles(
        self, state: TailSwapState, pool: PriorPool, step: int, observation: Array
    ) -> tuple[Array, bool]:
        packed_inputs = _StepInputs.pack_values(step, observation, self._particle_count, state.rng)
        state.particles, packed_outputs = _advance_particles(
            self._costs,
            pool.paths,
            pool.step_counts,
            state.log_path_weights,
            self._packed_scales,
            state.particles,
            packed_inputs,
        )
        outputs = _StepOutputs.from_packed(np.asarray(packed_outputs))
        state.step = step
        state.effective_sample_size = outputs.effective_sample_size
        goal_counts = np.bincount(pool.goal_indices[outputs.recent_tail_indices], minlength=state.goal_count)
        return goal_counts / goal_counts.sum(), outputs.is_explained

    def get_paths(self, state: TailSwapState, pool: PriorPool) -> ParticlePaths:
        tail_indices = np.asarray(state.particles.tail_indices)
        paths = np.asarray(pool.paths)[state.step :][..., tail_indices].transpose(2, 0, 1).astype(float)
        paths[:, 0] = np.asarray(state.particles.positions).T
        weights = np.full(self._particle_count, 1 / self._particle_count)
        return ParticlePaths(paths, weights, pool.goal_indices[tail_indices], state.effective_sample_size)


@jit_float32
def _advance_particles(
    costs: PathCosts,
    pool_paths: jax.Array,
    pool_step_counts: jax.Array,
    log_path_weights: jax.Array,
    packed_scales: jax.Array,
    particles: _Particles,
    packed_inputs: jax.Array,
) -> tuple[_Particles, jax.Array]:
    """Return the particles after one observation, and the packed `_StepOutputs`."""
    axis_count, particle_count = particles.positions.shape
    scales = _ModelScales(*packed_scales)
    inputs = _StepInputs.from_packed(packed_inputs, axis_count)
    step = inputs.step
    pool_positions = pool_paths[step].T
    pool_next_positions = pool_paths[jnp.minimum(step + 1, len(pool_paths) - 1)].T

    predicted_positions = gather_unchecked(pool_positions, particles.tail_indices).T
    log_weights, is_explained = compute_log_likelihoods(predicted_positions, inputs.observation, scales.observation_std)
    weights = jnp.exp(log_weights)
    ancestors = resample_on_device(weights, particle_count, inputs.resampling_uniform)
    tail_indices = gather_unchecked(particles.tail_indices, ancestors)
    positions = gather_unchecked(pool_positions, tail_indices).T
    histories = particles.histories
    if histories is not None:
        histories = histories[..., ancestors].at[step].set(positions)
    partner_indices = _select_partners(pool_paths[step], pool_step_counts, positions, scales.rationality, inputs)

    def compute_path_cost(heads: jax.Array, tails: jax.Array) -> Scalar:
        is_head = jnp.arange(len(pool_paths))[:, None, None] <= step
        return costs.compute_user_path_costs(jnp.where(is_head, heads, pool_paths[..., tails]).swapaxes(0, 1))

    def compute_cost_change(tails: jax.Array, partners: jax.Array) -> jax.Array:
        partner_positions = gather_unchecked(pool_positions, partners).T
        next_positions = gather_unchecked(pool_next_positions, tails).T
        partner_next_positions = gather_unchecked(pool_next_positions, partners).T
        wall_cost = costs.compute_wall_costs
        change = ((positions - partner_positions) * (next_positions - partner_next_positions)).sum(0)
        change += wall_cost(positions, partner_next_positions) - wall_cost(positions, next_positions)
        change += wall_cost(partner_positions, next_positions) - wall_cost(partner_positions, partner_next_positions)
        if histories is not None:
            partner_histories = pool_paths[..., partners]
            change += compute_path_cost(histories, partners) - compute_path_cost(histories, tails)
            change += compute_path_cost(partner_histories, tails) - compute_path_cost(partner_histories, partners)
        return change

    def swap_tails(tails: jax.Array, round_inputs: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        partners, log_uniforms = round_inputs
        log_prior_ratio = gather_unchecked(log_path_weights, partners) - gather_unchecked(log_path_weights, tails)
        is_accepted = log_uniforms < log_prior_ratio - scales.rationality * compute_cost_change(tails, partners)
        # A path that has arrived has no tail to swap.
        is_accepted &= gather_unchecked(pool_step_counts, partners) > step
        is_accepted &= gather_unchecked(pool_step_counts, tails) > step
        tails = jnp.where(is_accepted, partners, tails)
        return tails, tails

    log_uniforms = jnp.log(inputs.acceptance_uniforms)
    tail_indices, tails_per_round = jax.lax.scan(swap_tails, tail_indices, (partner_indices, log_uniforms))
    effective_sample_size = weights.sum() ** 2 / (weights**2).sum()
    diagnostics = jnp.stack([effective_sample_size, is_explained | jnp.isnan(inputs.observation).any()])
    recent_tail_indices = tails_per_round[-SAMPLER_PARAMETERS.averaged_round_count :].ravel()
    return _Particles(tail_indices, positions, histories), jnp.concatenate([diagnostics, recent_tail_indices])


def _select_partners(
    pool_positions: jax.Array,
    pool_step_counts: jax.Array,
    positions: jax.Array,
    rationality: jax.Array,
    inputs: _StepInputs,
) -> jax.Array:
    """Return pool indices [round, particle], drawn from a Gaussian around the particles' `positions` [axis, particle].

    A swap does not change the current positions, so this selection needs no correction in the acceptance ratio.
    """
    particle_count = positions.shape[1]
    partner_count = _ROUND_COUNT * particle_count
    variance = positions.var(1).mean() + SAMPLER_PARAMETERS.partner_variance_floor / rationality
    log_weights = -((pool_positions - positions.mean(1, keepdims=True)) ** 2).sum(0) / (2 * variance)
    log_weights = jnp.where(pool_step_counts > inputs.step, log_weights, _EXCLUDED_LOG_WEIGHT)
    sorted_indices = resample_on_device(jnp.exp(log_weights - log_weights.max()), partner_count, inputs.partner_uniform)
    offset = (inputs.permutation_uniform * partner_count).astype(jnp.int32)
    permutation = (_get_fixed_permutation(partner_count) + offset) % partner_count
    return gather_unchecked(sorted_indices, permutation).reshape(_ROUND_COUNT, particle_count)


@cache
def _get_fixed_permutation(size: int) -> Array:
    """Return a constant permutation. With a random cyclic offset, it replaces a shuffle in each update."""
    return np.random.default_rng(0).permutation(size).astype(np.int32)
