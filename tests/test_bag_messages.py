"""Message types in bags: markers, paths, GPS fixes and detections."""

import numpy as np
import pytest
from bag_helpers import FIRST_RECORD_SECONDS, BagWriter
from rosbags.typesys import get_types_from_msg

import goalward as gw

WRITER = BagWriter(1)
VISION_DEFINITIONS = {
    "BoundingBox2D": "geometry_msgs/Pose2D center",
    "Detection2D": "BoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
    "BoundingBox3D": "geometry_msgs/Pose center",
    "Detection3D": "BoundingBox3D bbox\nstring id",
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
for name, definition in VISION_DEFINITIONS.items():
    WRITER.type_store.register(get_types_from_msg(definition, f"vision_msgs/msg/{name}"))
ARROW = 0
SPHERE = 2
LINE_STRIP = 4
SPHERE_LIST = 7
POINTS = 8
CAMERA_TF = ("/tf_static", WRITER.create_tf_message(1, "map", "camera", 10.0, 0))

create = WRITER.create_message


@pytest.fixture
def read_topic(tmp_path):
    def write_and_read(messages, other_messages=(), **options):
        all_messages = [*(("/topic", message) for message in messages), *other_messages]
        return gw.read_tracks(WRITER.write_messages(tmp_path / "a.bag", all_messages), **options)

    return write_and_read


def create_marker(t, marker_id, shape, x=0.0, yaw=0.0, points=()):
    pose = WRITER.create_pose(x, 0.0)
    pose.orientation = WRITER.create_quaternion(yaw)
    scale = create("geometry_msgs/Vector3", 1.0, 1.0, 1.0)
    colour = create("std_msgs/ColorRGBA", 0.0, 0.0, 0.0, 1.0)
    lifetime = create("builtin_interfaces/Duration", 0, 0)
    points = [create("geometry_msgs/Point", *point, 0.0) for point in points]
    fields = (marker_id, shape, 0, pose, scale, colour, lifetime, False, points, [], "", "", False)
    return create("visualization_msgs/Marker", WRITER.create_header(t, "map"), "people", *fields)


def create_path(message_time, samples):
    poses = [WRITER.create_stamped_pose(t, "", x, 1.0) for t, x in samples]
    return create("nav_msgs/Path", WRITER.create_header(message_time, "camera"), poses)


def create_fix(t, longitude, status=0):
    fix_status = create("sensor_msgs/NavSatStatus", status, 1)
    header = WRITER.create_header(t, "camera")
    return create("sensor_msgs/NavSatFix", header, fix_status, 48.0, longitude, 500.0 + t, np.zeros(9), 0)


def create_detections(t, ids):
    boxes = [create("vision_msgs/BoundingBox3D", WRITER.create_pose(t - 99.0, index)) for index in range(len(ids))]
    detections = [create("vision_msgs/Detection3D", *fields) for fields in zip(boxes, ids, strict=True)]
    return create("vision_msgs/Detection3DArray", WRITER.create_header(t, "map"), detections)


@pytest.mark.parametrize(("shape", "extra_points"), [(POINTS, []), (SPHERE_LIST, []), (ARROW, [(9, 9)])])
def test_marker_points_are_relative_to_its_pose(read_topic, shape, extra_points):
    markers = [create_marker(100 + x, 7, shape, 10.0, np.pi / 2, [(x, 2), *extra_points]) for x in (0, 1)]
    tracks = read_topic(markers)
    assert tracks.ids.to_list() == ["people/7"]
    assert tracks.positions == pytest.approx(np.array([[8, 0], [8, 1]]))


@pytest.mark.parametrize("shape", [POINTS, LINE_STRIP])
def test_marker_with_several_points_is_not_a_track_at_the_origin(read_topic, shape):
    with pytest.raises(gw.GoalwardError, match="only markers with several points"):
        read_topic([create_marker(t, 1, shape, points=[(1, 1), (2, 2)]) for t in (100, 101)])


@pytest.mark.parametrize("first_stamp", [FIRST_RECORD_SECONDS, 100])
def test_unstamped_marker_gets_the_record_time_on_the_clock_of_the_others(read_topic, first_stamp):
    messages = []
    for index in range(3):
        markers = [create_marker(first_stamp + index, 1, SPHERE, 1.0 + index), create_marker(0, 2, SPHERE, 5.0 + index)]
        messages.append(create("visualization_msgs/MarkerArray", markers))
    assert (read_topic(messages).t - first_stamp).tolist() == [0, 1, 2, 0, 1, 2]


def test_growing_path_gives_each_pose_once_with_its_latest_position(read_topic):
    paths = [create_path(101, [(100, 0.0), (101, 1.0)]), create_path(102, [(100, 0.5), (101, 1.5), (102, 2.5)])]
    tracks = read_topic(paths, [CAMERA_TF])
    assert tracks.t.tolist() == [100, 101, 102]
    assert tracks.positions[:, 0] == pytest.approx([10.5, 11.5, 12.5])


def test_plan_has_no_times_and_is_not_the_default_topic(read_topic, tmp_path):
    poses = [("/pose", WRITER.create_stamped_pose(t, "map", t, 0.0)) for t in (100, 101)]
    assert read_topic([create_path(100, [(0, 3.0), (0, 2.0)])], poses).ids.to_list() == ["/pose"]
    plan = gw.read_tracks(tmp_path / "a.bag", topic="/topic")
    assert not plan.is_timed
    assert plan.positions[:, 0].tolist() == [3, 2]


def test_gps_fixes_are_degrees_and_ignore_tf(read_topic, caplog):
    tracks = read_topic([create_fix(100, 11.0), create_fix(101, 3.0, status=-1), create_fix(102, 11.0001)], [CAMERA_TF])
    assert tracks.is_geographic
    assert tracks.positions.tolist() == [[11, 48], [11.0001, 48]]
    assert "1 GPS message with no fix" in caplog.text


def test_image_detections_are_pixels_and_ignore_tf(read_topic, tmp_path):
    messages = []
    for index in range(2):
        box = create("vision_msgs/BoundingBox2D", create("geometry_msgs/Pose2D", 320.0 + index, 200.0, 0.0))
        header = WRITER.create_header(100 + index, "camera")
        messages.append(create("vision_msgs/Detection2DArray", header, [create("vision_msgs/Detection2D", box, "a")]))
    assert read_topic(messages, [CAMERA_TF]).positions.tolist() == [[320, 200], [321, 200]]
    with pytest.raises(gw.GoalwardError, match=r"in pixels.*Omit `frame`"):
        gw.read_tracks(tmp_path / "a.bag", frame="map")


@pytest.mark.parametrize(
    ("ids", "message"), [(["", ""], "2 positions in a message and no ids"), (["0", "0"], "repeat")]
)
def test_detections_without_distinct_ids_are_rejected(read_topic, ids, message):
    with pytest.raises(gw.GoalwardError, match=message):
        read_topic([create_detections(t, ids) for t in (100, 101)])


def test_detections_without_an_id_are_skipped_beside_tracked_ones(read_topic):
    tracks = read_topic([create_detections(t, ["", "a", ""]) for t in (100, 101)])
    assert tracks.to_table().rows() == [("a", 100, 1, 1), ("a", 101, 2, 1)]


def test_pose_array_is_one_track_only_with_one_pose_per_message(read_topic, tmp_path):
    def create_pose_array(t, count):
        return create("geometry_msgs/PoseArray", WRITER.create_header(t, "map"), [WRITER.create_pose(t, 0.0)] * count)

    assert read_topic([create_pose_array(100, 1), create_pose_array(101, 1)]).positions[:, 0].tolist() == [100, 101]
    (tmp_path / "a.bag").unlink()
    with pytest.raises(gw.GoalwardError, match="no ids"):
        read_topic([create_pose_array(100, 1), create_pose_array(101, 2)])


def test_position_field_that_is_always_zero_is_rejected(read_topic):
    with pytest.raises(gw.GoalwardError, match=r"every pose\.position on /topic is zero"):
        read_topic([WRITER.create_stamped_pose(t, "camera", 0.0, 0.0) for t in (100, 101)], [CAMERA_TF])
