"""The feature space in which the length of a path is measured.

A point's features are its coordinates. An arm's are the tool's position, the tool's x and z axes and the joint
values, weighted so that the length of a path depends mostly on the motion of the tool.
"""

from typing import Any, NamedTuple

import numpy as np

from goalward.scene import Goal, Robot
from goalward.scene.kinematics import ForwardKinematics, compute_cross
from goalward.support.types import Array

POSITION_FEATURES = slice(0, 3)
ROTATION_FEATURES = slice(3, 9)
JOINT_FEATURES = slice(9, None)
_TOOL_AXES = (0, 2)  # two columns determine a rotation matrix


class TaskSpaceParameters(NamedTuple):
    """The weights of an arm's features, relative to the tool's position."""

    rotation_weight: float = 0.05
    """Length per radian of tool rotation, as a fraction of the arm's reach."""
    joint_weight: float = 0.04
    """Length per unit of joint motion, as a fraction of the arm's reach."""


PARAMETERS = TaskSpaceParameters()


def compute_arm_features(
    robot: Robot, joint_values: Any, kinematics: ForwardKinematics, xp: Any = np
) -> tuple[Any, Any]:
    """Return the features [feature, ...] at `joint_values` [joint, ...], and their Jacobian [feature, joint, ...].

    `kinematics` is the forward kinematics at `joint_values`, and `xp` is `numpy` or `jax.numpy`.
    """
    rotation_scale = PARAMETERS.rotation_weight * robot.max_reach
    joint_scale = PARAMETERS.joint_weight * robot.max_reach
    joint_count = len(joint_values)
    linear_jacobian, angular_jacobian = robot.compute_jacobian(kinematics, xp)
    tool_axes = [rotation_scale * kinematics.tool_rotation[:, axis] for axis in _TOOL_AXES]

    batch_axes = (1,) * (joint_values.ndim - 1)
    joint_jacobian = joint_scale * np.eye(joint_count, dtype=joint_values.dtype)
    joint_jacobian = joint_jacobian.reshape(joint_count, joint_count, *batch_axes)
    joint_jacobian = xp.broadcast_to(joint_jacobian, (joint_count, *joint_values.shape))
    axis_jacobians = [compute_cross(angular_jacobian, tool_axis[:, None], xp) for tool_axis in tool_axes]
    jacobian = xp.concatenate([linear_jacobian, *axis_jacobians, joint_jacobian])
    features = xp.concatenate([kinematics.tool_position, *tool_axes, joint_scale * joint_values])
    return features, jacobian


def compute_target_features(robot: Robot | None, goal: Goal, endpoints: Array) -> Array:
    """Return the features [endpoint, feature] of `endpoints` [endpoint, axis] in `goal`; NaN where unconstrained."""
    if robot is None:
        return endpoints
    feature_count = JOINT_FEATURES.start + len(robot.joints)
    target_features = np.full((len(endpoints), feature_count), np.nan)
    target_features[:, POSITION_FEATURES] = endpoints
    if goal.rotation is not None:
        tool_axes = goal.rotation[:, _TOOL_AXES].T.ravel()
        target_features[:, ROTATION_FEATURES] = PARAMETERS.rotation_weight * robot.max_reach * tool_axes
    if goal.joints is not None:
        target_features[:, JOINT_FEATURES] = PARAMETERS.joint_weight * robot.max_reach * goal.joints
    return target_features
