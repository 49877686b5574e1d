"""Detection and resolution of ids that denote different tracks in different files."""

from collections import defaultdict, deque
from collections.abc import Sequence

import polars as pl

from goalward.support.errors import logger
from goalward.tables.ids import concatenate_ids
from goalward.tracks import Tracks
from goalward.tracks.overlaps import TimedPath, are_different_paths

_MAX_COMPARISON_COUNT = 1000  # after this many without a collision, the remaining ids are assumed to have none
_MAX_COMPARED_FILE_COUNT = 20  # the most recent files that have the same id


def disambiguate_ids(parts: Sequence[Tracks], file_labels: Sequence[str], has_local_ids: bool) -> list[Tracks]:
    """Prefix all ids with their file's label if any collide. A file without ids gets its label as its id.

    Args:
        parts: The tracks of each file.
        file_labels: The label of each file.
        has_local_ids: Whether an id that occurs in two files is always a collision.
    """
    has_collision = detect_id_collision([part for part in parts if part.has_ids], has_local_ids)
    renamed_parts = []
    for part, label in zip(parts, file_labels, strict=True):
        if not part.has_ids and len(part) == 1:
            renamed_parts.append(part.with_ids(pl.Series([label])))
        elif not part.has_ids:  # its clock restarts
            renamed_parts.append(part.with_ids(prefix_ids(pl.Series(range(1, len(part) + 1)), label)))
        elif has_collision:
            renamed_parts.append(part.with_ids(prefix_ids(part.ids, label)))
        else:
            renamed_parts.append(part)
    return renamed_parts


def prefix_ids[Ids: (pl.Series, pl.Expr)](ids: Ids, file_label: str) -> Ids:
    """Return `ids` as text of the form "label/id"."""
    return file_label + "/" + ids.cast(pl.String)


def detect_id_collision(parts: Sequence[Tracks], has_local_ids: bool = False) -> bool:
    """Return whether an id denotes different tracks in two of `parts`, and if so log that ids will be prefixed.

    A repeated id is a collision if `has_local_ids` is true, if its times are absent, or if it is on two
    paths during the same period. Otherwise it is one track that is split across files.
    """
    if not parts or not concatenate_ids([part.ids for part in parts]).is_duplicated().any():
        return False
    if not (has_local_ids or _has_conflicting_positions(parts)):
        return False
    logger.info("The files use the same ids for different tracks, so each id is prefixed with its file's name.")
    return True


def _has_conflicting_positions(parts: Sequence[Tracks]) -> bool:
    paths_by_id: dict[object, deque[TimedPath]] = defaultdict(lambda: deque(maxlen=_MAX_COMPARED_FILE_COUNT))
    untimed_ids = set()
    comparison_count = 0
    ids = iter(concatenate_ids([part.ids for part in parts]))
    for part in parts:
        for rows in part.iter_row_slices():
            track_id = next(ids)
            if not part.is_timed:
                untimed_ids.add(track_id)
            if paths_by_id[track_id] and track_id in untimed_ids:
                return True
            path = TimedPath(part.t[rows], part.positions[rows, :2])
            results = [are_different_paths(previous_path, path) for previous_path in paths_by_id[track_id]]
            if any(results):
                return True
            comparison_count += results.count(False)
            if comparison_count > _MAX_COMPARISON_COUNT:
                return False
            paths_by_id[track_id].append(path)
    return False
