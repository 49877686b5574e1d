"""Live objects copy and pickle to independent equals, and a crowd is thread-safe."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import LIFT_ROUTE, sample_route

import goalward as gw

COPY_FUNCTIONS = [
    pytest.param(copy.copy, id="copy"),
    pytest.param(copy.deepcopy, id="deepcopy"),
    pytest.param(lambda value: pickle.loads(pickle.dumps(value)), id="pickle"),
]
OPTIONS = [{}, {"method": "open", "belief_rate": 2, "tasks": {"leave": ["lift", "shop"]}}, {"method": "memory"}]
SAMPLES = list(zip(*sample_route(LIFT_ROUTE), strict=True))


def update_observer(observer, samples):
    return np.array([observer.update(*sample).probabilities for sample in samples])


def update_crowd(crowd, samples):
    return np.array([crowd.update(t, ["a", "b"], [xy, xy + 0.4]).probabilities for t, xy in samples])


@pytest.mark.parametrize("copy_function", COPY_FUNCTIONS)
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(("live_class", "update"), [(gw.Observer, update_observer), (gw.Crowd, update_crowd)])
def test_copy_continues_independently(scene, live_class, update, options, copy_function):
    expected = update(live_class(scene, **options), SAMPLES)[60:]
    original = live_class(scene, **options)
    update(original, SAMPLES[:60])
    duplicate = copy_function(original)
    np.testing.assert_array_equal(update(duplicate, SAMPLES[60:]), expected)
    np.testing.assert_array_equal(update(original, SAMPLES[60:]), expected)


@pytest.mark.parametrize("copy_function", COPY_FUNCTIONS)
def test_copy_keeps_changed_and_occluded_goals(copy_function):
    original = gw.Observer(gw.Scene({"a": (8, 4), "b": (8, -4)}), method="open")
    samples = list(zip(*sample_route([(0, 0), (6, 3)]), strict=True))
    update_observer(original, samples[:20])
    original.set_goals({"b": (8, -4), "c": (-5, 0)})
    duplicate = copy_function(original)
    for observer in (duplicate, original):
        observer.set_goals({"a": (8, 4), "b": (8, -4)})
    actual = update_observer(duplicate, samples[20:])
    np.testing.assert_array_equal(actual, update_observer(original, samples[20:]))
    assert actual[0, 0] > 0.6


@pytest.mark.parametrize("copy_function", COPY_FUNCTIONS)
def test_forecast_copy_is_unaffected_by_later_samples(scene, copy_function):
    expected_crowd = gw.Crowd(scene)
    update_crowd(expected_crowd, SAMPLES[:60])
    expected = expected_crowd.forecast()
    crowd = gw.Crowd(scene)
    update_crowd(crowd, SAMPLES[:60])
    forecast = crowd.forecast()
    update_crowd(crowd, SAMPLES[60:])
    actual = copy_function(forecast)
    np.testing.assert_array_equal(actual.paths, expected.paths)
    np.testing.assert_array_equal(actual.point, expected.point)
    np.testing.assert_array_equal(actual.occupancy().probability, expected.occupancy().probability)
    assert actual.arrival == expected.arrival


def test_concurrent_updates_do_not_corrupt_crowd(scene):
    def update_tracks(crowd, thread_index):
        """Each frame adds an id, so the state is reallocated while the other threads use it."""
        frames = []
        for frame_index, (t, position) in enumerate(SAMPLES[:40]):
            ids = [(thread_index, index) for index in range(frame_index + 1)]
            frames.append(crowd.update(t, ids, np.tile(position + 0.1 * thread_index, (len(ids), 1))).probabilities)
        return np.vstack(frames)

    expected = [update_tracks(gw.Crowd(scene), thread_index) for thread_index in range(4)]
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for _ in range(5):
            crowd = gw.Crowd(scene)
            with ThreadPoolExecutor(4) as pool:
                actual = list(pool.map(update_tracks, [crowd] * 4, range(4)))
            np.testing.assert_array_equal(actual, expected)
            assert len(crowd) == 4 * 40
    finally:
        sys.setswitchinterval(switch_interval)
