"""Layers: the named features of the floor whose cost is learned."""

from collections.abc import Callable

import numpy as np
import shapely

from goalward.frames import Frame
from goalward.scene import Scene
from goalward.scene.signed_distance import SignedDistance
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

# A function from points [point, 2] to the feature's values [point].
Layer = Callable[[Array], Array]

WALL_LAYER_NAME = "walls"


def convert_layer(name: str, layer: Layer | shapely.Geometry, frame: Frame) -> Layer:
    """Return a user's layer in the coordinates of `frame` as a function of metres. A shape is 1 inside, 0 outside."""
    if name == WALL_LAYER_NAME:
        raise GoalwardError(f"The layer name {name!r} is reserved for the scene's obstacles. Rename the layer.")
    if not callable(layer) and not isinstance(layer, shapely.Geometry):
        raise GoalwardError(f"Layer {name!r} must be a shape or a function of points, got {type(layer).__name__}.")

    def evaluate_layer(points: Array) -> Array:
        points = frame.from_metres(points)
        if callable(layer):
            values = np.asarray(layer(points), float)
        else:
            values = shapely.intersects_xy(layer, *points.T).astype(float)
        if values.shape != (len(points),) or not np.isfinite(values).all():
            raise GoalwardError(
                f"Layer {name!r} must return one finite number per point. For {len(points):,} points it returned "
                f"shape {values.shape}, with {np.count_nonzero(~np.isfinite(values)):,} non-finite values."
            )
        return values

    return evaluate_layer


def create_wall_layer(scene: Scene, decay_length: float) -> Layer:
    """Return the layer exp(-d / `decay_length`), where d is the distance to the nearest obstacle in metres."""
    signed_distance = SignedDistance(scene)

    def evaluate_layer(points: Array) -> Array:
        return np.exp(-signed_distance(points).clip(0) / decay_length)

    return evaluate_layer
