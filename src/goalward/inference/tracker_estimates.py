"""A tracker's own velocities and covariances, which improve the forecasts of young tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from goalward.frames import Frame
from goalward.support.errors import GoalwardError
from goalward.support.types import Array


class TrackerEstimates(NamedTuple):
    """In metres and seconds, with NaN where a value is unknown."""

    velocities: Array
    """[agent, axis]"""
    position_stds: Array
    velocity_stds: Array
    """[agent]: root mean squares over the axes."""


def convert_tracker_estimates(
    frame: Frame, points: Array, velocities: ArrayLike | None, covariances: ArrayLike | None
) -> TrackerEstimates:
    """Validate the arguments of `Crowd.update`, and convert them from `frame` at `points` [agent, axis]."""
    agent_count, dimensions = points.shape
    jacobians = np.eye(dimensions) if frame.is_metres else frame.compute_jacobians(points)
    metric_velocities = np.full(points.shape, np.nan)
    stds = np.full((2, agent_count), np.nan)
    if velocities is not None and agent_count:
        shapes = [(agent_count, dimensions), *[(agent_count, 3)] * (dimensions == 2)]  # a planar scene ignores z
        values = _parse_array("velocities", velocities, shapes)[:, :dimensions]
        metric_velocities = (jacobians @ values[:, :, None])[:, :, 0]
    if covariances is not None and agent_count:
        sizes = [dimensions, 2 * dimensions, *[3] * (dimensions == 2)]
        matrices = _parse_array("covariances", covariances, [(agent_count, size, size) for size in sizes])
        if (matrices.diagonal(axis1=1, axis2=2) < 0).any():
            raise GoalwardError("`covariances` must have no negative variance on a diagonal.")
        for block_index in range(matrices.shape[1] // dimensions):
            axes = slice(block_index * dimensions, (block_index + 1) * dimensions)
            metric_block = jacobians @ matrices[:, axes, axes] @ jacobians.mT
            stds[block_index] = np.sqrt(np.trace(metric_block, axis1=1, axis2=2).clip(0) / dimensions)
    return TrackerEstimates(metric_velocities, *stds)


def _parse_array(parameter: str, values: ArrayLike, shapes: Sequence[tuple[int, ...]]) -> Array:
    try:
        array = np.asarray(values, float)
    except TypeError, ValueError:
        raise GoalwardError(f"`{parameter}` must be an array of numbers with shape {shapes[0]}.") from None
    if array.shape not in shapes:
        raise GoalwardError(f"`{parameter}` must have shape {' or '.join(map(str, shapes))}, got {array.shape}.")
    return np.where(np.isfinite(array), array, np.nan)
