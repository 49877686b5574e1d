"""Shared control: blending an operator's command with the planned motion, subject to a collision check."""

from typing import NamedTuple

import numpy as np

from goalward.scene import Robot, Scene
from goalward.scene.signed_distance import SignedDistance
from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.support.types import Array
from goalward.teleoperation.commands import ANGULAR_VELOCITY, CONFIGURATION_VELOCITY, TWIST, TWIST_SIZE


class SharedControlParameters(NamedTuple):
    """The constants of `blend_command`."""

    blend_start_belief: float = 0.4
    """Probability of the most probable goal at which blending starts."""
    blend_full_belief: float = 0.85
    """Probability at which the blend weight reaches `max_blend_weight`."""
    max_blend_weight: float = 0.75
    """Upper bound on the weight of the planned motion."""
    full_alignment_cosine: float = 0.5
    """Cosine between the command and the planned motion below which the blend weight falls linearly to 0."""
    backoff_factors: tuple[float, ...] = (1.0, 0.5, 0.25, 0.0)
    """Multiples of the blend weight that are checked for collisions, in order of preference."""
    lookahead_time: float = 0.6
    """Duration for which a candidate command is simulated, in seconds."""
    lookahead_sample_count: int = 9
    """Number of simulated configurations, the current one included."""
    length_per_radian: float = 0.15
    """Weight of angular velocity in the norm of a twist, in m/rad."""
    pseudoinverse_damping: float = 1e-3
    """Damping of the least-squares map from a twist to joint velocities."""


PARAMETERS = SharedControlParameters()
_LOOKAHEAD_TIMES = np.linspace(0, PARAMETERS.lookahead_time, PARAMETERS.lookahead_sample_count)
_BACKOFF_FACTORS = np.array(PARAMETERS.backoff_factors)


class _CommandSpace(NamedTuple):
    """The planned motion and the metric, in the entries of a command vector."""

    planned_command: Array
    """[entry]"""
    norm_weights: Array
    """[entry]: the weights under which the norm of a command is its speed."""
    to_configuration_velocity: Array
    """[axis, entry]"""


def validate_collision_geometry(robot: Robot | None) -> None:
    """Raise `GoalwardError` if `robot` has links whose collision meshes the collision check cannot see."""
    if robot is None or not robot.mesh_collision_links:
        return
    raise GoalwardError(
        "Observer.assist could steer this robot into obstacles, because collision meshes are not supported and these "
        f"links have them: {join_quoted(robot.mesh_collision_links)}. Give each link rows of x, y, z, radius in "
        "`spheres`, which is a parameter of read_robot and a key of a YAML scene's robot."
    )


def blend_command(
    scene: Scene,
    signed_distance: SignedDistance,
    configuration: Array,
    command_vector: Array,
    planned_direction: Array,
    goal_probability: float,
    margin: float,
) -> Array:
    """Turn a command u toward the planned motion p, which is scaled to the same speed.

    The result is u + w (p - u), rescaled to the speed of u. Uncontrolled entries stay NaN. The blend weight w backs
    off until the command passes the collision check. If even w = 0 fails and w = 1 passes, the result is p.

    Args:
        scene: The scene, with its robot if it has one.
        signed_distance: The distance to the scene's obstacles.
        configuration: The current position or joint values [axis].
        command_vector: The operator's command u [entry].
        planned_direction: The first step [axis] of the best path to the most probable goal.
        goal_probability: That goal's probability.
        margin: The clearance to keep, in metres.

    Returns:
        The command vector to send. It is the object `command_vector` itself if the command is unchanged.
    """
    is_controlled = np.isfinite(command_vector)
    space = _build_command_space(scene.robot, configuration, planned_direction, is_controlled)
    operator_command = np.where(is_controlled, command_vector, 0)
    planned_command = space.planned_command * is_controlled
    operator_speed = np.linalg.norm(operator_command * space.norm_weights)
    planned_speed = np.linalg.norm(planned_command * space.norm_weights)
    if operator_speed == 0 or planned_speed == 0:
        return command_vector
    planned_command *= operator_speed / planned_speed

    cosine = (operator_command * space.norm_weights) @ (planned_command * space.norm_weights) / operator_speed**2
    blend_weight = _compute_blend_weight(goal_probability, cosine)
    if blend_weight == 0:
        return command_vector

    candidate_weights = np.append(blend_weight * _BACKOFF_FACTORS, 1)
    candidates = operator_command + candidate_weights[:, None] * (planned_command - operator_command)
    candidates *= operator_speed / np.linalg.norm(candidates * space.norm_weights, axis=1, keepdims=True)
    velocities = space.to_configuration_velocity @ candidates.T
    is_safe = _check_clearance(scene, signed_distance, configuration, velocities, margin)
    selected_index = is_safe.argmax()
    if not is_safe[selected_index] or candidate_weights[selected_index] == 0:
        return command_vector
    return np.where(is_controlled, candidates[selected_index], np.nan)


def _build_command_space(
    robot: Robot | None, configuration: Array, planned_direction: Array, is_controlled: Array
) -> _CommandSpace:
    entry_count = len(is_controlled)
    planned_command = np.append(np.zeros(TWIST_SIZE), planned_direction)
    norm_weights = np.ones(entry_count)
    if robot is None or not is_controlled[TWIST].any():
        return _CommandSpace(planned_command, norm_weights, np.eye(entry_count)[CONFIGURATION_VELOCITY])

    scene_jacobians = robot.compute_jacobian(robot.compute_forward_kinematics(configuration))
    jacobian = np.vstack([robot.base_rotation.T @ block for block in scene_jacobians])
    planned_command[TWIST] = jacobian @ planned_direction
    norm_weights[ANGULAR_VELOCITY] = PARAMETERS.length_per_radian
    damped_gram_matrix = jacobian @ jacobian.T + PARAMETERS.pseudoinverse_damping * np.eye(TWIST_SIZE)
    to_configuration_velocity = np.zeros((len(configuration), entry_count))
    to_configuration_velocity[:, TWIST] = jacobian.T @ np.linalg.inv(damped_gram_matrix)
    return _CommandSpace(planned_command, norm_weights, to_configuration_velocity)


def _compute_blend_weight(goal_probability: float, cosine: float) -> float:
    """Return the weight of the planned motion. It is 0 if the goal is uncertain or the command opposes the plan."""
    belief_range = PARAMETERS.blend_full_belief - PARAMETERS.blend_start_belief
    confidence = np.clip((goal_probability - PARAMETERS.blend_start_belief) / belief_range, 0, 1)
    alignment = np.clip(cosine / PARAMETERS.full_alignment_cosine, 0, 1)
    return PARAMETERS.max_blend_weight * confidence * alignment


def _check_clearance(
    scene: Scene, signed_distance: SignedDistance, configuration: Array, velocities: Array, margin: float
) -> Array:
    """Return, for each of `velocities` [axis, candidate], whether it is safe for the look-ahead time.

    It is safe if the clearance of every sphere stays at least min(`margin`, the sphere's current clearance).
    """
    configurations = configuration[:, None, None] + velocities[..., None] * _LOOKAHEAD_TIMES
    clearances = compute_body_clearances(scene, signed_distance, configurations)
    required_clearances = np.minimum(margin, clearances[..., :1])
    return (clearances[..., 1:] - required_clearances).min((0, 2)) >= 0


def compute_body_clearances(scene: Scene, signed_distance: SignedDistance, configurations: Array) -> Array:
    """Return the clearance [sphere, ...] in metres at `configurations` [axis, ...]. A point is a sphere of radius 0."""
    if scene.robot is None:
        centres = configurations[:, None]
        radii = np.zeros(1)
    else:
        centres = scene.robot.compute_forward_kinematics(configurations).sphere_centres
        radii = scene.robot.sphere_radii
    distances = signed_distance(centres.reshape(len(centres), -1).T).reshape(centres.shape[1:])
    return (distances.T - radii).T
