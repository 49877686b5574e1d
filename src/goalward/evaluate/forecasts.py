"""Metrics of forecasts against the recorded positions."""

from typing import Any, Unpack

import numpy as np
import polars as pl

from goalward.evaluate.parameters import EVALUATION_PARAMETERS
from goalward.forecasting import DEFAULT_HORIZON, DEFAULT_STEP, Forecast
from goalward.forecasting.defaults import DEFAULT_OFFLINE_PATH_COUNT
from goalward.inference.config import InferenceOptions
from goalward.inference.offline import OfflineRun
from goalward.inference.replay import Replay
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.tracks import Tracks

_METRIC_NAMES = ("error", "best_of_20", "in_50", "in_90")


@validate_argument_types
def evaluate_forecasts(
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
    """Score forecasts at the query times after which the whole horizon was recorded.

    Args:
        scene: The goals and obstacles, a scene with only a map, or None to forecast from the motion alone.
        tracks: A `Tracks`, or a table with the columns id, t (seconds), x, y.
        horizon: The length of each forecast, in seconds.
        step: The seconds between forecast positions; at most `horizon`.
        at: A table of query times with the columns id and t, in seconds or as dates. Defaults to every sample.
        paths: As for `forecast_tracks`.
        neighbours: As for `forecast_tracks`.
        learn: As for `forecast_tracks`.
        **options: As for `infer_goals`; see `InferenceOptions`.

    Returns:
        One row per step, with `ahead` (seconds), the number of scored `forecasts`, and these means over them:

        - `error`: the point forecast's distance from the true position, in metres. Its mean over the rows is the
          average displacement error, and its last value is the final displacement error.
        - `best_of_20`: the same distance for the one of the 20 modes with the smallest mean error.
        - `in_50`, `in_90`: the coverage of the 50% and 90% highest-density regions.
    """
    run = OfflineRun.from_options(scene, tracks, options)
    replay = Replay(run, horizon=horizon, step=step, at=at, paths=paths, neighbours=neighbours, learn=learn)
    run.validate()

    metrics_by_query: dict[int, Array] = {}

    def score_batch(query_indices: Array, forecast: Forecast) -> None:
        true_positions = np.array([_interpolate_true_positions(replay, index) for index in query_indices])
        metrics = _compute_metrics(forecast, true_positions)
        for row in np.flatnonzero(np.isfinite(true_positions[:, 0, 0])):
            metrics_by_query[query_indices[row]] = metrics[row]

    replay.process_batches(score_batch)
    query_metrics = [metrics_by_query[index] for index in sorted(metrics_by_query)]
    if not query_metrics:
        raise GoalwardError(
            f"No track continues for the whole horizon of {horizon:g} s after any query time. Decrease `horizon`."
        )
    means = dict(zip(_METRIC_NAMES, np.mean(query_metrics, axis=0), strict=True))
    return pl.DataFrame({"ahead": replay.ahead, "forecasts": len(query_metrics), **means})


def _interpolate_true_positions(replay: Replay, query_index: int) -> Array:
    """Return the positions [step, axis] in metres after a query, which are NaN if the track ends or has a long gap."""
    tracks = replay.tracks
    positions = replay.run.inputs.positions
    unknown_positions = np.full((len(replay.ahead), positions.shape[1]), np.nan)
    first_row = replay.queries.rows[query_index]
    track_end_row = tracks.offsets[tracks.track_indices[first_row] + 1]
    forecast_times = tracks.t[first_row] + replay.queries.lags[query_index] + replay.ahead
    end_time = forecast_times[-1] - EVALUATION_PARAMETERS.time_tolerance
    last_row = first_row + tracks.t[first_row:track_end_row].searchsorted(end_time)
    if last_row == track_end_row:
        return unknown_positions
    rows = slice(first_row, last_row + 1)
    max_gap = max(
        EVALUATION_PARAMETERS.max_interpolation_gap, EVALUATION_PARAMETERS.max_interpolation_gap_steps * replay.ahead[0]
    )
    if np.diff(tracks.t[rows]).max() > max_gap:
        return unknown_positions
    return np.column_stack([np.interp(forecast_times, tracks.t[rows], values) for values in positions[rows].T])


def _compute_metrics(forecast: Forecast, true_positions: Array) -> Array:
    """Return [query, metric, step] for a batch of forecasts in metres, in the order of `_METRIC_NAMES`."""
    point_errors = np.linalg.norm(forecast.point - true_positions, axis=2)
    mode_errors = np.linalg.norm(forecast.modes - true_positions[:, None], axis=3)
    best_errors = mode_errors[np.arange(len(mode_errors)), mode_errors.mean(2).argmin(1)]
    hdr_probabilities = forecast.levels(true_positions)
    return np.stack([point_errors, best_errors, hdr_probabilities <= 0.5, hdr_probabilities <= 0.9], axis=1)
