"""Discovery of the position and id fields of a message type from its definition, so that custom types work."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype

_POSITION_FIELDS = (
    *("pose", "position", "pos", "point", "location", "center", "centre", "centroid", "bbox"),
    *("transform", "translation", "kinematics", "pose_with_covariance"),
)
_MESSAGE_ID_FIELDS = ("track_id", "tracking_id", "tracker_id", "person_id", "object_id", "id")
_ELEMENT_ID_FIELDS = (*_MESSAGE_ID_FIELDS, "uuid", "name")
_MAX_NESTING_DEPTH = 6
_PATH_TYPE = "nav_msgs/msg/Path"
_IMAGE_BOX_TYPE = "vision_msgs/msg/BoundingBox2D"

type FieldPath = tuple[str, ...]
type TypeDefinitions = dict[str, Any]
"""The `fielddefs` of a rosbags type store: per type name, its constants and its fields."""


class PositionKind(Enum):
    """The meaning of a position's coordinates. Only metres are transformed through tf."""

    METRES = auto()
    DEGREES = auto()
    PIXELS = auto()


class PositionField(NamedTuple):
    """The location of a position within a message type."""

    path: FieldPath
    """The nested fields that lead to x, y[, z], or to longitude and latitude."""
    kind: PositionKind


class MessageLayout(NamedTuple):
    """The fields that hold the agents, positions and ids of a message type."""

    array_field: str | None
    """The message's array of agents or of poses, or None if the message itself describes one agent."""
    position: PositionField
    """Relative to an element of that array, or else to the message."""
    id_field: str | None
    """The agent's id, if it has one."""
    is_path: bool = False
    """Whether the array holds one agent's successive poses."""

    @property
    def is_primary(self) -> bool:
        """Whether the type is preferred by default, unlike a plan, a particle cloud or a robot's GPS fixes."""
        if self.position.kind is PositionKind.DEGREES:
            return False
        return self.array_field is None or self.id_field is not None


def find_message_layout(definitions: TypeDefinitions, message_type: str) -> MessageLayout | None:
    """Return the layout of a stamped position or of an array of positions, or None for any other type."""
    if message_type not in definitions:
        return None
    fields = _get_fields(definitions, message_type)
    position = _find_position(definitions, message_type) if "header" in fields else None
    # Top-level fields x and y are as often a velocity or a joystick's axes as a position.
    if position is not None and (position.path or position.kind is PositionKind.DEGREES):
        return MessageLayout(None, position, _find_id_field(fields, _MESSAGE_ID_FIELDS))

    layouts = []
    for field_name, (node_type, details) in fields.items():
        if node_type not in (Nodetype.SEQUENCE, Nodetype.ARRAY):
            continue
        element_node_type, element_type = details[0]
        if element_node_type != Nodetype.NAME:
            continue
        position = _find_position(definitions, element_type)
        id_field = _find_id_field(_get_fields(definitions, element_type), _ELEMENT_ID_FIELDS)
        # An array of bare points without ids is a point cloud or a polygon.
        if position is not None and (position.path or id_field):
            layouts.append(MessageLayout(field_name, position, id_field, is_path=message_type == _PATH_TYPE))
    return min(layouts, key=lambda layout: layout.id_field is None, default=None)


def _get_fields(definitions: TypeDefinitions, message_type: str) -> dict[str, Any]:
    _, fields = definitions[message_type]
    return dict(fields)


def _find_id_field(fields: dict[str, Any], candidates: Sequence[str]) -> str | None:
    return next((name for name in candidates if name in fields), None)


def _find_position(definitions: TypeDefinitions, message_type: str, depth: int = 0) -> PositionField | None:
    """Return the nested type that holds coordinates, with an empty path if it is this type, or None."""
    fields = _get_fields(definitions, message_type)
    if depth < _MAX_NESTING_DEPTH:
        for field_name in _POSITION_FIELDS:
            node_type, field_type = fields.get(field_name, (None, None))
            if node_type != Nodetype.NAME:
                continue
            position = _find_position(definitions, field_type, depth + 1)
            if position is not None:
                kind = PositionKind.PIXELS if field_type == _IMAGE_BOX_TYPE else position.kind
                return PositionField((field_name, *position.path), kind)
    if "x" in fields and "y" in fields:
        return PositionField((), PositionKind.METRES)
    if "longitude" in fields and "latitude" in fields:
        return PositionField((), PositionKind.DEGREES)
    return None
