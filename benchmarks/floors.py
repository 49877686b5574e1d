"""Accuracy floors, and their comparison with measured figures."""

import math
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

FLOORS_PATH = Path(__file__).with_name("floors.toml")


class Floor(NamedTuple):
    """A figure's recorded value, and the closed interval of values that are not a regression."""

    recorded: float
    min: float = -math.inf
    max: float = math.inf

    def format_bounds(self):
        if self.min == -math.inf:
            return f"<= {self.max:g}"
        if self.max == math.inf:
            return f">= {self.min:g}"
        return f"{self.min:g} to {self.max:g}"


class Status(StrEnum):
    PASSED = "ok"
    REGRESSED = "REGRESSION"
    NOT_MEASURED = "NOT MEASURED"


class Comparison(NamedTuple):
    metric: str
    measured: float | None
    floor: Floor

    @property
    def status(self):
        if self.measured is None or not math.isfinite(self.measured):
            return Status.NOT_MEASURED
        if self.floor.min <= self.measured <= self.floor.max:
            return Status.PASSED
        return Status.REGRESSED


def load_floors(path=FLOORS_PATH, *, quick_only=False):
    """Return `{case name: {metric: Floor}}`. With `quick_only`, omit the cases without `quick = true`."""
    floors = {}
    for case_name, table in tomllib.loads(path.read_text("utf-8")).items():
        is_quick = table.pop("quick", False)
        if is_quick or not quick_only:
            floors[case_name] = {
                metric: _parse_floor(f"{case_name}.{metric}", fields) for metric, fields in table.items()
            }
    return floors


def _parse_floor(figure_name, fields):
    if "min" not in fields and "max" not in fields:
        raise ValueError(f"The floor of {figure_name} needs `min` or `max`, got {fields}.")
    return Floor(**fields)


def compare_figures(figures, floors):
    """Return a `Comparison` for each of a case's `floors`, including those that `figures` lacks."""
    return [Comparison(metric, figures.get(metric), floor) for metric, floor in floors.items()]
