"""Output of subgoal events as a table or as GeoJSON."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl
lazy import shapely

from goalward.support.types import PathLike
from goalward.tables.files import GEOJSON_SUFFIXES
from goalward.tables.output import write_tables
lazy from goalward.io.geojson import write_features


def write_events(tables: Iterable[pl.DataFrame], path: PathLike | None, crs: str | None = None) -> None:
    """Write tables of subgoal events as GeoJSON points if `path` has that suffix, and otherwise with `write_tables`.

    Each table has the columns id and t, then the coordinates, then probability and any others. `crs` is the
    projected system of the coordinates, if any.
    """
    if path is None or Path(path).suffix.lower() not in GEOJSON_SUFFIXES:
        write_tables(tables, path)
        return
    events = pl.concat(tables)
    coordinate_columns = events.columns[2 : events.columns.index("probability")]
    point_columns = coordinate_columns[:3]
    points = shapely.points(events.select(point_columns).to_numpy())
    properties = events.drop(point_columns).to_dicts()
    write_features(list(zip(points, properties, strict=True)), path, crs)
