"""A fitted model."""

import html
from dataclasses import dataclass, field, fields, replace

import numpy as np
import polars as pl

from goalward.agent import Agent
from goalward.model.corrections import CorrectionParameters
from goalward.model.floor_cost import FloorCost
from goalward.model.forecast_memory import ForecastMemory
from goalward.model.goal_dynamics import GoalDynamics
from goalward.model.scene_signature import SceneSignature
from goalward.model.subgoal_parameters import SubgoalParameters
from goalward.model.tasks import Task, validate_task_goals
from goalward.scene import Goal, Scene
from goalward.support.errors import GoalwardError
from goalward.support.results import Result
from goalward.support.text import format_count, join_quoted
from goalward.support.types import PathLike
lazy from goalward.model.storage import read_model_file, write_model_file

_AGENT_FIELD_NAMES = frozenset(agent_field.name for agent_field in fields(Agent))
_MAX_LISTED_ITEMS = 8


@dataclass(frozen=True)
class DiscoveredGoal:
    """A goal that `fit` discovered.

    Args:
        name: The goal's name.
        centre: Its position, in the scene's own coordinates.
        radius: Its radius, in the scene's own units, or in metres for a geographic scene.
    """

    name: str
    centre: list[float]
    radius: float


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """The parameters that `fit` learned for one scene. Every `model=` parameter accepts a `Model` or its file.

    Args:
        scene_signature: Identifies the scene, and fixes the order of the goals in the other fields.
        agent_parameters: Fields of `Agent` by name. The omitted ones have their defaults.
        measurement_std: The standard deviation of the position noise, in metres.
        subgoals: The parameters of subgoal inference.
        projection_centre: The (longitude, latitude) of the metric origin, for geographic tracks.
        places: The discovered goals, if the scene had none.
        habits: The goal prior, the transitions between goals and the dwell times.
        floor: The learned cost per metre.
        correction: The correction of one method's beliefs.
        tasks: Sequences of goals with their probabilities.
        summary: The counts "tracks", "samples", "visits" and "legs", and the held-out log likelihoods
            "goals_before", "goals_after", "paths_before" and "paths_after" where there were enough legs.
        memory: What the tracks did next, and the calibration of the forecasts' spread.
    """

    scene_signature: SceneSignature
    agent_parameters: dict[str, float]
    measurement_std: float
    subgoals: SubgoalParameters
    projection_centre: tuple[float, float] | None = None
    places: list[DiscoveredGoal] = field(default_factory=list)
    habits: GoalDynamics | None = None
    floor: FloorCost | None = None
    correction: CorrectionParameters | None = None
    tasks: tuple[Task, ...] = ()
    summary: dict[str, float] = field(default_factory=dict)
    memory: ForecastMemory | None = None

    def __post_init__(self) -> None:
        self._validate_goal_count("scene_signature.goal_centres", len(self.scene_signature.goal_centres))
        if self.habits is not None:
            self._validate_goal_count("habits.prior", len(self.habits.prior))
        if self.correction is not None:
            offset_count = self.correction.logit_offsets.values.shape[3]
            self._validate_goal_count("The last axis of correction.logit_offsets", offset_count)
        unknown_names = sorted(self.agent_parameters.keys() - _AGENT_FIELD_NAMES)
        if unknown_names:
            raise GoalwardError(f"agent_parameters has {join_quoted(unknown_names)}; expected only fields of Agent.")
        total_probability = sum(task.probability for task in self.tasks)
        if total_probability >= 1:
            raise GoalwardError(f"The probabilities of the tasks sum to {total_probability:g}; expected less than 1.")
        validate_task_goals(self.tasks, self.scene_signature.goal_names)

    def _validate_goal_count(self, name: str, entry_count: int) -> None:
        goal_count = len(self.scene_signature.goal_names)
        if entry_count != goal_count:
            raise GoalwardError(
                f"{name} has length {entry_count}; expected {goal_count}, one per goal in scene_signature.goal_names."
            )

    def __repr__(self) -> str:
        return _format_summary(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    @property
    def agent(self) -> Agent:
        """The agent with the fitted parameters."""
        return Agent(**self.agent_parameters)

    def to_table(self) -> pl.DataFrame:
        """Return the goal transitions.

        Returns:
            The columns goal, next and probability, with one row per nonzero P(next | goal).
        """
        names = pl.Series(self.scene_signature.goal_names, dtype=pl.String)
        transitions = np.empty((0, 0)) if self.habits is None else self.habits.transitions
        rows, columns = np.nonzero(transitions)
        return pl.DataFrame({"goal": names[rows], "next": names[columns], "probability": transitions[rows, columns]})

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, atomically. `load_model` reads it.

        Args:
            path: The file to create or replace.
        """
        write_model_file(self, path)

    def scene(self, scene: Scene | None = None) -> Scene:
        """Add the discovered goals to a scene that has no goals.

        Args:
            scene: A scene in its own coordinates. Defaults to an empty one.

        Returns:
            `scene` itself if it has goals or if none were discovered, and otherwise a copy with `places` as its goals.
        """
        scene = scene or Scene()
        if scene.goals or not self.places:
            return scene
        return scene.with_goals([Goal.at(goal.name, goal.centre, goal.radius) for goal in self.places])

    def get_goal_indices(self, scene: Scene) -> list[int]:
        """Match a scene's goals to the model's by name.

        Args:
            scene: The goals to look up.

        Returns:
            Per goal of `scene`, its index in the model, or -1 if the model does not have it.
        """
        indices_by_name = {name: index for index, name in enumerate(self.scene_signature.goal_names)}
        return [indices_by_name.get(name, -1) for name in scene.names]

    def select_goal_dynamics(self, scene: Scene) -> GoalDynamics | None:
        """Reorder `habits` for a scene.

        Args:
            scene: The goals, which are matched by name.

        Returns:
            The dynamics in the order of the scene's goals, or None without `habits` or without goals.
        """
        if self.habits is None or not scene.goals:
            return None
        return self.habits.select_goals(self.get_goal_indices(scene))

    def transfer_to_scene(self, scene: Scene) -> Model:
        """Adapt the model to changed goals or obstacles.

        Args:
            scene: The changed scene, in metres.

        Returns:
            A model for `scene`, with goals matched by name. It has no correction, and no task with a removed goal.
        """
        goal_names = set(scene.names)
        return replace(
            self,
            scene_signature=SceneSignature.from_scene(scene),
            habits=self.select_goal_dynamics(scene),
            correction=None,
            tasks=tuple(task for task in self.tasks if goal_names.issuperset(task.goals)),
        )


def load_model(path: PathLike) -> Model:
    """Read a model file of the current or an earlier format version.

    Args:
        path: A file that `Model.save` or `goalward fit` wrote.

    Returns:
        The validated model.

    Raises:
        GoalwardError: The file is unreadable, is damaged, or has a newer format version.
    """
    return read_model_file(path, Model)


def _format_summary(model: Model) -> str:
    agent = model.agent
    counts = []
    for noun in ("track", "sample", "visit", "leg"):
        counts.append(format_count(int(model.summary.get(f"{noun}s", 0)), noun))
    goals_title = "places found" if model.places else "goals"
    rows = {
        "fitted to": ", ".join(counts),
        goals_title: _join_truncated(model.scene_signature.goal_names) or "none",
        "agent": (
            f"speed {agent.speed:.3g} m/s, noise {model.measurement_std:.2g} m, "
            f"dwell time {agent.mean_dwell_time:.2g} s, cost {agent.cost_per_metre:.2g} nats/m"
        ),
        "typical leg": ", ".join(f"{scale:.3g} m" for scale in model.subgoals.scales),
    }
    if model.floor is not None:
        layers = [f"{name} {weight:+.2f}" for name, weight in model.floor.weights.items()]
        rows["floor cost"] = _join_truncated([*layers, "a map"])
    if model.memory is not None:
        rows["site memory"] = format_count(len(model.memory.entries), "trajectory segment")
    if model.tasks:
        rows["tasks"] = _join_truncated([f"{task.name} {task.probability:.0%}" for task in model.tasks])
    rows |= _format_held_out_scores(model.summary)
    return "\n".join(f"{title}: {text}" for title, text in rows.items())


def _format_held_out_scores(summary: dict[str, float]) -> dict[str, str]:
    rows = {}
    for prefix, subject in (("goals", "goal, per sample"), ("paths", "path, per metre")):
        if f"{prefix}_after" in summary:
            before = summary[f"{prefix}_before"]
            after = summary[f"{prefix}_after"]
            rows[f"held-out log likelihood of the {subject}"] = f"{before:.3f} before, {after:.3f} after"
    if "goals_after" not in summary:
        rows["held-out log likelihood"] = "too few legs to hold any out"
    return rows


def _join_truncated(items: list[str]) -> str:
    text = ", ".join(items[:_MAX_LISTED_ITEMS])
    if len(items) > _MAX_LISTED_ITEMS:
        text += f" and {len(items) - _MAX_LISTED_ITEMS} more"
    return text
