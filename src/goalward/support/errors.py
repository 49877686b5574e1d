"""The exceptions for invalid input, and the package's logger.

A message names a Python parameter in backticks, alone or with a value: "Increase `step`", "Pass `agent='hand'`".
The command line rewrites these as its flags, so library code never spells a flag.
"""

import logging
from typing import Any, Self

logger = logging.getLogger("goalward")


class GoalwardError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class InvalidParameterError(GoalwardError):
    """A parameter whose value violates a requirement.

    Args:
        parameter: The name of the Python parameter.
        value: The rejected value.
        requirement: The words that follow "must be", such as "greater than 0".
    """

    def __init__(self, parameter: str, value: object, requirement: str) -> None:
        shown_value = repr(str(value)) if isinstance(value, str) else str(value)
        super().__init__(f"`{parameter}` must be {requirement}, got {shown_value}.")
        self.parameter = parameter
        self.value = value
        self.requirement = requirement

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...], dict[str, Any]]:
        return type(self), (self.parameter, self.value, self.requirement), {"args": self.args}
