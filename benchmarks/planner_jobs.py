"""Benchmarks of inverse motion planning."""

import numpy as np
import polars as pl
from cases import define_case
from peers import create_stone_soup_update
from recordings import PLANNER_SCENE_NAMES, load_recording
from scoring import score_goals
from timing import print_timing, time_each_call, time_median, time_once
lazy from log_z_estimators import create_log_z_estimators

import goalward as gw

TABLE_ONE_STEPS = (3, 4, 6, 9)
TOTAL_VARIATION_STEPS = slice(1, 11)


def measure_table_one_row(data_directory, **options):
    """Return a row of Table I of Zhi-Xuan et al., and the total variation from the reference posterior."""
    predicted_parts = []
    reference_parts = []
    indicator_parts = []
    for scene_name in PLANNER_SCENE_NAMES:
        directory = data_directory / "planner" / scene_name
        scene, tracks, legs = load_recording(directory)
        columns = [f"p_{name}" for name in scene.names]
        shape = (len(tracks), -1, len(scene.goals))  # [track, step, goal]
        beliefs = gw.infer_goals(scene, tracks, preset="paper", **options)
        predicted_parts.append(beliefs[columns].to_numpy().reshape(shape))
        reference_parts.append(pl.read_csv(directory / "exact.csv")[columns].to_numpy().reshape(shape))
        indicator_parts.append(legs["goal"].to_numpy()[:, None, None] == np.array(scene.names))
    predicted = np.concatenate(predicted_parts)
    reference = np.concatenate(reference_parts)
    is_true_goal = np.concatenate(indicator_parts)

    true_goal_probabilities = (predicted * is_true_goal).sum(axis=2).mean(axis=0)
    brier_scores = ((predicted - is_true_goal) ** 2).sum(axis=2).mean(axis=0)
    total_variations = np.abs(predicted - reference).sum(axis=2)[:, TOTAL_VARIATION_STEPS] / 2
    return {
        **{f"p_true_step_{step}": true_goal_probabilities[step] for step in TABLE_ONE_STEPS},
        **{f"brier_step_{step}": brier_scores[step] for step in TABLE_ONE_STEPS},
        "mean_total_variation": total_variations.mean(),
        "max_total_variation": total_variations.max(),
    }


def measure_planner_on_lab(data_directory, method):
    return {"brier": score_goals(load_recording(data_directory / "lab-a"), method=method).brier}


def time_smc_imp(data_directory):
    scene, tracks, _ = load_recording(data_directory / "planner/maze")
    observer = gw.Observer(scene, method="smc-imp", preset="paper")
    peer_update = create_stone_soup_update()
    durations = []
    peer_durations = []
    for rows in tracks.iter_row_slices():  # Alternating, so a change in system load affects both.
        peer_durations.append(time_median(peer_update, 20))
        observer.reset()
        samples = zip(tracks.t[rows], tracks.positions[rows], strict=True)
        track_durations = time_each_call(lambda sample: observer.update(*sample), samples)
        durations.extend(track_durations[1:])  # The first update initialises the particles.

    # A copy of the scene has no cached pool of prior paths.
    new_observer = gw.Observer(scene.with_goals(scene.goals), method="smc-imp", preset="paper")
    pool_duration = time_once(lambda: new_observer.update(0, tracks.positions[0]))
    comment = f"a new start: {pool_duration:.2f} s"
    print_timing("an `smc-imp` update", np.median(durations), "Stone Soup", np.median(peer_durations), comment)


def measure_estimator(estimate_log_z):
    """Return the duration of one estimate, and the standard deviation of 60."""
    duration = time_median(lambda: estimate_log_z(0), 9)
    return duration, np.std([estimate_log_z(seed) for seed in range(60)])


def time_log_z(data_directory):
    """Compare at equal variance: where Goalward's is higher, its duration is scaled by the ratio of the variances."""
    scene, tracks, _ = load_recording(data_directory / "planner/pillars")
    estimator, peer_estimator = create_log_z_estimators(scene, tracks.positions[0], scene.goals[0].centre)
    duration, std = measure_estimator(estimator)
    peer_duration, peer_std = measure_estimator(peer_estimator)
    scaled_duration = duration * max(1, std / peer_std) ** 2
    print_timing("one `log Z`", scaled_duration, "blackjax", peer_duration, f"sd {std:.2f} against {peer_std:.2f}")


ACCURACY_CASES = [
    define_case("table_one/greedy", measure_table_one_row, method="greedy"),
    define_case("table_one/laplace", measure_table_one_row, method="laplace"),
    define_case("table_one/smc-imp-paper-sampler", measure_table_one_row, method="smc-imp", sampler="paper"),
    define_case("table_one/smc-imp", measure_table_one_row, method="smc-imp"),
    define_case("table_one/smc-imp-6000-particles", measure_table_one_row, method="smc-imp", particles=6000),
    define_case("table_one/exact", measure_table_one_row, method="exact"),
    define_case("real_plans/smc-imp", measure_planner_on_lab, method="smc-imp"),
    define_case("real_plans/laplace", measure_planner_on_lab, method="laplace"),
    define_case("real_plans/greedy", measure_planner_on_lab, method="greedy"),
]
SPEED_JOBS = {"smc_imp": time_smc_imp, "log_z": time_log_z}
