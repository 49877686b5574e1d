"""Removal of the remedies in a message that a command cannot follow, because it lacks the option.

The library cannot know which command calls it. A message's first sentence states the cause. A remedy is any later
sentence, or starts at an imperative verb, and ", or " separates its alternatives:
"If it is not in metres, pass `units` or `crs`, or increase `cell`."
"""

import re
from collections.abc import Callable
from functools import partial

BACKTICKED = re.compile(r"`([^`\n]+)`")

_SENTENCE = re.compile(r"( ?)([^\s.](?:`[^`\n]+`|[^.\n]|\.(?=\S))*)(\.?)")
_IMPERATIVE_VERB = re.compile(
    r"\b(add|check|choose|decrease|give|increase|omit|pass|see|select|set|try|use)\b", re.IGNORECASE
)
_ENUMERATION = re.compile(r"`[^`\n]+`(, `[^`\n]+`)* or `[^`\n]+`")
_ALTERNATIVE_SEPARATOR = ", or "

type Predicate = Callable[[str], bool]


def remove_unavailable_remedies(message: str, is_unavailable: Predicate) -> str:
    """Return `message` without the remedies that contain backticked code for which `is_unavailable` is true."""
    if not _contains_any(message, is_unavailable):
        return message
    return _SENTENCE.sub(partial(_filter_sentence, is_unavailable=is_unavailable), message)


def _contains_any(text: str, is_unavailable: Predicate) -> bool:
    return any(map(is_unavailable, BACKTICKED.findall(text)))


def _filter_sentence(match: re.Match[str], is_unavailable: Predicate) -> str:
    space, sentence, full_stop = match.groups()
    if sentence.startswith("`") or not _contains_any(sentence, is_unavailable):
        return match[0]
    verb = _IMPERATIVE_VERB.search(sentence)
    if verb is None or not _contains_any(sentence[verb.start() :], is_unavailable):
        is_cause = not match.string[: match.start()].endswith(".")
        return match[0] if is_cause else ""
    introduction = sentence[: verb.start()]
    remedy = _ENUMERATION.sub(partial(_filter_enumeration, is_unavailable=is_unavailable), sentence[verb.start() :])
    alternatives = [text for text in remedy.split(_ALTERNATIVE_SEPARATOR) if not _contains_any(text, is_unavailable)]
    if alternatives:
        remedy = _ALTERNATIVE_SEPARATOR.join(alternatives)
        if verb[0].istitle():
            remedy = remedy[0].upper() + remedy[1:]
        return f"{space}{introduction}{remedy}{full_stop}"
    for separator in (_ALTERNATIVE_SEPARATOR, "; ", ": "):
        if introduction.endswith(separator):  # it is a complete clause, and not a condition of the remedy
            return f"{space}{introduction.removesuffix(separator)}{full_stop}"
    return ""


def _filter_enumeration(match: re.Match[str], is_unavailable: Predicate) -> str:
    items = [f"`{code}`" for code in BACKTICKED.findall(match[0]) if not is_unavailable(code)]
    if not items:
        return match[0]
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} or {items[-1]}"
