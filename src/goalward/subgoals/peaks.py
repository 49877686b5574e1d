"""Clustering of the nodes over which the posterior spreads one subgoal."""

from typing import NamedTuple

import numpy as np

from goalward.numerics.jit import kernel
from goalward.numerics.vectors import compute_distance
from goalward.subgoals.chain.posterior import Posterior
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.types import Array

_UNASSIGNED = -1


class PeakParameters(NamedTuple):
    """The constants of the clustering. The mass of a set of nodes is the sum of their marginals."""

    path_radius: float = 1 / 8
    """A peak's cluster extends this far along the path, in typical segment lengths."""
    spatial_radius: float = 1 / 10
    """It extends further while the path stays this close to the peak, in typical segment lengths."""
    merge_radius: float = 1 / 5
    """Loitering within this distance of a peak is one subgoal, in typical segment lengths."""
    min_path_radius_samples: int = 2
    """The lower bound on the path radius, in samples, where every sample of the tracks is a node."""
    ranking_radius_divisor: float = 3
    """Peaks are ranked by the mass within the path radius divided by this."""
    min_mass: float = 0.01
    """A cluster needs more than this mass."""
    interval_coverage: float = 0.99
    """The fraction of one subgoal's mass that its reported interval contains."""
    min_peak_fraction: float = 0.25
    """A peak represents its cluster if it has this fraction of the mass. Otherwise the median node does."""
    min_loitering_subgoals: int = 3
    """Loitering has at least this many consecutive subgoals."""
    min_loitering_tortuosity: float = 2.5
    """Its path is more than this many times as long as its largest distance from the first subgoal."""
    detection_threshold: float = 0.5
    """A cluster above this probability counts as a subgoal in segment lengths and in the parent level."""


PEAK_PARAMETERS = PeakParameters()


class NodeIntervals(NamedTuple):
    """Disjoint inclusive intervals of nodes, in order. Each array is [interval]."""

    first_node: Array
    peak_node: Array
    """The node that represents the interval."""
    last_node: Array
    probability: Array
    """P(at least one subgoal in the interval | track)."""

    @property
    def detected_nodes(self) -> Array:
        """The peak nodes of the intervals whose probability exceeds the detection threshold."""
        return self.peak_node[self.probability > PEAK_PARAMETERS.detection_threshold]


class _Clusters(NamedTuple):
    """A partition of the nodes into consecutive runs. Each array is [cluster]."""

    first_node: Array
    last_node: Array
    peak_node: Array
    """`_UNASSIGNED` for a run that belongs to no peak."""
    has_endpoint: Array
    """Whether it contains the first or last node of a tracklet."""

    def compute_masses(self, cumulative_mass: Array) -> Array:
        return cumulative_mass[self.last_node + 1] - cumulative_mass[self.first_node]

    def take(self, selection: Array) -> _Clusters:
        return _Clusters(*(column[selection] for column in self))


def find_subgoal_intervals(
    posterior: Posterior,
    nodes: Samples,
    arc_lengths: Array,
    path_radius: float,
    spatial_radius: float = 0,
    merge_radius: float = 0,
) -> NodeIntervals:
    """Cluster the nodes around the peaks of the marginals, greedily from the highest peak.

    Clusters that contain the end of a tracklet are omitted.

    Args:
        posterior: The posterior over `nodes`.
        nodes: The nodes of the chain.
        arc_lengths: [node]: the cumulative distance along the path.
        path_radius: A cluster's radius along the path, in the unit of `arc_lengths`.
        spatial_radius: The distance from the peak within which a cluster extends beyond `path_radius`, in metres.
        merge_radius: The radius of loitering that is merged into one cluster, in metres. With 0, none is merged.
    """
    endpoints = np.union1d(nodes.first_indices, nodes.last_indices)
    interior_marginals = posterior.marginals.copy()
    interior_marginals[endpoints] = 0
    cumulative_mass = np.append(0, interior_marginals.cumsum())
    peaks = np.append(endpoints, _rank_peaks(interior_marginals, cumulative_mass, arc_lengths, path_radius))

    tracklet_indices = nodes.tracklet_indices
    assignments = np.full(len(nodes), _UNASSIGNED)
    _assign_nodes_to_peaks(
        peaks, len(endpoints), tracklet_indices, arc_lengths, nodes.positions, path_radius, spatial_radius, assignments
    )
    first_nodes = np.flatnonzero(np.diff(assignments, prepend=_UNASSIGNED - 1))
    last_nodes = np.append(first_nodes[1:], len(nodes)) - 1
    peak_nodes = assignments[first_nodes]
    clusters = _Clusters(first_nodes, last_nodes, peak_nodes, np.isin(peak_nodes, endpoints))
    if merge_radius > 0:
        clusters = _merge_loitering_clusters(
            clusters, cumulative_mass, tracklet_indices, arc_lengths, nodes.positions, merge_radius
        )

    has_mass = clusters.compute_masses(cumulative_mass) > PEAK_PARAMETERS.min_mass
    clusters = clusters.take((clusters.peak_node != _UNASSIGNED) & ~clusters.has_endpoint & has_mass)
    return _compute_credible_intervals(posterior, clusters, cumulative_mass)


def _rank_peaks(marginals: Array, cumulative_mass: Array, arc_lengths: Array, path_radius: float) -> Array:
    """Return the candidate peaks, best first. The nearby mass counts too, so a broad mode is centred on its middle."""
    radius = path_radius / PEAK_PARAMETERS.ranking_radius_divisor
    window_starts = np.searchsorted(arc_lengths, arc_lengths - radius)
    window_stops = np.searchsorted(arc_lengths, arc_lengths + radius, "right")
    nearby_masses = cumulative_mass[window_stops] - cumulative_mass[window_starts]
    candidates = np.flatnonzero((nearby_masses > PEAK_PARAMETERS.min_mass) & (marginals > 0))
    scores = (nearby_masses + marginals)[candidates]
    return candidates[np.argsort(-scores, kind="stable")]


def _merge_loitering_clusters(
    clusters: _Clusters,
    cumulative_mass: Array,
    tracklet_indices: Array,
    arc_lengths: Array,
    positions: Array,
    merge_radius: float,
) -> _Clusters:
    is_probable = clusters.compute_masses(cumulative_mass) > PEAK_PARAMETERS.detection_threshold
    subgoal_clusters = np.flatnonzero((clusters.peak_node != _UNASSIGNED) & (clusters.has_endpoint | is_probable))
    is_continuation = np.zeros(len(clusters.first_node), bool)
    _mark_loitering_clusters(
        subgoal_clusters, clusters.peak_node, tracklet_indices, arc_lengths, positions, merge_radius, is_continuation
    )
    group_starts = np.flatnonzero(~is_continuation)
    return _Clusters(
        first_node=clusters.first_node[group_starts],
        last_node=np.maximum.reduceat(clusters.last_node, group_starts),
        peak_node=clusters.peak_node[group_starts],
        has_endpoint=np.logical_or.reduceat(clusters.has_endpoint, group_starts),
    )


def _compute_credible_intervals(posterior: Posterior, clusters: _Clusters, cumulative_mass: Array) -> NodeIntervals:
    """Trim each cluster to its central mass, and choose the node that represents it."""

    def find_quantile_nodes(preceding_masses: Array) -> Array:
        indices = np.searchsorted(cumulative_mass, cumulative_mass[clusters.first_node] + preceding_masses) - 1
        return indices.clip(clusters.first_node, clusters.last_node)

    masses = clusters.compute_masses(cumulative_mass)
    tail_masses = np.minimum(masses, 1) * (1 - PEAK_PARAMETERS.interval_coverage) / 2
    first_nodes = find_quantile_nodes(tail_masses)
    last_nodes = find_quantile_nodes(masses - tail_masses)
    is_peak_dominant = posterior.marginals[clusters.peak_node] >= PEAK_PARAMETERS.min_peak_fraction * masses
    peak_nodes = np.where(is_peak_dominant, clusters.peak_node, find_quantile_nodes(masses / 2))
    probabilities = posterior.compute_interval_probabilities(first_nodes, last_nodes)
    return NodeIntervals(first_nodes, peak_nodes, last_nodes, probabilities)


@kernel
def _assign_nodes_to_peaks(
    peaks: Array,
    endpoint_count: int,
    tracklet_indices: Array,
    arc_lengths: Array,
    positions: Array,
    path_radius: float,
    spatial_radius: float,
    assignments: Array,
) -> None:
    """Grow a cluster around each unassigned node of `peaks` in turn. The first `endpoint_count` end tracklets."""
    for rank in range(endpoint_count):
        assignments[peaks[rank]] = peaks[rank]
    for rank in range(len(peaks)):
        peak = peaks[rank]
        is_endpoint = rank < endpoint_count
        if not is_endpoint and assignments[peak] != _UNASSIGNED:
            continue
        assignments[peak] = peak
        max_path_distance = min(path_radius, spatial_radius) if is_endpoint else path_radius
        for direction in (-1, 1):
            node = peak + direction
            while 0 <= node < len(assignments):
                if assignments[node] != _UNASSIGNED or tracklet_indices[node] != tracklet_indices[peak]:
                    break
                is_beyond_path_radius = abs(arc_lengths[node] - arc_lengths[peak]) > max_path_distance
                if is_beyond_path_radius and compute_distance(positions[peak], positions[node]) >= spatial_radius:
                    break
                assignments[node] = peak
                node += direction


@kernel
def _mark_loitering_clusters(
    subgoal_clusters: Array,
    peak_nodes: Array,
    tracklet_indices: Array,
    arc_lengths: Array,
    positions: Array,
    merge_radius: float,
    is_continuation: Array,
) -> None:
    """Mark each cluster that belongs to the same period of loitering as the cluster before it."""
    first = 0
    while first < len(subgoal_clusters):
        anchor = peak_nodes[subgoal_clusters[first]]
        last = first
        radius = 0.0
        for candidate in range(first + 1, len(subgoal_clusters)):
            peak = peak_nodes[subgoal_clusters[candidate]]
            for node in range(peak_nodes[subgoal_clusters[candidate - 1]], peak + 1):
                radius = max(radius, compute_distance(positions[anchor], positions[node]))
            if tracklet_indices[peak] != tracklet_indices[anchor] or radius > merge_radius:
                break
            has_enough_subgoals = candidate - first + 1 >= PEAK_PARAMETERS.min_loitering_subgoals
            is_tortuous = arc_lengths[peak] - arc_lengths[anchor] > PEAK_PARAMETERS.min_loitering_tortuosity * radius
            if has_enough_subgoals and is_tortuous:
                last = candidate
        for cluster in range(subgoal_clusters[first] + 1, subgoal_clusters[last] + 1):
            is_continuation[cluster] = True
        first = max(last, first + 1)
