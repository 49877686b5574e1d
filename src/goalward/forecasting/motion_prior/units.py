"""The motion prior's units, in which any agent moves about as a pedestrian does."""

from typing import NamedTuple

from goalward.agent import Agent

_PEDESTRIAN = Agent()
_TRAINED_SPEED_RATIO = 2.5  # the training data covers speeds within this factor of a pedestrian's


class PriorUnits(NamedTuple):
    """The length and the duration that correspond to a pedestrian's metre and second."""

    metres: float
    seconds: float

    @classmethod
    def from_agent(cls, agent: Agent) -> PriorUnits:
        """Scale lengths by the arrival radius, and times so that the speed is within the trained range."""
        metres = agent.arrival_radius / _PEDESTRIAN.arrival_radius
        seconds = metres * _PEDESTRIAN.speed / agent.speed
        if 1 / _TRAINED_SPEED_RATIO < seconds < _TRAINED_SPEED_RATIO:
            seconds = 1.0
        return cls(metres, seconds)
