"""The positions of a whole recording, timed by header stamp and transformed to one frame."""

from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from goalward.io.tracks.rosbag.message_fields import PositionKind
from goalward.io.tracks.rosbag.samples import SAMPLE_SCHEMA, SampleCollector
from goalward.io.tracks.rosbag.stamps import replace_zero_stamps
from goalward.io.tracks.rosbag.storage import Bag
from goalward.io.tracks.rosbag.tf import TRANSFORM_SCHEMA, TfTree, iter_transform_rows, normalize_frame_name
from goalward.io.tracks.rosbag.topics import TF_MESSAGE_TYPES, is_static_tf_topic, select_tf_topics, select_topic
from goalward.support.errors import GoalwardError, logger
from goalward.support.text import join_quoted

MAX_MESSAGES = 20_000_000
_MIN_Z_RANGE = 1e-6  # metres; positions with a smaller range of z are planar
_MAX_LISTED_FRAME_COUNT = 60
_BASE_FRAMES = ("base_link", "base_footprint")
_UNCOVERED_REASON = "position{s} at a time that tf does not cover"


class BagPositions(NamedTuple):
    """The samples of one topic."""

    topic: str
    table: pl.DataFrame
    """The columns of `SAMPLE_SCHEMA`, with the rows that have a skip_reason."""
    columns: dict[str, str]
    """The name in a table of tracks of each column that applies."""


def read_positions(bag: Bag, requested_topic: str | None, requested_frame: str | None) -> BagPositions:
    """Return the samples of a topic. The options are `topic` and `frame` of `read_tracks`."""
    topic, layout, tf_frame = select_topic(bag, requested_topic)
    kind = PositionKind.METRES if layout is None else layout.position.kind
    if requested_frame and kind is not PositionKind.METRES:
        raise GoalwardError(f"{topic} is in {kind.name.lower()}, to which tf does not apply. Omit `frame`.")
    requested_tf_topic, target_frame = _parse_frame_option(requested_frame or "")
    collector = None if layout is None else SampleCollector(topic, layout)
    transforms = _read_messages(bag, topic, collector, needs_tf=kind is PositionKind.METRES)
    dynamic_transforms, static_transforms = _select_transforms(transforms, topic, requested_tf_topic)
    tf_tree = TfTree(dynamic_transforms, static_transforms)

    columns = {name: name for name in ("id", "t", "x", "y")}
    if collector is None:
        table = _list_frame_origins(tf_tree, tf_frame)
    else:
        table = _fill_stamps(collector.build_table(), dynamic_transforms)
        if not collector.has_times:
            logger.info(f"The poses of {topic} have no stamps of their own, so its last path is read without times.")
            del columns["t"]
    if table.is_empty():
        raise GoalwardError(f"{topic} has no positions.")

    if kind is PositionKind.DEGREES:
        logger.info(f"Read {topic} as longitude and latitude.")
        return BagPositions(topic, table, columns | {"x": "lon", "y": "lat"})
    if kind is PositionKind.PIXELS:
        logger.info(f"Read {topic} as the centres of boxes in pixels; see `homography`.")
        return BagPositions(topic, table, columns)
    if not target_frame:
        _validate_no_other_tree_applies(set(table["frame"].unique()).difference(tf_tree.frames), transforms, topic)
    target_frame = target_frame or tf_tree.get_path_to_root(table["frame"][0])[-1]
    logger.info(f"Read {topic} in the frame {target_frame!r}; see `frame`." if target_frame else f"Read {topic}.")
    table = _transform_positions(table, tf_tree, target_frame)
    heights = table.filter(pl.col("skip_reason").is_null())["z"].fill_nan(0).to_numpy()
    if len(heights) and np.ptp(heights) >= _MIN_Z_RANGE:
        columns["z"] = "z"
    return BagPositions(topic, table, columns)


def _parse_frame_option(frame: str) -> tuple[str, str]:
    """Return the tf topic and the frame's name in "/TOPIC:NAME" or "NAME". Either may be empty."""
    if frame.startswith("/") and ":" in frame:
        tf_topic, _, name = frame.partition(":")
        return tf_topic, normalize_frame_name(name)
    return "", normalize_frame_name(frame)


def _read_messages(bag: Bag, topic: str, collector: SampleCollector | None, needs_tf: bool) -> pl.DataFrame:
    """Add the messages of `topic` to `collector`, and return the transforms of all tf topics."""
    connections = [
        connection
        for connection in bag.connections
        if connection.topic == topic or (needs_tf and connection.msgtype in TF_MESSAGE_TYPES)
    ]
    message_count = sum(connection.msgcount for connection in connections)
    if message_count > MAX_MESSAGES:
        raise GoalwardError(
            f"{topic} and tf have {message_count:,} messages; the limit is {MAX_MESSAGES:,}. "
            "Split the recording into several directories."
        )
    transform_rows: list[tuple[Any, ...]] = []
    for connection, record_nanoseconds, data in bag.messages(connections):
        message = bag.deserialize(data, connection.msgtype)
        if connection.msgtype in TF_MESSAGE_TYPES:
            transform_rows += iter_transform_rows(message, connection.topic, record_nanoseconds / 1e9)
        elif collector is not None:
            collector.add_message(message, record_nanoseconds / 1e9)
    return pl.DataFrame(transform_rows, TRANSFORM_SCHEMA, orient="row")


def _select_transforms(
    transforms: pl.DataFrame, topic: str, requested_tf_topic: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the dynamic and the static transforms of the tree of `requested_tf_topic`, or else of `topic`."""
    tf_topics = transforms["topic"].unique(maintain_order=True).to_list()
    if requested_tf_topic and requested_tf_topic not in tf_topics:
        raise GoalwardError(f"`frame` names the topic {requested_tf_topic}, but tf is on: {join_quoted(tf_topics)}.")
    transforms = transforms.filter(pl.col("topic").is_in(select_tf_topics(tf_topics, requested_tf_topic or topic)))
    is_static = pl.col("topic").is_in(list(filter(is_static_tf_topic, tf_topics)))
    return transforms.filter(~is_static), transforms.filter(is_static)


def _fill_stamps(table: pl.DataFrame, dynamic_transforms: pl.DataFrame) -> pl.DataFrame:
    filled_table = replace_zero_stamps(table, dynamic_transforms)
    if not filled_table["t"].equals(table["t"]):
        logger.info("Where a message has no stamp, the time at which it was recorded is used.")
    return filled_table


def _validate_no_other_tree_applies(frames: set[str], transforms: pl.DataFrame, topic: str) -> None:
    """Raise `GoalwardError` if `transforms` has a parent for any of `frames`, which the tree of `topic` lacks."""
    matches = transforms.filter(pl.col("child").is_in(frames))
    if not matches.is_empty():
        tf_topics = matches["topic"].unique(maintain_order=True)
        raise GoalwardError(
            f"{topic} is in the frame {matches['child'][0]!r}, and its namespace does not determine which tf tree "
            f"applies: {join_quoted(tf_topics)}. Pass `frame='{tf_topics[0]}:'`, or add a frame after the colon."
        )


def _list_frame_origins(tf_tree: TfTree, requested_frame: str) -> pl.DataFrame:
    """Return the origin of each selected tf frame, in that frame, at each time when it is updated."""
    rows = []
    for frame in _select_tf_frames(tf_tree, requested_frame):
        for t, record_time in tf_tree.get_update_times(frame).iter_rows():
            rows.append((frame, frame, None, record_time, t, 0, 0, 0))
    return pl.DataFrame(rows, SAMPLE_SCHEMA, orient="row")


def _select_tf_frames(tf_tree: TfTree, requested_frame: str) -> list[str]:
    """Return `requested_frame`, or else the robots' base frames, preferably dynamic, or else all dynamic frames."""
    if requested_frame:
        frame = normalize_frame_name(requested_frame)
        if frame not in tf_tree.frames:
            frame_list = join_quoted(tf_tree.frames, _MAX_LISTED_FRAME_COUNT)
            raise GoalwardError(f"tf has no frame {requested_frame!r}. Its frames are: {frame_list}.")
        return [frame]
    base_frames_by_prefix: dict[PurePosixPath, str] = {}
    for candidates in (tf_tree.dynamic_frames, tf_tree.frames):
        for base_name in _BASE_FRAMES:
            for frame in candidates:
                if PurePosixPath(frame).name == base_name:
                    base_frames_by_prefix.setdefault(PurePosixPath(frame).parent, frame)
    return list(base_frames_by_prefix.values()) or tf_tree.dynamic_frames


def _transform_positions(table: pl.DataFrame, tf_tree: TfTree, target_frame: str) -> pl.DataFrame:
    """Return `table` in `target_frame`, with a skip_reason in the rows whose time tf does not cover."""
    tables = [table.filter(pl.col("skip_reason").is_not_null())]
    for (source_frame,), group in table.filter(pl.col("skip_reason").is_null()).group_by("frame", maintain_order=True):
        source_points = group.select("x", "y", "z").to_numpy(writable=True)
        points = tf_tree.transform_points(source_points, group["t"].to_numpy(), source_frame, target_frame)
        if points is None:
            raise GoalwardError(
                f"tf does not connect {source_frame!r} to {target_frame!r}. "
                f"Choose `frame` from: {join_quoted(tf_tree.frames or [source_frame])}."
            )
        # A position that was already NaN is counted later, as a row without a position.
        is_uncovered = pl.Series(np.isnan(points[:, 0]) & ~np.isnan(source_points).any(1))
        skip_reason = pl.when(is_uncovered).then(pl.lit(_UNCOVERED_REASON))
        tables.append(group.with_columns(skip_reason=skip_reason, x=points[:, 0], y=points[:, 1], z=points[:, 2]))
    return pl.concat(tables)
