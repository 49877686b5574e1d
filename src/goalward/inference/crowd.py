"""Live inference for many agents, one frame at a time."""

import copy
import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from goalward.filtering.batch import SampleBatch
from goalward.filtering.gating import is_new_time
from goalward.forecasting.defaults import DEFAULT_HORIZON, DEFAULT_LIVE_PATH_COUNT, DEFAULT_STEP
from goalward.forecasting.forecast import Forecast, compute_step_times
from goalward.forecasting.motion_prior.history import set_tracker_estimates
from goalward.goals.belief import Beliefs, build_goal_indices
from goalward.inference.config import InferenceOptions
from goalward.inference.forecasts import create_forecast, issue_due_probes
from goalward.inference.live import LiveInference
from goalward.inference.state import copy_tracks
from goalward.inference.tracker_estimates import convert_tracker_estimates
from goalward.inference.validation import warn_of_ignored_commands
from goalward.numerics.calls import fuse_calls
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import Array
from goalward.teleoperation.commands import parse_command_columns
from goalward.tracks.coordinates import Coordinates

MAX_AGENTS = 1_000_000
_EXPIRY_CHECKS_PER_PERIOD = 8
_MAX_EXPIRY_CHECK_INTERVAL = 1.0  # seconds
_MAX_BUFFERED_FRAME_SIZE = 64  # for a larger frame, the cost of binding the pipeline is negligible


class _FrameBuffers(NamedTuple):
    """The pipeline, bound to buffers for frames of one size."""

    samples: SampleBatch
    run_step: Callable[[], None]
    output: Array


class Crowd(LiveInference):
    """Gives the same beliefs as an `Observer` for each agent. It is thread-safe, and may be copied and pickled.

    Args:
        scene: The goals and obstacles. Without one, forecasts use the motion alone.
        learn: Whether forecasts improve as the crowd runs, from what earlier tracks did next and from how far earlier
            forecasts missed. Memory is bounded. It starts from the model's site memory, if there is one.
        neighbours: Whether an agent's forecast takes the agents near it into account.
        expiry: The seconds without a sample after which an id is dropped.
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
        learn: bool = False,
        neighbours: bool = True,
        expiry: float = 60.0,
        units: str | Coordinates | None = None,
        crs: Any = None,
        homography: Any = None,
        **options: Unpack[InferenceOptions],
    ) -> None:
        if not expiry > 0:
            raise InvalidParameterError("expiry", expiry, "greater than 0")
        super().__init__(
            scene, Coordinates.from_options(units, crs, homography), options, track_count=0, is_learning=learn
        )
        self._uses_neighbours = neighbours
        self._expiry = expiry
        self._goal_indices = build_goal_indices(self.scene.names)
        self._track_indices: dict[Hashable, int] = {}
        self._free_indices: list[int] = []
        self._last_frame_times = np.empty(0)  # per track; NaN for a free one
        self._expired_diagnostics = Counter[str]()
        self._time = -math.inf
        self._expiry_check_time = -math.inf
        self._frame_buffers: dict[int, _FrameBuffers] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            attributes: dict[str, Any] = {**vars(self), "_frame_buffers": {}, "_lock": None}
            return copy.deepcopy(attributes, {id(self._config): self._config})

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._track_indices)

    @property
    def scene(self) -> Scene:
        """The scene in metres."""
        return self._pipeline.scene

    @property
    def units(self) -> str:
        """The unit of the positions."""
        return self._frame.coordinates.units

    @property
    def column_names(self) -> list[str]:
        """`p_<goal>..., p_other`, and `task_<name>...` if there are tasks."""
        return self._pipeline.column_names

    @property
    def ids(self) -> list[Hashable]:
        """The ids that have not expired, in order of first appearance."""
        with self._lock:
            return list(self._track_indices)

    @property
    def notes(self) -> dict[str, int]:
        """The counts of skipped outliers, skipped late samples and restarts, including those of expired ids."""
        with self._lock:
            counts = self._pipeline.count_diagnostics(self._state)
            return {noun: count + self._expired_diagnostics[noun] for noun, count in counts.items()}

    def update(
        self,
        t: float,
        ids: Sequence[Hashable] | Array,
        positions: ArrayLike,
        velocities: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
        *,
        commands: Mapping[str, ArrayLike] | None = None,
    ) -> Beliefs:
        """Process one frame. An agent whose position is NaN keeps its belief.

        Args:
            t: The frame's time in seconds.
            ids: [agent]: any hashable values.
            positions: [agent, axis] in the crowd's coordinates, or [agent, joint] for a robot.
            velocities: [agent, axis]: the tracker's estimates in those coordinates per second, or NaN. They give a
                new id a forecast from its first sample, and do not affect beliefs.
            covariances: [agent, axis, axis] for the positions, or twice that size for the positions and then the
                velocities, in the same units.
            commands: The operators' commands by component ("vx" to "wz", or a joint's name), each as [agent], with
                NaN where there is none. The evidence then comes from them and not from the motion.

        Returns:
            Each agent's belief by id.
        """
        try:
            id_list = ids.tolist() if isinstance(ids, np.ndarray) else list(ids)
        except TypeError:
            raise InvalidParameterError("ids", ids, "a sequence with one id per agent") from None
        t, points = self._validate_frame(t, len(id_list), positions)
        measurements = self._frame.to_metres(points)
        estimates = None
        if velocities is not None or covariances is not None:
            estimates = convert_tracker_estimates(self._frame, points, velocities, covariances)
        with self._lock:
            command_rows = self._convert_commands(commands, len(id_list)) if commands else None
            if is_new_time(t, self._time, self._config.agent.track_timeout):
                self._time = t
            self._remove_expired_tracks()
            if self._state.recorders is not None:
                issue_due_probes(self._pipeline, self._state, t, self._list_active_indices, self._uses_neighbours)
            track_indices = self._get_track_indices(id_list)
            self._last_frame_times[track_indices] = self._time
            output = self._process_frame(track_indices, t, measurements, command_rows)
            if estimates is not None and self._state.histories is not None:
                set_tracker_estimates(self._state.histories, track_indices, t, *estimates)
            return Beliefs(self._goal_indices, self._pipeline.task_names, id_list, output.T)

    def forecast(
        self,
        horizon: float = DEFAULT_HORIZON,
        step: float = DEFAULT_STEP,
        paths: int = DEFAULT_LIVE_PATH_COUNT,
        *,
        ids: Sequence[Hashable] | None = None,
        within: float = 2.0,
    ) -> Forecast:
        """Forecast the agents' positions after the latest frame.

        Args:
            horizon: The length of the forecast, in seconds.
            step: The seconds between forecast positions; at most `horizon`.
            paths: The number of sampled trajectories per agent.
            ids: The agents to forecast. An agent that has had no finite position is left out.
            within: Without `ids`, every agent that was in a frame in the last `within` seconds is forecast.

        Returns:
            A forecast with the agents on its first axis, in the order of its `ids`.
        """
        ahead = compute_step_times(horizon, step)
        with self._lock:
            if ids is None:
                is_recent = (np.abs(self._time - self._last_frame_times) <= within).tolist()
                ids = [track_id for track_id, index in self._track_indices.items() if is_recent[index]]
            try:
                track_indices = np.array([self._track_indices[track_id] for track_id in ids], np.int32)
            except KeyError as error:
                raise GoalwardError(f"There is no agent {error.args[0]!r} in the crowd.") from None
            started_rows = np.flatnonzero(self._state.motion["measurement_count"][track_indices])
            track_indices = track_indices[started_rows]
            started_ids = [ids[row] for row in started_rows.tolist()]
            return create_forecast(
                self._pipeline,
                self._state,
                track_indices,
                ahead=ahead,
                path_count=paths,
                frame=self._frame,
                start_times=self._time,
                ids=started_ids,
                neighbour_indices=self._list_active_indices() if self._uses_neighbours else None,
            )

    def _list_active_indices(self) -> Array:
        return np.flatnonzero(np.isfinite(self._last_frame_times))

    def _process_frame(self, track_indices: Array, t: float, measurements: Array, commands: Array | None) -> Array:
        size = len(track_indices)
        if size > _MAX_BUFFERED_FRAME_SIZE or commands is not None:
            samples = SampleBatch.from_arrays(track_indices, np.full(size, t), measurements, commands)
            return self._pipeline.step(self._state, samples)
        if size not in self._frame_buffers:
            samples = SampleBatch(np.empty(size, np.int32), np.empty(size), np.empty(measurements.shape), None)
            stage_calls, output = self._pipeline.bind_step(self._state, samples)
            self._frame_buffers[size] = _FrameBuffers(samples, fuse_calls(stage_calls), output)
        samples, run_step, output = self._frame_buffers[size]
        samples.track_indices[:] = track_indices
        samples.times.fill(t)
        samples.measurements[:] = measurements
        run_step()
        return output.copy()

    def _validate_frame(self, t: Any, agent_count: int, positions: ArrayLike) -> tuple[float, Array]:
        try:
            seconds = float(t)
            points = np.asarray(positions, float)
        except TypeError, ValueError:
            raise GoalwardError(f"`t` must be seconds (got {t!r}), and `positions` a row of numbers per id.") from None
        if not math.isfinite(seconds):
            raise InvalidParameterError("t", seconds, "finite")
        expected_shape = (agent_count, self.scene.state_size)
        if agent_count == 0 and points.size == 0:
            points = np.empty(expected_shape)
        elif expected_shape[1] == 2 and points.shape == (agent_count, 3):
            points = points[:, :2]  # a planar scene ignores z
        if points.shape != expected_shape:
            raise GoalwardError(
                f"`positions` must have shape {expected_shape} for {agent_count} ids, got {points.shape}."
            )
        return seconds, points

    def _convert_commands(self, commands: Mapping[str, ArrayLike], agent_count: int) -> Array | None:
        command_rows = parse_command_columns(self.scene, commands, agent_count, self.units)
        if not self._has_commands:
            self._enable_commands()
            self._frame_buffers.clear()
            warn_of_ignored_commands(self._pipeline)
        return command_rows

    def _remove_expired_tracks(self) -> None:
        check_interval = min(self._expiry / _EXPIRY_CHECKS_PER_PERIOD, _MAX_EXPIRY_CHECK_INTERVAL)
        if abs(self._time - self._expiry_check_time) <= check_interval:
            return
        self._expiry_check_time = self._time
        expired_indices = np.flatnonzero(np.abs(self._time - self._last_frame_times) > self._expiry)
        if not len(expired_indices):
            return
        self._expired_diagnostics.update(self._pipeline.count_diagnostics(self._state))
        copy_tracks(self._state, expired_indices, self._pipeline.init(len(expired_indices), self._state.memory))
        self._expired_diagnostics.subtract(self._pipeline.count_diagnostics(self._state))
        expired = set(expired_indices.tolist())
        self._track_indices = {name: index for name, index in self._track_indices.items() if index not in expired}
        self._last_frame_times[expired_indices] = np.nan
        self._free_indices += expired

    def _get_track_indices(self, ids: list[Hashable]) -> Array:
        """Return each id's row in the state. New ids are added."""
        try:
            return np.fromiter(map(self._track_indices.__getitem__, ids), np.int32, len(ids))
        except KeyError:
            self._add_tracks([track_id for track_id in dict.fromkeys(ids) if track_id not in self._track_indices])
            return self._get_track_indices(ids)

    def _add_tracks(self, ids: list[Hashable]) -> None:
        track_count = len(self) + len(ids)
        if track_count > MAX_AGENTS:
            raise GoalwardError(
                f"The crowd would have {track_count:,} agents at once; the limit is {MAX_AGENTS:,}. Decrease `expiry`."
            )
        old_capacity = len(self._last_frame_times)
        if track_count > old_capacity:
            capacity = max(2 * old_capacity, track_count)
            state = self._pipeline.init(capacity, self._state.memory)
            copy_tracks(state, np.arange(old_capacity), self._state)
            self._state = state
            self._frame_buffers.clear()
            self._last_frame_times = np.append(self._last_frame_times, np.full(capacity - old_capacity, np.nan))
            self._free_indices += reversed(range(old_capacity, capacity))
        self._track_indices.update((track_id, self._free_indices.pop()) for track_id in ids)
