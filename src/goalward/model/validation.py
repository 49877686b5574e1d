"""Checks of a model's arrays. Kernels do not check their indices, so every shape is checked on construction."""

from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_MAGNITUDE = 1e12
MIN_PROBABILITY = 1e-30


def validate_array(name: str, values: Array, shape: tuple[int | None, ...], minimum: float = -MAX_MAGNITUDE) -> None:
    """Raise `GoalwardError` unless `values` has the expected shape and lies in [`minimum`, MAX_MAGNITUDE).

    Args:
        name: The array's path in the model, for the message.
        values: The array to check.
        shape: The expected shape, in which None matches any size above 0.
        minimum: The smallest valid value.
    """
    if not _has_shape(values, shape):
        expected_sizes = ", ".join("any" if size is None else str(size) for size in shape)
        raise GoalwardError(f"{name} has shape {list(values.shape)}; expected [{expected_sizes}].")
    is_in_range = (values >= minimum) & (values < MAX_MAGNITUDE)
    if not is_in_range.all():
        invalid_value = values[~is_in_range][0]
        raise GoalwardError(f"{name} contains {invalid_value:g}; expected {minimum:g} to {MAX_MAGNITUDE:g}.")


def _has_shape(values: Array, shape: tuple[int | None, ...]) -> bool:
    if values.ndim != len(shape):
        return False
    for size, expected_size in zip(values.shape, shape, strict=True):
        is_match = size > 0 if expected_size is None else size == expected_size
        if not is_match:
            return False
    return True
