"""Inference of one level of the subgoal hierarchy, on subsampled paths or on every sample."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from goalward.subgoals.chain.constraints import SubgoalConstraints
from goalward.subgoals.chain.forward import CHAIN_PARAMETERS, NodeConstraints
from goalward.subgoals.chain.posterior import Posterior
from goalward.subgoals.chain.protocols import SegmentFactor
from goalward.subgoals.likelihoods.detour import (
    DETOUR_PARAMETERS,
    DetourLikelihood,
    DetourParameters,
    IdleLikelihood,
    compute_node_log_priors,
    detect_pauses,
)
from goalward.subgoals.likelihoods.visibility import LineOfSightMap
from goalward.subgoals.peaks import PEAK_PARAMETERS, NodeIntervals, find_subgoal_intervals
from goalward.subgoals.preprocessing.nodes import Nodes
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory
from goalward.subgoals.scale import (
    compute_segment_lengths,
    compute_typical_length,
    estimate_scale,
    solve_scale_fixed_point,
)
from goalward.support.types import Array

_MIN_SEGMENT_COUNT = 1e-9  # guards a division


class HierarchyParameters(NamedTuple):
    """The constants with which a level's parameters are estimated."""

    max_estimation_samples: int = 64_000
    """The maximum number of samples from which the scale or the no-pause factor is estimated."""
    pause_estimation_segments: int = 120
    """The no-pause factor is estimated from about this many segments, at any sample rate."""
    pause_estimation_extra_samples: int = 2000
    """The number of samples that are added to those."""
    no_pause_pseudocount: float = 3.0
    """The prior count of subgoals without a pause, which limits the effect of a few pauses."""
    neutral_no_pause_fraction: float = 0.5
    """The no-pause factor is min(1, f / this)², for the fraction f of subgoals that have no pause."""
    min_scale_ratio: float = 2
    """The lower bound on a level's scale, in multiples of its child level's."""


HIERARCHY_PARAMETERS = HierarchyParameters()


class Level(NamedTuple):
    """The posterior of one level of the hierarchy."""

    nodes: Samples
    posterior: Posterior
    intervals: NodeIntervals
    scale: float
    """The typical segment length, in metres."""
    max_split_ratio: float
    """An upper bound on a segment's weight over its weight when split in two, or infinity if none is known."""

    def compute_segment_lengths(self) -> Array:
        """Return the straight-line lengths between the detected subgoals, in metres."""
        return compute_segment_lengths(self.nodes, self.intervals.detected_nodes)


def infer_level_on_samples(
    samples: Samples,
    factors: Sequence[SegmentFactor],
    node_constraints: NodeConstraints | None,
    prune: float,
    min_path_radius: int,
) -> Level:
    """Return a level in which every sample is a node. `min_path_radius` bounds a cluster's radius, in samples."""
    posterior = Posterior(factors, samples.offsets, node_constraints, prune)
    cluster_width = PEAK_PARAMETERS.path_radius * len(samples) / posterior.marginals.sum()
    path_radius = float(max(min_path_radius, cluster_width // 2))
    intervals = find_subgoal_intervals(posterior, samples, np.arange(len(samples), dtype=float), path_radius)
    scale = compute_typical_length(compute_segment_lengths(samples, intervals.detected_nodes)) or 1.0
    return Level(samples, posterior, intervals, scale, math.inf)


@dataclass(frozen=True)
class PathModel:
    """The default model, in which detours and pauses are the evidence for subgoals."""

    parameters: DetourParameters = DETOUR_PARAMETERS
    line_of_sight: LineOfSightMap | None = None
    """None if no obstacle can block a straight line."""
    prune: float = CHAIN_PARAMETERS.prune
    no_pause_factor: float = 1.0
    """The factor on the prior of a subgoal at which the agent does not pause."""
    merge_radius: float = PEAK_PARAMETERS.merge_radius
    """At the finest level, in typical segment lengths."""

    def infer_finest_level(
        self,
        trajectory: SmoothedTrajectory,
        scale: float,
        constraints: SubgoalConstraints | None = None,
        location_log_prior: Callable[[Samples], Array] | None = None,
        create_shape_factor: Callable[[Nodes], SegmentFactor] | None = None,
    ) -> Level:
        """Infer the subgoals of `trajectory`.

        Args:
            trajectory: The smoothed tracks.
            scale: The typical segment length, in metres.
            constraints: Known and excluded intervals.
            location_log_prior: Maps nodes to an additional log prior for each.
            create_shape_factor: Maps nodes to a likelihood that replaces `DetourLikelihood`.
        """
        is_required = None if constraints is None else constraints.compute_required_mask(trajectory.samples)
        nodes = Nodes.from_trajectory(trajectory, scale, is_required)
        node_constraints = NodeConstraints.from_offsets(nodes.samples.offsets)
        log_prior = node_constraints.log_prior
        log_prior[:] = compute_node_log_priors(nodes.arc_lengths, scale, self.parameters)
        if self.no_pause_factor < 1:
            log_prior[~detect_pauses(nodes, scale, self.parameters)] += np.log(self.no_pause_factor)
        if location_log_prior is not None:
            log_prior += location_log_prior(nodes.samples)
        if constraints is not None:
            constraints.constrain_nodes(node_constraints, nodes.samples)

        shape_factor: SegmentFactor
        if create_shape_factor is None:
            shape_factor = DetourLikelihood(nodes, scale, self.parameters, self.line_of_sight)
        else:
            shape_factor = create_shape_factor(nodes)
        factors = [shape_factor, IdleLikelihood(nodes, scale, self.parameters)]
        return self._solve_level(nodes, factors, node_constraints, scale, self.merge_radius)

    def infer_parent_level(self, trajectory: SmoothedTrajectory, child_subgoals: Array, scale: float) -> Level:
        """Infer which of the samples `child_subgoals` of `trajectory` are subgoals at the coarser `scale`."""
        samples = trajectory.samples
        is_candidate = np.zeros(len(samples), bool)
        is_candidate[child_subgoals] = True
        is_candidate[samples.first_indices] = True
        is_candidate[samples.last_indices] = True
        # Other nodes are needed only as vertices of the shortest paths around obstacles.
        subsampling_scale = np.inf if self.line_of_sight is None else scale
        nodes = Nodes.from_trajectory(trajectory, subsampling_scale, is_candidate)

        is_allowed = is_candidate[nodes.sample_indices]
        node_constraints = NodeConstraints.from_offsets(nodes.samples.offsets)
        log_prior = node_constraints.log_prior
        log_prior[:] = -np.inf
        log_prior[is_allowed] = compute_node_log_priors(nodes.arc_lengths[is_allowed], scale, self.parameters)
        likelihood = DetourLikelihood(nodes, scale, self.parameters, self.line_of_sight)
        return self._solve_level(nodes, [likelihood], node_constraints, scale, merge_radius=0)

    def estimate_finest_scale(self, trajectory: SmoothedTrajectory) -> float:
        """Return the typical segment length in metres, estimated without the cost of stationary time."""
        excerpt = trajectory.take_excerpt(HIERARCHY_PARAMETERS.max_estimation_samples)
        shape_model = replace(self, parameters=self.parameters._replace(stationary_cost_rate=0), merge_radius=0)

        def infer_lengths(scale: float) -> Array:
            return shape_model.infer_finest_level(excerpt, scale).compute_segment_lengths()

        return estimate_scale(excerpt, infer_lengths)

    def estimate_parent_scale(self, trajectory: SmoothedTrajectory, child_subgoals: Array, child_scale: float) -> float:
        """Return the typical segment length of the level above `child_subgoals`, in metres."""

        def infer_lengths(scale: float) -> Array:
            return self.infer_parent_level(trajectory, child_subgoals, scale).compute_segment_lengths()

        min_scale = HIERARCHY_PARAMETERS.min_scale_ratio * child_scale
        scale, _ = solve_scale_fixed_point(infer_lengths, min_scale, min_scale)
        return scale

    def estimate_no_pause_factor(self, trajectory: SmoothedTrajectory, scale: float) -> float:
        """Return the factor in (0, 1] on the prior of a subgoal without a pause.

        If nearly every subgoal has a pause, a turn without one is more probably collision avoidance.
        """
        parameters = HIERARCHY_PARAMETERS
        _, distances = trajectory.samples.compute_steps()
        segment_count = max(distances.sum() / scale, _MIN_SEGMENT_COUNT)
        sample_count = int(len(trajectory.samples) * parameters.pause_estimation_segments / segment_count)
        sample_count += parameters.pause_estimation_extra_samples
        excerpt = trajectory.take_excerpt(min(parameters.max_estimation_samples, sample_count))

        intervals = self.infer_finest_level(excerpt, scale).intervals
        has_pause = detect_pauses(Nodes.from_trajectory(excerpt, scale), scale, self.parameters)[intervals.peak_node]
        no_pause_count = intervals.probability @ ~has_pause + parameters.no_pause_pseudocount
        subgoal_count = intervals.probability.sum() + parameters.no_pause_pseudocount
        no_pause_fraction = float(no_pause_count / subgoal_count)
        return min(1.0, no_pause_fraction / parameters.neutral_no_pause_fraction) ** 2

    def _solve_level(
        self,
        nodes: Nodes,
        factors: Sequence[SegmentFactor],
        node_constraints: NodeConstraints,
        scale: float,
        merge_radius: float,
    ) -> Level:
        posterior = Posterior(factors, nodes.samples.offsets, node_constraints, self.prune)
        intervals = find_subgoal_intervals(
            posterior,
            nodes.samples,
            nodes.arc_lengths,
            path_radius=PEAK_PARAMETERS.path_radius * scale,
            spatial_radius=PEAK_PARAMETERS.spatial_radius * scale,
            merge_radius=merge_radius * scale,
        )
        max_split_ratio = math.inf
        if isinstance(factors[0], DetourLikelihood):
            # Shortest paths obey the triangle inequality, so a split costs at most the prior of its subgoal.
            max_split_ratio = float(np.exp(-node_constraints.log_prior.min()))
        return Level(nodes.samples, posterior, intervals, scale, max_split_ratio)
