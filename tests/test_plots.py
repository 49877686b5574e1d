"""Legends, and figures of a scene whose units differ from those of the tracks."""

import numpy as np
import pytest

import goalward as gw

SCENE = gw.Scene({"_staging": (9, 0), "desk": (0, 9)})
TIMES = np.arange(13.0)
POSITIONS = np.column_stack([np.minimum(TIMES, 6), np.maximum(TIMES - 6, 0)])


def get_legend_labels(figure):
    legends = [*figure.legends, *(axes.get_legend() for axes in figure.axes)]
    return [text.get_text() for legend in legends if legend is not None for text in legend.texts]


def test_goal_with_leading_underscore_is_in_legends():
    tracks = gw.Tracks(t=TIMES, positions=POSITIONS)
    beliefs = gw.infer_goals(SCENE, tracks, method="greedy")
    crowd_beliefs = gw.Crowd(SCENE, method="greedy").update(0, ["a"], [(1, 1)])
    for figure in (gw.plot(beliefs), gw.plot_beliefs(SCENE, tracks, beliefs), gw.plot(crowd_beliefs)):
        assert get_legend_labels(figure) == ["_staging", "desk", "other"]


@pytest.mark.parametrize(("scene_units", "scale"), [("m", 1), ("cm", 100)])
def test_subgoals_are_drawn_in_units_of_scene(scene_units, scale):
    scene = gw.Scene({"corner": (6 * scale, 0), "end": (6 * scale, 6 * scale)})
    subgoals = gw.infer_subgoals(gw.Tracks(t=TIMES, positions=1000 * POSITIONS, units="mm"))
    (axes,) = gw.plot_subgoals(subgoals, scene, scene_units=scene_units).axes
    np.testing.assert_allclose(axes.texts[0].get_position(), (6, 0))
    np.testing.assert_allclose(axes.collections[0].get_offsets(), [(6, 0)])


def test_futures_are_drawn_in_metres_and_compared_in_same_units():
    scene = gw.Scene({"_staging": (900, 0), "desk": (0, 900)})
    tracks = gw.Tracks(t=TIMES[:3], positions=1000 * POSITIONS[:3], units="mm")
    figure = gw.plot_futures(scene, tracks, method="gpmp", compare=["greedy"], moments=[1], scene_units="cm")
    panel, timeline = figure.axes
    np.testing.assert_allclose(panel.texts[0].get_position(), (9, 0))
    np.testing.assert_allclose(panel.lines[-1].get_xydata(), POSITIONS[:3])
    np.testing.assert_allclose(panel.collections[0].get_segments()[0][-1], (9, 0), atol=1)
    expected = gw.infer_goals(scene, tracks, method="greedy", scene_units="cm")
    np.testing.assert_allclose(timeline.lines[2].get_ydata(), expected["p__staging"])
    assert get_legend_labels(figure)[0] == "_staging, gpmp"
