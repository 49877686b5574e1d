"""tf in bags: changing parents, coverage, namespaces, and recordings that are split into several files."""

import numpy as np
import pytest
from bag_helpers import FIRST_RECORD_SECONDS, BagWriter
from rosbags import rosbag2

import goalward as gw

WRITER = BagWriter(2)


def read_messages(tmp_path, messages, **options):
    return gw.read_tracks(WRITER.write_messages(tmp_path / "bag", messages), **options)


def list_poses(times, frame, topic="/pose", writer=WRITER):
    """Return messages of a pose at x = t - 100, y = 1."""
    return [(topic, writer.create_stamped_pose(t, frame, t - 100.0, 1.0)) for t in times]


def test_parent_is_looked_up_per_stamp_without_interpolation_across_a_change(tmp_path):
    messages = [
        ("/tf_static", WRITER.create_tf_message(1, "map", "cart", 50.0, 0)),
        ("/tf", WRITER.create_tf_message(100, "cart", "box", 0.0, 0)),
        ("/tf", WRITER.create_tf_message(102, "cart", "box", 2.0, 0)),
        ("/tf", WRITER.create_tf_message(104, "map", "box", 70.0, 0)),
        *[("/pose", WRITER.create_stamped_pose(t, "box", 0.0, 1.0)) for t in (101, 103, 104)],
    ]
    assert read_messages(tmp_path, messages).positions[:, 0] == pytest.approx([51, 52, 70])
    assert gw.read_tracks(tmp_path / "bag", topic="/tf:box").positions[:, 0] == pytest.approx([50, 52, 70])


@pytest.mark.parametrize(
    ("tf_times", "expected_times"),
    [([100], [101]), ([100, 101, 102, 200, 201], [101, 199]), ([100, 200], [101, 150, 199])],
)
def test_positions_far_from_every_transform_are_skipped(tmp_path, caplog, tf_times, expected_times):
    messages = [("/tf", WRITER.create_tf_message(t, "map", "laser", 5.0, 0)) for t in tf_times]
    tracks = read_messages(tmp_path, messages + list_poses([101, 150, 199], "laser"))
    assert tracks.t.tolist() == expected_times
    assert tracks.positions[:, 0] == pytest.approx(np.array(expected_times) - 95)
    assert ("tf does not cover" in caplog.text) == (len(expected_times) < 3)


def test_last_static_transform_replaces_parent_and_offset(tmp_path):
    messages = [
        ("/tf_static", WRITER.create_tf_message(1, "old", "laser", 5.0, 0)),
        ("/tf_static", WRITER.create_tf_message(1, "map", "laser", 7.0, 0)),
    ]
    tracks = read_messages(tmp_path, messages + list_poses([100, 101], "laser"), frame="map")
    assert tracks.positions[:, 0] == pytest.approx([7, 8])


def test_namespaces_are_separate_trees(tmp_path):
    messages = [("/tf_static", WRITER.create_tf_message(1, "world", "map", 1000.0, 0))]
    for namespace, offset in (("/a", 10.0), ("/b", 20.0)):
        messages += [(f"{namespace}/tf", WRITER.create_tf_message(t, "map", "odom", offset + t, 0)) for t in (100, 101)]
        messages += list_poses([100, 101], "odom", f"{namespace}/sensors/pose")
    messages += list_poses([100, 101], "odom")
    path = WRITER.write_messages(tmp_path / "bag", messages)
    for options, expected_x in (
        ({"topic": "/a/sensors/pose"}, [1110, 1112]),
        ({"topic": "/b/sensors/pose", "frame": "map"}, [120, 122]),
        ({"topic": "/b/tf"}, [1120, 1121]),
        ({"topic": "/pose", "frame": "/b/tf:map"}, [120, 122]),
        ({"topic": "/pose", "frame": "/a/tf:"}, [1110, 1112]),
    ):
        assert gw.read_tracks(path, **options).positions[:, 0] == pytest.approx(expected_x)
    with pytest.raises(gw.GoalwardError, match=r"'/a/tf', '/b/tf'\. Pass `frame='/a/tf:'`"):
        gw.read_tracks(path, topic="/pose")


@pytest.mark.parametrize("suffix", [".bag", ".mcap"])
def test_split_files_share_static_transforms(tmp_path, suffix):
    writer = BagWriter(1) if suffix == ".bag" else WRITER
    static_message = ("/tf_static", writer.create_tf_message(1, "map", "laser", 10.0, 0))
    messages = [static_message, *list_poses(range(100, 105), "laser", writer=writer)]
    # The third file has no positions, and its number sorts before the second's as text.
    parts = {8: messages[:3], 9: messages[3:], 10: [("/tf", writer.create_tf_message(1, "map", "odom", 0.0, 0))]}
    directory = tmp_path / "recording"
    directory.mkdir()
    for index, (number, part) in enumerate(parts.items()):
        path = directory / f"run_{number}{suffix}"
        start_time = FIRST_RECORD_SECONDS + 3 * index
        if writer.is_ros1:
            writer.write_messages(path, part, start_time)
        else:
            bag = tmp_path / f"part{number}"
            writer.write_messages(bag, part, start_time, storage_plugin=rosbag2.StoragePlugin.MCAP)
            (bag / f"{bag.name}.mcap").rename(path)
    tracks = gw.read_tracks(directory, frame="map")
    assert tracks.ids.to_list() == ["/pose"]
    assert tracks.positions[:, 0] == pytest.approx([10, 11, 12, 13, 14])
    assert gw.read_tracks(directory / f"run_9{suffix}").positions[:, 0] == pytest.approx([12, 13, 14])


def test_numbered_trials_keep_their_own_static_transforms(tmp_path):
    writer = BagWriter(1)
    for number, offset in ((1, 10.0), (2, 50.0)):
        messages = [("/tf_static", writer.create_tf_message(1, "map", "laser", offset, 0))]
        messages += list_poses(range(100, 110), "laser", writer=writer)
        writer.write_messages(tmp_path / f"trial_{number}.bag", messages, FIRST_RECORD_SECONDS + 60 * number)
    assert gw.read_tracks(tmp_path).positions[:, 0] == pytest.approx([*range(10, 20), *range(50, 60)])
