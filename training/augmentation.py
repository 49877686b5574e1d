"""Variants of a recording: other speeds, sample rates, sensors and lengths of history."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import Akima1DInterpolator

from goalward.forecasting.motion_prior.layout import HORIZON, STEP_TIMES
from training.recordings import Recording

_MAX_GAP_INTERVALS = 2.1  # a longer gap, in sampling intervals, ends the usable future
_MIN_MAX_GAP = 0.7  # seconds
_WINDOW_SEPARATION = 100.0  # seconds between windows, so that no track of one is a neighbour in the next
_MAX_SAMPLES = 150_000


@dataclass(frozen=True)
class Sensor:
    """How a variant is sampled and corrupted."""

    interval: float | None
    """Seconds between samples, or None for the recorded ones."""
    noise_std: float
    jump_rate: float
    """Lasting jumps of the position per second, as when a tracker changes its detector."""
    window: float | None
    """Tracks restart this often, in seconds."""

    @classmethod
    def sample(cls, recording: Recording, rng: np.random.Generator) -> Sensor:
        interval = None
        if rng.random() < (0.8 if recording.is_noise_free else 0.3):
            interval = rng.choice([0.033, 0.05, 0.1, 0.1, 0.2, 0.4, 0.5, 0.8, 1.0])
        noise_std = 0.0
        if rng.random() < (0.7 if recording.is_noise_free else 0.25):
            noise_std = np.exp(rng.uniform(np.log(0.005), np.log(0.2)))
        if recording.is_satellite_tracked:
            interval = rng.choice([0.2, 0.5, 1.0, 1.0])
            noise_std = np.exp(rng.uniform(np.log(0.3), np.log(7)))
        jump_rate = 0.15 if rng.random() < (0.4 if recording.is_noise_free else 0.1) else 0.0
        window = rng.uniform(4, 9) if rng.random() < 0.3 and noise_std < 0.3 else None
        return cls(interval, noise_std, jump_rate, window)


@dataclass(frozen=True)
class Variant:
    """Samples sorted by track and time, with what followed each."""

    track_indices: np.ndarray
    times: np.ndarray
    positions: np.ndarray
    futures: np.ndarray
    """[sample, step, axis] at `STEP_TIMES[1:]`; NaN where the track ends too soon."""
    velocities: np.ndarray
    """[sample, axis]: a causal estimate of the velocity before the added noise, for a simulated tracker."""
    is_after_jump: np.ndarray


def create_variant(recording: Recording, sensor: Sensor, rng: np.random.Generator) -> Variant:
    """Return `recording` at a random speed and scale, as `sensor` would have measured it."""
    time_factor = 1.0
    length_factor = 1.0
    if rng.random() < 0.7:
        time_factor = rng.lognormal(-0.05, 0.3)
        length_factor = rng.lognormal(0, 0.15) if recording.scene is None else 1.0
    interval = np.median(np.diff(recording.times)[np.diff(recording.track_indices) == 0]) * time_factor
    max_gap = max(_MAX_GAP_INTERVALS * interval, _MIN_MAX_GAP)
    start_time, end_time = _choose_time_span(recording, sensor, interval, rng)

    parts = []
    for rows in recording.iter_row_slices():
        times, first_rows = np.unique(recording.times[rows], return_index=True)
        is_kept = (times >= start_time) & (times <= end_time)
        positions = recording.positions[rows][first_rows][is_kept] * length_factor
        times = times[is_kept] * time_factor
        cuts = np.flatnonzero(np.diff(times) > max_gap) + 1
        for piece in zip(np.split(times, cuts), np.split(positions, cuts), strict=True):
            if len(piece[0]) > 2:
                parts.append(_measure_track(*piece, sensor, interval, rng))
    track_indices = np.arange(len(parts)).repeat([len(part[0]) for part in parts])
    times, *columns = (np.concatenate(column) for column in zip(*parts, strict=True))
    if sensor.window is not None:
        windows = (times // sensor.window).astype(int)
        times = times + windows * _WINDOW_SEPARATION
        track_indices = np.unique(track_indices * (windows.max() + 1) + windows, return_inverse=True)[1]
    return Variant(track_indices, times, *columns)


def _choose_time_span(
    recording: Recording, sensor: Sensor, interval: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return a random span of the recording that has at most `_MAX_SAMPLES` after resampling."""
    fraction = min(1.0, _MAX_SAMPLES / (len(recording.times) * interval / (sensor.interval or interval)))
    start = rng.uniform(0, 1 - fraction)
    return tuple(np.quantile(recording.times, [start, start + fraction]))


def _measure_track(
    times: np.ndarray, positions: np.ndarray, sensor: Sensor, interval: float, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Return the fields of `Variant` after `track_indices` for one track without gaps."""
    if sensor.interval is not None and sensor.interval < 0.7 * interval:
        # Interpolation anticipates the next recorded sample, so noise hides the part that it could reveal.
        new_times = np.arange(np.ceil(times[0] / sensor.interval), times[-1] / sensor.interval) * sensor.interval
        new_times = new_times.clip(times[0], times[-1])
        roughness = np.median(np.linalg.norm(np.diff(positions, 2, axis=0), axis=1))
        positions = Akima1DInterpolator(times, positions, method="makima")(new_times)
        positions += rng.normal(0, roughness / 3, positions.shape)
        times = new_times
    elif sensor.interval is not None:
        rows = np.unique((times + 1e-6) // sensor.interval, return_index=True)[1]
        times = times[rows]
        positions = positions[rows]

    earlier_times = np.maximum(times - 0.3, times[0])
    velocities = (positions - _interpolate(earlier_times, times, positions)) / np.maximum(times - earlier_times, 1e-9)[
        :, None
    ]
    if len(times) > 1:
        velocities[0] = np.nan
    noise_std = sensor.noise_std * rng.lognormal(0, 0.4)
    # The futures get noise of their own, because interpolating noisy samples would average some of it away.
    futures = rng.normal(_interpolate(times[:, None] + STEP_TIMES[1:], times, positions), noise_std)
    positions = rng.normal(positions, noise_std)
    futures[times + HORIZON > times[-1] + 1e-3] = np.nan

    is_jump = rng.random(len(times)) < sensor.jump_rate * np.diff(times, prepend=times[0])
    offsets = (is_jump[:, None] * rng.normal(0, 0.25, positions.shape)).cumsum(0)
    last_jump_times = np.maximum.accumulate(np.where(is_jump, times, -np.inf))
    return times, positions + offsets, futures + offsets[:, None], velocities, times - last_jump_times < 0.25


def _interpolate(query_times: np.ndarray, times: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(query_times, times, values) for values in positions.T], axis=-1)
