import numpy as np

import goalward as gw


def observe_track(scene, times, positions, **options):
    observer = gw.Observer(scene, **options)
    for sample in zip(times, positions, strict=True):
        observer.update(*sample)
    return observer


def observe_crowd(scene, times, tracks, **options):
    """Feed `tracks` [agent, sample, axis] to a crowd, in which each agent's id is its index."""
    crowd = gw.Crowd(scene, **options)
    for t, positions in zip(times, np.swapaxes(tracks, 0, 1), strict=True):
        crowd.update(t, range(len(positions)), positions)
    return crowd


def sample_line(start, velocity, duration=4.0, rate=10.0):
    times = np.arange(round(duration * rate) + 1) / rate
    return times, np.array(start, float) + np.outer(times, velocity)


def sample_arc(rate=10.0, duration=4.0):
    """Return a walk that turns left and speeds up, so that no symmetry hides a fault."""
    times = np.arange(round(duration * rate) + 1) / rate
    angles = (0.9 * times + 0.05 * times**2) / 12
    return times, 12 * np.column_stack([np.sin(angles), 1 - np.cos(angles)]) + (3, 2)
