"""The parameters of an agent's motion and of its measurement, in metres and seconds."""

import math
from dataclasses import astuple, dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from goalward.support.errors import InvalidParameterError
from goalward.support.types import Array
from goalward.support.validation import validate_choice


class ParameterSpec(NamedTuple):
    """The unit, range and role of one field of `Agent`."""

    length_exponent: int = 0
    time_exponent: int = 0
    """`Agent.rescale` multiplies the value by `length**length_exponent * time**time_exponent`."""
    is_positive: bool = False
    maximum: float = 1e12
    affects_planning: bool = False
    """Whether the lattice's partition function depends on the value."""


def _define_parameter(default: float, spec: ParameterSpec) -> Any:
    return field(default=default, metadata={"spec": spec})


@dataclass(frozen=True)
class Agent:
    """An agent's parameters. The defaults describe a walking person; `dataclasses.replace` varies a preset.

    Args:
        speed: Typical speed while moving, in m/s.
        heading_diffusion: Variance that the heading gains per distance, in rad²/m.
        heading_jump_rate: Rate of turns to a uniformly random heading, per metre.
        cost_per_metre: Path cost in nats/m. The higher it is, the closer paths are to shortest paths.
        wall_cost: Extra cost at a wall, as a multiple of `cost_per_metre`.
        wall_range: Distance from a wall at which its extra cost falls to 0, in m.
        radius: Half the width of the narrowest passable gap, in m.
        cell: Side of a lattice cell, in m. Large scenes use a multiple of it.
        process_noise_density: Spectral density of the acceleration in the motion filter, in m²/s³.
        min_measurement_std: Lower bound on the position noise that the motion filter assumes, in m.
        min_displacement: Smallest displacement that counts as evidence, in m.
        turning_speed: Speed below which the velocity is a poor estimate of the heading, in m/s.
        drift_speed: Speed below which motion is attributed to sensor drift, in m/s.
        track_timeout: Seconds without a sample after which a track restarts, unless it resumes nearby.
        max_gap: Seconds without a sample after which a track always restarts.
        goal_switch_rate: Rate of changes of goal, per metre.
        arrival_radius: Distance within which the agent is at a goal, in m.
        departure_reset_fraction: Fraction of the belief in the other goals that is reset on leaving a goal.
        inverse_temperature: For method `open`, the evidence in nats for progress by one typical leg.
        lookahead_time: For method `open`, the seconds of the current velocity that count as progress.
        loiter_speed: Mean speed below which the evidence is tempered in proportion, in m/s.
        mean_dwell_time: Mean time spent at a goal, in seconds.
        other_prior: Prior probability of a goal that the scene does not name.
    """

    speed: float = _define_parameter(1.2, ParameterSpec(1, -1, is_positive=True))

    heading_diffusion: float = _define_parameter(0.03, ParameterSpec(-1, maximum=100, affects_planning=True))
    heading_jump_rate: float = _define_parameter(0.03, ParameterSpec(-1, is_positive=True, affects_planning=True))
    cost_per_metre: float = _define_parameter(0.7, ParameterSpec(-1, is_positive=True, affects_planning=True))
    wall_cost: float = _define_parameter(2.0, ParameterSpec(affects_planning=True))
    wall_range: float = _define_parameter(0.6, ParameterSpec(1, is_positive=True, affects_planning=True))
    radius: float = _define_parameter(0.1, ParameterSpec(1, affects_planning=True))
    cell: float = _define_parameter(0.2, ParameterSpec(1, is_positive=True, affects_planning=True))

    process_noise_density: float = _define_parameter(0.4, ParameterSpec(2, -3, is_positive=True))
    min_measurement_std: float = _define_parameter(0.06, ParameterSpec(1, is_positive=True))
    min_displacement: float = _define_parameter(0.1, ParameterSpec(1))
    turning_speed: float = _define_parameter(0.4, ParameterSpec(1, -1, is_positive=True))
    drift_speed: float = _define_parameter(0.1, ParameterSpec(1, -1))
    # The two timeouts describe the logger and not the motion, so they are not rescaled.
    track_timeout: float = _define_parameter(5.0, ParameterSpec())
    max_gap: float = _define_parameter(math.inf, ParameterSpec(maximum=math.inf))

    goal_switch_rate: float = _define_parameter(0.02, ParameterSpec(-1))
    arrival_radius: float = _define_parameter(1.0, ParameterSpec(1, is_positive=True, affects_planning=True))
    departure_reset_fraction: float = _define_parameter(1.0, ParameterSpec(maximum=1))
    inverse_temperature: float = _define_parameter(13.0, ParameterSpec())
    lookahead_time: float = _define_parameter(1.6, ParameterSpec(0, 1))
    loiter_speed: float = _define_parameter(1.05, ParameterSpec(1, -1))
    mean_dwell_time: float = _define_parameter(2.0, ParameterSpec(0, 1))
    other_prior: float = _define_parameter(0.1, ParameterSpec(maximum=1))

    def __post_init__(self) -> None:
        for name, spec in _SPECS.items():
            value = getattr(self, name)
            if not isinstance(value, int | float | np.number) or not 0 <= value <= spec.maximum:
                raise InvalidParameterError(name, value, f"a number from 0 to {spec.maximum:g}")
            if value == 0 and spec.is_positive:
                raise InvalidParameterError(name, value, "greater than 0")
            object.__setattr__(self, name, float(value))

    @classmethod
    def of(cls, agent: Agent | str) -> Agent:
        """Return a preset.

        Args:
            agent: "walker", "robot", "vehicle", "hand" or "cursor". An `Agent` is returned unchanged.
        """
        if isinstance(agent, Agent):
            return agent
        validate_choice("agent", agent, PRESETS)
        return PRESETS[agent]

    def to_record(self) -> Array:
        """Return the parameters as a structured array of one element, which kernels can read."""
        return _build_record(self)

    def get_planning_parameters(self) -> list[float]:
        """Return the values on which the lattice's partition function depends."""
        return [getattr(self, name) for name, spec in _SPECS.items() if spec.affects_planning]

    def rescale(self, length: float, time: float) -> Agent:
        """Return an agent with the same behaviour at another scale.

        Args:
            length: The factor on all lengths.
            time: The factor on all durations.
        """
        values = {}
        for name, spec in _SPECS.items():
            value = _multiply_by_power(getattr(self, name), length, spec.length_exponent)
            values[name] = _multiply_by_power(value, time, spec.time_exponent)
        return Agent(**values)

    def compute_turn_kernel(self, step_length: float, heading_count: int) -> tuple[int, float, float]:
        """Discretise the change of heading over one step as repeated passes of the kernel (s, 1 - 2 s, s).

        Args:
            step_length: The length of the step, in metres.
            heading_count: The number of discrete headings.

        Returns:
            The number of passes, the side weight s, and the probability of a jump to a uniform heading.
        """
        heading_spacing = 2 * math.pi / heading_count
        total_side_weight = self.heading_diffusion * step_length / (2 * heading_spacing**2)
        pass_count = max(1, math.ceil(3 * total_side_weight))  # keeps s at most 1/3
        jump_probability = -math.expm1(-self.heading_jump_rate * step_length)
        return pass_count, total_side_weight / pass_count, jump_probability

    def compute_cost_rate(self, clearance: Array) -> Array:
        """Return `cost_per_metre * (1 + wall_cost * max(0, 1 - clearance / wall_range)²)`, in nats/m.

        Args:
            clearance: Distances to the nearest wall in metres, of any shape.
        """
        wall_proximity = np.maximum(0, 1 - clearance / self.wall_range)
        return self.cost_per_metre * (1 + self.wall_cost * wall_proximity**2)


_SPECS: dict[str, ParameterSpec] = {parameter.name: parameter.metadata["spec"] for parameter in fields(Agent)}


def _multiply_by_power(value: float, base: float, exponent: int) -> float:
    if exponent < 0:
        return value / base**-exponent
    return value * base**exponent


@lru_cache(64)
def _build_record(agent: Agent) -> Array:
    return np.array([astuple(agent)], [(name, np.float64) for name in _SPECS])


PRESETS = {
    "walker": Agent(),
    "robot": Agent(
        speed=0.7,
        heading_diffusion=0.1,
        heading_jump_rate=1,
        cost_per_metre=5,
        wall_cost=0,
        radius=0.15,
        turning_speed=0.1,
        drift_speed=0.02,
        goal_switch_rate=0.002,
        departure_reset_fraction=0,
        loiter_speed=0,
    ),
    "vehicle": replace(
        Agent().rescale(length=15, time=1.5),
        radius=0.8,
        cell=1.6,
        wall_range=2,
        loiter_speed=0,
        track_timeout=30,
        goal_switch_rate=1e-4,
    ),
    "hand": replace(
        Agent().rescale(length=0.1, time=0.25),
        speed=0.8,
        process_noise_density=1,
        min_measurement_std=0.0007,
        arrival_radius=0.13,
        min_displacement=0.003,
        turning_speed=0.05,
        drift_speed=0,
        goal_switch_rate=0.01,
        loiter_speed=0,
        inverse_temperature=14,
        lookahead_time=0.2,
    ),
    "cursor": replace(
        Agent().rescale(length=100, time=0.1),
        speed=2000,
        process_noise_density=2.5e7,
        min_measurement_std=1.9,
        min_displacement=5,
        turning_speed=50,
        drift_speed=0,
        loiter_speed=0,
        inverse_temperature=1.4,
        lookahead_time=0.25,
    ),
}
