"""The report's content, figure and command. tests/test_report_page.py tests the page in a browser."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import goalward as gw
from goalward.io.scenes.geojson import write_geojson

FILE_SIGNATURES = {".html": b"<!doctype", ".pdf": b"%PDF", ".png": b"\x89PNG", ".svg": b"<?xml"}


@pytest.fixture(scope="module")
def tracks(simulation):
    return simulation.tracks.select(simulation.tracks.ids[:4])


@pytest.fixture(scope="module")
def report(scene, tracks):
    return gw.report(tracks, scene)


def test_command_writes_page_or_figure_by_suffix(run_command, scene, tracks, simulation):
    write_geojson(scene, "scene.geojson")
    tracks.to_table().write_csv("tracks.csv")
    simulation.legs.write_csv("legs.csv")
    for suffix, signature in FILE_SIGNATURES.items():
        output_path = Path(f"report{suffix}")
        exit_status, _, _ = run_command(
            "report", "scene.geojson", "tracks.csv", "--labels", "legs.csv", "-o", output_path
        )
        assert exit_status == 0
        assert output_path.read_bytes().startswith(signature)

    exit_status, _, messages = run_command("report", "tracks.csv", "-o", "report.docx")
    assert exit_status != 0
    assert "must end in" in messages
    assert not Path("report.docx").exists()


def test_forecasts_match_forecast_tracks(report, scene, tracks):
    forecasts = report.content.forecasts
    queries = tracks.to_table().select("id", "t")[forecasts.rows]
    step = forecasts.horizon / 8
    expected = gw.forecast_tracks(scene, tracks, at=queries, horizon=forecasts.horizon, step=step, paths=36)
    assert set(queries["id"]) == set(tracks.ids)
    assert forecasts.paths[:, 0].reshape(-1, 2) == pytest.approx(expected.select("x", "y").to_numpy())


def test_baseline_method_has_beliefs_without_forecasts(scene, tracks):
    content = gw.report(tracks, scene, method="memory").content
    expected = gw.infer_goals(scene, tracks, method="memory").drop("id", "t").to_numpy()
    assert content.beliefs == pytest.approx(expected)
    assert content.forecasts is None


def test_figure_highlights_requested_track(report, tracks):
    track_id = tracks.ids[2]
    map_axes = report.plot(track_id).axes[0]
    assert track_id in map_axes.get_title()
    assert map_axes.lines[-1].get_xydata() == pytest.approx(tracks.select([track_id]).positions)


def test_robot_is_shown_by_its_tool_position():
    scene = gw.read_scene(Path(__file__).parents[1] / "examples/bench.yaml")
    columns = {"t": np.arange(20) / 10} | dict.fromkeys(scene.joints, np.linspace(0.1, 0.6, 20))
    report = gw.report(columns, scene, method="memory")
    final_kinematics = scene.robot.compute_forward_kinematics(np.full(len(scene.joints), 0.6))
    assert report.content.positions[-1] == pytest.approx(final_kinematics.tool_position)
    assert report.content.beliefs.shape == (20, len(scene.goals) + 1)
    assert f'"name":"{scene.names[0]}"' in report.html


def test_invalid_arguments_are_rejected_without_times(scene, tracks, simulation):
    untimed_table = tracks.to_table().drop("t")
    with pytest.raises(gw.GoalwardError, match=r"`labels`.*tracks with times"):
        gw.report(untimed_table, scene, labels=simulation.legs)
    with pytest.raises(gw.GoalwardError, match="metod"):
        gw.report(untimed_table, scene, metod="lattice")


def test_results_convert_plot_and_escape_html(scene, simulation, report):
    observer = gw.Observer(scene)
    belief = observer.update(0, (3, 3))
    crowd = gw.Crowd(scene)
    crowd_beliefs = crowd.update(0, ["<b>", 7], [(3, 3), (9, 2)])
    crowd_forecast = crowd.forecast()
    results_with_columns = [
        (belief, "probability"),
        (gw.infer_subgoals(simulation.tracks), "probability"),
        (crowd_forecast.occupancy(), "probability"),
        (gw.fit(simulation.tracks, scene), "probability"),
        (report, "probability"),
        (simulation.tracks, "x"),
        (observer.forecast(), "x"),
        (crowd_forecast, "x"),
        (crowd_beliefs, "p_cafe"),
        (gw.evaluate_goals(gw.infer_goals(scene, simulation.tracks), simulation.legs), "brier"),
    ]
    for result, column in results_with_columns:
        expected_values = result.to_table()[column].to_list()
        assert expected_values, type(result)
        assert result.to_pandas()[column].tolist() == expected_values
        assert "<b>" not in result._repr_html_()
        assert result.plot()._repr_png_().startswith(FILE_SIGNATURES[".png"])


def test_plot_accepts_scene_and_tables(scene, tracks):
    queries = pl.DataFrame({"id": ["agent1"], "t": [2]})
    for value in (scene, gw.infer_goals(scene, tracks), gw.forecast_tracks(scene, tracks, at=queries)):
        assert gw.plot(value).axes[0].has_data()
