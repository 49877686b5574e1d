"""The library names Python parameters in its messages, and the command line prints them as flags."""

import ast
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import goalward as gw
from goalward.cli import app
from goalward.cli.flags import FlagRewriter

PACKAGE_DIRECTORY = Path(gw.__file__).parent
FLAG_PATTERN = re.compile(r"(?<![\w-])--[a-z]|\s-[on]\b")
SHELL_COMMAND_PATTERN = re.compile(r"`goalward [^`]*`")


@pytest.mark.parametrize(
    ("command_name", "message", "expected"),
    [
        ("infer", "Pass `rate` or `scene_units`.", "Pass --rate or --scene-units."),
        ("infer", "`agent='hand'`", "--agent hand"),
        ("infer", "`ignore_times=True`", "--ignore-times"),
        ("infer", "`columns={'id': 'a+b', 't': 'clock'}`", "--columns id=a+b,t=clock"),
        ("infer", "`columns={'id': 'first name'}`", "--columns 'id=first name'"),
        ("infer", "`columns={'x': NAME}`", "--columns x=NAME"),
        ("infer", "`law=PathLaw(steps=30)`", "--steps 30"),
        ("infer", "`PathLaw(steps=...)`", "--steps"),
        ("infer", "`agent.cell`", "--cell"),
        ("subgoals", "`places=False`", "--no-places"),
        ("simulate", "`count`", "--count"),
        ("simulate", "`start=(1, -2)`", "--start 1,-2"),
        ("fit", "`layers`", "--layer"),
    ],
)
def test_parameter_is_rewritten_as_flag(command_name, message, expected):
    assert FlagRewriter(app.commands[command_name]).rewrite(message) == expected


@pytest.mark.parametrize(
    "message",
    ["`goalward fit`", "`horizon`", "`origin`", "`rate=None`", "`fit()`", "`PathLaw(noise=1)`", "`a: [b]`", "rate `"],
)
def test_text_without_flag_is_unchanged(message):
    assert FlagRewriter(app.commands["infer"]).rewrite(message) == message


def list_flag_spellings(source):
    """Return the string literals in `source` that contain a flag outside a complete shell command."""
    constants = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    strings = [constant for constant in constants if isinstance(constant, str)]
    return [string for string in strings if FLAG_PATTERN.search(SHELL_COMMAND_PATTERN.sub("", string))]


def test_library_spells_no_flag():
    assert list_flag_spellings('f"{count} rows. Increase --step."') == [" rows. Increase --step."]
    spellings = [
        (path.name, string)
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if path.relative_to(PACKAGE_DIRECTORY).parts[0] != "cli"
        for string in list_flag_spellings(path.read_text("utf-8"))
    ]
    assert spellings == []


@pytest.fixture
def hand_files(run_command):
    """Write a table-top scene and tracks on it, which are too small for the default agent."""
    Path("goals.csv").write_text("name,x,y,radius\ncup,0.4,0,0.02\npen,0,0.4,0.02\n")
    times = np.arange(60) / 60
    pl.DataFrame({"id": "hand", "t": times, "x": 0.4 * times, "y": 0.0}).write_csv("tracks.csv")


def test_error_has_parameter_in_library_and_flag_in_command(run_command, hand_files):
    with pytest.raises(gw.GoalwardError, match="`agent='hand'`"):
        gw.infer_goals(gw.read_scene("goals.csv"), gw.read_tracks("tracks.csv"))
    status, _, stderr = run_command("infer", "goals.csv", "tracks.csv")
    assert status == 1
    assert "--agent hand" in stderr


def test_check_prints_flags(run_command, hand_files):
    _, stdout, _ = run_command("check", "goals.csv", "tracks.csv")
    assert "--agent hand" in stdout


def test_report_has_flags_in_log_and_page(run_command, simulation):
    table = simulation.tracks.select(["agent1", "agent2", "agent3"]).to_table()
    table.with_columns(pl.col("x", "y") * 20).write_csv("fast.csv")  # the report scales its agent, and says so
    status, _, stderr = run_command("report", "fast.csv", "-o", "report.html")
    assert status == 0, stderr
    for text in (stderr, Path("report.html").read_text("utf-8")):
        assert "--agent" in text
        assert "`agent`" not in text


def test_stream_error_response_has_flags(run_command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"t": 0, "x": 1, "y": 1}\n')))
    _, stdout, _ = run_command("stream", "--forecast", "--horizon", 1e6)
    assert "--step" in json.loads(stdout)["error"]
