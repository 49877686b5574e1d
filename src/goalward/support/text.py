"""Formatting of counts and names in messages."""

from collections.abc import Iterable

_MAX_NAME_LENGTH = 40


def format_count(count: int, noun: str) -> str:
    """Return the count followed by the noun in singular or plural, as in "1,200 rows"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def join_quoted(names: Iterable[str], max_count: int = 20) -> str:
    """Return the first `max_count` names, each truncated and quoted, separated by commas."""
    names = list(names)
    quoted_names = [repr(name[:_MAX_NAME_LENGTH]) for name in names[:max_count]]
    if len(names) > max_count:
        quoted_names.append("...")
    return ", ".join(quoted_names)
