"""Segment likelihoods and priors, compared with direct evaluations of their equations."""

import numpy as np
import pytest
import shapely
from scipy import stats

import goalward as gw
from goalward.subgoals.likelihoods.cell_graph import NEIGHBOUR_COUNT, CellGraph
from goalward.subgoals.likelihoods.line import LineLikelihood
from goalward.subgoals.likelihoods.normaliser import MaxEntNormaliser
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.priors import PAPER_VARIANCE, ChiPrior

IRREGULAR_TIMES = np.array([0, 0.1, 0.7, 1.0])


def create_samples(t, positions):
    return Samples(np.arange(len(t)), np.array([0, len(t)]), t, positions)


def compute_log_weights(factor, node_count):
    """Return the factor's log weights as [end, start]."""
    log_weights = np.zeros((node_count, node_count))
    factor.add_log_weights(np.arange(node_count), 0, log_weights)
    return log_weights


def test_line_likelihood_interpolates_by_time():
    samples = create_samples(IRREGULAR_TIMES, np.outer(IRREGULAR_TIMES, (3, 4)))
    unit_density_variance = 1 / (2 * np.pi)
    np.testing.assert_allclose(compute_log_weights(LineLikelihood(samples, unit_density_variance), 4), 0, atol=1e-12)


def test_line_likelihood_marginalises_noisy_endpoints():
    rng = np.random.default_rng(0)
    t = rng.random(7).cumsum()
    positions = rng.normal(size=(7, 2))
    likelihood = LineLikelihood(create_samples(t, positions), 0.3, has_noisy_endpoints=True)
    fractions = (t[2:6] - t[1]) / (t[6] - t[1])
    basis = np.column_stack([1 - fractions, fractions])
    residuals = positions[2:6] - basis @ positions[[1, 6]]
    expected = stats.multivariate_normal(cov=0.3 * (np.eye(4) + basis @ basis.T)).logpdf(residuals.T).sum()
    assert compute_log_weights(likelihood, 7)[6, 1] == pytest.approx(expected)


@pytest.mark.parametrize(("variance", "min_f1"), [(0.01, 0.92), (0.2, 0.75)])
def test_line_likelihood_estimates_the_noise_variance(variance, min_f1):
    tracks, visits = gw.simulate_zigzags(variance=variance, seed=4)
    subgoals = gw.infer_subgoals(tracks, likelihood="line")
    assert subgoals.parameters.lines[0].residual_variance == pytest.approx(variance, rel=0.2)
    assert gw.evaluate_subgoals(subgoals.events, visits, tracks, slack=0).f1 > min_f1


def test_chi_prior_is_the_normalised_density_of_the_distance():
    samples = create_samples(IRREGULAR_TIMES, np.outer(IRREGULAR_TIMES, (3, 4)))
    densities = stats.chi(2, scale=PAPER_VARIANCE**0.5).pdf(5 * IRREGULAR_TIMES[1:])
    log_weights = compute_log_weights(ChiPrior(samples), 4)
    np.testing.assert_allclose(np.exp(log_weights[1:, 0]), densities / densities.sum())


def test_maxent_normaliser_sums_all_paths():
    scene = gw.Scene(floor=shapely.box(0, 0, 3, 2), obstacles=[shapely.box(1, 0, 2, 1)])
    cells = CellGraph.from_scene(scene, np.zeros((1, 2)), margin=0, cell_size=0.3, max_cell_count=1000)
    # Random costs make the weights asymmetric, which exposes a transposed matrix.
    edge_costs = np.random.default_rng(0).uniform(1, 4, len(cells.edge_sources))
    edge_weights = cells.edge_fractions * np.exp(-edge_costs) / NEIGHBOUR_COUNT
    end_cell = 7
    expected = np.zeros(len(cells))
    for _ in range(300):
        expected = np.bincount(cells.edge_sources, edge_weights * expected[cells.edge_targets], len(cells))
        expected[end_cell] = 1

    normaliser = MaxEntNormaliser(cells, edge_weights)
    np.testing.assert_allclose(normaliser.compute_log_partition(end_cell), np.log(expected), atol=1e-9)
    green_column = normaliser.compute_green_matrix()[:, end_cell]
    np.testing.assert_allclose(green_column / green_column[end_cell], expected, rtol=1e-9)
