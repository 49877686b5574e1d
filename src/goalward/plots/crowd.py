"""An animation of a crowd's beliefs and forecasts."""

from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from goalward.forecasting import DEFAULT_HORIZON, DEFAULT_STEP, Forecast
from goalward.inference.config import InferenceOptions
from goalward.inference.crowd import Crowd
from goalward.inputs import Inputs, resolve_inputs
from goalward.plots.canvas import create_figure
from goalward.plots.scene import draw_scene, get_scene_bounds
from goalward.plots.style import blend_goal_colours, get_goal_colours
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.files import write_atomically
from goalward.support.types import Array, PathLike
from goalward.tracks import Tracks

_BODY_RADIUS = 0.3  # metres
_VIEW_MARGIN = 2.0  # metres around the tracks, where the scene is unbounded
_OCCUPANCY_CELL_COUNT = 120  # along the longer side of the view
_MAX_SAMPLE_AGE_STEPS = 2  # an agent without a sample for this many frames is not drawn
_PLAYBACK_SPEED = 2
_FIGURE_WIDTH = 7  # inches
_DPI = 80
_TIME_TOLERANCE = 1e-6  # seconds


class _AgentMarker(NamedTuple):
    position: Array
    """[2] in metres."""
    belief: Array
    """[goal + 1]."""


@validate_argument_types
def animate_crowd(
    scene: Scene | None,
    tracks: Tracks | Any,
    path: PathLike,
    *,
    seconds: float = 60.0,
    horizon: float = DEFAULT_HORIZON,
    step: float = DEFAULT_STEP,
    paths: int = 100,
    neighbours: bool = True,
    learn: bool = False,
    **options: Unpack[InferenceOptions],
) -> None:
    """Write a GIF, in metres, of the forecast occupancy and of each agent's point forecast in its belief's colour.

    Args:
        scene: The goals and obstacles, or None to forecast from the motion alone.
        tracks: The tracks, on one clock.
        path: The output file, whose name must end in .gif.
        seconds: The duration to animate, from the earliest sample.
        horizon: The length of each forecast, in seconds.
        step: The seconds between forecast positions, and between frames.
        paths: The number of sampled trajectories per agent and frame.
        neighbours: As for `Crowd`.
        learn: As for `Crowd`.
        **options: As for `infer_goals`; see `InferenceOptions`.
    """
    if Path(path).suffix.lower() != ".gif":
        raise GoalwardError(f"{path}: an animation's file name must end in .gif.")
    inputs = resolve_inputs(
        scene, tracks, model=options.get("model"), scene_units=options.get("scene_units"), require_times=True
    )
    options["model"] = inputs.model
    options["scene_units"] = None  # the crowd receives the scene and the positions in metres
    crowd = Crowd(
        inputs.scene or Scene(dimensions=inputs.positions.shape[1]), neighbours=neighbours, learn=learn, **options
    )

    rows_by_time = np.argsort(inputs.tracks.t, kind="stable")
    sorted_times = inputs.tracks.t[rows_by_time]
    start_time = sorted_times[0]
    end_time = min(start_time + seconds, sorted_times[-1])
    bounds = _compute_view_bounds(inputs, end_time)
    width, height = np.ptp(bounds, axis=0)
    figure = create_figure(_FIGURE_WIDTH, np.clip(_FIGURE_WIDTH * height / width, 3, 9) + 0.4)
    axes = figure.subplots()
    draw_scene(axes, crowd.scene)
    goal_colours = get_goal_colours(len(crowd.scene.goals))

    markers: dict[int, _AgentMarker] = {}
    writer = PillowWriter(fps=max(1, round(_PLAYBACK_SPEED / step)))
    with write_atomically(path) as temporary_path, writer.saving(figure, temporary_path, dpi=_DPI):
        for frame_time in np.arange(start_time, end_time + _TIME_TOLERANCE, step):
            first, end = sorted_times.searchsorted([frame_time - step, frame_time], "right")
            markers |= _update_crowd(crowd, inputs, rows_by_time[first:end])
            crowd.update(frame_time, [], [])  # advances the crowd's clock to the frame
            forecast = crowd.forecast(horizon, step, paths, within=_MAX_SAMPLE_AGE_STEPS * step)
            artists = [_draw_occupancy(axes, forecast, bounds), *_draw_agents(axes, forecast, markers, goal_colours)]
            axes.set(xlim=bounds[:, 0], ylim=bounds[:, 1], title=f"{frame_time - start_time:.1f} s")
            writer.grab_frame()
            for artist in artists:
                artist.remove()


def _compute_view_bounds(inputs: Inputs, end_time: float) -> Array:
    """Return the lower and upper corners [2, 2] of a bounded scene, or else of the samples up to `end_time`."""
    if inputs.scene is not None and inputs.scene.is_bounded:
        return get_scene_bounds(inputs.scene)
    points = inputs.positions[inputs.tracks.t <= end_time, :2]
    return np.array([points.min(0) - _VIEW_MARGIN, points.max(0) + _VIEW_MARGIN])


def _update_crowd(crowd: Crowd, inputs: Inputs, rows: Array) -> dict[int, _AgentMarker]:
    """Pass the samples `rows` to `crowd` in order, and return the latest marker by track index."""
    markers = {}
    for row in rows:
        track_index = int(inputs.tracks.track_indices[row])
        beliefs = crowd.update(inputs.tracks.t[row], [track_index], inputs.positions[None, row])
        markers[track_index] = _AgentMarker(inputs.positions[row, :2], beliefs.probabilities[0])
    return markers


def _draw_occupancy(axes: Axes, forecast: Forecast, bounds: Array) -> Artist:
    """Draw the maximum over steps of the occupancy probability."""
    cell = np.ptp(bounds, axis=0).max() / _OCCUPANCY_CELL_COUNT
    probabilities = forecast.occupancy(cell, _BODY_RADIUS, tuple(bounds.ravel())).probability.max(0)
    (min_x, min_y), (max_x, max_y) = bounds
    extent = (min_x, max_x, min_y, max_y)
    return axes.imshow(probabilities, cmap="Purples", vmin=0, vmax=1.2, origin="lower", extent=extent, zorder=0)


def _draw_agents(axes: Axes, forecast: Forecast, markers: dict[int, _AgentMarker], goal_colours: Array) -> list[Artist]:
    """Draw each agent's latest position and its point forecast."""
    artists: list[Artist] = []
    for track_index, points in zip(forecast.ids, forecast.point, strict=True):
        marker = markers[track_index]
        line = np.vstack([marker.position, points[:, :2]])
        colour = blend_goal_colours(marker.belief, goal_colours)
        artists += axes.plot(*line.T, "-o", color=colour, markevery=[0], markersize=8)
    return artists
