"""Warm-started optimisation of a batch of paths from the current configuration to a fixed number of targets.

Paths are [axis, waypoint, path], ordered by target.
"""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.task_space import compute_arm_features
from goalward.planning.trajectory.arrays import jit_float32
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.gpmp.gauss_newton import compute_gauss_newton_step
from goalward.planning.trajectory.gpmp.parameters import PARAMETERS
from goalward.scene import Robot
from goalward.support.types import Array

_MIN_STEP_NORM = 1e-12


class PathBatch(NamedTuple):
    """The optimiser's state for `targets_per_batch` targets."""

    paths: jax.Array
    """[axis, waypoint, path]"""
    ages: jax.Array
    """[path]: the iterations since the path was drawn from the prior."""


class OptimizerSettings(NamedTuple):
    """The scalar arguments of `optimize_paths`. They are passed as one array, as each transfer takes microseconds."""

    length_scale: jax.Array
    iteration_count: jax.Array
    should_reinitialise: jax.Array
    """Whether infeasible paths and each target's worst path are replaced by prior samples after the iterations."""

    @staticmethod
    def pack_values(length_scale: float, iteration_count: int, should_reinitialise: bool) -> Array:
        """Return the array that `from_packed` reads."""
        return np.array([length_scale, iteration_count, should_reinitialise], np.float32)

    @classmethod
    def from_packed(cls, values: jax.Array) -> Self:
        """Unpack the result of `pack_values` inside a jitted function."""
        return cls(values[0], values[1].astype(jnp.int32), values[2] > 0)


class PathMetrics(NamedTuple):
    """Properties of the optimised paths, as [target, path]."""

    lengths: Array
    """The length in feature space, plus the user's path cost."""
    violations: Array
    """Obstacle penetration and endpoint error, expressed as a length. It is infinite for a reinitialised path."""
    mode_sizes: Array
    """The number of the target's paths that are in the same mode."""
    first_segments: Array
    """[target, path, feature]"""

    @classmethod
    def from_packed(cls, values: Array) -> Self:
        """Unpack the rows that `optimize_paths` returns, rearranged as [target, path, row]."""
        return cls(values[..., 0], values[..., 1], values[..., 2], values[..., 3:])


@partial(jit_float32, static_argnames=("robot", "use_stein"))
def optimize_paths(
    costs: PathCosts,
    robot: Robot | None,
    use_stein: bool,
    batch: PathBatch,
    configuration: jax.Array,
    target_features: jax.Array,
    prior_deviations: jax.Array,
    packed_settings: jax.Array,
) -> tuple[PathBatch, jax.Array]:
    """Shift the paths to start at `configuration`, and optimise them.

    Args:
        costs: The obstacle and user costs.
        robot: The arm, or None for a point.
        use_stein: Whether each Gauss-Newton step is turned into a Stein variational step.
        batch: The previous result.
        configuration: The first waypoint [axis].
        target_features: [feature, path], with NaN for unconstrained features.
        prior_deviations: [axis, waypoint, path]: a reinitialised path's deviation from the straight line.
        packed_settings: The result of `OptimizerSettings.pack_values`.

    Returns:
        The new batch, and the fields of `PathMetrics` as one array [row, path], which takes one transfer.
    """
    settings = OptimizerSettings.from_packed(packed_settings)
    length_scale = settings.length_scale
    max_step = PARAMETERS.max_point_step * length_scale if robot is None else PARAMETERS.max_joint_step

    def run_iteration(_: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        paths = carry[0]
        step, max_obstacle_costs = compute_gauss_newton_step(costs, robot, paths, target_features)
        step_norms = abs(step).max((0, 1)) + _MIN_STEP_NORM
        step = jnp.nan_to_num(step * jnp.minimum(1, max_step / step_norms))
        if use_stein:
            step = _compute_stein_step(paths, step, length_scale if robot is None else jnp.ones(()))
        free_waypoints = paths[:, 1:] + step
        if robot is not None:
            free_waypoints = free_waypoints.clip(*robot.limits.astype(np.float32)[..., None, None])
        return paths.at[:, 1:].set(free_waypoints), max_obstacle_costs

    initial_carry = (_shift_start(batch.paths, configuration), jnp.zeros_like(batch.ages))
    paths, max_obstacle_costs = jax.lax.fori_loop(0, settings.iteration_count, run_iteration, initial_carry)

    features = paths
    if robot is not None:
        features, _ = compute_arm_features(robot, paths, robot.compute_forward_kinematics(paths, jnp), jnp)
    lengths = jnp.sqrt((jnp.diff(features, axis=1) ** 2).sum(0)).sum(0) + costs.compute_user_path_costs(paths)
    violations = _compute_violations(costs, features, target_features, max_obstacle_costs, length_scale)
    mode_sizes = _count_mode_members(features, length_scale)
    ages = batch.ages + settings.iteration_count
    is_reinitialised = _select_reinitialised_paths(settings, lengths, violations, mode_sizes, ages)

    fractions = np.linspace(0, 1, PARAMETERS.segment_count + 1, dtype=np.float32)[:, None]
    prior_samples = paths[:, :1] + fractions * (paths[:, -1:] - paths[:, :1]) + prior_deviations
    scalar_metrics = jnp.stack([lengths, jnp.where(is_reinitialised, jnp.inf, violations), mode_sizes])
    packed_metrics = jnp.concatenate([scalar_metrics, features[:, 1] - features[:, 0]])
    next_batch = PathBatch(jnp.where(is_reinitialised, prior_samples, paths), jnp.where(is_reinitialised, 0, ages))
    return next_batch, packed_metrics


def _group_by_target(values: jax.Array) -> jax.Array:
    """Convert [..., path] to [..., target, path of that target]."""
    return values.reshape(*values.shape[:-1], PARAMETERS.targets_per_batch, -1)


def _compute_pairwise_offsets(values: jax.Array) -> jax.Array:
    """Return the differences [..., target, i, j] between the paths i and j of each target."""
    grouped = _group_by_target(values)
    return grouped[..., None] - grouped[..., None, :]


def _shift_start(paths: jax.Array, configuration: jax.Array) -> jax.Array:
    """Move each first waypoint to `configuration`, with a shift that decays quadratically along the path."""
    shift_weights = np.linspace(1, 0, PARAMETERS.segment_count + 1, dtype=np.float32)[:, None] ** 2
    return paths + shift_weights * (configuration[:, None] - paths[:, 0])[:, None]


def _compute_stein_step(paths: jax.Array, step: jax.Array, length_scale: jax.Array) -> jax.Array:
    """Return the Stein variational step among each target's paths, given their Gauss-Newton steps s.

        step_i = sum_j k_ij (s_j + 2 v / h * (x_i - x_j)) / sum_j k_ij,   k_ij = exp(-|x_i - x_j|² / h)

    The norm is the prior's, v is the variance per segment, and h follows the mean squared distance between paths.
    """
    offsets = _compute_pairwise_offsets(paths)
    squared_distances = (jnp.diff(offsets, axis=1) ** 2).sum((0, 1))
    path_count = squared_distances.shape[-1]
    variance = (PARAMETERS.stein_std * length_scale) ** 2
    max_squared_distance = PARAMETERS.max_stein_distance * PARAMETERS.segment_count * variance
    mean_squared_distances = jnp.minimum(squared_distances.mean((1, 2), keepdims=True), max_squared_distance)
    bandwidths = mean_squared_distances / np.log(path_count + 1) + variance / PARAMETERS.stein_bandwidth_divisor
    kernel = jnp.exp(-squared_distances / bandwidths)
    repulsion = 2 * variance / bandwidths * offsets[:, 1:]
    weighted_steps = kernel * (_group_by_target(step)[..., None, :] + repulsion)
    return (weighted_steps.sum(-1) / kernel.sum(-1)).reshape(step.shape)


def _compute_violations(
    costs: PathCosts,
    features: jax.Array,
    target_features: jax.Array,
    max_obstacle_costs: jax.Array,
    length_scale: jax.Array,
) -> jax.Array:
    """Return each path's constraint violation, in which a penetration of one margin counts as one length scale."""
    endpoint_errors = jnp.sqrt((jnp.nan_to_num(features[:, -1] - target_features) ** 2).sum(0))
    penetrations = max_obstacle_costs / costs.obstacle_weight
    excess_penetrations = (penetrations - PARAMETERS.tolerated_penetration * costs.margin).clip(min=0)
    return excess_penetrations * length_scale / costs.margin + PARAMETERS.endpoint_violation_weight * endpoint_errors


def _count_mode_members(features: jax.Array, length_scale: jax.Array) -> jax.Array:
    """Return, per path, how many paths of its target stay within the mode radius of it, itself included."""
    max_squared_distances = (_compute_pairwise_offsets(features) ** 2).sum(0).max(0)
    is_same_mode = max_squared_distances < (PARAMETERS.mode_radius * length_scale) ** 2
    return is_same_mode.sum(-1).ravel().astype(features.dtype)


def _select_reinitialised_paths(
    settings: OptimizerSettings, lengths: jax.Array, violations: jax.Array, mode_sizes: jax.Array, ages: jax.Array
) -> jax.Array:
    """Return a mask [path] of the infeasible paths and each target's worst path, with a penalty on duplicates.

    A target's best path, and a path that has had too few iterations, is never selected.
    """
    path_costs = _group_by_target(lengths + violations)
    is_best = path_costs == path_costs.min(1, keepdims=True)
    is_exempt = is_best | _group_by_target(ages < PARAMETERS.min_reinitialisation_age)
    duplicate_penalties = settings.length_scale * _group_by_target(mode_sizes > 1)
    priorities = jnp.where(is_exempt, -jnp.inf, path_costs + duplicate_penalties)
    is_worst = np.arange(priorities.shape[1]) == priorities.argmax(1)[:, None]
    is_infeasible = _group_by_target(violations > settings.length_scale * PARAMETERS.max_violation)
    return (settings.should_reinitialise & (is_worst | is_infeasible) & (priorities > -jnp.inf)).ravel()
