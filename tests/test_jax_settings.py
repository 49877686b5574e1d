"""Results do not depend on the caller's global JAX settings."""

import jax
import numpy as np
import shapely

import goalward as gw


def test_float64_mode_does_not_change_beliefs():
    def compute_belief():
        goals = {"a": shapely.box(3, 3, 4, 4), "b": shapely.box(0, 3, 1, 4)}
        observer = gw.Observer(gw.Scene(goals, obstacles=[shapely.box(1, 1, 2, 2)]), method="smc-imp", preset="paper")
        return [observer.update(step, (0.3 * step, 0.1 * step)) for step in range(3)][-1].probabilities

    expected = compute_belief()
    jax.config.update("jax_enable_x64", True)  # unlike the context manager, this also applies to other threads
    try:
        np.testing.assert_array_equal(compute_belief(), expected)
        assert jax.numpy.zeros(1).dtype == np.float64
    finally:
        jax.config.update("jax_enable_x64", False)
