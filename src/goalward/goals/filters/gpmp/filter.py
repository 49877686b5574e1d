"""Methods `gpmp` and `stein` (Pompetzki et al., "Geometrically-Aware Goal Inference").

The belief follows the Gibbs posterior P(goal) * exp(-L(goal)) under a bound on the KL divergence per update. L is the
distance to go along optimised paths, plus the smoothness cost of the whole path from the start to the goal. The past
is the same for every goal, so the smoothness differs only by the turn at the current configuration.

The distance to go is integrated from its gradient, which is the direction in which the paths start. So a goal or an
obstacle that moves is no evidence, nor is the discovery of a shorter path, and a command can replace the motion.
"""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.gating import is_clock_reset
from goalward.filtering.state import MotionEvent
from goalward.forecasting.planned_paths import PlannedPathForecaster, WeightedPaths
from goalward.goals.belief import remap_belief
from goalward.goals.filters.gpmp.hypotheses import GoalHypotheses
from goalward.goals.filters.gpmp.parameters import PARAMETERS
from goalward.goals.filters.gpmp.track_state import GpmpTrackState
from goalward.goals.postprocessors.kl_bound import apply_bounded_update
from goalward.goals.protocols import FilterContext
from goalward.numerics.random import create_generator
from goalward.numerics.resampling import compute_effective_sample_size
from goalward.planning.task_space import compute_arm_features
from goalward.planning.trajectory.costs import UserCost
from goalward.planning.trajectory.gpmp.planner import NO_SOURCE, GpmpPlanner
from goalward.scene import Scene
from goalward.scene.signed_distance import SignedDistance
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.support.validation import validate_integer, validate_positive
from goalward.teleoperation.commands import compute_commanded_displacement
from goalward.teleoperation.shared_control import blend_command, validate_collision_geometry

MAX_TARGETS = 512
_EPSILON = 1e-12

type GpmpState = list[GpmpTrackState | None]
"""Per track. An entry is None until the track has had a valid sample in a scene with goals."""


class GpmpFilter:
    """A `GoalFilter` that keeps a batch of optimised paths to each goal.

    Args:
        context: The scene, the agent and the shared options.
        sharpness: The evidence in nats for progress by the track's mean initial distance to the goals.
        belief_rate: R in the bound KL(new || old) <= (R dt)² / 2, in 1/s.
        particles: The number of endpoint particles per goal region, or None for one target per goal.
        point_cost: The user's cost of a configuration.
        path_cost: The user's cost of a path.
    """

    use_stein = False

    def __init__(
        self,
        context: FilterContext,
        sharpness: float = PARAMETERS.inverse_temperature,
        belief_rate: float = PARAMETERS.belief_rate,
        particles: int | None = None,
        point_cost: UserCost | None = None,
        path_cost: UserCost | None = None,
    ) -> None:
        validate_positive("sharpness", sharpness)
        if particles is not None:
            validate_integer("particles", particles, 0)
        scene = context.scene
        self.agent = context.agent
        self.uses_motion_filter = not context.is_paper_preset and scene.robot is None
        self._is_paper_preset = context.is_paper_preset
        self._seed = context.seed
        self._inverse_temperature = sharpness
        self._belief_rate = float(belief_rate)
        self._particle_count = particles
        self._user_costs = (point_cost, path_cost)
        length_scale, origin = _compute_scale_and_origin(scene, self.agent.arrival_radius)
        self._planner = GpmpPlanner(scene, length_scale, origin, self.use_stein, *self._user_costs)
        self._set_scene(scene)

    def _set_scene(self, scene: Scene) -> None:
        targets_per_goal = self._particle_count or 1
        if targets_per_goal * len(scene.goals) > MAX_TARGETS:
            raise GoalwardError(
                f"This method plans to at most {MAX_TARGETS} targets, got {len(scene.goals)} goals with "
                f"{targets_per_goal} each. Use fewer goals or `particles`."
            )
        self.scene = scene
        self._hypotheses = GoalHypotheses.from_scene(scene, self._planner.paths_per_target, self._particle_count)
        self._goal_prior = scene.compute_prior(0 if self._is_paper_preset else self.agent.other_prior)
        self._target_prior = self._hypotheses.split_among_targets(self._goal_prior)

    @cached_property
    def _signed_distance(self) -> SignedDistance:
        return SignedDistance(self.scene)

    def init(self, track_count: int) -> GpmpState:
        return [None] * track_count

    def step(self, state: GpmpState, batch: FilteredBatch, probabilities: Array) -> None:
        configurations = batch.kinematics["position"] if self.uses_motion_filter else batch.measurements
        for row, track_index in enumerate(batch.track_indices):
            track = state[track_index]
            t = batch.times[row]
            configuration = self._unwrap_joint_angles(track, configurations[row])
            if self.uses_motion_filter:
                event = _get_filtered_event(track, batch.kinematics[row])
            else:
                event = self._classify_unfiltered_sample(track, t, configuration)

            if event == MotionEvent.STARTED or (track is None and event != MotionEvent.NONE):
                track = self._start_track(track, t, configuration)
                state[track_index] = track
            elif track is not None and t > track.time and np.isfinite(configuration).all():
                self._update_track(track, t, configuration, _get_command(batch, row), event)
            probabilities[:, row] = self._goal_prior if track is None else track.hypotheses.sum_by_goal(track.belief)

    def _unwrap_joint_angles(self, track: GpmpTrackState | None, configuration: Array) -> Array:
        """Add multiples of 2 pi to continuous joints, so that they are nearest to their previous values."""
        robot = self.scene.robot
        if robot is None or track is None:
            return configuration
        is_continuous = np.isinf(robot.limits[0])
        if not is_continuous.any():
            return configuration
        turn_counts = np.round((configuration - track.configuration) / (2 * np.pi))
        return configuration - is_continuous * 2 * np.pi * turn_counts

    def _classify_unfiltered_sample(self, track: GpmpTrackState | None, t: float, configuration: Array) -> int:
        """Return the `MotionEvent` of a sample from joint encoders or under the paper's preset."""
        if not np.isfinite(t + configuration.sum()):
            return MotionEvent.NONE
        timeout = self.agent.track_timeout
        if track is None or is_clock_reset(t, track.time, timeout) or t > track.time + self.agent.max_gap:
            return MotionEvent.STARTED
        if t > track.time + timeout and not self._is_paper_preset:
            features, _ = self._compute_features(configuration)
            if np.linalg.norm(features - track.features) > track.typical_length * PARAMETERS.restart_distance:
                return MotionEvent.STARTED
        return MotionEvent.MOVED if t > track.time else MotionEvent.NONE

    def _compute_features(self, configuration: Array) -> tuple[Array, Array | None]:
        """Return the features [feature], and for an arm their Jacobian [feature, joint]."""
        robot = self.scene.robot
        if robot is None:
            return configuration.copy(), None
        return compute_arm_features(robot, configuration, robot.compute_forward_kinematics(configuration))

    def _start_track(self, previous: GpmpTrackState | None, t: float, configuration: Array) -> GpmpTrackState | None:
        """Return a track with the prior belief and new paths, or None if there are no goals."""
        if not self.scene.goals:
            return None
        length_scale = self._planner.length_scale
        rng = create_generator(self._seed)
        warm_start, metrics = self._planner.initialise_paths(configuration, self._hypotheses.target_features, rng)
        features, _ = self._compute_features(configuration)
        track = GpmpTrackState(
            hypotheses=self._hypotheses,
            belief=self._target_prior.copy(),
            costs=np.zeros_like(self._target_prior),
            turn_costs=np.zeros_like(self._target_prior),
            time=t,
            configuration=configuration.copy(),
            features=features,
            heading=np.zeros_like(features),
            warm_start=warm_start,
            metrics=metrics,
            inverse_temperature=self._inverse_temperature,
            length_scale=length_scale,
            typical_length=length_scale,  # provisional: the path weights depend on it
        )
        mean_length = float(track.compute_path_lengths().mean())
        track.typical_length = max(mean_length, length_scale * PARAMETERS.min_typical_length)
        if previous is not None:
            track.reinitialisation_time = previous.reinitialisation_time
            track.pending_iterations = previous.pending_iterations
        return track

    def _update_track(
        self, track: GpmpTrackState, t: float, configuration: Array, command: Array | None, event: int
    ) -> None:
        has_moved = not np.array_equal(configuration, track.configuration)
        if has_moved or command is not None or track.pending_iterations:
            self._update_paths_and_costs(track, t, configuration, command, event)
        costs = track.costs + track.turn_costs + track.pending_costs
        posterior = self._target_prior * np.exp(costs.min() - costs)
        apply_bounded_update(track.belief, posterior / posterior.sum(), self._belief_rate, t - track.time)
        track.time = t
        if self._particle_count:
            self._resample_particles(track)

    def _update_paths_and_costs(
        self, track: GpmpTrackState, t: float, configuration: Array, command: Array | None, event: int
    ) -> None:
        dt = t - track.time
        features, jacobian = self._compute_features(configuration)
        displacement = features - track.features
        distance = float(np.linalg.norm(displacement))
        previous_directions = track.compute_descent_directions()
        previous_lengths = track.compute_path_lengths()

        iteration_count = track.pending_iterations + self._get_iteration_count(distance, dt)
        should_reinitialise = t >= track.reinitialisation_time + PARAMETERS.reinitialisation_interval
        track.metrics = self._planner.update_paths(
            track.warm_start, configuration, track.hypotheses.target_features, iteration_count, should_reinitialise
        )
        directions = track.compute_descent_directions()
        mean_directions = (previous_directions + directions) / 2

        if command is not None:
            integrated_command = command * min(dt, PARAMETERS.max_command_duration)
            robot = self.scene.robot
            displacement, projection = compute_commanded_displacement(robot, features, jacobian, integrated_command)
            mean_directions = _project_directions(mean_directions, projection)
            directions = mean_directions
            event = MotionEvent.MOVED
        elif distance > 0 and not track.pending_iterations:
            length_decreases = previous_lengths - track.compute_path_lengths()
            mean_directions = self._apply_secant_correction(mean_directions, length_decreases, displacement, distance)
        track.accumulate_costs(displacement, mean_directions, directions, event, should_clip=not self._is_paper_preset)

        track.configuration = configuration.copy()
        track.features = features
        track.pending_iterations = 0
        if should_reinitialise:
            track.reinitialisation_time = t

    def _get_iteration_count(self, distance: float, dt: float) -> int:
        """Return 1 plus the rounded number of iterations that the displacement or the elapsed time requires."""
        motion_iterations = PARAMETERS.iterations_per_scale * distance / self._planner.length_scale
        time_iterations = 0 if self._is_paper_preset else dt / PARAMETERS.iteration_interval - 1
        return int(min(1.5 + max(motion_iterations, time_iterations), PARAMETERS.max_iteration_count))

    def _apply_secant_correction(
        self, directions: Array, length_decreases: Array, displacement: Array, distance: float
    ) -> Array:
        """Adjust `directions` so that their progress approaches the observed decrease of the path lengths.

        Over a long displacement d, that decrease is more accurate than the gradients at the two ends. It has the
        weight d⁴ / (d⁴ + secant_distance⁴).
        """
        max_correction = PARAMETERS.max_secant_correction * distance
        corrections = (length_decreases - directions @ displacement).clip(-max_correction, max_correction)
        secant_distance = PARAMETERS.secant_distance * self._planner.length_scale
        return directions + np.outer(corrections, displacement) * distance**2 / (distance**4 + secant_distance**4)

    def _resample_particles(self, track: GpmpTrackState) -> None:
        """Resample degenerate endpoint particles. Each goal keeps its total belief and likelihood."""
        resampling = track.hypotheses.resample_particles(self.scene, track.belief, track.warm_start.rng)
        if resampling is None:
            return
        hypotheses, ancestors = resampling
        resampled_goals = hypotheses.goal_indices[ancestors != np.arange(len(ancestors))]
        is_resampled = np.append(np.isin(hypotheses.goal_indices, resampled_goals), False)
        mean_likelihoods = hypotheses.split_among_targets(hypotheses.sum_by_goal(np.exp(-track.costs)))
        mean_beliefs = hypotheses.split_among_targets(hypotheses.sum_by_goal(track.belief))
        track.hypotheses = hypotheses
        track.costs = np.where(is_resampled, -np.log(mean_likelihoods), track.costs)
        track.belief = np.where(is_resampled, mean_beliefs, track.belief)
        track.turn_costs = track.turn_costs[np.append(ancestors, -1)]
        self._reassign_paths(track, ancestors, PARAMETERS.resampling_iteration_count)

    def _reassign_paths(self, track: GpmpTrackState, source_indices: Array, iteration_count: int) -> None:
        """Optimise the paths of the previous targets `source_indices` toward `track.hypotheses`."""
        target_features = track.hypotheses.target_features
        self._planner.reassign_paths(track.warm_start, track.configuration, target_features, source_indices)
        track.metrics = self._planner.update_paths(
            track.warm_start, track.configuration, target_features, iteration_count
        )
        track.pending_costs = 0.0

    def with_scene(self, scene: Scene) -> Self:
        """Return a filter for `scene` with the same length scale and origin, so that existing paths stay valid."""
        new_filter = copy.copy(self)
        if (scene.obstacles, scene.solids) != (self.scene.obstacles, self.scene.solids):
            length_scale = self._planner.length_scale
            origin = self._planner.origin
            new_filter._planner = GpmpPlanner(scene, length_scale, origin, self.use_stein, *self._user_costs)
            vars(new_filter).pop("_signed_distance", None)
        new_filter._set_scene(scene)
        return new_filter

    def transfer_state(self, previous_filter: GpmpFilter, previous_state: GpmpState, motion: Array) -> GpmpState:
        if not self.scene.goals:
            return self.init(len(previous_state))
        pending_iterations = PARAMETERS.goal_change_iteration_count
        if self._planner is not previous_filter._planner:
            pending_iterations = PARAMETERS.obstacle_change_iteration_count
        for track in previous_state:
            if track is None:
                continue
            if previous_filter.scene.names != self.scene.names or self._particle_count:
                self._remap_targets(previous_filter, track)
            track.hypotheses = self._hypotheses
            track.pending_iterations = pending_iterations
        return previous_state

    def _remap_targets(self, previous_filter: GpmpFilter, track: GpmpTrackState) -> None:
        """Transfer a track's belief, costs and paths to this filter's targets, by goal name."""
        previous_names = previous_filter.scene.names
        previous_hypotheses = track.hypotheses

        def remap_weights(weights: Array) -> Array:
            goal_probabilities = previous_hypotheses.sum_by_goal(weights / weights.sum())
            goal_probabilities = remap_belief(goal_probabilities, previous_names, self.scene.names, self._goal_prior)
            return self._hypotheses.split_among_targets(goal_probabilities)

        posterior = remap_weights(previous_filter._target_prior * np.exp(track.costs.min() - track.costs))
        track.costs = -np.log((posterior + _EPSILON) / (self._target_prior + _EPSILON))
        track.belief = remap_weights(track.belief)

        first_targets = previous_hypotheses.goal_indices.searchsorted(range(len(previous_names)))
        sources_by_name = dict(zip(previous_names, first_targets, strict=True))
        goal_sources = np.array([sources_by_name.get(name, NO_SOURCE) for name in self.scene.names])
        source_indices = goal_sources[self._hypotheses.goal_indices]
        is_new = source_indices == NO_SOURCE
        track.turn_costs = np.append(np.where(is_new, 0.0, track.turn_costs[source_indices]), track.turn_costs[-1])
        track.hypotheses = self._hypotheses
        if is_new.any():
            self._reassign_paths(track, source_indices, PARAMETERS.new_goal_iteration_count)
        else:
            self._reassign_paths(track, source_indices, PARAMETERS.reassignment_iteration_count)

    def assist_command(self, state: GpmpState, command: Array, is_goal_visible: Array) -> Array:
        """Blend `command` with the first step of the best path to the most probable visible goal."""
        validate_collision_geometry(self.scene.robot)
        track = state[0]
        if track is None:
            return command
        goal_probabilities = track.hypotheses.sum_by_goal(track.belief)[:-1] * is_goal_visible
        if not goal_probabilities.any():
            return command
        is_candidate = track.hypotheses.goal_indices == goal_probabilities.argmax()
        target_index = np.where(is_candidate, track.belief[:-1], -1).argmax()
        violations = track.metrics.violations[target_index]
        path_index = (track.metrics.lengths[target_index] + violations).argmin()
        if violations[path_index] > self._planner.max_violation:
            return command
        path = self._planner.get_paths(track.warm_start)[target_index, path_index]
        return blend_command(
            self.scene,
            self._signed_distance,
            track.configuration,
            command,
            planned_direction=path[1] - path[0],
            goal_probability=goal_probabilities.max(),
            margin=self._planner.margin,
        )

    def get_planned_paths(self, state: GpmpState, track_index: int) -> WeightedPaths:
        track = state[track_index]
        if track is None:
            raise GoalwardError("There are no paths yet. Give the observer a sample and at least one goal.")
        goal_indices = track.hypotheses.goal_indices
        paths = self._planner.get_paths(track.warm_start)[: len(goal_indices)]
        weights = (track.belief[:-1, None] * track.compute_path_weights()).ravel()
        weights /= weights.sum()
        return WeightedPaths(
            paths=paths.reshape(-1, *paths.shape[2:]),
            weights=weights,
            goals=np.array(self.scene.names)[goal_indices.repeat(self._planner.paths_per_target)],
            effective_size=compute_effective_sample_size(weights),
        )

    def create_forecaster(self) -> PlannedPathForecaster | None:
        if self._is_paper_preset:
            return None
        return PlannedPathForecaster(self.scene, self.agent)

    def get_forecast_goals(self, state: GpmpState, track_indices: Array, weights: Array | None) -> list[WeightedPaths]:
        return [self.get_planned_paths(state, track_index) for track_index in track_indices]


class SteinFilter(GpmpFilter):
    """A `GpmpFilter` whose paths to one target repel each other, by Stein variational gradient descent."""

    use_stein = True


def _compute_scale_and_origin(scene: Scene, arrival_radius: float) -> tuple[float, Array]:
    """Return an arm's reach and zero joint values, or the extent and the mean of the goals and obstacle bounds."""
    if scene.robot is not None:
        return scene.robot.max_reach, np.zeros(scene.state_size)
    points = [goal.centre for goal in scene.goals]
    if scene.obstacle_bounds is not None:
        points.extend(scene.obstacle_bounds)
    if not points:
        points.append(np.zeros(scene.dimensions))
    extent = float(np.ptp(points, axis=0).max())
    return max(extent, PARAMETERS.min_length_scale * arrival_radius), np.mean(points, axis=0)


def _get_filtered_event(track: GpmpTrackState | None, kinematics: Array) -> int:
    """Return the motion filter's event. A track whose motion began before it had paths starts at its next sample."""
    if track is None and kinematics["is_latest"] and kinematics["has_started"]:
        return MotionEvent.STARTED
    return int(kinematics["event"])


def _get_command(batch: FilteredBatch, row: int) -> Array | None:
    if batch.commands is None or np.isnan(batch.commands[row]).all():
        return None
    return batch.commands[row]


def _project_directions(directions: Array, projection: Array) -> Array:
    """Project `directions` [target, feature] onto the controlled subspace, and restore their norms.

    A direction that lies mostly outside that subspace is only partly restored, so it yields little evidence.
    """
    projected = directions @ projection
    norms = np.linalg.norm(directions, axis=1, keepdims=True) + _EPSILON
    controlled_fractions = np.linalg.norm(projected, axis=1, keepdims=True) / norms
    return projected / np.maximum(controlled_fractions, PARAMETERS.min_controlled_fraction)
