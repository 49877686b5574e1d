"""Initial weights, and the weight tying that makes the network exactly equivariant to reflection.

A reflection acts on each layer's values as a signed permutation P. On hidden values it swaps the two halves. Using
W = (V + P_in V P_out) / 2 for free parameters V makes every layer commute with it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from goalward.forecasting.motion_prior import layout, network
from goalward.forecasting.motion_prior.history import FAST_LINE
from goalward.forecasting.motion_prior.network import NetworkWeights
from goalward.numerics.dense import BLOCK_WIDTH, DenseLayer

_SET_WIDTHS = {"neighbours": (32, 32, 32), "routes": (64, 64), "memory": (32, 32)}
_TRUNK_WIDTHS = (192, 160, 128)
_SYMMETRIC_MODE_COUNT = 4  # each is its own mirror image; the others are swapped in pairs
_OUTPUT_WIDTH = -(-network.VELOCITY_LOGITS.stop // BLOCK_WIDTH) * BLOCK_WIDTH


class Reflection(NamedTuple):
    """Maps values x to `signs * x[permutation]`."""

    permutation: np.ndarray
    signs: np.ndarray


def _reflect_features(feature_layout: layout.FeatureLayout) -> Reflection:
    signs = np.ones(feature_layout.size)
    signs[1 : 2 * feature_layout.vector_count : 2] = -1
    return Reflection(np.arange(len(signs)), signs)


def _reflect_hidden(width: int) -> Reflection:
    return Reflection(np.roll(np.arange(width), width // 2), np.ones(width))


def _concatenate(parts: list[Reflection]) -> Reflection:
    starts = np.cumsum([0] + [len(part.signs) for part in parts[:-1]])
    permutation = np.concatenate([part.permutation + start for part, start in zip(parts, starts, strict=True)])
    return Reflection(permutation, np.concatenate([part.signs for part in parts]))


def _reflect_outputs() -> Reflection:
    modes = np.arange(layout.MODE_COUNT)
    modes[_SYMMETRIC_MODE_COUNT:] ^= 1
    permutation = np.arange(_OUTPUT_WIDTH)
    signs = np.ones(_OUTPUT_WIDTH)
    for columns, order in (
        (network.COEFFICIENTS, np.append(0, modes + 1)),
        (network.SCALE_KNOTS, modes),
        (network.MODE_LOGITS, modes),
    ):
        permutation[columns] = permutation[columns].reshape(len(order), -1)[order].ravel()
    signs[network.COEFFICIENTS][1::2] = -1
    return Reflection(permutation, signs)


def _list_reflections() -> dict[str, list[Reflection]]:
    """Return, per perceptron, the reflection of its input and of each layer's output."""
    set_layouts = {"neighbours": layout.NEIGHBOUR_LAYOUT, "routes": layout.ROUTE_LAYOUT, "memory": layout.MEMORY_LAYOUT}
    reflections = {
        name: [_reflect_features(set_layouts[name]), *map(_reflect_hidden, widths)]
        for name, widths in _SET_WIDTHS.items()
    }
    trunk_inputs = [_reflect_features(layout.HISTORY_LAYOUT), _reflect_features(layout.RAY_LAYOUT)]
    trunk_inputs += [reflections[name][-1] for name in _SET_WIDTHS]
    reflections["trunk"] = [_concatenate(trunk_inputs), *map(_reflect_hidden, _TRUNK_WIDTHS), _reflect_outputs()]
    return reflections


_REFLECTIONS = _list_reflections()


def create_parameters(rng: np.random.Generator) -> NetworkWeights:
    """Return random free parameters. The modes start as a fan about constant velocity."""
    parts = {}
    for name, reflections in _REFLECTIONS.items():
        sizes = [len(reflection.signs) for reflection in reflections]
        parts[name] = [
            DenseLayer(rng.normal(0, np.sqrt(3 / inputs), (inputs, outputs)), np.zeros(outputs))
            for inputs, outputs in pairwise(sizes)
        ]
    output_layer = parts["trunk"][-1]
    output_layer.weights[:] *= 0.03
    mode_velocities = rng.normal(0, 0.3, (layout.MODE_COUNT, 1, 2))
    coefficients = output_layer.biases[network.COEFFICIENTS].reshape(network.TRAJECTORY_COUNT, -1, 2)
    coefficients[1:] = mode_velocities * np.linspace(0, 1, network.COEFFICIENT_COUNT)[:, None]
    output_layer.biases[network.VELOCITY_LOGITS][FAST_LINE] = 2
    output_layer.biases[network.OFFSET_LOGITS][-1] = 2
    return NetworkWeights(
        **{
            name: tuple(DenseLayer(*(array.astype(np.float32) for array in layer)) for layer in layers)
            for name, layers in parts.items()
        }
    )


def tie_weights(parameters: NetworkWeights) -> NetworkWeights:
    """Return the equivariant weights for free `parameters`."""
    parts = {}
    for name, reflections in _REFLECTIONS.items():
        layers = []
        for layer, inputs, outputs in zip(getattr(parameters, name), reflections, reflections[1:], strict=False):
            signs = np.outer(inputs.signs, outputs.signs).astype(np.float32)
            reflected_weights = layer.weights[inputs.permutation][:, outputs.permutation] * signs
            reflected_biases = layer.biases[outputs.permutation] * outputs.signs.astype(np.float32)
            layers.append(DenseLayer((layer.weights + reflected_weights) / 2, (layer.biases + reflected_biases) / 2))
        parts[name] = tuple(layers)
    return NetworkWeights(**parts)
