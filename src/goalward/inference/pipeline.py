"""The pipeline: a motion filter, a goal filter, post-processors and a forecaster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch, SampleBatch
from goalward.filtering.motion_filter import MotionFilter
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.frames import Frame
from goalward.goals.belief import get_column_names
from goalward.goals.protocols import (
    BeliefPostprocessor,
    CompiledStage,
    GoalFilter,
    SupportsDiagnostics,
    SupportsForecasts,
    SupportsForecastWeights,
    SupportsStateTransfer,
)
from goalward.inference.config import InferenceConfig
from goalward.inference.registry import METHODS, MethodSpec
from goalward.inference.state import PipelineState
from goalward.numerics.calls import run_calls
from goalward.scene import Scene
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
lazy from goalward.forecasting.motion_prior.history import HistoryFilter
lazy from goalward.forecasting.prior_forecaster import PriorForecaster
lazy from goalward.forecasting.protocols import Forecaster
lazy from goalward.forecasting.site_memory import SiteMemory


class BoundStep(NamedTuple):
    """A pipeline step on fixed buffers."""

    stage_calls: list[Callable[[], None]]
    """Calling these in order processes the current contents of the sample buffers."""
    output: Array
    """[goal and then task, sample], which the calls fill."""


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The stages for one scene and configuration. It holds nothing about any track, so threads may share it."""

    scene: Scene
    """In metres."""
    config: InferenceConfig
    """Its `method` is never "auto"."""
    motion_filter: MotionFilter
    goal_filter: GoalFilter[Any]
    postprocessors: tuple[BeliefPostprocessor[Any], ...]
    task_names: tuple[str, ...]
    rebuild: Callable[[], Pipeline]
    """Builds an equal pipeline. It is pickled in place of the compiled stages and their tables."""
    initial_scene: Scene
    """The scene that the goal filter was constructed for, before any change of goals or obstacles."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Pipeline:
        return self

    def __reduce__(self) -> tuple[Callable[[], Pipeline], tuple[()]]:
        return self.rebuild, ()

    @property
    def spec(self) -> MethodSpec:
        return METHODS[self.config.method]

    @cached_property
    def column_names(self) -> list[str]:
        """The names of the rows of `step`'s result."""
        return get_column_names(self.scene.names, self.task_names)

    @cached_property
    def prior_units(self) -> PriorUnits:
        return PriorUnits.from_agent(self.config.agent)

    @cached_property
    def history_filter(self) -> HistoryFilter:
        return HistoryFilter(self.prior_units, self.scene.state_size)

    def init(self, track_count: int, memory: SiteMemory | None = None, keeps_histories: bool = True) -> PipelineState:
        """Return the state of `track_count` tracks that have had no sample. Only forecasts need their histories."""
        return PipelineState(
            motion=self.motion_filter.init(track_count),
            goal_filter=self.goal_filter.init(track_count),
            postprocessors=tuple(stage.init(track_count) for stage in self.postprocessors),
            histories=self.history_filter.init(track_count) if keeps_histories else None,
            recorders=memory.init(track_count) if memory is not None and memory.is_learning else None,
            memory=memory,
        )

    def create_memory(self, frame: Frame, is_learning: bool) -> SiteMemory | None:
        """Return the site memory for tracks in `frame`, which starts as the model's; None if there is none."""
        model = self.config.model
        stored = None if model is None else model.memory
        if stored is None and not is_learning:
            return None
        if self.scene.state_size != 2 or not isinstance(self.forecaster, PriorForecaster):
            if is_learning:
                raise GoalwardError(
                    "`learn=True` needs planar tracks and method lattice or open, "
                    f"got {self.scene.state_size} coordinates and method {self.config.method!r}."
                )
            return None
        if model is not None and stored is not None and model.projection_centre != frame.centre:
            stored = replace(stored, origin=frame.reproject_point(stored.origin, model.projection_centre))
        return SiteMemory(self.prior_units, stored, is_learning)

    def bind_step(self, state: PipelineState, samples: SampleBatch) -> BoundStep:
        """Connect the stages for `samples`. Every interface feeds the pipeline through this function."""
        run_motion_filter, batch = self.motion_filter.bind_step(state.motion, samples)
        output = np.empty((len(self.column_names), len(samples.times)))
        goal_rows = output[: len(self.scene.goals) + 1]
        stage_calls = [run_motion_filter, _bind_stage(self.goal_filter, state.goal_filter, batch, goal_rows)]
        for stage, stage_state in zip(self.postprocessors, state.postprocessors, strict=True):
            stage_calls.append(_bind_stage(stage, stage_state, batch, output))
        if state.histories is not None and state.recorders is not None and state.memory is not None:
            stage_calls.append(state.memory.bind_step(state.histories, state.recorders, batch))
        elif state.histories is not None:
            stage_calls.append(self.history_filter.bind_step(state.histories, batch))
        return BoundStep(stage_calls, output)

    def step(self, state: PipelineState, samples: SampleBatch) -> Array:
        """Update `state` with `samples`, and return the probabilities [goal and then task, sample] after each."""
        stage_calls, output = self.bind_step(state, samples)
        run_calls(stage_calls)
        return output

    def transfer_state(self, previous: Pipeline, previous_state: PipelineState) -> PipelineState:
        """Return the state that continues the tracks of a pipeline for an earlier scene or another method.

        The motion and the histories are always kept.
        A stage without a predecessor of its own type starts from its initial state.
        """
        motion = previous_state.motion
        if type(self.goal_filter) is type(previous.goal_filter) and isinstance(self.goal_filter, SupportsStateTransfer):
            filter_state = self.goal_filter.transfer_state(previous.goal_filter, previous_state.goal_filter, motion)
        else:
            filter_state = self.goal_filter.init(len(motion))
        previous_stages = zip(previous.postprocessors, previous_state.postprocessors, strict=True)
        predecessors = {type(stage): (stage, stage_state) for stage, stage_state in previous_stages}
        stage_states = []
        for stage in self.postprocessors:
            if type(stage) in predecessors:
                stage_states.append(stage.transfer_state(*predecessors[type(stage)]))
            else:
                stage_states.append(stage.init(len(motion)))
        return previous_state._replace(goal_filter=filter_state, postprocessors=tuple(stage_states))

    def count_diagnostics(self, state: PipelineState) -> dict[str, int]:
        """Return the counts of skipped samples, restarts and the like, keyed by a singular noun."""
        counts: dict[str, int] = {}
        if self.goal_filter.uses_motion_filter:
            counts |= self.motion_filter.count_diagnostics(state.motion)
        if isinstance(self.goal_filter, SupportsDiagnostics):
            counts |= self.goal_filter.count_diagnostics(state.goal_filter)
        return counts

    @cached_property
    def forecaster(self) -> Forecaster | None:
        """None if the method makes no forecasts. It is created on first use."""
        return self.goal_filter.create_forecaster() if isinstance(self.goal_filter, SupportsForecasts) else None

    def require_forecaster(self) -> Forecaster:
        """Return the forecaster, or raise `GoalwardError` if there is none."""
        if self.forecaster is None:
            raise GoalwardError(
                f"Method {self.config.method!r} makes no forecasts with these options. "
                "Use auto, lattice, open, gpmp, stein or smc-imp, with no `preset`."
            )
        return self.forecaster

    def get_forecast_goals(self, state: PipelineState, track_indices: Array) -> Any:
        """Return these tracks' goal hypotheses, with the adjustments of the post-processors."""
        weights = None
        for stage, stage_state in zip(self.postprocessors, state.postprocessors, strict=True):
            if isinstance(stage, SupportsForecastWeights):
                stage_weights = stage.get_forecast_weights(stage_state, track_indices)
                weights = stage_weights if weights is None else weights * stage_weights
        goal_filter: Any = self.goal_filter
        return goal_filter.get_forecast_goals(state.goal_filter, track_indices, weights)


def _bind_stage(stage: Any, state: Any, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
    if isinstance(stage, CompiledStage):
        return stage.bind_step(state, batch, probabilities)
    return partial(stage.step, state, batch, probabilities)
