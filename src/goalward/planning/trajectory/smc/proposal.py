"""A look-ahead (twisted) SMC proposal, which extends paths one waypoint at a time.

The twisting function psi_k(x) approximates the total weight of all paths from x to the end in k steps. It shapes only
the proposals and the resampling, and cancels from the product of the weights, so its errors add no bias.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from goalward.planning.trajectory.arrays import evaluate_with_gradient
from goalward.planning.trajectory.bridge import BrownianBridge
from goalward.planning.trajectory.costs import PathCosts
from goalward.planning.trajectory.distance_field import InterpolationGrid, interpolate_grid, stack_cell_corners
from goalward.planning.trajectory.resampling import resample_on_device

# Messages are scaled to near the top of the float32 range, so that they underflow as late as possible.
_MAX_MESSAGE = 1e34
_MIN_MESSAGE = 1e-30
_FALLBACK_LOG_OFFSET = 80  # just above log(_MAX_MESSAGE)
_MAX_FALLBACK_LOG_MESSAGE = -70  # just below log(_MIN_MESSAGE)
_MIN_STEP_PRECISION = 1e-6


class LookaheadGrid(NamedTuple):
    """The coarse grid on which the twisting function is computed."""

    node_coordinates: jax.Array
    """[axis, node]"""
    geodesic_distances: jax.Array | None
    """[node index per axis...]: the shortest distance to the goal around walls, if steps cannot cross walls."""


class _ProposalState(NamedTuple):
    """The particles after one step."""

    points: jax.Array
    """[axis, particle]"""
    log_twists: jax.Array
    """[particle]: log psi at `points`."""
    twist_gradients: jax.Array
    """[axis, particle]: the gradient of log psi."""
    remaining_steps: jax.Array


class _StepInputs(NamedTuple):
    step_precision: jax.Array
    normal: jax.Array
    """[axis, particle]"""
    uniform: jax.Array


class _StepOutputs(NamedTuple):
    points: jax.Array
    """[axis, particle], before resampling."""
    ancestors: jax.Array
    """[particle]"""
    log_mean_weight: jax.Array


def compute_backward_messages(
    costs: PathCosts, lookahead: LookaheadGrid, end: jax.Array, rationality: jax.Array, step_count: int
) -> jax.Array:
    """Return log psi_k as [k - 1, node index per axis...] for k from 1 to `step_count`, up to a constant per k.

    With geodesic distances L, log psi_k = -rationality * L² / (2 k). Otherwise psi_1 is a Gaussian around `end`, and
    psi_(k+1) is the convolution of a Gaussian step with psi_k * exp(-rationality * point cost).
    """
    coordinates = lookahead.node_coordinates
    nodes = jnp.stack(jnp.meshgrid(*coordinates, indexing="ij"))
    squared_distances = ((nodes.T - end).T ** 2).sum(0)
    step_counts = jnp.arange(1, step_count + 1, dtype=squared_distances.dtype)
    step_counts = step_counts.reshape(-1, *(1,) * squared_distances.ndim)
    if lookahead.geodesic_distances is not None:
        return -rationality / 2 * jnp.maximum(squared_distances, lookahead.geodesic_distances**2) / step_counts

    spacing = coordinates[:, 1] - coordinates[:, 0]
    variances = jnp.maximum(1 / rationality, spacing**2 / 2)[:, None, None]
    axis_kernels = jnp.exp(-((coordinates[:, :, None] - coordinates[:, None]) ** 2) / (2 * variances))
    node_costs = costs.compute_point_costs(nodes)
    node_weights = jnp.exp(-rationality * (node_costs - node_costs.min()))

    def propagate_message(message: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        next_message = message * node_weights
        next_message = next_message / next_message.max().clip(min=1.0) * _MAX_MESSAGE
        for kernel in axis_kernels:
            next_message = jnp.tensordot(next_message, kernel, (0, 0))
        return next_message, message

    end_energies = (squared_distances - squared_distances.min()) / (2 * variances.max())
    first_message = jnp.exp(np.float32(np.log(_MAX_MESSAGE)) - end_energies)
    _, messages = jax.lax.scan(propagate_message, first_message, length=step_count)
    # Where a message has underflowed, the free-space message still gives a gradient toward the end.
    free_space_messages = -rationality / 2 * squared_distances / step_counts
    fallback = jnp.minimum(free_space_messages + _FALLBACK_LOG_OFFSET, _MAX_FALLBACK_LOG_MESSAGE)
    return jnp.where(messages > _MIN_MESSAGE, jnp.log(messages.clip(min=_MIN_MESSAGE)), fallback)


def sample_guided_paths(
    key: jax.Array,
    costs: PathCosts,
    bridge: BrownianBridge,
    endpoints: jax.Array,
    rationality: jax.Array,
    lookahead: LookaheadGrid,
    path_count: int,
) -> tuple[jax.Array, jax.Array]:
    """Sample paths between `endpoints` [start or end, axis] under every cost except the user's path cost.

    With k steps remaining, each of precision p, a particle moves from x to y and is then resampled with the weight w:

        y ~ q = N(x + grad log psi_k(x) / p, (k - 1) / (k p))
        w = exp(-rationality * cost(x, y)) * psi_(k-1)(y) / (psi_k(x) * q(y))

    Returns:
        Equally weighted paths [axis, waypoint, path], and log Z as the sum over steps of log mean(w).
    """
    start, end = endpoints[..., None]
    step_count = len(bridge.step_precisions)
    coordinates = lookahead.node_coordinates
    messages = compute_backward_messages(costs, lookahead, endpoints[1], rationality, step_count)
    inverse_spacing = 1 / (coordinates[:, 1] - coordinates[:, 0])
    message_grid = InterpolationGrid(jax.vmap(stack_cell_corners)(messages), coordinates[:, 0], inverse_spacing)

    def evaluate_log_twist(points: jax.Array, remaining_steps: jax.Array) -> tuple[jax.Array, jax.Array]:
        layer_index = (remaining_steps - 1).clip(min=0)
        return evaluate_with_gradient(lambda query: interpolate_grid(message_grid, query, layer_index), points)

    def extend_paths(state: _ProposalState, inputs: _StepInputs) -> tuple[_ProposalState, _StepOutputs]:
        remaining_steps = state.remaining_steps
        is_inner_waypoint = remaining_steps > 1
        precision = rationality * inputs.step_precision.clip(min=_MIN_STEP_PRECISION)
        proposal_std = jnp.sqrt((remaining_steps - 1).clip(min=1) / remaining_steps.clip(min=2) / precision)
        proposal = state.points + state.twist_gradients / precision + proposal_std * inputs.normal
        points = jnp.where(is_inner_waypoint, proposal, end)
        log_twists, twist_gradients = evaluate_log_twist(points, remaining_steps - 1)

        log_normaliser = len(points) * jnp.log(proposal_std * np.float32(np.sqrt(2 * np.pi)))
        log_proposal = -(inputs.normal**2).sum(0) / 2 - log_normaliser
        log_transition = -precision / 2 * ((points - state.points) ** 2).sum(0)
        log_weights = log_transition - rationality * costs.compute_wall_costs(state.points, points) - state.log_twists
        waypoint_terms = log_twists - rationality * costs.compute_point_costs(points) - log_proposal
        log_weights += jnp.where(is_inner_waypoint, waypoint_terms, 0)
        log_weights = jnp.where(remaining_steps > 0, log_weights, 0)

        weights = jnp.exp(log_weights - log_weights.max())
        ancestors = resample_on_device(weights, path_count, inputs.uniform)
        next_state = _ProposalState(
            points[:, ancestors], log_twists[ancestors], twist_gradients[:, ancestors], remaining_steps - 1
        )
        return next_state, _StepOutputs(points, ancestors, log_weights.max() + jnp.log(weights.mean()))

    start_points = jnp.broadcast_to(start, (len(start), path_count))
    active_step_count = (bridge.step_precisions > 0).sum()
    _, start_gradients = evaluate_log_twist(start_points, active_step_count)
    # A first step of high variance would overshoot, so its drift is limited to that of a regular step.
    start_gradients *= jnp.minimum(bridge.step_precisions[0], 1)
    initial_state = _ProposalState(start_points, jnp.zeros_like(start_points[0]), start_gradients, active_step_count)
    normal_key, resampling_key = jax.random.split(key)
    step_inputs = _StepInputs(
        step_precision=bridge.step_precisions,
        normal=jax.random.normal(normal_key, (step_count, *start_points.shape), start_points.dtype),
        uniform=jax.random.uniform(resampling_key, (step_count,), start_points.dtype),
    )
    _, history = jax.lax.scan(extend_paths, initial_state, step_inputs)
    waypoints = jnp.concatenate([start_points[None], _trace_ancestry(history.points, history.ancestors)])
    return waypoints.swapaxes(0, 1), history.log_mean_weight.sum()


def _trace_ancestry(points: jax.Array, ancestors: jax.Array) -> jax.Array:
    """Return the waypoints [step, axis, particle] of the final particles, by following `ancestors` backward."""

    def select_ancestors(indices: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        step_points, step_ancestors = step
        indices = step_ancestors[indices]
        return indices, step_points[:, indices]

    final_indices = jnp.arange(ancestors.shape[1], dtype=jnp.int32)
    return jax.lax.scan(select_ancestors, final_indices, (points, ancestors), reverse=True)[1]
