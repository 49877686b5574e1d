"""One step of the hidden Markov model over goals, driven by ratios of the lattice's partition function Z.

For a move from state s to s', the update is b(g) <- b(g) Z_g(s') / Z_g(s), followed by the transitions for a change
of goal and for a departure from a goal. Goals, named and latent, occupy slots of vectors that are processed
`SIMD_WIDTH` at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from goalward.filtering.state import MotionEvent
from goalward.goals.arrival import compute_departure_probability
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.simd import (
    SIMD_WIDTH,
    Float32x8,
    broadcast_scalar,
    compute_power,
    load_vector,
    reduce_max,
    reduce_sum,
    select_if_positive,
    store_vector,
)
from goalward.planning.lattice.grid import (
    Corners,
    compute_distance_outside,
    find_corners,
    has_wall_between,
    interpolate_field,
    is_blocked,
    rotate_to_lattice,
    to_lattice,
)
from goalward.planning.lattice.lattice import Lattice
from goalward.planning.lattice.table import compute_scale_factor, find_heading_interval, interpolate_block
from goalward.support.types import Array, Record

# Where a track was on the lattice at its last belief update.
PLACEMENT_DTYPE = np.dtype(
    [
        ("u", np.float64),
        ("v", np.float64),
        ("goal_distance", np.float64),
        ("nearest_goal", np.int32),
        ("component_id", np.int32),
        ("is_on_lattice", np.bool_),
    ],
    align=True,
)

# The rows of a track's vectors over the goal slots.
BELIEF = 0
TEMPERED_BELIEF = 1  # what is reported
PRIOR = 2  # over the goals that are reachable from the track's component
PREVIOUS_Z = 3  # Z is mantissa * 2**exponent
PREVIOUS_EXPONENT = 4
CURRENT_Z = 5
CURRENT_EXPONENT = 6
HEADING_RATIO = 7  # Z at the current heading over its mean over all headings
VECTOR_COUNT = 8

# The rows of `SlotPriors.weights`.
NAMED_PRIOR = 0
IS_LATENT = 1

_MIN_BELIEF = 1e-18  # keeps every reachable goal recoverable
_MIN_NORMALIZER = 1e-37


class LatticeFilterParameters(NamedTuple):
    """The constants of the lattice filter."""

    min_tempering_exponent: float = 0.4
    """The lower bound on the exponent of a loitering agent's likelihood."""
    wall_jump_bits: float = 3.0
    """A change of log2 Z by more than this across a wall is measurement noise..."""
    wall_jump_bits_per_nat: float = 3.0
    """...plus this much per nat of the move's own cost."""
    wall_crossing_distance: float = 1.5
    """A crossing is accepted once the track is this far from its last placement, in `Agent.arrival_radius`."""


LATTICE_FILTER_PARAMETERS = LatticeFilterParameters()


class SlotPriors(NamedTuple):
    """Prior weights over the goal slots."""

    weights: Array
    """[NAMED_PRIOR and IS_LATENT, slot]"""
    successor_factors: Array
    """[named goal, slot]: the factor on each goal's prior after leaving that goal."""


@kernel
def filter_samples(
    lattice: Lattice,
    priors: SlotPriors,
    agents: Array,
    placements: Array,
    belief_vectors: Array,
    track_indices: Array,
    kinematics: Array,
    probabilities: Array,
) -> None:
    """Perform `GoalFilter.step`."""
    agent = agents[0]
    for row in range(len(track_indices)):
        placement = placements[track_indices[row]]
        vectors = belief_vectors[track_indices[row]]
        if kinematics[row].event != MotionEvent.NONE:
            _update_belief(lattice, priors, agent, kinematics[row], placement, vectors)
        elif row > 0 and track_indices[row] == track_indices[row - 1]:
            for goal in range(len(probabilities)):
                probabilities[goal, row] = probabilities[goal, row - 1]
            continue
        _write_probabilities(lattice, priors, agent, placement, vectors, probabilities, row)


@inline_kernel
def _update_belief(
    lattice: Lattice, priors: SlotPriors, agent: Record, kinematics: Record, placement: Record, vectors: Array
) -> None:
    grid = lattice.grid
    u, v = to_lattice(grid, kinematics.position[0], kinematics.position[1])
    if kinematics.event == MotionEvent.STARTED:
        placement.is_on_lattice = False
    if compute_distance_outside(grid, u, v) > agent.arrival_radius:
        return
    interpolation = find_corners(grid, u, v)
    node = interpolation[0][0]
    du, dv = rotate_to_lattice(grid, kinematics.heading[0], kinematics.heading[1])
    exponent_change = _read_partition_function(lattice.table, interpolation, du, dv, vectors)

    is_new_component = not placement.is_on_lattice or lattice.component_id[node] != placement.component_id
    crossed_wall = False
    if placement.is_on_lattice:
        distance = math.sqrt((u - placement.u) ** 2 + (v - placement.v) ** 2)
        crossed_wall = is_new_component or _has_crossed_wall(lattice, agent, placement, u, v, distance, exponent_change)
        if crossed_wall and distance < LATTICE_FILTER_PARAMETERS.wall_crossing_distance * agent.arrival_radius:
            return

    goal_distance = interpolate_field(lattice.goal_distance, interpolation)
    if is_new_component:
        _reset_belief(priors, agent, vectors)
    elif kinematics.event != MotionEvent.DRIFTED and not crossed_wall:
        _apply_likelihood(vectors)
        _apply_goal_switch(vectors, -math.expm1(-agent.goal_switch_rate * kinematics.displacement))
        departure = compute_departure_probability(placement.goal_distance, goal_distance, agent.arrival_radius)
        if departure > 0 and placement.nearest_goal >= 0:
            _apply_goal_departure(lattice, priors, agent, vectors, placement.nearest_goal, departure)
        _temper_belief(agent, kinematics, vectors)

    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        store_vector(vectors, (PREVIOUS_Z, slot), load_vector(vectors, (CURRENT_Z, slot)))
        store_vector(vectors, (PREVIOUS_EXPONENT, slot), load_vector(vectors, (CURRENT_EXPONENT, slot)))
    placement.u = u
    placement.v = v
    placement.component_id = lattice.component_id[node]
    placement.nearest_goal = lattice.nearest_goal[node]
    placement.goal_distance = goal_distance
    placement.is_on_lattice = True


@inline_kernel
def _has_crossed_wall(
    lattice: Lattice, agent: Record, placement: Record, u: float, v: float, distance: float, exponent_change: float
) -> bool:
    expected_change = LATTICE_FILTER_PARAMETERS.wall_jump_bits_per_nat * agent.cost_per_metre * distance
    if exponent_change <= LATTICE_FILTER_PARAMETERS.wall_jump_bits + expected_change:
        return False
    was_in_wall = is_blocked(lattice.grid, placement.u, placement.v)
    return was_in_wall or has_wall_between(lattice.grid, placement.u, placement.v, u, v)


@inline_kernel
def _read_partition_function(table: Array, interpolation: Corners, du: float, dv: float, vectors: Array) -> float:
    """Read Z at a position and the heading (du, dv), and return the largest change of its exponent over the goals.

    An uncertain heading blends Z with its mean over all headings.
    """
    heading = find_heading_interval(du, dv)
    heading_confidence = min(du * du + dv * dv, 1.0)
    max_change = broadcast_scalar(0)
    for block in range(len(table)):
        slot = block * SIMD_WIDTH
        directed_z, mean_z, exponent = interpolate_block(table, block, interpolation, heading)
        z = directed_z * heading_confidence + mean_z * (1 - heading_confidence)
        store_vector(vectors, (CURRENT_Z, slot), z)
        store_vector(vectors, (CURRENT_EXPONENT, slot), exponent)
        store_vector(vectors, (HEADING_RATIO, slot), select_if_positive(mean_z, z / mean_z, 0))
        change = exponent - load_vector(vectors, (PREVIOUS_EXPONENT, slot))
        max_change = max(max_change, max(change, 0 - change))
    return reduce_max(max_change)


@inline_kernel
def _reset_belief(priors: SlotPriors, agent: Record, vectors: Array) -> None:
    """Set the belief to the prior over the reachable goals. The latent goals divide `other_prior` equally."""
    named_total = 0.0
    latent_count = 0.0
    for slot in range(vectors.shape[1]):
        if vectors[CURRENT_Z, slot] > 0:
            named_total += priors.weights[NAMED_PRIOR, slot]
            latent_count += priors.weights[IS_LATENT, slot]
    other_prior = agent.other_prior if latent_count > 0 else 0.0
    if named_total == 0:
        other_prior = 1.0
    for slot in range(vectors.shape[1]):
        prior = 0.0
        if vectors[CURRENT_Z, slot] > 0:
            prior = (1 - other_prior) * priors.weights[NAMED_PRIOR, slot] / max(named_total, _MIN_BELIEF)
            prior += other_prior * priors.weights[IS_LATENT, slot] / max(latent_count, 1.0)
        vectors[PRIOR, slot] = prior
        vectors[BELIEF, slot] = prior
        vectors[TEMPERED_BELIEF, slot] = prior


@inline_kernel
def _apply_likelihood(vectors: Array) -> None:
    """Apply Bayes' rule with P(move | g) in proportion to Z_g(s') / Z_g(s)."""
    total = broadcast_scalar(0)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        exponent = load_vector(vectors, (CURRENT_EXPONENT, slot)) - load_vector(vectors, (PREVIOUS_EXPONENT, slot))
        ratio = (
            load_vector(vectors, (CURRENT_Z, slot))
            / load_vector(vectors, (PREVIOUS_Z, slot))
            * compute_scale_factor(exponent)
        )
        belief = max(load_vector(vectors, (BELIEF, slot)), _MIN_BELIEF) * ratio
        belief = select_if_positive(load_vector(vectors, (PRIOR, slot)), belief, 0)
        store_vector(vectors, (BELIEF, slot), belief)
        total += belief
    normalizer = 1 / max(reduce_sum(total), _MIN_NORMALIZER)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        store_vector(vectors, (BELIEF, slot), load_vector(vectors, (BELIEF, slot)) * normalizer)


@inline_kernel
def _load_switch_weights(vectors: Array, slot: int) -> Float32x8:
    return load_vector(vectors, (PRIOR, slot)) * load_vector(vectors, (HEADING_RATIO, slot))


@inline_kernel
def _apply_goal_switch(vectors: Array, switch_probability: float) -> None:
    """Apply the transition b <- (1 - p) b + p q, where q(g) is in proportion to prior(g) * heading ratio(g)."""
    total = broadcast_scalar(0)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        total += _load_switch_weights(vectors, slot)
    if reduce_sum(total) <= 0:
        return
    gain = switch_probability / reduce_sum(total)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        retained = load_vector(vectors, (BELIEF, slot)) * (1 - switch_probability)
        store_vector(vectors, (BELIEF, slot), retained + _load_switch_weights(vectors, slot) * gain)


@inline_kernel
def _apply_goal_departure(
    lattice: Lattice, priors: SlotPriors, agent: Record, vectors: Array, departed_goal: int, probability: float
) -> None:
    """Redistribute belief as in `_apply_goal_switch`, with q also weighted by the successors of `departed_goal`.

    The belief in `departed_goal` is redistributed with `probability`, and that in the other goals with
    `probability * agent.departure_reset_fraction`.
    """
    total = broadcast_scalar(0)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        total += _load_switch_weights(vectors, slot) * load_vector(priors.successor_factors, (departed_goal, slot))
    if reduce_sum(total) <= 0:
        return
    departed_slot = lattice.goal_slot[departed_goal]
    reset_probability = probability * agent.departure_reset_fraction
    departed_belief = probability * (1 - agent.departure_reset_fraction) * vectors[BELIEF, departed_slot]
    gain = (reset_probability + departed_belief) / reduce_sum(total)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        retained = load_vector(vectors, (BELIEF, slot)) * (1 - reset_probability)
        weights = _load_switch_weights(vectors, slot) * load_vector(priors.successor_factors, (departed_goal, slot))
        store_vector(vectors, (BELIEF, slot), retained + weights * gain)
    if departed_belief > 0:
        vectors[BELIEF, departed_slot] = max(vectors[BELIEF, departed_slot] - departed_belief, 0.0)


@inline_kernel
def _temper_belief(agent: Record, kinematics: Record, vectors: Array) -> None:
    """Set the reported belief to prior * (b / prior)^k, where k falls below 1 with a loitering agent's mean speed.

    b itself is unchanged, so its likelihood ratios still telescope.
    """
    exponent = max(kinematics.mean_speed / agent.loiter_speed, LATTICE_FILTER_PARAMETERS.min_tempering_exponent)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        belief = load_vector(vectors, (BELIEF, slot))
        if exponent < 1:
            prior = load_vector(vectors, (PRIOR, slot))
            belief = select_if_positive(prior, prior * compute_power(max(belief / prior, _MIN_BELIEF), exponent), 0)
        store_vector(vectors, (TEMPERED_BELIEF, slot), belief)


@inline_kernel
def _write_probabilities(
    lattice: Lattice,
    priors: SlotPriors,
    agent: Record,
    placement: Record,
    vectors: Array,
    probabilities: Array,
    row: int,
) -> None:
    """Normalise the tempered belief, in float64. The latent goals sum to `other`."""
    named_count = len(probabilities) - 1
    if not placement.is_on_lattice:
        for goal in range(named_count):
            probabilities[goal, row] = (1 - agent.other_prior) * priors.weights[NAMED_PRIOR, lattice.goal_slot[goal]]
        probabilities[named_count, row] = agent.other_prior if named_count else 1.0
        return
    latent_belief = broadcast_scalar(0)
    for slot in range(0, vectors.shape[1], SIMD_WIDTH):
        latent_belief += load_vector(vectors, (TEMPERED_BELIEF, slot)) * load_vector(priors.weights, (IS_LATENT, slot))
    other = np.float64(reduce_sum(latent_belief))
    total = other
    for goal in range(named_count):
        total += vectors[TEMPERED_BELIEF, lattice.goal_slot[goal]]
    if total <= 0:  # the component has no goal
        other = np.float64(1.0)
        total = other
    for goal in range(named_count):
        probabilities[goal, row] = vectors[TEMPERED_BELIEF, lattice.goal_slot[goal]] * (1 / total)
    probabilities[named_count, row] = other / total
