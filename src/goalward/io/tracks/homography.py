"""Homography files: three rows of three numbers."""

import os
from typing import Any

import numpy as np

from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors
from goalward.tables.delimited import read_headerless
from goalward.tables.numbers import parse_numbers
from goalward.tables.text import load_text


def load_homography(homography: Any) -> Any:
    """Return the matrix in the file `homography` if it is a path, and otherwise `homography` itself."""
    if not isinstance(homography, str | os.PathLike):
        return homography
    with wrap_read_errors(homography) as path:
        table, locate = read_headerless(load_text(path))
        if table.width * table.height != 9:
            raise GoalwardError(
                f"a homography must be three rows of three numbers, got {table.height} by {table.width}."
            )
        return np.column_stack(parse_numbers(table.get_columns(), locate))
