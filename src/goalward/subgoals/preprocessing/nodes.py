"""Candidate subgoal nodes: a smoothed trajectory, subsampled by distance."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from goalward.numerics.jit import kernel
from goalward.numerics.vectors import compute_distance
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory
from goalward.support.types import Array


class NodeParameters(NamedTuple):
    """The spacing of the nodes, and the definition of idling."""

    nodes_per_segment: int = 60
    """Nodes are the typical segment length divided by this apart."""
    idle_speed_divisor: float = 2
    """A step is idle if its speed is below the typical speed divided by this."""


NODE_PARAMETERS = NodeParameters()


@dataclass(frozen=True)
class Nodes:
    """The samples of a trajectory that can be subgoals."""

    sample_indices: Array
    """[node]: its index in the trajectory."""
    samples: Samples
    arc_lengths: Array
    """[node]: the cumulative distance along the path, in metres."""
    cumulative_idle_distances: Array
    """[node]: the cumulative `compute_idle_distance`, in metres."""
    cumulative_stationary_times: Array
    """[node]: the cumulative time spent stationary, in seconds."""
    typical_speed: float
    """While moving, in m/s."""

    @classmethod
    def from_trajectory(cls, trajectory: SmoothedTrajectory, scale: float, is_required: Array | None = None) -> Nodes:
        """Subsample `trajectory` for segments of typical length `scale`.

        The ends of every tracklet are nodes, as are the samples in the mask `is_required`.
        """
        spacing = scale / NODE_PARAMETERS.nodes_per_segment
        indices = _subsample_by_distance(trajectory.samples, spacing, is_required)
        samples = trajectory.samples.take(indices)
        durations, distances = samples.compute_steps()
        idle_distances = compute_idle_distance(trajectory.tracklet_speeds[indices], durations, distances)
        return cls(
            sample_indices=indices,
            samples=samples,
            arc_lengths=distances.cumsum(),
            cumulative_idle_distances=idle_distances.cumsum(),
            cumulative_stationary_times=trajectory.stationary_durations.cumsum()[indices],
            typical_speed=trajectory.typical_speed,
        )


def compute_idle_distance(typical_speed: Any, duration: Any, distance: Any) -> Any:
    """Return the distance that a slow step fails to cover, in metres. The arguments are scalars or arrays."""
    return np.maximum(0, typical_speed * duration - NODE_PARAMETERS.idle_speed_divisor * distance)


def _subsample_by_distance(samples: Samples, spacing: float, is_required: Array | None) -> Array:
    is_selected = np.zeros(len(samples), bool)
    if is_required is not None:
        is_selected |= is_required
    is_selected[samples.first_indices] = True
    is_selected[samples.last_indices] = True
    _select_spaced_samples(samples.positions, spacing, is_selected)
    return np.flatnonzero(is_selected)


@kernel
def _select_spaced_samples(positions: Array, spacing: float, is_selected: Array) -> None:
    """Add to `is_selected` each sample that is at least `spacing` from the previous selected one."""
    previous = 0
    for index in range(len(positions)):
        if is_selected[index] or compute_distance(positions[previous], positions[index]) >= spacing:
            is_selected[index] = True
            previous = index
