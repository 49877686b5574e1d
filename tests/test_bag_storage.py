"""Bags whose recorder was killed, whose metadata is incomplete, or that are compressed."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from bag_helpers import BagWriter
from rosbags import rosbag1, rosbag2

import goalward as gw

ROS1_WRITER = BagWriter(1)
ROS2_WRITER = BagWriter(2)
MCAP = {"storage_plugin": rosbag2.StoragePlugin.MCAP}
ALL_X = [1, 2, 3, 4]


def write_poses(writer, path, **options):
    messages = [("/pose", writer.create_stamped_pose(100 + x, "map", x, 0.0)) for x in ALL_X]
    return writer.write_messages(path, messages, **options)


def read_x(path, **options):
    return gw.read_tracks(path, **options).positions[:, 0].tolist()


def test_mcap_without_footer_is_read_up_to_its_last_complete_record(tmp_path, caplog):
    directory = write_poses(ROS2_WRITER, tmp_path / "a", **MCAP)
    (directory / "metadata.yaml").unlink()
    contents = (directory / "a.mcap").read_bytes()
    summary_offset = int.from_bytes(contents[-28:-20], "little")
    for truncated_contents in (contents[: summary_offset + 20], contents[:summary_offset] + bytes(100)):
        (directory / "a.mcap").write_bytes(truncated_contents)
        assert read_x(directory) == ALL_X
    assert "a.mcap has no index" in caplog.text


@pytest.mark.parametrize("compression", [None, [rosbag1.Writer.CompressionFormat.LZ4]])
def test_ros1_bag_without_index_is_read(tmp_path, compression):
    contents = write_poses(ROS1_WRITER, tmp_path / "a.bag", compression=compression).read_bytes()
    field_offset = contents.index(b"index_pos=") + len(b"index_pos=")
    index_offset = int.from_bytes(contents[field_offset : field_offset + 8], "little")
    path = tmp_path / "b.bag.active"
    path.write_bytes(contents[:field_offset] + bytes(8) + contents[field_offset + 8 : index_offset])
    assert read_x(path, format="bag") == ALL_X


def test_file_that_ends_within_a_message_keeps_the_earlier_ones(tmp_path):
    ros1_path = write_poses(ROS1_WRITER, tmp_path / "a.bag")
    mcap_path = write_poses(ROS2_WRITER, tmp_path / "a", **MCAP) / "a.mcap"
    for path in (ros1_path, mcap_path):
        contents = path.read_bytes()
        path.write_bytes(contents[: contents.rindex(b"map\0")])
        assert read_x(path) == ALL_X[:-1]


def test_sqlite_write_ahead_log_is_included(tmp_path):
    path = write_poses(ROS2_WRITER, tmp_path / "a") / "a.db3"
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        last_row = database.execute("SELECT * FROM messages ORDER BY id DESC").fetchone()
        database.execute("DELETE FROM messages WHERE id = ?", last_row[:1])
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", last_row)
        shutil.copytree(path.parent, tmp_path / "killed", ignore=shutil.ignore_patterns("*.yaml"))
    assert read_x(tmp_path / "killed") == ALL_X


@pytest.mark.parametrize(("pattern", "replacement"), [(r"(storage_identifier:).*", r"\1 ''"), (r"(?s).*", "")])
def test_incomplete_metadata_is_not_needed(tmp_path, pattern, replacement):
    metadata_path = write_poses(ROS2_WRITER, tmp_path / "a", **MCAP) / "metadata.yaml"
    metadata_path.write_text(re.sub(pattern, replacement, metadata_path.read_text()))
    assert read_x(tmp_path / "a") == ALL_X


def test_missing_storage_file_is_named(tmp_path):
    (write_poses(ROS2_WRITER, tmp_path / "a") / "a.db3").unlink()
    with pytest.raises(gw.GoalwardError, match=r"missing: 'a\.db3'"):
        gw.read_tracks(tmp_path / "a")


@pytest.mark.parametrize("mode", [rosbag2.CompressionMode.FILE, rosbag2.CompressionMode.MESSAGE])
def test_compressed_directory_is_read(tmp_path, mode):
    assert read_x(write_poses(ROS2_WRITER, tmp_path / "a", compression=(mode, rosbag2.CompressionFormat.ZSTD))) == ALL_X
