"""The terms of a path's cost other than smoothness: obstacles, walls between waypoints, and the user's functions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.path_parameters import PathLaw, compute_penetration
from goalward.planning.trajectory.arrays import Scalar, copy_to_device, use_default_numerics
from goalward.planning.trajectory.distance_field import InterpolationGrid, build_distance_grid, compute_signed_distance
from goalward.scene import Scene
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import Array

UserCost = Callable[[jax.Array], jax.Array]

_MIN_SQUARED_LENGTH = 1e-12  # keeps the gradient of a zero-length step finite
_VALIDATION_PATHS_PER_END = 4


class WallParameters(NamedTuple):
    """The two terms of the clearance that the wall cost requires."""

    margin_fraction: float = 0.25
    """As a fraction of `PathLaw.margin`."""
    cell_fraction: float = 0.7
    """In grid cells. Interpolation overestimates the distance to a thin wall by up to half a cell's diagonal."""


PARAMETERS = WallParameters()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PathCosts:
    """The cost terms for one scene. Points are [axis, ...], relative to `origin`.

    The arrays are traced arguments of jitted functions, so changing their values triggers no compilation.
    """

    distance_grid: InterpolationGrid | None
    origin: jax.Array
    margin: jax.Array
    obstacle_weight: jax.Array
    wall_weight: jax.Array
    wall_margin: jax.Array
    wall_check_count: int = field(metadata={"static": True})
    """Intervals per step, or 0 if there is no wall cost."""
    point_cost: UserCost | None = field(metadata={"static": True})
    """The user's cost of one position [axis]."""
    path_cost: UserCost | None = field(metadata={"static": True})
    """The user's cost of one path [waypoint, axis]."""

    @classmethod
    def from_scene(
        cls, scene: Scene, law: PathLaw, origin: Array, point_cost: UserCost | None, path_cost: UserCost | None
    ) -> Self:
        """Build the costs on a distance grid of the default resolution."""
        if scene.obstacle_bounds is None:
            law = replace(law, wall_weight=0)
        return cls.from_grid(build_distance_grid(scene, origin, law.margin), law, origin, point_cost, path_cost)

    @classmethod
    def from_grid(
        cls,
        distance_grid: InterpolationGrid | None,
        law: PathLaw,
        origin: Array,
        point_cost: UserCost | None,
        path_cost: UserCost | None,
    ) -> Self:
        """Build the costs on an existing distance grid."""
        _log_compilation_notice()
        wall_margin = law.margin * PARAMETERS.margin_fraction
        if distance_grid is not None:
            wall_margin += PARAMETERS.cell_fraction / float(np.asarray(distance_grid.inverse_spacing).min())
        return cls(
            distance_grid=distance_grid,
            origin=copy_to_device(origin),
            margin=copy_to_device(law.margin),
            obstacle_weight=copy_to_device(law.obstacle_weight),
            wall_weight=copy_to_device(law.wall_weight),
            wall_margin=copy_to_device(wall_margin),
            wall_check_count=law.wall_checks if law.wall_weight > 0 else 0,
            point_cost=point_cost,
            path_cost=path_cost,
        )

    def compute_point_costs(self, points: jax.Array) -> jax.Array:
        """Return `obstacle_weight * max(0, margin - d(x)) + point_cost(x)` at each point x, for signed distance d."""
        penetration = compute_penetration(compute_signed_distance(self.distance_grid, points), self.margin)
        return self.obstacle_weight * penetration + self.compute_user_point_costs(points)

    def compute_wall_costs(self, starts: jax.Array, ends: jax.Array) -> jax.Array:
        """Return the cost of the straight steps from `starts` to `ends`.

        An interval of length l from a to b is free of obstacles if l < d(a) + d(b), for the clearance d. Each
        interval of a step costs `wall_weight * max(0, l + 2 * wall_margin - d(a) - d(b))`.
        """
        if not self.wall_check_count:
            return jnp.zeros(jnp.broadcast_shapes(starts.shape, ends.shape)[1:], starts.dtype)
        fractions = np.linspace(0, 1, self.wall_check_count + 1, dtype=np.float32)
        fractions = fractions.reshape(-1, *(1,) * (starts.ndim - 1))
        check_points = starts[:, None] + fractions * (ends - starts)[:, None]
        clearances = compute_signed_distance(self.distance_grid, check_points).clip(min=0)
        step_lengths = jnp.sqrt(((ends - starts) ** 2).sum(0) + _MIN_SQUARED_LENGTH)
        required_clearance = step_lengths / self.wall_check_count + 2 * self.wall_margin
        return self.wall_weight * (required_clearance - clearances[:-1] - clearances[1:]).clip(min=0).sum(0)

    def compute_user_point_costs(self, points: jax.Array) -> Scalar:
        """Return `point_cost` at each point, or the float 0.0 if there is no such function."""
        if self.point_cost is None:
            return 0.0
        positions = points.reshape(len(points), -1).T + self.origin
        return jax.vmap(self.point_cost)(positions).reshape(points.shape[1:])

    def compute_user_path_costs(self, paths: jax.Array) -> Scalar:
        """Return `path_cost` of each of `paths` [axis, waypoint, path], or the float 0.0 if there is none."""
        if self.path_cost is None:
            return 0.0
        return jax.vmap(self.path_cost)(paths.T + self.origin)


@cache
def _log_compilation_notice() -> None:
    """Warn once per process, unless JAX's persistent compilation cache has entries."""
    cache_directory = jax.config.jax_compilation_cache_dir
    if not cache_directory or not any(Path(cache_directory).glob("*")):
        logger.warning("Compiling the path planner with JAX. This takes some seconds.", extra={"urgent": True})


@use_default_numerics()
def evaluate_point_cost(point_cost: UserCost, positions: Array) -> Array:
    """Validate `point_cost` at `positions` [position, axis], and return its values there."""
    validate_user_cost("point_cost", point_cost, positions)
    return np.asarray(jax.vmap(point_cost)(copy_to_device(positions)), float)


def validate_user_costs(costs: PathCosts, law: PathLaw, start: Array, ends: Array) -> None:
    """Validate the user's functions on noisy straight paths from `start` [axis] to each of `ends` [end, axis]."""
    if costs.point_cost is None and costs.path_cost is None:
        return
    straight_paths = np.linspace(start, ends, law.steps + 1).swapaxes(0, 1)
    sample_shape = (_VALIDATION_PATHS_PER_END, *straight_paths.shape)
    paths = np.random.default_rng(0).normal(straight_paths, law.rationality**-0.5, sample_shape)
    paths = paths.reshape(-1, *straight_paths.shape[1:])
    validate_user_cost("point_cost", costs.point_cost, paths.reshape(-1, len(start)))
    validate_user_cost("path_cost", costs.path_cost, paths)


@use_default_numerics()
def validate_user_cost(parameter: str, cost: UserCost | None, inputs: Array) -> None:
    """Raise `GoalwardError` unless `cost` is None, or it and its gradient are finite at each of `inputs`."""
    if cost is None:
        return
    try:
        values, gradients = jax.vmap(jax.value_and_grad(cost))(jnp.asarray(inputs, jnp.float32))
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        raise GoalwardError(
            f"`{parameter}` must be a jax.numpy function from an array of shape {inputs.shape[1:]} to one number, "
            f"which JAX can differentiate. Calling it raised {type(error).__name__}: {first_line}"
        ) from error
    for quantity, outputs in (("value", values), ("gradient", gradients)):
        is_finite = np.isfinite(outputs).reshape(len(inputs), -1).all(1)
        if not is_finite.all():
            invalid_input = np.round(inputs[is_finite.argmin()], 3).tolist()
            raise GoalwardError(f"The {quantity} of `{parameter}` is not finite at {invalid_input}.")
