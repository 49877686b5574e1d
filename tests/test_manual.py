"""The code, commands and links in the README and in docs/."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

import goalward as gw
from goalward.cli import app
from goalward.io.scenes.geojson import write_geojson

ROOT_DIRECTORY = Path(__file__).parents[1]
PAGES = [ROOT_DIRECTORY / "README.md", *sorted(ROOT_DIRECTORY.glob("docs/*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def extract_commands(page):
    """Return the arguments of each `goalward` command on `page` that needs no cluster."""
    commands = []
    for block in extract_code_blocks(page, "sh"):
        for line in block.splitlines():
            words = shlex.split(line, comments=True)
            if words[:1] == ["goalward"] and "--scheduler" not in words:
                commands.append(words[1:])
    return commands


PAGES_WITH_PYTHON = [page for page in PAGES if extract_code_blocks(page, "python")]
PAGES_WITH_COMMANDS = [page for page in PAGES if extract_commands(page)]


@pytest.mark.parametrize("page", PAGES_WITH_PYTHON, ids=lambda page: page.name)
def test_python_examples_run(page, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT_DIRECTORY / "examples")
    Path("goalward-demo").mkdir()
    write_geojson(scene, "goalward-demo/scene.geojson")
    for example in extract_code_blocks(page, "python"):
        namespace = {}
        exec(example, namespace)
        assert "gw" in namespace


def write_input_files(table, legs):
    """Write the files that the manual's commands read, replacing any that an earlier command wrote."""
    table.write_csv("tracks.csv")
    table.write_parquet("partitioned", partition_by="id")
    table.head(3).select("id", "t").write_csv("moments.csv")
    legs.write_csv("legs.csv")
    legs.write_csv("visits.csv")
    Image.new("L", (220, 140), 255).save("warehouse.png")
    Path("warehouse.yaml").write_text("image: warehouse.png\nresolution: 0.1\norigin: [0, 0, 0]\n")


@pytest.mark.parametrize("page", PAGES_WITH_COMMANDS, ids=lambda page: page.name)
def test_shell_commands_run(page, run_command, scene):
    tracks, legs = gw.simulate(scene, 5, visits=3, rate=2)
    table = tracks.to_table().with_columns(id=pl.col("id").replace("agent1", "17"))
    for arguments in extract_commands(page):
        if page.name != "README.md":  # the README's commands create their scene
            write_geojson(scene, "scene.geojson")
        write_input_files(table, legs)
        status, _, stderr = run_command(*arguments)
        assert status == 0, (arguments, stderr)


def test_reference_lists_every_public_name_and_command():
    reference = (ROOT_DIRECTORY / "docs/reference.md").read_text("utf-8")
    assert [name for name in gw.__all__ if getattr(gw, name) is None] == []
    assert [name for name in gw.__all__ if f"`{name}`" not in reference] == []
    assert [name for name in app.commands if f"`goalward {name}" not in reference] == []


def test_link_targets_exist():
    broken_links = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"]\(([^)#]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken_links == []


def test_ci_runs_readme_test_command():
    readme = (ROOT_DIRECTORY / "README.md").read_text("utf-8")
    (test_command,) = re.findall(r"^.*bin/pytest$", readme, re.MULTILINE)
    assert test_command in (ROOT_DIRECTORY / ".ci/run").read_text()
