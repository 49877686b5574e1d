"""The motion prior's network. It runs on NumPy arrays for inference, and on JAX arrays for training.

Each set is encoded element by element and pooled by attention. A perceptron maps the pooled sets, the history and
the rays to 21 trajectories: a point forecast and 20 modes. Each is a shared constant-velocity trajectory plus an
offset and the integral of a piecewise linear velocity.
"""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from goalward.forecasting.motion_prior.layout import (
    MODE_COUNT,
    OFFSET_CANDIDATE_COUNT,
    STEP_TIMES,
    TRAJECTORY_COUNT,
    VELOCITY_CANDIDATE_COUNT,
    ElementSet,
    Features,
    Prediction,
)
from goalward.numerics.attention import MAX_LOGIT, apply_attention
from goalward.numerics.dense import DenseLayer, apply_dense_layer
from goalward.support.types import Array

_VELOCITY_KNOT_TIMES = (0.0, 0.7, 1.5, 2.5, 3.6, 4.8)
_SCALE_KNOT_TIMES = (0.0, 0.8, 2.4, 4.8)
_MIN_SCALE = 0.008  # keeps the density finite for exactly repeated positions

COEFFICIENT_COUNT = 1 + len(_VELOCITY_KNOT_TIMES)
SCALE_KNOT_COUNT = len(_SCALE_KNOT_TIMES)

# The columns of the last layer. All but the coefficients are exponentiated.
COEFFICIENTS = slice(0, TRAJECTORY_COUNT * COEFFICIENT_COUNT * 2)
SCALE_KNOTS = slice(COEFFICIENTS.stop, COEFFICIENTS.stop + MODE_COUNT * SCALE_KNOT_COUNT)
MODE_LOGITS = slice(SCALE_KNOTS.stop, SCALE_KNOTS.stop + MODE_COUNT)
OFFSET_LOGITS = slice(MODE_LOGITS.stop, MODE_LOGITS.stop + OFFSET_CANDIDATE_COUNT)
VELOCITY_LOGITS = slice(OFFSET_LOGITS.stop, OFFSET_LOGITS.stop + VELOCITY_CANDIDATE_COUNT)


class NetworkWeights(NamedTuple):
    neighbours: tuple[DenseLayer, ...]
    routes: tuple[DenseLayer, ...]
    memory: tuple[DenseLayer, ...]
    trunk: tuple[DenseLayer, ...]


class Backend(NamedTuple):
    """An array library, and its implementations of `apply_dense_layer` and `apply_attention`."""

    xp: ModuleType
    apply_layer: Callable[[DenseLayer, Array, bool], Array]
    apply_attention: Callable[[Array, Array, float], Array]


NUMPY_BACKEND = Backend(np, apply_dense_layer, apply_attention)


def _build_hat_basis(knot_times: tuple[float, ...], times: Array) -> Array:
    """Return the weights [knot, time] of linear interpolation."""
    return np.array([np.interp(times, knot_times, row) for row in np.eye(len(knot_times))])


def _build_position_basis() -> Array:
    """Return [(coefficient, axis), (step, axis)], which maps an offset and velocity knots to positions."""
    fine_times = np.arange(0.005, STEP_TIMES[-1], 0.01)
    is_elapsed = fine_times[:, None] < STEP_TIMES
    integrals = 0.01 * _build_hat_basis(_VELOCITY_KNOT_TIMES, fine_times) @ is_elapsed
    return np.kron(np.vstack([np.full(len(STEP_TIMES), 0.1), integrals]), np.eye(2)).astype(np.float32)


_POSITION_BASIS = _build_position_basis()
_SCALE_BASIS = (_build_hat_basis(_SCALE_KNOT_TIMES, STEP_TIMES) * (0.03 + 0.05 * STEP_TIMES)).astype(np.float32)
_LINE_BASIS = np.kron([np.ones(len(STEP_TIMES)), STEP_TIMES], np.eye(2)).astype(np.float32)  # offset and velocity


def run_network(weights: NetworkWeights, features: Features, backend: Backend = NUMPY_BACKEND) -> Prediction:
    """Return the prediction for a batch of tracks."""
    xp = backend.xp
    track_count = len(features.history)
    inputs = [
        features.history,
        features.rays,
        _pool_set(weights.neighbours, features.neighbours, track_count, backend),
        _pool_set(weights.routes, features.routes, track_count, backend),
        _pool_set(weights.memory, features.memory, track_count, backend),
    ]
    outputs = _apply_perceptron(weights.trunk, xp.concatenate(inputs, axis=1), backend)
    logits = xp.maximum(outputs, -MAX_LOGIT)

    offset = backend.apply_attention(logits[:, OFFSET_LOGITS].copy(), features.offset_candidates, 0.0)
    velocity = backend.apply_attention(logits[:, VELOCITY_LOGITS].copy(), features.velocity_candidates, 0.0)
    line = xp.concatenate([offset, velocity], axis=1)[:, None] @ _LINE_BASIS
    coefficients = outputs[:, COEFFICIENTS].reshape(track_count, TRAJECTORY_COUNT, 2 * COEFFICIENT_COUNT)
    trajectories = coefficients @ _POSITION_BASIS + line

    exponentials = xp.exp(xp.minimum(logits, MAX_LOGIT))
    scale_knots = exponentials[:, SCALE_KNOTS].reshape(track_count, MODE_COUNT, SCALE_KNOT_COUNT)
    return Prediction(
        trajectories.reshape(track_count, TRAJECTORY_COUNT, len(STEP_TIMES), 2),
        scale_knots @ _SCALE_BASIS + _MIN_SCALE,
        exponentials[:, MODE_LOGITS].copy(),
    )


def _apply_perceptron(layers: tuple[DenseLayer, ...], values: Array, backend: Backend) -> Array:
    for layer in layers[:-1]:
        values = backend.apply_layer(layer, values, True)
    return backend.apply_layer(layers[-1], values, False)


def _pool_set(layers: tuple[DenseLayer, ...], items: ElementSet | None, track_count: int, backend: Backend) -> Array:
    """Return sum(a e) / (1 + sum(a)) over the encoded elements e. The 1 is a null element, so a set may be empty.

    log a is the element's bias plus two of its encoded values, which a reflection swaps.
    """
    width = len(layers[-1].biases)
    if items is None:
        return backend.xp.zeros((track_count, width), np.float32)
    _, element_count, feature_count = items.elements.shape
    encoded = _apply_perceptron(layers, items.elements.reshape(-1, feature_count), backend)
    encoded = encoded.reshape(track_count, element_count, width)
    logits = encoded[:, :, 0] + encoded[:, :, width // 2] + items.attention_biases
    return backend.apply_attention(logits, encoded, 1.0)
