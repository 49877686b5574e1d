"""The samples at which beliefs are compared with the goals of labelled segments."""

from typing import NamedTuple

import numpy as np

from goalward.goals.postprocessors.correction import MIN_BELIEF
from goalward.learning.segments import LabelledSegments
from goalward.support.types import Array
from goalward.tracks import Tracks

MAX_SEGMENTS = 8000
_UNDERFLOW_GUARD = 1e-300


class EvaluationParameters(NamedTuple):
    """The constants with which beliefs are scored."""

    samples_per_segment: int = 8
    """They are evenly spaced in time."""
    min_probability: float = 1e-4
    """Lower bound on the probability of the true goal in the log likelihood."""


EVALUATION = EvaluationParameters()


class BeliefScores(NamedTuple):
    """Means over evaluation samples."""

    log_likelihood: float
    """log b(true goal), in nats."""
    brier: float
    """sum_g (b(g) - [g is the true goal])²."""


class EvaluationSamples(NamedTuple):
    """Rows of the tracks, each with the index of the goal of its segment."""

    rows: Array
    goals: Array

    @classmethod
    def from_segments(cls, segments: LabelledSegments, times: Array) -> EvaluationSamples:
        """Sample at most `MAX_SEGMENTS` of `segments`. `times` is the result of `compute_monotonic_times`."""
        stride = segments.segment_count // MAX_SEGMENTS + 1
        segments = segments.take(np.arange(0, segments.segment_count, stride))
        sample_count = EVALUATION.samples_per_segment
        fractions = (np.arange(sample_count) + 0.5) / sample_count
        start_times = times[segments.first_row, None]
        end_times = times[segments.last_row, None]
        rows = times.searchsorted(start_times + (end_times - start_times) * fractions, "right") - 1
        return cls(rows.ravel(), segments.goal.repeat(sample_count))

    def score_beliefs(self, beliefs: Array) -> BeliefScores:
        """Score `beliefs` [goal + 1, sample], conditioned on the goal not being `other`."""
        log_beliefs = compute_log_beliefs(beliefs)
        true_log_beliefs = log_beliefs[np.arange(len(log_beliefs)), self.goals]
        log_likelihoods = true_log_beliefs.clip(np.log(EVALUATION.min_probability))
        brier_scores = np.exp(2 * log_beliefs).sum(1) - 2 * np.exp(true_log_beliefs) + 1
        return BeliefScores(float(log_likelihoods.mean()), float(brier_scores.mean()))


def compute_log_beliefs(beliefs: Array) -> Array:
    """Return log P(goal | a named goal) as [sample, goal], from `beliefs` [goal + 1, sample] with `other` last."""
    named_beliefs = beliefs[:-1].T + _UNDERFLOW_GUARD
    return np.log((named_beliefs / named_beliefs.sum(1, keepdims=True)).clip(MIN_BELIEF))


def compute_monotonic_times(tracks: Tracks) -> Array:
    """Return [row] in seconds: the tracks' times, shifted so that each track starts 1 s after the previous one ends."""
    intervals = np.diff(tracks.t, prepend=0).clip(0)
    intervals[tracks.offsets[:-1]] = 1
    return intervals.cumsum()
