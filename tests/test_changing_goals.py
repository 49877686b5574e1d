"""Goals that move, disappear and appear while an observer runs."""

import numpy as np
import pytest
from free_space_helpers import GOAL_POSITIONS, generate_minimum_jerk_track
from helpers import compute_total_variation

import goalward as gw


@pytest.mark.parametrize("method", ["auto", "gpmp"])
def test_belief_survives_goal_noise_removal_and_insertion(method):
    rng = np.random.default_rng(0)
    t, positions = generate_minimum_jerk_track(GOAL_POSITIONS["b"])
    reference_observer = gw.Observer(gw.Scene(GOAL_POSITIONS), agent="hand", method=method)
    observer = gw.Observer(gw.Scene(GOAL_POSITIONS), agent="hand", method=method)
    for row in range(60):
        is_b_occluded = 30 < row < 45
        visible_names = ["a", "c"] if is_b_occluded else ["a", "b", "c"]
        observer.set_goals({name: rng.normal(GOAL_POSITIONS[name], 0.003) for name in visible_names})
        expected = reference_observer.update(t[row], positions[row])
        belief = observer.update(t[row], positions[row])
        assert list(belief) == [*visible_names, "other"]
        assert sum(belief.values()) == pytest.approx(1)
    assert expected.probabilities.argmax() == 1
    assert compute_total_variation(expected.probabilities, belief.probabilities) < 0.05

    observer.set_goals({**GOAL_POSITIONS, "d": (1, 1, 1)})
    assert 0.1 < observer.update(t[60], positions[60])["d"] < 0.3

    observer.set_goals({})
    assert observer.update(t[61], positions[61]).other == pytest.approx(1)

    observer.update(5, positions[61])
    observer.set_goals(GOAL_POSITIONS)
    assert observer.update(5.01, positions[61])["b"] == pytest.approx(0.3, abs=0.01)


def test_pursued_goal_is_inferred_although_another_approaches_agent():
    observer = gw.Observer(gw.Scene({"pursued": (8, 4), "approaching": (8, -3)}))
    position = np.zeros(2)
    for t in np.arange(0, 4, 0.1):
        target = np.array([8 - 0.5 * t, 4 + 0.5 * t])
        observer.set_goals({"pursued": target, "approaching": (8 - 1.5 * t, -3 + 0.5 * t)})
        position = position + 0.13 * (target - position) / np.linalg.norm(target - position)
        belief = observer.update(t, position)
    assert belief["pursued"] > 0.85
