"""The obstacle cost of a point or an arm at check points along each segment of a path, with its gradient."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.path_parameters import compute_penetration
from goalward.planning.trajectory.arrays import evaluate_with_gradient
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.distance_field import compute_signed_distance
from goalward.planning.trajectory.gpmp.parameters import PARAMETERS
from goalward.scene import Robot
from goalward.scene.kinematics import ForwardKinematics, compute_cross, compute_cross_components
from goalward.support.types import Array


def compute_point_collision_costs(
    costs: PathCosts, paths: jax.Array, check_fractions: Array, goal_positions: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return the cost [check, segment, path] of a point, and its gradient [axis, check, segment, path].

    `check_fractions` is [check, 1, 1], and `goal_positions` is [axis, path].
    """
    check_points = _interpolate_segments(paths, check_fractions)
    weights = _compute_collision_weights(costs, check_points, goal_positions)
    return evaluate_with_gradient(lambda points: costs.compute_point_costs(points) * weights, check_points)


def compute_arm_collision_costs(
    costs: PathCosts,
    robot: Robot,
    paths: jax.Array,
    kinematics: ForwardKinematics,
    check_fractions: Array,
    goal_positions: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    """Return the cost [check, segment, path] of an arm's spheres, and its gradient [joint, check, segment, path].

    With f the gradient of a sphere's cost at its centre c, a revolute joint with axis a through p has the gradient
    a . sum((c - p) x f), and a prismatic joint a . sum(f), over the spheres that it moves. That is many times faster
    than differentiating the forward kinematics. Between waypoints, `kinematics` is interpolated linearly, with an
    error of a few millimetres.
    """
    joint_axes = _interpolate_segments(kinematics.joint_axes, check_fractions)
    joint_positions = _interpolate_segments(kinematics.joint_positions, check_fractions)
    tool_positions = _interpolate_segments(kinematics.tool_position, check_fractions)
    # One array per axis: stacking them would double the time.
    sphere_centres = [_interpolate_segments(coordinates, check_fractions) for coordinates in kinematics.sphere_centres]

    joint_count = len(paths)
    is_on_last_link = (robot.sphere_joints == joint_count - 1)[:, None, None, None]
    tool_weights = _compute_collision_weights(costs, tool_positions, goal_positions)
    weights = costs.obstacle_weight * jnp.where(is_on_last_link, tool_weights, 1)
    margins = costs.margin + robot.sphere_radii.astype(paths.dtype)[:, None, None, None]

    def compute_sphere_costs(centres: list[jax.Array]) -> jax.Array:
        return weights * compute_penetration(compute_signed_distance(costs.distance_grid, centres), margins)

    sphere_costs, sphere_forces = evaluate_with_gradient(compute_sphere_costs, sphere_centres)
    sphere_terms = (*sphere_forces, *compute_cross_components(sphere_centres, sphere_forces), sphere_costs)
    moved_sphere_mask = (robot.sphere_joints >= np.arange(joint_count)[:, None]).astype(paths.dtype)
    joint_totals = jnp.stack([jnp.tensordot(moved_sphere_mask, term, 1) for term in sphere_terms])
    forces = joint_totals[:3]
    torques_about_origin = joint_totals[3:6]
    total_costs = joint_totals[6, 0]  # the first joint moves every sphere
    torques = torques_about_origin - compute_cross(joint_positions, forces, jnp)
    is_prismatic = robot.is_prismatic[:, None, None, None]
    gradient: Any = sum(joint_axes * jnp.where(is_prismatic, forces, torques))
    if costs.point_cost is None:
        return total_costs, gradient

    user_costs, user_gradient = evaluate_with_gradient(
        lambda joint_values: jnp.asarray(costs.compute_user_point_costs(joint_values)),
        _interpolate_segments(paths, check_fractions),
    )
    return total_costs + user_costs, gradient + user_gradient


def _interpolate_segments(values: jax.Array, check_fractions: Array) -> jax.Array:
    """Convert [..., waypoint, path] to [..., check, segment, path]."""
    return values[..., None, :-1, :] + check_fractions * jnp.diff(values, axis=-2)[..., None, :, :]


def _compute_collision_weights(costs: PathCosts, points: jax.Array, goal_positions: jax.Array) -> jax.Array:
    """Return a weight that falls from 1 at the contact radius around the goal to 0 at half that radius."""
    goal_distances = jnp.sqrt(sum((points - goal_positions[:, None, None]) ** 2))
    return (2 * goal_distances / (PARAMETERS.contact_radius * costs.margin) - 1).clip(0, 1)
