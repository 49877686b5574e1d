"""Selection of the topic that holds a bag's positions, and of the tf topics that apply to it."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from rosbags.highlevel import AnyReader

from goalward.io.tracks.rosbag.message_fields import MessageLayout, find_message_layout
from goalward.support.errors import GoalwardError
from goalward.support.text import join_quoted
from goalward.tables.errors import EmptyTableError

TF_MESSAGE_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class TopicSelection(NamedTuple):
    """The source of the positions in a bag."""

    topic: str
    layout: MessageLayout | None
    """None for a tf topic."""
    tf_frame: str = ""
    """The NAME in "/tf:NAME", or empty."""


def is_static_tf_topic(topic: str) -> bool:
    """Return whether a topic of tf messages holds static transforms."""
    return topic.endswith("tf_static")


def select_topic(bag: AnyReader, requested_topic: str | None) -> TopicSelection:
    """Return `requested_topic`, or the only topic of a primary type, or else of dynamic tf, or else of any type."""
    types_by_topic = {connection.topic: connection.msgtype for connection in bag.connections if connection.msgcount}
    if not types_by_topic:
        raise EmptyTableError("the bag has no complete message.")
    definitions = bag.typestore.fielddefs
    layouts = {}
    tf_topics = []
    undefined_topics = []
    for topic, message_type in types_by_topic.items():
        if message_type not in definitions:
            undefined_topics.append(f"{topic} ({message_type})")
        if message_type in TF_MESSAGE_TYPES:
            if not is_static_tf_topic(topic):
                tf_topics.append(topic)
            continue
        layout = find_message_layout(definitions, message_type)
        if layout is not None:
            layouts[topic] = layout
    usable_topics = [*layouts, *tf_topics]
    hint = ""
    if undefined_topics:
        hint = f" For {', '.join(undefined_topics)}, pass the .msg definitions as `msg_path`."

    if requested_topic is not None:
        name, _, tf_frame = requested_topic.partition(":")
        for topic in usable_topics:
            if topic.lstrip("/") == name.lstrip("/"):
                return TopicSelection(topic, layouts.get(topic), tf_frame)
        choices = ", ".join(usable_topics) or "none"
        raise GoalwardError(f"there is no topic {name} with positions. Choose `topic` from: {choices}.{hint}")

    # A topic of an undefined type may hold the positions, so only a primary type takes precedence over it.
    default_topics = [topic for topic, layout in layouts.items() if layout.is_primary]
    if not default_topics and not undefined_topics:
        default_topics = tf_topics or list(layouts)
    if len(default_topics) == 1:
        return TopicSelection(default_topics[0], layouts.get(default_topics[0]))
    if usable_topics:
        raise GoalwardError(f"choose a `topic` from: {', '.join(usable_topics)}.{hint}")
    raise GoalwardError(f"none of its topics has positions: {join_quoted(types_by_topic)}.{hint}")


def select_tf_topics(tf_topics: Collection[str], topic: str) -> list[str]:
    """Return the `tf_topics` that form the tree of `topic`. Each namespace is a separate tree.

    The dynamic topics, and separately the static ones, are those of the innermost namespace around `topic` that has
    any. If all tf topics share one namespace, they also apply to a `topic` that has none.
    """
    namespaces = {tf_topic: PurePosixPath("/", tf_topic).parent for tf_topic in tf_topics}
    enclosing_namespaces = PurePosixPath("/", topic).parents
    is_tree_shared = len(set(namespaces.values())) == 1 and len(enclosing_namespaces) == 1
    selected_topics = []
    for is_static in (False, True):
        candidates = [tf_topic for tf_topic in tf_topics if is_static_tf_topic(tf_topic) == is_static]
        if topic in candidates:
            candidates = [topic]
        elif not is_tree_shared:
            occupied_namespaces = {namespaces[candidate] for candidate in candidates}
            namespace = next(filter(occupied_namespaces.__contains__, enclosing_namespaces), None)
            candidates = [candidate for candidate in candidates if namespaces[candidate] == namespace]
        selected_topics += candidates
    return selected_topics
