"""The JSON data of the report's page, which assets/data.js decodes.

Arrays are little-endian and in base64. Positions are relative to an origin, and times to the start of their track,
so that float32 represents them accurately. An `offsets` array gives each track's first record.
"""

import base64
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
import shapely
from PIL import Image

from goalward.evaluate.goals import GoalScores
from goalward.plots.style import get_goal_colours
from goalward.reports.content import ReportContent
from goalward.reports.forecasts import compute_elapsed_times
from goalward.scene import Goal, OccupancyMap, Scene
from goalward.scene.shapes import split_into_simple_parts
from goalward.support.types import Array

type JsonObject = dict[str, Any]

MAX_SAMPLES = 350_000
_MAX_SAMPLE_BYTES = 9_000_000
_BYTES_PER_SAMPLE = 13  # t, x and y as float32 and the belief in `other`; each goal adds one
_BELIEF_SCALE = 255  # the stored value of probability 1
_MAX_QUANTISED_DISPLACEMENT = 32_000  # fits int16
_BOUNDS_QUANTILES = (0.001, 0.999)  # keeps outliers out of the initial view
_COORDINATE_DECIMALS = 4
_MAX_MAP_PIXELS = 2048  # along either side
_WALL_GREY_LEVEL = 88

_FLOAT64 = "<f8"
_FLOAT32 = "<f4"
_UINT32 = "<u4"
_INT16 = "<i2"
_UINT8 = "u1"


def build_payload(content: ReportContent, notes: list[str]) -> JsonObject:
    """Return the page's data. A large recording is subsampled, which adds a note."""
    tracks = content.tracks
    goal_count = len(content.scene.goals)
    sample_count = len(content.positions)
    stride = sample_count // min(MAX_SAMPLES, _MAX_SAMPLE_BYTES // (_BYTES_PER_SAMPLE + goal_count)) + 1
    if stride > 1:
        notes = [*notes, f"The page draws one sample in {stride}. Its results come from all of them."]
    endpoint_rows = np.append(tracks.offsets[:-1], tracks.offsets[1:] - 1)
    rows = np.union1d(np.arange(0, sample_count, stride), endpoint_rows)

    bounds = _compute_bounds(content.positions[rows, :2], content.scene)
    origin = bounds.mean(axis=0)
    points = content.positions[:, :2] - origin
    elapsed_times = compute_elapsed_times(tracks)
    return {
        "notes": notes,
        "sampleCount": sample_count,
        "hasTimes": tracks.is_timed,
        "hasDiscoveredGoals": content.has_discovered_goals,
        "bounds": (bounds - origin).ravel().tolist(),
        "goalColours": np.rint(255 * get_goal_colours(goal_count)).tolist(),
        "scene": _encode_scene(content.scene, origin),
        "tracks": {
            "ids": tracks.ids.cast(pl.String).to_list(),
            "startLabels": tracks.raw_timestamps.gather(tracks.offsets[:-1]).cast(pl.String).to_list(),
            "startTimes": _encode_array(tracks.t[tracks.offsets[:-1]], _FLOAT64),
            **_encode_rows(rows, tracks.offsets, elapsed_times, points),
        },
        "beliefs": _encode_beliefs(content.beliefs, rows),
        "forecasts": _encode_forecasts(content, elapsed_times, points),
        "subgoals": {
            "probabilities": _encode_array(content.events.probability, _FLOAT32),
            **_encode_rows(content.events.row, tracks.offsets, elapsed_times, points),
        },
        "visits": _encode_visits(content, elapsed_times),
        "flows": _encode_flows(content.flow_counts),
        "scores": _encode_scores(content.scores),
    }


def _compute_bounds(points: Array, scene: Scene) -> Array:
    """Return the corners [lower and upper, axis] of a box around the scene and nearly all `points`."""
    corners = np.quantile(points, _BOUNDS_QUANTILES, axis=0)
    if not scene.outline.is_empty:
        corners = np.vstack([corners, np.reshape(scene.outline.bounds, (2, 2))])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def _encode_array(values: Array, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(values, dtype).data).decode()


def _encode_rows(rows: Array, track_offsets: Array, elapsed_times: Array, points: Array) -> JsonObject:
    """Return the times and the positions of the ascending `rows`, with each track's offset into them."""
    return {
        "offsets": _encode_array(rows.searchsorted(track_offsets), _UINT32),
        "times": _encode_array(elapsed_times[rows], _FLOAT32),
        "positions": _encode_array(points[rows], _FLOAT32),
    }


def _encode_beliefs(beliefs: Array | None, rows: Array) -> str | None:
    if beliefs is None:
        return None
    return _encode_array(np.rint(_BELIEF_SCALE * beliefs[rows]), _UINT8)


def _encode_forecasts(content: ReportContent, elapsed_times: Array, points: Array) -> JsonObject | None:
    """Quantise each path as displacements from the position at which the forecast is made."""
    forecasts = content.forecasts
    if forecasts is None:
        return None
    displacements = forecasts.paths - content.positions[forecasts.rows, None, None, :2]
    resolution = float(np.abs(displacements).max()) / _MAX_QUANTISED_DISPLACEMENT or 1.0
    _, path_count, step_count, _ = displacements.shape
    return {
        **_encode_rows(forecasts.rows, content.tracks.offsets, elapsed_times, points),
        "displacements": _encode_array(np.rint(displacements / resolution), _INT16),
        "resolution": resolution,
        "pathCount": path_count,
        "stepCount": step_count,
        "horizon": forecasts.horizon,
    }


def _encode_visits(content: ReportContent, elapsed_times: Array) -> JsonObject:
    visits = content.visits
    return {
        "trackIndices": _encode_array(content.tracks.track_indices[visits.first_row], _UINT32),
        "goalIndices": _encode_array(visits.goal, _UINT32),
        "startTimes": _encode_array(elapsed_times[visits.first_row], _FLOAT32),
        "endTimes": _encode_array(elapsed_times[visits.last_row], _FLOAT32),
        "probabilities": _encode_array(visits.probability, _FLOAT32),
    }


def _encode_flows(flow_counts: Array) -> list[JsonObject]:
    return [
        {"from": origin, "to": destination, "count": int(flow_counts[origin, destination])}
        for origin, destination in np.argwhere(flow_counts).tolist()
    ]


def _encode_scores(scores: GoalScores | None) -> JsonObject | None:
    if scores is None:
        return None
    return {
        "legCount": scores.legs,
        "top1": scores.top1,
        "brier": scores.brier,
        "calibrationError": scores.calibration_error,
        "reliabilityBins": scores.reliability.select(
            "count", "accuracy", confidence="predicted_probability"
        ).to_dicts(),
    }


def _encode_scene(scene: Scene, origin: Array) -> JsonObject:
    solid_footprints = [shapely.box(*solid.bounds[:, :2].ravel()) for solid in scene.solids]
    return {
        "floor": [] if scene.floor is None else _encode_shapes([scene.floor], origin),
        "obstacles": _encode_shapes([*scene.obstacles, *solid_footprints], origin),
        "goals": [_encode_goal(goal, origin) for goal in scene.goals],
        "map": None if scene.map is None else _encode_occupancy_map(scene.map, origin),
    }


def _encode_goal(goal: Goal, origin: Array) -> JsonObject:
    return {
        "name": goal.name,
        "centre": (goal.centre[:2] - origin).tolist(),
        "shapes": _encode_shapes(goal.regions, origin),
    }


def _encode_shapes(geometries: Iterable[shapely.Geometry], origin: Array) -> list[JsonObject]:
    """Return a list of rings for each polygon, line or point in `geometries`."""
    shapes = []
    for geometry in geometries:
        for part in split_into_simple_parts(geometry):
            rings = shapely.get_rings(part) if part.geom_type == "Polygon" else [part]
            coordinates = [(shapely.get_coordinates(ring) - origin).round(_COORDINATE_DECIMALS) for ring in rings]
            shapes.append({"isFilled": part.area > 0, "rings": [ring.tolist() for ring in coordinates]})
    return shapes


def _encode_occupancy_map(occupancy_map: OccupancyMap, origin: Array) -> JsonObject:
    """Encode the map as a PNG image whose free pixels are transparent, and whose first row has the lowest y."""
    reduction_factor = max(occupancy_map.blocked.shape) // _MAX_MAP_PIXELS + 1
    alpha_channel = Image.fromarray(occupancy_map.blocked.astype(np.uint8) * 255).reduce(reduction_factor)
    image = Image.new("L", alpha_channel.size, _WALL_GREY_LEVEL).convert("LA")
    image.putalpha(alpha_channel)
    buffer = io.BytesIO()
    image.save(buffer, "png")
    row_count, column_count = occupancy_map.blocked.shape
    return {
        "png": base64.b64encode(buffer.getvalue()).decode(),
        "origin": (occupancy_map.origin - origin).tolist(),
        "yaw": occupancy_map.yaw,
        "size": (np.array([column_count, row_count]) * occupancy_map.resolution).tolist(),
    }
