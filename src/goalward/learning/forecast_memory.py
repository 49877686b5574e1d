"""Learning what tracks at the site do next, and how far forecasts there miss."""

import math
from dataclasses import replace

import numpy as np

from goalward.filtering.batch import SampleBatch
from goalward.inference.builder import build_pipeline
from goalward.inference.config import InferenceConfig
from goalward.inference.registry import select_method
from goalward.inference.site_replay import SiteReplay
from goalward.learning.training_data import TrainingData
from goalward.model import Model

_MAX_PROBE_ROUNDS = 400  # enough to calibrate the spread; a long recording spaces its rounds further apart


def add_forecast_memory(model: Model, data: TrainingData, workers: int | None) -> Model:
    """Return `model` with the site memory that a learning crowd has after the tracks, if they are planar and timed."""
    config = InferenceConfig(model.agent, model, workers=workers)
    if not data.tracks.is_timed or data.scene.dimensions != 2 or select_method(data.scene, config) == "gpmp":
        return model
    pipeline = build_pipeline(data.scene, config)
    tracks = data.tracks
    memory = pipeline.create_memory(data.frame, is_learning=True)
    assert memory is not None
    occupied_intervals = len(np.unique(tracks.t // memory.probe_interval))
    memory.probe_interval *= max(1, occupied_intervals / _MAX_PROBE_ROUNDS)
    samples = SampleBatch.from_arrays(tracks.track_indices, tracks.t, data.positions, None)
    SiteReplay(pipeline, samples, len(tracks), memory, uses_neighbours=False).advance_to(math.inf)
    return replace(model, memory=memory.to_parameters()) if len(memory) else model
