"""Synthetic tracks and belief comparisons that several test files use."""

import numpy as np
from scipy.interpolate import CubicSpline

import goalward as gw

LIFT_ROUTE = [(3, 1.5), (7, 2.5), (9, 5.5), (12, 7.6), (16, 8.4), (20.3, 10.6)]
"""Waypoints in metres that lead to the goal `lift` of the demo scene."""


def sample_route(waypoints, rate=10.0, speed=1.3, smooth=True):
    """Return the times (N,) and positions (N, D) of a track through `waypoints`.

    Args:
        waypoints: Positions in metres, of shape (K, D).
        rate: Samples per second.
        speed: Metres per second along the polyline through the waypoints.
        smooth: Interpolate with a natural cubic spline instead of linearly.
    """
    waypoints = np.array(waypoints, float)
    segment_lengths = np.linalg.norm(np.diff(waypoints, axis=0), axis=1)
    waypoint_times = np.append(0, segment_lengths.cumsum()) / speed
    times = np.arange(int(waypoint_times[-1] * rate) + 1) / rate
    if smooth:
        return times, CubicSpline(waypoint_times, waypoints, bc_type="natural")(times)
    return times, np.column_stack([np.interp(times, waypoint_times, coordinates) for coordinates in waypoints.T])


def infer_beliefs(scene, times, positions, **options):
    """Return the beliefs of `infer_goals` for one track, as an array with one row per sample."""
    tracks = gw.Tracks(t=times, positions=positions)
    return gw.infer_goals(scene, tracks, **options).drop("id", "t").to_numpy()


def compute_total_variation(first, second):
    """Return the total variation distance between the distributions along the last axis."""
    return np.abs(first - second).sum(-1) / 2


def create_rigid_transform(angle, shift=(0, 0)):
    """Return a function that rotates points (N, 2) anticlockwise by `angle` radians and then adds `shift`."""
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return lambda points: points @ rotation + shift
