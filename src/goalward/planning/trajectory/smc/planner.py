"""The annealed planner: tempered SMC, prepared for one scene."""

from collections.abc import Callable
from functools import cached_property

import jax
import numpy as np

from goalward.agent import Agent
from goalward.planning.path_parameters import PathLaw
from goalward.planning.trajectory.arrays import copy_to_device
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts, UserCost
from goalward.planning.trajectory.distance_field import pad_bounds
from goalward.planning.trajectory.smc.parameters import PARAMETERS
from goalward.planning.trajectory.smc.proposal import LookaheadGrid
from goalward.planning.trajectory.smc.tempering import run_tempered_smc
from goalward.scene import Scene
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
lazy from goalward.planning.lattice.geodesics import Geodesics

type GoalDistanceFunction = Callable[[Array], Array]
"""From points [point, axis] to the shortest distances [point, goal] around obstacles, in metres."""

_LOOKAHEAD_NODE_COUNTS = {2: PARAMETERS.lookahead_node_count_2d, 3: PARAMETERS.lookahead_node_count_3d}


class AnnealedPlanner:
    """Samples paths from `law` in one scene. Arguments are in the scene's frame; results are relative to `origin`."""

    def __init__(
        self,
        scene: Scene,
        law: PathLaw,
        origin: Array,
        point_cost: UserCost | None = None,
        path_cost: UserCost | None = None,
    ) -> None:
        self.scene = scene
        self.law = law
        self.origin = origin
        self.costs = PathCosts.from_scene(scene, law, origin, point_cost, path_cost)

    @cached_property
    def bridge(self) -> BrownianBridge:
        """The bridge of `law.steps` steps of unit variance."""
        return BrownianBridge.from_variances(np.ones(self.law.steps))

    def build_distance_function(self, end: Array) -> GoalDistanceFunction | None:
        """Return the geodesic distance to `end`, or None unless the scene is planar and steps cannot cross walls."""
        if not self.costs.wall_check_count or len(end) != 2:
            return None
        return Geodesics(self.scene.with_goals({"end": end}), Agent())

    def build_lookahead_grids(
        self, endpoints: Array, goal_count: int, distance_function: GoalDistanceFunction | None
    ) -> list[LookaheadGrid | None]:
        """Return one grid per goal, for paths between any of `endpoints` [point, axis]; None unless in 2D or 3D."""
        node_count = _LOOKAHEAD_NODE_COUNTS.get(endpoints.shape[1])
        if node_count is None:
            return [None] * goal_count
        bounds = self._compute_lookahead_bounds(endpoints)
        lower_bound, upper_bound = bounds - self.origin
        coordinates = np.linspace(lower_bound, upper_bound, node_count, dtype=np.float32).T
        device_coordinates = copy_to_device(coordinates)
        if distance_function is None:
            return [LookaheadGrid(device_coordinates, None)] * goal_count

        nodes = np.stack(np.meshgrid(*coordinates, indexing="ij"), -1)
        distances = distance_function(nodes.reshape(-1, len(coordinates)) + self.origin)
        distances = distances.T.reshape(goal_count, *nodes.shape[:-1])
        distances = distances.clip(max=PARAMETERS.max_geodesic_extents * np.ptp(bounds, axis=0).max())
        return [LookaheadGrid(device_coordinates, copy_to_device(goal_distances)) for goal_distances in distances]

    def _compute_lookahead_bounds(self, endpoints: Array) -> Array:
        margin = PARAMETERS.lookahead_margin_stds * np.sqrt(self.law.steps / self.law.rationality)
        endpoint_bounds = pad_bounds(np.array([endpoints.min(0), endpoints.max(0)]), margin)
        obstacle_bounds = self.scene.obstacle_bounds
        if obstacle_bounds is None:
            return endpoint_bounds
        padding = self.law.margin + np.ptp(obstacle_bounds, axis=0).max() / PARAMETERS.lookahead_padding_divisor
        obstacle_bounds = pad_bounds(obstacle_bounds, padding)
        if self.scene.is_bounded:
            return obstacle_bounds
        corners = np.vstack([endpoint_bounds, obstacle_bounds])
        return np.array([corners.min(0), corners.max(0)])

    def sample_paths(
        self,
        seed: int,
        start: Array,
        end: Array,
        lookahead: LookaheadGrid | None,
        path_count: int,
        sweep_count: int,
        bridge: BrownianBridge | None = None,
    ) -> tuple[jax.Array, float]:
        """Run tempered SMC once.

        Args:
            seed: The seed of the run.
            start: The first waypoint [axis].
            end: The last waypoint [axis].
            lookahead: The grid of the look-ahead proposal, or None to temper from a wide bridge.
            path_count: The number of particles.
            sweep_count: The number of MCMC sweeps after the look-ahead proposal, if no cost remains to be tempered.
            bridge: The variance of each step. Defaults to `self.bridge`.

        Returns:
            Equally weighted paths [axis, waypoint, path] relative to `origin`, and the estimate of log Z.
        """
        if bridge is None:
            bridge = self.bridge
        endpoints = np.array([start - self.origin, end - self.origin], np.float32)
        stage_count = self._get_stage_count(lookahead, sweep_count)
        paths, device_log_z = run_tempered_smc(
            seed, self.costs, bridge, endpoints, self.law.rationality, lookahead, path_count, stage_count
        )
        log_z = float(device_log_z)
        if not np.isfinite(log_z):
            raise GoalwardError(
                "The cost is not finite on some sampled paths. "
                "`point_cost` and `path_cost` must be finite at every position that a path can reach."
            )
        return paths, log_z

    def _get_stage_count(self, lookahead: LookaheadGrid | None, sweep_count: int) -> int:
        if lookahead is None:
            return PARAMETERS.unguided_stage_count
        if self.costs.path_cost is not None:
            return PARAMETERS.path_cost_stage_count
        return sweep_count
