"""The file that holds the network's weights. `python -m training` writes it."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from goalward.forecasting.motion_prior.network import NetworkWeights
from goalward.numerics.dense import DenseLayer, pack_layer
from goalward.support.files import write_atomically

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")


def get_weights() -> NetworkWeights:
    """Return the weights at `WEIGHTS_PATH`, which are read and packed once."""
    return _load_packed_weights(WEIGHTS_PATH)


@cache
def _load_packed_weights(path: Path) -> NetworkWeights:
    return NetworkWeights(*(tuple(map(pack_layer, layers)) for layers in load_weights(path)))


def load_weights(path: Path) -> NetworkWeights:
    """Each array is one layer, named `<part>.<index>`: its weights, with its biases as the last row."""
    parts: dict[str, list[DenseLayer]] = {part: [] for part in NetworkWeights._fields}
    with np.load(path) as arrays:
        for name in sorted(arrays):
            matrix = arrays[name].astype(np.float32)
            parts[name.partition(".")[0]].append(DenseLayer(matrix[:-1], matrix[-1]))
    return NetworkWeights(**{part: tuple(layers) for part, layers in parts.items()})


def save_weights(weights: NetworkWeights, path: Path) -> None:
    """Write `weights` to a `.npz` file."""
    arrays: dict[str, Any] = {
        f"{part}.{index}": np.vstack([layer.weights, layer.biases]).astype(np.float32)
        for part, layers in weights._asdict().items()
        for index, layer in enumerate(layers)
    }
    with write_atomically(path) as temporary_path:
        np.savez_compressed(temporary_path, **arrays)
