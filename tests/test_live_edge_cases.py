"""Live updates and forecasts at the edges of their arrays. `test_bounds_checks.py` repeats them with bounds checks."""

import numpy as np
import pytest
import shapely

import goalward as gw

GOALS = {"east": (9.5, 3), "west": (0.5, 3)}
SCENES = {
    "floor": gw.Scene(GOALS, floor=shapely.box(0, 0, 10, 6), obstacles=[shapely.box(4, 0, 5, 2)]),
    "open": gw.Scene(GOALS),
    "three axes": gw.Scene({name: (*centre, 1) for name, centre in GOALS.items()}),
    "no goals": gw.Scene(),
}
TIME_STEP = 0.25


@pytest.fixture(params=SCENES)
def scene(request):
    return SCENES[request.param]


def create_position(scene, x, y):
    return (x, y, 1)[: scene.dimensions]


def assert_valid_forecast(forecast):
    assert np.isfinite(forecast.paths).all()
    assert np.isfinite(forecast.point).all()
    for bounds in (None, (2, 2, 2.3, 2.3), (500, 500, 501, 501)):
        probability = forecast.occupancy(0.5, 0.3, bounds).probability
        assert ((probability >= 0) & (probability <= 1)).all()
    assert not probability.any()


def test_occupancy_of_one_dimensional_track_is_rejected():
    observer = gw.Observer(gw.Scene(dimensions=1))
    observer.update(0, (3,))
    with pytest.raises(gw.GoalwardError, match="at least 2 coordinates"):
        observer.forecast().occupancy()


def test_straight_track_is_extrapolated(scene):
    observer = gw.Observer(scene)
    for index in range(12):
        belief = observer.update(index * TIME_STEP, create_position(scene, 3 + 0.3 * index, 3))
    if scene.goals:
        assert belief.best == "east"
    np.testing.assert_allclose(observer.forecast(1, 1, 50).point[-1, :2], (7.5, 3), atol=0.6)


@pytest.mark.parametrize(
    "positions",
    [
        pytest.param([(3, 3)], id="one sample"),
        pytest.param([(0, 0)] * 5 + [(10, 6)] * 5, id="corners"),
        pytest.param([(9 + 0.3 * index, 5 + 0.3 * index) for index in range(20)], id="past the upper edges"),
        pytest.param([(1 - 0.3 * index, 1 - 0.3 * index) for index in range(20)], id="past the lower edges"),
        pytest.param([(3.5 + 0.3 * index, 1) for index in range(8)], id="through an obstacle"),
        pytest.param([(3, 3), (np.nan, np.nan), (3.3, 3), (1e6, -1e6), (3.9, 3)], id="missing and outlying"),
    ],
)
def test_observer_handles_unusual_track(scene, positions):
    observer = gw.Observer(scene)
    for index, position in enumerate(positions):
        belief = observer.update(index * TIME_STEP, create_position(scene, *position))
        assert belief.probabilities.sum() == pytest.approx(1)
    for horizon, step, path_count in ((0.1, 0.1, 1), (20, 3, 7)):
        assert_valid_forecast(observer.forecast(horizon, step, path_count))


def test_crowd_grows_and_expires(scene):
    crowd = gw.Crowd(scene, expiry=1)
    for frame_index, ids in enumerate([range(1), range(70), range(0), range(65, 68), range(200, 333)]):
        positions = [create_position(scene, 1 + track_id % 9, 1 + track_id % 5) for track_id in ids]
        beliefs = crowd.update(2.0 * frame_index, list(ids), np.reshape(positions, (-1, scene.dimensions)))
        assert len(beliefs.probabilities) == len(ids)
        if ids:
            forecast = crowd.forecast(1, 0.5, 3, within=1)
            assert sorted(forecast.ids) == list(ids)
            assert_valid_forecast(forecast)
