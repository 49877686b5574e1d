"""A ROS 2 node that converts tracked people into an occupancy grid of the next five seconds.

It subscribes to a visualization_msgs/MarkerArray in the map's frame with one marker per person, which many trackers
publish. `update_crowd` and `build_grid_fields` are tested against ROS 2's message definitions. `main` needs rclpy, and
has not been run.

    python ros2_node.py scene.geojson map.yaml
"""

import sys

import numpy as np

import goalward as gw

CELL_SIZE = 0.2  # metres
BODY_RADIUS = 0.3  # metres
MARKER_ACTION_ADD = 0  # the other actions delete markers
QUEUE_DEPTH = 1


def update_crowd(crowd, markers):
    """Update `crowd` with the people among `markers`. Return the latest header, or None if there are no people."""
    people = [marker for marker in markers if marker.action == MARKER_ACTION_ADD]
    if not people:
        return None
    headers = [marker.header for marker in people]
    latest_header = max(headers, key=lambda header: (header.stamp.sec, header.stamp.nanosec))
    time = latest_header.stamp.sec + latest_header.stamp.nanosec / 1e9
    ids = [(marker.ns, marker.id) for marker in people]
    positions = [(marker.pose.position.x, marker.pose.position.y) for marker in people]
    crowd.update(time, ids, positions)
    return latest_header


def build_grid_fields(crowd, header, get_message_type):
    """Return the fields of a nav_msgs/OccupancyGrid. `get_message_type` returns the message class for a type name."""
    forecast = crowd.forecast(horizon=4.8, step=0.4)
    grid = forecast.occupancy(CELL_SIZE, BODY_RADIUS, crowd.scene.outline.bounds).to_ros()
    origin = grid["info"].pop("origin")
    pose = get_message_type("geometry_msgs/msg/Pose")(
        position=get_message_type("geometry_msgs/msg/Point")(**origin["position"]),
        orientation=get_message_type("geometry_msgs/msg/Quaternion")(**origin["orientation"]),
    )
    info = get_message_type("nav_msgs/msg/MapMetaData")(map_load_time=header.stamp, origin=pose, **grid["info"])
    return {"header": header, "info": info, "data": grid["data"]}


def main():
    import rclpy
    from rosidl_runtime_py.utilities import get_message

    crowd = gw.Crowd(gw.read_scene(sys.argv[1], map=sys.argv[2]))
    grid_type = get_message("nav_msgs/msg/OccupancyGrid")
    rclpy.init()
    node = rclpy.create_node("goalward")
    publisher = node.create_publisher(grid_type, "people_forecast", QUEUE_DEPTH)

    def publish_forecast(message):
        header = update_crowd(crowd, message.markers)
        if header is None:
            return
        fields = build_grid_fields(crowd, header, get_message)
        fields["data"] = np.asarray(fields["data"]).tolist()
        publisher.publish(grid_type(**fields))

    node.create_subscription(get_message("visualization_msgs/msg/MarkerArray"), "people", publish_forecast, QUEUE_DEPTH)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
