"""`plot`, which dispatches on the type of a result."""

from functools import singledispatch
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from goalward.evaluate.goals import GoalScores
from goalward.forecasting import Forecast, Occupancy
from goalward.goals.belief import Belief, Beliefs
from goalward.model import Model
from goalward.plots.beliefs import draw_reliability, draw_timeline
from goalward.plots.canvas import NotebookFigure, create_figure
from goalward.plots.overlay import plot_tracks
from goalward.plots.scene import draw_scene
from goalward.plots.style import TRACK_COLOUR, format_label, get_goal_colours, get_legend_entries
from goalward.plots.subgoals import plot_subgoals
from goalward.scene import Scene
from goalward.subgoals.result import Subgoals
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.tables.dataframes import coerce_table
from goalward.tracks import Tracks

_MAX_PATHS = 600
_MAX_TIMELINES = 4
_MAX_AGENTS = 40
_FORECAST_XY_COLUMNS = slice(3, 5)  # they follow id, t and ahead


@validate_argument_types
def plot(result: Any, scene: Scene | None = None) -> NotebookFigure:
    """Plot a result.

    Args:
        result: A scene, tracks, a belief, a crowd's beliefs, a forecast, an occupancy grid, subgoals, goal scores,
            a model, or a table from `infer_goals` or `forecast_tracks`.
        scene: A scene to draw under a result that has positions. Under a model, it must be in metres.

    Returns:
        A matplotlib figure.
    """
    return _plot_result(result, scene)


@singledispatch
def _plot_result(result: Any, scene: Scene | None) -> NotebookFigure:
    if hasattr(result, "columns"):
        return _plot_table(coerce_table(result), scene)
    raise GoalwardError(f"Cannot plot a result of type {type(result).__name__}.")


_plot_result.register(Tracks, plot_tracks)
_plot_result.register(Subgoals, plot_subgoals)


def _create_scene_figure(scene: Scene | None) -> tuple[NotebookFigure, Axes]:
    figure = create_figure(8, 6)
    axes = figure.subplots()
    if scene is not None and not scene.outline.is_empty:
        draw_scene(axes, scene)
    axes.set_aspect("equal")
    return figure, axes


@_plot_result.register
def _plot_scene(result: Scene, scene: Scene | None = None) -> NotebookFigure:
    figure, _ = _create_scene_figure(result)
    return figure


@_plot_result.register
def _plot_belief(belief: Belief, scene: Scene | None = None) -> NotebookFigure:
    figure = create_figure(6, 0.8 + 0.3 * len(belief))
    axes = figure.subplots()
    labels = [format_label(name) for name in belief]
    axes.barh(labels, belief.probabilities, color=get_goal_colours(len(belief) - 1))
    axes.set(xlim=(0, 1), xlabel="P(goal)")
    axes.invert_yaxis()
    return figure


@_plot_result.register
def _plot_crowd_beliefs(beliefs: Beliefs, scene: Scene | None = None) -> NotebookFigure:
    """Plot one stacked bar per agent."""
    probabilities = beliefs.probabilities[:_MAX_AGENTS]
    bar_starts = probabilities.cumsum(1) - probabilities
    labels = [format_label(track_id) for track_id in beliefs.ids[:_MAX_AGENTS]]
    colours = get_goal_colours(len(beliefs.goals) - 1)
    figure = create_figure(7, 1.2 + 0.25 * len(labels))
    axes = figure.subplots()
    for goal, name in enumerate(beliefs.goals):
        axes.barh(
            labels, probabilities[:, goal], left=bar_starts[:, goal], color=colours[goal], label=format_label(name)
        )
    axes.set(xlim=(0, 1), xlabel="P(goal)")
    figure.legend(**get_legend_entries(axes.containers), loc="outside right upper", frameon=False)
    return figure


@_plot_result.register
def _plot_table(table: pl.DataFrame, scene: Scene | None = None) -> NotebookFigure:
    if "ahead" in table.columns and table.width >= _FORECAST_XY_COLUMNS.stop:
        return _plot_forecast_table(table, scene)
    if {"id", "t", "p_other"} <= set(table.columns):
        return _plot_belief_table(table)
    raise GoalwardError("Cannot plot this table: it has the columns of neither infer_goals nor forecast_tracks.")


def _plot_forecast_table(table: pl.DataFrame, scene: Scene | None) -> NotebookFigure:
    step_count = table["ahead"].n_unique()
    points = table[: _MAX_PATHS * step_count, _FORECAST_XY_COLUMNS].to_numpy()
    figure, axes = _create_scene_figure(scene)
    axes.plot(*points.reshape(-1, step_count, 2).T, color=TRACK_COLOUR, linewidth=0.7, alpha=0.6)
    return figure


def _plot_belief_table(table: pl.DataFrame) -> NotebookFigure:
    """Plot the belief over time of each of the first tracks."""
    track_ids = table["id"].unique(maintain_order=True)[:_MAX_TIMELINES]
    probability_columns = [column for column in table.columns if column.startswith("p_")]
    goal_names = [column.removeprefix("p_") for column in probability_columns[:-1]]
    has_numeric_times = table["t"].dtype.is_numeric()
    figure = create_figure(9, 0.6 + 2 * len(track_ids))
    panels = figure.subplots(len(track_ids), squeeze=False)[:, 0]
    for track_id, axes in zip(track_ids, panels, strict=True):
        rows = table.filter(id=track_id)
        t = rows["t"].to_numpy() if has_numeric_times else np.arange(len(rows))
        draw_timeline(axes, goal_names, t, rows.select(probability_columns).to_numpy())
        axes.set(title=format_label(track_id), xlabel="t" if has_numeric_times else "sample")
    return figure


@_plot_result.register
def _plot_forecast(forecast: Forecast, scene: Scene | None = None) -> NotebookFigure:
    paths = _flatten_paths(forecast.paths)
    stride = len(paths) // _MAX_PATHS + 1
    figure, axes = _create_scene_figure(scene)
    axes.plot(*paths[::stride].T, color=TRACK_COLOUR, linewidth=0.6, alpha=0.25)
    axes.plot(*_flatten_paths(forecast.point).T, "k.-")
    axes.set_title(f"Sampled paths and the point forecast, to {forecast.ahead[-1]:g} s ahead")
    return figure


def _flatten_paths(paths: Array) -> Array:
    """Reshape `paths` [..., step, axis] to [path, step, 2]."""
    return paths.reshape(-1, *paths.shape[-2:])[..., :2]


@_plot_result.register
def _plot_occupancy(occupancy: Occupancy, scene: Scene | None = None) -> NotebookFigure:
    figure, axes = _create_scene_figure(scene)
    _draw_heatmap(
        axes,
        occupancy.probability.max(0),
        corner=occupancy.origin,
        cell=occupancy.cell,
        label="P(occupied), maximum over steps",
        colour_map="Purples",
        norm=Normalize(vmin=0),
    )
    return figure


@_plot_result.register
def _plot_goal_scores(scores: GoalScores, scene: Scene | None = None) -> NotebookFigure:
    figure = create_figure(4.5, 4.5)
    draw_reliability(figure.subplots(), scores)
    return figure


@_plot_result.register
def _plot_model(model: Model, scene: Scene | None = None) -> NotebookFigure:
    """Plot the goals over the part of the learned cost map that does not depend on the heading."""
    if scene is None:
        signature = model.scene_signature
        scene = Scene(dict(zip(signature.goal_names, signature.goal_centres, strict=True)))
    figure, axes = _create_scene_figure(scene)
    if model.floor is not None:
        field = model.floor.extra_cost
        costs = field.values[..., 0]
        max_magnitude = np.abs(costs).max() or 1
        _draw_heatmap(
            axes,
            costs,
            corner=np.subtract(field.origin, field.cell / 2),
            cell=field.cell,
            label="additional cost, nats per metre",
            colour_map="coolwarm",
            norm=Normalize(-max_magnitude, max_magnitude),
        )
    return figure


def _draw_heatmap(
    axes: Axes, values: Array, *, corner: ArrayLike, cell: float, label: str, colour_map: str, norm: Normalize
) -> None:
    """Draw `values` [row, column] under everything else, from the lower left `corner`, with a colour bar."""
    x, y = np.asarray(corner)
    row_count, column_count = values.shape
    extent = (x, x + column_count * cell, y, y + row_count * cell)
    image = axes.imshow(values, cmap=colour_map, norm=norm, origin="lower", extent=extent, zorder=0)
    axes.figure.colorbar(image, label=label, shrink=0.7)
