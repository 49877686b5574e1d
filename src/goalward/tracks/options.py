"""The options that say how to interpret a table of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from goalward.tables.timestamps import validate_clock_options
from goalward.tracks.coordinates import Coordinates


@dataclass(frozen=True)
class TableOptions:
    """The keywords of `Tracks` other than its data. They are documented there."""

    columns: Mapping[str, str] | None = None
    rate: float | None = None
    units: str | Coordinates | None = None
    crs: Any = None
    homography: Any = None
    timezone: str | None = None
    time_format: str | None = None
    ignore_times: bool = False
    joints: Sequence[str] = ()

    def __post_init__(self) -> None:
        validate_clock_options(self.rate, self.timezone, self.time_format)
