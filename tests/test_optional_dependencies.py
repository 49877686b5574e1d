import subprocess
import sys
from pathlib import Path

import pytest


def test_default_method_imports_no_heavy_library():
    program = """
import sys, goalward as gw
gw.infer_goals(gw.Scene({"a": (0, 0)}), {"t": [0, 1], "x": [3, 2], "y": [0, 0]})
gw.forecast_tracks(None, {"t": [0, 1], "x": [3, 2], "y": [0, 0]})
assert not {"jax", "matplotlib", "pandas", "pyproj"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_missing_jax_gives_install_command_and_breaks_no_import():
    program = """
import sys, pytest
sys.modules["jax"] = None
from goalward import *
scene = Scene({"a": (0, 0), "b": (5, 0)})
calls = [lambda method=method: Observer(scene, method=method) for method in ("gpmp", "stein", "smc-imp", "laplace")]
for call in (*calls, lambda: plan(scene, (0, 0), (1, 1)), lambda: learned_cost(object.__new__(Model))):
    with pytest.raises(GoalwardError, match="pip install jax"):
        call()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("module", "arguments"), [("rosbags", "check a.bag"), ("distributed", "subgoals a.csv --scheduler x")]
)
def test_missing_extra_gives_install_command(run_command, monkeypatch, module, arguments):
    Path("a.csv").write_text("t,x,y\n0,0,0\n")
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {module}" in run_command(*arguments.split())[2]
