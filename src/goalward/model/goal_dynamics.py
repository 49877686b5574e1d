"""The goal prior, the transitions between goals, and the dwell times at them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from goalward.model.validation import MIN_PROBABILITY, validate_array
from goalward.scene import Scene
from goalward.support.types import Array


@dataclass(frozen=True, eq=False)
class GoalDynamics:
    """A learned semi-Markov chain over the named goals.

    Args:
        prior: [goal]: P(goal).
        transitions: [goal, next goal]: P(next goal | the goal that the agent has left).
        dwell_time_quantiles: [goal + 1, quantile] in seconds. The last row is for stops away from every goal.
    """

    prior: Array
    transitions: Array
    dwell_time_quantiles: Array

    def __post_init__(self) -> None:
        goal_count = self.prior.size
        validate_array("habits.prior", self.prior, (goal_count,), MIN_PROBABILITY)
        validate_array("habits.transitions", self.transitions, (goal_count, goal_count), 0)
        validate_array("habits.dwell_time_quantiles", self.dwell_time_quantiles, (goal_count + 1, None), 0)

    def select_goals(self, goal_indices: Sequence[int]) -> GoalDynamics:
        """Return the dynamics of another list of goals, renormalised.

        Args:
            goal_indices: Per goal, its index in these dynamics, or -1 for a new goal. A new goal gets the mean prior
                probability, and the dwell times of a stop away from every goal.
        """
        indices = np.array(goal_indices, int)
        new_goal_prior = self.prior.mean()
        extended_prior = np.append(self.prior, new_goal_prior)
        known_goal_rows = np.column_stack([self.transitions, np.full(len(self.prior), new_goal_prior)])
        extended_transitions = np.vstack([known_goal_rows, extended_prior])
        transitions = extended_transitions[np.ix_(indices, indices)] * (1 - np.eye(len(indices)))
        prior = extended_prior[indices]
        return GoalDynamics(prior / prior.sum(), normalize_rows(transitions), self.dwell_time_quantiles[[*indices, -1]])


def compute_transition_table(scene: Scene, dynamics: GoalDynamics | None = None) -> Array:
    """Return P(next goal | previous goal) over the named goals.

    Without `dynamics`, each of the other goals follows in proportion to its prior.

    Args:
        scene: The goals, whose costs give the prior.
        dynamics: Learned dynamics in the order of the scene's goals.

    Returns:
        [goal + 1, next goal]. The last row, for an agent with no previous goal, is the prior.
    """
    prior = scene.compute_prior(0)[:-1]
    if dynamics is not None:
        return np.vstack([normalize_rows(dynamics.transitions), prior])
    is_other_goal = 1 - np.eye(len(prior))
    return np.vstack([normalize_rows(prior * is_other_goal), prior])


def normalize_rows(weights: Array) -> Array:
    """Return `weights` [row, column] scaled so that each row sums to 1. A row of zeros is unchanged."""
    return weights / np.maximum(weights.sum(1, keepdims=True), MIN_PROBABILITY)
