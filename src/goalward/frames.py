"""Conversion between the user's coordinates and the metres that the models work in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
lazy import pyproj

from goalward.scene import Scene
from goalward.support.errors import GoalwardError, logger
from goalward.support.types import Array
from goalward.tables.columns import match_joint_columns
from goalward.tracks import Tracks
from goalward.tracks.coordinates import DEGREES, Coordinates

_METRES = Coordinates()
_REGION_SIZE_DEGREES = 5  # without a scene, the tracks in each square of this side share one projection
_JACOBIAN_STEP = 0.5
_JACOBIAN_STEP_DEGREES = 1e-5
_UNIT_TEST_SAMPLE_COUNT = 1000
_MIN_OFFSET_IN_SCENE_RADII = 0.25

Units = str | Coordinates


@dataclass(frozen=True)
class Frame:
    """A coordinate system. Geographic ones are projected azimuthal-equidistantly about `centre` (lon, lat)."""

    coordinates: Coordinates = _METRES
    centre: tuple[float, float] | None = None

    @classmethod
    def from_points(cls, coordinates: Coordinates, points: Array) -> Frame:
        """Return the frame for `coordinates`, centred on the mean of `points` [point, axis] if it is geographic."""
        if not coordinates.is_geographic:
            return cls(coordinates)
        degrees = coordinates.to_canonical(points)[:, :2]
        if not (np.abs(degrees) <= (360, 90)).all():
            raise GoalwardError(f"The tracks are in {coordinates}, but the scene is not. Use one frame for both.")
        if not len(points):
            raise GoalwardError("Live geographic positions need a scene, which fixes the centre of the projection.")
        lon, lat = np.radians(degrees.T)
        x, y, z = np.mean([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
        centre_lon = np.degrees(np.arctan2(y, x))
        centre_lat = np.degrees(np.arctan2(z, np.hypot(x, y)))
        return cls(coordinates, (float(centre_lon), float(centre_lat)))

    @cached_property
    def _projection(self) -> Any:
        assert self.centre is not None
        return pyproj.Proj(proj="aeqd", lon_0=self.centre[0], lat_0=self.centre[1], ellps="WGS84")

    @cached_property
    def is_metres(self) -> bool:
        """Whether the conversion is the identity."""
        return self.coordinates == _METRES

    @property
    def metres_per_unit(self) -> float:
        """The factor that converts a radius or a speed."""
        return self.coordinates.metres_per_unit

    def to_metres(self, points: Array) -> Array:
        """Convert `points` [point, axis] from this frame to metres."""
        if not self.is_metres:
            points = self.coordinates.to_canonical(points)
        if self.centre is not None:
            points = np.column_stack(self._projection(points[:, 0], points[:, 1]))
        return points

    def from_metres(self, points: Array) -> Array:
        """Convert `points` [..., axis] from metres to this frame."""
        if self.is_metres and self.centre is None:
            return points
        rows = points.reshape(-1, points.shape[-1])
        if self.centre is not None:
            rows = np.column_stack(self._projection(rows[:, 0], rows[:, 1], inverse=True))
        rows = self.coordinates.from_canonical(rows)
        return rows.reshape(*points.shape[:-1], rows.shape[-1])

    def reproject_point(self, point: tuple[float, float], centre: tuple[float, float] | None) -> tuple[float, float]:
        """Convert a point in metres from the projection about `centre` to this frame's projection."""
        if centre is None or self.centre is None:
            return point
        return self._projection(*Frame(self.coordinates, centre)._projection(*point, inverse=True))

    def compute_jacobians(self, points: Array) -> Array:
        """Return the derivatives [point, metric axis, axis] of `to_metres` at `points` [point, axis]."""
        step = _JACOBIAN_STEP_DEGREES if self.coordinates.units == DEGREES else _JACOBIAN_STEP
        offsets = step * np.eye(points.shape[1])
        columns = [self.to_metres(points + offset) - self.to_metres(points - offset) for offset in offsets]
        return np.stack(columns, axis=2) / (2 * step)

    def compute_local_scale(self, points: Array) -> float:
        """Return the metres per unit near `points`. A pixel's size depends on its position in the image."""
        if self.coordinates.homography is None or not len(points):
            return self.metres_per_unit
        origin, x_step, y_step = self.to_metres(points[:, :2].mean(0) + np.array([[0, 0], [1, 0], [0, 1]]))
        return float(abs(np.linalg.det([x_step - origin, y_step - origin])) ** 0.5)

    def convert_scene(self, scene: Scene) -> Scene:
        """Return `scene`, which is drawn in this frame, in metres."""
        if self.is_metres:
            return scene
        if scene.declared_coordinates.has_metric_radii:
            return scene.apply_transform(self.to_metres, lambda _: 1.0)
        return scene.apply_transform(self.to_metres, self.compute_local_scale)


class ResolvedFrames(NamedTuple):
    """A scene and tracks in one metric frame, with the frames that convert results back."""

    scene: Scene | None
    """In metres."""
    scene_frame: Frame
    """The scene's own coordinates."""
    track_frames: list[Frame]
    """The tracks' coordinates: one frame, or one per region for geographic tracks without a scene."""
    frame_indices: Array
    """Per track, its index in `track_frames`."""
    positions: Array
    """[sample, axis] in metres, with the scene's number of axes; for a robot, its joint values."""


def resolve_frames(
    scene: Scene | None, source: Tracks | Coordinates, scene_units: Units | None = None
) -> ResolvedFrames:
    """Convert a scene and tracks to one metric frame.

    Args:
        scene: The scene in its own coordinates. It may be None only if `source` is tracks.
        source: Recorded tracks, or the coordinates in which live positions will arrive.
        scene_units: The scene's coordinates. By default they are inferred from the scene and `source`.
    """
    if isinstance(source, Coordinates):
        assert scene is not None
        metric_scene, scene_frame, frame = _resolve_scene(scene, source, scene_units)
        return ResolvedFrames(
            metric_scene, scene_frame, [frame], np.zeros(0, np.int64), np.empty((0, scene.state_size))
        )
    if scene is None:
        return _resolve_tracks_without_scene(source)
    if scene.robot is None and len(source.axes) < scene.dimensions:
        raise GoalwardError(f"The goals have {scene.dimensions} coordinates, the tracks only {len(source.axes)}.")
    if scene_units is None:
        scene_units = _infer_scene_units(scene, source)
    metric_scene, scene_frame, frame = _resolve_scene(scene, source.coordinates, scene_units)
    if scene.robot is None:
        positions = frame.to_metres(source.positions[:, : scene.dimensions])
    else:
        column_names = match_joint_columns(source.axes, scene.joints)
        positions = source.positions[:, [source.axes.index(column_names[joint]) for joint in scene.joints]]
    frame_indices = np.zeros(len(source), np.int64)
    return ResolvedFrames(metric_scene, scene_frame, [frame], frame_indices, np.ascontiguousarray(positions))


def resolve_scene_coordinates(scene: Scene | None, tracks: Tracks, scene_units: Units | None) -> Coordinates:
    """Return the coordinates of `scene` and of the goals that are discovered in it from `tracks`."""
    if scene is None or scene.outline.is_empty:
        return tracks.coordinates
    if scene_units is None:
        scene_units = _infer_scene_units(scene, tracks)
    return _select_scene_coordinates(scene, tracks.coordinates, scene_units)


def _resolve_scene(scene: Scene, coordinates: Coordinates, scene_units: Units | None) -> tuple[Scene, Frame, Frame]:
    """Return the scene in metres, the scene's frame, and the frame of positions in `coordinates`."""
    scene_coordinates = _select_scene_coordinates(scene, coordinates, scene_units)
    if scene_coordinates.is_geographic != coordinates.is_geographic:
        raise GoalwardError(
            "The scene and the tracks must both be in longitude and latitude or a `crs`, or neither, but the scene is "
            f"in {scene_coordinates} and the tracks are in {coordinates}. Pass `units` or `crs` if that is wrong."
        )
    metric_scene, scene_frame = _convert_scene_cached(scene, scene_coordinates)
    return metric_scene, scene_frame, Frame(coordinates, scene_frame.centre)


def _select_scene_coordinates(scene: Scene, coordinates: Coordinates, scene_units: Units | None) -> Coordinates:
    """Return the coordinates of a scene beside positions in `coordinates`."""
    declared = scene.declared_coordinates
    # A table's columns in a unit of length have been converted to metres, which may be those of the tracks' `crs`.
    if declared.units == "m" and coordinates.is_projected:
        if coordinates.metres_per_unit != 1:
            raise GoalwardError(f"{coordinates} is not in metres, so remove the unit from the goals' column names.")
        return coordinates
    if declared.units == coordinates.units == DEGREES:
        return coordinates  # a table's lon and lat state no datum
    if declared.units is not None:
        return Coordinates(declared.units)
    if scene_units is not None:
        return Coordinates.from_options(scene_units)
    could_be_degrees = coordinates.is_geographic and (np.abs(scene.vertices) <= (180, 90)).all()
    if declared.crs is not None and coordinates.is_geographic:
        declared_system = Coordinates.from_options(crs=declared.crs)
        if declared_system.is_projected or could_be_degrees:  # GIS programs label unreferenced numbers as WGS 84
            return declared_system
    if coordinates.is_projected and could_be_degrees:
        return Coordinates(DEGREES)
    if scene.map is not None and not coordinates.is_geographic:
        return _METRES
    return coordinates


def _convert_scene_cached(scene: Scene, coordinates: Coordinates) -> tuple[Scene, Frame]:
    if coordinates == _METRES:
        return scene, Frame()
    if scene.robot is not None:
        raise GoalwardError("A scene with a robot is in metres and radians, as its URDF is. Omit `units`.")
    if coordinates.is_geographic and scene.map is not None:
        raise GoalwardError("A map has no longitude and latitude. Give the tracks in the map's frame.")
    cache = scene.cache.setdefault("units", {})
    if coordinates not in cache:
        frame = Frame.from_points(coordinates, scene.vertices)
        cache[coordinates] = frame.convert_scene(scene), frame
    return cache[coordinates]


def _infer_scene_units(scene: Scene, tracks: Tracks) -> Units | None:
    """Return the scene's units as far as the tracks determine them."""
    if tracks.is_geographic or scene.declared_coordinates.units is not None:
        return None
    if tracks.coordinates != _METRES and scene.robot is None and _is_scene_in_metres(scene, tracks):
        logger.info(f"The scene is taken to be in metres and the tracks in {tracks.coordinates}; see `scene_units`.")
        return _METRES
    return tracks.coordinates


def _is_scene_in_metres(scene: Scene, tracks: Tracks) -> bool:
    """Return whether the tracks lie closer to the scene once they alone are converted to metres."""
    if scene.map is not None or scene.outline.is_empty:
        return scene.map is not None
    frame = Frame(tracks.coordinates)
    points = tracks.positions[:: len(tracks.t) // _UNIT_TEST_SAMPLE_COUNT + 1, :2]
    unconverted_offset = shapely.distance(scene.outline, shapely.points(points)).mean()
    converted_offset = shapely.distance(scene.outline, shapely.points(frame.to_metres(points))).mean()
    if frame.compute_local_scale(points) > 1:
        return converted_offset <= unconverted_offset
    # Shrinking tracks toward the origin can move them into any scene, so they must also have been far outside it.
    min_offset = _MIN_OFFSET_IN_SCENE_RADII * shapely.minimum_bounding_radius(scene.outline)
    return converted_offset < unconverted_offset and unconverted_offset > min_offset


def _resolve_tracks_without_scene(tracks: Tracks) -> ResolvedFrames:
    positions = tracks.positions
    if tracks.axes[-1] == "z" and not np.isfinite(positions[:, 2]).all():
        logger.warning("Some samples have no z, so z is ignored.")
        positions = positions[:, :2]
    if not tracks.is_geographic:
        frame = Frame(tracks.coordinates)
        metres = np.ascontiguousarray(frame.to_metres(positions))
        return ResolvedFrames(None, Frame(), [frame], np.zeros(len(tracks), np.int64), metres)

    midpoints = tracks.positions[(tracks.offsets[:-1] + tracks.offsets[1:]) // 2, :2]
    regions = tracks.coordinates.to_canonical(midpoints) // _REGION_SIZE_DEGREES
    frame_indices = np.unique(regions, axis=0, return_inverse=True)[1].ravel()
    rows_by_region = np.argsort(frame_indices[tracks.track_indices], kind="stable")
    region_ends = np.bincount(frame_indices, np.diff(tracks.offsets)).cumsum().astype(int)
    frames = []
    metres = np.empty((len(positions), 2))
    for frame_index, rows in enumerate(np.split(rows_by_region, region_ends[:-1])):
        frames.append(Frame.from_points(tracks.coordinates, midpoints[frame_indices == frame_index]))
        metres[rows] = frames[-1].to_metres(positions[rows])
    return ResolvedFrames(None, Frame(), frames, frame_indices, metres)
