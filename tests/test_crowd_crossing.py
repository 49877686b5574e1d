"""The sampling planner in examples/crowd_crossing.py."""

import runpy
from pathlib import Path

import numpy as np

import goalward as gw

EXAMPLE = runpy.run_path(Path(__file__).parents[1] / "examples/crowd_crossing.py")


def measure_min_distance(collision_cost):
    """A person and the robot start 4.8 m from one crossing point, at the same speed."""
    crowd = gw.Crowd()
    robot = np.array([[0.0, -4.8]])
    goal = np.array([[0.0, 4.8]])
    distances = []
    for t in 0.4 * np.arange(30):
        person = (1.2 * t - 4.8, 0)
        crowd.update(t, ["person"], [person])
        distances.append(np.linalg.norm(robot - person))
        robot = EXAMPLE["plan_next_positions"](crowd.forecast(), robot, goal, collision_cost)
    assert np.linalg.norm(robot - goal) < 1
    return min(distances)


def test_collision_cost_keeps_the_robot_away_from_a_crossing_person():
    assert measure_min_distance(collision_cost=0) < 0.1
    assert measure_min_distance(collision_cost=20) > 0.5
