"""Array operations in JAX that all trajectory planners use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

type Scalar = jax.Array | float


@contextmanager
def use_default_numerics() -> Iterator[None]:
    """Use float32 and JAX's default promotion rules in this thread, whatever the caller's global settings are."""
    with jax.enable_x64(False), jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def jit_float32(function: Callable[..., Any], static_argnames: Sequence[str] = ()) -> Callable[..., Any]:
    """Return `jax.jit` of `function`, which is traced and run under `use_default_numerics`."""
    return use_default_numerics()(jax.jit(function, static_argnames=static_argnames))


def copy_to_device(values: ArrayLike) -> jax.Array:
    """Return `values` as a float32 array on the device."""
    return jnp.asarray(np.asarray(values, np.float32))


def gather_unchecked(values: jax.Array, indices: jax.Array | int) -> jax.Array:
    """Return `values[indices]` for indices that are known to be in range. Bounds checks would double the time."""
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def evaluate_with_gradient[Input](function: Callable[[Input], jax.Array], inputs: Input) -> tuple[jax.Array, Input]:
    """Return `function(inputs)` and the gradient of its sum.

    If each output depends on a separate part of `inputs`, that part of the gradient is the output's own gradient.
    """
    values, vector_jacobian_product = jax.vjp(function, inputs)
    return values, vector_jacobian_product(jnp.ones_like(values))[0]
