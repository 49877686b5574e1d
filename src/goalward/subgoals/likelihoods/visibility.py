"""Shortest paths around obstacles, on the visibility graph of a track's nodes.

With V(j) the earlier nodes that are visible from node j, the length of the shortest path from node i is

    L(i, j) = |x_j - x_i| if i is in V(j), and otherwise the minimum over k in V(j) of L(i, k) + |x_j - x_k|.

Consecutive nodes always count as visible, so a track that intersects a wall of an inaccurate map still has a path.
"""

import math
from typing import NamedTuple

import numpy as np

from goalward.agent import Agent
from goalward.numerics.jit import inline_kernel, kernel
from goalward.numerics.vectors import compute_distance
from goalward.scene import Scene
from goalward.scene.raster import MAX_PIXELS, compute_clearance, compute_planning_area, rasterize_scene
from goalward.subgoals.preprocessing.samples import Samples
from goalward.support.types import Array


class VisibilityParameters(NamedTuple):
    """The resolution of the visibility tests."""

    window_size: int = 160
    """The last vertex of a shortest path is among this many nodes before its end."""
    node_stride: int = 6
    """The number of nodes between rays, and between candidate vertices within a visible run."""
    max_pixel_size: float = Agent.cell / 4
    """The upper bound on the side of a pixel, in metres, unless the raster would have too many."""
    min_pixels_per_side: int = 200
    """The lower bound on the number of pixels across a small scene."""
    pixel_limit_divisor: int = 8
    """The raster has at most `MAX_PIXELS` divided by this."""
    ray_margin: float = 0.7
    """A ray advances by its clearance minus this many pixels, and by at least this many."""


VISIBILITY_PARAMETERS = VisibilityParameters()


class LineOfSightMap:
    """A scene's signed distance to its obstacles, in pixels, for ray marching."""

    def __init__(self, scene: Scene) -> None:
        parameters = VISIBILITY_PARAMETERS
        area = compute_planning_area(scene).envelope.area
        preferred_resolution = min(parameters.max_pixel_size, math.sqrt(area) / parameters.min_pixels_per_side)
        min_resolution = math.sqrt(parameters.pixel_limit_divisor * area / MAX_PIXELS)
        self.raster = rasterize_scene(scene, max(preferred_resolution, min_resolution))
        self.clearance = compute_clearance(self.raster) / np.float32(self.raster.resolution)


def build_line_of_sight_map(scene: Scene | None) -> LineOfSightMap | None:
    """Return the map of `scene`, or None if nothing can block a straight line."""
    if scene is None or not (scene.is_bounded or scene.obstacles):
        return None
    return LineOfSightMap(scene)


class ShortestPathTable:
    """The dynamic programme for L(i, j), which retains a sliding window of end nodes j."""

    def __init__(self, line_of_sight: LineOfSightMap, nodes: Samples) -> None:
        self._line_of_sight = line_of_sight
        self._positions = nodes.positions
        self._pixels = np.empty((len(nodes), 2))
        self._tracklet_starts = nodes.offsets[nodes.tracklet_indices]
        self._previous_starts = np.empty(0, np.int64)
        self._previous_lengths = np.empty((VISIBILITY_PARAMETERS.window_size, 0))

    def compute_lengths(self, starts: Array, first_end: int, end_count: int) -> Array:
        """Return L as [end, start], in metres. The calls must follow the order that `SegmentFactor` guarantees."""
        window_size = VISIBILITY_PARAMETERS.window_size
        lengths = np.full((window_size + end_count, len(starts)), np.inf)
        old_start_count = len(starts) - end_count
        previous_columns = np.searchsorted(self._previous_starts, starts[:old_start_count])
        lengths[:window_size, :old_start_count] = self._previous_lengths[-window_size:, previous_columns]

        ends = slice(first_end, first_end + end_count)
        self._pixels[ends] = self._line_of_sight.raster.to_pixels(self._positions[ends, :2])
        is_visible = np.empty(window_size + 1, bool)
        _extend_shortest_paths(
            self._line_of_sight.clearance,
            self._pixels,
            self._positions,
            self._tracklet_starts,
            starts,
            first_end,
            is_visible,
            lengths,
        )
        self._previous_starts = starts.copy()
        self._previous_lengths = lengths
        return lengths[window_size:]


@kernel
def _extend_shortest_paths(
    clearances: Array,
    pixels: Array,
    positions: Array,
    tracklet_starts: Array,
    starts: Array,
    first_end: int,
    is_visible: Array,
    lengths: Array,
) -> None:
    """Fill the rows of `lengths` from `window_size` on. Row `window_size` has the end node `first_end`."""
    window_size = VISIBILITY_PARAMETERS.window_size
    for row in range(window_size, len(lengths)):
        end = first_end + row - window_size
        end_lengths = lengths[row]
        max_lag = min(window_size, end - tracklet_starts[end])
        _compute_visibility(clearances, pixels, end, max_lag, is_visible)

        occluded_stop = 0  # every occluded start has a column below this
        for column in range(len(starts)):
            start = starts[column]
            lag = end - start
            if lag <= 0 or start < tracklet_starts[end]:
                end_lengths[column] = 0.0 if lag == 0 else math.inf
                continue
            is_start_visible = lag <= max_lag and is_visible[lag]
            if lag > max_lag:
                is_start_visible = _has_line_of_sight(clearances, pixels, end, start)
            if is_start_visible:
                end_lengths[column] = compute_distance(positions[start], positions[end])
            else:
                occluded_stop = column + 1
        if occluded_stop == 0:
            continue

        for lag in range(1, max_lag + 1):
            if not _is_candidate_vertex(is_visible, end, lag, max_lag):
                continue
            last_edge_length = compute_distance(positions[end - lag], positions[end])
            vertex_lengths = lengths[row - lag]
            for column in range(np.uint64(occluded_stop)):
                length = vertex_lengths[column] + last_edge_length
                current_length = end_lengths[column]
                end_lengths[column] = length if length < current_length else current_length  # vectorises


@inline_kernel
def _is_candidate_vertex(is_visible: Array, end: int, lag: int, max_lag: int) -> bool:
    """Return whether node `end - lag` is visible, and either bounds a visible run or lies on the stride."""
    if not is_visible[lag]:
        return False
    if lag in (1, max_lag) or not (is_visible[lag - 1] and is_visible[lag + 1]):
        return True
    return (end - lag) % VISIBILITY_PARAMETERS.node_stride == 0


@inline_kernel
def _compute_visibility(clearances: Array, pixels: Array, end: int, max_lag: int, is_visible: Array) -> None:
    """Write `is_visible[lag]` for node `end - lag`. Nodes between two rays with the same result get that result."""
    is_visible[1] = True
    previous_lag = 1
    while previous_lag < max_lag:
        next_lag = min(previous_lag + VISIBILITY_PARAMETERS.node_stride, max_lag)
        is_visible[next_lag] = _has_line_of_sight(clearances, pixels, end, end - next_lag)
        for lag in range(previous_lag + 1, next_lag):
            if is_visible[next_lag] == is_visible[previous_lag]:
                is_visible[lag] = is_visible[next_lag]
            else:
                is_visible[lag] = _has_line_of_sight(clearances, pixels, end, end - lag)
        previous_lag = next_lag


@inline_kernel
def _has_line_of_sight(clearances: Array, pixels: Array, source: int, target: int) -> bool:
    """March a ray from node `source` to node `target`, and return whether it meets no obstacle."""
    ray_length = compute_distance(pixels[source], pixels[target])
    offset = 0.0
    while offset < ray_length:
        fraction = offset / ray_length
        x = pixels[source, 0] + (pixels[target, 0] - pixels[source, 0]) * fraction
        y = pixels[source, 1] + (pixels[target, 1] - pixels[source, 1]) * fraction
        row = int(min(max(y, 0.0), clearances.shape[0] - 1))
        column = int(min(max(x, 0.0), clearances.shape[1] - 1))
        if clearances[row, column] < 0:
            return False
        offset += max(clearances[row, column] - VISIBILITY_PARAMETERS.ray_margin, VISIBILITY_PARAMETERS.ray_margin)
    return True
