"""Clustering of weighted points by mean shift with a Gaussian kernel."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from goalward.support.types import Array

_MIN_CLUSTER_WEIGHT = 1e-9


class MeanShiftParameters(NamedTuple):
    """The constants of the clustering. Lengths are in bandwidths."""

    bin_size: float = 0.5
    """Side of the grid cells in which points are merged, so that the cost grows with the area and not the points."""
    max_seed_count: int = 4000
    """The heaviest bins that start a search."""
    iteration_count: int = 30
    """Updates of each seed."""
    kernel_radius: float = 3.0
    """Distance at which the kernel is truncated."""
    suppression_radius: float = 3.0
    """Distance within which a mode suppresses lower ones."""
    cluster_radius: float = 2.5
    """Distance within which a point belongs to its nearest mode."""


MEAN_SHIFT = MeanShiftParameters()


class Clusters(NamedTuple):
    """The modes of a kernel density estimate, in descending order of density."""

    centres: Array
    """[cluster, axis]"""
    densities: Array
    """[cluster]: the unnormalised density at the centre."""
    weights: Array
    """[cluster]: the total weight of the cluster's points."""
    radii: Array
    """[cluster]: the root-mean-square distance of the cluster's points from the centre."""


def find_clusters(points: Array, weights: Array, bandwidth: float) -> Clusters:
    """Iterate m <- sum_i k_i x_i / sum_i k_i, with k_i = w_i exp(-|m - x_i|² / (2 bandwidth²)), from many seeds m.

    Args:
        points: The x_i, as [point, axis].
        weights: The w_i, as [point].
        bandwidth: The kernel's standard deviation, in the unit of `points`.
    """
    bin_centres, bin_weights = _bin_points(points, weights, MEAN_SHIFT.bin_size * bandwidth)
    modes, densities = _shift_seeds(bin_centres, bin_weights, bandwidth)
    peak_indices = _suppress_non_maxima(modes, densities, MEAN_SHIFT.suppression_radius * bandwidth)
    centres = modes[peak_indices]

    distances, cluster_indices = KDTree(centres).query(bin_centres)
    member_weights = bin_weights * (distances < MEAN_SHIFT.cluster_radius * bandwidth)
    cluster_weights = np.bincount(cluster_indices, member_weights, len(centres))
    squared_distance_sums = np.bincount(cluster_indices, member_weights * distances**2, len(centres))
    radii = np.sqrt(squared_distance_sums / np.maximum(cluster_weights, _MIN_CLUSTER_WEIGHT))
    return Clusters(centres, densities[peak_indices], cluster_weights, radii)


def _bin_points(points: Array, weights: Array, bin_size: float) -> tuple[Array, Array]:
    """Return the weighted centroid and the total weight of each occupied grid cell."""
    bin_indices = np.unique(np.floor(points / bin_size), axis=0, return_inverse=True)[1].ravel()
    bin_weights = np.bincount(bin_indices, weights)
    weighted_sums = [np.bincount(bin_indices, weights * coordinates) for coordinates in points.T]
    return np.column_stack(weighted_sums) / bin_weights[:, None], bin_weights


def _shift_seeds(points: Array, weights: Array, bandwidth: float) -> tuple[Array, Array]:
    """Return the final position of each seed, and the density at its previous position."""
    tree = KDTree(points)
    max_distance = MEAN_SHIFT.kernel_radius * bandwidth
    modes = points[np.argsort(-weights, kind="stable")[: MEAN_SHIFT.max_seed_count]]
    for _ in range(MEAN_SHIFT.iteration_count):
        pairs = KDTree(modes).sparse_distance_matrix(tree, max_distance, output_type="ndarray")
        mode_indices = pairs["i"]
        point_indices = pairs["j"]
        kernel_weights = weights[point_indices] * np.exp(-0.5 * (pairs["v"] / bandwidth) ** 2)
        densities = np.bincount(mode_indices, kernel_weights, len(modes))
        weighted_sums = [
            np.bincount(mode_indices, kernel_weights * coordinates[point_indices], len(modes))
            for coordinates in points.T
        ]
        modes = np.column_stack(weighted_sums) / densities[:, None]
    return modes, densities


def _suppress_non_maxima(modes: Array, densities: Array, radius: float) -> list[int]:
    """Greedily select the densest remaining mode, and discard all modes within `radius` of it."""
    peak_indices = []
    is_remaining = np.ones(len(modes), bool)
    while is_remaining.any():
        peak_index = int(np.where(is_remaining, densities, -1).argmax())
        peak_indices.append(peak_index)
        is_remaining &= np.linalg.norm(modes - modes[peak_index], axis=1) > radius
    return peak_indices
