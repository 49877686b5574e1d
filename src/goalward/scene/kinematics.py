"""A serial robot arm: its forward kinematics, its Jacobian, and the spheres that approximate its links."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from goalward.support.array_cache import compute_digest
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

# Forward kinematics transforms one matrix per link, with these columns. Only the last link has the tool's columns.
_AXIS_COLUMN = 3
_POSITION_COLUMN = 4
_FRAME_COLUMNS = np.array([0, 1, 2, _POSITION_COLUMN])
_SPHERE_COLUMNS = slice(5, None)
_TOOL_ROTATION_COLUMNS = slice(5, 8)
_TOOL_POSITION_COLUMN = 8
_LAST_LINK_SPHERE_COLUMNS = slice(9, None)


class ForwardKinematics(NamedTuple):
    """A robot's geometry at some joint values, in the scene's frame. The batch axes come last."""

    joint_axes: Any
    """[3, joint, ...]: unit vectors."""
    joint_positions: Any
    """[3, joint, ...] in metres."""
    sphere_centres: Any
    """[3, sphere, ...] in metres."""
    tool_position: Any
    """[3, ...] in metres."""
    tool_rotation: Any
    """[3, 3, ...], from the tool's frame to the scene's."""


@dataclass(frozen=True, eq=False)
class Robot:
    """A kinematic chain with collision spheres. `read_robot` creates one. Robots with equal fields are equal.

    Args:
        joints: The names of the movable joints, from the base to the tool.
        origins: [joint, 4, 4]: each joint's frame in the previous joint's, or for the first joint in the scene's.
        axes: [joint, 3]: each joint's unit axis in its own frame.
        is_prismatic: [joint]: True for a prismatic joint, and False for a revolute one.
        limits: [2, joint]: the lower and upper limits in radians or metres. They are infinite for a continuous joint.
        tool_transform: [4, 4]: the tool's frame in the last joint's.
        base_rotation: [3, 3], from the base's frame to the scene's.
        sphere_joints: [sphere], ascending: the index of the last joint that moves each sphere. The base has no
            spheres, so it may touch the surface on which it is mounted.
        sphere_centres: [sphere, 3] in metres, in the frame of the joint in `sphere_joints`.
        sphere_radii: [sphere] in metres.
        mesh_collision_links: The moving links with collision geometry that the spheres do not cover, such as a mesh
            or a capsule. Collision checks are incomplete for these links.
    """

    joints: tuple[str, ...]
    origins: Array
    axes: Array
    is_prismatic: Array
    limits: Array
    tool_transform: Array
    base_rotation: Array
    sphere_joints: Array
    sphere_centres: Array
    sphere_radii: Array
    mesh_collision_links: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Robot) and self.fingerprint == other.fingerprint

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all fields."""
        values = [getattr(self, field.name) for field in fields(self)]
        return compute_digest(*(value if isinstance(value, np.ndarray) else repr(value) for value in values))

    @cached_property
    def max_reach(self) -> float:
        """An upper bound on the distance from the first joint to the tool, in metres."""
        link_offsets = [*self.origins[1:, :3, 3], self.tool_transform[:3, 3]]
        link_lengths = np.linalg.norm(link_offsets, axis=1)
        max_extensions = np.abs(self.limits[:, self.is_prismatic]).max(0, initial=0)
        return float(link_lengths.sum() + max_extensions.sum())

    def parse_joint_values(self, joints: Mapping[str, float] | Sequence[float] | Array) -> Array:
        """Convert joint values to an array.

        Args:
            joints: Values in radians or metres, by name or in the order of `self.joints`. Names that the robot does
                not have, such as a gripper's, are ignored.

        Returns:
            [joint], in the order of `self.joints`.
        """
        if isinstance(joints, Mapping):
            missing_names = [name for name in self.joints if name not in joints]
            if missing_names:
                raise GoalwardError(f"There is no value for the joint {', '.join(missing_names)}.")
            joints = [joints[name] for name in self.joints]
        try:
            return np.array(joints, float).reshape(len(self.joints))
        except TypeError, ValueError:
            raise GoalwardError(
                f"Expected a number for each joint, by name or in this order: {', '.join(self.joints)}."
            ) from None

    def compute_forward_kinematics(self, joint_values: Any, xp: Any = np) -> ForwardKinematics:
        """Compute each link's frame T_j = T_(j-1) origin_j motion_j(q_j), and the geometry attached to it.

        Args:
            joint_values: q as [joint, ...], in radians or metres.
            xp: The array module of `joint_values`: `numpy` or `jax.numpy`.

        Returns:
            The joints' axes and positions, the sphere centres and the tool's pose.
        """
        basis = xp.stack([xp.ones_like(joint_values), xp.cos(joint_values), xp.sin(joint_values), joint_values], axis=1)
        batch_shape = joint_values.shape[1:]
        parent_frame = None
        links = []
        for joint_index, coefficients in enumerate(self._link_coefficients):
            flat_coefficients = coefficients.reshape(4, -1).T.astype(joint_values.dtype)
            flat_columns = flat_coefficients @ basis[joint_index].reshape(4, -1)
            local_columns = flat_columns.reshape(*coefficients.shape[1:], *batch_shape)
            if parent_frame is None:
                link = local_columns[:3]
            else:
                link = sum(parent_frame[:, row, None] * local_columns[row] for row in range(4))
            links.append(link)
            parent_frame = link[:, _FRAME_COLUMNS]

        *inner_links, last_link = links
        spheres_per_link = [link[:, _SPHERE_COLUMNS] for link in inner_links]
        spheres_per_link.append(last_link[:, _LAST_LINK_SPHERE_COLUMNS])
        return ForwardKinematics(
            joint_axes=xp.stack([link[:, _AXIS_COLUMN] for link in links], axis=1),
            joint_positions=xp.stack([link[:, _POSITION_COLUMN] for link in links], axis=1),
            sphere_centres=xp.concatenate(spheres_per_link, axis=1),
            tool_position=last_link[:, _TOOL_POSITION_COLUMN],
            tool_rotation=last_link[:, _TOOL_ROTATION_COLUMNS],
        )

    def compute_jacobian(self, kinematics: ForwardKinematics, xp: Any = np) -> tuple[Any, Any]:
        """Compute the tool's geometric Jacobian in the scene's frame.

        A joint with axis a at position p has the column (cross(a, tool - p), a), or (a, 0) if it is prismatic.

        Args:
            kinematics: The result of `compute_forward_kinematics`.
            xp: The array module of `kinematics`: `numpy` or `jax.numpy`.

        Returns:
            The tool's linear and its angular velocity per unit of joint velocity, each [3, joint, ...].
        """
        axes = kinematics.joint_axes
        batch_rank = axes.ndim - 2
        is_prismatic = self.is_prismatic.reshape(-1, *(1,) * batch_rank)
        lever_arms = kinematics.tool_position[:, None] - kinematics.joint_positions
        linear = xp.where(is_prismatic, axes, compute_cross(axes, lever_arms, xp))
        angular = xp.where(is_prismatic, 0, axes)
        return linear, angular

    @cached_property
    def _link_coefficients(self) -> list[Array]:
        return [self._compute_link_coefficients(joint_index) for joint_index in range(len(self.joints))]

    def _compute_link_coefficients(self, joint_index: int) -> Array:
        """Return [term, 4, column]: the link's homogeneous columns in the previous joint's frame, as a function of q.

        The terms multiply (1, cos q, sin q, q). A revolute joint with axis a maps a column v to
        (a . v) a + cos q (v - (a . v) a) + sin q cross(a, v), by Rodrigues' formula.
        A prismatic joint adds q a to each point.
        """
        origin = self.origins[joint_index]
        axis = self.axes[joint_index]
        columns, is_point = self._build_link_columns(joint_index)
        zeros = np.zeros_like(columns)
        if self.is_prismatic[joint_index]:
            terms = np.array([columns, zeros, zeros, np.outer(axis, is_point)])
        else:
            parallel = np.outer(axis, axis) @ columns
            cross_matrix = np.cross(np.eye(3), axis)
            terms = np.array([parallel, columns - parallel, cross_matrix @ columns, zeros])
        terms = origin[:3, :3] @ terms
        terms[0] += np.outer(origin[:3, 3], is_point)
        homogeneous_row = np.zeros((len(terms), 1, len(is_point)))
        homogeneous_row[0, 0] = is_point
        return np.concatenate([terms, homogeneous_row], axis=1)

    def _build_link_columns(self, joint_index: int) -> tuple[Array, Array]:
        """Return the link's columns [3, column] in its own frame, and per column 1 for a point or 0 for a direction."""
        blocks = [np.eye(3), self.axes[joint_index][:, None], np.zeros((3, 1))]
        is_point = [0, 0, 0, 0, 1]
        if joint_index == len(self.joints) - 1:
            blocks.append(self.tool_transform[:3])
            is_point += [0, 0, 0, 1]
        sphere_centres = self.sphere_centres[self.sphere_joints == joint_index]
        blocks.append(sphere_centres.T)
        is_point += [1] * len(sphere_centres)
        return np.hstack(blocks), np.array(is_point)


def compute_cross(first: Any, second: Any, xp: Any = np) -> Any:
    """Return the cross product of two arrays [3, ...] of the array module `xp`."""
    return xp.stack(compute_cross_components(first, second))


def compute_cross_components(first: Any, second: Any) -> list[Any]:
    """Return the x, y and z components of the cross product of two arrays [3, ...], unstacked."""
    return [
        first[1] * second[2] - first[2] * second[1],
        first[2] * second[0] - first[0] * second[2],
        first[0] * second[1] - first[1] * second[0],
    ]
