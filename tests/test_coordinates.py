"""Tracks in pixels, projected systems and degrees: inference is in metres, and results are in the input's system."""

import io

import numpy as np
import polars as pl
import pyproj
import pytest
from helpers import compute_total_variation

import goalward as gw
from goalward.io.scenes.geojson import write_geojson

HOMOGRAPHY = np.array([[0.03, 0.004, -2], [0.001, -0.035, 20], [0.00002, 0.0006, 1]])


def convert_to_pixels(points):
    homogeneous_pixels = np.column_stack([points, np.ones(len(points))]) @ np.linalg.inv(HOMOGRAPHY).T
    return homogeneous_pixels[:, :2] / homogeneous_pixels[:, 2:]


def create_projection(epsg_code):
    """Return a function that converts metres from a point in New York to the system `epsg_code`."""
    local_crs = pyproj.CRS(proj="aeqd", lon_0=-73.9, lat_0=40.8, ellps="WGS84")

    def project_points(points):
        transformer = pyproj.Transformer.from_crs(local_crs, epsg_code, always_xy=True)
        return np.column_stack(transformer.transform(*points.T))

    return project_points


def build_converted_table(tracks, convert_points):
    x, y = convert_points(tracks.positions).T
    return tracks.get_key_table().with_columns(x=x, y=y)


@pytest.fixture(scope="module")
def metric_tracks(simulation):
    return simulation.tracks.select(simulation.tracks.ids[:6])


@pytest.mark.parametrize(
    ("options", "convert_points", "convert_scene_points", "radius_scale"),
    [
        ({"homography": HOMOGRAPHY}, convert_to_pixels, None, 1),
        ({"homography": HOMOGRAPHY}, convert_to_pixels, convert_to_pixels, 40),
        ({"crs": "EPSG:3857"}, create_projection(3857), create_projection(3857), 1),
        ({"crs": "EPSG:2263"}, create_projection(2263), create_projection(2263), 1 / 0.3048),
        ({"crs": "EPSG:32618"}, create_projection(32618), create_projection(4326), 1),
    ],
    ids=["scene in metres", "scene in pixels", "mercator", "feet", "scene in degrees"],
)
def test_results_are_equivariant_under_coordinate_change(
    scene, metric_tracks, options, convert_points, convert_scene_points, radius_scale
):
    tracks = gw.Tracks(build_converted_table(metric_tracks, convert_points), **options)
    converted_scene = scene
    if convert_scene_points is not None:
        converted_scene = scene.apply_transform(convert_scene_points, lambda _: radius_scale)

    expected_beliefs = gw.infer_goals(scene, metric_tracks).drop("id", "t").to_numpy()
    beliefs = gw.infer_goals(converted_scene, tracks).drop("id", "t").to_numpy()
    assert compute_total_variation(expected_beliefs, beliefs).mean() < 0.03

    units_per_metre = np.linalg.norm(np.diff(convert_points(np.array([[10.0, 7], [11, 7]])), axis=0))

    def compute_median_error_metres(metric_table, table):
        expected_points = convert_points(metric_table.select("x", "y").to_numpy())
        errors = np.linalg.norm(expected_points - table.select("x", "y").to_numpy(), axis=1)
        return np.median(errors) / units_per_metre

    queries = metric_tracks.get_key_table().gather_every(150)
    metric_forecasts = gw.forecast_tracks(scene, metric_tracks, at=queries, horizon=0.8)
    forecasts = gw.forecast_tracks(converted_scene, tracks, at=queries, horizon=0.8)
    assert compute_median_error_metres(metric_forecasts, forecasts) < 0.1
    assert compute_median_error_metres(gw.infer_subgoals(metric_tracks).best, gw.infer_subgoals(tracks).best) < 0.1


def test_infer_and_stream_accept_homography_file(run_command, scene, metric_tracks, monkeypatch):
    pixel_table = build_converted_table(metric_tracks, convert_to_pixels)
    pixel_table.write_csv("pixels.csv")
    np.savetxt("H.txt", HOMOGRAPHY)
    write_geojson(scene, "scene.geojson")
    _, _, messages = run_command("infer", "scene.geojson", "pixels.csv")
    assert "goalward check" in messages

    _, infer_output, _ = run_command("infer", "scene.geojson", "pixels.csv", "--homography", "H.txt")
    expected_probabilities = pl.read_csv(io.StringIO(infer_output))["p_cafe"].head(30).to_list()
    stream_input = pixel_table.head(30).write_ndjson().encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stream_input)))
    _, stream_output, _ = run_command("stream", "scene.geojson", "--homography", "H.txt", "--scene-units", "m")
    assert pl.read_ndjson(io.StringIO(stream_output))["p_cafe"].to_list() == pytest.approx(expected_probabilities)


def test_track_across_antimeridian_is_plotted_contiguously():
    eastward_degrees = np.linspace(0, 0.02, 200)
    longitudes = (eastward_degrees + 359.99) % 360 - 180
    tracks = gw.Tracks(t=np.arange(200) * 10, lon=longitudes, lat=abs(eastward_degrees - 0.015))
    for figure in (gw.plot_tracks(tracks), gw.infer_subgoals(tracks).plot()):
        assert np.ptp(figure.axes[0].get_xlim()) < 0.03
