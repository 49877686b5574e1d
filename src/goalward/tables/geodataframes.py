"""Conversion of GeoPandas and MovingPandas objects to columns, without importing either library."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from goalward.support.errors import GoalwardError

# The null character keeps these names distinct from the user's columns.
_X_COLUMN = "\0x"
_Y_COLUMN = "\0y"


class FlattenedGeometry(NamedTuple):
    """A geographic table whose geometry column is replaced by coordinate columns."""

    data: Any
    """A pandas data frame or a mapping of columns."""
    crs: Any
    """The coordinate reference system, or None."""
    role_columns: dict[str, str]
    """The column names of the roles that the object determines."""


def is_geographic_table(data: Any) -> bool:
    """Return whether `data` is a GeoDataFrame, or a MovingPandas trajectory or collection."""
    return hasattr(data, "to_point_gdf") or (hasattr(data, "crs") and hasattr(data, "active_geometry_name"))


def flatten_geometry(data: Any) -> FlattenedGeometry:
    """Return one row per point. The vertices of a line become rows that share its index as their id."""
    role_columns = {"x": _X_COLUMN, "y": _Y_COLUMN}
    if hasattr(data, "to_point_gdf"):
        role_columns["id"] = data.get_traj_id_col()
        data = data.to_point_gdf()
    geometries = data.geometry.to_numpy()
    dimensions = shapely.get_dimensions(geometries)
    if (dimensions > 1).any():
        raise GoalwardError("The geometry column has polygons; expected points or lines.")
    if (dimensions == 1).any():
        vertices, row_indices = shapely.get_coordinates(geometries, return_index=True)
        columns = {"id": data.index.to_numpy()[row_indices], _X_COLUMN: vertices[:, 0], _Y_COLUMN: vertices[:, 1]}
        return FlattenedGeometry(columns, data.crs, role_columns)

    table = data.drop(columns=data.geometry.name)
    if table.index.name is None and table.index.dtype.kind == "M":
        table = table.rename_axis("t")
    points = np.where(shapely.is_empty(geometries), None, geometries)
    table = table.assign(**{_X_COLUMN: shapely.get_x(points), _Y_COLUMN: shapely.get_y(points)})
    return FlattenedGeometry(table, data.crs, role_columns)
