"""The constants that determine what a report computes."""

from typing import NamedTuple


class ReportParameters(NamedTuple):
    """Query intervals are multiples of the agent's time scale, `arrival_radius / speed`."""

    min_event_probability: float = 0.1
    """The probability below which a subgoal event is omitted."""
    forecast_step_count: int = 8
    """The number of positions along a forecast path."""
    displayed_path_count: int = 6
    """The number of sampled paths that the page draws."""
    min_query_interval: float = 0.48
    """The shortest time between two forecasts of a track, in time scales."""
    max_query_interval: float = 2.4
    """The longest such time, in time scales. If it exceeds the query limit, only the first tracks get forecasts."""
    queries_per_batch_sample: float = 0.5
    """The target query count per sample of the method's batch size: 16,000 for a compiled method, 128 for a planner."""
    query_limit_factor: float = 1.2
    """The maximum query count, as a multiple of the target."""


REPORT_PARAMETERS = ReportParameters()
