"""The JSON Lines stream, and operator commands in the stream and in recorded forecasts."""

import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import goalward as gw
from goalward.inference.stream import StreamSession


def process_messages(session, messages):
    """Return the decoded response to each message, which is a line of text or a value to encode."""
    lines = [message if isinstance(message, str) else json.dumps(message) for message in messages]
    return [json.loads(response) for response in session.process_lines(line.encode() for line in lines)]


@pytest.fixture
def stream_command(run_command, monkeypatch):
    """Run `goalward stream` on some text, and return its decoded responses and its standard error."""

    def run_stream(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        status, stdout, stderr = run_command("stream", *arguments)
        assert status == 0, stderr
        return [json.loads(line) for line in stdout.splitlines()], stderr

    return run_stream


def test_stream_beliefs_equal_batch_beliefs(scene, simulation):
    table = simulation.tracks.select(["agent2", "agent5"]).to_table()
    expected = gw.infer_goals(scene, table).sort("t", "id")
    responses = process_messages(StreamSession(gw.Crowd(scene)), table.sort("t", "id").to_dicts())
    actual = pl.DataFrame(responses)
    assert actual.columns == expected.columns
    assert actual["id"].equals(expected["id"])
    np.testing.assert_allclose(actual.drop("id"), expected.drop("id"), atol=1e-12)


def test_late_repeated_and_malformed_lines_leave_belief_unchanged(scene):
    session = StreamSession(gw.Crowd(scene))
    initial, moved = process_messages(
        session, [{"id": 1, "t": 10, "x": 3, "y": 3}, {"id": 1.0, "t": 10.5, "x": 3.6, "y": 3}]
    )
    assert moved["p_shop"] != initial["p_shop"]

    malformed_lines = [
        "{",
        "[1]",
        '{"t": 1, "x": 1}',
        '{"t": NaN, "x": 1, "y": 1}',
        '{"t": "noon", "x": 1, "y": 1}',
        '{"t": 1, "id": [1], "x": 1, "y": 1}',
        '{"t": 1, "agents": 1}',
        '{"t": 1, "x": 1, "y": 1, "forecast": {"horizn": 1}}',
        '{"t": 1, "x": 1, "y": 1, "cmd_vx": "fast"}',
    ]
    responses = process_messages(session, malformed_lines)
    assert [response["line"] for response in responses] == list(range(1, len(malformed_lines) + 1))
    assert '"cmd_vx" must be a number' in responses[-1]["error"]
    assert session.malformed_line_count == len(malformed_lines)

    repeated_sample = {"id": 1, "t": 10.5, "x": 3, "y": 4}
    late_sample = {"id": 1, "t": 10.2, "x": 3, "y": 3}
    missing_position = {"id": 1, "t": 10.6, "x": None, "y": 3}
    responses = process_messages(session, [repeated_sample, late_sample, missing_position])
    assert [response["p_shop"] for response in responses] == [moved["p_shop"]] * 3
    assert session.crowd.notes["skipped late sample"] == 1

    # A clock that jumps back restarts the track.
    restarted, frame = process_messages(
        session, [{"id": 1, "t": 0, "x": 3, "y": 3}, {"t": 0.5, "agents": [{"id": 1, "x": 3.6, "y": 3}]}]
    )
    assert restarted["p_shop"] == initial["p_shop"]
    assert frame["agents"][0]["p_shop"] == moved["p_shop"]


def test_forecast_and_grid_match_crowd(scene):
    session = StreamSession(gw.Crowd(scene))
    messages = [
        {"t": 0, "id": 1, "x": 3, "y": 3},
        {
            "t": 0.5,
            "agents": [{"id": 1, "x": 3.6, "y": 3}, {"id": 2, "x": None, "y": None}],
            "forecast": {"horizon": 1, "step": 0.5},
            "grid": {"cell": 0.5},
        },
    ]
    first_response, frame = process_messages(session, messages)
    assert "forecast" not in first_response

    expected = session.crowd.forecast(horizon=1, step=0.5)
    assert expected.point.shape == (1, 2, 2)
    assert frame["agents"][0]["forecast"] == {"ahead": [0.5, 1], "points": expected.point[0].tolist()}
    assert frame["agents"][1]["forecast"] is None
    grid = frame["grid"]
    assert np.shape(grid["data"]) == (2, grid["info"]["width"] * grid["info"]["height"])
    assert grid["data"][1] == expected.occupancy(cell=0.5, radius=0.3).to_ros(1)["data"].tolist()


def test_flags_set_defaults_that_lines_override(stream_command):
    text = '{"t": 0, "x": 1, "y": 1}\n\n{"t": 1, "x": 2, "y": 1, "forecast": false, "grid": false}\n{\n'
    responses, stderr = stream_command(text, "--forecast", "--grid", 0.5, "--horizon", 1, "--step", 0.5)
    default_response, overridden_response, error_response = responses
    assert default_response["forecast"]["ahead"] == [0.5, 1]
    assert default_response["grid"]["info"]["resolution"] == 0.5
    assert overridden_response.keys() == {"id", "t", "p_other"}
    assert error_response["line"] == 4
    assert "1 malformed line" in stderr


def test_overlong_line_causes_one_error(stream_command, monkeypatch):
    monkeypatch.setattr("goalward.cli.stream.MAX_LINE_BYTES", 40)
    responses, _ = stream_command("[" * 200 + '\n{"t": 0, "x": 1, "y": 1}\n')
    assert [response.get("line") for response in responses] == [1, None]


@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_stream_responds_per_line_and_exits_without_traceback(ending):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A test run in the background inherits an ignored SIGINT, so the program restores the default handler.
    program = "from signal import *; signal(SIGINT, default_int_handler); from goalward.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", program, "stream"], bufsize=0, **pipes) as process:
        process.stdin.write(b'{"t": 0, "x": 1, "y": 1}\n')
        assert json.loads(process.stdout.readline())["p_other"] == 1
        if ending == "interrupt":
            time.sleep(0.5)  # lets the process block on its next read
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b'{"t": 1, "x": 2, "y": 1}\n')
        process.wait(20)
        assert b"Traceback" not in process.stderr.read()


@pytest.fixture
def commanded_table(run_command):
    """Write and return two agents that drift toward goal a. The operator of the first commands motion toward goal b."""
    Path("goals.csv").write_text("name,x,y,radius\na,8,4,0.3\nb,8,-4,0.3\n")
    times = np.arange(15) / 10
    positions = {"t": times, "x": 1.1 * times, "y": 0.55 * times}
    commanded = pl.DataFrame({"id": "commanded", **positions, "cmd_vx": 1.1, "cmd_vy": -0.8})
    uncommanded = pl.DataFrame({"id": "uncommanded", **positions})
    table = pl.concat([commanded, uncommanded], how="diagonal")
    table.write_csv("commands.csv")
    return table


@pytest.mark.parametrize("method", ["auto", "gpmp"])
def test_stream_uses_commands_like_infer(run_command, stream_command, commanded_table, method):
    _, stdout, _ = run_command("infer", "goals.csv", "commands.csv", "--method", method)
    expected = pl.read_csv(io.StringIO(stdout)).sort("t", "id")
    commanded_belief, uncommanded_belief = expected.tail(2).to_dicts()
    assert commanded_belief["p_b"] > commanded_belief["p_a"]
    assert uncommanded_belief["p_a"] > uncommanded_belief["p_b"]

    table = commanded_table.sort("t", "id")
    sample_responses, _ = stream_command(table.write_ndjson(), "goals.csv", "--method", method)

    # In this form the second agent omits its command keys, where the first form has nulls.
    frame_lines = []
    for (frame_time,), frame in table.group_by("t", maintain_order=True):
        rows = frame.drop("t").to_dicts()
        agents = [{key: value for key, value in row.items() if value is not None} for row in rows]
        frame_lines.append(json.dumps({"t": frame_time, "agents": agents}))
    frame_responses, _ = stream_command("\n".join(frame_lines), "goals.csv", "--method", method)
    frame_rows = [row for response in frame_responses for row in response["agents"]]

    for rows in (sample_responses, frame_rows):
        np.testing.assert_allclose(pl.DataFrame(rows).drop("id"), expected.drop("id"), atol=1e-9)


def test_forecast_command_uses_operator_commands(run_command, commanded_table):
    Path("queries.csv").write_text("id,t\ncommanded,1.4\nuncommanded,1.4\n")
    status, stdout, stderr = run_command("forecast", "goals.csv", "commands.csv", "--at", "queries.csv")
    assert status == 0, stderr
    final_points = pl.read_csv(io.StringIO(stdout)).filter(pl.col("ahead") == pl.col("ahead").max())
    commanded_y, uncommanded_y = final_points["y"]
    assert commanded_y < 0 < uncommanded_y
