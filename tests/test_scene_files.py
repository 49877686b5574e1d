"""Scenes from GeoJSON and from tables of goals."""

import gzip
import json

import numpy as np
import pytest

import goalward as gw
from goalward.io.scenes.geojson import write_geojson
from goalward.io.yaml_files import list_referenced_files
from goalward.scene.raster import rasterize_scene

SQUARE = [[0, 0], [9, 0], [9, 9], [0, 9], [0, 0]]


def build_feature(geometry_type, coordinates, **properties):
    geometry = {"type": geometry_type, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def write_and_read_scene(path, content):
    """Read a scene from `content`, which is text or a list of GeoJSON features."""
    if not isinstance(content, str):
        content = json.dumps({"type": "FeatureCollection", "features": content})
    path.write_text(content, "utf-8")
    return gw.read_scene(path)


def test_geojson_round_trip_preserves_the_scene(scene, tmp_path):
    write_geojson(scene, tmp_path / "s.geojson")
    loaded_scene = gw.read_scene(tmp_path / "s.geojson")
    assert loaded_scene.names == scene.names
    assert loaded_scene.floor.equals(scene.floor)
    assert [shape.wkb for shape in loaded_scene.obstacles] == [shape.wkb for shape in scene.obstacles]
    assert [goal.centres.tolist() for goal in loaded_scene.goals] == [goal.centres.tolist() for goal in scene.goals]
    assert [goal.radii.tolist() for goal in loaded_scene.goals] == [[0.7]] * 5


def test_holes_lines_and_self_intersecting_polygons_block_pixels(tmp_path, caplog):
    features = [
        build_feature("Polygon", [SQUARE[::-1], [[1, 1], [2, 1], [2, 2], [1, 2], [1, 1]]], role="floor"),
        build_feature("Polygon", [[[4, 4], [6, 6], [6, 4], [4, 6], [4, 4]]], role="Obstacle"),
        build_feature("LineString", [[7.02, 0], [7.02, 3]], role="obstacle"),
    ]
    raster = rasterize_scene(write_and_read_scene(tmp_path / "s.geojson", features), 0.05)
    blocked_points = np.array([(1.5, 1.5), (4.3, 5), (5.7, 5), (7.02, 1), (10, 1)])
    free_points = np.array([(5, 4.3), (3, 3)])
    assert not raster.is_free(blocked_points).any()
    assert raster.is_free(free_points).all()
    assert "Feature 2 was repaired" in caplog.text


def test_goal_table_rows_with_one_name_are_merged(tmp_path):
    text = "Goals\n\nName;X;Y;Radius\n007;1,5;2;0,5\n;;;\n007;8;2;\nb;3;3;1\n"
    scene = write_and_read_scene(tmp_path / "g.csv", text)
    assert scene.names == ("007", "b")
    assert scene.goals[0].centres.tolist() == [[1.5, 2], [8, 2]]
    assert scene.goals[0].radii.tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("text", "expected_centre", "expected_radius"),
    [
        ("name,x,y,z,radius\na,1,2,3,0.1\n", [1, 2, 3], 0.1),
        ("name,x,y,z\na,1,2,\n", [1, 2], 0),
        ("name,x (mm),y (mm),radius (cm)\na,1000,2000,10\n", [1, 2], 0.1),
    ],
)
def test_goal_table_dimensions_and_units(tmp_path, text, expected_centre, expected_radius):
    scene = write_and_read_scene(tmp_path / "g.csv", text)
    assert scene.dimensions == len(expected_centre)
    assert scene.goals[0].centre == pytest.approx(expected_centre)
    assert scene.goals[0].radii == pytest.approx([expected_radius])


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("s.geojson", "{", "not valid JSON"),
        ("s.geojson", "[]", "FeatureCollection"),
        ("s.geojson", [build_feature("Polygon", [SQUARE])], "Feature 1 has no role"),
        ("s.geojson", [build_feature("Polygon", [SQUARE], role="roof")], "Feature 1 has the unknown role 'roof'"),
        ("s.geojson", [build_feature("Point", [1, 1], role="goal")], "without a name"),
        ("s.geojson", [build_feature("Point", [1, 1], role="goal", name="other")], "Rename"),
        ("s.geojson", [build_feature("Point", [1, 1], role="goal", name="a", radius="wide")], "radius 'wide'"),
        ("s.geojson", [build_feature("Polygon", [[[1]]], role="floor")], "no usable geometry"),
        ("g.csv", "name,x,y\na,1,\n", "line 2.*finite position"),
        ("g.csv", "id,t,x,y\na,0,1,1\n", "the scene goes first"),
        ("m.yaml", "image: m.pgm\n", "needs the key 'resolution'"),
        ("m.yaml", "image: missing.pgm\nresolution: 1\norigin: [0, 0, 0]\n", "missing.pgm cannot be read"),
        ("m.map", "type octile\nheight 2\nwidth 2\nmap\n..\n", "specifies 2 rows, but there are 1"),
        ("s.yaml", "goals: []\nobstacles: []\ngoals: []\n", "line 3 repeats the key 'goals'"),
        ("s.dxf", "", "a scene is GeoJSON"),
    ],
)
def test_invalid_scene_file_is_rejected_with_its_name(tmp_path, file_name, content, message):
    with pytest.raises(gw.GoalwardError, match=f"{file_name}: .*{message}"):
        write_and_read_scene(tmp_path / file_name, content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        ("g.csv", "name,x,y\nCafé,1,2\n"),
        ("s.yaml", "goals:\r\n- {name: Café, position: [1, 2]}\r\n"),
        ("s.geojson", json.dumps(build_feature("Point", [1, 2], role="goal", name="Café"), ensure_ascii=False)),
    ],
)
def test_scene_text_is_decompressed_and_decoded(tmp_path, file_name, text, encoding):
    (tmp_path / file_name).write_bytes(text.encode(encoding))
    (tmp_path / f"{file_name}.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert gw.read_scene(tmp_path / file_name).names == gw.read_scene(tmp_path / f"{file_name}.gz").names == ("Café",)


def test_encoding_overrides_detection(tmp_path):
    (tmp_path / "g.csv").write_text("name,x,y\nŁódź,1,2\n", "cp1250")
    assert gw.read_scene(tmp_path / "g.csv", encoding="cp1250").names == ("Łódź",)


def test_composed_and_decomposed_accents_are_one_name(tmp_path):
    scene = write_and_read_scene(tmp_path / "g.csv", "name,x,y\ncaf\u00e9,1,1\ncafe\u0301,2,2\n")
    assert scene.names == ("caf\u00e9",)
    assert scene.goals[0].centres.tolist() == [[1, 1], [2, 2]]


def test_files_referenced_by_yaml_are_listed_once(tmp_path):
    text = "robot: {urdf: arm.urdf}\nobstacles:\n  - points: &cloud {file: cloud.csv}\n  - points: *cloud\n"
    (tmp_path / "s.yaml").write_text(text)
    assert sorted(list_referenced_files(tmp_path / "s.yaml")) == [tmp_path / "arm.urdf", tmp_path / "cloud.csv"]
