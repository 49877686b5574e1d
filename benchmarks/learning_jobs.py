"""Benchmarks of learning. A model is fitted to the first half of the tracks, unlabelled, and scored on the rest."""

from functools import cache, partial

import numpy as np
from cases import define_case
from recordings import (
    WALKER_RECORDING_NAMES,
    load_lab,
    load_lab_queries,
    load_recording,
    replicate_tracks,
    split_tracks,
)
from scoring import score_forecasts, score_goals
from timing import print_timing, time_median, time_once, use_empty_cache

import goalward as gw
lazy from goalward.planning.lattice.builder import build_lattice_arrays


@cache
def load_split(directory):
    """Return the training tracks, and the recording restricted to its test tracks."""
    recording = load_recording(directory)
    training_tracks, test_tracks = split_tracks(recording.tracks)
    return training_tracks, recording._replace(tracks=test_tracks)


@cache
def fit_training_half(directory):
    training_tracks, test_recording = load_split(directory)
    return gw.fit(training_tracks, test_recording.scene)


def measure_learned_goals(data_directory, recording_name):
    directory = data_directory / recording_name
    _, test_recording = load_split(directory)
    return {
        "brier_without_model": score_goals(test_recording).brier,
        "brier_with_model": score_goals(test_recording, model=fit_training_half(directory)).brier,
    }


def measure_small_sample_fits(data_directory, recording_name):
    """Return the largest increase in Brier score over twenty fits to five random training tracks."""
    training_tracks, test_recording = load_split(data_directory / recording_name)
    rng = np.random.default_rng(0)
    brier_scores = []
    for _ in range(20):
        ids = rng.choice(training_tracks.ids.to_numpy(), 5, replace=False).tolist()
        model = gw.fit(training_tracks.select(ids), test_recording.scene)
        brier_scores.append(score_goals(test_recording, model=model).brier)
    return {"max_brier_increase": max(brier_scores) - score_goals(test_recording).brier}


def measure_learned_forecasts(data_directory):
    directory = data_directory / "lab-a"
    _, (scene, test_tracks, _) = load_split(directory)
    queries = load_lab_queries(data_directory, test_tracks)
    return score_forecasts(scene, test_tracks, queries, model=fit_training_half(directory))


def measure_goal_discovery(data_directory):
    """Return the number of goals discovered in lab-a, and the largest distance from a true goal to the nearest."""
    scene, tracks = load_lab(data_directory)
    centres = np.array([goal.centre for goal in gw.find_places(tracks).goals])
    distances = [np.linalg.norm(centres - goal.centre, axis=1).min() for goal in scene.goals]
    return {"goal_count": len(centres), "max_distance": max(distances)}


def fit_without_cache(tracks, scene):
    with use_empty_cache():
        gw.fit(tracks, scene.with_goals(scene.goals))  # A copy of the scene has no in-memory cache.


def time_fit(data_directory):
    scene, tracks = load_lab(data_directory)
    training_tracks, _ = split_tracks(tracks)
    gw.fit(training_tracks, scene)  # Loads the kernels.
    duration = time_median(partial(fit_without_cache, training_tracks, scene))
    preparation_duration = time_median(lambda: build_lattice_arrays(scene, gw.Agent(), None), 9)
    comment = f"{duration / preparation_duration:.0f} times as long"
    print_timing("`fit` on half of lab-a", duration, "preparing its scene", preparation_duration, comment)

    for copy_count in (4, 16):
        replicated_tracks = replicate_tracks(training_tracks, copy_count)
        replicated_duration = time_once(partial(fit_without_cache, replicated_tracks, scene))
        label = f"`fit` on {copy_count} times as much"
        comment = f"{replicated_duration / duration:.1f} times as long"
        print_timing(label, replicated_duration, "on half of lab-a", duration, comment)


ACCURACY_CASES = [
    *(define_case(f"learning/{name}", measure_learned_goals, recording_name=name) for name in WALKER_RECORDING_NAMES),
    *(
        define_case(f"learning/{name}-five-tracks", measure_small_sample_fits, recording_name=name)
        for name in WALKER_RECORDING_NAMES
    ),
    define_case("learned_forecasts/lab-a", measure_learned_forecasts),
    define_case("places/lab-a", measure_goal_discovery),
]
SPEED_JOBS = {"fitting": time_fit}
