"""Tasks: named sequences of goals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted

NO_TASK = "none"
MAX_TASK_STEPS = 10_000


@dataclass(frozen=True)
class Task:
    """A named sequence of goals.

    Args:
        name: Any name but "none".
        goals: The names of the goals, in the order of the visits.
        probability: P(this task starts | the agent is between tasks). The remainder over all tasks is the probability
            of a goal that belongs to no task.
    """

    name: str
    goals: tuple[str, ...]
    probability: float

    def __post_init__(self) -> None:
        if self.name == NO_TASK or not self.name.strip():
            raise GoalwardError(f"A task needs a name, and {NO_TASK!r} stands for no task. Rename {self.name!r}.")
        has_repeat = any(goal == next_goal for goal, next_goal in pairwise(self.goals))
        if not self.goals or has_repeat:
            raise GoalwardError(
                f"Task {self.name!r} needs a list of goals with none twice in a row, got [{join_quoted(self.goals)}]."
            )
        if not 0 < self.probability < 1:
            raise GoalwardError(f"Task {self.name!r} has probability {self.probability}; expected a value in (0, 1).")


def resolve_tasks(tasks: Mapping[str, Sequence[str]] | Sequence[Task], goal_names: Sequence[str]) -> tuple[Task, ...]:
    """Return `tasks` as validated `Task` objects.

    Args:
        tasks: `Task` objects, or a mapping from names to lists of goals. Each of the n tasks in a mapping gets the
            probability 1 / (n + 1), as does having no task.
        goal_names: The goals that the tasks may name.
    """
    if isinstance(tasks, Mapping):
        tasks = _build_tasks(tasks)
    if not all(isinstance(task, Task) for task in tasks):
        raise GoalwardError("`tasks` must be a mapping from each task's name to its list of goals.")
    validate_task_goals(tasks, goal_names)
    return tuple(tasks)


def validate_task_goals(tasks: Sequence[Task], goal_names: Sequence[str]) -> None:
    """Raise `GoalwardError` if the tasks exceed MAX_TASK_STEPS or name a goal that is not in `goal_names`."""
    step_count = sum(len(task.goals) for task in tasks)
    if step_count > MAX_TASK_STEPS:
        raise GoalwardError(f"The tasks have {step_count:,} steps in total; the limit is {MAX_TASK_STEPS:,}.")
    for task in tasks:
        unknown_names = [name for name in task.goals if name not in goal_names]
        if unknown_names:
            raise GoalwardError(
                f"Task {task.name!r} names {join_quoted(unknown_names)}, but the goals are {join_quoted(goal_names)}."
            )


def _build_tasks(goals_by_task: Mapping[str, Sequence[str]]) -> list[Task]:
    probability = 1 / (len(goals_by_task) + 1)
    tasks = []
    for name, goals in goals_by_task.items():
        if not isinstance(goals, list | tuple):
            raise GoalwardError(f"Task {name!r} must be a list of goal names, got {goals!r}.")
        tasks.append(Task(str(name), tuple(map(str, goals)), probability))
    return tasks
