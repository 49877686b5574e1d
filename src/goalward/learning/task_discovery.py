"""Task discovery: the goal sequences that minimise the description length of all visits.

Goal sequences are encoded as strings with one character per goal and a space between sequences, so that regular
expressions can split them into tokens. A token is either a task or a single goal that belongs to no task.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from goalward.model.tasks import Task

MAX_DISCOVERED_TASKS = 50
_FIRST_CODE_POINT = 0x4E00  # the start of a Unicode block that contains no regular-expression metacharacter
_SEPARATOR = " "
_MIN_IMPROVEMENT = 1e-9


class TaskDiscoveryParameters(NamedTuple):
    """The constants of the search for tasks."""

    min_task_length: int = 2
    """In goals."""
    max_task_length: int = 12
    """In goals."""
    min_occurrence_count: int = 3
    """Occurrences that a goal sequence needs to be a candidate."""
    candidate_count: int = 80
    """Candidates that are evaluated in each iteration."""
    max_text_length: int = 20_000
    """Characters of the encoded visits that are analysed."""


TASK_DISCOVERY = TaskDiscoveryParameters()


def discover_tasks(sequences: Sequence[Sequence[int]], goal_names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Find tasks by greedy local search on the description length.

    Args:
        sequences: Per tracklet, the indices of the visited goals in order.
        goal_names: The name of each goal index.

    Returns:
        Each task's goal names under the name "a>b>c", the most frequent task first.
    """
    text = _encode_sequences(sequences)
    tasks = _minimize_description_length(text, len(goal_names))
    token_counts = Counter(_tokenize_text(text, tasks))
    named_tasks = {}
    for task in sorted(tasks, key=lambda task: (-token_counts[task], task)):
        steps = tuple(goal_names[ord(character) - _FIRST_CODE_POINT] for character in task)
        named_tasks[">".join(steps)] = steps
    return named_tasks


def estimate_task_probabilities(
    tasks: Sequence[Task], sequences: Sequence[Sequence[int]], goal_names: Sequence[str]
) -> tuple[Task, ...]:
    """Return `tasks`, each with P(the next token is this task), estimated with add-one smoothing.

    Tasks that have the same goals divide their count equally.
    """
    encoded_tasks = []
    for task in tasks:
        goal_indices = [goal_names.index(name) for name in task.goals]
        encoded_tasks.append(_encode_sequences([goal_indices]))
    token_counts = Counter(_tokenize_text(_encode_sequences(sequences), frozenset(encoded_tasks)))
    total_count = token_counts.total() + len(tasks) + 1
    estimated_tasks = []
    for task, encoded_task in zip(tasks, encoded_tasks, strict=True):
        smoothed_count = token_counts[encoded_task] / encoded_tasks.count(encoded_task) + 1
        estimated_tasks.append(Task(task.name, task.goals, smoothed_count / total_count))
    return tuple(estimated_tasks)


def _minimize_description_length(text: str, goal_count: int) -> frozenset[str]:
    def compute_sort_key(tasks: frozenset[str]) -> tuple[float, list[str]]:
        return _compute_description_length(text, tasks, goal_count), sorted(tasks)

    candidates = _rank_candidates(text)
    tasks: frozenset[str] = frozenset()
    while len(tasks) < MAX_DISCOVERED_TASKS:
        best_tasks = min(_list_neighbours(tasks, candidates), key=compute_sort_key, default=tasks)
        current_length = _compute_description_length(text, tasks, goal_count)
        if _compute_description_length(text, best_tasks, goal_count) >= current_length - _MIN_IMPROVEMENT:
            break
        tasks = best_tasks
    return tasks


def _rank_candidates(text: str) -> list[str]:
    """Return the frequent substrings of `text`, in descending order of the tokens that each would save."""
    counts: Counter[str] = Counter()
    for length in range(TASK_DISCOVERY.min_task_length, TASK_DISCOVERY.max_task_length + 1):
        for sequence in text.split(_SEPARATOR):
            counts.update(sequence[start : start + length] for start in range(len(sequence) - length + 1))
    candidates = [substring for substring, count in counts.items() if count >= TASK_DISCOVERY.min_occurrence_count]
    return sorted(candidates, key=lambda substring: (-counts[substring] * (len(substring) - 1), substring))


def _list_neighbours(tasks: frozenset[str], candidates: list[str]) -> list[frozenset[str]]:
    """Return the sets that add a task, remove one, or replace one with a substring or superstring of it."""
    new_candidates = [candidate for candidate in candidates if not any(candidate in task for task in tasks)]
    neighbours = [tasks | {candidate} for candidate in new_candidates[: TASK_DISCOVERY.candidate_count]]
    for task in tasks:
        other_tasks = tasks - {task}
        neighbours.append(other_tasks)
        for candidate in candidates[: TASK_DISCOVERY.candidate_count]:
            if candidate in task or task in candidate:
                neighbours.append(other_tasks | {candidate})
    return neighbours


def _encode_sequences(sequences: Sequence[Sequence[int]]) -> str:
    """Return the sequences as one string, with consecutive repeats of a goal collapsed."""
    words = ["".join(chr(_FIRST_CODE_POINT + goal) for goal in sequence) for sequence in sequences]
    text = _SEPARATOR.join(words)[: TASK_DISCOVERY.max_text_length]
    return re.sub(r"(.)\1+", r"\1", text)


def _tokenize_text(text: str, tasks: frozenset[str]) -> list[str]:
    """Split `text` from left to right into the longest matching task, or else a single goal."""
    patterns = sorted(tasks, key=lambda task: (-len(task), task))
    return re.findall("|".join([*patterns, r"\S"]), text)


def _compute_description_length(text: str, tasks: frozenset[str], goal_count: int) -> float:
    """Return the length in nats of a two-part code: the tasks, then `text` as independent tokens.

    With n tokens, of which n_k equal token k, and G goals:

        L = sum_k -n_k log(n_k / n) + sum_{single goals k} n_k log(1 - n_k / (n + 1))
            + sum_tasks ((len(task) + 1) log(G + 1) + log(n + 1))

    The second sum accounts for the fact that a goal never follows itself.
    """
    token_counts = Counter(_tokenize_text(text, tasks))
    total_count = token_counts.total()
    single_goal_counts = [count for token, count in token_counts.items() if len(token) == 1]
    token_length = sum(-count * math.log(count / total_count) for count in token_counts.values())
    no_repeat_correction = sum(count * math.log1p(-count / (total_count + 1)) for count in single_goal_counts)
    dictionary_length = sum((len(task) + 1) * math.log(goal_count + 1) + math.log(total_count + 1) for task in tasks)
    return token_length + no_repeat_correction + dictionary_length
