"""Subgoals of tracks with outliers, gaps, bursts and quantised positions."""

import numpy as np
import pytest
from subgoal_helpers import CORNER_TIMES, detect_events, generate_walk


@pytest.mark.parametrize("likelihood", ["path", "line"])
def test_spikes_repeats_jumps_and_gaps_are_not_subgoals(likelihood):
    t, positions = generate_walk()
    positions[[0, 30, 200, 201, -1]] += (25, -20)
    positions[t > 25] += 40
    t = t + 60 * (t > 32)
    positions[t > 60] += 30
    rows_with_repeats = np.sort(np.r_[: len(t), 50:60])
    events = detect_events(t[rows_with_repeats], positions[rows_with_repeats], likelihood=likelihood)
    np.testing.assert_allclose(events["t"], CORNER_TIMES + 60 * (CORNER_TIMES > 32), atol=0.5)


def test_consecutive_outliers_do_not_hide_a_subgoal():
    t, positions = generate_walk(rate=10)
    for corner_time in CORNER_TIMES:
        corner_row = round(10 * corner_time)
        positions[corner_row - 2 : corner_row + 3] += (6, -4)
    np.testing.assert_allclose(detect_events(t, positions)["t"], CORNER_TIMES, atol=0.7)


def test_intervals_between_bursts_are_not_pauses():
    t, positions = generate_walk(rate=20)
    receipt_times = np.ceil(2 * t) / 2 + np.arange(len(t)) * 1e-6
    events = detect_events(receipt_times, positions)
    np.testing.assert_allclose(events["t"], CORNER_TIMES, atol=0.7)
    assert events["pause"].max() < 0.5


def test_gap_without_displacement_is_a_pause_unless_it_exceeds_max_gap():
    t, positions = generate_walk([(0, 0), (30, 0)])
    t = t + 100 * (t > 12)
    assert detect_events(t, positions)["pause"].to_list() == [pytest.approx(100, abs=1)]
    assert detect_events(t, positions, max_gap=30).is_empty()


def test_sample_and_hold_positions_give_the_same_subgoals():
    t, positions = generate_walk(rate=50, noise_std=0)
    held_rows = np.arange(len(t)) // 50 * 50
    np.testing.assert_allclose(detect_events(t, positions[held_rows])["t"], CORNER_TIMES, atol=1)


def test_quantised_positions_give_the_same_subgoals():
    t, positions = generate_walk(rate=50, noise_std=0)
    np.testing.assert_allclose(detect_events(t, np.round(positions * 10) / 10)["t"], CORNER_TIMES, atol=1)
