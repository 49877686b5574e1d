"""Timed positions, grouped into tracklets. A tracklet is a part of a track that has no gap or jump."""

from dataclasses import dataclass, replace

import numpy as np

from goalward.subgoals.preprocessing.statistics import compute_norms
from goalward.support.types import Array
from goalward.tracks import Tracks


@dataclass(frozen=True)
class Samples:
    """The concatenated samples of several tracklets."""

    rows: Array
    """[sample]: its row in the source tracks, in increasing order."""
    offsets: Array
    """[tracklet + 1]: tracklet `k` is the slice `offsets[k]:offsets[k + 1]`."""
    t: Array
    """[sample], in seconds."""
    positions: Array
    """[sample, axis], in metres, with any number of axes."""

    @classmethod
    def from_tracks(cls, tracks: Tracks, positions: Array) -> Samples:
        """Return every row of `tracks`, at `positions` [row, axis], with one tracklet per track."""
        return cls(np.arange(len(tracks.t)), tracks.offsets, tracks.t, positions)

    def __len__(self) -> int:
        return len(self.t)

    @property
    def first_indices(self) -> Array:
        """[tracklet]: the index of its first sample."""
        return self.offsets[:-1]

    @property
    def last_indices(self) -> Array:
        """[tracklet]: the index of its last sample."""
        return self.offsets[1:] - 1

    @property
    def tracklet_indices(self) -> Array:
        """[sample]: the index of its tracklet."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def axis_count(self) -> int:
        """The number of coordinates of a position."""
        return self.positions.shape[1]

    @property
    def axis_indices(self) -> tuple[int, ...]:
        """For kernels: the length of a tuple is a compile-time constant, so loops over the axes unroll."""
        return tuple(range(self.positions.shape[1]))

    def compute_steps(self) -> tuple[Array, Array]:
        """Return, per sample, the time and the distance from the previous one. Both are 0 at a tracklet's start."""
        durations, distances = np.zeros((2, len(self)))
        durations[1:] = self.t[1:] - self.t[:-1]
        distances[1:] = compute_norms(self.positions[1:] - self.positions[:-1])
        durations[self.first_indices] = 0
        distances[self.first_indices] = 0
        return durations, distances

    def take(self, indices: Array) -> Samples:
        """Return the samples at the sorted `indices`. Tracklets that become empty are removed."""
        offsets = np.unique(np.searchsorted(indices, self.offsets))
        return Samples(self.rows[indices], offsets, self.t[indices], self.positions.take(indices, axis=0))

    def split_at(self, indices: Array) -> Samples:
        """Return the same samples, with a new tracklet starting at each of `indices`."""
        if not len(indices):
            return self
        return replace(self, offsets=np.union1d(self.offsets, indices))

    def take_excerpt(self, max_count: int, run_count: int = 16) -> tuple[Samples, Array]:
        """Return at most `max_count` samples, in `run_count` evenly spaced contiguous runs, and their indices."""
        if len(self) <= max_count:
            return self, np.arange(len(self))
        run_length = max_count // run_count
        run_starts = np.linspace(0, len(self) - run_length, run_count).astype(np.int64)
        indices = (run_starts[:, None] + np.arange(run_length)).ravel()
        run_boundaries = np.arange(1, run_count) * run_length
        return self.take(indices).split_at(run_boundaries), indices

    def find_preceding_samples(self, rows: Array) -> Array:
        """Return the index of the last sample at or before each of `rows`, or -1 if there is none."""
        return self.rows.searchsorted(rows, "right") - 1
