"""Estimation of the parameters of each level of subgoal inference."""

from goalward.learning.training_data import TrainingData
from goalward.model.subgoal_parameters import LineParameters, SubgoalParameters
from goalward.subgoals.likelihoods.line_em import fit_line_to_convergence


def fit_subgoal_parameters(data: TrainingData, likelihood: str, level_count: int) -> SubgoalParameters:
    """Fit `level_count` levels from the finest up. The subgoals of one level are the samples of the next."""
    scales = _fit_scales(data, level_count)
    lines = []
    if likelihood == "line":
        lines = _fit_line_parameters(data, level_count)
    return SubgoalParameters(scales, data.problem.no_pause_factor, None, lines)


def _fit_scales(data: TrainingData, level_count: int) -> list[float]:
    """Return the typical segment length of each level, in metres."""
    level = data.level
    events = data.events
    scales = [level.scale]
    for level_index in range(1, level_count):
        level, events = data.problem.infer_parent_level(level, events, level_index)
        scales.append(level.scale)
    return scales


def _fit_line_parameters(data: TrainingData, level_count: int) -> list[LineParameters]:
    """Return the parameters of the line likelihood at each level."""
    problem = data.problem
    lines = [fit_line_to_convergence(problem.clean_samples, problem.constraints)]
    level, events = problem.infer_sample_level("line", line_parameters=lines[0])
    for level_index in range(1, level_count):
        lines.append(fit_line_to_convergence(problem.select_event_samples(events)))
        level, events = problem.infer_parent_level(level, events, level_index, lines[-1])
    return lines
