"""Parameter checks and limits that several layers apply."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from goalward.support.errors import InvalidParameterError
from goalward.support.text import join_quoted

MAX_COORDINATE = 1e12


def validate_choice(parameter: str, value: object, choices: Collection[str]) -> None:
    """Raise `InvalidParameterError` unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InvalidParameterError(parameter, value, f"one of {join_quoted(choices)}")


def validate_preset(preset: str | None) -> None:
    """Raise `InvalidParameterError` unless `preset` is None or "paper"."""
    if preset not in (None, "paper"):
        raise InvalidParameterError("preset", preset, "'paper' or omitted")


def validate_positive(parameter: str, value: Any) -> None:
    """Raise `InvalidParameterError` unless `value` is a finite number greater than 0."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InvalidParameterError(parameter, value, "greater than 0")


def validate_integer(parameter: str, value: Any, minimum: int, maximum: int | None = None) -> None:
    """Raise `InvalidParameterError` unless `value` is an integer from `minimum` to `maximum` inclusive."""
    is_valid = isinstance(value, Integral) and int(value) >= minimum
    if maximum is None and not is_valid:
        raise InvalidParameterError(parameter, value, f"an integer of at least {minimum:,}")
    if maximum is not None and not (is_valid and value <= maximum):
        raise InvalidParameterError(parameter, value, f"an integer from {minimum:,} to {maximum:,}")


def validate_seed(seed: int) -> None:
    """Raise `InvalidParameterError` unless `seed` is a non-negative integer."""
    validate_integer("seed", seed, 0)
