"""Conversion of an operator's commands to and from command vectors.

A command vector holds a tool twist (vx, vy, vz, wx, wy, wz) and then one velocity per axis of the configuration.
NaN marks every entry that the command does not control.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from goalward.planning.task_space import POSITION_FEATURES, ROTATION_FEATURES
from goalward.scene import Robot, Scene
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.tables.columns import METRES_PER_UNIT, TWIST_NAMES
from goalward.tracks import Tracks

TWIST_SIZE = 6
TWIST = slice(0, TWIST_SIZE)
LINEAR_VELOCITY = slice(0, 3)
ANGULAR_VELOCITY = slice(3, TWIST_SIZE)
CONFIGURATION_VELOCITY = slice(TWIST_SIZE, None)


def parse_command(scene: Scene, command: Any) -> Array:
    """Return the command vector of `command`.

    For a robot, a sequence of 3 or 6 numbers is a tool twist, and a mapping is joint velocities by name.
    For a point, a sequence is a velocity.
    """
    command_vector = np.full(TWIST_SIZE + scene.state_size, np.nan)
    try:
        _fill_command_vector(command_vector, scene, command)
    except TypeError, ValueError:
        raise InvalidParameterError("command", command, _describe_command_format(scene)) from None
    if np.isinf(command_vector).any():
        raise InvalidParameterError("command", command, "finite, or NaN on an axis that it does not control")
    return command_vector


def _fill_command_vector(command_vector: Array, scene: Scene, command: Any) -> None:
    """Write `command` into `command_vector`. Raise `TypeError` or `ValueError` if its format is invalid."""
    robot = scene.robot
    if robot is not None and isinstance(command, Mapping):
        if set(command).isdisjoint(robot.joints):
            raise ValueError
        command_vector[CONFIGURATION_VELOCITY] = [command.get(name, np.nan) for name in robot.joints]
        return
    valid_shapes = [(scene.state_size,)] if robot is None else [(3,), (TWIST_SIZE,)]
    if np.shape(command) not in valid_shapes:
        raise ValueError
    command_vector[_get_sequence_slice(scene, command)] = command


def _describe_command_format(scene: Scene) -> str:
    if scene.robot is None:
        return f"a velocity of {scene.state_size} numbers"
    return "a twist (vx, vy, vz, wx, wy, wz), or joint velocities by name"


def _get_sequence_slice(scene: Scene, command: Any) -> slice:
    """Return the entries of the command vector that the sequence `command` sets."""
    if scene.robot is None:
        return CONFIGURATION_VELOCITY
    return slice(len(command))


def format_command(scene: Scene, template: Any, command_vector: Array) -> Any:
    """Return `command_vector` with the type, and the length or keys, of the command `template`."""
    if scene.robot is not None and isinstance(template, Mapping):
        velocities = command_vector[CONFIGURATION_VELOCITY].tolist()
        joint_velocities = dict(zip(scene.robot.joints, velocities, strict=True))
        return {name: joint_velocities.get(name, value) for name, value in template.items()}
    values = command_vector[_get_sequence_slice(scene, template)]
    if isinstance(template, np.ndarray):
        return values
    if isinstance(template, list):
        return values.tolist()
    return tuple(values.tolist())


def build_command_vectors(scene: Scene, tracks: Tracks) -> Array | None:
    """Return the command vectors [sample, entry] of `tracks` in metres, or None if no commands were recorded."""
    if tracks.commands is None:
        return None
    return _stack_columns(scene, tracks.commands, len(tracks.t), tracks.units)


def parse_command_columns(scene: Scene, commands: Mapping[str, ArrayLike], row_count: int, units: str) -> Array:
    """Validate `commands`, and return their command vectors [row, entry] in metres.

    Args:
        scene: The scene, whose robot names the joints.
        commands: For each component ("vx" to "wz", or a joint's name), one value per row. NaN is uncontrolled.
        row_count: The number of rows.
        units: The unit of length of a point's velocities.
    """
    valid_names = (*TWIST_NAMES, *scene.joints)
    columns = {}
    for name, values in commands.items():
        if name not in valid_names:
            raise GoalwardError(f"`commands` has the unknown component {name!r}. Use {join_quoted(valid_names)}.")
        columns[name] = _parse_column(name, values, row_count)
    return _stack_columns(scene, columns, row_count, units)


def _parse_column(name: str, values: ArrayLike, row_count: int) -> Array:
    try:
        column = np.asarray(values, float)
    except TypeError, ValueError:
        raise GoalwardError(f"Component {name!r} of `commands` must be numbers, got {values!r}.") from None
    if column.shape != (row_count,):
        raise GoalwardError(f"Component {name!r} of `commands` must have the shape ({row_count},), got {column.shape}.")
    if np.isinf(column).any():
        raise GoalwardError(f"Component {name!r} of `commands` must be finite or NaN, got an infinite value.")
    return column


def _stack_columns(scene: Scene, columns: Mapping[str, Array], row_count: int, units: str) -> Array:
    uncontrolled = np.full(row_count, np.nan)
    if scene.joints:
        return np.column_stack([columns.get(name, uncontrolled) for name in (*TWIST_NAMES, *scene.joints)])
    velocities = [columns.get(name, uncontrolled) for name in TWIST_NAMES[: scene.state_size]]
    command_vectors = np.column_stack([uncontrolled] * TWIST_SIZE + velocities)
    return command_vectors * METRES_PER_UNIT.get(units, 1)


def compute_commanded_displacement(
    robot: Robot | None, features: Array, jacobian: Array | None, integrated_command: Array
) -> tuple[Array, Array]:
    """Map a command to the feature space.

    Args:
        robot: The arm, or None for a point.
        features: The current features [feature].
        jacobian: Their Jacobian [feature, joint], or None for a point.
        integrated_command: A command vector multiplied by its duration in seconds.

    Returns:
        The commanded displacement [feature], and the orthogonal projection [feature, feature] onto the subspace that
        the command controls.
    """
    is_controlled = np.isfinite(integrated_command)
    motion = np.nan_to_num(integrated_command)
    if robot is None or jacobian is None:
        return motion[CONFIGURATION_VELOCITY], np.diag(is_controlled[CONFIGURATION_VELOCITY].astype(float))
    if is_controlled[TWIST].any():
        entries = TWIST
        command_jacobian = _compute_twist_jacobian(robot, features)
    else:
        entries = CONFIGURATION_VELOCITY
        command_jacobian = jacobian
    controlled_basis = np.linalg.qr(command_jacobian[:, is_controlled[entries]])[0]
    return command_jacobian @ motion[entries], controlled_basis @ controlled_basis.T


def _compute_twist_jacobian(robot: Robot, features: Array) -> Array:
    """Return the derivative [feature, twist axis] of the tool's features with respect to a twist in the base frame."""
    twist_jacobian = np.zeros((len(features), TWIST_SIZE))
    twist_jacobian[POSITION_FEATURES, LINEAR_VELOCITY] = robot.base_rotation
    tool_axes = features[ROTATION_FEATURES].reshape(2, 3)
    axis_velocities = np.cross(robot.base_rotation.T[:, None], tool_axes)
    twist_jacobian[ROTATION_FEATURES, ANGULAR_VELOCITY] = axis_velocities.reshape(3, 6).T
    return twist_jacobian
