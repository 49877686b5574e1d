"""Offline inference of the subgoals of recorded tracks."""

import math
from dataclasses import replace
from typing import Any, Unpack

from goalward.frames import Units
from goalward.inputs import Inputs, resolve_inputs, resolve_model
from goalward.model import Model
from goalward.model.subgoal_parameters import SubgoalParameters
from goalward.scene import Scene
from goalward.subgoals.chain.constraints import SubgoalConstraints
from goalward.subgoals.chain.forward import CHAIN_PARAMETERS
from goalward.subgoals.events import concatenate_events
from goalward.subgoals.likelihoods.custom import PairWeights
from goalward.subgoals.location_prior import Density
from goalward.subgoals.options import SubgoalConfig, SubgoalOptions
from goalward.subgoals.problem import SubgoalProblem
from goalward.subgoals.result import Subgoals
from goalward.support.arguments import validate_argument_types
from goalward.support.types import PathLike
from goalward.tracks import Tracks


@validate_argument_types
def infer_subgoals(
    tracks: Tracks | Any,
    scene: Scene | None = None,
    *,
    likelihood: str | PairWeights | None = None,
    prior: PairWeights | None = None,
    places: bool | Density = True,
    preset: str | None = None,
    model: Model | PathLike | None = None,
    levels: int = 1,
    known: Any = None,
    excluded: Any = None,
    scale: float | None = None,
    noise: float | None = None,
    max_gap: float = math.inf,
    min_probability: float = 0.1,
    prune: float = CHAIN_PARAMETERS.prune,
    scene_units: Units | None = None,
) -> Subgoals:
    """Compute the posterior over which samples of each track are subgoals.

    The first and last samples of a track are subgoals. P(subgoal sequence | track) is proportional to the product,
    over consecutive subgoals i and j, of P(samples from i to j | i, j) P(j | i) (equations 1 to 4 of Asif and Ziebart).

    Args:
        tracks: A `Tracks`, or a table with columns id, t, x, y.
        scene: Obstacles, around which a detour is no evidence for a subgoal, and goals, which name the events.
        likelihood: "path" (the default), "line" (the default with `preset="paper"`), "maxent", or custom log weights
            of the segment from sample i to sample j of a track: a function `f(positions, i, j)` of the track's
            positions [sample, axis] in its own coordinates, a matrix [i, j], or a mapping from track id to matrix.
        prior: Custom log P(j | i), in the same forms. It requires "line" or a custom likelihood.
        places: Whether subgoals are more probable at the model's learned locations, or else at the scene's goals.
            Alternatively, a function from positions [point, axis], in the coordinates of `tracks`, to non-negative
            factors [point] on the prior.
        preset: "paper" selects the paper's model: raw samples, exact subgoal positions and the chi prior.
        model: A `Model` or the path of a model file, whose fitted parameters replace the estimated ones.
        levels: The number of levels of the hierarchy, from 1 to 12.
        known: A table of intervals that each contain a subgoal: id and t, or id, t_start and t_end, in seconds.
        excluded: A table of the same form, of intervals that contain no subgoal.
        scale: The typical segment length in metres, for "path" and "maxent". It is estimated by default.
        noise: The standard deviation of a sample about its line in metres, for "line". It is estimated by default.
        max_gap: Seconds without a sample at which a track is split.
        min_probability: From 0 to 1. Events with a lower probability are omitted.
        prune: The probability, from 0 to 1e-6, below which a segment's start is discarded. With 0, inference is
            exact and takes quadratic time.
        scene_units: The scene's coordinates, where they differ from those of the tracks.

    Returns:
        The posterior. Its `events` has one row per subgoal and level.
    """
    config = SubgoalConfig(
        likelihood=likelihood,
        prior=prior,
        places=places,
        preset=preset,
        model=model,
        levels=levels,
        known=known,
        excluded=excluded,
        scale=scale,
        noise=noise,
        max_gap=max_gap,
        min_probability=min_probability,
        prune=prune,
        scene_units=scene_units,
    )
    return _run_inference(tracks, scene, config, skip_validation=False)


def infer_partition_subgoals(tracks: Tracks, scene: Scene | None = None, **options: Unpack[SubgoalOptions]) -> Subgoals:
    """Run `infer_subgoals` on one partition of a recording that is already known to lie on the scene's floor."""
    defaults = infer_subgoals.__kwdefaults__ or {}
    config = SubgoalConfig(**{**defaults, **options})
    return _run_inference(tracks, scene, config, skip_validation=True)


def _run_inference(tracks: Tracks | Any, scene: Scene | None, config: SubgoalConfig, skip_validation: bool) -> Subgoals:
    inputs = _resolve_subgoal_inputs(tracks, scene, config)
    problem = SubgoalProblem(
        inputs,
        constraints=SubgoalConstraints.from_tables(inputs.tracks, config.known, config.excluded),
        places=config.places,
        max_gap=config.max_gap,
        prune=config.prune,
        skip_validation=skip_validation,
    )
    line_parameters_by_level = {}
    if inputs.model is not None and config.likelihood_name == "line":
        line_parameters_by_level = dict(enumerate(inputs.model.subgoals.lines))

    if config.uses_path_model:
        finest_level, events = problem.infer_path_level(config.likelihood_name, config.scale)
    else:
        finest_level, events = problem.infer_sample_level(
            config.resolved_likelihood,
            prior=config.prior,
            use_paper_model=config.preset == "paper",
            noise_std=config.noise,
            line_parameters=line_parameters_by_level.get(0),
        )
    if problem.line_parameters is not None:
        line_parameters_by_level[0] = problem.line_parameters

    level = finest_level
    scales = [level.scale]
    events_by_level = [events]
    for level_index in range(1, config.levels):
        line_parameters = line_parameters_by_level.get(level_index)
        level, events = problem.infer_parent_level(level, events, level_index, line_parameters)
        scales.append(level.scale)
        events_by_level.append(events)

    events_by_level = [events.take(events.probability >= config.min_probability) for events in events_by_level]
    goal_names = problem.find_goal_names(concatenate_events(events_by_level), finest_level.scale)
    density = None if inputs.model is None else inputs.model.subgoals.density
    parameters = SubgoalParameters(scales, problem.no_pause_factor, density, list(line_parameters_by_level.values()))
    return Subgoals(inputs.tracks, finest_level, events_by_level, goal_names, parameters)


def _resolve_subgoal_inputs(tracks: Tracks | Any, scene: Scene | None, config: SubgoalConfig) -> Inputs:
    """Resolve the inputs. A model adds its discovered goals to a scene, but does not create a scene."""
    if scene is not None:
        return resolve_inputs(scene, tracks, model=config.model, scene_units=config.scene_units)
    return replace(resolve_inputs(None, tracks), model=resolve_model(config.model))
