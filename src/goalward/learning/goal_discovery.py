"""Goal discovery: the modes of the density of subgoals and track endpoints."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.agent import Agent
from goalward.frames import Frame
from goalward.inputs import Inputs
from goalward.learning.labels import Labels
from goalward.learning.mean_shift import Clusters, find_clusters
from goalward.model.model import DiscoveredGoal
from goalward.scene.scene import MAX_GOALS
from goalward.subgoals.events import Events
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.errors import logger
from goalward.support.types import Array

MAX_DISCOVERED_GOALS = MAX_GOALS // 5
MAX_PROJECTED_COORDINATE = 2e6  # metres from the centre; beyond it one map projection is too distorted


class GoalDiscoveryParameters(NamedTuple):
    """The constants of goal discovery."""

    bandwidth: float = 1 / 24
    """Of the mean-shift kernel, in typical segment lengths."""
    min_event_probability: float = 0.2
    """Probability that a subgoal must exceed to be clustered."""
    min_dwell_time: float = 1 / 8
    """Dwell time above which a subgoal counts as a stop, in the agent's mean dwell times."""
    turn_weight_exponent: float = 4
    """A subgoal without a stop has the weight f ** this, where f is the fraction of such subgoals."""
    endpoint_weight: float = 0.5
    """Largest weight of a tracklet's endpoint. A certain subgoal has weight 1, but a track can end anywhere."""
    endpoint_cell_size: float = 1 / 8
    """Side of the cells in which endpoints are counted per passing tracklet, in typical segment lengths."""
    min_endpoint_ratio: float = 0.5
    """Endpoints per tracklet in a cell below which an endpoint is attributed to a tracking failure."""
    endpoint_exponent: float = 3
    """Exponent on that ratio in an endpoint's weight if all endpoints are tracking failures."""
    min_cluster_weight: float = 2.0
    """Total weight that a cluster needs to become a goal."""
    min_relative_density: float = 0.12
    """Density that a cluster needs, as a fraction of the density-weighted mean over all clusters."""
    min_radius: float = 0.5
    """Of a goal, in bandwidths."""
    label_radius: float = 5
    """Distance within which a label votes for a goal's name, in that goal's radii."""


GOAL_DISCOVERY = GoalDiscoveryParameters()


def discover_goals(
    inputs: Inputs, samples: Samples, events: Events, labels: Labels, agent: Agent, scale: float
) -> list[DiscoveredGoal]:
    """Cluster the subgoals and the tracklets' endpoints, and return the significant clusters as goals.

    Args:
        inputs: The tracks, the scene and their frames.
        samples: The cleaned samples of the tracks.
        events: Their subgoals.
        labels: Known visits, which name the goals.
        agent: The agent, scaled to the tracks.
        scale: The typical segment length in metres.

    Returns:
        The goals, densest first, in the scene's coordinates, or in those of the tracks if the scene is empty.
    """
    tracks = inputs.tracks
    track_frame, output_frame = _select_frames(inputs)

    def compute_positions(rows: Array) -> Array:
        return track_frame.to_metres(tracks.positions[rows, : inputs.positions.shape[1]])

    positions = compute_positions(samples.rows)
    endpoint_indices = np.append(samples.first_indices, samples.last_indices)
    endpoints = positions[endpoint_indices]
    if tracks.is_geographic and np.abs(endpoints).max() > MAX_PROJECTED_COORDINATE:
        logger.warning(
            f"The tracks extend over {MAX_PROJECTED_COORDINATE / 1000:,.0f} km from their centre, "
            "so goal discovery was skipped. Pass the tracks of one site at a time."
        )
        return []

    events = events.take(events.probability > GOAL_DISCOVERY.min_event_probability)
    points = np.vstack([compute_positions(events.row), endpoints])
    event_weights = _compute_event_weights(events, agent)
    endpoint_weights = _compute_endpoint_weights(positions, samples.tracklet_indices, endpoint_indices, scale)
    bandwidth = GOAL_DISCOVERY.bandwidth * scale
    clusters = find_clusters(points, np.append(event_weights, endpoint_weights), bandwidth)
    cluster_indices = _select_significant_clusters(clusters)
    if not len(cluster_indices):
        return []

    centres = clusters.centres[cluster_indices]
    radii = np.maximum(clusters.radii[cluster_indices], GOAL_DISCOVERY.min_radius * bandwidth)
    names = _choose_goal_names(centres, radii, compute_positions(labels.visit_middle_rows), labels.goal_names)
    goals = []
    for name, centre, radius in zip(names, output_frame.from_metres(centres), radii, strict=True):
        metres_per_unit = output_frame.compute_local_scale(centre[None])
        goals.append(DiscoveredGoal(name, centre.tolist(), float(radius) / metres_per_unit))
    return goals


def _select_frames(inputs: Inputs) -> tuple[Frame, Frame]:
    """Return one frame for all tracks, and the frame in which the goals are reported."""
    if inputs.source_scene is None or inputs.source_scene.outline.is_empty:
        frame = Frame.from_points(inputs.tracks.coordinates, inputs.tracks.positions)
        return frame, frame
    return inputs.track_frames[0], inputs.scene_frame


def _compute_event_weights(events: Events, agent: Agent) -> Array:
    """Return each subgoal's weight. If most subgoals are stops, a mere turn is probably caused by an obstacle."""
    is_stop = events.dwell_time > GOAL_DISCOVERY.min_dwell_time * agent.mean_dwell_time
    turn_fraction = (np.count_nonzero(~is_stop) + 1) / (len(is_stop) + 1)
    return events.probability * np.where(is_stop, 1, turn_fraction**GOAL_DISCOVERY.turn_weight_exponent)


def _compute_endpoint_weights(
    positions: Array, tracklet_indices: Array, endpoint_indices: Array, scale: float
) -> Array:
    """Return each endpoint's weight, which is low in cells that most tracklets pass through without ending."""
    cells = pl.DataFrame(np.floor(positions / (GOAL_DISCOVERY.endpoint_cell_size * scale)))
    endpoint_counts = np.bincount(endpoint_indices, minlength=len(positions))
    table = cells.with_columns(tracklet=tracklet_indices, endpoint_count=endpoint_counts)
    cell_ratio = (pl.col("endpoint_count").sum() / pl.col("tracklet").n_unique()).over(cells.columns)
    endpoint_ratios = np.minimum(table.select(cell_ratio).to_numpy()[endpoint_indices, 0], 1)
    # If tracking failures are rare, the exponent is near 0, so a rarely used exit beside a busy route keeps its weight.
    failure_fraction = np.mean(endpoint_ratios < GOAL_DISCOVERY.min_endpoint_ratio)
    exponent = GOAL_DISCOVERY.endpoint_exponent * failure_fraction**2
    return GOAL_DISCOVERY.endpoint_weight * endpoint_ratios**exponent


def _select_significant_clusters(clusters: Clusters) -> Array:
    """Return the indices of the clusters that have enough weight and density."""
    typical_density = clusters.densities @ clusters.densities / clusters.densities.sum()
    is_heavy = clusters.weights >= GOAL_DISCOVERY.min_cluster_weight
    is_dense = clusters.densities >= GOAL_DISCOVERY.min_relative_density * typical_density
    return np.flatnonzero(is_heavy & is_dense)[:MAX_DISCOVERED_GOALS]


def _choose_goal_names(
    centres: Array, radii: Array, label_positions: Array, label_names: list[str | None]
) -> list[str]:
    """Name each goal by majority vote of the nearby labels, or else by its rank. Equal names form one goal."""
    votes = [Counter[str]() for _ in centres]
    for position, name in zip(label_positions, label_names, strict=True):
        relative_distances = np.linalg.norm(centres - position, axis=1) / radii
        if name is not None and relative_distances.min() < GOAL_DISCOVERY.label_radius:
            votes[relative_distances.argmin()][name] += 1
    names = []
    for rank, name_counts in enumerate(votes, 1):
        names.append(max(name_counts, key=name_counts.__getitem__, default=f"place{rank}"))
    return names
