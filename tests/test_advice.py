"""Every option that a message recommends exists on the command that prints it."""

import ast
import json
import re
from pathlib import Path

import click
import pytest

import goalward as gw
from goalward.cli import app
from goalward.cli.advice import BACKTICKED
from goalward.cli.flags import FlagRewriter, list_commands

PACKAGE_DIRECTORY = Path(gw.__file__).parent
FLAG_PATTERN = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)")
SHELL_COMMAND_PATTERN = re.compile(r"`goalward ([^`]*)`")


def list_messages(path):
    """Return the string literals of a module, except its docstrings, with "0" for each formatted value."""
    tree = ast.parse(path.read_text("utf-8"))
    skipped_nodes = set()
    messages = []
    for node in ast.walk(tree):
        if node in skipped_nodes:
            continue
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            skipped_nodes.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            skipped_nodes.update(node.values)
            messages.append("".join(part.value if isinstance(part, ast.Constant) else "0" for part in node.values))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            messages.append(node.value)
    return messages


@pytest.fixture(scope="module")
def library_messages():
    paths = [path for path in PACKAGE_DIRECTORY.rglob("*.py") if path.parent.name != "cli"]
    return [message for path in paths for message in list_messages(path) if "`" in message]


def get_flags(command):
    return {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}


def create_rewriter(command):
    with click.Context(app):
        return FlagRewriter(command)


@pytest.mark.parametrize("command", list_commands(app), ids=lambda command: command.name)
def test_library_messages_recommend_only_options_of_command(command, library_messages):
    rewriter = create_rewriter(command)
    for message in library_messages:
        text = SHELL_COMMAND_PATTERN.sub("", rewriter.rewrite(message))
        assert set(FLAG_PATTERN.findall(text)) <= get_flags(command), message
        _, *remedies = re.split(r"\. (?!`)|; ", text)
        assert not any(map(rewriter.is_unavailable, BACKTICKED.findall(" ".join(remedies)))), text


def test_messages_of_command_modules_recommend_only_their_options():
    for name, command in app.commands.items():
        flags = set().union(*map(get_flags, list_commands(command)))
        for message in list_messages(PACKAGE_DIRECTORY / "cli" / f"{name}.py"):
            is_message = message.endswith(".") and "for --model" not in message
            if is_message:
                assert set(FLAG_PATTERN.findall(message)) <= flags, message


def test_recommended_shell_commands_exist(library_messages):
    command_lines = [line for message in library_messages for line in SHELL_COMMAND_PATTERN.findall(message)]
    assert command_lines
    for line in command_lines:
        command = app.commands[line.split()[0]]
        assert set(FLAG_PATTERN.findall(line)) <= get_flags(command), line


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Too large: 2.5 km. Increase `step`. Pass `units`.", "Too large: 2.5 km. Pass --units."),
        ("Too far. If it is wrong, pass `crs`, `units` or `homography`.", "Too far. If it is wrong, pass --units."),
        ("Too far. If it is wrong, pass `crs` or `homography`.", "Too far."),
        ("Too far. Add a floor, or pass `method='open'`.", "Too far. Add a floor."),
        ("Too many. Choose times with `at`, or decrease `count`.", "Too many. Decrease --count."),
        ("Too far. Name it, as in `columns={'id': 'a'}`.", "Too far."),
        ("The scene is in metres; see `scene_units`.", "The scene is in metres."),
        ("`step` must be positive.\nPass `spheres`.", "`step` must be positive.\nPass `spheres`."),
    ],
)
def test_remedy_with_option_of_another_command_is_removed(message, expected):
    assert (
        create_rewriter(click.Command("test", params=[click.Option(["--units"]), click.Option(["--count"])])).rewrite(
            message
        )
        == expected
    )


@pytest.mark.parametrize(
    ("arguments", "expected_flags"),
    [
        ("infer scene.geojson tracks.csv", {"--units", "--crs", "--homography", "--method"}),
        ("check scene.geojson tracks.csv", {"--units", "--crs", "--homography"}),
    ],
)
def test_running_command_recommends_only_its_options(run_command, arguments, expected_flags):
    obstacle = {"type": "Polygon", "coordinates": [[[0, 0], [2, 0], [2, 2], [0, 0]]]}
    goal = {"type": "Point", "coordinates": [9, 9]}
    features = [
        {"type": "Feature", "geometry": obstacle, "properties": {"role": "obstacle"}},
        {"type": "Feature", "geometry": goal, "properties": {"role": "goal", "name": "door", "radius": 1}},
    ]
    Path("scene.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    Path("tracks.csv").write_text("id,t,x,y\n" + "".join(f"a,{t},{t + 1000},1\n" for t in range(20)))
    _, stdout, stderr = run_command(*arguments.split())
    text = SHELL_COMMAND_PATTERN.sub("", stdout + stderr)
    assert "`" not in text
    assert set(FLAG_PATTERN.findall(text)) == expected_flags
