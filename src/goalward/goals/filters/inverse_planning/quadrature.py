"""Integrals over planar paths on a grid.

The paper's cost is a sum over steps, so such an integral is a sequence of Gaussian convolutions, which separate by
axis.
"""

import numpy as np

from goalward.goals.filters.inverse_planning.parameters import QUADRATURE_PARAMETERS as PARAMETERS
from goalward.planning.path_parameters import PathLaw, compute_penetration
from goalward.scene import Goal, Scene
from goalward.scene.signed_distance import SignedDistance
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
lazy from goalward.planning.trajectory.costs import UserCost, evaluate_point_cost

MAX_NODES_PER_AXIS = 1500
_FLUSH_THRESHOLD = 1e-140  # the product of two such values is still a normal float64


class QuadratureGrid:
    """The transition operator of `law` on a regular grid over the scene's floor.

    Attributes:
        spacing: The distance between nodes, in metres.
        coordinates: Per axis, the coordinates [node].
        nodes: [x, y, axis]
        node_weights: [x, y]: exp(-rationality * point cost).
        step_kernels: Per axis, [node, node]: exp(-rationality * step² / 2) * spacing.
    """

    def __init__(self, scene: Scene, law: PathLaw, point_cost: UserCost | None = None) -> None:
        if scene.dimensions != 2 or not scene.is_bounded or law.wall_weight:
            raise GoalwardError(
                "Method exact needs a planar scene with a floor or a map, and a PathLaw whose wall_weight is 0."
            )
        self.law = law
        self.spacing = min(law.rationality**-0.5, 2 * law.noise) / PARAMETERS.nodes_per_std
        floor_bounds = np.reshape(scene.outline.bounds, (2, 2))
        lower_bound = floor_bounds[0] - law.margin
        upper_bound = floor_bounds[1] + law.margin
        extent = (upper_bound - lower_bound).max()
        if extent / self.spacing > MAX_NODES_PER_AXIS:
            raise GoalwardError(
                f"Method exact supports scenes up to {MAX_NODES_PER_AXIS * self.spacing:.3g} m across, and this one is "
                f"{extent:.3g} m. Pass `method='smc-imp'`."
            )
        self.coordinates = [np.arange(lower_bound[axis], upper_bound[axis], self.spacing) for axis in range(2)]
        self.nodes = np.stack(np.meshgrid(*self.coordinates, indexing="ij"), -1)
        points = self.nodes.reshape(-1, 2)
        costs = law.obstacle_weight * compute_penetration(SignedDistance(scene)(points), law.margin)
        if point_cost is not None:
            costs += evaluate_point_cost(point_cost, points)
        self.node_weights = flush_small_values(np.exp(-law.rationality * costs).reshape(self.nodes.shape[:2]))
        self.step_kernels = [
            self._compute_step_weights(values[:, None], values) * self.spacing for values in self.coordinates
        ]

    def _compute_step_weights(self, starts: Array, ends: Array) -> Array:
        return flush_small_values(np.exp(-self.law.rationality / 2 * (starts - ends) ** 2))

    def compute_first_step(self, start: Array) -> Array:
        """Return the weight [x, y] of one step from `start` to each node."""
        x_weights = self._compute_step_weights(self.coordinates[0], start[0])
        y_weights = self._compute_step_weights(self.coordinates[1], start[1])
        return np.outer(x_weights, y_weights)

    def propagate_weights(self, weights: Array) -> Array:
        """Apply the cost of an inner waypoint to `weights` [x, y], and then one step."""
        return flush_small_values(self.step_kernels[0] @ (weights * self.node_weights) @ self.step_kernels[1])

    def compute_partition_function(self, start: Array) -> Array:
        """Return Z(start, node) [x, y] for paths of `law.steps` steps."""
        weights = self.compute_first_step(start)
        for _ in range(self.law.steps - 1):
            weights = self.propagate_weights(weights)
        return weights

    def compute_endpoint_prior(self, goal: Goal) -> Array:
        """Return the fraction [x, y] of the area of `goal` that is in each node's cell."""
        points = self.nodes.reshape(-1, 2)
        region_bounds = np.array([region.bounds for region in goal.regions])
        lower_bound = region_bounds[:, :2].min(0) - self.spacing
        upper_bound = region_bounds[:, 2:].max(0) + self.spacing
        is_in_bounds = ((points > lower_bound) & (points < upper_bound)).all(1)
        distances = np.full(len(points), np.inf)
        distances[is_in_bounds] = goal.compute_distances(points[is_in_bounds])
        is_adjacent = distances < self.spacing

        sample_count = PARAMETERS.coverage_sample_count
        sample_indices = np.indices((sample_count, sample_count)).reshape(2, -1).T
        sample_offsets = (sample_indices - (sample_count - 1) / 2) / sample_count * self.spacing
        coverage = np.zeros(len(points))
        for offset in sample_offsets:
            coverage[is_adjacent] += goal.compute_distances(points[is_adjacent] + offset) == 0
        if not coverage.any():  # the goal lies between the samples
            coverage += is_adjacent
        return (coverage / max(coverage.sum(), 1)).reshape(self.nodes.shape[:2])


def flush_small_values(values: Array) -> Array:
    """Set tiny `values` to 0 in place, because subnormal numbers make matrix products many times slower."""
    values[values < _FLUSH_THRESHOLD] = 0
    return values
