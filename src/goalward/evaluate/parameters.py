"""The constants that define the metrics."""

from typing import NamedTuple


class EvaluationParameters(NamedTuple):
    """Settings of the goal, forecast and subgoal metrics."""

    time_tolerance: float = 1e-4
    """Difference below which two times are equal, in seconds."""
    leg_fractions: tuple[float, ...] = (0.25, 0.5, 0.75)
    """Default fractions of a leg's duration at which the belief is scored."""
    reliability_bin_count: int = 10
    """Number of bins of equal width in the reliability table."""
    min_true_probability: float = 1e-6
    """Lower bound on the true goal's probability in the log loss."""
    min_event_probability: float = 0.5
    """Probability above which a subgoal event counts as a detection."""
    edge_margin: float = 2.0
    """Duration at each end of a track in which subgoals are not scored, as a multiple of `slack`."""
    max_interpolation_gap: float = 2.0
    """Longest interval between samples over which a true position is interpolated, in seconds."""
    max_interpolation_gap_steps: float = 2.0
    """The same bound in forecast steps. The larger of the two applies."""


EVALUATION_PARAMETERS = EvaluationParameters()
