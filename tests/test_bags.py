"""ROS 1 and ROS 2 bags: topic selection, tf and message definitions."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from bag_helpers import CUSTOM_DEFINITIONS, FIRST_RECORD_SECONDS, BagWriter
from rosbags import rosbag2

import goalward as gw


@pytest.fixture(params=["ros1", "sqlite", "mcap"])
def bag_path(request, tmp_path):
    if request.param == "ros1":
        return BagWriter(1).write_scenario(tmp_path / "a.bag")
    plugin = rosbag2.StoragePlugin.MCAP if request.param == "mcap" else rosbag2.StoragePlugin.SQLITE3
    return BagWriter(2).write_scenario(tmp_path / "a", storage_plugin=plugin)


def test_ambiguous_topic_error_lists_candidates(bag_path):
    with pytest.raises(gw.GoalwardError, match=r"`topic` from: (/pose, /people|/people, /pose), /tf"):
        gw.read_tracks(bag_path)


def test_positions_use_header_stamps_and_target_frame(bag_path):
    map_positions = [[10, distance] for distance in range(5)]
    odom_positions = [[distance, 0] for distance in range(5)]
    for options, expected_positions in (
        ({"topic": "/pose"}, map_positions),
        ({"topic": "/tf"}, map_positions),
        ({"topic": "/tf:base_link", "frame": "map"}, map_positions),
        ({"topic": "pose", "frame": "odom"}, odom_positions),
        ({"topic": "/pose", "frame": "base_link"}, [[0, 0]] * 5),
    ):
        tracks = gw.read_tracks(bag_path, **options)
        assert tracks.t.tolist() == [100, 101, 102, 103, 104]
        assert tracks.positions == pytest.approx(np.array(expected_positions), abs=1e-9)
    with pytest.raises(gw.GoalwardError, match="does not connect 'odom' to 'moon'"):
        gw.read_tracks(bag_path, topic="/pose", frame="moon")


def test_detections_in_moving_frame_are_transformed_to_root(bag_path, caplog):
    tracks = gw.read_tracks(bag_path, topic="/people")
    assert tracks.ids.to_list() == ["7", "8"]
    assert tracks.positions == pytest.approx(np.array([[9, 2.5], [9, 4.5], [11, 2.5], [11, 4.5]]))
    assert "2 positions at a time that tf does not cover" in caplog.text


def test_tf_is_default_topic_if_no_other_has_positions(tmp_path, run_command):
    BagWriter(1).write_scenario(tmp_path / "a.bag", topics=("/tf", "/tf_static"))
    _, output, _ = run_command("forecast", "a.bag", "--horizon", 1, "--step", 1)
    assert output.splitlines()[1].startswith("base_link,100")


def test_missing_definitions_are_loaded_from_msg_path(tmp_path):
    path = BagWriter(2).write_scenario(tmp_path / "a", topics=("/tf", "/people"))
    with closing(sqlite3.connect(path / "a.db3")) as database, database:  # the format of ROS 2 before Iron
        database.execute("DELETE FROM message_definitions")
        database.execute("UPDATE schema SET schema_version = 3")
    with pytest.raises(gw.GoalwardError, match=r"crowd_msgs/msg/People.*`msg_path`"):
        gw.read_tracks(path)
    msg_directory = tmp_path / "src/crowd_msgs/msg"
    msg_directory.mkdir(parents=True)
    for name, definition in CUSTOM_DEFINITIONS.items():
        (msg_directory / f"{name}.msg").write_text(definition)
    assert gw.read_tracks(path, msg_path=tmp_path / "src").positions[0].tolist() == [2.5, 1]


def test_corrupt_bag_error_names_file(tmp_path):
    path = BagWriter(1).write_scenario(tmp_path / "a.bag")
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(gw.GoalwardError, match=r"a\.bag: this is not a valid ROS bag"):
        gw.read_tracks(path)


@pytest.mark.parametrize(
    ("stamps", "expected_times"),
    [((0, 1), [0, 1]), ((0, 0), [FIRST_RECORD_SECONDS, FIRST_RECORD_SECONDS + 1])],
)
def test_zero_stamp_is_replaced_unless_the_clock_starts_there(tmp_path, stamps, expected_times):
    writer = BagWriter(2)
    messages = [("/pose", writer.create_stamped_pose(t, "map", 1.0, 2.0)) for t in stamps]
    assert gw.read_tracks(writer.write_messages(tmp_path / "a", messages)).t.tolist() == expected_times
