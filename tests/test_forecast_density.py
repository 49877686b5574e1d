"""The density behind `occupancy`, `levels` and `collision_probability`, against the draws."""

import numpy as np
import pytest
from forecast_helpers import observe_crowd, observe_track, sample_arc
from scipy.stats import kstest

import goalward as gw

PATH_COUNT = 40_000


@pytest.fixture(scope="module")
def forecast():
    return observe_track(None, *sample_arc()).forecast(paths=PATH_COUNT)


def assert_frequencies_match(probabilities, frequencies, slack=0.0):
    standard_errors = np.sqrt(np.maximum(probabilities * (1 - probabilities), 1e-4) / PATH_COUNT)
    assert (np.abs(probabilities - frequencies) <= 5 * standard_errors + slack).all()


@pytest.mark.parametrize("cell", [0.02, 0.2, 3.0])
def test_occupancy_sums_to_one(forecast, cell):
    np.testing.assert_allclose(forecast.occupancy(cell).probability.sum((1, 2), dtype=float), 1, atol=1e-3)


def test_density_integrates_to_one_without_normalisation(forecast):
    """A body's expected area is its own, and the probability of being anywhere is 1."""
    areas = forecast.occupancy(0.05, radius=0.5).probability.sum((1, 2), dtype=float) * 0.05**2
    np.testing.assert_allclose(areas, np.pi * 0.5**2, rtol=0.01)
    np.testing.assert_allclose(forecast.collision_probability(forecast.ahead, forecast.point, 200), 1, atol=1e-4)
    assert forecast.mode_weights.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("step", [3, 11])
def test_occupancy_matches_histogram_of_draws(forecast, step):
    grid = forecast.occupancy(0.1)
    row_count, column_count = grid.probability.shape[1:]
    edges = [
        origin + np.arange(count + 1) * grid.cell
        for origin, count in zip(grid.origin, (column_count, row_count), strict=True)
    ]
    frequencies = np.histogram2d(*forecast.paths[:, step].T, edges)[0].T / PATH_COUNT
    assert_frequencies_match(grid.probability[step], frequencies, 0.1 * grid.probability[step].max())
    assert np.abs(grid.probability[step].sum(0) - frequencies.sum(0)).sum() < 0.06


@pytest.mark.parametrize("radius", [0.1, 0.6])
def test_collision_probability_matches_draws_at_and_between_steps(forecast, radius):
    offsets = np.random.default_rng(0).normal(0, 0.4, (8, 11, 2))
    for fraction in (0, 0.3):
        paths = forecast.paths[:, :-1] + fraction * np.diff(forecast.paths, axis=1)
        positions = paths.mean(0) + offsets
        actual = forecast.collision_probability(forecast.ahead[:-1] + 0.4 * fraction, positions, radius)
        frequencies = [(np.linalg.norm(paths - row, axis=2) < radius).mean(0) for row in positions]
        assert actual.shape == (8, 11)
        assert actual.max() > 0.05
        assert_frequencies_match(actual, np.array(frequencies))


def test_levels_of_draws_are_uniform(forecast):
    levels = np.array([forecast.levels(path) for path in forecast.paths[:600]])
    for step in (0, 5, 11):
        assert kstest(levels[:, step], "uniform").statistic < 0.08
    assert (forecast.levels(forecast.point + 100) == 1).all()


def test_agents_combine_as_independent():
    times, positions = sample_arc()
    tracks = [positions, positions + 0.3]
    crowd = observe_crowd(None, times, tracks, neighbours=False).forecast()
    forecasts = [observe_track(None, times, track).forecast() for track in tracks]
    bounds = (0, -3, 22, 14)
    first, second = (forecast.occupancy(0.2, 0.3, bounds).probability for forecast in forecasts)
    grid = crowd.occupancy(0.2, 0.3, bounds)
    np.testing.assert_allclose(grid.probability, 1 - (1 - first) * (1 - second), atol=1e-5)
    centres = (np.floor((crowd.point[0] - grid.origin) / 0.2) + 0.5) * 0.2 + grid.origin
    np.testing.assert_allclose(crowd.collision_probability(crowd.ahead, centres, 0.3), grid.at(centres), atol=2e-3)
    np.testing.assert_allclose(crowd.levels(crowd.point)[1], forecasts[1].levels(forecasts[1].point))


def test_empty_crowd_occupies_nothing(scene):
    forecast = gw.Crowd(scene).forecast()
    assert forecast.modes.shape == (0, 20, 12, 2)
    assert not forecast.occupancy().probability.any()
    assert forecast.collision_probability([0, 1], (3, 3), 1).tolist() == [0, 0]


def test_collision_query_with_nan_gives_nan(forecast):
    assert np.isnan(forecast.collision_probability([np.nan, 1], [(7, 3), (np.nan, 3)], 1)).all()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("collision_probability", (5.0, (0, 0), 1), "`times` must be from 0 to 4.8 seconds ahead, got 5.0"),
        ("collision_probability", ([1, 2, 3], np.zeros((2, 2)), 1), "broadcasts"),
        ("collision_probability", (1, (0, 0), -1), "`radius` must be .*got -1"),
        ("occupancy", (0,), "`cell` must be greater than 0, got 0"),
        ("occupancy", (1e-5,), "Increase `cell`"),
        ("occupancy", (0.2, 0, (5, 5, 1, 1)), "`bounds` must be"),
        ("levels", (np.zeros((3, 2)),), r"shape of `point`, \(12, 2\)"),
    ],
)
def test_invalid_query_is_rejected(forecast, method, arguments, message):
    with pytest.raises(gw.GoalwardError, match=message):
        getattr(forecast, method)(*arguments)


def test_one_dimensional_forecast_has_point_and_no_grid():
    times = np.arange(30) / 10
    forecast = observe_track(gw.Scene({"end": (20,)}), times, 1.2 * times[:, None]).forecast()
    assert forecast.point[4, 0] == pytest.approx(1.2 * 4.9, abs=0.2)
    with pytest.raises(gw.GoalwardError, match="at least 2 coordinates"):
        forecast.occupancy()
