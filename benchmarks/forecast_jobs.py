"""Benchmarks of forecasts, crowds and streams."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from cases import define_case
from peers import time_stone_soup
from recordings import load_lab, load_lab_queries, load_recording, split_tracks
from scoring import score_forecasts
from timing import (
    get_peak_megabytes,
    print_timing,
    run_command,
    run_in_subprocess,
    time_alternately,
    time_each_call,
    time_median,
)

import goalward as gw
lazy from goalward.inference.stream import StreamSession

LAB_SAMPLE_INTERVAL = 0.4  # seconds
STREAM_AGENT_COUNT = 100


def measure_lab_forecasts(data_directory):
    """Score the listed queries in the second half of lab-a."""
    scene, tracks = load_lab(data_directory)
    _, test_tracks = split_tracks(tracks)
    return score_forecasts(scene, tracks, load_lab_queries(data_directory, test_tracks))


def measure_forum_forecasts(data_directory):
    """Score every 40th sample of forum that is more than one second into its track."""
    scene, tracks, _ = load_recording(data_directory / "forum")
    has_history = pl.col("t") > pl.col("t").min().over("id") + 1
    queries = tracks.to_table().select("id", "t").filter(has_history).gather_every(40)
    return score_forecasts(scene, tracks, queries)


def create_crowd_frames(tracks, agent_count, frame_count=60):
    """Return frames `(t, ids, positions)` in which each agent replays a random excerpt of a track."""
    stays_in_track = tracks.track_indices[frame_count:] == tracks.track_indices[:-frame_count]
    start_rows = np.random.default_rng(0).choice(np.flatnonzero(stays_in_track), agent_count)
    return [
        (LAB_SAMPLE_INTERVAL * frame_index, list(range(agent_count)), tracks.positions[start_rows + frame_index])
        for frame_index in range(frame_count)
    ]


def time_crowd(data_directory):
    scene, tracks = load_lab(data_directory)
    time_crowd_update(scene, create_crowd_frames(tracks, 1000))
    frames = create_crowd_frames(tracks, 100)
    time_observer_forecast(scene, frames)
    time_crowd_occupancy(scene, frames)
    time_collision_queries(scene, create_crowd_frames(tracks, 50))


def time_crowd_update(scene, frames):
    crowd = gw.Crowd(scene)
    frame_duration = np.median(time_each_call(lambda frame: crowd.update(*frame), frames))
    agent_count = len(crowd.ids)
    label = f"`Crowd.update`, per agent of {agent_count:,}"
    print_timing(label, frame_duration / agent_count, "Stone Soup", time_stone_soup())


def time_observer_forecast(scene, frames):
    observer = gw.Observer(scene)

    def compute_forecast():
        forecast = observer.forecast()
        return forecast.paths, forecast.point

    durations = []
    for t, _, positions in frames:
        observer.update(t, positions[0])
        durations.append(time_median(compute_forecast, 3))
    print_timing("a forecast: 100 paths and the point", np.median(durations), "Stone Soup", time_stone_soup())


def time_crowd_occupancy(scene, frames):
    crowd = gw.Crowd(scene)

    def process_frame(frame):
        crowd.update(*frame)
        crowd.forecast().occupancy(0.2, 0.3)

    duration = np.median(time_each_call(process_frame, frames))
    print_timing(f"{len(crowd.ids)} people: update, forecast and occupancy", duration, "a 10 Hz period", 0.1)


def time_collision_queries(scene, frames, query_count=10_000):
    """Time queries that are spread evenly over the horizon and over the area that the people cover."""
    crowd = gw.Crowd(scene)
    for frame in frames:
        crowd.update(*frame)
    generator = np.random.default_rng(0)
    people = frames[-1][2]
    times = generator.uniform(0, 4.8, query_count)
    positions = generator.uniform(people.min(0), people.max(0), (query_count, 2))
    forecast = crowd.forecast()
    duration = time_median(lambda: forecast.collision_probability(times, positions, 0.5), 15)
    print_timing(f"{query_count:,} collision queries among {len(people)} people", duration, "a 10 Hz period", 0.1)


def time_forecast_command(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        inputs = (data_directory / "lab-a/scene.geojson", data_directory / "lab-a/tracks.csv")
        command = (sys.executable, "-m", "goalward")
        arguments = (*inputs, "-o", Path(directory, "output.csv"))
        forecast_duration, infer_duration = time_alternately(
            lambda: run_command(*command, "forecast", *arguments), lambda: run_command(*command, "infer", *arguments), 5
        )
    print_timing("`goalward forecast` on lab-a", forecast_duration, "`goalward infer`", infer_duration)


def print_stream_memory(data_directory):
    early_peak, final_peak = run_in_subprocess(measure_stream_memory, data_directory)
    print(f"stream: {early_peak:.0f} MB after one million samples, {final_peak:.0f} MB after ten million")


def generate_stream_lines(frame_count):
    """Yield JSON frames at 10 Hz. In each, one id leaves and a new one arrives."""
    for frame_index in range(frame_count):
        agents = ",".join(
            f'{{"id":{frame_index + index},"x":{index / 10 - 5},"y":2}}' for index in range(STREAM_AGENT_COUNT)
        )
        yield f'{{"t":{frame_index / 10},"agents":[{agents}]}}'.encode()


def measure_stream_memory(data_directory):
    """Return the peak memory in megabytes after one million samples and after ten million."""
    scene = gw.read_scene(Path(data_directory, "lab-a/scene.geojson"))
    session = StreamSession(gw.Crowd(scene))
    checkpoints = (10**6 // STREAM_AGENT_COUNT, 10**7 // STREAM_AGENT_COUNT)
    responses = session.process_lines(generate_stream_lines(checkpoints[-1]))
    return [get_peak_megabytes() for frame_count, _ in enumerate(responses, 1) if frame_count in checkpoints]


ACCURACY_CASES = [
    define_case("forecasts/lab-a", measure_lab_forecasts),
    define_case("forecasts/forum", measure_forum_forecasts),
]
SPEED_JOBS = {"crowd": time_crowd, "forecast_command": time_forecast_command, "long_stream": print_stream_memory}
