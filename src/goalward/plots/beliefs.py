"""Figures of goal beliefs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from goalward.evaluate.goals import GoalScores
from goalward.frames import Units
from goalward.goals.belief import get_column_names
from goalward.inputs import coerce_table_argument, resolve_inputs
from goalward.plots.canvas import NotebookFigure, create_figure
from goalward.plots.scene import draw_scene
from goalward.plots.style import blend_goal_colours, format_label, get_goal_colours
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.tracks import Tracks

_MAX_TRACKS = 40
_MAX_LEGEND_ENTRIES = 25
_LEGEND_ENTRIES_PER_COLUMN = 13


@validate_argument_types
def plot_beliefs(
    scene: Scene,
    tracks: Tracks | Any,
    beliefs: pl.DataFrame | Any,
    track: object = None,
    *,
    scene_units: Units | None = None,
) -> NotebookFigure:
    """Plot the first 40 tracks in metres, coloured by their beliefs, above one track's belief over time.

    Args:
        scene: The scene that the beliefs refer to.
        tracks: The tracks.
        beliefs: The table that `infer_goals` returned for `tracks`, with one row per sample.
        track: The id of the track to highlight. Defaults to the first.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        A matplotlib figure.
    """
    inputs = resolve_inputs(scene, tracks, scene_units=scene_units)
    assert inputs.scene is not None
    tracks = inputs.tracks
    probability_columns = get_column_names(scene.names, ())
    probabilities = coerce_table_argument("beliefs", beliefs, [], probability_columns)[probability_columns].to_numpy()
    if len(probabilities) != len(tracks.t):
        raise GoalwardError(f"`beliefs` must have one row per sample, {len(tracks.t):,}, got {len(probabilities):,}.")
    track_ids = tracks.ids.cast(pl.String).to_list()
    highlighted_index = 0
    if track is not None:
        highlighted_index = track_ids.index(tracks.select([track]).ids.cast(pl.String)[0])
    goal_colours = get_goal_colours(len(scene.goals))

    figure = create_figure(9, 8.5)
    scene_axes, timeline_axes = figure.subplots(2, height_ratios=(2.6, 1))
    draw_scene(scene_axes, inputs.scene)
    for track_index, rows in enumerate(tracks.iter_row_slices()):
        is_highlighted = track_index == highlighted_index
        if track_index >= _MAX_TRACKS and not is_highlighted:
            continue
        points = inputs.positions[rows, :2]
        colours = blend_goal_colours(probabilities[rows], goal_colours)
        if is_highlighted:
            _draw_coloured_line(scene_axes, points, colours, width=3.5, alpha=1.0)
            scene_axes.plot(*points[0], "ko")
            draw_timeline(timeline_axes, scene.names, tracks.t[rows] - tracks.t[rows.start], probabilities[rows])
        else:
            _draw_coloured_line(scene_axes, points, colours, width=1.0, alpha=0.3)
    scene_axes.set_title("Tracks, coloured by the goal believed at the time")
    timeline_axes.set_title(f"The bold track, {format_label(track_ids[highlighted_index])}, from its black dot")
    return figure


def _draw_coloured_line(axes: Axes, points: Array, colours: Array, width: float, alpha: float) -> None:
    """Draw each segment between `points` [point, 2] in the colour of its end point."""
    segments = list(np.stack([points[:-1], points[1:]], axis=1))
    axes.add_collection(LineCollection(segments, colors=colours[1:], linewidths=width, alpha=alpha))


def draw_timeline(axes: Axes, goal_names: Sequence[str], t: Array, probabilities: Array) -> None:
    """Draw `probabilities` [sample, goal + 1] as stacked areas over the times `t`, which are in seconds."""
    areas = axes.stackplot(t, probabilities.T, colors=get_goal_colours(len(goal_names)))
    axes.set(xlabel="seconds", ylabel="P(goal)", ylim=(0, 1))
    axes.margins(x=0)
    labels = [*map(format_label, goal_names), "other"]
    if len(labels) <= _MAX_LEGEND_ENTRIES:
        column_count = 1 + len(labels) // _LEGEND_ENTRIES_PER_COLUMN
        axes.legend(
            areas, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8, ncols=column_count
        )


def draw_reliability(axes: Axes, scores: GoalScores) -> None:
    """Draw the reliability diagram of `scores`. A marker's area increases with its bin's count."""
    counts = scores.reliability["count"].to_numpy()
    marker_areas = 10 + 120 * counts / counts.max()
    axes.plot([0, 1], [0, 1], "--", color="grey", linewidth=0.8)
    axes.scatter(scores.reliability["predicted_probability"], scores.reliability["accuracy"], marker_areas)
    axes.set(xlim=(0, 1.03), ylim=(0, 1.03), aspect="equal", xlabel="P(most probable goal)", ylabel="accuracy")
    axes.set_title(f"Brier score {scores.brier:.3f}", size=10)
