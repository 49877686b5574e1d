"""Groups of options that several commands share, and their conversion to the library's objects and keywords."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import click

import goalward as gw
from goalward.cli.command_builder import Option
from goalward.cli.options import (
    AgentOption,
    CellOption,
    LearnOption,
    MaxGapOption,
    ModelOption,
    PresetOption,
    RateOption,
    SeedOption,
    TasksOption,
    TimeFormatOption,
    TimezoneOption,
    UnitsOption,
    WorkersOption,
    drop_unset,
)
from goalward.forecasting.defaults import (
    DEFAULT_HORIZON,
    DEFAULT_LIVE_PATH_COUNT,
    DEFAULT_OFFLINE_PATH_COUNT,
    DEFAULT_STEP,
)
from goalward.support.errors import InvalidParameterError
from goalward.support.files import is_stream
lazy from goalward.inputs import resolve_agent, resolve_model
lazy from goalward.io.scenes.reader import is_scene_file
lazy from goalward.io.yaml_files import read_tasks
lazy from goalward.tables.text import use_encoding

_PATHS_HELP = (
    f"Sampled paths per forecast.  [default: {DEFAULT_OFFLINE_PATH_COUNT}; in a stream {DEFAULT_LIVE_PATH_COUNT}]"
)


@dataclass(kw_only=True)
class EncodingOptions:
    """The encoding of every table that the running command reads: tracks, goals, labels and queries."""

    encoding: Annotated[str | None, Option(help="Encoding of text tables, such as cp1250.  [default: detected]")] = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            click.get_current_context().with_resource(use_encoding(self.encoding))


@dataclass
class MapOptions(EncodingOptions):
    """The occupancy map that is added to a scene."""

    map_path: Annotated[Path | None, Option("--map", help="A ROS map (.yaml) or a MovingAI map (.map).")] = None
    unknown_free: Annotated[bool, Option(help="Treat the map's unknown pixels as free space.")] = False

    def read_scene(self, scene_path: Path | None) -> gw.Scene:
        """Return the scene in `scene_path`, with the map."""
        return gw.read_scene(scene_path, map=self.map_path, unknown_free=self.unknown_free)

    def read_optional_scene(self, scene_path: Path | None) -> gw.Scene | None:
        """Return the scene, or None if there is neither a scene file nor a map."""
        if scene_path is None and self.map_path is None:
            return None
        return self.read_scene(scene_path)

    def split_inputs(self, paths: list[Path], scene_path: Path | None = None) -> tuple[gw.Scene | None, list[Path]]:
        """Return the scene, which may be in the first of `paths`, and the paths of the tracks."""
        if scene_path is None and len(paths) > 1 and is_scene_file(paths[0]):
            return self.read_scene(paths[0]), paths[1:]
        return self.read_optional_scene(scene_path), paths


@dataclass
class CoordinateOptions:
    """The coordinates of the positions and of the scene."""

    units: UnitsOption = None
    crs: Annotated[str | None, Option(help="The positions' projected coordinate system, such as EPSG:32633.")] = None
    homography: Annotated[Path | None, Option(help="A 3 by 3 matrix from pixels (x, y, 1) to metres.")] = None
    scene_units: Annotated[str | None, Option(help="Unit of the scene, if it differs from that of the tracks.")] = None


@dataclass
class TrackOptions(CoordinateOptions):
    """How track files are read."""

    columns: Annotated[str | None, Option(help="Column names by role, as in id=person+trial,t=clock,x=east.")] = None
    rate: RateOption = None
    timezone: TimezoneOption = None
    time_format: TimeFormatOption = None
    ignore_times: Annotated[bool, Option(help="Use only the order of the samples.")] = False
    format: Annotated[str | None, Option(help="table, gpx, obsmat, mot, ndjson or bag.  [default: detected]")] = None
    topic: Annotated[str | None, Option(help="A bag's topic, or /tf:NAME for a tf frame.")] = None
    frame: Annotated[str | None, Option(help="The tf frame for a bag's positions.  [default: the root]")] = None
    msg_path: Annotated[Path | None, Option(help="A directory of the .msg definitions that a bag lacks.")] = None

    def to_keywords(self, scene: gw.Scene | None = None) -> dict[str, Any]:
        """Return the keywords of `read_tracks`. The joints of a robot in `scene` name the position columns."""
        return drop_unset(
            units=self.units,
            crs=self.crs,
            homography=self.homography,
            columns=self._parse_columns(),
            rate=self.rate,
            timezone=self.timezone,
            time_format=self.time_format,
            ignore_times=self.ignore_times,
            format=self.format,
            topic=self.topic,
            frame=self.frame,
            msg_path=self.msg_path,
            joints=() if scene is None else scene.joints,
        )

    def read_tracks(self, paths: list[Path], scene: gw.Scene | None = None) -> gw.Tracks:
        """Read the tracks in `paths` into memory."""
        return gw.read_tracks(paths, **self.to_keywords(scene))

    def open_recording(
        self, paths: list[Path], output_path: Path | None, scene: gw.Scene | None = None
    ) -> gw.Recording:
        """Open the tracks in `paths`, with temporary files in the directory of `output_path`.

        That directory has space for a result of similar size, and a cluster's workers can usually access it.
        """
        scratch_directory = None
        if output_path is not None and not is_stream(output_path):
            scratch_directory = output_path.parent
        return gw.Recording(paths, scratch=scratch_directory, **self.to_keywords(scene))

    def _parse_columns(self) -> dict[str, str] | None:
        if self.columns is None:
            return None
        columns = {}
        for pair in self.columns.split(","):
            role, separator, name = pair.partition("=")
            if not role.strip() or not separator:
                raise InvalidParameterError("columns", self.columns, "pairs such as id=person,t=clock")
            columns[role.strip().lower()] = name.strip()
        return columns


@dataclass
class AgentOptions:
    """The agent, the fitted model and the tasks."""

    agent: AgentOption = None
    cell: CellOption = None
    model_path: ModelOption = None
    tasks_path: TasksOption = None

    @cached_property
    def model(self) -> gw.Model | None:
        """The model in `model_path`, loaded once."""
        return resolve_model(self.model_path)

    def build_agent(self, max_gap: float | None = None) -> gw.Agent:
        """Return the named agent, or else the model's, with `cell` and `max_gap` applied."""
        agent = resolve_agent(self.agent, self.model)
        return replace(agent, **drop_unset(cell=self.cell, max_gap=max_gap))

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords `agent`, `model` and `tasks`."""
        tasks = None if self.tasks_path is None else read_tasks(self.tasks_path)
        return drop_unset(agent=self.build_agent(), model=self.model, tasks=tasks)


@dataclass
class MethodOptions(AgentOptions):
    """The settings of goal inference."""

    max_gap: MaxGapOption = None
    sharpness: Annotated[float | None, Option(help="Inverse temperature of gpmp, stein or a baseline.")] = None
    belief_rate: Annotated[float | None, Option(help="Upper bound on the belief's rate of change, per second.")] = None
    preset: PresetOption = None
    sampler: Annotated[str | None, Option(help="smc-imp's sampler: swaps or paper.  [default: swaps]")] = None
    particles: Annotated[int | None, Option(help="Particles of smc-imp (600), or of gpmp per goal region.")] = None
    steps: Annotated[int | None, Option(help="Steps in a path of the paper's model.  [default: 20]")] = None
    workers: WorkersOption = None
    seed: SeedOption = 0

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords of `infer_goals` and `Crowd`."""
        keywords = super().to_keywords()
        keywords |= drop_unset(
            agent=self.build_agent(self.max_gap),
            sharpness=self.sharpness,
            belief_rate=self.belief_rate,
            preset=self.preset,
            sampler=self.sampler,
            particles=self.particles,
            workers=self.workers,
            seed=self.seed,
        )
        if self.steps is not None:
            keywords["law"] = gw.PathLaw(steps=self.steps)
            keywords["preset"] = "paper"
        return keywords


@dataclass
class HorizonOptions:
    """The length, resolution and sample size of a forecast."""

    horizon: Annotated[float, Option(help="Forecast length in seconds.")] = DEFAULT_HORIZON
    step: Annotated[float, Option(help="Seconds between forecast positions.")] = DEFAULT_STEP
    paths: Annotated[int | None, Option(help=_PATHS_HELP)] = None

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords `horizon`, `step` and `paths`."""
        return drop_unset(horizon=self.horizon, step=self.step, paths=self.paths)


@dataclass
class SiteOptions:
    """Which other tracks a forecast of a recording uses."""

    neighbours: Annotated[
        bool, Option("--neighbours", help="Tracks that overlap in time were in one place together.")
    ] = False
    learn: LearnOption = False

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords `neighbours` and `learn`."""
        return {"neighbours": self.neighbours, "learn": self.learn}


@dataclass
class SubgoalModelOptions:
    """The settings of subgoal inference."""

    likelihood: Annotated[str | None, Option(help="path, line or maxent.  [default: path]")] = None
    preset: PresetOption = None
    levels: Annotated[int, Option(help="Levels of the hierarchy; level 1 is the finest.")] = 1
    scale: Annotated[float | None, Option(help="Typical segment length in metres.  [default: estimated]")] = None
    noise: Annotated[float | None, Option(help="The line likelihood's noise in metres.  [default: estimated]")] = None
    places: Annotated[bool, Option(help="Increase the prior probability of subgoals at the scene's goals.")] = True
    max_gap: MaxGapOption = None
    model_path: ModelOption = None

    @cached_property
    def model(self) -> gw.Model | None:
        """The model in `model_path`, loaded once."""
        return resolve_model(self.model_path)

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords of `infer_subgoals`."""
        return drop_unset(
            likelihood=self.likelihood,
            preset=self.preset,
            levels=self.levels,
            scale=self.scale,
            noise=self.noise,
            places=self.places,
            max_gap=self.max_gap,
            model=self.model,
        )
