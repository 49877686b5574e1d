"""Beliefs over goals, as results and as arrays."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property

import numpy as np
import polars as pl

from goalward.scene.goal import OTHER
from goalward.support.results import Result
from goalward.support.types import Array


class Belief(Mapping[str, float], Result):
    """P(goal | the track so far) by name. The keys are the named goals and then "other", and the values sum to 1.

    Args:
        goal_indices: Each key's index in `probabilities`.
        probabilities: [goal], with `other` last.
    """

    __slots__ = ("_goal_indices", "_tasks", "probabilities")
    _tasks: dict[str, float]

    def __init__(self, goal_indices: Mapping[str, int], probabilities: Array) -> None:
        self._goal_indices = goal_indices
        self.probabilities = probabilities

    @classmethod
    def from_output(cls, goal_indices: Mapping[str, int], task_names: tuple[str, ...], output: Array) -> Belief:
        """Return the belief in one sample's pipeline output.

        Args:
            goal_indices: Each key's index in `output`.
            task_names: The tasks whose probabilities follow those of the goals.
            output: [goal and then task].
        """
        belief = cls(goal_indices, output[: len(goal_indices)])
        belief._tasks = dict(zip(task_names, output[len(goal_indices) :].tolist(), strict=True))
        return belief

    def __getitem__(self, name: str) -> float:
        return self.probabilities.item(self._goal_indices[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._goal_indices)

    def __len__(self) -> int:
        return len(self._goal_indices)

    def __repr__(self) -> str:
        entries = ", ".join(f"{name}={probability:.3f}" for name, probability in self.items())
        return f"Belief({entries})"

    def to_table(self) -> pl.DataFrame:
        """Return the columns `goal` and `probability`."""
        return pl.DataFrame({"goal": list(self._goal_indices), "probability": self.probabilities})

    @property
    def other(self) -> float:
        """The probability that the goal is none of the named ones."""
        return self.probabilities.item(-1)

    @property
    def tasks(self) -> dict[str, float]:
        """P(this task is in progress | the track so far) by name, with "none" last. It is empty without tasks."""
        return getattr(self, "_tasks", {})

    @property
    def best(self) -> str:
        """The most probable named goal, or "other" if every named goal has probability 0."""
        named_probabilities = self.probabilities[:-1]
        if not named_probabilities.any():
            return OTHER
        return list(self._goal_indices)[named_probabilities.argmax()]


class Beliefs(Mapping[Hashable, Belief], Result):
    """One frame's beliefs by id.

    Attributes:
        ids: The frame's ids, in its order.
        probabilities: [agent, goal], with `other` last.
        output: [agent, column]: `probabilities` and then the tasks' probabilities, as in `Crowd.column_names`.
    """

    def __init__(
        self, goal_indices: dict[str, int], task_names: tuple[str, ...], ids: list[Hashable], output: Array
    ) -> None:
        self._goal_indices = goal_indices
        self._task_names = task_names
        self.ids = ids
        self.probabilities = output[:, : len(goal_indices)]
        self.output = output

    @cached_property
    def _rows(self) -> dict[Hashable, int]:
        return {track_id: row for row, track_id in enumerate(self.ids)}

    def __getitem__(self, track_id: Hashable) -> Belief:
        return Belief.from_output(self._goal_indices, self._task_names, self.output[self._rows[track_id]])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return repr(dict(self))

    @property
    def goals(self) -> list[str]:
        """The names of the columns of `probabilities`."""
        return list(self._goal_indices)

    def to_table(self) -> pl.DataFrame:
        """Return the columns `id, p_<goal>..., p_other` and `task_<name>...`."""
        names = get_column_names(tuple(self.goals[:-1]), self._task_names)
        columns = dict(zip(names, self.output.T, strict=True))
        return pl.DataFrame({"id": pl.Series(self.ids, strict=False), **columns})


def build_goal_indices(goal_names: tuple[str, ...]) -> dict[str, int]:
    """Return the index of each named goal and of `other`."""
    return {name: index for index, name in enumerate((*goal_names, OTHER))}


def get_column_names(goal_names: tuple[str, ...], task_names: tuple[str, ...]) -> list[str]:
    """Return the names of the pipeline's outputs in tables and in the stream."""
    return [f"p_{name}" for name in (*goal_names, OTHER)] + [f"task_{name}" for name in task_names]


def remap_belief(belief: Array, old_names: tuple[str, ...], new_names: tuple[str, ...], new_prior: Array) -> Array:
    """Transfer `belief` [goal and `other`] to another set of goals by name.

    An added goal gets its probability in `new_prior`, and the belief in a removed goal moves to `other`.
    """
    old_probabilities = dict(zip(old_names, belief[:-1], strict=True))
    is_added = np.array([*(name not in old_probabilities for name in new_names), False])
    kept = [old_probabilities.pop(name, 0) for name in new_names]
    kept.append(belief[-1] + sum(old_probabilities.values()))
    return np.where(is_added, new_prior, np.array(kept) * (1 - new_prior[is_added].sum()))
