"""Benchmarks of goal beliefs in planar scenes."""

import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from cases import define_case
from peers import create_fast_marching_solver, score_tuned_cost_difference, time_stone_soup
from recordings import WALKER_RECORDING_NAMES, load_lab, load_recording, replicate_tracks
from scoring import score_goals
from simulated_robots import PLANNER_STYLES, simulate_robots
from timing import (
    get_peak_megabytes,
    print_timing,
    run_command,
    run_in_subprocess,
    time_alternately,
    time_each_call,
    time_median,
    time_once,
    use_empty_cache,
)

import goalward as gw
lazy from goalward.evaluate.goals import select_leg_beliefs

MAZE_NAMES = ("den312d", "maze-32-32-2", "room-64-64-8")


def measure_goals(data_directory, recording_name):
    scores = score_goals(load_recording(data_directory / recording_name))
    return {
        "leg_count": scores.legs,
        "top1": scores.top1,
        "brier": scores.brier,
        "calibration_error": scores.calibration_error,
    }


def measure_goal_peer(data_directory, recording_name):
    scores = score_tuned_cost_difference(load_recording(data_directory / recording_name))
    return {"top1": scores.top1, "brier": scores.brier}


@cache
def simulate_maze_recordings(data_directory):
    """Return a recording for each map and each planner style, by name."""
    recordings = {}
    for maze_name in MAZE_NAMES:
        grid = gw.read_scene(data_directory / f"movingai/{maze_name}.map").map
        for style_name, style in PLANNER_STYLES.items():
            seed = 100 + len(recordings)
            recordings[f"{maze_name}_{style_name}"] = simulate_robots(grid, style, seed, track_count=300)
    return recordings


@cache
def score_mazes(data_directory):
    recordings = simulate_maze_recordings(data_directory)
    return {name: score_goals(recording, agent="robot").brier for name, recording in recordings.items()}


def measure_mazes(data_directory):
    brier_scores = score_mazes(data_directory)
    figures = {f"brier_{name}": brier for name, brier in brier_scores.items()}
    return {"mean_brier": np.mean(list(brier_scores.values())), **figures}


def measure_maze_peer(data_directory):
    """Return the peer's mean Brier score, and the range of the margins by which Goalward's is lower."""
    recordings = simulate_maze_recordings(data_directory).values()
    peer_brier_scores = np.array([score_tuned_cost_difference(recording).brier for recording in recordings])
    margins = peer_brier_scores - list(score_mazes(data_directory).values())
    return {"mean_brier": peer_brier_scores.mean(), "min_margin": margins.min(), "max_margin": margins.max()}


def compute_auroc(positive_scores, negative_scores):
    """Return P(a positive scores above a negative), where a tie counts as one half."""
    signs = np.sign(positive_scores[:, None] - negative_scores)
    return float((signs.mean() + 1) / 2)


def measure_unknown_goal_detection(data_directory):
    """Remove each goal of lab-a in turn, and classify the legs that go to it by their mean `p_other`."""
    scene, tracks, legs = load_recording(data_directory / "lab-a")
    aurocs = {}
    for removed_name in scene.names:
        remaining_goals = [goal for goal in scene.goals if goal.name != removed_name]
        beliefs = gw.infer_goals(scene.with_goals(remaining_goals), tracks)
        leg_means = select_leg_beliefs(beliefs, legs).group_by("leg", "goal").agg(pl.col("p_other").mean())
        scores = leg_means["p_other"].to_numpy()
        is_positive = (leg_means["goal"] == removed_name).to_numpy()
        aurocs[f"auroc_{removed_name}"] = compute_auroc(scores[is_positive], scores[~is_positive])
    return {"mean_auroc": np.mean(list(aurocs.values())), **aurocs}


def time_observer_update(data_directory):
    scene, tracks = load_lab(data_directory)
    durations = []
    for rows in tracks.iter_row_slices():
        update = gw.Observer(scene).update
        positions = [tuple(position) for position in tracks.positions[rows].tolist()]
        samples = list(zip(tracks.t[rows].tolist(), positions, strict=True))
        durations.append(time_each_call(lambda sample, update=update: update(*sample), samples))
    median, percentile_99 = np.quantile(np.hstack(durations), [0.5, 0.99])
    comment = f"99th percentile {percentile_99 / median:.1f} times median"
    print_timing("`Observer.update`", median, "Stone Soup", time_stone_soup(), comment)


def time_batch_inference(data_directory):
    scene, tracks = load_lab(data_directory)
    replicated_tracks = replicate_tracks(tracks, 30)
    duration = time_median(lambda: gw.infer_goals(scene, replicated_tracks))
    sample_duration = duration / len(replicated_tracks.t)
    print_timing("`infer_goals`, per sample of 1M", sample_duration, "Stone Soup", time_stone_soup())


def create_warehouse_scene(data_directory):
    """Return the warehouse map with 20 goals at random free pixels."""
    grid = gw.read_scene(data_directory / "ros_maps/warehouse.yaml").map
    free_pixels = np.argwhere(~grid.blocked)[:, ::-1]
    goal_pixels = free_pixels[np.random.default_rng(0).choice(len(free_pixels), 20)]
    centres = grid.from_pixels(goal_pixels + 0.5)
    goals = [gw.Goal.at(f"g{index}", centre, 0.5) for index, centre in enumerate(centres)]
    return gw.Scene(goals, map=grid)


def time_scene_preparation(data_directory):
    scene = create_warehouse_scene(data_directory)
    lab_scene, _ = load_lab(data_directory)
    # A random parameter misses the scene cache, so the solver's kernels are loaded before the timing starts.
    gw.Observer(lab_scene, agent=gw.Agent(cost_per_metre=np.random.default_rng().uniform(0.6, 0.8)))
    peer_duration = time_once(create_fast_marching_solver(scene.map, scene.goals))

    def prepare_scene():
        gw.Observer(scene.with_goals(scene.goals))  # A copy of the scene has no in-memory cache.

    cold_durations = []
    cached_durations = []
    for _ in range(3):
        with use_empty_cache():
            cold_durations.append(time_once(prepare_scene))
            cached_durations.append(time_once(prepare_scene))
    with use_empty_cache():
        (peak_megabytes,) = run_in_subprocess(measure_preparation_memory, data_directory)
    comment = f"{peak_megabytes:.0f} MB with compiling"
    print_timing("preparing the warehouse, 20 goals", np.median(cold_durations), "scikit-fmm", peer_duration, comment)
    print_timing("the same from the cache", np.median(cached_durations), "scikit-fmm", peer_duration)


def measure_preparation_memory(data_directory):
    gw.Observer(create_warehouse_scene(Path(data_directory)))
    return [get_peak_megabytes()]


def time_infer_command(data_directory):
    scene_path = data_directory / "lab-a/scene.geojson"
    tracks_path = data_directory / "lab-a/tracks.csv"
    with tempfile.TemporaryDirectory() as output_directory:
        output_path = Path(output_directory, "beliefs.csv")
        duration, import_duration = time_alternately(
            lambda: run_command(sys.executable, "-m", "goalward", "infer", scene_path, tracks_path, "-o", output_path),
            lambda: run_command(sys.executable, "-c", "import numba, polars"),
            repeat_count=9,
        )
    comment = f"{duration / import_duration:.2f} times as long"
    print_timing("`goalward infer` on lab-a", duration, "importing numba and polars", import_duration, comment)


ACCURACY_CASES = [
    *(define_case(f"goals/{name}", measure_goals, recording_name=name) for name in WALKER_RECORDING_NAMES),
    *(define_case(f"goals/{name}-peer", measure_goal_peer, recording_name=name) for name in WALKER_RECORDING_NAMES),
    define_case("mazes/movingai", measure_mazes),
    define_case("mazes/movingai-peer", measure_maze_peer),
    define_case("other/lab-a", measure_unknown_goal_detection),
]
SPEED_JOBS = {
    "observer": time_observer_update,
    "batch": time_batch_inference,
    "preparation": time_scene_preparation,
    "process": time_infer_command,
}
