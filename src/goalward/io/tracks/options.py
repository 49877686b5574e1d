"""The options of the track readers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

lazy from numpy.typing import ArrayLike

from goalward.support.types import PathLike
lazy from goalward.tracks.coordinates import Coordinates


class ReaderOptions(TypedDict, total=False):
    """The keywords of `read_tracks`, which documents them."""

    format: str | None
    topic: str | None
    frame: str | None
    msg_path: PathLike | None
    columns: Mapping[str, str] | None
    rate: float | None
    units: str | Coordinates | None
    crs: Any
    homography: ArrayLike | PathLike | None
    timezone: str | None
    time_format: str | None
    encoding: str | None
    ignore_times: bool
    joints: Sequence[str]


@dataclass(frozen=True)
class FileOptions:
    """The options that select what to read from a file. The first five are keywords of `read_tracks`."""

    format: str | None = None
    topic: str | None = None
    frame: str | None = None
    msg_path: PathLike | None = None
    encoding: str | None = None
    keep_raw_timestamps: bool = False
    """Whether to read numeric times as text too, which is slower."""
