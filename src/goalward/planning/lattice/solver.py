"""A Gauss-Seidel solver for the partition function Z of each goal. Z is 1 inside the goal, and elsewhere

    Z(x, h) = sum over k of T(h, k) * exp(-cost(x, k) * step) * Z(x + step * e_k, k)

e_k is the unit vector of heading k, and Z(x + step * e_k, k) is interpolated bilinearly over the linked nodes. The
turn kernel is T = (1 - p) * D^n + p / HEADING_COUNT, where p is the probability of a jump to a uniform heading, and D
is the circular convolution with (s, 1 - 2 s, s). The iteration starts from Z = 0 and increases monotonically.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from goalward.agent import Agent
from goalward.model.floor_cost import FloorCost
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.simd import (
    SIMD_WIDTH,
    Float32x8,
    allocate_aligned_zeros,
    broadcast_scalar,
    extract_exponent,
    load_vector,
    reduce_max,
    select_if_positive,
    store_vector,
)
from goalward.planning.lattice.graph import OFFSETS, Graph
from goalward.planning.lattice.parameters import LATTICE_PARAMETERS
from goalward.planning.lattice.table import (
    CHANNEL_COUNT,
    EXPONENT_CHANNEL,
    HEADING_ANGLES,
    HEADING_COUNT,
    MEAN_CHANNEL,
    STEP_CELLS,
    UNREACHABLE_EXPONENT,
    compute_scale_factor,
)
from goalward.support.parallel import map_in_threads
from goalward.support.types import Array

_WEIGHT_DECIMALS = 9  # rounds the weights that are 0 up to rounding error to exactly 0


class TransitionStencil(NamedTuple):
    """The passive dynamics, as two matrices in compressed sparse row form.

    A link joins a node to a node in the cell at some offset. A tap is a heading whose step has a non-zero bilinear
    weight in the cell at some offset.
    """

    link_start: Array
    """[node + 1]: the index of each node's first link."""
    link_node: Array
    """[link]: the target node."""
    link_offset: Array
    """[link]: the target cell's offset, as an index into `tap_start`."""
    link_fraction: Array
    """[link]: the target's fraction of the linked area in its cell."""
    tap_start: Array
    """[offset + 1]: the index of each offset's first tap."""
    tap_heading: Array
    """[tap]: the heading."""
    tap_weight: Array
    """[tap]: the bilinear weight."""
    gain: Array
    """[node, heading]: exp(-cost * step), divided by the total bilinear weight of the linked cells."""
    pass_count: int
    """The turn kernel's n."""
    side_weight: float
    """The turn kernel's s."""
    jump_probability: float
    """The turn kernel's p."""


def build_transition_stencil(graph: Graph, agent: Agent, floor: FloorCost | None = None) -> TransitionStencil:
    """Discretise the passive dynamics of `agent` on `graph`, with the learned cost map `floor` if there is one."""
    node_count = len(graph.position)
    step_length = STEP_CELLS * graph.cell
    bilinear_weights = _compute_bilinear_weights()
    used_offsets = np.flatnonzero(bilinear_weights.any(1))
    links = sparse.hstack([graph.links[offset] for offset in used_offsets], format="csr")
    link_offset, link_node = np.divmod(links.indices, node_count)
    taps = sparse.csr_array(bilinear_weights[used_offsets])

    cost_rate = agent.compute_cost_rate(graph.clearance)
    if floor is not None:
        cost_rate = floor.compute_cost_rate(cost_rate, graph.position, graph.raster.yaw + HEADING_ANGLES)
    step_cost = np.minimum(cost_rate.reshape(node_count, -1) * step_length, LATTICE_PARAMETERS.max_step_cost)
    has_link = np.column_stack([np.diff(link.indptr) > 0 for link in graph.links])
    linked_weight = has_link @ bilinear_weights
    gain = np.divide(np.exp(-step_cost), linked_weight, out=np.zeros_like(linked_weight), where=linked_weight > 0)

    pass_count, side_weight, jump_probability = agent.compute_turn_kernel(step_length, HEADING_COUNT)
    return TransitionStencil(
        link_start=links.indptr.astype(np.uint32),
        link_node=link_node.astype(np.uint32),
        link_offset=link_offset.astype(np.uint8),
        link_fraction=links.data.astype(np.float32),
        tap_start=taps.indptr.astype(np.uint32),
        tap_heading=taps.indices.astype(np.uint32),
        tap_weight=taps.data.astype(np.float32),
        gain=gain.astype(np.float32),
        pass_count=pass_count,
        side_weight=side_weight,
        jump_probability=jump_probability,
    )


def _compute_bilinear_weights() -> Array:
    """Return [offset, heading]: the weight of the cell at each of `OFFSETS` at the end of a step."""
    step_ends = STEP_CELLS * np.column_stack([np.cos(HEADING_ANGLES), np.sin(HEADING_ANGLES)])
    axis_weights = np.maximum(0, 1 - np.abs(OFFSETS[:, None] - step_ends))
    return axis_weights.prod(2).round(_WEIGHT_DECIMALS)


def solve_partition_function(
    graph: Graph,
    stencil: TransitionStencil,
    goal_nodes: list[Array],
    tolerance: float = LATTICE_PARAMETERS.solver_tolerance,
    workers: int | None = None,
) -> Array:
    """Return the table [block, node, channel, lane] of Z.

    Args:
        graph: The nodes and links.
        stencil: The passive dynamics on `graph`.
        goal_nodes: Per goal slot, the nodes inside the goal.
        tolerance: The relative growth of Z at a node below which its neighbours are not updated again.
        workers: The number of threads, each of which solves whole blocks. Defaults to the number of cores.
    """
    node_count = len(graph.position)
    block_count = -(-len(goal_nodes) // SIMD_WIDTH)
    table = allocate_aligned_zeros((block_count, node_count, CHANNEL_COUNT, SIMD_WIDTH))
    sweep_orders = _compute_sweep_orders(graph)

    def solve_block(block: int) -> None:
        goal_mask = np.zeros((node_count, SIMD_WIDTH), np.float32)
        for lane, nodes in enumerate(goal_nodes[block * SIMD_WIDTH : (block + 1) * SIMD_WIDTH]):
            goal_mask[nodes, lane] = 1
        table[block, :, EXPONENT_CHANNEL] = UNREACHABLE_EXPONENT
        is_stale = goal_mask.max(1) > 0
        scratch = allocate_aligned_zeros((HEADING_COUNT, SIMD_WIDTH))
        while is_stale.any():
            for order in sweep_orders:
                _sweep_nodes(table[block], stencil, goal_mask, order, is_stale, tolerance, scratch)

    map_in_threads(solve_block, range(block_count), workers)
    return table


def _compute_sweep_orders(graph: Graph) -> Array:
    """Return [4, node]: the nodes in row-major order, starting from each corner of the grid."""
    columns, rows = graph.node_cell.T
    eastward = np.lexsort((columns, rows))
    westward = np.lexsort((-columns, rows))
    return np.array([eastward, westward, eastward[::-1], westward[::-1]], np.uint32)


@kernel
def _sweep_nodes(
    z: Array,
    stencil: TransitionStencil,
    goal_mask: Array,
    order: Array,
    is_stale: Array,
    tolerance: float,
    scratch: Array,
) -> None:
    """Update the stale nodes of one block `z` [node, channel, lane], and mark the neighbours of those that grow."""
    for node in order:
        if not is_stale[node]:
            continue
        is_stale[node] = False
        if _update_node(z, stencil, goal_mask, node, scratch) > tolerance:
            for link in range(stencil.link_start[node], stencil.link_start[node + 1]):
                is_stale[stencil.link_node[link]] = True


@inline_kernel
def _update_node(z: Array, stencil: TransitionStencil, goal_mask: Array, node: int, scratch: Array) -> float:
    """Recompute Z at one node, and return its largest relative growth over headings and goals."""
    exponent = _interpolate_successors(z, stencil, node, scratch)
    mean = broadcast_scalar(0)
    for heading in range(HEADING_COUNT):
        weighted_z = load_vector(scratch, (heading, 0)) * stencil.gain[node, heading]
        store_vector(scratch, (heading, 0), weighted_z)
        mean += weighted_z
    mean = mean * (1 / HEADING_COUNT)
    for _ in range(stencil.pass_count):
        _diffuse_headings(scratch, stencil.side_weight)

    # Normalise the mean mantissa to [1, 2), and apply the boundary condition Z = 1.
    in_goal = load_vector(goal_mask, (node, 0))
    shift = extract_exponent(mean)
    normaliser = compute_scale_factor(0 - shift)
    exponent = select_if_positive(mean, exponent + shift, UNREACHABLE_EXPONENT)
    exponent = select_if_positive(in_goal, 0, exponent)
    diffusion_factor = select_if_positive(in_goal, 0, normaliser * (1 - stencil.jump_probability))
    jump_z = select_if_positive(in_goal, 1, normaliser * mean * stencil.jump_probability)

    previous_scale = compute_scale_factor(load_vector(z, (node, EXPONENT_CHANNEL, 0)) - exponent)
    max_growth = broadcast_scalar(0)
    for heading in range(HEADING_COUNT):
        new_z = load_vector(scratch, (heading, 0)) * diffusion_factor + jump_z
        previous_z = load_vector(z, (node, heading, 0)) * previous_scale
        max_growth = max((new_z - previous_z) / new_z, max_growth)  # in this order, `max` ignores the NaN of 0 / 0
        store_vector(z, (node, heading, 0), new_z)
    store_vector(z, (node, MEAN_CHANNEL, 0), select_if_positive(in_goal, 1, normaliser * mean))
    store_vector(z, (node, EXPONENT_CHANNEL, 0), exponent)
    return reduce_max(max_growth)


@inline_kernel
def _interpolate_successors(z: Array, stencil: TransitionStencil, node: int, out: Array) -> Float32x8:
    """Write the mantissas of Z(x + step * e_k, k) to `out` [heading, lane], and return their shared exponent.

    The bilinear weights are not normalised: `stencil.gain` includes the normaliser.
    """
    first_link = stencil.link_start[node]
    end_link = stencil.link_start[node + 1]
    exponent = broadcast_scalar(UNREACHABLE_EXPONENT)
    for link in range(first_link, end_link):
        exponent = max(exponent, load_vector(z, (stencil.link_node[link], EXPONENT_CHANNEL, 0)))

    for heading in range(HEADING_COUNT):
        store_vector(out, (heading, 0), 0)
    for link in range(first_link, end_link):
        target = stencil.link_node[link]
        offset = stencil.link_offset[link]
        target_exponent = load_vector(z, (target, EXPONENT_CHANNEL, 0))
        link_weight = compute_scale_factor(target_exponent - exponent) * stencil.link_fraction[link]
        for tap in range(stencil.tap_start[offset], stencil.tap_start[offset + 1]):
            heading = stencil.tap_heading[tap]
            contribution = load_vector(z, (target, heading, 0)) * (link_weight * stencil.tap_weight[tap])
            store_vector(out, (heading, 0), load_vector(out, (heading, 0)) + contribution)
    return exponent


@inline_kernel
def _diffuse_headings(values: Array, side_weight: float) -> None:
    """Convolve `values` [heading, lane] in place with the circular kernel (s, 1 - 2 s, s), s = `side_weight`."""
    first = load_vector(values, (0, 0))
    previous = load_vector(values, (HEADING_COUNT - 1, 0))
    current = first
    for heading in range(HEADING_COUNT):
        following = load_vector(values, (heading + 1, 0)) if heading < HEADING_COUNT - 1 else first
        store_vector(values, (heading, 0), current * (1 - 2 * side_weight) + (previous + following) * side_weight)
        previous = current
        current = following
