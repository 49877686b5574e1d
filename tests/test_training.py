"""The training code runs the same network on the same features as inference."""

import jax
import numpy as np
import pytest
from forecast_helpers import sample_arc

from goalward.forecasting.motion_prior.network import run_network
from goalward.forecasting.motion_prior.weights import WEIGHTS_PATH, get_weights, load_weights
from training.examples import create_examples, load_examples, map_arrays, save_examples
from training.optimization import JAX_BACKEND, TrainingParameters, compute_loss, train_network
from training.recordings import RECORDING_NAMES, Recording
from training.symmetry import create_parameters


@pytest.fixture(scope="module")
def examples(scene):
    times, positions = sample_arc(duration=12)
    track_indices = np.arange(4).repeat(len(times))
    all_positions = np.tile(positions, (4, 1)) + 0.4 * track_indices[:, None]
    recording = Recording("arcs", track_indices, np.tile(times, 4) + 3 * track_indices, all_positions, scene, 1)
    return create_examples(recording, 300, np.random.default_rng(0))


def test_jax_and_numpy_backends_agree(examples):
    features = map_arrays(lambda array: array.astype(np.float32), examples.features)
    for items in (features.neighbours, features.routes, features.memory):
        assert (items.attention_biases > -100).any()
    expected = jax.jit(lambda weights: run_network(weights, features, JAX_BACKEND))(load_weights(WEIGHTS_PATH))
    for actual_array, expected_array in zip(run_network(get_weights(), features), expected, strict=True):
        np.testing.assert_allclose(actual_array, expected_array, rtol=1e-3, atol=1e-3)


def test_training_reduces_loss(examples):
    settings = TrainingParameters(step_count=250, batch_size=16)
    get_loss = jax.jit(lambda weights: compute_loss(weights, examples, settings)[1]["point"])
    weights = train_network(examples, np.ones(len(examples.targets)), settings, np.random.default_rng(0))
    assert get_loss(weights) < 0.6 * get_loss(create_parameters(np.random.default_rng(0)))


def test_examples_survive_saving(examples, tmp_path):
    save_examples(examples, tmp_path / "examples.npz")
    map_arrays(np.testing.assert_array_equal, load_examples(tmp_path / "examples.npz"), examples)


def test_stanford_sites_are_not_training_data():
    assert not {"bookstore", "nexus", "roundabout"} & set(RECORDING_NAMES)
