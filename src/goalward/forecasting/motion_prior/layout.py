"""The inputs and outputs of the motion prior's network, and how each behaves under a reflection.

A feature vector holds planar vectors and then scalars. The vectors are in the agent's frame, whose x axis is the
direction of motion, so a reflection negates their y components and changes nothing else.
"""

from typing import NamedTuple

import numpy as np

from goalward.forecasting.motion_prior.history import LINE_COUNT
from goalward.support.types import Array


class FeatureLayout(NamedTuple):
    vector_count: int
    scalar_count: int

    @property
    def size(self) -> int:
        return 2 * self.vector_count + self.scalar_count


RAY_PAIR_COUNT = 8
"""Each ray is paired with its mirror image. The sum and the difference of their features form a vector."""
ROUTE_DISTANCES = np.array([0.8, 2.0, 3.5, 5.5])
"""The distances along a route at which it is sampled, in prior units."""
MEMORY_TIMES = np.array([1.6, 3.2, 4.8])
"""The times after which the site memory stores a displacement, in prior units."""

NEIGHBOUR_COUNT = 6
ROUTE_COUNT = 5
MEMORY_MATCH_COUNT = 24

HISTORY_LAYOUT = FeatureLayout(3 * LINE_COUNT + 1, LINE_COUNT + 8)
RAY_LAYOUT = FeatureLayout(RAY_PAIR_COUNT, 1)
NEIGHBOUR_LAYOUT = FeatureLayout(4, 4)
ROUTE_LAYOUT = FeatureLayout(len(ROUTE_DISTANCES) + 1, 7)
MEMORY_LAYOUT = FeatureLayout(3 + len(MEMORY_TIMES), 3)

# The network blends these to a constant-velocity trajectory. The last of each is zero.
OFFSET_CANDIDATE_COUNT = LINE_COUNT + 1
VELOCITY_CANDIDATE_COUNT = LINE_COUNT + 2  # with the tracker's velocity

ABSENT = -1e4
"""The attention bias of an element that is absent from a set."""

MODE_COUNT = 20
TRAJECTORY_COUNT = MODE_COUNT + 1  # the point forecast, and then the modes
STEP_COUNT = 12
HORIZON = 4.8
STEP_TIMES = np.linspace(0, HORIZON, STEP_COUNT + 1)
"""The times of the network's output, in prior units. The first is that of the last sample."""


class ElementSet(NamedTuple):
    """An unordered set per track, padded to a fixed size."""

    elements: Array
    """[track, element, feature]"""
    attention_biases: Array
    """[track, element]"""


class Features(NamedTuple):
    """The network's input in float32. An optional input is None if no track has it."""

    history: Array
    """[track, feature]"""
    offset_candidates: Array
    velocity_candidates: Array
    """[track, candidate, 2]"""
    rays: Array
    """[track, feature], which is zero without obstacles."""
    neighbours: ElementSet | None
    routes: ElementSet | None
    memory: ElementSet | None


class Prediction(NamedTuple):
    """The network's output, in the agent's frame and in units of its length scale."""

    trajectories: Array
    """[track, the point forecast and then each mode, step, 2] at `STEP_TIMES`."""
    scales: Array
    """[track, mode, step]: the scale of the isotropic Student-t distribution about each mode."""
    weights: Array
    """[track, mode], not normalised."""
