"""The chain's posterior, compared with enumeration of every sequence and with inference without pruning."""

from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from subgoal_helpers import detect_events, generate_walk

import goalward as gw
from goalward.subgoals.likelihoods.detour import DetourLikelihood


def create_straight_track(sample_count):
    """Return a track whose time and x coordinate are the sample's index."""
    return gw.Tracks(t=np.arange(sample_count), x=np.arange(sample_count), y=np.zeros(sample_count))


def enumerate_posterior(log_weights, is_allowed=lambda sequence: True):
    """Return the probability of every allowed sequence, and the log evidence."""
    last_node = len(log_weights) - 1
    weights = {}
    for interior_count in range(last_node):
        for interior_nodes in combinations(range(1, last_node), interior_count):
            sequence = (0, *interior_nodes, last_node)
            if is_allowed(sequence):
                weights[sequence] = np.exp(sum(log_weights[pair] for pair in pairwise(sequence)))
    evidence = sum(weights.values())
    return {sequence: weight / evidence for sequence, weight in weights.items()}, np.log(evidence)


def compute_interval_probability(posterior, first_node, last_node):
    interval = set(range(first_node, last_node + 1))
    return sum(probability for sequence, probability in posterior.items() if interval.intersection(sequence))


def assert_posterior_matches(subgoals, expected_posterior, expected_log_evidence):
    node_count = len(subgoals.marginals)
    assert subgoals.evidence["log_evidence"].item() == pytest.approx(expected_log_evidence)
    assert tuple(subgoals.best["t"]) == max(expected_posterior, key=expected_posterior.get)

    expected_marginals = [compute_interval_probability(expected_posterior, node, node) for node in range(node_count)]
    np.testing.assert_allclose(subgoals.marginals["probability"], expected_marginals, atol=1e-6)

    pair_errors = np.zeros((node_count, node_count))
    for sequence, probability in expected_posterior.items():
        pair_errors[sequence[:-1], sequence[1:]] += probability
    for _, start, end, probability in subgoals.pairs(0).rows():
        pair_errors[start, end] -= probability
    np.testing.assert_allclose(pair_errors, 0, atol=1e-6)

    for first_node, last_node, probability in subgoals.events.select("t_start", "t_end", "probability").rows():
        expected_probability = compute_interval_probability(expected_posterior, first_node, last_node)
        assert probability == pytest.approx(expected_probability, abs=1e-6)


@given(st.integers(2, 10), st.integers(0, 2**32 - 1), st.booleans())
def test_posterior_matches_enumeration(node_count, seed, use_function):
    rng = np.random.default_rng(seed)
    log_weights = rng.normal(0, 2, (node_count, node_count))
    is_forbidden = np.triu(rng.random((node_count, node_count)) < 0.2, 2)
    log_weights[is_forbidden] = -np.inf

    def get_log_weight(positions, start, end):
        return log_weights[start, end]

    likelihood = get_log_weight if use_function else log_weights
    subgoals = gw.infer_subgoals(create_straight_track(node_count), likelihood=likelihood)
    assert_posterior_matches(subgoals, *enumerate_posterior(log_weights))


def test_evidence_of_tracks_across_block_boundaries_matches_enumeration():
    rng = np.random.default_rng(0)
    matrices = {str(index): rng.normal(0, 2, (9, 9)) for index in range(10)}
    table = create_straight_track(9).to_table()
    tracks = gw.Tracks(pl.concat(table.with_columns(id=pl.lit(track_id)) for track_id in matrices))
    expected = [enumerate_posterior(matrix)[1] for matrix in matrices.values()]
    np.testing.assert_allclose(gw.infer_subgoals(tracks, likelihood=matrices).evidence["log_evidence"], expected)


def test_constraints_and_priors_match_enumeration():
    rng = np.random.default_rng(1)
    likelihood = rng.normal(0, 2, (10, 10))
    prior = rng.normal(size=(10, 10))
    density = np.append(rng.random(9), 1)
    subgoals = gw.infer_subgoals(
        create_straight_track(10),
        likelihood=likelihood,
        prior=prior,
        places=lambda points: density[points[:, 0].astype(int)],
        known={"t_start": [2, 5], "t_end": [2, 7]},
        excluded={"t": [3, 6]},
    )

    def is_allowed(sequence):
        return 2 in sequence and not {5, 7}.isdisjoint(sequence) and {3, 6}.isdisjoint(sequence)

    assert_posterior_matches(subgoals, *enumerate_posterior(likelihood + prior + np.log(density), is_allowed))


def test_draw_frequencies_match_the_posterior():
    log_weights = np.random.default_rng(2).normal(0, 1, (6, 6))
    draw_count = 20_000
    draws = gw.infer_subgoals(create_straight_track(6), likelihood=log_weights).draw(draw_count, seed=1)
    sequence_counts = Counter(map(tuple, draws.group_by("draw").agg("t")["t"].to_list()))
    posterior, _ = enumerate_posterior(log_weights)
    for sequence, probability in posterior.items():
        standard_error = np.sqrt(probability * (1 - probability) / draw_count)
        assert abs(sequence_counts[sequence] / draw_count - probability) < 4 * standard_error


@pytest.mark.parametrize("axis_count", [2, 3, 5])
def test_paper_preset_matches_enumeration_of_its_equations(axis_count):
    positions = np.random.default_rng(axis_count).normal(0, 0.6, (9, axis_count)).cumsum(0)
    log_weights = np.full((9, 9), -np.inf)
    for start, end in combinations(range(9), 2):
        distances = np.linalg.norm(positions - positions[start], axis=1)
        chi_densities = stats.chi(axis_count, scale=10**0.5).pdf(distances)
        log_prior = np.log(chi_densities[end] / chi_densities[start + 1 :].sum())
        line = np.linspace(positions[start], positions[end], end - start + 1)
        log_likelihood = stats.norm.logpdf(positions[start + 1 : end], line[1:-1], 0.5).sum()
        log_weights[start, end] = log_prior + log_likelihood
    subgoals = gw.infer_subgoals(gw.Tracks(t=np.arange(9), positions=positions + 5e6), preset="paper", noise=0.5)
    assert_posterior_matches(subgoals, *enumerate_posterior(log_weights))


@pytest.mark.parametrize("likelihood", ["line", "path"])
def test_pruning_preserves_the_posterior_within_its_error_bound(likelihood):
    tracks = gw.simulate_zigzags(1, subgoals=60, variance=0.01).tracks
    pruned = gw.infer_subgoals(tracks, likelihood=likelihood, prune=1e-12)
    exact = gw.infer_subgoals(tracks, likelihood=likelihood, prune=0)
    np.testing.assert_allclose(pruned.marginals["probability"], exact.marginals["probability"], atol=1e-6)
    assert pruned.best.equals(exact.best)
    assert exact.evidence["dropped"].item() == 0
    assert 0 < pruned.evidence["dropped"].item() < 1e-8
    lost_probability = -np.expm1(pruned.evidence["log_evidence"].item() - exact.evidence["log_evidence"].item())
    assert lost_probability <= pruned.evidence["error_bound"].item()
    if likelihood == "path":
        assert pruned.evidence["error_bound"].item() < 1e-4


def test_pair_count_is_linear_in_the_length_of_a_straight_path(monkeypatch):
    block_sizes = []
    add_log_weights = DetourLikelihood.add_log_weights

    def record_block_size(likelihood, starts, first_end, log_weights):
        block_sizes.append(log_weights.size)
        add_log_weights(likelihood, starts, first_end, log_weights)

    monkeypatch.setattr(DetourLikelihood, "add_log_weights", record_block_size)
    pair_counts = []
    for length in (1000, 4000):
        block_sizes.clear()
        events = detect_events(*generate_walk([(0, 0), (length, 0), (length, 20)], rate=5, noise_std=0), scale=10)
        np.testing.assert_allclose(events["x", "y"], [(length, 0)], atol=0.3)
        pair_counts.append(sum(block_sizes))
    assert pair_counts[1] < 4.4 * pair_counts[0]


def test_merging_starts_preserves_the_evidence():
    t, positions = generate_walk([(0, 0), (300, 0), (300, 20)], rate=5, noise_std=0)
    tracks = gw.Tracks(t=t, positions=positions)
    merged = gw.infer_subgoals(tracks, scale=10, prune=1e-12).evidence
    exact = gw.infer_subgoals(tracks, scale=10, prune=0).evidence
    assert merged["merged"].item() > 0
    assert exact["merged"].item() == 0
    assert merged["log_evidence"].item() == pytest.approx(exact["log_evidence"].item(), abs=0.02)


def return_nan_for_one_segment(positions, start, end):
    return np.nan if (start, end) == (1, 3) else 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": return_nan_for_one_segment}, "from sample 1 to 3 of track '0' is NaN"),
        ({"likelihood": np.full((9, 9), -np.inf)}, "No sequence"),
        ({"likelihood": np.zeros((3, 3))}, r"9 by 9 matrix, got shape \(3, 3\)"),
        ({"known": {"t": [4]}, "excluded": {"t_start": [3], "t_end": [5]}}, "contradict each other: .* t = 4"),
        ({"known": {"t": [40]}}, "outside track"),
        ({"known": {"id": ["b"], "t": [4]}}, "'b', which is not among the tracks"),
        ({"known": {"time": [4]}}, "needs the columns id and t"),
        ({"places": lambda points: -np.ones(len(points))}, "`places` must return .*; got -1"),
    ],
)
def test_invalid_weights_and_constraints_are_rejected(options, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.infer_subgoals(create_straight_track(9), **options)
