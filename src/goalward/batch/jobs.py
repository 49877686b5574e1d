"""`infer_goals` and the other batch calls, one partition at a time.

The partitions do not depend on the number of workers, so neither do the results. Whatever concerns the whole recording
is resolved once, on a subset of it: the scene's units, the validation, and the parameters of subgoal inference.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import polars as pl

from goalward.agent import Agent
from goalward.batch.executors import map_partitions
from goalward.batch.recording import Recording
from goalward.forecasting.defaults import DEFAULT_HORIZON, DEFAULT_OFFLINE_PATH_COUNT, DEFAULT_STEP
from goalward.frames import Units
from goalward.inference.config import InferenceOptions, validate_option_names
from goalward.inputs import Inputs, apply_model_scene, resolve_inputs, resolve_model
from goalward.model import Model
from goalward.model.scene_signature import SceneSignature
from goalward.scene import Scene
from goalward.subgoals.options import SubgoalOptions
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import Diagnostics, collect_diagnostics
from goalward.support.errors import GoalwardError
from goalward.support.types import PathLike
from goalward.tables.dataframes import coerce_table
from goalward.tracks import Tracks
lazy from goalward.forecasting.forecast import compute_step_times
lazy from goalward.inference.offline import OfflineRun, infer_goals
lazy from goalward.inference.replay import Replay, forecast_tracks
lazy from goalward.learning.training_data import find_visits
lazy from goalward.subgoals.infer import infer_partition_subgoals, infer_subgoals
lazy from goalward.subgoals.online import infer_recent_subgoals


class PartitioningParameters(NamedTuple):
    """The sizes of partitions, and of the subsets on which a recording's shared inputs are resolved."""

    partition_size: int = 500_000
    """The maximum number of samples per partition for beliefs, forecasts and online subgoals."""
    subgoal_partition_size: int = 1_000_000
    """The number of samples per partition for subgoals and visits."""
    max_result_values: int = 10_000_000
    """The maximum number of values in one partition's table of beliefs or forecasts."""
    max_batches_per_partition: int = 16
    """The maximum size of a partition for beliefs, in the method's batches, so that slow methods get small ones."""
    validation_sample_size: int = 100_000
    """The number of samples from which the scene's units are inferred, and which are validated."""
    subgoal_sample_size: int = 250_000
    """The number of samples from which the parameters of subgoal inference are estimated."""


PARTITIONING = PartitioningParameters()

MAX_SITE_REPLAY_SAMPLES = 20_000_000
_NON_GOAL_COLUMN_COUNT = 3  # id, t and p_other
_FORECAST_COLUMN_COUNT = 5  # id, t, ahead, x and y
_QUERY_INDEX_COLUMN = "query_index"


@validate_argument_types
def goals_in_parts(
    scene: Scene,
    recording: Recording,
    *,
    scheduler: Any = None,
    raw_timestamps: bool = False,
    **options: Unpack[InferenceOptions],
) -> Iterator[pl.DataFrame]:
    """Run `infer_goals` on a recording of any size.

    Args:
        scene: The goals, and optionally the floor and the obstacles.
        recording: The tracks.
        scheduler: The address of a Dask scheduler or a Dask client, or None to run on this machine.
        raw_timestamps: Whether the column t repeats the text of the input files.
        **options: As for `infer_goals`; see `InferenceOptions`.

    Returns:
        One table per partition. Their concatenation is the table of `infer_goals`.
    """
    validate_option_names(options)
    execution = _Execution(options.pop("workers", None), scheduler, raw_timestamps)
    options["model"] = model = resolve_model(options.get("model"))
    scene = apply_model_scene(scene, model) or scene
    max_rows = PARTITIONING.max_result_values // (len(scene.goals) + _NON_GOAL_COLUMN_COUNT)
    partition_size = min(PARTITIONING.partition_size, max_rows)
    if recording.sample_count <= partition_size and scheduler is None:
        return execution.run_job(_Job(_infer_goals, scene, options), recording, partition_size)

    run = _prepare_validation_run(scene, recording, options, execution)
    run.validate_for_goals()
    partition_size = min(partition_size, PARTITIONING.max_batches_per_partition * run.pipeline.spec.batch_size)
    job = _Job(_infer_partition_goals, scene, options).with_scene_units(run.inputs)
    return execution.run_job(job, recording, partition_size)


@validate_argument_types
def forecasts_in_parts(
    scene: Scene | None,
    recording: Recording,
    *,
    horizon: float = DEFAULT_HORIZON,
    step: float = DEFAULT_STEP,
    at: Any = None,
    paths: int = DEFAULT_OFFLINE_PATH_COUNT,
    neighbours: bool = False,
    learn: bool = False,
    scheduler: Any = None,
    raw_timestamps: bool = False,
    **options: Unpack[InferenceOptions],
) -> Iterator[pl.DataFrame]:
    """Run `forecast_tracks` on a recording of any size.

    Args:
        scene: The goals and obstacles, a scene with only a map, or None to forecast from the motion alone.
        recording: The tracks.
        horizon: The length of each forecast, in seconds.
        step: The seconds between forecast positions; at most `horizon`.
        at: A table of query times with the columns id and t, in seconds or as dates. Defaults to every sample.
        paths: The number of sampled trajectories per query.
        neighbours: As for `forecast_tracks`. The recording is then one partition, on this machine.
        learn: As for `forecast_tracks`, with the same restriction.
        scheduler: The address of a Dask scheduler or a Dask client, or None to run on this machine.
        raw_timestamps: Whether the column t repeats the text of the input files.
        **options: As for `infer_goals`; see `InferenceOptions`.

    Returns:
        One table per partition, or with `at` a single table. Their concatenation is the table of `forecast_tracks`.
    """
    validate_option_names(options)
    execution = _Execution(options.pop("workers", None), scheduler, raw_timestamps)
    options["model"] = model = resolve_model(options.get("model"))
    scene = apply_model_scene(scene, model)
    keywords = {"horizon": horizon, "step": step, "paths": paths, **options}
    queries = None if at is None else coerce_table(at)
    if neighbours or learn:
        _validate_single_partition(recording, scheduler)
        job = _Job(_forecast_tracks, scene, {**keywords, "at": queries, "neighbours": neighbours, "learn": learn})
        return execution.run_job(job, recording, recording.sample_count)
    partition_size = PARTITIONING.partition_size
    if queries is None:
        values_per_sample = _FORECAST_COLUMN_COUNT * len(compute_step_times(horizon, step))
        partition_size = min(partition_size, max(PARTITIONING.max_result_values // values_per_sample, 1))
    lacks_ids = queries is not None and "id" not in queries.columns  # `forecast_tracks` raises the error for this
    if recording.sample_count <= partition_size or lacks_ids:
        return execution.run_job(_Job(_forecast_tracks, scene, {**keywords, "at": queries}), recording, partition_size)

    run = _prepare_validation_run(scene, recording, options, execution)
    Replay(run, horizon=horizon, step=step, paths=paths)  # validates the size of a forecast
    run.validate()
    job = _Job(_forecast_partition, scene, keywords).with_scene_units(run.inputs)
    if queries is None:
        return execution.run_job(job, recording, partition_size)

    recording.validate_ids(queries, "at")
    job = replace(job, per_track_tables={"at": queries.with_row_index(_QUERY_INDEX_COLUMN)})
    forecasts = pl.concat(execution.run_job(job, recording, partition_size), how="vertical_relaxed")
    return iter([forecasts.sort(_QUERY_INDEX_COLUMN, maintain_order=True).drop(_QUERY_INDEX_COLUMN)])


@validate_argument_types
def subgoals_in_parts(
    recording: Recording,
    scene: Scene | None = None,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    raw_timestamps: bool = False,
    **options: Unpack[SubgoalOptions],
) -> Iterator[pl.DataFrame]:
    """Run `infer_subgoals` on a recording of any size. All partitions share the parameters estimated on one subset.

    Args:
        recording: The tracks.
        scene: The obstacles and goals, or None.
        workers: The number of cores of this machine to use. Defaults to all.
        scheduler: The address of a Dask scheduler or a Dask client, or None to run on this machine.
        raw_timestamps: Whether the time columns repeat the text of the input files.
        **options: The keywords of `infer_subgoals`; see `SubgoalOptions`.

    Returns:
        One table of `Subgoals.events` per partition.
    """
    inspect.signature(infer_subgoals).bind(recording, scene, **options)  # rejects an unknown keyword before any work
    execution = _Execution(workers, scheduler, raw_timestamps)
    options["model"] = model = resolve_model(options.get("model"))
    if scene is not None:  # a model adds goals to a scene, but subgoal inference does not use them without one
        scene = apply_model_scene(scene, model)
    partition_size = PARTITIONING.subgoal_partition_size
    if recording.sample_count <= partition_size:
        return execution.run_job(_Job(_infer_subgoal_events, scene, options), recording, partition_size)

    constraints = _coerce_tables(known=options.pop("known", None), excluded=options.pop("excluded", None))
    for parameter, table in constraints.items():
        recording.validate_ids(table, parameter)
    tracks = recording.sample(PARTITIONING.subgoal_sample_size)
    inputs = resolve_inputs(scene, tracks, scene_units=options.get("scene_units"))
    job = _Job(_infer_partition_subgoal_events, scene, options, constraints).with_scene_units(inputs)
    with collect_diagnostics():  # the partitions log the same messages
        parameters = infer_subgoals(tracks, scene, **job.keywords).parameters
    if model is None:
        model = Model(SceneSignature.from_scene(inputs.scene or Scene()), {}, measurement_std=0, subgoals=parameters)
    job = replace(job, keywords={**job.keywords, "model": replace(model, subgoals=parameters)})
    return execution.run_job(job, recording, partition_size)


@validate_argument_types
def visits_in_parts(
    recording: Recording,
    scene: Scene | None,
    model: Model | PathLike,
    *,
    labels: Any = None,
    agent: Agent | str | None = None,
    scene_units: Units | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    raw_timestamps: bool = False,
) -> Iterator[pl.DataFrame]:
    """Run `find_visits` on a recording of any size.

    Args:
        recording: The tracks.
        scene: The goals and obstacles, or None to use the goals that `model` discovered.
        model: A fitted `Model` or the path of its file.
        labels: A table `id, t_start, t_end[, goal]` of known legs and visits, in seconds. They override detections.
        agent: An `Agent` or a preset's name. Defaults to the model's agent.
        scene_units: The scene's coordinates, where they differ from those of the tracks.
        workers: The number of cores of this machine to use. Defaults to all.
        scheduler: The address of a Dask scheduler or a Dask client, or None to run on this machine.
        raw_timestamps: Whether the time columns repeat the text of the input files.

    Returns:
        One table of `find_visits` per partition.
    """
    loaded_model = resolve_model(model)
    scene = apply_model_scene(scene, loaded_model)
    keywords = {"model": loaded_model, "agent": agent, "scene_units": scene_units}
    partition_size = PARTITIONING.subgoal_partition_size
    if recording.sample_count <= partition_size:
        job = _Job(_find_visits, scene, {**keywords, "labels": labels})
    else:
        inputs = resolve_inputs(scene, recording.sample(PARTITIONING.validation_sample_size), scene_units=scene_units)
        job = _Job(_find_visits, scene, keywords, _coerce_tables(labels=labels)).with_scene_units(inputs)
    return _Execution(workers, scheduler, raw_timestamps).run_job(job, recording, partition_size)


def infer_recent_subgoals_in_parts(
    recording: Recording,
    scale: float,
    scene: Scene | None = None,
    *,
    scene_units: Units | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    raw_timestamps: bool = False,
) -> Iterator[pl.DataFrame]:
    """Return the table of `infer_recent_subgoals` for each partition. The keywords are those of `visits_in_parts`."""
    job = _Job(_infer_recent_subgoals, scene, {"scale": scale, "scene_units": scene_units})
    if recording.sample_count > PARTITIONING.partition_size:
        tracks = recording.sample(PARTITIONING.validation_sample_size)
        job = job.with_scene_units(resolve_inputs(scene, tracks, scene_units=scene_units))
    return _Execution(workers, scheduler, raw_timestamps).run_job(job, recording, PARTITIONING.partition_size)


@dataclass(frozen=True)
class _Job:
    """A call to make on each partition. It is pickled for a cluster's workers."""

    function: Callable[[Tracks, Scene | None, int | None, Any], pl.DataFrame | None]
    """Maps the tracks, the scene, the number of threads and the keywords to the result, or to None for no rows."""
    scene: Scene | None
    keywords: Mapping[str, Any]
    per_track_tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Keywords whose values are tables with an id column. A partition gets its tracks' rows, which may be none."""
    raw_timestamps: bool = False

    def with_scene_units(self, inputs: Inputs) -> _Job:
        """Return the job with the scene's units fixed to those of `inputs`, so that no partition infers others."""
        scene_units = None if self.scene is None else inputs.scene_frame.coordinates
        return replace(self, keywords={**self.keywords, "scene_units": scene_units})

    def process_partition(self, tracks: Tracks, thread_count: int | None) -> pl.DataFrame | None:
        keywords = dict(self.keywords)
        is_in_partition = pl.col("id").cast(pl.String).is_in(tracks.ids.cast(pl.String).implode())
        for parameter, table in self.per_track_tables.items():
            rows = table.filter(is_in_partition)
            keywords[parameter] = None if rows.is_empty() else rows
        if self.raw_timestamps:
            tracks = tracks.with_raw_timestamps()
        return self.function(tracks, self.scene, thread_count, keywords)


class _Execution(NamedTuple):
    """The keywords that every job has."""

    workers: int | None
    scheduler: Any
    raw_timestamps: bool

    def run_job(self, job: _Job, recording: Recording, partition_size: int) -> Iterator[pl.DataFrame]:
        """Yield each partition's result in order, and then log the merged messages of all partitions."""
        process_partition = replace(job, raw_timestamps=self.raw_timestamps).process_partition
        diagnostics = Diagnostics()
        with recording.open_partitions(partition_size) as loaders:
            if len(loaders) > 1 or self.scheduler is not None:
                yield from map_partitions(
                    process_partition, loaders, diagnostics, workers=self.workers, scheduler=self.scheduler
                )
            else:
                table = process_partition(loaders[0](), self.workers)
                if table is not None:
                    yield table
        diagnostics.flush()


def _validate_single_partition(recording: Recording, scheduler: Any) -> None:
    """Raise `GoalwardError` unless the recording can be replayed in time order, in this machine's memory."""
    reason = "`neighbours=True` and `learn=True` process all tracks together in time order"
    remedy = "A model from `goalward fit` holds a site memory, and works on any number of partitions."
    if scheduler is not None:
        raise GoalwardError(f"{reason}, so they cannot use `scheduler`. {remedy}")
    if recording.sample_count > MAX_SITE_REPLAY_SAMPLES:
        raise GoalwardError(
            f"{reason}. The recording has {recording.sample_count:,} samples; the limit is "
            f"{MAX_SITE_REPLAY_SAMPLES:,}. {remedy}"
        )


def _prepare_validation_run(
    scene: Scene | None, recording: Recording, options: InferenceOptions, execution: _Execution
) -> OfflineRun:
    tracks = recording.sample(PARTITIONING.validation_sample_size)
    return OfflineRun.from_options(scene, tracks, {**options, "workers": execution.workers})


def _coerce_tables(**tables: Any) -> dict[str, pl.DataFrame]:
    return {parameter: coerce_table(table) for parameter, table in tables.items() if table is not None}


def _infer_goals(tracks: Tracks, scene: Scene | None, thread_count: int | None, keywords: Any) -> pl.DataFrame:
    assert scene is not None
    return infer_goals(scene, tracks, workers=thread_count, **keywords)


def _infer_partition_goals(
    tracks: Tracks, scene: Scene | None, thread_count: int | None, keywords: Any
) -> pl.DataFrame | None:
    """Compute the beliefs for a partition of a recording that has been validated."""
    if not tracks.is_timed:
        return None
    return OfflineRun.from_options(scene, tracks, keywords | {"workers": thread_count}).compute_beliefs()


def _forecast_tracks(tracks: Tracks, scene: Scene | None, thread_count: int | None, keywords: Any) -> pl.DataFrame:
    return forecast_tracks(scene, tracks, workers=thread_count, **keywords)


def _forecast_partition(
    tracks: Tracks, scene: Scene | None, thread_count: int | None, keywords: Any
) -> pl.DataFrame | None:
    """Compute the forecasts for a partition of a recording that has been validated, with their query indices."""
    if "at" in keywords and keywords["at"] is None:  # no query concerns this partition
        return None
    queries = keywords.pop("at", None)
    size_keywords = {name: keywords.pop(name) for name in ("horizon", "step", "paths")}
    run = OfflineRun.from_options(scene, tracks, keywords | {"workers": thread_count})
    replay = Replay(run, at=queries, **size_keywords)
    forecasts = replay.compute_points()
    if queries is None:
        return forecasts
    query_indices = queries[_QUERY_INDEX_COLUMN].to_numpy().repeat(len(replay.ahead))
    return forecasts.with_columns(pl.Series(_QUERY_INDEX_COLUMN, query_indices))


def _infer_subgoal_events(
    tracks: Tracks, scene: Scene | None, _thread_count: int | None, keywords: Any
) -> pl.DataFrame:
    return infer_subgoals(tracks, scene, **keywords).events


def _infer_partition_subgoal_events(
    tracks: Tracks, scene: Scene | None, _thread_count: int | None, keywords: Any
) -> pl.DataFrame:
    return infer_partition_subgoals(tracks, scene, **keywords).events


def _find_visits(tracks: Tracks, scene: Scene | None, _thread_count: int | None, keywords: Any) -> pl.DataFrame:
    return find_visits(tracks, scene, **keywords)


def _infer_recent_subgoals(
    tracks: Tracks, scene: Scene | None, _thread_count: int | None, keywords: Any
) -> pl.DataFrame:
    return infer_recent_subgoals(tracks, scene=scene, **keywords)
