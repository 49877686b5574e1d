"""A planner's weighted paths above the belief over time, as in the figures of the two motion-planning papers."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from goalward.forecasting.planned_paths import WeightedPaths
from goalward.inference.config import InferenceOptions
from goalward.inference.observer import Observer
from goalward.inference.offline import infer_goals
from goalward.inputs import Inputs, coerce_tracks, resolve_inputs
from goalward.numerics.resampling import resample_systematic
from goalward.plots.canvas import NotebookFigure, create_figure
from goalward.plots.scene import draw_scene
from goalward.plots.style import format_label, get_goal_colours, get_legend_entries
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.types import Array
from goalward.tracks import Tracks

_DEFAULT_METHOD = "smc-imp"
_PATH_COUNT = 120
_LINE_STYLES = ("-", "--", ":", "-.")
_TIME_TOLERANCE = 1e-9  # seconds


@validate_argument_types
def plot_futures(
    scene: Scene,
    tracks: Tracks | Any,
    *,
    compare: Sequence[str] = (),
    moments: Sequence[float] = (0.1, 0.25, 0.5, 0.75),
    **options: Unpack[InferenceOptions],
) -> NotebookFigure:
    """Plot a method's weighted paths at several times of the first track, in metres, above its belief over time.

    Args:
        scene: The goals and obstacles.
        tracks: The tracks, of which only the first is used.
        compare: Other methods whose beliefs are also plotted. Of `options`, they receive only `agent`, `preset` and
            `scene_units`.
        moments: The fractions of the track's duration at which the paths are drawn, one panel each.
        **options: As for `infer_goals`; see `InferenceOptions`. `method` must be one that plans paths, and defaults
            to "smc-imp".

    Returns:
        A matplotlib figure.
    """
    method = options.get("method") or _DEFAULT_METHOD
    options["method"] = method
    tracks = coerce_tracks(tracks, scene)
    inputs = resolve_inputs(
        scene,
        tracks.select(tracks.ids[:1]),
        model=options.get("model"),
        scene_units=options.get("scene_units"),
        require_times=True,
    )
    assert inputs.scene is not None
    track = inputs.tracks
    options["scene_units"] = inputs.scene_frame.coordinates
    t = track.t - track.t[0]
    panel_rows = np.searchsorted(t, np.multiply(moments, t[-1]) - _TIME_TOLERANCE)

    figure = create_figure(3.2 * len(panel_rows), 6.4)
    path_figure, timeline_figure = figure.subfigures(2, height_ratios=(1.25, 1), squeeze=False)[:, 0]
    panels = path_figure.subplots(1, len(panel_rows), squeeze=False)[0]
    observer = Observer(scene, units=track.coordinates, **options)
    beliefs = []
    for row in range(len(t)):
        beliefs.append(observer.update(t[row], track.positions[row]).probabilities)
        for panel in panels[panel_rows == row]:
            draw_scene(panel, inputs.scene)
            _draw_weighted_paths(panel, inputs, observer.futures())
            panel.plot(*inputs.positions[: row + 1, :2].T, "k.-", linewidth=0.6)
            panel.set(title=f"t = {t[row]:g}", xticks=[], yticks=[])

    method_beliefs = [(method, np.array(beliefs))]
    for other_method in compare:
        table = infer_goals(
            scene,
            track,
            method=other_method,
            agent=options.get("agent"),
            preset=options.get("preset"),
            scene_units=options["scene_units"],
        )
        method_beliefs.append((other_method, table.drop("id", "t").to_numpy()))
    _draw_belief_curves(timeline_figure.subplots(), inputs.scene.names, t, method_beliefs)
    return figure


def _draw_weighted_paths(axes: Axes, inputs: Inputs, weighted_paths: WeightedPaths) -> None:
    """Draw an equally weighted resample of the paths, each in the colour of its goal."""
    scene = inputs.scene
    assert scene is not None
    path_indices = resample_systematic(weighted_paths.weights, _PATH_COUNT)
    goal_names = (*scene.names, "other")
    goal_indices = [goal_names.index(name) for name in weighted_paths.goals[path_indices]]
    colours = get_goal_colours(len(scene.goals))[goal_indices]
    lines = [inputs.track_frames[0].to_metres(path)[:, :2] for path in weighted_paths.paths[path_indices]]
    axes.add_collection(LineCollection(lines, colors=colours, alpha=0.15, linewidths=1))


def _draw_belief_curves(
    axes: Axes, goal_names: Sequence[str], t: Array, method_beliefs: list[tuple[str, Array]]
) -> None:
    """Draw each method's beliefs [sample, goal + 1], with one colour per goal and one line style per method."""
    colours = get_goal_colours(len(goal_names))
    for (method, beliefs), line_style in zip(method_beliefs, cycle(_LINE_STYLES)):
        for goal, name in enumerate(goal_names):
            label = f"{name}, {method}" if len(method_beliefs) > 1 else name
            axes.plot(t, beliefs[:, goal], line_style, color=colours[goal], label=format_label(label))
    axes.set(xlabel="t", ylabel="P(goal)", ylim=(-0.02, 1.02))
    axes.legend(**get_legend_entries(axes.lines), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
