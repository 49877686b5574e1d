import errno
import os
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

from goalward.numerics import jit
from goalward.support import array_cache, cache_directory

KEY = "0" * 32


@pytest.fixture
def is_cache_miss(tmp_path, monkeypatch):
    """A function that loads a key's arrays, checks them, and returns whether they had to be built."""
    monkeypatch.setenv("GOALWARD_CACHE", str(tmp_path))
    expected = {"a": np.arange(1000.0).reshape(10, -1), "b": np.ones(3, np.int32), "empty": np.empty(0)}

    def load_key(key=KEY):
        build_calls = []

        def build_arrays():
            build_calls.append(key)
            return expected

        np.testing.assert_equal(array_cache.load_or_build_arrays(key, build_arrays), expected)
        return bool(build_calls)

    return load_key


@pytest.mark.parametrize(
    "corrupt", [lambda data: data[:500], lambda data: b"", lambda data: data[:900] + b"\7" + data[901:]]
)
def test_corrupt_cache_file_is_rebuilt(is_cache_miss, tmp_path, corrupt):
    assert [is_cache_miss(), is_cache_miss()] == [True, False]
    path = tmp_path / "scenes" / KEY
    path.write_bytes(corrupt(path.read_bytes()))
    assert [is_cache_miss(), is_cache_miss()] == [True, False]


def test_least_recently_used_scene_is_evicted(is_cache_miss, tmp_path, monkeypatch):
    monkeypatch.setitem(cache_directory.MAX_BYTES, "scenes", 20_000)
    first_key, second_key, third_key = (digit * 32 for digit in "abc")
    for age, key in ((200, first_key), (100, second_key)):
        is_cache_miss(key)
        set_age(tmp_path / "scenes" / key, age)
    assert not is_cache_miss(first_key)
    is_cache_miss(third_key)
    assert sorted(os.listdir(tmp_path / "scenes")) == [first_key, third_key]


def set_age(path, seconds):
    timestamp = time.time() - seconds
    os.utime(path, (timestamp, timestamp))


def get_element(values, index):
    return values[index]


@pytest.fixture
def is_kernel_compiled(tmp_path, monkeypatch):
    """A function that calls a new kernel as a new process would, and returns whether it had to be compiled."""
    monkeypatch.setenv("GOALWARD_CACHE", str(tmp_path))

    def call_kernel(dtype=float):
        dispatcher = jit.kernel(get_element)
        assert dispatcher(np.arange(5, dtype=dtype), 3) == 3
        return bool(dispatcher.stats.cache_misses)

    return call_kernel


def replace_with_directory(path):
    path.unlink()
    path.mkdir()


def flip_middle_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    "corrupt",
    [lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 700), flip_middle_byte, replace_with_directory],
)
def test_corrupt_kernel_is_recompiled_and_stored(is_kernel_compiled, tmp_path, corrupt):
    assert [is_kernel_compiled(), is_kernel_compiled()] == [True, False]
    (path,) = (tmp_path / "kernels").iterdir()
    corrupt(path)
    assert [is_kernel_compiled(), is_kernel_compiled()] == [True, False]


def test_each_signature_has_its_own_entry(is_kernel_compiled):
    assert [is_kernel_compiled(dtype) for dtype in (float, int, float, int)] == [True, True, False, False]


def test_bounds_checks_are_part_of_kernel_key(is_kernel_compiled, monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    is_kernel_compiled()
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        jit.kernel(get_element)(np.arange(6.0)[:5], 5)


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EROFS])
def test_unwritable_cache_is_still_read(is_kernel_compiled, is_cache_miss, tmp_path, monkeypatch, error_number):
    def raise_error(*_, **__):
        raise OSError(error_number, os.strerror(error_number))

    is_kernel_compiled()
    is_cache_miss()
    paths = set(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "utime", raise_error)
    monkeypatch.setattr(Path, "replace", raise_error)
    assert [is_kernel_compiled(), is_kernel_compiled(int), is_kernel_compiled(int)] == [False, True, True]
    assert [is_cache_miss(), is_cache_miss("1" * 32)] == [False, True]
    assert set(tmp_path.rglob("*")) == paths


def test_unused_kernels_are_evicted_and_foreign_files_are_kept(is_kernel_compiled, tmp_path):
    directory = tmp_path / "kernels"
    (directory / ("a" * 32)).mkdir(parents=True)
    evicted_names = {"a" * 32, "b" * 32, ".0123456789ab.part"}
    for name in (*evicted_names, "notes.txt"):
        (directory / name).touch()
        set_age(directory / name, cache_directory.MAX_UNUSED_SECONDS + 60)
    (directory / ("c" * 32)).touch()
    is_kernel_compiled()
    names = set(os.listdir(directory))
    assert names.isdisjoint(evicted_names)
    assert names > {"notes.txt", "c" * 32}


def test_inference_works_without_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    program = "import goalward as gw; print(gw.Observer(gw.Scene({'a': (0, 0)})).update(0, (3, 3)).best)"
    environment = {**os.environ, "GOALWARD_CACHE": str(tmp_path / "file/cache")}
    process = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert process.stdout.strip() == b"a"


def test_kernel_cache_key_depends_on_imported_sources(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_PACKAGE_DIRECTORY", tmp_path)
    (tmp_path / "caller.py").write_text("from goalward.callee import f\n")
    keys = set()
    for source in ("f = 1", "f = 2"):
        (tmp_path / "callee.py").write_text(source)
        keys.add(jit.compute_source_digest.__wrapped__(str(tmp_path / "caller.py")))
    assert len(keys) == 2
