"""The `Tracks` container, and its construction from a table."""

from goalward.tracks.tracks import Tracks

__all__ = ["Tracks"]
