"""Benchmarks of subgoal inference."""

import numpy as np
import polars as pl
from cases import define_case
from peers import time_in_older_python
from scoring import score_subgoals
from timing import get_peak_megabytes, print_timing, run_in_subprocess, time_median, time_once

import goalward as gw

ZIGZAG_VARIANCES = (0.01, 0.05, 0.1, 0.2)
MIN_MOVING_SPEED = 0.5  # metres per second
MAX_SAMPLE_INTERVAL = 1.0  # seconds; a longer interval is a gap, not a pause


def load_visit_recording(directory):
    """Return the tracks and the table of true visits."""
    return gw.read_tracks(directory / "tracks.csv"), pl.read_csv(directory / "visits.csv")


def get_subgoal_figures(scores):
    return {"precision": scores.precision, "recall": scores.recall, "f1": scores.f1}


def measure_subgoals(data_directory, recording_name, scene_path=None, slack=1.0, **options):
    """Score `infer_subgoals` with these options. `scene_path` is relative to the data directory."""
    tracks, visits = load_visit_recording(data_directory / recording_name)
    scene = None if scene_path is None else gw.read_scene(data_directory / scene_path)
    subgoals = gw.infer_subgoals(tracks, scene, **options)
    return get_subgoal_figures(score_subgoals(subgoals, visits, slack))


def measure_subgoals_without_pauses(data_directory):
    tracks, visits = remove_pauses(*load_visit_recording(data_directory / "lab-a"))
    return get_subgoal_figures(score_subgoals(gw.infer_subgoals(tracks), visits))


def remove_pauses(tracks, visits):
    """Drop the samples slower than MIN_MOVING_SPEED, and remove their duration from all later times."""
    interval = pl.col("t").diff().over("id")
    step_length = (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt().over("id")
    is_kept = (step_length > MIN_MOVING_SPEED * interval) | (interval > MAX_SAMPLE_INTERVAL)
    table = tracks.to_table().with_columns(interval=interval.fill_null(0), is_kept=is_kept.fill_null(True))
    table = table.with_columns(moving_time=(pl.col("interval") * pl.col("is_kept")).cum_sum().over("id"))

    tables_by_id = {track_id: track_table for (track_id,), track_table in table.group_by("id")}
    shifted_visits = []
    for track_id, t_start, t_end in visits.select("id", "t_start", "t_end").rows():
        track_table = tables_by_id[track_id]
        shifted_times = np.interp([t_start, t_end], track_table["t"], track_table["moving_time"])
        shifted_visits.append((track_id, *shifted_times))
    moving_tracks = gw.Tracks(table.filter("is_kept").select("id", "x", "y", t="moving_time"))
    return moving_tracks, pl.DataFrame(shifted_visits, ["id", "t_start", "t_end"], orient="row")


def measure_zigzags(data_directory, variance):
    """Score the `line` likelihood. The time of a sample is its index, so the slack is in samples."""
    tracks, visits = load_visit_recording(data_directory / f"zigzag/variance-{variance}")
    subgoals = gw.infer_subgoals(tracks, likelihood="line")
    return {
        "f1_exact_sample": score_subgoals(subgoals, visits, slack=0).f1,
        "f1_within_two_samples": score_subgoals(subgoals, visits, slack=2).f1,
    }


def simulate_zigzag_track(sample_count, variance):
    tracks = gw.simulate_zigzags(1, subgoals=sample_count // 11, variance=variance).tracks
    return gw.Tracks(t=tracks.t[:sample_count], positions=tracks.positions[:sample_count])


def time_line_likelihood(_data_directory):
    tracks = simulate_zigzag_track(1000, 0.05)
    durations = []
    peer_durations = []
    for _ in range(5):  # Alternating, so a change in system load affects both.
        durations.append(time_median(lambda: gw.infer_subgoals(tracks, likelihood="line").events, 100))
        peer_durations.append(time_in_older_python("segmentation", tracks.positions))
    label = "subgoal posterior, `line`, 1,000 samples"
    print_timing(label, np.median(durations), "ruptures", np.median(peer_durations), "the noise is estimated too")


def time_long_tracks(_data_directory):
    for likelihood in ("path", "line"):
        short_duration, short_peak = run_in_subprocess(measure_track_resources, likelihood, 10**5)
        long_duration, long_peak = run_in_subprocess(measure_track_resources, likelihood, 10**6)
        label = f"subgoals, `{likelihood}`, one track of 1M"
        comment = f"{long_duration / short_duration:.1f} times as long; {long_peak:.0f} MB against {short_peak:.0f}"
        print_timing(label, long_duration, "the same on 100k", short_duration, comment)


def measure_track_resources(likelihood, sample_count):
    """Return the duration and the peak memory in megabytes of subgoal inference on one track."""
    gw.infer_subgoals(simulate_zigzag_track(2000, 0.01), likelihood=likelihood)  # Loads the kernels.
    tracks = simulate_zigzag_track(int(sample_count), 0.01)
    duration = time_once(lambda: gw.infer_subgoals(tracks, likelihood=likelihood).events)
    return duration, get_peak_megabytes()


_LAB_WITH_SCENE = {"recording_name": "lab-a", "scene_path": "lab-a/scene.geojson"}
_ERRANDS_WITH_MAP = {"recording_name": "errands", "scene_path": "ros_maps/warehouse.yaml"}

ACCURACY_CASES = [
    define_case("subgoals/lab-a", measure_subgoals, recording_name="lab-a"),
    define_case("subgoals/lab-a-without-pauses", measure_subgoals_without_pauses),
    define_case("subgoals/lab-a-scene-path", measure_subgoals, **_LAB_WITH_SCENE, likelihood="path"),
    define_case("subgoals/lab-a-scene-maxent", measure_subgoals, **_LAB_WITH_SCENE, likelihood="maxent"),
    define_case("subgoals/errands-path", measure_subgoals, **_ERRANDS_WITH_MAP, likelihood="path"),
    define_case("subgoals/errands-maxent", measure_subgoals, **_ERRANDS_WITH_MAP, likelihood="maxent"),
    define_case("subgoals/flights", measure_subgoals, recording_name="flights", slack=120, levels=3),
    *(define_case(f"subgoals/zigzag-{variance}", measure_zigzags, variance=variance) for variance in ZIGZAG_VARIANCES),
]
SPEED_JOBS = {"line": time_line_likelihood, "long_track": time_long_tracks}
