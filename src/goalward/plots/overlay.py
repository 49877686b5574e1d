"""Tracks drawn over their scene, which reveals a mismatch of frames or units."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from goalward.frames import Units
from goalward.inputs import coerce_tracks, resolve_inputs
from goalward.plots.canvas import NotebookFigure, create_figure
from goalward.plots.geographic import compute_geographic_aspect, unwrap_longitudes
from goalward.plots.scene import draw_scene, get_scene_bounds
from goalward.plots.style import TRACK_COLOUR
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import collect_diagnostics
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.tracks import Tracks

_MAX_POINTS = 60_000
_MAX_VECTOR_POINTS = 20_000  # a line with more points is rasterised
_MAX_START_MARKERS = 2000
_MAX_OPAQUE_TRACKS = 5
_BOUNDS_QUANTILES = (0.002, 0.998)
_MAX_SIZE_RATIO = 8  # of the combined extent to the smaller extent, above which there is a second panel


@validate_argument_types
def plot_tracks(tracks: Tracks | Any, scene: Scene | None = None, scene_units: Units | None = None) -> NotebookFigure:
    """Plot tracks over their scene. If their extents differ greatly, the smaller also gets its own panel.

    Args:
        tracks: The tracks.
        scene: The scene. If it is given and the frames are compatible, both are drawn in metres.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        A matplotlib figure.
    """
    tracks = coerce_tracks(tracks, scene)
    points = tracks.positions[:, :2]
    x_label, y_label = tracks.axes[:2]
    if scene is not None and scene.robot is None:
        # If the frames are incompatible, the scene and the tracks are drawn in their own coordinates.
        with suppress(GoalwardError), collect_diagnostics():
            inputs = resolve_inputs(scene, tracks, scene_units=scene_units)
            scene = inputs.scene
            points = inputs.positions[:, :2]
            x_label = "x, m"
            y_label = "y, m"
    is_geographic = x_label == "lon"
    if is_geographic and scene is None:
        points = unwrap_longitudes(points)
    aspect = compute_geographic_aspect(points[:, 1]) if is_geographic else 1
    alpha = 0.5 if len(tracks) > _MAX_OPAQUE_TRACKS else 1

    track_bounds = np.nanquantile(points, _BOUNDS_QUANTILES, axis=0)
    scene_bounds = track_bounds
    detail_subject = None
    if scene is not None and not scene.outline.is_empty:
        scene_bounds = get_scene_bounds(scene)
        detail_subject = _select_detail_subject(track_bounds, scene_bounds)

    def draw_panel(axes: Axes, title: str, show_scene: bool, show_tracks: bool) -> None:
        if show_scene and scene is not None and scene.robot is None and not scene.outline.is_empty:
            draw_scene(axes, scene)
        if show_tracks:
            draw_tracks(axes, tracks, points, alpha)
        axes.set(aspect=aspect, xlabel=x_label, ylabel=y_label, title=title)

    summary = repr(tracks).removeprefix("Tracks(").partition(", axes")[0]
    if detail_subject is None:
        figure = create_figure(9, 7)
        draw_panel(figure.subplots(), summary, show_scene=True, show_tracks=True)
        return figure

    figure = create_figure(13, 7)
    overview_axes, detail_axes = figure.subplots(1, 2)
    draw_panel(overview_axes, summary, show_scene=True, show_tracks=True)
    centres = np.array([track_bounds.mean(0), scene_bounds.mean(0)])
    overview_axes.plot(*centres.T, "o", color="crimson", markersize=16, fillstyle="none")
    overview_axes.set_adjustable("datalim")
    title = f"The {detail_subject} alone"
    draw_panel(detail_axes, title, show_scene=detail_subject == "scene", show_tracks=detail_subject == "tracks")
    return figure


def _select_detail_subject(track_bounds: Array, scene_bounds: Array) -> str | None:
    """Return "tracks" or "scene" if it would be too small to see in a panel that shows both, or else None."""
    track_size = np.ptp(track_bounds, axis=0).max()
    scene_size = np.ptp(scene_bounds, axis=0).max()
    combined_size = np.ptp(np.vstack([track_bounds, scene_bounds]), axis=0).max()
    if not 0 < _MAX_SIZE_RATIO * min(track_size, scene_size) < combined_size:
        return None
    return "tracks" if track_size <= scene_size else "scene"


def draw_tracks(axes: Axes, tracks: Tracks, points: Array, alpha: float) -> None:
    """Draw `points` [sample, axis], subsampled, with a marker at the start of each track.

    All tracks form one line with NaN separators, so the drawing time does not depend on their number.
    """
    stride = len(points) // _MAX_POINTS + 1
    last_rows = tracks.offsets[1:] - 1
    rows = np.union1d(np.arange(0, len(points), stride), last_rows)
    separator_indices = np.flatnonzero(np.diff(tracks.track_indices[rows])) + 1
    line = np.insert(points[rows, :2], separator_indices, np.nan, axis=0)
    axes.plot(*line.T, color=TRACK_COLOUR, linewidth=0.6, alpha=alpha, rasterized=len(rows) > _MAX_VECTOR_POINTS)
    first_rows = tracks.offsets[:-1][:_MAX_START_MARKERS]
    axes.plot(*points[first_rows, :2].T, ".", color=TRACK_COLOUR, markersize=3, alpha=alpha)
