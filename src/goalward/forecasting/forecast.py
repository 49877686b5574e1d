"""The forecast that users get."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from goalward.forecasting.collision import compute_collision_probabilities
from goalward.forecasting.density import compute_hdr_probability
from goalward.forecasting.mixture import TrajectoryMixture, get_draw_set
from goalward.forecasting.motion_prior.layout import MODE_COUNT
from goalward.forecasting.occupancy import MAX_VALUES, Occupancy, compute_occupancy
from goalward.frames import Frame
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.results import Result
from goalward.support.types import Array
from goalward.support.validation import validate_integer, validate_positive
from goalward.tables.columns import get_axis_names

MAX_STEPS = 2000
MAX_PATHS = 100_000
_RELATIVE_TOLERANCE = 1e-6


@lru_cache(16)
def compute_step_times(horizon: float, step: float) -> Array:
    """Return the multiples of `step` up to `horizon`, in seconds."""
    validate_positive("horizon", horizon)
    validate_positive("step", step)
    step_count = math.floor(horizon / step + _RELATIVE_TOLERANCE)
    if step_count < 1:
        raise GoalwardError(f"`step` must be at most `horizon`, got {step} and {horizon}.")
    if step_count > MAX_STEPS:
        raise GoalwardError(f"The forecast has {step_count:,} steps; the limit is {MAX_STEPS:,}. Increase `step`.")
    return (np.arange(1, step_count + 1) * float(step)).round(9)


def validate_forecast_size(agent_count: int, path_count: int, step_count: int) -> None:
    """Raise `GoalwardError` if a forecast of this size is past the limits."""
    if type(path_count) is not int or not 1 <= path_count <= MAX_PATHS:
        validate_integer("paths", path_count, 1, MAX_PATHS)
    value_count = 2 * agent_count * max(path_count, MODE_COUNT) * step_count
    if value_count > MAX_VALUES:
        raise GoalwardError(
            f"The forecast has {value_count:,} values; the limit is {MAX_VALUES:,}. "
            "Decrease `paths` or increase `step`."
        )


class Forecast(Result):
    """A distribution over where an agent will be: a mixture of 20 trajectories, each with a spread.

    `Observer.forecast` and `Crowd.forecast` make one. A crowd's arrays have the agents on an extra first axis.
    Positions are in the coordinates of the samples. Each part is computed when it is first read.

    Args:
        mixture: In metres, at time 0 and then at `ahead`.
        ahead: [step]: the seconds from the last sample, or from the crowd's latest frame.
        path_count: The number of `paths`.
        seed: The seed of `paths`.
        frame: The coordinates of the samples.
        compute_arrival_times: Returns each agent's `arrival`.
        ids: [agent] for a crowd, and otherwise None.
    """

    def __init__(
        self,
        mixture: TrajectoryMixture,
        ahead: Array,
        path_count: int,
        seed: int,
        frame: Frame,
        compute_arrival_times: Callable[[], list[dict[str, float]]],
        ids: list[Hashable] | None = None,
    ) -> None:
        self.ahead = ahead.copy()
        self.ids: Any = ids
        self._mixture = mixture
        self._path_count = path_count
        self._seed = seed
        self._frame = frame
        self._compute_arrival_times = compute_arrival_times

    def __getstate__(self) -> dict[str, Any]:
        """Compute the parts that need the scene, which a copy does not hold."""
        parts = {"paths": self.paths, "_arrival_times": self._arrival_times}
        return {**vars(self), **parts, "_compute_arrival_times": None}

    def __repr__(self) -> str:
        return f"Forecast({self._path_count} paths to {self.ahead[-1]:g} s)\n{self.to_table()}"

    @cached_property
    def point(self) -> Array:
        """[step, axis]: the trajectory with the least expected distance from the true one."""
        return self._convert_trajectories(self._mixture.point)

    @cached_property
    def modes(self) -> Array:
        """[mode, step, axis]: 20 representative trajectories, in no order of weight."""
        return self._convert_trajectories(self._mixture.modes.copy())

    @cached_property
    def mode_weights(self) -> Array:
        """[mode]: the modes' probabilities, which sum to 1."""
        return self._select_agents(self._mixture.arrays.weights.copy())

    @cached_property
    def paths(self) -> Array:
        """[path, step, axis]: equally weighted draws. None crosses an obstacle."""
        return self._convert_trajectories(self._mixture.sample_paths(get_draw_set(self._path_count, self._seed)))

    @property
    def weights(self) -> Array:
        """[path]: the equal weights of `paths`."""
        return np.full(self._path_count, 1 / self._path_count)

    @cached_property
    def _arrival_times(self) -> list[dict[str, float]]:
        return self._compute_arrival_times()

    @property
    def arrival(self) -> Any:
        """Per goal name, the seconds until the agent is there if that is its goal; infinite if it is unreachable.

        A crowd's is a mapping of these by id.
        """
        if self.ids is None:
            return self._arrival_times[0]
        return dict(zip(self.ids, self._arrival_times, strict=True))

    def to_table(self) -> pl.DataFrame:
        """Return the point forecast, with the columns `[id,] ahead, x, y[, z]`."""
        points = self.point.reshape(-1, self.point.shape[-1])
        is_in_degrees = self._frame.coordinates.units == "degrees"
        axis_names = ("lon", "lat") if is_in_degrees else get_axis_names(points.shape[1])
        columns: dict[str, Any] = {"ahead": np.tile(self.ahead, len(points) // len(self.ahead))}
        if self.ids is not None:
            ids = [track_id for track_id in self.ids for _ in self.ahead]
            columns = {"id": pl.Series(ids, strict=False), **columns}
        return pl.DataFrame(columns | dict(zip(axis_names, points.T, strict=True)))

    def occupancy(self, cell: float = 0.2, radius: float = 0.0, bounds: Any = None) -> Occupancy:
        """Compute P(someone covers this cell) at each step, from the density. Agents count as independent.

        Args:
            cell: The side of a cell, in metres.
            radius: The radius of a body in metres. It covers the cells whose centres lie within it, and at least the
                cell that its centre is in.
            bounds: (xmin, ymin, xmax, ymax) in metres. By default the grid holds all but the density's far tails.

        Returns:
            The grid in the plane of x and y, in metres.
        """
        validate_positive("cell", cell)
        _validate_radius(radius)
        modes, scales, weights = self._get_planar_density()
        return compute_occupancy(modes[:, :, 1:], scales[:, :, 1:], weights, self.ahead, cell, radius, bounds)

    def collision_probability(self, times: ArrayLike, positions: ArrayLike, radius: float) -> Array:
        """Compute P(someone is within `radius` of a position at a time), from the density in the plane of x and y.

        Args:
            times: [...]: seconds on the clock of `ahead`, from 0 to its last value. They need not be steps.
            positions: [..., axis] in the coordinates of the samples. The leading axes broadcast with `times`.
            radius: In metres; for two bodies, the sum of their radii.

        Returns:
            The probabilities, in the broadcast shape. Agents count as independent. A query with NaN gives NaN.
        """
        _validate_radius(radius)
        modes, scales, weights = self._get_planar_density()
        points = self._convert_positions(positions)
        try:
            query_times, xs, ys = np.broadcast_arrays(np.asarray(times, float), points[..., 0], points[..., 1])
        except TypeError, ValueError:
            raise GoalwardError(
                f"`times` must be seconds whose shape broadcasts with {points.shape[:-1]}, that of `positions`."
            ) from None
        is_outside = (query_times < 0) | (query_times > self.ahead[-1] * (1 + _RELATIVE_TOLERANCE))
        if is_outside.any():
            requirement = f"from 0 to {self.ahead[-1]:g} seconds ahead"
            raise InvalidParameterError("times", query_times[is_outside].flat[0], requirement)
        steps = query_times.ravel() / self.ahead[0]
        probabilities = compute_collision_probabilities(modes, scales, weights, steps, xs.ravel(), ys.ravel(), radius)
        return probabilities.reshape(query_times.shape)

    def levels(self, positions: ArrayLike) -> Array:
        """Compute the probability of the smallest highest-density region that holds each position.

        A position is in the 90% region where this is at most 0.9.

        Args:
            positions: [step, axis] in the coordinates of the samples, or [agent, step, axis] for a crowd.

        Returns:
            [step], or [agent, step] for a crowd.
        """
        modes, scales, weights = self._get_planar_density()
        points = self._convert_positions(positions)
        agent_count = len(weights)
        step_count = len(self.ahead)
        if points.shape[-2:-1] != (step_count,) or points[..., 0].size != agent_count * step_count:
            raise GoalwardError(f"`positions` must have the shape of `point`, {self.point.shape}, got {points.shape}.")
        probabilities = compute_hdr_probability(
            modes[:, :, 1:].swapaxes(1, 2).reshape(-1, MODE_COUNT, 2),
            scales[:, :, 1:].swapaxes(1, 2).reshape(-1, MODE_COUNT),
            weights.repeat(step_count, 0),
            points.reshape(-1, points.shape[-1]),
        )
        return probabilities.reshape(points.shape[:-1])

    def _get_planar_density(self) -> tuple[Array, Array, Array]:
        """Return the modes' x and y, their scales and their weights."""
        modes = self._mixture.modes
        if modes.shape[3] < 2:
            raise GoalwardError("The density of a forecast needs positions with at least 2 coordinates, got 1.")
        return modes[..., :2], self._mixture.arrays.scales, self._mixture.arrays.weights

    def _convert_positions(self, positions: ArrayLike) -> Array:
        """Return the x and y of `positions` [..., axis] in metres."""
        try:
            points = np.asarray(positions, float)
        except TypeError, ValueError:
            raise GoalwardError("`positions` must be an array of numbers.") from None
        if points.ndim == 0 or points.shape[-1] < 2:
            raise GoalwardError(f"The last axis of `positions` must hold x and y, got shape {points.shape}.")
        return self._frame.to_metres(points[..., :2].reshape(-1, 2)).reshape(*points.shape[:-1], 2)

    def _convert_trajectories(self, metres: Array) -> Array:
        """Drop time 0, and convert to the samples' coordinates."""
        return self._select_agents(self._frame.from_metres(metres[..., 1:, :]))

    def _select_agents(self, values: Array) -> Array:
        return values[0] if self.ids is None else values


def _validate_radius(radius: Any) -> None:
    if not isinstance(radius, Real) or not 0 <= float(radius) < math.inf:
        raise InvalidParameterError("radius", radius, "a finite number of at least 0")
