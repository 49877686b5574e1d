"""Recordings that consist of several files: directories, globs, partitions and id collisions."""

from pathlib import Path

import polars as pl
import pytest

import goalward as gw


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_directory_or_glob_is_one_recording(simulation):
    table = simulation.tracks.to_table()
    Path("by-time/_logs").mkdir(parents=True)
    for index, part in enumerate(table.sort("t", maintain_order=True).iter_slices(400)):
        part.write_csv(f"by-time/part-{index}.csv")
    Path("by-time/empty.csv").touch()
    for ignored_path in ("by-time/notes.md", "by-time/_logs/x.csv", "by-time/.hidden.csv"):
        Path(ignored_path).write_text("?")
    shuffled_table = table.sample(fraction=1, shuffle=True, seed=0)
    shuffled_table.with_columns(day=pl.int_range(pl.len()) % 3).write_parquet("by-day", partition_by="day")
    table.write_parquet("by-id", partition_by="id")

    for paths in ("by-time", "by-time/part-*.csv", "by-day", "by-id", ["by-id", "by-id"]):
        assert gw.read_tracks(paths).to_table().sort("id", "t").equals(table.sort("id", "t")), paths
    with pytest.raises(gw.GoalwardError, match="no track file matches"):
        gw.read_tracks("by-time/*.gpx")


@pytest.mark.parametrize(("second_y", "expected_ids"), [(9, ["run1/1", "run2/1"]), (0.5, ["1"])])
def test_id_is_prefixed_only_if_simultaneous_positions_are_distant(second_y, expected_ids):
    for name, y in (("run1", 0), ("run2", second_y)):
        Path(f"{name}.csv").write_text("id,t,x,y\n" + "".join(f"1,{t},{t},{y}\n" for t in range(5)))
    assert gw.read_tracks(".").ids.to_list() == expected_ids


def test_files_without_ids_are_tracks_in_natural_order():
    for name in ("run10", "run2"):
        Path(f"{name}.csv").write_text("t,x,y\n0,0,1\n")
    assert gw.read_tracks(".").ids.to_list() == ["run2", "run10"]
