"""Expansion of directories and glob patterns into track files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

from goalward.io.tracks.registry import FORMATS_BY_SUFFIX, is_bag_directory
from goalward.support.errors import GoalwardError
from goalward.support.forking import validate_not_forked
from goalward.support.types import PathLike
from goalward.tables.text import get_format_suffix, strip_compression_suffix

MAX_FILES = 200_000
_IGNORED_NAME_PREFIXES = (".", "_", "~$")  # hidden files, the metadata of partitioned Parquet, and Excel's lock files

TrackPaths = PathLike | Sequence[PathLike]


def find_track_files(paths: TrackPaths) -> list[Path]:
    """Return the distinct files of `paths` in their order, with each directory or glob expanded in natural order."""
    validate_not_forked()
    files_by_resolved_path: dict[Path, Path] = {}
    for path in _list_paths(paths):
        files = list(islice(_expand_path(path), MAX_FILES + 1))
        if not files:
            raise GoalwardError(
                f"{path}: no track file matches. The supported suffixes are {', '.join(FORMATS_BY_SUFFIX)}."
            )
        for file in sorted(files, key=_build_natural_sort_key):
            files_by_resolved_path.setdefault(file.resolve(), file)
        if len(files_by_resolved_path) > MAX_FILES:
            raise GoalwardError(f"{path}: the number of files exceeds the limit of {MAX_FILES:,}. Merge them.")
    if not files_by_resolved_path:
        raise GoalwardError("The list of track files is empty. Pass at least one.")
    return list(files_by_resolved_path.values())


def find_partition_root(paths: TrackPaths) -> Path:
    """Return the deepest directory that contains all of `paths`. Only directories below it give partition columns."""
    directories = []
    for path in map(Path, _list_paths(paths)):
        if path.exists():
            directories.append(path if path.is_dir() else path.parent)
        else:
            directories.append(Path(*takewhile(lambda part: not glob.has_magic(part), path.parent.parts)))
    return Path(os.path.commonpath([os.path.abspath(directory) for directory in directories]))


def _list_paths(paths: TrackPaths) -> Sequence[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def _expand_path(path: PathLike) -> Iterator[Path]:
    if Path(path).exists() or not glob.has_magic(str(path)):
        yield from _walk_files(Path(path))
        return
    for match in glob.iglob(str(path), recursive=True):
        yield from _walk_files(Path(match))


def _walk_files(path: Path) -> Iterator[Path]:
    """Yield `path` if it is a file or a bag, and otherwise the track files below it, skipping linked directories."""
    if not path.is_dir() or is_bag_directory(path):
        yield path
        return
    for child in path.iterdir():
        if child.name.startswith(_IGNORED_NAME_PREFIXES):
            continue
        if child.is_dir():
            if not child.is_symlink():
                yield from _walk_files(child)
        elif get_format_suffix(child) in FORMATS_BY_SUFFIX:
            yield child


def _build_natural_sort_key(path: Path) -> list[tuple[int, str]]:
    """Return a key that compares runs of digits as numbers, so that part-2 precedes part-10."""
    tokens = re.split(r"([0-9]{1,18})", str(path))  # the odd indices hold the digits
    return [(int(token), "") if index % 2 else (-1, token) for index, token in enumerate(tokens)]


def is_matched_by_input(input_path: Path, file: Path) -> bool:
    """Return whether the directory or glob `input_path` includes `file`. For a directory, `file` need not exist."""
    if input_path.is_dir():
        is_inside = input_path.resolve() in file.resolve().parents
        return is_inside and (get_format_suffix(file) in FORMATS_BY_SUFFIX or is_bag_directory(input_path))
    if not (glob.has_magic(str(input_path)) and file.exists()):
        return False
    return file.resolve() in map(Path.resolve, find_track_files(input_path))


def build_file_labels(files: Sequence[Path]) -> list[str]:
    """Return each file's path relative to their common directory, without the suffix if the labels stay distinct."""
    common_directory = os.path.commonpath([file.absolute().parent for file in files])
    relative_paths = [file.absolute().relative_to(common_directory) for file in files]
    stems = [strip_compression_suffix(path).with_suffix("").as_posix() for path in relative_paths]
    if len(set(stems)) == len(stems):
        return stems
    return [path.as_posix() for path in relative_paths]
