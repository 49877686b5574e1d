"""Online detection of subgoals."""

import copy
import math
import pickle

import numpy as np
import pytest
import shapely
from subgoal_helpers import CORNER_TIMES, WAYPOINTS, compute_arrival_times, generate_walk

import goalward as gw
from goalward.subgoals.online import infer_recent_subgoals


def replay_samples(observer, t, positions):
    return list(map(observer.update, t, positions, strict=True))


def copy_by_pickling(value):
    return pickle.loads(pickle.dumps(value))


def test_probability_rises_after_each_corner_and_is_causal():
    waypoints = np.vstack([WAYPOINTS] * 5)
    t, positions = generate_walk(waypoints)
    probabilities = infer_recent_subgoals(gw.Tracks(t=t, positions=positions), 10)["probability"].to_numpy()
    corner_times = compute_arrival_times(waypoints)[:-1]
    assert np.interp(corner_times + 2, t, probabilities).min() > 0.7
    assert np.interp(corner_times - 0.5, t, probabilities).max() < 0.2
    assert replay_samples(gw.SubgoalObserver(10), t[:100], positions[:100]) == probabilities[:100].tolist()


@pytest.mark.parametrize("copy_observer", [copy.deepcopy, copy_by_pickling])
@pytest.mark.parametrize("scene", [None, gw.Scene(obstacles=[shapely.box(10, 2, 20, 4)])], ids=["open", "obstacle"])
def test_copy_is_independent_and_continues_identically(copy_observer, scene):
    # The long first segment makes the copy enlarge its edge arrays.
    t, positions = generate_walk([(0, 0), (70, 0), (70, 8)], rate=5)
    expected = replay_samples(gw.SubgoalObserver(10, scene), t, positions)
    assert max(expected) > 0.7

    original = gw.SubgoalObserver(10, scene)
    replay_samples(original, t[:20], positions[:20])
    duplicate = copy_observer(original)
    assert replay_samples(duplicate, t[20:], positions[20:]) == expected[20:]
    assert replay_samples(original, t[20:], positions[20:]) == expected[20:]


def test_late_and_non_finite_samples_are_skipped():
    t, positions = generate_walk()
    expected = replay_samples(gw.SubgoalObserver(10), t, positions)
    row = round(10 * CORNER_TIMES[0]) + 15
    observer = gw.SubgoalObserver(10)
    replay_samples(observer, t[: row + 1], positions[: row + 1])
    assert observer.update(t[row] - 1, (3, 3)) == expected[row] > 0.5
    assert observer.update(t[row] + 0.05, (math.nan, 3)) == expected[row]
    assert replay_samples(observer, t[row + 1 :], positions[row + 1 :]) == expected[row + 1 :]


def test_clock_reset_starts_a_new_track():
    t, positions = generate_walk()
    observer = gw.SubgoalObserver(10)
    expected = replay_samples(observer, t, positions)
    assert replay_samples(observer, t, positions) == expected


def test_invalid_scale_and_axis_count_are_rejected():
    with pytest.raises(gw.GoalwardError, match="`scale` must be greater than 0, got 0"):
        gw.SubgoalObserver(0)
    observer = gw.SubgoalObserver(10)
    observer.update(0, (0, 0))
    with pytest.raises(gw.GoalwardError, match="`position` has 3 coordinates, but earlier positions had 2"):
        observer.update(1, (0, 0, 0))
