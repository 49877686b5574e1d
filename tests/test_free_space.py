"""The free-space planner, and method `open`, which uses it."""

import numpy as np
import pytest
import shapely
from free_space_helpers import GOAL_POSITIONS, generate_minimum_jerk_track
from helpers import compute_total_variation, infer_beliefs

import goalward as gw
from goalward.inference.config import InferenceConfig
from goalward.inference.registry import select_method
from goalward.planning.free_space import GoalBalls, compute_goal_distances


@pytest.mark.parametrize("lookahead", [(0, 0), (-1, -0.5), (1.5, 0.5), (9, 1)])
def test_goal_distances_match_shapely(lookahead):
    regions = [gw.Goal.at("a", (0, 0)), gw.Goal.at("b", (4, 3), 0.5), gw.Goal.at("b", (6, 1), 3)]
    balls = GoalBalls.from_goals(gw.Scene(regions).goals, 2)
    position = np.array([1.0, 0.5])
    segment = shapely.LineString([position, position + lookahead])
    expected_segment_distance = segment.distance(shapely.MultiPoint([(4, 3), (6, 1)]))
    expected_boundary_distance = np.hypot(5, 0.5) - 3  # the larger ball, whose centre is the farther one
    actual = compute_goal_distances.py_func(balls, 1, position, np.array(lookahead, float))
    assert actual == pytest.approx((expected_segment_distance, expected_boundary_distance))


@pytest.mark.parametrize(
    ("agent", "length_scale", "duration", "dimensions", "min_probability"),
    [("hand", 1, 1, 3, 0.8), ("hand", 1, 1, 6, 0.8), ("cursor", 2000, 1, 2, 0.38), ("vehicle", 10_000, 400, 2, 0.8)],
)
def test_true_goal_is_inferred_in_any_dimension_and_scale(agent, length_scale, duration, dimensions, min_probability):
    goals = {
        name: length_scale * np.resize([*position, 0, 0, 0], dimensions) for name, position in GOAL_POSITIONS.items()
    }
    t, positions = generate_minimum_jerk_track(goals["b"], 100 / duration, duration)
    belief = infer_beliefs(gw.Scene(goals), t, positions, agent=agent)[60]
    assert belief.argmax() == 1
    assert belief[1] > min_probability


def test_auto_selects_method_from_scene_and_agent(scene):
    walker = InferenceConfig(gw.Agent())
    hand = InferenceConfig(gw.Agent.of("hand"))
    planar_scene = gw.Scene({"a": (0, 0), "b": (9, 9)})
    scene_with_solid = gw.Scene(GOAL_POSITIONS, obstacles=[gw.Solid.sphere((1, 1, 1), 0.1)])
    assert select_method(scene, walker) == "lattice"
    assert select_method(planar_scene, walker) == "lattice"
    assert select_method(planar_scene, hand) == "open"
    assert select_method(gw.Scene(GOAL_POSITIONS), walker) == "open"
    assert select_method(scene_with_solid, hand) == "gpmp"


def test_movement_away_from_all_goals_is_attributed_to_other():
    t, positions = generate_minimum_jerk_track((-0.3, -0.2, 0.2))
    assert infer_beliefs(gw.Scene(GOAL_POSITIONS), t, positions, agent="hand")[-1, -1] > 0.9


def test_belief_moves_to_next_goal_after_departure():
    t, first_leg = generate_minimum_jerk_track(GOAL_POSITIONS["a"])
    _, second_leg = generate_minimum_jerk_track(GOAL_POSITIONS["c"], start=np.array(GOAL_POSITIONS["a"]))
    positions = np.vstack([first_leg, second_leg])
    probabilities = infer_beliefs(gw.Scene(GOAL_POSITIONS), np.append(t, t + 1.5), positions, agent="hand")
    assert probabilities[len(t) - 1].argmax() == 0
    assert probabilities[-1, 2] > 0.8


def test_belief_is_independent_of_sample_rate():
    scene = gw.Scene(GOAL_POSITIONS)
    at_20_hz = infer_beliefs(scene, *generate_minimum_jerk_track(GOAL_POSITIONS["b"], 20), agent="hand")
    at_200_hz = infer_beliefs(scene, *generate_minimum_jerk_track(GOAL_POSITIONS["b"], 200), agent="hand")
    assert at_20_hz[-1].argmax() == 1
    assert compute_total_variation(at_20_hz, at_200_hz[::10]).mean() < 0.04
