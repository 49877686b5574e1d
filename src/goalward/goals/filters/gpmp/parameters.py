"""The constants of the gpmp and stein goal filters."""

from typing import NamedTuple


class GpmpFilterParameters(NamedTuple):
    """A "scale" is the planner's length scale. A "typical length" is a track's mean initial distance to the goals."""

    inverse_temperature: float = 14.0
    """Default of `sharpness`: the evidence for progress by one typical length, in nats."""
    belief_rate: float = 6.0
    """Default of `belief_rate`, in 1/s."""
    turn_cost: float = 0.7
    """Cost of a path that starts across the heading, relative to one that starts along it, in nats."""
    heading_distance: float = 0.1
    """Distance over which the heading is averaged, in typical lengths."""
    max_relative_cost: float = 7.0
    """Cap on a cost relative to the best named goal's, in nats, so that a change of goal can still be inferred."""
    min_relative_cost: float = -3.5
    """Floor on the cost of `other` relative to the best named goal's, in nats."""

    min_length_scale: float = 4.0
    """Lower bound on a point's scale, in units of `Agent.arrival_radius`."""
    min_typical_length: float = 0.25
    """Lower bound on the typical length, in scales."""
    restart_distance: float = 0.25
    """Displacement during a timeout above which an arm's track restarts, in typical lengths."""
    segment_length_divisor: float = 1000.0
    """A path's first segment is normalised by at least the scale divided by this."""
    secant_distance: float = 1 / 40
    """Displacement at which the change of the path lengths and their gradient have equal weight, in scales."""
    max_secant_correction: float = 2.0
    """Cap on the difference between those two estimates of progress, in displacements."""

    reinitialisation_interval: float = 0.05
    """Minimum time between reinitialisations of poor paths, in seconds."""
    iteration_interval: float = 0.02
    """Time per optimiser iteration in seconds, so that paths converge equally fast at every sample rate."""
    iterations_per_scale: float = 30.0
    """Additional optimiser iterations per scale of displacement."""
    max_iteration_count: int = 6
    """Cap on the iterations for one sample, apart from those after a scene change."""
    new_goal_iteration_count: int = 30
    """Iterations when a goal is added."""
    reassignment_iteration_count: int = 2
    """Iterations when the hypotheses change without a new goal."""
    resampling_iteration_count: int = 3
    """Iterations after endpoint particles are resampled."""
    goal_change_iteration_count: int = 1
    """Additional iterations at the first sample after the goals change."""
    obstacle_change_iteration_count: int = 4
    """Additional iterations at the first sample after the obstacles change."""

    min_controlled_fraction: float = 0.3
    """A path's direction within the controlled subspace is rescaled to its full norm only above this fraction."""
    max_command_duration: float = 0.5
    """Cap on the time over which one command is integrated, in seconds."""

    resampling_threshold: float = 0.5
    """Effective sample size below which a goal's endpoint particles are resampled, as a fraction of their number."""
    particle_jitter: float = 0.25
    """Standard deviation of the noise on a resampled particle, relative to that of the goal's particles."""


PARAMETERS = GpmpFilterParameters()
