"""A model's learned floor cost, as a cost function for the trajectory planners."""

import numpy as np
lazy import jax
lazy import jax.numpy as jnp
lazy from jax.scipy.ndimage import map_coordinates

from goalward.model import Model
from goalward.support.arguments import validate_argument_types
from goalward.support.dependencies import require_module
from goalward.support.errors import GoalwardError
lazy from goalward.planning.trajectory.costs import UserCost


@validate_argument_types
def learned_cost(model: Model, weight: float = 1.0) -> UserCost:
    """Convert a model's floor cost to a `point_cost`.

    Args:
        model: A model that `fit` gave a floor cost.
        weight: The factor on the learned cost.

    Returns:
        A JAX function from a position [axis] in metres to `weight * max(0, c)`, where c is the learned cost above
        the agent's usual cost in nats/m, interpolated bilinearly.
    """
    require_module("jax", "paths", "A learned cost for paths")
    if model.floor is None:
        raise GoalwardError(
            "The model has no floor cost. goalward.fit learns one for a planar scene if the tracks support it."
        )
    cost_field = model.floor.extra_cost
    node_costs = weight * cost_field.values[..., 0].clip(min=0)
    node_costs = node_costs.T.astype(np.float32)

    def compute_floor_cost(position: jax.Array) -> jax.Array:
        grid_coordinates = (position[:2] - jnp.asarray(cost_field.origin)) / cost_field.cell
        return map_coordinates(node_costs, list(grid_coordinates), order=1, mode="nearest")

    return compute_floor_cost
