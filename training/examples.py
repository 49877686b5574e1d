"""Training examples. They come from the same pipeline and the same feature code as live forecasts."""

import logging
import zlib
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np

import goalward as gw
from goalward.filtering.batch import SampleBatch
from goalward.forecasting.motion_prior.history import set_tracker_estimates
from goalward.forecasting.motion_prior.layout import (
    ABSENT,
    MEMORY_LAYOUT,
    MEMORY_MATCH_COUNT,
    NEIGHBOUR_COUNT,
    NEIGHBOUR_LAYOUT,
    ROUTE_COUNT,
    ROUTE_LAYOUT,
    ElementSet,
    Features,
)
from goalward.frames import Frame
from goalward.inference.builder import build_pipeline
from goalward.inference.config import InferenceConfig
from goalward.inference.forecasts import get_forecast_input
from goalward.inference.site_replay import SiteReplay
from goalward.support.files import write_atomically
from training.augmentation import Sensor, Variant, create_variant
from training.recordings import Recording

_EXAMPLES_PER_WEIGHT = 400
_EXAMPLES_PER_VARIANT = 700
_MIN_VARIANT_COUNT = 12
_SET_SHAPES = {
    "neighbours": (NEIGHBOUR_COUNT, NEIGHBOUR_LAYOUT.size),
    "routes": (ROUTE_COUNT, ROUTE_LAYOUT.size),
    "memory": (MEMORY_MATCH_COUNT, MEMORY_LAYOUT.size),
}
_MAX_QUERIES_PER_FRAME = 12
_JUMP_OVERSAMPLING = 6.0


class Examples(NamedTuple):
    """Features with every set present, in float16, and what followed."""

    features: Features
    targets: np.ndarray
    """[example, step, 2] in the agent's frame."""
    scales: np.ndarray
    """[example]: the frame's unit of length in metres."""


def map_arrays(function, *trees):
    """Apply `function` to the corresponding arrays of nested named tuples."""
    if isinstance(trees[0], tuple):
        return type(trees[0])(*(map_arrays(function, *parts) for parts in zip(*trees, strict=True)))
    return function(*trees)


def concatenate_examples(parts: list[Examples]) -> Examples:
    return map_arrays(lambda *arrays: np.concatenate(arrays), *parts)


def save_examples(examples: Examples, path: Path) -> None:
    arrays = []
    map_arrays(arrays.append, examples)
    with write_atomically(path) as temporary_path:
        np.savez(temporary_path, *arrays)


def load_examples(path: Path) -> Examples:
    with np.load(path) as archive:
        *arrays, targets, scales = archive.values()
    dense_count = len(Features._fields) - len(_SET_SHAPES)
    element_sets = [ElementSet(*pair) for pair in batched(arrays[dense_count:], 2, strict=True)]
    return Examples(Features(*arrays[:dense_count], *element_sets), targets, scales)


def get_examples(recording: Recording, seed: int, cache_directory: Path | None) -> Examples:
    """Return a recording's examples. They depend on its name and the seed, and not on the other recordings."""
    logging.getLogger("goalward").setLevel(logging.ERROR)
    path = cache_directory and cache_directory / f"{recording.name}-{seed}.npz"
    if path and path.exists():
        return load_examples(path)
    rng = np.random.default_rng([seed, zlib.crc32(recording.name.encode())])
    examples = create_examples(recording, int(recording.weight * _EXAMPLES_PER_WEIGHT), rng)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_examples(examples, path)
    return examples


def create_examples(recording: Recording, count: int, rng: np.random.Generator) -> Examples:
    """Return about `count` examples from variants of `recording`."""
    variant_count = max(count // _EXAMPLES_PER_VARIANT, _MIN_VARIANT_COUNT)
    parts = []
    for _ in range(variant_count):
        sensor = Sensor.sample(recording, rng)
        parts += _replay_variant(recording, sensor, create_variant(recording, sensor, rng), count // variant_count, rng)
    return concatenate_examples(parts)


def _choose_scene(scene: gw.Scene | None, rng: np.random.Generator) -> tuple[gw.Scene, str]:
    """Return the scene or a part of it, as users may have it, and the method."""
    if scene is None:
        return gw.Scene(), "auto"
    choice = rng.random()
    if scene.obstacle_bounds is None:
        return scene, "open" if choice < 0.3 else "auto"
    if choice < 0.2:
        return scene.with_goals([]), "auto"
    if choice < 0.3 and not scene.map:
        return gw.Scene(scene.goals), "auto"
    return scene, "auto"


def _choose_queries(variant: Variant, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return rows that have a future, grouped by time. Whole frames are cheaper to replay than single rows."""
    rows = np.flatnonzero(np.isfinite(variant.futures[:, 0, 0]))
    rows = rows[np.argsort(variant.times[rows], kind="stable")]
    frame_starts = np.flatnonzero(np.diff(variant.times[rows], prepend=-np.inf))
    frame_sizes = np.diff(frame_starts, append=len(rows))
    sizes = np.minimum(frame_sizes, _MAX_QUERIES_PER_FRAME)
    row_weights = 1 + _JUMP_OVERSAMPLING * variant.is_after_jump[rows]
    frame_weights = np.add.reduceat(row_weights, frame_starts) / sizes if len(rows) else np.empty(0)
    is_chosen = rng.random(len(sizes)) * (frame_weights @ sizes) < count * frame_weights
    groups = []
    for start, frame_size, size in zip(frame_starts[is_chosen], frame_sizes[is_chosen], sizes[is_chosen], strict=True):
        keys = rng.exponential(size=frame_size) / row_weights[start : start + frame_size]
        groups.append(rows[start + keys.argsort()[:size]])
    return groups


def _replay_variant(
    recording: Recording, sensor: Sensor, variant: Variant, count: int, rng: np.random.Generator
) -> list[Examples]:
    scene, method = _choose_scene(recording.scene, rng)
    options = {"method": method, "workers": 1, "tasks": recording.tasks if scene.goals else None}
    pipeline = build_pipeline(scene, InferenceConfig.from_options(options, gw.Agent(), None, scene.names))
    memory = pipeline.create_memory(Frame(), is_learning=True)
    memory.probe_interval = np.inf  # calibration needs the weights that are being trained
    samples = SampleBatch.from_arrays(variant.track_indices, variant.times, variant.positions, None)
    replay = SiteReplay(pipeline, samples, variant.track_indices.max() + 1, memory, recording.has_interactions)
    has_tracker = rng.random() < (0.45 if sensor.window else 0.15)

    encoded = []
    query_rows = []
    for rows in _choose_queries(variant, count, rng):
        t = variant.times[rows[0]]
        replay.advance_to(t)
        rows = rows[replay.state.histories["time"][variant.track_indices[rows]] == t]  # not the rejected samples
        track_indices = samples.track_indices[rows]
        start = get_forecast_input(pipeline, replay.state, track_indices, replay.neighbour_indices)
        if has_tracker:
            start = start._replace(histories=_simulate_tracker(start.histories, sensor, variant, rows, rng))
        if len(rows):
            encoded.append(pipeline.forecaster.prior.encode_tracks(start))
            query_rows.append(rows)
    return [_create_batch(*tracks, variant.futures[rows]) for tracks, rows in zip(encoded, query_rows, strict=True)]


def _simulate_tracker(
    histories: np.ndarray, sensor: Sensor, variant: Variant, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `histories` with a tracker's velocities for `rows`, and sometimes its standard deviations."""
    track_indices = variant.track_indices[rows]
    velocity_stds = np.exp(rng.uniform(np.log(0.03), np.log(0.7), len(rows)))
    velocities = variant.velocities[rows] + rng.normal(size=(len(rows), 2)) * velocity_stds[:, None]
    is_known = np.where(rng.random(len(rows)) < 0.65, 1, np.nan)
    position_stds = np.full(len(rows), max(sensor.noise_std, 0.02)) * rng.lognormal(0, 0.5, len(rows))
    has_position_std = np.where(np.isfinite(is_known) | (rng.random(len(rows)) < 0.3), 1, np.nan)
    velocities[rng.random(len(rows)) < 0.15] = np.nan
    histories = histories.copy()
    t = variant.times[rows[0]] if len(rows) else 0.0
    for track_index in track_indices[rng.random(len(rows)) < 0.4]:
        _keep_last_sample(histories, track_index)
    set_tracker_estimates(
        histories, track_indices, t, velocities, position_stds * has_position_std, velocity_stds * is_known
    )
    return histories


def _keep_last_sample(histories: np.ndarray, track_index: int) -> None:
    """Make a history that of a new id."""
    history = histories[track_index]
    for name in ("sum_t", "sum_tt", "sum_xx", "sum_x", "sum_tx", "interval"):
        history[name] = 0
    history["sum_weight"] = 1
    history["sample_count"] = 1
    history["start_time"] = history["time"]


def _create_batch(frames: np.ndarray, features: Features, futures: np.ndarray) -> Examples:
    empty_sets = {
        name: ElementSet(np.zeros((len(frames), *shape)), np.full((len(frames), shape[0]), ABSENT))
        for name, shape in _SET_SHAPES.items()
        if getattr(features, name) is None
    }
    features = map_arrays(lambda array: array.astype(np.float16), features._replace(**empty_sets))
    axes = np.stack([frames["x_axis"], frames["y_axis"]], axis=2)
    targets = (futures - frames["origin"][:, None]) @ axes / frames["scale"][:, None, None]
    return Examples(features, targets.astype(np.float32), frames["scale"].astype(np.float32))
