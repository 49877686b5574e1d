"""GeoJSON documents: features, their properties, and the `crs` member of the 2008 specification, which GDAL uses."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import shapely
from shapely import Geometry
lazy import pyproj

from goalward.io.text_files import read_decoded_text
from goalward.scene.shapes import validate_shape
from goalward.support.errors import GoalwardError, logger
from goalward.support.files import write_atomically
from goalward.support.text import format_count
from goalward.support.types import PathLike

type Properties = dict[str, Any]

_MAX_LISTED_FEATURE_COUNT = 5


class Feature(NamedTuple):
    """A feature that has a geometry."""

    label: str
    """Its name in messages, such as "Feature 1"."""
    shape: Geometry
    properties: Properties
    """The non-empty ones, with lowercase keys."""


def read_features(path: Path) -> tuple[list[Feature], str | None]:
    """Return the features that have a geometry, and the system that the file declares, if any.

    The caller adds the path to error messages.
    """
    text = read_decoded_text(path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise GoalwardError(f"this is not valid JSON: {error}.") from None
    members = None
    if isinstance(document, dict):
        members = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(members, list):
        raise GoalwardError("this is not a GeoJSON FeatureCollection.")
    features = _parse_features(members)
    if document.get("crs") is None:
        return features, None
    return features, _parse_crs(document["crs"]).to_wkt()


def write_features(features: Iterable[tuple[Geometry, Properties]], path: PathLike, crs: str | None = None) -> None:
    """Write (geometry, properties) pairs as a FeatureCollection with one feature per line.

    `crs` is declared in the file, since readers otherwise assume WGS 84.
    """
    lines = []
    for shape, properties in features:
        feature = {"type": "Feature", "properties": properties, "geometry": shape.__geo_interface__}
        lines.append(json.dumps(feature, default=str))
    crs_member = "" if crs is None else f'"crs": {json.dumps(_format_crs(crs))}, '
    text = '{"type": "FeatureCollection", ' + crs_member + '"features": [\n' + ",\n".join(lines) + "\n]}\n"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8")


def _parse_features(members: list[Any]) -> list[Feature]:
    features = []
    unlocated_labels = []
    for number, member in enumerate(members, 1):
        label = f"Feature {number}"
        try:
            geometry = member["geometry"]
            shape = None if geometry is None else shapely.geometry.shape(geometry)
        except (
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            OverflowError,
            shapely.errors.ShapelyError,
        ) as error:
            raise GoalwardError(f"{label} has no usable geometry ({error}).") from None
        if shape is None or shape.is_empty:
            unlocated_labels.append(label)
        else:
            features.append(Feature(label, validate_shape(shape, label), _get_properties(member)))
    if unlocated_labels:
        listed_labels = ", ".join(unlocated_labels[:_MAX_LISTED_FEATURE_COUNT])
        if len(unlocated_labels) > _MAX_LISTED_FEATURE_COUNT:
            listed_labels += ", ..."
        logger.warning(f"Skipped {format_count(len(unlocated_labels), 'feature')} with no geometry: {listed_labels}.")
    return features


def _get_properties(member: dict[str, Any]) -> Properties:
    if not isinstance(member.get("properties"), dict):
        return {}
    return {key.strip().lower(): value for key, value in member["properties"].items() if value not in (None, "")}


def _parse_crs(member: Any) -> pyproj.CRS:
    """Return the system of a `crs` member, which has a name or, in drafts of the specification, an EPSG code."""
    try:
        properties = member["properties"]
        system = pyproj.CRS.from_user_input(properties.get("name") or properties["code"])
        if system.is_projected or system.is_geographic:
            return system
    except KeyError, TypeError, AttributeError, pyproj.exceptions.CRSError:
        pass
    raise GoalwardError(
        f'its "crs" member names no known projected or geographic system: {json.dumps(member)[:200]}. '
        "Export the file in longitude and latitude, or remove that member."
    )


def _format_crs(crs: str) -> dict[str, Any]:
    system = pyproj.CRS.from_user_input(crs)
    authority = system.to_authority(min_confidence=100)
    name = system.to_wkt() if authority is None else "urn:ogc:def:crs:{}::{}".format(*authority)
    return {"type": "name", "properties": {"name": name}}
