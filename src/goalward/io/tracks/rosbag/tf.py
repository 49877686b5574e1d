"""The tf tree of a bag: coordinate frames, and the time-varying transforms between them, with tf2's semantics."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.spatial.transform import Rotation, Slerp

from goalward.io.tracks.rosbag.stamps import get_stamp_seconds, replace_zero_stamps
from goalward.support.types import Array

MAX_EXTRAPOLATION_SECONDS = 2.0
"""How long a transform stays valid beside a gap or at either end, in addition to the median publishing interval."""
MAX_INTERPOLATION_SECONDS = 10.0
"""A longer interval between transforms, in addition to the median one, is a gap. This is tf2's default cache time."""

_TRANSLATION_COLUMNS = ("x", "y", "z")
_QUATERNION_COLUMNS = ("qx", "qy", "qz", "qw")
TRANSFORM_SCHEMA = {
    **dict.fromkeys(("topic", "child", "parent"), pl.String),
    **dict.fromkeys(("record_time", "t", *_TRANSLATION_COLUMNS, *_QUATERNION_COLUMNS), pl.Float64),
}


def normalize_frame_name(name: str) -> str:
    """Return a frame's name without the leading slash that ROS 1 allows."""
    return name.lstrip("/")


def iter_transform_rows(message: Any, topic: str, record_time: float) -> Iterator[tuple[Any, ...]]:
    """Yield the transforms of a TFMessage as rows of `TRANSFORM_SCHEMA`."""
    for stamped_transform in message.transforms:
        child = normalize_frame_name(stamped_transform.child_frame_id)
        parent = normalize_frame_name(stamped_transform.header.frame_id)
        t = get_stamp_seconds(stamped_transform.header)
        translation = stamped_transform.transform.translation
        rotation = stamped_transform.transform.rotation
        values = (translation.x, translation.y, translation.z, rotation.x, rotation.y, rotation.z, rotation.w)
        yield topic, child, parent, record_time, t, *values


class _FrameHistory(NamedTuple):
    """A frame's transforms to its parent, at distinct and sorted stamps. A static frame has one."""

    transforms: pl.DataFrame
    is_static: bool

    def find_indices(self, t: Array) -> Array:
        """Return the index of the last transform at or before each of `t`, or else of the first."""
        return (self.transforms["t"].to_numpy().searchsorted(t, "right") - 1).clip(0)

    def interpolate_transform(self, t: Array) -> tuple[Array, Rotation]:
        """Return the translation [time, 3], which is NaN where `t` [time] is not covered, and the rotation."""
        times = self.transforms["t"].to_numpy()
        known_translations = self.transforms.select(_TRANSLATION_COLUMNS).to_numpy()
        known_rotations = Rotation.from_quat(self.transforms.select(_QUATERNION_COLUMNS).to_numpy(writable=True))
        if self.is_static:
            return known_translations, known_rotations[0]

        previous_indices = self.find_indices(t)
        next_indices = (previous_indices + 1).clip(max=len(times) - 1)
        previous_times = times[previous_indices]
        next_times = times[next_indices]
        median_interval = np.median(np.diff(times)) if len(times) > 1 else 0.0
        is_in_gap = next_times - previous_times > MAX_INTERPOLATION_SECONDS + median_interval
        nearest_times = np.where(t - previous_times <= next_times - t, previous_times, next_times)
        lookup_times = np.where(is_in_gap, nearest_times, t.clip(times[0], times[-1]))
        is_covered = np.abs(t - lookup_times) <= MAX_EXTRAPOLATION_SECONDS + median_interval
        # Transforms to different parents cannot be interpolated, so the earlier one holds.
        parents = self.transforms["parent"]
        is_reparented = (parents[previous_indices] != parents[next_indices]).to_numpy()
        lookup_times = np.where(is_reparented, previous_times, lookup_times)
        is_covered &= ~(is_reparented & is_in_gap & (nearest_times != previous_times))

        translations = np.column_stack([np.interp(lookup_times, times, axis) for axis in known_translations.T])
        translations[~is_covered] = np.nan
        if len(times) == 1:
            return translations, known_rotations[0]
        return translations, Slerp(times, known_rotations)(lookup_times)


class TfTree:
    """The transforms of every frame relative to its parent, which may change over time.

    Args:
        dynamic_transforms: Rows of `TRANSFORM_SCHEMA`, in the order of recording.
        static_transforms: Likewise. A frame's last one holds at all times, unless the frame is also dynamic.
    """

    def __init__(self, dynamic_transforms: pl.DataFrame, static_transforms: pl.DataFrame) -> None:
        self._histories: dict[str, _FrameHistory] = {}
        for (frame,), transforms in _drop_invalid_transforms(static_transforms).group_by("child"):
            self._histories[frame] = _FrameHistory(transforms.tail(1), is_static=True)
        self.dynamic_frames: list[str] = []
        """The frames that are not static, in order of first appearance."""
        dynamic_transforms = replace_zero_stamps(_drop_invalid_transforms(dynamic_transforms))
        for (frame,), transforms in dynamic_transforms.group_by("child", maintain_order=True):
            self._histories[frame] = _FrameHistory(transforms.unique("t", keep="first").sort("t"), is_static=False)
            self.dynamic_frames.append(frame)

    @property
    def frames(self) -> list[str]:
        """All frames, sorted by name."""
        parents = [history.transforms["parent"].unique() for history in self._histories.values()]
        return sorted(set(self._histories).union(*parents))

    def get_path_to_root(self, frame: str) -> list[str]:
        """Return `frame` followed by its ancestors. Of several parents, the one with the most transforms counts."""
        path = [frame]
        while path[-1] in self._histories:
            parent = self._histories[path[-1]].transforms["parent"].mode().sort()[0]
            if parent in path:
                break
            path.append(parent)
        return path

    def get_update_times(self, frame: str) -> pl.DataFrame:
        """Return t and record_time of the transforms of `frame`, or of its nearest dynamic ancestor if it is static."""
        for ancestor in self.get_path_to_root(frame):
            if ancestor in self.dynamic_frames:
                return self._histories[ancestor].transforms.select("t", "record_time")
        return pl.DataFrame(schema=TRANSFORM_SCHEMA).select("t", "record_time")

    def transform_points(self, points: Array, t: Array, source_frame: str, target_frame: str) -> Array | None:
        """Transform `points` [point, 3] at the times `t` [point].

        Returns:
            [point, 3], with NaN where tf does not cover `t`, or None if the frames are not connected at any of `t`.
        """
        transformed_points = np.full_like(points, np.nan)
        is_connected = False
        for source_path, source_rows in self._group_by_path([source_frame], t, np.arange(len(t))):
            for target_path, rows in self._group_by_path([target_frame], t, source_rows):
                if source_path[-1] == target_path[-1]:
                    is_connected = True
                    transformed_points[rows] = self._apply_paths(points[rows], t[rows], source_path, target_path)
        return transformed_points if is_connected else None

    def _group_by_path(self, path: list[str], t: Array, rows: Array) -> Iterator[tuple[list[str], Array]]:
        """Yield each extension of `path` to a root, with the `rows` of `t` at which it holds. Cycles are omitted."""
        history = self._histories.get(path[-1])
        if history is None:
            yield path, rows
            return
        parents = history.transforms["parent"][history.find_indices(t[rows])]
        for parent in parents.unique():
            if parent not in path:
                yield from self._group_by_path([*path, parent], t, rows[(parents == parent).to_numpy()])

    def _apply_paths(self, points: Array, t: Array, source_path: list[str], target_path: list[str]) -> Array:
        """Transform `points` up `source_path` to the common ancestor, and then down `target_path`."""
        for frame in source_path:
            if frame not in target_path:
                translation, rotation = self._histories[frame].interpolate_transform(t)
                points = rotation.apply(points) + translation
        for frame in reversed(target_path):
            if frame not in source_path:
                translation, rotation = self._histories[frame].interpolate_transform(t)
                points = rotation.apply(points - translation, inverse=True)
        return points


def _drop_invalid_transforms(transforms: pl.DataFrame) -> pl.DataFrame:
    """Drop the transforms that are not finite, have no rotation, or do not join two different named frames."""
    return transforms.filter(
        pl.all_horizontal(pl.col(*_TRANSLATION_COLUMNS, *_QUATERNION_COLUMNS).is_finite()),
        pl.any_horizontal(pl.col(*_QUATERNION_COLUMNS) != 0),
        pl.all_horizontal(pl.col("child", "parent") != ""),
        pl.col("child") != pl.col("parent"),
    )
