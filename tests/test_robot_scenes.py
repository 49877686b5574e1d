"""The geometry that the trajectory planners read: kinematics, signed distances and YAML scenes."""

from pathlib import Path

import numpy as np
import pytest
import yourdfpy

import goalward as gw
from goalward.scene.signed_distance import SignedDistance
from goalward.scene.vectors import compute_rotation_matrix

ARM_URDF = Path(__file__).parents[1] / "examples" / "arm.urdf"
QUARTER_TURN = (0, np.pi / 2, 0)


@pytest.mark.parametrize("tool", ["tool", "finger"])
def test_kinematics_match_yourdfpy_and_finite_differences(tool):
    base_position = (1, 2, 3)
    base_rpy = (0.1, -0.2, 0.7)
    base_rotation = compute_rotation_matrix(base_rpy)
    robot = gw.read_robot(ARM_URDF, tool, position=base_position, rpy=base_rpy)
    reference = yourdfpy.URDF.load(ARM_URDF, load_meshes=False)
    for joint_values in np.random.default_rng(0).uniform(0, 1, (5, len(robot.joints))):
        reference.update_cfg(dict(zip(robot.joints, joint_values, strict=True)))
        kinematics = robot.compute_forward_kinematics(joint_values)
        expected = reference.get_transform(tool)
        np.testing.assert_allclose(kinematics.tool_position, base_rotation @ expected[:3, 3] + base_position, atol=1e-9)
        np.testing.assert_allclose(kinematics.tool_rotation, base_rotation @ expected[:3, :3], atol=1e-9)

        hand_sphere_centre = base_rotation @ (reference.get_transform("hand") @ (0, 0, 0.03, 1))[:3] + base_position
        assert np.linalg.norm(kinematics.sphere_centres.T - hand_sphere_centre, axis=1).min() < 1e-9

        perturbed = robot.compute_forward_kinematics(joint_values[:, None] + 1e-6 * np.eye(len(joint_values)))
        finite_differences = (perturbed.tool_position - kinematics.tool_position[:, None]) / 1e-6
        np.testing.assert_allclose(robot.compute_jacobian(kinematics)[0], finite_differences, atol=1e-5)


@pytest.mark.parametrize(
    ("obstacle", "points", "expected"),
    [
        (gw.Solid.box((0, 0, 0), (2, 4, 6), QUARTER_TURN), [(4, 0, 0), (0, 0, 0), (0, 5, 5)], [1, -1, 5]),
        (gw.Solid.cylinder((1, 0, 0), 1, 4, QUARTER_TURN), [(1, 3, 4), (4, 0, 0), (1, 0, 0.5)], [4, 1, -0.5]),
        (gw.PointCloud([(0, 0, 1), (np.nan, 0, 0)], 0.1), [(0, 0, 3)], [1.9]),
    ],
)
def test_signed_distance_to_solid(obstacle, points, expected):
    signed_distance = SignedDistance(gw.Scene(obstacles=[obstacle]))
    np.testing.assert_allclose(signed_distance(np.array(points)), expected, atol=1e-9)


def test_signed_distance_on_occupancy_map():
    occupancy_map = gw.OccupancyMap(np.tile(np.arange(40) >= 30, (40, 1)), 0.1)
    signed_distance = SignedDistance(gw.Scene(map=occupancy_map))
    np.testing.assert_allclose(signed_distance(np.array([(2.5, 2), (3.2, 2), (1, 0.3)])), [0.5, -0.2, 0.3], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("obstacles:\n  - cone: {}", "one of sphere, box"),
        ("obstacles:\n  - box: {center: [0, 0, 0]}", "a box needs centre, size"),
        ("obstacles:\n  - sphere: {centre: [0, 0], radius: 1}", "centre must be 3"),
        ("goals:\n  - {name: a, joints: [1]}", "needs a `position`"),
        (f"robot: {{urdf: '{ARM_URDF}', tool: claw}}", "no link 'claw'"),
        ("goal: []", "may have robot, obstacles, goals"),
    ],
)
def test_invalid_yaml_scene_is_rejected(tmp_path, text, message):
    scene_path = tmp_path / "scene.yaml"
    scene_path.write_text(text)
    with pytest.raises(gw.GoalwardError, match=message):
        gw.read_scene(scene_path)


def test_yaml_scene_reads_point_cloud(tmp_path):
    (tmp_path / "cloud.csv").write_text("x,y,z\n0,0,1\n,,\n")
    scene_path = tmp_path / "scene.yaml"
    scene_path.write_text(
        "obstacles:\n  - points: {file: cloud.csv, radius: 5e-2}\ngoals:\n  - {name: no, position: [1, 2, 3]}"
    )
    scene = gw.read_scene(scene_path)
    assert scene.names == ("no",)
    assert SignedDistance(scene)(np.zeros((1, 3))) == pytest.approx(0.95)
