"""The fitted parameters of subgoal inference."""

from dataclasses import dataclass

import numpy as np

from goalward.model.grid_field import GridField
from goalward.model.validation import MIN_PROBABILITY, validate_array
from goalward.support.errors import GoalwardError

_MIN_SCALE = 1e-30


@dataclass(frozen=True)
class SegmentParameters:
    """The distribution of a segment between consecutive subgoals.

    Its displacement d is Normal(0, displacement_variance * I). Its duration, in sample intervals, has the mean
    `intervals_per_length` * |d| + `extra_intervals`.

    Args:
        displacement_variance: The variance along one axis, in m².
        sample_interval: The typical time between samples, in seconds.
        intervals_per_length: Sample intervals per metre of displacement.
        extra_intervals: The constant term of the duration, in sample intervals.
        duration_std: The standard deviation of the duration about its mean, in sample intervals.
    """

    displacement_variance: float
    sample_interval: float
    intervals_per_length: float
    extra_intervals: float
    duration_std: float


@dataclass(frozen=True)
class LineParameters:
    """The parameters of the line likelihood at one level.

    Args:
        residual_variance: The variance of a sample about its segment's line, along one axis, in m².
        has_noisy_endpoints: Whether the samples at the subgoals have that variance too.
        segments: The distribution of the segments.
    """

    residual_variance: float
    has_noisy_endpoints: bool
    segments: SegmentParameters

    def __post_init__(self) -> None:
        positive_values = {
            "residual_variance": self.residual_variance,
            "segments.displacement_variance": self.segments.displacement_variance,
            "segments.sample_interval": self.segments.sample_interval,
            "segments.duration_std": self.segments.duration_std,
        }
        for name, value in positive_values.items():
            if value <= 0:
                raise GoalwardError(f"The line likelihood's {name} is {value:g}; expected a value greater than 0.")


@dataclass(frozen=True, eq=False)
class SubgoalParameters:
    """What subgoal inference would otherwise estimate from each recording.

    Args:
        scales: Per level, the typical segment length in metres.
        no_pause_factor: The factor on a subgoal's prior where the agent does not pause.
        density: [row, column]: the factor on a subgoal's prior by position, or None if it is uniform.
        lines: Per level, the parameters of the line likelihood. It is empty unless that likelihood was fitted.
    """

    scales: list[float]
    no_pause_factor: float
    density: GridField | None
    lines: list[LineParameters]

    def __post_init__(self) -> None:
        validate_array("subgoals.scales", np.array(self.scales), (len(self.scales),), _MIN_SCALE)
        validate_array("subgoals.no_pause_factor", np.array([self.no_pause_factor]), (1,), MIN_PROBABILITY)
        if self.density is not None:
            validate_array("subgoals.density", self.density.values, (None, None), 0)
