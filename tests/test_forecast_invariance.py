"""What must not change a forecast, and the parts of the motion prior against slow twins."""

import numpy as np
import pytest
import shapely
from forecast_helpers import observe_crowd, observe_track, sample_arc
from helpers import create_rigid_transform
from hypothesis import given
from hypothesis import strategies as st

import goalward as gw
from goalward.forecasting.motion_prior.frame import HistoryEncoder
from goalward.forecasting.motion_prior.history import HISTORY_PARAMETERS, LINE_COUNT
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.forecasting.motion_prior.weights import WEIGHTS_PATH
from goalward.numerics.dense import DenseLayer, apply_dense_layer, pack_layer

GOALS = {"a": (14, 9), "b": (15, 1), "c": (0, 8)}
WALLED_SCENE = gw.Scene(GOALS, floor=shapely.box(-1, -1, 17, 11), obstacles=[shapely.box(10, 3.5, 11, 6)])


def forecast_pair(scene, transform, **options):
    times, positions = sample_arc()
    tracks = [transform(positions), transform(positions[::-1] + np.array([5, 0.5]))]
    return observe_crowd(scene and scene.apply_transform(transform, lambda _: 1), times, tracks, **options).forecast()


@given(st.floats(-np.pi, np.pi), st.floats(-1e6, 1e6), st.floats(0, 9e6))
def test_forecast_is_equivariant_to_rotation_and_utm_offset(angle, x, y):
    transform = create_rigid_transform(angle, (x, y))
    expected = forecast_pair(None, lambda points: points)
    actual = forecast_pair(None, transform)
    np.testing.assert_allclose(actual.point, transform(expected.point), rtol=0, atol=1e-3)
    np.testing.assert_allclose(actual.modes, transform(expected.modes), rtol=0, atol=1e-3)
    np.testing.assert_allclose(actual.mode_weights, expected.mode_weights, atol=1e-4)
    query = expected.point[0, 5] + 0.3
    probability = expected.collision_probability(2.4, query, 0.5)
    assert actual.collision_probability(2.4, transform(query), 0.5) == pytest.approx(probability, abs=1e-3)


@pytest.mark.parametrize(
    ("scene", "method", "tolerance"), [(gw.Scene(GOALS), "open", 1e-3), (WALLED_SCENE, "lattice", 0.1)]
)
@pytest.mark.parametrize(
    "transform",
    [create_rigid_transform(0.6, (512_345.6, 5_412_345.7)), lambda points: points * (1, -1)],
    ids=["rotation and offset", "reflection"],
)
def test_forecast_with_scene_is_equivariant(scene, method, tolerance, transform):
    expected = forecast_pair(scene, lambda points: points, method=method).point
    actual = forecast_pair(scene, transform, method=method).point
    np.testing.assert_allclose(actual, transform(expected), rtol=0, atol=tolerance)


def test_reflection_permutes_modes():
    expected = forecast_pair(None, lambda points: points)
    actual = forecast_pair(None, lambda points: points * (1, -1))
    distances = np.abs(actual.modes[0, :, None] * (1, -1) - expected.modes[0]).max((2, 3))
    order = distances.argmin(1)
    assert sorted(order) == list(range(20))
    assert distances.min(1).max() < 1e-3
    np.testing.assert_allclose(actual.mode_weights[0], expected.mode_weights[0, order], atol=1e-4)
    assert np.abs(expected.point[0, -1, 1] - expected.point[0, 0, 1]) > 0.5


@pytest.mark.parametrize("rate", [2.5, 10, 30])
def test_forecast_is_nearly_invariant_to_sample_rate(rate):
    expected = observe_track(None, *sample_arc(100, 8)).forecast().point
    actual = observe_track(None, *sample_arc(rate, 8)).forecast().point
    assert np.linalg.norm(actual - expected, axis=1).mean() < 0.25  # of a path of 8 m


@pytest.mark.parametrize("options", [{}, {"neighbours": True, "learn": True}])
def test_forecast_uses_no_later_sample(scene, simulation, options):
    table = simulation.tracks.to_table()
    queries = table.filter(table["t"] == 9.0)
    expected = gw.forecast_tracks(scene, table.filter(table["t"] <= 9.0), at=queries, **options)
    assert gw.forecast_tracks(scene, table, at=queries, **options).equals(expected)


def test_forecast_scales_with_agent():
    times, positions = sample_arc()
    expected = observe_track(None, times, positions).forecast()
    actual = observe_track(None, times * 4, positions * 50, agent=gw.Agent().rescale(50, 4)).forecast(4 * 4.8, 4 * 0.4)
    np.testing.assert_allclose(actual.paths / 50, expected.paths, atol=1e-3)


def test_point_is_independent_of_step_and_horizon():
    observer = observe_track(None, *sample_arc())
    expected = observer.forecast(4.8, 0.4).point
    np.testing.assert_allclose(observer.forecast(2.4, 0.1).point[3::4], expected[:6], atol=1e-9)
    long_forecast = observer.forecast(40, 0.4)
    np.testing.assert_allclose(long_forecast.point[:12], expected, atol=1e-9)
    assert np.linalg.norm(np.diff(long_forecast.modes, axis=1), axis=2).max() < 1.5
    assert (np.diff(long_forecast.paths.std(0).sum(1)[::12]) > 0).all()


@given(st.integers(0, 2**32), st.integers(3, 60))
def test_history_matches_weighted_least_squares(seed, sample_count):
    rng = np.random.default_rng(seed)
    times = rng.uniform(0.02, 0.45, sample_count).cumsum()
    positions = rng.normal(np.outer(times, (1, 0.5)), 0.05)
    histories = observe_track(None, times, positions)._state.histories
    frame = HistoryEncoder(PriorUnits(1.0, 1.0), 2).encode_histories(histories, np.zeros(1, np.int32)).frames[0]
    for line in range(LINE_COUNT):
        weights = np.exp((times - times[-1]) * 2**line / HISTORY_PARAMETERS.max_time_constant)
        velocity, offset = np.polyfit(times - times[-1], positions - positions[-1], 1, w=np.sqrt(weights))
        np.testing.assert_allclose(frame["velocities"][line], velocity, atol=1e-6)
        np.testing.assert_allclose(frame["offsets"][line], offset, atol=1e-6)


@pytest.mark.parametrize("is_activated", [False, True])
def test_dense_layer_matches_numpy(is_activated):
    rng = np.random.default_rng(0)
    layer = DenseLayer(rng.normal(size=(13, 64)).astype(np.float32), rng.normal(size=64).astype(np.float32))
    inputs = rng.normal(size=(5, 13)).astype(np.float32)
    expected = inputs @ layer.weights + layer.biases
    if is_activated:
        expected *= np.clip(expected + 3, 0, 6) / 6
    np.testing.assert_allclose(apply_dense_layer(pack_layer(layer), inputs, is_activated), expected, atol=1e-5)


def test_weights_are_under_one_megabyte():
    assert WEIGHTS_PATH.stat().st_size < 1_000_000
