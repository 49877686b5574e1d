"""Simulated recordings, for situations that the real ones lack: walls, stops at goals, long and fast tracks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

import goalward as gw
from goalward.simulation.demo_scene import create_demo_scene
from training.recordings import Recording

_MAPS = (
    "movingai/maze-32-32-2.map",
    "movingai/room-64-64-8.map",
    "ros_maps/depot.yaml",
    "ros_maps/warehouse.yaml",
)
_RATE = 10.0  # Hz
_TOUR_WEIGHT = 18.0
_OPEN_SPACE_WEIGHT = 80.0
_SATELLITE_WEIGHT = 35.0
_SMOOTHING_TIME = 0.35  # seconds; the simulator starts, stops and turns instantly
_DEPARTURE_INTERVAL = 4.0  # seconds between agents, so that the site memory has earlier tracks


def simulate_recordings(data_directory: Path, rng: np.random.Generator) -> list[Recording]:
    scenes = {"gallery": create_demo_scene()}
    for name in _MAPS:
        scenes[Path(name).stem] = _add_random_goals(gw.read_scene(None, map=data_directory / name), rng)
    for index in range(3):
        scenes[f"corridors-{index}"] = _create_corridors(rng)
    tours = [_simulate_tours(name, scene, rng) for name, scene in scenes.items()]
    open_space = _simulate_open_space(rng)
    satellite = replace(
        _simulate_open_space(rng), name="satellite", weight=_SATELLITE_WEIGHT, is_satellite_tracked=True
    )
    return [*tours, open_space, satellite]


def _add_random_goals(scene: gw.Scene, rng: np.random.Generator) -> gw.Scene:
    rows, columns = np.nonzero(~scene.map.blocked)
    indices = rng.choice(len(rows), 10, replace=False)
    centres = scene.map.from_pixels(np.column_stack([columns[indices], rows[indices]]) + 0.5)
    return scene.with_goals([gw.Goal.at(f"goal{index}", centre, 0.5) for index, centre in enumerate(centres)])


def _create_corridors(rng: np.random.Generator) -> gw.Scene:
    """Return a random tree of corridors with right-angled junctions, and a goal at each dead end."""
    spacing = rng.uniform(7, 12)
    nodes = [(0, 0)]
    parents = {}
    while len(nodes) < 10:
        parent = nodes[rng.integers(len(nodes))]
        dx, dy = ((1, 0), (0, 1), (-1, 0), (0, -1))[rng.integers(4)]
        node = (parent[0] + dx, parent[1] + dy)
        if node not in nodes:
            nodes.append(node)
            parents[node] = parent
    lines = [shapely.LineString(np.array(edge) * spacing) for edge in parents.items()]
    floor = shapely.union_all([line.buffer(rng.uniform(0.8, 1.8), cap_style="square") for line in lines])
    leaves = [node for node in nodes if node not in parents.values()]
    goals = [gw.Goal.at(f"goal{index}", np.array(leaf) * spacing, 0.5) for index, leaf in enumerate(leaves)]
    return gw.Scene(goals, floor=floor)


def _simulate_tours(name: str, scene: gw.Scene, rng: np.random.Generator) -> Recording:
    agent = gw.Agent(heading_diffusion=0.015, mean_dwell_time=4)
    tasks = None
    if rng.random() < 0.6:  # these teach the network to head for a likely next goal
        tasks = {f"task{index}": rng.permutation(scene.names)[:5].tolist() for index in range(2)}
    tracks, _ = gw.simulate(
        scene,
        40,
        agent=agent,
        tasks=tasks,
        visits=1 if tasks else 4,
        rate=_RATE,
        noise=0,
        seed=int(rng.integers(2**31)),
    )
    positions = tracks.positions.copy()
    for rows in tracks.iter_row_slices():
        positions[rows] = gaussian_filter1d(positions[rows], _SMOOTHING_TIME * _RATE, axis=0, mode="nearest")
    times = tracks.t + _DEPARTURE_INTERVAL * tracks.track_indices
    return Recording(
        name,
        tracks.track_indices,
        times,
        positions,
        scene,
        _TOUR_WEIGHT,
        has_interactions=False,
        is_noise_free=True,
        tasks=tasks,
    )


def _simulate_open_space(rng: np.random.Generator) -> Recording:
    """Return agents from slow robots to cyclists, that keep their velocity to varying degrees and sometimes stop."""
    track_count = 300
    times = np.arange(int(60 * _RATE)) / _RATE
    all_positions = []
    for _ in range(track_count):
        speed = np.clip(rng.lognormal(np.log(1.3), 0.6), 0.15, 5)
        irregularity = rng.choice([0, 0.3, 1])
        turn_rates = irregularity * 0.3 * _sample_smooth_noise(len(times), 1.5, rng)
        headings = rng.uniform(0, 2 * np.pi) + turn_rates.cumsum() / _RATE * min(1, 1.3 / speed) / 3
        speeds = speed * np.exp(irregularity * 0.08 * _sample_smooth_noise(len(times), 3, rng))
        if rng.random() < 0.3:
            stop_start = rng.uniform(-20, 50)
            is_moving = (times < stop_start) | (times > stop_start + rng.exponential(30))
            speeds *= gaussian_filter1d(is_moving.astype(float), 0.6 * _RATE, mode="nearest")
        velocities = speeds[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
        all_positions.append(rng.uniform(0, 200, 2) + velocities.cumsum(0) / _RATE)
    track_indices = np.arange(track_count).repeat(len(times))
    all_times = np.tile(times, track_count) + 0.5 * track_indices
    return Recording(
        "open-space",
        track_indices,
        all_times,
        np.vstack(all_positions),
        None,
        _OPEN_SPACE_WEIGHT,
        has_interactions=False,
        is_noise_free=True,
    )


def _sample_smooth_noise(count: int, correlation_time: float, rng: np.random.Generator) -> np.ndarray:
    """Return Gaussian noise of about unit variance."""
    width = correlation_time * _RATE
    return gaussian_filter1d(rng.normal(size=count), width, mode="wrap") * np.sqrt(2 * np.sqrt(np.pi) * width)
