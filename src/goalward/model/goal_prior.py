"""The one place where the goals' costs and a model are combined into a prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goalward.model.goal_dynamics import GoalDynamics, compute_transition_table
from goalward.model.model import Model
from goalward.scene import Scene
from goalward.support.types import Array


class GoalPrior(NamedTuple):
    """The distribution of an agent's goals before any motion is observed, in the order of the scene's goals."""

    scene: Scene
    """The scene, with costs for which `scene.compute_prior` is the goal prior."""
    dynamics: GoalDynamics | None
    """The learned dynamics, if the model has any."""
    transitions: Array
    """[goal + 1, next goal]: P(next goal | previous goal). The last row is the prior over the named goals."""


def resolve_goal_prior(scene: Scene, model: Model | None) -> GoalPrior:
    """Return the prior over the goals of `scene`, and the transitions between them.

    A learned prior p replaces each goal's cost by -log p(goal). It already includes the original costs, because `fit`
    shrinks its counts toward them.
    """
    dynamics = None if model is None else model.select_goal_dynamics(scene)
    if dynamics is not None:
        scene = _replace_goal_costs(scene, -np.log(dynamics.prior))
    return GoalPrior(scene, dynamics, compute_transition_table(scene, dynamics))


def _replace_goal_costs(scene: Scene, costs: Array) -> Scene:
    new_scene = scene.with_goals([replace(goal, cost=cost) for goal, cost in zip(scene.goals, costs, strict=True)])
    # A lattice depends on the geometry and not on the costs, so both scenes use the same ones.
    new_scene.cache["lattices"] = scene.cache.setdefault("lattices", {})
    return new_scene
