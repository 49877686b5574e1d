"""The libraries and baselines that Goalward is compared with.

Their imports are lazy, so jobs without a peer run without the `bench` extra.
"""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
from timing import run_command, time_median
lazy import skfmm
lazy import uv
lazy from scipy import ndimage
lazy from stonesoup.models.measurement.linear import LinearGaussian
lazy from stonesoup.models.transition.linear import LinearGaussianTimeInvariantTransitionModel
lazy from stonesoup.predictor.particle import ParticlePredictor
lazy from stonesoup.resampler.particle import SystematicResampler
lazy from stonesoup.types.array import StateVectors
lazy from stonesoup.types.detection import Detection
lazy from stonesoup.types.hypothesis import SingleHypothesis
lazy from stonesoup.types.state import ParticleState
lazy from stonesoup.updater.particle import ParticleUpdater

import goalward as gw
lazy from goalward.scene.raster import rasterize_scene

RASTER_RESOLUTION = 0.1  # metres
UNREACHABLE_DISTANCE = 1e6  # metres
TIME_TOLERANCE = 1e-4  # seconds


def time_in_older_python(job_name, *arguments):
    """Return the median duration of a job in older_python.py."""
    script_path = Path(__file__).with_name("older_python.py")
    arguments_json = json.dumps(arguments, default=np.ndarray.tolist)
    return float(run_command(uv.find_uv_bin(), "run", "--script", script_path, job_name, stdin_text=arguments_json))


def create_fast_marching_solver(grid, goals):
    """Return a function that computes a scikit-fmm distance field per goal, on the pixels of `grid`."""
    free_rows, free_columns = np.nonzero(~grid.blocked)
    free_centres = grid.from_pixels(np.column_stack([free_columns, free_rows]) + 0.5)
    level_sets = []
    for goal in goals:
        distances = goal.compute_distances(free_centres)
        is_source = distances <= distances.min()
        level_set = np.ones(grid.blocked.shape)
        level_set[free_rows[is_source], free_columns[is_source]] = -1
        level_sets.append(np.ma.MaskedArray(level_set, grid.blocked))
    compute_distance_field = skfmm.distance  # Resolves the lazy import before any timing starts.
    return lambda: [compute_distance_field(level_set, dx=grid.resolution) for level_set in level_sets]


def compute_geodesic_distances(scene, positions):
    """Return the fast-marching distance [sample, goal] in metres. Blocked pixels take the nearest free one's."""
    grid = rasterize_scene(scene, RASTER_RESOLUTION)
    nearest_free = tuple(ndimage.distance_transform_edt(grid.blocked, return_distances=False, return_indices=True))
    pixel_coordinates = (grid.to_pixels(positions[:, :2]) - 0.5).T[::-1]
    solve_fields = create_fast_marching_solver(grid, scene.goals)
    distances = []
    for masked_field in solve_fields():
        field = masked_field.filled(UNREACHABLE_DISTANCE).clip(0)[nearest_free]
        distances.append(ndimage.map_coordinates(field, pixel_coordinates, order=1, mode="nearest"))
    return np.column_stack(distances)


def find_leg_rows(tracks, legs):
    """Return the row indices of each leg, from the last sample at or before its start."""
    rows_by_id = dict(zip(tracks.ids, tracks.iter_row_slices(), strict=True))
    leg_rows = []
    for track_id, t_start, t_end in legs.select("id", "t_start", "t_end").rows():
        rows = rows_by_id[track_id]
        start, stop = rows.start + np.searchsorted(tracks.t[rows], [t_start + TIME_TOLERANCE, t_end + TIME_TOLERANCE])
        leg_rows.append(np.arange(max(start - 1, rows.start), stop))
    return leg_rows


def score_tuned_cost_difference(recording):
    """Score the rule P(g) ∝ exp(sharpness * (d_g(leg start) - d_g(position))), for geodesic distances d_g.

    It is given the true start of each leg, and `sharpness` minimises the Brier score on the scored legs.
    """
    scene, tracks, legs = recording
    distances = compute_geodesic_distances(scene, tracks.positions)
    leg_rows = find_leg_rows(tracks, legs)
    progress = np.vstack([distances[rows[0]] - distances[rows] for rows in leg_rows])

    # Each leg is scored as a track of its own, whose id is the leg's index.
    leg_indices = np.repeat(np.arange(len(legs)), [len(rows) for rows in leg_rows])
    keys = pl.DataFrame({"id": leg_indices, "t": tracks.t[np.hstack(leg_rows)]})
    indexed_legs = legs.with_columns(id=pl.int_range(len(legs)))
    columns = [f"p_{name}" for name in scene.names]

    scores = []
    for sharpness in np.geomspace(0.1, 20, 24):
        weights = np.exp(sharpness * (progress - progress.max(axis=1, keepdims=True)))
        scores.append(gw.evaluate_goals(keys.hstack(pl.DataFrame(weights, columns)), indexed_legs))
    return min(scores, key=lambda score: score.brier)


def create_stone_soup_update(particle_count=600):
    """Return a function that runs one predict, update and resample of a Stone Soup particle filter.

    Per axis, a particle's state is its position, its velocity, and a destination that attracts it.
    """
    dt = 0.1
    attraction = 0.02
    axis_transition = [[1, dt, 0], [-attraction, 0.95, attraction], [0, 0, 1]]
    transition_model = LinearGaussianTimeInvariantTransitionModel(
        transition_matrix=np.kron(np.eye(2), axis_transition), covariance_matrix=np.diag([1e-4, 1e-2, 1e-4] * 2)
    )
    measurement_model = LinearGaussian(ndim_state=6, mapping=(0, 3), noise_covar=0.04 * np.eye(2))
    predictor = ParticlePredictor(transition_model)
    updater = ParticleUpdater(measurement_model, SystematicResampler())

    start_time = datetime.datetime(2026, 1, 1)
    state_vectors = StateVectors(np.random.default_rng(0).normal(size=(6, particle_count)))
    log_weights = np.full(particle_count, -np.log(particle_count))
    prior = ParticleState(state_vectors, log_weight=log_weights, timestamp=start_time)
    detection_time = start_time + datetime.timedelta(seconds=dt)
    detection = Detection([0.1, 0.1], timestamp=detection_time, measurement_model=measurement_model)
    predict_uncached = ParticlePredictor.predict.__wrapped__  # Repeated arguments would hit its LRU cache.

    def update_filter():
        prediction = predict_uncached(predictor, prior, timestamp=detection_time)
        return updater.update(SingleHypothesis(prediction, detection))

    return update_filter


def time_stone_soup():
    return time_median(create_stone_soup_update(), 500)
