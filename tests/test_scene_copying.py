"""Pickling and deep-copying of scenes, goals and robots."""

import copy
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
import shapely

import goalward as gw

EXAMPLE_SCENE_PATH = Path(__file__).parents[1] / "examples" / "bench.yaml"


@pytest.fixture(params=[copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))], ids=["deepcopy", "pickle"])
def copy_object(request):
    return request.param


def test_copied_scene_is_equal_and_starts_with_an_empty_cache(copy_object):
    goals = [gw.Goal.at("point", (1, 2), 0.5, cost=1), gw.Goal.at("area", shapely.box(3, 3, 4, 4))]
    occupancy_map = gw.OccupancyMap(np.eye(5), 1.0, (0.5, 0.0), 0.1)
    scene = gw.Scene(goals, floor=shapely.box(0, 0, 5, 5), obstacles=[shapely.box(2, 0, 3, 1)], map=occupancy_map)
    lock = threading.Lock()  # cannot be pickled or copied
    scene.cache["lock"] = lock

    scene_copy = copy_object(scene)
    assert scene_copy.cache == {}
    assert scene.cache == {"lock": lock}
    assert scene_copy.names == scene.names
    assert scene_copy.fingerprint == scene.fingerprint
    assert scene_copy.compute_prior(0.1).tolist() == scene.compute_prior(0.1).tolist()
    assert not np.shares_memory(scene_copy.goals[0].centres, scene.goals[0].centres)
    assert not np.shares_memory(scene_copy.map.blocked, scene.map.blocked)


def test_copied_robot_scene_is_equal(copy_object):
    example = gw.read_scene(EXAMPLE_SCENE_PATH)
    joint_values = np.linspace(0.1, 0.6, 6)
    goals = [gw.Goal.at_joints("rest", example.robot, joint_values), gw.Goal.at("pose", (1, 0, 0), rpy=(0.1, 0.2, 0.3))]
    scene = example.with_goals(goals).with_obstacles([*example.solids, gw.PointCloud(np.eye(3))])

    scene_copy = copy_object(scene)
    assert scene_copy.fingerprint == scene.fingerprint
    assert scene_copy.robot is not scene.robot
    assert scene_copy.robot == scene.robot
    assert hash(scene_copy.robot) == hash(scene.robot)
    assert scene_copy.goals[0].joints.tolist() == joint_values.tolist()
    assert scene_copy.goals[1].rotation.tolist() == goals[1].rotation.tolist()
    tool_position = scene_copy.robot.compute_forward_kinematics(joint_values).tool_position
    assert tool_position.tolist() == goals[0].centre.tolist()
