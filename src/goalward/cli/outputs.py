"""Validation of output paths before a command starts, and default output names."""

from collections.abc import Sequence
from pathlib import Path

from goalward.support.errors import GoalwardError
lazy from goalward.io.tracks.discovery import is_matched_by_input
lazy from goalward.io.yaml_files import list_referenced_files

_YAML_SUFFIXES = (".yaml", ".yml")


def validate_output_paths(output_paths: Sequence[Path], input_paths: Sequence[Path]) -> None:
    """Raise `GoalwardError` if an output cannot be written, or would replace or become a file of the command."""
    if not output_paths:
        return
    used_paths = list(input_paths)
    for input_path in input_paths:
        if input_path.suffix.lower() in _YAML_SUFFIXES:
            used_paths += list_referenced_files(input_path)

    for output_path in output_paths:
        _validate_not_matched_by_inputs(output_path, used_paths)
    for output_path in output_paths:
        if output_path.is_char_device():  # a terminal or the null device can serve several inputs and outputs
            continue
        if any(_is_same_file(output_path, used_path) for used_path in used_paths):
            raise GoalwardError(
                f"{output_path}: this output would replace a file that the command uses. Choose another path."
            )
        if output_path.is_dir():
            raise GoalwardError(f"{output_path}: cannot be written: it is a directory.")
        if not output_path.parent.is_dir():
            raise GoalwardError(f"{output_path}: cannot be written: there is no directory {output_path.parent}.")
        used_paths.append(output_path)


def _validate_not_matched_by_inputs(output_path: Path, input_paths: Sequence[Path]) -> None:
    """Raise `GoalwardError` if an input directory or glob pattern would include `output_path`."""
    for input_path in input_paths:
        if not input_path.is_file() and is_matched_by_input(input_path, output_path):
            raise GoalwardError(
                f"{output_path}: this output would be among the inputs in {input_path}. Choose another path."
            )


def _is_same_file(first_path: Path, second_path: Path) -> bool:
    if first_path.resolve() == second_path.resolve():
        return True
    return first_path.is_file() and second_path.is_file() and first_path.samefile(second_path)


def find_unused_path(stem: str, suffix: str = "") -> Path:
    """Return the first of `stem`, `stem`-2, `stem`-3, ..., each with `suffix`, that does not exist."""
    path = Path(f"{stem}{suffix}")
    number = 1
    while path.exists():
        number += 1
        path = Path(f"{stem}-{number}{suffix}")
    return path
