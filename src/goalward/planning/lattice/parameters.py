"""The constants that affect the lattice's results. Those that describe the agent are fields of `Agent`."""

from typing import NamedTuple


class LatticeParameters(NamedTuple):
    """Settings of the discretisation, the solver and the policy. A nominal cell has the side `Agent.cell`."""

    pixels_per_cell: int = 4
    """Pixels along the side of a nominal cell, in the raster on which walls are traced."""
    clearance_tolerance: float = 0.25
    """Amount by which the clearance of a traversable pixel may be less than the agent's radius, in pixels."""
    min_component_area: int = 25
    """Area of the smallest connected component of free space, in nominal cells. Smaller ones are scan noise."""
    max_goal_offset: int = 25
    """Largest distance from a goal that contains no node to the nodes that replace it, in nominal cells."""
    latent_goal_count: int = 24
    """Maximum number of latent goals, which together represent the goal `other`."""
    min_latent_goal_spacing: float = 0.5
    """Smallest distance from a latent goal to any other goal, in arrival radii."""
    max_interpolation_weight: float = 0.75
    """Upper bound on the linear interpolation weight of a neighbouring cell, along each axis."""
    solver_tolerance: float = 0.01
    """Relative growth of Z at a node below which its neighbours are not updated again."""
    max_step_cost: float = 30.0
    """Upper bound on the cost of one step, in nats. It keeps products of step weights in the range of float32."""
    collision_margin: float = 2.0
    """Clearance beyond one step's length above which the policy skips the collision test, in cells."""
    step_attempts: int = 12
    """Draws of a step that may collide before the agent stays at its position."""
    heading_attempts: int = 3
    """The first this many draws are conditioned on the current heading."""
    full_length_attempts: int = 6
    """The first this many draws have the full step length. Later ones have a uniform fraction of it."""


LATTICE_PARAMETERS = LatticeParameters()
