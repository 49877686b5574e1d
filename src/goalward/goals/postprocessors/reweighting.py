"""Multiplying a belief by factors."""

from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array


@inline_kernel
def reweight_belief(belief: Array, factors: Array, total_probability: float, applied_factors: Array) -> None:
    """Multiply `belief` by `factors` and normalise it to `total_probability`, in place.

    `applied_factors`, which may be `factors` itself, receives the ratio of each new probability to the old one.
    """
    total = 0.0
    for goal in range(len(belief)):
        total += belief[goal] * factors[goal]
    normalizer = total_probability / total if total > 0 else 1.0
    for goal in range(len(belief)):
        belief[goal] = belief[goal] * factors[goal] * normalizer
        applied_factors[goal] = factors[goal] * normalizer
