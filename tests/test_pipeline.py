"""How stages compose, how options reach them, and how their state is transferred."""

import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from helpers import infer_beliefs, sample_route
from scipy.stats import entropy

import goalward as gw
from goalward.inference.registry import METHODS, MethodSpec

GOALS = {"a": (8, 4), "b": (8, -4)}
HAND_GOALS = {"bin": (0.5, 0, 0), "cup": (0, 0.5, 0), "tap": (0, 0, 0.5)}
TASKS = {"wash": ["cup", "tap"], "tidy": ["bin", "tap"]}


class NearestGoalFilter:
    """A complete goal filter, which gives the nearest goal probability 1."""

    uses_motion_filter = False

    def __init__(self, context):
        self.scene = context.scene

    def init(self, track_count):
        return ()

    def step(self, state, batch, probabilities):
        nearest_goals = self.scene.compute_goal_distances(batch.measurements).argmin(1)
        probabilities[:] = np.arange(len(probabilities))[:, None] == nearest_goals


def test_new_goal_filter_needs_one_registry_entry(monkeypatch):
    module = SimpleNamespace(NearestGoalFilter=NearestGoalFilter)
    monkeypatch.setitem(sys.modules, "goalward.goals.filters.nearest", module)
    monkeypatch.setitem(METHODS, "nearest", MethodSpec("nearest:NearestGoalFilter"))
    scene = gw.Scene(GOALS)
    np.testing.assert_array_equal(infer_beliefs(scene, [0, 1], [(0, 1), (0, -1)], method="nearest"), np.eye(3)[:2])
    assert gw.Observer(scene, method="nearest").update(0, (0, -1))["b"] == 1
    assert gw.Crowd(scene, method="nearest").update(0, ["x"], [(0, 1)])["x"]["a"] == 1
    with_tasks = infer_beliefs(scene, [0, 1], [(0, 1), (0, -1)], method="nearest", tasks={"go": ["a"]})
    assert with_tasks.shape == (2, 5)


@pytest.mark.parametrize("method", ["lattice", "open", "greedy"])
def test_goal_cost_sets_prior(method):
    scene = gw.Scene([gw.Goal.at("a", (3, 1), 0.3, cost=np.log(9)), gw.Goal.at("b", (3, -1), 0.3)])
    belief = gw.Observer(scene, method=method).update(0, (0, 0))
    assert belief["b"] / belief["a"] == pytest.approx(9)


@pytest.mark.parametrize("method", ["auto", "open", "cost-difference"])
@pytest.mark.parametrize("first_change_step", [0, 15])
def test_kl_bound_holds_across_set_goals(method, first_change_step):
    observer = gw.Observer(gw.Scene(GOALS), method=method, belief_rate=0.1)
    history = []
    for step in range(30):
        if step >= first_change_step:
            observer.set_goals(dict(reversed(GOALS.items())))
        belief = observer.update(step / 10, (0.11 * step, 0.055 * step))
        history.append([belief["a"], belief["b"], belief.other])
    divergences = entropy(history[1:], history[:-1], axis=1)
    assert divergences.max() <= (0.1 * 0.1) ** 2 / 2 * (1 + 1e-6)
    assert history[14][0] > history[0][0] + 0.02 or method == "cost-difference"


def run_wash_task(change_goals, **options):
    """Move a hand to the cup and on toward the tap, and return the last belief."""
    observer = gw.Observer(gw.Scene(HAND_GOALS), agent="hand", tasks=TASKS, **options)
    for step in range(75):
        change_goals(observer, step)
        progress = np.clip((step - 45) / 40, 0, 1)
        belief = observer.update(step / 50, (0, min(step / 60, 0.5) * (1 - progress), 0.5 * progress))
    return belief


@pytest.mark.parametrize("options", [{}, {"belief_rate": 1e6}])
def test_task_progress_survives_set_goals(options):
    expected = run_wash_task(lambda observer, step: None).tasks
    assert expected["wash"] > 0.9
    goal_orders = [HAND_GOALS, dict(reversed(HAND_GOALS.items()))]
    actual = run_wash_task(lambda observer, step: observer.set_goals(goal_orders[step % 2]), **options).tasks
    assert actual == pytest.approx(expected, abs=1e-6)


def test_task_progress_survives_added_goal():
    def add_goal(observer, step):
        if step == 60:
            observer.set_goals({"shelf": (-0.5, 0, 0), **HAND_GOALS})

    assert run_wash_task(add_goal).tasks["wash"] > 0.85


def test_cell_size_does_not_select_method():
    scene = gw.Scene({**GOALS, "c": (9, 1)})
    t, positions = sample_route([(0, 0), (2.2, 1.1)])
    agent = gw.Agent(cell=0.19)
    actual = infer_beliefs(scene, t, positions, agent=agent)
    np.testing.assert_array_equal(actual, infer_beliefs(scene, t, positions, agent=agent, method="lattice"))


@pytest.mark.parametrize("value", [2, None])
@pytest.mark.parametrize("function", [gw.Observer, gw.Crowd, gw.infer_goals, gw.forecast_tracks])
def test_misspelt_option_is_rejected(function, value):
    arguments = [gw.Scene(GOALS)]
    if not isinstance(function, type):
        arguments.append({"t": [0, 1], "x": [0, 1], "y": [0, 0]})
    with pytest.raises(gw.GoalwardError, match=r"`sharpnes`.*`sharpness`"):
        function(*arguments, sharpnes=value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agent": "cat"}, "`agent` must be one of .*got 'cat'"),
        ({"method": "guess"}, "`method` must be one of .*got 'guess'"),
        ({"seed": -1}, "`seed` must be .*got -1"),
        ({"belief_rate": 0}, "`belief_rate` must be greater than 0, got 0"),
        ({"method": "open", "particles": 5}, "'open' has no option `particles`, got 5"),
        ({"method": "open", "preset": "paper"}, "'open' has no `preset`"),
    ],
)
def test_invalid_option_names_parameter_and_value(options, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.Observer(gw.Scene(GOALS), **options)


def test_commands_reach_every_interface():
    """The motion heads for `a` while the operator steers toward `b`."""
    scene = gw.Scene(GOALS)
    t = np.arange(30) / 10
    table = pl.DataFrame({"id": "u", "t": t, "x": 1.1 * t, "y": 0.55 * t, "cmd_vx": 1.1, "cmd_vy": -0.8})
    expected = gw.infer_goals(scene, table).drop("id", "t").to_numpy()[-1]
    assert expected[1] > 0.7

    observer = gw.Observer(scene)
    crowd = gw.Crowd(scene)
    for time, *position in table.select("t", "x", "y").iter_rows():
        observer_belief = observer.update(time, position, command=(1.1, -0.8))
        crowd_beliefs = crowd.update(time, ["u"], [position], commands={"vx": [1.1], "vy": [-0.8]})
    np.testing.assert_allclose(observer_belief.probabilities, expected, atol=1e-9)
    np.testing.assert_allclose(crowd_beliefs["u"].probabilities, expected, atol=1e-9)

    forecast = gw.forecast_tracks(scene, table, at={"id": ["u"], "t": [t[-1]]}, paths=100)
    np.testing.assert_allclose(forecast["x", "y"], observer.forecast().point, atol=1e-6)
    assert forecast["y"][-1] < 0
