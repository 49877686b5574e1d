"""The correspondence between a scene and the steps of a planned path.

In the paper's model, a sample is a step, the start is exact, and every path has the same number of steps. For real
tracks, a step is a fixed distance, which makes beliefs independent of the sample rate, the speed and pauses.
The start is then noisy, and the number of steps depends on the distance to the goal.
"""

from collections.abc import Callable

import numpy as np

from goalward.agent import Agent
from goalward.goals.filters.inverse_planning.parameters import DISCRETIZATION_PARAMETERS as PARAMETERS
from goalward.planning.path_parameters import PathLaw
from goalward.scene import Scene
from goalward.scene.signed_distance import SignedDistance
from goalward.support.types import Array
lazy from goalward.planning.lattice.geodesics import Geodesics

MIN_STEP_COUNT = 2


class Discretization:
    """The paper's model: `law.steps` steps to every goal.

    Attributes:
        law: The distribution of paths and observations.
        goal_centres: [goal, axis]
        origin: The point [axis] to which float32 paths are relative.
        compute_goal_distances: From points [point, axis] to the shortest distances [point, goal], or None if the
            number of steps does not depend on them.
    """

    compute_goal_distances: Callable[[Array], Array] | None = None

    def __init__(self, scene: Scene, law: PathLaw) -> None:
        self.law = law
        self.goal_centres = np.array([goal.centre for goal in scene.goals])
        self.origin = self.goal_centres.mean(0)

    def compute_step_variances(self, step_count: int) -> Array:
        """Return the relative variances [step] of a path that arrives after `step_count` steps, padded with 0."""
        return (np.arange(self.law.steps) < step_count).astype(float)

    def compute_step_counts(self, start: Array, path_length_factor: float = 1.0) -> Array:
        """Return the number of steps [goal] from `start` to each goal, or 0 if the goal is unreachable."""
        return np.full(len(self.goal_centres), self.law.steps)


class DistanceDiscretization(Discretization):
    """The model for real tracks: one step per `step_length` metres."""

    compute_goal_distances: Callable[[Array], Array]

    def __init__(self, scene: Scene, agent: Agent, law: PathLaw | None) -> None:
        self.compute_goal_distances, max_route_length = _build_distance_function(scene, agent)
        self.step_length = max_route_length / PARAMETERS.steps_per_scene
        self._signed_distance = SignedDistance(scene)
        super().__init__(scene, law or _build_path_law(self.step_length, agent))

    def compute_step_variances(self, step_count: int) -> Array:
        """Add the observation variance of the start to the first step."""
        variances = super().compute_step_variances(step_count)
        variances[0] += self.law.noise**2 * self.law.rationality
        return variances

    def compute_step_counts(self, start: Array, path_length_factor: float = 1.0) -> Array:
        """Count the steps of a route that is `path_length_factor` times as long as the shortest."""
        distances = self.compute_goal_distances(start[None])[0]
        is_reachable = np.isfinite(distances)
        min_step_counts = np.where(is_reachable, distances, 0) / self.step_length
        step_counts = np.round(path_length_factor * (min_step_counts + 0.5)).clip(MIN_STEP_COUNT, self.law.steps)
        return np.where(is_reachable, step_counts, 0).astype(int)

    def round_start(self, position: Array) -> Array:
        """Return the grid point nearest to `position`, or a copy of `position` if a wall may separate the two."""
        spacing = self.step_length / PARAMETERS.start_positions_per_step
        start = self.origin + np.round((position - self.origin) / spacing) * spacing
        if self._signed_distance(start[None])[0] < np.linalg.norm(start - position):
            return position.copy()
        return start


def _build_distance_function(scene: Scene, agent: Agent) -> tuple[Callable[[Array], Array], float]:
    """Return the function for the shortest distances to the goals, and the length of the longest route."""
    if scene.dimensions == 2 and scene.obstacle_bounds is not None:
        geodesics = Geodesics(scene, agent)
        return geodesics, geodesics.max_distance
    points = np.vstack([[goal.centre for goal in scene.goals], *(solid.bounds for solid in scene.solids)])
    diagonal = float(np.linalg.norm(np.ptp(points, axis=0)))
    min_route_length = PARAMETERS.min_route_length * agent.arrival_radius
    return scene.compute_goal_distances, max(PARAMETERS.open_route_factor * diagonal, min_route_length)


def _build_path_law(step_length: float, agent: Agent) -> PathLaw:
    rationality = (PARAMETERS.step_std * step_length) ** -2
    margin = PARAMETERS.margin_fraction * agent.wall_range
    max_check_spacing = PARAMETERS.wall_check_radii * agent.radius + PARAMETERS.wall_check_cells * agent.cell
    wall_check_count = 2 ** np.ceil(np.log2(step_length / max_check_spacing))
    return PathLaw(
        rationality=rationality,
        margin=margin,
        obstacle_weight=PARAMETERS.contact_cost / rationality / margin,
        wall_weight=PARAMETERS.wall_crossing_cost / step_length / rationality,
        wall_checks=int(np.clip(wall_check_count, *PARAMETERS.wall_check_count_range)),
        steps=PARAMETERS.max_step_count,
        noise=PARAMETERS.observation_std * step_length,
    )
