"""Assembling a pipeline from a scene and a configuration."""

from dataclasses import replace
from functools import partial
from typing import Any

from goalward.filtering.motion_filter import MotionFilter
from goalward.goals.protocols import BeliefPostprocessor, FilterContext, GoalFilter, SupportsSceneChange
from goalward.inference.config import InferenceConfig
from goalward.inference.pipeline import Pipeline
from goalward.inference.registry import METHODS, select_method
from goalward.model.goal_prior import resolve_goal_prior
from goalward.model.tasks import NO_TASK
from goalward.scene import Scene
from goalward.support.errors import GoalwardError
lazy from goalward.goals.postprocessors.correction import CorrectionFilter
lazy from goalward.goals.postprocessors.kl_bound import KlBound
lazy from goalward.goals.postprocessors.tasks import TaskFilter, ToolTaskFilter

_MAX_CACHED_PIPELINES = 4  # per scene


def build_pipeline(scene: Scene, config: InferenceConfig, has_commands: bool = False) -> Pipeline:
    """Return the pipeline for `scene`, which is in metres. It is cached on the scene.

    `has_commands` says whether the samples come with operator commands, which affects what `auto` selects.
    """
    config = replace(config, method=select_method(scene, config, has_commands))
    cache = scene.cache.setdefault("pipelines", {})
    pipeline = cache.get(config)
    if pipeline is None:
        if config.model is not None:
            config.model.scene_signature.validate_scene(scene)
        context = _create_context(scene, config)
        pipeline = _assemble_pipeline(scene, config, context, _create_goal_filter(context, config), scene)
        cache[config] = pipeline
        for stale_config in list(cache)[:-_MAX_CACHED_PIPELINES]:
            cache.pop(stale_config, None)
    return pipeline


def rebuild_pipeline(pipeline: Pipeline, scene: Scene, config: InferenceConfig, method: str) -> Pipeline:
    """Return the pipeline that replaces `pipeline` when its goals or obstacles change.

    `config` is the user's original configuration. The parts of its model and its tasks that still apply are kept.
    """
    config = replace(
        config,
        method=method,
        model=config.model and config.model.transfer_to_scene(scene),
        tasks=tuple(task for task in config.tasks if set(task.goals) <= set(scene.names)),
    )
    if method != pipeline.config.method or not isinstance(pipeline.goal_filter, SupportsSceneChange):
        return build_pipeline(scene, config)
    context = _create_context(scene, config)
    goal_filter = pipeline.goal_filter.with_scene(context.scene)
    return _assemble_pipeline(scene, config, context, goal_filter, pipeline.initial_scene)


def _restore_pipeline(initial_scene: Scene, scene: Scene, config: InferenceConfig) -> Pipeline:
    """Rebuild a pickled pipeline. A goal filter may have taken its scale and origin from the initial scene."""
    if initial_scene is scene:
        return build_pipeline(scene, config)
    initial_pipeline = build_pipeline(initial_scene, replace(config, model=None, tasks=()))
    return rebuild_pipeline(initial_pipeline, scene, config, config.method)


def _create_context(scene: Scene, config: InferenceConfig) -> FilterContext:
    model = config.model
    prior = resolve_goal_prior(scene, model)
    return FilterContext(
        scene=prior.scene,
        agent=config.agent,
        transitions=prior.transitions,
        goal_dynamics=prior.dynamics,
        floor_cost=model.floor if model is not None else None,
        is_paper_preset=config.preset is not None,
        seed=config.seed,
        workers=config.workers,
    )


def _create_goal_filter(context: FilterContext, config: InferenceConfig) -> GoalFilter[Any]:
    spec = METHODS[config.method]
    if context.scene.robot is not None and not spec.supports_robots:
        raise GoalwardError(f"Method {config.method!r} does not support robots. Use auto, gpmp, stein or a baseline.")
    if config.preset is not None and "preset" not in spec.options:
        raise GoalwardError(f"Method {config.method!r} has no `preset`, got {config.preset!r}.")
    keywords = {}
    for name, value in config.method_options:
        if name in spec.options:
            keywords[name] = value
        elif name != "belief_rate":  # a post-processor applies it to any method
            raise GoalwardError(f"Method {config.method!r} has no option `{name}`, got {value!r}.")
    return spec.load_filter_class()(context, **keywords)


def _assemble_pipeline(
    scene: Scene, config: InferenceConfig, context: FilterContext, goal_filter: GoalFilter[Any], initial_scene: Scene
) -> Pipeline:
    task_names = (*(task.name for task in config.tasks), NO_TASK) if config.tasks else ()
    return Pipeline(
        scene=scene,
        config=config,
        motion_filter=MotionFilter(config.agent, scene.state_size),
        goal_filter=goal_filter,
        postprocessors=_create_postprocessors(context, config),
        task_names=task_names,
        rebuild=partial(_restore_pipeline, initial_scene, scene, config),
        initial_scene=initial_scene,
    )


def _create_postprocessors(context: FilterContext, config: InferenceConfig) -> tuple[BeliefPostprocessor[Any], ...]:
    stages: list[BeliefPostprocessor[Any]] = []
    model = config.model
    if model is not None and model.correction is not None and model.correction.method == config.method:
        stages.append(CorrectionFilter(model.correction, model.get_goal_indices(context.scene)))
    if config.tasks and context.scene.robot is not None:
        stages.append(ToolTaskFilter(context, config.tasks))
    elif config.tasks:
        stages.append(TaskFilter(context, config.tasks))
    belief_rate = dict(config.method_options).get("belief_rate")
    if belief_rate is not None and "belief_rate" not in METHODS[config.method].options:
        stages.append(KlBound(context, belief_rate))
    return tuple(stages)
