"""Synthetic walks for the subgoal tests."""

import numpy as np
import polars as pl
from helpers import sample_route

import goalward as gw

WALKING_SPEED = 1.3
WAYPOINTS = np.array([(0, 0), (10, 1), (9, 9), (1, 7), (6, -3), (15, -2), (14, 8)])


def compute_arrival_times(waypoints):
    """Return the time at which a walk without pauses reaches each waypoint after the first."""
    return np.linalg.norm(np.diff(waypoints, axis=0), axis=1).cumsum() / WALKING_SPEED


CORNER_TIMES = compute_arrival_times(WAYPOINTS)[:-1]


def generate_walk(waypoints=WAYPOINTS, rate=10, noise_std=0.02, pauses=()):
    """Return times and positions along a polyline. Each pause is (seconds of walking before it, its duration)."""
    t, positions = sample_route(waypoints, rate, WALKING_SPEED, smooth=False)
    repeat_counts = np.ones(len(t), int)
    for start_time, duration in pauses:
        repeat_counts[round(start_time * rate)] += round(duration * rate)
    positions = np.repeat(positions, repeat_counts, axis=0)
    return np.arange(len(positions)) / rate, np.random.default_rng(0).normal(positions, noise_std)


def detect_events(t, positions, scene=None, **options):
    """Return the events of one track whose probability exceeds 0.5."""
    subgoals = gw.infer_subgoals(gw.Tracks(t=t, positions=positions), scene, **options)
    return subgoals.events.filter(pl.col("probability") > 0.5)
