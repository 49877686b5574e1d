"""Construction of small ROS bags."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

CUSTOM_DEFINITIONS = {
    "Person": "uint64 track_id\ngeometry_msgs/PoseWithCovariance pose\n",
    "People": "std_msgs/Header header\nPerson[] tracks\n",
}
FIRST_RECORD_SECONDS = 1_700_000_000


class BagWriter:
    """Builds messages for one ROS version and writes them to a bag."""

    def __init__(self, ros_version):
        self.is_ros1 = ros_version == 1
        self.type_store = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        for name, definition in CUSTOM_DEFINITIONS.items():
            self.type_store.register(get_types_from_msg(definition, f"crowd_msgs/msg/{name}"))
        if self.is_ros1:
            tf_types = get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            self.type_store.register(tf_types)

    def create_message(self, message_type, *fields):
        return self.type_store.types[message_type.replace("/", "/msg/")](*fields)

    def create_header(self, t, frame):
        stamp = self.create_message("builtin_interfaces/Time", int(t), round(t % 1 * 1e9))
        if self.is_ros1:
            return self.create_message("std_msgs/Header", 0, stamp, frame)
        return self.create_message("std_msgs/Header", stamp, frame)

    def create_quaternion(self, yaw):
        return self.create_message("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))

    def create_pose(self, x, y):
        position = self.create_message("geometry_msgs/Point", x, y, 0.0)
        return self.create_message("geometry_msgs/Pose", position, self.create_quaternion(0))

    def create_stamped_pose(self, t, frame, x, y):
        return self.create_message("geometry_msgs/PoseStamped", self.create_header(t, frame), self.create_pose(x, y))

    def create_tf_message(self, t, parent, child, x, yaw):
        translation = self.create_message("geometry_msgs/Vector3", x, 0.0, 0.0)
        transform = self.create_message("geometry_msgs/Transform", translation, self.create_quaternion(yaw))
        header = self.create_header(t, parent)
        stamped_transform = self.create_message("geometry_msgs/TransformStamped", header, child, transform)
        return self.create_message("tf2_msgs/TFMessage", [stamped_transform])

    def create_person(self, track_id, x, y):
        pose = self.create_message("geometry_msgs/PoseWithCovariance", self.create_pose(x, y), np.zeros(36))
        return self.create_message("crowd_msgs/Person", track_id, pose)

    def generate_messages(self):
        """Yield topics and messages of a robot that drives along x in `odom` and detects two people.

        In `map`, the frame `odom` is at (10, 0) and rotated by 90 degrees.
        """
        yield "/tf_static", self.create_tf_message(1, "/map", "odom", 10.0, np.pi / 2)
        for t in range(100, 105):
            yield "/tf", self.create_tf_message(t, "odom", "base_link", t - 100.0, 0)
            yield "/pose", self.create_stamped_pose(t, "odom", t - 100.0, 0.0)
        for t in (100.5, 102.5, 300):
            people = [self.create_person(7, 2.0, 1.0), self.create_person(8, 2.0, -1.0)]
            yield "/people", self.create_message("crowd_msgs/People", self.create_header(t, "base_link"), people)

    def write_scenario(self, path, topics=("/tf", "/tf_static", "/pose", "/people"), **writer_options):
        messages = [(topic, message) for topic, message in self.generate_messages() if topic in topics]
        return self.write_messages(path, messages, **writer_options)

    def write_messages(self, path, messages, start_time=FIRST_RECORD_SECONDS, compression=None, **writer_options):
        """Write `messages` with record times 1 s apart, from `start_time` seconds."""
        if self.is_ros1:
            writer = rosbag1.Writer(path)
            serialize = self.type_store.serialize_ros1
        else:
            writer = rosbag2.Writer(path, version=8, **writer_options)
            serialize = self.type_store.serialize_cdr
        if compression:
            writer.set_compression(*compression)
        connections = {}
        with writer:
            for index, (topic, message) in enumerate(messages):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=self.type_store)
                record_nanoseconds = (start_time + index) * 10**9
                writer.write(connections[topic], record_nanoseconds, serialize(message, message.__msgtype__))
        return path
