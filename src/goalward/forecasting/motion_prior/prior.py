"""The motion prior as a whole: from histories and their context to mixtures in the scene's coordinates."""

from typing import NamedTuple

import numpy as np

from goalward.forecasting.mixture import MixtureArrays
from goalward.forecasting.motion_prior.frame import HistoryEncoder
from goalward.forecasting.motion_prior.layout import HORIZON, MODE_COUNT, STEP_COUNT, TRAJECTORY_COUNT, Features
from goalward.forecasting.motion_prior.neighbours import NeighbourEncoder
from goalward.forecasting.motion_prior.network import run_network
from goalward.forecasting.motion_prior.units import PriorUnits
from goalward.forecasting.motion_prior.weights import get_weights
from goalward.forecasting.obstacles import ObstacleMap, encode_rays
from goalward.forecasting.protocols import ForecastInput
from goalward.forecasting.routes import RoutePlanner
from goalward.numerics.calls import TypedKernel
from goalward.numerics.jit import inline_kernel, kernel
from goalward.support.types import Array

_SCALE_INFLATION = 1.15  # on the network's scales; chosen for coverage on the sites that docs/benchmarks.md names


class EncodedTracks(NamedTuple):
    frames: Array
    """[track]: the agents' frames."""
    features: Features


class MotionPrior:
    """The network, with the encoders of its input for one scene."""

    def __init__(
        self,
        units: PriorUnits,
        dimensions: int,
        route_planner: RoutePlanner | None = None,
        obstacles: ObstacleMap | None = None,
    ) -> None:
        self.units = units
        self.route_planner = route_planner
        self.obstacles = obstacles
        self._dimensions = dimensions
        self._history_encoder = HistoryEncoder(units, dimensions)
        self._neighbour_encoder = NeighbourEncoder(units)
        self._convert_prediction = TypedKernel(_convert_prediction)

    @property
    def horizon(self) -> float:
        """The seconds that the network predicts."""
        return HORIZON * self.units.seconds

    def encode_tracks(self, start: ForecastInput) -> EncodedTracks:
        """Return the network's input. Training uses this function too."""
        history = self._history_encoder.encode_histories(start.histories, start.track_indices)
        frames = history.frames
        neighbours = None
        if start.neighbour_indices is not None and len(start.neighbour_indices) > 1 and self._dimensions > 1:
            neighbours = self._neighbour_encoder.encode_neighbours(
                frames, start.track_indices, start.histories, start.neighbour_indices
            )
        routes = None
        if self.route_planner is not None:
            routes = self.route_planner.encode_routes(self.units, frames, start.goals)
        features = Features(
            history=history.features,
            offset_candidates=history.offset_candidates,
            velocity_candidates=history.velocity_candidates,
            rays=encode_rays(self.obstacles, self.units, frames),
            neighbours=neighbours,
            routes=routes,
            memory=None if start.memory is None else start.memory.encode_matches(frames),
        )
        return EncodedTracks(frames, features)

    def predict_mixture(self, start: ForecastInput, times: Array, spread_factor: float = 1.0) -> MixtureArrays:
        """Return the mixture at `times` [track, step] seconds, extrapolated linearly beyond `horizon`.

        The modes' deviations from the point forecast and their scales are multiplied by `spread_factor`.
        """
        frames, features = self.encode_tracks(start)
        prediction = run_network(get_weights(), features)
        track_count, step_count = times.shape
        mixture = MixtureArrays(
            np.empty((track_count, self._dimensions)),
            np.empty((track_count, 2, self._dimensions)),
            np.empty((track_count, TRAJECTORY_COUNT, step_count, self._dimensions)),
            np.empty((track_count, MODE_COUNT, step_count)),
            np.empty((track_count, MODE_COUNT)),
        )
        self._convert_prediction(frames, *prediction, times, STEP_COUNT / self.horizon, spread_factor, mixture)
        return mixture


@kernel
def _convert_prediction(
    frames: Array,
    trajectories: Array,
    scales: Array,
    weights: Array,
    times: Array,
    steps_per_second: float,
    spread_factor: float,
    mixture: MixtureArrays,
) -> None:
    """Interpolate the network's output at `times`, and move it from the agents' frames to the scene's."""
    for row in range(len(frames)):
        frame = frames[row]
        for axis in range(len(frame.origin)):
            mixture.origins[row, axis] = frame.origin[axis]
            mixture.axes[row, 0, axis] = frame.x_axis[axis]
            mixture.axes[row, 1, axis] = frame.y_axis[axis]
        total_weight = 0.0
        for mode in range(MODE_COUNT):
            total_weight += weights[row, mode]
        for mode in range(MODE_COUNT):
            mixture.weights[row, mode] = weights[row, mode] / total_weight

        for step in range(times.shape[1]):
            knot = int(min(times[row, step] * steps_per_second, STEP_COUNT - 1))
            fraction = times[row, step] * steps_per_second - knot
            point_x, point_y = _interpolate_knots(trajectories[row, 0], knot, fraction)
            for index in range(TRAJECTORY_COUNT):
                x, y = _interpolate_knots(trajectories[row, index], knot, fraction)
                x = (point_x + spread_factor * (x - point_x)) * frame.scale
                y = (point_y + spread_factor * (y - point_y)) * frame.scale
                for axis in range(len(frame.origin)):
                    offset = x * frame.x_axis[axis] + y * frame.y_axis[axis]
                    mixture.trajectories[row, index, step, axis] = frame.origin[axis] + offset
            for mode in range(MODE_COUNT):
                start_scale = scales[row, mode, knot]
                end_scale = scales[row, mode, knot + 1]
                scale = max(start_scale + fraction * (end_scale - start_scale), min(start_scale, end_scale))
                mixture.scales[row, mode, step] = scale * frame.scale * spread_factor * _SCALE_INFLATION


@inline_kernel
def _interpolate_knots(trajectory: Array, knot: int, fraction: float) -> tuple[float, float]:
    x = trajectory[knot, 0] + fraction * (trajectory[knot + 1, 0] - trajectory[knot, 0])
    y = trajectory[knot, 1] + fraction * (trajectory[knot + 1, 1] - trajectory[knot, 1])
    return x, y
