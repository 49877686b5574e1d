"""The distributions of a simulated agent's tasks, goals and dwell times."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.model import Model
from goalward.model.goal_dynamics import GoalDynamics
from goalward.model.goal_prior import resolve_goal_prior
from goalward.model.tasks import Task, resolve_tasks
from goalward.scene import Scene
from goalward.support.types import Array


class GoalProcess(NamedTuple):
    """A Markov chain over goals, interleaved with tasks."""

    goal_names: tuple[str, ...]
    transitions: Array
    """[goal + 1, next goal]: P(next goal | the goal just reached). The last row is the prior."""
    goal_dynamics: GoalDynamics | None
    """The source of dwell times. Without it they are exponential."""
    tasks: tuple[Task, ...]
    task_probabilities: Array
    """[task + 1]: the probability of each task, and then of a single goal outside any task."""

    @classmethod
    def from_scene(cls, scene: Scene, model: Model | None, tasks: Mapping[str, Sequence[str]] | None) -> GoalProcess:
        """Return the process of `model`, or else of the scene's prior. If `tasks` is given, every visit is a task."""
        resolved_tasks: tuple[Task, ...] = ()
        if model is not None:
            model.scene_signature.validate_scene(scene)
            resolved_tasks = model.tasks
        if tasks:
            resolved_tasks = resolve_tasks(tasks, scene.names)
        task_weights = np.array([task.probability for task in resolved_tasks])
        no_task_weight = 0 if tasks else 1 - task_weights.sum()
        weights = np.append(task_weights, no_task_weight)
        prior = resolve_goal_prior(scene, model)
        return cls(scene.names, prior.transitions, prior.dynamics, resolved_tasks, weights / weights.sum())

    @property
    def max_goals_per_visit(self) -> int:
        """The length of the longest task, or 1 if there are none."""
        return max((len(task.goals) for task in self.tasks), default=1)

    def sample_task(self, rng: np.random.Generator) -> list[int]:
        """Return the goal indices of a random task, or an empty list if the next visit is not a task."""
        if not self.tasks:
            return []
        task_index = rng.choice(len(self.task_probabilities), p=self.task_probabilities)
        if task_index == len(self.tasks):
            return []
        return [self.goal_names.index(name) for name in self.tasks[task_index].goals]

    def sample_dwell_time(self, goal: int, agent: Agent, rng: np.random.Generator) -> float:
        """Return a random time spent at `goal`, in seconds."""
        if self.goal_dynamics is None:
            return rng.exponential(agent.mean_dwell_time)
        return rng.choice(self.goal_dynamics.dwell_time_quantiles[goal])
