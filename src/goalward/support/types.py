"""Type aliases."""

import os
from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
PathLike = str | os.PathLike[str]

# One element of a structured array. Numba reads and writes its fields as attributes.
Record = Any
