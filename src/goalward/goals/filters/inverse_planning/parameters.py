"""The constants of the inverse-planning filters."""

from typing import NamedTuple


class DiscretizationParameters(NamedTuple):
    """How a real track is converted to path steps. Every step has the same length."""

    max_step_count: int = 32
    """Steps of the longest path."""
    steps_per_scene: int = 22
    """Steps in the scene's longest route."""
    open_route_factor: float = 2.0
    """Without a floor plan, the longest route is this many diagonals of the goals' and solids' bounding box."""
    min_route_length: float = 10.0
    """Lower bound on that estimate, in units of `Agent.arrival_radius`."""
    step_std: float = 0.35
    """Standard deviation of a step, in step lengths."""
    observation_std: float = 0.35
    """Standard deviation of an observation, in step lengths."""
    margin_fraction: float = 0.5
    """Obstacle margin, in units of `Agent.wall_range`."""
    contact_cost: float = 2.0
    """Cost of a waypoint on an obstacle's surface, in nats."""
    wall_crossing_cost: float = 150.0
    """Cost of a step that may cross a wall, in nats per step."""
    wall_check_radii: float = 3.0
    """The distance between wall checks is at most this many `Agent.radius`, plus `wall_check_cells`."""
    wall_check_cells: float = 0.25
    """The second term of that distance, in units of `Agent.cell`."""
    wall_check_count_range: tuple[int, int] = (4, 32)
    """Bounds on the number of wall checks per step, which is a power of 2."""
    start_positions_per_step: int = 3
    """A plan's start is rounded to a grid of this resolution, so that nearby starts share cached paths."""


class DriverParameters(NamedTuple):
    """When a plan is replaced, and with which goal prior."""

    gate_stds: float = 6.0
    """Distance from every hypothesis at which an observation is unexplained, in standard deviations."""
    prior_reset_fraction: float = 0.5
    """Weight of the goal prior, against the last belief, in the plan that replaces a failed one."""
    departed_goal_factor: float = 1e-3
    """Factor on the prior of the goal that the agent has just left."""


class PoolSize(NamedTuple):
    """The size of a pool of prior paths at `SamplerParameters.reference_particle_count`."""

    group_count: int
    """Runs of the planner, each with one endpoint and one step count."""
    paths_per_group: int
    sweep_count: int
    """MCMC sweeps per run."""


class SamplerParameters(NamedTuple):
    """The constants of `smc-imp` and `laplace`."""

    reference_particle_count: int = 600
    """Above this, both dimensions of the pool grow with the square root of the number of particles."""
    paper_pool_size: PoolSize = PoolSize(group_count=48, paths_per_group=256, sweep_count=8)
    """The pool under the paper's model."""
    real_track_pool_size: PoolSize = PoolSize(group_count=32, paths_per_group=128, sweep_count=1)
    """The pool for real tracks, which need one for each new plan."""
    min_groups_per_goal: int = 4
    """The number of groups is doubled until each goal has this many."""
    path_length_factor_range: tuple[float, float] = (0.9, 1.2)
    """Range of a real path's step count, relative to that of the shortest route."""
    swap_round_count: int = 6
    """Proposed tail swaps per particle and observation."""
    averaged_round_count: int = 4
    """The number of final rounds over which the belief is averaged."""
    partner_variance_floor: float = 0.5
    """Variance added to the particles' own when partners are selected by position, in variances of a step."""
    laplace_candidate_count: int = 64
    """Sampled paths per goal from which `laplace` searches for the minimum-cost path."""
    laplace_min_remaining_steps: float = 0.5
    """Lower bound on the steps after the next in `laplace`'s transition variance, which keeps it positive."""


class QuadratureParameters(NamedTuple):
    """The resolution of `exact`."""

    nodes_per_std: int = 14
    """Nodes per standard deviation of a step, or per two of an observation if that is shorter."""
    window_stds: float = 7.0
    """An observation's likelihood is truncated at this many standard deviations."""
    coverage_sample_count: int = 4
    """Samples per axis and cell with which a goal's area is integrated."""


DISCRETIZATION_PARAMETERS = DiscretizationParameters()
DRIVER_PARAMETERS = DriverParameters()
SAMPLER_PARAMETERS = SamplerParameters()
QUADRATURE_PARAMETERS = QuadratureParameters()
