"""The nodes and links of the lattice.

A node is one connected component of the traversable pixels within one cell, so a cell that a wall divides has two
nodes. Links follow traversable pixels. At any cell size, no link crosses a wall and every passage stays connected.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy import ndimage, sparse
from scipy.sparse import csgraph

from goalward.agent import Agent
from goalward.planning.lattice.grid import Grid, GridFrame
from goalward.planning.lattice.parameters import LATTICE_PARAMETERS
from goalward.scene import Goal, OccupancyMap, Scene
from goalward.scene.raster import compute_clearance, rasterize_scene
from goalward.support.errors import GoalwardError
from goalward.support.types import Array

OFFSETS = np.array([(dx, dy) for dy in range(-2, 3) for dx in range(-2, 3)])
"""[offset, 2]: the cell offsets (dx, dy) that a link can span."""

_MAX_NODE_EXCESS = 3  # the factor by which walls may raise the node count above `max_nodes`
_MAX_OUTLINE_SEGMENTS = 10_000


@dataclass(frozen=True)
class Graph:
    """The discretised free space of a planar scene."""

    raster: OccupancyMap
    cell: float
    """The side of a cell, in metres."""
    pixel_node: Array
    """[row, column]: the node nearest to each pixel, or its bitwise complement where the pixel is blocked."""
    node_cell: Array
    """[node, 2]: the column and row of each node's cell."""
    position: Array
    """[node, 2]: the centroid, in scene coordinates."""
    clearance: Array
    """[node]: the mean distance to the nearest wall, in metres."""
    area: Array
    """[node]: the number of pixels."""
    links: list[sparse.csr_array]
    """Per row of `OFFSETS`, a matrix [source, target] of the target's fraction of the linked area in its cell."""

    @cached_property
    def link_lengths(self) -> sparse.csr_array:
        """[source, target] in metres, for the links in the 16 directions whose offsets are coprime."""
        return sum(
            (link > 0) * (self.cell * math.hypot(*offset))
            for offset, link in zip(OFFSETS, self.links, strict=True)
            if math.gcd(*offset) == 1
        )

    @cached_property
    def component_id(self) -> Array:
        """[node]: the label of the node's connected component."""
        _, labels = csgraph.connected_components(self.link_lengths, directed=False)
        return labels

    def build_grid(self) -> Grid:
        """Return the index from positions to nodes. Of several linked nodes in one cell, it keeps the largest."""
        neighbours = np.full((len(self.position), 3, 3), -1, np.int32)
        for (dx, dy), link in zip(OFFSETS, self.links, strict=True):
            if max(abs(dx), abs(dy)) <= 1:
                entries = link.tocoo()
                by_area = np.argsort(entries.data, kind="stable")
                neighbours[entries.row[by_area], dy + 1, dx + 1] = entries.col[by_area]
        frame = GridFrame(
            origin_x=float(self.raster.origin[0]),
            origin_y=float(self.raster.origin[1]),
            cos_yaw=math.cos(self.raster.yaw),
            sin_yaw=math.sin(self.raster.yaw),
            pixel_size=float(self.raster.resolution),
            cell_size=float(self.cell),
        )
        return Grid(frame, self.pixel_node, self.node_cell, neighbours)

    def compute_distances(self, sources: Array) -> Array:
        """Return the geodesic distance from each node to the nearest of the nodes `sources`, in metres."""
        return csgraph.dijkstra(self.link_lengths, indices=sources, min_only=True)

    def find_goal_nodes(self, goal: Goal) -> Array:
        """Return the sorted nodes inside `goal`. A region that contains none is replaced by the nearest nodes."""
        nodes = np.concatenate([self._find_region_nodes(region) for region in goal.regions])
        return np.unique(nodes).astype(np.int64)

    def _find_region_nodes(self, region: shapely.Geometry) -> Array:
        nodes = np.flatnonzero(shapely.intersects_xy(region, *self.position.T))
        # A region narrower than a cell can lie between the nodes' centroids.
        is_narrow = region.area < self.cell * region.length / 2
        if is_narrow or not len(nodes):
            nodes = np.concatenate([nodes, self._find_outline_nodes(region)])
        if len(nodes):
            return nodes
        distances = shapely.distance(region, shapely.points(self.position))
        max_offset = LATTICE_PARAMETERS.max_goal_offset * LATTICE_PARAMETERS.pixels_per_cell * self.raster.resolution
        is_nearest = distances <= distances.min() + self.cell
        return np.flatnonzero(is_nearest & (distances < max_offset + self.cell))

    def _find_outline_nodes(self, region: shapely.Geometry) -> Array:
        """Return the nodes of the unblocked pixels on the outline of `region`."""
        segment_length = max(self.cell / 2, region.length / _MAX_OUTLINE_SEGMENTS)
        points = shapely.get_coordinates(shapely.segmentize(region, segment_length))
        pixels = np.floor(self.raster.to_pixels(points)).astype(np.int64)
        is_on_raster = ((pixels >= 0) & (pixels < self.pixel_node.shape[::-1])).all(1)
        columns, rows = pixels[is_on_raster].T
        entries = self.pixel_node[rows, columns]
        return entries[entries >= 0]


def build_graph(scene: Scene, agent: Agent, max_nodes: int, min_cell: float = 0) -> Graph:
    """Discretise the free space of a planar scene.

    Args:
        scene: The scene, in metres.
        agent: Supplies the nominal cell size and the radius.
        max_nodes: Cells are enlarged by whole pixels until about this many cover the free space.
        min_cell: A lower bound on the side of a cell in metres, which is rounded to whole pixels.
    """
    raster = rasterize_scene(scene, agent.cell / LATTICE_PARAMETERS.pixels_per_cell)
    pixel_clearance = compute_clearance(raster)
    is_traversable = _find_traversable_pixels(pixel_clearance, raster.resolution, agent.radius)
    pixels_per_cell = max(
        LATTICE_PARAMETERS.pixels_per_cell,
        round(min_cell / raster.resolution),
        math.ceil(math.sqrt(np.count_nonzero(is_traversable) / max_nodes)),
    )
    labels = _label_nodes(is_traversable, pixels_per_cell)

    rows, columns = np.nonzero(is_traversable)
    nodes = labels[rows, columns]
    area = np.bincount(nodes)
    node_limit = _MAX_NODE_EXCESS * max_nodes
    if len(area) > node_limit:
        raise GoalwardError(
            f"The scene's walls divide its cells into {len(area):,} nodes; the limit is {node_limit:,}. "
            "Increase `cell`."
        )
    pixel_sums = np.column_stack([np.bincount(nodes, columns), np.bincount(nodes, rows)])
    centroids = pixel_sums / area[:, None] + 0.5
    links = _build_links(labels, area)

    if not is_traversable.all():
        nearest_pixels = ndimage.distance_transform_edt(~is_traversable, return_distances=False, return_indices=True)
        labels = labels[tuple(nearest_pixels)]
    return Graph(
        raster=raster,
        cell=pixels_per_cell * raster.resolution,
        pixel_node=np.where(raster.blocked, ~labels, labels),
        node_cell=(centroids // pixels_per_cell).astype(np.int32),
        position=raster.from_pixels(centroids),
        clearance=np.bincount(nodes, pixel_clearance[rows, columns]) / area,
        area=area,
        links=links,
    )


def _find_traversable_pixels(pixel_clearance: Array, pixel_size: float, radius: float) -> Array:
    """Return the mask [row, column] of the pixels at which an agent of `radius` fits, without small components."""
    min_clearance = radius - pixel_size * LATTICE_PARAMETERS.clearance_tolerance
    components, _ = ndimage.label(pixel_clearance >= min_clearance)
    min_pixel_count = LATTICE_PARAMETERS.min_component_area * LATTICE_PARAMETERS.pixels_per_cell**2
    is_large = np.bincount(components.ravel()) >= min_pixel_count
    is_large[0] = False  # label 0 is the background
    if not is_large.any():
        height, width = np.array(components.shape) * pixel_size
        raise GoalwardError(
            f"The scene spans {width:.3g} by {height:.3g} m and has too little free space for the agent to move. "
            "If it is not in metres, pass `units`. For a very small agent, decrease `cell`."
        )
    return is_large[components]


def _label_nodes(is_traversable: Array, pixels_per_cell: int) -> Array:
    """Return each pixel's node, or -1 where it is not traversable. Nodes are numbered in row-major cell order."""
    row_count, column_count = is_traversable.shape
    padded = np.pad(is_traversable, ((0, -row_count % pixels_per_cell), (0, -column_count % pixels_per_cell)))
    cell_column_count = padded.shape[1] // pixels_per_cell
    cells = padded.reshape(-1, pixels_per_cell, cell_column_count, pixels_per_cell).swapaxes(1, 2)
    # The cells are stacked with an empty row after each, so that one call labels every cell independently.
    stacked = np.pad(cells, ((0, 0), (0, 0), (0, 1), (0, 0)))
    stacked_labels, _ = ndimage.label(stacked.reshape(-1, pixels_per_cell))
    cell_labels = stacked_labels.reshape(stacked.shape)[:, :, :pixels_per_cell]
    padded_labels = cell_labels.swapaxes(1, 2).reshape(padded.shape)
    return padded_labels[:row_count, :column_count] - 1


def _build_links(labels: Array, area: Array) -> list[sparse.csr_array]:
    """Link each node to those that it reaches through adjacent cells by a path that is monotone on both axes."""
    node_count = len(area)
    east = _build_adjacency(labels[:, :-1], labels[:, 1:], node_count)
    north = _build_adjacency(labels[:-1], labels[1:], node_count)
    moves = {(1, 0): east, (-1, 0): east.T.tocsr(), (0, 1): north, (0, -1): north.T.tocsr()}

    reachable = {(0, 0): sparse.eye_array(node_count, dtype=bool, format="csr")}
    offsets_by_length = sorted(OFFSETS.tolist(), key=lambda offset: abs(offset[0]) + abs(offset[1]))
    for dx, dy in offsets_by_length[1:]:
        by_last_move = [
            reachable[dx - move_x, dy - move_y] @ adjacency
            for (move_x, move_y), adjacency in moves.items()
            if move_x * dx + move_y * dy > 0
        ]
        reachable[dx, dy] = sum(by_last_move[1:], by_last_move[0])
    return [_weight_by_area(reachable[dx, dy], area) for dx, dy in OFFSETS.tolist()]


def _build_adjacency(sources: Array, targets: Array, node_count: int) -> sparse.csr_array:
    """Return the Boolean matrix [source, target] of the pairs of distinct nodes in two aligned label images."""
    is_edge = (sources != targets) & (sources >= 0) & (targets >= 0)
    values = np.ones(np.count_nonzero(is_edge), bool)
    return sparse.csr_array((values, (sources[is_edge], targets[is_edge])), (node_count, node_count))


def _weight_by_area(reachable: sparse.csr_array, area: Array) -> sparse.csr_array:
    """Replace each entry by its target's fraction of the total area of the targets in its row."""
    total_area = np.repeat(reachable @ area, np.diff(reachable.indptr))
    fractions = area[reachable.indices] / total_area
    return sparse.csr_array((fractions, reachable.indices, reachable.indptr), reachable.shape)
