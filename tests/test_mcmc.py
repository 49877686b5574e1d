"""The Metropolis-Hastings moves on paths."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.density import PathDensity
from goalward.planning.trajectory.resampling import resample_on_device
from goalward.planning.trajectory.smc.mcmc import MoveNoise, apply_langevin_move, apply_newton_moves

PATH_COUNT = 40_000
STATISTICS = [
    lambda paths: paths[:, 1:4],
    lambda paths: paths[:, 1:4] ** 2,
    lambda paths: paths[0, 1] * paths[1, 3],
]


def compute_point_potential(points, _):
    return 3 * (points[0] + 0.5 * points[1] - 0.2).clip(min=0) + 0.5 * jnp.sin(2 * points[1])


@pytest.mark.parametrize("apply_move", [apply_langevin_move, apply_newton_moves])
def test_move_leaves_asymmetric_density_invariant(apply_move):
    bridge = BrownianBridge.from_variances(np.array([1.5, 1, 0.5, 1, 0]))
    density = PathDensity(
        bridge=bridge,
        mean_path=jnp.zeros((2, 6, 1)),
        precision=2.0,
        point_potential=compute_point_potential,
        step_potential=lambda starts, ends: 0.7 * (ends[0] - starts[1]).clip(min=0),
        path_potential=lambda paths: (paths[0, 1] * paths[1, 3]).clip(min=0) * 2,
    )
    # Importance resampling from the bridge gives reference samples that do not depend on the moves.
    white_noise = jax.random.normal(jax.random.key(0), (2, 5, 40 * PATH_COUNT))
    bridge_samples = bridge.covariance_factor @ white_noise / density.precision**0.5
    weights = jnp.exp(-density.compute_potential(bridge_samples))
    initial_paths = bridge_samples[..., resample_on_device(weights, PATH_COUNT, 0.5)]

    @jax.jit
    def move_paths(key, paths):
        return apply_move(MoveNoise.from_key(key, paths.shape), density, paths)

    final_paths = initial_paths
    for seed in range(1, 26):
        final_paths = move_paths(jax.random.key(seed), final_paths)

    assert abs(np.corrcoef(final_paths[0, 2], initial_paths[0, 2])[0, 1]) < 0.3
    for statistic in STATISTICS:
        expected = np.asarray(statistic(initial_paths))
        actual = np.asarray(statistic(final_paths))
        standard_errors = expected.std(-1) * (2 / PATH_COUNT) ** 0.5
        assert (abs(actual.mean(-1) - expected.mean(-1)) < 4.5 * standard_errors).all()
