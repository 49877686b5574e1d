"""A planar field that is interpolated bilinearly between the nodes of a square grid."""

from dataclasses import dataclass

import numpy as np

from goalward.support.errors import GoalwardError
from goalward.support.types import Array

_MARGIN_NODE_COUNT = 3  # per axis: the last node, and a margin of one cell on each side
_MIN_NODE_LIMIT = 25
_CELL_GROWTH_FACTOR = 1.1
_LAST_CELL_OFFSET = 1.000001  # keeps a point on the upper edge inside the last cell


@dataclass(frozen=True, eq=False)
class GridField:
    """Values at the nodes of a square grid. Outside the grid, the value at the nearest edge applies.

    Args:
        origin: The (x, y) of the node in row 0 and column 0, in metres.
        cell: The distance between neighbouring nodes, in metres.
        values: [row, column, ...], with at least 2 rows and 2 columns.
    """

    origin: tuple[float, float]
    cell: float
    values: Array

    def __post_init__(self) -> None:
        if self.values.ndim < 2 or min(self.values.shape[:2]) < 2:
            raise GoalwardError(
                f"A grid field has shape {list(self.values.shape)}; expected at least 2 rows and 2 columns."
            )
        if not self.cell > 0:
            raise GoalwardError(f"A grid field has a cell size of {self.cell}; expected a value greater than 0.")

    @classmethod
    def from_points(cls, points: Array, cell: float, max_node_count: float, *channel_shape: int) -> GridField:
        """Return a field of zeros that covers the points with a margin of one cell.

        Args:
            points: [point, axis] in metres.
            cell: The node spacing in metres. It is increased until the grid satisfies `max_node_count`.
            max_node_count: The upper bound on rows times columns.
            channel_shape: The shape of the value at each node.
        """
        extent = np.ptp(points[:, :2], axis=0)
        node_limit = max(max_node_count, _MIN_NODE_LIMIT)
        while (extent / cell + (_MARGIN_NODE_COUNT + 1)).prod() > node_limit:
            cell *= _CELL_GROWTH_FACTOR
        column_count, row_count = np.ceil(extent / cell).astype(int) + _MARGIN_NODE_COUNT
        x, y = (points[:, :2].min(0) - cell).tolist()
        return cls((x, y), float(cell), np.zeros((row_count, column_count, *channel_shape)))

    @property
    def nodes(self) -> Array:
        """[node, axis]: the positions of the nodes in metres, in row-major order."""
        rows_and_columns = np.indices(self.values.shape[:2]).reshape(2, -1).T
        return rows_and_columns[:, ::-1] * self.cell + self.origin

    def compute_bilinear_weights(self, points: Array) -> tuple[Array, Array]:
        """Return the indices and the weights, each [point, 4], of the nodes around `points` [point, axis]."""
        row_count, column_count = self.values.shape[:2]
        upper_bound = (column_count - _LAST_CELL_OFFSET, row_count - _LAST_CELL_OFFSET)
        grid_coordinates = ((points[:, :2] - self.origin) / self.cell).clip(0, upper_bound)
        columns, rows = grid_coordinates.astype(np.int64).T
        x_fraction, y_fraction = (grid_coordinates % 1).T
        weights = np.column_stack(
            [
                (1 - x_fraction) * (1 - y_fraction),
                x_fraction * (1 - y_fraction),
                (1 - x_fraction) * y_fraction,
                x_fraction * y_fraction,
            ]
        )
        first_nodes = rows * column_count + columns
        corner_offsets = np.array([0, 1, column_count, column_count + 1])
        return first_nodes[:, None] + corner_offsets, weights

    def interpolate_values(self, points: Array) -> Array:
        """Return the field's values [point, ...] at `points` [point, axis], which are in metres."""
        node_indices, weights = self.compute_bilinear_weights(points)
        node_values = self.values.reshape(-1, *self.values.shape[2:])
        return np.einsum("pc,pc...->p...", weights, node_values[node_indices])
