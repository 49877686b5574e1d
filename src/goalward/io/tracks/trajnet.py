"""JSON Lines files: TrajNet++ ndjson, or one sample per line."""

import json
import math
from pathlib import Path
from typing import Any

import polars as pl

from goalward.io.tracks.source import SourceTable, estimate_frame_step
from goalward.support.diagnostics import log_counts
from goalward.support.errors import GoalwardError
from goalward.support.files import validate_file_size
from goalward.tables.numbers import parse_numbers
from goalward.tables.text import load_text, open_text

MAX_BYTES = 1_000_000_000
_MAX_KEY_COUNT = 100

# Numbers are kept as text, as in a CSV file. JSON does not distinguish 7.0 from 7, so both give the id "7".
_DECODER = json.JSONDecoder(parse_float=lambda text: text.removesuffix(".0"), parse_int=str, parse_constant=str)

type _JsonObject = dict[str, Any]


def read_json_lines(path: Path) -> SourceTable:
    """Read the file as TrajNet++ if any line has a "track" object, and otherwise with one column per key."""
    validate_file_size(path, MAX_BYTES, "Convert it to Parquet")
    records_by_line = {}
    with open_text(load_text(path)) as file:
        for line_number, line in enumerate(file, 1):
            if line.strip():
                records_by_line[line_number] = _parse_line(line, line_number)
    track_records = _extract_nested_objects(records_by_line, "track")
    if track_records:
        return _read_trajnet(track_records, _extract_nested_objects(records_by_line, "scene"))

    records = list(records_by_line.values())
    line_numbers = list(records_by_line)
    keys = list(dict.fromkeys(key for record in records for key in record))
    table = _build_text_table(records, keys[:_MAX_KEY_COUNT])
    return SourceTable(table, lambda row_index: f"line {line_numbers[row_index]}")


def _parse_line(line: str, line_number: int) -> _JsonObject:
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        raise GoalwardError(f"line {line_number} is not valid JSON: {error}.") from None
    if not isinstance(record, dict):
        raise GoalwardError(f"line {line_number} is not a JSON object. Each line must hold one sample.")
    return record


def _extract_nested_objects(records_by_line: dict[int, _JsonObject], key: str) -> dict[int, _JsonObject]:
    return {number: record[key] for number, record in records_by_line.items() if isinstance(record.get(key), dict)}


def _build_text_table(records: list[_JsonObject], keys: list[str]) -> pl.DataFrame:
    columns = []
    for key in keys:
        values = [_convert_to_text(record.get(key)) for record in records]
        columns.append(pl.Series(_convert_to_text(key), values, pl.String))
    return pl.DataFrame(columns)


def _convert_to_text(value: Any) -> str | None:
    if value is None or (isinstance(value, str) and value.isascii()):
        return value
    return str(value).encode(errors="replace").decode()  # replaces lone surrogates, which polars rejects


def _read_trajnet(track_records: dict[int, _JsonObject], scene_records: dict[int, _JsonObject]) -> SourceTable:
    """Return the observed rows, without the duplicates that overlapping scenes cause. The keys are line numbers."""
    observed_lines = [number for number, record in track_records.items() if record.get("prediction_number") is None]
    table = _build_text_table([track_records[number] for number in observed_lines], ["p", "f", "x", "y"])
    table = table.rename({"p": "id", "f": "frame"})
    is_first_occurrence = table.select(pl.struct("id", "frame").is_first_distinct()).to_series()
    table = table.filter(is_first_occurrence)
    skipped_counts = {
        "predicted row{s}": len(track_records) - len(observed_lines),
        "repeated row{s}": len(observed_lines) - len(table),
    }
    log_counts("Skipped {}.", skipped_counts)
    observation_indices = is_first_occurrence.arg_true()

    def locate(row_index: int) -> str:
        return f"line {observed_lines[observation_indices[row_index]]}"

    rows_per_second = _parse_row_rate(list(scene_records.values()))
    if rows_per_second is None:
        return SourceTable(table, locate, has_local_ids=True)
    [frames] = parse_numbers([table["frame"]], locate)
    rate = rows_per_second * estimate_frame_step(frames, table["id"])
    return SourceTable(table, locate, default_rate=rate, has_local_ids=True)


def _parse_row_rate(scenes: list[_JsonObject]) -> float | None:
    """Return the `fps` that all scenes agree on, or None. It counts rows per second, not frames."""
    fps_column = _build_text_table(scenes, ["fps"])["fps"]
    [rates] = parse_numbers([fps_column], lambda index: f"scene {index + 1}")
    distinct_rates = rates.drop_nulls().unique()
    if len(distinct_rates) == 1 and 0 < distinct_rates[0] < math.inf:
        return distinct_rates[0]
    return None
