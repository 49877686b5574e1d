"""MovingAI grid maps. A cell is one metre, and the origin is the bottom-left corner."""

from pathlib import Path

import numpy as np

from goalward.io.text_files import read_decoded_text
from goalward.scene import OccupancyMap
from goalward.support.errors import GoalwardError

_FREE_SYMBOLS = ".GS"
_BLOCKED_SYMBOLS = "@OTW"
_MAX_HEADER_LINES = 10


def read_movingai(path: Path) -> OccupancyMap:
    """Return the map in a MovingAI file. The caller adds the path to error messages."""
    lines = [line.strip() for line in read_decoded_text(path).splitlines() if line.strip()]
    try:
        header_lines = [line.lower() for line in lines[:_MAX_HEADER_LINES]]
        map_line_index = header_lines.index("map")
        header = dict(line.split(None, 1) for line in header_lines[:map_line_index])
        height = int(header["height"])
        width = int(header["width"])
    except ValueError, KeyError:
        raise GoalwardError("a MovingAI map starts with the lines 'type', 'height', 'width' and 'map'.") from None
    rows = lines[map_line_index + 1 :]
    _validate_rows(rows, height, width)
    symbols = np.frombuffer("".join(rows).encode(), np.uint8).reshape(height, width)
    blocked = np.isin(symbols, list(_BLOCKED_SYMBOLS.encode()))
    return OccupancyMap(blocked[::-1], resolution=1.0)


def _validate_rows(rows: list[str], height: int, width: int) -> None:
    if len(rows) != height or not rows:
        raise GoalwardError(f"the header specifies {height} rows, but there are {len(rows)}.")
    valid_symbols = _FREE_SYMBOLS + _BLOCKED_SYMBOLS
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise GoalwardError(f"row {number} has {len(row)} cells, but the header specifies {width}.")
        invalid_symbols = set(row).difference(valid_symbols)
        if invalid_symbols:
            raise GoalwardError(f"row {number} has the cell {min(invalid_symbols)!r}; expected one of {valid_symbols}.")
