"""The loop that the inverse-planning filters share: it converts samples to path steps, and decides when to replan.

Each filter approximates equation 7 of Zhi-Xuan et al., "Bayesian Inverse Motion Planning for Online Goal Inference in
Continuous Domains":

    P(goal, path | observations) ∝ P(goal) P(endpoint | goal) P(path | start, endpoint) prod_t P(o_t | x_t)

Under the paper's model a track has one plan. On a real track, a new plan starts when the agent leaves a goal, and
when the current plan does not explain a step.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from goalward.filtering.batch import FilteredBatch
from goalward.filtering.state import MotionEvent
from goalward.goals.filters.inverse_planning.discretization import Discretization, DistanceDiscretization
from goalward.goals.filters.inverse_planning.parameters import DRIVER_PARAMETERS as PARAMETERS
from goalward.goals.protocols import FilterContext
from goalward.planning.path_parameters import PathLaw
from goalward.support.errors import GoalwardError
from goalward.support.types import Array


class ClosestApproach(NamedTuple):
    """The point of a visit at which the agent was nearest to the goal."""

    goal_index: int
    distance: float
    position: Array


@dataclass
class InversePlanningState[Posterior]:
    """One track's progress along its current plan."""

    belief: Array
    """[goal and `other`]. It is replaced and never modified, so tracks can share the prior."""
    posterior: Posterior | None = None
    """None before the first sample, and while no goal is reachable."""
    step: int = 0
    last_observation: Array | None = None
    closest_approach: ClosestApproach | None = None
    """None unless the agent is within the arrival radius of a goal."""
    unexplained_count: int = 0


class InversePlanningFilter[Posterior](ABC):
    """A `GoalFilter` whose subclasses represent the posterior over one plan.

    A `Posterior` is copied and pickled with its track, so it refers to shared data only through a `CacheHandle`.
    """

    def __init__(self, context: FilterContext, law: PathLaw | None, is_paper_model: bool) -> None:
        context.scene.require_goals()
        self.scene = context.scene
        self.agent = context.agent
        self.is_paper_model = is_paper_model
        self.uses_motion_filter = not is_paper_model
        self.discretization: Discretization
        if is_paper_model:
            self.discretization = Discretization(self.scene, law or PathLaw())
        else:
            self.discretization = DistanceDiscretization(self.scene, self.agent, law)
        self.law = self.discretization.law
        self._prior = self.scene.compute_prior(0)

    @abstractmethod
    def create_posterior(self, start: Array, goal_prior: Array) -> Posterior:
        """Return the distribution over plans from `start` [axis] before any observation, given P(goal) [goal]."""

    @abstractmethod
    def update_posterior(self, posterior: Posterior, step: int, observation: Array) -> tuple[Array, bool]:
        """Condition `posterior` in place on the `observation` [axis] of waypoint `step`.

        Returns:
            The belief [goal], and whether the posterior explains the observation. A NaN observation is no evidence,
            and counts as explained.
        """

    def init(self, track_count: int) -> list[InversePlanningState[Posterior]]:
        return [InversePlanningState(self._prior) for _ in range(track_count)]

    def step(self, state: list[InversePlanningState[Posterior]], batch: FilteredBatch, probabilities: Array) -> None:
        discretization = self.discretization
        for row, track_index in enumerate(batch.track_indices):
            track = state[track_index]
            if isinstance(discretization, DistanceDiscretization):
                self._update_real_track(discretization, track, batch.kinematics[row])
            else:
                self._update_paper_track(track, batch.measurements[row])
            probabilities[:, row] = track.belief

    def count_diagnostics(self, state: list[InversePlanningState[Posterior]]) -> dict[str, int]:
        return {"unexplained step": sum(track.unexplained_count for track in state)}

    def _update_paper_track(self, track: InversePlanningState[Posterior], observation: Array) -> None:
        if track.posterior is None:
            if not np.isfinite(observation).all():
                raise GoalwardError(
                    "In the paper's model the first sample is the exact start, so it must be finite, "
                    f"got {observation.tolist()}."
                )
            track.posterior = self.create_posterior(observation, self._prior[:-1])
            return
        if track.step == self.law.steps:
            raise GoalwardError(
                f"The paper's model takes one sample per step, and this track has more than {self.law.steps + 1}. "
                "Increase the path law's `steps`, or pass `method='smc-imp'` without `preset`."
            )
        track.step += 1
        belief, is_explained = self.update_posterior(track.posterior, track.step, observation)
        track.belief = np.append(belief, 0)
        if not is_explained:
            track.unexplained_count += 1

    def _update_real_track(
        self, discretization: DistanceDiscretization, track: InversePlanningState[Posterior], kinematics: Array
    ) -> None:
        event = kinematics["event"]
        position = kinematics["position"]
        if event == MotionEvent.STARTED or (track.last_observation is None and kinematics["has_started"]):
            track.closest_approach = None
            self._start_plan(discretization, track, position, self._prior[:-1])
        elif event != MotionEvent.NONE:
            self._update_visit(discretization, track, position)
            self._advance_by_distance(discretization, track, position)

    def _update_visit(
        self, discretization: DistanceDiscretization, track: InversePlanningState[Posterior], position: Array
    ) -> None:
        """Record the closest approach to a goal. When the agent leaves the goal, replan from that point."""
        distances = discretization.compute_goal_distances(position[None])[0]
        approach = track.closest_approach
        if approach is not None and distances[approach.goal_index] > self.agent.arrival_radius:
            goal_weights = self._prior[:-1].copy()
            goal_weights[approach.goal_index] *= PARAMETERS.departed_goal_factor
            self._start_plan(discretization, track, approach.position, goal_weights)
            approach = None
        max_distance = self.agent.arrival_radius if approach is None else approach.distance
        if distances.min() <= max_distance:
            approach = ClosestApproach(int(distances.argmin()), distances.min(), position.copy())
        track.closest_approach = approach

    def _advance_by_distance(
        self, discretization: DistanceDiscretization, track: InversePlanningState[Posterior], position: Array
    ) -> None:
        """Observe one waypoint for each whole step length on the line from the last observation to `position`."""
        for _ in range(self.law.steps):
            assert track.last_observation is not None
            offset = position - track.last_observation
            distance = float(np.linalg.norm(offset))
            if distance < discretization.step_length:
                return
            observation = track.last_observation + offset * discretization.step_length / distance
            if self._try_next_step(track, observation):
                continue
            if track.posterior is not None:
                track.unexplained_count += 1
            goal_weights = track.belief + PARAMETERS.prior_reset_fraction * (self._prior - track.belief)
            self._start_plan(discretization, track, observation, goal_weights[:-1])

    def _try_next_step(self, track: InversePlanningState[Posterior], observation: Array) -> bool:
        """Advance the plan by one step and return True, or return False if the plan must be replaced."""
        if track.posterior is None or track.step == self.law.steps:
            return False
        belief, is_explained = self.update_posterior(track.posterior, track.step + 1, observation)
        if is_explained:
            track.step += 1
            track.last_observation = observation
            track.belief = np.append(belief, 0)
        return is_explained

    def _start_plan(
        self,
        discretization: DistanceDiscretization,
        track: InversePlanningState[Posterior],
        position: Array,
        goal_weights: Array,
    ) -> None:
        """Start a plan near `position`, with a prior proportional to `goal_weights` over the reachable goals."""
        start = discretization.round_start(position)
        goal_weights = goal_weights * (discretization.compute_step_counts(start) > 0)
        track.step = 0
        track.last_observation = start
        if not goal_weights.any():
            track.posterior = None
            track.belief = np.append(goal_weights, 1)
            return
        goal_prior = goal_weights / goal_weights.sum()
        track.posterior = self.create_posterior(start, goal_prior)
        track.belief = np.append(goal_prior, 0)
