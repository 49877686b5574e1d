"""Three-dimensional scenes as YAML, with solids and an optional robot."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from goalward.io.scenes.urdf import read_robot
from goalward.scene import Goal, PointCloud, Robot, Scene, Solid
from goalward.scene.vectors import parse_scalar
from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors
from goalward.support.text import join_quoted
from goalward.tables.columns import AXIS_ROLES, match_columns
from goalward.tables.files import read_table
from goalward.tables.numbers import parse_numbers


class _Schema(NamedTuple):
    """The keys of one kind of YAML mapping."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


_SCHEMAS = {
    "scene": _Schema(optional=("robot", "obstacles", "goals")),
    "robot": _Schema(required=("urdf", "tool"), optional=("position", "rpy", "spheres")),
    "goal": _Schema(required=("name",), optional=("position", "radius", "rpy", "joints", "cost")),
    "sphere": _Schema(required=("centre", "radius")),
    "box": _Schema(required=("centre", "size"), optional=("rpy",)),
    "cylinder": _Schema(required=("centre", "radius", "length"), optional=("rpy",)),
    "points": _Schema(required=("file",), optional=("radius",)),
}
_KEY_ALIASES = {"center": "centre"}
_SOLID_CONSTRUCTORS: dict[str, Callable[..., Solid]] = {
    "sphere": Solid.sphere,
    "box": Solid.box,
    "cylinder": Solid.cylinder,
}
_OBSTACLE_KINDS = (*_SOLID_CONSTRUCTORS, "points")
_MAX_QUOTED_LENGTH = 60


def parse_yaml_scene(document: Any, directory: Path) -> Scene:
    """Return the scene in the decoded YAML `document`, whose file names are relative to `directory`."""
    sections = _parse_mapping("scene", document)
    robot = None
    if "robot" in sections:
        robot = _parse_robot(sections["robot"], directory)
    goals = [_parse_goal(entry, robot) for entry in _get_list(sections, "goals")]
    obstacles = [_parse_obstacle(entry, directory) for entry in _get_list(sections, "obstacles")]
    return Scene(goals, obstacles=obstacles, robot=robot)


def _parse_mapping(kind: str, entry: Any) -> dict[str, Any]:
    """Return `entry` with canonical keys, after checking them against the schema of `kind`."""
    if not isinstance(entry, dict):
        raise GoalwardError(f"{_describe_schema(kind)}, but this one is {repr(entry)[:_MAX_QUOTED_LENGTH]}.")
    settings = {_KEY_ALIASES.get(key, str(key)): value for key, value in entry.items()}
    schema = _SCHEMAS[kind]
    if not set(schema.required) <= settings.keys() <= {*schema.required, *schema.optional}:
        actual_keys = ", ".join(settings) or "no keys"
        raise GoalwardError(f"{_describe_schema(kind)}, but this one has {actual_keys}.")
    return settings


def _describe_schema(kind: str) -> str:
    schema = _SCHEMAS[kind]
    clauses = []
    if schema.required:
        clauses.append(f"needs {', '.join(schema.required)}")
    if schema.optional:
        clauses.append(f"may have {', '.join(schema.optional)}")
    return f"a {kind} {' and '.join(clauses)}"


def _get_list(sections: dict[str, Any], key: str) -> list[Any]:
    entries = sections.get(key) or []
    if not isinstance(entries, list):
        raise GoalwardError(f"{key!r} must be a list, with a dash before each entry.")
    return entries


def _parse_robot(entry: Any, directory: Path) -> Robot:
    settings = _parse_mapping("robot", entry)
    urdf_path = directory / str(settings.pop("urdf"))
    tool = str(settings.pop("tool"))
    return read_robot(urdf_path, tool, **settings)


def _parse_goal(entry: Any, robot: Robot | None) -> Goal:
    settings = _parse_mapping("goal", entry)
    name = str(settings["name"])
    radius = parse_scalar(settings.get("radius", 0), f"The radius of goal {name!r}")
    cost = parse_scalar(settings.get("cost", 0), f"The cost of goal {name!r}")
    has_one_location = ("position" in settings) != ("joints" in settings)
    needs_robot = "joints" in settings or "rpy" in settings
    if not has_one_location or (needs_robot and robot is None):
        raise GoalwardError(
            f"goal {name!r} needs a `position`; with a robot it may add `rpy`, or give `joints` instead."
        )
    if robot is not None and "joints" in settings:
        return Goal.at_joints(name, robot, settings["joints"], cost=cost)
    return Goal.at(name, settings["position"], radius, rpy=settings.get("rpy"), cost=cost)


def _parse_obstacle(entry: Any, directory: Path) -> Solid | PointCloud:
    keys = list(entry) if isinstance(entry, dict) else []
    if len(keys) != 1 or keys[0] not in _OBSTACLE_KINDS:
        raise GoalwardError(
            f"an obstacle is one of {', '.join(_OBSTACLE_KINDS)}, as in "
            f"`- sphere: {{centre: [0, 0, 1], radius: 0.1}}`, but this one is {repr(entry)[:_MAX_QUOTED_LENGTH]}."
        )
    kind = keys[0]
    settings = _parse_mapping(kind, entry[kind])
    if kind in _SOLID_CONSTRUCTORS:
        return _SOLID_CONSTRUCTORS[kind](**settings)
    radius = parse_scalar(settings.get("radius", PointCloud.radius), "A point cloud's radius")
    return _read_point_cloud(directory / str(settings["file"]), radius)


def _read_point_cloud(path: Path, radius: float) -> PointCloud:
    with wrap_read_errors(path):
        table, locate_row = read_table(path, AXIS_ROLES)
        columns_by_role = match_columns(table.columns, AXIS_ROLES)
        if len(columns_by_role) < 3:
            raise GoalwardError(f"a point cloud needs the columns x, y and z, got {join_quoted(table.columns)}.")
        columns = parse_numbers([table[columns_by_role[axis]] for axis in "xyz"], locate_row)
    return PointCloud(np.column_stack([column.to_numpy() for column in columns]), radius)
