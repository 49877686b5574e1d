"""Occupancy maps in the ROS and MovingAI formats."""

import numpy as np
import pytest
from PIL import Image

import goalward as gw


def write_and_read_ros_map(directory, pixels, image="m.pgm", unknown_free=False, **overrides):
    Image.fromarray(np.array(pixels, np.uint8)).save(directory / image)
    settings = {"image": image, "resolution": "5e-2", "origin": "[1, 2, -nan]", "free_thresh": 0.196, **overrides}
    (directory / "m.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    return gw.read_scene(directory / "m.yaml", unknown_free=unknown_free).map


def test_ros_map_has_its_first_row_on_top_and_rotates_about_its_origin(tmp_path):
    pixels = [[0, 254], [254, 254]]
    occupancy_map = write_and_read_ros_map(tmp_path, pixels, resolution=1, origin=f"[10, 0, {np.pi / 2}]")
    points = np.array([(8.5, 0.5), (9.5, 0.5), (8.5, 1.5), (10.5, 0.5)])
    assert occupancy_map.is_free(points).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("options", "expected_blocked"),
    [
        ({}, [1, 1, 0]),
        ({"image": "m.png", "free_thresh": 0.25}, [1, 0, 0]),
        ({"unknown_free": True}, [1, 0, 0]),
        ({"unknown_free": True, "occupied_thresh": 0.1, "free_thresh": 0.05}, [1, 1, 0]),
        ({"negate": 1}, [0, 1, 1]),
        ({"mode": "raw"}, [0, 1, 1]),
        ({"mode": "raw", "unknown_free": True}, [0, 0, 0]),
    ],
)
def test_ros_map_applies_thresholds_negate_and_mode(tmp_path, options, expected_blocked):
    occupancy_map = write_and_read_ros_map(tmp_path, [[0, 205, 254]], **options)
    assert occupancy_map.blocked[0].tolist() == expected_blocked
    assert occupancy_map.resolution == 0.05
    assert occupancy_map.origin == (1, 2)
    assert occupancy_map.yaw == 0


@pytest.mark.parametrize("unknown_free", [False, True])
def test_transparent_pixel_is_unknown(tmp_path, unknown_free):
    pixels = [[[255, 255, 255, 0], [255, 255, 255, 255]]]
    occupancy_map = write_and_read_ros_map(tmp_path, pixels, "m.png", unknown_free)
    assert occupancy_map.blocked.tolist() == [[not unknown_free, False]]


def test_movingai_map_has_its_first_row_on_top(tmp_path):
    (tmp_path / "m.map").write_text("type octile\nheight 2\nwidth 3\nmap\n@T.\n...\n")
    occupancy_map = gw.read_scene(tmp_path / "m.map").map
    points = np.array([(0.5, 1.5), (1.5, 1.5), (2.5, 1.5), (0.5, 0.5)])
    assert occupancy_map.is_free(points).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("mode", "pixels", "expected_blocked", "expected_blocked_with_unknown_free"),
    [
        ("raw", [0, 30, 60, 100, 255], [0, 0, 1, 1, 1], [0, 0, 1, 1, 0]),
        ("scale", [255, 180, 120, 0], [0, 0, 1, 1], [0, 0, 1, 1]),
    ],
)
def test_intermediate_occupancy_is_known(tmp_path, mode, pixels, expected_blocked, expected_blocked_with_unknown_free):
    assert write_and_read_ros_map(tmp_path, [pixels], mode=mode).blocked[0].tolist() == expected_blocked
    occupancy_map = write_and_read_ros_map(tmp_path, [pixels], mode=mode, unknown_free=True)
    assert occupancy_map.blocked[0].tolist() == expected_blocked_with_unknown_free


def test_threshold_that_frees_unknown_grey_is_reported(tmp_path, caplog):
    write_and_read_ros_map(tmp_path, [[205, 205, 254]])
    assert not caplog.text
    write_and_read_ros_map(tmp_path, [[205, 205, 254]], free_thresh=0.25)
    assert "frees 2 pixels of grey 205" in caplog.text
    assert "0.196" in caplog.text
