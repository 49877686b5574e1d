"""Axes in longitude and latitude."""

import numpy as np

from goalward.support.types import Array


def unwrap_longitudes(points: Array) -> Array:
    """Map the longitudes of `points` [point, (lon, lat)] to [0, 360) if that more than halves their range."""
    longitudes = points[:, 0] % 360
    if 2 * np.ptp(longitudes) < np.ptp(points[:, 0]):
        return np.column_stack([longitudes, points[:, 1]])
    return points


def compute_geographic_aspect(latitudes: Array) -> float:
    """Return the aspect ratio that gives both axes the same scale in metres at the median of `latitudes`."""
    return 1 / np.cos(np.radians(np.median(latitudes)))
