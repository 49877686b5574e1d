"""A dense layer for small neural networks.

Each row is summed in one fixed order, so a result does not depend on the batch that it is computed in. BLAS gives no
such guarantee, and its threads would compete with the caller's.
"""

from typing import NamedTuple

import numpy as np

from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import kernel
from goalward.numerics.simd import SIMD_WIDTH, allocate_aligned_zeros, load_vector, store_vector
from goalward.support.types import Array

BLOCK_WIDTH = 4 * SIMD_WIDTH
"""A layer's output size must be a multiple of this."""


class DenseLayer(NamedTuple):
    weights: Array
    """[input, output] in float32, or [block, input, output in the block] after `pack_layer`."""
    biases: Array
    """[output] in float32."""


def pack_layer(layer: DenseLayer) -> DenseLayer:
    """Return the layer with its weights in the order in which `apply_dense_layer` reads them."""
    blocks = layer.weights.reshape(len(layer.weights), -1, BLOCK_WIDTH).swapaxes(0, 1)
    weights = allocate_aligned_zeros(blocks.shape)
    weights[:] = blocks
    return DenseLayer(weights, layer.biases)


def apply_dense_layer(layer: DenseLayer, inputs: Array, is_activated: bool) -> Array:
    """Return y = `inputs` [row, input] @ weights + biases, or its hard swish y * clip(y / 6 + 1/2, 0, 1).

    `layer` must be packed, and `inputs` must be contiguous float32.
    """
    outputs = np.empty((len(inputs), len(layer.biases)), np.float32)
    _multiply_rows(layer.weights, layer.biases, inputs, is_activated, outputs)
    return outputs


@TypedKernel
@kernel
def _multiply_rows(weights: Array, biases: Array, inputs: Array, is_activated: bool, outputs: Array) -> None:
    for block in range(len(weights)):
        start = block * BLOCK_WIDTH
        for row in range(len(inputs)):
            # Four independent sums hide the latency of an addition.
            first = load_vector(biases, (start,))
            second = load_vector(biases, (start + SIMD_WIDTH,))
            third = load_vector(biases, (start + 2 * SIMD_WIDTH,))
            fourth = load_vector(biases, (start + 3 * SIMD_WIDTH,))
            for column in range(inputs.shape[1]):
                value = inputs[row, column]
                first += load_vector(weights, (block, column, 0)) * value
                second += load_vector(weights, (block, column, SIMD_WIDTH)) * value
                third += load_vector(weights, (block, column, 2 * SIMD_WIDTH)) * value
                fourth += load_vector(weights, (block, column, 3 * SIMD_WIDTH)) * value
            for part, total in enumerate((first, second, third, fourth)):
                if is_activated:
                    total = total * min(max(total * (1 / 6) + 0.5, 0), 1)
                store_vector(outputs, (row, start + part * SIMD_WIDTH), total)
