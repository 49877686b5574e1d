"""The parameters of the Boltzmann distribution over paths (Zhi-Xuan et al., equations 4 to 6)."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from goalward.support.errors import InvalidParameterError
from goalward.support.validation import validate_integer, validate_positive

MAX_STEPS = 200


@dataclass(frozen=True)
class PathLaw:
    """The distribution of a path between two points, and the noise with which it is observed.

    With waypoints x_0 to x_T and the signed distance d to the nearest obstacle:

        P(path | x_0, x_T) = exp(-rationality * cost) / Z(x_0, x_T)
        cost = sum_t |x_t - x_(t-1)|² / 2 + obstacle_weight * sum_(0 < t < T) max(0, margin - d(x_t))

    These are equations 5 and 6 of Zhi-Xuan et al., and the defaults are that paper's settings.

    Args:
        rationality: Inverse temperature, in 1/m². A step in free space has the variance 1 / `rationality`.
        margin: Distance from an obstacle beyond which it adds no cost, in m.
        obstacle_weight: Cost per metre by which an inner waypoint penetrates the margin.
        wall_weight: Cost per metre of a step that may cross a wall. At 0, a step can cross a thin wall.
        wall_checks: Number of equal intervals into which a step is divided to check for walls.
        steps: Number of steps T, from 2 to 200. A path has `steps + 1` waypoints.
        noise: Standard deviation of an observation along each axis, in m.
    """

    rationality: float = 20.0
    margin: float = 0.2
    obstacle_weight: float = 5.0
    wall_weight: float = 0.0
    wall_checks: int = 4
    steps: int = 20
    noise: float = 0.2

    def __post_init__(self) -> None:
        validate_positive("rationality", self.rationality)
        validate_positive("noise", self.noise)
        validate_integer("wall_checks", self.wall_checks, 1)
        validate_integer("steps", self.steps, 2, MAX_STEPS)
        for name in ("margin", "obstacle_weight", "wall_weight"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
                raise InvalidParameterError(name, value, "a finite number of at least 0")


def compute_penetration(signed_distance: Any, margin: Any) -> Any:
    """Return the hinge `max(0, margin - signed_distance)`, for NumPy or JAX arrays."""
    return (margin - signed_distance).clip(min=0)
