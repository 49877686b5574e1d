"""The unit of accuracy measurement, shared by accuracy.py and regression.py."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple


class AccuracyCase(NamedTuple):
    name: str
    """`job/variant`. It is also the name of the case's table in floors.toml."""
    measure: Callable[[Path], dict[str, float]]
    """Takes the data directory, and returns the figures by metric name."""

    @property
    def job_name(self):
        return self.name.partition("/")[0]


def define_case(case_name, measure, /, **parameters):
    """Return the case that calls `measure(data_directory, **parameters)`."""
    return AccuracyCase(case_name, partial(measure, **parameters))
