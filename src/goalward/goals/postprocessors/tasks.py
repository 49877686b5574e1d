"""Which task is in progress, and what that implies for the next goal."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch, SampleBatch
from goalward.filtering.motion_filter import MotionFilter
from goalward.filtering.state import MotionEvent
from goalward.goals.arrival import NO_GOAL, create_visit_records, detect_arrival
from goalward.goals.postprocessors.reweighting import reweight_belief
from goalward.goals.postprocessors.task_hmm import TaskHmm, advance_task_states, compute_task_posterior
from goalward.goals.protocols import CompiledStage, FilterContext
from goalward.model.tasks import Task
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import kernel
from goalward.numerics.vectors import copy_vector
from goalward.planning.free_space import GoalBalls
from goalward.support.types import Array


class TaskState(NamedTuple):
    visits: Array
    """[track]: records of `VISIT_DTYPE`."""
    state_probabilities: Array
    """[track, state of the task model]"""
    forecast_weights: Array
    """[track, goal]: the latest factors on the belief."""


class TaskFilter(CompiledStage[TaskState]):
    """Reweights the belief by `TaskHmm`, and writes P(task | the track so far) to the rows after the goals."""

    def __init__(self, context: FilterContext, tasks: Sequence[Task]) -> None:
        scene = context.scene
        self._goal_names = scene.names
        self._state_keys = [(task.name, step) for task in tasks for step in range(len(task.goals))]
        self._hmm = TaskHmm.from_tasks(tasks, scene.names, context.transitions)
        self._constants = self._hmm, GoalBalls.from_goals(scene.goals, scene.dimensions), context.agent.to_record()
        self._kernel = TypedKernel(_filter_tasks)

    def init(self, track_count: int) -> TaskState:
        return TaskState(
            create_visit_records(track_count),
            np.tile(self._hmm.initial_probabilities, (track_count, 1)),
            np.ones((track_count, len(self._goal_names) + 1)),
        )

    def bind_step(self, state: TaskState, batch: FilteredBatch, probabilities: Array) -> Callable[[], None]:
        return self._kernel.bind(*self._constants, *state, batch.track_indices, batch.kinematics, probabilities)

    def transfer_state(self, previous_stage: TaskFilter, previous_state: TaskState) -> TaskState:
        """Match goals and tasks by name. The probability of a removed task moves to "no task"."""
        state = self.init(len(previous_state.visits))
        goal_indices = {name: index for index, name in enumerate(self._goal_names)}
        new_goal_indices = np.array(
            [*(goal_indices.get(name, NO_GOAL) for name in previous_stage._goal_names), NO_GOAL]
        )
        state.visits["min_distance"] = previous_state.visits["min_distance"]
        for field in ("last_goal", "nearby_goal"):
            state.visits[field] = new_goal_indices[previous_state.visits[field]]

        previous_indices = {key: index for index, key in enumerate(previous_stage._state_keys)}
        is_kept = np.array([*(key in previous_indices for key in self._state_keys), False])
        source_indices = [previous_indices[key] for key in self._state_keys if key in previous_indices]
        added_probability = self._hmm.initial_probabilities[:-1][~is_kept[:-1]].sum()
        probabilities = state.state_probabilities
        probabilities[:, is_kept] = previous_state.state_probabilities[:, source_indices] * (1 - added_probability)
        probabilities[:, -1] = (1 - probabilities[:, :-1].sum(1)).clip(0)
        return state

    def get_forecast_weights(self, state: TaskState, track_indices: Array) -> Array:
        return state.forecast_weights[track_indices]


class ToolTaskFilter:
    """A `TaskFilter` for a robot. Goals are visited by the tool, so the tool's position is filtered separately."""

    def __init__(self, context: FilterContext, tasks: Sequence[Task]) -> None:
        assert context.scene.robot is not None
        self._robot = context.scene.robot
        self._motion_filter = MotionFilter(context.agent, context.scene.dimensions)
        self._task_filter = TaskFilter(context, tasks)

    def init(self, track_count: int) -> tuple[Array, TaskState]:
        return self._motion_filter.init(track_count), self._task_filter.init(track_count)

    def step(self, state: tuple[Array, TaskState], batch: FilteredBatch, probabilities: Array) -> None:
        tool_motion, task_state = state
        tool_positions = self._robot.compute_forward_kinematics(batch.measurements.T).tool_position.T
        samples = SampleBatch.from_arrays(batch.track_indices, batch.times, tool_positions, batch.commands)
        self._task_filter.step(task_state, self._motion_filter.step(tool_motion, samples), probabilities)

    def transfer_state(
        self, previous_stage: ToolTaskFilter, previous_state: tuple[Array, TaskState]
    ) -> tuple[Array, TaskState]:
        tool_motion, task_state = previous_state
        return tool_motion, self._task_filter.transfer_state(previous_stage._task_filter, task_state)


@kernel
def _filter_tasks(
    hmm: TaskHmm,
    balls: GoalBalls,
    agents: Array,
    visits: Array,
    state_probabilities: Array,
    forecast_weights: Array,
    track_indices: Array,
    kinematics: Array,
    probabilities: Array,
) -> None:
    belief_size = forecast_weights.shape[1]
    for row in range(len(track_indices)):
        visit = visits[track_indices[row]]
        states = state_probabilities[track_indices[row]]
        weights = forecast_weights[track_indices[row]]
        if kinematics[row].event == MotionEvent.STARTED:
            copy_vector(states, hmm.initial_probabilities)
            visit.last_goal = NO_GOAL
            visit.nearby_goal = NO_GOAL
        if kinematics[row].has_started:
            visited_goal = detect_arrival(balls, belief_size - 1, agents[0], kinematics[row], visit)
            if visited_goal != NO_GOAL:
                advance_task_states(hmm, states, visit.last_goal, visited_goal)
                visit.last_goal = visited_goal
        belief = probabilities[:belief_size, row]
        task_probabilities = probabilities[belief_size:, row]
        compute_task_posterior(hmm, states, visit.last_goal, belief, weights, task_probabilities)
        reweight_belief(belief, weights, 1.0, weights)
