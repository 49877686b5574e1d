"""Part of the suite, run again in a process whose kernels check every index."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from goalward.numerics.jit import kernel

# Files or test ids. Each kernel that they call is compiled a second time, so keep the list short.
CHECKED_TESTS = ["test_live_edge_cases.py", "test_bounds_checks.py::test_invalid_index_raises_error"]


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="runs in the process with bounds checks")
def test_invalid_index_raises_error():
    @kernel
    def get_element(values, index):
        return values[index]

    with pytest.raises(IndexError):
        get_element(np.zeros(4)[:3], 3)


@pytest.mark.skipif(numba.config.BOUNDSCHECK, reason="this process already has bounds checks")
def test_kernels_stay_within_bounds():
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-n0", "-p", "no:cacheprovider", *CHECKED_TESTS],
        cwd=Path(__file__).parent,
        env={**os.environ, "NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert "skipped" not in process.stdout
