"""The result of `infer_subgoals`."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from goalward.model.subgoal_parameters import SubgoalParameters
from goalward.numerics.random import create_generator
from goalward.subgoals.events import Events, concatenate_events
from goalward.subgoals.hierarchy import Level
from goalward.support.results import Result
from goalward.support.types import Array
from goalward.support.validation import validate_integer
from goalward.tracks import Tracks

_MAX_SPLIT_RATIO = 1e300  # finite, so that the bound is 0 when nothing was pruned
_DWELL_TIME_DECIMALS = 3


class Subgoals(Result):
    """The posterior over the subgoals of tracks, as `infer_subgoals` returns it.

    `events` and `scales` cover every level; the other members describe the finest. A track's first and last samples
    are always subgoals. They appear in the marginals, pairs and sequences, but are not events. Times and positions
    are in the units of the tracks.

    Args:
        tracks: The source tracks.
        finest_level: The posterior of the finest level.
        events_by_level: The events of each level, finest first.
        goal_names: Per event of all levels, the name of its goal or null. None if the scene has no goals.
        parameters: The estimated or fitted parameters that inference used.

    Attributes:
        scales: Per level, the typical segment length, in metres where the units are known.
    """

    def __init__(
        self,
        tracks: Tracks,
        finest_level: Level,
        events_by_level: Sequence[Events],
        goal_names: pl.Series | None,
        parameters: SubgoalParameters,
    ) -> None:
        self.tracks = tracks
        self.parameters = parameters
        self.scales = parameters.scales
        self._level = finest_level
        self._goal_names = goal_names
        self._events = concatenate_events(events_by_level)
        event_counts = [len(events.row) for events in events_by_level]
        self._event_levels = np.repeat(np.arange(1, len(events_by_level) + 1), event_counts)

    def __repr__(self) -> str:
        return f"Subgoals of {self.tracks!r}\n{self.events}"

    def to_table(self) -> pl.DataFrame:
        """Convert the result to a table.

        Returns:
            The table `events`.
        """
        return self.events

    @cached_property
    def events(self) -> pl.DataFrame:
        """One row per subgoal: id, t, x, y, probability, level, t_start, t_end, pause, and goal if the scene has goals.

        `probability` is P(at least one subgoal from t_start to t_end | track), and above level 1 is also conditional
        on the level below. `pause` is the time spent stationary, in seconds.
        """
        events = self._events
        columns = {
            "probability": events.probability,
            "level": self._event_levels,
            "t_start": self.tracks.timestamps[events.first_row],
            "t_end": self.tracks.timestamps[events.last_row],
            "pause": events.dwell_time.round(_DWELL_TIME_DECIMALS),
        }
        if self._goal_names is not None:
            columns["goal"] = self._goal_names
        return self._build_position_table(events.row).hstack(pl.DataFrame(columns))

    @property
    def event_rows(self) -> dict[str, Array]:
        """For the columns t, t_start and t_end of `events`, the corresponding rows [event] of `tracks`."""
        return {"t": self._events.row, "t_start": self._events.first_row, "t_end": self._events.last_row}

    @cached_property
    def marginals(self) -> pl.DataFrame:
        """One row per sample: id, t, and probability, which is P(the sample is a subgoal | track).

        The likelihoods "path" and "maxent" consider samples `scales[0] / 60` apart. The others have probability 0.
        """
        probabilities = np.zeros(len(self.tracks.t))
        probabilities[self._level.nodes.rows] = self._level.posterior.marginals
        return self.tracks.get_key_table().with_columns(probability=probabilities)

    def pairs(self, least: float = 1e-6) -> pl.DataFrame:
        """Compute P(two samples are consecutive subgoals | track), which is equation 7 of the paper.

        Args:
            least: Only pairs with a greater probability are returned.

        Returns:
            One row per pair: id, t_from, t_to, probability.
        """
        starts, ends, probabilities = self._level.posterior.compute_pair_marginals(least)
        rows = self._level.nodes.rows
        table = self.tracks.get_key_table(rows[starts]).rename({"t": "t_from"})
        return table.with_columns(t_to=self.tracks.timestamps.gather(rows[ends]), probability=probabilities)

    @cached_property
    def best(self) -> pl.DataFrame:
        """The sequence that maximises P(subgoal sequence | track), with one row per subgoal: id, t, x, y."""
        return self._build_position_table(self._level.nodes.rows[self._level.posterior.map_nodes])

    def draw(self, count: int = 1, seed: int = 0) -> pl.DataFrame:
        """Sample independent sequences from P(subgoal sequence | track).

        Args:
            count: The number of sequences per track.
            seed: The seed of the random number generator.

        Returns:
            One row per subgoal of each sequence: draw (the index of the sequence), id, t, x, y.
        """
        validate_integer("count", count, 0)
        rng = create_generator(seed)
        sequences = [self._level.posterior.draw_nodes(rng) for _ in range(count)]
        nodes = np.concatenate([np.empty(0, np.int64), *sequences])
        sequence_lengths = np.array([len(sequence) for sequence in sequences], np.int64)
        draw_indices = np.repeat(np.arange(count), sequence_lengths)
        table = self._build_position_table(self._level.nodes.rows[nodes])
        return table.insert_column(0, pl.Series("draw", draw_indices))

    @cached_property
    def evidence(self) -> pl.DataFrame:
        """One row per track: id, log_evidence, dropped, error_bound, merged.

        `log_evidence` is the log of the total weight of all sequences. `dropped` sums the probabilities that starts
        had when they were pruned. `error_bound` is an upper bound on the posterior probability of the sequences that
        pruning removed, and is 1 where the likelihood provides no bound. `merged` sums the probabilities that were
        moved between neighbouring starts on long straight paths.
        """
        posterior = self._level.posterior
        nodes = self._level.nodes
        track_indices = self.tracks.track_indices[nodes.rows[nodes.first_indices]]

        def sum_per_track(tracklet_values: Array) -> Array:
            return np.bincount(track_indices, tracklet_values, len(self.tracks))

        pruned_probabilities = sum_per_track(posterior.pruned_probability)
        split_ratio = min(self._level.max_split_ratio, _MAX_SPLIT_RATIO)
        return self.tracks.ids.to_frame().with_columns(
            log_evidence=sum_per_track(posterior.log_evidence),
            dropped=pruned_probabilities,
            error_bound=np.minimum(pruned_probabilities * split_ratio, 1),
            merged=sum_per_track(posterior.merged_probability),
        )

    def _build_position_table(self, rows: Array) -> pl.DataFrame:
        """Return the id, the time and the position of each of `rows`."""
        coordinates = zip(self.tracks.axes, self.tracks.positions[rows].T, strict=True)
        return self.tracks.get_key_table(rows).hstack([pl.Series(axis, values) for axis, values in coordinates])
