"""A Panda arm among shelves, and simulated operators who steer by waypoints, independent of Goalward's planner."""

from typing import NamedTuple

import numpy as np

import goalward as gw
lazy from goalward.scene.signed_distance import SignedDistance
lazy from goalward.teleoperation.shared_control import compute_body_clearances

HOME_JOINT_VALUES = np.array([0, -0.7, 0, -2.3, 0, 1.9, 0.8])
GOAL_RADIUS = 0.03  # metres
REACH_TIMEOUT = 30.0  # seconds
JACOBIAN_DAMPING = 1e-3

# Between the divider and the cabinet, a straight line is free of obstacles. Both values are metres along y.
OPEN_AREA_CENTRE = -0.05
OPEN_AREA_HALF_WIDTH = 0.17


class OperatorParameters(NamedTuple):
    speed: float = 0.15
    """The commanded speed of the tool, in metres per second."""
    waypoint_radius: float = 0.07
    """The distance in metres within which a waypoint counts as reached."""
    waypoint_skip_fraction: float = 0.3
    """The progress along the next segment beyond which a missed waypoint is skipped."""
    noise_std: float = 0.45
    """The stationary standard deviation of the Ornstein-Uhlenbeck noise added to the unit direction."""
    noise_time_constant: float = 0.7
    """The correlation time of that noise, in seconds."""
    goal_switch_probability: float = 0.2
    """The probability that the operator switches to another goal during a reach."""
    pause_duration: float = 0.6
    """Seconds of zero command, once per reach."""


OPERATOR = OperatorParameters()


class OperatorSample(NamedTuple):
    t: float
    joint_values: np.ndarray
    twist: np.ndarray
    """The operator's command. Its three angular components are NaN: the joystick does not control them."""
    goal_index: int


class Reach(NamedTuple):
    samples: list[OperatorSample]
    has_collision: bool


def create_shelf_scene(data_directory):
    """Return a scene with two goals in the open, one behind a divider, and one on top of a cabinet."""
    robot = gw.read_robot(data_directory / "panda/panda_spherized.urdf", "panda_grasptarget")
    table = gw.Solid.box((0.4, 0, -0.03), (1.4, 1.6, 0.06))
    divider = gw.Solid.box((0.45, 0.22, 0.2), (0.4, 0.03, 0.4))
    cabinet = gw.Solid.box((0.5, -0.45, 0.24), (0.3, 0.3, 0.48))
    centres = np.array([(0.45, 0.42, 0.12), (0.5, 0.04, 0.08), (0.47, -0.45, 0.56), (0.42, -0.13, 0.1)])
    centres += np.random.default_rng(0).uniform(-0.02, 0.02, centres.shape)
    goals = [gw.Goal.at(f"object{index}", centre, GOAL_RADIUS) for index, centre in enumerate(centres)]
    return gw.Scene(goals, obstacles=[table, divider, cabinet], robot=robot)


def plan_waypoints(tool_position, goal_position, rng):
    """Return the goal alone if both positions are in the open area, or else a route over the obstacles."""
    lateral_offset = max(abs(tool_position[1] - OPEN_AREA_CENTRE), abs(goal_position[1] - OPEN_AREA_CENTRE))
    if lateral_offset < OPEN_AREA_HALF_WIDTH:
        return [goal_position]
    height = rng.uniform(0.58, 0.66)
    above_tool = np.append(0.8 * tool_position[:2] + 0.2 * goal_position[:2], height)
    above_goal = np.append(goal_position[:2], height)
    return [above_tool, above_goal, goal_position]


def has_passed_waypoint(waypoints, tool_position):
    """Return whether the first of several waypoints has been reached or overshot."""
    if len(waypoints) == 1:
        return False
    offset = tool_position - waypoints[0]
    if np.linalg.norm(offset) < OPERATOR.waypoint_radius:
        return True
    segment = waypoints[1] - waypoints[0]
    return offset @ segment > OPERATOR.waypoint_skip_fraction * (segment**2).sum()


class Operator:
    """Commands the tool toward a random goal with correlated noise, one pause, and sometimes a goal switch."""

    def __init__(self, scene, tool_position, control_period, rng):
        self._goals = scene.goals
        self._control_period = control_period
        self._rng = rng
        self.goal_index, self._second_goal_index = rng.choice(len(scene.goals), 2, replace=False)
        self._switch_time = np.inf
        if rng.random() < OPERATOR.goal_switch_probability:
            self._switch_time = rng.uniform(1, 2)
        self._pause_start = rng.uniform(0.5, 4)
        self._waypoints = plan_waypoints(tool_position, self._goals[self.goal_index].centre, rng)
        self._direction_noise = np.zeros(3)

    def compute_twist(self, t, tool_position):
        """Advance by one control period, and return the commanded twist, or None once the tool is at the goal."""
        if t >= self._switch_time:
            self._switch_time = np.inf
            self.goal_index = self._second_goal_index
            self._waypoints = plan_waypoints(tool_position, self._goals[self.goal_index].centre, self._rng)
        if np.linalg.norm(self._waypoints[-1] - tool_position) < GOAL_RADIUS:
            return None
        if has_passed_waypoint(self._waypoints, tool_position):
            self._waypoints.pop(0)

        self._update_direction_noise()
        offset = self._waypoints[0] - tool_position
        direction = offset / np.linalg.norm(offset) + self._direction_noise
        velocity = OPERATOR.speed * direction / np.linalg.norm(direction)
        if self._pause_start < t < self._pause_start + OPERATOR.pause_duration:
            velocity = np.zeros(3)
        return np.append(velocity, np.full(3, np.nan))

    def _update_direction_noise(self):
        decay = self._direction_noise * self._control_period / OPERATOR.noise_time_constant
        increment_std = OPERATOR.noise_std * (2 * self._control_period / OPERATOR.noise_time_constant) ** 0.5
        self._direction_noise += self._rng.normal(0, increment_std, 3) - decay


def integrate_twist(robot, joint_values, kinematics, twist, duration):
    """Return the joint values after `duration` seconds, by damped least squares: dq = J' (J J' + λI)⁻¹ twist dt."""
    jacobian = np.vstack(robot.compute_jacobian(kinematics))
    damped_gram = jacobian @ jacobian.T + JACOBIAN_DAMPING * np.eye(6)
    joint_step = duration * jacobian.T @ np.linalg.solve(damped_gram, np.nan_to_num(twist))
    return (joint_values + joint_step).clip(*robot.limits)


def simulate_reach(scene, seed, *, is_assisted=False, control_period=0.02):
    """Simulate one reach from near the home configuration. `control_period` is in seconds."""
    rng = np.random.default_rng(seed)
    robot = scene.robot
    signed_distance = SignedDistance(scene)
    observer = gw.Observer(scene) if is_assisted else None
    joint_values = HOME_JOINT_VALUES + rng.uniform(-0.1, 0.1, len(HOME_JOINT_VALUES))
    operator = Operator(scene, robot.compute_forward_kinematics(joint_values).tool_position, control_period, rng)

    samples = []
    has_collision = False
    for t in np.arange(0, REACH_TIMEOUT, control_period):
        kinematics = robot.compute_forward_kinematics(joint_values)
        twist = operator.compute_twist(t, kinematics.tool_position)
        if twist is None:
            break
        samples.append(OperatorSample(t, joint_values, twist, operator.goal_index))
        if observer is not None:
            observer.update(t, joint_values, command=twist)
            twist = observer.assist(twist)
        joint_values = integrate_twist(robot, joint_values, kinematics, twist, control_period)
        if compute_body_clearances(scene, signed_distance, joint_values[:, None]).min() < 0:
            has_collision = True
    return Reach(samples, has_collision)
