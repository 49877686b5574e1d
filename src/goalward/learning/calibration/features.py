"""The motion filter's output for each sample, in the form that the learned stages see during inference."""

from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.filtering.batch import SampleBatch
from goalward.filtering.kinematics import discretize_heading
from goalward.filtering.motion_filter import MotionFilter
from goalward.numerics.jit import kernel
from goalward.numerics.vectors import copy_vector
from goalward.support.types import Array
from goalward.tracks import Tracks

HEADING_BIN_COUNT = 24


class MotionFeatures(NamedTuple):
    """One array element per sample."""

    anchor_position: Array
    """[sample, 2]: x and y at the last belief update, in metres."""
    heading_bin: Array
    """The heading as a fractional bin index, modulo `HEADING_BIN_COUNT`."""
    heading_confidence: Array
    """From 0 to 1."""
    stationary_duration: Array
    """Seconds since the agent last moved."""

    def take(self, rows: Array) -> MotionFeatures:
        """Return the features of the samples `rows`."""
        return MotionFeatures(*(column[rows] for column in self))


def compute_motion_features(agent: Agent, tracks: Tracks, positions: Array) -> MotionFeatures:
    """Run the motion filter of `agent` over `tracks`, whose `positions` [row, axis] are in metres."""
    motion_filter = MotionFilter(agent, positions.shape[1])
    samples = SampleBatch.from_arrays(tracks.track_indices, tracks.t, positions, None)
    kinematics = motion_filter.step(motion_filter.init(len(tracks)), samples).kinematics
    features = MotionFeatures(
        anchor_position=np.empty((len(positions), 2)),
        heading_bin=np.empty(len(positions)),
        heading_confidence=np.empty(len(positions)),
        stationary_duration=np.empty(len(positions)),
    )
    _extract_features(kinematics, features)
    return features


@kernel
def _extract_features(kinematics: Array, features: MotionFeatures) -> None:
    for row in range(len(kinematics)):
        sample = kinematics[row]
        heading_bin, heading_confidence = discretize_heading(sample.heading, HEADING_BIN_COUNT)
        copy_vector(features.anchor_position[row], sample.anchor_position)
        features.heading_bin[row] = heading_bin
        features.heading_confidence[row] = heading_confidence
        features.stationary_duration[row] = sample.stationary_duration
