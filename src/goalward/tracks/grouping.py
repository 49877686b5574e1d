"""Grouping of samples by id and sorting by time, with no copy if they are already in that order."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from goalward.support.diagnostics import log_counts
from goalward.support.errors import GoalwardError
from goalward.support.types import Array
from goalward.tracks.data import SampleColumns, compute_track_indices
from goalward.tracks.overlaps import find_clock_restarts

# These two choose between algorithms that give the same result.
_ORDER_SAMPLE_ROW_COUNT = 400
_MIN_MEAN_RUN_LENGTH = 4

type RestartPolicy = Literal["split", "reject", "ignore"]
"""What happens to a track whose clock restarts: it becomes one track per run, it is an error, or it is sorted."""


class _RowGroups(NamedTuple):
    ids: pl.Series
    """Per group, in order of first appearance."""
    sizes: Array
    """Per group, its number of rows."""
    row_order: Array | None
    """The row indices in group order, or None if the rows are in that order."""


def group_samples(
    samples: SampleColumns, row_ids: pl.Series, on_restart: RestartPolicy
) -> tuple[SampleColumns, pl.Series, Array]:
    """Group `samples` by `row_ids` in order of first appearance, and sort each group stably by time.

    Returns:
        The reordered samples, the ids [track] without padding, and the row offsets [track + 1].
    """
    groups = _group_rows(row_ids)
    offsets = np.append(0, groups.sizes.cumsum(dtype=np.int64))
    if groups.row_order is not None:
        samples = samples.take_rows(groups.row_order)

    is_out_of_order = samples.t[1:] < samples.t[:-1]
    is_out_of_order[offsets[1:-1] - 1] = False
    ids = groups.ids.alias("id")
    if is_out_of_order.any():
        if on_restart != "ignore":
            restart_rows = find_clock_restarts(samples, offsets, np.flatnonzero(is_out_of_order) + 1)
            if len(restart_rows) and on_restart == "reject":
                raise GoalwardError(
                    f"The clock of track {ids[int(offsets.searchsorted(restart_rows[0])) - 1]!r} restarts on another "
                    "path. Give each run its own id, or join a column to it as in `columns={'id': 'id+trial'}`."
                )
            ids, offsets = _split_tracks(ids, offsets, restart_rows)
        sort_keys = pl.DataFrame({"track": compute_track_indices(offsets), "t": samples.t})
        row_order = sort_keys.select(pl.arg_sort_by("track", "t", maintain_order=True)).to_series()
        samples = samples.take_rows(row_order.to_numpy())
    return samples, ids, offsets


def _split_tracks(ids: pl.Series, offsets: Array, restart_rows: Array) -> tuple[pl.Series, Array]:
    """Start a new track at each of `restart_rows`. The runs of the id "a" get the ids "a/1", "a/2", ..."""
    if not len(restart_rows):
        return ids, offsets
    log_counts("Started a new track, with a number after its id, at {}.", {"clock restart{s}": len(restart_rows)})
    run_offsets = np.union1d(offsets, restart_rows)
    runs = ids[offsets.searchsorted(run_offsets[:-1], "right") - 1].cast(pl.String).to_frame()
    numbered_ids = pl.format("{}/{}", "id", pl.int_range(1, pl.len() + 1).over("id"))
    run_ids = runs.select(id=pl.when(pl.len().over("id") > 1).then(numbered_ids).otherwise("id")).to_series()
    if run_ids.is_duplicated().any():
        run_ids = runs.select(id=numbered_ids).to_series()
    return run_ids, run_offsets


def _group_rows(row_ids: pl.Series) -> _RowGroups:
    leading_ids = row_ids.head(_ORDER_SAMPLE_ROW_COUNT)
    id_change_count = (leading_ids[1:] != leading_ids[:-1]).sum()
    has_long_runs = _MIN_MEAN_RUN_LENGTH * id_change_count < len(leading_ids)
    groups = _group_by_runs(row_ids) if has_long_runs else _group_by_hash(row_ids)
    if groups.ids.n_unique() < len(groups.ids):  # an id has several runs, or two ids differ only in their padding
        groups = _merge_duplicate_groups(groups, len(row_ids))
    return groups


def _group_by_runs(row_ids: pl.Series) -> _RowGroups:
    is_new_run = (row_ids[1:] != row_ids[:-1]).to_numpy()
    run_starts = np.append(0, np.flatnonzero(is_new_run) + 1)
    return _RowGroups(_strip_ids(row_ids[run_starts]), np.diff(run_starts, append=len(row_ids)), None)


def _group_by_hash(row_ids: pl.Series) -> _RowGroups:
    # Hashes group twice as fast as text. Among a million ids, the probability of a collision is 3e-8.
    keys = row_ids.hash() if row_ids.dtype == pl.String else row_ids
    rows_per_group = _collect_indices_by_key(keys)
    return _RowGroups(
        ids=_strip_ids(row_ids[rows_per_group.list.first()]),
        sizes=rows_per_group.list.len().to_numpy(),
        row_order=rows_per_group.explode().to_numpy().astype(np.intp),
    )


def _merge_duplicate_groups(groups: _RowGroups, row_count: int) -> _RowGroups:
    groups_per_id = _collect_indices_by_key(groups.ids)
    group_order = groups_per_id.explode().to_numpy()
    ordered_sizes = groups.sizes[group_order]
    source_ends = groups.sizes.cumsum(dtype=np.int64)[group_order]
    target_ends = ordered_sizes.cumsum(dtype=np.int64)
    row_order = np.arange(row_count) + np.repeat(source_ends - target_ends, ordered_sizes)
    if groups.row_order is not None:
        row_order = groups.row_order[row_order]
    first_group_indices = np.append(0, groups_per_id.list.len().to_numpy().cumsum()[:-1]).astype(np.int64)
    sizes = np.add.reduceat(ordered_sizes, first_group_indices)
    return _RowGroups(groups.ids[groups_per_id.list.first()], sizes, row_order)


def _collect_indices_by_key(keys: pl.Series) -> pl.Series:
    """Return a list of indices per distinct key, in order of first appearance."""
    return keys.to_frame("key").with_row_index().group_by("key", maintain_order=True).agg("index")["index"]


def _strip_ids(ids: pl.Series) -> pl.Series:
    return ids.str.replace_all(r"^\s+|[\s\x00]+$", "") if ids.dtype == pl.String else ids
