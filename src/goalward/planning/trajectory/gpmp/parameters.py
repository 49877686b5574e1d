"""The constants of Gaussian-process motion planning."""

from typing import NamedTuple


class GpmpParameters(NamedTuple):
    """A "scale" is the planner's length scale: the extent of the scene, or the reach of the arm."""

    segment_count: int = 12
    """Segments per path."""
    targets_per_batch: int = 4
    """Targets that one call of the optimiser handles, so that their total number triggers no compilation."""
    point_path_count: int = 16
    """Paths per target for a point."""
    arm_path_count: int = 8
    """Paths per target for an arm."""

    point_prior_std: float = 0.45
    """Amplitude of the first harmonic of a prior sample for a point, in scales."""
    arm_prior_std: float = 0.5
    """The same amplitude for an arm, in radians."""
    prior_std_factor_range: tuple[float, float] = (0.2, 1.2)
    """Range of the uniform factor on that amplitude, drawn per path."""
    harmonic_count: int = 3
    """Sine terms in a prior sample."""

    point_margin: float = 1 / 35
    """Obstacle margin of a point, in scales."""
    arm_margin: float = 1 / 40
    """Obstacle margin of an arm's spheres, in scales."""
    contact_radius: float = 4.0
    """Distance from the goal within which the obstacle cost of a point or of the last link fades, in margins."""
    point_check_count: int = 4
    """Collision checks per segment for a point."""
    arm_check_count: int = 3
    """Collision checks per segment for an arm."""
    grid_node_count_2d: int = 192
    """Nodes per axis of the distance grid in the plane."""
    grid_node_count_3d: int = 64
    """Nodes per axis of the distance grid in space."""
    workspace_radius: float = 1.2
    """Half the side of the largest distance grid around an arm's first joint, in reaches."""

    obstacle_weight: float = 4.0
    """Weight of a squared obstacle cost, relative to a squared segment length."""
    endpoint_weight: float = 30.0
    """Weight of the squared endpoint error, relative to a squared segment length."""
    damping: float = 0.02
    """Levenberg damping of the Gauss-Newton system."""
    max_point_step: float = 1 / 28
    """Largest change of a coordinate per iteration, in scales. A larger one could tunnel through an obstacle."""
    max_joint_step: float = 0.1
    """Largest change of a joint value per iteration, in radians."""
    stein_std: float = 1 / 100
    """Standard deviation per segment of the Stein particles' target, in scales for a point and radians for an arm."""
    max_stein_distance: float = 4.0
    """Cap on the mean squared distance that sets the kernel's bandwidth, in variances per segment."""
    stein_bandwidth_divisor: float = 10.0
    """The kernel's bandwidth is at least the variance divided by this."""

    initial_round_count: int = 4
    """Rounds of optimisation from the prior, with reinitialisation between them."""
    initial_iteration_count: int = 16
    """Gauss-Newton iterations per such round."""
    min_reinitialisation_age: int = 16
    """Iterations for which a new path cannot be reinitialised."""
    mode_radius: float = 1 / 25
    """Paths whose waypoints are all closer than this belong to one mode, in scales."""
    tolerated_penetration: float = 0.8
    """Penetration of the margin that is no constraint violation, in margins."""
    endpoint_violation_weight: float = 4.0
    """Constraint violation per unit of endpoint error."""
    max_violation: float = 0.25
    """Constraint violation above which a path is infeasible, in scales."""

    ik_iteration_count: int = 15
    """Iterations of the damped least-squares inverse kinematics for a new path's end."""
    ik_damping: float = 1e-3
    """Its damping, in squared scales."""
    ik_initial_std: float = 0.25
    """Standard deviation of its initial guess around the current joint values, in radians."""
    max_ik_step: float = 0.4
    """Its largest change of a joint value per iteration, in radians."""

    mode_clearance_stds: float = 1.0
    """Extra margin for the modes in `plan`, in standard deviations of a step, since typical paths keep further from
    obstacles than the minimum-cost path."""
    mode_weight_exponent: float = 0.5
    """A mode's mixture weight is its density to this power, so that costlier modes are still sampled."""


PARAMETERS = GpmpParameters()
