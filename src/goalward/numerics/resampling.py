"""Resampling of weighted particles."""

import numpy as np

from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array


def resample_systematic(weights: Array, count: int, offset: float = 0.5) -> Array:
    """Return `count` sorted particle indices, at the quantiles `(k + offset) / count` of the unnormalised `weights`.

    A uniform `offset` from [0, 1) makes the draw unbiased. The default is deterministic.
    """
    quantiles = (np.arange(count) + offset) / count
    return np.searchsorted(weights.cumsum()[:-1], quantiles * weights.sum())


def compute_effective_sample_size(weights: Array) -> float:
    """Return Kish's effective sample size `sum(w)² / sum(w²)` of the unnormalised `weights`."""
    return float(weights.sum() ** 2 / (weights**2).sum())


@inline_kernel
def find_quantile_index(weights: Array, quantile: float) -> int:
    """Return the index at which the cumulative sum of the normalised `weights` passes `quantile`."""
    for index in range(len(weights) - 1):
        quantile -= weights[index]
        if quantile < 0:
            return index
    return len(weights) - 1
