"""Partitioned recordings. The size limits are reduced, so that a few thousand samples form many partitions."""

import os
import signal
from pathlib import Path

import polars as pl
import pytest
from distributed import Client, LocalCluster

import goalward as gw
from goalward.batch import jobs, partitioning, recording
from goalward.io.scenes.geojson import write_geojson

ROWS_PER_FILE = 1500


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(recording, "MAX_IN_MEMORY_ROWS", 1000)
    monkeypatch.setattr(partitioning, "CHUNK_ROWS", 700)
    monkeypatch.setattr(
        jobs,
        "PARTITIONING",
        jobs.PARTITIONING._replace(partition_size=800, subgoal_partition_size=4000, subgoal_sample_size=1000),
    )


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local_cluster:
        yield local_cluster


@pytest.fixture
def table(simulation):
    """The simulated tracks, with one position in a thousand missing."""
    has_position = pl.int_range(pl.len()) % 1000 != 5
    return simulation.tracks.to_table().with_columns(x=pl.when(has_position).then("x"))


def write_dataset(table, layout):
    """Write `table` to the directory data: one directory per id, or files in some row order and an empty file."""
    Path("data").mkdir()
    if layout == "hive":
        for (track_id,), track_rows in table.group_by("id"):
            Path(f"data/id={track_id}").mkdir()
            track_rows.drop("id").write_parquet(f"data/id={track_id}/0.parquet")
        return
    tables_by_layout = {
        "by_track": table,
        "by_time": table.sort("t", maintain_order=True),
        "shuffled": table.sample(fraction=1, shuffle=True, seed=0),
    }
    for index, file_rows in enumerate([*tables_by_layout[layout].iter_slices(ROWS_PER_FILE), table.clear()]):
        file_rows.write_parquet(f"data/part-{index}.parquet")


@pytest.mark.parametrize("layout", ["by_track", "by_time", "shuffled", "hive"])
def test_partitioned_beliefs_equal_in_memory_beliefs(run_command, scene, table, layout):
    write_dataset(table, layout)
    write_geojson(scene, "scene.geojson")
    assert not gw.Recording("data").in_memory
    status, _, stderr = run_command("infer", "scene.geojson", "data", "-o", "output.parquet")
    assert status == 0, stderr
    assert pl.read_parquet("output.parquet").equals(gw.infer_goals(scene, gw.read_tracks("data")))
    assert stderr.count("Skipped") == 1
    assert f"Skipped {table['x'].null_count()} rows with no position" in stderr
    assert sorted(os.listdir()) == ["data", "output.parquet", "scene.geojson"]


def test_partitioned_forecasts_keep_query_order(run_command, scene, table):
    write_dataset(table, "by_time")
    queries = table.drop_nulls().sample(25, seed=1).select("id", "t")
    forecasts = pl.concat(gw.forecasts_in_parts(scene, gw.Recording("data"), at=queries, paths=20))
    assert forecasts.equals(gw.forecast_tracks(scene, table, at=queries, paths=20))
    with pytest.raises(gw.GoalwardError, match="`at` names the track 'nobody'"):
        gw.forecasts_in_parts(scene, gw.Recording("data"), at={"id": ["nobody"], "t": [1]})


def test_partitioned_subgoals_match_in_memory_subgoals(run_command, scene, table):
    write_dataset(table, "by_time")
    subgoals = gw.infer_subgoals(table, scene)
    expected_events = subgoals.events.filter(pl.col("probability") > 0.5)
    tables = list(gw.subgoals_in_parts(gw.Recording("data"), scene))
    assert len(tables) > 1
    assert gw.evaluate_subgoals(pl.concat(tables), expected_events, subgoals.tracks).f1 > 0.85


def test_sample_is_bounded_and_spans_recording(run_command, table):
    write_dataset(table, "by_time")
    tracks = gw.Recording("data").sample(2000)
    assert 1000 < len(tracks.t) <= 2000
    assert {"agent1", "agent30"} <= set(tracks.ids)


@pytest.mark.parametrize(
    "arguments",
    [
        "infer scene.geojson data -o output.csv",
        "forecast scene.geojson data --paths 4 --horizon 0.8 -o output.csv",
        "subgoals data --scene scene.geojson -o output.csv",
        "fit data --scene scene.geojson --visits output.csv",
    ],
    ids=lambda arguments: arguments.split()[0],
)
def test_output_is_independent_of_workers_and_cluster(run_command, scene, table, cluster, arguments):
    write_dataset(table, "by_time")
    write_geojson(scene, "scene.geojson")
    outputs = set()
    for execution_flags in (("--workers", 1), ("--workers", 2), ("--scheduler", cluster.scheduler_address)):
        status, _, stderr = run_command(*arguments.split(), *execution_flags)
        assert status == 0, stderr
        outputs.add(Path("output.csv").read_text())
        Path("output.csv").unlink()
    assert len(outputs) == 1
    assert outputs.pop().count("\n") > 20


def test_killed_worker_loses_no_partition(run_command, scene, table, cluster):
    write_dataset(table, "by_time")
    with Client(cluster, set_as_default=False) as client:
        results = gw.goals_in_parts(scene, gw.Recording("data"), scheduler=client)
        tables = [next(results)]
        worker_address = next(address for address, keys in client.has_what().items() if keys)
        process_ids = client.run(os.getpid)
        os.kill(process_ids[worker_address], signal.SIGKILL)
        tables += results
        assert len(tables) > 5
        assert worker_address not in client.nthreads()
    assert pl.concat(tables).equals(gw.infer_goals(scene, gw.read_tracks("data")))


def test_error_in_late_partition_leaves_no_output(run_command, scene, table):
    table = table.with_columns(pl.col("t").cast(pl.String))
    write_dataset(table, "by_track")
    pl.DataFrame({"id": "invalid", "t": ["1", "soon"], "x": 1.0, "y": 1.0}).write_parquet("data/part-98.parquet")
    table.head(900).with_columns(id=pl.lit("last")).write_parquet("data/part-99.parquet")
    write_geojson(scene, "scene.geojson")
    for output_name in ("output.parquet", "output.csv"):
        status, _, stderr = run_command("infer", "scene.geojson", "data", "-o", output_name)
        assert status == 1
        assert "'soon' is not a number" in stderr
        assert not Path(output_name).exists()


def test_output_inside_input_directory_is_rejected(run_command, table):
    write_dataset(table, "by_track")
    _, _, stderr = run_command("infer", "scene.geojson", "data", "-o", "data/output.csv")
    assert "among the inputs" in stderr


def test_size_limits_are_enforced(run_command, table, monkeypatch):
    write_dataset(table, "by_track")
    monkeypatch.setattr(partitioning, "MAX_TRACK_SAMPLES", 100)
    _, _, stderr = run_command("subgoals", "data")
    assert "100 samples in one" in stderr

    with Path("huge.csv").open("wb") as file:
        file.truncate(5 * 10**9)
    _, _, stderr = run_command("subgoals", "huge.csv")
    assert "Convert it to Parquet" in stderr


def test_composite_id_is_joined_from_two_columns(run_command, scene, table):
    track_number = pl.col("id").cast(pl.String).rank("dense")
    elapsed_time = pl.col("t") - pl.col("t").min().over("id")
    table = table.with_columns(id=track_number % 2, trial=track_number // 2, t=elapsed_time)
    write_dataset(table, "by_time")
    write_geojson(scene, "scene.geojson")
    _, _, stderr = run_command("infer", "scene.geojson", "data")
    assert "--columns id=id+trial" in stderr

    assert run_command("infer", "scene.geojson", "data", "--columns", "id=id+trial", "-o", "output.parquet")[0] == 0
    tracks = gw.Tracks(table.sort("t", maintain_order=True), columns={"id": "id+trial"})
    assert pl.read_parquet("output.parquet").equals(gw.infer_goals(scene, tracks))


@pytest.mark.parametrize(
    "start_job",
    [
        lambda scene, tracks: gw.Recording(tracks, rat=10),
        lambda scene, tracks: gw.inspect_tracks(tracks, scene, rat=10),
        lambda scene, tracks: gw.goals_in_parts(scene, gw.Recording(tracks), rat=10),
        lambda scene, tracks: gw.forecasts_in_parts(scene, gw.Recording(tracks), rat=10),
        lambda scene, tracks: gw.subgoals_in_parts(gw.Recording(tracks), scene, rat=10),
    ],
)
def test_misspelt_option_is_rejected(scene, simulation, start_job):
    with pytest.raises((TypeError, gw.GoalwardError), match="rat"):
        start_job(scene, simulation.tracks)
