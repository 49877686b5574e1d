"""Random numbers from a state that the caller owns, so that results do not depend on threads or order."""

import numpy as np

from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array
from goalward.support.validation import validate_seed

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def create_generator(seed: int) -> np.random.Generator:
    """Return a NumPy generator for a user's `seed`, which is validated."""
    validate_seed(seed)
    return np.random.default_rng(seed)


def create_rng_state(rng: np.random.Generator) -> Array:
    """Return a state for `draw_uniform`, as one unsigned 64-bit integer drawn from `rng`."""
    return rng.integers(2**63, size=1, dtype=np.uint64)


@inline_kernel
def draw_uniform(rng_state: Array) -> float:
    """Advance a SplitMix64 state and return a uniform draw from [0, 1)."""
    rng_state[0] += _INCREMENT
    bits = (rng_state[0] ^ (rng_state[0] >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return np.int64(bits >> np.uint64(11)) * 2.0**-53
