"""Scenes, reference values and assertions that the tests of the trajectory planners share."""

import copy
import pickle

import numpy as np
import shapely
from scipy import stats

import goalward as gw

START = np.array([0.5, 2.0])
END = np.array([4.5, 2.0])
BOX_SCENE = gw.Scene(floor=shapely.box(0, 0, 5, 4), obstacles=[shapely.box(2, 1.45, 3, 2.6)])

# A distance grid, a pool of prior paths and a set of backward messages are each larger than this.
MAX_PICKLE_BYTES = 400_000


def compute_free_space_log_z(start, end, step_count=20, rationality=20):
    step_variance = 1 / rationality
    log_end_density = stats.norm.logpdf(end, start, (step_count * step_variance) ** 0.5).sum()
    return log_end_density + len(start) * step_count / 2 * np.log(2 * np.pi * step_variance)


def compute_quadratic_point_cost(point):
    return 0.03 * point[1] ** 2


def compute_quadratic_path_cost(path):
    """Return the sum of `compute_quadratic_point_cost` over the inner waypoints."""
    return 0.03 * (path[1:-1, 1] ** 2).sum()


def update_observer(observer, times, positions):
    """Return the beliefs [sample, goal] after each sample."""
    return np.array([observer.update(*sample).probabilities.copy() for sample in zip(times, positions, strict=True)])


def get_best_path(futures, goal_name):
    return futures.paths[np.where(futures.goals == goal_name, futures.weights, 0).argmax()]


def assert_copies_continue_track(observer, times, positions):
    """Assert that a deep copy and an unpickled copy give the original's beliefs, and leave the original unchanged."""
    pickled = pickle.dumps(observer)
    assert len(pickled) < MAX_PICKLE_BYTES
    copies = [copy.deepcopy(observer), pickle.loads(pickled)]
    # The copies run first: shared state would then make the original skip the samples or count them twice.
    copy_beliefs = [update_observer(observer_copy, times, positions) for observer_copy in copies]
    expected = update_observer(observer, times, positions)
    assert np.abs(expected[-1] - expected[0]).max() > 0.01
    for actual in copy_beliefs:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)
