"""The planner of examples/crowd_crossing.py among replayed people, with Goalward's forecasts and a baseline's."""

import math
import runpy
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
from cases import define_case
from recordings import load_site

import goalward as gw

planner = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples/crowd_crossing.py")))

COLLISION_COSTS = np.array([0, 4, 10, 24, 60, 160])  # seconds; each gives one point of the trade-off curve
TRAVEL_TIME_RATIOS = (1.05, 1.10)  # over driving straight; close passes are compared at these
CROSSING_LENGTH = 8.0  # metres
CROSSING_COUNT = 1000
MAX_CROSSING_STEP_COUNT = 75
BASELINE_LAGS = (1, 2)  # the frames over which the velocity is measured
BASELINE_SPREAD_RATES = (0.12, 0.25, 0.4)  # metres of standard deviation per second ahead


class ConstantVelocityForecast:
    """A Gaussian around each person's extrapolated position, whose standard deviation grows linearly."""

    def __init__(self, history, spread_rate):
        """`history` is [frame, person, 2], with NaN for absent people. The last frame is the present."""
        history = history[:, np.isfinite(history[-1, :, 0])]
        first_frames = np.isfinite(history[..., 0]).argmax(0)
        durations = planner.STEP * np.maximum(len(history) - 1 - first_frames, 1)
        self.positions = history[-1]
        self.velocities = (history[-1] - history[first_frames, np.arange(history.shape[1])]) / durations[:, None]
        self.spread_rate = spread_rate

    def collision_probability(self, times, positions, radius):
        means = self.positions + self.velocities * times[:, None, None]
        return _compute_gaussian_probabilities(means, self.spread_rate * times, positions, radius)


@numba.njit(fastmath=True)
def _compute_gaussian_probabilities(means, stds, paths, radius):
    """Approximate the Gaussian's mass in a disc by its value at distance 0, times a sigmoid in the distance."""
    probabilities = np.empty(paths.shape[:-1])
    for robot, candidate, step in np.ndindex(probabilities.shape):
        x, y = paths[robot, candidate, step]
        std = stds[step]
        central_mass = 1 - math.exp(-(radius**2) / (2 * std**2))
        free_probability = 1.0
        for person in range(means.shape[1]):
            distance = math.sqrt((means[step, person, 0] - x) ** 2 + (means[step, person, 1] - y) ** 2)
            if distance < radius + 4 * std:
                tail = math.erfc((distance - radius) / (std * 2**0.5)) / math.erfc(-radius / (std * 2**0.5))
                free_probability *= 1 - central_mass * tail
        probabilities[robot, candidate, step] = 1 - free_probability
    return probabilities


def resample_frames(tracks):
    """Return [frame, person, 2] at the planner's step, with NaN where a person has no sample within a step."""
    times = np.arange(tracks.t.min(), tracks.t.max(), planner.STEP)
    frames = np.full((len(times), len(tracks), 2), np.nan)
    for person, rows in enumerate(tracks.iter_row_slices()):
        t = tracks.t[rows]
        is_near_sample = np.searchsorted(t, times + 0.75 * planner.STEP) > np.searchsorted(
            t, times - 0.75 * planner.STEP
        )
        for axis in range(2):
            frames[is_near_sample, person, axis] = np.interp(times[is_near_sample], t, tracks.positions[rows, axis])
    return frames


def sample_crossings(frames):
    """Return start frames, starts and goals. Each line passes through a position where someone is about to be."""
    generator = np.random.default_rng(0)
    half_step_count = round(CROSSING_LENGTH / 2 / planner.MAX_SPEED / planner.STEP)
    samples = np.argwhere(np.isfinite(frames[half_step_count:-MAX_CROSSING_STEP_COUNT, :, 0]))
    start_frames, people = generator.choice(samples, CROSSING_COUNT).T
    centres = frames[start_frames + half_step_count, people] + generator.normal(0, 0.5, (CROSSING_COUNT, 2))
    angles = generator.uniform(0, 2 * np.pi, CROSSING_COUNT)
    offsets = CROSSING_LENGTH / 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    starts = centres - offsets
    is_clear = ~(np.linalg.norm(frames[start_frames] - starts[:, None], axis=-1) < 1).any(1)
    return start_frames[is_clear], starts[is_clear], (centres + offsets)[is_clear]


def iter_goalward_forecasts(scene, frames):
    crowd = gw.Crowd(scene, learn=True)
    for index, frame in enumerate(frames):
        people = np.flatnonzero(np.isfinite(frame[:, 0]))
        crowd.update(index * planner.STEP, people, frame[people])
        yield crowd.forecast(planner.AHEAD[-1], planner.STEP, within=0)


def iter_baseline_forecasts(frames, lag, spread_rate):
    for index in range(len(frames)):
        yield ConstantVelocityForecast(frames[max(index - lag, 0) : index + 1], spread_rate)


def find_close_passes(start_offsets, end_offsets):
    """Return where an offset that changes linearly over a step becomes shorter than the safety distance."""
    changes = end_offsets - start_offsets
    fractions = np.clip(-np.vecdot(start_offsets, changes) / (np.vecdot(changes, changes) + 1e-12), 0, 1)
    return np.linalg.norm(start_offsets + fractions[..., None] * changes, axis=-1) < planner.SAFETY_DISTANCE


def simulate_crossings(frames, crossings, forecasts):
    """Return the people passed too closely per crossing, at each of `TRAVEL_TIME_RATIOS`. People ignore the robot."""
    start_frames, positions, goals = (np.repeat(values, len(COLLISION_COSTS), axis=0) for values in crossings)
    collision_costs = np.resize(COLLISION_COSTS, len(positions))
    step_counts = np.zeros(len(positions))
    is_close_pass = np.zeros((len(positions), frames.shape[1]), bool)
    for index, (forecast, (frame, next_frame)) in enumerate(zip(forecasts, pairwise(frames), strict=False)):
        is_travelling = np.linalg.norm(goals - positions, axis=1) > planner.MAX_SPEED * planner.STEP
        robots = np.flatnonzero(is_travelling & (start_frames <= index) & (step_counts < MAX_CROSSING_STEP_COUNT))
        if not len(robots):
            continue
        people = np.flatnonzero(np.isfinite(frame[:, 0] + next_frame[:, 0]))
        next_positions = planner.plan_next_positions(
            forecast, positions[robots], goals[robots], collision_costs[robots]
        )
        is_close_pass[np.ix_(robots, people)] |= find_close_passes(
            frame[people] - positions[robots, None], next_frame[people] - next_positions[:, None]
        )
        positions[robots] = next_positions
        step_counts[robots] += 1
    travel_times = planner.STEP * step_counts + np.linalg.norm(goals - positions, axis=1) / planner.MAX_SPEED
    mean_times = travel_times.reshape(-1, len(COLLISION_COSTS)).mean(0)
    pass_rates = is_close_pass.sum(1).reshape(-1, len(COLLISION_COSTS)).mean(0)
    return np.exp(np.interp(TRAVEL_TIME_RATIOS, mean_times / mean_times[0], np.log(pass_rates)))


def measure_crossings(data_directory, site):
    """Return the close passes per crossing. At each travel time, the baseline uses its best lag and spread."""
    scene, tracks = load_site(data_directory / site)
    frames = resample_frames(tracks)
    crossings = sample_crossings(frames)
    pass_rates = simulate_crossings(frames, crossings, iter_goalward_forecasts(scene, frames))
    baseline_pass_rates = [
        simulate_crossings(frames, crossings, iter_baseline_forecasts(frames, lag, spread_rate))
        for lag in BASELINE_LAGS
        for spread_rate in BASELINE_SPREAD_RATES
    ]
    figures = {"crossing_count": len(crossings[0])}
    for ratio, rate, baseline_rate in zip(TRAVEL_TIME_RATIOS, pass_rates, np.min(baseline_pass_rates, 0), strict=True):
        figures[f"close_passes_at_{ratio:.2f}"] = rate
        figures[f"baseline_at_{ratio:.2f}"] = baseline_rate
    return figures


ACCURACY_CASES = [
    define_case("crossings/lab-a", measure_crossings, site="lab-a"),
    define_case("crossings/univ", measure_crossings, site="sites/univ"),
]
SPEED_JOBS = {}
