"""The stages of `fit` that run the inference pipeline over the tracks and score its output."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import SampleBatch
from goalward.inference.builder import build_pipeline
from goalward.inference.config import InferenceConfig
from goalward.inference.pipeline import Pipeline
from goalward.inference.registry import select_method
from goalward.learning.calibration.belief import CorrectionProblem
from goalward.learning.calibration.evaluation import BeliefScores, EvaluationSamples, compute_monotonic_times
from goalward.learning.calibration.features import MotionFeatures
from goalward.learning.calibration.line_search import maximize_on_log_scale
from goalward.learning.segments import LabelledSegments
from goalward.learning.training_data import TrainingData
from goalward.model import Model
from goalward.scene import Scene
from goalward.support.types import Array

MAX_BATCH_VALUES = 40_000_000  # samples times goals in one pipeline step

# Per method, the field of `Agent` that sets how strongly agents prefer short paths.
_DIRECTEDNESS_FIELDS = {"lattice": "cost_per_metre", "open": "inverse_temperature"}


class CalibrationParameters(NamedTuple):
    """The constants of model selection."""

    min_directedness_weight: float = 0.3
    """Shrinkage weight that the segments must exceed for the directedness to be fitted."""


CALIBRATION = CalibrationParameters()


class Calibrator:
    """Adapts a model to the method that "auto" selects for the scene."""

    def __init__(self, data: TrainingData, features: MotionFeatures, workers: int | None) -> None:
        self._data = data
        self._features = features
        self._workers = workers
        self._method = select_method(data.scene, InferenceConfig(data.agent))

    @property
    def is_supported(self) -> bool:
        """Whether there are goals to distinguish, and the method is fast enough to run over all tracks many times."""
        return self._method in _DIRECTEDNESS_FIELDS and len(self._data.scene.goals) > 1

    def select_floor_weight(self, model: Model, segments: LabelledSegments) -> Model:
        """Return `model` with its floor cost disabled for the lattice, unless that cost lowers the Brier score."""
        if model.floor is None or self._method != "lattice":
            return model
        disabled_model = replace(model, floor=replace(model.floor, heading_model_weight=0.0))
        if self._score_model(disabled_model, segments).brier > self._score_model(model, segments).brier:
            return model
        return disabled_model

    def fit_directedness(self, model: Model, segments: LabelledSegments) -> Model:
        """Return `model` with the agent's directedness that minimises the Brier score, if there are enough segments."""
        if segments.shrinkage_weight <= CALIBRATION.min_directedness_weight:
            return model
        field_name = _DIRECTEDNESS_FIELDS[self._method]

        def build_candidate(value: float) -> Model:
            return replace(model, agent_parameters=model.agent_parameters | {field_name: value})

        def compute_objective(value: float) -> float:
            return -self._score_model(build_candidate(value), segments).brier

        initial_value = model.agent_parameters[field_name]
        return build_candidate(maximize_on_log_scale(compute_objective, initial_value, segments.shrinkage_weight))

    def score_holdout(
        self, model: Model, training_segments: LabelledSegments, held_out_segments: LabelledSegments
    ) -> dict[str, float]:
        """Return the held-out log likelihood without a model, and with `model` corrected on `training_segments`."""
        corrected_model = self.add_belief_correction(model, training_segments)
        return {
            "goals_before": self._score_model(None, held_out_segments).log_likelihood,
            "goals_after": self._score_model(corrected_model, held_out_segments).log_likelihood,
        }

    def add_belief_correction(self, model: Model, segments: LabelledSegments) -> Model:
        """Return `model`, which has no correction yet, with the belief correction that is fitted to `segments`."""
        samples = EvaluationSamples.from_segments(segments, self._times)
        beliefs = self._compute_beliefs(model, samples.rows)
        features = self._features.take(samples.rows)
        problem = CorrectionProblem(beliefs, features, samples.goals, model.agent.arrival_radius)
        return replace(model, correction=problem.fit_correction(self._method, segments.shrinkage_weight))

    @cached_property
    def _times(self) -> Array:
        return compute_monotonic_times(self._data.tracks)

    @cached_property
    def _samples(self) -> SampleBatch:
        tracks = self._data.tracks
        return SampleBatch.from_arrays(tracks.track_indices, tracks.t, self._data.positions, None)

    def _build_pipeline(self, scene: Scene, model: Model | None) -> Pipeline:
        agent = self._data.agent if model is None else model.agent
        return build_pipeline(scene, InferenceConfig(agent, model, self._method, workers=self._workers))

    def _score_model(self, model: Model | None, segments: LabelledSegments) -> BeliefScores:
        samples = EvaluationSamples.from_segments(segments, self._times)
        return samples.score_beliefs(self._compute_beliefs(model, samples.rows))

    def _compute_beliefs(self, model: Model | None, rows: Array) -> Array:
        """Return the beliefs at `rows` of the tracks, as [goal + 1, row] with `other` last."""
        # A scene caches its lattices. With a copy, the lattice of each candidate model is freed after use.
        scene = self._data.scene.with_goals(self._data.scene.goals)
        pipeline = self._build_pipeline(scene, model)
        state = pipeline.init(len(self._data.tracks), keeps_histories=False)
        belief_size = len(scene.goals) + 1
        batch_size = MAX_BATCH_VALUES // belief_size
        beliefs = np.empty((belief_size, len(rows)))
        for start in range(0, len(self._samples.times), batch_size):
            stop = start + batch_size
            probabilities = pipeline.step(state, self._samples.select_rows(slice(start, stop)))
            is_in_batch = (rows >= start) & (rows < stop)
            beliefs[:, is_in_batch] = probabilities[:belief_size, rows[is_in_batch] - start]
        return beliefs
