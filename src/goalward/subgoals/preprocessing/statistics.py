"""Norms and robust statistics of long arrays."""

import numpy as np

from goalward.support.types import Array

_MAX_VALUE_COUNT = 50_000  # longer arrays are subsampled at a constant stride


def compute_norms(vectors: Array) -> Array:
    """Return the Euclidean length of each row of `vectors` [row, axis]."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def compute_weighted_median(values: Array, weights: Array) -> float:
    """Return the value at which the cumulative weight reaches half of the total, or 0 if the total is 0."""
    values = _subsample_values(values)
    weights = _subsample_values(weights)
    if not weights.sum() > 0:
        return 0.0
    order = values.argsort()
    cumulative_weights = weights[order].cumsum()
    median_rank = cumulative_weights.searchsorted(cumulative_weights[-1] / 2)
    return float(values[order[median_rank]])


def estimate_quantile(values: Array, fraction: float) -> float:
    """Return the quantile `fraction` of a subsample of `values`, without interpolation."""
    values = _subsample_values(values)
    rank = int(fraction * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _subsample_values(values: Array) -> Array:
    stride = len(values) // _MAX_VALUE_COUNT + 1
    return values[::stride]
