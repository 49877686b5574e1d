"""Inference and forecasts with tasks, which are named sequences of goals."""

import numpy as np
import polars as pl
import pytest
from helpers import sample_route

import goalward as gw

TASKS = {"coffee": ["desk", "cafe", "lift"], "errand": ["entrance", "cafe", "shop"]}


@pytest.fixture(scope="module")
def task_simulation(scene):
    return gw.simulate(scene, 40, tasks=TASKS, visits=2, seed=1)


@pytest.fixture(scope="module")
def task_beliefs(scene, task_simulation):
    return gw.infer_goals(scene, task_simulation.tracks, tasks=TASKS)


def test_tasks_reduce_the_brier_score(scene, task_simulation, task_beliefs):
    assert task_beliefs.columns[-3:] == ["task_coffee", "task_errand", "task_none"]
    for prefix in ("p_", "task_"):
        assert np.allclose(task_beliefs.select(pl.col(f"^{prefix}.*$")).sum_horizontal(), 1)
    baseline_brier = gw.evaluate_goals(gw.infer_goals(scene, task_simulation.tracks), task_simulation.legs).brier
    assert gw.evaluate_goals(task_beliefs, task_simulation.legs).brier < 0.6 * baseline_brier


def test_active_task_is_identified_from_the_previous_goal(task_simulation, task_beliefs):
    segments = task_simulation.legs.with_columns(
        t=(pl.col("t_start") + pl.col("t_end")) / 2, origin=pl.col("goal").shift(1)
    )
    midpoint_beliefs = segments.filter(goal="cafe").join_asof(task_beliefs, on="t", by="id", check_sortedness=False)
    assert midpoint_beliefs.filter(origin="desk")["task_coffee"].median() > 0.8
    assert midpoint_beliefs.filter(origin="entrance")["task_errand"].median() > 0.8


def test_observer_crowd_and_batch_agree_on_tasks(scene, task_simulation):
    track = task_simulation.tracks.select(task_simulation.tracks.ids[:1])
    expected_rows = gw.infer_goals(scene, track, tasks=TASKS).drop("id", "t").to_numpy()
    observer = gw.Observer(scene, tasks=TASKS)
    crowd = gw.Crowd(scene, tasks=TASKS)
    for t, position, expected in zip(track.t, track.positions, expected_rows, strict=True):
        observer_belief = observer.update(t, position)
        crowd_belief = crowd.update(t, ["a"], [position])["a"]
        for belief in (observer_belief, crowd_belief):
            assert [*belief.values(), *belief.tasks.values()] == pytest.approx(expected)


def forecast_after_stop_at_cafe(scene, final_goal):
    times, positions = sample_route([(2, 12), (6, 8), (9.5, 8), (12.5, 13)], smooth=False)
    observer = gw.Observer(scene, tasks={"only": ["desk", "cafe", final_goal]})
    for t, position in zip(times, positions, strict=True):
        observer.update(t, position)
    for step in range(1, 20):
        observer.update(times[-1] + step / 10, positions[-1] + step / 1e4)
    return observer.forecast(horizon=16, step=16)


@pytest.mark.parametrize(("goal", "direction"), [("lift", 1), ("desk", -1)])
def test_forecast_moves_toward_the_next_goal_of_the_task(scene, goal, direction):
    forecast = forecast_after_stop_at_cafe(scene, goal)
    assert direction * (forecast.point[-1, 0] - 12.5) > 3.5
    assert np.mean(direction * (forecast.paths[:, -1, 0] - 12.5) > 1.5) > 0.6


def test_tasks_are_kept_by_set_goals_until_their_goals_are_removed():
    goals = {"bin": (0.5, 0, 0), "cup": (0, 0.5, 0), "tap": (0, 0, 0.5)}
    observer = gw.Observer(gw.Scene(goals), agent="hand", tasks={"wash": ["cup", "tap"], "tidy": ["bin", "tap"]})
    for step in range(40):
        observer.set_goals(goals)
        belief = observer.update(step / 50, (0, min(step / 60, 0.5), 0))
    assert belief.tasks["wash"] > 3 * belief.tasks["tidy"]
    observer.set_goals({"cup": (0, 0.5, 0)})
    assert observer.update(9, (0, 0.5, 0)).tasks == {}


def test_fit_discovers_the_simulated_tasks(scene, task_simulation):
    most_frequent_tasks = gw.fit(task_simulation.tracks, scene, tasks=True).tasks[:2]
    assert {task.goals for task in most_frequent_tasks} == {tuple(goals) for goals in TASKS.values()}
    assert sum(task.probability for task in most_frequent_tasks) > 0.7


@pytest.mark.parametrize(
    ("tasks", "message"),
    [({"a": ["desk", "moon"]}, "names 'moon'"), ({"none": ["desk"]}, "stands for no task"), ({"a": "desk"}, "list")],
)
def test_invalid_task_is_rejected(scene, tasks, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.Observer(scene, tasks=tasks)
