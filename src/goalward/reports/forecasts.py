"""The bounded set of forecasts that a report's page plays back."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from goalward.forecasting.forecast import Forecast
from goalward.forecasting.motion_prior.layout import HORIZON
from goalward.inference.offline import OfflineRun
from goalward.inference.replay import Replay
from goalward.reports.parameters import REPORT_PARAMETERS
from goalward.support.types import Array
from goalward.tracks import Tracks

_TIME_TOLERANCE = 1e-6  # seconds


@dataclass(frozen=True)
class ReportForecasts:
    rows: Array
    """[query]: the row of the sample at which each forecast is made, in ascending order."""
    paths: Array
    """[query, path, step, x and y] in metres. Path 0 is the point forecast, and the others are samples."""
    horizon: float
    """In seconds."""


def compute_elapsed_times(tracks: Tracks) -> Array:
    """Return, for each row, the seconds since the first sample of its track."""
    start_times = tracks.t[tracks.offsets[:-1]]
    return tracks.t - start_times[tracks.track_indices]


def compute_report_forecasts(run: OfflineRun, neighbours: bool, learn: bool) -> ReportForecasts:
    """Forecast at regular intervals along every track, or along the first tracks of a long recording."""
    parameters = REPORT_PARAMETERS
    tracks = run.inputs.tracks
    time_scale = run.inputs.agent.arrival_radius / run.inputs.agent.speed
    rows = _select_query_rows(tracks, time_scale, parameters.queries_per_batch_sample * run.pipeline.spec.batch_size)
    queries = pl.DataFrame({"id": tracks.ids[tracks.track_indices[rows]], "t": tracks.t[rows]})
    horizon = HORIZON * run.pipeline.prior_units.seconds
    step = horizon / parameters.forecast_step_count
    replay = Replay(
        run,
        at=queries,
        horizon=horizon,
        step=step,
        paths=parameters.displayed_path_count,
        neighbours=neighbours,
        learn=learn,
    )

    paths = np.empty((len(rows), 1 + parameters.displayed_path_count, parameters.forecast_step_count, 2))

    def store_paths(query_indices: Array, forecast: Forecast) -> None:
        paths[query_indices, 0] = forecast.point[..., :2]
        paths[query_indices, 1:] = forecast.paths[..., :2]

    replay.process_batches(store_paths)
    return ReportForecasts(rows, paths, horizon)


def _select_query_rows(tracks: Tracks, time_scale: float, target_count: float) -> Array:
    """Divide the tracks into about `target_count` equal time intervals, and return the first row of each."""
    parameters = REPORT_PARAMETERS
    elapsed_times = compute_elapsed_times(tracks)
    total_duration = elapsed_times[tracks.offsets[1:] - 1].sum()
    interval = np.clip(
        total_duration / target_count,
        parameters.min_query_interval * time_scale,
        parameters.max_query_interval * time_scale,
    )
    interval_indices = (elapsed_times + _TIME_TOLERANCE) // interval
    rows = np.flatnonzero(np.diff(interval_indices, prepend=-1))
    return rows[: int(parameters.query_limit_factor * target_count)]
