"""The planner's routes from an agent to its likeliest goals, as the motion prior reads them."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from goalward.forecasting.motion_prior.frame import write_vector
from goalward.forecasting.motion_prior.layout import ABSENT, ROUTE_COUNT, ROUTE_DISTANCES, ROUTE_LAYOUT, ElementSet
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.selection import insert_candidate
from goalward.numerics.simd import SIMD_WIDTH
from goalward.numerics.vectors import compute_distance, compute_dot, fill_vector
from goalward.planning.free_space import GoalBalls
from goalward.planning.lattice.descent import step_toward_goal
from goalward.planning.lattice.grid import compute_distance_outside, find_node, to_lattice, to_scene
from goalward.planning.lattice.lattice import Lattice
from goalward.planning.lattice.policy import is_at_goal
from goalward.planning.lattice.table import MEAN_CHANNEL, STEP_CELLS
from goalward.scene import Scene
from goalward.support.types import Array, Record

_NO_GOAL = -1
_WAYPOINT_COUNT = len(ROUTE_DISTANCES)
_FIRST_SCALAR = 2 * ROUTE_LAYOUT.vector_count
_MIN_BELIEF = 0.003  # the offset under the logarithm of a belief


class GoalBeliefs(NamedTuple):
    """Some tracks' beliefs, as a route planner reads them."""

    beliefs: Array
    """[track, named goal and then any others], not normalised."""
    successor_weights: Array
    """[track, named goal]: the factors of tasks and of a model's correction on the choice of the next goal."""

    @classmethod
    def from_weights(cls, beliefs: Array, weights: Array | None, goal_count: int) -> GoalBeliefs:
        """Apply the post-processors' `weights` [track, named goal and `other`], if any, to `beliefs`."""
        if weights is None:
            return cls(beliefs, np.ones((len(beliefs), goal_count)))
        beliefs *= weights[:, np.minimum(np.arange(beliefs.shape[1]), goal_count)]
        return cls(beliefs, weights[:, :goal_count].copy())


class RoutePlanner(Protocol):
    """Gives the routes to the goals. A track's routes lead to its nearest goal and to its likeliest ones."""

    def encode_routes(self, units: PriorUnits, frames: Array, goals: GoalBeliefs) -> ElementSet:
        """Return the routes of planar tracks with `frames`."""

    def compute_route_lengths(self, positions: Array) -> Array:
        """Return the metres [track, named goal] to each goal, which are infinite if it is unreachable."""


class _Scratch(NamedTuple):
    negated_beliefs: Array
    goals: Array


def _allocate_routes(track_count: int) -> tuple[_Scratch, ElementSet]:
    scratch = _Scratch(np.empty(ROUTE_COUNT), np.empty(ROUTE_COUNT, np.int64))
    elements = np.zeros((track_count, ROUTE_COUNT, ROUTE_LAYOUT.size), np.float32)
    return scratch, ElementSet(elements, np.empty((track_count, ROUTE_COUNT), np.float32))


class LatticeRoutePlanner:
    """Routes around obstacles. Beliefs are over the named goals and then the lattice's latent goals."""

    def __init__(self, lattice: Lattice, scene: Scene, transitions: Array) -> None:
        self._transitions = transitions
        self._lattice = lattice
        self._balls = GoalBalls.from_goals(scene.goals, 2)
        self._goal_count = len(scene.goals)
        self._kernel = TypedKernel(_encode_lattice_routes)

    def encode_routes(self, units: PriorUnits, frames: Array, goals: GoalBeliefs) -> ElementSet:
        scratch, routes = _allocate_routes(len(frames))
        self._kernel(units, self._lattice, self._balls, self._transitions, frames, goals, scratch, *routes)
        return routes

    def compute_route_lengths(self, positions: Array) -> Array:
        lengths = np.empty((len(positions), self._goal_count))
        _measure_lattice_routes(self._lattice, np.ascontiguousarray(positions), lengths)
        return lengths


class StraightRoutePlanner:
    """Straight routes in a scene without obstacles. Beliefs are over the named goals and then `other`."""

    def __init__(self, scene: Scene, transitions: Array) -> None:
        self._transitions = transitions
        self._scene = scene
        self._balls = GoalBalls.from_goals(scene.goals, scene.dimensions)
        self._kernel = TypedKernel(_encode_straight_routes)

    def encode_routes(self, units: PriorUnits, frames: Array, goals: GoalBeliefs) -> ElementSet:
        scratch, routes = _allocate_routes(len(frames))
        self._kernel(units, self._balls, self._transitions, frames, goals, scratch, *routes)
        return routes

    def compute_route_lengths(self, positions: Array) -> Array:
        return self._scene.compute_goal_distances(positions)


@inline_kernel
def _select_goals(
    goals: GoalBeliefs,
    row: int,
    candidate_count: int,
    transitions: Array,
    nearest_goal: int,
    nearest_distance: float,
    scratch: _Scratch,
) -> None:
    """Fill `scratch` with the likeliest of the first `candidate_count` goals, and then with the nearest goal.

    An agent at a goal will next move to another, so the belief in the nearest goal passes to its successors as
    `nearest_distance` falls from one arrival radius to half of one.
    """
    beliefs = goals.beliefs[row]
    weights = goals.successor_weights[row]
    fill_vector(scratch.negated_beliefs, 0.0)
    fill_vector(scratch.goals, _NO_GOAL)
    total = 0.0
    for belief in beliefs:
        total += belief
    if not total > 0:
        return
    passed_belief = 0.0
    successor_total = 0.0
    if nearest_goal != _NO_GOAL:
        scratch.goals[-1] = nearest_goal
        scratch.negated_beliefs[-1] = -beliefs[nearest_goal] / total
        successor_total = compute_dot(transitions[nearest_goal], weights)
        if successor_total > 0:
            passed_belief = beliefs[nearest_goal] * min(max(2 - 2 * nearest_distance, 0.0), 1.0)
    for goal in range(candidate_count):
        belief = beliefs[goal] + 0.0
        if goal == nearest_goal:
            belief -= passed_belief
        elif passed_belief > 0 and goal < len(weights):
            belief += passed_belief * transitions[nearest_goal, goal] * weights[goal] / successor_total
        insert_candidate(scratch.negated_beliefs[:-1], scratch.goals, -belief / total, goal)


@inline_kernel
def _find_nearest_ball(balls: GoalBalls, goal: int, position: Array) -> tuple[int, float]:
    """Return the goal's ball whose boundary is nearest, and the distance to that boundary."""
    nearest_ball = 0
    min_distance = math.inf
    for ball in range(balls.offsets[goal], balls.offsets[goal + 1]):
        distance = compute_distance(balls.centres[ball], position) - balls.radii[ball]
        if distance < min_distance:
            nearest_ball = ball
            min_distance = distance
    return nearest_ball, max(min_distance, 0.0)


@inline_kernel
def _write_goal_features(
    units: PriorUnits,
    balls: GoalBalls,
    frame: Record,
    goal: int,
    rank: int,
    belief: float,
    length: float,
    features: Array,
) -> float:
    """Write all but the waypoints, and return the attention bias. `length` is that of the sampled part of the route."""
    is_named = goal < len(balls.offsets) - 1
    is_nearest = rank == ROUTE_COUNT - 1
    if is_named:
        ball, distance = _find_nearest_ball(balls, goal, frame.origin)
        dx = balls.centres[ball, 0] - frame.origin[0]
        dy = balls.centres[ball, 1] - frame.origin[1]
        write_vector(frame, dx, dy, 1 / units.metres, features, _WAYPOINT_COUNT)
        features[_FIRST_SCALAR] = math.log(min(distance / units.metres, 30.0) + 0.3)
    features[_FIRST_SCALAR + 1] = min(length / units.metres / ROUTE_DISTANCES[-1], 1.0)
    features[_FIRST_SCALAR + 2] = belief
    features[_FIRST_SCALAR + 3] = math.log(belief + _MIN_BELIEF) / 3 + 1
    features[_FIRST_SCALAR + 4] = is_named
    features[_FIRST_SCALAR + 5] = is_nearest
    features[_FIRST_SCALAR + 6] = frame.speed
    return 0.0 if is_nearest else math.log(belief + _MIN_BELIEF) + 1


@kernel
def _encode_lattice_routes(
    units: PriorUnits,
    lattice: Lattice,
    balls: GoalBalls,
    transitions: Array,
    frames: Array,
    goals: GoalBeliefs,
    scratch: _Scratch,
    elements: Array,
    attention_biases: Array,
) -> None:
    for row in range(len(frames)):
        frame = frames[row]
        fill_vector(attention_biases[row], ABSENT)
        u, v = to_lattice(lattice.grid, frame.origin[0], frame.origin[1])
        if compute_distance_outside(lattice.grid, u, v) > units.metres:
            continue
        node = find_node(lattice.grid, u, v)
        distance = lattice.goal_distance[node] / units.metres
        _select_goals(goals, row, len(lattice.goal_slot), transitions, lattice.nearest_goal[node], distance, scratch)
        for rank in range(ROUTE_COUNT):
            goal = scratch.goals[rank]
            if goal != _NO_GOAL:
                features = elements[row, rank]
                length = _write_lattice_waypoints(units, lattice, frame, lattice.goal_slot[goal], u, v, features)
                belief = -scratch.negated_beliefs[rank]
                attention_biases[row, rank] = _write_goal_features(
                    units, balls, frame, goal, rank, belief, length, features
                )


@inline_kernel
def _write_lattice_waypoints(
    units: PriorUnits, lattice: Lattice, frame: Record, goal_slot: int, u: float, v: float, features: Array
) -> float:
    """Follow the route to the last waypoint or to the goal, and return the metres covered."""
    step_length = STEP_CELLS * lattice.grid.frame.cell_size
    length = 0.0
    for waypoint in range(_WAYPOINT_COUNT):
        distance = ROUTE_DISTANCES[waypoint] * units.metres
        while length < distance * (1 - 1e-9):
            node = find_node(lattice.grid, u, v)
            z = lattice.table[goal_slot // SIMD_WIDTH, node, :, goal_slot % SIMD_WIDTH]
            if is_at_goal(z):
                break
            step = min(step_length, distance - length)
            u, v = step_toward_goal(lattice, node, z, u, v, step)
            length += step
        x, y = to_scene(lattice.grid, u, v)
        write_vector(frame, x - frame.origin[0], y - frame.origin[1], 2 / distance, features, waypoint)
    return length


@kernel
def _measure_lattice_routes(lattice: Lattice, positions: Array, lengths: Array) -> None:
    step_length = STEP_CELLS * lattice.grid.frame.cell_size
    for row in range(len(positions)):
        for goal in range(lengths.shape[1]):
            u, v = to_lattice(lattice.grid, positions[row, 0], positions[row, 1])
            lengths[row, goal] = math.inf
            for step_count in range(len(lattice.position)):  # a route visits no node twice
                node = find_node(lattice.grid, u, v)
                z = lattice.table[lattice.goal_slot[goal] // SIMD_WIDTH, node, :, lattice.goal_slot[goal] % SIMD_WIDTH]
                if is_at_goal(z):
                    lengths[row, goal] = step_count * step_length
                if is_at_goal(z) or z[MEAN_CHANNEL] == 0:
                    break
                u, v = step_toward_goal(lattice, node, z, u, v, step_length)


@kernel
def _encode_straight_routes(
    units: PriorUnits,
    balls: GoalBalls,
    transitions: Array,
    frames: Array,
    goals: GoalBeliefs,
    scratch: _Scratch,
    elements: Array,
    attention_biases: Array,
) -> None:
    goal_count = len(balls.offsets) - 1
    for row in range(len(frames)):
        frame = frames[row]
        fill_vector(attention_biases[row], ABSENT)
        nearest_goal = _NO_GOAL
        min_distance = math.inf
        for goal in range(goal_count):
            distance = _find_nearest_ball(balls, goal, frame.origin)[1]
            if distance < min_distance:
                nearest_goal = goal
                min_distance = distance
        _select_goals(goals, row, goal_count, transitions, nearest_goal, min_distance / units.metres, scratch)
        for rank in range(ROUTE_COUNT):
            goal = scratch.goals[rank]
            if goal != _NO_GOAL:
                features = elements[row, rank]
                length = _write_straight_waypoints(units, balls, frame, goal, features)
                belief = -scratch.negated_beliefs[rank]
                attention_biases[row, rank] = _write_goal_features(
                    units, balls, frame, goal, rank, belief, length, features
                )


@inline_kernel
def _write_straight_waypoints(units: PriorUnits, balls: GoalBalls, frame: Record, goal: int, features: Array) -> float:
    """Return the metres to the goal's boundary."""
    ball, length = _find_nearest_ball(balls, goal, frame.origin)
    dx = balls.centres[ball, 0] - frame.origin[0]
    dy = balls.centres[ball, 1] - frame.origin[1]
    centre_distance = max(math.hypot(dx, dy), 1e-300)
    for waypoint in range(_WAYPOINT_COUNT):
        distance = ROUTE_DISTANCES[waypoint] * units.metres
        write_vector(frame, dx, dy, min(distance, length) / centre_distance * 2 / distance, features, waypoint)
    return length
