"""A model's validation, its goal prior, and its match to a scene."""

import copy
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from helpers import sample_route

import goalward as gw
from goalward.model.goal_dynamics import GoalDynamics
from goalward.model.goal_prior import resolve_goal_prior
from goalward.model.grid_field import GridField
from goalward.model.tasks import Task

MODEL_PATH = Path(__file__).parent / "models" / "version-2.json"
SCENE = gw.Scene({"door": (5.5, 0.5), "desk": (5.5, 3.5), "tap": (0.5, 2)}, floor=shapely.box(0, 0, 6, 4))
TIMES, POSITIONS = sample_route([(1, 2), (3, 2.3)])
DYNAMICS = GoalDynamics(
    prior=np.array([0.7, 0.2, 0.1]),
    transitions=np.array([[0, 0.9, 0.1], [0.4, 0, 0.6], [0.8, 0.2, 0]]),
    dwell_time_quantiles=np.array([[1.0], [2.0], [3.0], [4.0]]),
)


@pytest.fixture(scope="module")
def model():
    return gw.load_model(MODEL_PATH)


def infer_last_belief(scene, model):
    return gw.infer_goals(scene, gw.Tracks(t=TIMES, positions=POSITIONS), model=model).row(-1, named=True)


def drop_last_offset(correction):
    offsets = correction.logit_offsets
    return replace(correction, logit_offsets=replace(offsets, values=offsets.values[..., :-1]))


@pytest.mark.parametrize(
    ("field_name", "edit_value", "message"),
    [
        ("habits", lambda habits: habits.select_goals([0, 1]), "habits.prior has length 2; expected 3"),
        ("correction", drop_last_offset, "correction.logit_offsets has length 2; expected 3"),
        (
            "scene_signature",
            lambda signature: replace(signature, goal_centres=[[0.0, 0.0]]),
            "goal_centres has length 1; expected 3",
        ),
        ("tasks", lambda tasks: (*tasks, Task("extra", ("door",), 0.5)), r"tasks sum to 1\.48"),
        ("tasks", lambda tasks: (Task("extra", ("moon",), 0.5),), "Task 'extra' names 'moon'"),
        ("agent_parameters", lambda parameters: {"colour": 1.0}, "agent_parameters has 'colour'"),
    ],
)
def test_each_inconsistency_has_its_own_message(model, field_name, edit_value, message):
    value = edit_value(getattr(model, field_name))
    with pytest.raises(gw.GoalwardError, match=message):
        replace(model, **{field_name: value})


@pytest.mark.parametrize("invalid_value", [-1.0, np.nan, np.inf])
def test_value_out_of_range_is_named(invalid_value):
    with pytest.raises(gw.GoalwardError, match=f"habits.prior contains {invalid_value:g}"):
        replace(DYNAMICS, prior=np.array([0.5, invalid_value, 0.5]))


def test_goal_prior_without_a_model_follows_the_costs():
    goals = [replace(goal, cost=-np.log(weight)) for goal, weight in zip(SCENE.goals, (1, 3, 4), strict=True)]
    prior = resolve_goal_prior(SCENE.with_goals(goals), None)
    assert prior.scene.compute_prior(0.2) == pytest.approx([0.1, 0.3, 0.4, 0.2])
    assert prior.dynamics is None
    expected_table = [[0, 3 / 7, 4 / 7], [1 / 5, 0, 4 / 5], [1 / 4, 3 / 4, 0], [1 / 8, 3 / 8, 4 / 8]]
    np.testing.assert_allclose(prior.transitions, expected_table)


def test_learned_prior_replaces_the_costs_in_the_order_of_the_scene(model):
    scene = SCENE.with_goals([replace(goal, cost=index) for index, goal in enumerate(SCENE.goals[::-1])])
    prior = resolve_goal_prior(scene, replace(model, habits=DYNAMICS))
    assert prior.scene.compute_prior(0.2) == pytest.approx([0.08, 0.16, 0.56, 0.2])
    np.testing.assert_allclose(prior.transitions, [*DYNAMICS.transitions[::-1, ::-1], [0.1, 0.2, 0.7]])
    assert prior.dynamics.dwell_time_quantiles.ravel().tolist() == [3, 2, 1, 4]


def test_transfer_matches_goals_by_name(model):
    scene = SCENE.with_goals({"desk": (5.5, 3.5), "new": (3, 0.5), "door": (5.5, 0.5)})
    transferred = replace(model, habits=DYNAMICS).transfer_to_scene(scene)
    transferred.scene_signature.validate_scene(scene)
    weights = np.array([0.2, 1 / 3, 0.7])
    assert transferred.habits.prior == pytest.approx(weights / weights.sum())
    assert transferred.habits.transitions[0] == pytest.approx(np.array([0, 1 / 3, 0.4]) / (1 / 3 + 0.4))
    assert transferred.habits.dwell_time_quantiles.ravel().tolist() == [2, 4, 1, 4]
    assert transferred.correction is None
    assert transferred.tasks == ()
    assert model.transfer_to_scene(SCENE).tasks == model.tasks


def test_goal_order_does_not_change_the_belief(model):
    reversed_scene = SCENE.with_goals(SCENE.goals[::-1])
    assert infer_last_belief(reversed_scene, model) == pytest.approx(infer_last_belief(SCENE, model), abs=1e-5)


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        (SCENE.with_goals(SCENE.goals[:2]), "its goals are"),
        (SCENE.with_goals({"door": (5.5, 0.5), "desk": (5.5, 3), "tap": (0.5, 2)}), "position of goal 'desk' differs"),
        (SCENE.with_obstacles([shapely.box(2, 3, 3, 4)]), "obstacles"),
    ],
)
def test_model_of_another_scene_is_rejected(scene, message):
    pattern = f"another scene.*{message}"
    with pytest.raises(gw.GoalwardError, match=pattern):
        gw.Observer(scene, model=MODEL_PATH)
    with pytest.raises(gw.GoalwardError, match=pattern):
        gw.simulate(scene, model=MODEL_PATH)
    with pytest.raises(gw.GoalwardError, match=pattern):
        gw.infer_subgoals({"t": TIMES, "positions": POSITIONS}, scene, model=MODEL_PATH)


def test_observer_keeps_its_model_when_goals_change(model):
    """The learned prior is 0.7, 0.2, 0.1. Without the model, the first belief in each goal would be equal."""
    observer = gw.Observer(SCENE, model=replace(model, habits=DYNAMICS, correction=None, tasks=()))
    observer.set_goals([*SCENE.goals, gw.Goal.at("new", (3, 0.5))])
    belief = observer.update(0, (3, 2))
    assert sum(belief.values()) == pytest.approx(1)
    assert belief["door"] / belief["desk"] == pytest.approx(0.7 / 0.2, rel=1e-4)
    assert belief["desk"] / belief["tap"] == pytest.approx(0.2 / 0.1, rel=1e-4)


def test_observer_keeps_the_tasks_of_its_model_when_goals_change(model):
    observer = gw.Observer(SCENE, model=model)
    observer.set_goals([*SCENE.goals, gw.Goal.at("new", (3, 0.5))])
    assert observer.update(0, (3, 2)).tasks["tap>door>desk"] > 0.9


@pytest.mark.parametrize("copy_object", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_copied_model_is_equal_and_independent(model, copy_object, tmp_path):
    model_copy = copy_object(model)
    model_copy.save(tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_bytes() == MODEL_PATH.read_bytes()
    assert not np.shares_memory(model_copy.habits.prior, model.habits.prior)


def test_summary_lists_every_part(model):
    assert repr(model).splitlines() == [
        "fitted to: 40 tracks, 7,665 samples, 240 visits, 240 legs",
        "places found: door, desk, tap",
        "agent: speed 1.2 m/s, noise 0.036 m, dwell time 1.3 s, cost 0.7 nats/m",
        "typical leg: 4.02 m",
        "floor cost: walls +0.47, a map",
        "site memory: 2 trajectory segments",
        "tasks: tap>door>desk 99%",
        "held-out log likelihood of the goal, per sample: -0.198 before, -0.103 after",
        "held-out log likelihood of the path, per metre: -3.633 before, -3.442 after",
    ]


def test_grid_field_reproduces_a_linear_function_and_clamps_outside():
    grid_field = GridField.from_points(np.array([[0.0, 0.0], [4.0, 2.0]]), 1.0, 1000)
    grid_field.values.flat = grid_field.nodes @ (2, -3)
    points = np.array([[0.25, 1.5], [3.9, 0.1], [-10, 1.5]])
    assert grid_field.interpolate_values(points) == pytest.approx([-4, 7.5, -6.5])
