"""The recordings that the motion prior is trained on."""

from dataclasses import dataclass
from itertools import pairwise, starmap
from pathlib import Path

import numpy as np

import goalward as gw
from goalward.inputs import resolve_inputs

# By directory under DATA. The Stanford Drone sites are the held-out test, and their licence forbids this use.
PEDESTRIAN_SITES = (
    "sites/corridor",
    "sites/eth",
    "sites/hotel",
    "sites/kerb",
    "sites/station",
    "sites/uni-examples",
    "sites/univ",
    "sites/zara1",
    "sites/zara2",
    "sites/zara3",
    "lab-a",
    "forum",
    "hall-1",
)
BUS_SITE = "buses"
RECORDING_NAMES = tuple(Path(site).name for site in (*PEDESTRIAN_SITES, BUS_SITE))
_MAX_WEIGHTED_DURATION = 15_000.0  # seconds; a longer recording of one site adds little variety
_BUS_WEIGHT = 1 / 3
_BUS_SECONDS = 125.0  # ten minutes become the prior's horizon
_BUS_METRES = 5.5 * _BUS_SECONDS / 1.2  # and 5.5 m/s a pedestrian's speed


@dataclass(frozen=True)
class Recording:
    """Tracks in metres and seconds, sorted by track and then by time."""

    name: str
    track_indices: np.ndarray
    times: np.ndarray
    positions: np.ndarray
    scene: gw.Scene | None
    weight: float
    """The relative frequency of its examples in training."""
    has_interactions: bool = True
    """Whether agents that are near each other at one time saw each other."""
    is_noise_free: bool = False
    is_satellite_tracked: bool = False
    """Whether its variants get up to metres of noise."""
    tasks: dict[str, list[str]] | None = None
    """The sequences of goals that its agents follow."""

    def iter_row_slices(self):
        offsets = np.flatnonzero(np.diff(self.track_indices, prepend=-1, append=-1))
        return starmap(slice, pairwise(offsets))


def read_site_scene(directory: Path) -> gw.Scene | None:
    for name in ("scene.geojson", "goals.csv"):
        if (directory / name).exists():
            return gw.read_scene(directory / name, map=next(directory.glob("map.yaml"), None))
    return None


def read_recordings(data_directory: Path, excluded_names: set[str]) -> list[Recording]:
    """Return the real recordings, each weighted by the square root of its duration in seconds."""
    recordings = []
    for site in (*PEDESTRIAN_SITES, BUS_SITE):
        directory = data_directory / site
        if directory.name in excluded_names:
            continue
        inputs = resolve_inputs(None, gw.read_tracks(directory / "tracks.csv"))
        tracks = inputs.tracks
        times = tracks.t - tracks.t.min()
        positions = inputs.positions
        if site == BUS_SITE:
            times = times / _BUS_SECONDS
            positions = positions / _BUS_METRES
        durations = times[tracks.offsets[1:] - 1] - times[tracks.offsets[:-1]]
        weight = np.sqrt(np.minimum(durations.sum(), _MAX_WEIGHTED_DURATION))
        if site == BUS_SITE:
            weight *= _BUS_WEIGHT
            recordings.append(
                Recording(
                    site,
                    tracks.track_indices,
                    times,
                    positions,
                    None,
                    weight,
                    has_interactions=False,
                )
            )
        else:
            scene = read_site_scene(directory)
            recordings.append(Recording(directory.name, tracks.track_indices, times, positions, scene, weight))
    return recordings
