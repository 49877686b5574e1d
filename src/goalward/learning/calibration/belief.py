"""The fit of the belief correction b' = softmax(exponent * log b + f(x, y, heading)).

Each goal's f has a Gaussian-process prior, whose covariance is a product of squared-exponential kernels in x, y and
the heading. The fit is a maximum a posteriori multinomial logistic regression in whitened coefficients.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from goalward.learning.calibration.evaluation import EVALUATION, compute_log_beliefs
from goalward.learning.calibration.features import HEADING_BIN_COUNT, MotionFeatures
from goalward.model.corrections import CorrectionParameters
from goalward.model.grid_field import GridField
from goalward.support.types import Array

MAX_TABLE_SIZE = 1_500_000
_STORED_DECIMALS = 2


class CorrectionFitParameters(NamedTuple):
    """The constants of the prior and of the optimiser."""

    prior_std: float = 3.0
    """Of f, in nats."""
    length_scale: float = 2.5
    """Of the kernels in x and y, in arrival radii."""
    min_length_scale: float = 1.5
    """Lower bound on that length scale, in grid cells."""
    heading_scale: float = 0.6
    """Length scale of the kernel in the heading, in radians."""
    min_relative_eigenvalue: float = 0.01
    """Fraction of a kernel's largest eigenvalue below which its eigenvectors are dropped."""
    exponent_prior_std: float = 0.3
    """Of the exponent, whose prior mean is 1."""
    min_exponent: float = 0.2
    """Lower bound on the fitted exponent."""
    segment_weight: float = 1.0
    """Total weight of one segment's samples, in independent observations."""
    max_iteration_count: int = 40
    """L-BFGS iterations."""
    relative_tolerance: float = 1e-4
    """Relative change of the loss at which L-BFGS stops."""


CORRECTION_FIT = CorrectionFitParameters()


class CorrectionProblem:
    """The negative log posterior of a correction. Coefficient 0 determines the exponent, and the others determine f.

    Args:
        beliefs: The uncorrected beliefs, as [goal + 1, sample] with `other` last.
        features: The motion features of the same samples.
        true_goals: [sample].
        arrival_radius: The agent's, in metres. It is the grid spacing, unless the table would exceed MAX_TABLE_SIZE.
    """

    def __init__(self, beliefs: Array, features: MotionFeatures, true_goals: Array, arrival_radius: float) -> None:
        self._log_beliefs = compute_log_beliefs(beliefs)
        self._true_goals = true_goals
        self._goal_count = self._log_beliefs.shape[1]
        max_node_count = MAX_TABLE_SIZE / HEADING_BIN_COUNT / self._goal_count
        self._grid = GridField.from_points(
            features.anchor_position, arrival_radius, max_node_count, HEADING_BIN_COUNT, self._goal_count
        )
        self._interpolation_matrix = _build_interpolation_matrix(self._grid, features)
        self._prior_factors = _compute_prior_factors(self._grid, arrival_radius)
        self._whitened_shape = (*(factor.shape[1] for factor in self._prior_factors), self._goal_count)
        self.coefficient_count = 1 + math.prod(self._whitened_shape)

    def compute_loss(self, coefficients: Array) -> tuple[float, Array]:
        """Return the weighted cross-entropy plus |coefficients|² / 2, and its gradient."""
        table = self._compute_table(coefficients)
        logit_offsets = self._interpolation_matrix @ table.reshape(-1, self._goal_count)
        logits = _compute_exponent(coefficients) * self._log_beliefs + logit_offsets
        logits -= logits.max(1, keepdims=True)
        unnormalised = np.exp(logits)
        normalisers = unnormalised.sum(1)
        true_entries = (np.arange(len(logits)), self._true_goals)
        cross_entropy = (np.log(normalisers) - logits[true_entries]).sum()

        logit_gradient = unnormalised / normalisers[:, None]
        logit_gradient[true_entries] -= 1
        exponent_gradient = CORRECTION_FIT.exponent_prior_std * (logit_gradient * self._log_beliefs).sum()
        table_gradient = (self._interpolation_matrix.T @ logit_gradient).reshape(table.shape)
        whitened_gradient = _multiply_along_axes([factor.T for factor in self._prior_factors], table_gradient)
        gradient = np.append(exponent_gradient, whitened_gradient)

        sample_weight = CORRECTION_FIT.segment_weight / EVALUATION.samples_per_segment
        loss = sample_weight * cross_entropy + coefficients @ coefficients / 2
        return loss, sample_weight * gradient + coefficients

    def fit_correction(self, method: str, shrinkage_weight: float) -> CorrectionParameters:
        """Return the correction of `method` whose coefficients are the optimal ones times `shrinkage_weight`."""
        options = {"maxiter": CORRECTION_FIT.max_iteration_count, "ftol": CORRECTION_FIT.relative_tolerance}
        result = minimize(
            self.compute_loss, np.zeros(self.coefficient_count), jac=True, method="L-BFGS-B", options=options
        )
        coefficients = shrinkage_weight * result.x
        exponent = max(_compute_exponent(coefficients), CORRECTION_FIT.min_exponent)
        table = self._compute_table(coefficients).round(_STORED_DECIMALS) + 0.0  # the sum turns -0.0 into 0.0
        return CorrectionParameters(method, exponent, replace(self._grid, values=table))

    def _compute_table(self, coefficients: Array) -> Array:
        """Return f as [row, column, heading, goal]."""
        return _multiply_along_axes(self._prior_factors, coefficients[1:].reshape(self._whitened_shape))


def _compute_exponent(coefficients: Array) -> float:
    return 1 + CORRECTION_FIT.exponent_prior_std * float(coefficients[0])


def _build_interpolation_matrix(grid: GridField, features: MotionFeatures) -> sparse.csr_array:
    """Return [sample, row * column * heading]: the trilinear weights, times the confidence in the heading."""
    node_indices, node_weights = grid.compute_bilinear_weights(features.anchor_position)
    heading_bins = (features.heading_bin.astype(int)[:, None] + np.array([0, 1])) % HEADING_BIN_COUNT
    fractions = features.heading_bin % 1
    heading_weights = features.heading_confidence[:, None] * np.column_stack([1 - fractions, fractions])
    columns = node_indices[:, :, None] * HEADING_BIN_COUNT + heading_bins[:, None, :]
    weights = node_weights[:, :, None] * heading_weights[:, None, :]
    row_offsets = np.arange(0, columns.size + 1, columns[0].size)
    shape = (len(columns), math.prod(grid.values.shape[:3]))
    return sparse.csr_array((weights.ravel(), columns.ravel(), row_offsets), shape)


def _compute_prior_factors(grid: GridField, arrival_radius: float) -> list[Array]:
    """Return the factors of the prior covariance along the grid's rows, columns and headings."""
    length_scale = max(CORRECTION_FIT.length_scale * arrival_radius / grid.cell, CORRECTION_FIT.min_length_scale)
    factors = []
    for node_count in grid.values.shape[:2]:
        indices = np.arange(node_count)
        factors.append(_factorize_kernel(np.subtract.outer(indices, indices) / length_scale))
    headings = np.arange(HEADING_BIN_COUNT) * 2 * np.pi / HEADING_BIN_COUNT
    chord_lengths = 2 * np.sin(np.subtract.outer(headings, headings) / 2)
    factors.append(CORRECTION_FIT.prior_std * _factorize_kernel(chord_lengths / CORRECTION_FIT.heading_scale))
    return factors


def _factorize_kernel(distances: Array) -> Array:
    """Return a low-rank R for which R @ R.T approximates exp(-`distances`² / 2)."""
    eigenvalues, eigenvectors = np.linalg.eigh(np.exp(-0.5 * distances**2))
    is_significant = eigenvalues > CORRECTION_FIT.min_relative_eigenvalue * eigenvalues.max()
    return eigenvectors[:, is_significant] * np.sqrt(eigenvalues[is_significant])


def _multiply_along_axes(matrices: list[Array], tensor: Array) -> Array:
    """Return `tensor` with `matrices[k]` applied along its axis k."""
    for axis, matrix in enumerate(matrices):
        leading_shape = tensor.shape[:axis]
        trailing_shape = tensor.shape[axis + 1 :]
        product = matrix @ tensor.reshape(math.prod(leading_shape), matrix.shape[1], -1)
        tensor = product.reshape(*leading_shape, -1, *trailing_shape)
    return tensor
