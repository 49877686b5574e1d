"""Systematic resampling inside jitted functions. `numerics.resampling` is its NumPy counterpart."""

import jax
import jax.numpy as jnp

from goalward.planning.trajectory.arrays import Scalar

_MAX_SEQUENTIAL_SUM_LENGTH = 20_000  # in a longer sequential sum, float32 rounding would drop small weights


def resample_on_device(weights: jax.Array, count: int, uniform: Scalar) -> jax.Array:
    """Return `count` sorted indices in proportion to the unnormalised `weights`, given one `uniform` from [0, 1)."""
    cumulative_weights = _compute_cumulative_sum(weights)
    cumulative_counts = jnp.floor(cumulative_weights * (count / cumulative_weights[-1]) + uniform).astype(jnp.int32)
    boundaries = cumulative_counts[:-1]
    index_increments = jnp.zeros(count, weights.dtype).at[boundaries].add(1, mode="drop")
    return _compute_cumulative_sum(index_increments).astype(jnp.int32)


def _compute_cumulative_sum(values: jax.Array) -> jax.Array:
    """Return `cumsum(values)`. On a CPU, a sequential loop is faster than XLA's implementation."""
    if len(values) > _MAX_SEQUENTIAL_SUM_LENGTH:
        return jnp.cumsum(values)
    return jax.lax.platform_dependent(values, cpu=_accumulate_sequentially, default=jnp.cumsum)


def _accumulate_sequentially(values: jax.Array) -> jax.Array:
    def add_value(total: jax.Array, value: jax.Array) -> tuple[jax.Array, jax.Array]:
        total = total + value
        return total, total

    return jax.lax.scan(add_value, jnp.zeros((), values.dtype), values)[1]
