"""The learned correction of one method's beliefs."""

from dataclasses import dataclass

import numpy as np

from goalward.model.grid_field import GridField
from goalward.model.validation import validate_array

_MIN_EXPONENT = 1e-3


@dataclass(frozen=True, eq=False)
class CorrectionParameters:
    """The correction b' = softmax(exponent * log b + logit_offsets(x, y, heading)) over the named goals.

    Args:
        method: The name of the method whose output was used for fitting. Other methods are not corrected.
        exponent: The power to which the belief b is raised.
        logit_offsets: [row, column, heading, goal] in nats.
    """

    method: str
    exponent: float
    logit_offsets: GridField

    def __post_init__(self) -> None:
        validate_array("correction.logit_offsets", self.logit_offsets.values, (None, None, None, None))
        validate_array("correction.exponent", np.array([self.exponent]), (1,), _MIN_EXPONENT)
