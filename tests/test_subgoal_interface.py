"""The options and the result of `infer_subgoals`, its metrics, and its commands."""

import copy
import dataclasses
import io
import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shapely
from subgoal_helpers import generate_walk

import goalward as gw
from goalward.subgoals.infer import infer_partition_subgoals
from goalward.subgoals.online import infer_recent_subgoals
from goalward.subgoals.options import SubgoalConfig, SubgoalOptions


@pytest.fixture(scope="module")
def tracks():
    t, positions = generate_walk(rate=2)
    return gw.Tracks(t=t, positions=positions)


@pytest.fixture
def zigzag_command(run_command):
    """The `run_command` fixture, in a directory that contains tracks.csv and its true visits.csv."""
    arguments = ["--generator", "zigzag", "-n", 20, "--noise", 0.1, "-o", "tracks.csv", "--truth", "visits.csv"]
    status, _, _ = run_command("simulate", *arguments)
    assert status == 0
    return run_command


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "curve"}, "`likelihood` must be one of 'path', 'line', 'maxent', got 'curve'"),
        ({"preset": "book"}, "`preset` must be"),
        ({"levels": 13}, "`levels` must be an integer from 1 to 12, got 13"),
        ({"scale": -1}, "`scale` must be greater than 0, got -1"),
        ({"likelihood": "line", "noise": 0}, "`noise` must be greater than 0, got 0"),
        ({"max_gap": 0}, "`max_gap` must be greater than 0, got 0"),
        ({"prune": 0.1}, "`prune` must be from 0 to 1e-06, got 0.1"),
        ({"noise": 1}, "`noise` requires `likelihood='line'`"),
        ({"noise": 1, "likelihood": lambda positions, start, end: 0}, "`noise` requires .*got 'custom'"),
        ({"min_probability": 50}, "`min_probability` must be from 0 to 1, got 50"),
        ({"min_probability": np.nan}, "`min_probability` must be from 0 to 1, got nan"),
        ({"min_probability": "0.5"}, "`min_probability` must be a number, got str"),
        ({"prior": np.zeros((2, 2))}, "`prior` requires `likelihood='line'`"),
        ({"preset": "paper", "scale": 1}, "`scale` requires `likelihood='path'`"),
    ],
)
def test_invalid_option_is_rejected(tracks, options, message):
    with pytest.raises(gw.GoalwardError, match=message):
        gw.infer_subgoals(tracks, **options)


@pytest.mark.parametrize("count", [-1, 2.5])
def test_invalid_draw_count_is_rejected(tracks, count):
    with pytest.raises(gw.GoalwardError, match=f"`count` must be an integer of at least 0, got {count}"):
        gw.infer_subgoals(tracks).draw(count)


@pytest.mark.parametrize("infer", [gw.infer_subgoals, infer_partition_subgoals])
def test_misspelt_option_is_rejected(tracks, infer):
    with pytest.raises(TypeError, match="level"):
        infer(tracks, level=2)


def test_option_types_list_every_keyword():
    keywords = set(gw.infer_subgoals.__kwdefaults__)
    assert SubgoalOptions.__optional_keys__ == keywords
    assert {field.name for field in dataclasses.fields(SubgoalConfig)} == keywords


def test_partition_inference_skips_only_the_floor_validation(tracks):
    assert infer_partition_subgoals(tracks, levels=2).events.equals(gw.infer_subgoals(tracks, levels=2).events)
    distant_scene = gw.Scene(floor=shapely.box(100, 100, 110, 110))
    with pytest.raises(gw.GoalwardError):
        gw.infer_subgoals(tracks, distant_scene)
    assert len(infer_partition_subgoals(tracks, distant_scene).marginals) == len(tracks.t)


@pytest.mark.parametrize(
    "likelihood",
    ["path", "line", "maxent", pytest.param(lambda positions, start, end: -((end - start - 9) ** 2), id="custom")],
)
def test_result_survives_deep_copying_and_pickling(tracks, likelihood):
    original = gw.infer_subgoals(tracks, gw.Scene({"post": (10, 1)}), likelihood=likelihood, levels=2)
    for duplicate in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
        assert not duplicate.events.is_empty()
        for member in ("events", "marginals", "best", "evidence"):
            assert getattr(duplicate, member).equals(getattr(original, member))
        assert duplicate.pairs().equals(original.pairs())
        assert duplicate.draw(3, seed=1).equals(original.draw(3, seed=1))
        assert duplicate.scales == original.scales
        assert duplicate.scales is not original.scales


def test_scores_match_a_worked_example():
    tracks = gw.Tracks(id="a", t=np.arange(100), x=np.arange(100), y=0)
    events = pl.DataFrame({"id": "a", "t": [1, 20, 21, 50, 70], "probability": [1.0, 1, 1, 0.4, 1.0]})
    visits = pl.DataFrame({"id": "a", "t_start": [0, 19, 50], "t_end": [5, 20, 50]})
    expected = {"visits": 2, "precision": 1 / 3, "recall": 0.5, "f1": 0.4}
    assert vars(gw.evaluate_subgoals(events, visits, tracks)) == expected


def test_subgoals_command_writes_each_format(zigzag_command):
    for output_path in ("events.csv", "events.parquet", "events.geojson"):
        arguments = ["--likelihood", "line", "--levels", 2, "-o", output_path, "--plot", "events.png"]
        status, _, _ = zigzag_command("subgoals", "tracks.csv", *arguments)
        assert status == 0
    events = pl.read_csv("events.csv")
    assert events.columns == ["id", "t", "x", "y", "probability", "level", "t_start", "t_end", "pause"]
    expected = gw.infer_subgoals(gw.read_tracks("tracks.csv"), likelihood="line", levels=2).events
    np.testing.assert_allclose(events.drop("id"), expected.drop("id"), atol=1e-5)
    assert events.equals(pl.read_parquet("events.parquet"))
    first_feature = json.loads(Path("events.geojson").read_text())["features"][0]
    assert first_feature["geometry"]["coordinates"] == [events["x"][0], events["y"][0]]
    assert Path("events.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_command_scores_the_events(zigzag_command):
    arguments = ["tracks.csv", "visits.csv", "--likelihood", "line", "-o", "scores.csv"]
    status, _, _ = zigzag_command("evaluate", "subgoals", *arguments)
    assert status == 0
    assert pl.read_csv("scores.csv")["f1"].item() > 0.9


def test_online_flag_writes_the_observer_probabilities(zigzag_command):
    _, output, _ = zigzag_command("subgoals", "tracks.csv", "--online")
    assert output.startswith("id,t,probability\nzigzag1,0,0")
    tracks = gw.read_tracks("tracks.csv")
    expected = infer_recent_subgoals(tracks, gw.infer_subgoals(tracks).scales[0])["probability"]
    assert expected.max() > 0.5
    np.testing.assert_allclose(pl.read_csv(io.StringIO(output))["probability"], expected, atol=1e-5)


def test_contradictory_constraints_fail_the_command(zigzag_command):
    status, _, messages = zigzag_command("subgoals", "tracks.csv", "--known", "visits.csv", "--excluded", "visits.csv")
    assert status != 0
    assert "--known and --excluded contradict" in messages
