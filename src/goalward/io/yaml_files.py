"""YAML files. Every scalar is read as a string, because YAML 1.1 misreads numbers such as 5e-2 and names such as no."""

from pathlib import Path
from typing import Any

import yaml

from goalward.io.text_files import read_decoded_text
from goalward.support.errors import GoalwardError
from goalward.support.files import wrap_read_errors

_FILE_KEYS = ("image", "urdf", "file")


class _UniqueKeyLoader(yaml.BaseLoader):
    """A loader that rejects a repeated key, whose earlier values PyYAML would discard."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        keys = set()
        for key_node, _ in node.value:
            if key_node.value in keys:
                line_number = key_node.start_mark.line + 1
                raise GoalwardError(f"line {line_number} repeats the key {key_node.value!r}. Merge or rename them.")
            keys.add(key_node.value)
        return mapping


def read_yaml(path: Path) -> Any:
    """Return the document as dicts, lists and strings. The caller adds the path to error messages."""
    try:
        return yaml.load(read_decoded_text(path), _UniqueKeyLoader)
    except (yaml.YAMLError, RecursionError) as error:
        reason = " ".join(str(error).split())
        raise GoalwardError(f"this is not valid YAML: {reason}") from None


def list_referenced_files(path: Path) -> list[Path]:
    """Return the paths of the map image, the URDF and the point clouds that a YAML file refers to."""
    with wrap_read_errors(path):
        pending_nodes = [read_yaml(path)]
    visited_ids = set()  # an alias can refer to one node many times, or from within that node
    referenced_paths: list[Path] = []
    while pending_nodes:
        node = pending_nodes.pop()
        if id(node) in visited_ids:
            continue
        visited_ids.add(id(node))
        if isinstance(node, list):
            pending_nodes.extend(node)
        elif isinstance(node, dict):
            pending_nodes.extend(node.values())
            referenced_paths += [path.parent / str(node[key]) for key in _FILE_KEYS if key in node]
    return referenced_paths


def read_tasks(path: Path) -> dict[str, list[str]]:
    """Return the goal names of each task in a YAML file."""
    with wrap_read_errors(path):
        tasks = read_yaml(path)
        if not isinstance(tasks, dict) or not all(map(_is_list_of_names, tasks.values())):
            raise GoalwardError("each task must be a name and a list of goals, as in `coffee: [desk, cafe, desk]`.")
        return tasks


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(element, str) for element in value)
