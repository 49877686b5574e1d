"""Replay of a recording in time order, for forecasts that use other tracks: as neighbours, or through learning."""

import numpy as np

from goalward.filtering.batch import SampleBatch
from goalward.forecasting.site_memory import MEMORY_PARAMETERS, SiteMemory
from goalward.inference.forecasts import issue_due_probes
from goalward.inference.pipeline import Pipeline
from goalward.support.types import Array

_MAX_STEP_VALUES = 4_000_000  # samples times goals in one pipeline step


class SiteReplay:
    """Feeds `samples`, whose track indices are below `track_count`, to a pipeline as a `Crowd` would.

    Attributes:
        state: The pipeline's state after the samples so far.
        active_indices: The tracks that had a sample shortly before the latest one.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        samples: SampleBatch,
        track_count: int,
        memory: SiteMemory | None,
        uses_neighbours: bool,
    ) -> None:
        self.state = pipeline.init(track_count, memory)
        self.active_indices = np.empty(0, np.int32)
        self._pipeline = pipeline
        self._samples = samples.select_rows(samples.times.argsort(kind="stable"))
        self._uses_neighbours = uses_neighbours
        self._next_row = 0
        self._max_step_size = _MAX_STEP_VALUES // len(pipeline.column_names)
        self._active_duration = MEMORY_PARAMETERS.max_sample_interval * pipeline.prior_units.seconds

    @property
    def neighbour_indices(self) -> Array | None:
        """The tracks that may be neighbours now, or None if neighbours are not used."""
        return self.active_indices if self._uses_neighbours else None

    def advance_to(self, t: float) -> None:
        """Process the samples up to and including time `t`."""
        times = self._samples.times
        final_row = int(times.searchsorted(t, "right"))
        while self._next_row < final_row:
            end_row = min(final_row, self._next_row + self._max_step_size)
            memory = self.state.memory
            if memory is not None and memory.is_learning:
                next_time = times[self._next_row]
                issue_due_probes(
                    self._pipeline, self.state, next_time, lambda: self.active_indices, self._uses_neighbours
                )
                end_row = min(end_row, max(int(times.searchsorted(memory.next_probe_time)), self._next_row + 1))
            self._pipeline.step(self.state, self._samples.select_rows(slice(self._next_row, end_row)))
            self._next_row = end_row
            first_active_row = times.searchsorted(times[end_row - 1] - self._active_duration)
            self.active_indices = np.unique(self._samples.track_indices[first_active_row:end_row])
