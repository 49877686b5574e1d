"""The results of the generators, and the limit on their size."""

from typing import NamedTuple

import polars as pl

from goalward.tracks import Tracks

MAX_SAMPLES = 100_000_000


class Simulation(NamedTuple):
    """Simulated tracks and their true goals."""

    tracks: Tracks
    legs: pl.DataFrame
    """Columns `id, t_start, t_end, goal`: the intervals during which each agent moved toward each goal."""


class ZigzagSimulation(NamedTuple):
    """Simulated tracks and their true subgoals."""

    tracks: Tracks
    visits: pl.DataFrame
    """Columns `id, t_start, t_end`: the time of each subgoal, excluding the first and last of each track."""
