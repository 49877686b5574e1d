"""The samples that enter the pipeline, before and after the motion filter."""

from typing import NamedTuple

import numpy as np

from goalward.support.types import Array


class SampleBatch(NamedTuple):
    """Samples of any number of tracks, in the order in which they are processed. Build it with `from_arrays`."""

    track_indices: Array
    """[sample]: the index of each sample's track in the pipeline's state."""
    times: Array
    """[sample] in seconds."""
    measurements: Array
    """[sample, axis]: positions in metres, or joint values."""
    commands: Array | None
    """[sample, component]: the operator's commands, as `teleoperation.commands` lays them out."""

    @classmethod
    def from_arrays(
        cls, track_indices: Array, times: Array, measurements: Array, commands: Array | None
    ) -> SampleBatch:
        """Return a batch with the dtypes and the memory layout that kernels require. Such arrays are not copied."""
        return cls(
            np.ascontiguousarray(track_indices, np.int32),
            np.ascontiguousarray(times, np.float64),
            np.ascontiguousarray(measurements, np.float64),
            commands,
        )

    def select_rows(self, rows: slice | Array, first_track_index: int = 0) -> SampleBatch:
        """Return the samples at `rows`, with `first_track_index` subtracted from their track indices."""
        return SampleBatch.from_arrays(
            self.track_indices[rows] - np.int32(first_track_index),
            self.times[rows],
            self.measurements[rows],
            None if self.commands is None else self.commands[rows],
        )


class FilteredBatch(NamedTuple):
    """A `SampleBatch` with the motion filter's output. It is the only input of every later stage."""

    track_indices: Array
    times: Array
    measurements: Array
    commands: Array | None
    kinematics: Array
    """[sample]: records of `get_kinematics_dtype`."""
