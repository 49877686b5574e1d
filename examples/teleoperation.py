"""A simulated operator with noisy commands steers an arm over a partition to a cup, with and without assistance."""

from pathlib import Path

import numpy as np

import goalward as gw

CONTROL_PERIOD = 0.01  # seconds
TIMEOUT = 30  # seconds
TOOL_SPEED = 0.15  # metres per second
GOAL_TOLERANCE = 0.03  # metres
START = np.array([-0.45, 0.3, 1.5, 0, 1.0, 0])  # joint values

# The error in the commanded direction is an Ornstein-Uhlenbeck process.
NOISE_STEP_STD = 0.09
NOISE_TIME_CONSTANT = 0.7  # seconds

PARTITION_CLEARED_Y = 0.24  # metres
NO_ROTATION_COMMAND = (np.nan, np.nan, np.nan)  # this joystick does not rotate the tool


def choose_waypoint(tool_position, cup_position):
    """Return the operator's target: a point above the partition until the tool has cleared it, and then the cup."""
    if tool_position[1] > PARTITION_CLEARED_Y:
        return cup_position
    return np.array([0.48, max(tool_position[1] + 0.2, 0.05), 0.42])


def simulate_operator(scene, assist, seed=0):
    """Steer the tool to the scene's first goal. Return the duration in seconds, and the belief at each control step."""
    robot = scene.robot
    cup_position = scene.goals[0].centre
    observer = gw.Observer(scene)
    rng = np.random.default_rng(seed)
    joint_values = START.copy()
    noise = np.zeros(3)
    beliefs = []
    for t in np.arange(0, TIMEOUT, CONTROL_PERIOD):
        kinematics = robot.compute_forward_kinematics(joint_values)
        if np.linalg.norm(cup_position - kinematics.tool_position) < GOAL_TOLERANCE:
            break

        offset = choose_waypoint(kinematics.tool_position, cup_position) - kinematics.tool_position
        noise += rng.normal(0, NOISE_STEP_STD, 3) - noise * CONTROL_PERIOD / NOISE_TIME_CONSTANT
        direction = offset / np.linalg.norm(offset) + noise
        velocity = TOOL_SPEED * direction / np.linalg.norm(direction)
        command = (*velocity, *NO_ROTATION_COMMAND)

        joint_state = dict(zip(robot.joints, joint_values, strict=True))
        beliefs.append(observer.update(t, joint_state, command=command))
        if assist:
            command = observer.assist(command)

        # Resolved-rate control replaces the arm's controller.
        jacobian = np.vstack(robot.compute_jacobian(kinematics))
        joint_velocities = np.linalg.lstsq(jacobian, np.nan_to_num(command), rcond=0.01)[0]
        joint_values += CONTROL_PERIOD * joint_velocities
    return t, beliefs


def main():
    scene = gw.read_scene(Path(__file__).with_name("bench.yaml"))
    for assist in (False, True):
        duration, beliefs = simulate_operator(scene, assist)
        print(f"assist={assist}: {duration:.1f} s. A quarter of the way: {beliefs[len(beliefs) // 4]}")


if __name__ == "__main__":
    main()
