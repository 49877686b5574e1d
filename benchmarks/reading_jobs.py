"""Benchmarks of corrupted and large recordings."""

import math
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from cases import define_case
from recordings import load_lab, load_recording, replicate_table, replicate_tracks
from scoring import score_goals, score_subgoals
from timing import get_peak_megabytes, print_timing, run_in_subprocess, time_alternately, time_once

import goalward as gw
lazy from goalward import cli

COPIES_PER_FILE = 38  # copies of lab-a: 1.3 million samples


def corrupt_tracks(tracks):
    """Displace 2% of the samples by 3 to 30 m, drop 5% of the rows, duplicate 5%, and shuffle them."""
    rng = np.random.default_rng(0)
    table = tracks.to_table()
    row_count = len(table)
    is_outlier = rng.random(row_count) < 0.02
    distances = is_outlier * rng.uniform(3, 30, row_count)
    angles = 2 * np.pi * rng.random(row_count)
    table = table.with_columns(pl.col("x") + distances * np.cos(angles), pl.col("y") + distances * np.sin(angles))
    table = table.filter(rng.random(row_count) > 0.05)
    table = pl.concat([table, table.sample(fraction=0.05, seed=0)])
    return gw.Tracks(table.sample(fraction=1, shuffle=True, seed=0))


def measure_corrupted_lab(data_directory):
    recording = load_recording(data_directory / "lab-a")
    visits = pl.read_csv(data_directory / "lab-a/visits.csv")
    tracks = corrupt_tracks(recording.tracks)
    return {
        "brier": score_goals(recording._replace(tracks=tracks)).brier,
        "f1": score_subgoals(gw.infer_subgoals(tracks), visits).f1,
    }


def measure_bag_transforms(data_directory):
    """Return the distances in metres between /odom, transformed to the map frame, and /amcl_pose."""
    path = data_directory / "rosbags/nav2_turtlebot.mcap"
    odometry = gw.read_tracks(path, topic="/odom", frame="map")
    localisation = gw.read_tracks(path, topic="/amcl_pose", frame="map")
    x, y = (np.interp(localisation.t, odometry.t, odometry.positions[:, axis]) for axis in range(2))
    distances = np.hypot(x - localisation.positions[:, 0], y - localisation.positions[:, 1])
    return {"median_distance": np.median(distances), "max_distance": distances.max()}


def time_csv_reading(data_directory):
    _, tracks = load_lab(data_directory)
    small_table = tracks.to_table()
    large_table = replicate_table(small_table, range(60))
    tables = {"33k rows": small_table, "2M rows": large_table, "2M rows, interleaved": large_table.sort("t")}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "tracks.csv")
        for name, table in tables.items():
            table.write_csv(path)
            duration, peer_duration = time_alternately(partial(gw.read_tracks, path), partial(pl.read_csv, path), 25)
            comment = f"{duration / peer_duration:.2f} times as long"
            print_timing(f"reading a CSV of {name}", duration, "polars", peer_duration, comment)


def partition_by_track(table, file_count):
    """Yield `file_count` tables that have no track in common."""
    for file_index in range(file_count):
        first_copy = COPIES_PER_FILE * file_index
        yield replicate_table(table, range(first_copy, first_copy + COPIES_PER_FILE))


def partition_by_time(table, file_count):
    """Yield `file_count` tables that cover consecutive time intervals of all the copies."""
    sorted_table = table.sort("t")
    slice_length = math.ceil(len(table) / file_count)
    for file_index in range(file_count):
        time_slice = sorted_table.slice(file_index * slice_length, slice_length)
        yield replicate_table(time_slice, range(COPIES_PER_FILE * file_count)).sort("t")


def measure_partitioned_inference(data_directory, partitions):
    """Write `partitions` as Parquet files, and return the duration and peak memory of `goalward infer` on them."""
    with tempfile.TemporaryDirectory() as directory:
        input_directory = Path(directory, "tracks")
        input_directory.mkdir()
        for index, partition in enumerate(partitions):
            partition.write_parquet(input_directory / f"{index}.parquet")
        scene_path = data_directory / "lab-a/scene.geojson"
        output_path = Path(directory, "beliefs.parquet")
        return run_in_subprocess(measure_command_resources, "infer", scene_path, input_directory, "-o", output_path)


def measure_command_resources(*arguments):
    """Run the command line in this process, and return its duration and peak memory in megabytes."""
    sys.argv[1:] = arguments
    main = cli.main  # Resolves the lazy import before the timing starts.
    start = time.perf_counter()
    try:
        main()
    except SystemExit as exit_request:
        if exit_request.code:
            raise
    return time.perf_counter() - start, get_peak_megabytes()


def time_large_inference(data_directory):
    _, tracks = load_lab(data_directory)
    table = tracks.to_table()
    for layout, partition_table in (("by track", partition_by_track), ("by time", partition_by_time)):
        small_duration, small_peak = measure_partitioned_inference(data_directory, partition_table(table, 4))
        large_duration, large_peak = measure_partitioned_inference(data_directory, partition_table(table, 40))
        label = f"`goalward infer` on 50M samples, {layout}"
        comment = f"{large_duration / small_duration:.1f} times as long; {large_peak:.0f} MB against {small_peak:.0f}"
        print_timing(label, large_duration, "the same on 5M", small_duration, comment)


def measure_report_resources(tracks, scene):
    """Return the duration of rendering a report, after one warm-up call, and the length of its page."""
    page_length = len(gw.report(tracks, scene).html)
    return time_once(lambda: gw.report(tracks, scene).html), page_length


def time_report(data_directory):
    scene, tracks = load_lab(data_directory)
    small_duration, _ = measure_report_resources(tracks, scene)
    large_duration, page_length = measure_report_resources(replicate_tracks(tracks, 30), scene)
    comment = f"{page_length / 1e6:.0f} MB"
    print_timing("a report of 1M samples", large_duration, "the same on 33k", small_duration, comment)


ACCURACY_CASES = [
    define_case("dirt/lab-a", measure_corrupted_lab),
    define_case("bags/nav2-turtlebot", measure_bag_transforms),
]
SPEED_JOBS = {"csv": time_csv_reading, "large": time_large_inference, "page": time_report}
