"""The normaliser of the maximum-entropy distribution over paths (equation 13 of the paper).

A path's weight is the product of its edges' weights W[i, j]. The total weight of all paths from cell i to cell j is

    G[i, j], for the Green's matrix G = I + W + W² + ... = (I - W)^-1,

and that of the paths that end on first reaching j is Z(i, j) = G[i, j] / G[j, j].

I - W is diagonally dominant, so it is factorised without pivoting. No terms cancel, and the smallest entries of G
keep their relative precision.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from goalward.subgoals.likelihoods.cell_graph import CellGraph
from goalward.support.types import Array

MIN_GREEN_VALUE = 1e-280  # guards logarithms and divisions where no path exists
_RIGHT_HAND_SIDE = 1e150  # centres a solution in the range of float64


class MaxEntNormaliser:
    """Sums over all paths on `cells`, for `edge_weights` [edge] that sum to less than 1 per source cell."""

    def __init__(self, cells: CellGraph, edge_weights: Array) -> None:
        self._cell_count = len(cells)
        self._edge_indices = (cells.edge_sources, cells.edge_targets)
        self._edge_weights = edge_weights

    @cached_property
    def weight_matrix(self) -> sparse.csr_array:
        """W, as [source cell, target cell]."""
        return sparse.csr_array((self._edge_weights, self._edge_indices), (self._cell_count, self._cell_count))

    def compute_green_matrix(self) -> Array:
        """Return all of G as [start cell, end cell], by a dense solve that suits up to about a thousand cells."""
        system = np.eye(self._cell_count)
        system[self._edge_indices] = -self._edge_weights
        # The transpose is in LAPACK's column-major order, and is diagonally dominant by columns.
        _, _, transposed_green, _ = linalg.lapack.dgesv(
            system.T, np.eye(self._cell_count), overwrite_a=True, overwrite_b=True
        )
        return transposed_green.T.clip(MIN_GREEN_VALUE)

    def compute_log_partition(self, end_cell: int) -> Array:
        """Return [start cell]: log Z(start, `end_cell`), or -inf where no path exists, by a sparse solve."""
        right_hand_side = np.zeros(self._cell_count)
        right_hand_side[end_cell] = _RIGHT_HAND_SIDE
        green_column = self._sparse_factorisation.solve(right_hand_side)
        with np.errstate(divide="ignore"):
            return np.log(green_column) - math.log(green_column[end_cell])

    @cached_property
    def _sparse_factorisation(self) -> Any:
        system = sparse.eye_array(self._cell_count) - self.weight_matrix
        return splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
