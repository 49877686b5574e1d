"""ROS occupancy maps: a YAML file and an image, interpreted as by Nav2's map server."""

import math
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from PIL import Image

from goalward.io.yaml_files import read_yaml
from goalward.scene import OccupancyMap
from goalward.scene.occupancy_map import MAX_MAP_PIXELS
from goalward.support.errors import GoalwardError, logger
from goalward.support.text import format_count, join_quoted
from goalward.support.types import Array

REQUIRED_KEYS = ("image", "resolution", "origin")

_DEFAULT_SETTINGS = {"mode": "trinary", "negate": 0, "free_thresh": 0.196, "occupied_thresh": 0.65}
_MODES = ("trinary", "scale", "raw")
_BOOLEANS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_MAX_8_BIT = 255
_MAX_16_BIT = 65535
_SAVED_UNKNOWN_INTENSITY = 205  # the grey that map savers write for an unknown cell
_MAX_FREE_PERCENT = 50  # a known cell is blocked if it is more probably occupied than free


class _OccupancyRule(NamedTuple):
    """The settings that classify a pixel by its intensity."""

    mode: str
    is_negated: bool
    free_threshold: float
    """A pixel whose occupancy is below this is free."""
    occupied_threshold: float
    """A pixel whose occupancy is above this is occupied. One in between is unknown in the trinary mode."""


class _GreyImage(NamedTuple):
    """An image as integer intensities."""

    intensities: Array
    """[row, column], with row 0 at the top."""
    max_intensity: int
    """The intensity of white."""
    is_opaque: Array | None = None
    """[row, column], or None if the image's mode has no transparency."""


def read_ros_map(path: Path, unknown_free: bool) -> OccupancyMap:
    """Return the map that a YAML file describes. With `unknown_free`, unknown and transparent pixels are free."""
    document = read_yaml(path)
    for key in REQUIRED_KEYS:
        if not isinstance(document, dict) or key not in document:
            raise GoalwardError(f"a ROS map needs the key {key!r}, and this file does not have it.")
    settings = _DEFAULT_SETTINGS | document
    x, y, yaw = _parse_origin(settings["origin"])
    rule = _parse_occupancy_rule(settings)
    resolution = _parse_number("resolution", settings["resolution"])

    image = _read_image(path.parent / str(settings["image"]))
    is_free = _classify_intensities(image.max_intensity, rule, unknown_free)
    blocked = ~is_free[image.intensities]
    if rule.mode == "trinary" and not unknown_free:
        _report_free_grey_pixels(image, is_free, rule)
    if image.is_opaque is not None and rule.mode != "raw":
        blocked[~image.is_opaque] = not unknown_free
    return OccupancyMap(blocked[::-1], resolution, (x, y), yaw)


def _parse_origin(origin: Any) -> tuple[float, float, float]:
    if not isinstance(origin, list) or len(origin) not in (2, 3):
        raise GoalwardError(f"'origin' must be [x, y, yaw], got {origin!r}.")
    values = [_parse_number("origin", value) for value in origin]
    has_yaw = len(values) == 3 and not math.isnan(values[2])  # some SLAM programs write a yaw of -nan
    return values[0], values[1], values[2] if has_yaw else 0.0


def _parse_occupancy_rule(settings: dict[str, Any]) -> _OccupancyRule:
    mode = str(settings["mode"]).lower()
    if mode not in _MODES:
        raise GoalwardError(f"'mode' must be one of {join_quoted(_MODES)}, got {settings['mode']!r}.")
    is_negated = _BOOLEANS.get(str(settings["negate"]).lower())
    if is_negated is None:
        raise GoalwardError(f"'negate' must be 0 or 1, got {settings['negate']!r}.")
    free_threshold = _parse_threshold("free_thresh", settings["free_thresh"])
    occupied_threshold = _parse_threshold("occupied_thresh", settings["occupied_thresh"])
    return _OccupancyRule(mode, is_negated, free_threshold, occupied_threshold)


def _parse_threshold(key: str, value: Any) -> float:
    threshold = _parse_number(key, value)
    if not 0 <= threshold <= 1:
        raise GoalwardError(f"{key!r} must be between 0 and 1, got {threshold:g}.")
    return threshold


def _parse_number(key: str, value: Any) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        raise GoalwardError(f"{key!r} must be a number, got {value!r}.") from None


def _classify_intensities(max_intensity: int, rule: _OccupancyRule, unknown_free: bool) -> Array:
    """Return, for each intensity from 0 to `max_intensity`, whether a pixel with that intensity is free."""
    brightness = np.arange(max_intensity + 1) / max_intensity
    if rule.mode == "raw":
        percent = np.round(brightness * _MAX_8_BIT)  # a value above 100 is unknown
        return np.where(percent > 100, unknown_free, percent <= _MAX_FREE_PERCENT)
    occupancy = brightness if rule.is_negated else 1 - brightness
    is_occupied = occupancy > rule.occupied_threshold
    if rule.mode == "scale":
        # The range between the thresholds maps linearly to 0 to 100 percent.
        max_free_occupancy = np.interp(_MAX_FREE_PERCENT, (0, 100), (rule.free_threshold, rule.occupied_threshold))
        return ~is_occupied & (occupancy <= max_free_occupancy)
    return ~is_occupied & (unknown_free | (occupancy < rule.free_threshold))


def _report_free_grey_pixels(image: _GreyImage, is_free: Array, rule: _OccupancyRule) -> None:
    """Log a warning if `free_thresh` frees the grey that denotes unknown cells, as some ROS 2 map savers set it."""
    grey_intensity = _SAVED_UNKNOWN_INTENSITY * image.max_intensity // _MAX_8_BIT
    if rule.is_negated or not is_free[grey_intensity]:
        return
    pixel_count = np.count_nonzero(image.intensities == grey_intensity)
    if pixel_count:
        logger.warning(
            f"The map's free_thresh of {rule.free_threshold:g} frees {format_count(int(pixel_count), 'pixel')} of grey "
            f"{_SAVED_UNKNOWN_INTENSITY}, which map savers write for unknown cells. To block them, set free_thresh to "
            f"{_DEFAULT_SETTINGS['free_thresh']} in its YAML file."
        )


def _read_image(path: Path) -> _GreyImage:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            pixel_count = image.width * image.height
            if pixel_count > MAX_MAP_PIXELS:
                raise Image.DecompressionBombError(f"it has {pixel_count:,} pixels; the limit is {MAX_MAP_PIXELS:,}")
            return _convert_to_grey(image)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise GoalwardError(f"its image {path} cannot be read: {reason}. The path is relative to the YAML.") from None


def _convert_to_grey(image: Image.Image) -> _GreyImage:
    if image.mode.startswith("I"):
        return _GreyImage(np.asarray(image).clip(0, _MAX_16_BIT), _MAX_16_BIT)
    if image.mode == "L" and not image.has_transparency_data:
        return _GreyImage(np.asarray(image), _MAX_8_BIT)
    rgba = np.asarray(image.convert("RGBA"))
    channel_sums = rgba[..., :3].sum(2, dtype=np.uint16)
    return _GreyImage(channel_sums, 3 * _MAX_8_BIT, rgba[..., 3] == _MAX_8_BIT)
