"""Figures of subgoals."""

from itertools import islice

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from goalward.frames import Units
from goalward.inputs import resolve_inputs
from goalward.plots.canvas import NotebookFigure, create_figure
from goalward.plots.geographic import compute_geographic_aspect, unwrap_longitudes
from goalward.plots.scene import draw_scene
from goalward.scene import Scene
from goalward.subgoals.result import Subgoals
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import collect_diagnostics
from goalward.support.types import Array
from goalward.support.validation import validate_integer
from goalward.tracks.coordinates import DEGREES

_LINE_COLOUR = "#3b7a57"
_FIRST_LEVEL_FILL_COLOUR = "#d6272899"
_UNIT_MARKER_AREA = 260.0  # of a first-level event with probability 1, in points²


@validate_argument_types
def plot_subgoals(
    subgoals: Subgoals, scene: Scene | None = None, max_tracks: int = 12, *, scene_units: Units | None = None
) -> NotebookFigure:
    """Plot tracks with a circle at each subgoal event, whose area is proportional to the event's probability.

    Args:
        subgoals: The result of `infer_subgoals`.
        scene: A scene to draw under the tracks. If its coordinates differ from theirs, both are drawn in metres.
        max_tracks: The number of tracks to draw, counted from the first.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        A matplotlib figure.
    """
    validate_integer("max_tracks", max_tracks, 1)
    tracks = subgoals.tracks
    is_geographic = tracks.units == DEGREES
    events = subgoals.events.filter(pl.col("id").is_in(tracks.ids.head(max_tracks).implode()))
    points = np.vstack([tracks.positions[:, :2], events.select(tracks.axes[:2]).to_numpy()])
    x_label, y_label = tracks.axes[:2]
    if scene is not None and scene.robot is None:
        with collect_diagnostics():  # inference logged the same messages
            inputs = resolve_inputs(scene, tracks, scene_units=scene_units)
        if inputs.scene_frame != inputs.track_frames[0]:
            scene = inputs.scene
            points = inputs.track_frames[0].to_metres(points)
            is_geographic = False
            x_label = "x, m"
            y_label = "y, m"
    if is_geographic and scene is None:
        points = unwrap_longitudes(points)
    sample_points, event_points = np.split(points, [len(tracks.t)])

    figure = create_figure(9, 7)
    axes = figure.subplots()
    if scene is not None:
        draw_scene(axes, scene)
    for rows in islice(tracks.iter_row_slices(), max_tracks):
        axes.plot(*sample_points[rows].T, color=_LINE_COLOUR, linewidth=0.8, alpha=0.8)
        axes.plot(*sample_points[[rows.start, rows.stop - 1]].T, "ks", markersize=3)
    _draw_events(axes, events, event_points)
    if len(subgoals.scales) > 1 and len(events):
        axes.legend(markerscale=0.5)

    aspect = compute_geographic_aspect(tracks.positions[:, 1]) if is_geographic else 1
    axes.set(aspect=aspect, xlabel=x_label, ylabel=y_label)
    subject = "each track"
    if len(tracks) > max_tracks:
        subject = f"the first {max_tracks} of {len(tracks)} tracks"
    axes.set_title(f"Subgoals of {subject}; a circle's area is its probability")
    return figure


def _draw_events(axes: Axes, events: pl.DataFrame, points: Array) -> None:
    """Draw `events` at `points` [event, 2]. Higher levels have larger, unfilled circles."""
    for (level,), level_events in events.with_row_index().group_by("level", maintain_order=True):
        x, y = points[level_events["index"].to_numpy()].T
        axes.scatter(
            x,
            y,
            _UNIT_MARKER_AREA * level**1.5 * level_events["probability"].to_numpy(),
            facecolors=_FIRST_LEVEL_FILL_COLOUR if level == 1 else "none",
            edgecolors=f"C{(level + 2) % 10}",
            label=f"level {level}",
            zorder=4,
        )
