"""Loading, splitting and replicating the recordings in the data directory."""

from typing import NamedTuple

import polars as pl

import goalward as gw

WALKER_RECORDING_NAMES = ("lab-a", "forum", "hall-1")
PLANNER_SCENE_NAMES = ("fox", "maze", "ngons", "pillars", "tunnel")


class LabelledRecording(NamedTuple):
    scene: gw.Scene
    tracks: gw.Tracks | pl.DataFrame
    legs: pl.DataFrame
    """`id, t_start, t_end, goal`: the true goal of each interval."""


def load_site(directory):
    """Return the scene (scene.geojson or goals.csv, with map.yaml if it exists, or else None) and the tracks."""
    tracks = gw.read_tracks(directory / "tracks.csv")
    for name in ("scene.geojson", "goals.csv"):
        if (directory / name).exists():
            return gw.read_scene(directory / name, map=next(directory.glob("map.yaml"), None)), tracks
    return None, tracks


def load_recording(directory):
    """Read a site and its legs.csv."""
    legs = pl.read_csv(directory / "legs.csv", schema_overrides={"id": pl.String})
    return LabelledRecording(*load_site(directory), legs)


def load_lab(data_directory):
    """Return the scene and the tracks of lab-a."""
    return load_site(data_directory / "lab-a")


def load_lab_queries(data_directory, tracks):
    """Return the rows `id, t` of lab-a's forecast queries that belong to `tracks`."""
    queries = pl.read_csv(data_directory / "lab-a/forecast_at.csv")
    return queries.filter(pl.col("id").is_in(tracks.ids.implode()))


def split_tracks(tracks):
    """Return the first half of the tracks, for training, and the second half, for testing."""
    training_count = len(tracks) // 2
    return tracks.select(tracks.ids[:training_count]), tracks.select(tracks.ids[training_count:])


def replicate_table(table, copy_indices):
    """Concatenate a copy of `table` for each of `copy_indices`, with the index appended to its ids."""
    return pl.concat(table.with_columns(pl.col("id") + f"/{index}") for index in copy_indices)


def replicate_tracks(tracks, copy_count):
    return gw.Tracks(replicate_table(tracks.to_table(), range(copy_count)))
