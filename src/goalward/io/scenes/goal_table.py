"""Goals as a table with the columns name, x, y[, z] and radius."""

from pathlib import Path

import polars as pl

from goalward.scene import Goal, Scene
from goalward.scene.declarations import DeclaredCoordinates
from goalward.scene.scene import MAX_GOALS
from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.support.types import PathLike
from goalward.tables.columns import (
    AXIS_ROLES,
    GEOGRAPHIC_ROLES,
    METRES_PER_UNIT,
    TRACK_ROLES,
    match_columns,
    parse_header_unit,
    select_position_roles,
)
from goalward.tables.files import read_table
from goalward.tables.numbers import parse_numbers
from goalward.tables.output import write_table
from goalward.tracks.coordinates import DEGREES

MAX_ROWS = 10 * MAX_GOALS

_GOAL_ROLES = {"name": ("name", "goal", "label", "place"), **AXIS_ROLES, **GEOGRAPHIC_ROLES, "radius": ("radius", "r")}


def is_goal_table(path: Path) -> bool:
    """Return whether the file is a table with a name column and no time column."""
    try:
        table, _ = read_table(path, _GOAL_ROLES)
        columns_by_role = match_columns(table.columns, {**TRACK_ROLES, **_GOAL_ROLES})
    except GoalwardError, UnicodeDecodeError:
        return False
    return "name" in columns_by_role and columns_by_role.keys().isdisjoint({"t", "frame"})


def read_goal_table(path: Path) -> Scene:
    """Return a scene with one ball per row. The caller adds the path to error messages."""
    table, locate_row = read_table(path, _GOAL_ROLES)
    columns_by_role = match_columns(table.columns, _GOAL_ROLES)
    position_roles = select_position_roles(columns_by_role, table.columns)
    if "name" not in columns_by_role:
        raise GoalwardError(
            f"There is no name column among: {join_quoted(table.columns)}. A table of goals has name,x,y,radius. "
            "If these are tracks, the scene goes first."
        )
    if len(table) > MAX_ROWS:
        raise GoalwardError(f"There are {len(table):,} rows; the limit for a table of goals is {MAX_ROWS:,}.")

    numeric_names = [columns_by_role[role] for role in (*position_roles, "radius") if role in columns_by_role]
    units = [parse_header_unit(name) for name in numeric_names]
    position_unit = _select_position_unit(position_roles, units)
    columns = parse_numbers([table[name] for name in numeric_names], locate_row)
    # A column without a unit has that of the positions.
    factors = [METRES_PER_UNIT.get(unit or position_unit or "m", 1) for unit in units]
    coordinates = [column * factor for column, factor in zip(columns, factors, strict=True)]
    radii = coordinates.pop() if "radius" in columns_by_role else [None] * len(table)
    has_empty_z = len(coordinates) == 3 and coordinates[2].null_count() == len(table)
    if has_empty_z:
        coordinates.pop()
    names = table[columns_by_role["name"]].cast(pl.String).fill_null("").str.strip_chars()

    goals = []
    for row_index, (name, radius, *position) in enumerate(zip(names, radii, *coordinates, strict=True)):
        is_blank_row = not name and all(value is None for value in (radius, *position))
        if is_blank_row:
            continue
        try:
            goals.append(Goal.at(name, position, radius or 0.0))
        except GoalwardError as error:
            raise GoalwardError(f"In {locate_row(row_index)}: {error}") from None
    declared_coordinates = DeclaredCoordinates(
        units="m" if position_unit in METRES_PER_UNIT else position_unit,
        has_metric_radii="radius" in columns_by_role and units[-1] in METRES_PER_UNIT,
    )
    return Scene(goals, declared_coordinates=declared_coordinates)


def write_goal_table(scene: Scene, path: PathLike) -> None:
    """Write one row per ball of the scene's goals."""
    rows = []
    for goal in scene.goals:
        for centre, radius in zip(goal.centres.tolist(), goal.radii.tolist(), strict=True):
            rows.append((goal.name, *centre, radius))
    column_names = ["name", *"xyz"[: scene.dimensions], "radius"]
    write_table(pl.DataFrame(rows, column_names, orient="row"), path)


def _select_position_unit(position_roles: list[str], units: list[str | None]) -> str | None:
    """Return "degrees", or the first unit of length in the names of the position columns, or None."""
    if position_roles[0] == "lon":
        return DEGREES
    return next((unit for unit in units[: len(position_roles)] if unit in METRES_PER_UNIT), None)
