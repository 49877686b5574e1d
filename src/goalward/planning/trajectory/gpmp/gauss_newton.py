"""One Gauss-Newton step for a batch of paths [axis, waypoint, path] whose first waypoint is fixed.

With the features phi_t of waypoint t, the target's features phi* and the obstacle cost c at each check point, the
objective is

    sum_t |phi_t - phi_(t-1)|² / 2 + obstacle_weight * sum c² / 2 + endpoint_weight * |phi_T - phi*|² / 2

plus the user's path cost. The first term is the negative log density of a first-order Gaussian-process prior. Each
term of the sums couples only neighbouring waypoints, so the normal equations are block-tridiagonal.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.task_space import POSITION_FEATURES, compute_arm_features
from goalward.planning.trajectory.arrays import evaluate_with_gradient
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.gpmp.block_tridiagonal import multiply_blocks, solve_block_tridiagonal
from goalward.planning.trajectory.gpmp.collision import compute_arm_collision_costs, compute_point_collision_costs
from goalward.planning.trajectory.gpmp.parameters import PARAMETERS
from goalward.scene import Robot
from goalward.support.types import Array


class _NormalEquations(NamedTuple):
    """The system H step = -gradient, for the waypoints after the first."""

    diagonal: jax.Array
    """[axis, axis, waypoint, path]: the diagonal blocks of H."""
    upper: jax.Array
    """[axis, axis, waypoint, path]: the blocks that couple a waypoint to the next."""
    gradient: jax.Array
    """[axis, waypoint, path]"""


def compute_gauss_newton_step(
    costs: PathCosts, robot: Robot | None, paths: jax.Array, target_features: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return the step [axis, waypoint, path] for the waypoints after the first, and the largest obstacle cost [path].

    `target_features` is [feature, path], with NaN for unconstrained features.
    """
    check_count = PARAMETERS.point_check_count if robot is None else PARAMETERS.arm_check_count
    fractions = (np.arange(1, check_count + 1, dtype=np.float32) / check_count)[:, None, None]
    if robot is None:
        check_costs, check_gradients = compute_point_collision_costs(costs, paths, fractions, target_features)
        system = _linearise_prior(paths, None, target_features)
    else:
        kinematics = robot.compute_forward_kinematics(paths, jnp)
        features, jacobian = compute_arm_features(robot, paths, kinematics, jnp)
        goal_positions = target_features[POSITION_FEATURES]
        check_costs, check_gradients = compute_arm_collision_costs(
            costs, robot, paths, kinematics, fractions, goal_positions
        )
        system = _linearise_prior(features, jacobian, target_features)

    diagonal, upper, gradient = _add_obstacle_terms(system, fractions, check_costs, check_gradients)
    if costs.path_cost is not None:
        _, user_gradient = evaluate_with_gradient(lambda x: jnp.asarray(costs.compute_user_path_costs(x)), paths)
        gradient += user_gradient[:, 1:]
    step = solve_block_tridiagonal(jnp.moveaxis(diagonal, 2, 0), jnp.moveaxis(upper, 2, 0), -gradient.swapaxes(0, 1))
    return step.swapaxes(0, 1), check_costs.max((0, 1))


def _linearise_prior(features: jax.Array, jacobian: jax.Array | None, target_features: jax.Array) -> _NormalEquations:
    """Return the smoothness and endpoint terms. `jacobian` is None if the features are the coordinates."""
    segments = jnp.diff(features, axis=1)
    is_constrained = jnp.isfinite(target_features)
    is_last_waypoint = (np.arange(PARAMETERS.segment_count) == PARAMETERS.segment_count - 1)[:, None]
    endpoint_weights = is_last_waypoint * PARAMETERS.endpoint_weight
    endpoint_errors = jnp.where(is_constrained, features[:, -1] - target_features, 0)
    feature_gradient = segments - _shift_to_previous(segments) + endpoint_weights * endpoint_errors[:, None]
    adjacent_segment_counts = 2.0 - is_last_waypoint
    curvatures = adjacent_segment_counts + PARAMETERS.damping + endpoint_weights * is_constrained[:, None]
    if jacobian is None:
        identity = jnp.eye(len(features), dtype=features.dtype)[..., None, None]
        return _NormalEquations(identity * curvatures, -identity, feature_gradient)

    free_jacobian = jacobian[:, :, 1:]
    transposed = free_jacobian.swapaxes(0, 1)
    return _NormalEquations(
        diagonal=multiply_blocks(transposed, free_jacobian * curvatures[:, None]),
        upper=-multiply_blocks(transposed, _shift_to_previous(free_jacobian)),
        gradient=multiply_blocks(transposed, feature_gradient[:, None])[:, 0],
    )


def _add_obstacle_terms(
    system: _NormalEquations, fractions: Array, check_costs: jax.Array, check_gradients: jax.Array
) -> _NormalEquations:
    """Add the obstacle terms. A check at the fraction f of a segment acts with f on its end and 1 - f on its start."""
    residual_gradients = check_costs * check_gradients
    outer_products = check_gradients[:, None] * check_gradients
    end_gradient = _sum_over_checks(fractions, residual_gradients)
    start_gradient = _shift_to_previous(_sum_over_checks(1 - fractions, residual_gradients))
    end_curvature = _sum_over_checks(fractions**2, outer_products)
    start_curvature = _shift_to_previous(_sum_over_checks((1 - fractions) ** 2, outer_products))
    coupling = _shift_to_previous(_sum_over_checks(fractions * (1 - fractions), outer_products))
    return _NormalEquations(
        diagonal=system.diagonal + (end_curvature + start_curvature),
        upper=system.upper + coupling,
        gradient=system.gradient + (end_gradient + start_gradient),
    )


def _sum_over_checks(check_weights: Array, values: jax.Array) -> Any:
    """Reduce `values` [..., check, segment, path] to their weighted sum [..., segment, path]."""
    weights = PARAMETERS.obstacle_weight * check_weights
    return sum(weight * values[..., check_index, :, :] for check_index, weight in enumerate(weights))


def _shift_to_previous(values: jax.Array) -> jax.Array:
    """Give each index along the waypoint axis the value of the next index, and the last index 0."""
    return jnp.concatenate([values[..., 1:, :], jnp.zeros_like(values[..., :1, :])], axis=-2)
