"""The log-linear floor cost and its maximum-entropy fit: the M step of the subgoal paper's equation 8.

Edge e has the cost c_e = c0_e exp(f_e . theta), for its features f_e and the coefficients theta, and a weight W_e
proportional to exp(-c_e). The paths from cell i to cell j have the total weight G[i, j], where G = (I - W)^-1. A
segment's probability is the product of its edge weights divided by G[i, j] (equation 13).
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial import KDTree

from goalward.learning.irl.layers import Layer
from goalward.model.floor_cost import FloorCost
from goalward.model.grid_field import GridField
from goalward.subgoals.likelihoods.cell_graph import NEIGHBOUR_COUNT, CellGraph
from goalward.subgoals.likelihoods.normaliser import MIN_GREEN_VALUE, MaxEntNormaliser
from goalward.support.types import Array

MAX_FIELD_CELLS = 40_000
_HARMONIC_COUNT = 3  # 1, cos(heading) and sin(heading)
_MAX_LOG_COST_FACTOR = 10
_STORED_DECIMALS = 2


class CostModelParameters(NamedTuple):
    """The constants of the cost model and of its optimiser."""

    base_cost: float = 2.0
    """The cost c0 with all coefficients at 0, in nats per cell side."""
    basis_spacing: float = 2.0
    """Distance between the Gaussian radial basis functions, in cell sides."""
    basis_std: float = 1.4
    """Their standard deviation, in cell sides."""
    basis_radius: float = 3
    """Distance at which they are truncated, in standard deviations."""
    intercept_prior_std: float = 1.0
    layer_prior_std: float = 0.7
    isotropic_prior_std: float = 0.07
    directional_prior_std: float = 0.025
    """The standard deviations of the zero-mean Gaussian priors on the four kinds of coefficient."""
    subcell_count: int = 3
    """Points per cell side at which layers are averaged and the result is stored."""
    curvature_factor: float = 0.2
    """Factor on the diagonal estimate of the log likelihood's curvature, which preconditions the optimiser."""
    max_iteration_count: int = 6
    """L-BFGS iterations per M step."""
    relative_tolerance: float = 1e-5
    """Relative change of the objective at which L-BFGS stops."""
    max_stored_log_factor: float = 3
    """Bound on the absolute log ratio of the stored cost to the mean cost."""
    heading_model_weight: float = 0.35
    """Fraction of the cost that the lattice applies. Paths on cells have no momentum, so they need higher costs."""


COST_MODEL = CostModelParameters()


class FloorCostModel:
    """Edge costs as a function of a coefficient vector.

    The vector holds an intercept, one coefficient per layer, and then, for each of the harmonics 1, cos(heading) and
    sin(heading), one coefficient per radial basis function.
    """

    def __init__(self, cells: CellGraph, layers: Mapping[str, Layer]) -> None:
        self.cells = cells
        self.edge_count = len(cells.edge_sources)
        self._layers = layers
        self._cell_size = cells.graph.cell
        self._base_costs = COST_MODEL.base_cost * cells.edge_lengths / self._cell_size
        self._basis_centres = _compute_basis_centres(cells.graph.position, self._cell_size)

        layer_values = _average_layers(layers, cells.graph.position, self._cell_size)
        self._layer_means = layer_values.mean(1)
        self._layer_ranges = np.ptp(layer_values, axis=1)
        self._layer_ranges[self._layer_ranges == 0] = 1.0
        self._features = self._build_features((layer_values.T - self._layer_means) / self._layer_ranges)
        self._transposed_features = self._features.T.tocsr()

        basis_count = len(self._basis_centres)
        self.prior_stds = np.concatenate(
            [
                [COST_MODEL.intercept_prior_std],
                np.full(len(layers), COST_MODEL.layer_prior_std),
                np.full(basis_count, COST_MODEL.isotropic_prior_std),
                np.full(2 * basis_count, COST_MODEL.directional_prior_std),
            ]
        )

    def compute_costs(self, coefficients: Array) -> Array:
        """Return c [edge] in nats."""
        log_factors = (self._features @ coefficients).clip(max=_MAX_LOG_COST_FACTOR)
        return self._base_costs * np.exp(log_factors)

    def compute_log_weights(self, costs: Array) -> Array:
        """Return log W [edge] for the `costs` [edge]."""
        return np.log(self.cells.edge_fractions / NEIGHBOUR_COUNT) - costs

    def compute_green_matrix(self, log_weights: Array) -> Array:
        """Return G [start cell, end cell] for the `log_weights` [edge]."""
        return MaxEntNormaliser(self.cells, np.exp(log_weights)).compute_green_matrix()

    def compute_log_prior(self, coefficients: Array) -> float:
        """Return the Gaussian log prior, up to a constant."""
        return float(-0.5 * ((coefficients / self.prior_stds) ** 2).sum())

    def compute_objective(
        self, coefficients: Array, edge_counts: Array, pair_counts: sparse.coo_array
    ) -> tuple[float, Array]:
        """Return sum_e n_e log W_e - sum_ij Q[i, j] log G[i, j] + log prior, and its gradient.

        The derivative by log c_e is (m_e - n_e) c_e, where the edge from cell s to cell t has the expected count
        m_e = sum_ij Q[i, j] G[i, s] W_e G[t, j] / G[i, j].

        Args:
            coefficients: theta.
            edge_counts: n [edge], the observed traversals.
            pair_counts: Q [start cell, end cell], the expected number of segments between two cells.
        """
        costs = self.compute_costs(coefficients)
        log_weights = self.compute_log_weights(costs)
        green = self.compute_green_matrix(log_weights)
        normalisers = green[pair_counts.coords]
        value = edge_counts @ log_weights - pair_counts.data @ np.log(normalisers)
        value += self.compute_log_prior(coefficients)

        ratios = pair_counts.data / normalisers * (normalisers > MIN_GREEN_VALUE)
        ratio_matrix = sparse.csr_array((ratios, pair_counts.coords), pair_counts.shape)
        forward_weights = (ratio_matrix.T @ green).T  # [cell, end cell]
        path_weights = np.einsum("ej,ej->e", forward_weights[self.cells.edge_sources], green[self.cells.edge_targets])
        expected_counts = path_weights * np.exp(log_weights)
        likelihood_gradient = self._transposed_features @ ((expected_counts - edge_counts) * costs)
        return float(value), likelihood_gradient - coefficients / self.prior_stds**2

    def optimize_coefficients(
        self, coefficients: Array, edge_counts: Array, pair_counts: sparse.coo_array, *, is_intercept_only: bool
    ) -> Array:
        """Return `coefficients` after a few L-BFGS iterations on `compute_objective`, which never decreases."""
        likelihood_curvatures = self._transposed_features**2 @ (edge_counts * self.compute_costs(coefficients))
        curvatures = COST_MODEL.curvature_factor * likelihood_curvatures + self.prior_stds**-2
        step_scales = curvatures**-0.5
        if is_intercept_only:
            step_scales[1:] = 0

        def compute_loss(step: Array) -> tuple[float, Array]:
            value, gradient = self.compute_objective(coefficients + step_scales * step, edge_counts, pair_counts)
            return -value, -step_scales * gradient

        options = {"maxiter": COST_MODEL.max_iteration_count, "ftol": COST_MODEL.relative_tolerance}
        result = minimize(compute_loss, np.zeros_like(coefficients), jac=True, method="L-BFGS-B", options=options)
        return coefficients + step_scales * result.x

    def build_floor_cost(self, coefficients: Array, edge_counts: Array) -> FloorCost:
        """Return the cost in nats/m, less its geometric mean over the traversals `edge_counts`, on a finer grid."""
        grid_spacing = self._cell_size / COST_MODEL.subcell_count
        grid = GridField.from_points(self.cells.graph.position, grid_spacing, MAX_FIELD_CELLS, _HARMONIC_COUNT)
        intercept = coefficients[0]
        layer_weights = coefficients[1 : 1 + len(self._layers)] / self._layer_ranges
        basis_weights = coefficients[1 + len(self._layers) :].reshape(_HARMONIC_COUNT, -1)
        log_terms = self._evaluate_basis(grid.nodes) @ basis_weights.T  # [node, harmonic]
        for layer, weight, mean in zip(self._layers.values(), layer_weights, self._layer_means, strict=True):
            log_terms[:, 0] += weight * (layer(grid.nodes) - mean)

        mean_log_factor = np.average(self._features @ coefficients, weights=edge_counts)
        mean_cost = COST_MODEL.base_cost / self._cell_size * np.exp(mean_log_factor)
        bound = COST_MODEL.max_stored_log_factor
        factors = np.exp((intercept + log_terms[:, 0] - mean_log_factor).clip(-bound, bound))
        # The directional terms are small, so their exponential is linearised.
        extra_costs = mean_cost * np.column_stack([factors - 1, factors[:, None] * log_terms[:, 1:]])
        values = extra_costs.reshape(grid.values.shape).round(_STORED_DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
        layer_costs = mean_cost * np.expm1(layer_weights * self._layer_ranges) / self._layer_ranges
        costs_by_layer = dict(zip(self._layers, layer_costs.tolist(), strict=True))
        return FloorCost(replace(grid, values=values), costs_by_layer, COST_MODEL.heading_model_weight)

    def _build_features(self, layer_values: Array) -> sparse.csr_array:
        """Return f [edge, coefficient], given the standardised `layer_values` [cell, layer]."""
        cells = self.cells
        constant = np.ones(self.edge_count)
        blocks = [sparse.csr_array(np.column_stack([constant, cells.average_over_edges(layer_values)]))]
        basis_values = cells.average_over_edges(self._evaluate_basis(cells.graph.position))
        for harmonic in (constant, np.cos(cells.edge_headings), np.sin(cells.edge_headings)):
            blocks.append(basis_values * harmonic[:, None])
        return sparse.hstack(blocks, format="csr")

    def _evaluate_basis(self, points: Array) -> sparse.csr_array:
        """Return the radial basis functions at `points`, as [point, basis function]."""
        std = COST_MODEL.basis_std * self._cell_size
        centre_tree = KDTree(self._basis_centres)
        pairs = KDTree(points).sparse_distance_matrix(centre_tree, COST_MODEL.basis_radius * std, output_type="ndarray")
        values = np.exp(-0.5 * (pairs["v"] / std) ** 2)
        return sparse.csr_array((values, (pairs["i"], pairs["j"])), (len(points), len(self._basis_centres)))


def _compute_basis_centres(cell_centres: Array, cell_size: float) -> Array:
    """Return the nodes of a coarser grid that are nearest to some cell, as [basis function, axis]."""
    origin = cell_centres.min(0)
    spacing = COST_MODEL.basis_spacing * cell_size
    grid_indices = np.unique(np.round((cell_centres - origin) / spacing), axis=0)
    return grid_indices * spacing + origin


def _average_layers(layers: Mapping[str, Layer], cell_centres: Array, cell_size: float) -> Array:
    """Return the mean of each layer within each cell, as [layer, cell]."""
    subcell_count = COST_MODEL.subcell_count
    indices = np.arange(subcell_count) - (subcell_count - 1) / 2
    offsets = cell_size * np.array([(x, y) for x in indices for y in indices]) / subcell_count
    points = (cell_centres[:, None] + offsets).reshape(-1, 2)
    means = np.empty((len(layers), len(cell_centres)))
    for index, layer in enumerate(layers.values()):
        means[index] = layer(points).reshape(len(cell_centres), -1).mean(1)
    return means
