"""Matching of column names to roles such as id, t and x, and parsing of the units in them."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted

type RoleAliases = Mapping[str, Sequence[str]]
"""Per role, the normalized column names that match it, in order of priority."""

_AXIS_PREFIXES = (
    *("pos", "position", "p", "coord", "world", "poseposition", "poseposeposition", "center", "centre"),
    *("fieldposeposition", "fieldposeposeposition"),  # as written by `rostopic echo -p`
)
_AXIS_SUFFIXES = ("pos", "position", "coord", "center", "centre")
_AGENT_NOUNS = ("track", "trajectory", "traj", "agent", "person", "ped", "pedestrian", "object", "robot", "vehicle")
_VEHICLE_ID_ALIASES = ("mmsi", "icao24", "icao")  # AIS and ADS-B, in which `track` is the course
_OWNER_NOUNS = (
    *("user", "subject", "participant", "individual", "animal", "player"),
    *("trip", "flight", "vessel", "device", "tag", "tracker"),
)
_ID_ALIASES = (
    *(noun + "id" for noun in _AGENT_NOUNS),
    "id",
    *_VEHICLE_ID_ALIASES,
    *_AGENT_NOUNS,
    *("particle", "individuallocalidentifier"),  # trackpy and Movebank
    *(noun + "id" for noun in _OWNER_NOUNS),
    *("uid", "uuid", "hexident", "callsign", "user", "subject", "participant", "individual", "animal", "player"),
)
_TIME_ALIASES = (
    *("t", "time", "timestamp", "datetime", "stamp", "ts", "seconds", "secs", "sec", "epoch", "basedatetime"),
    *("positiont", "trialtime", "recordingtime"),  # TrackMate and EthoVision
    *("headerstampsec", "headerstampsecs", "fieldheaderstamp"),  # ROS
)


def _list_axis_aliases(axis: str) -> tuple[str, ...]:
    prefixed_names = [prefix + axis for prefix in _AXIS_PREFIXES]
    suffixed_names = [axis + suffix for suffix in _AXIS_SUFFIXES]
    return (axis, *prefixed_names, *suffixed_names)


AXIS_ROLES = {
    "x": (*_list_axis_aliases("x"), "easting"),
    "y": (*_list_axis_aliases("y"), "northing"),
    "z": _list_axis_aliases("z"),
}
TRANSLATION_ROLES = {f"t{axis}": (f"t{axis}",) for axis in "xyz"}
"""The position in a TUM trajectory, which applies only if a table has no other."""
GEOGRAPHIC_ROLES = {
    "lon": ("lon", "longitude", "lng", "long", "locationlong"),
    "lat": ("lat", "latitude", "locationlat"),
}
ID_ROLES = {"id": _ID_ALIASES}
TRACK_ROLES = {
    **ID_ROLES,
    "t": _TIME_ALIASES,
    "date": ("date",),
    "fraction": (),
    "frame": ("frame", "frameid", "framenumber", "frameindex", "frameidx", "frameno", "framenum", "framenr"),
    **AXIS_ROLES,
    **GEOGRAPHIC_ROLES,
}

TWIST_NAMES = ("vx", "vy", "vz", "wx", "wy", "wz")

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048, "in": 0.0254}
TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60, "h": 1 / 3600}
_UNIT_SYNONYMS = {
    **dict.fromkeys(("sec", "secs", "seconds"), "s"),
    **dict.fromkeys(("msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("usec", "\N{MICRO SIGN}s", "microseconds"), "us"),
    **dict.fromkeys(("meter", "meters", "metre", "metres"), "m"),
    "minutes": "min",
    "hours": "h",
}
_UNIT_NAMES = "|".join((*METRES_PER_UNIT, *TICKS_PER_SECOND, *_UNIT_SYNONYMS, "deg", "px", "utc"))
# After an underscore, "h" is usually a height.
_UNIT_SUFFIX_PATTERN = re.compile(rf"(?!_h$)[\s_(\[/]{{1,4}}({_UNIT_NAMES})[)\]]?\s*$")
_OCCURRENCE_SUFFIX_PATTERN = re.compile(r"#\d+(?= \(|$)")
_FRACTION_PATTERN = re.compile(r"(?:^|[\W_]|stamp)(n|nano|u|micro|m|milli)(?:s|secs?|seconds?)$")
_FRACTION_DIGIT_COUNTS = {"n": 9, "nano": 9, "u": 6, "micro": 6, "m": 3, "milli": 3}


def get_axis_names(dimensions: int) -> tuple[str, ...]:
    """Return x, y[, z] for up to three dimensions, and x0, x1, ... for more."""
    if dimensions <= 3:
        return tuple("xyz"[:dimensions])
    return tuple(f"x{axis}" for axis in range(dimensions))


def parse_header_unit(column_name: str) -> str | None:
    """Return the unit at the end of a column name such as `x (mm)` or `time_ms`, or None."""
    match = _UNIT_SUFFIX_PATTERN.search(column_name.lower())
    return _UNIT_SYNONYMS.get(match[1], match[1]) if match else None


def parse_fraction_digit_count(column_name: str) -> int | None:
    """Return 9, 6 or 3 for a column of fractions of a second, such as `nsecs` or `stamp.usec`, or else None."""
    match = _FRACTION_PATTERN.search(column_name.lower())
    return _FRACTION_DIGIT_COUNTS[match[1]] if match else None


@lru_cache(4096)
def normalize_name(column_name: str) -> str:
    """Return `column_name` in lower case, without its unit, its punctuation and the number of a repeated name."""
    name = _OCCURRENCE_SUFFIX_PATTERN.sub("", column_name.lower())
    return re.sub(r"[\W_]", "", _UNIT_SUFFIX_PATTERN.sub("", name))


def list_matching_columns(column_names: Sequence[str], aliases: Sequence[str]) -> list[str]:
    """Return the columns that match one of `aliases`, in the order of `aliases`."""
    matching_names = [name for name in column_names if normalize_name(name) in aliases]
    return sorted(matching_names, key=lambda name: aliases.index(normalize_name(name)))


def match_columns(
    column_names: Sequence[str], roles: RoleAliases, overrides: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Return the column name of each role that has one, ignoring case, punctuation and units.

    Args:
        column_names: The table's column names.
        roles: The roles to match, with their aliases.
        overrides: The user's column name per role, which takes precedence over the aliases. "" leaves a role unmatched.
    """
    overrides = overrides or {}
    role_columns = {}
    for role, requested_name in overrides.items():
        if role not in roles:
            raise GoalwardError(f"`columns` has the unknown role {role!r}. The roles are: {', '.join(roles)}.")
        if requested_name:
            role_columns[role] = find_requested_column(column_names, requested_name)

    columns_by_alias: dict[str, list[str]] = {}
    for name in column_names:
        if name not in role_columns.values():
            columns_by_alias.setdefault(normalize_name(name), []).append(name)

    for role, aliases in roles.items():
        alias = next(filter(columns_by_alias.__contains__, aliases), None)
        if role in overrides or alias is None:
            continue
        candidates = columns_by_alias[alias]
        if role == "t":  # `stamp_ms` beside `stamp` is either the same time or its fraction
            candidates = [name for name in candidates if not parse_fraction_digit_count(name)] or candidates
        if len(candidates) > 1:
            raise GoalwardError(
                f"Several columns could be {role}: {join_quoted(candidates)}. "
                f"Rename one, or pass `columns={{{role!r}: {candidates[0]!r}}}`."
            )
        role_columns[role] = candidates[0]
    return role_columns


def find_requested_column(column_names: Collection[str], requested_name: str) -> str:
    """Return the column with this name, ignoring case and a unit if necessary, or else with this number from 1."""
    if requested_name in column_names:
        return requested_name
    key = requested_name.strip().lower()
    matches = [name for name in column_names if name.strip().lower() == key]
    matches = matches or [name for name in column_names if _UNIT_SUFFIX_PATTERN.sub("", name.lower()) == key]
    matches = matches or [name for number, name in enumerate(column_names, 1) if str(number) == key]
    if len(matches) != 1:
        raise GoalwardError(
            f"`columns` refers to {requested_name!r}, but the columns are: {join_quoted(column_names)}."
        )
    return matches[0]


def split_composite_name(column_names: Collection[str], requested_name: str) -> list[str]:
    """Return the columns that a name such as "person+trial" joins, or an empty list for the name of one column."""
    if "+" not in requested_name or requested_name in column_names:
        return []
    return [find_requested_column(column_names, part.strip()) for part in requested_name.split("+")]


def match_joint_columns(column_names: Sequence[str], joints: Sequence[str]) -> dict[str, str]:
    """Return the column name of every joint, ignoring case."""
    columns_by_key = {name.strip().lower(): name for name in column_names}
    missing_joints = [joint for joint in joints if joint.lower() not in columns_by_key]
    if missing_joints:
        raise GoalwardError(
            f"There is no column for the joint {join_quoted(missing_joints)} among: {join_quoted(column_names)}."
        )
    return {joint: columns_by_key[joint.lower()] for joint in joints}


def match_command_columns(column_names: Sequence[str], joints: Sequence[str]) -> dict[str, str]:
    """Return the column name of each commanded velocity: `cmd_vx` to `cmd_wz` for a twist, and `cmd_<joint>`."""
    columns_by_key = {re.sub(r"^command_", "cmd_", name.strip().lower()): name for name in column_names}
    command_columns = {}
    for component in (*TWIST_NAMES, *joints):
        key = f"cmd_{component.lower()}"
        if key in columns_by_key:
            command_columns[component] = columns_by_key[key]
    return command_columns


def select_position_roles(
    role_columns: Mapping[str, str], column_names: Sequence[str], overrides: Mapping[str, str] | None = None
) -> list[str]:
    """Return the roles x, y[, z] or lon, lat. If both are present, x and y win unless `overrides` has lon."""
    missing_axes = [axis for axis in "xy" if axis not in role_columns]
    has_degrees = "lon" in role_columns and "lat" in role_columns
    if has_degrees and (missing_axes or "lon" in (overrides or {})):
        return ["lon", "lat"]
    if missing_axes:
        x_name, y_name = _find_axis_pair(column_names)
        raise GoalwardError(
            f"There is no {' or '.join(missing_axes)} column among: {join_quoted(column_names)}. "
            "Name the columns x and y (or lon and lat), "
            f"or for tracks pass `columns={{'x': {x_name!r}, 'y': {y_name!r}}}`."
        )
    return [axis for axis in "xyz" if axis in role_columns]


def _find_axis_pair(column_names: Sequence[str]) -> tuple[str, str]:
    """Return the first two names that differ only in x and y, such as `nose.x` and `nose.y`, or else placeholders."""
    for name in column_names:
        for match in re.finditer("[xX]", name):
            y_name = name[: match.start()] + chr(ord(match[0]) + 1) + name[match.end() :]
            if y_name in column_names:
                return name, y_name
    return "NAME", "NAME"
