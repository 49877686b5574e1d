"""Learning of the cost and the subgoal density of a planar floor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from goalward.learning.irl.cell_paths import CellPaths
from goalward.learning.irl.cost_model import FloorCostModel
from goalward.learning.irl.em import Estimate, IrlProblem
from goalward.learning.irl.layers import WALL_LAYER_NAME, Layer, create_wall_layer
from goalward.learning.shrinkage import compute_track_weight
from goalward.learning.training_data import TrainingData
from goalward.model.floor_cost import FloorCost
from goalward.model.grid_field import GridField
from goalward.subgoals.likelihoods.cell_graph import CellGraph
from goalward.subgoals.location_prior import LOCATION_PRIOR, create_goal_density
from goalward.support.types import Array

MAX_CELLS = 800
MAX_DENSITY_CELLS = 16 * MAX_CELLS
MAX_SAMPLES = 400_000
_MIN_AREA_FRACTION = 1e-9
_STORED_DECIMALS = 3


class IrlParameters(NamedTuple):
    """The constants of floor learning. A segment length is the typical one of the tracks."""

    cells_per_segment: int = 16
    """Resolution of the cell graph, if it needs at most `MAX_CELLS`."""
    min_cells_per_segment: int = 4
    """Resolution below which nothing is learned."""
    min_floor_side: float = 1 / 3
    """Square root of the floor area below which nothing is learned, in segment lengths."""
    margin_divisor: int = 10
    """In a scene without a floor, the border around the tracks is the segment length divided by this."""
    min_path_node_count: int = 3
    """Nodes that a path needs to be used."""
    segments_per_track: int = 4
    """Path length that counts as one independent track for shrinkage, in segment lengths."""
    density_spacing: float = 0.5
    """Grid spacing of the subgoal density, in cell sides."""
    density_smoothing_std: float = 1.2
    """Of the Gaussian filter on the subgoal density, in grid spacings."""


IRL = IrlParameters()


class FloorFit(NamedTuple):
    """The result of floor learning."""

    cost: FloorCost
    subgoal_density: GridField
    """The factor on a subgoal's prior, by position."""
    scores: dict[str, float]
    """The held-out log likelihoods `paths_before` and `paths_after` in nats/m; empty if no path is held out."""

    @property
    def is_improvement(self) -> bool:
        """Whether the held-out paths, if any, are at least as likely as under the baseline."""
        return not self.scores or self.scores["paths_after"] >= self.scores["paths_before"]


def fit_floor(data: TrainingData, layers: Mapping[str, Layer], is_held_out_row: Array) -> FloorFit | None:
    """Learn the floor's cost and subgoal density, or return None if the floor or the tracks are unsuitable.

    Args:
        data: The tracks and the scene.
        layers: The user's features of the floor, as functions of points in metres.
        is_held_out_row: Per row of the tracks. A path that starts at such a row is used only for scoring.
    """
    problem = build_irl_problem(data, layers)
    if problem is None:
        return None
    paths = problem.paths
    is_held_out = is_held_out_row[paths.nodes.rows[paths.nodes.first_indices]]
    is_usable = np.diff(paths.nodes.offsets) >= IRL.min_path_node_count
    is_training = is_usable & ~is_held_out
    is_test = is_usable & is_held_out
    if not is_training.any():
        return None

    training_problem = replace(problem, paths=paths.select_paths(is_training))
    baseline = training_problem.fit_baseline()
    estimate = _shrink_estimate(training_problem.fit_estimate(baseline), baseline, training_problem.paths.node_count)
    scores = {}
    if is_test.any():
        test_problem = replace(problem, paths=paths.select_paths(is_test))
        scores["paths_before"] = _compute_log_evidence_per_metre(test_problem, baseline)
        scores["paths_after"] = _compute_log_evidence_per_metre(test_problem, estimate)
    subgoal_density = _build_subgoal_density(problem.cost_model.cells, estimate.subgoal_probabilities)
    return FloorFit(training_problem.build_floor_cost(estimate), subgoal_density, scores)


def build_irl_problem(data: TrainingData, layers: Mapping[str, Layer]) -> IrlProblem | None:
    """Discretise the floor and the tracks, or return None if the floor is not planar, too small or too large."""
    if data.positions.shape[1] != 2:
        return None
    scene = data.scene
    scale = data.scale
    trajectory = data.trajectory.take_excerpt(MAX_SAMPLES)
    positions = trajectory.samples.positions
    margin = scale / IRL.margin_divisor
    bounding_box_area = (np.ptp(positions, axis=0) + 2 * margin).prod()
    area = scene.outline.area if scene.is_bounded else bounding_box_area
    min_area = (IRL.min_floor_side * scale) ** 2
    max_area = MAX_CELLS * (scale / IRL.min_cells_per_segment) ** 2
    if not min_area < area < max_area:
        return None
    cells = CellGraph.from_scene(scene, positions, margin, scale / IRL.cells_per_segment, MAX_CELLS)
    if not len(cells.edge_sources):
        return None

    if scene.obstacle_bounds is not None:
        layers = {WALL_LAYER_NAME: create_wall_layer(scene, cells.graph.cell), **layers}
    subgoal_weights = cells.graph.area
    if scene.goals:
        subgoal_weights = subgoal_weights * create_goal_density(scene.goals, scale)(cells.graph.position)
    return IrlProblem(
        cost_model=FloorCostModel(cells, layers),
        paths=CellPaths.from_trajectory(trajectory, cells),
        constraints=data.labels.constraints,
        default_subgoal_probabilities=subgoal_weights / subgoal_weights.sum(),
    )


def _shrink_estimate(estimate: Estimate, baseline: Estimate, node_count: int) -> Estimate:
    """Move the cost and the subgoal probabilities toward `baseline`, the further the smaller `node_count` is."""
    weight = compute_track_weight(node_count / (IRL.segments_per_track * IRL.cells_per_segment))
    coefficient_changes = estimate.coefficients - baseline.coefficients
    probability_changes = estimate.subgoal_probabilities - baseline.subgoal_probabilities
    return estimate._replace(
        coefficients=baseline.coefficients + weight * coefficient_changes,
        subgoal_probabilities=baseline.subgoal_probabilities + weight * probability_changes,
    )


def _compute_log_evidence_per_metre(problem: IrlProblem, estimate: Estimate) -> float:
    _, log_evidence = problem.run_e_step(estimate)
    _, step_lengths = problem.paths.nodes.compute_steps()
    return float(log_evidence / step_lengths.sum())


def _build_subgoal_density(cells: CellGraph, subgoal_probabilities: Array) -> GridField:
    """Return the smoothed ratio of `subgoal_probabilities` to a uniform prior, within the range of the goal prior."""
    grid = GridField.from_points(cells.graph.position, IRL.density_spacing * cells.graph.cell, MAX_DENSITY_CELLS)
    node_indices, node_weights = grid.compute_bilinear_weights(cells.graph.position)

    def smooth_distribution(cell_weights: Array) -> Array:
        corner_weights = node_weights * cell_weights[:, None] / cell_weights.sum()
        histogram = np.bincount(node_indices.ravel(), corner_weights.ravel(), grid.values.size)
        return ndimage.gaussian_filter(histogram.reshape(grid.values.shape), IRL.density_smoothing_std, mode="constant")

    factors = smooth_distribution(subgoal_probabilities) / (smooth_distribution(cells.graph.area) + _MIN_AREA_FRACTION)
    factors = factors.clip(LOCATION_PRIOR.background_factor, LOCATION_PRIOR.goal_factor)
    return replace(grid, values=factors.round(_STORED_DECIMALS))
