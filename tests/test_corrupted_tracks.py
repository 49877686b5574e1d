"""Recordings with outliers, missing rows, duplicates or wrong units: their diagnosis and their effect on accuracy."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import goalward as gw
from goalward.io.scenes.geojson import write_geojson


@pytest.fixture(scope="module")
def table(simulation):
    return simulation.tracks.select(simulation.tracks.ids[:6]).to_table()


def test_check_reports_dropped_samples(run_command, table):
    corrupted_x = table["x"].clone().scatter(50, 60.0).scatter(80, None)
    corrupted_table = table.with_columns(corrupted_x)
    pl.concat([corrupted_table, corrupted_table[100:103]]).write_csv("corrupted.csv")
    status, output, _ = run_command("check", "corrupted.csv")
    assert status == 0
    for expected_text in (
        "6 tracks",
        "10 samples a second",
        "1 row with no position",
        "3 repeated times",
        "1 spike",
        "No problems",
    ):
        assert expected_text in output
    assert Path("goalward-check.png").stat().st_size > 10_000


def test_check_reports_wrong_units(run_command, scene, table):
    write_geojson(scene, "scene.geojson")
    table.with_columns(pl.col("x", "y") * 1000).write_csv("mm.csv")
    _, output, _ = run_command("check", "scene.geojson", "mm.csv", "-o", "wrong.svg")
    assert "off the floor" in output
    assert "tracks move at about" in output

    Path("goalward-check.png").write_text("existing file")
    _, output, _ = run_command("check", "mm.csv", "--scene", "scene.geojson", "--units", "mm")
    assert "No problems" in output
    assert Path("goalward-check.png").read_text() == "existing file"
    assert Path("goalward-check-2.png").exists()


def test_accuracy_is_robust_to_outliers_gaps_duplicates_and_row_order(scene, simulation):
    rng = np.random.default_rng(0)
    table = simulation.tracks.to_table()
    outlier_offsets = (rng.random(len(table)) < 0.02) * 30.0
    is_retained = rng.random(len(table)) > 0.05
    table = table.with_columns(pl.col("x") + outlier_offsets).filter(is_retained)
    table = pl.concat([table, table.sample(fraction=0.05, seed=1)])
    corrupted_tracks = gw.Tracks(table.sample(fraction=1, shuffle=True, seed=2))

    reference_brier = gw.evaluate_goals(gw.infer_goals(scene, simulation.tracks), simulation.legs).brier
    corrupted_brier = gw.evaluate_goals(gw.infer_goals(scene, corrupted_tracks), simulation.legs).brier
    assert corrupted_brier < reference_brier + 0.01

    reference_events = gw.infer_subgoals(simulation.tracks, scene).events.filter(pl.col("probability") > 0.5)
    corrupted_events = gw.infer_subgoals(corrupted_tracks, scene).events
    assert gw.evaluate_subgoals(corrupted_events, reference_events, corrupted_tracks).f1 > 0.9
