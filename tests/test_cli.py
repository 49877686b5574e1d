"""The commands' outputs, error messages and protection of input files."""

import io
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from PIL import Image
from polars.testing import assert_frame_equal

import goalward as gw
from goalward.io.scenes.geojson import write_geojson


@pytest.fixture
def input_files(run_command, scene, simulation):
    write_geojson(scene, "scene.geojson")
    simulation.tracks.to_table().write_csv("tracks.csv")
    simulation.legs.write_csv("legs.csv")


def test_demo_writes_report_and_replaces_no_file(run_command):
    status, stdout, _ = run_command("demo")
    assert status == 0
    assert "cost-difference" in stdout
    report_path = Path("goalward-demo/report.html")
    assert "Goalward demo" in report_path.read_text()

    _, *suggested_arguments = stdout.splitlines()[-1].split()
    assert run_command(*suggested_arguments)[0] == 0
    assert "<title>tracks.csv" in Path("goalward-report.html").read_text()

    report_path.write_text("unchanged")
    status, _, stderr = run_command("demo", "-o", "goalward-demo")
    assert status == 1
    assert "replaces no file" in stderr
    assert report_path.read_text() == "unchanged"


def test_infer_output_equals_library_result(run_command, input_files, scene, simulation):
    expected = gw.infer_goals(scene, simulation.tracks)
    _, stdout, _ = run_command("infer", "scene.geojson", "tracks.csv")
    assert_frame_equal(pl.read_csv(io.StringIO(stdout)), expected)

    assert run_command("infer", "scene.geojson", "tracks.csv", "-o", "beliefs.parquet", "--plot", "beliefs.svg")[0] == 0
    assert_frame_equal(pl.read_parquet("beliefs.parquet"), expected)
    assert "<svg" in Path("beliefs.svg").read_text()


def test_ids_and_times_are_preserved_and_formulas_are_escaped(run_command, input_files):
    Path("unusual.csv").write_text("id,t,x,y\n007,0.50,3,3\n-1,1e0,3,3\n=1+1,2,3,3\n")
    _, stdout, _ = run_command("infer", "scene.geojson", "unusual.csv")
    keys = [line.split(",")[:2] for line in stdout.splitlines()[1:]]
    assert keys == [["007", "0.50"], ["-1", "1e0"], ["'=1+1", "2"]]

    Path("escaped.csv").write_text("id,t,x,y\n'=1+1,2,3,3\n")
    assert gw.read_tracks("escaped.csv").ids.to_list() == ["=1+1"]


def test_evaluate_scores_simulated_tracks(run_command, input_files):
    assert run_command("simulate", "scene.geojson", "-n", 40, "-o", "simulated.csv", "--truth", "truth.csv")[0] == 0
    assert pl.read_csv("simulated.csv")["id"].n_unique() == 40

    arguments = "evaluate goals scene.geojson simulated.csv truth.csv --method auto,greedy -o scores.csv"
    status, stdout, _ = run_command(*arguments.split())
    auto_brier, greedy_brier = pl.read_csv("scores.csv")["brier"]
    assert status == 0
    assert auto_brier < greedy_brier / 2
    assert f"{auto_brier:.3f}" in stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("infer missing.geojson tracks.csv", "missing.geojson: cannot be read"),
        ("infer scene.geojson legs.csv", "legs.csv: There is no x or y column"),
        ("infer empty.geojson tracks.csv", "no goals"),
        ("infer scene.geojson tracks.csv --cell 0.001", "too large"),
        ("infer scene.geojson tracks.csv --rate 1000", "--units"),
        ("infer scene.geojson tracks.csv --rate -1", "--rate must be greater than 0, got -1"),
        ("infer scene.geojson tracks.csv --method psychic", "--method must be one of"),
        ("infer scene.geojson tracks.csv --agent cat", "--agent must be one of"),
        ("infer scene.geojson tracks.csv --columns x", "--columns must be pairs such as"),
        ("infer scene.geojson tracks.csv --plot figure.bmp", "must end in"),
        ("evaluate goals scene.geojson tracks.csv tracks.csv", "no t_start"),
        ("simulate scene.geojson -n 1000000000", "limit"),
        ("simulate scene.geojson --generator dice", "--generator must be one of"),
    ],
)
def test_invalid_input_causes_error_and_no_output(run_command, input_files, arguments, expected_message):
    Path("empty.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    original_files = set(os.listdir())
    status, stdout, stderr = run_command(*arguments.split(), "-o", "output.csv")
    assert status == 1
    assert stdout == ""
    assert expected_message in stderr
    assert set(os.listdir()) == original_files


def test_option_without_value_is_usage_error(run_command):
    status, _, stderr = run_command("infer", "scene.geojson", "tracks.csv", "--rate")
    assert status == 2
    assert "'--rate' requires an argument" in stderr


def test_output_cannot_replace_input(run_command, input_files):
    original_bytes = Path("tracks.csv").read_bytes()
    Path("link.csv").symlink_to("tracks.csv")
    for output_name in ("tracks.csv", "link.csv"):
        _, _, stderr = run_command("infer", "scene.geojson", "tracks.csv", "-o", output_name)
        assert "would replace" in stderr
    assert Path("tracks.csv").read_bytes() == original_bytes


@pytest.mark.parametrize(
    "arguments",
    [
        "check tracks.csv --homography input.png -o input.png",
        "fit tracks.csv -o tracks.csv",
        "fit tracks.csv --places tracks.csv",
        "fit tracks.csv --visits tracks.csv",
        "forecast tracks.csv --animation tracks.csv",
        "report tracks.csv -o tracks.csv",
        "simulate scene.geojson --truth scene.geojson",
        "simulate scene.geojson --truth same.csv -o same.csv",
        "subgoals tracks.csv -o tracks.csv",
        "evaluate subgoals tracks.csv visits.csv -o visits.csv",
    ],
)
def test_every_output_option_is_validated(run_command, arguments):
    _, _, stderr = run_command(*arguments.split())
    assert "would replace" in stderr


def test_output_cannot_replace_map_image(run_command, input_files):
    Image.new("L", (30, 20), 254).save("map.png")
    Path("map.yaml").write_text("image: map.png\nresolution: 1\norigin: [-1, -1, 0]\n")
    original_bytes = Path("map.png").read_bytes()
    _, _, stderr = run_command("infer", "scene.geojson", "tracks.csv", "--map", "map.yaml", "--plot", "map.png")
    assert "would replace" in stderr
    assert Path("map.png").read_bytes() == original_bytes


def test_closed_pipe_ends_command_without_error(input_files):
    arguments = [sys.executable, "-m", "goalward", "infer", "scene.geojson", "tracks.csv"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id,t,p_entrance")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


def test_help_imports_no_numerical_library():
    program = """
import sys
from goalward.cli import app
for arguments in ([], *([name] for name in app.commands)):
    app.main([*arguments, "--help"], standalone_mode=False)
assert not {"jax", "matplotlib", "numba", "polars", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.DEVNULL)
