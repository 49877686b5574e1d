"""The gpmp and stein planners: paths to each target, re-optimised as the agent, the targets and the obstacles move."""

import math
from dataclasses import dataclass

import jax
import numpy as np

from goalward.planning.path_parameters import PathLaw
from goalward.planning.task_space import compute_arm_features
from goalward.planning.trajectory.arrays import copy_to_device
from goalward.planning.trajectory.costs import PathCosts, UserCost, validate_user_cost
from goalward.planning.trajectory.distance_field import InterpolationGrid, build_distance_grid
from goalward.planning.trajectory.gpmp.optimizer import OptimizerSettings, PathBatch, PathMetrics, optimize_paths
from goalward.planning.trajectory.gpmp.parameters import PARAMETERS
from goalward.scene import Robot, Scene
from goalward.support.types import Array

NO_SOURCE = -1
"""The source index of a target whose paths are drawn from the prior."""

_WAYPOINT_COUNT = PARAMETERS.segment_count + 1


@dataclass
class WarmStart:
    """The optimiser's state for one track."""

    batches: list[PathBatch]
    rng: np.random.Generator


class GpmpPlanner:
    """Gaussian-process motion planning in one scene.

    A configuration is a position or an arm's joint values. Target features are [target, path, feature].

    Args:
        scene: The obstacles, and the robot if there is one.
        length_scale: The extent of the scene or the reach of the arm, in metres.
        origin: The configuration to which paths on the device are relative. It must be 0 for an arm.
        use_stein: Whether a target's paths repel each other.
        point_cost: The user's cost of a configuration.
        path_cost: The user's cost of a path.
        margin: The obstacle margin in metres. Defaults to a fraction of `length_scale`.
    """

    def __init__(
        self,
        scene: Scene,
        length_scale: float,
        origin: Array,
        use_stein: bool,
        point_cost: UserCost | None = None,
        path_cost: UserCost | None = None,
        margin: float | None = None,
    ) -> None:
        self.robot = scene.robot
        self.length_scale = length_scale
        self.origin = origin
        self.use_stein = use_stein
        self.max_violation = PARAMETERS.max_violation * length_scale
        if self.robot is None:
            self.paths_per_target = PARAMETERS.point_path_count
            self.margin = margin or PARAMETERS.point_margin * length_scale
            self._prior_std = PARAMETERS.point_prior_std * length_scale
        else:
            self.paths_per_target = PARAMETERS.arm_path_count
            self.margin = margin or PARAMETERS.arm_margin * length_scale
            self._prior_std = PARAMETERS.arm_prior_std
        paths_per_batch = PARAMETERS.targets_per_batch * self.paths_per_target
        self._zero_deviations = copy_to_device(np.zeros((len(origin), _WAYPOINT_COUNT, paths_per_batch)))
        obstacle_parameters = PathLaw(margin=self.margin, obstacle_weight=1)
        self.costs = PathCosts.from_grid(
            self._build_distance_grid(scene), obstacle_parameters, origin, point_cost, path_cost
        )

    def _build_distance_grid(self, scene: Scene) -> InterpolationGrid | None:
        if self.robot is None:
            is_planar = len(self.origin) == 2
            node_count = PARAMETERS.grid_node_count_2d if is_planar else PARAMETERS.grid_node_count_3d
            return build_distance_grid(scene, self.origin, self.margin, node_count)
        first_joint_position = self.robot.origins[0, :3, 3]
        workspace_radius = PARAMETERS.workspace_radius * self.robot.max_reach
        workspace = np.array([first_joint_position - workspace_radius, first_joint_position + workspace_radius])
        margin = self.margin + self.robot.sphere_radii.max()
        return build_distance_grid(scene, np.zeros(3), margin, PARAMETERS.grid_node_count_3d, workspace)

    def initialise_paths(
        self, configuration: Array, target_features: Array, rng: np.random.Generator
    ) -> tuple[WarmStart, PathMetrics]:
        """Draw paths from the prior and optimise them."""
        validate_user_cost("point_cost", self.costs.point_cost, configuration[None])
        warm_start = WarmStart([], rng)
        self.reassign_paths(warm_start, configuration, target_features, np.full(len(target_features), NO_SOURCE))
        iteration_count = PARAMETERS.initial_iteration_count
        for _ in range(PARAMETERS.initial_round_count - 1):
            self.update_paths(warm_start, configuration, target_features, iteration_count, should_reinitialise=True)
        return warm_start, self.update_paths(warm_start, configuration, target_features, iteration_count)

    def reassign_paths(
        self, warm_start: WarmStart, configuration: Array, target_features: Array, source_indices: Array
    ) -> None:
        """Give target i the paths of the previous target `source_indices[i]`, or prior samples for `NO_SOURCE`."""
        axis_count = len(configuration)
        has_source = source_indices != NO_SOURCE
        ends = target_features[..., :axis_count]
        if self.robot is not None and not has_source.all():
            ends = self._solve_inverse_kinematics(self.robot, warm_start.rng, configuration, target_features)
        starts = np.broadcast_to(configuration, ends.shape)
        paths = np.linspace(starts, ends, _WAYPOINT_COUNT, axis=2) - self.origin
        # Each target's first path stays straight.
        deviations = self._sample_prior_deviations(warm_start.rng, paths[:, 1:].shape[:2])
        paths[:, 1:] += deviations.transpose(2, 3, 1, 0)
        if has_source.any():
            paths[has_source] = self.get_paths(warm_start)[source_indices[has_source]] - self.origin
        warm_start.batches = [
            PathBatch(copy_to_device(batch_paths), ages=copy_to_device(np.zeros(batch_paths.shape[-1])))
            for batch_paths in _split_into_batches(paths)
        ]

    def update_paths(
        self,
        warm_start: WarmStart,
        configuration: Array,
        target_features: Array,
        iteration_count: int,
        should_reinitialise: bool = False,
    ) -> PathMetrics:
        """Run `optimize_paths` on every batch of `warm_start`, which is modified in place."""
        start = np.float32(configuration - self.origin)
        settings = OptimizerSettings.pack_values(self.length_scale, iteration_count, should_reinitialise)
        if self.robot is None:
            target_features = target_features - self.origin
        batch_metrics = []
        for index, batch_targets in enumerate(_split_into_batches(target_features)):
            deviations: Array | jax.Array = self._zero_deviations
            if should_reinitialise:
                deviations = self._sample_prior_deviations(warm_start.rng, batch_targets.shape[1:])
            batch = warm_start.batches[index]
            warm_start.batches[index], packed_metrics = optimize_paths(
                self.costs, self.robot, self.use_stein, batch, start, batch_targets, deviations, settings
            )
            batch_metrics.append(packed_metrics)
        metrics = np.concatenate([np.asarray(packed, float) for packed in batch_metrics], axis=1).T
        metrics = metrics.reshape(-1, self.paths_per_target, metrics.shape[1])
        return PathMetrics.from_packed(metrics[: len(target_features)])

    def get_paths(self, warm_start: WarmStart) -> Array:
        """Return the paths [target, path, waypoint, axis], followed by the targets that pad the last batch."""
        paths = np.concatenate([np.asarray(batch.paths, float) for batch in warm_start.batches], axis=2).T
        return paths.reshape(-1, self.paths_per_target, *paths.shape[1:]) + self.origin

    def _solve_inverse_kinematics(
        self, robot: Robot, rng: np.random.Generator, configuration: Array, target_features: Array
    ) -> Array:
        """Return joint values [target, path, joint] at the targets, by damped least squares from near `configuration`.

        If the optimiser had to move the ends to the targets, it would pull the paths through obstacles.
        """
        joint_count = len(configuration)
        joint_values = rng.normal(configuration, PARAMETERS.ik_initial_std, (*target_features.shape[:2], joint_count))
        is_constrained = np.isfinite(target_features)[..., None, :]
        damping = PARAMETERS.ik_damping * self.length_scale**2 * np.eye(joint_count)
        for _ in range(PARAMETERS.ik_iteration_count):
            features, jacobian = compute_arm_features(
                robot, joint_values.T, robot.compute_forward_kinematics(joint_values.T)
            )
            transposed_jacobian = jacobian.T * is_constrained
            normal_matrix = transposed_jacobian @ transposed_jacobian.swapaxes(-1, -2) + damping
            residuals = np.nan_to_num(target_features - features.T)[..., None]
            step = np.linalg.solve(normal_matrix, transposed_jacobian @ residuals)[..., 0]
            step = step.clip(-PARAMETERS.max_ik_step, PARAMETERS.max_ik_step)
            joint_values = (joint_values + step).clip(*robot.limits)
        return joint_values

    def _sample_prior_deviations(self, rng: np.random.Generator, batch_shape: tuple[int, ...]) -> Array:
        """Return deviations [axis, waypoint, *batch_shape] from the straight line.

        They are the leading Karhunen-Loève terms of a Brownian bridge, a sum_k z_k sin(pi k s) / k for s in [0, 1],
        with standard normal z and a random amplitude a per path.
        """
        orders = np.arange(1, PARAMETERS.harmonic_count + 1)
        basis = np.sin(np.pi * np.linspace(0, 1, _WAYPOINT_COUNT)[:, None] * orders) / orders
        amplitudes = self._prior_std * rng.uniform(*PARAMETERS.prior_std_factor_range, batch_shape)
        coefficients = rng.normal(size=(len(self.origin), PARAMETERS.harmonic_count, *batch_shape))
        return (np.einsum("wh,ah...->aw...", basis, coefficients) * amplitudes).astype(np.float32)


def _split_into_batches(values: Array) -> list[Array]:
    """Convert [target, path, ...] to one transposed array [..., path] per batch. Repeated targets pad the last."""
    target_count, paths_per_target = values.shape[:2]
    batch_count = math.ceil(target_count / PARAMETERS.targets_per_batch)
    target_indices = np.arange(batch_count * PARAMETERS.targets_per_batch) % target_count
    padded = values[target_indices].astype(np.float32)
    batches = padded.reshape(-1, PARAMETERS.targets_per_batch * paths_per_target, *values.shape[2:])
    return [batch.T for batch in batches]
