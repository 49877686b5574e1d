"""Selection of a scene file's reader or writer by its suffix."""

from pathlib import Path
from typing import Any

from goalward.io.scenes.geojson import read_geojson, write_geojson
from goalward.io.scenes.goal_table import is_goal_table, read_goal_table, write_goal_table
from goalward.io.scenes.movingai import read_movingai
from goalward.scene import OccupancyMap, Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors
from goalward.support.types import PathLike
from goalward.tables.files import PARQUET_SUFFIXES
from goalward.tables.text import get_format_suffix, use_encoding
from goalward.tables.workbooks import WORKBOOK_SUFFIXES
lazy from goalward.io.scenes.ros_map import REQUIRED_KEYS, read_ros_map
lazy from goalward.io.scenes.yaml_scene import parse_yaml_scene
lazy from goalward.io.yaml_files import read_yaml

_GEOJSON_SUFFIXES = (".geojson", ".json")
_YAML_SUFFIXES = (".yaml", ".yml")
_MOVINGAI_SUFFIX = ".map"
_MAP_SUFFIXES = (*_YAML_SUFFIXES, _MOVINGAI_SUFFIX)
_WRITABLE_TABLE_SUFFIXES = (".csv", ".tsv", *PARQUET_SUFFIXES)
_TABLE_SUFFIXES = (*_WRITABLE_TABLE_SUFFIXES, *WORKBOOK_SUFFIXES, ".txt")
_MAX_GOAL_TABLE_BYTES = 2_000_000  # a larger table is assumed to hold tracks, and is not opened


@validate_argument_types
def read_scene(
    path: PathLike | None = None,
    *,
    map: PathLike | None = None,
    unknown_free: bool = False,
    encoding: str | None = None,
) -> Scene:
    """Read a scene from a scene file, a map, or one of each.

    Args:
        path: GeoJSON, a table of goals (CSV, a workbook or Parquet), a YAML scene, or a map.
        map: A ROS map (.yaml) or a MovingAI map (.map), to combine with GeoJSON or a table of goals.
        unknown_free: Whether the unknown pixels of a ROS map are free. By default they are blocked.
        encoding: The encoding of text files, such as "cp1250". By default it is detected.

    Returns:
        The scene, in the coordinates of the files.
    """
    with use_encoding(encoding):
        return _read_scene_and_map(path, map, unknown_free)


def _read_scene_and_map(path: PathLike | None, map: PathLike | None, unknown_free: bool) -> Scene:
    if path is None:
        if map is None:
            raise GoalwardError("Pass a scene file, `map`, or both.")
        return Scene(map=read_map(map, unknown_free))

    if _get_suffix(path) in _YAML_SUFFIXES:
        with wrap_read_errors(path) as file_path:
            document = read_yaml(file_path)
            if not _is_ros_map(document):
                if map is not None:
                    raise GoalwardError("a YAML scene is three-dimensional, so it cannot have a map. Omit `map`.")
                return parse_yaml_scene(document, file_path.parent)
    if map is None and _get_suffix(path) in _MAP_SUFFIXES:
        return Scene(map=read_map(path, unknown_free))

    scene = _read_vector_scene(path)
    if map is None:
        return scene
    return scene.with_map(read_map(map, unknown_free))


def read_map(path: PathLike, unknown_free: bool = False) -> OccupancyMap:
    """Return a ROS or MovingAI map. With `unknown_free`, the unknown pixels of a ROS map are free."""
    suffix = _get_suffix(path)
    with wrap_read_errors(path) as file_path:
        if suffix == _MOVINGAI_SUFFIX:
            return read_movingai(file_path)
        if suffix in _YAML_SUFFIXES:
            return read_ros_map(file_path, unknown_free)
        raise GoalwardError("a map is a ROS map's .yaml file (not its image) or a MovingAI .map file.")


def is_scene_file(path: Path) -> bool:
    """Return whether `path` holds a scene and not tracks."""
    suffix = _get_suffix(path)
    if suffix in _GEOJSON_SUFFIXES or suffix in _MAP_SUFFIXES:
        return True
    if suffix not in _TABLE_SUFFIXES or not path.is_file():
        return False
    return path.stat().st_size < _MAX_GOAL_TABLE_BYTES and is_goal_table(path)


def write_scene(scene: Scene, path: PathLike, crs: str | None = None) -> None:
    """Write a scene of discovered goals: as a table if `path` has a table's suffix, or else as GeoJSON in `crs`."""
    if not scene.goals:
        raise GoalwardError(f"{path}: not written, since no place has had two visits.")
    if _get_suffix(path) in _WRITABLE_TABLE_SUFFIXES:
        write_goal_table(scene, path)
    elif scene.dimensions == 2:
        write_geojson(scene, path, crs)
    else:
        raise GoalwardError(
            f"{path}: a GeoJSON scene is planar, but the goals have {scene.dimensions} coordinates. Name a .csv file."
        )


def _get_suffix(path: PathLike) -> str:
    return get_format_suffix(Path(path))


def _is_ros_map(document: Any) -> bool:
    return isinstance(document, dict) and any(key in document for key in REQUIRED_KEYS)


def _read_vector_scene(path: PathLike) -> Scene:
    suffix = _get_suffix(path)
    with wrap_read_errors(path) as file_path:
        if suffix in _GEOJSON_SUFFIXES:
            return read_geojson(file_path)
        if suffix in _TABLE_SUFFIXES:
            return read_goal_table(file_path)
        raise GoalwardError("a scene is GeoJSON (.geojson, .json), a table of goals (.csv, .xlsx, .parquet) or YAML.")
