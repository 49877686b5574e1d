"""Model files on the command line."""

import io
from pathlib import Path

import polars as pl
import pytest
import shapely

import goalward as gw
from goalward.io.scenes.geojson import write_geojson

MODEL_PATH = Path(__file__).parent / "models" / "version-2.json"


def test_fitted_model_is_accepted_by_every_command(run_command, scene, simulation, monkeypatch):
    simulation.tracks.to_table().write_csv("tracks.csv")
    status, stdout, stderr = run_command(
        "fit", "tracks.csv", "-o", "m.json", "--places", "p.geojson", "--visits", "v.csv"
    )
    assert status == 0, stderr
    assert "held-out log likelihood of the goal" in stdout
    assert "Learning the floor" in stderr
    goal_names = gw.read_scene("p.geojson").names
    assert set(pl.read_csv("v.csv")["goal"]) == set(goal_names)

    pl.DataFrame({"id": "agent1", "t": [2.0]}).write_csv("at.csv")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"t": 0, "x": 3, "y": 3}\n')))
    expected_outputs = {
        ("infer", "p.geojson", "tracks.csv"): f"p_{goal_names[0]}",
        ("forecast", "tracks.csv", "--at", "at.csv"): "ahead",
        ("subgoals", "tracks.csv"): "probability",
        ("stream",): f"p_{goal_names[0]}",
        ("simulate", "-n", 2): "agent2",
    }
    for arguments, expected_output in expected_outputs.items():
        status, stdout, stderr = run_command(*arguments, "--model", "m.json")
        assert status == 0, stderr
        assert expected_output in stdout

    write_geojson(scene, "scene.geojson")
    status, _, stderr = run_command("infer", "scene.geojson", "tracks.csv", "--model", "m.json")
    assert status == 1
    assert "another scene" in stderr
    status, _, stderr = run_command("infer", "p.geojson", "tracks.csv", "--model", "m.json", "-o", "m.json")
    assert status == 1
    assert "would replace" in stderr


def test_fit_reads_layers_labels_and_tasks_from_files(run_command, scene, simulation):
    simulation.tracks.to_table().write_csv("tracks.csv")
    simulation.legs.head(5).write_csv("legs.csv")
    write_geojson(scene, "scene.geojson")
    write_geojson(gw.Scene(floor=shapely.box(0, 0, 5, 5)), "carpet.geojson")
    Path("tasks.yaml").write_text("lunch: [desk, cafe]\n")
    options = "--labels", "legs.csv", "--layer", "carpet.geojson", "--tasks", "tasks.yaml"
    status, stdout, stderr = run_command("fit", "tracks.csv", "--scene", "scene.geojson", "-o", "m.json", *options)
    assert status == 0, stderr
    assert "carpet" in stdout
    for option in (("--model", "m.json"), ("--tasks", "tasks.yaml")):
        _, stdout, _ = run_command("infer", "scene.geojson", "tracks.csv", *option)
        assert stdout.splitlines()[0].endswith("task_lunch,task_none")


def test_interrupted_fit_leaves_the_existing_model_file_intact(run_command, simulation, monkeypatch):
    simulation.tracks.select(simulation.tracks.ids[:3]).to_table().write_csv("tracks.csv")
    Path("m.json").write_bytes(MODEL_PATH.read_bytes())

    def write_partially(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    status, _, _ = run_command("fit", "tracks.csv", "-o", "m.json")
    assert status == 130
    assert Path("m.json").read_bytes() == MODEL_PATH.read_bytes()
    assert sorted(path.name for path in Path().iterdir()) == ["m.json", "tracks.csv"]
    assert gw.load_model("m.json").measurement_std == pytest.approx(0.036, abs=1e-3)
