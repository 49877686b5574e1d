"""The bound on the KL divergence between consecutive beliefs, which `belief_rate` sets."""

import numpy as np
import pytest
from helpers import LIFT_ROUTE, compute_total_variation, infer_beliefs, sample_route
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from goalward.goals.postprocessors.kl_bound import apply_bounded_update


@given(st.integers(0, 2**32 - 1), st.floats(0.01, 5))
def test_kl_bound_holds_and_is_tight_when_active(seed, belief_rate):
    dt = 0.5
    previous, target = np.random.default_rng(seed).dirichlet(np.ones(5), 2)
    updated = previous.copy()
    step_size = apply_bounded_update(updated, target, belief_rate, dt)
    expected_weights = target**step_size * previous ** (1 - step_size)
    np.testing.assert_allclose(updated, expected_weights / expected_weights.sum())
    expected_divergence = min(entropy(target, previous), (belief_rate * dt) ** 2 / 2)
    assert entropy(updated, previous) == pytest.approx(expected_divergence, rel=1e-5)


def test_bounded_lattice_belief_is_independent_of_sample_rate(scene):
    at_10_hz = infer_beliefs(scene, *sample_route(LIFT_ROUTE, 10), belief_rate=0.3)
    at_100_hz = infer_beliefs(scene, *sample_route(LIFT_ROUTE, 100), belief_rate=0.3)
    unbounded = infer_beliefs(scene, *sample_route(LIFT_ROUTE, 10))
    assert compute_total_variation(at_10_hz, at_100_hz[::10]).max() < 0.03
    assert compute_total_variation(at_10_hz, unbounded).max() > 0.3
