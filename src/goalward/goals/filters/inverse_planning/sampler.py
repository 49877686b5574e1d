"""The interface and the observation likelihood that the two samplers of `smc-imp` share."""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from goalward.goals.filters.inverse_planning.parameters import DRIVER_PARAMETERS
from goalward.goals.filters.inverse_planning.prior_pool import PriorPool
from goalward.support.types import Array


class ParticlePaths(NamedTuple):
    """The particles' paths from the current step on."""

    paths: Array
    """[particle, waypoint, axis]"""
    weights: Array
    """[particle]"""
    goal_indices: Array
    """[particle]"""
    effective_sample_size: float
    """Of the weights at the last observation."""


class ParticleSampler[State](Protocol):
    """A particle approximation of P(goal, path | observations). Positions are relative to the pool's origin."""

    def init(self, pool: PriorPool, goal_prior: Array, rng: np.random.Generator) -> State:
        """Draw the particles from the prior."""

    def update_particles(self, state: State, pool: PriorPool, step: int, observation: Array) -> tuple[Array, bool]:
        """Condition `state` on the observation of waypoint `step`, as `InversePlanningFilter.update_posterior` does."""

    def get_paths(self, state: State, pool: PriorPool) -> ParticlePaths:
        """Return the particles' remaining paths."""


def compute_log_likelihoods(
    points: jax.Array, observation: jax.Array, observation_std: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return log N(observation; point, std² I) for `points` [axis, particle], and whether any point is in the gate.

    This is equation 4 of Zhi-Xuan et al., up to a constant. If no point is in the gate, all values are 0.
    """
    squared_residuals = ((points - observation[:, None]) ** 2).sum(0) / observation_std**2
    is_explained = squared_residuals.min() < DRIVER_PARAMETERS.gate_stds**2
    return jnp.where(is_explained, (squared_residuals.min() - squared_residuals) / 2, 0), is_explained
