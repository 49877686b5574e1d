"""Metrics of goal beliefs against legs with known goals."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl

from goalward.evaluate.parameters import EVALUATION_PARAMETERS
from goalward.inference.config import InferenceOptions
from goalward.inference.offline import infer_goals
from goalward.inputs import coerce_table_argument
from goalward.scene import Scene
from goalward.support.arguments import validate_argument_types
from goalward.support.errors import GoalwardError, InvalidParameterError, logger
from goalward.support.results import Result
from goalward.support.text import format_count, join_quoted
from goalward.support.types import Array
from goalward.tracks import Tracks

_PROBABILITY_OFFSET = 1e-12  # makes a belief that is entirely in `other` uniform over the named goals
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class GoalScores(Result):
    """Means over the scored times of every leg. The belief p is renormalised over the named goals.

    Args:
        legs: The number of legs that were scored.
        top1: The accuracy of the most probable goal. A tie between n goals that include the true one counts 1 / n.
        brier: The Brier score, sum over goals g of (p(g) - [g is the true goal])².
        log_loss: -log p(true goal), in nats.
        calibration_error: The expected calibration error: |predicted_probability - accuracy|, averaged over the rows
            of `reliability` with the weights `count`.
        reliability: One row per non-empty bin of the highest probability, out of ten, with the columns `count`,
            `predicted_probability` (its mean) and `accuracy`.
    """

    legs: int
    top1: float
    brier: float
    log_loss: float
    calibration_error: float
    reliability: pl.DataFrame

    def to_table(self) -> pl.DataFrame:
        """Return one row with every score except `reliability`."""
        return pl.DataFrame({name: value for name, value in vars(self).items() if name != "reliability"})


@validate_argument_types
def evaluate_goals(
    beliefs: pl.DataFrame | Any,
    legs: pl.DataFrame | Any,
    fractions: Sequence[float] = EVALUATION_PARAMETERS.leg_fractions,
) -> GoalScores:
    """Score goal beliefs against the true goals.

    Args:
        beliefs: A table from `infer_goals`, with numeric times.
        legs: The true goals, with the columns id, t_start, t_end and goal. Times are on the clock of `beliefs`.
        fractions: The fractions of each leg's duration at which the latest belief is scored.

    Returns:
        The accuracy, Brier score, log loss and calibration.
    """
    if not len(fractions) or not all(isinstance(fraction, Real) for fraction in fractions):
        raise InvalidParameterError("fractions", fractions, "a list of numbers")
    beliefs = coerce_table_argument("beliefs", beliefs, ["id"], ["t"])
    legs = coerce_table_argument("legs", legs, ["id", "goal"], ["t_start", "t_end"])
    leg_beliefs = select_leg_beliefs(beliefs, legs, fractions)
    goal_columns = [column for column in beliefs.columns if column.startswith("p_") and column != "p_other"]
    goal_names = [column.removeprefix("p_") for column in goal_columns]
    unknown_names = sorted(set(leg_beliefs["goal"]) - set(goal_names))
    if unknown_names:
        raise GoalwardError(
            f"The legs name the goals {join_quoted(unknown_names)}, but the scene has only {join_quoted(goal_names)}."
        )
    probabilities = np.column_stack([leg_beliefs[column] for column in goal_columns]) + _PROBABILITY_OFFSET
    probabilities /= probabilities.sum(1, keepdims=True)
    is_true_goal = leg_beliefs["goal"].to_numpy()[:, None] == np.array(goal_names, object)

    max_probabilities = probabilities.max(1)
    is_most_probable = probabilities >= max_probabilities[:, None] - _TIE_TOLERANCE
    accuracies = (is_most_probable & is_true_goal).sum(1) / is_most_probable.sum(1)
    true_probabilities = probabilities[is_true_goal].clip(EVALUATION_PARAMETERS.min_true_probability)
    reliability = _compute_reliability(max_probabilities, accuracies)
    calibration_errors = (reliability["predicted_probability"] - reliability["accuracy"]).abs()
    return GoalScores(
        legs=len(leg_beliefs) // len(fractions),
        top1=float(accuracies.mean()),
        brier=float(((probabilities - is_true_goal) ** 2).sum(1).mean()),
        log_loss=float(-np.log(true_probabilities).mean()),
        calibration_error=float(np.average(calibration_errors, weights=reliability["count"])),
        reliability=reliability,
    )


def select_leg_beliefs(
    beliefs: pl.DataFrame, legs: pl.DataFrame, fractions: Sequence[float] = EVALUATION_PARAMETERS.leg_fractions
) -> pl.DataFrame:
    """Return the latest belief at each of `fractions` of each leg, with the leg's row index `leg` and its `goal`."""
    beliefs = beliefs.with_columns(pl.col("id").cast(pl.String), pl.col("t").cast(pl.Float64))
    beliefs = beliefs.sort("t", maintain_order=True)
    legs = legs.select(pl.col("id", "goal").cast(pl.String), "t_start", "t_end").with_row_index("leg")

    track_ranges = beliefs.group_by("id").agg(track_start=pl.col("t").min(), track_end=pl.col("t").max())
    matched_legs = legs.join(track_ranges, "id").filter(
        pl.col("t_end") >= pl.col("track_start"), pl.col("t_start") <= pl.col("track_end")
    )
    if matched_legs.is_empty():
        raise GoalwardError("No leg matches a track. Legs need the tracks' ids, and times on the tracks' clock.")
    if len(matched_legs) < len(legs):
        logger.warning(f"Skipped {format_count(len(legs) - len(matched_legs), 'leg')} with no samples.")

    duration = pl.col("t_end") - pl.col("t_start")
    queries = []
    for fraction in fractions:
        query_time = pl.col("t_start") + duration * fraction + EVALUATION_PARAMETERS.time_tolerance
        queries.append(matched_legs.select("leg", "id", "goal", t=pl.max_horizontal(query_time, "track_start")))
    return pl.concat(queries).sort("t").join_asof(beliefs, on="t", by="id", check_sortedness=False)


def compare_methods(
    scene: Scene, tracks: Tracks, legs: pl.DataFrame, methods: Sequence[str], **options: Unpack[InferenceOptions]
) -> pl.DataFrame:
    """Return one row of scores per method. The times of `legs` are in seconds, and `options` go to `infer_goals`."""
    tracks = tracks.select_timed_tracks()
    rows = []
    for method in methods:
        options["method"] = method
        beliefs = infer_goals(scene, tracks, **options)
        scores = evaluate_goals(beliefs.with_columns(t=tracks.t), legs)
        rows.append(scores.to_table().select(pl.lit(method).alias("method"), pl.all()))
    return pl.concat(rows)


def _compute_reliability(predicted_probabilities: Array, accuracies: Array) -> pl.DataFrame:
    bin_count = EVALUATION_PARAMETERS.reliability_bin_count
    bins = np.minimum(predicted_probabilities * bin_count, bin_count - 1).astype(int)
    table = pl.DataFrame({"bin": bins, "predicted_probability": predicted_probabilities, "accuracy": accuracies})
    means = table.group_by("bin").agg(pl.len().alias("count"), pl.col("predicted_probability", "accuracy").mean())
    return means.sort("bin").drop("bin")
