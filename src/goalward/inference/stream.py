"""The JSON Lines protocol of `goalward stream`: one response per input line, including a malformed one."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from goalward.inference.crowd import Crowd
from goalward.support.errors import GoalwardError
from goalward.tables.columns import match_command_columns
from goalward.tables.timestamps import TimestampParser

DEFAULT_ID = "0"
DEFAULT_BODY_RADIUS = 0.3  # metres, for the occupancy grid
_FORECAST_KEYS = frozenset({"horizon", "step", "paths"})
_GRID_KEYS = frozenset({"cell", "radius", "bounds"})

_JsonObject = dict[str, Any]
_encode_json = msgspec.json.Encoder().encode


class StreamSession:
    """Updates a crowd from JSON Lines, and responds to each line.

    A line has a time "t", and either one sample or a list of samples under "agents". A sample has an "id", a position
    and optionally a command, under the names of the corresponding columns of a table, such as "x" and "cmd_vx".

    Args:
        crowd: The crowd to update. Its scene and units determine the keys of a position.
        forecast_settings: The defaults for the keywords `horizon`, `step` and `paths` of `Crowd.forecast`.
        always_forecast: Whether a line without the key "forecast" gets a forecast.
        grid_cell: The cell size in metres of the occupancy grid for a line without the key "grid", or None for no grid.
        rate: Frames per second, if the times are frame numbers.
        timezone: The time zone of ISO timestamps that have none. Defaults to UTC.
        format_error: Is applied to the message of each error response.
    """

    def __init__(
        self,
        crowd: Crowd,
        *,
        forecast_settings: Mapping[str, Any] | None = None,
        always_forecast: bool = False,
        grid_cell: float | None = None,
        rate: float | None = None,
        timezone: str | None = None,
        format_error: Callable[[str], str] = str,
    ) -> None:
        self.crowd = crowd
        self.malformed_line_count = 0
        self._forecast_settings = dict(forecast_settings or {})
        self._default_forecast_request: _JsonObject | None = {} if always_forecast else None
        self._default_grid_request = None if grid_cell is None else {"cell": grid_cell}
        self._timestamp_parser = TimestampParser(rate, timezone)
        self._format_error = format_error
        self._position_keys = _get_position_keys(crowd)
        self._non_command_keys = frozenset({"id", "t", "forecast", "grid", *self._position_keys})

    def process_lines(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the JSON response to each line that is not blank, without a line terminator."""
        for line_number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                response = _encode_json(self._process_message(json.loads(line)))
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                self.malformed_line_count += 1
                # The message may quote an unpaired surrogate from the input, which UTF-8 cannot encode.
                error_message = self._format_error(str(error)).encode(errors="replace").decode()
                response = _encode_json({"error": error_message, "line": line_number})
            yield response

    def _process_message(self, message: Any) -> _JsonObject:
        samples = _get_samples(message)
        forecast_request = _parse_request(message, "forecast", self._default_forecast_request, _FORECAST_KEYS)
        grid_request = _parse_request(message, "grid", self._default_grid_request, _GRID_KEYS)
        raw_time = message["t"]
        raw_ids = [sample.get("id", DEFAULT_ID) for sample in samples]
        ids = [_normalise_id(raw_id) for raw_id in raw_ids]
        time = self._timestamp_parser.parse(raw_time)
        positions = [self._parse_position(sample) for sample in samples]
        beliefs = self.crowd.update(time, ids, positions, commands=self._parse_commands(samples))

        column_names = self.crowd.column_names
        rows = [
            {"id": raw_id, "t": raw_time, **dict(zip(column_names, values, strict=True))}
            for raw_id, values in zip(raw_ids, beliefs.output.tolist(), strict=True)
        ]
        response = {"t": raw_time, "agents": rows} if "agents" in message else rows[0]
        if forecast_request is None and grid_request is None:
            return response

        forecast_settings = self._forecast_settings | (forecast_request or {})
        if forecast_request is not None:
            for row, forecast in zip(rows, self._build_forecasts(ids, forecast_settings), strict=True):
                row["forecast"] = forecast
        if grid_request is not None:
            response["grid"] = self._build_grid(forecast_settings, grid_request)
        return response

    def _parse_position(self, sample: _JsonObject) -> list[float]:
        try:
            return [math.nan if sample[key] is None else float(sample[key]) for key in self._position_keys]
        except KeyError, TypeError, ValueError:
            keys = ", ".join(self._position_keys)
            raise GoalwardError(f"A sample must have a number, or null, for each of: {keys}.") from None

    def _parse_commands(self, samples: list[_JsonObject]) -> dict[str, list[float]] | None:
        """Return one value per sample for each command name, with NaN where it is absent, or None if there are none."""
        commands: dict[str, list[float]] = {}
        for index, sample in enumerate(samples):
            if self._non_command_keys.issuperset(sample):
                continue
            for name, key in _find_command_keys(tuple(sample), self.crowd.scene.joints).items():
                value = sample[key]
                if value is None:
                    continue
                if name not in commands:
                    commands[name] = [math.nan] * len(samples)
                try:
                    commands[name][index] = float(value)
                except TypeError, ValueError:
                    raise GoalwardError(f'"{key}" must be a number or null, got {value!r:.40}.') from None
        return commands or None

    def _build_forecasts(self, ids: list[str], forecast_settings: _JsonObject) -> list[_JsonObject | None]:
        """Return the point forecast for each id, or None for an agent that has no position yet."""
        forecast = self.crowd.forecast(**forecast_settings, ids=ids)
        lead_times = forecast.ahead.tolist()
        forecast_by_id = {
            agent_id: {"ahead": lead_times, "points": points}
            for agent_id, points in zip(forecast.ids, forecast.point.tolist(), strict=True)
        }
        return [forecast_by_id.get(agent_id) for agent_id in ids]

    def _build_grid(self, forecast_settings: _JsonObject, grid_request: _JsonObject) -> _JsonObject:
        """Return the whole crowd's occupancy, with the data of a ROS OccupancyGrid for each forecast step."""
        grid_settings = {"radius": DEFAULT_BODY_RADIUS} | grid_request
        occupancy = self.crowd.forecast(**forecast_settings).occupancy(**grid_settings)
        grids = [occupancy.to_ros(step) for step in range(len(occupancy.ahead))]
        return {
            "ahead": occupancy.ahead.tolist(),
            "info": grids[0]["info"],
            "data": [grid["data"].tolist() for grid in grids],
        }


def _get_position_keys(crowd: Crowd) -> tuple[str, ...]:
    if crowd.scene.joints:
        return crowd.scene.joints
    if crowd.units == "degrees":
        return ("lon", "lat")
    return ("x", "y", "z")[: crowd.scene.dimensions]


def _get_samples(message: Any) -> list[_JsonObject]:
    if not isinstance(message, dict) or "t" not in message:
        raise GoalwardError('A line must be an object with "t", and either a position or "agents".')
    if "agents" not in message:
        return [message]
    samples = message["agents"]
    if not isinstance(samples, list) or not all(isinstance(sample, dict) for sample in samples):
        raise GoalwardError('"agents" must be a list of objects, each with "id" and a position.')
    return samples


def _normalise_id(raw_id: Any) -> str:
    """Return the id as a string, so that 7, 7.0 and "7" are the same agent."""
    if isinstance(raw_id, str | int):
        return str(raw_id)
    if isinstance(raw_id, float):
        return str(int(raw_id) if raw_id.is_integer() else raw_id)
    raise GoalwardError(f'"id" must be a string or a number, got {raw_id!r:.40}.')


@lru_cache(maxsize=16)
def _find_command_keys(keys: tuple[str, ...], joints: tuple[str, ...]) -> dict[str, str]:
    return match_command_columns(keys, joints)


def _parse_request(
    message: _JsonObject, key: str, default: _JsonObject | None, allowed_keys: frozenset[str]
) -> _JsonObject | None:
    """Return the settings that `message[key]` requests on top of `default`, or None if the output is not requested."""
    request = message.get(key)
    if request is None:
        return default
    if request is False:
        return None
    if request is True:
        return default or {}
    if not isinstance(request, dict) or not allowed_keys.issuperset(request):
        raise GoalwardError(
            f'"{key}" must be true, false, or an object with keys among: {", ".join(sorted(allowed_keys))}.'
        )
    return (default or {}) | request
