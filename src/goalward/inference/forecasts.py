"""From a pipeline's state to a `Forecast`, and the forecasts that calibrate a site memory."""

from collections.abc import Callable, Hashable
from functools import partial

import numpy as np

from goalward.filtering.batch import SampleBatch
from goalward.filtering.gating import is_new_time
from goalward.forecasting.calibration import store_probes
from goalward.forecasting.forecast import Forecast, validate_forecast_size
from goalward.forecasting.prior_forecaster import PriorForecaster
from goalward.forecasting.protocols import ForecastInput
from goalward.forecasting.site_memory import MEMORY_PARAMETERS
from goalward.frames import Frame
from goalward.inference.pipeline import Pipeline
from goalward.inference.state import PipelineState, take_tracks
from goalward.support.types import Array


def get_forecast_input(
    pipeline: Pipeline, state: PipelineState, track_indices: Array, neighbour_indices: Array | None = None
) -> ForecastInput:
    """Return what the forecaster needs about `track_indices`, among the tracks `neighbour_indices`."""
    assert state.histories is not None
    goals = pipeline.get_forecast_goals(state, track_indices)
    branch_tracks = partial(_branch_tracks, pipeline, state, track_indices)
    return ForecastInput(state.histories, track_indices, goals, neighbour_indices, state.memory, branch_tracks)


def _branch_tracks(
    pipeline: Pipeline, state: PipelineState, track_indices: Array, times: Array, positions: Array
) -> ForecastInput:
    """See `ForecastInput.branch_tracks`. The copies read the site memory, and add nothing to it."""
    branches = take_tracks(state._replace(recorders=None), track_indices.repeat(positions.shape[1]))
    branch_indices = np.arange(len(branches.histories), dtype=np.int32)
    sample_times = branches.histories["time"][:, None] + times
    measurements = positions.reshape(-1, positions.shape[3])
    pipeline.step(
        branches, SampleBatch.from_arrays(branch_indices.repeat(len(times)), sample_times.ravel(), measurements, None)
    )
    return get_forecast_input(pipeline, branches, branch_indices)


def create_forecast(
    pipeline: Pipeline,
    state: PipelineState,
    track_indices: Array,
    *,
    ahead: Array,
    path_count: int,
    frame: Frame,
    start_times: Array | float | None = None,
    ids: list[Hashable] | None = None,
    neighbour_indices: Array | None = None,
) -> Forecast:
    """Return the forecast for `track_indices` at `ahead` seconds after `start_times`, or after their last samples."""
    validate_forecast_size(len(track_indices), path_count, len(ahead))
    forecaster = pipeline.require_forecaster()
    start = get_forecast_input(pipeline, state, track_indices, neighbour_indices)
    times = np.zeros((len(track_indices), 1 + len(ahead)))
    times[:, 1:] = ahead
    if start_times is not None:
        times += np.maximum(start_times - start.histories["time"][track_indices], 0)[:, None]
    mixture = forecaster.predict_trajectories(start, times)

    # The expected speed is the track's mean, and the agent's for as long as the track has hardly moved.
    weights = state.motion["mean_speed_weight"][track_indices]
    mean_speeds = state.motion["mean_speed"][track_indices]

    def compute_arrival_times() -> list[dict[str, float]]:
        speeds = weights * mean_speeds + (1 - weights) * pipeline.config.agent.speed
        durations = forecaster.compute_route_lengths(mixture.arrays.origins, start.goals) / speeds[:, None]
        return [dict(zip(pipeline.scene.names, row, strict=True)) for row in durations.tolist()]

    return Forecast(mixture, ahead, path_count, pipeline.config.seed, frame, compute_arrival_times, ids)


def issue_due_probes(
    pipeline: Pipeline, state: PipelineState, t: float, list_active_indices: Callable[[], Array], uses_neighbours: bool
) -> None:
    """Before the samples at time `t`, start a round of calibration probes for the active tracks if one is due."""
    memory = state.memory
    if memory is None or state.histories is None or state.recorders is None:
        return
    timeout = pipeline.config.agent.track_timeout + memory.probe_interval
    if t != memory.next_probe_time and not is_new_time(t, memory.next_probe_time, timeout):
        return
    memory.next_probe_time = t + memory.probe_interval
    forecaster = pipeline.require_forecaster()
    if not isinstance(forecaster, PriorForecaster):  # commands have switched the method
        return
    prior = forecaster.prior
    active_indices = list_active_indices()

    times = state.histories["time"][active_indices]
    is_current = np.abs(t - times) <= MEMORY_PARAMETERS.max_sample_interval * prior.units.seconds
    has_velocity = state.histories["sample_count"][active_indices] > 1
    is_selected = is_current & has_velocity & (state.recorders["has_probe"][active_indices] == 0)
    track_indices = active_indices[is_selected].astype(np.int32)
    if not len(track_indices):
        return
    start = get_forecast_input(pipeline, state, track_indices, active_indices if uses_neighbours else None)
    mixture = forecaster.predict_uncalibrated(start)
    store_probes(state.recorders, track_indices, times[is_selected] + prior.horizon, mixture)
