import numpy as np
import polars as pl
import pytest

import goalward as gw


def test_scores_match_worked_example():
    table = pl.DataFrame(
        {"id": "x", "t": [0, 2, 3], "p_a": [0.25, 0.72, 0.1], "p_b": [0.25, 0.18, 0.9], "p_other": [0.5, 0.1, 0]}
    )
    scores = gw.evaluate_goals(table, pl.DataFrame({"id": ["x"], "t_start": [0], "t_end": [4], "goal": ["a"]}))
    assert scores.top1 == pytest.approx(0.5)
    assert scores.brier == pytest.approx((0.5 + 0.08 + 1.62) / 3)
    assert scores.log_loss == pytest.approx(-np.log(0.5 * 0.8 * 0.1) / 3)
    assert scores.calibration_error == pytest.approx((0 + 0.2 + 0.9) / 3)
