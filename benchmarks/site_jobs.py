"""Forecasts of pedestrians at many sites, beside constant velocity."""

import numpy as np
import polars as pl
from cases import define_case
from recordings import WALKER_RECORDING_NAMES, load_site

import goalward as gw

ETH_UCY_SITES = ("eth", "hotel", "univ", "zara1", "zara2")
STANFORD_SITES = ("bookstore", "nexus", "roundabout")
OTHER_SITES = ("corridor", "kerb", "station", "uni-examples", "zara3")

STEP = 0.4  # seconds
HISTORY_STEP_COUNT = 7
FUTURE_STEP_COUNT = 12
MAX_QUERY_COUNT = 5000
_MAX_SAMPLE_INTERVAL = 0.9  # seconds; a window has no longer gap
_TIME_TOLERANCE = 1e-3  # seconds


def extract_windows(tracks):
    """Return the rows with a full history and future, and their positions [row, step, 2] from 2.8 s ago to 4.8 s on."""
    offsets = STEP * np.arange(-HISTORY_STEP_COUNT, FUTURE_STEP_COUNT + 1)
    is_break = (np.diff(tracks.t) > _MAX_SAMPLE_INTERVAL) | (np.diff(tracks.track_indices) != 0)
    window_rows = []
    windows = []
    for rows in np.split(np.arange(len(tracks.t)), np.flatnonzero(is_break) + 1):
        t = tracks.t[rows]
        is_complete = (t + offsets[0] > t[0] - _TIME_TOLERANCE) & (t + offsets[-1] < t[-1] + _TIME_TOLERANCE)
        window_times = t[is_complete, None] + offsets
        window_rows.append(rows[is_complete])
        windows.append(np.stack([np.interp(window_times, t, values) for values in tracks.positions[rows].T], -1))
    return np.concatenate(window_rows), np.concatenate(windows)


def compute_constant_velocity_errors(windows):
    """Return the mean error per step of constant velocity, measured over the lag that is best on these windows."""
    present = windows[:, HISTORY_STEP_COUNT, None]
    step_numbers = np.arange(1, FUTURE_STEP_COUNT + 1)[:, None]
    errors = []
    for lag in range(1, HISTORY_STEP_COUNT + 1):
        points = present + (present - windows[:, HISTORY_STEP_COUNT - lag, None]) * step_numbers / lag
        errors.append(np.linalg.norm(points - windows[:, -FUTURE_STEP_COUNT:], axis=-1).mean(0))
    return min(errors, key=np.mean)


def measure_site(data_directory, site):
    """Return the error over constant velocity's, and the coverage of the 90% region at 4.8 s, by available input."""
    scene, tracks = load_site(data_directory / site)
    rows, windows = extract_windows(tracks)
    stride = -(-len(rows) // MAX_QUERY_COUNT)
    queries = tracks.to_table().select("id", "t")[rows[::stride]]
    baseline_error = compute_constant_velocity_errors(windows[::stride]).mean()
    variants = {"motion": (None, False), "scene": (scene, False), "learning": (scene, True)}
    if scene is None:
        del variants["scene"]
    figures = {}
    for name, (variant_scene, learn) in variants.items():
        scores = gw.evaluate_forecasts(variant_scene, tracks, at=queries, neighbours=True, learn=learn)
        figures[f"{name}_error_ratio"] = scores["error"].mean() / baseline_error
        figures[f"{name}_coverage"] = scores["in_90"][-1]
    return figures


def measure_eth_ucy(data_directory, site):
    """Apply the published protocol: every window, a history of 8 frames, and no scene. Errors are in metres."""
    _, tracks = load_site(data_directory / "sites" / site)
    rows, windows = extract_windows(tracks)
    frame_numbers = np.unique(tracks.t, return_inverse=True)[1]
    frame_rows = pl.DataFrame({"frame": frame_numbers}).with_row_index().group_by("frame").agg("index").sort("frame")
    frames = [frame.to_numpy() for frame in frame_rows["index"]]
    points = np.empty((len(rows), FUTURE_STEP_COUNT, 2))
    modes = np.empty((len(rows), 20, FUTURE_STEP_COUNT, 2))
    for frame_number in np.unique(frame_numbers[rows]):
        crowd = gw.Crowd()
        for frame in frames[frame_number - HISTORY_STEP_COUNT : frame_number + 1]:
            crowd.update(tracks.t[frame[0]], tracks.track_indices[frame], tracks.positions[frame])
        is_in_frame = frame_numbers[rows] == frame_number
        forecast = crowd.forecast(ids=tracks.track_indices[rows[is_in_frame]].tolist())
        points[is_in_frame] = forecast.point
        modes[is_in_frame] = forecast.modes
    futures = windows[:, -FUTURE_STEP_COUNT:]
    point_errors = np.linalg.norm(points - futures, axis=-1)
    mode_errors = np.linalg.norm(modes - futures[:, None], axis=-1)
    baseline_errors = compute_constant_velocity_errors(windows)
    return {
        "average_error": point_errors.mean(),
        "final_error": point_errors[:, -1].mean(),
        "best_of_20_average_error": mode_errors.mean(2).min(1).mean(),
        "best_of_20_final_error": mode_errors[..., -1].min(1).mean(),
        "baseline_average_error": baseline_errors.mean(),
        "baseline_final_error": baseline_errors[-1],
    }


ACCURACY_CASES = [
    *(
        define_case(f"sites/{name}", measure_site, site=f"sites/{name}")
        for name in (*STANFORD_SITES, *ETH_UCY_SITES, *OTHER_SITES)
    ),
    *(define_case(f"sites/{name}", measure_site, site=name) for name in WALKER_RECORDING_NAMES),
    *(define_case(f"eth_ucy/{name}", measure_eth_ucy, site=name) for name in ETH_UCY_SITES),
]
SPEED_JOBS = {}
