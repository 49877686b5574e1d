"""What earlier tracks at the site did next, as a model stores it."""

from dataclasses import dataclass

import numpy as np

from goalward.model.validation import validate_array
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

MAX_ENTRIES = 20_000
ENTRY_SIZE = 12
SPREAD_BIN_COUNT = 33


@dataclass(frozen=True, eq=False)
class ForecastMemory:
    """The forecast side of the site memory.

    Attributes:
        origin: The position in metres to which the entries' positions are relative.
        time_unit: The seconds that correspond to one second of a pedestrian's motion.
        entries: [entry, 12], oldest first. Each is six planar vectors in metres and seconds: a position, a fast and a
            slow velocity, and the displacements after 1.6, 3.2 and 4.8 time units.
        spread_histogram: How often each factor on the spread was the smallest for which a forecast's 90% region held
            the true position. The factors are evenly spaced on a log scale from 1/4 to 4.
    """

    origin: tuple[float, float]
    time_unit: float
    entries: Array
    spread_histogram: Array

    def __post_init__(self) -> None:
        validate_array("memory.entries", self.entries, (None, ENTRY_SIZE))
        validate_array("memory.spread_histogram", self.spread_histogram, (SPREAD_BIN_COUNT,), 0)
        validate_array("memory.time_unit", np.array([self.time_unit]), (1,), 1e-12)
        if len(self.entries) > MAX_ENTRIES:
            raise GoalwardError(f"memory.entries has {len(self.entries):,} rows; the limit is {MAX_ENTRIES:,}.")
