"""Attention pooling for small neural networks."""

import math

import numpy as np

from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import kernel
from goalward.support.types import Array

MAX_LOGIT = 20.0
"""Logits are at most this, which keeps their exponentials finite."""


def apply_attention(logits: Array, values: Array, null_weight: float) -> Array:
    """Return sum(a v) / (`null_weight` + sum(a)) per row, where a = exp(logit).

    `logits` is [row, element] and `values` is [row, element, feature]. Both must be contiguous float32.
    """
    means = np.zeros((len(values), values.shape[2]), np.float32)
    _average_rows(logits, values, null_weight, means)
    return means


@TypedKernel
@kernel
def _average_rows(logits: Array, values: Array, null_weight: float, means: Array) -> None:
    for row in range(len(values)):
        total_weight = np.float32(null_weight)
        for element in range(values.shape[1]):
            weight = np.float32(math.exp(min(logits[row, element], MAX_LOGIT)))
            total_weight += weight
            for feature in range(values.shape[2]):
                means[row, feature] += weight * values[row, element, feature]
        for feature in range(values.shape[2]):
            means[row, feature] /= total_weight
