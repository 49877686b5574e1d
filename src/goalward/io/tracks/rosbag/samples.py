"""Conversion of one topic's messages to samples, in the frames of their headers."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import polars as pl

from goalward.io.tracks.rosbag.markers import MARKER_TYPE, compute_marker_position, is_marker_visible
from goalward.io.tracks.rosbag.message_fields import MessageLayout, PositionKind
from goalward.io.tracks.rosbag.stamps import get_stamp_seconds
from goalward.io.tracks.rosbag.tf import normalize_frame_name
from goalward.support.errors import GoalwardError

MAX_REPEATED_ID_FRACTION = 0.5
"""If more of the samples share their id with another in the same message, the ids do not identify agents."""

_NO_FIX_REASON = "GPS message{s} with no fix"
_NO_MARKER_POSITION_REASON = "marker{s} with several points and no single position"
_REPEATED_ID_REASON = "position{s} whose id is repeated within a message"


class _Sample(NamedTuple):
    """One position. For degrees, x is the longitude and y the latitude."""

    id: str | None
    frame: str
    skip_reason: str | None
    """A label for `log_counts`, or None if the sample is usable."""
    record_time: float
    t: float
    x: float
    y: float
    z: float


SAMPLE_SCHEMA = {
    **dict.fromkeys(("id", "frame", "skip_reason"), pl.String),
    **dict.fromkeys(("record_time", "t", "x", "y", "z"), pl.Float64),
}


class SampleCollector:
    """Accumulates the samples of a topic.

    Attributes:
        has_times: False for a path whose poses share one stamp, as a plan's do. Only the last such path is kept.
    """

    def __init__(self, topic: str, layout: MessageLayout) -> None:
        self._topic = topic
        self._layout = layout
        self._samples: list[_Sample] = []
        self._path_samples_by_stamp: dict[float, _Sample] = {}
        self._max_unidentified_count = 0
        self.has_times = True

    def add_message(self, message: Any, record_time: float) -> None:
        """Add the samples of a message that was recorded at `record_time` seconds."""
        samples = list(self._iter_samples(message, record_time))
        if self._layout.is_path:
            self._add_path(samples)
        elif len(samples) > 1:
            self._add_agents(samples)
        else:
            self._samples += samples

    def build_table(self) -> pl.DataFrame:
        """Return the samples as `SAMPLE_SCHEMA`. If none has an id, the topic is their id."""
        samples = self._samples
        if self._layout.is_path and self.has_times:
            samples = list(self._path_samples_by_stamp.values())
        table = pl.DataFrame(samples, SAMPLE_SCHEMA, orient="row")
        has_ids = table["id"].null_count() < len(table)
        if not has_ids and self._max_unidentified_count > 1:
            raise GoalwardError(
                f"{self._topic} has up to {self._max_unidentified_count:,} positions in a message and no ids, so they "
                "cannot be joined into tracks. Run a tracker on them, or choose another `topic`."
            )
        if (table["skip_reason"] == _REPEATED_ID_REASON).sum() > MAX_REPEATED_ID_FRACTION * len(table):
            raise GoalwardError(
                f"the positions within a message of {self._topic} repeat their {self._layout.id_field!r}, so it does "
                "not identify agents. Run a tracker on them, or choose another `topic`."
            )
        usable_positions = table.filter(pl.col("skip_reason").is_null()).select("x", "y", "z").to_numpy()
        if len(usable_positions) > 1 and not usable_positions.any():
            raise GoalwardError(
                f"every {'.'.join(self._layout.position.path) or 'position'} on {self._topic} is zero, so that field "
                "does not hold the positions. Choose another `topic`."
            )
        return table if has_ids else table.with_columns(id=pl.lit(self._topic))

    def _add_path(self, samples: list[_Sample]) -> None:
        """Add a path's poses. They replace those of earlier paths with the same stamps, which they may correct."""
        if not samples:
            return
        samples_by_stamp = {sample.t: sample for sample in samples}
        self.has_times = len(samples) == 1 or len(samples_by_stamp) > 1
        self._samples = samples
        self._path_samples_by_stamp |= samples_by_stamp

    def _add_agents(self, samples: list[_Sample]) -> None:
        unidentified_count = sum(sample.id is None for sample in samples)
        self._max_unidentified_count = max(self._max_unidentified_count, unidentified_count)
        counts = Counter((sample.id, sample.t) for sample in set(samples))
        for sample in samples:
            if sample.id is not None and counts[sample.id, sample.t] > 1:
                sample = sample._replace(skip_reason=_REPEATED_ID_REASON)
            self._samples.append(sample)

    def _iter_samples(self, message: Any, record_time: float) -> Iterator[_Sample]:
        layout = self._layout
        agents = [message] if layout.array_field is None else getattr(message, layout.array_field)
        message_header = getattr(message, "header", None)
        for agent in agents:
            agent_id = "" if layout.id_field is None else _format_id(getattr(agent, layout.id_field))
            if agent.__msgtype__ == MARKER_TYPE:
                if not is_marker_visible(agent):
                    continue
                agent_id = f"{agent.ns}/{agent_id}" if agent.ns else agent_id
                position = compute_marker_position(agent)
                skip_reason = _NO_MARKER_POSITION_REASON if position is None else None
            else:
                position = self._get_position(agent)
                skip_reason = _NO_FIX_REASON if position is None else None
            header = getattr(agent, "header", None)
            t = get_stamp_seconds(header) or get_stamp_seconds(message_header)
            frame = normalize_frame_name(getattr(header, "frame_id", "") or getattr(message_header, "frame_id", ""))
            x, y, z = position or (math.nan, math.nan, math.nan)
            yield _Sample(agent_id or None, frame, skip_reason, record_time, t, x, y, z)

    def _get_position(self, agent: Any) -> tuple[float, ...] | None:
        """Return x, y, z, or None for a GPS message whose status is negative, which means no fix."""
        position = reduce(getattr, self._layout.position.path, agent)
        if self._layout.position.kind is not PositionKind.DEGREES:
            return position.x, position.y, getattr(position, "z", 0.0)
        if getattr(getattr(agent, "status", None), "status", 0) < 0:
            return None
        return position.longitude, position.latitude, 0.0


def _format_id(value: Any) -> str:
    """Return a primitive, a UUID message, or a wrapper message such as std_msgs/String, as text."""
    if hasattr(value, "uuid"):
        return bytes(value.uuid).hex()
    if hasattr(value, "__msgtype__") and hasattr(value, "data"):
        return str(value.data)
    return str(value)
