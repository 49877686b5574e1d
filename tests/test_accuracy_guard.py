"""The comparison logic of benchmarks/regression.py. No test here reads a recording."""

import importlib
import math
from pathlib import Path
from types import SimpleNamespace

import pytest

BENCHMARKS_DIRECTORY = Path(__file__).parents[1] / "benchmarks"
FLOORS_TOML = """
["goals/fast"]
quick = true
brier = { recorded = 0.37, max = 0.38 }
top1 = { recorded = 0.73, min = 0.72 }
coverage = { recorded = 0.9, min = 0.89, max = 0.91 }

["goals/slow"]
brier = { recorded = 0.2, max = 0.21 }
"""
RECORDED_FIGURES = {"brier": 0.37, "top1": 0.73, "coverage": 0.9}


@pytest.fixture
def regression(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS_DIRECTORY)
    return importlib.import_module("regression")


@pytest.fixture
def run_guard(regression, tmp_path, capsys):
    """Return a function that checks `measure`, as the case goals/fast, and returns the exit status and the output."""

    def run_guard(measure, *, quick_only=True, floors_toml=FLOORS_TOML):
        floors_path = tmp_path / "floors.toml"
        floors_path.write_text(floors_toml)
        floors = regression.load_floors(floors_path, quick_only=quick_only)
        exit_status = regression.check_floors({"goals/fast": SimpleNamespace(measure=measure)}, floors, tmp_path)
        return exit_status, capsys.readouterr().out

    return run_guard


def get_failed_figures(output):
    return [line.removeprefix("FAILED ") for line in output.splitlines() if line.startswith("FAILED ")]


@pytest.mark.parametrize("changes", [{}, {"brier": 0.38, "top1": 0.72}, {"brier": 0.1, "top1": 0.99}])
def test_figures_within_bounds_pass(run_guard, changes):
    exit_status, output = run_guard(lambda _: RECORDED_FIGURES | changes)
    assert exit_status == 0
    assert "3 of 3 figures passed" in output


@pytest.mark.parametrize(
    ("metric", "value", "expected_row"),
    [
        ("brier", 0.381, "0.3810 0.37 <= 0.38 REGRESSION"),
        ("top1", 0.719, "0.7190 0.73 >= 0.72 REGRESSION"),
        ("coverage", 0.88, "0.8800 0.9 0.89 to 0.91 REGRESSION"),
        ("coverage", 0.92, "0.9200 0.9 0.89 to 0.91 REGRESSION"),
        ("brier", math.nan, "nan 0.37 <= 0.38 NOT MEASURED"),
        ("top1", math.inf, "inf 0.73 >= 0.72 NOT MEASURED"),
    ],
)
def test_figure_outside_bounds_fails(run_guard, metric, value, expected_row):
    exit_status, output = run_guard(lambda _: RECORDED_FIGURES | {metric: value})
    assert exit_status == 1
    assert get_failed_figures(output) == [f"goals/fast: {metric}"]
    assert f"goals/fast: {metric} {expected_row}" in " ".join(output.split())


def test_missing_figure_fails(run_guard):
    exit_status, output = run_guard(lambda _: {"brier": 0.37, "coverage": 0.9})
    assert exit_status == 1
    assert get_failed_figures(output) == ["goals/fast: top1"]


def test_exception_fails_every_figure_of_its_case(run_guard):
    exit_status, output = run_guard(lambda data_directory: (data_directory / "missing.csv").read_text())
    assert exit_status == 1
    assert get_failed_figures(output) == [f"goals/fast: {metric}" for metric in RECORDED_FIGURES]


def test_full_run_fails_on_undefined_case(run_guard):
    exit_status, output = run_guard(lambda _: RECORDED_FIGURES, quick_only=False)
    assert exit_status == 1
    assert get_failed_figures(output) == ["goals/slow: brier"]


def test_empty_selection_fails(run_guard):
    exit_status, _ = run_guard(lambda _: RECORDED_FIGURES, floors_toml=FLOORS_TOML.replace("quick = true", ""))
    assert exit_status == 1


def test_floor_without_bounds_is_rejected(run_guard):
    with pytest.raises(ValueError, match=r"goals/fast\.brier needs `min` or `max`"):
        run_guard(lambda _: RECORDED_FIGURES, floors_toml=FLOORS_TOML.replace(", max = 0.38", ""))


def test_every_case_has_floors_that_admit_its_recorded_values(regression):
    floors = regression.load_floors()
    assert floors.keys() == regression.ACCURACY_CASES.keys()
    for case_name, case_floors in floors.items():
        assert case_floors, case_name
        for metric, floor in case_floors.items():
            assert floor.min <= floor.recorded <= floor.max, (case_name, metric)
