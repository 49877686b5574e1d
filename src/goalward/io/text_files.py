"""Whole text files, decompressed and decoded as tables are."""

from pathlib import Path

from goalward.tables.text import load_text, open_text


def read_decoded_text(path: Path) -> str:
    """Return the contents of a possibly compressed text file, without a byte-order mark."""
    with open_text(load_text(path)) as file:
        return file.read()
