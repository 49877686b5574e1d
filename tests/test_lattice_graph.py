"""The lattice's graph has the connectivity of the scene's free space at every cell size."""

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import goalward as gw
from goalward.planning.lattice.graph import build_graph


def count_label_pairs(first_labels, second_labels):
    """Return the number of distinct pairs. It equals both label counts only if the partitions are the same."""
    return len(set(zip(first_labels, second_labels, strict=True)))


@given(st.floats(0, np.pi), st.integers(10, 3000))
def test_no_link_crosses_a_wall_at_any_angle_or_cell_size(angle, max_nodes):
    midpoint = np.array([3.01, 2.5])
    tangent = np.array([np.cos(angle), np.sin(angle)])
    normal = np.array([-tangent[1], tangent[0]])
    wall = shapely.LineString([midpoint - 9 * tangent, midpoint + 9 * tangent])
    scene = gw.Scene(floor=shapely.box(0, 0, 6, 5), obstacles=[wall])
    graph = build_graph(scene, gw.Agent(radius=0), max_nodes)
    is_left_of_wall = (graph.position - midpoint) @ normal > 0
    assert len(set(graph.component_id)) == 2
    assert count_label_pairs(graph.component_id, is_left_of_wall) == 2


@given(st.floats(1, 8), st.integers(12, 3000))
def test_narrow_passage_stays_connected_at_any_cell_size(passage_y, max_nodes):
    walls = [
        shapely.LineString([(5.3, 0), (5.3, passage_y)]),
        shapely.LineString([(5.3, passage_y + 0.4), (5.3, 10)]),
    ]
    graph = build_graph(gw.Scene(floor=shapely.box(0, 0, 12, 10), obstacles=walls), gw.Agent(), max_nodes)
    assert len(set(graph.component_id)) == 1
    assert graph.position[:, 0].min() < 5.3 < graph.position[:, 0].max()


@given(st.integers(0, 2**32 - 1))
def test_graph_components_match_occupancy_map_components(seed):
    is_blocked = np.random.default_rng(seed).random((7, 9)) < 0.45
    is_blocked[3, 3] = False
    occupancy_map = gw.OccupancyMap(is_blocked, 1.5, (-3, 40), 0.4)
    graph = build_graph(gw.Scene(map=occupancy_map), gw.Agent(), 150)
    map_labels, expected_count = ndimage.label(~is_blocked)
    columns, rows = occupancy_map.to_pixels(graph.position).astype(int).T
    node_labels = map_labels[rows, columns]
    is_free = node_labels > 0
    assert len(set(graph.component_id)) == expected_count
    assert count_label_pairs(graph.component_id[is_free], node_labels[is_free]) == expected_count
