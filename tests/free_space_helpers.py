"""Hand movements among three goals."""

import numpy as np

GOAL_POSITIONS = {"a": (0.4, 0.1, 0), "b": (0.3, 0.3, 0.1), "c": (0, 0.4, 0)}


def generate_minimum_jerk_track(end, rate=100, duration=1.0, start=0):
    """Return the times and positions of a straight minimum-jerk movement from `start` to `end`."""
    phase = np.arange(round(duration * rate) + 1) / (duration * rate)
    progress = 10 * phase**3 - 15 * phase**4 + 6 * phase**5
    return phase * duration, start + np.outer(progress, np.subtract(end, start))
