"""The coordinates of scene files: radii beside degrees, the `crs` member, units in headers, and GeoJSON output."""

import json
import math

import numpy as np
import polars as pl
import pyproj
import pytest
import shapely

import goalward as gw
from goalward.frames import resolve_frames
from goalward.io.scenes.geojson import read_area, write_geojson
from goalward.tracks.coordinates import Coordinates

UTM = "EPSG:32632"
ORIGIN = (9.5, 60.0)
DEGREE_TRACKS = gw.Tracks(t=[0, 1], positions=[ORIGIN, (9.50001, 60)], units="degrees")


def project_point(crs, point=ORIGIN):
    return list(pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*point))


def build_point(coordinates, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Point", "coordinates": coordinates}}


def write_collection(path, features, crs=None):
    crs_member = crs and {"type": "name", "properties": {"name": crs}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs_member, "features": features}))
    return path


def read_goal_table(tmp_path, text):
    (tmp_path / "g.csv").write_text(text)
    return gw.read_scene(tmp_path / "g.csv")


def test_every_radius_beside_degrees_is_in_metres(tmp_path):
    line = {"type": "LineString", "coordinates": [ORIGIN, (9.5, 60.0001)]}  # 11.14 m
    features = [
        build_point(ORIGIN, role="obstacle", radius=0.5),
        build_point(ORIGIN, role="floor", radius=100),
        {"type": "Feature", "properties": {"role": "goal", "name": "a", "radius": 2}, "geometry": line},
    ]
    scene = gw.read_scene(write_collection(tmp_path / "s.geojson", features))
    write_geojson(scene.with_goals(scene.goals), tmp_path / "copy.geojson")
    for source_scene in (scene, gw.read_scene(tmp_path / "copy.geojson")):
        metric_scene = resolve_frames(source_scene, DEGREE_TRACKS).scene
        areas = [metric_scene.obstacles[0].area, metric_scene.floor.area, metric_scene.goals[0].area.area]
        assert areas == pytest.approx([math.pi * 0.25, math.pi * 100**2, math.pi * 4 + 4 * 11.14], rel=0.005)


def test_layer_is_converted_to_the_coordinates_of_the_scene(tmp_path):
    path = write_collection(tmp_path / "grass.geojson", [build_point(ORIGIN, radius=3)])
    area = read_area(path, Coordinates.from_options(crs=UTM))
    assert area.area == pytest.approx(math.pi * 9, rel=0.005)
    assert area.centroid.coords[0] == pytest.approx(project_point(UTM), abs=0.01)


@pytest.mark.parametrize("scene_crs", ["urn:ogc:def:crs:EPSG::3857", "EPSG:3035", "EPSG:4230", "OGC:CRS84"])
@pytest.mark.parametrize("tracks_crs", ["EPSG:4326", "EPSG:4230", UTM])
def test_scene_is_transformed_from_its_declared_crs(tmp_path, scene_crs, tracks_crs):
    features = [build_point(project_point(scene_crs), role="goal", name="a", radius=1)]
    scene = gw.read_scene(write_collection(tmp_path / "s.geojson", features, scene_crs))
    frames = resolve_frames(scene, gw.Tracks(t=[0], positions=[project_point(tracks_crs)], crs=tracks_crs))
    assert frames.scene.goals[0].centres == pytest.approx(frames.positions, abs=0.01)
    assert frames.scene.goals[0].radii.tolist() == [1]


@pytest.mark.parametrize("scene_crs", ["urn:ogc:def:crs:OGC:1.3:CRS84", UTM])
def test_declared_crs_does_not_move_a_scene_beside_plain_metres(tmp_path, scene_crs):
    path = write_collection(tmp_path / "s.geojson", [build_point([300, 400], role="goal", name="a")], scene_crs)
    frames = resolve_frames(gw.read_scene(path), gw.Tracks(t=[0], positions=[(301, 400)]))
    assert frames.scene.goals[0].centres.tolist() == [[300, 400]]


def test_unknown_crs_member_is_named(tmp_path):
    with pytest.raises(gw.GoalwardError, match=r'"crs" member.*EPSG:1"'):
        gw.read_scene(write_collection(tmp_path / "s.geojson", [], "EPSG:1"))


def test_features_without_geometry_are_skipped(tmp_path, caplog):
    features = [{"type": "Feature", "properties": None, "geometry": None}, build_point([], role="obstacle")]
    path = write_collection(tmp_path / "s.geojson", [*features, build_point([1, 2], role="goal", name="a")])
    assert gw.read_scene(path).names == ("a",)
    assert "2 features with no geometry: Feature 1, Feature 2" in caplog.text


def test_projected_events_declare_their_crs(tmp_path, run_command):
    steps = np.arange(60.0)
    x, y = (project_point(UTM) + np.column_stack([steps.clip(max=30), (steps - 30).clip(0)])).T
    pl.DataFrame({"t": steps, "x": x, "y": y}).write_csv(tmp_path / "t.csv")
    run_command("subgoals", "t.csv", "--crs", UTM, "-o", "events.geojson")
    document = json.loads((tmp_path / "events.geojson").read_text())
    assert document["crs"] == {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
    assert document["features"][0]["geometry"]["coordinates"] == pytest.approx([x[30], y[30]], abs=1.5)


@pytest.mark.parametrize(
    ("text", "scene_units"),
    [
        ("name,x (mm),y (mm),radius\na,2000,3000,400\n", None),
        ("name,x (mm),y (mm),radius\na,2000,3000,400\n", "mm"),
        ("name,x (m),y,radius (cm)\na,2,3,40\n", None),
        ("name,x,y,radius (m)\na,2000,3000,0.4\n", None),
    ],
)
def test_goal_table_units_beside_tracks_in_millimetres(tmp_path, text, scene_units):
    tracks = gw.Tracks(t=[0], positions=[(2000, 3000)], units="mm")
    goal = resolve_frames(read_goal_table(tmp_path, text), tracks, scene_units).scene.goals[0]
    assert goal.centre == pytest.approx([2, 3])
    assert goal.radii == pytest.approx([0.4])


def test_goal_table_in_degrees_needs_geographic_tracks(tmp_path):
    scene = read_goal_table(tmp_path, "name,lon,lat,radius\na,9.5,60,2\n")
    assert resolve_frames(scene, DEGREE_TRACKS).scene.goals[0].radii.tolist() == [2]
    with pytest.raises(gw.GoalwardError, match="the scene is in degrees and the tracks are in m"):
        resolve_frames(scene, gw.Tracks(t=[0], positions=[(9, 59)]))


def test_transform_keeps_the_robot_and_the_dimensions(tmp_path):
    joint = '<joint name="j" type="continuous"><parent link="a"/><child link="b"/><axis xyz="0 0 1"/></joint>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r"><link name="a"/><link name="b"/>{joint}</robot>')
    robot = gw.read_robot(tmp_path / "r.urdf", "b")
    assert gw.Scene(robot=robot).apply_transform(np.negative, lambda _: 1).robot is robot
    assert gw.Scene(dimensions=3).apply_transform(np.negative, lambda _: 1).dimensions == 3
    floor = gw.Scene(floor=shapely.box(0, 0, 1, 2)).apply_transform(np.negative, lambda _: 1).floor
    assert floor.bounds == (-1, -2, 0, 0)
