"""A hidden Markov model over the steps of tasks, which advances at each visit to a goal.

A state is a task and the step that it is heading for; the last state is "no task". With e the probability of an
off-task visit and T the base transition matrix, a state that expects goal g multiplies the odds of g by
(1 - e) / T[last goal, g], and those of every goal by e. This applies to the belief of any goal filter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from goalward.goals.arrival import NO_GOAL
from goalward.model.tasks import Task
from goalward.numerics.jit import inline_kernel
from goalward.numerics.vectors import fill_vector
from goalward.support.types import Array

_MIN_TRANSITION_PROBABILITY = 1e-6


class TaskParameters(NamedTuple):
    """The constants of the task model."""

    off_task_probability: float = 0.06
    """The probability that a visit is not the task's next goal."""
    abandon_probability: float = 0.5
    """The probability that the task is abandoned after such a visit."""
    late_start_probability: float = 0.3
    """The probability that a track starts in the middle of a task."""


TASK_PARAMETERS = TaskParameters()


class TaskHmm(NamedTuple):
    task_indices: Array
    """[state]"""
    goal_indices: Array
    """[state]: the expected goal."""
    entry_probabilities: Array
    """P(state | the agent is between tasks)."""
    initial_probabilities: Array
    """P(state) at the start of a track."""
    base_transitions: Array
    """[last goal, goal] without tasks. The last row applies before any visit."""

    @classmethod
    def from_tasks(cls, tasks: Sequence[Task], goal_names: Sequence[str], base_transitions: Array) -> TaskHmm:
        states = [
            (task_index, goal_names.index(goal), task.probability * (step == 0), task.probability / len(task.goals))
            for task_index, task in enumerate(tasks)
            for step, goal in enumerate(task.goals)
        ]
        no_task_probability = 1 - sum(task.probability for task in tasks)
        states.append((len(tasks), NO_GOAL, no_task_probability, no_task_probability))
        task_indices, goal_indices, entry, stationary = map(np.array, zip(*states, strict=True))
        late_start = TASK_PARAMETERS.late_start_probability
        initial = (1 - late_start) * entry + late_start * stationary
        return cls(
            task_indices, goal_indices, entry, initial, np.maximum(base_transitions, _MIN_TRANSITION_PROBABILITY)
        )


@inline_kernel
def _compute_odds_factor(hmm: TaskHmm, state: int, last_goal: int) -> float:
    return (1 - TASK_PARAMETERS.off_task_probability) / hmm.base_transitions[last_goal, hmm.goal_indices[state]]


@inline_kernel
def advance_task_states(hmm: TaskHmm, state_probabilities: Array, last_goal: int, visited_goal: int) -> None:
    """Condition `state_probabilities` on a visit to `visited_goal` after `last_goal`, and apply the transition."""
    abandon_weight = TASK_PARAMETERS.off_task_probability * TASK_PARAMETERS.abandon_probability
    resume_weight = TASK_PARAMETERS.off_task_probability - abandon_weight
    between_tasks = state_probabilities[-1]
    state_probabilities[-1] = 0.0
    for state in range(len(state_probabilities) - 2, -1, -1):
        completed = 0.0
        if hmm.goal_indices[state] == visited_goal:
            completed = state_probabilities[state] * _compute_odds_factor(hmm, state, last_goal)
        between_tasks += state_probabilities[state] * abandon_weight
        state_probabilities[state] *= resume_weight
        if hmm.task_indices[state + 1] == hmm.task_indices[state]:
            state_probabilities[state + 1] += completed
        else:
            between_tasks += completed

    total = 0.0
    for state in range(len(state_probabilities)):
        entered_state = state
        if hmm.goal_indices[state] == visited_goal and hmm.task_indices[state + 1] == hmm.task_indices[state]:
            entered_state += 1  # a task may start at the goal where the previous one ended
        state_probabilities[entered_state] += between_tasks * hmm.entry_probabilities[state]
        total += state_probabilities[state]
    for state in range(len(state_probabilities)):
        state_probabilities[state] /= total


@inline_kernel
def compute_task_posterior(
    hmm: TaskHmm,
    state_probabilities: Array,
    last_goal: int,
    belief: Array,
    goal_factors: Array,
    task_probabilities: Array,
) -> None:
    """Fill `goal_factors` with the tasks' factors on `belief`, and `task_probabilities` with P(task | track).

    The belief in `last_goal` is no evidence about the next goal.
    """
    off_task = TASK_PARAMETERS.off_task_probability
    no_task_probability = state_probabilities[-1]
    last_goal_belief = belief[last_goal] if last_goal != NO_GOAL else 0.0
    fill_vector(goal_factors, no_task_probability + off_task * (1 - no_task_probability))
    fill_vector(task_probabilities, 0.0)
    task_probabilities[-1] = no_task_probability
    total = no_task_probability
    for state in range(len(state_probabilities) - 1):
        goal = hmm.goal_indices[state]
        weight = state_probabilities[state] * (last_goal_belief + off_task * (1 - last_goal_belief))
        if goal != last_goal:
            factor = state_probabilities[state] * _compute_odds_factor(hmm, state, last_goal)
            goal_factors[goal] += factor
            weight += factor * belief[goal]
        task_probabilities[hmm.task_indices[state]] += weight
        total += weight
    if last_goal != NO_GOAL:
        goal_factors[last_goal] = 1.0
    for task in range(len(task_probabilities)):
        task_probabilities[task] /= total
