"""Expectation-maximisation over the latent subgoals: the subgoal paper's equations 7 to 9.

An agent draws the cell of its next subgoal from a categorical prior, and a path to it from equation 13. It pauses with
one probability at a subgoal and with another elsewhere. This is a normalised distribution over paths, so log evidences
are comparable between estimates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from goalward.learning.irl.cell_paths import CellPaths
from goalward.learning.irl.cost_model import FloorCostModel
from goalward.model.floor_cost import FloorCost
from goalward.model.goal_dynamics import normalize_rows
from goalward.numerics.jit import kernel
from goalward.subgoals.chain.constraints import SubgoalConstraints
from goalward.subgoals.chain.forward import NodeConstraints
from goalward.subgoals.chain.posterior import Posterior
from goalward.support.types import Array


class EmParameters(NamedTuple):
    """The constants of expectation-maximisation."""

    subgoal_pseudocount: float = 60.0
    """Weight of the default distribution of subgoal cells, in subgoals."""
    pause_pseudocounts: tuple[tuple[float, float], tuple[float, float]] = ((60.0, 1.0), (1.0, 1.0))
    """[is subgoal, has pause], in nodes."""
    min_pair_probability: float = 1e-5
    """Posterior probability below which a segment is omitted from the M step."""
    baseline_iteration_count: int = 2
    """M steps of the baseline, which fits only the cost's intercept and the pause probabilities."""
    max_iteration_count: int = 12
    """E steps of the full fit."""
    tolerance: float = 1e-3
    """Increase of the log posterior below which the fit stops, in nats per node."""


EM = EmParameters()
_PAUSE_PSEUDOCOUNTS = np.array(EM.pause_pseudocounts)


class Estimate(NamedTuple):
    """The parameters that EM fits."""

    coefficients: Array
    """Of the `FloorCostModel`."""
    subgoal_probabilities: Array
    """[cell]: P(the next subgoal is in this cell)."""
    pause_probabilities: Array
    """[is subgoal, has pause]: P(has pause | is subgoal)."""


@dataclass(frozen=True)
class IrlProblem:
    """The data and the model of one inverse reinforcement learning problem."""

    cost_model: FloorCostModel
    paths: CellPaths
    constraints: SubgoalConstraints
    default_subgoal_probabilities: Array
    """[cell]: P(the next subgoal is in this cell) before learning."""

    @property
    def initial_estimate(self) -> Estimate:
        coefficients = np.zeros_like(self.cost_model.prior_stds)
        return Estimate(coefficients, self.default_subgoal_probabilities, normalize_rows(_PAUSE_PSEUDOCOUNTS))

    def fit_baseline(self) -> Estimate:
        """Return the estimate in which only the cost's intercept and the pause probabilities are fitted."""
        estimate = self.initial_estimate
        for _ in range(EM.baseline_iteration_count):
            posterior, _ = self.run_e_step(estimate)
            estimate = self.run_m_step(estimate, posterior, is_baseline=True)
        return estimate

    def fit_estimate(self, initial_estimate: Estimate) -> Estimate:
        """Run EM on all parameters until the log posterior converges."""
        iterations = self.iterate_em(initial_estimate)
        previous_log_posterior = -np.inf
        for _ in range(EM.max_iteration_count):
            estimate, log_posterior = next(iterations)
            if log_posterior - previous_log_posterior < EM.tolerance * self.paths.node_count:
                break
            previous_log_posterior = log_posterior
        return estimate

    def iterate_em(self, estimate: Estimate) -> Iterator[tuple[Estimate, float]]:
        """Yield `estimate` and its successors, each with its log evidence plus log prior, which never decreases."""
        while True:
            posterior, log_evidence = self.run_e_step(estimate)
            yield estimate, log_evidence + self._compute_log_prior(estimate)
            estimate = self.run_m_step(estimate, posterior)

    def run_e_step(self, estimate: Estimate) -> tuple[Posterior, float]:
        """Return the posterior over subgoal sequences (equation 7), and the log evidence of the paths."""
        paths = self.paths
        pause_log_likelihoods = np.log(estimate.pause_probabilities[:, paths.has_pause.astype(int)])
        non_subgoal_terms, subgoal_terms = pause_log_likelihoods
        cell_log_priors = np.log(estimate.subgoal_probabilities[paths.cell_indices])
        node_constraints = NodeConstraints.from_offsets(paths.nodes.offsets)
        node_constraints.log_prior[:] = cell_log_priors + subgoal_terms - non_subgoal_terms
        self.constraints.constrain_nodes(node_constraints, paths.nodes)

        log_weights = self.cost_model.compute_log_weights(self.cost_model.compute_costs(estimate.coefficients))
        log_green = np.log(self.cost_model.compute_green_matrix(log_weights))
        likelihood = _PathLikelihood(
            cell_indices=paths.cell_indices,
            cumulative_log_weights=np.where(paths.edge_indices >= 0, log_weights[paths.edge_indices], 0).cumsum(),
            log_normalisers=np.ascontiguousarray(log_green.T),
        )
        posterior = Posterior([likelihood], paths.nodes.offsets, node_constraints)
        # The evidence is conditional on the endpoints of each path, so only interior nodes have a pause term.
        log_evidence = posterior.log_evidence.sum() + non_subgoal_terms[paths.is_interior].sum()
        return posterior, float(log_evidence)

    def run_m_step(self, estimate: Estimate, posterior: Posterior, *, is_baseline: bool = False) -> Estimate:
        """Return an estimate that improves equation 8 and maximises equation 9, both with their priors.

        With `is_baseline`, only the cost's intercept and the pause probabilities change.
        """
        edge_counts, pair_counts = self._compute_expected_counts(posterior)
        coefficients = self.cost_model.optimize_coefficients(
            estimate.coefficients, edge_counts, pair_counts, is_intercept_only=is_baseline
        )

        is_interior = self.paths.is_interior
        marginals = posterior.marginals[is_interior]
        has_pause = self.paths.has_pause[is_interior].astype(int)
        pause_counts = np.array([np.bincount(has_pause, 1 - marginals, 2), np.bincount(has_pause, marginals, 2)])
        pause_probabilities = normalize_rows(pause_counts + _PAUSE_PSEUDOCOUNTS)
        if is_baseline:
            return Estimate(coefficients, estimate.subgoal_probabilities, pause_probabilities)

        subgoal_counts = np.bincount(self.paths.cell_indices[is_interior], marginals, len(self.cost_model.cells))
        subgoal_weights = subgoal_counts + self._subgoal_pseudocounts
        return Estimate(coefficients, subgoal_weights / subgoal_weights.sum(), pause_probabilities)

    def build_floor_cost(self, estimate: Estimate) -> FloorCost:
        """Return the cost of `estimate` relative to its mean along the paths."""
        edge_counts = self.paths.count_edges(self.cost_model.edge_count)
        return self.cost_model.build_floor_cost(estimate.coefficients, edge_counts)

    @property
    def _subgoal_pseudocounts(self) -> Array:
        return EM.subgoal_pseudocount * self.default_subgoal_probabilities

    def _compute_log_prior(self, estimate: Estimate) -> float:
        cost_term = self.cost_model.compute_log_prior(estimate.coefficients)
        subgoal_term = self._subgoal_pseudocounts @ np.log(estimate.subgoal_probabilities)
        pause_term = (_PAUSE_PSEUDOCOUNTS * np.log(estimate.pause_probabilities)).sum()
        return float(cost_term + subgoal_term + pause_term)

    def _compute_expected_counts(self, posterior: Posterior) -> tuple[Array, sparse.coo_array]:
        """Return the expected traversals [edge], and the expected segments [start cell, end cell]."""
        paths = self.paths
        cell_count = len(self.cost_model.cells)
        starts, ends, probabilities = posterior.compute_pair_marginals(EM.min_pair_probability)
        cell_pairs = (paths.cell_indices[starts], paths.cell_indices[ends])
        pair_counts = sparse.coo_array((probabilities, cell_pairs), (cell_count, cell_count))
        pair_counts = pair_counts.tocsr().tocoo()  # sums duplicate entries

        opened_probabilities = np.bincount(starts + 1, probabilities, paths.node_count + 1)
        closed_probabilities = np.bincount(ends + 1, probabilities, paths.node_count + 1)
        node_coverage = (opened_probabilities - closed_probabilities).cumsum()[:-1]
        return paths.count_edges(self.cost_model.edge_count, node_coverage), pair_counts


@dataclass(frozen=True)
class _PathLikelihood:
    """Equation 13 as a `SegmentFactor`."""

    cell_indices: Array
    """[node]"""
    cumulative_log_weights: Array
    """[node]: the sum of log W over the edges up to the node."""
    log_normalisers: Array
    """[end cell, start cell]: log G, transposed."""

    def add_log_weights(self, starts: Array, first_end: int, log_weights: Array) -> None:
        _add_path_log_likelihoods(
            self.cell_indices, self.cumulative_log_weights, self.log_normalisers, starts, first_end, log_weights
        )


@kernel
def _add_path_log_likelihoods(
    cell_indices: Array,
    cumulative_log_weights: Array,
    log_normalisers: Array,
    starts: Array,
    first_end: int,
    log_weights: Array,
) -> None:
    for row in range(len(log_weights)):
        end = first_end + row
        for column in range(len(starts)):
            start = starts[column]
            path_log_weight = cumulative_log_weights[end] - cumulative_log_weights[start]
            log_weights[row, column] += path_log_weight - log_normalisers[cell_indices[end], cell_indices[start]]
