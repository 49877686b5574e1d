"""One run of subgoal inference: its inputs, and the preprocessing that its levels share."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from goalward.frames import Frame
from goalward.inputs import Inputs
from goalward.model.subgoal_parameters import LineParameters
from goalward.scene.validation import validate_positions_on_floor
from goalward.subgoals.chain.constraints import SubgoalConstraints
from goalward.subgoals.chain.forward import CHAIN_PARAMETERS, NodeConstraints
from goalward.subgoals.chain.protocols import SegmentFactor
from goalward.subgoals.events import Events, create_events_with_dwells, create_parent_events
from goalward.subgoals.hierarchy import Level, PathModel, infer_level_on_samples
from goalward.subgoals.likelihoods.custom import CustomFactor, PairWeights
from goalward.subgoals.likelihoods.detour import DETOUR_PARAMETERS, compute_stationary_cost_rate
from goalward.subgoals.likelihoods.line_em import create_line_factors, fit_line
from goalward.subgoals.likelihoods.visibility import build_line_of_sight_map
from goalward.subgoals.location_prior import Density, create_goal_density, evaluate_log_density, find_reached_goals
from goalward.subgoals.peaks import PEAK_PARAMETERS
from goalward.subgoals.preprocessing.outliers import clean_samples
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.smoothing import SmoothedTrajectory, smooth_samples
from goalward.subgoals.priors import ChiPrior
from goalward.support.types import Array
lazy from goalward.subgoals.likelihoods.maxent import CostMap, MaxEntLikelihood


class SubgoalProblem:
    """The tracks of one call, from which the levels of the hierarchy are inferred in order, finest first.

    Args:
        inputs: The resolved tracks, scene and model.
        constraints: Known and excluded intervals, which apply to the finest level.
        places: Whether to use the location prior of the model or of the scene's goals, or a density to use instead.
        max_gap: Seconds without a sample at which a track is split.
        prune: The probability below which a start is pruned.
        skip_validation: Whether the tracks are already known to lie on the scene's floor.

    Attributes:
        raw_samples: Every row of the tracks, in metres.
        no_pause_factor: The factor on the prior of a subgoal without a pause, which `infer_path_level` sets.
        line_parameters: The parameters of the line likelihood, if `infer_sample_level` used it.
    """

    def __init__(
        self,
        inputs: Inputs,
        *,
        constraints: SubgoalConstraints | None = None,
        places: bool | Density = True,
        max_gap: float = math.inf,
        prune: float = CHAIN_PARAMETERS.prune,
        skip_validation: bool = False,
    ) -> None:
        self._tracks = inputs.tracks
        self._scene = inputs.scene
        self._model = inputs.model
        self._goals = () if inputs.scene is None else inputs.scene.goals
        self._places = places
        self._max_gap = max_gap
        self._prune = prune
        self.constraints = constraints or SubgoalConstraints.from_tables(inputs.tracks)
        self.raw_samples = Samples.from_tracks(inputs.tracks, inputs.positions)
        self.no_pause_factor = 1.0
        self.line_parameters: LineParameters | None = None

        if self._model is not None and self._scene is not None:
            self._model.scene_signature.validate_scene(self._scene)
        if self._scene is not None and self._scene.is_bounded and not skip_validation:
            validate_positions_on_floor(self._scene, inputs.positions)

    @cached_property
    def clean_samples(self) -> Samples:
        """The samples without repeats and outliers, split at gaps and jumps."""
        return clean_samples(self.raw_samples, self._max_gap)

    @cached_property
    def trajectory(self) -> SmoothedTrajectory:
        """The smoothed `clean_samples`. A track without times is never stationary."""
        trajectory = smooth_samples(self.clean_samples)
        track_indices = self._tracks.track_indices[trajectory.samples.rows]
        trajectory.stationary_durations[:] *= self._tracks.has_times[track_indices]
        return trajectory

    @cached_property
    def _path_model(self) -> PathModel:
        return PathModel(line_of_sight=build_line_of_sight_map(self._scene), prune=self._prune)

    @property
    def _uses_regional_frames(self) -> bool:
        """Whether the positions are projected about the tracks' own centres, and so not in a model's frame."""
        return self._scene is None and self._tracks.is_geographic

    def infer_path_level(self, likelihood: str = "path", scale: float | None = None) -> tuple[Level, Events]:
        """Infer the finest level under the likelihood "path" or "maxent".

        `scale` is in metres. It defaults to the model's, and is estimated if there is no model.
        """
        if self._model is None:
            scale = scale or self._path_model.estimate_finest_scale(self.trajectory)
            self.no_pause_factor = self._path_model.estimate_no_pause_factor(self.trajectory, scale)
        else:
            scale = scale or self._model.subgoals.scales[0]
            self.no_pause_factor = self._model.subgoals.no_pause_factor

        create_shape_factor = None
        if likelihood == "maxent":
            create_shape_factor = partial(MaxEntLikelihood, cost_map=self._build_cost_map(scale))
        path_model = replace(self._path_model, no_pause_factor=self.no_pause_factor)
        level = path_model.infer_finest_level(
            self.trajectory, scale, self.constraints, self._create_location_log_prior(scale), create_shape_factor
        )
        cost_rate = compute_stationary_cost_rate(scale, self.trajectory.typical_speed, path_model.parameters)
        return level, create_events_with_dwells(level, self.trajectory, self._tracks, cost_rate)

    def infer_sample_level(
        self,
        likelihood: str | PairWeights,
        *,
        prior: PairWeights | None = None,
        use_paper_model: bool = False,
        noise_std: float | None = None,
        line_parameters: LineParameters | None = None,
    ) -> tuple[Level, Events]:
        """Infer the finest level with every sample as a node. Custom weights and the paper's model use raw samples.

        Args:
            likelihood: "line", or custom log weights.
            prior: Custom log weights that replace the default segment prior.
            use_paper_model: Whether to use exact ends and the chi prior.
            noise_std: The noise of the line likelihood in metres, or None to estimate it.
            line_parameters: Fitted parameters, which are used unless `use_paper_model` or `noise_std` is set.
        """
        uses_default_factors = isinstance(likelihood, str) and prior is None and not use_paper_model
        samples = self.clean_samples if uses_default_factors else self.raw_samples
        prior_factors: list[SegmentFactor] = []
        if prior is not None:
            prior_factors = [CustomFactor(self._tracks, prior)]
        elif use_paper_model:
            prior_factors = [ChiPrior(samples)]

        scale = None
        prune = self._prune
        if isinstance(likelihood, str):
            if line_parameters is None or noise_std is not None or use_paper_model:
                line_parameters = fit_line(samples, noise_std, has_exact_endpoints=use_paper_model)
            self.line_parameters = line_parameters
            scale = math.sqrt(line_parameters.segments.displacement_variance * samples.axis_count)
            line_likelihood, displacement_prior = create_line_factors(samples, line_parameters)
            factors = [line_likelihood, *(prior_factors or [displacement_prior])]
        else:
            factors = [*prior_factors, CustomFactor(self._tracks, likelihood)]
            if not callable(likelihood):
                prune = 0  # a matrix already has quadratic size

        node_constraints = NodeConstraints.from_offsets(samples.offsets)
        location_log_prior = self._create_location_log_prior(scale)
        if location_log_prior is not None:
            node_constraints.log_prior[:] = location_log_prior(samples)
        self.constraints.constrain_nodes(node_constraints, samples)
        min_path_radius = PEAK_PARAMETERS.min_path_radius_samples
        level = infer_level_on_samples(samples, factors, node_constraints, prune, min_path_radius)
        return level, Events.from_level(level)

    def infer_parent_level(
        self, child_level: Level, child_events: Events, level_index: int, line_parameters: LineParameters | None = None
    ) -> tuple[Level, Events]:
        """Infer which of the detected `child_events` are subgoals one level higher.

        Args:
            child_level: The level below.
            child_events: Its events.
            level_index: The index of the new level, where the finest has 0.
            line_parameters: The parameters of the line likelihood, or None to use the path likelihood.
        """
        child_events = child_events.take_detected()
        child_subgoals = self.trajectory.samples.find_preceding_samples(child_events.row)
        if line_parameters is None:
            scale = self._resolve_parent_scale(child_subgoals, child_level.scale, level_index)
            level = self._path_model.infer_parent_level(self.trajectory, child_subgoals, scale)
        else:
            samples = self.select_event_samples(child_events)
            factors = create_line_factors(samples, line_parameters)
            level = infer_level_on_samples(samples, factors, None, self._prune, min_path_radius=1)
        return level, create_parent_events(level, child_events, self.trajectory.samples.rows[child_subgoals])

    def select_event_samples(self, events: Events) -> Samples:
        """Return the samples of the detected `events` and of the tracklets' ends: the parent level's track."""
        samples = self.clean_samples
        subgoals = samples.find_preceding_samples(events.take_detected().row)
        return samples.take(np.unique(np.concatenate([subgoals, samples.first_indices, samples.last_indices])))

    def find_goal_names(self, events: Events, scale: float) -> pl.Series | None:
        """Return the name of the goal near each event, or null. Return None if the scene has no goals."""
        if not self._goals:
            return None
        positions = self.raw_samples.positions[events.row]
        goal_indices = find_reached_goals(self._goals, positions, PEAK_PARAMETERS.spatial_radius * scale)
        names = [goal.name for goal in self._goals]
        return pl.Series([*names, None]).gather(goal_indices)  # index -1 selects the null

    def _resolve_parent_scale(self, child_subgoals: Array, child_scale: float, level_index: int) -> float:
        if self._model is not None and level_index < len(self._model.subgoals.scales):
            return self._model.subgoals.scales[level_index]
        return self._path_model.estimate_parent_scale(self.trajectory, child_subgoals, child_scale)

    def _build_cost_map(self, scale: float) -> CostMap:
        floor_cost = None
        if self._model is not None and not self._uses_regional_frames:
            floor_cost = self._model.floor
        return CostMap(self._scene, self.trajectory.samples.positions, scale, DETOUR_PARAMETERS, floor_cost)

    def _create_location_log_prior(self, scale: float | None) -> Callable[[Samples], Array] | None:
        """Return a function from nodes to their log prior: the user's density, the model's, or else the goals'."""
        places = self._places
        source_positions = self._tracks.positions
        if callable(places):
            return lambda nodes: evaluate_log_density(places, source_positions[nodes.rows])
        if not places:
            return None
        if self._model is not None and self._model.subgoals.density is not None:
            density = self._model.subgoals.density.interpolate_values
            if self._uses_regional_frames:
                frame = Frame(self._tracks.coordinates, self._model.projection_centre)
                return lambda nodes: evaluate_log_density(density, frame.to_metres(source_positions[nodes.rows]))
            return lambda nodes: evaluate_log_density(density, nodes.positions)
        if self._goals and scale is not None:
            goal_density = create_goal_density(self._goals, scale)
            return lambda nodes: evaluate_log_density(goal_density, nodes.positions)
        return None
