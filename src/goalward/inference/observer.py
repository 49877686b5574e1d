"""Live inference for one agent."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from goalward.filtering.batch import SampleBatch
from goalward.filtering.gating import is_new_time
from goalward.forecasting.defaults import DEFAULT_HORIZON, DEFAULT_LIVE_PATH_COUNT, DEFAULT_STEP
from goalward.forecasting.forecast import Forecast, compute_step_times
from goalward.forecasting.planned_paths import WeightedPaths
from goalward.goals.belief import Belief, build_goal_indices
from goalward.goals.protocols import SupportsAssistance, SupportsPlannedPaths
from goalward.inference.config import InferenceOptions
from goalward.inference.forecasts import create_forecast
from goalward.inference.live import LiveInference
from goalward.numerics.calls import fuse_calls
from goalward.scene import Goal, Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.teleoperation.commands import format_command, parse_command
from goalward.tracks.coordinates import Coordinates

OCCLUSION_TIMEOUT = 3.0  # seconds for which a removed goal keeps its belief
_TRACK_INDICES = np.zeros(1, np.int32)
_BUFFER_ATTRIBUTES = ("_write_sample", "_sample_buffer", "_run_step", "_copy_output")


class _OccludedGoal(NamedTuple):
    goal: Goal
    removal_time: float


class Observer(LiveInference):
    """Takes one agent's samples as they arrive, and gives the same beliefs as `infer_goals`.

    Observers of one scene share the work done on it. An observer may be copied and pickled, and must be used by one
    thread at a time.

    Args:
        scene: The goals and obstacles. Without one, forecasts use the motion alone.
        units: The unit of the positions: "m" (the default), "cm", "mm", "km", "ft", "in" or "degrees".
        crs: The projected coordinate system of the positions, such as "EPSG:32633".
        homography: A [3, 3] matrix from pixels (x, y, 1) to metres.
        **options: `method`, `agent`, `model`, `scene_units`, `tasks`, `belief_rate`, `preset`, `seed`, `workers`,
            `sharpness`, `particles`, `sampler`, `law`, `point_cost` and `path_cost`; see `InferenceOptions`.
    """

    @validate_argument_types
    def __init__(
        self,
        scene: Scene | None = None,
        *,
        units: str | Coordinates | None = None,
        crs: Any = None,
        homography: Any = None,
        **options: Unpack[InferenceOptions],
    ) -> None:
        super().__init__(scene, Coordinates.from_options(units, crs, homography), options, track_count=1)
        self._scene = self._pipeline.scene  # without the occluded goals, which the pipeline's scene has last
        self._occluded_goals: dict[str, _OccludedGoal] = {}
        self._time = -math.inf
        self._bind_buffers()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _BUFFER_ATTRIBUTES}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        self._bind_buffers()

    def reset(self) -> None:
        """Forget the track."""
        self._state = self._pipeline.init(1, self._state.memory)
        self._bind_buffers()

    def update(self, t: float, position: Sequence[float] | Mapping[str, float], command: Any = None) -> Belief:
        """Process one sample. A late sample, or one with NaN, changes nothing.

        Args:
            t: The time in seconds.
            position: [axis] in the observer's coordinates, or a robot's joint values by name.
            command: What the operator asked for, in a form that `assist` takes. If it is given, the evidence comes
                from it and not from the motion.

        Returns:
            P(goal | the samples so far).
        """
        if command is not None or not self._is_direct:
            return self._update_converted(t, position, command)
        try:
            self._write_sample(self._sample_buffer, 0, t, *position)
        except TypeError, ValueError, struct.error:
            return self._update_converted(t, position, command)
        self._run_step()
        self._time = t
        return Belief(self._goal_indices, self._copy_output())

    def forecast(
        self, horizon: float = DEFAULT_HORIZON, step: float = DEFAULT_STEP, paths: int = DEFAULT_LIVE_PATH_COUNT
    ) -> Forecast:
        """Forecast the agent's positions after its last sample.

        Args:
            horizon: The length of the forecast, in seconds.
            step: The seconds between forecast positions; at most `horizon`.
            paths: The number of sampled trajectories.
        """
        self._pipeline.require_forecaster()
        if not self._state.motion["measurement_count"][0]:
            raise GoalwardError("There is nothing to forecast from. Give the observer a sample first.")
        ahead = compute_step_times(horizon, step)
        return create_forecast(
            self._pipeline, self._state, _TRACK_INDICES, ahead=ahead, path_count=paths, frame=self._frame
        )

    def assist(self, command: Any) -> Any:
        """Turn the operator's command toward the likeliest goal, as far as the obstacles allow.

        Args:
            command: For a robot, a tool twist in the base frame ([6] or [3], in m/s and rad/s) or joint velocities
                by name; for a point, a velocity [axis]. NaN marks an axis that the operator does not control.

        Returns:
            The command to send, in the same form and at the same speed.
        """
        command_row = self._convert_command(command)
        goal_filter = self._pipeline.goal_filter
        if not isinstance(goal_filter, SupportsAssistance):
            raise GoalwardError(f"Method {self._pipeline.config.method!r} cannot assist. Use auto, gpmp or stein.")
        is_goal_visible = np.arange(len(self._pipeline.scene.goals)) < len(self._scene.goals)
        assisted_row = goal_filter.assist_command(self._state.goal_filter, command_row, is_goal_visible)
        if assisted_row is command_row:
            return command
        return format_command(self._scene, command, assisted_row / self._frame.metres_per_unit)

    def set_goals(self, goals: Iterable[Goal] | Mapping[str, Any]) -> None:
        """Replace the goals. A goal that keeps its name keeps its belief, even after an absence of up to 3 s.

        Args:
            goals: As for `Scene`, in the scene's coordinates.
        """
        scene = self._scene.with_goals(self._scene_frame.convert_scene(Scene(goals)).goals)
        current_goals = {goal.name: _OccludedGoal(goal, self._time) for goal in self._scene.goals}
        self._change_scene(scene, self._occluded_goals | current_goals)

    def set_obstacles(self, obstacles: Iterable[Any]) -> None:
        """Replace the obstacles. The floor and the map are unchanged.

        Args:
            obstacles: As for `Scene`, in the scene's coordinates.
        """
        converted = self._scene_frame.convert_scene(Scene(obstacles=obstacles))
        self._change_scene(self._scene.with_obstacles(converted.obstacles + converted.solids), self._occluded_goals)

    def futures(self) -> WeightedPaths:
        """Return the paths that `gpmp`, `stein` or `smc-imp` has planned, weighted by the belief."""
        goal_filter = self._pipeline.goal_filter
        if not isinstance(goal_filter, SupportsPlannedPaths):
            raise GoalwardError(f"Method {self._pipeline.config.method!r} plans no paths. Use smc-imp, gpmp or stein.")
        plan = goal_filter.get_planned_paths(self._state.goal_filter, 0)
        return replace(plan, paths=self._frame.from_metres(plan.paths))

    @property
    def notes(self) -> dict[str, int]:
        """The counts of skipped outliers, skipped late samples and restarts."""
        return self._pipeline.count_diagnostics(self._state)

    def _bind_buffers(self) -> None:
        """Bind the pipeline to one sample buffer, so that an update allocates only its result."""
        sample = np.zeros(1 + self._scene.state_size)
        samples = SampleBatch(_TRACK_INDICES, sample[:1], sample[None, 1:], None)
        stage_calls, output = self._pipeline.bind_step(self._state, samples)
        self._run_step = fuse_calls(stage_calls)
        self._sample_buffer = sample.data
        self._write_sample = struct.Struct(f"{len(sample)}d").pack_into  # faster than assigning to an array
        self._copy_output = output.flatten
        self._goal_indices = build_goal_indices(self._scene.names)
        needs_conversion = not self._frame.is_metres or self._scene.robot is not None
        self._is_direct = not (needs_conversion or self._occluded_goals or self._pipeline.task_names)

    def _update_converted(self, t: Any, position: Any, command: Any) -> Belief:
        """Perform `update` for a sample or a result that needs conversion."""
        seconds, measurement = self._convert_sample(t, position)
        if is_new_time(seconds, self._time, self._config.agent.track_timeout):
            self._time = seconds
        if any(self._has_expired(entry) for entry in self._occluded_goals.values()):
            self._change_scene(self._scene, self._occluded_goals)
        if command is None:
            self._write_sample(self._sample_buffer, 0, seconds, *measurement.tolist())
            self._run_step()
            output = self._copy_output()
        else:
            command_row = self._convert_command(command)
            if not self._pipeline.spec.supports_commands:
                method = self._pipeline.config.method
                raise GoalwardError(f"Method {method!r} takes no commands. Use auto, gpmp or stein.")
            samples = SampleBatch.from_arrays(_TRACK_INDICES, np.array([seconds]), measurement[None], command_row[None])
            output = self._pipeline.step(self._state, samples)[:, 0]
        if self._occluded_goals:  # their belief is reported as `other`
            other_rows = slice(len(self._scene.goals), len(self._pipeline.scene.goals) + 1)
            output = np.concatenate([output[: other_rows.start], [output[other_rows].sum()], output[other_rows.stop :]])
        return Belief.from_output(self._goal_indices, self._pipeline.task_names, output)

    def _has_expired(self, entry: _OccludedGoal) -> bool:
        return not abs(self._time - entry.removal_time) <= OCCLUSION_TIMEOUT

    def _change_scene(self, scene: Scene, candidates: dict[str, _OccludedGoal]) -> None:
        """Switch to `scene`, and keep tracking those `candidates` that it lacks and that were removed recently."""
        occluded_goals = {
            name: entry
            for name, entry in candidates.items()
            if name not in scene.names and not self._has_expired(entry)
        }
        full_scene = scene
        if occluded_goals:
            full_scene = scene.with_goals([*scene.goals, *(entry.goal for entry in occluded_goals.values())])
        self._replace_pipeline(full_scene)
        self._scene = scene
        self._occluded_goals = occluded_goals
        self._bind_buffers()

    def _convert_command(self, command: Any) -> Array:
        command_row = parse_command(self._scene, command) * self._frame.metres_per_unit
        if not self._has_commands:
            self._enable_commands()
            self._bind_buffers()
        return command_row

    def _convert_sample(self, t: Any, position: Any) -> tuple[float, Array]:
        robot = self._scene.robot
        try:
            seconds = float(t)
            point = np.array(position, float) if robot is None else np.empty(0)
        except TypeError, ValueError:
            raise GoalwardError(f"`t` must be seconds and `position` numbers, got {t!r} and {position!r}.") from None
        if robot is not None:
            return seconds, robot.parse_joint_values(position)
        dimensions = self._scene.dimensions
        if point.shape != (dimensions,) and (dimensions, point.shape) != (2, (3,)):  # a planar scene ignores z
            raise GoalwardError(
                f"`position` must have {dimensions} coordinates in this scene, got shape {point.shape}."
            )
        return seconds, self._frame.to_metres(point[None, :dimensions])[0]
