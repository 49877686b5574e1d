"""The position that a visualization_msgs/Marker shows."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

MARKER_TYPE = "visualization_msgs/msg/Marker"

_ADD_ACTION = 0
_ARROW_SHAPE = 0
_LIST_SHAPES = (6, 7, 8)  # CUBE_LIST, SPHERE_LIST, POINTS
_OUTLINE_SHAPES = (4, 5, 11, 12)  # LINE_STRIP, LINE_LIST, TRIANGLE_LIST, ARROW_STRIP


def is_marker_visible(marker: Any) -> bool:
    """Return whether the marker draws something, unlike a deletion or an empty list."""
    needs_points = marker.type in (*_LIST_SHAPES, *_OUTLINE_SHAPES)
    return marker.action == _ADD_ACTION and (len(marker.points) > 0 or not needs_points)


def compute_marker_position(marker: Any) -> tuple[float, ...] | None:
    """Return x, y, z in the frame of a visible marker's header, or None if its points give no single position."""
    position = marker.pose.position
    origin = (position.x, position.y, position.z)
    if marker.type in _OUTLINE_SHAPES:
        return origin if any(origin) else None  # an outline, such as a box, is drawn around its pose
    if marker.type in _LIST_SHAPES and len(marker.points) > 1:
        return None
    if marker.type not in (_ARROW_SHAPE, *_LIST_SHAPES) or not marker.points:
        return origin

    point = marker.points[0]
    offset = np.array([point.x, point.y, point.z])
    orientation = marker.pose.orientation
    quaternion = np.array([orientation.x, orientation.y, orientation.z, orientation.w])
    if np.linalg.norm(quaternion[:3]) > 0:  # RViz treats a quaternion of zeros as the identity
        offset = Rotation.from_quat(quaternion).apply(offset)
    return tuple((origin + offset).tolist())
