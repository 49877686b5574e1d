"""The interface between the pipeline and a forecaster."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from goalward.forecasting.mixture import TrajectoryMixture
from goalward.forecasting.site_memory import SiteMemory
from goalward.support.types import Array


class ForecastInput(NamedTuple):
    """What is known about some tracks."""

    histories: Array
    """The history records of all tracks in the pipeline's state."""
    track_indices: Array
    """[track]: the tracks to forecast. Each has had a sample."""
    goals: Any
    """Their goal hypotheses, in the form that the goal filter's forecaster reads."""
    neighbour_indices: Array | None
    """The tracks that may be their neighbours."""
    memory: SiteMemory | None
    branch_tracks: Callable[[Array, Array], ForecastInput]
    """Given `times` [step] after the last samples and `positions` [track, branch, step, axis], returns the input
    for copies of the tracks that have had those samples too, with each track's branches in consecutive rows."""


class Forecaster(Protocol):
    """Predicts a distribution over future trajectories."""

    def predict_trajectories(self, start: ForecastInput, times: Array) -> TrajectoryMixture:
        """Return the mixture at `times` [track, step] seconds after each track's last sample."""

    def compute_route_lengths(self, positions: Array, goals: Any) -> Array:
        """Return the metres [track, named goal] from `positions` to each goal; infinite if it is unreachable."""
