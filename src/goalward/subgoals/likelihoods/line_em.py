"""Expectation-maximisation for the line likelihood and its displacement prior (equations 7 to 9 of the paper).

The E step computes the pair marginals Q(i, j). The M step is a regularised maximum-likelihood fit to all segments,
each weighted by Q.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from goalward.model.subgoal_parameters import LineParameters, SegmentParameters
from goalward.subgoals.chain.constraints import SubgoalConstraints
from goalward.subgoals.chain.forward import NodeConstraints
from goalward.subgoals.chain.posterior import Posterior
from goalward.subgoals.chain.protocols import SegmentFactor
from goalward.subgoals.likelihoods.line import LineLikelihood
from goalward.subgoals.preprocessing.samples import Samples
from goalward.subgoals.preprocessing.statistics import compute_norms
from goalward.subgoals.priors import DisplacementPrior
from goalward.support.types import Array

_MIN_RELATIVE_VARIANCE = 1e-6  # of the noise, relative to that of one step


class StoppingRule(NamedTuple):
    """When expectation-maximisation ends."""

    max_iterations: int
    tolerance: float
    """The change in the logarithms of the noise variance and of the duration's standard deviation."""


class LineEmParameters(NamedTuple):
    """The sample sizes, the initial values and the regularisation of the fit."""

    fast_stopping_rule: StoppingRule = StoppingRule(8, 0.2)
    """For `fit_line`."""
    full_stopping_rule: StoppingRule = StoppingRule(30, 0.01)
    """For `fit_line_to_convergence`."""
    excerpt_divisor: int = 4
    """`fit_line` first uses one in this many samples."""
    min_sample_count: int = 256
    """The lower bound on the size of that excerpt."""
    max_sample_count: int = 16_000
    """The upper bound on the size of that excerpt."""
    max_run_length: int = 1000
    """The excerpt consists of contiguous runs of at most this many samples."""
    min_segment_count: int = 10
    """If the excerpt has fewer segments, the fit is repeated on `max_sample_count` samples."""
    full_sample_count: int = 64_000
    """The maximum number of samples that `fit_line_to_convergence` uses."""
    min_pair_probability: float = 1e-3
    """The M step ignores segments with a smaller Q."""
    initial_segment_samples: int = 12
    """The initial typical duration of a segment, in sample intervals."""
    initial_duration_std: float = 2.0
    """The initial standard deviation of a duration, in sample intervals."""
    min_signal_divisor: float = 10
    """After the noise is subtracted, an initial squared displacement is at least its mean divided by this."""
    min_duration_std: float = 0.4
    """In sample intervals. It reflects that a duration is a whole number of them."""
    variance_pseudocount: float = 0.5
    """The weight of the initial displacement variance in the M step, in segments."""
    duration_pseudocount: float = 2.0
    """The weight of the initial duration offset and standard deviation in the M step, in segments."""


LINE_EM_PARAMETERS = LineEmParameters()


def create_line_factors(samples: Samples, parameters: LineParameters) -> list[SegmentFactor]:
    """Return the line likelihood and the displacement prior, in that order."""
    likelihood = LineLikelihood(samples, parameters.residual_variance, parameters.has_noisy_endpoints)
    return [likelihood, DisplacementPrior(samples, parameters.segments)]


def fit_line(samples: Samples, noise_std: float | None = None, has_exact_endpoints: bool = False) -> LineParameters:
    """Fit the parameters approximately, on an excerpt of `samples`.

    Args:
        samples: The tracks.
        noise_std: The standard deviation of the noise in metres, or None to estimate it.
        has_exact_endpoints: Whether the subgoals' samples are known to be exact. Otherwise the evidence decides.
    """
    settings = LINE_EM_PARAMETERS
    sample_count = max(len(samples) // settings.excerpt_divisor, settings.min_sample_count)
    sample_count = min(sample_count, settings.max_sample_count)
    excerpt, _ = samples.take_excerpt(sample_count, math.ceil(sample_count / settings.max_run_length))
    parameters, segment_count = _run_em(excerpt, noise_std, has_exact_endpoints, settings.fast_stopping_rule)
    if segment_count < settings.min_segment_count and sample_count < min(len(samples), settings.max_sample_count):
        excerpt, _ = samples.take_excerpt(settings.max_sample_count, run_count=1)
        parameters, _ = _run_em(excerpt, noise_std, has_exact_endpoints, settings.fast_stopping_rule)
    return parameters


def fit_line_to_convergence(samples: Samples, constraints: SubgoalConstraints | None = None) -> LineParameters:
    """Fit all parameters as `fit_line` does, but on more samples, to a tighter tolerance and under `constraints`."""
    excerpt, _ = samples.take_excerpt(LINE_EM_PARAMETERS.full_sample_count)
    parameters, _ = _run_em(
        excerpt,
        noise_std=None,
        has_exact_endpoints=False,
        stopping_rule=LINE_EM_PARAMETERS.full_stopping_rule,
        constraints=constraints,
    )
    return parameters


def _run_em(
    samples: Samples,
    noise_std: float | None,
    has_exact_endpoints: bool,
    stopping_rule: StoppingRule,
    constraints: SubgoalConstraints | None = None,
) -> tuple[LineParameters, float]:
    """Return the fitted parameters and the expected number of segments."""
    variance, initial_prior = _estimate_initial_parameters(samples)
    min_variance = (
        _MIN_RELATIVE_VARIANCE * initial_prior.displacement_variance / LINE_EM_PARAMETERS.initial_segment_samples**2
    )
    variance = max(variance, min_variance) if noise_std is None else noise_std**2
    node_constraints = NodeConstraints.from_offsets(samples.offsets)
    if constraints is not None:
        constraints.constrain_nodes(node_constraints, samples)

    candidates = [LineParameters(variance, False, initial_prior)]
    for iteration in range(stopping_rule.max_iterations):
        previous, posterior = _select_by_evidence(samples, candidates, node_constraints)
        starts, ends, weights = posterior.compute_pair_marginals(LINE_EM_PARAMETERS.min_pair_probability)
        if not len(weights):
            return previous, 0
        if noise_std is None:
            variance = max(_fit_noise_variance(samples, starts, ends, weights, previous), min_variance)
        prior = _fit_displacement_prior(samples, starts, ends, weights, initial_prior)
        parameters = LineParameters(variance, previous.has_noisy_endpoints, prior)

        variance_change = abs(math.log(variance / previous.residual_variance))
        duration_std_change = abs(math.log(prior.duration_std / previous.segments.duration_std))
        if iteration > 0 and max(variance_change, duration_std_change) < stopping_rule.tolerance:
            break
        candidates = [parameters]
        if not has_exact_endpoints:
            candidates.append(LineParameters(variance, not previous.has_noisy_endpoints, prior))
    return parameters, weights.sum()


def _select_by_evidence(
    samples: Samples, candidates: list[LineParameters], node_constraints: NodeConstraints
) -> tuple[LineParameters, Posterior]:
    """Run the E step for each candidate, and return the one with the highest evidence."""
    posteriors = [
        Posterior(create_line_factors(samples, candidate), samples.offsets, node_constraints)
        for candidate in candidates
    ]
    best_index = np.argmax([posterior.log_evidence.sum() for posterior in posteriors])
    return candidates[best_index], posteriors[best_index]


def _estimate_initial_parameters(samples: Samples) -> tuple[float, SegmentParameters]:
    """Return a noise variance and a displacement prior, from local statistics that need no segmentation."""
    t = samples.t
    positions = samples.positions
    axis_count = samples.axis_count
    tracklet_indices = samples.tracklet_indices
    # The first index of each triple of consecutive samples in one tracklet.
    triples = np.flatnonzero((tracklet_indices[:-2] == tracklet_indices[2:]) & (t[2:] > t[:-2]))
    if not len(triples) or not np.ptp(positions, axis=0).any():
        return 1.0, SegmentParameters(1.0, 1.0, 1.0, 0.0, 1.0)

    triple_durations = t[triples + 2] - t[triples]
    fractions = ((t[triples + 1] - t[triples]) / triple_durations)[:, None]
    interpolated = fractions * (positions[triples + 2] - positions[triples])
    squared_residuals = compute_norms(positions[triples + 1] - positions[triples] - interpolated) ** 2
    # The median is robust to corners. A midpoint residual has 1.5 times the noise variance, and the last factor is
    # the Wilson-Hilferty ratio of a chi-square's median to its mean.
    variance = np.median(squared_residuals) / (1.5 * axis_count * (1 - 2 / (9 * axis_count)) ** 3)
    sample_interval = float(np.median(triple_durations)) / 2

    step_length = _estimate_step_length(samples, variance)
    displacement_variance = (LINE_EM_PARAMETERS.initial_segment_samples * step_length) ** 2 / axis_count
    duration_std = LINE_EM_PARAMETERS.initial_duration_std
    return float(variance), SegmentParameters(
        displacement_variance, sample_interval, 1 / step_length, 0.0, duration_std
    )


def _estimate_step_length(samples: Samples, noise_variance: float) -> float:
    """Return the noise-free distance per sample interval, from displacements over several samples, or else 1."""
    lag = int(min(LINE_EM_PARAMETERS.initial_segment_samples // 2, np.diff(samples.offsets).max() - 1))
    tracklet_indices = samples.tracklet_indices
    starts = np.flatnonzero(tracklet_indices[:-lag] == tracklet_indices[lag:])
    squared_lengths = compute_norms(samples.positions[starts + lag] - samples.positions[starts]) ** 2
    squared_length = np.median(squared_lengths) - 2 * samples.axis_count * noise_variance
    min_squared_length = squared_lengths.mean() / LINE_EM_PARAMETERS.min_signal_divisor
    return math.sqrt(max(squared_length, min_squared_length)) / lag or 1.0


def _fit_noise_variance(
    samples: Samples, starts: Array, ends: Array, weights: Array, previous: LineParameters
) -> float:
    """Return the M step's noise variance (equation 8), with the previous value as one pseudo-observation."""
    likelihood = LineLikelihood(samples, previous.residual_variance, previous.has_noisy_endpoints)
    squared_error = weights @ likelihood.compute_squared_errors(starts, ends)
    observation_count = weights @ (ends - starts - 1) * samples.axis_count
    return float(squared_error + previous.residual_variance) / (observation_count + 1)


def _fit_displacement_prior(
    samples: Samples, starts: Array, ends: Array, weights: Array, initial: SegmentParameters
) -> SegmentParameters:
    """Return the M step's prior (equation 9), with a ridge regression of duration on length toward `initial`."""
    settings = LINE_EM_PARAMETERS
    lengths = compute_norms(samples.positions[ends] - samples.positions[starts])
    interval_counts = (samples.t[ends] - samples.t[starts]) / initial.sample_interval
    segment_count = weights.sum()
    squared_displacement = (
        weights @ lengths**2 / samples.axis_count + settings.variance_pseudocount * initial.displacement_variance
    )
    variance = squared_displacement / (segment_count + settings.variance_pseudocount)

    # The slope is relative to the initial one, so the prior mean of (slope, offset) is (1, 0).
    design = np.column_stack([lengths * initial.intervals_per_length, np.ones(len(lengths))])
    weighted_design = design.T * weights
    prior_precision = np.diag([1.0, settings.duration_pseudocount])
    slope, offset = np.linalg.solve(
        weighted_design @ design + prior_precision, weighted_design @ interval_counts + prior_precision[0]
    )
    residuals = interval_counts - design @ (slope, offset)
    squared_residual = weights @ residuals**2 + settings.duration_pseudocount * initial.duration_std**2
    duration_std = math.sqrt(squared_residual / (segment_count + settings.duration_pseudocount))
    return replace(
        initial,
        displacement_variance=float(variance),
        intervals_per_length=float(slope * initial.intervals_per_length),
        extra_intervals=float(offset),
        duration_std=max(duration_std, settings.min_duration_std),
    )
