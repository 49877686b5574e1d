"""The colours and labels that all figures use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps

from goalward.support.types import Array

WALL_COLOUR = "#50555c"
TRACK_COLOUR = "#1f6f8b"
OTHER_COLOUR = (0.7, 0.7, 0.7)

_TAB10_GREY_INDEX = 7  # omitted, because grey represents `other`
_MAX_LABEL_LENGTH = 32


def get_goal_colours(goal_count: int) -> Array:
    """Return the RGB colours [goal + 1, 3] of the named goals, followed by that of `other`."""
    palette = np.delete(colormaps["tab10"](np.arange(10)), _TAB10_GREY_INDEX, axis=0)
    if goal_count > len(palette):
        palette = colormaps["turbo"](np.linspace(0.05, 0.95, goal_count))
    return np.vstack([palette[:goal_count, :3], OTHER_COLOUR])


def blend_goal_colours(probabilities: Array, goal_colours: Array) -> Array:
    """Return the mean [..., 3] of `goal_colours`, weighted by `probabilities` [..., goal + 1]."""
    return (probabilities @ goal_colours).clip(0, 1)


def format_label(value: object) -> str:
    """Return `value` as truncated text, with `$` escaped so that matplotlib does not parse it as mathtext."""
    text = str(value)
    if len(text) > _MAX_LABEL_LENGTH:
        text = text[: _MAX_LABEL_LENGTH - 1] + "…"
    return text.replace("$", r"\$")


def get_legend_entries(artists: Sequence[Any]) -> dict[str, Any]:
    """Return the keywords of a legend of `artists`. An automatic legend omits a label that starts with "_"."""
    return {"handles": list(artists), "labels": [artist.get_label() for artist in artists]}
