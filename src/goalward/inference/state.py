"""A pipeline's state, and the copying of tracks within it."""

from dataclasses import is_dataclass
from typing import Any, NamedTuple

import numpy as np

from goalward.support.types import Array
lazy from goalward.forecasting.site_memory import SiteMemory


class PipelineState(NamedTuple):
    """Everything that a pipeline knows about its tracks."""

    motion: Array
    goal_filter: Any
    postprocessors: tuple[Any, ...]
    histories: Array | None
    """None if no forecast will be made."""
    recorders: Array | None
    """What each track has yet to add to `memory`; None unless it is learning."""
    memory: SiteMemory | None
    """Shared by all tracks."""


def copy_tracks(destination: Any, track_indices: Array, source: Any) -> None:
    """Copy every track of the state `source` to the rows `track_indices` of the state `destination`."""
    if isinstance(destination, np.ndarray):
        destination[track_indices] = source
    elif isinstance(destination, list):
        for track_index, track in zip(track_indices, source, strict=True):
            destination[track_index] = track
    elif is_dataclass(destination):
        copy_tracks(tuple(vars(destination).values()), track_indices, tuple(vars(source).values()))
    elif isinstance(destination, tuple):
        for destination_part, source_part in zip(destination, source, strict=True):
            copy_tracks(destination_part, track_indices, source_part)


def take_tracks(state: Any, track_indices: Array) -> Any:
    """Return a copy of the rows `track_indices` of a state that consists of arrays in tuples."""
    if isinstance(state, np.ndarray):
        return state[track_indices]
    if not isinstance(state, tuple):
        return state
    parts = [take_tracks(part, track_indices) for part in state]
    return type(state)(*parts) if hasattr(state, "_fields") else tuple(parts)
