"""The report as one static figure."""

import numpy as np
from matplotlib.axes import Axes

from goalward.plots.beliefs import draw_reliability, draw_timeline
from goalward.plots.canvas import NotebookFigure, create_figure
from goalward.plots.overlay import draw_tracks
from goalward.plots.scene import draw_scene
from goalward.plots.style import format_label
from goalward.reports.content import ReportContent

_MAX_FLOW_GOALS = 14
_MAX_TRACK_POINTS = 3000
_SUBGOAL_COLOUR = "#c2185b"

# In inches.
_FIGURE_WIDTH = 11.0
_MAP_WIDTH = 9.0
_MAP_HEIGHT_RANGE = (3.0, 7.0)
_PANEL_HEIGHT = 3.0
_TITLE_HEIGHT = 0.5


def create_report_figure(content: ReportContent, track_index: int) -> NotebookFigure:
    """Draw the scene with one track highlighted, above that track's beliefs, the flow matrix and the calibration."""
    panel_names = _select_panels(content)
    x_extent, y_extent = np.ptp(content.positions[:, :2], axis=0) + 1e-9
    heights = [float(np.clip(_MAP_WIDTH * y_extent / x_extent, *_MAP_HEIGHT_RANGE))]
    if panel_names:
        heights.append(_PANEL_HEIGHT)
    figure = create_figure(_FIGURE_WIDTH, sum(heights) + _TITLE_HEIGHT)
    subfigures = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_map(subfigures[0].subplots(), content, track_index)
    if not panel_names:
        return figure

    panels = subfigures[1].subplot_mosaic([panel_names])
    if content.beliefs is not None:
        rows = _subsample_track_rows(content, track_index)
        elapsed_times = content.tracks.t[rows] - content.tracks.t[rows.start]
        draw_timeline(panels["beliefs"], content.scene.names, elapsed_times, content.beliefs[rows])
    if "flows" in panels:
        _draw_flow_matrix(panels["flows"], content)
    if content.scores is not None:
        draw_reliability(panels["scores"], content.scores)
    return figure


def _select_panels(content: ReportContent) -> list[str]:
    """Return the mosaic row under the map. A repeated name spans two columns."""
    panel_names = []
    if content.beliefs is not None:
        panel_names += ["beliefs", "beliefs"]
    if content.flow_counts.any():
        panel_names.append("flows")
    if content.scores is not None:
        panel_names.append("scores")
    return panel_names


def _subsample_track_rows(content: ReportContent, track_index: int) -> slice:
    start, stop = content.tracks.offsets[track_index : track_index + 2]
    return slice(start, stop, (stop - start) // _MAX_TRACK_POINTS + 1)


def _draw_map(axes: Axes, content: ReportContent, track_index: int) -> None:
    tracks = content.tracks
    if not content.scene.outline.is_empty:
        draw_scene(axes, content.scene)
    draw_tracks(axes, tracks, content.positions, alpha=min(0.25, 1.5 / len(tracks) ** 0.5))
    rows = _subsample_track_rows(content, track_index)
    axes.plot(*content.positions[rows, :2].T, color="black", linewidth=1.2)

    events = content.events.take(tracks.track_indices[content.events.row] == track_index)
    x, y = content.positions[events.row, :2].T
    marker_areas = 120 * events.probability
    axes.scatter(x, y, marker_areas, facecolors="none", edgecolors=_SUBGOAL_COLOUR, linewidths=1.5, zorder=6)
    title = f"Track {format_label(tracks.ids[track_index])} and its subgoals, over all {len(tracks):,}"
    axes.set(aspect="equal", xlabel="x, m", ylabel="y, m", title=title)


def _draw_flow_matrix(axes: Axes, content: ReportContent) -> None:
    """Draw the segment counts between the goals with the most arrivals and departures."""
    goal_totals = content.flow_counts.sum(axis=0) + content.flow_counts.sum(axis=1)
    goal_indices = np.sort(np.argsort(-goal_totals)[:_MAX_FLOW_GOALS])
    counts = content.flow_counts[np.ix_(goal_indices, goal_indices)]
    labels = [format_label(content.scene.names[goal_index]) for goal_index in goal_indices]

    axes.imshow(counts, "Blues", vmin=0)
    font_size = min(8, 60 / len(labels))
    for row, column in np.argwhere(counts):
        count = counts[row, column]
        text_colour = "white" if count > 0.6 * counts.max() else "black"
        axes.text(column, row, str(count), ha="center", va="center", size=font_size, color=text_colour)
    axes.set_xticks(range(len(labels)), labels, rotation=90, size=8)
    axes.set_yticks(range(len(labels)), labels, size=8)
    axes.set_title("Legs, from row to column", size=10)
