"""The summary that `goalward check` prints: what was read, dropped or repaired, and whether it fits the scene."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import polars as pl

from goalward.agent import Agent
from goalward.batch.executors import map_partitions
from goalward.batch.recording import Recording
from goalward.frames import Units
from goalward.inference.validation import sample_speeds, validate_extent, validate_speed
from goalward.inputs import Inputs, resolve_agent, resolve_inputs
from goalward.io.tracks.discovery import TrackPaths
from goalward.io.tracks.options import ReaderOptions
from goalward.scene import Scene
from goalward.scene.validation import validate_positions_on_floor
from goalward.subgoals.preprocessing.outliers import clean_samples
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import smooth_samples
from goalward.support.arguments import validate_argument_types
from goalward.support.diagnostics import collect_diagnostics, log_counts
from goalward.support.errors import GoalwardError, logger
from goalward.support.text import format_count, join_quoted
from goalward.support.types import Array
from goalward.tracks import Tracks
from goalward.tracks.column_selection import guess_role
from goalward.tracks.data import ColumnChoice

_PARTITION_SIZE = 1_000_000  # samples
_MAX_INSPECTED_SAMPLES = 300_000
_MAX_LISTED_FILE_COUNT = 5


@dataclass(frozen=True, repr=False)
class Inspection:
    """The result of `inspect_tracks`. Its `repr` is the text that `goalward check` prints."""

    facts: dict[str, str]
    """Descriptions of the counts, files, columns, positions, noise, times, sample rate, speed and scene, by title."""
    notes: list[str]
    """What was dropped, repaired or assumed."""
    problems: list[str]
    """The errors that `infer_goals` would raise."""
    tracks: Tracks
    """All the tracks, or a subset of a large recording."""

    def __repr__(self) -> str:
        title_width = max(map(len, self.facts))
        lines = [f"{title:{title_width}}  {text}" for title, text in self.facts.items()]
        lines += ["", "Dropped, repaired or assumed:"]
        lines += [f"  {note}" for note in self.notes or ["Nothing."]]
        if self.problems:
            lines += ["", "Problems:"]
            lines += [f"  {problem}" for problem in self.problems]
        else:
            lines += ["", "No problems were found. The figure shows whether the coordinate frame is correct."]
        return "\n".join(lines)


@validate_argument_types
def inspect_tracks(
    source: TrackPaths | Tracks,
    scene: Scene | None = None,
    *,
    agent: Agent | str = "walker",
    scene_units: Units | None = None,
    **options: Unpack[ReaderOptions],
) -> Inspection:
    """Summarise a recording, and check it against a scene and an agent.

    The counts cover the whole recording. The statistics and the checks use up to 300,000 samples.

    Args:
        source: A file, a directory, a glob pattern, a list of those, or a `Tracks`.
        scene: The scene that the tracks should lie in, or None.
        agent: An `Agent` or a preset's name, whose speed and size the tracks should match.
        scene_units: The scene's coordinates, if they differ from those of the tracks.
        **options: The keywords of `read_tracks`.

    Returns:
        The statistics, the counts of dropped or repaired samples, and the problems.
    """
    agent = resolve_agent(agent, None)
    problems = []
    with collect_diagnostics() as diagnostics, _enable_info_messages():
        recording = Recording(source, **options)
        with recording.open_partitions(_PARTITION_SIZE) as loaders:
            counts = pl.concat(map_partitions(_count_samples, loaders, diagnostics))
        tracks = recording.sample(_MAX_INSPECTED_SAMPLES)
        metric_scene = None
        try:
            inputs = resolve_inputs(scene, tracks, scene_units=scene_units)
            metric_scene = inputs.scene
            if metric_scene is not None and metric_scene.dimensions == 2 and not metric_scene.outline.is_empty:
                validate_positions_on_floor(metric_scene, inputs.positions, agent.arrival_radius)
        except GoalwardError as error:
            problems.append(_remove_check_advice(str(error)))
            inputs = resolve_inputs(None, tracks)
    try:
        if not tracks.has_times.any():
            tracks.select_timed_tracks()  # raises the error for tracks without times
        if scene is None or scene.robot is None:
            validate_speed(tracks, inputs.positions, agent)
            if metric_scene is not None and not tracks.commands:
                validate_extent(metric_scene, inputs.positions, agent)
    except GoalwardError as error:
        problems.append(str(error))

    track_count, sample_count = counts.sum().row(0)
    facts = {"read": f"{format_count(track_count, 'track')}, {format_count(sample_count, 'sample')}"}
    if len(recording.files) > 1:
        file_names = join_quoted([file.name for file in recording.files], _MAX_LISTED_FILE_COUNT)
        facts["files"] = f"{len(recording.files):,} merged: {file_names}"
    facts |= _describe_columns(recording.column_choices, len(recording.files) > 1)
    with collect_diagnostics():  # the partitions logged the same messages
        facts |= _describe_tracks(inputs)
    if scene is not None:
        facts["scene"] = _describe_scene(scene)
    return Inspection(facts, diagnostics.lines, problems, tracks)


@contextmanager
def _enable_info_messages() -> Iterator[None]:
    """Log the readers' assumptions within the block, whatever level the caller has configured."""
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(previous_level)


def _remove_check_advice(message: str) -> str:
    """Return `message` without the sentence that recommends `goalward check`."""
    return re.sub(r" [^.]*`goalward check`[^.]*\.", "", message)


def _count_samples(tracks: Tracks, _thread_count: int | None) -> pl.DataFrame:
    """Return the numbers of tracks and samples, and log those of repeated samples and outliers."""
    samples = Samples.from_tracks(tracks, resolve_inputs(None, tracks).positions)
    intervals, distances = samples.compute_steps()
    step_count = len(tracks.t) - len(tracks)
    repeat_counts = {
        "repeated time{s}": step_count - np.count_nonzero(intervals),
        "repeated position{s}": np.count_nonzero((intervals > 0) & (distances == 0)),
    }
    log_counts("No evidence comes from {}.", repeat_counts)
    clean_samples(samples)  # logs the outliers
    return pl.DataFrame({"track_count": len(tracks), "sample_count": len(tracks.t)})


def _describe_columns(choices: Sequence[ColumnChoice], has_several_files: bool) -> dict[str, str]:
    """Name the columns that were used, what replaces a missing one, and the columns that were ignored."""
    layouts = []
    for choice in choices:
        phrases = [f"{role} = {name!r}" for role, name in choice.role_columns.items()]
        if "id" not in choice.role_columns:
            phrases.append("no id (one track per file)" if has_several_files else "no id (one track)")
        if choice.role_columns.keys().isdisjoint({"t", "frame"}):
            phrases.append("no time (row numbers replace it)")
        layouts.append(", ".join(phrases))
    facts = {"columns": "; in other files, ".join(dict.fromkeys(layouts))}

    names_by_role: dict[str | None, list[str]] = {}
    for name in dict.fromkeys(name for choice in choices for name in choice.unused_columns):
        names_by_role.setdefault(guess_role(name), []).append(name)
    other_names = names_by_role.pop(None, [])
    phrases = [f"{join_quoted(names)} (could be {role})" for role, names in names_by_role.items()]
    if other_names:
        phrases.append(join_quoted(other_names))
    if phrases:
        facts["ignored"] = "; ".join(phrases)
    return facts


def _describe_tracks(inputs: Inputs) -> dict[str, str]:
    tracks = inputs.tracks
    trajectory = smooth_samples(clean_samples(Samples.from_tracks(tracks, inputs.positions)))
    bounds = np.nanquantile(tracks.positions[trajectory.samples.rows], [0, 1], axis=0).T
    ranges = [f"{axis} {lower:.8g} to {upper:.8g}" for axis, (lower, upper) in zip(tracks.axes, bounds, strict=True)]
    facts = {"positions": f"{', '.join(ranges)}, in {tracks.coordinates}", "noise": f"{trajectory.noise_std:.2g} m"}
    if not tracks.is_timed:
        return facts | {"times": "none"}
    return facts | _describe_timing(tracks, inputs.positions, trajectory.typical_speed)


def _describe_timing(tracks: Tracks, positions: Array, typical_speed: float) -> dict[str, str]:
    """Describe the time range, sample rate and speed. `positions` [sample, axis] is in metres."""
    has_time = tracks.has_times[tracks.track_indices]
    timed_tracks = tracks.select_timed_tracks()
    timed_positions = positions[has_time]

    first_time = timed_tracks.raw_timestamps[int(timed_tracks.t.argmin())]
    last_time = timed_tracks.raw_timestamps[int(timed_tracks.t.argmax())]
    facts = {"times": f"{first_time} to {last_time}"}
    if not has_time.all():
        facts["times"] += f"; {format_count(int((~has_time).sum()), 'sample')} have none"

    intervals, _ = Samples.from_tracks(timed_tracks, timed_positions).compute_steps()
    if intervals.any():
        low_rate, median_rate, high_rate = 1 / np.quantile(intervals[intervals > 0], [0.95, 0.5, 0.05])
        facts["rate"] = (
            f"{median_rate:.3g} samples a second, mostly {low_rate:.3g} to {high_rate:.3g}; "
            f"the longest gap is {intervals.max():.4g} s"
        )
    speeds, *_ = sample_speeds(timed_tracks, timed_positions)
    if speeds.any():
        facts["speed"] = f"{typical_speed:.3g} m/s while moving; 99% are under {np.quantile(speeds, 0.99):.3g}"
    return facts


def _describe_scene(scene: Scene) -> str:
    obstacle_count = len(scene.obstacles) + len(scene.solids)
    phrases = [format_count(len(scene.goals), "goal"), format_count(obstacle_count, "obstacle")]
    if scene.floor is not None:
        phrases.append("a floor")
    if scene.map is not None:
        phrases.append("a map")
    return ", ".join(phrases)
