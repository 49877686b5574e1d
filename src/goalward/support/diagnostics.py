"""Counts of dropped or repaired samples, which a partitioned job merges and logs once."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import SupportsInt

from goalward.support.errors import logger

_active_collector: ContextVar[Diagnostics | None] = ContextVar("active_collector", default=None)


def log_counts(template: str, counts: Mapping[str, SupportsInt]) -> None:
    """Log a warning with the nonzero `counts` substituted for `{}` in `template`.

    A key of `counts` marks its plural suffix with `{s}`, as in "row{s} with no time".
    """
    nonzero_counts = {label: int(count) for label, count in counts.items() if count}
    if nonzero_counts:
        message = _format_counts(template, nonzero_counts)
        logger.warning(message, extra={"template": template, "counts": nonzero_counts})


def _format_counts(template: str, counts: Mapping[str, int]) -> str:
    phrases = []
    for label, count in counts.items():
        suffix = "" if count == 1 else "s"
        phrases.append(f"{count:,} {label.replace('{s}', suffix)}")
    return template.replace("{}", ", ".join(phrases))


class Diagnostics:
    """Log messages without duplicates, in order of first occurrence, with their counts summed."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, str], Counter[str]] = {}

    def add(self, level: int, template: str, counts: Mapping[str, int]) -> None:
        """Record one message at the logging level `level`."""
        self._counts.setdefault((level, template), Counter()).update(counts)

    def update(self, other: Diagnostics) -> None:
        """Merge the messages of `other` into this collection."""
        for (level, template), counts in other._counts.items():
            self.add(level, template, counts)

    def discard(self, template: str) -> None:
        """Remove the messages that have this template."""
        self._counts = {key: counts for key, counts in self._counts.items() if key[1] != template}

    @property
    def lines(self) -> list[str]:
        """The formatted messages."""
        return [
            _format_counts(template, counts) if counts else template for (_, template), counts in self._counts.items()
        ]

    def flush(self) -> None:
        """Log every message."""
        for (level, template), counts in self._counts.items():
            if counts:
                log_counts(template, counts)
            else:
                logger.log(level, template)


@contextmanager
def collect_diagnostics() -> Iterator[Diagnostics]:
    """Collect this thread's log messages within the block instead of emitting them."""
    diagnostics = Diagnostics()
    token = _active_collector.set(diagnostics)
    try:
        yield diagnostics
    finally:
        _active_collector.reset(token)


def _filter_record(record: logging.LogRecord) -> bool:
    diagnostics = _active_collector.get()
    if diagnostics is None or getattr(record, "urgent", False):
        return True
    template = getattr(record, "template", record.getMessage())
    diagnostics.add(record.levelno, template, getattr(record, "counts", {}))
    return False


logger.addFilter(_filter_record)
