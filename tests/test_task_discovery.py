"""The discovery of tasks and the estimation of their probabilities."""

import numpy as np
import pytest

from goalward.learning.task_discovery import discover_tasks, estimate_task_probabilities
from goalward.model.tasks import Task


def test_random_visits_contain_no_task():
    rng = np.random.default_rng(0)
    sequences = [(rng.integers(1, 6, 12).cumsum() % 6).tolist() for _ in range(100)]
    assert discover_tasks(sequences, "abcdef") == {}


def test_repeated_sequences_are_discovered_in_order_of_frequency():
    sequences = [[3, 4]] * 20 + [[0, 1, 2]] * 30
    assert list(discover_tasks(sequences, "abcde").items()) == [("a>b>c", ("a", "b", "c")), ("d>e", ("d", "e"))]


def test_task_probabilities_are_smoothed_token_frequencies():
    tasks = [Task("observed", ("a", "b"), 0.1), Task("unobserved", ("c", "a"), 0.1)]
    # The tokens are ab, ab, ab and c. Each task and "no task" add one pseudocount.
    estimated_tasks = estimate_task_probabilities(tasks, [[0, 1, 0, 1], [0, 1, 2]], "abc")
    assert [task.probability for task in estimated_tasks] == pytest.approx([4 / 7, 1 / 7])
