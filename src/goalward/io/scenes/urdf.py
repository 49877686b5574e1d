"""A robot from a URDF file: the kinematic chain from the root link to a tool link."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from goalward.io.scenes.urdf_collisions import SPHERE_PARAMETERS, LinkCollisions, Sphere, parse_link_collisions
from goalward.io.scenes.urdf_elements import (
    build_transform,
    get_joint_link,
    parse_origin,
    parse_scalar_attribute,
    parse_vector_attribute,
    transform_point,
)
from goalward.scene import Robot
from goalward.scene.vectors import parse_vector
from goalward.support.errors import GoalwardError, logger
from goalward.support.files import wrap_read_errors
from goalward.support.text import join_quoted
from goalward.support.types import Array, PathLike

MAX_JOINTS = 24
MAX_SPHERES = 1000

_MOVABLE_JOINT_TYPES = ("revolute", "continuous", "prismatic")


class _LinkPose(NamedTuple):
    """The attachment of a link to the chain."""

    joint_index: int | None
    """The last joint of the chain that moves the link, or None if the link is static."""
    transform: Array
    """[4, 4]: the link's frame in that joint's, or in the scene's if the link is static."""


class _CollisionModel(NamedTuple):
    """The collision geometry of the links that the chain moves."""

    spheres: list[tuple[int, Sphere]]
    """Pairs of a joint index and a sphere in that joint's frame, sorted by the index."""
    mesh_links: tuple[str, ...]
    """The links whose geometry the spheres do not cover."""


class _KinematicTree:
    """The joints of a URDF. Those in `chain`, from the root to `tool`, move; the others are locked at 0."""

    def __init__(self, joints: Iterable[Element], tool: str, base_transform: Array) -> None:
        self._joints_by_child = {get_joint_link(joint, "child"): joint for joint in joints}
        self._base_transform = base_transform
        self.chain = [joint for joint in self._list_ancestor_joints(tool) if joint.get("type") != "fixed"]

    def compute_link_pose(self, link_name: str) -> _LinkPose:
        """Return the pose of a link relative to the last joint of the chain that moves it."""
        pose = _LinkPose(None, self._base_transform)
        for joint in self._list_ancestor_joints(link_name):
            if joint in self.chain:
                pose = _LinkPose(self.chain.index(joint), np.eye(4))
            else:
                pose = _LinkPose(pose.joint_index, pose.transform @ parse_origin(joint))
        return pose

    def compute_joint_origin(self, joint: Element) -> Array:
        """Return [4, 4]: the frame of a joint of the chain in the previous one's, or for the first in the scene's."""
        return self.compute_link_pose(get_joint_link(joint, "parent")).transform @ parse_origin(joint)

    def _list_ancestor_joints(self, link_name: str) -> list[Element]:
        """Return the joints from the root to the link."""
        joints: list[Element] = []
        while link_name in self._joints_by_child:
            if len(joints) == len(self._joints_by_child):
                raise GoalwardError(f"the joints form a loop through link {link_name!r}.")
            joints.append(self._joints_by_child[link_name])
            link_name = get_joint_link(joints[-1], "parent")
        return joints[::-1]


def read_robot(
    path: PathLike,
    tool: str,
    *,
    position: ArrayLike = (0, 0, 0),
    rpy: ArrayLike = (0, 0, 0),
    spheres: Mapping[str, ArrayLike] | None = None,
) -> Robot:
    """Read the kinematic chain from a URDF's root link to a tool link.

    Joints outside the chain, such as a gripper's, are locked at 0. Collision spheres, boxes and cylinders are covered
    with spheres. A moving link with any other collision geometry is listed in `Robot.mesh_collision_links` and in a
    logged warning, unless `spheres` has an entry for it. Goal inference accepts such a robot, but `assist` does not.

    Args:
        path: The URDF file. Expand xacro macros first.
        tool: The name of the link that moves to the goals.
        position: The (x, y, z) of the root link in the scene, in metres.
        rpy: The roll, pitch and yaw of the root link, in radians.
        spheres: Per link name, rows of (x, y, z, radius) in metres in the link's frame. They replace that link's
            collision geometry.

    Returns:
        The robot, in the scene's frame.
    """
    spheres = spheres or {}
    with wrap_read_errors(path) as file_path:
        root = _parse_xml(file_path)
        links = {link.get("name", ""): link for link in root.findall("link")}
        _validate_link_names([tool, *spheres], links)
        base_transform = build_transform(position, rpy)
        tree = _KinematicTree(root.findall("joint"), tool, base_transform)
        _validate_chain(tree.chain, tool)
        tool_transform = tree.compute_link_pose(tool).transform

        collision_model = _build_collision_model(tree, links, spheres)
        _warn_about_missing_geometry(path, collision_model)
        tool_sphere = Sphere(tool_transform[:3, 3], SPHERE_PARAMETERS.fallback_tool_radius)
        attached_spheres = collision_model.spheres or [(len(tree.chain) - 1, tool_sphere)]
        return Robot(
            joints=tuple(joint.get("name", "") for joint in tree.chain),
            origins=np.array([tree.compute_joint_origin(joint) for joint in tree.chain]),
            axes=np.array([_parse_axis(joint) for joint in tree.chain]),
            is_prismatic=np.array([joint.get("type") == "prismatic" for joint in tree.chain]),
            limits=np.array([_parse_limits(joint) for joint in tree.chain]).T,
            tool_transform=tool_transform,
            base_rotation=base_transform[:3, :3],
            sphere_joints=np.array([joint_index for joint_index, _ in attached_spheres]),
            sphere_centres=np.array([sphere.centre for _, sphere in attached_spheres]),
            sphere_radii=np.array([sphere.radius for _, sphere in attached_spheres]),
            mesh_collision_links=collision_model.mesh_links,
        )


def _parse_xml(path: Path) -> Element:
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise GoalwardError(f"this is not valid XML: {error}.") from None


def _validate_link_names(names: list[str], links: Mapping[str, Element]) -> None:
    unknown_names = sorted(set(names) - links.keys())
    if unknown_names:
        known_names = ", ".join(links) or "none; run xacro first"
        raise GoalwardError(f"there is no link {join_quoted(unknown_names)}. The links are: {known_names}.")


def _validate_chain(chain: list[Element], tool: str) -> None:
    for joint in chain:
        name = joint.get("name")
        if joint.get("type") not in _MOVABLE_JOINT_TYPES:
            valid_types = join_quoted(["fixed", *_MOVABLE_JOINT_TYPES])
            raise GoalwardError(f"joint {name!r} has the type {joint.get('type')!r}; expected one of {valid_types}.")
        if joint.find("mimic") is not None:
            raise GoalwardError(f"joint {name!r} is a mimic joint, which is not supported between the root and a tool.")
    if not 1 <= len(chain) <= MAX_JOINTS:
        raise GoalwardError(f"{len(chain)} joints move {tool!r}; expected 1 to {MAX_JOINTS}.")


def _parse_axis(joint: Element) -> Array:
    axis = parse_vector_attribute(joint.find("axis"), "xyz", (1, 0, 0))
    if not axis.any():
        raise GoalwardError(f"the axis of joint {joint.get('name')!r} is zero.")
    return axis / np.linalg.norm(axis)


def _parse_limits(joint: Element) -> tuple[float, float]:
    if joint.get("type") == "continuous":
        return -math.inf, math.inf
    lower = parse_scalar_attribute(joint.find("limit"), "lower")
    upper = parse_scalar_attribute(joint.find("limit"), "upper")
    if not lower < upper:
        raise GoalwardError(
            f"joint {joint.get('name')!r} needs <limit lower=... upper=...> with lower < upper, "
            f"got {lower:g} and {upper:g}."
        )
    return lower, upper


def _build_collision_model(
    tree: _KinematicTree, links: Mapping[str, Element], user_spheres: Mapping[str, ArrayLike]
) -> _CollisionModel:
    spheres = []
    mesh_links = []
    for name, link in links.items():
        pose = tree.compute_link_pose(name)
        if pose.joint_index is None:
            continue
        if user_spheres.get(name) is None:
            collisions = parse_link_collisions(link)
        else:
            collisions = _parse_user_spheres(name, user_spheres[name])
        if collisions.has_unsupported_geometry:
            mesh_links.append(name)
        for centre, radius in collisions.spheres:
            spheres.append((pose.joint_index, Sphere(transform_point(pose.transform, centre), radius)))
    if len(spheres) > MAX_SPHERES:
        raise GoalwardError(
            f"the links need {len(spheres):,} collision spheres; the limit is {MAX_SPHERES:,}. Pass fewer as `spheres`."
        )
    spheres.sort(key=lambda attached_sphere: attached_sphere[0])
    return _CollisionModel(spheres, tuple(mesh_links))


def _parse_user_spheres(link_name: str, rows: ArrayLike) -> LinkCollisions:
    vectors = [parse_vector(row, 4, f"A sphere of link {link_name!r}") for row in np.atleast_2d(rows)]
    spheres = [Sphere(vector[:3], vector[3]) for vector in vectors]
    return LinkCollisions(spheres, has_unsupported_geometry=False)


def _warn_about_missing_geometry(path: PathLike, collision_model: _CollisionModel) -> None:
    """Log at most one warning."""
    sentences = []
    mesh_links = collision_model.mesh_links
    if mesh_links:
        link_names = ", ".join(map(repr, mesh_links))
        sentences.append(
            "Meshes and other unsupported collision geometry are ignored in the links "
            f"{link_names}, so `assist` is unavailable. Pass `spheres` for these links."
        )
    if not collision_model.spheres:
        sentences.append("No moving link has a collision sphere, box or cylinder, so only the tool avoids obstacles.")
    if sentences:
        logger.warning(f"{path}: {' '.join(sentences)}")
