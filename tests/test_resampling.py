"""Systematic resampling in NumPy and in JAX."""

import jax.numpy as jnp
import numpy as np
import pytest

from goalward.numerics.resampling import compute_effective_sample_size, resample_systematic
from goalward.planning.trajectory.resampling import resample_on_device

WEIGHTS = np.array([0.0, 2.3, 0.4, 0.0, 5.1, 1.2, 0.0])


@pytest.mark.parametrize("resample", [resample_systematic, resample_on_device])
def test_offspring_counts_are_unbiased_and_within_one_of_expectation(resample):
    weights = WEIGHTS if resample is resample_systematic else jnp.asarray(WEIGHTS)
    uniforms = (np.arange(9) + 0.5) / 9
    counts = np.array([np.bincount(resample(weights, 10, uniform), minlength=len(WEIGHTS)) for uniform in uniforms])
    expected_counts = 10 * WEIGHTS / WEIGHTS.sum()
    assert (abs(counts - expected_counts) < 1).all()
    np.testing.assert_allclose(counts.mean(0), expected_counts)


def test_effective_sample_size_does_not_depend_on_normalisation():
    assert compute_effective_sample_size(np.array([3.0, 1.0, 0.0])) == pytest.approx(1.6)
    assert compute_effective_sample_size(np.array([0.75, 0.25, 0.0])) == pytest.approx(1.6)
