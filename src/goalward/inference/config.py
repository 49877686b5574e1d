"""The options of inference, as keywords and as one validated record."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, TypedDict

from goalward.support.errors import GoalwardError, InvalidParameterError
from goalward.support.text import join_quoted
from goalward.support.validation import validate_preset, validate_seed
lazy from goalward.agent import Agent
lazy from goalward.frames import Units
lazy from goalward.model import Model
lazy from goalward.model.tasks import Task, resolve_tasks
lazy from goalward.planning.path_parameters import PathLaw
lazy from goalward.support.types import PathLike


class InferenceOptions(TypedDict, total=False):
    """The keywords that `Observer`, `Crowd`, `infer_goals` and `forecast_tracks` share. None selects the default.

    Attributes:
        method: "auto" (the default), "lattice", "open", "gpmp", "stein", "smc-imp", "exact", "laplace", "greedy",
            "amnesic", "memory" or "cost-difference".
        agent: An `Agent` or the name of a preset. Defaults to the model's agent, or else "walker".
        model: A `Model` from `fit`, or the path of its file.
        scene_units: The unit of the scene's coordinates, where it differs from that of the positions.
        tasks: Each task's name and its sequence of goal names. Defaults to the model's tasks.
        belief_rate: R in the bound KL(new || old) <= (R dt)² / 2 on each update, in 1/s. It is 6 for `gpmp` and
            `stein`; other methods are unbounded by default.
        preset: "paper" selects the model and the settings of the method's paper.
        seed: The seed of every random draw. Defaults to 0.
        workers: The number of threads. Defaults to the number of cores.
        sharpness: The inverse temperature of `gpmp`, `stein` or a baseline.
        particles: The particles of `smc-imp` (600), or of `gpmp` and `stein` per goal region (none).
        sampler: The sampler of `smc-imp`: "swaps" (the default) or "paper".
        law: The path distribution of `smc-imp`, `exact` and `laplace`.
        point_cost: A JAX function from a position [axis] to a cost, for the methods that plan paths.
        path_cost: A JAX function from a path [waypoint, axis] to a cost, for those methods except `exact`.
    """

    method: str | None
    agent: Agent | str | None
    model: Model | PathLike | None
    scene_units: Units | None
    tasks: Mapping[str, Sequence[str]] | None
    belief_rate: float | None
    preset: str | None
    seed: int | None
    workers: int | None
    sharpness: float | None
    particles: int | None
    sampler: str | None
    law: PathLaw | None
    point_cost: Callable[[Any], Any] | None
    path_cost: Callable[[Any], Any] | None


_OPTION_NAMES = sorted(InferenceOptions.__optional_keys__)
_METHOD_OPTION_NAMES = ("belief_rate", "sharpness", "particles", "sampler", "law", "point_cost", "path_cost")


def validate_option_names(options: Mapping[str, object]) -> None:
    """Raise `GoalwardError` for a keyword that is not in `InferenceOptions`, whatever its value."""
    for name, value in options.items():
        if name not in _OPTION_NAMES:
            suggestions = get_close_matches(name, _OPTION_NAMES, 1)
            remedy = f"Did you mean `{suggestions[0]}`?" if suggestions else f"Options: {join_quoted(_OPTION_NAMES)}."
            raise GoalwardError(f"There is no option `{name}` (given {value!r}). {remedy}")


@dataclass(frozen=True)
class InferenceConfig:
    """Everything but the scene that determines a pipeline. Equal configurations share one pipeline."""

    agent: Agent
    model: Model | None = None
    method: str = "auto"
    tasks: tuple[Task, ...] = ()
    preset: str | None = None
    seed: int = 0
    method_options: tuple[tuple[str, Any], ...] = ()
    """The names and values of the method-specific options that were given."""
    workers: int | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        validate_preset(self.preset)
        validate_seed(self.seed)
        belief_rate = dict(self.method_options).get("belief_rate", 1.0)
        if not belief_rate > 0:
            raise InvalidParameterError("belief_rate", belief_rate, "greater than 0")

    @classmethod
    def from_options(
        cls, options: InferenceOptions, agent: Agent, model: Model | None, goal_names: tuple[str, ...]
    ) -> InferenceConfig:
        """Return the configuration for `options`, whose agent and model have been resolved."""
        validate_option_names(options)
        tasks = model.tasks if model is not None else ()
        if (named_tasks := options.get("tasks")) is not None:
            tasks = resolve_tasks(named_tasks, goal_names)
        method_options = [(name, options.get(name)) for name in _METHOD_OPTION_NAMES]
        return cls(
            agent=agent,
            model=model,
            method=options.get("method") or "auto",
            tasks=tasks,
            preset=options.get("preset"),
            seed=options.get("seed") or 0,
            method_options=tuple((name, value) for name, value in method_options if value is not None),
            workers=options.get("workers"),
        )
