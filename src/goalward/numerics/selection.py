"""Selection of the k smallest values inside a kernel."""

from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array


@inline_kernel
def insert_candidate(best_values: Array, best_indices: Array, value: float, index: int) -> None:
    """Insert a candidate into `best_values`, which is in ascending order, if it is smaller than the last of them."""
    position = len(best_values) - 1
    if not value < best_values[position]:
        return
    while position > 0 and value < best_values[position - 1]:
        best_values[position] = best_values[position - 1]
        best_indices[position] = best_indices[position - 1]
        position -= 1
    best_values[position] = value
    best_indices[position] = index
