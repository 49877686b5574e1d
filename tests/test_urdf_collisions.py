"""A URDF's collision geometry: its spheres, and the links that they do not cover."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import goalward as gw

MESH = '<mesh filename="link.stl"/>'
SPHERE = '<sphere radius="0.05"/>'

# "camera" is fixed to the chain, and "finger" is attached to it by a locked joint. "base" and "turntable" do not move.
JOINTS = [
    ("revolute", "base", "upper"),
    ("revolute", "upper", "lower"),
    ("fixed", "lower", "tool"),
    ("fixed", "upper", "camera"),
    ("prismatic", "tool", "finger"),
    ("revolute", "base", "turntable"),
]
LINK_NAMES = ["base", *(child for _, _, child in JOINTS)]


def write_urdf(directory, **shapes_by_link):
    """Write a two-joint arm whose links have the given lists of collision shapes."""
    elements = []
    for name in LINK_NAMES:
        collisions = [f"<collision><geometry>{shape}</geometry></collision>" for shape in shapes_by_link.get(name, [])]
        visual = f"<visual><geometry>{MESH}</geometry></visual>"
        elements.append(f'<link name="{name}">{visual}{"".join(collisions)}</link>')
    for joint_type, parent, child in JOINTS:
        elements.append(
            f'<joint name="{child}_joint" type="{joint_type}"><parent link="{parent}"/><child link="{child}"/>'
            '<origin xyz="0.3 0 0"/><axis xyz="0 0 1"/><limit lower="-2" upper="2"/></joint>'
        )
    path = directory / "arm.urdf"
    path.write_text(f'<robot name="arm">{"".join(elements)}</robot>')
    return path


def test_moving_links_with_unsupported_geometry_are_listed_in_one_warning(tmp_path, caplog):
    path = write_urdf(
        tmp_path,
        base=[MESH],
        upper=[SPHERE, MESH, MESH],
        lower=[SPHERE],
        tool=['<capsule radius="0.03" length="0.2"/>'],
        camera=[MESH],
        finger=["<heightfield/>"],
        turntable=[MESH],
    )
    robot = gw.read_robot(path, "tool")
    assert robot.mesh_collision_links == ("upper", "tool", "camera", "finger")
    assert robot.sphere_radii.tolist() == [0.05, 0.05]
    (message,) = caplog.messages
    assert "links 'upper', 'tool', 'camera', 'finger'," in message
    assert "`spheres`" in message


def test_robot_with_only_meshes_gets_a_tool_sphere_and_one_warning(tmp_path, caplog):
    robot = gw.read_robot(write_urdf(tmp_path, upper=[MESH], lower=[MESH]), "tool")
    assert robot.mesh_collision_links == ("upper", "lower")
    assert robot.sphere_centres.tolist() == [[0.3, 0, 0]]
    (message,) = caplog.messages
    assert "'upper', 'lower'" in message
    assert "only the tool avoids obstacles" in message


def test_user_spheres_cover_only_their_own_link(tmp_path, caplog):
    path = write_urdf(tmp_path, upper=[MESH], camera=[MESH])
    spheres = {"upper": [(0.1, 0, 0, 0.07)]}
    assert gw.read_robot(path, "tool", spheres=spheres).mesh_collision_links == ("camera",)

    caplog.clear()
    robot = gw.read_robot(path, "tool", spheres=spheres | {"camera": (0, 0, 0.1, 0.03)})
    assert robot.mesh_collision_links == ()
    assert robot.sphere_centres.tolist() == [[0.1, 0, 0], [0.3, 0, 0.1]]
    assert robot.sphere_radii.tolist() == [0.07, 0.03]
    assert caplog.messages == []


def test_robots_that_differ_only_in_mesh_links_are_unequal(tmp_path):
    robot = gw.read_robot(write_urdf(tmp_path, upper=[SPHERE]), "tool")
    assert robot == gw.read_robot(write_urdf(tmp_path, upper=[SPHERE]), "tool")
    assert robot != gw.read_robot(write_urdf(tmp_path, upper=[SPHERE, MESH]), "tool")


def test_example_arm_has_no_mesh_links(caplog):
    robot = gw.read_robot(Path(__file__).parents[1] / "examples" / "arm.urdf", "tool")
    assert robot.mesh_collision_links == ()
    assert caplog.messages == []


def test_goals_are_inferred_for_a_robot_with_meshes(tmp_path):
    robot = gw.read_robot(write_urdf(tmp_path, upper=[MESH]), "tool")
    goals = [gw.Goal.at_joints("left", robot, [1, 0]), gw.Goal.at_joints("right", robot, [-1, 0])]
    observer = gw.Observer(gw.Scene(goals, robot=robot), method="cost-difference")
    for step in range(10):
        belief = observer.update(step / 10, [step / 10, 0])
    assert belief["left"] > belief["right"]


@pytest.mark.parametrize(
    ("shape", "surface_points"),
    [
        ('<box size="0.1 0.2 0.5"/>', list(product((-0.05, 0.05), np.linspace(-0.1, 0.1), np.linspace(-0.25, 0.25)))),
        ('<cylinder radius="0.05" length="0.4"/>', list(product((-0.03, 0.03), (-0.04, 0.04), np.linspace(-0.2, 0.2)))),
    ],
    ids=["box", "cylinder"],
)
def test_spheres_contain_the_shape_tightly(tmp_path, shape, surface_points):
    robot = gw.read_robot(write_urdf(tmp_path, upper=[shape]), "tool")
    offsets = np.array(surface_points)[:, None] - robot.sphere_centres
    signed_distances = (np.linalg.norm(offsets, axis=2) - robot.sphere_radii).min(1)
    assert signed_distances.max() == pytest.approx(0, abs=1e-12)
