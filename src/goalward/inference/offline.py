"""Goal beliefs for whole recordings."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from goalward.filtering.batch import SampleBatch
from goalward.inference.builder import build_pipeline
from goalward.inference.config import InferenceConfig, InferenceOptions, validate_option_names
from goalward.inference.pipeline import Pipeline
from goalward.inference.validation import validate_recording, warn_of_unreachable_goals
from goalward.inputs import Inputs, resolve_inputs
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import log_counts
from goalward.support.parallel import map_in_threads
from goalward.support.types import Array
from goalward.teleoperation.commands import build_command_vectors
from goalward.tracks import Tracks

DIAGNOSTICS_TEMPLATE = "In the tracks: {}."


@dataclass(frozen=True)
class OfflineRun:
    """A recording, as the samples of a pipeline."""

    inputs: Inputs
    pipeline: Pipeline
    samples: SampleBatch
    workers: int | None

    @classmethod
    def from_options(cls, scene: Scene | None, tracks: Tracks | Any, options: InferenceOptions) -> OfflineRun:
        """Resolve the arguments of `infer_goals` or `forecast_tracks`. Tracks without times are dropped."""
        validate_option_names(options)
        inputs = resolve_inputs(
            scene,
            tracks,
            agent=options.get("agent"),
            model=options.get("model"),
            scene_units=options.get("scene_units"),
            require_times=True,
        )
        return cls.from_inputs(inputs, options)

    @classmethod
    def from_inputs(cls, inputs: Inputs, options: InferenceOptions) -> OfflineRun:
        """Build the pipeline for resolved inputs, whose agent, model and units override those in `options`."""
        tracks = inputs.tracks
        scene = inputs.scene or Scene(dimensions=inputs.positions.shape[1])
        config = InferenceConfig.from_options(options, inputs.agent, inputs.model, scene.names)
        commands = build_command_vectors(scene, tracks) if scene.goals else None
        pipeline = build_pipeline(scene, config, has_commands=commands is not None)
        samples = SampleBatch.from_arrays(tracks.track_indices, tracks.t, inputs.positions, commands)
        return cls(inputs, pipeline, samples, config.workers)

    def validate(self) -> None:
        """Raise `GoalwardError` if the tracks do not fit the scene or the agent."""
        validate_recording(self.pipeline, self.inputs.tracks, self.inputs.positions)

    def validate_for_goals(self) -> None:
        """Perform `validate`, and also require goals and warn of unreachable ones."""
        self.pipeline.scene.require_goals()
        self.validate()
        warn_of_unreachable_goals(self.pipeline, self.inputs.tracks, self.inputs.positions)

    def compute_beliefs(self) -> pl.DataFrame:
        """Return the table of `infer_goals`, without validating the tracks."""
        tracks = self.inputs.tracks
        track_ranges = tracks.split_into_batches(self.pipeline.spec.batch_size)
        results = map_in_threads(self._filter_tracks, track_ranges, self.workers)
        counts = Counter[str]()
        tables = []
        for output, diagnostics in results:
            counts.update(diagnostics)
            tables.append(pl.DataFrame(dict(zip(self.pipeline.column_names, output, strict=True))))
        log_counts(DIAGNOSTICS_TEMPLATE, {f"{noun}{{s}}": count for noun, count in counts.items()})
        return tracks.get_key_table().hstack(pl.concat(tables, rechunk=False))

    def _filter_tracks(self, track_range: range) -> tuple[Array, dict[str, int]]:
        offsets = self.inputs.tracks.offsets
        rows = slice(offsets[track_range.start], offsets[track_range.stop])
        state = self.pipeline.init(len(track_range), keeps_histories=False)
        output = self.pipeline.step(state, self.samples.select_rows(rows, track_range.start))
        return output, self.pipeline.count_diagnostics(state)


@validate_argument_types
def infer_goals(scene: Scene, tracks: Tracks | Any, **options: Unpack[InferenceOptions]) -> pl.DataFrame:
    """Compute P(goal | the track up to this sample) for every sample.

    Args:
        scene: The goals, and optionally the floor and the obstacles.
        tracks: A `Tracks`, or a table with the columns id, t (seconds), x, y.
        **options: `method`, `agent`, `model`, `scene_units`, `tasks`, `belief_rate`, `preset`, `seed`, `workers`,
            `sharpness`, `particles`, `sampler`, `law`, `point_cost` and `path_cost`; see `InferenceOptions`.

    Returns:
        One row per sample: `id, t, p_<goal>..., p_other`, and `task_<name>...` if there are tasks.
    """
    run = OfflineRun.from_options(scene, tracks, options)
    run.validate_for_goals()
    return run.compute_beliefs()
