"""Maximisation of an expensive function of one positive parameter."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class LineSearchParameters(NamedTuple):
    """The constants of the search."""

    max_doubling_count: int = 3
    """Doublings or halvings of the initial value that are tried."""
    min_improvement: float = 0.003
    """Increase of the objective below which the initial value is kept."""


LINE_SEARCH = LineSearchParameters()


def maximize_on_log_scale(objective: Callable[[float], float], initial_value: float, shrinkage_weight: float) -> float:
    """Return `initial_value * 2 ** (shrinkage_weight * k)`, where k maximises `objective(initial_value * 2 ** k)`.

    The maximum is bracketed among the integers, then refined with the parabola through three of them.
    """
    scores = {exponent: objective(initial_value * 2.0**exponent) for exponent in (0, 1)}
    while True:
        best_exponent = max(scores, key=scores.__getitem__)
        is_bracketed = min(scores) < best_exponent < max(scores)
        if is_bracketed or abs(best_exponent) >= LINE_SEARCH.max_doubling_count:
            break
        direction = 1 if best_exponent == max(scores) else -1
        exponent = best_exponent + direction
        scores[exponent] = objective(initial_value * 2.0**exponent)
    if scores[best_exponent] < scores[0] + LINE_SEARCH.min_improvement:
        return initial_value

    peak_exponent = float(best_exponent)
    if is_bracketed:
        offsets = [-1, 0, 1]
        quadratic, linear, _ = np.polyfit(offsets, [scores[best_exponent + offset] for offset in offsets], 2)
        if quadratic < 0:
            peak_exponent -= linear / (2 * quadratic)
    return float(initial_value * 2 ** (shrinkage_weight * peak_exponent))
