"""Arguments of the wrong type, pandas tables, and `multiprocessing`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import goalward as gw

SCENE = gw.Scene({"door": (9, 0), "desk": (0, 9)})
TRACKS = gw.Tracks(id="a", t=np.arange(9.0), x=np.arange(9.0), y=np.zeros(9))


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda: gw.infer_goals("a.geojson", TRACKS), r"`scene` must be a Scene.*got str.*read_scene\(path\)"),
        (lambda: gw.Observer(Path("a.geojson")), "`scene` must be a Scene.*read_scene"),
        (lambda: gw.Crowd({"door": (9, 0)}), "`scene` must be a Scene.*got dict"),
        (lambda: gw.infer_goals(TRACKS, SCENE), "`scene` must be a Scene.*got Tracks. Check the order"),
        (lambda: gw.forecast_tracks(TRACKS, None), "`scene` must be a Scene"),
        (lambda: gw.infer_subgoals(SCENE), "`tracks` must be .*got Scene. Check the order"),
        (lambda: gw.infer_subgoals(TRACKS, scale="3"), "`scale` must be a number"),
        (lambda: gw.fit(SCENE, TRACKS), "Check the order"),
        (lambda: gw.goals_in_parts(SCENE, "a.parquet"), r"Recording\(path\)"),
        (lambda: gw.forecast_tracks(SCENE, TRACKS, horizon="4"), "`horizon` must be a number"),
        (lambda: gw.read_tracks(TRACKS.to_pandas()), "`paths` must be"),
        (lambda: gw.read_scene(SCENE), "`path` must be"),
        (lambda: gw.report(SCENE, TRACKS), "Check the order"),
        (lambda: gw.infer_goals(SCENE, "a.csv"), "read_tracks"),
        (lambda: gw.infer_goals(SCENE, TRACKS, model=SCENE), "`model` must be a Model"),
        (lambda: gw.load_model(None), "`path` must be"),
        (lambda: gw.learned_cost("site.json"), r"load_model\(path\)"),
        (lambda: gw.simulate(10), "`scene` must be a Scene"),
        (lambda: gw.plot(TRACKS, "a.geojson"), "`scene` must be a Scene"),
        (lambda: gw.plot_subgoals(TRACKS), "`subgoals` must be a Subgoals"),
        (lambda: gw.plot_futures(SCENE, TRACKS, compare="greedy"), "`compare` must be a list, got str"),
        (lambda: gw.plot_futures(SCENE, TRACKS, seed="1"), "`seed` must be an integer"),
        (lambda: gw.plot_beliefs(SCENE, TRACKS, TRACKS), "beliefs have no column 'p_door'"),
        (lambda: gw.evaluate_goals("beliefs.csv", "legs.csv"), "`beliefs` must be a polars or pandas data frame"),
        (lambda: gw.Scene(map="map.yaml"), "`map` must be an OccupancyMap"),
        (lambda: gw.PointCloud("cloud.ply"), "`points` must be an array"),
        (lambda: gw.SubgoalObserver(2).update((1, 2), 0.5), "`t` must be seconds"),
    ],
)
def test_wrong_type_raises_goalward_error(call, expected_message):
    with pytest.raises(gw.GoalwardError, match=expected_message):
        call()


def test_numpy_scalars_and_arrays_are_accepted():
    expected, _ = gw.simulate_zigzags(2, variance=0.25, seed=1)
    tracks, _ = gw.simulate_zigzags(np.int64(2), variance=np.float32(0.25), seed=np.uint8(1))
    np.testing.assert_allclose(tracks.positions, expected.positions, atol=1e-6)


def test_goal_scores_accept_pandas():
    index = [30, 10, 20]
    beliefs = pd.DataFrame({"id": 7, "t": [0, 1, 2], "p_door": 0.8, "p_desk": 0.2, "p_other": 0.0}, index)
    legs = pd.DataFrame({"id": [7], "t_start": [0], "t_end": [2], "goal": pd.Categorical(["door"])}, ["first"])
    assert gw.evaluate_goals(beliefs, legs, np.array([0.5])).brier == pytest.approx(0.08)
    assert [text.get_text() for text in gw.plot(beliefs).axes[0].get_legend().texts] == ["door", "desk", "other"]


def test_subgoal_scores_accept_pandas():
    events = pd.DataFrame({"id": "a", "t": [3.0, 5.5], "probability": 0.9}, [5, 3])
    visits = pd.DataFrame({"id": ["a"], "t_start": [3], "t_end": [3]}, [9])
    scores = gw.evaluate_subgoals(events, visits, TRACKS.to_pandas())
    assert (scores.precision, scores.recall) == (0.5, 1)


def test_live_updates_accept_pandas_with_any_index():
    table = pd.DataFrame({"id": ["a", "b"], "x": [1.0, 2.0], "y": [3.0, 4.0]}, [20, 10])
    beliefs = gw.Crowd(SCENE, method="greedy").update(0, table["id"], table[["x", "y"]])
    belief = gw.Observer(SCENE, method="greedy").update(0, table.loc[10, ["x", "y"]])
    assert beliefs["b"]["door"] == pytest.approx(belief["door"])


POOL_PROGRAM = """
import multiprocessing
import goalward as gw

tracks = gw.read_tracks("tracks.csv")

def count_samples(path):
    return len(gw.read_tracks(path).t)

def is_read_rejected(path):
    try:
        gw.read_tracks(path)
    except gw.GoalwardError as error:
        return "forkserver" in str(error)

if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        print(pool.map_async(count_samples, ["tracks.csv"]).get(timeout=60))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map_async(is_read_rejected, ["tracks.csv"]).get(timeout=60))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking is unsafe elsewhere")
def test_pool_does_not_hang_after_reading_tracks(tmp_path):
    TRACKS.to_table().write_csv(tmp_path / "tracks.csv")
    (tmp_path / "program.py").write_text(POOL_PROGRAM)
    process = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout.splitlines() == ["[9]", "[True]"], process.stderr
