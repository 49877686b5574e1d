"""Environment settings and fixtures for all tests."""

import os
import sys
import tempfile

import pytest
from hypothesis import settings

# Set before goalward is imported, so that the tests neither read nor write the user's cache. Workers inherit it.
_cache_directory = tempfile.TemporaryDirectory(prefix="goalward-tests-")
os.environ["GOALWARD_CACHE"] = os.environ.setdefault("GOALWARD_TEST_CACHE", _cache_directory.name)
# OpenBLAS threads busy-wait, which slows the other test process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scene():
    """The demo scene."""
    from goalward.simulation.demo_scene import create_demo_scene

    return create_demo_scene()


@pytest.fixture(scope="session")
def simulation(scene):
    """30 simulated tracks in the demo scene, each with 2 goal visits."""
    import goalward as gw

    return gw.simulate(scene, 30, visits=2, seed=1)


@pytest.fixture
def run_command(tmp_path, monkeypatch, capfd):
    """A function that runs the command line in `tmp_path` and returns its exit status, stdout and stderr."""
    from goalward.cli import main
    from goalward.support.errors import logger

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["goalward", *map(str, arguments)])
        monkeypatch.setattr(logger, "handlers", [])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capfd.readouterr()
        exit_code = exit_info.value.code
        if isinstance(exit_code, str):
            # The interpreter prints such a message to stderr and exits with status 1.
            return 1, stdout, stderr + exit_code
        return exit_code or 0, stdout, stderr

    return run_command


@pytest.fixture
def compilation_events():
    """A list that receives one event name per JAX compilation."""
    import jax.monitoring

    events = []

    def record_compilation(event, *_, **__):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(record_compilation)
    yield events
    jax.monitoring.unregister_event_duration_listener(record_compilation)
