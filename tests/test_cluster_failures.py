"""A cluster with another version, a missing package or a lost scheduler. Its processes are threads of this one."""

import logging
import pickle

import dask
import pytest
from distributed import Client, LocalCluster

import goalward as gw
from goalward.batch import cluster as cluster_module
from goalward.batch import remote
from goalward.batch.cluster import connect_to_cluster


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(cluster_module, "_POLL_INTERVAL", 0.05)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, threads_per_worker=1, silence_logs=logging.CRITICAL, **options) as cluster,
        Client(cluster, set_as_default=False, timeout=2) as client,
    ):
        yield client


def run_call(client, function, *arguments):
    with connect_to_cluster(client) as executor:
        return executor.wait_for_result(executor.submit(function, *arguments))


def test_equal_version_is_accepted(client):
    assert run_call(client, pow, 2, 5) == 32


@pytest.mark.parametrize(
    ("process", "is_installed", "expected_message"),
    [
        ("worker", True, "Dask worker at tcp://127.0.0.1:.* has another version of Goalward: other"),
        ("worker", False, "Dask worker at tcp://127.0.0.1:.* cannot import .*goalward"),
        ("scheduler", False, "Dask scheduler at tcp://127.0.0.1:.* cannot import .*goalward"),
    ],
)
def test_other_installation_is_rejected(client, monkeypatch, process, is_installed, expected_message):
    def compute_version(dask_worker=None):  # Dask passes the worker or the scheduler
        if type(dask_worker).__name__.lower() != process:
            return remote.compute_version()
        if is_installed:
            return "other"
        raise ModuleNotFoundError("No module named 'goalward'")

    monkeypatch.setattr(cluster_module, "compute_version", compute_version)
    with pytest.raises(gw.GoalwardError, match=expected_message):
        run_call(client, pow, 2, 5)


def test_task_validates_version_of_its_worker():
    with pytest.raises(gw.GoalwardError, match="another version"):
        remote.run_task("other", pickle.dumps(int))


class UnimportableArgument:
    def __reduce__(self):
        return __import__, ("absent_package",)


def test_package_missing_on_worker_is_named(client):
    with pytest.raises(gw.GoalwardError, match=r"worker lacks a package: .*absent_package"):
        run_call(client, str, UnimportableArgument())


def test_lost_scheduler_is_one_error(client, caplog):
    client.cluster.scale(0)
    client.cluster.sync(client.cluster._correct_state)
    with connect_to_cluster(client) as executor:
        future = executor.submit(pow, 2, 5)
    assert "no workers" in caplog.text

    def close_scheduler_and_wait():
        with connect_to_cluster(client) as executor:
            client.cluster.sync(client.cluster.scheduler.close)
            executor.wait_for_result(future)

    with pytest.raises(gw.GoalwardError, match=r"scheduler at tcp://127.0.0.1:\d+ was lost"):
        close_scheduler_and_wait()


def test_version_depends_on_sources_only(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_PACKAGE_DIRECTORY", tmp_path)
    (tmp_path / "__pycache__").mkdir()
    versions = []
    for source in (b"a = 1\n", b"a = 1\r\n", b"a = 2\n"):
        (tmp_path / "module.py").write_bytes(source)
        (tmp_path / "__pycache__/module.pyc").write_bytes(bytes(len(versions)))
        versions.append(remote.compute_version.__wrapped__())
    assert versions[0] == versions[1] != versions[2]
