"""Writing of tables, in the format that the file's name selects."""

import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from itertools import chain
from queue import Queue, ShutDown
from typing import Any, BinaryIO
lazy import gzip

import polars as pl
from polars.io.plugins import register_io_source

from goalward.support.files import open_output, wrap_write_errors
from goalward.support.output_names import (
    COMPRESSION_MODULES,
    DELIMITERS,
    JSON_LINES_SUFFIXES,
    PARQUET_SUFFIXES,
    split_table_suffixes,
    validate_table_name,
)
from goalward.support.types import PathLike
from goalward.tables.files import GEOJSON_SUFFIXES
from goalward.tables.formulas import escape_formulas

_CHUNK_ROW_COUNT = 100_000  # rows that are converted to text at once
_OS_ERROR_PATTERN = re.compile(r"\(os error (\d+)\)")


def is_text_output(path: PathLike | None) -> bool:
    """Return whether output to `path` is delimited text. None stands for standard output."""
    if path is None:
        return True
    suffix, _ = split_table_suffixes(path)
    return suffix not in (*PARQUET_SUFFIXES, *JSON_LINES_SUFFIXES, *GEOJSON_SUFFIXES)


def write_table(table: pl.DataFrame, path: PathLike | None) -> None:
    """Write `table` atomically to `path`, or as CSV to standard output if `path` is None."""
    write_tables([table], path)


def write_tables(tables: Iterable[pl.DataFrame], path: PathLike | None) -> None:
    """Write the concatenation of `tables` as `write_table` does, consuming them one at a time."""
    if path is None:
        for text in _encode_text(tables, ".csv"):
            with wrap_write_errors("standard output"):
                sys.stdout.buffer.write(text)
                sys.stdout.buffer.flush()
        return

    validate_table_name(path)
    suffix, compression_suffix = split_table_suffixes(path)
    with ExitStack() as stack:
        file = stack.enter_context(open_output(path))
        if compression_suffix:
            file = stack.enter_context(_open_compressor(file, compression_suffix))
        if suffix in PARQUET_SUFFIXES:
            _write_parquet(iter(tables), file)
        else:
            file.writelines(_encode_text(tables, suffix))


@contextmanager
def restore_os_errors() -> Iterator[None]:
    """Raise an I/O error in the block as a plain `OSError`. Polars reports a full disk as a malformed Parquet file."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError) as error:
        match = _OS_ERROR_PATTERN.search(str(error))
        if match is None:
            raise
        error_number = int(match[1])
        raise OSError(error_number, os.strerror(error_number)) from None


def _open_compressor(file: BinaryIO, suffix: str) -> Any:
    if suffix == ".gz":  # by default the header would hold the time and the temporary file's name
        return gzip.GzipFile("", "wb", zlib.Z_DEFAULT_COMPRESSION, file, mtime=0)
    return import_module(COMPRESSION_MODULES[suffix]).open(file, "wb")


def _encode_text(tables: Iterable[pl.DataFrame], suffix: str) -> Iterator[bytes]:
    """Yield consecutive chunks of `tables` as JSON Lines or as delimited text."""
    for index, chunk in enumerate(_split_into_chunks(tables)):
        buffer = io.BytesIO()
        if suffix in JSON_LINES_SUFFIXES:
            chunk.write_ndjson(buffer)
        else:
            escaped_chunk = pl.DataFrame([escape_formulas(column) for column in chunk])
            escaped_chunk.write_csv(buffer, separator=DELIMITERS.get(suffix, ","), include_header=index == 0)
        yield buffer.getvalue()


def _split_into_chunks(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for table in tables:
        if table.is_empty():
            yield table  # its header is still written
        else:
            yield from table.iter_slices(_CHUNK_ROW_COUNT)


def _write_parquet(tables: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """Write `tables` from a second thread, so that this one computes them and can handle signals."""
    first_table = next(tables, pl.DataFrame())
    schema = first_table.schema
    queue: Queue[pl.DataFrame] = Queue(maxsize=1)

    def receive_tables(*_: Any) -> Iterator[pl.DataFrame]:
        with suppress(ShutDown):
            while True:
                yield queue.get()

    def sink_tables() -> None:
        try:
            with restore_os_errors():
                register_io_source(receive_tables, schema=schema).sink_parquet(file)
        finally:
            queue.shutdown(immediate=True)

    with ThreadPoolExecutor(1) as pool:
        sink = pool.submit(sink_tables)
        try:
            with suppress(ShutDown):  # the sink has failed, and `result` raises its exception
                for table in chain([first_table], tables):
                    queue.put(table.cast(schema))
        finally:
            queue.shutdown()
        sink.result()
