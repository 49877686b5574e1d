"""The learned cost of motion by position and direction."""

from dataclasses import dataclass

import numpy as np

from goalward.model.grid_field import GridField
from goalward.model.validation import validate_array
from goalward.support.types import Array

# The lower bound on the cost rate, as a fraction of the base rate. The partition function diverges as the rate nears 0.
MIN_COST_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class FloorCost:
    """A cost per metre that is added to the agent's base cost.

    Args:
        extra_cost: [row, column, term] in nats/m. The terms multiply 1, cos(heading) and sin(heading).
        weights: Per layer, the nats/m that it contributes to `extra_cost` where its value is 1.
        heading_model_weight: The factor on `extra_cost` for a planner whose state includes the heading.
    """

    extra_cost: GridField
    weights: dict[str, float]
    heading_model_weight: float = 1.0

    def __post_init__(self) -> None:
        validate_array("floor.extra_cost", self.extra_cost.values, (None, None, 3))

    def compute_cost_rate(self, base_rate: Array, points: Array, headings: Array | None = None) -> Array:
        """Return max(base + extra, MIN_COST_FRACTION * base), the total cost per metre.

        With terms (c0, c1, c2), extra is `heading_model_weight` * (c0 + c1 cos(heading) + c2 sin(heading)).
        Without `headings` it is c0.

        Args:
            base_rate: [point] in nats/m.
            points: [point, axis] in metres.
            headings: [heading] in radians.

        Returns:
            [point, heading] in nats/m, or [point] without `headings`.
        """
        terms = self.extra_cost.interpolate_values(points)
        if headings is None:
            return np.maximum(base_rate + terms[:, 0], MIN_COST_FRACTION * base_rate)
        basis = np.array([np.ones(len(headings)), np.cos(headings), np.sin(headings)])
        extra_rate = self.heading_model_weight * terms @ basis
        return np.maximum(base_rate[:, None] + extra_rate, MIN_COST_FRACTION * base_rate[:, None])
