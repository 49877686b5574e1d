"""Decompression and decoding of text files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import BinaryIO

lazy import chardet

from goalward.support.errors import GoalwardError, InvalidParameterError, logger
from goalward.support.output_names import COMPRESSION_MODULES
from goalward.tables.errors import NotATableError

MAX_DECOMPRESSED_BYTES = 1_000_000_000
_MAX_LEADING_LINE_COUNT = 200
_MAX_LINE_LENGTH = 1 << 20
_BLOCK_SIZE = 1 << 16
_UTF16_PROBE_SIZE = 4  # without a byte-order mark, UTF-16 passes for ASCII that has NULs
_UTF8_ENCODINGS = ("utf-8", "utf-8-sig")
_DETECTABLE_ENCODINGS = (*_UTF8_ENCODINGS, "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")

_active_encoding: ContextVar[str | None] = ContextVar("active_encoding", default=None)

type Utf8Text = Path | bytes
"""UTF-8 text, in a file that polars can map into memory or else in memory."""


@contextmanager
def use_encoding(encoding: str | None) -> Iterator[None]:
    """Decode every table that this thread reads within the block as `encoding`. None changes nothing."""
    if encoding is not None:
        try:
            "a".encode(encoding)
        except LookupError, TypeError, ValueError:
            raise InvalidParameterError("encoding", encoding, "a text encoding such as 'cp1250'") from None
    token = _active_encoding.set(encoding or _active_encoding.get())
    try:
        yield
    finally:
        _active_encoding.reset(token)


def strip_compression_suffix(path: Path) -> Path:
    """Return `path` without a final suffix such as `.gz`."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSION_MODULES else path


def get_format_suffix(path: Path) -> str:
    """Return the suffix that names the file's format, in lower case: `.csv` for `a.CSV.gz`."""
    return strip_compression_suffix(path).suffix.lower()


def load_text(path: Path) -> Utf8Text:
    """Return the contents of a possibly compressed text file as UTF-8."""
    source = _decompress_file(path) if path.suffix.lower() in COMPRESSION_MODULES else path
    encoding = _active_encoding.get() or _detect_encoding(source)
    if encoding in _UTF8_ENCODINGS:
        return source
    with _open_bytes(source) as file, _wrap_decoding_errors(encoding):
        return file.read().decode(encoding).encode()


@contextmanager
def open_text(source: Utf8Text) -> Iterator[io.TextIOWrapper]:
    """Open `source` without its byte-order mark, and with its line terminators unchanged."""
    with io.TextIOWrapper(_open_bytes(source), "utf-8-sig", newline="") as file, _wrap_decoding_errors("UTF-8"):
        yield file


def read_leading_lines(source: Utf8Text) -> list[str]:
    """Return the lines of `source` that may hold a title, a header and the first rows."""
    with open_text(source) as file:
        return list(islice(iter(partial(file.readline, _MAX_LINE_LENGTH), ""), _MAX_LEADING_LINE_COUNT))


def _open_bytes(source: Path | bytes) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


@contextmanager
def _wrap_decoding_errors(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise GoalwardError(f"this is not valid {encoding} text. Pass `encoding` with its encoding.") from None


def _decompress_file(path: Path) -> bytes:
    with import_module(COMPRESSION_MODULES[path.suffix.lower()]).open(path) as file:
        try:
            file.seek(MAX_DECOMPRESSED_BYTES)  # discards the data, so an oversized file takes no memory
            if not file.read(1):
                file.seek(0)
                return file.read()
        except Exception as error:  # each module has its own exception types
            raise GoalwardError(f"this is not a valid {path.suffix} file: {error}.") from None
    raise GoalwardError(
        f"the decompressed text exceeds the limit of {MAX_DECOMPRESSED_BYTES / 1e9:g} GB. Convert it to Parquet."
    )


def _detect_encoding(source: Path | bytes) -> str:
    """Return the encoding of the first block that is not plain ASCII, which may be far into a table of numbers."""
    with _open_bytes(source) as file:
        blocks = iter(partial(file.read, _BLOCK_SIZE), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block[:_UTF16_PROBE_SIZE]), None)
        if sample is None:
            return "utf-8"
        sample += file.read(_BLOCK_SIZE)
    encoding = chardet.detect(sample, include_encodings=_DETECTABLE_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None:
        raise NotATableError("this is binary data, not a text table.")
    if encoding not in _UTF8_ENCODINGS:
        logger.info(f"Read text as {encoding}; see `encoding`.")
    return encoding
