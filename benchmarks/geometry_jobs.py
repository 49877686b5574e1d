"""Benchmarks of goal inference in free space, among solids, and for robot arms."""

from functools import cache

import numpy as np
import polars as pl
import shapely
from cases import define_case
from peers import time_in_older_python
from recordings import PLANNER_SCENE_NAMES, LabelledRecording, load_recording
from scoring import score_goals
from simulated_operators import create_shelf_scene, simulate_reach
from timing import print_timing, time_each_call, time_median

import goalward as gw

REACH_COUNT = 40
PATHS_PER_GOAL = 16  # as many as `gpmp` optimises in 2D


def measure_free_space_goals(data_directory, recording_name, agent):
    return {"brier": score_goals(load_recording(data_directory / recording_name), agent=agent).brier}


def measure_noisy_reaches(data_directory):
    """Score reach3d after adding Gaussian noise with a standard deviation of 3 mm."""
    recording = load_recording(data_directory / "reach3d")
    tracks = recording.tracks
    noisy_positions = np.random.default_rng(0).normal(tracks.positions, 0.003)
    noisy_tracks = gw.Tracks(id=tracks.to_table()["id"], t=tracks.t, positions=noisy_positions)
    return {"brier": score_goals(recording._replace(tracks=noisy_tracks), agent="hand").brier}


def measure_planner_scenes(data_directory, method, preset):
    figures = {}
    for scene_name in PLANNER_SCENE_NAMES:
        recording = load_recording(data_directory / "planner" / scene_name)
        figures[f"brier_{scene_name}"] = score_goals(recording, method=method, preset=preset).brier
    return {"mean_brier": np.mean(list(figures.values())), **figures}


@cache
def simulate_panda_recording(data_directory):
    """Return unassisted reaches, as a table with the joint values and the commanded linear velocity."""
    scene = create_shelf_scene(data_directory)
    rows = []
    legs = []
    for seed in range(REACH_COUNT):
        track_id = str(seed)
        samples = simulate_reach(scene, seed).samples
        rows += [(track_id, sample.t, *sample.joint_values, *sample.twist[:3]) for sample in samples]
        for goal_index in {sample.goal_index for sample in samples}:
            times = [sample.t for sample in samples if sample.goal_index == goal_index]
            legs.append({"id": track_id, "t_start": times[0], "t_end": times[-1], "goal": scene.names[goal_index]})
    columns = ["id", "t", *scene.joints, "cmd_vx", "cmd_vy", "cmd_vz"]
    return LabelledRecording(scene, pl.DataFrame(rows, columns, orient="row"), pl.DataFrame(legs))


def measure_panda_goals(data_directory):
    recording = simulate_panda_recording(data_directory)
    motion_table = recording.tracks.select("id", "t", *recording.scene.joints)
    return {
        "brier_from_commands": score_goals(recording).brier,
        "brier_from_motion": score_goals(recording._replace(tracks=motion_table)).brier,
    }


def measure_tuned_panda_baseline(data_directory, method):
    """Return the baseline's lowest Brier score over a grid of `sharpness` values."""
    recording = simulate_panda_recording(data_directory)
    scores = [score_goals(recording, method=method, sharpness=sharpness) for sharpness in np.geomspace(1, 100, 9)]
    return {"brier": min(score.brier for score in scores)}


def measure_reaches(data_directory, is_assisted):
    """Return the mean duration of a reach in seconds, and the number of reaches with a collision."""
    scene = create_shelf_scene(data_directory)
    reaches = [simulate_reach(scene, seed, is_assisted=is_assisted) for seed in range(REACH_COUNT)]
    return {
        "mean_duration": np.mean([reach.samples[-1].t for reach in reaches]),
        "collision_count": sum(reach.has_collision for reach in reaches),
    }


def time_planar_gpmp(data_directory):
    scene, tracks, _ = load_recording(data_directory / "planner/maze")
    observer = gw.Observer(scene, method="gpmp", preset="paper")
    durations = []
    for rows in list(tracks.iter_row_slices())[:10]:
        observer.reset()
        samples = zip(tracks.t[rows], tracks.positions[rows], strict=True)
        track_durations = time_each_call(lambda sample: observer.update(*sample), samples)
        durations.extend(track_durations[1:])  # The first update initialises the paths.

    free_area = scene.floor.difference(shapely.union_all(scene.obstacles))
    endpoints = [goal.centre for goal in scene.goals] * PATHS_PER_GOAL
    peer_duration = time_in_older_python("replanning", free_area.wkt, tracks.positions[0], endpoints)
    print_timing("a `gpmp` update in 2D", np.median(durations), "OMPL", peer_duration)


def time_arm_gpmp(data_directory):
    control_period = 0.01
    scene = create_shelf_scene(data_directory)
    observer = gw.Observer(scene)
    durations = []
    for seed in range(3):
        observer.reset()
        samples = simulate_reach(scene, seed, control_period=control_period).samples
        track_durations = time_each_call(
            lambda sample: observer.update(sample.t, sample.joint_values, sample.twist), samples
        )
        durations.extend(track_durations[1:])  # The first update initialises the paths.
    assist_duration = time_median(lambda: observer.assist(samples[-1].twist), 50)
    comment = f"99th percentile {np.quantile(durations, 0.99) * 1e3:.1f} ms; `assist` {assist_duration * 1e3:.1f} ms"
    print_timing("a `gpmp` update, 7 joints, 4 goals", np.median(durations), "a 100 Hz period", control_period, comment)


_PLANNER_SCENE_METHODS = ("gpmp", "stein", "memory", "amnesic")

ACCURACY_CASES = [
    define_case("open_space/reach3d", measure_free_space_goals, recording_name="reach3d", agent="hand"),
    define_case("open_space/reach3d-noisy", measure_noisy_reaches),
    define_case("open_space/mouse", measure_free_space_goals, recording_name="mouse", agent="cursor"),
    *(
        define_case(f"planner_scenes/{method}", measure_planner_scenes, method=method, preset=None)
        for method in _PLANNER_SCENE_METHODS
    ),
    *(
        define_case(f"planner_scenes/{method}-paper", measure_planner_scenes, method=method, preset="paper")
        for method in _PLANNER_SCENE_METHODS
    ),
    define_case("teleoperation/gpmp", measure_panda_goals),
    define_case("teleoperation/memory", measure_tuned_panda_baseline, method="memory"),
    define_case("teleoperation/amnesic", measure_tuned_panda_baseline, method="amnesic"),
    define_case("teleoperation/unassisted", measure_reaches, is_assisted=False),
    define_case("teleoperation/assisted", measure_reaches, is_assisted=True),
]
SPEED_JOBS = {"gpmp": time_planar_gpmp, "arm": time_arm_gpmp}
