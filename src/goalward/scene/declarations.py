"""What a scene's file states about its coordinates."""

from typing import NamedTuple


class DeclaredCoordinates(NamedTuple):
    """The statements of a scene's file. What it does not state is inferred from the tracks."""

    units: str | None = None
    """Either "m" or "degrees", if the names of the file's columns determine it."""
    crs: str | None = None
    """A coordinate reference system, in any form that pyproj accepts."""
    has_metric_radii: bool = False
    """Whether the radii are metres, whatever the unit of the positions."""


UNDECLARED = DeclaredCoordinates()
