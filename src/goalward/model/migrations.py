"""Conversion of the content of older model files to the current format version.

To add a version, append one function to `_MIGRATIONS` and add a sample file to `tests/models`. A migration works on
decoded JSON and imports no model class, so it stays valid when those classes change. It does not validate: content
with an unexpected structure passes through, and is rejected when it is converted to a `Model`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

# Per object, its renamed keys. Paths use the keys of version 2, so a parent precedes its children.
_VERSION_2_KEYS: dict[tuple[str, ...], dict[str, str]] = {
    (): {
        "site": "scene_signature",
        "parameters": "agent_parameters",
        "noise": "measurement_std",
        "centre": "projection_centre",
    },
    ("scene_signature",): {"goals": "goal_names", "centres": "goal_centres", "walls": "geometry"},
    ("agent_parameters",): {
        "diffusion": "heading_diffusion",
        "jumps": "heading_jump_rate",
        "decay": "cost_per_metre",
        "acceleration": "process_noise_density",
        "noise": "min_measurement_std",
        "stride": "min_displacement",
        "gap": "track_timeout",
        "mind_changes": "goal_switch_rate",
        "reach": "arrival_radius",
        "arrival_doubt": "departure_reset_fraction",
        "sharpness": "inverse_temperature",
        "coast": "lookahead_time",
        "pause": "mean_dwell_time",
        "other": "other_prior",
    },
    ("subgoals",): {"passing": "no_pause_factor"},
    ("subgoals", "lines"): {"variance": "residual_variance", "noisy_ends": "has_noisy_endpoints", "legs": "segments"},
    ("subgoals", "lines", "segments"): {
        "variance": "displacement_variance",
        "interval": "sample_interval",
        "spread": "duration_std",
    },
    ("habits",): {"pauses": "dwell_time_quantiles"},
    ("floor",): {"extra": "extra_cost", "share": "heading_model_weight"},
    ("correction",): {"power": "exponent", "table": "logit_offsets"},
    ("tasks",): {"share": "probability"},
}
# These parametrised a forecaster that version 2 does not have.
_VERSION_2_REMOVED_KEYS = {("agent_parameters",): "whims", ("correction",): "point"}


def _migrate_1_to_2(content: Any) -> Any:
    """Rename and remove keys. No value changes."""
    for path, new_keys in _VERSION_2_KEYS.items():
        content = _rename_keys(content, path, new_keys)
    for path, key in _VERSION_2_REMOVED_KEYS.items():
        content = _rename_keys(content, path, {key: None})
    return content


# The function at index i converts version i + 1 to version i + 2.
_MIGRATIONS: tuple[Callable[[Any], Any], ...] = (_migrate_1_to_2,)
FORMAT_VERSION = len(_MIGRATIONS) + 1


def migrate_content(content: Any, version: int) -> Any:
    """Return the "model" entry `content` of a file of format `version`, converted to FORMAT_VERSION."""
    for migrate in _MIGRATIONS[version - 1 :]:
        content = migrate(content)
    return content


def _rename_keys(node: Any, path: Sequence[str], new_keys: Mapping[str, str | None]) -> Any:
    """Return `node` with the keys of the object at `path` renamed, or removed where the new key is None.

    A list on the path stands for each of its items.
    """
    if isinstance(node, list):
        return [_rename_keys(item, path, new_keys) if isinstance(item, dict) else item for item in node]
    if not isinstance(node, dict):
        return node
    if not path:
        return {new_keys.get(key, key): value for key, value in node.items() if new_keys.get(key, key) is not None}
    key = path[0]
    if key not in node:
        return node
    return node | {key: _rename_keys(node[key], path[1:], new_keys)}
