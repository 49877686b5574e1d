"""An optional disk cache of named arrays: memory-mapped, checksummed and bounded in size."""

import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from goalward.support.cache_directory import delete_cache_entry, evict_cache_entries, get_cache_directory
from goalward.support.errors import GoalwardError
from goalward.support.files import write_atomically
from goalward.support.types import Array

_ALIGNMENT = 64
_HEADER_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 16


def compute_digest(*parts: bytes | str | Array) -> str:
    """Return a 128-bit hash of the parts, in hexadecimal."""
    hasher = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = str(part.shape).encode() + part.tobytes()
        elif isinstance(part, str):
            part = part.encode()
        hasher.update(xxhash.xxh3_128_digest(part))
    return hasher.hexdigest()


def load_or_build_arrays(key: str, build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """Return a scene's read-only arrays, stored under the digest `key`. If they are absent, build and store them."""
    arrays = load_arrays("scenes", key)
    if arrays is None:
        arrays = {name: np.ascontiguousarray(array) for name, array in build().items()}
        for array in arrays.values():
            array.flags.writeable = False
        store_arrays("scenes", key, arrays)
    return arrays


def load_arrays(section: str, key: str) -> dict[str, Array] | None:
    """Return the arrays stored under the digest `key`, or None if they are absent, unreadable or corrupt."""
    path = get_cache_directory(section) / key
    try:
        arrays = _read_entry(path)
    except ValueError, IsADirectoryError:
        delete_cache_entry(path)
        return None
    except OSError:
        return None
    with suppress(OSError):  # the cache may be read-only
        os.utime(path)
    return arrays


def store_arrays(section: str, key: str, arrays: dict[str, Array]) -> None:
    """Store contiguous arrays under the digest `key`. A full or read-only cache is not an error."""
    directory = get_cache_directory(section)
    with suppress(OSError, GoalwardError):
        directory.mkdir(parents=True, exist_ok=True)
        _write_entry(directory / key, arrays)
    evict_cache_entries(section)


def _write_entry(path: Path, arrays: dict[str, Array]) -> None:
    """Write the header's length, a JSON header, the aligned arrays, and a checksum of all of these."""
    header = json.dumps({name: (array.dtype.str, array.shape) for name, array in arrays.items()}).encode()
    blocks = [memoryview(len(header).to_bytes(_HEADER_LENGTH_BYTES, "little") + header)]
    blocks += [array.reshape(-1).view(np.uint8).data for array in arrays.values()]
    checksum = xxhash.xxh3_128()
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        for block in blocks:
            padding = bytes(-len(block) % _ALIGNMENT)
            for chunk in (block, padding):
                file.write(chunk)
                checksum.update(chunk)
        file.write(checksum.digest())


def _read_entry(path: Path) -> dict[str, Array]:
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    if xxhash.xxh3_128_digest(data[:-_CHECKSUM_BYTES].data) != data[-_CHECKSUM_BYTES:].tobytes():
        raise ValueError(f"The checksum of cache file {path} does not match.")
    end = _HEADER_LENGTH_BYTES + int.from_bytes(data[:_HEADER_LENGTH_BYTES].tobytes(), "little")
    header = json.loads(data[_HEADER_LENGTH_BYTES:end].tobytes())
    arrays = {}
    for name, (dtype, shape) in header.items():
        start = end + -end % _ALIGNMENT
        end = start + math.prod(shape) * np.dtype(dtype).itemsize
        arrays[name] = data[start:end].view(dtype).reshape(shape)
    return arrays
