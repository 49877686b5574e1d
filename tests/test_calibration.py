"""The components that calibrate beliefs."""

import math

import numpy as np
import pytest
from learning_helpers import compute_central_differences

from goalward.learning.calibration.belief import CorrectionProblem
from goalward.learning.calibration.evaluation import EvaluationSamples
from goalward.learning.calibration.features import HEADING_BIN_COUNT, MotionFeatures
from goalward.learning.calibration.line_search import maximize_on_log_scale


def test_correction_gradient_matches_finite_differences():
    rng = np.random.default_rng(1)
    sample_count = 200
    features = MotionFeatures(
        anchor_position=rng.random((sample_count, 2)) * (8, 5),
        heading_bin=(0.5 + rng.random(sample_count)) * HEADING_BIN_COUNT,
        heading_confidence=rng.random(sample_count),
        stationary_duration=np.zeros(sample_count),
    )
    beliefs = rng.dirichlet(np.ones(4), sample_count).T
    problem = CorrectionProblem(beliefs, features, rng.integers(3, size=sample_count), arrival_radius=1.0)
    coefficients = rng.normal(size=problem.coefficient_count)
    directions = rng.normal(size=(4, problem.coefficient_count))
    _, gradient = problem.compute_loss(coefficients)
    expected = compute_central_differences(problem.compute_loss, coefficients, directions)
    assert directions @ gradient == pytest.approx(expected, rel=1e-5)


def test_scores_are_conditional_on_a_named_goal():
    samples = EvaluationSamples(rows=np.array([0]), goals=np.array([1]))
    scores = samples.score_beliefs(np.array([[0.1], [0.4], [0.5]]))
    assert scores.log_likelihood == pytest.approx(math.log(0.8))
    assert scores.brier == pytest.approx(2 * 0.2**2)


@pytest.mark.parametrize(
    ("optimum", "shrinkage_weight", "expected"),
    [(3, 1, 3), (0.3, 1, 0.3), (4, 0.5, 2), (1000, 1, 8), (0.001, 1, 1 / 8), (1.1, 1, 1)],
)
def test_line_search_finds_the_bounded_and_shrunk_optimum(optimum, shrinkage_weight, expected):
    result = maximize_on_log_scale(lambda value: -(math.log(value / optimum) ** 2), 1.0, shrinkage_weight)
    assert result == pytest.approx(expected)
