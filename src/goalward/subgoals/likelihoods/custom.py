"""A likelihood or prior that the user supplies."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.tracks import Tracks

PairWeights = Callable[[Array, int, int], float] | Array | Mapping[str, Array]


class CustomFactor:
    """Log weights from a function `f(positions, i, j)`, a matrix `[i, j]`, or a mapping of track ids to matrices.

    `i < j` index the samples of one track, and `positions` [sample, axis] are that track's, in its own coordinates.
    """

    def __init__(self, tracks: Tracks, weights: PairWeights) -> None:
        self._tracks = tracks
        self._track_rows = list(tracks.iter_row_slices())
        self._source = weights if callable(weights) else _resolve_matrices(tracks, weights)

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        """Implement `SegmentFactor`."""
        for end_row, end_log_weights in enumerate(log_weights, first_end):
            track_index = self._tracks.track_indices[end_row]
            first_row = self._track_rows[track_index].start
            first_column, stop_column = starts.searchsorted([first_row, end_row])
            track_starts = starts[first_column:stop_column] - first_row
            values = self._evaluate_segments(track_index, track_starts, end_row - first_row)
            end_log_weights[first_column:stop_column] += values

    def _evaluate_segments(self, track_index: int, starts: Array, end: int) -> Array:
        """Return the validated log weights from `starts` to `end`, which index the samples of one track."""
        if isinstance(self._source, list):
            values = self._source[track_index][starts, end]
        else:
            positions = self._tracks.positions[self._track_rows[track_index]]
            values = np.array([self._source(positions, start, end) for start in starts.tolist()], float)
        invalid_starts = starts[~(values < np.inf)]
        if len(invalid_starts):
            track_id = self._tracks.ids[int(track_index)]
            raise GoalwardError(
                f"The log weight from sample {invalid_starts[0]} to {end} of track {track_id!r} is NaN or +infinity. "
                "Return a finite number, or -inf to forbid the segment."
            )
        return values


def _resolve_matrices(tracks: Tracks, weights: Array | Mapping[str, Array]) -> list[Array]:
    """Return one square matrix per track."""
    track_ids = tracks.ids.cast(pl.String).to_list()
    if isinstance(weights, Mapping):
        matrices_by_id = {str(track_id): matrix for track_id, matrix in weights.items()}
    elif len(track_ids) == 1:
        matrices_by_id = {track_ids[0]: weights}
    else:
        raise GoalwardError(f"One matrix cannot weight {len(track_ids)} tracks. Pass a mapping from id to matrix.")

    matrices = []
    for track_id, sample_count in zip(track_ids, np.diff(tracks.offsets).tolist(), strict=True):
        matrix = np.asarray(matrices_by_id.get(track_id, ()), float)
        if matrix.shape != (sample_count, sample_count):
            raise GoalwardError(
                f"Track {track_id!r} needs a {sample_count} by {sample_count} matrix, got shape {matrix.shape}."
            )
        matrices.append(matrix)
    return matrices
