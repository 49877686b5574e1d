"""The interfaces of the pipeline's goal filter and post-processors.

A stage holds the work done on the scene, and nothing about any track. All per-track data is in its state: arrays and
lists with one row per track, which may be nested in tuples and dataclasses.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from goalward.agent import Agent
from goalward.filtering.batch import FilteredBatch
from goalward.model.floor_cost import FloorCost
from goalward.model.goal_dynamics import GoalDynamics
from goalward.scene import Scene
from goalward.support.types import Array
lazy from goalward.forecasting.planned_paths import WeightedPaths
lazy from goalward.forecasting.protocols import Forecaster


@dataclass(frozen=True)
class FilterContext:
    """What every goal filter is constructed from."""

    scene: Scene
    """In metres. Its goals' costs include the model's learned prior, which `compute_prior` returns."""
    agent: Agent
    transitions: Array
    """[goal, next goal]: P(next | the goal just left). The last row is the prior over the named goals."""
    goal_dynamics: GoalDynamics | None
    floor_cost: FloorCost | None
    is_paper_preset: bool
    seed: int
    workers: int | None


class GoalFilter[State](Protocol):
    """A recursive estimator of P(goal | the track so far)."""

    uses_motion_filter: bool
    """Whether it reads the kinematics, and so depends on the agent's speed and scale, or only raw measurements."""

    def init(self, track_count: int) -> State:
        """Return the state of `track_count` tracks that have had no sample."""

    def step(self, state: State, batch: FilteredBatch, probabilities: Array) -> None:
        """Update `state` with each sample in order, and write the belief after it to `probabilities`.

        `probabilities` is [goal, sample], with the named goals first and `other` last.
        """


class BeliefPostprocessor[State](Protocol):
    """A stage that adjusts the goal filter's output. It never changes the filter's state."""

    def init(self, track_count: int) -> State:
        """Return the state of `track_count` tracks that have had no sample."""

    def step(self, state: State, batch: FilteredBatch, probabilities: Array) -> None:
        """Update `state`, and adjust `probabilities` [goal and then task, sample] in place."""

    def transfer_state(self, previous_stage: Self, previous_state: State) -> State:
        """Return the state that continues the tracks of `previous_stage`, which was built for an earlier scene."""


class CompiledStage[State](ABC):
    """A stage whose step is one kernel call. A live observer binds it once, and then calls it for every sample."""

    @abstractmethod
    def bind_step(self, state: State, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
        """Return a call that performs `step` on the current contents of these arguments."""

    def step(self, state: State, batch: FilteredBatch, probabilities: Array) -> None:
        self.bind_step(state, batch, probabilities)()


# The remaining protocols are optional abilities.


@runtime_checkable
class SupportsStateTransfer(Protocol):
    """A goal filter whose beliefs survive a change of scene. Any other restarts from the prior."""

    def transfer_state(self, previous_filter: Any, previous_state: Any, motion: Array) -> Any:
        """Return the state that continues the tracks of `previous_filter`, which has the same type.

        `motion` is the motion filter's state.
        """


@runtime_checkable
class SupportsSceneChange(Protocol):
    """A goal filter that adapts to new goals or obstacles faster than it is constructed."""

    def with_scene(self, scene: Scene) -> Any:
        """Return a filter for `scene`. This filter is unchanged."""


@runtime_checkable
class SupportsForecasts(Protocol):
    """A goal filter from whose state a forecast can start."""

    def create_forecaster(self) -> Forecaster | None:
        """Return the forecaster that reads `get_forecast_goals`, or None if this configuration has none."""

    def get_forecast_goals(self, state: Any, track_indices: Array, weights: Array | None) -> Any:
        """Return a copy of these tracks' goal hypotheses, reweighted as in `SupportsForecastWeights`."""


@runtime_checkable
class SupportsForecastWeights(Protocol):
    """A post-processor whose adjustment also applies to forecasts."""

    def get_forecast_weights(self, state: Any, track_indices: Array) -> Array:
        """Return the latest factors [track, goal] on the filter's belief."""


@runtime_checkable
class SupportsPlannedPaths(Protocol):
    """A goal filter that plans paths to the goals."""

    def get_planned_paths(self, state: Any, track_index: int) -> WeightedPaths:
        """Return one track's paths in metres, weighted by the belief."""


@runtime_checkable
class SupportsAssistance(Protocol):
    """A goal filter that can turn an operator's command toward the likeliest goal."""

    def assist_command(self, state: Any, command: Array, is_goal_visible: Array) -> Array:
        """Return the assisted command for track 0, or the object `command` itself if there is no assistance."""


@runtime_checkable
class SupportsReachability(Protocol):
    """A goal filter that knows which goals are cut off by obstacles."""

    def find_unreachable_goals(self, positions: Array) -> list[str]:
        """Return the names of the goals that cannot be reached from any of `positions` [point, axis]."""


@runtime_checkable
class SupportsDiagnostics(Protocol):
    """A goal filter that counts events of its own."""

    def count_diagnostics(self, state: Any) -> dict[str, int]:
        """Return counts summed over the tracks, keyed by a singular noun."""
