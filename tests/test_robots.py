"""Goal inference, commands and shared control for a teleoperated arm."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import compute_total_variation
from planning_helpers import assert_copies_continue_track, get_best_path, update_observer

import goalward as gw
from goalward.scene.signed_distance import SignedDistance
from goalward.teleoperation.commands import parse_command_columns
from goalward.teleoperation.shared_control import compute_body_clearances

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"
TELEOPERATION_EXAMPLE = runpy.run_path(EXAMPLES_DIRECTORY / "teleoperation.py")
START = TELEOPERATION_EXAMPLE["START"]
UNCONTROLLED_ROTATION = (np.nan,) * 3
PEN_INDEX = 2


@pytest.fixture(scope="module")
def bench():
    return gw.read_scene(EXAMPLES_DIRECTORY / "bench.yaml")


def hold_command(scene, command, sample_count=60, configuration=START):
    """Return the observer and its belief after `command` was repeated at 50 Hz while the agent did not move."""
    observer = gw.Observer(scene)
    for index in range(sample_count):
        belief = observer.update(index / 50, configuration, command=command)
    return observer, belief


def compute_velocity_to_pen(scene):
    offset = scene.goals[PEN_INDEX].centre - scene.robot.compute_forward_kinematics(START).tool_position
    return 0.2 * offset / np.linalg.norm(offset)


def compute_joint_velocities_to_pen(scene):
    jacobian = np.vstack(scene.robot.compute_jacobian(scene.robot.compute_forward_kinematics(START)))
    return np.linalg.lstsq(jacobian, [*compute_velocity_to_pen(scene), 0, 0, 0])[0]


def test_planned_paths_are_collision_free_and_reach_position_pose_and_joint_goals(bench):
    robot = bench.robot
    rest_joint_values = np.array([0.9, 0.1, 1.2, 0.5, 0.6, 0])
    cup = bench.goals[0]
    pose = gw.Goal.at("pose", (0.4, -0.4, 0.2), rpy=(0, np.pi, 0))
    rest = gw.Goal.at_joints("rest", robot, rest_joint_values)
    observer = gw.Observer(bench.with_goals([cup, pose, rest]))
    observer.update(0, START)
    futures = observer.futures()

    cup_path = get_best_path(futures, cup.name)
    assert np.linalg.norm(robot.compute_forward_kinematics(cup_path[-1]).tool_position - cup.centre) < 0.02
    assert compute_body_clearances(bench, SignedDistance(bench), cup_path[:-2].T).min() > 0
    pose_kinematics = robot.compute_forward_kinematics(get_best_path(futures, "pose")[-1])
    np.testing.assert_allclose(pose_kinematics.tool_rotation, pose.rotation, atol=0.1)
    np.testing.assert_allclose(get_best_path(futures, "rest")[-1], rest_joint_values, atol=0.1)
    assert (futures.paths >= robot.limits[0] - 1e-6).all()
    assert (futures.paths <= robot.limits[1] + 1e-6).all()


def test_example_infers_goal_during_detour_and_assistance_reduces_duration(bench):
    simulate_operator = TELEOPERATION_EXAMPLE["simulate_operator"]
    unassisted_duration, beliefs = simulate_operator(bench, assist=False)
    assisted_duration, _ = simulate_operator(bench, assist=True)
    assert beliefs[len(beliefs) // 3]["cup"] > 0.7
    assert assisted_duration < unassisted_duration


def test_twist_and_joint_commands_are_evidence(bench):
    _, belief = hold_command(bench, (*compute_velocity_to_pen(bench), *UNCONTROLLED_ROTATION))
    assert belief.best == "pen"
    joint_command = dict(zip(bench.joints, compute_joint_velocities_to_pen(bench), strict=True))
    _, belief = hold_command(bench, {"grip": 1, **joint_command})
    assert belief.best == "pen"


def test_motion_is_no_evidence_while_commands_are_given(bench):
    joint_velocities = compute_joint_velocities_to_pen(bench)
    observer = gw.Observer(bench)
    for t in np.arange(40) / 50:
        belief = observer.update(t, START + joint_velocities * t, command=(0, 0, 0, 0, 0, 0))
    np.testing.assert_allclose(belief.probabilities, [0.3, 0.3, 0.3, 0.1])


def test_uncontrolled_axis_is_no_evidence(bench):
    x, y, z = bench.robot.compute_forward_kinematics(START).tool_position
    scene = gw.Scene({"level": (x, y - 0.3, z), "higher": (x, y - 0.3, z + 0.3)}, robot=bench.robot)
    _, belief = hold_command(scene, (0, -0.2, np.nan, *UNCONTROLLED_ROTATION))
    assert belief["level"] == pytest.approx(belief["higher"], abs=0.1)
    _, belief = hold_command(scene, (0, -0.2, 0, *UNCONTROLLED_ROTATION))
    assert belief["level"] > 4 * belief["higher"]


def test_assist_turns_command_and_preserves_its_format_and_speed(bench):
    direct_velocity = compute_velocity_to_pen(bench)
    velocity = direct_velocity + np.array([0.08, 0, 0])
    observer, _ = hold_command(bench, (*direct_velocity, *UNCONTROLLED_ROTATION))
    assisted = observer.assist((*velocity, *UNCONTROLLED_ROTATION))
    assert isinstance(assisted, tuple)
    assert np.isnan(assisted[3:]).all()
    assert np.linalg.norm(assisted[:3]) == pytest.approx(np.linalg.norm(velocity))
    assert assisted[:3] @ direct_velocity > velocity @ direct_velocity
    assert observer.assist({"waist": -0.3, "grip": 1}).keys() == {"waist", "grip"}

    # A zero command, and one that opposes the plan, are unchanged.
    assert observer.assist([0] * 6) == [0] * 6
    assert observer.assist(tuple(-velocity)) == tuple(-velocity)

    # So is every command once there are no goals.
    observer.set_goals([])
    assert observer.update(2, START, command=velocity).other == pytest.approx(1)
    assert observer.assist(velocity) is velocity


def test_assist_returns_command_unchanged_in_scene_without_goals(bench):
    velocity = compute_velocity_to_pen(bench)
    observer, _ = hold_command(bench.with_goals([]), velocity, sample_count=2)
    assert observer.assist(velocity) is velocity


def test_assist_does_not_steer_into_new_obstacle():
    """The obstacle appears after the last update, so the planned path still passes through it."""
    scene = gw.Scene({"a": (1, 0, 0), "b": (-1, 0, 0)})
    observer, _ = hold_command(scene, (0.5, 0, 0), configuration=(0, 0, 0))
    command = (0.4, 0.3, 0)
    assert observer.assist(command)[1] < 0.15
    observer.set_obstacles([gw.Solid.box((0.3, -0.07, 0), (0.4, 0.2, 1))])
    positions = np.outer(np.linspace(0, 0.4, 50), observer.assist(command))
    assert ((positions[:, 0] < 0.1) | (positions[:, 1] > 0.03)).all()


def test_assist_rejects_robot_with_collision_meshes_until_spheres_replace_them(bench, tmp_path):
    urdf = (EXAMPLES_DIRECTORY / "arm.urdf").read_text()
    urdf = urdf.replace('<cylinder radius="0.03" length="0.36"/>', '<mesh filename="forearm.stl"/>')
    urdf = urdf.replace('<sphere radius="0.035"/>', '<mesh filename="hand.stl"/>')
    urdf_path = tmp_path / "arm.urdf"
    urdf_path.write_text(urdf)
    command = (0, -0.2, 0)
    message = "'forearm'.*'hand'.*`spheres`"

    def create_observer(robot):
        return gw.Observer(gw.Scene(bench.goals, obstacles=bench.solids, robot=robot))

    observer = create_observer(gw.read_robot(urdf_path, "tool"))
    for repeated_command in (command, command, (0, 0, 0)):
        with pytest.raises(gw.GoalwardError, match=message):
            observer.assist(repeated_command)

    spheres = {"forearm": [(0, 0, 0.18, 0.05)], "hand": [(0, 0, 0.03, 0.035)]}
    assert create_observer(gw.read_robot(urdf_path, "tool", spheres=spheres)).assist(command) == command


def test_assist_rejects_robot_with_collision_meshes_after_updates(bench, monkeypatch):
    command = (*compute_velocity_to_pen(bench), *UNCONTROLLED_ROTATION)
    observer, belief = hold_command(bench, command)
    assert belief.best == "pen"
    # The robot is patched in place, because a different robot would compile the planner again.
    monkeypatch.setitem(vars(bench.robot), "mesh_collision_links", ("forearm",))
    with pytest.raises(gw.GoalwardError, match="'forearm'"):
        observer.assist(command)


def test_joints_are_matched_by_name(bench):
    command = (0, -0.2, 0)
    joint_values = {"grip": 0.02, **dict(zip(bench.joints[::-1], START[::-1], strict=True))}
    assert hold_command(bench, command, 5, joint_values)[1] == hold_command(bench, command, 5, START)[1]
    del joint_values["elbow"]
    with pytest.raises(gw.GoalwardError, match=r"joint '?elbow"):
        gw.Observer(bench).update(0, joint_values)


@pytest.mark.parametrize(
    ("invalid_command", "message"),
    [((1, 2), "`command` must be a twist"), ({"grip": 1}, "by name"), ((np.inf, 0, 0), "`command` must be finite")],
)
def test_invalid_command_is_rejected(bench, invalid_command, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.Observer(bench).update(0, START, command=invalid_command)


def test_command_columns_are_converted_to_metres():
    command_vectors = parse_command_columns(gw.Scene({"a": (1, 0)}), {"vy": [20, np.nan]}, 2, "cm")
    np.testing.assert_array_equal(command_vectors, [[np.nan] * 7 + [0.2], [np.nan] * 8])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cmd_vx": [1, 2]}, "unknown component 'cmd_vx'"),
        ({"vx": [1]}, r"shape \(2,\), got \(1,\)"),
        ({"elbow": [1, np.inf]}, "'elbow'.* must be finite"),
        ({"vx": ["left", 1]}, "must be numbers"),
    ],
)
def test_invalid_command_columns_are_rejected(bench, columns, message):
    with pytest.raises(gw.GoalwardError, match=message):
        parse_command_columns(bench, columns, 2, "m")


def test_infer_reads_joint_and_command_columns(run_command, bench):
    joint_columns = dict(zip(bench.joints[::-1], START[::-1], strict=True))
    log = pl.DataFrame({"t": np.arange(30) / 50, **joint_columns, "grip": 0, "cmd_vx": 0.0, "cmd_vy": -0.2})
    log.write_csv("log.csv")
    assert run_command("infer", EXAMPLES_DIRECTORY / "bench.yaml", "log.csv", "-o", "beliefs.csv")[0] == 0
    actual = np.array(pl.read_csv("beliefs.csv").row(-1)[2:])
    _, expected = hold_command(bench, (0, -0.2, np.nan), 30)
    assert compute_total_variation(actual, expected.probabilities) < 1e-9

    log.drop("wrist").write_csv("incomplete.csv")
    assert "joint 'wrist'" in run_command("infer", EXAMPLES_DIRECTORY / "bench.yaml", "incomplete.csv")[2]


def test_wrapped_continuous_joint_gives_same_beliefs(bench):
    assert np.isinf(bench.robot.limits[:, 0]).all()
    times = np.arange(12) / 10
    joint_values = np.full((12, len(bench.joints)), 0.3)
    joint_values[:, 0] = np.linspace(0.3, -0.3, 12)
    wrapped_joint_values = joint_values.copy()
    wrapped_joint_values[:, 0] %= 2 * np.pi
    expected = update_observer(gw.Observer(bench), times, joint_values)
    actual = update_observer(gw.Observer(bench), times, wrapped_joint_values)
    assert actual == pytest.approx(expected, abs=0.01)


def test_copies_continue_arm_track(bench):
    times = np.arange(12) / 10
    joint_values = START + np.outer(times, compute_joint_velocities_to_pen(bench))
    observer = gw.Observer(bench)
    update_observer(observer, times[:4], joint_values[:4])
    assert_copies_continue_track(observer, times[4:], joint_values[4:])


def test_detour_example_writes_figure(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES_DIRECTORY / "detour.py"), run_name="__main__")
    assert (tmp_path / "detour.png").stat().st_size > 20_000
