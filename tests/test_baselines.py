import numpy as np
import pytest
from helpers import infer_beliefs, sample_route

import goalward as gw

DISTANCES = np.array([2, np.sqrt(10) - 1])
START_DISTANCES = np.array([3, 2])


@pytest.mark.parametrize(
    ("method", "costs"),
    [
        ("greedy", DISTANCES),
        ("amnesic", DISTANCES**2),
        ("cost-difference", DISTANCES - START_DISTANCES),
        ("memory", DISTANCES**2 / DISTANCES.mean() - START_DISTANCES**2 / (DISTANCES.mean() + 1)),
    ],
)
@pytest.mark.parametrize("goal_cost", [0, 1.5])
def test_baseline_matches_its_formula(method, costs, goal_cost):
    scene = gw.Scene([gw.Goal.at("a", (4, 0, 0), 1, cost=goal_cost), gw.Goal.at("b", (0, 3, 0), 1)])
    actual = infer_beliefs(scene, [0, 1], [(0, 0, 0), (1, 0, 0)], method=method, sharpness=2)[1]
    weights = np.exp(-2 * costs - [goal_cost, 0])
    np.testing.assert_allclose(actual, [*weights / weights.sum(), 0])


def test_cost_difference_uses_distance_around_walls(scene):
    actual = infer_beliefs(scene, *sample_route([(7, 12.5), (7.6, 8.5)]), method="cost-difference")[-1]
    assert actual[2] > 10 * actual[1]
