"""The report as one HTML page with its script, style sheet and data inline."""

import base64
import hashlib
import html
import json
from importlib.resources import files

from goalward.reports.content import ReportContent
from goalward.reports.payload import build_payload

# They are concatenated in this order into one script, so they share a scope.
_SCRIPT_NAMES = (
    "data.js",
    "dom.js",
    "canvas.js",
    "viewport.js",
    "backdrop.js",
    "map.js",
    "timeline.js",
    "calibration.js",
    "tables.js",
    "player.js",
    "main.js",
)


def render_page(content: ReportContent, title: str, notes: list[str]) -> str:
    """Return the HTML document. Its content security policy admits only its own script, by hash."""
    script = "\n".join(['"use strict";', *(_read_asset(name) for name in _SCRIPT_NAMES)])
    script_digest = hashlib.sha256(script.encode()).digest()
    payload_json = json.dumps(build_payload(content, notes), separators=(",", ":"), allow_nan=False)
    return _read_asset("page.html").format(
        title=html.escape(title),
        style=_read_asset("page.css"),
        payload=payload_json.replace("<", "\\u003c"),  # a name that contains `</script>` must not close the element
        script=script,
        script_hash=base64.b64encode(script_digest).decode(),
    )


def _read_asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")
