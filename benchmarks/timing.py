"""Measuring and printing durations and memory use. Durations are in seconds."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

_DURATION_UNITS = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))


def time_each_call(function, arguments):
    """Return the duration of `function(argument)` for each of `arguments`."""
    clock = time.perf_counter
    durations = []
    for argument in arguments:
        start = clock()
        function(argument)
        durations.append(clock() - start)
    return np.array(durations)


def time_once(function):
    """Return the duration of one call, with no warm-up."""
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_median(function, repeat_count=5):
    """Return the median duration of `repeat_count` calls, after one warm-up call."""
    function()
    return float(np.median([time_once(function) for _ in range(repeat_count)]))


def time_alternately(function, peer_function, repeat_count):
    """Return the median durations of both functions. Calls alternate, so a change in system load affects both."""
    durations = [(time_once(function), time_once(peer_function)) for _ in range(1 + repeat_count)]
    return np.median(durations[1:], axis=0)


def format_duration(duration):
    for unit, unit_duration in _DURATION_UNITS:
        if duration >= unit_duration:
            return f"{duration / unit_duration:.3g} {unit}"
    return f"{duration * 1e9:.3g} ns"


def print_timing(label, duration, peer_name, peer_duration, comment=""):
    """Print a Markdown table row with both durations and the speed-up over the peer."""
    peer_cell = f"{peer_name}: {format_duration(peer_duration)}"
    speedup = peer_duration / duration
    print(f"| {label} | {format_duration(duration)} | {peer_cell} | {speedup:.3g} | {comment} |", flush=True)


def run_command(*command, stdin_text=None, working_directory=None):
    """Run a command, and return its standard output."""
    arguments = [str(argument) for argument in command]
    process = subprocess.run(
        arguments, input=stdin_text, cwd=working_directory, check=True, capture_output=True, text=True
    )
    return process.stdout


def run_in_subprocess(function, *arguments):
    """Call a module-level function in a new interpreter, and return the numbers that it returns.

    The peak memory of that process then excludes earlier jobs. The function receives `arguments` as strings.
    """
    string_arguments = [str(argument) for argument in arguments]
    module = function.__module__
    program = f"import {module}; print(*{module}.{function.__name__}(*{string_arguments}))"
    output = run_command(sys.executable, "-c", program, working_directory=Path(__file__).parent)
    return [float(number) for number in output.split()]


def get_peak_megabytes():
    """Return the peak resident set size of this process. Requires Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    peak_line = next(line for line in lines if line.startswith("VmHWM:"))
    kilobytes = int(peak_line.split()[1])
    return kilobytes // 1000


@contextmanager
def use_empty_cache():
    """Point GOALWARD_CACHE at an empty temporary directory."""
    previous_directory = os.environ.get("GOALWARD_CACHE")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["GOALWARD_CACHE"] = directory
        try:
            yield
        finally:
            if previous_directory is None:
                del os.environ["GOALWARD_CACHE"]
            else:
                os.environ["GOALWARD_CACHE"] = previous_directory
