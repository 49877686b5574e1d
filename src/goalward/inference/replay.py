"""Forecasts at chosen times of recorded tracks, from the samples up to each time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl

from goalward.forecasting.defaults import DEFAULT_HORIZON, DEFAULT_OFFLINE_PATH_COUNT, DEFAULT_STEP
from goalward.forecasting.forecast import Forecast, compute_step_times, validate_forecast_size
from goalward.forecasting.site_memory import SiteMemory
from goalward.frames import Frame
from goalward.inference.config import InferenceOptions
from goalward.inference.forecasts import create_forecast
from goalward.inference.offline import OfflineRun
from goalward.inference.site_replay import SiteReplay
from goalward.inference.state import PipelineState
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.parallel import map_in_threads, resolve_worker_count
from goalward.support.types import Array
from goalward.tables.dataframes import coerce_table
from goalward.tables.date_text import has_datetimes
from goalward.tables.errors import format_row_number
from goalward.tables.timestamps import RAW_TIME_COLUMN, convert_datetimes
from goalward.tracks import Tracks

MAX_OUTPUT_ROWS = 200_000_000
_TIME_TOLERANCE = 1e-4  # seconds
_MAX_QUERY_LAG = 3600.0  # seconds after a track's last sample
_MAX_BATCH_QUERIES = 256
_MAX_BATCH_POSITIONS = 2_000_000


class Queries(NamedTuple):
    """The times at which to forecast."""

    rows: Array
    """[query]: the row of the latest sample at or before the query."""
    lags: Array
    """[query]: the seconds since that sample."""
    times: pl.Series | None
    """The query times as the user gave them."""


class _QueryBatch(NamedTuple):
    """Queries whose tracks have had exactly the samples up to them."""

    query_indices: Array
    state: PipelineState
    track_indices: Array
    """[query], in `state`."""
    neighbour_indices: Array | None


class Replay:
    """The forecasts of `forecast_tracks`, in batches. The tracks are validated only by `run.validate()`."""

    def __init__(
        self,
        run: OfflineRun,
        *,
        horizon: float = DEFAULT_HORIZON,
        step: float = DEFAULT_STEP,
        at: Any = None,
        paths: int = DEFAULT_OFFLINE_PATH_COUNT,
        neighbours: bool = False,
        learn: bool = False,
    ) -> None:
        self.run = run
        self.tracks = run.inputs.tracks
        self.ahead = compute_step_times(horizon, step)
        self._path_count = paths
        self._uses_neighbours = neighbours
        self._is_learning = learn
        validate_forecast_size(1, paths, len(self.ahead))
        run.pipeline.require_forecaster()
        if at is None:
            self.queries = Queries(np.arange(len(self.tracks.t)), np.zeros(len(self.tracks.t)), None)
        else:
            self.queries = _locate_queries(self.tracks, coerce_table(at))
        row_count = len(self.queries.rows) * len(self.ahead)
        if row_count > MAX_OUTPUT_ROWS:
            raise GoalwardError(
                f"The forecasts would have {row_count:,} rows; the limit is {MAX_OUTPUT_ROWS:,}. "
                "Choose query times with `at`, or increase `step`."
            )

    def process_batches(self, consume: Callable[[Array, Forecast], None]) -> None:
        """Call `consume(query indices, their forecast in metres)` from several threads until every query is done."""
        batch_size = int(np.clip(_MAX_BATCH_POSITIONS // (self._path_count * len(self.ahead)), 1, _MAX_BATCH_QUERIES))
        query_times = self.tracks.t[self.queries.rows] + self.queries.lags

        def process_job(batches: Iterator[_QueryBatch]) -> None:
            for batch in batches:
                for first in range(0, len(batch.query_indices), batch_size):
                    query_indices = batch.query_indices[first : first + batch_size]
                    forecast = create_forecast(
                        self.run.pipeline,
                        batch.state,
                        batch.track_indices[first : first + batch_size],
                        ahead=self.ahead,
                        path_count=self._path_count,
                        frame=Frame(),
                        start_times=query_times[query_indices],
                        ids=query_indices.tolist(),
                        neighbour_indices=batch.neighbour_indices,
                    )
                    consume(query_indices, forecast)

        map_in_threads(process_job, self._list_jobs(query_times), self.run.workers)

    def _list_jobs(self, query_times: Array) -> list[Iterator[_QueryBatch]]:
        """Return independent sequences of batches. Tracks that are projected separately never interact."""
        inputs = self.run.inputs
        query_tracks = self.tracks.track_indices[self.queries.rows]
        jobs = []
        for frame_index, frame in enumerate(inputs.track_frames):
            memory = self.run.pipeline.create_memory(frame, self._is_learning)
            query_indices = np.flatnonzero(inputs.frame_indices[query_tracks] == frame_index)
            if self._uses_neighbours or self._is_learning:
                rows = np.flatnonzero(inputs.frame_indices[self.tracks.track_indices] == frame_index)
                jobs.append(self._replay_site(rows, query_indices, query_times, memory))
                continue
            query_indices = query_indices[self.queries.rows[query_indices].argsort(kind="stable")]
            job_size = min(
                self.run.pipeline.spec.batch_size, len(query_indices) // resolve_worker_count(self.run.workers)
            )
            sorted_tracks = query_tracks[query_indices]
            cuts = np.unique(sorted_tracks.searchsorted(sorted_tracks[:: job_size + 1]))[1:]
            jobs += [self._replay_tracks(part, memory) for part in np.split(query_indices, cuts) if len(part)]
        return jobs

    def _replay_tracks(self, query_indices: Array, memory: SiteMemory | None) -> Iterator[_QueryBatch]:
        """Advance the tracks of `query_indices`, which are sorted by row, side by side from query to query."""
        query_rows = self.queries.rows[query_indices]
        tracks, positions, counts = np.unique(
            self.tracks.track_indices[query_rows], return_index=True, return_counts=True
        )
        end_positions = positions + counts
        next_rows = self.tracks.offsets[tracks]
        state = self.run.pipeline.init(len(tracks), memory)
        track_indices = np.arange(len(tracks), dtype=np.int32)
        while len(track_indices):
            end_rows = query_rows[positions] + 1
            row_counts = end_rows - next_rows
            rows = np.arange(row_counts.sum()) + np.repeat(end_rows - row_counts.cumsum(), row_counts)
            samples = self.run.samples.select_rows(rows)._replace(track_indices=track_indices.repeat(row_counts))
            self.run.pipeline.step(state, samples)
            yield _QueryBatch(query_indices[positions], state, track_indices, None)
            has_more = positions + 1 < end_positions[track_indices]
            track_indices = track_indices[has_more]
            positions = positions[has_more] + 1
            next_rows = end_rows[has_more]

    def _replay_site(
        self, rows: Array, query_indices: Array, query_times: Array, memory: SiteMemory | None
    ) -> Iterator[_QueryBatch]:
        """Advance all the samples `rows` in time order, from one query time to the next."""
        samples = self.run.samples.select_rows(rows)
        replay = SiteReplay(self.run.pipeline, samples, len(self.tracks), memory, self._uses_neighbours)
        query_indices = query_indices[query_times[query_indices].argsort(kind="stable")]
        times, first_positions = np.unique(query_times[query_indices], return_index=True)
        track_indices = self.run.samples.track_indices[self.queries.rows]
        for t, batch_indices in zip(times.tolist(), np.split(query_indices, first_positions[1:]), strict=False):
            replay.advance_to(t)
            yield _QueryBatch(batch_indices, replay.state, track_indices[batch_indices], replay.neighbour_indices)

    def compute_points(self) -> pl.DataFrame:
        """Return the table of `forecast_tracks`."""
        rows = self.queries.rows
        step_count = len(self.ahead)
        points = np.empty((len(rows), step_count, self.run.inputs.positions.shape[1]))

        def store_points(query_indices: Array, forecast: Forecast) -> None:
            points[query_indices] = forecast.point

        self.process_batches(store_points)
        converted = self.run.inputs.convert_from_metres(points, self.tracks.track_indices[rows])
        table = self.tracks.get_key_table(rows.repeat(step_count)).with_columns(ahead=np.tile(self.ahead, len(rows)))
        if self.queries.times is not None and self.queries.lags.any():  # the tracks lack a time between samples
            table = table.with_columns(t=self.queries.times.gather(np.arange(len(rows)).repeat(step_count)))
        axis_names = self.run.pipeline.scene.joints or self.tracks.axes
        columns = converted.reshape(-1, converted.shape[2]).T
        return table.hstack([pl.Series(axis, values) for axis, values in zip(axis_names, columns, strict=False)])


@validate_argument_types
def forecast_tracks(
    scene: Scene | None,
    tracks: Tracks | Any,
    *,
    horizon: float = DEFAULT_HORIZON,
    step: float = DEFAULT_STEP,
    at: Any = None,
    paths: int = DEFAULT_OFFLINE_PATH_COUNT,
    neighbours: bool = False,
    learn: bool = False,
    **options: Unpack[InferenceOptions],
) -> pl.DataFrame:
    """Forecast each track's positions from the samples up to each query time.

    Args:
        scene: The goals and obstacles, a scene with only a map, or None to forecast from the motion alone.
        tracks: A `Tracks`, or a table with the columns id, t (seconds), x, y.
        horizon: The length of each forecast, in seconds.
        step: The seconds between forecast positions; at most `horizon`.
        at: A table of query times with the columns id and t, in seconds or as dates. Defaults to every sample.
        paths: The number of sampled trajectories per query. The point forecast does not depend on it.
        neighbours: Whether tracks that overlap in time were in one place together, and so affect one another.
        learn: Whether each forecast also uses what earlier tracks did next, as in `Crowd`.
        **options: As for `infer_goals`; see `InferenceOptions`.

    Returns:
        One row per query and step: `id, t, ahead` (seconds), and the point forecast in the tracks' coordinates.
    """
    run = OfflineRun.from_options(scene, tracks, options)
    replay = Replay(run, horizon=horizon, step=step, at=at, paths=paths, neighbours=neighbours, learn=learn)
    run.validate()
    return replay.compute_points()


def _locate_queries(tracks: Tracks, at: pl.DataFrame) -> Queries:
    has_columns = {"id", "t"} <= set(at.columns)
    has_dates = has_columns and not at["t"].dtype.is_numeric() and has_datetimes(at["t"], tracks.clock.time_format)
    if not has_columns or at.is_empty() or not (at["t"].dtype.is_numeric() or has_dates):
        raise GoalwardError("`at` must have at least one row and the columns id and t, in seconds or as dates.")
    times = convert_datetimes(at["t"], format_row_number, tracks.clock)[0] if has_dates else at["t"].to_numpy()
    query_ids = at["id"].cast(pl.String)
    track_indices = query_ids.replace_strict(tracks.ids.cast(pl.String), range(len(tracks)), default=-1).to_numpy()
    low_rows = tracks.offsets[track_indices.clip(0)]
    high_rows = tracks.offsets[track_indices.clip(0) + 1] - 1
    is_in_range = (tracks.t[low_rows] <= times + _TIME_TOLERANCE) & (times <= tracks.t[high_rows] + _MAX_QUERY_LAG)
    invalid_queries = np.flatnonzero((track_indices < 0) | ~is_in_range)
    if len(invalid_queries):
        track_id, t = at.select("id", "t").row(int(invalid_queries[0]))
        raise GoalwardError(f"`at` asks for track {str(track_id)!r} at {t}, but it has no sample shortly before then.")
    while (low_rows < high_rows).any():  # a binary search within each query's track
        middle_rows = (low_rows + high_rows + 1) // 2
        is_before = tracks.t[middle_rows] <= times + _TIME_TOLERANCE
        low_rows = np.where(is_before, middle_rows, low_rows)
        high_rows = np.where(is_before, high_rows, middle_rows - 1)
    lags = times - tracks.t[low_rows]
    given_times = at[RAW_TIME_COLUMN if RAW_TIME_COLUMN in at.columns else "t"]
    return Queries(low_rows, np.where(lags > _TIME_TOLERANCE, lags, 0.0), given_times)
