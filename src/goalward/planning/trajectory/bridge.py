"""The Brownian bridge: the Gaussian distribution that the smoothness cost alone induces on paths with fixed ends."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.trajectory.arrays import copy_to_device
from goalward.support.types import Array


class BrownianBridge(NamedTuple):
    """A Gaussian random walk conditioned on both ends, at rationality 1.

    A shorter path is padded with steps of zero length, so that all lengths share one compiled shape.
    """

    step_precisions: jax.Array
    """[step, 1]: the reciprocal of each step's variance, or 0 for padding."""
    inner_mask: jax.Array
    """[waypoint, 1]: 1 for a waypoint that is free to move, and otherwise 0."""
    mean_fractions: jax.Array
    """[waypoint, 1]: the mean's fraction of the straight line from the start to the end."""
    covariance_factor: jax.Array
    """[waypoint, step]: maps white noise to a deviation from the mean."""
    covariance: jax.Array
    """[waypoint, waypoint]"""

    @classmethod
    def from_variances(cls, step_variances: Array) -> Self:
        """Build the bridge from `step_variances` [step], which are 0 for the padding after the last step."""
        step_count = len(step_variances)
        mean_fractions = np.append(0, step_variances.cumsum())[:, None] / step_variances.sum()
        factor = (np.tri(step_count + 1, step_count, -1) - mean_fractions) * np.sqrt(step_variances)
        step_precisions = np.divide(1, step_variances, out=np.zeros(step_count), where=step_variances > 0)
        inner_mask = np.concatenate([[0], step_variances[1:] > 0, [0]])
        return cls(
            step_precisions=copy_to_device(step_precisions[:, None]),
            inner_mask=copy_to_device(inner_mask[:, None]),
            mean_fractions=copy_to_device(mean_fractions),
            covariance_factor=copy_to_device(factor * inner_mask[:, None]),
            covariance=copy_to_device(factor @ factor.T * np.outer(inner_mask, inner_mask)),
        )

    def compute_mean_path(self, endpoints: jax.Array) -> jax.Array:
        """Return the straight paths [axis, waypoint, path] between `endpoints` [start or end, axis, path]."""
        return endpoints[0][:, None] + self.mean_fractions * (endpoints[1] - endpoints[0])[:, None]

    def compute_energy(self, paths: jax.Array) -> jax.Array:
        """Return the smoothness cost `sum_t |x_t - x_(t-1)|² / (2 v_t)` [path], for step variances v."""
        return (self.step_precisions * jnp.diff(paths, axis=1) ** 2).sum((0, 1)) / 2

    def compute_log_partition(self, mean_path: jax.Array, rationality: jax.Array) -> jax.Array:
        """Return log Z under the smoothness cost alone, for `mean_path` [axis, waypoint, 1].

        With s_t = 2 pi v_t / rationality in D dimensions:

            log Z = D / 2 * log(prod_t s_t / sum_t s_t) - rationality * energy(mean_path)
        """
        is_active = self.step_precisions > 0
        scaled_variances = jnp.where(is_active, 1 / self.step_precisions, 0) * (2 * math.pi / rationality)
        log_determinant = jnp.log(jnp.where(is_active, scaled_variances, 1)).sum() - jnp.log(scaled_variances.sum())
        return len(mean_path) / 2 * log_determinant - rationality * self.compute_energy(mean_path)[0]
