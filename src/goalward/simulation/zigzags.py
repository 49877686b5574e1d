"""Piecewise-linear tracks, from equations 10 to 12 of the subgoal paper."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from goalward.numerics.random import create_generator
from goalward.simulation.result import MAX_SAMPLES, ZigzagSimulation
from goalward.subgoals.priors import PAPER_VARIANCE
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.types import Array
from goalward.support.validation import validate_integer
from goalward.tracks import Tracks


class ZigzagParameters(NamedTuple):
    """The constants of `simulate_zigzags`."""

    displacement_variance: float = PAPER_VARIANCE
    """Variance along each axis of the displacement between consecutive subgoals, in m²."""
    samples_per_metre: int = 3
    """Density of the samples along a segment."""


ZIGZAG_PARAMETERS = ZigzagParameters()

_TYPICAL_SAMPLES_PER_SEGMENT = 12


@validate_argument_types
def simulate_zigzags(count: int = 100, *, subgoals: int = 6, variance: float = 0.05, seed: int = 0) -> ZigzagSimulation:
    """Simulate tracks that consist of straight segments between random subgoals.

    The subgoals are a Gaussian random walk. A segment of length d has ceil(3 d) steps of equal length. The samples
    between subgoals have Gaussian noise, and the subgoals have none.

    Args:
        count: The number of tracks.
        subgoals: The number of subgoals per track, including its start and end.
        variance: The variance of the noise along each axis, in m².
        seed: The seed of the random draws.

    Returns:
        `(tracks, visits)`, in which time is the sample's index. `visits` has the columns id, t_start and t_end, and
        excludes the start and end of each track.
    """
    validate_integer("count", count, 1)
    validate_integer("subgoals", subgoals, 2)
    if not 0 <= variance < math.inf:
        raise InvalidParameterError("variance", variance, "a finite number of at least 0")
    sample_count = _TYPICAL_SAMPLES_PER_SEGMENT * count * subgoals
    if sample_count > MAX_SAMPLES:
        raise GoalwardError(
            f"{count:,} zigzags of {subgoals:,} subgoals would have about {sample_count:.2g} samples; "
            f"the limit is {MAX_SAMPLES:,}. Decrease `count`."
        )
    rng = create_generator(seed)
    sample_tables = []
    visit_tables = []
    for track_index in range(count):
        track_id = f"zigzag{track_index + 1}"
        positions, subgoal_times = _sample_zigzag(subgoals, variance, rng)
        x, y = positions.T
        sample_tables.append(pl.DataFrame({"id": track_id, "t": np.arange(len(positions)), "x": x, "y": y}))
        visit_times = subgoal_times[1:-1]
        visit_table = pl.DataFrame({"t_start": visit_times, "t_end": visit_times})
        visit_tables.append(visit_table.select(pl.lit(track_id).alias("id"), pl.all()))
    return ZigzagSimulation(Tracks(pl.concat(sample_tables)), pl.concat(visit_tables))


def _sample_zigzag(subgoal_count: int, noise_variance: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the positions [sample, 2] of one track, and the sample index of each subgoal."""
    displacements = rng.normal(0, math.sqrt(ZIGZAG_PARAMETERS.displacement_variance), (subgoal_count, 2))
    subgoal_positions = displacements.cumsum(0)
    segment_lengths = np.linalg.norm(np.diff(subgoal_positions, axis=0), axis=1)
    step_counts = np.ceil(ZIGZAG_PARAMETERS.samples_per_metre * segment_lengths).astype(int)
    subgoal_times = np.append(0, step_counts.cumsum())
    times = np.arange(subgoal_times[-1] + 1)
    true_positions = np.column_stack([np.interp(times, subgoal_times, values) for values in subgoal_positions.T])
    positions = rng.normal(true_positions, math.sqrt(noise_variance))
    positions[subgoal_times] = subgoal_positions
    return positions, subgoal_times
