"""Scores that several accuracy jobs report."""

import polars as pl

import goalward as gw

# Row indices of the forecast steps at which coverage is reported. A step is 0.4 s.
_COVERAGE_STEP_INDICES = {"1600ms": 3, "4800ms": 11}


def score_goals(recording, **options):
    """Infer the goals of a `LabelledRecording` with these options, and score them against its legs."""
    beliefs = gw.infer_goals(recording.scene, recording.tracks, **options)
    return gw.evaluate_goals(beliefs, recording.legs)


def score_forecasts(scene, tracks, queries, model=None):
    """Return the displacement errors in metres, and the coverage of the 50% and 90% regions."""
    scores = gw.evaluate_forecasts(scene, tracks, at=queries, model=model)
    figures = {
        "forecast_count": scores["forecasts"][0],
        "average_error": scores["error"].mean(),
        "final_error": scores["error"][-1],
        "best_of_20_average_error": scores["best_of_20"].mean(),
        "best_of_20_final_error": scores["best_of_20"][-1],
    }
    for percentage in (50, 90):
        for label, step_index in _COVERAGE_STEP_INDICES.items():
            figures[f"coverage_{percentage}_at_{label}"] = scores[f"in_{percentage}"][step_index]
    return figures


def score_subgoals(subgoals, visits, slack=1.0):
    """Return the scores of the hierarchy level with the highest F1. `slack` is in seconds."""
    level_scores = [
        gw.evaluate_subgoals(subgoals.events.filter(pl.col("level") == level), visits, subgoals.tracks, slack)
        for level in range(1, len(subgoals.scales) + 1)
    ]
    return max(level_scores, key=lambda scores: scores.f1)
