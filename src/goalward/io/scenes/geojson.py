"""Scenes as GeoJSON, in which each feature has the property "role": floor, obstacle or goal."""

import math
from pathlib import Path

import shapely
from shapely import Geometry

from goalward.frames import resolve_frames
from goalward.io.geojson import Feature, Properties, read_features, write_features
from goalward.scene import Goal, Scene
from goalward.scene.declarations import DeclaredCoordinates
from goalward.scene.shapes import DilatedShape
from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors
from goalward.support.types import PathLike
from goalward.tracks.coordinates import Coordinates

_ROLES_BY_ALIAS = {"floor": "floor", "obstacle": "obstacle", "wall": "obstacle", "goal": "goal"}


def read_geojson(path: Path) -> Scene:
    """Return the scene in a GeoJSON file. The caller adds the path to error messages."""
    features, crs = read_features(path)
    goals = []
    floors = []
    obstacles = []
    for feature in features:
        role = _parse_role(feature)
        radius = _parse_radius(feature)
        if role == "goal":
            goals.append(Goal.at(_parse_goal_name(feature), feature.shape, radius))
        elif role == "floor":
            floors.append(_build_floor(feature.shape, radius))
        else:
            obstacles.append(DilatedShape(((feature.shape, radius),)))
    floor = DilatedShape.from_union(floors)
    return Scene(goals, floor=floor, obstacles=obstacles, declared_coordinates=DeclaredCoordinates(crs=crs))


def read_area(path: Path, coordinates: Coordinates) -> Geometry:
    """Return the union of a GeoJSON file's features, each dilated by its radius, for a scene in `coordinates`."""
    with wrap_read_errors(path):
        features, crs = read_features(path)
        parts = [(feature.shape, _parse_radius(feature)) for feature in features]
        parts = [(shape, radius) for shape, radius in parts if radius or shape.area]
        if not parts:
            raise GoalwardError("the features have no area. Draw polygons, or give points and lines a radius.")
        area = DilatedShape(tuple(parts))
        if not coordinates.is_geographic:
            return area.geometry
        scene = Scene(floor=area, declared_coordinates=DeclaredCoordinates(crs=crs))
        frames = resolve_frames(scene, coordinates)
        assert frames.scene is not None
        return shapely.transform(frames.scene.floor, frames.track_frames[0].from_metres)


def write_geojson(scene: Scene, path: PathLike, crs: str | None = None) -> None:
    """Write the scene in the form that `read_geojson` reads. `crs` defaults to the scene's declared system."""
    features = _list_features(scene.dilated_floor, {"role": "floor"})
    for obstacle in scene.dilated_obstacles:
        features += _list_features(obstacle, {"role": "obstacle"})
    for goal in scene.goals:
        properties: Properties = {"role": "goal", "name": goal.name}
        features += _list_features(goal.dilated_area, properties)
        for centre, radius in zip(goal.centres, goal.radii.tolist(), strict=True):
            features.append((shapely.Point(centre), properties | {"radius": radius}))
    write_features(features, path, crs or scene.declared_coordinates.crs)


def _list_features(area: DilatedShape | None, properties: Properties) -> list[tuple[Geometry, Properties]]:
    if area is None:
        return []
    return [(shape, properties | {"radius": radius} if radius else properties) for shape, radius in area.parts]


def _parse_role(feature: Feature) -> str:
    label, _, properties = feature
    remedy = 'Give it the property "role": "floor", "obstacle" or "goal".'
    if "role" not in properties:
        raise GoalwardError(f"{label} has no role. {remedy}")
    alias = str(properties["role"]).strip().lower()
    if alias not in _ROLES_BY_ALIAS:
        raise GoalwardError(f"{label} has the unknown role {properties['role']!r}. {remedy}")
    return _ROLES_BY_ALIAS[alias]


def _parse_goal_name(feature: Feature) -> str:
    label, _, properties = feature
    if "name" not in properties:
        raise GoalwardError(f'{label} is a goal without a name. Give it the property "name".')
    return str(properties["name"]).strip()


def _parse_radius(feature: Feature) -> float:
    label, _, properties = feature
    try:
        radius = float(properties.get("radius", 0))
    except TypeError, ValueError, OverflowError:
        radius = math.nan
    if not 0 <= radius < math.inf:
        raise GoalwardError(f"{label} has the radius {properties['radius']!r}; expected a number of 0 or more.")
    return radius


def _build_floor(shape: Geometry, radius: float) -> DilatedShape:
    """Return a part of the floor. Lines without a radius stand for the area that they enclose."""
    if shape.area == 0 and radius == 0:
        enclosed_area = shapely.build_area(shape)
        shape = shape if enclosed_area.is_empty else enclosed_area
    return DilatedShape(((shape, radius),))
