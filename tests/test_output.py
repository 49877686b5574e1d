"""Output formats, streams, full disks and termination."""

import bz2
import gzip
import io
import lzma
import os
import signal
import subprocess
import sys
from compression import zstd
from pathlib import Path

import polars as pl
import pytest

import goalward as gw
from goalward.support.files import write_atomically
from goalward.tables.formulas import escape_formulas, unescape_formulas
from goalward.tables.output import write_table, write_tables

TABLE = pl.DataFrame({"id": ["a", "b", "c"], "t": [0.0, 0.5, 1.0]})
INFER_ARGUMENTS = ("infer", "goals.csv", "tracks.csv", "--method", "greedy")

requires_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def input_files(run_command):
    Path("goals.csv").write_text("name,x,y,radius\ndoor,9,0,0.5\ndesk,0,9,0.5\n")
    Path("tracks.csv").write_text("id,t,x,y\n@A1,-1,0,0\n@A1,0,1,0\n@A1,1,2,0\n")


@pytest.mark.parametrize(
    ("name", "decompress", "read"),
    [
        ("out.csv.gz", gzip.decompress, pl.read_csv),
        ("OUT.CSV.BZ2", bz2.decompress, pl.read_csv),
        ("out.tsv.xz", lzma.decompress, lambda file: pl.read_csv(file, separator="\t")),
        ("out.jsonl.zst", zstd.decompress, pl.read_ndjson),
        ("out.gz", gzip.decompress, pl.read_csv),
        ("out.ndjson", bytes, pl.read_ndjson),
        ("out.parquet", bytes, pl.read_parquet),
        *[(name, bytes, pl.read_csv) for name in ("out", "out.txt", "out.dat", "run.2", "tmp.Xa81kQ0zPw")],
    ],
)
def test_name_selects_format(name, decompress, read):
    write_tables(TABLE.iter_slices(1), name)
    assert read(io.BytesIO(decompress(Path(name).read_bytes()))).equals(TABLE)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.json", "a.geojson", "a.h5", "a.csv.zip", "a.parquet.gz", "a.tar.gz", "a.html", "a.png"]
)
def test_unsupported_table_name_is_rejected_before_reading(run_command, name):
    status, _, stderr = run_command("infer", "missing.csv", "missing.csv", "-o", name)
    assert status == 1
    assert stderr.startswith(f"goalward: {name}: ")


@pytest.mark.parametrize(
    "arguments",
    [
        "fit tracks.csv -o a.pkl",
        "fit tracks.csv -o a.json.gz",
        "fit tracks.csv --places a.shp",
        "fit tracks.csv --visits a.xlsx",
        "simulate goals.csv -o a.csv --truth a.xlsx",
        "subgoals tracks.csv -o a.gpkg",
        "evaluate goals goals.csv tracks.csv legs.csv -o a.json",
    ],
)
def test_every_output_rejects_unsupported_format(run_command, arguments):
    status, _, stderr = run_command(*arguments.split())
    assert status == 1
    assert f"{arguments.split()[-1]}: this" in stderr
    assert sorted(os.listdir()) == ["goals.csv", "tracks.csv"]


def test_output_to_descriptor_is_appended(run_command):
    Path("all.csv").write_text("earlier\n")
    with open("all.csv", "a") as file:
        Path("link.csv").symlink_to(f"/dev/fd/{file.fileno()}")
        assert run_command(*INFER_ARGUMENTS, "-o", "link.csv")[0] == 0
        with write_atomically(f"/dev/fd/{file.fileno()}") as temporary_path:
            temporary_path.write_text("later\n")
    first_cells = [line.split(",")[0] for line in Path("all.csv").read_text().splitlines()]
    assert first_cells == ["earlier", "id", "'@A1", "'@A1", "'@A1", "later"]


def test_output_to_dev_stdout_keeps_earlier_output(run_command):
    print("earlier", flush=True)
    _, stdout, _ = run_command(*INFER_ARGUMENTS, "-o", "/dev/stdout")
    assert stdout.splitlines()[:2] == ["earlier", "id,t,p_door,p_desk,p_other"]


@requires_full_device
@pytest.mark.parametrize(
    ("flag", "name"), [("-o", "a.csv"), ("-o", "a.csv.gz"), ("-o", "a.parquet"), ("--plot", "a.svg")]
)
def test_full_disk_error_names_output(run_command, flag, name):
    Path(name).symlink_to("/dev/full")
    status, _, stderr = run_command(*INFER_ARGUMENTS, flag, name)
    assert status == 1
    assert stderr.splitlines()[-1] == f"goalward: {name}: cannot be written: No space left on device."


@requires_full_device
@pytest.mark.parametrize("arguments", [INFER_ARGUMENTS, ("--version",)])
def test_full_standard_output_is_one_error(run_command, monkeypatch, arguments):
    with open("/dev/full", "w") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        status, _, stderr = run_command(*arguments)
    assert status == 1
    assert stderr.splitlines()[-1] == "goalward: standard output: cannot be written: No space left on device."


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_termination_deletes_temporary_files(name):
    program = f"""
import os, signal, tempfile, threading
import polars as pl
from goalward.cli.process import configure_process
from goalward.tables.output import write_tables

def generate_tables():
    with tempfile.TemporaryDirectory(dir="."):
        yield from pl.DataFrame({{"t": [1, 2, 3]}}).iter_slices(1)
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait()

with configure_process():
    write_tables(generate_tables(), {name!r})
"""
    Path(name).write_text("earlier")
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (process.returncode, process.stderr) == (-signal.SIGTERM, b"")
    assert sorted(os.listdir()) == ["goals.csv", name, "tracks.csv"]
    assert Path(name).read_text() == "earlier"


@pytest.mark.parametrize("text", ["@A1", "+A1", "-A1", "=1", "-1+1", "+E1", "\tx", "'=1", "''@x"])
def test_formula_is_escaped_and_restored(text):
    column = pl.Series(["plain", text, None])
    assert escape_formulas(column).to_list() == ["plain", f"'{text}", None]
    assert unescape_formulas(escape_formulas(column)).equals(column)


def test_numbers_and_plain_text_are_not_escaped():
    column = pl.Series(["-1", "+2.5e-3", "-0,5", "-00:30", "a@b", "'quoted'", "'-1", "2026-01-01"])
    assert escape_formulas(column).equals(column)
    assert unescape_formulas(column).equals(column)


def test_escaped_ids_are_read_back_unchanged():
    write_table(
        pl.DataFrame({"id": pl.Series(["@A1", "+A1"], dtype=pl.Categorical), "t": 0, "x": [1, 2], "y": 1}), "a.csv"
    )
    assert Path("a.csv").read_text() == "id,t,x,y\n'@A1,0,1,1\n'+A1,0,2,1\n"
    assert gw.read_tracks("a.csv").ids.to_list() == ["@A1", "+A1"]
