"""The constants of tempered sequential Monte Carlo over paths."""

from typing import NamedTuple


class SmcParameters(NamedTuple):
    """The schedule, proposal and moves. They affect the variance of the estimates, and not the target distribution."""

    run_count: int = 8
    """Independent runs in `plan`, from which the standard error of log Z is estimated."""
    plan_sweep_count: int = 4
    """MCMC sweeps after the look-ahead proposal in `plan`."""

    unguided_stage_count: int = 100
    """Tempering stages from a wide bridge to the target."""
    path_cost_stage_count: int = 30
    """Tempering stages that introduce the user's path cost after the look-ahead proposal."""
    initial_variance_factor: float = 20.0
    """Factor on the bridge's variance at an unguided start. Tempering only the costs would miss long detours."""
    cost_schedule_exponent: float = 1.5
    """The weight of the tempered costs grows as this power of the fraction of completed stages."""

    min_langevin_step: float = 0.15
    """Lower bound on the log-uniform Langevin step size, in standard deviations of the bridge."""
    max_langevin_step: float = 0.9
    """Upper bound on the Langevin step size, in the same unit."""

    lookahead_node_count_2d: int = 64
    """Nodes per axis of the look-ahead grid in the plane."""
    lookahead_node_count_3d: int = 24
    """Nodes per axis of the look-ahead grid in space."""
    lookahead_margin_stds: float = 1.5
    """Extent of that grid beyond the endpoints, in standard deviations of a random walk over all steps."""
    lookahead_padding_divisor: float = 30.0
    """The grid extends past the obstacles' margin by their longest extent divided by this."""
    max_geodesic_extents: float = 100.0
    """Geodesic distance assigned to unreachable nodes, in extents of the grid."""

    cooling_round_count: int = 60
    """MCMC sweeps of the simulated annealing that finds the minimum-cost path."""
    cooling_factor: float = 300.0
    """Ratio of its final rationality to its initial rationality."""
    cooled_path_count: int = 8
    """Number of sampled paths, those of lowest cost, from which it starts."""


PARAMETERS = SmcParameters()
